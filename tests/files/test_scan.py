import gzip
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array
import numpy as np
import polars
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom, norm, poisson

from mixtura import GaussianMixture, NonparametricMixture, scan
from mixtura.files import sizes
from mixtura.files.read.text_table import TextTable
from mixtura.mixing.compress import streams


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A scratch folder, in which a few thousand rows count as a large file."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    for name in ("HELD_CELLS", "BLOCK_CELLS", "WRITTEN_CELLS"):
        monkeypatch.setattr(sizes, name, 2**15)
    monkeypatch.setattr(sizes, "COPIED_BYTES", 2**19)  # some parts are copied and some are not
    monkeypatch.setattr(streams, "_MERGED_ROWS", 2000)


def write_parts(frame, suffix, n_parts=3):
    ends = np.linspace(0, len(frame), n_parts + 1).astype(int)
    for number in range(n_parts):
        part = frame[ends[number] : ends[number + 1]]
        getattr(part, f"write_{suffix}")(f"part-{number}.{suffix}")
    return f"part-*.{suffix}"


def cells(n_rows):
    """Two large clusters, one after the other, and ten rows of a third in between."""
    X = np.random.default_rng(0).normal(size=(n_rows, 2))
    X[n_rows // 2 :, 0] += 6
    X[n_rows // 2 : n_rows // 2 + 10] += [-3, 12]
    return polars.DataFrame(X, schema=["a", "b"], orient="row")


def effects(n_rows=60_000):
    random = np.random.default_rng(1)
    theta, se = random.choice([0.0, 3.0], n_rows, p=[0.8, 0.2]), random.uniform(0.5, 2, n_rows)
    theta[n_rows // 2 :][:10] = 30
    rate, trials = random.choice([0.1, 0.6], n_rows), random.integers(5, 400, n_rows)
    columns = {
        "z": theta + random.normal(size=n_rows),
        "x": theta + se * random.normal(size=n_rows),
    }
    columns |= {"deaths": random.poisson(20 * rate * se), "hits": random.binomial(trials, rate)}
    return polars.DataFrame(columns | {"se": se, "n": trials, "w": random.integers(3, size=n_rows)})


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_ten_rows_in_a_sorted_file_are_found_and_labelled(suffix):
    frame = cells(200_000).with_row_index("id")
    rows = scan(write_parts(frame, suffix))
    model, X = GaussianMixture(random_state=0).fit(rows), frame.drop("id")
    assert not rows.is_held
    assert list(model.feature_names_in_) == ["a", "b"]
    assert_allclose(model.weights_ * 200_000, [100_000, 100_000, 10], rtol=0.01)
    in_memory = GaussianMixture(random_state=0).fit(X)
    assert model.log_likelihood_ == pytest.approx(in_memory.log_likelihood_, abs=0.02)

    model.label(rows, f"out.{suffix}")
    written = getattr(polars, f"read_{suffix}")(f"out.{suffix}")
    assert_array_equal(written[frame.columns], frame)
    assert_array_equal(written["component"], model.predict(X))
    assert_array_equal(model.predict(rows), model.predict(X))
    assert_array_equal(np.flatnonzero(written["cluster"] == 2), 100_000 + np.arange(10))


def test_text_is_parsed_once_and_scratch_files_go_with_the_scan(monkeypatch):
    readings, blocks = [], TextTable.map
    monkeypatch.setattr(TextTable, "map", lambda *call: readings.append(1) or blocks(*call))
    with scan(write_parts(cells(100_000), "csv"), ["a", "b"]) as rows:
        assert GaussianMixture(3).fit(rows).n_passes_ > 1
        assert len(readings) == 3
        assert list(Path("scratch").iterdir())
    assert not list(Path("scratch").iterdir())
    with pytest.raises(ValueError, match="is closed"):
        GaussianMixture(3).fit(rows)


def test_weights_and_empty_cells_count_as_in_memory():
    random, X = np.random.default_rng(0), cells(90_000).to_numpy(writable=True)
    X[random.random(X.shape) < 0.05] = np.nan
    weights = random.integers(4, size=len(X))
    frame = polars.DataFrame({"a": X[:, 0], "b": X[:, 1], "w": weights}, nan_to_null=True)
    rows = scan(write_parts(frame, "parquet"), weight="w")
    model = GaussianMixture(2, means_init=[[0, 0], [6, 0]]).fit(rows)
    in_memory = GaussianMixture(2, means_init=[[0, 0], [6, 0]]).fit(X, sample_weight=weights)
    assert model.n_rows_ == in_memory.n_rows_
    assert model.log_likelihood_ == pytest.approx(in_memory.log_likelihood_, abs=0.02)


@pytest.mark.parametrize(
    ("family", "column", "roles", "density"),
    [
        ("normal", "z", {}, lambda x, theta: norm.pdf(x, theta)),
        ("normal", "x", {"scale": "se", "weight": "w"}, norm.pdf),
        ("poisson", "deaths", {"exposure": "se"}, lambda x, theta, e: poisson.pmf(x, theta * e)),
        ("binomial", "hits", {"trials": "n"}, lambda x, theta, n: binom.pmf(x, n, theta)),
    ],
)
@pytest.mark.parametrize("method", ["npmle", "measure"])
def test_a_mixing_distribution_is_that_of_the_rows(family, column, roles, density, method):
    frame = effects()
    rows = scan(write_parts(frame, "parquet"), column, **roles)
    model = NonparametricMixture(family, method=method).fit(rows)
    known = {role: frame[name].to_numpy() for role, name in roles.items()}
    x, weights = frame[column].to_numpy(), known.pop("weight", np.ones(len(frame)))
    in_memory = NonparametricMixture(family, method=method).fit(x, None, weights, **known)

    table = density(x, model.support_[:, None], *known.values())
    truth = weights @ np.log(model.weights_ @ table)
    assert model.converged_
    assert (model.n_rows_, model.total_weight_) == (len(x), weights.sum())
    assert model.log_likelihood_ == pytest.approx(truth, abs=1e-4)
    assert model.score(rows) == pytest.approx(truth / weights.sum())
    margin = 0.002 if method == "npmle" else 3
    assert model.log_likelihood_ == pytest.approx(in_memory.log_likelihood_, abs=margin)
    if family == "normal":
        far = model.weights_[model.support_ > 20].sum() * weights.sum()
        assert far == pytest.approx(weights[x > 20].sum(), rel=0.01)


def test_posteriors_are_written_as_in_memory():
    frame = effects()
    rows = scan(write_parts(frame, "csv"), ["x", "se"])
    model = NonparametricMixture(null=0.0).fit(rows, scale="se", sample_weight="w")
    model.label(rows.with_roles(weight="w"), "out.csv.gz", scale="se", threshold=1.0)
    written = polars.read_csv(gzip.decompress(Path("out.csv.gz").read_bytes()))
    expected = model.posterior(frame["x"], sample_weight=frame["w"], scale=frame["se"])
    assert_allclose(written["posterior_mean"], expected.mean, atol=1e-5)
    assert_allclose(written["prob_above"], expected.prob_above(1.0), atol=1e-3)
    assert_allclose(written["svalue"], expected.svalue, atol=1e-3)
    assert_array_equal(model.posterior(rows, scale="se").mean, expected.mean)
    assert len(model.plot(rows, scale="se").axes) == 6


def test_a_mapped_array_gives_the_same_mixing_distribution():
    x = np.random.default_rng(0).normal(size=2**22 + 1).astype(np.float32)
    x[2**21 :][:10] += 20
    np.save("x.npy", x)
    mapped = np.load("x.npy", mmap_mode="r+")
    model = NonparametricMixture().fit(mapped)
    assert model.weights_[model.support_ > 10].sum() * len(x) == pytest.approx(10, rel=0.01)
    in_memory = NonparametricMixture().fit(x)
    assert model.log_likelihood_ == pytest.approx(in_memory.log_likelihood_, abs=0.05)
    mapped[3_000_000] = np.nan
    with pytest.raises(ValueError, match=r"row 3000000 .*missing"):
        NonparametricMixture().fit(mapped)


def test_mapped_arrays_are_labelled():
    frame = effects(40_000)
    np.save("x.npy", X := frame["x", "se"].to_numpy())
    mapped = np.load("x.npy", mmap_mode="r")
    (clusters := GaussianMixture(2).fit(X)).label(mapped, "clusters.csv")
    assert_array_equal(polars.read_csv("clusters.csv")["component"], clusters.predict(X))
    model = NonparametricMixture().fit(X[:, 0], scale=X[:, 1])
    model.label(mapped[:, 0], "effects.parquet", scale=mapped[:, 1], smooth=False)
    written = polars.read_parquet("effects.parquet")
    assert_array_equal(written["x", "scale"], X)
    assert_allclose(written["posterior_mean"], model.posterior(X[:, 0], False, scale=X[:, 1]).mean)


def test_a_dask_array_is_fitted_in_blocks_and_predicted_lazily():
    frame = effects()
    x, z, se = (frame[name].to_numpy() for name in ("x", "z", "se"))
    lazy = [dask.array.from_array(column, ((25_000, 0, 35_000),)) for column in (x, z, se)]
    expected = NonparametricMixture().fit(x, scale=se).log_likelihood_
    found = NonparametricMixture().fit(lazy[0], scale=lazy[2]).log_likelihood_
    assert found == pytest.approx(expected, abs=0.002)
    model = NonparametricMixture().fit(lazy[1])
    assert_array_equal(model.predict(lazy[1]).compute(), model.predict(z))
    assert_allclose(model.predict_proba(lazy[1]).compute(), model.predict_proba(z), atol=1e-12)


def cut(length):
    return lambda path: path.write_bytes(path.read_bytes()[:length])


def scramble(path):
    content = path.read_bytes()
    path.write_bytes(content[:4] + b"\x15" + b"\xff" * 2000 + content[2005:])


def rewrite(change):
    def damage(path):
        suffix = path.suffix[1:]
        getattr(change(getattr(polars, f"read_{suffix}")(path)), f"write_{suffix}")(path)

    return damage


@pytest.mark.parametrize(
    ("suffix", "damage", "cause"),
    [
        ("parquet", cut(-100), "cannot be read"),
        ("parquet", cut(0), "no rows"),
        ("parquet", scramble, "cannot be read"),
        ("parquet", rewrite(lambda frame: frame.drop("b")), "lacks the column 'b'"),
        ("parquet", rewrite(lambda frame: frame.with_columns(c=1.5)), "adds 'c'"),
        ("parquet", rewrite(lambda frame: frame.with_columns(b=True)), "bool"),
        ("csv", cut(-3), "truncated"),
        ("csv", rewrite(lambda frame: frame["b", "a"]), "another order"),
        ("csv", lambda path: path.write_text(path.read_text() + "1.5\n"), "Line 20002"),
        ("csv", lambda path: path.write_text(path.read_text() + "1.5,x\n"), "line 20002.*'x'"),
        ("csv", lambda path: path.write_bytes(path.read_bytes() + b"1.5,\xff\n"), "UTF-8"),
        ("csv", lambda path: path.write_bytes(gzip.compress(path.read_bytes())[:-9]), "truncated"),
        ("csv", lambda path: path.write_text("a;b\n1,5;2,25\n"), "decimal marks"),
    ],
)
def test_a_bad_part_is_named_and_nothing_is_fitted(suffix, damage, cause):
    pattern, model = write_parts(cells(60_000), suffix), GaussianMixture(2)
    damage(Path(f"part-1.{suffix}"))
    with pytest.raises(ValueError, match=cause) as error:
        model.fit(scan(pattern, ["a", "b"]))
    assert f"part-1.{suffix}" in str(error.value)
    assert not hasattr(model, "weights_")


@pytest.mark.parametrize("change", [Path.unlink, rewrite(lambda frame: frame[:-1])])
def test_a_part_that_changes_between_passes_is_an_error(change):
    rows = scan(write_parts(cells(90_000), "parquet"))
    assert rows.n_rows == 90_000
    change(Path("part-2.parquet"))
    with pytest.raises(ValueError, match=r"part-2\.parquet has changed"):
        GaussianMixture(2).fit(rows)


def test_a_late_untidy_line_loses_and_repeats_no_row():
    lines = [f"{n}.5,note\n" for n in range(600_000)]
    lines[590_000] = "590000.5\n"
    Path("late.csv").write_text("x,text\n" + "".join(lines))
    assert_array_equal(scan("late.csv", "x").whole().values[:, 0], np.arange(600_000) + 0.5)


def test_a_bad_value_is_located_and_missing_ones_are_skipped_on_request():
    frame = effects()
    frame.replace_column(1, frame["x"].scatter(range(20_001), None))
    frame[50_000, "se"] = -1.0
    pattern = write_parts(frame, "csv")
    with pytest.raises(ValueError, match=r"missing value.*line 2 of part-0\.csv"):
        NonparametricMixture().fit(scan(pattern, "x"))
    rows = scan(pattern, "x", skip_missing=True)
    with pytest.raises(ValueError, match=r"scale of row 29999 .*line 10002 of part-2\.csv"):
        NonparametricMixture().fit(rows, scale="se")
    NonparametricMixture().fit(rows).label(rows, "out.parquet")
    written = polars.read_parquet("out.parquet")
    assert written["posterior_mean"].is_null().equals(frame["x"].is_null())


def test_a_folder_may_hold_empty_parts_and_narrower_types():
    Path("table").mkdir()
    Path("table/_SUCCESS").touch()
    for number, column in enumerate([[1, 2], polars.Series([], dtype=float), [2.5, 9.5]]):
        polars.DataFrame({"x": column}).write_parquet(f"table/{number}.parquet")
    assert scan(["t*", "table/0.parquet"]).n_rows == 4
    rows = scan("table")
    model = NonparametricMixture().fit(rows)
    assert model.log_likelihood_ == NonparametricMixture().fit([1, 2, 2.5, 9.5]).log_likelihood_
    model.label(rows, "out.parquet")
    assert polars.read_parquet("out.parquet")["x"].to_list() == [1, 2, 2.5, 9.5]
    with pytest.raises(ValueError, match="one of the scanned files"):
        model.label(rows, "table/0.parquet")


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda: scan("nothing-*.csv"), "no such file"),
        (lambda: scan("part-*.csv", ["c"]), "no column 'c'"),
        (lambda: scan("part-*.csv", "a", scale=2.0), "not the name of a column"),
        (lambda: scan("part-*.csv", decimal="dot"), "not a decimal mark"),
        (lambda: scan(iter([])), "takes a path"),
        (lambda: NonparametricMixture().fit(iter([1.0, 2.0])), "only once.*scan"),
        (lambda: NonparametricMixture().fit(scan("part-*.csv")), "exactly one column"),
        (
            lambda: NonparametricMixture().fit(scan("part-*.csv", "a"), scale=[1]),
            "name one of their",
        ),
        (lambda: NonparametricMixture().fit(scan("part-*.csv", trials="b")), "not use trials"),
    ],
)
def test_misuse_is_refused_with_its_remedy(call, remedy):
    write_parts(cells(100), "csv")
    with pytest.raises(ValueError, match=remedy):
        call()


@pytest.mark.parametrize("pattern", ["t", "t/*", "t/**/*.parquet", "**/*.parquet"])
def test_only_live_files_are_read(pattern):
    for name in ("t/a.parquet", "t/b.parquet", "t/_temporary/0/c.parquet"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        polars.DataFrame({"x": [1.5, 2.5]}).write_parquet(name)
    Path("t/_SUCCESS").touch()
    assert scan(pattern).n_rows == 4
    assert scan(sorted(Path("t").iterdir())).n_rows == 4  # as a shell expands t/*
    Path("t/_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta"):
        scan(pattern)


def test_threads_may_label_one_scan():
    model = GaussianMixture(2).fit(frame := cells(20_000))
    rows = scan(write_parts(frame, "csv"))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: model.label(rows, f"out{n}.csv"), range(4)))
    assert len({Path(f"out{n}.csv").read_bytes() for n in range(4)}) == 1
    assert_array_equal(polars.read_csv("out0.csv")["component"], model.predict(frame))


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs the list of mappings")
def test_an_unpacked_array_is_not_left_mapped(tmp_path):
    with gzip.open("x.npy.gz", "wb", 1) as file:
        np.save(file, cells(50_000).to_numpy())
    with scan("x.npy.gz") as rows:
        pieces = rows.pieces()
        next(pieces)
        assert str(tmp_path) not in Path("/proc/self/maps").read_text()  # or Windows cannot delete


def test_a_pattern_loses_no_folder_for_its_name():
    for name in ("t/new/a.csv", "t/_old/a.csv"):
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text("x\n1.5\n2.5\n")
    assert scan("t/*/*.csv").n_rows == 4


def test_a_scan_takes_codes_for_missing_values():
    Path("t.csv").write_text("x,y\n1.5,ND\n-999.0,2.5\n3.5,4.5\n")
    values = scan("t.csv", missing=[-999, "ND"]).whole().values
    assert_array_equal(values, [[1.5, np.nan], [np.nan, 2.5], [3.5, 4.5]])


@pytest.mark.parametrize("in_files", [False, True])
def test_keys_that_only_the_folders_hold_are_said_to_be_left_out(in_files):
    for year in (2023, 2024):
        Path(f"t/year={year}").mkdir(parents=True)
        frame = polars.DataFrame({"x": [1.5], **({"year": [year]} if in_files else {})})
        frame.write_parquet(f"t/year={year}/part.parquet")
    note = "Folder names such as year=2023 do not become columns."
    assert (note in scan("t").table.remarks()) != in_files
