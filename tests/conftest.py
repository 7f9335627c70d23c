"""Fixtures that every test may use, and the rule that CI skips nothing."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import anndata as ad
import matplotlib
import pandas as pd
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

DATA = Path(os.environ.get("BRD_DATA", Path(__file__).parents[2] / "shared" / "data"))


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def data_dir():
    if not DATA.is_dir():
        pytest.skip("needs the public data sets in ../shared/data, or in the directory that BRD_DATA names")
    return DATA


@pytest.fixture(scope="session")
def rscript():
    """Run R code in a separate process. Extra arguments arrive in `args`; returns what R printed."""
    if not shutil.which("Rscript"):
        pytest.skip("needs R")

    def run(code, *args, required_packages=()):
        check = "".join(
            f"if (!nzchar(system.file(package='{p}'))) q(status=77);" for p in ("base", *required_packages)
        )
        command = ["Rscript", "-e", check, "-e", "args <- commandArgs(TRUE)", "-e", "source(file('stdin'))"]
        done = subprocess.run([*command, *map(str, args)], input=code, capture_output=True, encoding="utf-8")
        if done.returncode == 77:
            pytest.skip(f"needs the R packages {', '.join(required_packages)}")
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def read_gct_study(data_dir, name):
    """Read a GCT study without the package's own reader. Its labels are in obs['label']."""
    table = pd.read_csv(
        data_dir / f"{name}_collapsed_symbols.gct", sep="\t", skiprows=2, index_col=0, keep_default_na=False
    ).iloc[:, 1:]
    labels = (data_dir / f"{name}.cls").read_text().splitlines()[2].split()
    obs = pd.DataFrame({"label": pd.Categorical(labels)}, index=table.columns)
    return ad.AnnData(
        table.to_numpy(float).T.copy(), obs=obs, var=pd.DataFrame(index=table.index.rename(None))
    )


@pytest.fixture
def leukemia(data_dir):
    return read_gct_study(data_dir, "Leukemia")


@pytest.fixture
def p53(data_dir):
    return read_gct_study(data_dir, "P53")


@pytest.fixture
def pbmc():
    import scanpy as sc

    return sc.datasets.pbmc68k_reduced()
