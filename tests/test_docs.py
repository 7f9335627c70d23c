"""The manual's code runs, its links resolve, and it names every public function."""

import inspect
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import scanpy as sc

import brd_anndata as brd
import r_bridge
from brd_anndata import paper

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC_NAMES = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (brd, brd.tl, brd.get, brd.pl, brd.io, brd.datasets, paper, r_bridge)
    for name in module.__all__
}


def find_code_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize("page", list(filter(find_code_blocks, PAGES)), ids=lambda page: page.name)
def test_code_blocks_run(page, request, tmp_path, monkeypatch):
    code = "\n".join(find_code_blocks(page))
    if "r_bridge" in code:
        pytest.importorskip("rpy2")
        request.getfixturevalue("rscript")(
            "", required_packages=["ALL", "limma", "org.Hs.eg.db", "GO.db", "SingleCellExperiment"]
        )
    # The data directory stands in for the cache of downloads.
    cache = request.getfixturevalue("data_dir").resolve() if "brd.datasets." in code else tmp_path
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    with sc.settings.override(datasetdir=cache):
        exec(compile(code, page.name, "exec"), {"__name__": "__main__"})
    plt.close("all")


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(ROOT.glob("tutorials/*.ipynb"))], ids=lambda page: page.name
)
def test_links_resolve(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ], target


def test_the_api_page_names_everything_public():
    words = set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text(encoding="utf-8")))
    names = {name.rpartition(".")[2] for name in PUBLIC_NAMES}
    assert {name for name in names if not {name, f"brd_{name}"} & words} == set()


def test_the_api_page_has_the_signature_of_rank():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    documented = re.search(r"sc\.tl\.brd_rank\((.*?)\)", page, re.DOTALL)[1]
    signature = inspect.signature(brd.tl.rank)
    parameters = [
        parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()
    ]
    assert f"({' '.join(documented.split())})".replace('"', "'") == str(inspect.Signature(parameters))


def test_each_public_function_has_an_example():
    functions = {name: value for name, value in PUBLIC_NAMES.items() if inspect.isfunction(value)}
    assert [name for name, function in functions.items() if ">>>" not in (function.__doc__ or "")] == []
