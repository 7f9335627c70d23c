"""The report in headless Chromium, which opens only the file that the test has written."""

import csv
import shutil
from contextlib import contextmanager

import anndata as ad
import numpy as np
import pytest
import scanpy as sc
from playwright.sync_api import expect, sync_playwright
from simulated import make_adata

import brd_anndata as brd

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
MARKUP_GENES = [
    *("</script><b>1", "<img src=x onerror=alert(1)>", "<!--<script>", '=A1,"x"', "$$x_1$$"),
    *("@name{safe}", "{{7*7}}", "&amp;'\\", "__proto__", "β\u2028é"),
]
MARKUP_GROUPS = ["$$a$$<i>", '</option><b>"x"', "</script>&lt;"]
# The position of a point of the volcano plot, in the viewport; null until the plot is drawn.
LOCATE_POINT = """([x, y]) => {
  const view = Bokeh.index.roots.find((view) => view.canvas_view && view.el.closest("#volcano"));
  if (!view?.is_idle) return null;
  const { left, top } = view.canvas_view.el.getBoundingClientRect();
  return [left + view.frame.x_scale.compute(x), top + view.frame.y_scale.compute(y)];
}"""
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def open_report():
    """Fail if the page logs an error or a warning, opens an alert, or makes a request."""
    if not (executable_path := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")

    @contextmanager
    def open_page(path, **options):
        page, problems, url = browser.new_page(**options), [], path.as_uri()

        def record_request(request):
            if request.url != url and not request.url.startswith(("blob:", "data:")):
                problems.append(request.url)

        page.on("request", record_request)
        page.on(
            "console", lambda message: message.type in ("error", "warning") and problems.append(message.text)
        )
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("dialog", lambda dialog: problems.append(dialog.message) or dialog.dismiss())
        page.goto(url)
        yield page
        page.close()
        assert problems == []

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable_path, args=CHROMIUM_FLAGS)
        yield open_page
        browser.close()


@pytest.fixture(scope="module")
def markup_study(tmp_path_factory):
    """Every name is markup. MARKUP_GENES are up in the second group, and g10 to g14 are down."""
    values = np.random.default_rng(0).normal(8, 0.3, (12, 300))
    values[4:8, :15] += np.r_[np.linspace(9, 4, 10), np.linspace(-4.5, -6.5, 5)]
    adata = make_adata(values, label=np.repeat(MARKUP_GROUPS, 4))
    adata.var_names = [*MARKUP_GENES, *adata.var_names[10:]]
    adata.obs_names = [f"<u>{index}</script>" for index in range(12)]
    sc.tl.brd_rank(adata, "label", reference=MARKUP_GROUPS[0], inference="map")
    return adata, brd.io.write_report(
        adata, tmp_path_factory.mktemp("report"), title="<b>title", max_figures=1
    )


def get_gene_buttons(page):
    return page.locator("#gene-table button.gene")


def locate_point(page, gene_row):
    page.locator("#volcano + figcaption").evaluate("(caption) => caption.parentElement.scrollIntoView()")
    point = [gene_row["effect"], -np.log10(gene_row["pval_adj"])]
    return page.wait_for_function(LOCATE_POINT, arg=point).json_value()


def read_sample_values(page):
    rows = [
        row.locator("td").all_text_contents() for row in page.locator("#gene-details details tbody tr").all()
    ]
    return {name: (group, float(value)) for name, group, value in rows}


def test_airway_is_searched_sorted_hovered_and_opened(open_report, data_dir, tmp_path):
    adata = ad.read_h5ad(data_dir / "airway.h5ad")
    adata.var["symbol"] = adata.var_names.map({"ENSG00000103196": "CRISPLD2", "ENSG00000109906": "ZBTB16"})
    sc.tl.brd_rank(adata, "dex", reference="untrt", covariates="cell", inference="map")
    path = brd.io.write_report(adata, tmp_path, gene_symbols="symbol")
    table = sc.get.brd_df(adata).set_index("names")
    assert path.stat().st_size < 10e6

    with open_report(path) as page:
        page.get_by_label("Search").press_sequentially("crispld2")
        expect(get_gene_buttons(page)).to_have_text(["CRISPLD2"])
        effect = float(page.locator("#gene-table td").nth(1).text_content())
        assert effect == pytest.approx(table["effect"]["ENSG00000103196"], abs=0.006)
        assert effect > 2

        page.get_by_label("Search").clear()
        for _ in ("descending", "ascending"):
            page.locator("#gene-table th", has_text="log2 fold change").click()
        expect(get_gene_buttons(page)).to_have_text(table["effect"].nsmallest(12).index.tolist())

        page.mouse.move(*locate_point(page, table.loc["ENSG00000109906"]))
        expect(page.locator(".bk-tooltip-content")).to_contain_text("ZBTB16")

        page.locator(".list").get_by_role("button", name="ZBTB16").click()
        expect(page.locator("#gene-plot canvas").first).to_be_visible()
        samples = read_sample_values(page)
        assert {name: group for name, (group, _) in samples.items()} == adata.obs["dex"].to_dict()
        ordered_groups = [group for group, _ in sorted(samples.values(), key=lambda sample: sample[1])]
        assert ordered_groups == ["untrt"] * 4 + ["trt"] * 4


def test_names_stay_text_in_tables_plots_dialog_and_csv(open_report, markup_study):
    adata, path = markup_study
    group, reference = MARKUP_GROUPS[1], MARKUP_GROUPS[0]
    table = sc.get.brd_df(adata, group).set_index("names")
    with open_report(path) as page:
        page.get_by_label("Contrast").select_option(label=f"{group} vs {reference}")
        expect(get_gene_buttons(page)).to_have_count(12)
        assert get_gene_buttons(page).all_text_contents() == table.index[:12].tolist()
        expect(page.locator("#gene-table thead")).to_contain_text(f"Mean, {group}")

        for gene in MARKUP_GENES[:2]:
            page.mouse.move(*(point := locate_point(page, table.loc[gene])))
            expect(page.locator(".bk-tooltip-content")).to_contain_text(gene)
        page.mouse.click(*point)
        expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text(gene)
        expect(page.locator("#gene-plot canvas").first).to_be_visible()
        assert read_sample_values(page) == {
            name: (adata.obs["label"][name], pytest.approx(value, rel=0.005))
            for name, value in adata[:8].to_df()[gene].items()
        }
        assert page.locator("b, i, u, img[src=x]").count() == 0
        page.get_by_role("button", name="Close").click()

        page.locator("#status").select_option("relevant")
        page.locator("#direction").select_option("up")
        with page.expect_download() as download:
            page.get_by_role("button", name="Save as CSV").click()
        with download.value.path().open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
    expected = table[table["relevant"] & (table["effect"] > 0)]
    assert set(expected.index) == set(MARKUP_GENES)
    assert [row["gene"] for row in rows] == ["'" * (name[0] in "=@") + name for name in expected.index]
    np.testing.assert_allclose([float(row["adjusted p"]) for row in rows], expected["pval_adj"], rtol=1e-3)


def test_box_in_volcano_filters_table_and_unlisted_gene_has_no_values(open_report, markup_study):
    adata, path = markup_study
    with open_report(path) as page:
        page.get_by_label("Contrast").select_option(label=f"{MARKUP_GROUPS[1]} vs {MARKUP_GROUPS[0]}")
        down = sc.get.brd_df(adata, MARKUP_GROUPS[1]).query("effect < -2")
        start = locate_point(page, {"effect": -1.5, "pval_adj": 1e-10})
        end = locate_point(
            page, {"effect": down["effect"].min() - 0.3, "pval_adj": down["pval_adj"].min() / 1e5}
        )
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end, steps=4)
        page.mouse.up()
        expect(get_gene_buttons(page)).to_have_text(down["names"].tolist())

        page.get_by_role("button", name="Clear the box").click()
        page.get_by_label("Search").fill("g200, g201")
        expect(get_gene_buttons(page)).to_have_count(2)
        get_gene_buttons(page).first.click()
        expect(page.locator("#gene-without-values")).to_be_visible()
        assert read_sample_values(page) == {}


@pytest.mark.parametrize("has_scripts", [True, False])
def test_phone_shows_lists_and_figures_without_sideways_scrolling(open_report, markup_study, has_scripts):
    viewport = {"width": 360, "height": 700}
    with open_report(markup_study[1], viewport=viewport, java_script_enabled=has_scripts) as page:
        expect(page.get_by_label("Search")).to_be_visible(visible=has_scripts)
        expect(page.get_by_alt_text("The volcano plot")).to_be_visible()
        last_gene = page.locator(".list button.gene").nth(14)
        expect(last_gene).to_be_hidden()
        page.get_by_text("All 15 listed genes").click()
        expect(last_gene).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]
