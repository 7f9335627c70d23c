"""The command line: `brd rank`, `brd enrich` and `brd demo`."""

from collections import UserDict
from importlib import import_module
from typing import Annotated, Any

import typer

from ._console import CommandGroup, print_version

__all__ = ["app"]


class _LazyCommands(UserDict[str, Any]):
    """Stores each command's settings, and on access imports the function NAME of the module `_NAME`."""

    def __getitem__(self, name: str) -> Any:
        subcommand = typer.Typer(add_completion=False, rich_markup_mode=None)
        subcommand.command(**self.data[name])(getattr(import_module(f"._{name}", __name__), name))
        return typer.main.get_command(subcommand)


class _LazyCommandGroup(CommandGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = _LazyCommands(rank={}, enrich={}, demo={}, exchange={"hidden": True})


app = typer.Typer(
    name="brd",
    cls=_LazyCommandGroup,
    help="Bayesian Relevance Determination: a short list of the genes that matter.",
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=print_version, help="Show the version.")
    ] = False,
) -> None:
    pass
