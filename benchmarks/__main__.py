"""Run the named benchmarks with their default options: python -m benchmarks NAME..."""

import sys
from importlib import import_module

from .timing import print_timing_header

TABLES = (
    "replication",
    "halves",
    "cells",
    "nulls",
    "spike_in",
    "gene_sets",
    "agreement",
    "speed",
    "scaling",
    "r_workflow",
)
TIMING_ROWS = ("enrichment", "bridge", "reading", "plots", "cli", "samplers", "disk")  # these print no header

names = sys.argv[1:]
if not names or not set(names) <= {*TABLES, *TIMING_ROWS}:
    sys.exit(f"Specify one or more of: {' '.join(TABLES + TIMING_ROWS)}")
for name in names:
    print(f"\n## {name}", flush=True)
    if name in TIMING_ROWS:
        print_timing_header()
    import_module(f"benchmarks.{name}").main()
