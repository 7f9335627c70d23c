"""Which genes are relevant."""

from collections.abc import Mapping

import numpy as np

from .options import MixtureOptions

MAX_PVAL_ADJ, MAX_SVALUE = 0.05, 0.05
_RMS_MULTIPLE = 3.0
_TOP_GENE_COUNT, _TOP_EFFECT_FRACTION = 10, 0.5


def mask_relevant(
    columns: Mapping[str, np.ndarray], options: MixtureOptions, *, is_joint: bool
) -> tuple[np.ndarray, float]:
    """The column `relevant`, and the threshold on the effect, which is NaN under the rules that use ranks."""
    is_significant = columns["pval_adj"] <= MAX_PVAL_ADJ
    if options.min_effect is not None:  # the p-values already test against it
        return is_significant, options.min_effect
    if options.relevance_rule == "effect":
        threshold = _compute_effect_threshold(columns, is_significant)
        return is_significant & (np.abs(columns["effect"]) >= threshold), threshold
    is_relevant = columns["rank_mode"] > 1
    if is_joint:
        is_relevant &= is_significant
    elif options.model == "full":
        is_relevant &= columns["svalue"] <= MAX_SVALUE
    return is_relevant, np.nan


def _compute_effect_threshold(columns: Mapping[str, np.ndarray], is_significant: np.ndarray) -> float:
    """A multiple of the tested genes' root mean square effect, capped in case many genes change alike."""
    effect, sd = columns["effect"], columns["effect_sd"]
    if not len(mean_squares := (effect**2 + sd**2)[mask_tested(columns["estimate"], columns["se"])]):
        return np.nan
    threshold = _RMS_MULTIPLE * np.sqrt(mean_squares.mean())
    if len(top_magnitudes := np.sort(np.abs(effect[is_significant]))[-_TOP_GENE_COUNT:]):
        threshold = min(threshold, _TOP_EFFECT_FRACTION * top_magnitudes.mean())
    return float(threshold)


def mask_tested(estimate: np.ndarray, se: np.ndarray) -> np.ndarray:
    """False for constant and for inestimable genes."""
    return (se > 0) & ~np.isnan(estimate)
