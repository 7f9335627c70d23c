"""Each case needs a process that has imported nothing."""

import subprocess
import sys

CHECK_REGISTRATION = """
assert (sc.tl.brd_rank, sc.pl.brd_volcano, sc.get.brd_df) == (brd.tl.rank, brd.pl.volcano, brd.get.df)
"""


def run_python(code):
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8")
    assert process.returncode == 0, process.stderr


def test_functions_are_registered_if_scanpy_is_imported_first():
    run_python("import scanpy as sc, brd_anndata as brd" + CHECK_REGISTRATION)


def test_scanpy_and_matplotlib_are_imported_only_on_demand():
    run_python(f"""
import sys, brd_anndata as brd, brd_anndata.cli._exchange
assert not {{"scanpy", "matplotlib", "scipy.stats"}} & sys.modules.keys()
import brd_anndata.cli._rank, brd_anndata.cli._enrich, brd_anndata.cli._demo
from brd_anndata import *
assert "scanpy" not in sys.modules
import scanpy as sc{CHECK_REGISTRATION}""")
