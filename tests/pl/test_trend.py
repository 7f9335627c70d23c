"""`brd_expression` for a slope or a spline."""

import anndata as ad
import numpy as np
import pytest
import scanpy as sc
from scipy.stats import spearmanr
from simulated import make_adata

SAMPLE_COUNT = 60


@pytest.fixture
def course():
    """Along `time`, g0 rises, g1 peaks, and g2 rises in the mutant only. `batch` shifts all three."""
    rng = np.random.default_rng(0)
    time, is_mutant, batch = rng.uniform(0, 1, SAMPLE_COUNT), *rng.integers(0, 2, (2, SAMPLE_COUNT))
    values = rng.normal(8, 0.1, (SAMPLE_COUNT, 200))
    values[:, :3] += np.c_[4 * time, 4 * np.sin(np.pi * time), 4 * time * is_mutant] + 2 * batch[:, None]
    strain, batches = np.array(["control", "mutant"])[is_mutant], np.array(["x", "y"])[batch]
    return make_adata(values, time=time, strain=strain, batch=batches, age=rng.normal(50, 9, SAMPLE_COUNT))


def draw_gene(adata, gene):
    (gene_ax,) = sc.pl.brd_expression(adata, genes=gene, show=False).child_axes
    return [line.get_data() for line in gene_ax.lines]


@pytest.mark.parametrize("unit", [1, 1e9])
@pytest.mark.parametrize("options", [{"groupby": "time", "continuous": True}, {"design": "~ time"}])
def test_slope_has_the_samples_and_the_least_squares_line(course, options, unit):
    course.obs["time"] *= unit
    sc.tl.brd_rank(course, inference="map", **options)
    (x, y), (_, curve) = draw_gene(course, "g0")
    order = np.argsort(course.obs["time"].to_numpy())
    np.testing.assert_allclose([x, y], [course.obs["time"].iloc[order], course.X[order, 0]], rtol=1e-6)
    np.testing.assert_allclose(curve, np.polyval(np.polyfit(x, y, 1), x), rtol=1e-6)


def test_spline_follows_the_planted_curve_at_the_mean_of_the_covariates(course):
    course.X[3, 1] = np.nan
    sc.tl.brd_rank(course, design="~ batch + age + bs(time, df=5)", inference="map")
    _, (x, curve) = draw_gene(course, "g1")
    expected = 8 + 2 * (course.obs["batch"] == "y").mean() + 4 * np.sin(np.pi * x)
    np.testing.assert_allclose(curve, expected, atol=0.2)


def test_interaction_has_a_curve_for_each_group(course):
    course.X[:, 2] -= 2 * (course.obs["batch"] == "y")
    sc.tl.brd_rank(course, design="~ strain * time", inference="map")
    _, control, _, mutant = draw_gene(course, "g2")
    np.testing.assert_allclose([np.polyfit(*control, 1), np.polyfit(*mutant, 1)], [[0, 8], [4, 8]], atol=0.2)


def test_numeric_covariate_does_not_become_the_axis(course):
    sc.tl.brd_rank(course, design="~ time + batch", inference="map")
    assert sc.pl.brd_expression(course, show=False).child_axes == []


def test_spline_of_cells_follows_their_pseudotime(data_dir):
    adata = ad.read_h5ad(data_dir / "pancreas_endocrinogenesis.h5ad")
    stages = (
        adata.obs["cell_type"]
        .astype(str)
        .map({"Ductal": 0, "Ngn3 low EP": 1, "Ngn3 high EP": 2, "Pre-endocrine": 3})
    )
    adata.obs["pseudotime"] = stages.fillna(4) + np.random.default_rng(0).uniform(size=adata.n_obs)
    sc.tl.brd_rank(adata, design="~ bs(pseudotime, df=5)", inference="map")
    assert len(sc.pl.brd_expression(adata, show=False).child_axes) == 6
    _, (x, curve) = draw_gene(adata, "Neurog3")
    assert 2 < x[curve.argmax()] < 3
    assert spearmanr(*draw_gene(adata, "Sox9")[1]).statistic < -0.7
