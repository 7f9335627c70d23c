"""The main function."""

from collections.abc import Iterable
from functools import partial

from anndata import AnnData
from numpy.typing import ArrayLike

from .._design.estimability import FactorCount
from .._design.hypotheses import Contrasts
from .._design.object_design import apply_object_design
from .._design.spec import DesignSpec
from .._mixture import Inference, MixtureOptions, Model, PresetName, Prior
from .._pipeline import RankParams, estimate_contrasts, rank_contrasts
from .._preprocessing.data_type import Transform
from .._preprocessing.selection import is_on_disk
from .._results import ColumnRef, LayerRef, check_key, resolve_column, resolve_layer, store_result
from .._runtime.thread_pool import OrderedThreadPool
from .._validation import Parameter, ParameterError, Seed, ensure_list


def rank(
    adata: AnnData,
    groupby: ColumnRef | None = None,
    *,
    design: str | None = None,
    contrasts: Contrasts | None = None,
    groups: str | Iterable[object] = "all",
    reference: object = "rest",
    covariates: ColumnRef | Iterable[ColumnRef] | None = None,
    sample_key: ColumnRef | None = None,
    within: ColumnRef | Iterable[ColumnRef] | None = None,
    continuous: bool = False,
    n_factors: FactorCount = 0,
    layer: LayerRef | None = None,
    use_raw: bool | None = None,
    mask_var: ColumnRef | ArrayLike | None = None,
    size_factors: ColumnRef | None = None,
    transform: Transform = "auto",
    min_effect: float | None = None,
    model: Model = "full",
    preset: PresetName = "default",
    prior: Prior | None = None,
    inference: Inference = "auto",
    n_draws: int | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    key_added: str = "brd",
    copy: bool = False,
) -> AnnData | None:
    """Find the relevant genes, and sort all genes into ranks, by Bayesian Relevance Determination.

    Columns and layers may be named by accessors, such as `A.obs["leiden"]` or "obs.leiden".

    Parameters
    ----------
    groupby
        The column of `obs` with the groups, or with the outcome if it is `continuous`.
    design, contrasts
        Instead of `groupby`: a formula such as "~ strain * C(minute)", and what to test in it. A contrast is
        a term, a linear expression in the coefficients or a vector; a list or dict gives several. The
        default is the last term.
    groups, reference
        The groups to rank genes for, and the group or groups that each is compared with. Two groups are one
        contrast: the second against the first.
    covariates
        Numeric or categorical columns of `obs` to adjust for, such as a batch or the patient in a pair. By
        default, the other terms of the design of an imported DESeqDataSet; pass [] for none.
    sample_key
        The column that names each cell's donor or sample. Cells are summed, and samples are the replicates.
    within
        Repeat the comparison for each value of this column or these columns, such as the cell type.
    continuous
        Fit a slope on a numeric `groupby`.
    n_factors
        The number of unrecorded sources of variation to estimate and adjust for, or "auto".
    layer, use_raw
        The matrix. By default `adata.raw` if there is one, and else `adata.X`.
    mask_var
        A boolean column of `var`, or an array, that marks the genes to fit.
    size_factors
        A column of `obs` with each observation's size factor, for counts or intensities.
    transform
        "auto" infers the scale from the values. "none" fits them as they are, "log" logs intensities, and
        "counts" stands for counts of "cells" or of "bulk" libraries. The matrix is never modified.
    min_effect
        The smallest relevant effect, in the unit of `estimate`. `pval` then tests |effect| > `min_effect`, as
        limma's `treat` does. By default the threshold is derived from all genes' effects.
    model
        "full" models each gene's estimate and standard error; "z" only its test statistic.
    preset, prior
        "default", or "paper" for the published model exactly. A `brd.Prior` overrides either's priors.
    inference
        "mcmc" samples the posterior, and "map" averages its modes. "auto" samples a contrast only if its
        modes are not accurate, or under `n_draws` or the paper's preset.
    n_draws
        Draws over all chains. By default they run until they have converged.
    n_jobs
        Threads; by default all cores. Results do not depend on it.
    rng
        A seed or a NumPy `Generator`.
    key_added
        The key in `uns`, and the prefix in `var`. A second call with the same key replaces the first.
    copy
        Return a copy instead of modifying `adata`.

    Returns
    -------
    Sets `uns[key_added]`, which `sc.get.brd_df` and scanpy's `rank_genes_groups` plots read, and the `var`
    columns `brd_rank_mean`, `brd_rank_mode`, `brd_v`, `brd_effect`, `brd_svalue`, `brd_relevant` and
    `brd_group`, which names the contrast that they show.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> sc.get.brd_genes(adata, "CD19+ B")
    >>> sc.tl.brd_rank(adata, design="~ bulk_labels + phase", contrasts="S - G1")
    """
    if not isinstance(adata, AnnData):
        raise TypeError(
            f"adata must be an AnnData, not {type(adata).__name__}. brd.io.read reads one from a file."
        )
    resolve_obs = partial(resolve_column, adata, "obs")
    layer, use_raw = resolve_layer(adata, layer, use_raw)
    tested_groups = None if isinstance(groups, str) and groups == "all" else ensure_list(groups)
    reference = (
        reference if isinstance(reference, str) or not isinstance(reference, Iterable) else list(reference)
    )
    groupby = resolve_obs("groupby", groupby)
    within = [resolve_obs("within", column) for column in ensure_list(within)]
    design, covariates = apply_object_design(adata.uns, groupby, design, covariates, within)
    spec = DesignSpec(
        groupby,
        tested_groups,
        reference,
        [resolve_obs("covariates", column) for column in ensure_list(covariates)],
        resolve_obs("sample_key", sample_key),
        within,
        continuous,
        design,
        contrasts,
    )
    mixture = MixtureOptions(preset, prior, inference, n_draws, model, min_effect)
    mask, size_factor_column = (
        resolve_column(adata, "var", "mask_var", mask_var),
        resolve_obs("size_factors", size_factors),
    )
    params = RankParams(spec, n_factors, layer, use_raw, mask, transform, mixture, rng, size_factor_column)
    check_key(adata, key_added)
    if is_on_disk(adata) and (copy or adata.is_view):
        raise ParameterError(
            t"adata is backed, so {Parameter('copy', True)} and views are not supported. Pass the parent "
            t"AnnData with {Parameter('copy', False)}, or call adata.to_memory() first."
        )
    with OrderedThreadPool(n_jobs) as thread_pool:
        estimated = estimate_contrasts(adata, params, thread_pool)
        entry = rank_contrasts(estimated, params, thread_pool)
    adata = adata.copy() if copy else adata
    store_result(adata, key_added, entry, estimated.selection.gene_indices)
    return adata if copy else None
