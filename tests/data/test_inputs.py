"""The input pipeline: extras, vectors, categories and the matching of columns."""

import pickle
import subprocess
import sys
from dataclasses import replace

import array_api_strict as xp
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import mixtura
from mixtura.data import opening
from mixtura.data.block import Block, join
from mixtura.data.columns import UNSEEN
from mixtura.data.device import to_host
from mixtura.data.errors import RowError
from mixtura.data.inputs import Columns, Reader
from mixtura.data.sources.mapped import MappedSource
from mixtura.data.sources.on_device import DeviceSource

NAN = np.nan
READER = Reader("Model", vector=True, categories=True)


@pytest.fixture(autouse=True)
def _small_blocks_on_threads(monkeypatch):
    monkeypatch.setattr(opening, "_SMALL_CELLS", 0)
    monkeypatch.setattr(MappedSource, "block_cells", 6_000)
    monkeypatch.setattr(DeviceSource, "block_cells", 60_000)
    with dask.config.set(scheduler="threads"):
        yield


@pytest.fixture(params=["memory", "memmap", "dask", "device"])
def move(request, tmp_path):
    def mapped(array):
        np.save(path := tmp_path / f"{array.shape}.npy", array)
        return np.load(path, mmap_mode="r")

    return {
        "memory": np.asarray,
        "memmap": mapped,
        "dask": lambda array: da.from_array(array, chunks=(9_000 * array.ndim, 1, 1)[: array.ndim]),
        "device": lambda array: xp.asarray(array, device=xp.Device("device1")),
    }[request.param]


def whole(source):
    return source.reduce(lambda block: block, join, 1)


def negative_offsets(block):
    for row in np.flatnonzero(block.extras["offset"] < 0).tolist():
        raise RowError("The error of ", row, " is negative.")


def first_plus_offsets(block):
    return block.values[:, 0] + block.extras["offset"]


def on_host(answers):
    return answers.compute() if dask.is_dask_collection(answers) else to_host(answers)


@pytest.mark.parametrize("n_rows", [500, 80_000])
def test_extras_stay_with_their_rows(move, untidy, n_rows):
    X, weights = untidy[0][:n_rows], untidy[1][:n_rows]
    extras = {"outer": move(X[:, :, None] * X[:, None, :]), "twice": 2 * weights, "three": 3}
    training = READER.training(move(X), move(weights), {**extras, "absent": None})
    assert training.n_given == n_rows
    assert training.rows.n_rows == np.sum((weights > 0) & ~np.isnan(X).all(axis=1))
    sample = pickle.loads(pickle.dumps(training.rows.sample(100, 1)))
    for rows in whole(training.rows), sample, sample[::3]:
        assert rows.extras.keys() == extras.keys()
        outer = rows.values[:, :, None] * rows.values[:, None, :]
        np.testing.assert_array_equal(rows.extras["outer"], outer)
        np.testing.assert_array_equal(rows.extras["twice"], 2 * rows.weights)
        np.testing.assert_array_equal(rows.extras["three"], np.full(rows.n_rows, 3))
    assert whole(training.counted()).extras.keys() == extras.keys()


def test_a_models_own_check_names_the_first_bad_row(move):
    x, errors = np.arange(70_000.0), np.ones(70_000)
    reader = replace(READER, check=negative_offsets)
    found = reader.for_each_row(first_plus_offsets, move(x[:, None]), {"offset": move(errors)})
    np.testing.assert_array_equal(on_host(found), x + 1)

    errors[[65_000, 65_001]] = -1
    given = {"X": move(x[:, None]), "extras": {"offset": errors}}
    with pytest.raises(RowError, match=r"of row 65000 \(counting from 0\) is negative") as fitted:
        reader.training(**given)
    with pytest.raises(RowError) as answered:
        on_host(reader.for_each_row(first_plus_offsets, **given))
    assert fitted.value.row == answered.value.row == 65_000


def test_a_vector_is_one_column_only_where_that_is_allowed(move):
    assert READER.checked(move(np.arange(5.0)))[1] == Columns(1)
    with pytest.raises(ValueError, match="Expected 2D array"):
        Reader("Model").checked(move(np.arange(5.0)))


def test_an_extra_of_another_length_is_refused(move):
    with pytest.raises(ValueError, match=r"offsets have shape \(4, 2\) but the data has 5 rows"):
        READER.checked(move(np.ones((5, 2))), None, {"offset": np.ones((4, 2))})


def test_a_scan_takes_extras_by_name_and_locates_a_bad_row(tmp_path):
    (path := tmp_path / "stars.csv").write_text("x,y,a,b\n1.5,2.5,0.1,0.2\n3.5,4.5,-0.3,0.4\n")
    with mixtura.scan(path) as scan:
        source, columns = READER.checked(scan, None, {"offset": ["b", "a"], "df": 4})
        assert columns.names == ("x", "y")
        assert whole(source).extras["offset"].tolist() == [[0.2, 0.1], [0.4, -0.3]]
        assert source.sample(2, 0).extras["df"].tolist() == [4, 4]
        with pytest.raises(RowError, match=r"row 1 .* That is line 3 of .*stars.csv"):
            replace(READER, check=negative_offsets).training(scan, None, {"offset": "a"})


def frame(library, **columns):
    if library == "polars":
        return pl.DataFrame(columns).with_columns(pl.col("kind").cast(pl.Categorical))
    table = pd.DataFrame(columns).astype({"kind": "category"})
    if library == "pandas":
        return table
    return dd.from_pandas(table.astype({"wild": "boolean"}), npartitions=2)


@pytest.mark.parametrize("library", ["pandas", "polars", "dask"])
def test_categories_become_codes(library):
    text, kind, wild = ["oak", None, "ash", "oak"], ["z", "y", None, "x"], [True, None, False, True]
    X = frame(library, size=[1.5, None, 2.5, 4.0], text=text, kind=kind, wild=wild)
    source, columns = READER.checked(X)
    assert columns.levels == {1: ("ash", "oak"), 2: ("x", "y", "z"), 3: (False, True)}
    expected = [[1.5, 1, 2, 1], [NAN, NAN, 1, NAN], [2.5, 0, NAN, 0], [4, 1, 0, 1]]
    np.testing.assert_array_equal(whole(source).values, expected)
    assert columns.select([3, 0]) == Columns(2, ("wild", "size"), {0: (False, True)})

    fitted = replace(READER, columns=columns)
    new = frame(library, size=[1, 2], text=["oak", "elm"], kind=["w", "z"], wild=[True, True])
    found = on_host(fitted.for_each_row(lambda block: block.values, new))
    np.testing.assert_array_equal(found, [[1, 1, UNSEEN, 1], [2, UNSEEN, 2, 1]])
    with pytest.raises(ValueError, match="give a data frame"):
        fitted.checked(np.zeros((2, 4)))
    with pytest.raises(ValueError, match="Column 'text'"):
        Reader("Model").checked(X)


def test_pandas_columns_of_other_kinds():
    X = pd.DataFrame({"n": pd.array([1, None, 3], "Int64"), "o": np.array([1.5, None, 2], object)})
    X = X.assign(grade=pd.Categorical([30, 10, 30], [30, 20, 10]), bin=pd.cut([1, 5, 1], [0, 2, 9]))
    rows, columns = READER.checked(X)
    assert columns.levels == {2: (10, 30), 3: ("(0, 2]", "(2, 9]")}
    np.testing.assert_array_equal(rows.values, [[1, 1.5, 1, 0], [NAN, NAN, 0, 1], [3, 2, 1, 0]])
    np.testing.assert_array_equal(READER.checked(X[["n"]])[0].values, [[1], [NAN], [3]])
    with pytest.raises(ValueError, match="Column 'day' is not all numbers"):
        READER.checked(X.assign(day=pd.Timestamp("2020-01-01")))


def test_input_must_have_the_columns_of_the_fit():
    reader = Reader("Model", Columns(2, ("a", "b")))
    with pytest.raises(ValueError, match="must be in the same order"):
        reader.checked(pd.DataFrame({"b": [1], "a": [2]}))
    with pytest.raises(ValueError, match="X has 3 features, but Model is expecting 2"):
        reader.checked(np.ones((1, 3)))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert reader.checked([[1, 2]])[1] is reader.columns


def test_the_commands_input_loads_no_scikit_learn(examples):
    code = f"""
import sys, numpy as np, mixtura
from mixtura.data.inputs import Reader
from mixtura.data.named import NamedColumns
scan = mixtura.scan({str(examples / "faithful.csv")!r})
for X in scan, np.eye(2), NamedColumns(np.eye(1), ["a"]):
    Reader("Model").training(X)
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_block_keeps_its_extras_when_changed():
    rows = Block(np.eye(3), None, False, {"label": np.arange(3)})
    changed = rows.with_values(np.ones((3, 1))).with_weights(np.ones(3))
    assert join(changed, changed[[2]]).extras["label"].tolist() == [0, 1, 2, 2]


@pytest.mark.parametrize("short", [{"weights": np.ones(2)}, {"extras": {"label": np.ones(2)}}])
def test_a_block_refuses_arrays_that_a_kernel_would_read_past(short):
    with pytest.raises(ValueError, match="3 rows cannot have 2"):
        Block(np.eye(3), **short)
