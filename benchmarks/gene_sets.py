"""Gene sets: false pathways in random splits, known pathways, and time and memory. Also `brd_sharing`."""

import subprocess
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse

import brd_anndata as brd

from .cache import cache_on_disk
from .data import DATA_DIRECTORY, load_study, log_normalize
from .markdown import print_header, print_row
from .simulation import simulate_atlas
from .timing import compare_timings, measure_medians, measure_peak_bytes, print_timing, print_timing_header

REACTOME, HALLMARKS = DATA_DIRECTORY / "reactome.symbols.gmt", DATA_DIRECTORY / "h.all.v7.4.symbols.gmt"
SPLIT_COUNT, BASELINE_SPLIT_COUNT = 40, 8  # camera takes seconds for each


class NullStudy(NamedTuple):
    name: str
    adata: ad.AnnData
    sizes: list[tuple[int, int]]  # of the two groups, which the splits take in turn
    baseline_values: np.ndarray  # samples or cells x genes
    is_counts: bool
    sample_key: str | None = None


def iter_null_studies() -> Iterator[NullStudy]:
    sizes = [(2, 2), (3, 3), (5, 5), (8, 8)]
    arrays = load_study("p53")
    arrays = arrays[arrays.obs["label"] == "MUT"]
    yield NullStudy("arrays, 2 to 8 a group", arrays, sizes, np.log2(np.maximum(arrays.X, 1)), False)
    libraries = load_study("tb_india")
    libraries = libraries[libraries.obs["group"] != "latent"]
    yield NullStudy("libraries, 2 to 8 a group", libraries, sizes, libraries.X, True)
    cells = load_study("kang_8donors")
    cells = cells[(cells.obs["cell_type"] == "CD4 T cells") & (cells.obs["condition"] == "ctrl")].copy()
    sums = sc.get.aggregate(cells, "donor", "sum").layers["sum"]
    yield NullStudy("pseudobulk, 3 or 4 a group", cells, [(4, 4), (3, 3)], sums, True, "donor")
    logs, count = log_normalize(cells.X).X.toarray(), cells.n_obs
    yield NullStudy("cells, in halves", cells, [(count // 2, count - count // 2)], logs, False)
    yield NullStudy("cells, 50 against the rest", cells, [(50, count - 50)], logs, False)


def draw_splits(row_count: int, sizes: list[tuple[int, int]]) -> np.ndarray:
    """Splits x rows, with the group 0 or 1, or -1 for an unused row."""
    rng = np.random.default_rng(0)
    labels = [np.repeat([1, 0, -1], [*pair, row_count - sum(pair)]) for pair in sizes]
    return np.array([rng.permutation(labels[index % len(sizes)]) for index in range(SPLIT_COUNT)])


def run_baselines(values: np.ndarray, genes: list[str], splits: np.ndarray, is_counts: bool) -> pd.DataFrame:
    with TemporaryDirectory() as directory:
        np.asarray(values.toarray() if sparse.issparse(values) else values, float).tofile(
            Path(directory, "values")
        )
        Path(directory, "genes").write_text("\n".join(genes) + "\n")
        np.savetxt(Path(directory, "splits"), splits, "%d", ",")
        script = Path(__file__).with_suffix(".R")
        subprocess.run(["Rscript", script, directory, REACTOME, str(is_counts)], check=True)
        output = np.fromfile(Path(directory, "output")).reshape(len(splits), -1)
    return pd.DataFrame(output, columns=["seconds", "total_seconds", "camera", "preranked"])


def fit_gene_sets(adata: ad.AnnData, groupby: str, gene_sets: object, **options: object) -> pd.DataFrame:
    brd.tl.rank(adata, groupby, inference="map", **options)
    brd.tl.gene_sets(adata, gene_sets)
    return brd.get.gene_sets(adata)


def measure_null_splits() -> None:
    print_header("random splits with a Reactome pathway", "`brd_gene_sets`", "camera", "preranked rank sums")
    sets = brd.io.read_gmt(REACTOME)
    for name, adata, sizes, values, is_counts, sample_key in iter_null_studies():
        splits, calls = draw_splits(values.shape[0], sizes), []
        for split in splits:
            labels = split if sample_key is None else split[adata.obs[sample_key].cat.codes]
            subset = adata[labels >= 0].copy()
            subset.obs["split"] = labels[labels >= 0].astype(str)
            calls.append(
                fit_gene_sets(subset, "split", sets, sample_key=sample_key)["pval_adj"].min() <= 0.05
            )
        splits = splits[:BASELINE_SPLIT_COUNT]
        baselines = cache_on_disk(run_baselines)(values, list(adata.var_names), splits, is_counts)
        columns = calls, baselines["camera"] <= 0.05, baselines["preranked"] <= 0.05
        print_row(name, *(f"{np.sum(column)} of {len(column)}" for column in columns))


def find_known_pathways() -> None:
    print_header("study", "expected term", "its position in each contrast")
    c2, by_cell_type = DATA_DIRECTORY / "c2.symbols.gmt", {"within": "cell_type"}
    for name, groupby, gene_sets, patterns, options in (
        ("p53", "label", c2, ["^p53Pathway", "^rasPathway"], {}),
        ("tb_india", "group", HALLMARKS, ["INTERFERON"], {}),
        ("kang_8donors", "condition", HALLMARKS, ["INTERFERON"], by_cell_type),
        ("kang_8donors", "condition", HALLMARKS, ["INTERFERON"], by_cell_type | {"sample_key": "donor"}),
    ):
        terms = fit_gene_sets(load_study(name), groupby, gene_sets, **options).groupby("group")["term"]
        for pattern in patterns:
            positions = [str(column.str.contains(pattern).argmax() + 1) for _, column in terms]
            print_row(
                name + ", pseudobulk" * ("sample_key" in options), pattern.lstrip("^"), ", ".join(positions)
            )


def time_airway(sets: dict[str, list[str]]) -> None:
    adata = load_study("airway")
    adata.var["symbol"] = load_study("macrophage").var["symbol"].astype(object).reindex(adata.var_names)
    brd.tl.rank(adata, "dex")
    seconds = measure_medians({"": partial(brd.tl.gene_sets, adata, sets, gene_symbols="symbol")}, 5)[""]
    splits = np.tile(adata.obs["dex"].cat.codes, (3, 1))
    camera = run_baselines(adata.X, list(adata.var["symbol"].fillna("none")), splits, True).median()
    baselines = {"camera with voom": camera["total_seconds"], "camera alone": camera["seconds"]}
    print_timing(f"{len(sets):,} sets, airway", seconds, baselines)


def time_cells(sets: dict[str, list[str]]) -> None:
    adata, real = simulate_atlas(100_000, 20_000, 20), load_study("kang_8donors")
    # Abundant genes are in many more sets, so each gene is named after a real one of the same position.
    names = adata.var_names.to_numpy(object, copy=True)
    real_order, order = (np.argsort(-np.ravel(study.X.sum(axis=0))) for study in (real, adata))
    names[order[: real.n_vars]] = real.var_names[real_order]
    adata.var_names = names
    fit, test = partial(brd.tl.rank, adata, "group"), partial(brd.tl.gene_sets, adata, sets)
    medians = measure_medians({"fit": fit, "test": test}, 2)
    label = f"{len(sets):,} sets, 100,000 cells in 20 groups ({measure_peak_bytes(test) / 2**20:.0f} MiB)"
    print_timing(label, medians["test"], {"the fit": medians["fit"]})


def time_sharing() -> None:
    adata = simulate_atlas(10_000, 20_000, 200)
    brd.tl.rank(adata, "group", inference="map")
    compare_timings("`brd_sharing`, 200 contrasts x 20,000 genes", partial(brd.get.sharing, adata), repeats=3)


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    measure_null_splits()
    find_known_pathways()
    print_timing_header()
    sets = brd.io.read_gmt(REACTOME)
    time_airway(sets)
    time_cells(sets)
    time_sharing()
