"""Compare with reports that DAVID itself wrote."""

import numpy as np
import pytest

from brd_anndata import enrich
from brd_anndata._enrichment.statistics import adjust_pvalues, compute_enrichment_score
from brd_anndata.io import read_david

LIST_SIZE, TERMS_TESTED = 967, 7793


@pytest.fixture(scope="module")
def david(data_dir):
    return read_david(data_dir / "david_result.txt")


@pytest.fixture(scope="module")
def chart(david):
    """The chart for synthetic genes and sets that have the counts of DAVID's."""
    n, total = david.loc[0, ["List Total", "Pop Total"]]
    listed, other_genes = [f"l{i}" for i in range(LIST_SIZE)], [f"o{i}" for i in range(total - n)]
    rows = david[["Term", "Count", "Pop Hits"]].itertuples(index=False)
    sets = {term: listed[:count] + other_genes[: hits - count] for term, count, hits in rows}
    sets["root"] = listed[:n] + other_genes
    chart = enrich(listed, {"GOTERM_BP_ALL": sets}, background=listed + other_genes, max_size=None)
    assert list(chart.dtypes.items()) == list(david.dtypes.items())
    return chart.set_index("Term").loc[david["Term"]].reset_index()


def test_ease(david, chart):
    error = abs(chart["PValue"] / david["PValue"] - 1)
    assert len(error) == 1550
    assert error[david["PValue"] > 1e-15].max() < 0.05
    assert error.median() < 1e-8


@pytest.mark.parametrize("column", ["Count", "%", "List Total", "Pop Hits", "Pop Total", "Fold Enrichment"])
def test_other_columns(david, chart, column):
    np.testing.assert_allclose(chart[column], david[column], rtol=0, atol=1e-8)


@pytest.mark.parametrize("column", ["Bonferroni", "Benjamini", "FDR"])
def test_corrections(david, column):
    # DAVID does not print the p-values above 0.1.
    pvalues = np.append(david["PValue"], np.ones(TERMS_TESTED - len(david)))
    np.testing.assert_allclose(
        adjust_pvalues(pvalues)[column][: len(david)], david[column], rtol=0, atol=1e-8
    )


def test_cluster_scores(data_dir):
    clusters = read_david(data_dir / "david_clusters.txt", clusters=True).groupby("Cluster")
    assert len(clusters) == 28
    scores = clusters["PValue"].agg(compute_enrichment_score)
    np.testing.assert_allclose(scores, clusters["Enrichment Score"].first(), rtol=0, atol=1e-8)
