"""The disk cache for inputs and for the baselines' results. Delete it after upgrading a baseline."""

import os
from pathlib import Path

from joblib import Memory

CACHE_DIRECTORY = Path(os.environ.get("BRD_BENCHMARK_CACHE", Path.home() / ".cache" / "brd-benchmarks"))

cache_on_disk = Memory(CACHE_DIRECTORY, verbose=0).cache
