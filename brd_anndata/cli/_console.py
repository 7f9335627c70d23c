"""Errors and warnings as one line each, with parameters spelled as command-line options."""

import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperGroup

from .. import __version__
from .._validation import Parameter, TemplateException, format_message

_INTERRUPT_EXIT_CODE = 128 + signal.SIGINT
_OPTION_NAMES = {"output_directory": "out", "contrasts": "contrast"}


def print_line(text: str = "", *, err: bool = False) -> None:
    """Replace control characters, which could break the line or start a terminal escape sequence."""
    typer.echo("".join(character if character.isprintable() else " " for character in text), err=err)


def print_version(is_requested: bool) -> None:
    if is_requested:
        print_line(f"brd {__version__}")
        raise typer.Exit


def format_option(parameter: Parameter) -> str:
    name = _OPTION_NAMES.get(parameter.name, parameter.name).replace("_", "-")
    match parameter.value:
        case False:
            return f"--no-{name}"
        case tuple(numbers):
            return " ".join([f"--{name}", *map(str, numbers)])
        case [_, *_] as values:
            return " ".join(f"--{name} {value!r}" for value in values)
        case str() | int() | float() as value if value is not True:
            return f"--{name} {value!r}"
    return f"--{name}"


def format_cli_message(exception: object) -> str:
    if isinstance(exception, TemplateException):
        return format_message(exception.template, format_option)
    return str(exception)


@contextmanager
def record_warnings(input_paths: Sequence[Path] = ()) -> Iterator[dict[str, str]]:
    """Print each warning once. Yield a mapping from its Python text to the printed line."""
    lines: dict[str, str] = {}

    def strip_directories(text: str) -> str:
        """A report is shared with others, and must not disclose local paths."""
        for path in input_paths:
            text = text.replace(str(path), path.name) if path.name else text
        return text

    def record_warning(message: Warning | str, *_: object, **__: object) -> None:
        if (text := strip_directories(str(message))) not in lines:
            lines[text] = strip_directories(format_cli_message(message))
            print_line(f"warning: {lines[text]}", err=True)

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = record_warning
        yield lines


class CommandGroup(TyperGroup):
    def main(self, args: Sequence[str] | None = None, *other_args: Any, **options: Any) -> Any:
        args = (sys.argv[1:] if args is None else list(args)) or ["--help"]
        # SIGTERM raises KeyboardInterrupt, so that temporary files are removed as after Ctrl-C.
        previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            options["standalone_mode"] = False
            exit_code = super().main(args, *other_args, **options)
        except Exception as error:
            if os.environ.get("BRD_TRACEBACK"):
                raise
            print_line(f"error: {_format_error(error)}", err=True)
            exit_code = getattr(error, "exit_code", 1)
        finally:
            signal.signal(signal.SIGTERM, previous_handler)
        if exit_code == _INTERRUPT_EXIT_CODE:
            print_line("error: Interrupted.", err=True)
        sys.exit(exit_code)


def _format_error(error: Exception) -> str:
    match error:
        case typer.TyperException():
            return error.format_message()
        case OSError(filename=str() | os.PathLike() as path, strerror=str() as cause):
            return f"{path}: {cause}."
        case TemplateException() | ValueError() | OSError() | ImportError():
            return format_cli_message(error)
        case KeyError(args=[str() as message]) if " " in message:
            return message
        case MemoryError():
            return "Out of memory. Fit fewer contrasts or genes, or convert the input to h5ad or zarr."
    return f"Unexpected {error!r}. Set BRD_TRACEBACK=1 to print the traceback."
