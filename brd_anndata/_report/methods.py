"""Descriptions of a fit in prose: a short one for summaries, and a methods paragraph for a paper."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version

from .._mixture import MAX_SVALUE
from .._results import StoredResult
from .._validation import ensure_list
from .content import Report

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
    # Only the first release wrote format 1, which stores no version.
    default_version = "0.1.0" if result.entry["format_version"] == 1 else version("brd-anndata")
    quantity = "test statistics" if params["model"] == "z" else "effects"
    inference = "by Markov chain Monte Carlo" if params["inference"] == "mcmc" else "at its posterior mode"
    sentences = [
        "Genes were ranked by Bayesian Relevance Determination (Shahbaba and Johnson), as implemented in "
        f"brd-anndata {params.get('version', default_version)} with the {params['preset']} preset.",
        f"The analysis covered {len(result.genes):,} genes{_describe_samples(result)}, "
        f"{', '.join(_describe_design(result))}.",
        params["matrix"] and f"The input consisted of {params['scale']}.",
        f"Ranks came from a Dirichlet process mixture over the variances of the {quantity}, "
        f"fitted {inference}.",
        f"A gene was called relevant if it had {describe_relevance(report)}.",
        _describe_enrichment(result),
    ]
    return " ".join(filter(None, sentences))


def describe_relevance(report: Report) -> str:
    """Describe the criterion of relevance."""
    rule = "a most probable rank above 1"
    signed_rule = "" if report.result.params["model"] == "z" else f" and an s-value of at most {MAX_SVALUE}"
    joint_rule = f" and a Benjamini-Hochberg adjusted F-test p-value of at most {MAX_SVALUE}"
    if "joint" not in report.kinds:
        return rule + signed_rule
    if report.kinds == ["joint"]:
        return rule + joint_rule
    return f"{rule}{signed_rule} or, in a joint contrast, a rank above 1{joint_rule}"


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
    if params["sample_key"]:
        yield f"with cells aggregated by {params['sample_key']}"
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
    noun = "pseudobulk samples" if result.params["sample_key"] else "samples"
    excluded_count = len(result.samples) - used_count
    return f" in {used_count:,} {noun}" + (f" (after excluding {excluded_count:,})" if excluded_count else "")


def _describe_enrichment(result: StoredResult) -> str:
    if not (params := result.enrichment_params):
        return ""
    min_size, max_size = params.get("min_size", 1), params.get("max_size")
    sizes = f"{min_size:,} to {max_size:,}" if max_size else f"{min_size:,} or more"
    return (
        f"Gene sets with {sizes} tested genes were tested for over-representation by DAVID's EASE score, "
        f"against {'the annotated' if params['annotated_only'] else 'all'} tested genes, with "
        "Benjamini-Hochberg correction."
    )


def _join_names(names: Iterable[str]) -> str:
    *first_names, last_name = map(str, names)
    return f"{', '.join(first_names)} and {last_name}" if first_names else last_name
