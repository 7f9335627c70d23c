"""The paper's studies and MSigDB's collections, from the cache and from a local server."""

import shutil
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pandas as pd
import pytest
import scanpy as sc

import brd_anndata as brd
from brd_anndata import datasets
from brd_anndata._formats import download

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def server_directory(tmp_path, monkeypatch):
    """An empty directory, served instead of the real site. The cache is empty too."""
    (directory := tmp_path / "site").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("BASE_URL", "MSIGDB_URL"):
            monkeypatch.setattr(download, name, f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(sc.settings, "datasetdir", tmp_path / "cache")
        yield directory
        server.shutdown()


@pytest.mark.parametrize("name", ["leukemia", "p53"])
def test_complete_cache_is_not_modified(request, data_dir, monkeypatch, name):
    monkeypatch.setattr(sc.settings, "datasetdir", data_dir)
    modification_time = data_dir.stat().st_mtime_ns
    adata, expected = getattr(datasets, name)(), request.getfixturevalue(name)
    pd.testing.assert_frame_equal(adata.to_df(), expected.to_df(), rtol=1e-14)
    assert list(adata.obs["label"]) == list(expected.obs["label"])
    assert data_dir.stat().st_mtime_ns == modification_time


def test_files_are_downloaded_only_if_missing_or_corrupt(data_dir, server_directory):
    for path in data_dir.glob("P53*"):
        shutil.copyfile(path, server_directory / path.name)
    assert datasets.p53().shape == (50, 10_100)
    (server_directory / "P53_collapsed_symbols.gct").unlink()
    (sc.settings.datasetdir / "P53.cls").write_text("corrupt")
    assert datasets.p53().obs["label"].value_counts().to_dict() == {"MUT": 33, "WT": 17}


def test_checksum_mismatch_is_not_cached(server_directory):
    (server_directory / "P53_collapsed_symbols.gct").write_text("another file")
    with pytest.raises(OSError, match="SHA256"):
        datasets.p53()
    assert not list(sc.settings.datasetdir.iterdir())


def test_failed_download_states_url():
    with pytest.raises(OSError, match=r"is missing.*404.*Save http://127\.0\.0\.1"):
        datasets.leukemia()


def serve_file(server_directory, path, text):
    (server_directory / path).parent.mkdir(exist_ok=True)
    (server_directory / path).write_text(text)


@pytest.mark.parametrize(
    ("name", "organism", "path"),
    [
        ("hallmark", "human", "2025.1.Hs/h.all.v2025.1.Hs.symbols.gmt"),
        ("reactome", "human", "2025.1.Hs/c2.cp.reactome.v2025.1.Hs.symbols.gmt"),
        ("go_bp", "human", "2025.1.Hs/c5.go.bp.v2025.1.Hs.symbols.gmt"),
        ("hallmark", "mouse", "2025.1.Mm/mh.all.v2025.1.Mm.symbols.gmt"),
        ("reactome", "mouse", "2025.1.Mm/m2.cp.reactome.v2025.1.Mm.symbols.gmt"),
        ("go_bp", "mouse", "2025.1.Mm/m5.go.bp.v2025.1.Mm.symbols.gmt"),
    ],
)
def test_collection_is_downloaded_once(server_directory, name, organism, path):
    serve_file(server_directory, path, "TERM\tna\tA\tB\n")
    assert datasets.gene_sets(name, organism=organism) == {"TERM": ["A", "B"]}
    (server_directory / path).unlink()
    assert brd.io.read_gmt(name + "_mouse" * (organism == "mouse")) == {"TERM": ["A", "B"]}


@pytest.mark.parametrize("gene_sets", ["hallmark", ["hallmark"], {"hallmark": "hallmark"}])
def test_name_works_as_a_path(server_directory, gene_sets):
    serve_file(server_directory, "2025.1.Hs/h.all.v2025.1.Hs.symbols.gmt", "TERM\tna\tA\tB\tC\n")
    chart = brd.enrich(list("ABC"), gene_sets, background=list("ABCDEFGHIJKLMN"), annotated_only=False)
    assert chart[["Category", "Term"]].to_numpy().tolist() == [["hallmark", "TERM"]]


def test_file_takes_precedence_over_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hallmark").write_text("LOCAL\tna\tA\n")
    assert brd.io.read_gmt("hallmark") == {"LOCAL": ["A"]}


@pytest.mark.parametrize("page", [None, "<html>\n\t<body>Log in to use this network</body>\n</html>\n"])
def test_failed_collection_states_url_and_path_and_is_not_cached(server_directory, page):
    name = "h.all.v2025.1.Hs.symbols.gmt"
    if page:
        serve_file(server_directory, f"2025.1.Hs/{name}", page)
    with pytest.raises(OSError, match="download failed") as error:
        datasets.gene_sets("hallmark")
    assert f"{download.MSIGDB_URL}2025.1.Hs/{name}" in str(error.value)
    assert str(sc.settings.datasetdir / name) in str(error.value)
    assert not list(sc.settings.datasetdir.iterdir())


def test_unknown_collection_lists_the_choices():
    with pytest.raises(ValueError, match=r"name='kegg' is unknown.*'reactome'"):
        datasets.gene_sets("kegg")
    with pytest.raises(ValueError, match=r"organism='rat' is unknown.*'mouse'"):
        datasets.gene_sets("hallmark", organism="rat")
    with pytest.raises(FileNotFoundError, match="hallmarks is neither a file nor one of 'hallmark'"):
        brd.io.read_gmt("hallmarks")
