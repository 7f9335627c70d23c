import numpy as np
import pytest
from scipy import stats

from brd_anndata import paper


def test_simulation_1_has_the_stated_means_and_sd():
    z = np.array([paper.simulation_1(sigma=0.5, rng=seed).z for seed in range(200)])
    residual = z - np.concatenate([np.repeat([-1, 1, 2, 3], 10), np.zeros(460)])
    assert stats.kstest(residual[:, :40].ravel(), stats.norm(0, 0.5).cdf).pvalue > 0.01
    assert stats.kstest(residual[:, 40:].ravel(), stats.norm(0, 0.5).cdf).pvalue > 0.01
    assert np.flatnonzero(paper.simulation_1().relevant).tolist() == list(range(40))


def test_simulation_2_has_the_stated_p_values():
    data_sets = [paper.simulation_2(rng=seed) for seed in range(100)]
    assert {(s.relevant.sum(), (~s.relevant).sum()) for s in data_sets} == {(n, 460) for n in range(5, 11)}
    for relevant, distribution in (True, stats.beta(6, 40)), (False, stats.beta(6, 4)):
        p = stats.norm.cdf(np.concatenate([s.z[s.relevant == relevant] for s in data_sets]))
        assert stats.kstest(p, distribution.cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("simulate", "rank_ranges"),
    [(paper.simulation_3, [(1, 400, 40, 80)]), (paper.simulation_4, [(1, 100, 5, 10), (201, 400, 20, 30)])],
)
def test_simulations_3_and_4_draw_from_the_stated_ranks(p53, simulate, rank_ranges):
    is_mutant = (p53.obs["label"] == p53.obs["label"].iloc[0]).to_numpy()
    size = np.abs(stats.ttest_ind(p53.X[is_mutant], p53.X[~is_mutant]).statistic)
    for seed in range(5):
        data = simulate(p53, rng=seed)
        rank = 1 + (size > np.abs(data.z)[:, None] + 1e-9).sum(axis=1)
        counts = [
            ((first <= rank) & (rank <= last) & data.relevant).sum() for first, last, _, _ in rank_ranges
        ]
        assert all(
            min_count <= n <= max_count
            for n, (*_, min_count, max_count) in zip(counts, rank_ranges, strict=True)
        )
        assert sum(counts) == data.relevant.sum()
        assert (rank[~data.relevant] > 500).sum() == 460 == data.z.size - sum(counts)


@pytest.mark.parametrize(
    ("simulate", "sizes", "mean", "mean_square"),
    [(paper.simulation_5, (7, 3), -0.1, 1.9), (paper.simulation_6, (14, 6), 0, 1)],
)
def test_simulations_5_and_6_shift_five_genes(p53, simulate, sizes, mean, mean_square):
    data_sets = [simulate(p53, rng=seed) for seed in range(200)]
    assert (data_sets[0].is_case.sum(), (~data_sets[0].is_case).sum()) == sizes
    assert data_sets[0].relevant.tolist() == [True] * 5 + [False] * 245
    difference = np.array(
        [s.matrix[s.is_case].mean(axis=0) - s.matrix[~s.is_case].mean(axis=0) for s in data_sets]
    )
    sampling_variance = 1 / sizes[0] + 1 / sizes[1]
    assert np.mean(difference[:, 5:] ** 2) == pytest.approx(sampling_variance, rel=0.1)
    assert np.mean(difference[:, :5]) == pytest.approx(mean, abs=0.15)
    assert np.mean(difference[:, :5] ** 2) == pytest.approx(mean_square + sampling_variance, rel=0.15)
    np.testing.assert_array_equal(simulate(p53, rng=3).matrix, data_sets[3].matrix)
