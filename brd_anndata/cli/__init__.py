"""The command line: `brd rank`, `brd enrich` and `brd demo`."""

from typing import Annotated

import typer

from ._console import CommandGroup, print_version
from ._demo import demo
from ._enrich import enrich
from ._exchange import exchange
from ._rank import rank

__all__ = ["app"]

app = typer.Typer(
    name="brd",
    cls=CommandGroup,
    help="Bayesian Relevance Determination: a short list of the genes that matter.",
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _command in (rank, enrich, demo):
    app.command()(_command)
app.command(hidden=True)(exchange)


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=print_version, help="Show the version.")
    ] = False,
) -> None:
    pass
