"""Newton's kernel against the sampler's density and its finite differences."""

import numpy as np
import pytest

from brd_anndata._mixture.density import (
    LikelihoodGrid,
    Normal,
    PosteriorDensity,
    compute_log_posterior,
    convert_to_spline,
    evaluate_likelihood,
)
from brd_anndata._mixture.models import ZModel
from brd_anndata._mixture.newton import maximize_log_posterior


def make_density():
    genes = ZModel(np.abs(np.random.default_rng(0).normal(size=60) * np.repeat([1, 9], 30)))
    thetas = genes.make_theta_grid()
    grid = LikelihoodGrid(convert_to_spline(genes.tabulate_log_likelihood(thetas).T.copy()), thetas[0], -0.5)
    return PosteriorDensity(
        grid, np.full(60, 3.0), 1 + 0.1 * np.sin(thetas), Normal(1.0, 2.0), -np.arange(5.0)
    )


def evaluate_density(density, atoms):
    rows = np.empty((len(atoms), len(density.counts)))
    for (_, theta), row in zip(atoms, rows, strict=True):
        evaluate_likelihood(density.grid, theta, row)
    return compute_log_posterior(density, atoms, len(atoms), np.exp(atoms[:, 0]) @ rows)


def test_maxima_and_hessians_are_those_of_the_density():
    density, step = make_density(), 1e-3
    maxima = maximize_log_posterior(density, np.array([[[4.0, -1], [4, 3]], [[5, 1], [2, 6]]]))
    for log_density, atoms, negative_hessian in zip(*maxima, strict=True):
        assert log_density == pytest.approx(evaluate_density(density, atoms), abs=1e-8)
        offsets = step * np.eye(4).reshape(4, 2, 2)
        values = np.array(
            [
                [
                    [evaluate_density(density, atoms + a * first + b * second) for second in offsets]
                    for first in offsets
                ]
                for a, b in [(1, 1), (-1, -1), (1, -1), (-1, 1)]
            ]
        )
        hessian = (values[0] + values[1] - values[2] - values[3]) / (4 * step**2)
        gradient = (values[0] - values[1]).diagonal() / (4 * step)
        assert gradient @ np.linalg.solve(-hessian, gradient) / 2 < 2e-3
        np.testing.assert_allclose(np.tril(negative_hessian), np.tril(-hessian), rtol=0.02, atol=0.3)
