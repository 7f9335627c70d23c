"""Errors for missing dependencies. Each case needs a process in which R has not started."""

import os
import subprocess
import sys

import pytest

import r_bridge

FDRTOOL_SCRIPT = """
try:
    r_bridge.fdrtool([0.1, 0.2])
except ImportError as error:
    print(error)
"""
# What rpy2-rinterface 3.6.7 raises under R 4.2.
INCOMPATIBLE_RPY2_SCRIPT = """
class FailingFinder:
    def find_spec(self, name, *_):
        if name == "rpy2.rinterface":
            raise AttributeError("symbol 'R_getVar' not found in library 'libR.so'")
sys.meta_path.insert(0, FailingFinder())
"""


def run_python(code, **environment):
    command = [sys.executable, "-c", f"import sys, r_bridge\n{code}"]
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, encoding="utf-8")
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_rpy2_is_imported_lazily_and_error_names_the_extra():
    output = run_python(f"assert 'rpy2' not in sys.modules\nsys.modules['rpy2'] = None{FDRTOOL_SCRIPT}")
    assert "pip install 'brd-anndata[r]'" in output


def test_missing_r(tmp_path):
    pytest.importorskip("rpy2")
    assert "apt install r-base-dev" in run_python(FDRTOOL_SCRIPT, PATH=str(tmp_path), R_HOME="")


def test_rpy2_too_new(require_r):
    require_r()
    assert "pip install 'rpy2-rinterface<3.6.6'" in run_python(INCOMPATIBLE_RPY2_SCRIPT + FDRTOOL_SCRIPT)


def test_missing_r_package(require_r):
    require_r()
    with pytest.raises(ImportError, match=r'BiocManager::install\(c\("org.Zz.eg.db"\)\)'):
        r_bridge.go_sets("org.Zz.eg.db")


def test_strings_round_trip_in_ascii_locale(require_r):
    require_r()
    code = """
from brd_anndata._r.convert import start_r, to_python, to_r
text = to_r(["\\u03b1\\u00e9"])
print(list(start_r().baseenv["utf8ToInt"](text)), ascii(to_python(text)[0]))
"""
    assert run_python(code, LC_ALL="C").strip() == r"[945, 233] '\u03b1\xe9'"
