"""The main function."""

from collections.abc import Iterable

from anndata import AnnData
from anndata.acc import A, AdRef
from numpy.typing import ArrayLike

from .._design.estimability import FactorCount
from .._design.hypotheses import Contrasts
from .._design.spec import DesignSpec
from .._mixture import Inference, MixtureOptions, Model, PresetName, Prior
from .._pipeline import RankParams, estimate_contrasts, rank_contrasts
from .._preprocessing.data_type import Transform
from .._preprocessing.selection import is_on_disk
from .._results import check_key, store_result
from .._runtime.thread_pool import OrderedThreadPool
from .._validation import Parameter, ParameterError, Seed, ensure_list


def rank(
    adata: AnnData,
    groupby: str | AdRef | None = None,
    *,
    design: str | None = None,
    contrasts: Contrasts | None = None,
    groups: str | Iterable[object] = "all",
    reference: object = "rest",
    covariates: str | Iterable[str] | None = None,
    sample_key: str | None = None,
    within: str | Iterable[str] | None = None,
    continuous: bool = False,
    n_factors: FactorCount = 0,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: str | ArrayLike | None = None,
    size_factors: str | None = None,
    transform: Transform = "auto",
    model: Model = "full",
    preset: PresetName = "default",
    prior: Prior | None = None,
    inference: Inference = "mcmc",
    n_draws: int | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    key_added: str = "brd",
    copy: bool = False,
) -> AnnData | None:
    """Sort genes into ranks of relevance by Bayesian Relevance Determination.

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
        Numeric or categorical columns of `obs` to adjust for, such as a batch or the patient in a pair.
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
    model
        "full" models each gene's estimate and standard error; "z" only its test statistic.
    preset, prior
        "default", or "paper" for the published model exactly. A `brd.Prior` overrides either's priors.
    inference
        "mcmc" samples the posterior. "map" takes the most probable mixture, for hundreds of contrasts.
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
    tested_groups = None if isinstance(groups, str) and groups == "all" else ensure_list(groups)
    reference = (
        reference if isinstance(reference, str) or not isinstance(reference, Iterable) else list(reference)
    )
    spec = DesignSpec(
        _get_column_name(groupby),
        tested_groups,
        reference,
        ensure_list(covariates),
        sample_key,
        ensure_list(within),
        continuous,
        design,
        contrasts,
    )
    mixture = MixtureOptions(preset, prior, inference, n_draws, model)
    params = RankParams(spec, n_factors, layer, use_raw, mask_var, transform, mixture, rng, size_factors)
    if isinstance(adata, AnnData):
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


def _get_column_name(groupby: str | AdRef | None) -> str | None:
    if not isinstance(groupby, AdRef):
        return groupby
    if groupby.acc != A.obs or groupby.idx is None:
        raise ParameterError(
            t"{Parameter('groupby', groupby)} must point to a column of obs, as A.obs['leiden'] does."
        )
    return groupby.idx
