"""Storing a result is atomic."""

import sys
from itertools import count

import pandas as pd
import scanpy as sc
from simulated import simulate_microarray

from brd_anndata._results import store_result


def run_with_interrupt(function, arguments, line_count):
    """Raise KeyboardInterrupt after `line_count` lines of `function`. Return whether it was raised."""
    executed_lines = count()

    def trace_lines(frame, event, _):
        if event == "line" and next(executed_lines) == line_count:
            raise KeyboardInterrupt
        return trace_lines

    previous = sys.gettrace()
    sys.settrace(lambda frame, *_: trace_lines if frame.f_code is function.__code__ else None)
    try:
        function(*arguments)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


def test_an_interrupt_keeps_the_earlier_result():
    adata = sc.tl.brd_rank(simulate_microarray(), "label", inference="map", copy=True)
    later = sc.tl.brd_rank(simulate_microarray(seed=1), "label", inference="map", copy=True)
    expected_var, expected_table = adata.var.copy(), sc.get.brd_df(adata)
    arguments = adata, "brd", later.uns["brd"], pd.RangeIndex(adata.n_vars).to_numpy()
    for line_count in count():
        if not run_with_interrupt(store_result, arguments, line_count):
            break
        pd.testing.assert_frame_equal(adata.var, expected_var)
        pd.testing.assert_frame_equal(sc.get.brd_df(adata), expected_table)
    assert line_count > 5
    pd.testing.assert_frame_equal(adata.var, later.var)
    pd.testing.assert_frame_equal(sc.get.brd_df(adata), sc.get.brd_df(later))
