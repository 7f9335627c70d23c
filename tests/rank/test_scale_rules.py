"""The scale that `transform="auto"` infers from each kind of matrix."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from simulated import SPIKED_COUNT, log_normalize, simulate_bulk, simulate_counts

from brd_anndata._matrix.chunked import ChunkedMatrix
from brd_anndata._preprocessing.count_recovery import has_chosen_normalization
from brd_anndata._preprocessing.data_type import infer_scale, is_single_cell
from brd_anndata._preprocessing.value_sample import ValueSample, select_sample_rows
from brd_anndata._runtime.thread_pool import OrderedThreadPool


def classify(values, names=None):
    """The scale, and a description of it such as "cells minimum logged"."""
    names = pd.Index(np.arange(values.shape[0]) if names is None else names).astype(str)
    rows = select_sample_rows(names, np.ones(len(names), bool), values.shape[1])
    with OrderedThreadPool(1) as thread_pool:
        sample = ValueSample(ChunkedMatrix(values, thread_pool), rows, len(names))
        scale = infer_scale(sample, "auto")
    flags = {
        scale.data_type: True,
        scale.decoder.unit: scale.decoder.unit != "stored",
        "logged": scale.decoder.log_of_base,
        "chosen": has_chosen_normalization(sample, scale.decoder),
        "gap": scale.zero_is_missing and (sample.values == 0).any(),
        "scaled": scale.is_standardized,
        "single-cell": scale.data_type != "cells" and is_single_cell(sample, scale),
    }
    return scale, " ".join(name for name, flag in flags.items() if flag)


def simulate_logs(rng, mean=8.0):
    return rng.normal(mean, 2, 1000) + rng.normal(0, 0.3, (12, 1000))


def simulate_fpkm(rng):
    counts = simulate_bulk(seed=rng.integers(100)).X[:, SPIKED_COUNT:]
    return (
        counts
        / counts.sum(axis=1, keepdims=True)
        * 1e4
        / rng.lognormal(0, 0.7, counts.shape[1])
        * rng.uniform(0.7, 1.4, (12, 1))
    )


def simulate_maxquant(rng):
    logs = simulate_logs(rng, 24)
    return np.where(logs + rng.normal(0, 0.5, logs.shape) > 21.5, 2**logs, 0)


def simulate_methylation(rng):
    return 100 / (
        1 + np.exp(rng.choice([-2.5, 0, 2], 1000) + rng.normal(0, 0.7, 1000) + rng.normal(0, 0.3, (12, 1000)))
    )


def simulate_cells(rng):
    return simulate_counts(seed=rng.integers(100)).X.astype(float)


def add_fractions(counts, rng):
    return counts * rng.uniform(0.9, 1, counts.shape)


def simulate_libraries(rng):
    return simulate_bulk(seed=rng.integers(100)).X.astype(float)


def normalize_totals(counts, target_sum=1e6):
    return counts / counts.sum(axis=1, keepdims=True) * target_sum


def normalize_as_scran(counts, rng):
    size_factors = counts.sum(axis=1, keepdims=True) * rng.lognormal(0, 0.2, (len(counts), 1))
    return np.log2(1 + counts / size_factors * size_factors.mean()).astype("f4")


def normalize_each_batch(counts, batch_count):
    return np.vstack([log_normalize(batch, None) for batch in np.array_split(counts, batch_count)]).astype(
        "f4"
    )


def simulate_floored_array(rng):
    return np.log2((2 ** simulate_logs(rng, 6) + rng.normal(0, 20, (12, 1000))).round().clip(20))


# Name: (simulator, description, other units).
KINDS = {
    "log arrays": (simulate_logs, "none", [np.log(2), np.log10(2), 100]),
    "logs of integer arrays": (simulate_floored_array, "none", [np.log(2)]),
    "log ratios": (lambda rng: rng.normal(size=(40, 500)), "none", [0.3]),
    "z-scores": (lambda rng: sc.pp.scale(simulate_logs(rng)), "none scaled", [1]),
    "intensities": (lambda rng: 2 ** simulate_logs(rng), "log", [1e-6, 1e-3, 1e3]),
    "FPKM": (simulate_fpkm, "log", [1e-3, 0.1, 2]),
    "rounded FPKM": (lambda rng: simulate_fpkm(rng).round(2), "log", [0.1]),
    "MaxQuant": (simulate_maxquant, "log gap", [1e-3, 1e3]),
    "rounded MaxQuant": (lambda rng: (simulate_maxquant(rng) / 1e4).round(), "log gap", [10]),
    "log MaxQuant": (
        lambda rng: np.log2(simulate_maxquant(rng).clip(1)),
        "none gap",
        [np.log(2), np.log10(2)],
    ),
    "methylation": (lambda rng: simulate_methylation(rng).round(), "none", [0.01]),
    "sparse methylation": (
        lambda rng: rng.binomial(25, rng.beta(0.1, 0.4, 1000), (12, 1000)) / 25,
        "none",
        [100],
    ),
    "bulk counts": (simulate_libraries, "bulk", [2, 10]),
    "shallow bulk counts": (
        lambda rng: rng.poisson(rng.lognormal(0.5, 1.8, 7000) * rng.gamma(20, 0.05, (24, 7000))) * 1.0,
        "bulk",
        [2],
    ),
    "estimated counts": (lambda rng: add_fractions(simulate_libraries(rng), rng), "bulk", [2]),
    "log bulk counts": (lambda rng: np.log2(simulate_libraries(rng) + 1), "bulk logged", [np.log(2)]),
    "CPM": (lambda rng: normalize_totals(simulate_libraries(rng)), "bulk minimum", [0.01]),
    "cell counts": (simulate_cells, "cells", [3]),
    "fractional cell counts": (lambda rng: add_fractions(simulate_cells(rng), rng), "cells", [0.5, 2]),
    "logged cells": (
        lambda rng: log_normalize(simulate_cells(rng)),
        "cells minimum logged",
        1 / np.log([2, 10]),
    ),
    "logged fractional cells": (
        lambda rng: log_normalize(add_fractions(simulate_cells(rng), rng)),
        "cells mean logged",
        1 / np.log([2]),
    ),
    "scran": (
        lambda rng: normalize_as_scran(simulate_cells(rng), rng),
        "cells minimum logged chosen",
        [np.log(2)],
    ),
    "binary cells": (lambda rng: 1.0 * (simulate_cells(rng) > 0), "none single-cell", [1]),
    "scaled cells": (lambda rng: sc.pp.scale(log_normalize(simulate_cells(rng))), "none scaled", [1]),
}


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6))
def test_order_of_rows_and_genes_does_not_change_the_scale(kind, seed):
    simulate, expected, _ = KINDS[kind]
    values = simulate(rng := np.random.default_rng(seed))
    scale, description = classify(values)
    assert description == expected
    rows, genes = map(rng.permutation, values.shape)
    assert classify(values[np.ix_(rows, genes)], names=rows) == (scale, expected)
    assert classify(values[np.ix_(rows, genes)])[1] == expected


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "scaled" not in KINDS[kind][1]])
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), change=st.sampled_from(["value", "sample", "unit"]))
def test_one_value_one_sample_or_the_unit_does_not_change_the_scale(kind, seed, change):
    simulate, expected, units = KINDS[kind]
    values = simulate(rng := np.random.default_rng(seed)).astype(float)
    row = rng.integers(len(values))
    if change == "value":
        values[row, rng.integers(values.shape[1])] = rng.choice([0.5, 51, 999, -1, 1e9, np.nan])
    elif change == "sample":
        old = values[row]
        values[row] = rng.choice([0 * old, np.log2(1 + old.clip(0)), 2 ** old.clip(0, 30), 10 * old])
    else:
        values *= rng.choice(units)
    assert classify(values)[1] == expected


def test_a_library_of_exactly_the_target_depth_is_not_taken_for_rounding():
    counts = simulate_bulk().X[:11]
    assert classify(normalize_totals(counts, np.median(counts.sum(axis=1))))[1] == "bulk minimum"


@pytest.mark.parametrize("batch_count", [2, 50])
def test_a_target_for_each_batch_is_not_a_chosen_normalization(batch_count):
    logs = normalize_each_batch(simulate_counts((500, 500)).X, batch_count)
    scale, description = classify(logs)
    assert description == "cells minimum logged"
    assert not scale.decoder.has_external_depth


@pytest.mark.parametrize("target_sum", [None, 1e4, 1e6])
def test_former_totals_of_a_gene_subset_are_not_a_chosen_normalization(target_sum):
    logs = log_normalize(simulate_counts().X, target_sum).astype("f4")
    scale, description = classify(logs[:, ::2])
    assert scale.decoder.has_external_depth
    assert description == "cells minimum logged"


COUNT_STUDIES = dict.fromkeys(
    ["airway", "fission", "lcl_pickrell", "macrophage", "tb_india", "yeast_snf2"], "bulk"
)
COUNT_STUDIES |= dict.fromkeys(
    [
        "glioblastoma",
        "kang_8donors",
        "kang_muscat",
        "pancreas_endocrinogenesis",
        "papalexi_299genes",
        "pbmc_facs",
    ],
    "cells",
)


@pytest.mark.parametrize(("name", "data_type"), COUNT_STUDIES.items())
def test_real_counts_in_each_encoding(data_dir, name, data_type):
    matrix, rng = ad.read_h5ad(data_dir / f"{name}.h5ad").X, np.random.default_rng(0)
    assert classify(matrix)[1] == data_type
    matrix = matrix[rng.permutation(matrix.shape[0])[:320]]
    counts = (matrix.toarray() if sparse.issparse(matrix) else matrix).astype(float)
    logs, subset = (
        log_normalize(counts, 1e4 if data_type == "cells" else 1e6),
        rng.permutation(counts.shape[1])[::3],
    )
    assert classify(counts[:, subset])[1] == data_type
    assert classify(np.log2(counts + 1).round(3))[1] == f"{data_type} logged"
    assert classify(normalize_totals(counts).astype("f4"))[1] == f"{data_type} minimum"
    assert classify(logs[:, subset].astype("f4"))[1] == f"{data_type} minimum logged"
    assert classify(normalize_as_scran(counts, rng))[1] == f"{data_type} minimum logged chosen"
    assert classify(sc.pp.scale(logs[:, subset], max_value=10))[1].startswith("none scaled")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("golden_spike", "none"),
        ("li_cell_lines", "cells"),
        ("tb_dendritic_paired", "bulk"),
        ("ups1_ramus", "log"),
        ("ups1_ratio2", "none"),
    ],
)
def test_other_real_studies(data_dir, name, expected):
    assert classify(ad.read_h5ad(data_dir / f"{name}.h5ad").X)[1] == expected


@pytest.mark.parametrize("floor", [1, 20])
def test_the_papers_arrays_are_not_counts(leukemia, p53, floor):
    for adata in (leukemia, p53):
        assert classify(adata.X)[1] == "log"
        assert classify(np.log2(adata.X.clip(floor)))[1] == "none"


@pytest.mark.parametrize("library_count", [6, 24, 96])
def test_shallow_yeast_libraries_are_bulk(data_dir, library_count):
    counts = ad.read_h5ad(data_dir / "yeast_snf2.h5ad").X[:: 96 // library_count].astype(int)
    thinned = np.random.default_rng(0).binomial(counts, 40_000 / counts.sum(axis=1, keepdims=True))
    assert classify(thinned)[1] == "bulk"
