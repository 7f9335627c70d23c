"""The exchange format, against R's own `serialize` and `readRDS`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from brd_anndata._r.convert import to_r
from brd_anndata._r.serialization import read_serialized, write_serialized
from brd_anndata._r.values import decode_value, encode_value

STRINGS = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
ROWS = st.tuples(
    st.none() | STRINGS,
    st.floats(),
    st.none() | st.integers(-(2**31) + 1, 2**31 - 1),
    st.none() | st.booleans(),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rows=st.lists(ROWS, min_size=1))
def test_tables_round_trip_through_r(evaluate_r, tmp_path_factory, rows):
    dtypes = {"string": str, "double": float, "integer": "Int32", "logical": "boolean"}
    table = pd.DataFrame(rows, columns=list(dtypes), dtype=object).astype(dtypes)
    table["factor"] = pd.Categorical(table["string"], ordered=True)
    value = {"table": table, "matrix": np.arange(6).reshape(2, 3), "bytes": b"\0\xff", "null": None}
    path = tmp_path_factory.mktemp("exchange") / "value"
    write_serialized(encode_value(value), path)
    copy_file = evaluate_r("""function(path, expected) {
        stopifnot(identical(readRDS(path), expected)); write_request(readRDS(path), paste0(path, "-copy"))
    }""")
    copy_file(str(path), to_r(value))

    restored = decode_value(read_serialized(path.with_name("value-copy")))
    for name, column in table.items():
        assert restored["table"][name].isna().tolist() == column.isna().tolist()
        assert restored["table"][name].dropna().tolist() == column.dropna().tolist()
    np.testing.assert_array_equal(restored["matrix"], value["matrix"])
    assert (restored["bytes"], restored["null"]) == (b"\0\xff", None)


def test_latin1_strings_and_unsupported_types(evaluate_r, tmp_path):
    write = evaluate_r("function(code, path) write_request(eval(str2lang(code)), path)")
    write('iconv("\\u00c3\\u00a9", "UTF-8", "latin1")', str(tmp_path / "latin1"))
    assert list(decode_value(read_serialized(tmp_path / "latin1"))) == ["Ã©"]
    write("list(1i)", str(tmp_path / "complex"))
    with pytest.raises(ValueError, match="SEXPTYPE 15"):
        read_serialized(tmp_path / "complex")
