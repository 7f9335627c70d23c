"""The command that rebuilds the paper's table and figures."""

from pathlib import Path
from typing import Annotated

import scanpy as sc
import typer
from anndata import AnnData

from .. import datasets
from .._comparators.methods import is_fdrtool_available
from .._formats.atomic_write import write_files_atomically
from .._runtime.thread_pool import OrderedThreadPool
from . import _figures, _tables
from ._experiments import Experiments
from ._scoring import TABLE_ORDER, SimulationConfig

SMALL_CONFIG = SimulationConfig(n_sets=3, n_sets_per_sigma=2, n_iter=200, n_draws=400)

app = typer.Typer(add_completion=False)


@app.command()
def reproduce_paper(
    output_directory: Annotated[
        Path, typer.Option("--out", file_okay=False, help="The directory for tables and figures.")
    ],
    data_directory: Annotated[
        Path | None,
        typer.Option(
            "--data", file_okay=False, help="The directory of the two studies; missing files are downloaded."
        ),
    ] = None,
    small: Annotated[bool, typer.Option("--small", help="Three data sets and short chains.")] = False,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    n_jobs: Annotated[int | None, typer.Option(min=1, help="Threads; by default all cores.")] = None,
) -> None:
    """Rebuild Table 1, Figures 2 to 4 and the null experiment of Shahbaba and Johnson. Prints the tables."""
    if data_directory:
        sc.settings.datasetdir = data_directory
    config = SMALL_CONFIG if small else SimulationConfig()
    try:
        leukemia, p53 = datasets.leukemia(), datasets.p53()
        with write_files_atomically(output_directory) as directory, OrderedThreadPool(n_jobs) as thread_pool:
            experiments = Experiments(config, seed, thread_pool, with_locfdr=is_fdrtool_available())
            text = _write_results(experiments, leukemia, p53, directory)
    except (OSError, ValueError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
    typer.echo(text)


def _write_results(experiments: Experiments, leukemia_study: AnnData, p53: AnnData, directory: Path) -> str:
    """Run every experiment, write its files to `directory`, and return the tables as Markdown."""
    aucs = experiments.run_table_1(p53)
    noise = experiments.run_noise_levels()
    null = experiments.count_null_clusters()
    leukemia = experiments.fit_leukemia(leukemia_study)
    auc_title = f"AUC in percent over {experiments.config.n_sets} data sets (standard error)"
    sections = {
        auc_title: _tables.format_auc_table(aucs),
        f"{TABLE_ORDER} minus each method (standard error), paired t-test": _tables.format_paired_table(aucs),
        "Mean modal number of clusters on null scores (standard error)": _tables.format_null_table(null),
        "Leukemia": _tables.format_leukemia_table(leukemia),
        "The five leukemia genes": _tables.format_five_genes_table(leukemia),
    }
    text = "\n\n".join(f"### {title}\n\n{table}" for title, table in sections.items())
    (directory / "tables.md").write_text(text + "\n", encoding="utf-8")
    for name, table in {"auc": aucs, "noise": noise, "null": null}.items():
        table.to_csv(directory / f"{name}.csv", index=False)
    _figures.plot_leukemia(leukemia).savefig(directory / "paper-leukemia.png")
    _figures.plot_noise_levels(noise).savefig(directory / "paper-noise.png")
    _figures.plot_null_clusters(null).savefig(directory / "paper-null.png")
    return text


if __name__ == "__main__":
    app()
