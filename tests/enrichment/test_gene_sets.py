"""`brd_gene_sets` on an AnnData: identifiers, storage, errors and the plot."""

from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from simulated import assert_tables_close, simulate_counts, simulate_microarray

import brd_anndata as brd

SETS = {f"set{i}": [f"g{j}" for j in range(10 * i, 10 * i + 10)] for i in range(30)}


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def fit_study(adata, gene_sets=SETS, **options):
    adata.obs["label"] = adata.obs["label"].astype("category")
    sc.tl.brd_rank(adata, "label", inference="map")
    sc.tl.brd_gene_sets(adata, gene_sets, **options)
    return adata


def get_term_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_table_is_saved_reversed_and_renamed(tmp_path):
    adata = fit_study(simulate_microarray())
    table = sc.get.brd_gene_sets(adata)
    assert " ".join(table) == "group category term n_genes estimate t pval pval_adj genes"
    assert table["t"].abs().is_monotonic_decreasing
    adata.write_h5ad(tmp_path / "study.h5ad")
    adata = ad.read_h5ad(tmp_path / "study.h5ad")
    pd.testing.assert_frame_equal(sc.get.brd_gene_sets(adata), table)
    reversed_table = table.assign(group="a", estimate=-table["estimate"], t=-table["t"])
    pd.testing.assert_frame_equal(sc.get.brd_gene_sets(adata, "a"), reversed_table)
    adata.obs["label"] = adata.obs["label"].cat.rename_categories({"a": "z", "b": "c/d"})
    pd.testing.assert_frame_equal(sc.get.brd_gene_sets(adata), table.assign(group="c/d"))
    sc.tl.brd_gene_sets(adata, SETS)
    assert_tables_close(sc.get.brd_gene_sets(adata), table.assign(group="c/d"))


def test_symbols_match_in_any_case_and_probes_count_once():
    adata = simulate_microarray()
    adata.var["symbol"] = [f"Gene{index // 2}" for index in range(398)] + [None, "---"]
    fit_study(adata, {"first": [f"GENE{index}" for index in range(12)]}, gene_symbols="symbol")
    row = sc.get.brd_gene_sets(adata).iloc[0]
    assert (row["n_genes"], sorted(row["genes"].split(", "))) == (12, [f"Gene{i}" for i in range(5)])
    with pytest.raises(ValueError, match="Use one identifier type"):
        sc.tl.brd_gene_sets(adata, {"first": [f"GENE{index}" for index in range(12)]})


def test_size_limits_count_the_genes_that_vary():
    adata = simulate_microarray()
    adata.X[:, 15] = 3
    fit_study(adata, SETS | {"large": adata.var_names[:60]}, max_size=50)
    assert set(sc.get.brd_gene_sets(adata)["term"]) == set(SETS) - {"set1"}
    with pytest.raises(ValueError, match="No gene set is within min_size=11"), pytest.warns(match="excluded"):
        sc.tl.brd_gene_sets(adata, SETS, min_size=11)


def test_level_without_a_testable_set_has_no_rows():
    adata = simulate_microarray()
    adata.obs["site"] = ["u", "v"] * 10
    adata.X[1::2, :10] = 7
    sc.tl.brd_rank(adata, "label", within="site", inference="map")
    sc.tl.brd_gene_sets(adata, {"set0": SETS["set0"]})
    assert sc.get.brd_gene_sets(adata)["group"].tolist() == ["u: b"]
    assert sc.pl.brd_gene_sets(adata, show=False).collections[0].get_array().mask.tolist() == [[False, True]]
    assert sc.pl.brd_gene_sets(adata, "v: b", show=False).texts[0].get_text() == "No gene set was tested"


def test_copy_and_new_fit_leave_no_gene_sets():
    adata = fit_study(simulate_microarray())
    sc.tl.brd_rank(adata, "label", inference="map")
    assert len(sc.get.brd_gene_sets(sc.tl.brd_gene_sets(adata, SETS, copy=True))) == len(SETS)
    with pytest.raises(KeyError, match=r"Run sc\.tl\.brd_gene_sets"):
        sc.get.brd_gene_sets(adata)


CHANGES = {
    "no matrix": lambda adata: ad.AnnData(obs=adata.obs, var=adata.var, uns=adata.uns),
    "fewer rows": lambda adata: adata[2:].copy(),
    "fewer genes": lambda adata: adata[:, :-1].copy(),
    "other values": lambda adata: ad.AnnData(adata.X[::-1], adata.obs, adata.var, adata.uns),
    "scaled": lambda adata: sc.pp.scale(adata, copy=True),
}


@pytest.mark.parametrize("simulate", [simulate_microarray, simulate_counts])
@pytest.mark.parametrize("change", CHANGES)
def test_changed_matrix_raises_and_points_to_brd_enrich(simulate, change):
    expected = sc.get.brd_gene_sets(adata := fit_study(simulate()))
    changed = CHANGES[change](adata)
    with pytest.raises(ValueError, match=r"requires the fitted matrix.*sc\.tl\.brd_enrich"):
        sc.tl.brd_gene_sets(changed, SETS)
    pd.testing.assert_frame_equal(sc.get.brd_gene_sets(changed), expected)


def test_result_of_estimates_points_to_brd_enrich():
    estimates = pd.Series(np.random.default_rng(0).normal(size=300)).rename(lambda index: f"g{index}")
    adata = brd.fit_effects(estimates, np.ones(300), inference="map").to_anndata()
    with pytest.raises(ValueError, match=r"not fitted to a matrix.*sc\.tl\.brd_enrich"):
        sc.tl.brd_gene_sets(adata, SETS)


@pytest.mark.parametrize("name", ["format_1", "format_2"])
def test_earlier_formats_without_a_matrix_point_to_brd_enrich(name):
    adata = ad.read_h5ad(Path(__file__).parents[1] / "results" / f"{name}.h5ad")
    adata = CHANGES["no matrix"](adata)
    with pytest.raises(ValueError, match=r"sc\.tl\.brd_enrich"):
        sc.tl.brd_gene_sets(adata, {"first": adata.var_names[:12]})


def test_bars_show_the_direction_and_omit_near_duplicates():
    adata = simulate_microarray()
    adata.X[10:, 10:20] -= 1
    copies = {f"like0-{index}": [*SETS["set0"], f"g{300 + index}"] for index in range(20)}
    ax = sc.pl.brd_gene_sets(fit_study(adata, SETS | copies), n_terms=5, show=False)
    terms, t = get_term_labels(ax), sc.get.brd_gene_sets(adata).set_index("term")["t"]
    assert len(terms) == 5
    assert "set1" in terms[:2]
    assert len(set(terms) & {"set0", *copies}) == 1
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], t[terms])
    assert t["set1"] < 0


def test_grid_shows_each_contrasts_top_term():
    adata = simulate_microarray((8, 8, 8))
    adata.X[:8, 10:20] += 1
    adata.X[16:, 20:30] += 1
    gene_sets = {f"${term}^": genes for term, genes in SETS.items()}  # invalid as mathtext
    ax = sc.pl.brd_gene_sets(fit_study(adata, gene_sets), n_terms=3, show=False)
    ax.figure.draw_without_rendering()
    terms = get_term_labels(ax)
    assert sorted(terms) == ["$set0^", "$set1^", "$set2^"]
    t = sc.get.brd_gene_sets(adata).pivot(index="term", columns="group", values="t")
    np.testing.assert_allclose(ax.collections[0].get_array(), t.loc[terms])
