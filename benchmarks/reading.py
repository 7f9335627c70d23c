"""Read a table of 50,000 genes x 500 samples, beside a bare `pandas.read_csv`."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from brd_anndata.io import read

from .timing import compare_timings

N_GENES, N_SAMPLES = 50_000, 500


def write_table(path: Path, values: np.ndarray) -> None:
    """Draw the fields from `values`, which is much faster than formatting each."""
    rng = np.random.default_rng(0)
    fields = values.astype(str).astype(object)
    with path.open("w") as file:
        print("gene", *(f"s{i}" for i in range(N_SAMPLES)), sep=",", file=file)
        for gene in range(N_GENES):
            print(f"g{gene}", ",".join(rng.choice(fields, N_SAMPLES)), sep=",", file=file)


def main() -> None:
    rng = np.random.default_rng(0)
    logs = rng.normal(8, 2, 100_000)
    kinds = {
        "log values with 4 decimals": logs.round(4),
        "log values in full precision": logs,
        "log values, 30% missing": np.where(rng.random(logs.size) < 0.3, "NA", logs.round(4).astype(str)),
        "counts": rng.negative_binomial(0.5, 0.002, 100_000),
    }
    with TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        for kind, values in kinds.items():
            write_table(path, values)
            baselines = {"pandas.read_csv": partial(pd.read_csv, path)}
            compare_timings(
                f"Read a {N_GENES:,} x {N_SAMPLES} CSV of {kind}", partial(read, path), baselines, repeats=3
            )


if __name__ == "__main__":
    main()
