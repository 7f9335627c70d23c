"""Compare BRD with the paper's other methods on one contrast."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .._comparators.chain import make_chain_options
from .._comparators.methods import METHODS, Method, resolve_methods, run_method
from .._comparators.two_groups import TwoGroups
from .._design.build import build_design
from .._design.contrast import Contrast
from .._design.spec import DesignSpec
from .._estimation.base import LinearFit
from .._mixture import MixtureOptions, Model, PresetName, fit_mixture
from .._pipeline import RankParams, estimate_contrasts
from .._preprocessing.data_type import Transform
from .._preprocessing.selection import load_obs, select_matrix
from .._results import (
    ColumnRef,
    LayerRef,
    argsort_descending,
    argsort_genes,
    mask_short_lists,
    resolve_column,
    resolve_layer,
)
from .._runtime import logging
from .._runtime.thread_pool import OrderedThreadPool
from .._standalone import warn_if_unconverged
from .._validation import (
    Parameter,
    ParameterError,
    Seed,
    check_integer,
    ensure_list,
    format_names,
)

MAX_GENES = 100_000
MIN_LIST_LENGTH = 5


@dataclass(frozen=True)
class Comparison:
    """The result of `sc.tl.brd_compare`.

    Attributes
    ----------
    contrast
        The group and its reference, as "AML vs ALL".
    scores
        A row for each gene, in BRD's order. Each column's name starts with that of its method.
    top
        A column for each method: its top genes, in descending order of relevance.
    overlap
        Methods x methods: the number of genes in both top lists.
    """

    contrast: str
    scores: pd.DataFrame
    top: pd.DataFrame
    overlap: pd.DataFrame


def compare(
    adata: AnnData,
    groupby: ColumnRef,
    *,
    methods: Method | Iterable[Method] | None = None,
    group: object = None,
    reference: object = "rest",
    n_top: int | None = None,
    layer: LayerRef | None = None,
    use_raw: bool | None = None,
    mask_var: ColumnRef | ArrayLike | None = None,
    transform: Transform = "auto",
    model: Model = "full",
    preset: PresetName = "default",
    n_iter: int = 4000,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Comparison:
    """Score the genes of one contrast by BRD and by other methods, and count the overlap of their top lists.

    `adata` is not modified. BRD's scores are those of `sc.tl.brd_rank`. The other methods receive the
    normalised log values without weights, also for counts. At most 100,000 genes are supported.

    Parameters
    ----------
    methods
        Any of "bdp", "bodp", "locfdr" (R's fdrtool on the pooled t-test's p-values) and "gibbs" (the paper's
        sampler for the published model). By default the first three, without "bodp" if `model="z"` and
        without "locfdr" if R is missing.
    group, reference
        The contrast. `group` may be omitted if there is only one.
    n_top
        The length of the top lists. By default that of BRD's short list in both directions, and at least 5.
    n_iter
        The sweeps of each other sampler. The first quarter is burn-in.

    The other options are those of `sc.tl.brd_rank`. `preset` applies to BRD alone.

    Returns
    -------
    A `Comparison` with `scores`, `top` and `overlap`. The other methods return NaN for a gene that has
    missing values or has no within-group variance.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_compare(adata, "bulk_labels", group="CD19+ B", methods=["bdp", "bodp"]).overlap
    """
    if not isinstance(adata, AnnData):
        raise TypeError(f"adata must be an AnnData, not {type(adata).__name__}.")
    options, mask = MixtureOptions(preset, model=model), resolve_column(adata, "var", "mask_var", mask_var)
    layer, use_raw = resolve_layer(adata, layer, use_raw)
    spec = DesignSpec(
        resolve_column(adata, "obs", "groupby", groupby), None if group is None else [group], reference
    )
    params = RankParams(spec, 0, layer, use_raw, mask, transform, options)
    check_integer("n_top", n_top, 1, allowed_values=[None])
    chain_options = make_chain_options(n_iter)
    selected_methods = resolve_methods(None if methods is None else ensure_list(methods), model)
    if (n_genes := select_matrix(adata, layer, use_raw, mask).gene_mask.sum()) > MAX_GENES:
        raise ParameterError(
            t"The comparison supports at most {MAX_GENES:,} genes, but the matrix has {n_genes:,}. "
            t"Select a subset with {Parameter('mask_var')}."
        )
    design = build_design(load_obs(adata), spec)
    if design.comparison.contrast_count > 1:
        groups = [contrast.name for subset in design.build_subsets() for contrast in subset.contrasts]
        choices = format_names(groups)
        raise ParameterError(
            t"{Parameter('groupby', groupby)} defines {len(groups)} contrasts. "
            t"Specify one as {Parameter('group')}: {choices}."
        )

    # A method's stream does not depend on which others run, and BRD's is the one that brd_rank gives it.
    names = ("brd", *METHODS)
    rngs = dict(zip(names, np.random.default_rng(rng).spawn(len(names)), strict=True))
    with OrderedThreadPool(n_jobs) as thread_pool:
        estimated = estimate_contrasts(adata, params, thread_pool)
        (estimator, _), contrast = estimated.tasks[0], estimated.contrasts[0]
        genes, fit = estimated.data.gene_names[estimated.data.gene_mask], estimator.fit_contrast(0)
        usable_indices, data = _extract_two_groups(estimated.fit_least_squares(), contrast, genes)
        estimates = estimator.compute_estimates(0, fit, moderate=options.moderate_variance)
        posterior = fit_mixture(estimates, options, rngs["brd"], thread_pool)
    warn_if_unconverged(posterior.diagnostics, options, repr(contrast.name))

    brd = posterior.columns
    orders = {"brd": argsort_genes(brd, options.relevance_rule)}
    tables = [
        pd.DataFrame({f"brd_{name}": brd[name] for name in ("rank_mean", "rank_mode", "v", "relevant")})
    ]
    for method in logging.track_progress(selected_methods, len(selected_methods), "Comparing"):
        table, sort_key = run_method(method, data, model, rng=rngs[method], **chain_options)
        tables.append(table.set_axis(usable_indices).add_prefix(f"{method}_"))
        orders[method] = usable_indices[argsort_descending(sort_key, np.abs(data.t))]

    short_list_length = int(mask_short_lists(brd, options.relevance_rule)["listed_both"].sum())
    length = min(n_top or max(short_list_length, MIN_LIST_LENGTH), len(usable_indices))
    top_indices = {method: order[:length] for method, order in orders.items()}
    return Comparison(
        f"{contrast.group} vs {contrast.reference}",
        pd.concat(tables, axis=1).set_axis(genes).iloc[orders["brd"]],
        pd.DataFrame(
            {method: genes[indices] for method, indices in top_indices.items()}, pd.RangeIndex(1, length + 1)
        ),
        pd.DataFrame(
            {a: {b: np.intersect1d(top_indices[a], top_indices[b]).size for b in orders} for a in orders}
        ),
    )


def _extract_two_groups(
    estimates: LinearFit, contrast: Contrast, genes: pd.Index
) -> tuple[np.ndarray, TwoGroups]:
    """Return the indices of the genes that the comparators can fit, and their sufficient statistics."""
    is_complete = estimates.df == contrast.n_group + contrast.n_reference - 2
    is_usable = is_complete & (estimates.variance > 0)
    if not is_usable.any():
        raise ValueError(
            "No gene has complete values and within-group variance > 0. Exclude samples with missing values."
        )
    if (is_skipped := ~is_usable & (estimates.estimate != 0)).any():
        logging.warn(
            f"Only BRD scores {is_skipped.sum():,} genes with missing values or no within-group variance: "
            f"{format_names(genes[is_skipped], 5)}."
        )
    squares = (estimates.variance * estimates.df)[is_usable]
    data = TwoGroups(estimates.estimate[is_usable], squares, contrast.n_reference, contrast.n_group)
    return np.flatnonzero(is_usable), data
