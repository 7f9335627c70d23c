"""`design` and `contrasts`."""

import shutil
import subprocess

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata.acc import A
from scipy import stats
from simulated import (
    SPIKED_COUNT,
    SPIKED_GENES,
    assert_tables_close,
    assert_top_genes,
    get_gene_table,
    make_adata,
    run_rank,
    simulate_bulk,
    simulate_counts,
    simulate_microarray,
    simulate_umi_counts,
)

from brd_anndata._design.formula import evaluate_formula, parse_formula
from brd_anndata._matrix.chunked import ChunkedMatrix

MAP = {"inference": "map"}
UNMODERATED = {"preset": "paper", "inference": "map"}


def fit_formula(adata, design, contrasts=None, **options):
    return run_rank(adata, None, design=design, contrasts=contrasts, **MAP | options).drop(columns="group")


@pytest.fixture
def factorial():
    """The spiked-in genes respond to the drug only in the mutant."""
    adata = simulate_microarray((24,))
    adata.obs = adata.obs.assign(
        strain=pd.Categorical(np.repeat(["wt", "mut"], 12), ["wt", "mut"]),
        drug=["no", "yes"] * 12,
        site=list("AABBCC" * 4),
        hour=np.linspace(0, 9, 24) ** 1.5 % 10,
    )
    adata.X[13::2, :SPIKED_COUNT] += 4
    return adata


@pytest.mark.parametrize(
    ("simulate", "options"),
    [
        (lambda: simulate_microarray((30, 30)), {}),
        (lambda: simulate_microarray((30, 30)), {"n_factors": 2}),
        (simulate_bulk, {}),
        (lambda: simulate_counts((120, 100)), {}),
        (lambda: simulate_counts((120, 100)), {"sample_key": "donor"}),
    ],
)
@pytest.mark.parametrize("covariates", [[], ["batch"], ["batch", "score"]])
def test_groupby_and_the_equal_formula_give_the_same_table(simulate, options, covariates):
    adata, rng = simulate(), np.random.default_rng(0)
    adata.obs["batch"] = np.resize(["x", "y"], adata.n_obs)
    adata.obs["score"] = rng.normal(size=adata.n_obs)
    expected = run_rank(adata, covariates=covariates, **MAP, **options).drop(columns="group")
    assert_tables_close(
        fit_formula(adata, " + ".join([*covariates, "label"]), **options), expected, atol=1e-5
    )


@pytest.mark.parametrize("simulate", [lambda: simulate_counts((60, 50)), simulate_bulk, simulate_microarray])
def test_any_spelling_of_two_groups_changes_at_most_the_sign(simulate):
    adata = simulate()
    expected = run_rank(adata, **MAP)[["estimate", "se", "rank_mode"]]
    for design, contrast, sign in [
        ("~ label", "a - b", -1),
        ("~ 0 + label", "b - a", 1),
        ("~ C(label, Sum)", [0, -2], 1),
    ]:
        table = fit_formula(adata, design, contrast)
        assert_tables_close(table[expected.columns].assign(estimate=sign * table["estimate"]), expected)


def test_an_interaction_and_its_spellings(factorial):
    expected = fit_formula(factorial, "~ strain * drug", **UNMODERATED)
    means = factorial.to_df().groupby([factorial.obs["strain"], factorial.obs["drug"]]).mean()
    np.testing.assert_allclose(expected["estimate"], np.array([1, -1, -1, 1]) @ means)
    for design, contrast in [
        ("~ strain * drug", "drug : strain"),
        ("~ strain * drug", "strain[T.mut]:drug[T.yes]"),
        ("~ strain * drug", [0, 0, 0, 1]),
        ("~ 0 + strain:drug", np.array([1, -1, -1, 1])),
        ("~ drug + drug:strain", "drug[yes]:strain[T.mut] − drug[no]:strain[T.mut]"),
    ]:
        table = fit_formula(factorial, design, contrast, **UNMODERATED)
        np.testing.assert_allclose(table[["estimate", "se"]], expected[["estimate", "se"]], atol=1e-10)
    fit_formula(factorial, "~ strain * drug")
    assert set(sc.get.brd_genes(factorial)[:SPIKED_COUNT]) == set(SPIKED_GENES)


@pytest.mark.parametrize(
    "design",
    [
        "~ 0 + site",
        "~ site",
        "~ C(site, Treatment('B'))",
        "~ C(site, contr.sum)",
        "~ C(site, levels=['C', 'A', 'B'])",
        "~ C(site, Sum, levels=['B', 'C', 'A'])",
        "~ relevel(site, ref='C')",
        '~ relevel(as.factor(site), "B")',
    ],
)
def test_a_contrast_of_averages_by_label(factorial, design):
    means = factorial.to_df().groupby(factorial.obs["site"]).mean()
    np.testing.assert_allclose(
        fit_formula(factorial, design, "(A + B)/2 − C")["estimate"], [0.5, 0.5, -1] @ means, atol=1e-10
    )


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize("slope", ["hour", "I(hour)"])
def test_a_column_is_categorical_only_in_its_own_term(factorial, dtype, slope):
    factorial.obs["hour"] = hour = np.repeat([0, 2, 6, 24], 6).astype(dtype)
    is_treated = (factorial.obs["drug"] == "yes").to_numpy()
    table = fit_formula(factorial, f"~ C(hour) + drug + drug:{slope}", **UNMODERATED)
    matrix = np.column_stack([pd.get_dummies(hour), is_treated, is_treated * hour]).astype(float)
    np.testing.assert_allclose(table["estimate"], np.linalg.lstsq(matrix, factorial.X)[0][-1], atol=1e-10)


@pytest.mark.parametrize("term", ["C(site, levels=['B', 'A'])", "factor(site, c('B', 'A'))"])
def test_rows_outside_the_listed_levels_are_excluded(factorial, term):
    expected = run_rank(factorial[factorial.obs["site"] != "C"].copy(), "site", reference="B", **MAP)
    with pytest.warns(UserWarning, match="Excluded 8 of 24"):
        assert_tables_close(fit_formula(factorial, f"~ {term}"), expected.drop(columns="group"))


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_model_matrices_equal_those_of_r(factorial, tmp_path):
    designs = [
        "~ ns(hour, df=4)",
        "~ ns(hour, 1)",
        "~ drug * splines::ns(hour, knots=c(2, 5))",
        "~ bs(hour, df=5)",
        "~ relevel(site, ref='B') * drug",
        "~ C(site, contr.sum) + hour",
        "~ factor(site, levels=c('C', 'A', 'B'))",
        "~ relevel(factor(day), '10') + drug",
    ]
    obs = factorial.obs.assign(day=np.repeat([1, 2, 10], 8))[["hour", "drug", "site", "day"]]
    obs.to_csv(tmp_path / "obs.csv")
    script = """library(splines)
        obs <- read.csv("obs.csv", stringsAsFactors = TRUE)
        for (i in seq_along(designs <- commandArgs(TRUE)))
          write.csv(model.matrix(as.formula(designs[i]), obs), paste(i), row.names = FALSE)"""
    (tmp_path / "matrices.R").write_text(script)
    subprocess.run(["Rscript", "matrices.R", *designs], cwd=tmp_path, check=True)
    for number, design in enumerate(designs, start=1):
        matrix = evaluate_formula(parse_formula(design), dict(obs.items())).matrix.toarray()
        np.testing.assert_allclose(matrix, pd.read_csv(tmp_path / str(number)), atol=1e-10, err_msg=design)


@pytest.mark.parametrize("missing", [False, True])
def test_a_joint_test_is_the_analysis_of_variance(factorial, missing):
    if missing:
        factorial.X[np.random.default_rng(0).random(factorial.shape) < 0.05] = np.nan
    table = fit_formula(factorial, "~ site", **UNMODERATED)
    expected = stats.f_oneway(
        *(factorial.X[factorial.obs["site"] == site] for site in "ABC"), nan_policy="omit"
    )
    np.testing.assert_allclose(table["pval"], expected.pvalue, rtol=1e-6)
    assert table[["lfsr", "svalue"]].isna().all(axis=None)


@pytest.mark.parametrize(
    "simulate", [lambda: simulate_microarray((10, 10, 10)), lambda: simulate_bulk(9), simulate_counts]
)
@pytest.mark.parametrize(
    "designs",
    [
        ("~ C(site, Treatment('A'))", "~ C(site, Treatment('C'))", "~ C(site, Sum)", "~ 0 + site"),
        ("~ bs(hour, df=3)", "~ poly(hour, 3)"),
        ("~ ns(hour, df=2)", "~ cr(hour, df=2, constraints='center')"),
    ],
)
def test_a_joint_test_depends_on_no_basis(simulate, designs):
    adata = simulate()
    adata.obs["site"] = np.where(adata.obs["label"] == "b", "B", np.resize(["A", "C"], adata.n_obs))
    adata.obs["hour"] = np.linspace(0, 3, adata.n_obs) + 5 * (adata.obs["label"] == "b")
    expected, *tables = (fit_formula(adata, design) for design in designs)
    assert (expected["pval_adj"][SPIKED_GENES] <= 0.05).all()
    for table in tables:
        assert_tables_close(table, expected, atol=1e-4)


def test_contrasts_are_named_and_share_their_passes(factorial, monkeypatch, tmp_path):
    passes, map_blocks = [], ChunkedMatrix.map_blocks
    monkeypatch.setattr(
        ChunkedMatrix, "map_blocks", lambda *args, **kwargs: passes.append(1) or map_blocks(*args, **kwargs)
    )
    expected = fit_formula(factorial, "~ site + strain * drug", "site")
    single_count = len(passes)
    sc.tl.brd_rank(
        factorial,
        design="~ site + strain * drug",
        contrasts={"any/site": "site", "wt": "drug", "mut": [0, 0, 0, 0, 1, 1]},
        **MAP,
    )
    assert len(passes) == 2 * single_count
    factorial.write_h5ad(tmp_path / "fit.h5ad")
    stored = ad.read_h5ad(tmp_path / "fit.h5ad")
    assert list(sc.get.brd_diagnostics(stored).index) == ["any/site", "wt", "mut"]
    assert_tables_close(get_gene_table(stored, "any/site").drop(columns="group"), expected)
    assert_top_genes(sc.get.brd_genes(stored, "mut", min_rank=2), SPIKED_GENES)


def simulate_cell_types(seed, interaction=1):
    """Large fold changes that are equal in two cell types, whose baselines differ."""
    rng, cells = np.random.default_rng(seed), np.arange(800)
    is_t, is_treated = cells[:, None] % 2, cells[:, None] // 2 % 2
    fold_changes = np.where(rng.random(1000) < 0.1, 2 ** rng.uniform(-4, 4, 1000), 1)
    rates = rng.lognormal(-2.5, 1.5, 1000) * 2 ** (rng.normal(0, 2, 1000) * is_t) * fold_changes**is_treated
    rates[:, :SPIKED_COUNT] = interaction ** (is_t * is_treated)
    labels = {"type": is_t[:, 0] > 0, "treated": is_treated[:, 0] > 0, "donor": (cells // 4 % 4).astype(str)}
    return make_adata(simulate_umi_counts(rates, seed), **labels)


@pytest.mark.parametrize("sample_key", [None, "donor"])
def test_equal_fold_changes_at_different_baselines_are_no_interaction(sample_key):
    calls = [
        fit_formula(simulate_cell_types(seed), "~ type * treated", sample_key=sample_key)["relevant"].any()
        for seed in range(20)
    ]
    assert sum(calls) <= 1
    table = fit_formula(simulate_cell_types(0, interaction=6), "~ type * treated", sample_key=sample_key)
    assert table["relevant"][SPIKED_GENES].all()


@pytest.mark.parametrize("contrast", ["site", "strain:drug", "bs(hour, df=3)"])
def test_null_designs_rarely_call_a_gene(factorial, contrast):
    studies = (ad.AnnData(simulate_microarray((24,), seed=seed).X, factorial.obs) for seed in range(60))
    tables = (fit_formula(adata, "~ site + strain * drug + bs(hour, df=3)", contrast) for adata in studies)
    assert sum(table["relevant"].any() for table in tables) <= 5  # 3 are expected at a level of 5%


def test_a_formula_within_several_columns(factorial):
    sc.tl.brd_rank(factorial, design="~ drug", within=["strain", "site"], **MAP)
    expected = fit_formula(factorial[factorial.obs.eval("strain == 'mut' and site == 'B'")].copy(), "~ drug")
    assert_tables_close(get_gene_table(factorial, "mut, B: drug").drop(columns="group"), expected)


@pytest.mark.parametrize("simulate", [lambda: simulate_microarray((8, 9, 7)), simulate_counts])
def test_several_references_are_merged(simulate):
    adata = simulate()
    expected = run_rank(adata, groups="b", **MAP)
    assert_tables_close(run_rank(adata, reference=["a", "c"], **MAP), expected)


def test_groupby_takes_an_accessor():
    adata = simulate_microarray()
    assert_tables_close(run_rank(adata, A.obs["label"], **MAP), run_rank(adata, **MAP))
    with pytest.raises(ValueError, match="must point to a column of obs"):
        sc.tl.brd_rank(adata, A.var["label"])


def test_odd_names_and_labels_stay_text(factorial):
    expected = fit_formula(factorial, "~ site + drug")
    factorial.obs["dose (mg) + x"] = factorial.obs["drug"].map({"no": "a[0]", "yes": "b'); 1/0"})
    factorial.obs["mol.biol"] = factorial.obs["site"]
    assert_tables_close(fit_formula(factorial, "~ mol.biol + C(`dose (mg) + x`)", "dose (mg) + x"), expected)


@pytest.mark.parametrize(
    "term",
    [
        "np.save('file', hour)",
        "C(np.save('file', hour))",
        "bs(hour, knots=np.save('file', hour))",
        "{hour.to_csv('file')}",
        "I(hour.__class__)",
        "I([open('file', 'w') for _ in hour])",
        "I((lambda: 1)())",
        "Q('hour')",
        "I(hour * 9**9**9)",
    ],
)
def test_a_formula_reaches_only_the_allowed_functions(factorial, term, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="which a formula may not use"):
        sc.tl.brd_rank(factorial, design=f"~ drug + {term}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"contrasts": "dose"},
            r"The terms are 'strain', 'drug'\. The coefficients are 'Intercept', 'strain\[T.mut\]'",
        ),
        ({"contrasts": "mut * yes"}, "neither a term nor a linear expression"),
        ({"contrasts": [1, 0]}, "one finite number for each of the 3 coefficients"),
        ({"contrasts": "Intercept"}, "includes the intercept"),
        ({"contrasts": []}, "is empty"),
        ({"design": "~ strain + copy"}, r"'copy\[T.mut\]' is aliased with 'strain\[T.mut\]'"),
        ({"design": "~ np"}, "'np' is not a column of obs"),
        ({"design": "y ~ drug"}, 'nothing before "~"'),
        ({"design": "~ strain * drug + (1|site)"}, r"pass design='~ strain \* drug', sample_key='site'"),
        ({"design": "~ (1 + hour | site) + drug"}, "pass design='~ drug', sample_key='site'"),
        ({"design": "~ drug + (1|animal) + (1|site)"}, r"design='~ site \+ drug', sample_key='animal'"),
        ({"design": "~ bs(hour, df=101)"}, "df and degree must be integers from 0 to 100"),
        ({"design": "~ ns(hour, 10000000000)"}, "df and degree must be integers from 0 to 100"),
        ({"design": "~ C(site, levels=['A', 'b'])"}, "'b' is not a group of 'site'"),
        ({"design": "~ relevel(site, ref='D')"}, "'D' is not a group of 'site'"),
        ({"design": "~ log(hour)"}, r"undefined values in 'log\(hour\)'"),
        ({"design": "~ (strain + drug + site)**50"}, "too many interactions"),
        ({"design": "~ C(hour):animal:site:strain:drug:copy"}, "levels; the limit is 5,000"),
        ({"design": "~ 1"}, "uses no column"),
        ({"groupby": "drug"}, "either groupby"),
        ({"design": None}, "either groupby"),
        ({"covariates": "site"}, "design replaces"),
        ({"within": "drug"}, "'drug' has two roles"),
        ({"design": None, "groupby": "drug", "contrasts": "drug"}, "contrasts needs a formula"),
        ({"design": "~ strain + drug:animal", "sample_key": "animal"}, "'animal' has two roles"),
    ],
)
def test_invalid_formulas_and_contrasts_are_explained(factorial, options, message):
    factorial.obs["copy"], factorial.obs["animal"] = factorial.obs["strain"], (np.arange(24) // 2).astype(str)
    with pytest.raises(ValueError, match=message):
        sc.tl.brd_rank(factorial, **{"design": "~ strain + drug"} | options)


@pytest.mark.parametrize("sample_key", [None, "donor"])
def test_interferon_acts_differently_in_monocytes_and_t_cells(data_dir, sample_key):
    adata = ad.read_h5ad(data_dir / "kang_muscat.h5ad")
    contrast = " - ".join(
        f"cluster_id[T.{name}]:group_id[T.stim]" for name in ("CD14+ Monocytes", "CD4 T cells")
    )
    table = fit_formula(adata, "~ cluster_id * group_id", contrast, sample_key=sample_key, inference="mcmc")
    sums = adata.to_df().groupby([adata.obs["cluster_id"], adata.obs["group_id"]]).sum()
    logs = np.log2((sums + 0.5).div(sums.sum(axis=1), axis=0))
    expected = (logs.loc["CD14+ Monocytes"] - logs.loc["CD4 T cells"]).diff().iloc[1]
    genes = table.index[table["relevant"]]
    assert {"ISG20", "NT5C3A", "IFITM2"} <= set(genes)
    assert (np.sign(table["estimate"][genes]) == np.sign(expected[genes])).mean() > 0.9
