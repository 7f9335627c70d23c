"""Measure a function's time and memory, and compare its time with that of baselines."""

import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median

from .markdown import print_header, print_row

type Workload = Callable[[], object]

CHECKOUT = Path(__file__).parents[1]
SCRIPT = """
import time
import scanpy as sc
{setup}
start = time.perf_counter()
{statement}
print(time.perf_counter() - start, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def measure_seconds(workload: Workload) -> float:
    start = time.perf_counter()
    workload()
    return time.perf_counter() - start


def measure_peak_bytes(workload: Workload) -> int:
    tracemalloc.start()
    workload()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes


def measure_process(
    setup: str, statement: str, checkout: Path = CHECKOUT, **environment: str
) -> tuple[float, float]:
    """Return the seconds of `statement` in a new process, and that process's peak memory in GiB."""
    command = [sys.executable, "-c", SCRIPT.format(setup=setup, statement=statement)]
    seconds, kibibytes = subprocess.check_output(command, cwd=checkout, env=os.environ | environment).split()
    return float(seconds), int(kibibytes) / 2**20


def print_timing_header() -> None:
    print_header("work", "time", "baseline", "speedup")


def print_timing(name: str, seconds: float, baselines: Mapping[str, float] | None = None) -> None:
    baselines = baselines or {}
    print_row(
        name,
        f"{seconds:.3g} s",
        "; ".join(f"{baseline} {value:.3g} s" for baseline, value in baselines.items()),
        "; ".join(f"{value / seconds:.3g}" for value in baselines.values()),
    )


def measure_medians(
    workloads: Mapping[str, Workload], repeats: int, warm_up: bool = True
) -> dict[str, float]:
    """The workloads alternate, so that all run under the same machine load."""
    rounds = [list(map(measure_seconds, workloads.values())) for _ in range(warm_up + repeats)]
    return dict(zip(workloads, map(median, zip(*rounds[warm_up:], strict=True)), strict=True))


def compare_timings(
    name: str,
    workload: Workload,
    baselines: Mapping[str, Workload] | None = None,
    repeats: int = 5,
    warm_up: bool = True,
) -> None:
    medians = measure_medians({name: workload, **(baselines or {})}, repeats, warm_up)
    print_timing(name, medians.pop(name), medians)
