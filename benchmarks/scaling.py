"""The time and peak memory of every workload, and their growth with ten times the cells, genes or groups.

A function's memory is what Python and NumPy allocate, without R's heap. A command's is its resident set.
"""

import inspect
import subprocess
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import matplotlib.pyplot as plt
import numpy as np
import typer

import brd_anndata as brd
import r_bridge
from brd_anndata import paper

from .markdown import print_header, print_row
from .simulation import simulate_atlas
from .timing import Workload, measure_peak_bytes, measure_seconds
from .workloads import Command, make_workloads

DIMENSIONS = ("cells", "genes", "groups")
# A child inherits its parent's peak memory, so a small process starts the command.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def measure_cost(workload: Workload | Command) -> np.ndarray:
    """Return seconds and bytes. Tracing slows a function down, so it is timed in another run."""
    if callable(workload):
        peak_bytes = measure_peak_bytes(workload)
        return np.array([measure_seconds(workload), peak_bytes])
    outputs = []
    run_command = partial(subprocess.check_output, [sys.executable, "-c", LAUNCHER, *workload])
    return np.array([measure_seconds(lambda: outputs.append(run_command())), int(outputs[0])])


def list_public_functions() -> set[str]:
    modules = {"": brd, "paper.": paper, "r_bridge.": r_bridge}
    modules |= {f"{name}.": getattr(brd, name) for name in ("tl", "get", "pl", "io")}
    return {
        prefix + name
        for prefix, module in modules.items()
        for name in module.__all__
        if inspect.isfunction(getattr(module, name))
    }


def main(
    prefixes: Annotated[
        list[str] | None, typer.Argument(help="Starts of workload names; by default all.")
    ] = None,
    shape: Annotated[
        tuple[int, int, int], typer.Option(help="The small input's cells, genes and groups.")
    ] = (20_000, 2000, 4),
) -> None:
    plt.switch_backend("Agg")
    costs = defaultdict(list)
    for factors in [1, *(1 + 9 * np.eye(3, dtype=int))]:
        with TemporaryDirectory() as directory:
            adata = simulate_atlas(*np.multiply(shape, factors).tolist())
            workloads = make_workloads(adata, Path(directory))
            for name, workload in workloads.items():
                if not name.startswith(tuple(prefixes or [""])):
                    continue
                if name not in costs:
                    measure_cost(workload)  # warm-up, for compilation and imports
                costs[name].append(measure_cost(workload))
    small_label = "{:,} x {:,}, {} groups".format(*shape)
    print_header(
        "work", small_label, *(f"10x {name}: time (growth of time, of memory)" for name in DIMENSIONS)
    )
    for name, (small, *large_costs) in costs.items():
        fields = ("{:.2g} s ({:.1f}x, {:.1f}x)".format(large[0], *large / small) for large in large_costs)
        print_row(f"`{name}`", f"{small[0]:.2g} s, {small[1] / 2**20:,.1f} MiB", *fields)
    if missing := list_public_functions() - set(workloads):
        sys.exit(f"workloads.py lacks the public functions {sorted(missing)}.")


if __name__ == "__main__":
    typer.run(main)
