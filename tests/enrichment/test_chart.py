import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from brd_anndata import enrich
from brd_anndata._enrichment.statistics import adjust_pvalues, compute_ease_scores
from brd_anndata.io import write_gmt

GENES = [f"Gene{i}" for i in range(200)]
SETS = {f"set{i}": GENES[10 * i : 10 * i + 20] for i in range(15)}
SELECTED_GENES = GENES[:8] + GENES[50:54] + GENES[190:192]


def make_long_table(sets):
    return pd.DataFrame([(term, gene) for term in sets for gene in sets[term]], columns=["term", "gene"])


@pytest.fixture(scope="module")
def expected():
    return enrich(SELECTED_GENES, SETS, background=GENES, max_ease=1)


@given(st.integers(0, 10**6), st.booleans())
def test_agrees_with_fishers_test_on_python_sets(seed, annotated_only):
    rng = np.random.default_rng(seed)

    def draw_genes(max_count):
        return set(rng.choice(GENES, rng.integers(1, max_count)).tolist())

    background = draw_genes(400) | set(GENES[:100])
    listed = draw_genes(80) & background | {"Gene0"}
    sets = {name: {f"t{i}": draw_genes(60) for i in range(10)} for name in "AB"}
    chart = enrich(
        listed, sets, background=background, min_count=1, max_ease=1, annotated_only=annotated_only
    )
    assert chart["PValue"].is_monotonic_increasing
    for category, terms in sets.items():
        universe = background & set().union(*terms.values()) if annotated_only else background
        rows = chart[chart["Category"] == category].set_index("Term")
        assert set(rows.index) == {term for term in terms if terms[term] & listed}
        for term, row in rows.iterrows():
            k, n, hits = len(terms[term] & listed), len(listed & universe), len(terms[term] & universe)
            assert list(row[["Count", "List Total", "Pop Hits", "Pop Total"]]) == [k, n, hits, len(universe)]
            assert set(row["Genes"].split(", ")) == terms[term] & listed
            counts = [[k - 1, n - k], [hits - k + 1, len(universe) - n - hits + k]]
            assert row["PValue"] == pytest.approx(stats.fisher_exact(counts, "greater").pvalue, rel=1e-9)
        if len(rows):
            np.testing.assert_allclose(rows["Benjamini"], stats.false_discovery_control(rows["PValue"]))


def test_extreme_tails_are_accurate():
    count, hits = np.array([250, 3, 2]), np.array([300, 15000, 2])
    np.testing.assert_allclose(
        compute_ease_scores(count, 1500, hits, 20000),
        stats.hypergeom.sf(count - 2, 20000, hits, 1499),
        rtol=1e-9,
    )
    assert adjust_pvalues(np.array([1e-200, 0.5]))["Bonferroni"][0] == pytest.approx(2e-200, rel=1e-9, abs=0)


def test_filters_apply_after_pvalue_adjustment(expected):
    chart = enrich(SELECTED_GENES, SETS, background=GENES, min_count=5)
    assert list(chart["Term"]) == ["set0"]
    pd.testing.assert_frame_equal(chart, expected.iloc[:1])
    assert chart.attrs["match_rate"] == 12 / 14


@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(30, 80))
def test_size_limits_drop_terms_and_change_no_pvalue(seed, min_size, max_size):
    rng = np.random.default_rng(seed)
    sets = {
        f"t{size}": rng.choice(GENES, size, replace=False) for size in (1, 5, 10, 20, 30, 40, 60, 80, 150)
    }
    sets |= {"lower": GENES[:min_size], "upper": [*GENES[:max_size], "untested"]}
    options = {"background": GENES, "min_count": 1, "max_ease": 1}
    unfiltered = enrich(SELECTED_GENES, sets, max_size=None, **options)
    chart = enrich(SELECTED_GENES, sets, min_size=min_size, max_size=max_size, **options)
    expected = unfiltered[unfiltered["Pop Hits"].between(min_size, max_size)].reset_index(drop=True)
    assert {"lower", "upper"} <= set(chart["Term"])
    pd.testing.assert_frame_equal(chart.loc[:, :"Fold Enrichment"], expected.loc[:, :"Fold Enrichment"])
    np.testing.assert_allclose(chart["Benjamini"], stats.false_discovery_control(chart["PValue"]))


def test_default_sizes_keep_a_small_signature_and_name_an_excluded_one():
    background = [f"Gene{i}" for i in range(20000)]
    sets = {"small": background[:2], "at the limit": background[:500], "large": background[:501]}
    with pytest.warns(UserWarning, match="max_size=500: 'large', with 501 tested genes"):
        chart = enrich(background[:20], sets, background=background, annotated_only=False)
    assert set(chart["Term"]) == {"small", "at the limit"}


def test_every_form_of_gene_sets_gives_one_chart(expected, tmp_path):
    path = tmp_path / "gene_sets.gmt"
    write_gmt(SETS, path)
    table = make_long_table(SETS)
    missing_rows = pd.DataFrame({"term": [None, "set0"], "gene": ["Gene191", None]})
    forms = [
        path,
        str(path),
        [path],
        {"gene_sets": str(path)},
        {"gene_sets": table},
        dict(reversed(SETS.items())),
        table.astype("category"),
        pd.concat([table, table, missing_rows]).assign(Category="gene_sets"),
        table.set_axis(["source", "target"], axis=1).assign(weight=1),
    ]
    for form in forms:
        pd.testing.assert_frame_equal(enrich(SELECTED_GENES, form, background=GENES, max_ease=1), expected)


def test_categories_of_a_table_are_tested_separately():
    small = dict(list(SETS.items())[:10])
    table = pd.concat(
        [make_long_table(SETS).assign(category="a"), make_long_table(small).assign(category="b")]
    )
    chart = enrich(SELECTED_GENES, table, background=GENES)
    assert chart.groupby("Category")["Pop Total"].first().to_dict() == {"a": 160, "b": 110}


def test_case_duplicates_and_missing_ids_are_ignored(expected):
    sets = {term: [gene.upper() for gene in genes] + genes[:2] for term, genes in SETS.items()}
    listed = [*SELECTED_GENES, " gene0", None, "---"]
    chart = enrich(listed, sets, background=[*GENES, *GENES[:30], np.nan, ""], max_ease=1)
    pd.testing.assert_frame_equal(chart, expected)


@pytest.mark.parametrize(
    ("in_data", "in_sets"),
    [
        (lambda i: f"ENSMUSG{i:011}.{i % 7}", lambda i: f"ENSMUSG{i:011}"),
        (float, str),
        (lambda i: f"AC0001.{i}", lambda i: f"AC0001.{i}"),
    ],
)
def test_identifier_types(expected, in_data, in_sets):
    def rename_genes(genes, rename):
        return [rename(int(gene[4:])) for gene in genes]

    sets = {term: rename_genes(genes, in_sets) for term, genes in SETS.items()}
    chart = enrich(
        rename_genes(SELECTED_GENES, in_data), sets, background=rename_genes(GENES, in_data), max_ease=1
    )
    pd.testing.assert_frame_equal(chart.drop(columns="Genes"), expected.drop(columns="Genes"))


def test_identifier_mismatch_error_shows_examples():
    probes = [f"{i}_at" for i in range(199)] + ["Gene0"]
    with pytest.raises(ValueError, match=r"Only 1 of 200.*'0_at'.*'Gene1'.*gene_symbols"):
        enrich(probes[:5], SETS, background=probes)
    with pytest.raises(ValueError, match=r"not in the background.*'0_at'.*'Gene0'"):
        enrich(probes[:5], SETS, background=GENES)


def test_one_signature_in_a_large_background():
    background = [f"Gene{i}" for i in range(20000)]
    with pytest.warns(UserWarning, match="annotated_only=False"):
        assert enrich(SELECTED_GENES, {"mine": GENES[:10]}, background=background).empty
    chart = enrich(SELECTED_GENES, {"mine": GENES[:10]}, background=background, annotated_only=False)
    assert chart.loc[0, "PValue"] == pytest.approx(stats.hypergeom.sf(6, 20000, 10, 13), rel=1e-9, abs=0)


def test_genes_outside_the_background_are_reported_and_excluded(expected):
    with pytest.warns(UserWarning, match="unmatched"):
        chart = enrich([*SELECTED_GENES, "unmatched"], SETS, background=GENES, max_ease=1)
    pd.testing.assert_frame_equal(chart, expected)


@pytest.mark.parametrize("clusters", [False, True])
def test_empty_list(expected, clusters):
    with pytest.warns(UserWarning, match="no genes"):
        chart = enrich([], SETS, background=GENES, clusters=clusters)
    pd.testing.assert_frame_equal(chart.iloc[:, -13:], expected.iloc[:0])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"genes": "Gene0"}, "list of gene names"),
        ({"background": 20000}, "list of gene names"),
        ({"background": []}, "no gene names"),
        ({"gene_sets": {}}, "contains no genes"),
        ({"gene_sets": {"a": "Gene0"}}, "list of genes"),
        ({"gene_sets": [SETS]}, "GMT files"),
        ({"gene_sets": ["a/go.gmt", "b/go.gmt"]}, "same name"),
        ({"gene_sets": pd.DataFrame({"x": [1]})}, "'term' and 'gene'"),
        ({"min_size": 0}, "min_size=0"),
        ({"min_size": 20, "max_size": 10}, "max_size=10 must be an integer >= 20"),
        ({"max_ease": 5}, "max_ease"),
        ({"stringency": "high"}, "must be a dict"),
        ({"stringency": {"kappa": 50}}, "kappa=50"),
        ({"stringency": {"kapa": 0.5}}, "no threshold 'kapa'"),
    ],
)
def test_invalid_arguments_raise(overrides, message):
    with pytest.raises((TypeError, ValueError), match=message):
        enrich(**{"genes": SELECTED_GENES, "gene_sets": SETS, "background": GENES, **overrides})
