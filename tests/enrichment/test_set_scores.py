"""The statistics of `brd_gene_sets`: against a direct computation, under the null, and in every design."""

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from formulaic import model_matrix
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special, stats
from simulated import assert_tables_close, make_adata, simulate_umi_counts

import brd_anndata as brd
from brd_anndata._enrichment import score_matrix
from brd_anndata._matrix import chunked

GENE_COUNT, SET_SIZE = 600, 20
SETS = {f"set{i}": [f"g{j}" for j in range(i * SET_SIZE, (i + 1) * SET_SIZE)] for i in range(30)}
FEW_SETS = {term: SETS[term] for term in list(SETS)[:6]}  # too few to be moderated


def simulate_logs(row_count, shift, seed=0):
    """The genes of each set are correlated. Those of set0 are higher by `shift` in group b."""
    rng, rows = np.random.default_rng(seed), np.arange(row_count)
    noise = rng.normal(size=(row_count, GENE_COUNT)) * rng.uniform(0.2, 0.5, GENE_COUNT)
    noise += 0.15 * rng.normal(size=(row_count, len(SETS))).repeat(SET_SIZE, axis=1)
    noise[1::2, :SET_SIZE] += shift
    obs = {
        "label": np.array(["a", "b"])[rows % 2],
        "donor": [f"d{row // 2 % 6}" for row in rows],
        "three": np.array(["x", "y", "z"])[rows // 2 % 3],
        "site": np.where(rows < row_count // 2, "u", "v"),
        "dose": rows % 2 + rng.normal(0, 0.2, row_count),
    }
    return make_adata(rng.uniform(3, 9, GENE_COUNT) + noise, **obs)


def simulate_study(kind, shift=1.0):
    adata = simulate_logs(240 if kind == "cells" else 24, shift)
    if kind != "arrays":
        adata.X = simulate_umi_counts(2**adata.X * (0.004 if kind == "cells" else 10))
    return adata


def compute_table(adata, gene_sets=SETS, **options):
    groupby = None if "design" in options else options.pop("groupby", "label")
    sc.tl.brd_rank(adata, groupby, inference="map", **options)
    sc.tl.brd_gene_sets(adata, gene_sets)
    return sc.get.brd_gene_sets(adata)


def compute_scores(values):
    """As docs/enrichment.md defines them, with the ridge as two additional rows."""
    variances, x = values.var(axis=0), 2 * 0.5 ** values.mean(axis=0) - 1
    sds = np.sqrt(variances / np.median(variances) + 0.25)
    trends = special.eval_legendre(np.arange(3), x[:, None]) / sds[:, None]
    ridge, targets = np.sqrt(0.2) * np.eye(3)[1:], np.vstack([(values / sds).T, np.zeros((2, len(values)))])
    residuals = values / sds - (trends @ np.linalg.lstsq(np.vstack([trends, ridge]), targets)[0]).T
    return residuals.reshape(len(values), -1, SET_SIZE).mean(axis=2)[:, : len(FEW_SETS)]


@pytest.mark.parametrize(
    ("options", "full", "reduced"),
    [
        ({}, "label", "1"),
        ({"covariates": "donor"}, "donor + label", "donor"),
        ({"groupby": "dose", "continuous": True, "covariates": "site"}, "site + dose", "site"),
        ({"design": "~ label + three", "contrasts": "three"}, "label + three", "label"),
    ],
)
def test_statistics_equal_an_analysis_of_variance_of_the_scores(options, full, reduced):
    adata = simulate_logs(24, 0.3)
    table = compute_table(adata, FEW_SETS, **options).set_index("term").loc[list(FEW_SETS)]
    (_, rss, rank, _), (_, null_rss, null_rank, _) = (
        np.linalg.lstsq(model_matrix(formula, adata.obs).to_numpy(float), compute_scores(adata.X))
        for formula in (full, reduced)
    )
    f = (null_rss - rss) / (rank - null_rank) / (rss / (24 - rank))
    pvalues = stats.f.sf(f, rank - null_rank, 24 - rank)
    np.testing.assert_allclose(table["t"] ** 2, f, rtol=1e-6)
    np.testing.assert_allclose(table["pval"], pvalues, rtol=1e-6)
    np.testing.assert_allclose(table["pval_adj"], stats.false_discovery_control(pvalues), rtol=1e-6)
    estimates = sc.get.brd_df(adata).set_index("names")["estimate"]
    np.testing.assert_allclose(table["estimate"], [estimates[genes].mean() for genes in FEW_SETS.values()])


@pytest.mark.parametrize("kind", ["arrays", "libraries", "cells"])
def test_split_plot_tests_each_term_against_its_own_variation(kind):
    """Set1 varies between donors, so it differs between their two statuses by chance."""
    adata = simulate_study(kind)
    donors = adata.obs["donor"].str[1].astype(int).to_numpy()
    adata.obs["status"] = np.where(donors < 3, "healthy", "ill")
    log_factors = np.zeros(adata.shape)
    log_factors[:, SET_SIZE : 2 * SET_SIZE] = np.array([-2, 1.5, -1, 2, -1, 1.5])[donors, None]
    log_factors[donors >= 3, 2 * SET_SIZE : 3 * SET_SIZE] = 2
    adata.X = (
        adata.X + log_factors
        if kind == "arrays"
        else np.random.default_rng(0).poisson(adata.X * 2**log_factors)
    )
    table = compute_table(
        adata, design="~ status + label", contrasts=["ill - healthy", "b - a"], sample_key="donor"
    )
    assert table.groupby("group")["term"].first().to_dict() == {"ill - healthy": "set2", "b - a": "set0"}
    between = table.query("group == 'ill - healthy'").set_index("term")
    assert between.loc["set1", "pval"] > 0.05
    np.testing.assert_allclose(between["pval"], 2 * stats.t.sf(between["t"].abs(), 4 + 5), atol=0.05)


def test_many_rows_allow_for_unequal_variances():
    adata = simulate_logs(200, 0)
    adata.obs["label"] = np.where(is_small := np.arange(200) < 20, "b", "a")
    adata.X[is_small] += np.random.default_rng(1).normal(size=(20, len(SETS))).repeat(SET_SIZE, axis=1)
    table, scores = compute_table(adata, FEW_SETS).set_index("term"), compute_scores(adata.X)
    expected = stats.ttest_ind(scores[is_small], scores[~is_small], equal_var=False).statistic
    np.testing.assert_allclose(table.loc[list(FEW_SETS), "t"], expected, rtol=1e-6)


@pytest.mark.parametrize("kind", ["arrays", "libraries", "cells"])
@pytest.mark.parametrize(
    "options",
    [
        {"covariates": "donor"},
        {"sample_key": "donor"},
        {"within": "site"},
        {"groupby": "dose", "continuous": True},
        {"design": "~ three + label", "contrasts": "b - a"},
        {"n_factors": 1},
    ],
    ids=lambda options: list(options)[-1],
)
def test_planted_set_is_first_in_every_design(kind, options):
    table = compute_table(simulate_study(kind, 2), **options)
    for _, rows in table.groupby("group"):
        first = rows.iloc[0]
        assert (first["term"], first["n_genes"]) == ("set0", SET_SIZE)
        assert first["pval_adj"] < 1e-3
        assert min(first["t"], first["estimate"]) > 0.5
        assert (rows["pval_adj"] < 0.01).sum() <= 2


@pytest.mark.parametrize("kind", ["arrays", "centred", "libraries", "cells"])
def test_set_that_becomes_the_most_abundant_is_found(kind):
    rng, row_count = np.random.default_rng(0), 200 if kind == "cells" else 12
    values = rng.normal(0, 0.3, (row_count, GENE_COUNT))
    values[1::2, :12] += 4
    values = {
        "arrays": values + 8,
        "centred": values,
        "libraries": rng.poisson(100 * 2**values),
        "cells": rng.poisson(0.5 * 2**values),
    }[kind]
    table = compute_table(make_adata(values, label=["a", "b"] * (row_count // 2)))
    assert table["term"][0] == "set0"
    assert table["t"][0] > max(8, 3 * abs(table["t"][1]))


@pytest.mark.parametrize("row_count", [4, 6, 16])
def test_correlated_genes_rarely_give_a_false_set(row_count):
    tables = [compute_table(simulate_logs(row_count, 0, seed), transform="none") for seed in range(20)]
    assert sum(table["pval_adj"].min() <= 0.05 for table in tables) <= 2
    assert 0.02 < (pd.concat(tables)["pval"] <= 0.05).mean() < 0.075


def test_similar_variances_add_at_most_five_degrees_of_freedom():
    table = compute_table(simulate_logs(4, 0))
    np.testing.assert_allclose(table["pval"], 2 * stats.t.sf(table["t"].abs(), 2 + 5), rtol=1e-6)


@pytest.mark.parametrize("change", ["depth", "composition"])
def test_depth_and_composition_of_cells_give_no_set(change):
    """The sets differ in abundance, as pathways do. The last three genes count only in the cells' depths."""
    rng = np.random.default_rng(0)
    rates = np.tile(np.sort(rng.lognormal(-1, 1.2, GENE_COUNT + 3)), (600, 1))
    if change == "depth":
        rates[1::2] *= 0.4
    else:
        rates[1::2, -3:] += rates[0].sum() / 4
    adata = make_adata(simulate_umi_counts(rates), label=["a", "b"] * 300)
    table = compute_table(adata, transform="cells", mask_var=np.arange(GENE_COUNT + 3) < GENE_COUNT)
    assert table["t"].abs().max() < 4


def test_hidden_factors_remove_a_confounded_set():
    adata, rng = simulate_logs(24, 0.7), np.random.default_rng(1)
    loadings = rng.normal(0, 0.5, GENE_COUNT)
    loadings[SET_SIZE : 2 * SET_SIZE] += 1
    adata.X += np.outer(np.arange(24) % 2 * 2 + rng.normal(size=24), loadings)
    unadjusted, adjusted = (
        compute_table(adata, FEW_SETS, n_factors=count).set_index("term")["pval_adj"] for count in (0, 1)
    )
    assert unadjusted["set1"] < 0.01
    assert adjusted.index[adjusted <= 0.05].tolist() == ["set0"]


def test_genes_are_those_that_drive_the_set():
    adata = simulate_logs(24, 0)
    adata.X[1::2, :8] -= np.linspace(2, 1.5, 8)
    first = compute_table(adata).iloc[0]
    assert first["t"] < 0
    assert set(first["genes"].split(", ")) == set(SETS["set0"][:8])


@settings(max_examples=5)
@given(st.integers(0, 1000), st.sampled_from(["arrays", "cells"]))
def test_order_of_rows_genes_and_sets_changes_nothing(seed, kind):
    adata, rng = simulate_study(kind), np.random.default_rng(seed)
    shuffled = adata[rng.permutation(adata.n_obs), rng.permutation(GENE_COUNT)].copy()
    gene_sets = {term: list(rng.permutation(SETS[term])) for term in rng.permutation(list(SETS))}
    tables = compute_table(adata, within="site"), compute_table(shuffled, gene_sets, within="site")
    assert_tables_close(*(table.drop(columns="genes") for table in tables))


def test_equivalent_calls_give_the_same_table():
    adata = simulate_study("arrays")
    pairs = adata[:12].copy()
    expected = compute_table(pairs, covariates="donor")
    for options in ({"sample_key": "donor"}, {"design": "~ donor + label", "contrasts": "b - a"}):
        assert_tables_close(compute_table(pairs, **options).assign(group="b"), expected)
    together = compute_table(pairs, {"gene_sets": SETS, "few": FEW_SETS}, covariates="donor")
    assert_tables_close(together.query("category == 'gene_sets'").reset_index(drop=True), expected)
    by_site = compute_table(adata, within="site").query("group == 'v: b'").reset_index(drop=True)
    assert_tables_close(by_site.assign(group="b"), compute_table(adata[12:].copy()))
    selected = compute_table(adata, groupby="three", groups="z", reference="y")
    assert_tables_close(selected, compute_table(adata[adata.obs["three"] != "x"].copy(), groupby="three"))


def test_masked_genes_are_excluded_and_missing_values_are_tolerated():
    adata = simulate_study("arrays")
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.05] = np.nan
    mask = np.arange(GENE_COUNT) % 4 > 0
    table = compute_table(adata, mask_var=mask)
    assert (table["term"][0], set(table["n_genes"]), len(table)) == ("set0", {15}, len(SETS))
    assert_tables_close(table, compute_table(adata[:, mask].copy()))


def test_set_of_all_genes_is_not_tested():
    adata = simulate_study("arrays")[:, :100].copy()
    assert compute_table(adata, {"all": adata.var_names, "set0": SETS["set0"]})["term"].tolist() == ["set0"]


@pytest.mark.parametrize("storage", ["csr", "csc", "backed csr", "backed csc", "dask"])
def test_storage_and_block_size_change_nothing(storage, tmp_path, monkeypatch):
    adata = simulate_study("cells")
    adata.X = adata.X.astype(np.float32)
    expected = compute_table(adata, within="site", covariates="three")
    monkeypatch.setattr(chunked, "BLOCK_VALUES", 20_000)
    monkeypatch.setattr(score_matrix, "_BLOCK_SCORES", 1000)
    monkeypatch.setattr(score_matrix, "_MAX_COPIED_VALUES", 30_000)
    adata.X = (
        da.from_array(adata.X, (100, 250))
        if storage == "dask"
        else sparse.csr_matrix(adata.X).asformat(storage[-3:])
    )
    if storage.startswith("backed"):
        adata.write_h5ad(tmp_path / "cells.h5ad")
        adata = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    sc.tl.brd_gene_sets(adata, SETS)
    assert_tables_close(sc.get.brd_gene_sets(adata), expected)


def test_p53_study(p53, data_dir):
    terms = compute_table(p53, data_dir / "c2.symbols.gmt")["term"][:10]
    assert {"p53Pathway", "rasPathway"} <= set(terms)


@pytest.mark.parametrize(
    ("study", "options", "position_count"),
    [
        ("tb_india", {"groupby": "group"}, 5),
        ("kang_8donors", {"groupby": "condition", "within": "cell_type"}, 1),
        ("kang_8donors", {"groupby": "condition", "within": "cell_type", "sample_key": "donor"}, 1),
    ],
)
def test_interferon_hallmark_leads(data_dir, study, options, position_count):
    hallmarks = brd.io.read_gmt(data_dir / "h.all.v7.4.symbols.gmt")
    table = compute_table(ad.read_h5ad(data_dir / f"{study}.h5ad"), hallmarks, **options)
    top = table.groupby("group").head(position_count)
    assert top["term"].str.contains("INTERFERON").groupby(top["group"]).any().all()
