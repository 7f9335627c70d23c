"""The ranks do not depend on the file format."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc

from brd_anndata.io import read


def compute_ranks(adata):
    sc.tl.brd_rank(adata, "label", inference="map")
    return sc.get.brd_df(adata).set_index("names")["rank_mode"].sort_index()


@pytest.mark.filterwarnings("ignore:.*gene names into dates")
def test_every_format_gives_the_same_ranks(leukemia, tmp_path):
    study = leukemia[:, :2000].copy()
    table = study.to_df()
    study.obs[::-1].to_csv(sheet := tmp_path / "sheet.csv")
    table.T.to_csv(tmp_path / "german.csv.gz", sep=";", decimal=",", lineterminator="\r\n")
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "shuffled rows.tsv", sep="\t")
    study.write_h5ad(tmp_path / "study.h5ad")
    study.write_zarr(tmp_path / "study.zarr")
    expected = compute_ranks(study)
    assert expected.max() > 1
    for name in "german.csv.gz", "shuffled rows.tsv", "study.h5ad", "study.zarr":
        pd.testing.assert_series_equal(
            compute_ranks(read(tmp_path / name, labels=sheet, backed=True)), expected
        )


def test_induced_genes_are_up(save_file):
    values = np.random.default_rng(0).normal(8, 0.3, (300, 6))
    values[:5, :3] += 3
    path = save_file(pd.DataFrame(values, columns=list("abcdef")).rename(index="g{}".format).to_csv())
    sheet = save_file("sample,dex\na,trt\nb,trt\nc,trt\nd,untrt\ne,untrt\nf,untrt\n", "sheet.csv")
    sc.tl.brd_rank(adata := read(path, labels=sheet), "dex", inference="map")
    assert sorted(sc.get.brd_genes(adata, direction="up")) == [f"g{i}" for i in range(5)]
