"""No option is ignored: each one reaches the library function that implements it, or changes the output."""

import inspect
from pathlib import Path
from unittest.mock import Mock

import pytest
import typer.main

from brd_anndata import Prior, io, tl
from brd_anndata.cli import _demo, _enrich, _rank, app

# For each parameter: arguments with a non-default value, and the value that the library must receive.
READ_OPTIONS = {
    "labels": ("--labels s.csv", Path("s.csv")),
    "samples": ("--samples rows", "rows"),
    "annotations": ("--annotations a --annotations b", ["a", "b"]),
    "decimal": ("--decimal ,", ","),
    "assay": ("--assay SCT", "SCT"),
    "sheet": ("--sheet counts", "counts"),
    "encoding": ("--encoding cp1252", "cp1252"),
}
RANK_OPTIONS = {
    "groupby": ("--groupby a", "a"),
    "design": ("--design ~a*b", "~a*b"),
    "contrasts": (
        "--contrast a:b --contrast-name x --contrast 0,1,-1 --contrast-name y",
        {"x": "a:b", "y": [0, 1, -1]},
    ),
    "size_factors": ("--size-factors depth", "depth"),
    "groups": ("--groups b --groups c", ["b", "c"]),
    "reference": ("--reference d --reference e", ["d", "e"]),
    "covariates": ("--covariates e --covariates f", ["e", "f"]),
    "sample_key": ("--sample-key g", "g"),
    "within": ("--within h --within i", ["h", "i"]),
    "continuous": ("--continuous", True),
    "n_factors": ("--n-factors 2", 2),
    "layer": ("--layer i", "i"),
    "use_raw": ("--no-use-raw", False),
    "mask_var": ("--mask-var j", "j"),
    "transform": ("--transform log", "log"),
    "min_effect": ("--min-effect 0.5", 0.5),
    "model": ("--model z", "z"),
    "preset": ("--preset paper", "paper"),
    "prior": ("--log-variance -2 3 --log-concentration -4 1", Prior((-2, 3), (-4, 1))),
    "inference": ("--inference map", "map"),
    "n_draws": ("--n-draws 100", 100),
    "n_jobs": ("--n-jobs 3", 3),
    "rng": ("--rng 4", 4),
    "key_added": ("--key-added k", "k"),
}
CHART_OPTIONS = {
    "gene_sets": (
        "--gene-sets sets.gmt",
        {"sets": {f"set{i}": [f"g{15 * i + j}" for j in range(15)] for i in range(20)}},
    ),
    "min_count": ("--min-count 3", 3),
    "max_ease": ("--max-ease 0.5", 0.5),
    "min_size": ("--min-size 5", 5),
    "max_size": ("--max-size 0", None),
    "annotated_only": ("--no-annotated-only", False),
    "stringency": ("--stringency kappa=0.35 --stringency final-size=4", {"kappa": 0.35, "final_size": 4}),
}
LIST_OPTIONS = {
    "min_rank": ("--min-rank 2", 2),
    "direction": ("--direction down", "down"),
    "gene_symbols": ("--gene-symbols symbol", "symbol"),
}
ENRICH_OPTIONS = CHART_OPTIONS | LIST_OPTIONS | {"clusters": ("--no-clusters", False)}
RESULT_OPTIONS = {"groups": ("--groups treated", ["treated"]), "key": ("--key second", "second")}
# Tested by their effect, here and in the other files of this directory.
OUTPUT_OPTIONS = {"--out", "--overwrite", "--max-figures"}
COMMAND_OPTIONS = {
    "rank": {"--categorical", "--numeric"},
    "enrich": {"--background", "--sheet", "--encoding"},
    "demo": set(),
}


@pytest.fixture
def assert_forwarded(run_brd, monkeypatch):
    def check_call(command, module, function_name, options):
        signature = inspect.signature(getattr(module, function_name))
        monkeypatch.setattr(module, function_name, spy := Mock(side_effect=ValueError("spy was called")))
        run_brd(" ".join([command, *(text for text, _ in options.values())]), error="spy was called")
        arguments = signature.bind(*spy.call_args.args, **spy.call_args.kwargs).arguments
        expected = {name: value for name, (_, value) in options.items()}
        assert {name: arguments.get(name, ...) for name in options} == expected
        assert all(signature.parameters[name].default != value for name, value in expected.items())

    return check_call


@pytest.fixture
def fitted(study, tmp_path):
    study.var["symbol"] = study.var_names
    for key in ("brd", "second"):
        tl.rank(study, "group", inference="map", key_added=key)
    study.write_h5ad(tmp_path / "x.h5ad")


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("rank", READ_OPTIONS | RANK_OPTIONS | ENRICH_OPTIONS),
        ("enrich", ENRICH_OPTIONS | RESULT_OPTIONS),
        ("demo", {}),
    ],
)
def test_every_option_has_a_test_case(command, options):
    parameters = typer.main.get_command(app).commands[command].params
    declared = {parameter.opts[0] for parameter in parameters if parameter.param_type_name == "option"}
    words = " ".join(text for text, _ in options.values()).replace("--no-", "--").split()
    tested = {word for word in words if word.startswith("--")}
    assert declared == tested | OUTPUT_OPTIONS | COMMAND_OPTIONS[command]


@pytest.mark.parametrize(
    ("function", "options", "python_only"),
    [
        (io.read, READ_OPTIONS, {"path", "backed"}),
        (tl.rank, RANK_OPTIONS, {"adata", "copy"}),
        (tl.enrich, ENRICH_OPTIONS | RESULT_OPTIONS, {"adata", "copy", "genes"}),
    ],
)
def test_every_parameter_has_an_option(function, options, python_only):
    assert set(inspect.signature(function).parameters) == set(options) | python_only


def test_rank_forwards_read_options(assert_forwarded, study):
    assert_forwarded("rank x.csv", io, "read", READ_OPTIONS)


def test_rank_forwards_rank_options(assert_forwarded, study):
    assert_forwarded("rank x.csv", tl, "rank", RANK_OPTIONS)


@pytest.mark.parametrize("function_name", ["enrich", "ListOptions"])
@pytest.mark.parametrize("command", ["rank", "enrich"])
def test_list_options_reach_enrichment_and_report(assert_forwarded, fitted, command, function_name):
    is_rank = command == "rank"
    command += " x.h5ad --groupby group --inference map" if is_rank else " x.h5ad"
    if function_name == "enrich":
        assert_forwarded(command, tl, "enrich", ENRICH_OPTIONS | ({} if is_rank else RESULT_OPTIONS))
    else:
        assert_forwarded(
            f"{command} --gene-sets sets.gmt", _rank if is_rank else _enrich, "ListOptions", LIST_OPTIONS
        )


@pytest.mark.parametrize("command", ["rank x.h5ad --groupby group --inference map", "enrich x.h5ad"])
def test_size_limits_and_symbols_reach_the_gene_set_test(assert_forwarded, fitted, command):
    names = ("gene_sets", "min_size", "max_size", "gene_symbols")
    assert_forwarded(command, tl, "gene_sets", {name: ENRICH_OPTIONS[name] for name in names})


def test_enrich_forwards_options_for_a_list(assert_forwarded, study):
    Path("list.txt").write_text("g1\ng2\n")
    Path("all.txt").write_text("g1\ng2\ng3\n")
    background = {"background": ("--background all.txt", ["g1", "g2", "g3"])}
    assert_forwarded("enrich list.txt", _enrich, "enrich_list", CHART_OPTIONS | background)


@pytest.mark.parametrize(
    ("command", "module"),
    [
        ("rank x.h5ad --groupby group --inference map", _rank),
        ("enrich x.h5ad --gene-sets sets.gmt", _enrich),
        ("demo", _demo),
    ],
)
def test_commands_forward_output_options(assert_forwarded, fitted, monkeypatch, command, module):
    monkeypatch.setattr(
        _demo, "tl", Mock(rank=lambda adata, groupby: tl.rank(adata, groupby, inference="map"))
    )
    Path("report.html").touch()
    assert_forwarded(
        f"{command} --out . --overwrite",
        module,
        "write_result_files",
        {"max_figures": ("--max-figures 3", 3)},
    )
