"""Download the example studies, and verify their checksums."""

from pathlib import Path

import scanpy as sc

BASE_URL = "https://data.broadinstitute.org/gsea-msigdb/gsea/dataset_files/"
SHA256 = {
    "Leukemia_collapsed_symbols.gct": "8450ef42615aacc971ecf113e926522bb93de291fff387d41e7f9f1f44bdc309",
    "Leukemia.cls": "87831b330868d7461e9ecd203cdab9bb7daeff382b3c8f90583064549168cd58",
    "P53_collapsed_symbols.gct": "d80112a099874e3069af37bd954c3c49728c75d886956790abb47fd15dd0b5da",
    "P53.cls": "6c882c4fa660eb341ca5ff0d0f45adc2f08c7b3d4e18ffeb7f7f8019f8301975",
}


def download_file(name: str) -> Path:
    """Return the file's path in `scanpy.settings.datasetdir`; download it only if it is not cached."""
    import pooch

    cache_directory, url = Path(sc.settings.datasetdir), BASE_URL + name
    try:
        return Path(pooch.retrieve(url, f"sha256:{SHA256[name]}", fname=name, path=cache_directory))
    except (OSError, ValueError) as error:
        state = "has an incorrect checksum" if (cache_directory / name).exists() else "is missing"
        raise OSError(
            f"{cache_directory / name} {state}, and the download failed ({error}). "
            f"Save {url} in that directory, or set scanpy.settings.datasetdir to another."
        ) from error
