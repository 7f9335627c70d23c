"""BRD on plain arrays of scores or of estimates."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .._design.contrast import Contrast
from .._estimates import MAX_T, EffectEstimates
from .._mixture import (
    COLUMNS,
    Diagnostics,
    Inference,
    MixtureOptions,
    Posterior,
    PresetName,
    Prior,
    fit_mixture,
)
from .._results import ResultCollector, check_key, mask_short_lists, store_result
from .._runtime import logging
from .._runtime.thread_pool import OrderedThreadPool
from .._validation import Parameter, ParameterError, Seed

MAX_GENES = 100_000_000
_MAX_MAGNITUDE = 1e100  # so that squares stay within float64
_VARIANCE_PER_SE2 = 10.0  # σ² / se² with 20 samples a group
# The stored `params` of a fit whose estimates come from another program, and so from no matrix.
_EXTERNAL_PARAMS = {
    **dict.fromkeys(("groupby", "design", "within", "sample_key", "layer", "matrix")),
    **{"method": "brd", "reference": "", "use_raw": False, "continuous": False, "n_factors": 0},
    **{"transform": "none", "scale": "estimates from another analysis", "effect_unit": ""},
}


@dataclass(frozen=True, repr=False)
class Fit:
    """The posterior of one set of genes.

    Attributes
    ----------
    table
        The columns of `sc.get.brd_df` from `rank_mean` to `df`, and `listed`, in the input's order.
    rank_probs
        Genes x ranks.
    n_clusters_probs
        The probabilities of 1, 2, ... clusters.
    diagnostics
        `rhat`, `ess`, `v_error` (the Monte Carlo error of v) and `n_draws`.
    draws
        Each draw's `n_clusters`, and the `log_variance` of its cluster of rank 1, chain after chain.
    """

    table: pd.DataFrame
    rank_probs: np.ndarray
    n_clusters_probs: np.ndarray
    diagnostics: Diagnostics
    draws: pd.DataFrame
    _posterior: Posterior = field(kw_only=True)
    _options: MixtureOptions = field(kw_only=True)

    @property
    def effect_threshold(self) -> float:
        """The smallest relevant effect, as in `sc.get.brd_diagnostics`."""
        return self._posterior.effect_threshold

    def __repr__(self) -> str:
        return f"<brd.Fit: {len(self.table):,} genes, {self.table['relevant'].sum():,} relevant>"

    def to_anndata(self, name: str = "contrast", *, key_added: str = "brd") -> AnnData:
        """Store the fit as `sc.tl.brd_rank` would, for the getters, plots, enrichment, report and R export.

        Parameters
        ----------
        name
            The name of the one contrast.
        key_added
            The key in `uns`, and the prefix in `var`.

        Returns
        -------
        An AnnData without observations, whose `var_names` are the index of `table` as strings.

        Examples
        --------
        >>> adata = brd.fit_effects(deseq["log2FoldChange"], deseq["lfcSE"]).to_anndata("treated")
        >>> sc.pl.brd_volcano(adata)
        """
        if not isinstance(name, str) or not name.strip(".") or "/" in name:
            raise ParameterError(
                t'{Parameter("name", name)} cannot be saved. Pass a non-empty string without "/".'
            )
        genes = pd.Index(list(map(str, self.table.index)), dtype=str)
        adata = AnnData(var=pd.DataFrame(index=genes))
        check_key(adata, key_added)
        columns = {column: self.table[column].to_numpy() for column in COLUMNS}
        contrast = Contrast(name, "", name, reference="", within="", n_group=0, n_reference=0, kind="linear")
        collector = ResultCollector(
            [contrast], genes, include_reversed=False, rule=self._options.relevance_rule
        )
        is_score = self._options.model == "z"
        log_fold_changes = np.full(len(genes), np.nan) if is_score else columns["estimate"]
        collector.add(0, self._posterior._replace(columns=columns), log_fold_changes, factor_count=0)
        params = _EXTERNAL_PARAMS | {"covariates": [], **self._options.serialize()}
        store_result(adata, key_added, collector.build_entry(params), np.arange(len(genes)))
        return adata


def fit_z(
    z: ArrayLike,
    *,
    preset: PresetName = "default",
    prior: Prior | None = None,
    inference: Inference = "auto",
    n_draws: int | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Fit:
    """Rank test statistics under the z model, z ~ N(0, τ²).

    A score of 0 or NaN is excluded from the fit and gets rank 1. This model has no s-values, so `relevant`
    is `rank_mode > 1`, without a bound on errors. The options are those of `sc.tl.brd_rank`.

    Examples
    --------
    >>> fit = brd.fit_z([0.3, -1.1, 0.7, 0.1, -0.5, 25.0])
    >>> fit.table["v"].idxmax()
    5
    """
    options, scores = MixtureOptions(preset, prior, inference, n_draws, "z"), _convert_to_vector("z", z)
    estimates = EffectEstimates(scores, np.ones(len(scores)), np.full(len(scores), np.inf), 1.0)
    return _run_fit(estimates, z, options, n_jobs, rng)


def fit_effects(
    estimate: ArrayLike,
    se: ArrayLike,
    df: ArrayLike = np.inf,
    *,
    min_effect: float | None = None,
    preset: PresetName = "default",
    prior: Prior | None = None,
    inference: Inference = "auto",
    n_draws: int | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Fit:
    """Rank effects from any analysis, such as limma or DESeq2, under the full model.

    Parameters
    ----------
    estimate
        One effect for each gene. NaN is excluded from the fit and gets rank 1.
    se, df
        Standard errors and their degrees of freedom: one for each gene, or one for all. They are not
        moderated, but |estimate / se| is capped at a million.

    The other options are those of `sc.tl.brd_rank`. The default preset scales G0 by ten times the median se².

    Examples
    --------
    >>> deseq = pd.read_csv("deseq2_results.csv", index_col=0)
    >>> fit = brd.fit_effects(deseq["log2FoldChange"], deseq["lfcSE"])
    >>> fit.table.query("relevant")
    """
    options = MixtureOptions(preset, prior, inference, n_draws, min_effect=min_effect)
    return _run_fit(_validate_estimates(estimate, se, df), estimate, options, n_jobs, rng)


def warn_if_unconverged(diagnostics: Diagnostics, options: MixtureOptions, subject: str) -> None:
    rhat, ess, v_error, n_draws = diagnostics
    if options.n_draws is None and n_draws and not diagnostics.converged:
        logging.warn(
            t"The chains for {subject} did not converge in {n_draws:,} draws (R-hat {rhat:.3f}, "
            t"ESS {ess:.0f}, error of v {v_error:.3f}). Pass a larger {Parameter('n_draws')}."
        )


def _validate_estimates(estimate: ArrayLike, se: ArrayLike, df: ArrayLike) -> EffectEstimates:
    effects = _convert_to_vector("estimate", estimate)
    for name, values in (("se", se), ("df", df)):
        if (
            isinstance(values, pd.Series)
            and isinstance(estimate, pd.Series)
            and not values.index.equals(estimate.index)
        ):
            raise ValueError(
                f"{name} and estimate have different indexes. Pass their genes in the same order."
            )
    errors = _convert_to_vector("se", se, len(effects))
    dfs = _convert_to_vector("df", df, len(effects), allow_infinite=True)
    errors[np.isnan(effects)] = np.nan
    if (invalid := (errors < 0) | ((errors == 0) & (effects != 0))).any():
        raise ValueError(
            f"se[{invalid.argmax()}] is {errors[invalid][0]}. Pass a positive se, or NaN to exclude the gene."
        )
    is_informative = errors > 0
    if (invalid := is_informative & ~(dfs > 0)).any():
        raise ValueError(
            f"df must be positive, but df[{invalid.argmax()}] is {dfs[invalid][0]}. Pass inf for a known se."
        )
    is_out_of_range = (errors < 1 / _MAX_MAGNITUDE) | (np.fmax(errors, abs(effects)) > _MAX_MAGNITUDE)
    if (invalid := is_informative & is_out_of_range).any():
        raise ValueError(
            f"estimate[{invalid.argmax()}] is {effects[invalid][0]}, with an se of {errors[invalid][0]}. "
            f"Rescale both, so that magnitudes lie between {1 / _MAX_MAGNITUDE} and {_MAX_MAGNITUDE}."
        )
    np.maximum(errors, np.abs(effects) / MAX_T, out=errors)
    unit_variance = (
        _VARIANCE_PER_SE2 * np.median(errors[is_informative]) ** 2 if is_informative.any() else 1.0
    )
    return EffectEstimates(effects, errors, dfs, unit_variance)


def _convert_to_vector(
    name: str, values: ArrayLike, length: int | None = None, *, allow_infinite: bool = False
) -> np.ndarray:
    if np.size(values) > MAX_GENES:
        raise ValueError(f"{name} has {np.size(values):,} values; the limit is {MAX_GENES:,}. Fit a subset.")
    vector = np.array(values, dtype=float)
    if length is not None and vector.ndim == 0:
        vector = np.full(length, vector)
    if vector.ndim != 1 or len(vector) == 0 or length not in (None, len(vector)):
        expected = (
            "a non-empty 1-D array" if length is None else f"a scalar or a 1-D array of length {length}"
        )
        raise ValueError(f"{name} has shape {vector.shape}. Expected {expected}.")
    if not allow_infinite and (is_infinite := np.isinf(vector)).any():
        raise ValueError(
            f"{name}[{is_infinite.argmax()}] is infinite. Clip it, or pass NaN to exclude the gene."
        )
    return vector


def _run_fit(
    estimates: EffectEstimates,
    index_source: ArrayLike,
    options: MixtureOptions,
    n_jobs: int | None,
    rng: Seed,
) -> Fit:
    with OrderedThreadPool(n_jobs) as thread_pool:
        posterior = fit_mixture(estimates, options, np.random.default_rng(rng), thread_pool)
    warn_if_unconverged(posterior.diagnostics, options, "this fit")
    index = index_source.index if isinstance(index_source, pd.Series) else None
    columns = {name: posterior.columns[name] for name in COLUMNS}
    columns["listed"] = mask_short_lists(columns, options.relevance_rule)["listed_both"]
    table = pd.DataFrame(columns, index=index, copy=False)
    draws = posterior.draws
    trace = pd.DataFrame({"n_clusters": draws.n_clusters, "log_variance": draws.rank_one_thetas})
    summaries = posterior.compute_rank_probs(len(table)), draws.n_clusters_probs, posterior.diagnostics, trace
    return Fit(table, *summaries, _posterior=posterior._replace(columns={}), _options=options)
