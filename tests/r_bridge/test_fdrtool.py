import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import r_bridge


@pytest.mark.parametrize("statistic", ["normal", "pvalue"])
def test_matches_rscript_and_preserves_order(require_r, rscript, tmp_path, statistic):
    require_r("fdrtool")
    rng = np.random.default_rng(0)
    z = rng.normal(size=600) * rng.choice([1, 4], 600, p=[0.9, 0.1])
    x = z if statistic == "normal" else 2 * stats.norm.sf(abs(z))
    np.savetxt(tmp_path / "x", x)
    code = """fit <- fdrtool::fdrtool(scan(args[1]), args[2], plot = FALSE, verbose = FALSE)
    write.csv(fit[c("pval", "qval", "lfdr")], row.names = FALSE)"""
    expected = pd.read_csv(io.StringIO(rscript(code, tmp_path / "x", statistic)))

    series = pd.Series(np.insert(x, 5, np.nan), [f"g{i}" for i in range(601)])
    table = r_bridge.fdrtool(series, statistic)
    assert table.loc["g5"].isna().all()
    pd.testing.assert_frame_equal(table.drop("g5").reset_index(drop=True), expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("x", "statistic", "message"),
    [
        ([0.1, 2], "pvalue", "between 0 and 1"),
        ([1, np.inf], "normal", "infinite"),
        ([], "normal", "at least 2"),
        ([[1, 2]], "normal", "shape"),
        ([1, 2], "t", "statistic='t' is unknown"),
    ],
)
def test_invalid_input(x, statistic, message):
    with pytest.raises(ValueError, match=message):
        r_bridge.fdrtool(x, statistic)


def test_warnings_from_r_become_python_warnings(require_r):
    require_r("fdrtool")
    with pytest.warns(UserWarning, match="too few"):
        r_bridge.fdrtool(np.random.default_rng(0).normal(size=100))
