import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from simulated import SPIKED_COUNT, make_adata
from typer.testing import CliRunner

from brd_anndata.cli import app

NOTICE_PREFIXES = ("warning: ", "brd_anndata: compiling")


class ParsedPage(HTMLParser):
    """The page without its scripts and styles."""

    def __init__(self, path="out/report.html"):
        super().__init__()
        self.tags, self.links, self.plots, self.text = [], [], [], ""
        self.feed(
            re.sub(r"<(script|style)\b.*?</\1>", "", Path(path).read_text(encoding="utf-8"), flags=re.S)
        )
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]
        self.plots += [value.split()[1] for name, value in attrs if name == "alt"]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def parse_page():
    return ParsedPage


@pytest.fixture
def run_brd(tmp_path, monkeypatch):
    """Run a command in an empty directory. It must succeed, or fail with one line that contains `error`."""
    monkeypatch.chdir(tmp_path)

    def run_command(command, *args, error=None):
        result = CliRunner().invoke(app, [*command.split(), *map(str, args)], catch_exceptions=False)
        error_lines = [line for line in result.stderr.splitlines() if not line.startswith(NOTICE_PREFIXES)]
        if error is None:
            assert (result.exit_code, error_lines) == (0, [])
        else:
            assert result.exit_code != 0
            assert len(error_lines) == 1
            assert error_lines[0].startswith("error: ")
            assert error in error_lines[0]
        return result

    return run_command


@pytest.fixture
def study(tmp_path):
    """SPIKED_GENES are upregulated in "treated". Also written as x.csv and s.csv, beside sets.gmt."""
    indices = np.arange(12)
    values = np.random.default_rng(0).normal(8, 0.4, (12, 300))
    values[1::2, :SPIKED_COUNT] += 4
    groups = np.array(["control", "treated"])[indices % 2]
    adata = make_adata(values.round(3), group=groups, patient=indices // 2, age=30 + indices**1.5)
    adata.to_df().T.to_csv(tmp_path / "x.csv")
    adata.obs.to_csv(tmp_path / "s.csv", index_label="sample")
    sets = ["\t".join([f"set{i}", "", *adata.var_names[15 * i : 15 * i + 15]]) for i in range(20)]
    (tmp_path / "sets.gmt").write_text("\n".join(sets))
    return adata


@pytest.fixture
def run_rank(run_brd, study):
    """Run `brd rank` on the study, without sampling or figures."""
    command = "rank x.csv --labels s.csv --groupby group --inference map --max-figures 0"
    return lambda options="", *args, **expected: run_brd(f"{command} {options}", *args, **expected)
