"""Compiled building blocks against NumPy and SciPy."""

import sys
from importlib.util import module_from_spec, spec_from_file_location

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from brd_anndata._mixture import argsort_non_negative
from brd_anndata._mixture.mcmc.uniform import draw_uniform
from brd_anndata._runtime import jit, simd


@jit.jit_cached
def compute_exp_log_erfc(x):
    return simd.exp(x), simd.log(np.exp(x)), simd.erfc(abs(x) / 30)


@jit.jit_cached
def fill_uniform(state, out):
    for index in range(len(out)):
        out[index] = draw_uniform(state)


@given(st.floats(-600, 700))
def test_vectorisable_functions(x):
    exp, log, erfc = compute_exp_log_erfc(x)
    assert exp == pytest.approx(np.exp(x), rel=1e-12, abs=0)
    assert log == pytest.approx(x, abs=1e-12)
    assert erfc == pytest.approx(special.erfc(abs(x) / 30), rel=1e-5, abs=0)


@given(st.lists(st.floats(0) | st.sampled_from([np.nan, -np.nan, 0, 1, 1 + 2e-16, 1 + 5e-16]), max_size=70))
def test_argsort_non_negative_equals_a_stable_sort(values):
    values = np.array(values, float)
    np.testing.assert_array_equal(argsort_non_negative(values), np.argsort(values, stable=True))
    descending = argsort_non_negative(values, descending=True)
    np.testing.assert_array_equal(descending, np.argsort(-values, stable=True))


def test_uniform_deviates_are_splitmix64():
    deviates = np.empty(100_000)
    fill_uniform(np.zeros(1, np.uint64), deviates)
    assert deviates[:2] == pytest.approx([0xE220A8397B1DCDAF / 2**64, 0x6E789E6AA1B965F4 / 2**64], abs=1e-15)
    assert stats.kstest(deviates, "uniform").pvalue > 0.001


@pytest.mark.parametrize(("package", "first_count"), [("brd_anndata", 1), ("other_package", 0)])
def test_only_a_cache_miss_in_this_package_prints_the_notice(
    package, first_count, tmp_path, monkeypatch, capsys
):
    source = "from brd_anndata._runtime import jit\n@jit.jit_cached\ndef double(x): return 2 * x\n"
    (tmp_path / "uncached_kernel.py").write_text(source)
    name = f"{package}.uncached_kernel"
    for expected_count in (first_count, 0):
        jit._print_compile_notice.cache_clear()
        spec = spec_from_file_location(name, tmp_path / "uncached_kernel.py")
        monkeypatch.setitem(sys.modules, name, module := module_from_spec(spec))
        spec.loader.exec_module(module)
        assert module.double(21) == 42
        assert capsys.readouterr().err.count("compiling") == expected_count
