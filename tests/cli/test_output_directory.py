"""Existing files are preserved on errors and interrupts, and without --overwrite."""

import os
import signal
import threading
from pathlib import Path

import pytest

from brd_anndata import tl
from brd_anndata._report import stage_output_directory, write


def read_files(directory="."):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def test_results_are_not_replaced_without_overwrite(run_rank):
    run_rank("--out out")
    before = read_files()
    run_rank("--out out --model z", error="--overwrite")
    assert read_files() == before


def test_an_unrelated_file_of_the_same_name_is_not_replaced_without_overwrite(run_rank):
    Path("genes.tsv").write_text("mine")
    before = read_files()
    run_rank("--out .", error="genes.tsv exists")
    assert read_files() == before


def test_overwrite_clears_the_last_run_and_nothing_else(run_rank):
    run_rank("--out out --gene-sets sets.gmt")
    Path("out/david/notes.txt").write_text("mine")
    with Path("out/.brd-files").open("a") as manifest:
        manifest.write("\n../sets.gmt")
    run_rank("--out out --overwrite --reference treated")
    assert {path.name for path in Path("out/david").iterdir()} == {
        "background.txt",
        "control.txt",
        "notes.txt",
    }
    assert not Path("out/enrichment.tsv").exists()
    assert Path("sets.gmt").exists()


def test_an_input_is_never_replaced(run_brd, study):
    study.write_h5ad("result.h5ad")
    before = read_files()
    run_brd("rank result.h5ad --groupby group --out . --overwrite --max-figures 0", error="is an input")
    assert read_files() == before


def test_a_failed_write_of_result_h5ad_is_one_error(run_rank, capfd):
    resource = pytest.importorskip("resource")
    run_rank("--out out")
    before = read_files()
    size_limit = len(before[Path("out/result.h5ad")]) - 1000
    assert len(before[Path("out/genes.tsv")]) < size_limit
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, limits[1]))
    try:
        result = run_rank("--out out --overwrite", error="out: File too large.")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.exit_code == 1
    assert capfd.readouterr().err == ""  # HDF5 writes to the file descriptor
    assert read_files() == before


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_during_sampling_exits_130(run_rank, monkeypatch, n_jobs):
    run_rank("--inference mcmc --n-draws 400")  # loads the compiled sampler
    timer, rank = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)), tl.rank
    monkeypatch.setattr(tl, "rank", lambda *args, **options: (timer.start(), rank(*args, **options)))
    try:
        result = run_rank(
            f"--inference mcmc --n-draws 1000000 --n-jobs {n_jobs} --out out", error="Interrupted"
        )
    finally:
        timer.cancel()
    assert result.exit_code == 130
    assert {path.name for path in Path().iterdir()} == {"x.csv", "s.csv", "sets.gmt"}


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_the_old_results(run_rank, monkeypatch, signal_number):
    run_rank("--out out")
    before = read_files()
    monkeypatch.setattr(write, "write_page", lambda *_, **__: signal.raise_signal(signal_number))
    assert run_rank("--out out --overwrite --model z", error="Interrupted").exit_code == 130
    assert read_files() == before


@pytest.mark.parametrize("step", range(6))
def test_an_interrupt_after_any_move_is_rolled_back(tmp_path, monkeypatch, step):
    def write_files(*names):
        with stage_output_directory(tmp_path, overwrite=True) as directory:
            for name in names:
                (directory / name).write_text(str(names))

    write_files("a", "b")
    before, moves, move = read_files(tmp_path), [], Path.replace

    def replace_and_interrupt(source, destination):
        moves.append(move(source, destination))
        if len(moves) == step + 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", replace_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_files("b", "c")
    assert read_files(tmp_path) == before
