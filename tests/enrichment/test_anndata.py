"""From a fitted AnnData to charts and files."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import stats
from simulated import make_adata

import brd_anndata as brd

LABELS = ["CD4+/CD25 T", "B 'α'", "background"]
SYMBOLS = [f"Gene{i}" for i in range(300)]
SETS = {f"set{i}": SYMBOLS[20 * i : 20 * i + 20] for i in range(15)}
SETS |= {f"like0-{i}": SYMBOLS[i : 20 + i] for i in (1, 2)} | {"untested": [f"Other{i}" for i in range(900)]}
UNEXPRESSED_COUNT = 20


@pytest.fixture(scope="module")
def fitted():
    """The first 12 genes of set i are upregulated in group i. The last genes are never expressed."""
    rng = np.random.default_rng(0)
    values = rng.normal(5, 1, (90, 300))
    for i in range(3):
        values[i::3, 20 * i : 20 * i + 12] += 4
    values[:, -UNEXPRESSED_COUNT:] = 0
    obs = pd.DataFrame({"kind": pd.Categorical(LABELS * 30, LABELS)}, index=[f"c{i}" for i in range(90)])
    adata = ad.AnnData(values, obs=obs, var=pd.DataFrame(index=SYMBOLS))
    sc.tl.brd_rank(adata, "kind")
    return adata


@pytest.fixture
def adata(fitted):
    return fitted.copy()


def test_each_contrast_finds_its_set_against_the_tested_genes(adata):
    sc.tl.brd_enrich(adata, SETS)
    chart = sc.get.brd_enrichment(adata)
    best = chart.groupby("group", sort=False).first()
    assert best["Term"].to_dict() == dict(zip(LABELS, ["set0", "set1", "set2"], strict=True))
    assert set(chart["Pop Total"]) == {300 - UNEXPRESSED_COUNT}
    sizes = np.array([len(sc.get.brd_genes(adata, label, min_rank=1)) for label in LABELS])
    np.testing.assert_allclose(
        best["PValue"], stats.hypergeom.sf(12 - 2, 300 - UNEXPRESSED_COUNT, 20, sizes - 1)
    )
    assert chart.attrs["match_rate"] == dict.fromkeys(LABELS, 1)


def test_clusters_of_one_contrast(adata):
    sc.tl.brd_enrich(adata, SETS, min_rank=2, direction="both")
    report = sc.get.brd_enrichment(adata, LABELS[0], clusters=True)
    assert report.groupby("Cluster")["Term"].agg(set).tolist() == [{"set0", "like0-1", "like0-2"}]


def test_the_list_is_that_of_brd_genes(adata):
    selection = {"min_rank": 2, "direction": "down"}
    sc.tl.brd_enrich(adata, SETS, groups=LABELS[1], **selection)
    listed = sc.get.brd_genes(adata, LABELS[1], **selection)
    expected = brd.enrich(listed, SETS, background=SYMBOLS[:-UNEXPRESSED_COUNT])
    assert {"set0", "set2"} <= set(expected["Term"])
    pd.testing.assert_frame_equal(sc.get.brd_enrichment(adata).drop(columns="group"), expected)


def test_the_list_contains_all_relevant_genes_in_the_direction():
    values = np.random.default_rng(0).normal(5, 0.3, (12, 2000))
    values[6:, :120] += np.repeat([4, -4], [80, 40])
    adata = make_adata(values, label=np.repeat(["a", "b"], 6))
    sc.tl.brd_rank(adata, "label", inference="map")
    sc.tl.brd_enrich(adata, {"first": adata.var_names[:200]}, direction="up", annotated_only=False)
    assert len(sc.get.brd_genes(adata, direction="up")) == 50
    assert sc.get.brd_enrichment(adata)["Count"].tolist() == [80]
    assert sc.get.brd_background(adata)["listed"].sum() == 120


def test_custom_lists_and_copy(adata):
    result = sc.tl.brd_enrich(adata, SETS, genes={LABELS[0]: SETS["set9"]}, copy=True)
    assert list(sc.get.brd_enrichment(result)["Term"]) == ["set9"]
    with pytest.raises(KeyError, match=r"Run sc\.tl\.brd_enrich"):
        sc.get.brd_enrichment(adata)
    with pytest.raises(KeyError, match="only for"):
        sc.get.brd_enrichment(result, LABELS[1])


def test_each_contrast_has_its_own_background(adata, tmp_path):
    adata.obs["half"] = pd.Categorical(np.repeat(["a", "b"], 45))
    adata.X[45:, 100:130] = 0
    sc.tl.brd_rank(adata, "kind", groups=LABELS[:1], within="half", key_added="halves")
    sc.tl.brd_enrich(adata, SETS, key="halves")
    totals = sc.get.brd_enrichment(adata, key="halves").groupby("group")["Pop Total"].first()
    assert list(totals) == [280, 250]
    files = brd.io.write_david(adata, tmp_path, key="halves")
    assert [len(tested.read_text().split()) for _, tested in files.values()] == [280, 250]


@pytest.mark.parametrize("empty", [False, True])
@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
@pytest.mark.filterwarnings("ignore:The list of")
def test_results_round_trip_through_files(adata, tmp_path, kind, empty):
    sc.tl.brd_enrich(adata, SETS, min_rank=50 if empty else 2, direction="both")
    getattr(adata, f"write_{kind}")(tmp_path / f"a.{kind}")
    restored = getattr(ad, f"read_{kind}")(tmp_path / f"a.{kind}")
    for clusters in (False, True):
        before = sc.get.brd_enrichment(adata, LABELS[0], clusters=clusters)
        assert before.empty == empty
        pd.testing.assert_frame_equal(sc.get.brd_enrichment(restored, LABELS[0], clusters=clusters), before)


def test_probes_of_one_gene_count_once(adata):
    # Two probes a gene, in different case and version; every tenth pair has no gene.
    ids = [f"{'ens' if i % 2 else 'ENS'}G{i // 2:05}.{i % 3}" if i // 2 % 10 else None for i in range(300)]
    adata.var["id"] = pd.Categorical(ids)
    sets = {f"set{i}": [f"ENSG{j:05}" for j in range(10 * i, 10 * i + 10)] for i in range(15)}
    sc.tl.brd_enrich(adata, sets, gene_symbols="id")
    best = sc.get.brd_enrichment(adata, LABELS[0]).iloc[0]
    assert list(best[["Term", "Count", "List Total", "Pop Hits", "Pop Total"]]) == ["set0", 5, 5, 9, 126]

    tested = sc.get.brd_background(adata, LABELS[0], gene_symbols="id").rename(str.upper)
    probes = sc.get.brd_df(adata, LABELS[0]).query("names in ['Gene2', 'Gene3']")
    assert tested.loc["ENSG00001", "effect"] == probes["effect"].iloc[0]


@pytest.mark.filterwarnings("ignore:Trying to modify attribute")
def test_symbols_of_genes_that_only_raw_still_has(adata):
    adata.var["symbol"] = adata.var_names.str.upper()
    with pytest.raises(ValueError, match="lacks 180 of the genes"):
        sc.tl.brd_enrich(adata[:, :100], SETS, gene_symbols="symbol")
    adata.raw = adata
    subset = adata[:, :100]
    sc.tl.brd_enrich(subset, SETS, gene_symbols="symbol")
    assert set(sc.get.brd_enrichment(subset)["Pop Total"]) == {280}
    assert "enrichment" not in adata.uns["brd"]


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_repeated_var_names_raise_with_gene_symbols(adata):
    adata.var["symbol"] = SYMBOLS
    adata.var_names = SYMBOLS[:150] * 2
    with pytest.raises(ValueError, match="var_names_make_unique"):
        sc.tl.brd_enrich(adata, SETS, gene_symbols="symbol")


def test_an_empty_list_gives_an_empty_chart_and_a_message(adata, tmp_path):
    with pytest.warns(UserWarning, match="contains no genes"):
        sc.tl.brd_enrich(adata, SETS, min_rank=50)
    assert sc.get.brd_enrichment(adata).empty
    with pytest.warns(UserWarning, match="file is empty"):
        files = brd.io.write_david(adata, tmp_path, min_rank=50)
    assert files[LABELS[0]][0].read_text() == ""


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"gene_sets": {"a": ["1017", "1018"]}}, "Gene.*1017.*gene_symbols"),
        ({"gene_symbols": "symbol"}, "not among the columns"),
        ({"groups": [LABELS[0], "NK"]}, "NK"),
        ({"groups": []}, "groups is empty"),
        ({"genes": ["Gene0"]}, "must be a dict"),
        ({"genes": {LABELS[0]: "Gene0"}}, "list of gene names"),
        ({"genes": {LABELS[0]: ["Gene0"]}, "min_rank": 2}, "Omit groups"),
        ({"key": "other"}, "no BRD result"),
    ],
)
def test_a_failed_call_keeps_the_last_result(adata, overrides, message):
    sc.tl.brd_enrich(adata, SETS, clusters=False)
    before = sc.get.brd_enrichment(adata)
    with pytest.raises((KeyError, TypeError, ValueError), match=message):
        sc.tl.brd_enrich(adata, **{"gene_sets": SETS, **overrides})
    pd.testing.assert_frame_equal(sc.get.brd_enrichment(adata), before)
    with pytest.raises(KeyError, match="clusters=True"):
        sc.get.brd_enrichment(adata, clusters=True)


def test_files_for_david(adata, tmp_path):
    files = brd.io.write_david(adata, tmp_path / "david")
    names = {path.name for path in (tmp_path / "david").iterdir()}
    assert names == {"CD4+_CD25_T.txt", "B_α.txt", "background_2.txt", "background.txt"}
    for label, (listed, tested) in files.items():
        assert listed.read_text().splitlines() == sc.get.brd_genes(adata, label)
        assert tested.read_text().splitlines() == sorted(SYMBOLS[:-UNEXPRESSED_COUNT])


def test_a_probe_of_several_genes_goes_to_david_as_each_gene(adata, tmp_path):
    adata.var["symbol"] = ["A /// B", "B///Gene2 /// ---", *SYMBOLS[2:]]
    files = brd.io.write_david(adata, tmp_path, groups=LABELS[0], min_rank=2, gene_symbols="symbol")
    selected, background = (path.read_text().splitlines() for path in files[LABELS[0]])
    assert sorted(selected) == sorted(
        {"A", "B", *sc.get.brd_genes(adata, LABELS[0], min_rank=2)} - {"Gene0", "Gene1"}
    )
    assert background == sorted(["A", "B", *SYMBOLS[2:-UNEXPRESSED_COUNT]])


def test_no_file_for_david_changes_unless_all_do(adata, tmp_path):
    (tmp_path / "CD4+_CD25_T.txt").write_text("old")
    (tmp_path / "B_α.txt").mkdir()
    with pytest.raises(IsADirectoryError):
        brd.io.write_david(adata, tmp_path)
    assert (tmp_path / "CD4+_CD25_T.txt").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_rnk(adata, tmp_path):
    brd.io.write_rnk(adata, tmp_path / "a.rnk", LABELS[1])
    ranked = pd.read_csv(tmp_path / "a.rnk", sep="\t", header=None, index_col=0)[1]
    assert ranked.is_monotonic_decreasing
    assert set(ranked.index[:12]) == set(SETS["set1"][:12])
    effects = sc.get.brd_df(adata, LABELS[1]).set_index("names")["effect"]
    assert ranked.to_dict() == pytest.approx(effects[SYMBOLS[:-UNEXPRESSED_COUNT]].to_dict())
