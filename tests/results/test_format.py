"""What a release stored must stay readable.

The files are fits of simulated arrays, written by the release that introduced their format. Never rewrite
them. `uns["expected"]` has what that release's getters returned.
"""

from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import pandas as pd
import pytest
import scanpy as sc
from simulated import SPIKED_GENES, simulate_microarray

import brd_anndata as brd


def read_fixture(name):
    return ad.read_h5ad(Path(__file__).with_name(f"{name}.h5ad"))


@pytest.mark.filterwarnings("ignore:The list of")
@pytest.mark.parametrize(
    ("name", "key"),
    [
        *(("format_1_designs", key) for key in ("pair", "rest", "slope")),
        ("format_2", "brd"),
        ("format_3", "brd"),
    ],
)
def test_each_format_loads_completely(name, key):
    adata = read_fixture(name)
    expected = adata.uns["expected"][key]
    table = sc.get.brd_df(adata, expected["df"]["group"].unique(), key=key)
    tables = {"df": table, "diagnostics": sc.get.brd_diagnostics(adata, key=key)}
    for getter, actual in tables.items():
        columns = expected[getter].columns
        pd.testing.assert_frame_equal(actual[columns], expected[getter], check_exact=True)
        assert actual.drop(columns=[*columns, "listed"], errors="ignore").isna().all(axis=None)
    for group, direction, min_rank, genes in expected["lists"].to_numpy():
        options = {"direction": direction or None, "min_rank": min_rank or None}
        assert sc.get.brd_genes(adata, group, key=key, **options) == genes.split()
        if not direction and not min_rank:
            assert table["names"][table["listed"] & (table["group"] == group)].tolist() == genes.split()
    assert name.startswith(f"format_{adata.uns[key]['format_version']}")


def test_format_1_keeps_its_enrichment_and_plots():
    adata = read_fixture("format_1")
    assert set(sc.get.brd_genes(adata, "b")) == set(SPIKED_GENES)
    assert len(sc.get.rank_genes_groups_df(adata, "T/NK", key="brd")) == 60
    assert sc.get.brd_enrichment(adata)["Count"].tolist() == [5] * 4
    assert len(sc.get.brd_enrichment(adata, clusters=True)) == 4
    assert sc.pl.brd_volcano(adata, "b", show=False).get_title() == "b vs rest"
    for name in ("ranks", "density", "genes", "heatmap", "trace", "enrichment"):
        assert getattr(brd.pl, name)(adata, "b", show=False)
    plt.close("all")


def test_format_3_keeps_its_gene_sets():
    adata = read_fixture("format_3")
    expected = adata.uns["expected"]["brd"]["gene_sets"]
    pd.testing.assert_frame_equal(sc.get.brd_gene_sets(adata)[expected.columns], expected)


def get_layout(entry):
    tables = {name: set(entry[name]) for name in ("contrasts", "clusters", "samples", "fingerprints")}
    return set(entry) - {"enrichment", "gene_sets"}, set(entry["table"]), tables


def test_a_new_layout_needs_a_new_version():
    """A change of layout fails this test until it has a new version, and a file of that version."""
    entry = sc.tl.brd_rank(simulate_microarray(), "label", inference="map", copy=True).uns["brd"]
    released = read_fixture(f"format_{entry['format_version']}").uns["brd"]
    assert released["format_version"] == entry["format_version"]
    assert get_layout(entry) == get_layout(released)
