"""Argument checks, and messages that carry the names of the parameters that they mention."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from numbers import Integral
from string.templatelib import Interpolation, Template, convert
from typing import Any, NamedTuple, TypeAliasType, get_args

import numpy as np
import psutil

type Seed = int | np.random.Generator | None
type Message = str | Template


class Parameter(NamedTuple):
    """A parameter that a message mentions, with or without a value."""

    name: str
    value: object = ...
    python: str = ""  # the Python spelling of an option that only the command line has

    def __str__(self) -> str:
        return self.python or (self.name if self.value is ... else f"{self.name}={self.value!r}")


def format_message(message: Message, format_parameter: Callable[[Parameter], str] = str) -> str:
    """Render a t-string, and those nested in it, with each `Parameter` spelled by `format_parameter`."""

    def format_part(part: str | Interpolation) -> str:
        if isinstance(part, str):
            return part
        if isinstance(part.value, Parameter):
            return format_parameter(part.value)
        if isinstance(part.value, Template):
            return format_message(part.value, format_parameter)
        return format(convert(part.value, part.conversion), part.format_spec)

    return message if isinstance(message, str) else "".join(map(format_part, message))


class TemplateException(Exception):
    """Keeps its message as a t-string, so that the command line can spell parameters as its own options."""

    def __init__(self, template: Message) -> None:
        super().__init__(format_message(template))
        self.template = template


class ParameterError(TemplateException, ValueError):
    """An invalid argument or input, as in `ParameterError(t"{Parameter('layer', layer)} is unknown.")`."""


class ParameterWarning(TemplateException, UserWarning):
    """The category of this package's warnings."""


def check_choice(name: str, value: object, choices: TypeAliasType | Sequence[str]) -> None:
    """`choices` is a sequence of strings, or the alias of a `Literal` type."""
    allowed = get_args(choices.__value__) if isinstance(choices, TypeAliasType) else choices
    if not isinstance(value, str) or value not in allowed:
        raise ParameterError(t"{Parameter(name, value)} is unknown. Choose from {format_names(allowed)}.")


def check_integer(
    name: str, value: Any, minimum: int, maximum: int | None = None, *, allowed_values: Sequence[object] = ()
) -> None:
    """`allowed_values` lists the other accepted ones, such as None or "auto"."""
    if isinstance(value, str | None) and value in allowed_values:
        return
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_integer or int(value) < minimum or (maximum is not None and int(value) > maximum):
        bounds = f">= {minimum:,}" if maximum is None else f"from {minimum:,} to {maximum:,}"
        alternatives = "".join(f", or {other!r}" for other in allowed_values)
        raise ParameterError(t"{Parameter(name, value)} must be an integer {bounds}{alternatives}.")


def check_memory(count: int, item_name: str, gene_count: int, bytes_per_value: int) -> None:
    """Reject `count` x `gene_count` values that exceed the machine's memory."""
    max_count = psutil.virtual_memory().total // (bytes_per_value * gene_count)
    if count > max_count:
        raise ParameterError(
            t"{count:,} {item_name} x {gene_count:,} genes would need "
            t"{count * gene_count * bytes_per_value / 2**30:,.0f} GiB of memory; the limit on this machine "
            t"is {max_count:,} {item_name}. Use a column with fewer values, {Parameter('groups')} or "
            t"{Parameter('mask_var')}."
        )


def ensure_list(values: Any) -> list[Any]:
    """Convert None, a scalar or an iterable to a list without duplicates."""
    if values is None:
        return []
    is_scalar = isinstance(values, str) or not isinstance(values, Iterable)
    return [values] if is_scalar else list(dict.fromkeys(values))


def format_names(names: Iterable[object], max_count: int = 20) -> str:
    quoted = [repr(name) for name in islice(names, max_count + 1)]
    return ", ".join([*quoted[:max_count], "..."] if len(quoted) > max_count else quoted) or "none"


def find_label_index(label: object, labels: Sequence[str], location: str) -> int:
    """Match `label` by its text; 1, 1.0 and "1" are the same label."""
    candidates = [str(label)]
    if (digits := str(label).removesuffix(".0")).lstrip("-").isdigit():
        candidates += [digits, f"{digits}.0"]
    for candidate in candidates:
        if candidate in labels:
            return labels.index(candidate)
    raise ValueError(f"{str(label)!r} is not a group of {location}. Choose from {format_names(labels)}.")
