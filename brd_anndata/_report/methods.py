"""Descriptions of a fit in prose: a short one for summaries, and a methods paragraph for a paper."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._mixture import MAX_PVAL_ADJ, MAX_SVALUE
from .._results import StoredResult, get_gene_set_params
from .._validation import ensure_list
from .content import Report, is_pseudobulk
from .page import format_digits

CITATION = (
    "Shahbaba B, Johnson WO. Bayesian Nonparametric Variable Selection as an Exploratory Tool for Finding "
    "Genes that Matter. arXiv:1003.2390."
)


def describe_fit(result: StoredResult) -> str:
    """The design and the scale, in two sentences."""
    description = f"{len(result.genes):,} genes, {', '.join(_describe_design(result))}."
    if (matrix := result.params["matrix"]) is None:
        return description
    return f"{description} Input{'' if matrix == 'X' else f' ({matrix})'}: {result.params['scale']}."


def build_methods_paragraph(report: Report) -> str:
    result, params = report.result, report.result.params
    package = f"brd-anndata {params.get('version', '')}".strip()  # an external fit stores no version
    sentences = [
        "Genes were ranked by Bayesian Relevance Determination (Shahbaba and Johnson), as implemented in "
        f"{package} with the {params['preset']} preset.",
        f"The analysis covered {len(result.genes):,} genes{_describe_samples(result)}, "
        f"{', '.join(_describe_design(result))}.",
        params["matrix"] and f"The input consisted of {params['scale']}.",
        _describe_count_model(result),
        _describe_mixture(result),
        f"A gene was called relevant if it had {describe_relevance(report)}.",
        describe_short_list(report),
        _describe_gene_sets(result),
        _describe_enrichment(result),
    ]
    return " ".join(filter(None, sentences))


def describe_relevance(report: Report) -> str:
    """The criterion of relevance, to follow "a gene is relevant if it has"."""
    result, significance = report.result, f"a Benjamini-Hochberg adjusted p-value of at most {MAX_PVAL_ADJ}"
    unit = f" ({unit})" if (unit := result.params["effect_unit"]) else ""
    if (min_effect := result.params.get("min_effect")) is not None:
        return (
            f"{significance} in a test of an absolute effect above {min_effect:g}{unit}, as in limma's treat"
        )
    if result.relevance_rule == "effect":
        thresholds = result.contrasts["effect_threshold"].dropna()
        bounds = dict.fromkeys(map(format_digits, (thresholds.min(), thresholds.max())))
        value = f" of {' to '.join(bounds)}{unit}{', by contrast' * (len(bounds) > 1)}" * (
            len(thresholds) > 0
        )
        return (
            f"{significance} and an absolute posterior mean effect that reaches a threshold{value}: "
            "three times the root mean square effect of the contrast's tested genes, but at most half the "
            "mean of its ten largest significant effects"
        )
    rule = "a most probable rank above 1"
    signed_rule = "" if result.params["model"] == "z" else f" and an s-value of at most {MAX_SVALUE}"
    if "joint" not in report.kinds:
        return rule + signed_rule
    if report.kinds == ["joint"]:
        return f"{rule} and {significance}"
    return f"{rule}{signed_rule} or, in a joint contrast, a rank above 1 and {significance}"


def describe_short_list(report: Report) -> str:
    options, rule = report.options, report.result.relevance_rule
    if options.min_rank:
        selection = f"the relevant genes from rank {options.min_rank} up"
    elif rule == "effect":
        selection = (
            "the significant genes with the largest absolute effects, each weighted by 1 − adjusted p: "
            "as many as are relevant, but 10 to 50"
        )
    else:
        padding = ", and the next relevant genes up to a total of ten" * (rule == "rank_mode")
        selection = f"the relevant genes in the highest rank{padding}"
    direction = ""
    if options.direction in ("up", "down"):
        direction = f" Only genes that go {options.direction} count."
    elif options.direction is None and report.contrasts[0].contrast.is_against_rest:
        direction = " For a group against the rest, only genes that go up count."
    return f"The short list consists of {selection}.{direction}"


def _describe_count_model(result: StoredResult) -> str:
    """Results before format 3 came from other estimators, which their `scale` describes."""
    if result.format_version < 3 or result.params["transform"] not in ("bulk", "cells"):
        return ""
    if result.samples is None:
        return (
            "The counts were fitted by a quasi-Poisson log-linear model with size factors as offsets, and "
            "each contrast was tested by its deviance over the gene's dispersion."
        )
    bound = " No test statistic was allowed to exceed that of the cells." * is_pseudobulk(result)
    return (
        "The counts were fitted by a negative binomial log-linear model with size factors as offsets, and "
        "each contrast was tested by quasi-likelihood, with the genes' dispersions moderated towards a "
        f"trend.{bound}"
    )


def _describe_mixture(result: StoredResult) -> str:
    quantity = "test statistics" if result.params["model"] == "z" else "effects"
    is_sampled, chains = result.contrasts["n_draws"] > 0, "by Markov chain Monte Carlo"
    inference = chains if is_sampled.all() else "at its posterior modes"
    if is_sampled.any() and not is_sampled.all():
        inference += f", or {chains} in {is_sampled.sum():,} of {len(is_sampled):,} contrasts"
    mixture = f"a Dirichlet process mixture over the variances of the {quantity}"
    return f"Ranks came from {mixture}, fitted {inference}."


def _describe_design(result: StoredResult) -> Iterator[str]:
    params = result.params
    if params["design"]:
        yield f"modelled as {params['design']}"
    elif params["matrix"]:
        yield f"{'regressed on' if params['continuous'] else 'compared by'} {params['groupby']}"
    else:
        yield "with estimates from an external model"
    if within := ensure_list(params["within"]):
        yield f"within each {_join_names(within)}"
    if sample_key := params["sample_key"]:
        yield (
            f"with cells aggregated by {sample_key}"
            if is_pseudobulk(result)
            else f"with {sample_key} as subject"
        )
    numeric_names = params.get("numeric_covariates", ())
    terms = [f"{name}{' (as a number)' * (name in numeric_names)}" for name in params["covariates"]]
    if factor_count := result.contrasts["n_factors"].max():
        prefix = "up to " * (result.contrasts["n_factors"].nunique() > 1)
        terms.append(f"{prefix}{factor_count} hidden factor{'s' * int(factor_count > 1)}")
    if terms:
        yield f"adjusted for {_join_names(terms)}"


def _describe_samples(result: StoredResult) -> str:
    if result.samples is None:
        return ""
    used_count = int(result.samples["used"].sum())
    noun = "pseudobulk samples" if is_pseudobulk(result) else "samples"
    excluded_count = len(result.samples) - used_count
    return f" in {used_count:,} {noun}" + (f" (after excluding {excluded_count:,})" if excluded_count else "")


def _describe_set_sizes(params: Mapping[str, Any]) -> str:
    min_size, max_size = params.get("min_size", 1), params.get("max_size")
    sizes = f"{min_size:,} to {max_size:,}" if max_size else f"{min_size:,} or more"
    return f"Gene sets with {sizes} tested genes"


def _describe_gene_sets(result: StoredResult) -> str:
    if not (params := get_gene_set_params(result)):
        return ""
    return (
        f"{_describe_set_sizes(params)} were scored in each sample by the mean of their genes' standardised "
        "log values, relative to all genes. The scores were tested under the same design "
        "with moderated variances, and with Benjamini-Hochberg correction in each collection."
    )


def _describe_enrichment(result: StoredResult) -> str:
    if not (params := result.enrichment_params):
        return ""
    return (
        f"{_describe_set_sizes(params)} were tested for over-representation by DAVID's EASE score, "
        f"against {'the annotated' if params['annotated_only'] else 'all'} tested genes, with "
        "Benjamini-Hochberg correction."
    )


def _join_names(names: Iterable[str]) -> str:
    *first_names, last_name = map(str, names)
    return f"{', '.join(first_names)} and {last_name}" if first_names else last_name
