"""The count model on the public studies."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from simulated import assert_tables_close, get_gene_table, make_adata, run_rank

MAP = {"inference": "map"}


@pytest.fixture
def read_study(data_dir):
    return lambda name: ad.read_h5ad(data_dir / f"{name}.h5ad")


def has_significant_gene(table):
    return (table["pval_adj"] <= 0.05).any()


def test_isg15_leads_the_response_of_each_cell_type(read_study):
    adata = read_study("kang_8donors")
    sc.tl.brd_rank(adata, "condition", sample_key="donor", within="cell_type", **MAP)
    counts = adata.obs["cell_type"].value_counts()
    assert (counts > 100).sum() == 7
    for cell_type in counts.index[counts > 100]:
        top = sc.get.brd_df(adata, f"{cell_type}: stim").head(20)
        assert "ISG15" in top["names"][top["relevant"]].tolist()
    assert sc.get.brd_diagnostics(adata).loc["Dendritic cells: stim", "n_group"] == 8


def test_a_fifth_of_the_monocytes_keeps_the_effects(read_study):
    adata, rng = read_study("kang_8donors"), np.random.default_rng(0)
    adata = adata[adata.obs["cell_type"] == "CD14+ Monocytes"]
    studies = [adata, *(adata[rng.permutation(adata.n_obs)[: adata.n_obs // 5]] for _ in range(10))]
    expected, *effects = (
        run_rank(study.copy(), "condition", sample_key="donor", **MAP)["effect"][["ISG15", "CXCL10"]]
        for study in studies
    )
    np.testing.assert_allclose(np.median(effects, axis=0), expected, atol=1)


def test_random_splits_of_donors_rarely_call_a_gene(read_study):
    adata, rng = read_study("kang_8donors"), np.random.default_rng(0)
    adata = adata[adata.obs.eval("cell_type == 'CD14+ Monocytes' and condition == 'stim'")].copy()
    call_count = 0
    for _ in range(20):
        adata.obs["label"] = adata.obs["donor"].isin(
            rng.choice(adata.obs["donor"].unique(), 4, replace=False)
        )
        call_count += has_significant_gene(run_rank(adata, sample_key="donor", **MAP))
    assert call_count <= 1


def test_random_splits_of_read_counts_rarely_call_a_gene(read_study):
    adata, rng, calls = read_study("li_cell_lines"), np.random.default_rng(0), []
    for _, rows in adata.obs.groupby("cell_type").indices.items():
        for size in 10, len(rows) // 2:
            study = make_adata(adata.X[rows], label=rng.permutation(len(rows)) < size)
            calls.append(has_significant_gene(run_rank(study, **MAP)))
    assert np.mean(calls) <= 0.2


def test_a_third_cell_type_does_not_touch_a_contrast(read_study):
    adata = read_study("pbmc_facs")
    expected = run_rank(adata, "subpop", groups="CD14+", reference="B cell", **MAP)
    table = run_rank(adata, None, design="~ 0 + subpop", contrasts="`CD14+` - `B cell`", **MAP)
    assert_tables_close(table.drop(columns="group"), expected.drop(columns="group"), atol=1e-4)
    assert table["estimate"]["NKG7"] == pytest.approx(0.66, abs=0.1)


def test_a_hundred_random_groups_of_blood_cells_do_not_differ(read_study):
    adata = read_study("pbmc_facs")
    adata.obs["label"] = pd.Categorical(np.random.default_rng(0).integers(0, 100, adata.n_obs))
    assert (run_rank(adata, None, design="~ label", **MAP)["pval_adj"] <= 0.05).sum() <= 1


@pytest.mark.parametrize(
    ("design", "genes"), [("~ time", ["Ins1", "Ins2"]), ("~ bs(time, df=5)", ["Ins1", "Sst", "Ghrl"])]
)
def test_hormones_change_along_the_pancreas_lineage(read_study, design, genes):
    adata = read_study("pancreas_endocrinogenesis")
    stages = {"Ductal": 0, "Ngn3 low EP": 1, "Ngn3 high EP": 2, "Pre-endocrine": 3}
    stage = adata.obs["subtype"].astype(str).map(stages).fillna(4)
    adata.obs["time"] = stage + np.random.default_rng(0).random(adata.n_obs)
    assert run_rank(adata, None, design=design, **MAP)["relevant"][genes].all()


def test_a_split_plot_of_dendritic_cells(read_study):
    adata, rng = read_study("tb_dendritic_paired"), np.random.default_rng(0)
    options = {"design": "~ status * treatment", "sample_key": "donor", **MAP}
    sc.tl.brd_rank(adata, "treatment", covariates="donor", key_added="paired", **MAP)
    sc.tl.brd_rank(adata, contrasts=["status", "treatment", "status:treatment"], **options)
    paired, treatment = sc.get.brd_genes(adata, key="paired"), sc.get.brd_genes(adata, "treatment")
    assert len(set(paired) & set(treatment)) >= 45

    statuses, calls = adata.obs.groupby("donor")["status"].first(), []
    for _ in range(20):
        adata.obs["status"] = statuses.set_axis(rng.permutation(statuses.index))[
            adata.obs["donor"]
        ].to_numpy()
        sc.tl.brd_rank(adata, contrasts=["status", "status:treatment"], **options)
        calls.append([has_significant_gene(get_gene_table(adata, c)) for c in ("status", "status:treatment")])
    assert (np.mean(calls, axis=0) <= 0.1).all()
