from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import cohen_kappa_score

from brd_anndata import enrich
from brd_anndata._enrichment import term_clusters
from brd_anndata._enrichment.term_clusters import Stringency, cluster_terms

GENES = np.array([f"g{i}" for i in range(3000)])


def test_simulated_clusters_are_recovered_regardless_of_ease():
    rng = np.random.default_rng(0)
    sets = {f"noise{i}": rng.choice(GENES, 100) for i in range(300)}
    for module, padding in enumerate([10, 100, 2200]):
        for i in range(6):
            core = rng.choice(GENES[20 * module : 20 * module + 20], 17, replace=False)
            sets[f"module{module}-{i}"] = [*core, *rng.choice(GENES[60:], padding, replace=False)]
    report = enrich(GENES[:60], sets, background=GENES, clusters=True, max_size=None)
    clusters = report.groupby("Cluster")
    assert clusters["Term"].agg(set).tolist() == [{f"module{t}-{i}" for i in range(6)} for t in range(3)]
    assert clusters.get_group(3)["PValue"].min() > 0.1
    np.testing.assert_allclose(
        clusters["Enrichment Score"].first(), clusters["PValue"].agg(lambda p: -np.log10(p).mean())
    )
    assert enrich(GENES[:60], sets, background=GENES, clusters=True, stringency={"final_size": 7}).empty


def cluster_naively(hits, thresholds):
    """The published steps, one pair at a time."""
    hits = hits[:, hits.any(axis=0)]
    edges = {
        (a, b)
        for a, b in combinations(range(len(hits)), 2)
        if (hits[a] & hits[b]).sum() >= thresholds.overlap
        and cohen_kappa_score(hits[a], hits[b]) >= thresholds.kappa - 1e-12
    }
    groups = []
    for term in range(len(hits)):
        neighbors = sorted({a + b - term for a, b in edges if term in (a, b)})
        pairs = [pair in edges for pair in combinations(neighbors, 2)]
        if (
            len(neighbors) + 1 >= thresholds.initial_size
            and np.mean(pairs) > 0.5
            and {term, *neighbors} not in groups
        ):
            groups.append({term, *neighbors})
    while True:
        merged = []
        for group in groups:
            coefficients = [len(group & other) / min(len(group), len(other)) for other in merged]
            if max(coefficients, default=0) > thresholds.linkage:
                merged[np.argmax(coefficients)] |= group
            else:
                merged.append(group)
        if len(merged) == len(groups):
            return [sorted(group) for group in groups if len(group) >= thresholds.final_size]
        groups = merged


@given(st.integers(0, 10**6), st.sampled_from([0.35, 0.5, 0.7]))
def test_agrees_with_the_naive_algorithm(seed, kappa):
    rng = np.random.default_rng(seed)
    hits = (rng.random((4, 24)) < 0.3)[rng.integers(4, size=16)] ^ (rng.random((16, 24)) < 0.08)
    thresholds = Stringency(kappa=kappa)
    assert [list(rows) for rows in cluster_terms(sparse.csr_array(hits), thresholds)] == cluster_naively(
        hits, thresholds
    )


def test_a_term_may_join_two_clusters():
    hits = np.zeros((8, 60), bool)
    hits[:3, :10] = hits[3:6, 10:20] = hits[6, :20] = hits[7, 20:] = True
    clusters = cluster_terms(sparse.csr_array(hits), Stringency())
    assert [list(rows) for rows in clusters] == [[0, 1, 2, 6], [3, 4, 5, 6]]


def test_many_terms_that_all_contain_every_gene():
    (cluster,) = cluster_terms(sparse.csr_array(np.ones((700, 4), bool)), Stringency())
    assert list(cluster) == list(range(700))


def test_too_many_terms_raise():
    with pytest.raises(ValueError, match="clusters=False"):
        cluster_terms(sparse.csr_array(np.ones((term_clusters.MAX_TERMS + 1, 3), bool)), Stringency())
