"""Download the example studies and MSigDB's collections, once."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._runtime.scanpy_settings import get_scanpy_setting

BASE_URL = "https://data.broadinstitute.org/gsea-msigdb/gsea/dataset_files/"
SHA256 = {
    "Leukemia_collapsed_symbols.gct": "8450ef42615aacc971ecf113e926522bb93de291fff387d41e7f9f1f44bdc309",
    "Leukemia.cls": "87831b330868d7461e9ecd203cdab9bb7daeff382b3c8f90583064549168cd58",
    "P53_collapsed_symbols.gct": "d80112a099874e3069af37bd954c3c49728c75d886956790abb47fd15dd0b5da",
    "P53.cls": "6c882c4fa660eb341ca5ff0d0f45adc2f08c7b3d4e18ffeb7f7f8019f8301975",
}
MSIGDB_URL = "https://data.broadinstitute.org/gsea-msigdb/msigdb/release/"
# The name of each collection, with its prefix and release in MSigDB.
COLLECTIONS = {
    "hallmark": ("h.all", "2025.1.Hs"),
    "reactome": ("c2.cp.reactome", "2025.1.Hs"),
    "go_bp": ("c5.go.bp", "2025.1.Hs"),
    "hallmark_mouse": ("mh.all", "2025.1.Mm"),
    "reactome_mouse": ("m2.cp.reactome", "2025.1.Mm"),
    "go_bp_mouse": ("m5.go.bp", "2025.1.Mm"),
}


def download_file(name: str) -> Path:
    """Return the path of a study's file, after verifying its checksum."""
    return _retrieve_file(BASE_URL, name, known_hash=f"sha256:{SHA256[name]}")


def download_collection(name: str, parse: Callable[[Path], object]) -> Path:
    """Return the path of a GMT file. It has no known checksum, so it is cached only if `parse` accepts it."""
    import pooch

    def download(url: str, path: str, _: object) -> None:
        pooch.HTTPDownloader()(url, path, None)
        parse(Path(path))

    prefix, release = COLLECTIONS[name]
    file_name = f"{prefix}.v{release}.symbols.gmt"
    return _retrieve_file(f"{MSIGDB_URL}{release}/", file_name, known_hash=None, downloader=download)


def _retrieve_file(base_url: str, name: str, **options: Any) -> Path:
    """Return the file's path in `scanpy.settings.datasetdir`; download it only if it is not cached."""
    import pooch

    path, url = Path(get_scanpy_setting("datasetdir", "data")).absolute() / name, base_url + name
    try:
        return Path(pooch.retrieve(url, fname=name, path=path.parent, **options))
    except (OSError, ValueError) as error:
        state = "has an incorrect checksum" if path.exists() else "is missing"
        raise OSError(
            f"{path} {state}, and the download failed ({error}). "
            f"Save {url} in that directory, or set scanpy.settings.datasetdir to another."
        ) from error
