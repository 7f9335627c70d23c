import sqlite3
import subprocess
from contextlib import closing

import pandas as pd
import pytest
import scanpy as sc

import r_bridge
from brd_anndata._r.convert import to_python, to_robject

B_CELLS = "CD19+ B"


@pytest.fixture(scope="module")
def fitted(require_r):
    require_r("limma", "GO.db", "org.Hs.eg.db", "Biobase")
    adata = sc.datasets.pbmc68k_reduced()
    sc.tl.brd_rank(adata, "bulk_labels", groups=[B_CELLS])
    return adata


def test_chart_and_goana_agree_on_b_cells(fitted):
    adata = fitted.copy()
    sc.tl.brd_enrich(adata, r_bridge.go_sets(), min_count=1, max_ease=1, max_size=None)
    chart, limma = sc.get.brd_enrichment(adata), r_bridge.goana(adata)
    # The group includes plasma cells, whose endoplasmic reticulum terms are enriched too.
    assert limma.set_index("Term").loc["B cell activation", "P.DE"] < 0.001
    assert "GO:0042113~B cell activation" in list(chart["Term"][:10])

    actual = chart.set_index(chart["Term"].str[:10]).sort_index()
    expected = limma[limma["DE"] > 0].set_index("GO").sort_index()
    assert len(actual) > 500
    assert list(actual.index) == list(expected.index)
    assert list(actual["Count"]) == list(expected["DE"])
    assert list(actual["Pop Hits"]) == list(expected["N"])
    assert list(actual["Category"]) == list("GOTERM_" + expected["Ont"] + "_ALL")

    notes = to_robject(r_bridge.to_eset(adata).do_slot("experimentData").do_slot("other"))
    pd.testing.assert_frame_equal(to_python(notes.rx2("brd_enrichment")), chart, check_dtype=False)


def test_goana_with_an_empty_list(fitted):
    with pytest.warns(UserWarning, match="no gene"):
        assert r_bridge.goana(fitted, min_rank=50).empty


def test_gene_list(fitted):
    gene_list = r_bridge.gene_list(fitted)
    scores = pd.Series(to_python(gene_list.rx2("scores")), list(gene_list.rx2("scores").names))
    assert scores.is_monotonic_decreasing
    assert scores.to_dict() == sc.get.brd_df(fitted).set_index("names")["effect"].to_dict()
    assert list(gene_list.rx2("genes")) == sc.get.brd_genes(fitted)
    assert set(gene_list.rx2("universe")) == set(fitted.raw.var_names)

    entrez = r_bridge.gene_list(fitted, target="ENTREZID")
    assert entrez.rx2("scores").rx2("973")[0] == scores["CD79A"]
    assert set(entrez.rx2("genes")) < set(entrez.rx2("universe"))


def test_map_ids(require_r):
    require_r("org.Hs.eg.db")
    ids = r_bridge.map_ids(["TP53", "cd19", "no'gene", None, "TP53"])
    assert ids.fillna("").tolist() == ["7157", "930", "", "", "7157"]
    assert r_bridge.map_ids(["ENSG00000141510.17"], source="ENSEMBL", target="SYMBOL").tolist() == ["TP53"]
    with pytest.raises(ValueError, match=r"no IDs of type PROBE.*ENSEMBL"):
        r_bridge.map_ids(["TP53"], source="PROBE")
    with pytest.raises(ValueError, match=r"The input has '0_at'"):
        r_bridge.map_ids([f"{i}_at" for i in range(30)])


@pytest.mark.parametrize("options", [{"org": "human"}, {"ontology": "KEGG"}])
def test_invalid_options_for_go_sets(options):
    with pytest.raises(ValueError, match=r"must be|is unknown"):
        r_bridge.go_sets(**options)


def test_official_symbols_take_precedence_over_aliases(require_r):
    require_r("org.Hs.eg.db", "GO.db")
    from rpy2 import robjects

    symbols = list(robjects.r('AnnotationDbi::keys(org.Hs.eg.db::org.Hs.eg.db, "SYMBOL")'))
    assert r_bridge.map_ids(symbols, source="ALIAS", target="SYMBOL").tolist() == symbols
    entrez_ids = r_bridge.map_ids(["AR", "mif", "LAT", "p53"], source="ALIAS")
    assert entrez_ids.tolist() == ["367", "4282", "27040", "7157"]
    gene_sets = r_bridge.go_sets(ontology="MF", keytype="ALIAS")
    assert "GO:0004879~nuclear receptor activity" in set(gene_sets.loc[gene_sets["gene"] == "AR", "term"])


def test_chip_package(require_r, tmp_path):
    """Debian has no chip package, so this builds one with the schema of hgu95av2.db."""
    require_r("org.Hs.eg.db", "GO.db", "limma")
    from rpy2 import robjects

    source = tmp_path / "source"
    for directory in ("R", "inst/extdata"):
        (source / directory).mkdir(parents=True)
    (source / "DESCRIPTION").write_text("Package: testchip.db\nVersion: 1.0\nImports: AnnotationDbi\n")
    (source / "NAMESPACE").write_text("import(AnnotationDbi)\nexport(testchip.db, testchipORGPKG)\n")
    (source / "R/load.R").write_text("""testchipORGPKG <- "org.Hs.eg"
    testchip_dbfile <- function() dbfile(testchip.db)
    .onLoad <- function(library, package) {
        path <- system.file("extdata", "testchip.sqlite", package = package, lib.loc = library)
        assign(package, loadDb(path, packageName = package), asNamespace(package))
    }""")
    with closing(sqlite3.connect(source / "inst/extdata/testchip.sqlite")) as database:
        database.executescript("""
            CREATE TABLE metadata (name, value);
            INSERT INTO metadata VALUES ('Db type', 'ChipDb'), ('Supporting package', 'AnnotationDbi'),
                ('DBSCHEMA', 'HUMANCHIP_DB'), ('ORGANISM', 'Homo sapiens'), ('CENTRALID', 'ENTREZID');
            CREATE TABLE accessions (probe_id, accession);
            CREATE TABLE probes (probe_id, gene_id, is_multiple);
            INSERT INTO probes VALUES ('1_at', '7157', 0), ('2_at', '930', 0), ('3_at', NULL, 0);
        """)
    command = ["R", "CMD", "INSTALL", "--no-test-load", "--no-byte-compile", "-l", tmp_path, source]
    subprocess.run(command, check=True, capture_output=True)
    robjects.r["loadNamespace"]("testchip.db", **{"lib.loc": str(tmp_path)})

    symbols = r_bridge.map_ids(["2_at", "3_at", "1_at"], source="PROBEID", target="SYMBOL", org="testchip.db")
    assert symbols.fillna("").tolist() == ["CD19", "", "TP53"]
    gene_sets = r_bridge.go_sets("testchip.db", ontology="CC", keytype="PROBEID")
    assert list(gene_sets.loc[gene_sets["term"] == "GO:0000785~chromatin", "gene"]) == ["1_at"]
    with pytest.raises(ValueError, match="must be an organism package"):
        r_bridge.map_ids(["TP53"], org="GO.db")
