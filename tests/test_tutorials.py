"""Run each notebook as a reader would, and check what its text claims."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

TUTORIALS = Path(__file__).parents[1] / "tutorials"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Execute a notebook, and then `checks` in the same kernel. Returns the number of its pictures."""
    monkeypatch.delenv("MPLBACKEND", raising=False)

    def run(name, checks):
        notebook = nbformat.read(TUTORIALS / f"{name}.ipynb", as_version=4)
        notebook.cells.append(nbformat.v4.new_code_cell(checks))
        NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return sum("image/png" in output.get("data", {}) for output in outputs)

    return run


def test_leukemia(run, data_dir, monkeypatch):
    monkeypatch.setenv("SCANPY_DATASETDIR", str(data_dir.resolve()))
    checks = """
assert {"CD79B", "BLNK", "TCL1A"} <= set(short_list[:10])
assert set(sc.get.brd_genes(adata, key="paper")) == {"TCL1A", "DNTT", "CD24", "TOP2B", "PSMA6"}
assert len(short_list) == 50
assert sc.get.brd_diagnostics(adata)["n_draws"].item() > 0
stored = brd.io.read("leukemia.h5ad")
pathway = sc.get.brd_gene_sets(stored).set_index("term").loc["bcrPathway"]
assert pathway["t"] < 0 and pathway["pval_adj"] < 1e-6
top_term = sc.get.brd_enrichment(stored).iloc[0]
assert top_term["Term"] == "bcrPathway" and top_term["Benjamini"] > 0.05
"""
    assert run("1_leukemia", checks) == 6


def test_single_cell(run):
    checks = """
assert "CD79A" in sc.get.brd_genes(adata, "B", n_genes=3)
assert "GNLY" in sc.get.brd_genes(adata, "NK", n_genes=3)
assert set(sharing.index[sharing["pattern"] == "shared"]) == set(antiviral)
specific = sharing[sharing["pattern"] == "specific"]
assert len(specific) >= 15 and set(specific.index) <= set(inflammatory)
assert set(specific["top_group"]) == {"monocyte: stimulated"}
assert sorted(pathways["term"]) == ["antiviral"] * 3 + ["inflammatory"]
assert pathways.query("term == 'inflammatory'")["group"].item() == "monocyte: stimulated"
assert 800 < significant_count < 1200 and not unchanged["relevant"].any()
"""
    assert run("2_single_cell", checks) == 8


def test_bulk_rna_seq(run):
    checks = """
assert set(interacting) == set(genes[:15])
assert set(sc.get.brd_genes(adata, "any time", n_genes=30)) == set(genes[100:130])
"""
    assert run("4_bulk_rna_seq", checks) == 3


def test_bioconductor(run, rscript):
    pytest.importorskip("rpy2")
    rscript("", required_packages=["ALL", "limma", "org.Hs.eg.db", "GO.db", "SingleCellExperiment"])
    checks = """
assert list(best.rx2("names")) == list(sc.get.brd_df(study)["names"][:6])
assert fit.table["effect"].corr(study.var["brd_effect"].reset_index(drop=True)) > 0.95
"""
    assert run("3_bioconductor", checks) == 2


@pytest.mark.parametrize("path", sorted(TUTORIALS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_are_stored_without_outputs(path):
    cells = nbformat.read(path, as_version=4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
