"""Find known effects: spiked into real null data, or into the samples themselves. Then count null calls."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

import numpy as np
import typer
from sklearn.metrics import average_precision_score, roc_auc_score

from .data import load_all_arrays, load_study, log_normalize
from .markdown import print_header, print_row
from .methods import (
    FACTOR_COUNTS,
    InferenceOption,
    MethodsOption,
    Ranking,
    TwoGroupData,
    run_method,
    select_names,
)

DRAW_COUNT, NULL_SPLIT_COUNT, SPIKED_FRACTION = 20, 100, 0.05
ARRAY_SIZES = (3, 6, 15)
METHODS = ("t-test", "limma", "limma-sva", "ashr", *FACTOR_COUNTS)
STUDIES = ("ALL", "p53", "glioblastoma", "golden_spike", "ups1_ratio2", "null")

type SpikedData = tuple[TwoGroupData, np.ndarray]  # with a mask of the spiked-in genes


def draw_shifts(gene_count: int, bounds: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    shifts = rng.uniform(*bounds, gene_count) * rng.choice([-1, 1], gene_count)
    return shifts * (rng.permutation(gene_count) < SPIKED_FRACTION * gene_count)


def split_samples(values: np.ndarray, group_size: int, rng: np.random.Generator) -> TwoGroupData:
    rows = rng.permutation(len(values))[: 2 * group_size]
    return TwoGroupData(values[rows], np.repeat([False, True], group_size))


def spike_arrays(values: np.ndarray, group_size: int, rng: np.random.Generator) -> SpikedData:
    data, shifts = split_samples(values, group_size, rng), draw_shifts(values.shape[1], (0.2, 1), rng)
    data.log_values[data.is_case] += shifts
    return data, shifts != 0


def spike_counts(
    counts: np.ndarray, group_size: int, rng: np.random.Generator, bounds: tuple[float, float] = (0.2, 1)
) -> SpikedData:
    """Binomial thinning (Gerard 2020) lowers a gene in one group by a log2 fold change within `bounds`."""
    counts, is_case, *_ = split_samples(counts, group_size, rng)
    shifts = draw_shifts(counts.shape[1], bounds, rng)
    probabilities = np.exp2(np.minimum([-shifts, shifts], 0))[is_case.astype(int)]
    return TwoGroupData(log_normalize(rng.binomial(counts, probabilities)).X, is_case), shifts != 0


def load_null_arrays() -> np.ndarray:
    """The 42 B-cell samples of the ALL data without a known lesion."""
    values, labels = load_all_arrays()
    return values[labels == "B NEG"]


def generate_data_sets(study: str) -> Iterator[tuple[int, list[SpikedData]]]:
    """Yield each group size with its data sets."""
    spike: Callable[[int, np.random.Generator], SpikedData]
    match study:
        case "ALL":
            spike, group_sizes = partial(spike_arrays, load_null_arrays()), ARRAY_SIZES
        case "p53":
            adata = load_study(study)
            spike = partial(spike_arrays, np.log2(adata.X[adata.obs["label"] == "MUT"]))
            group_sizes = ARRAY_SIZES
        case "glioblastoma":
            adata = load_study(study)
            spike = partial(spike_counts, adata[adata.obs["condition"] == "ctrl"].X.toarray().astype(int))
            group_sizes = (30, 100, 300)
        case _:
            adata = load_study(study)
            is_case = (adata.obs["group"] != adata.obs["group"].iloc[0]).to_numpy()
            yield is_case.sum(), [(TwoGroupData(adata.X, is_case), adata.var["truth"].to_numpy())]
            return
    for group_size in group_sizes:
        yield (
            group_size,
            [spike(group_size, rng) for rng in np.random.default_rng(group_size).spawn(DRAW_COUNT)],
        )


def format_accuracy(rankings: list[Ranking], masks: tuple[np.ndarray, ...]) -> str:
    scores = [ranking.score for ranking in rankings]
    metrics = roc_auc_score, average_precision_score
    return " / ".join(
        f"{100 * np.mean(list(map(metric, masks, scores, strict=True))):.1f}" for metric in metrics
    )


def format_false_calls(rankings: list[Ranking], masks: tuple[np.ndarray, ...]) -> str:
    """The mean false discovery proportion, in which a draw without calls counts as 0, and the mean calls."""
    is_false = [~mask[ranking.is_called] for ranking, mask in zip(rankings, masks, strict=True)]
    proportion = np.mean([calls.sum() / max(len(calls), 1) for calls in is_false])
    return f"{proportion:.1%} of {np.mean(list(map(len, is_false))):.0f}"


def print_null_calls(methods: list[str], inference: str) -> None:
    print_header(f"null splits with a relevant gene, of {NULL_SPLIT_COUNT}", *methods)
    values = load_null_arrays()
    for group_size in ARRAY_SIZES:
        rngs = np.random.default_rng(0).spawn(NULL_SPLIT_COUNT)
        data_sets = [split_samples(values, group_size, rng) for rng in rngs]
        results = (run_method(method, data_sets, inference) for method in methods)
        print_row(f"ALL, {group_size}", *(sum(r.is_called.any() for r in rankings) for rankings in results))


def main(
    inference: InferenceOption = "auto",
    methods: MethodsOption = None,
    studies: Annotated[list[str] | None, typer.Option("--study", help="Repeatable; by default all.")] = None,
) -> None:
    methods, studies = select_names(methods, METHODS), select_names(studies, STUDIES)
    brd_methods = [method for method in methods if method in FACTOR_COUNTS]
    call_columns = (f"false calls, {method}" for method in brd_methods)
    print_header("AUC / average precision; samples a group", *methods, *call_columns)
    for study in (study for study in studies if study != "null"):
        for group_size, pairs in generate_data_sets(study):
            data_sets, masks = zip(*pairs, strict=True)
            rankings = {method: run_method(method, data_sets, inference) for method in methods}
            print_row(
                f"{study}, {group_size}",
                *(format_accuracy(rankings[method], masks) for method in methods),
                *(format_false_calls(rankings[method], masks) for method in brd_methods),
            )
    if "null" in studies:
        print_null_calls(brd_methods, inference)


if __name__ == "__main__":
    typer.run(main)
