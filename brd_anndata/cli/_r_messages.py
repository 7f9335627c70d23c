"""Errors and warnings in R's terms: its functions, its tables and its spelling of values."""

import json
import re

from .._validation import Parameter, format_message

# Longer names first.
_R_NAMES = {
    r"sc\.get\.brd_(enrichment|gene_sets|diagnostics|samples)": r'brd_table(what = "\1")',
    r"sc\.get\.brd_df": "brd_table",
    r"sc\.(?:tl|get)\.(brd_\w+)": r"\1",
    r"sc\.pl\.brd_(\w+)": r'brd_plot(kind = "\1")',
    r"brd\.io\.write_report": "brd_report",
    r"(?:brd\.)?fit_effects|Fit\.to_anndata": "brd_rank on a finished fit",
    r"(?:adata\.)?obs_names": "the sample names",
    r"(?:adata\.)?var_names": "the gene names",
    r"(?:adata\.)?obs": "the sample table",
    r"(?:adata\.)?var": "the gene table",
    r"adata\.uns\[[^]]*]|adata": "x",
    r"scanpy\.settings\.datasetdir": "the working directory",
    r"AnnData": "object",
}
_QUOTED_TEXT = re.compile(r"""((?<![\w\[])(?:'[^']*'|"[^"]*"))""")  # the user's names
_R_PARAMETERS = {"output_directory": "directory", "numeric": "as.numeric()", "categorical": "factor()"}


def format_condition(condition: Exception | str) -> str:
    # str() would quote the message of a KeyError.
    message = str(condition.args[0]) if isinstance(condition, KeyError) else str(condition) or repr(condition)
    segments = _QUOTED_TEXT.split(format_message(getattr(condition, "template", message), _format_parameter))
    segments[::2] = map(_replace_python_names, segments[::2])
    return "".join(segments)


def _replace_python_names(text: str) -> str:
    for pattern, replacement in _R_NAMES.items():
        text = re.sub(rf"(?<![\w./-])(?:{pattern})(?![\w/-]|\.\w)", replacement, text)
    return text


def _format_parameter(parameter: Parameter) -> str:
    name = _R_PARAMETERS.get(parameter.name, parameter.name)
    return (
        name if parameter.value is ... or parameter.python else f"{name} = {_format_value(parameter.value)}"
    )


def _format_value(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case str():
            return json.dumps(value, ensure_ascii=False)
        case list() | tuple():
            return f"c({', '.join(map(_format_value, value))})"
    return str(value)
