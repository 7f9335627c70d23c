"""report.html: one self-contained page."""

from base64 import b64encode
from importlib.metadata import version
from math import isnan
from pathlib import Path

from .._mixture import MAX_PVAL_ADJ

PAGE_FILE = "report.html"
MIN_PROBABILITY = 1e-300


def write_page(directory: Path, template_name: str, **context: object) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "data_uri": _encode_png,
        "digits": format_digits,
        "number": _format_number,
        "probability": format_probability,
    }
    environment.globals["max_pval_adj"] = MAX_PVAL_ADJ
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template(template_name).render(version=version("brd-anndata"), **context)
    (directory / PAGE_FILE).write_text(page, encoding="utf-8", newline="\n")


def format_probability(value: float) -> str:
    """A value that underflowed to 0 is shown as an upper bound."""
    return f"<{MIN_PROBABILITY:g}" if value < MIN_PROBABILITY else _format_number(value, ".2g")


def format_digits(value: float) -> str:
    """Three significant digits, with an exponent only for extreme values."""
    if 999.5 <= abs(value) < 1e9:
        return f"{float(f'{value:.3g}'):,.0f}"
    return _format_number(value, "#.3g").removesuffix(".") if value else "0"


def _format_number(value: float, format_spec: str = ",.0f") -> str:
    return "–" if isnan(value) else format(value, format_spec)


def _encode_png(path: Path) -> str:
    return f"data:image/png;base64,{b64encode(path.read_bytes()).decode()}"
