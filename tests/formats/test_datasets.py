"""The paper's studies, from the cache and from a local server."""

import shutil
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pandas as pd
import pytest
import scanpy as sc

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
        monkeypatch.setattr(download, "BASE_URL", f"http://127.0.0.1:{server.server_port}/")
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
