import csv
import gzip
import io

import numpy as np
import pandas
import polars
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from mixtura.files import sizes
from mixtura.files.read.opening import open_table
from mixtura.files.read.selection import Request
from mixtura.files.scan import Scan
from mixtura.files.write.labelled import Results, table_format, write_labelled


@pytest.fixture(scope="module")
def label(tmp_path_factory, size):
    """Add twice the column x to a table, and give the written file."""
    folder = tmp_path_factory.mktemp("labelled")

    def label(content, name="out.csv"):
        source, target = folder / "in", folder / name
        source.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(source) as table:
            pieces = Scan(table, Request(("x",)), skip_missing=True).pieces()
            runs = (Results({"twice": 2 * one.values[:, 0]}, one.used) for one in pieces)
            write_labelled(table, runs, target, table_format(target))
        return target

    return label


def test_own_columns_are_untouched(label):
    written = label(',zip,x,x2,x2,twice\n0,007,1.50,"a,b",1e3,NA\n\n1,010,NA,,-5%,c\n')
    assert written.read_text() == (
        ',zip,x,x2,x2,twice,twice_2\n0,007,1.50,"a,b",1e3,NA,3.0\n1,010,NA,,-5%,c,\n'
    )


def test_decimal_commas_stay(label):
    assert label("x;y\n1,25;a\n").read_text() == "x;y;twice\n1,25;a;2,5\n"
    assert gzip.decompress(label("x\n1.5\n", "o.tsv.gz").read_bytes()) == b"x\ttwice\n1.5\t3.0\n"


def test_formulas_become_text_and_numbers_do_not(label):
    written = label("=A1,x\n=1+1,-1e3\n@SUM(A1),-2.5\n-2+3,+4\n-,1\n-1e3,1\n")
    assert [row[:2] for row in csv.reader(written.read_text().splitlines())] == [
        ["'=A1", "x"],
        ["'=1+1", "-1e3"],
        ["'@SUM(A1)", "-2.5"],
        ["'-2+3", "+4"],
        ["-", "1"],
        ["-1e3", "1"],
    ]


def test_parquet_gets_numbers_where_nothing_is_lost(label):
    text = "zip,n,x,y,note\n007,3,1.5,NA,=1\n010,,2,0.25,b\n"
    frame = polars.read_parquet(label(text, "out.parquet"))
    assert frame.rows() == [("007", 3, 1.5, None, "=1", 3.0), ("010", None, 2.0, 0.25, "b", 4.0)]


def test_parquet_keeps_its_types_and_a_long_table_its_order(label, monkeypatch):
    monkeypatch.setattr(sizes, "FEWEST_BLOCK_ROWS", 70_000)
    n_rows = 300_000
    frame = polars.DataFrame({"x": np.arange(n_rows, dtype="f4"), "n": np.ones(n_rows, "i2")})
    frame.write_parquet(saved := io.BytesIO(), row_group_size=10_000)
    expected = frame.with_columns(twice=2 * polars.col("x").cast(float))
    assert polars.read_parquet(label(saved.getvalue(), "out.parquet")).equals(expected)
    assert polars.read_csv(label(frame.write_csv()))["twice"].equals(expected["twice"])


def test_parquet_keeps_types_that_sql_lacks(label):
    kinds = [pyarrow.duration("us"), pyarrow.timestamp("ns", "Europe/Oslo"), pyarrow.uint8()]
    columns = {str(kind): pyarrow.array([1, None], kind) for kind in kinds}
    columns |= {"x": [1.5, 2.5], "X": pyarrow.array(["a", "b"]).dictionary_encode()}
    parquet.write_table(table := pyarrow.table(columns), saved := io.BytesIO())
    written = parquet.read_table(label(saved.getvalue(), "out.parquet"))
    assert written.equals(table.append_column("twice", [[3.0, 5.0]]))


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_wide_table_keeps_every_cell(label, name):
    X = np.random.default_rng(0).normal(size=(20, 100))
    frame = polars.DataFrame(X, schema=["x", *(f"m{j}" for j in range(99))], orient="row")
    frame[3, "m70"] = None
    written = getattr(polars, f"read_{name[4:]}")(label(frame.write_csv(), name))
    assert written.equals(frame.with_columns(twice=2 * polars.col("x")))


@given(st.lists(st.text("ab é,;\"'\n\r\t\\#", max_size=6), min_size=1, max_size=8))
def test_any_text_comes_back_as_it_was(label, texts):
    rows = [[f"a{text}", "1.5"] for text in texts]
    csv.writer(saved := io.StringIO()).writerows([["name", "x"], *[["b", "1.5"]] * 40, *rows])
    with label(saved.getvalue()).open(encoding="utf-8", newline="") as written:
        assert list(csv.reader(written))[41:] == [[*row, "3.0"] for row in rows]


def test_parquet_never_turns_two_spellings_into_one_number(label):
    text = "x,version,size,price,p\n1.5,1.10,1,1.50,1e-05\n2.5,1.2,2.5,2.25,3.0\n"
    frame = polars.read_parquet(
        label(text + "3.5,1.3,4,1.10,0.5\n" * 1000 + "1,1.1,1.0,,", "o.parquet")
    )
    assert frame.row(0) == (1.5, "1.10", "1", 1.5, 1e-5, 3.0)


def test_parquet_keeps_as_text_what_a_float_cannot_hold(label):
    text = "x,long,dose\n1.5,0.1234567890123456789,none\n2.5,0.1234567890123456788,2.5\n"
    frame = polars.read_parquet(label(text, "o.parquet"))
    assert frame.row(0) == (1.5, "0.1234567890123456789", "none", 3.0)


def test_a_frame_of_pandas_comes_back_with_its_index_names_and_types(label):
    frame = pandas.DataFrame({"x": [1.5, 2.5], "a  b": pandas.array([2**60 + 1, None], "Int64")})
    frame = frame.assign(wait=pandas.Timedelta("1h")).set_axis(pandas.Index([7, 3], name="who"))
    written = pandas.read_parquet(label(frame.to_parquet(), "o.parquet"))
    pandas.testing.assert_frame_equal(written, frame.assign(twice=2 * frame.x))
    assert "1:00:00" in label(frame.to_parquet()).read_text()
