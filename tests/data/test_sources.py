"""What every kind of source has in common with rows in memory, and memory-mapped files."""

import re
import sys
import tracemalloc
from pathlib import Path

import array_api_strict as xp
import dask
import dask.array as da
import numpy as np
import pytest

from mixtura import GaussianMixture, Mixture
from mixtura.data import opening
from mixtura.data.block import Block
from mixtura.data.source import ExternalSource
from mixtura.data.sources.mapped import MappedSource
from mixtura.data.sources.on_device import DeviceSource
from mixtura.estimators import clusters


class Plain(ExternalSource):
    """A source that offers the interface and nothing more."""

    n_rows = n_columns = total_weight = map = sample = None

    def __init__(self, X, weights):
        rows = Block(X, weights)
        self.n_rows, self.n_columns, self.total_weight = *X.shape, rows.total_weight
        self.map, self.sample = rows.map, rows.sample


def mapped(path, array, mode="r"):
    np.save(path, array)
    return np.load(path, mmap_mode=mode)


@pytest.fixture
def _small_blocks(monkeypatch):
    monkeypatch.setattr(opening, "_SMALL_CELLS", 0)
    monkeypatch.setattr(MappedSource, "block_cells", 6_000)
    monkeypatch.setattr(DeviceSource, "block_cells", 60_000)


@pytest.fixture(params=["memmap", "dask", "device", "source"])
def moved(request, tmp_path, _small_blocks):
    """A function that gives the arguments of `fit` in another form."""

    def move(X, weights=None):
        if request.param == "source":
            return {"X": Plain(X, weights)}
        form = {
            "memmap": lambda array: mapped(tmp_path / f"{array.ndim}.npy", array),
            "dask": lambda array: da.from_array(array, chunks=21_000),
            "device": lambda array: xp.asarray(array, device=xp.Device("device1")),
        }[request.param]
        return {"X": form(X), "sample_weight": None if weights is None else form(weights)}

    with dask.config.set(scheduler="threads"):
        yield move


@pytest.mark.parametrize("unit", [1, 1e-3])
def test_missing_cells_and_weights_give_the_fit_in_memory(moved, untidy, unit):
    X, weights = untidy[0], untidy[1] * unit
    expected = GaussianMixture().fit(X, sample_weight=weights)
    found = GaussianMixture().fit(**moved(X, weights))
    assert found.n_rows_ == pytest.approx(expected.n_rows_)
    assert found.log_likelihood_ == pytest.approx(expected.log_likelihood_, abs=0.01 * unit)
    np.testing.assert_allclose(found.means_, expected.means_, atol=1e-3)
    assert found.bic(**moved(X, weights)) == pytest.approx(found.bic(X, weights), rel=1e-12)


def test_a_mixture_finds_the_clusters_that_it_finds_in_memory(moved, untidy):
    expected = Mixture().fit(untidy[0], sample_weight=untidy[1])
    found = Mixture().fit(**moved(*untidy))
    assert found.n_clusters_ == expected.n_clusters_ == 3
    assert np.mean(found.labels_ == expected.labels_) > 0.999
    assert found.score(**moved(*untidy)) == pytest.approx(
        expected.score(untidy[0], None, untidy[1]), abs=1e-3
    )
    assert len(found.plot(**moved(*untidy), kind="pairs").axes) == 3


def test_a_few_weighted_rows_among_many_are_all_used(moved, problem):
    weights = np.zeros(len(problem.X))
    weights[[*range(500, 700), *range(70_000, 70_100)]] = 1
    expected = GaussianMixture().fit(problem.X[weights > 0])
    found = GaussianMixture().fit(**moved(problem.X, weights))
    assert found.log_likelihood_ == pytest.approx(expected.log_likelihood_, rel=1e-12)


def test_errors_and_steps_match_those_in_memory(moved, problem):
    X = problem.X[:, :1]
    model = GaussianMixture(2).fit(X)
    errors = model.standard_errors(**moved(X))
    np.testing.assert_allclose(errors.means, model.standard_errors(X).means, rtol=1e-5)
    assert model.step_analysis(**moved(X)).tau == pytest.approx(model.step_analysis(X).tau, 1e-4)


@pytest.mark.parametrize(
    ("cells", "value", "weight"),
    [
        (np.s_[50_000:, 1], -np.inf, 1),
        (np.s_[70_001, 2], 1e200, 1),
        (np.s_[:, 1], np.nan, 1),
        (np.s_[:, 2], 1e-120, 1),
        (np.s_[0, 0], 0, -1),
        (np.s_[0, 0], 0, np.nan),
        (np.s_[0, 0], 0, 0),
    ],
)
def test_bad_cells_are_refused_in_the_same_words(moved, problem, cells, value, weight):
    X, weights = problem.X.copy(), np.full(len(problem.X), float(weight != 0))
    X[cells], weights[60_000:] = value, weight
    with pytest.raises(ValueError, match=";") as expected:
        GaussianMixture().fit(X, sample_weight=weights)
    with pytest.raises(ValueError, match=";") as found:
        GaussianMixture().fit(**moved(X, weights))
    assert str(found.value) == str(expected.value)


def test_a_picture_thins_the_bulk_and_keeps_the_small_cluster(moved, problem, monkeypatch):
    monkeypatch.setattr(clusters, "_PLOTTED_CELLS", 18_000)
    scene = clusters.scene(
        GaussianMixture(3).fit(problem.X)._current(), moved(problem.X)["X"], None
    )
    assert len(scene.values) < 6_000
    assert np.bincount(scene.labels).min() == 10
    assert scene.weights.sum() == pytest.approx(len(problem.X), rel=0.02)


@pytest.mark.parametrize("method", ["fit", "predict", "score"])
def test_an_iterator_is_refused_unread(method):
    model = GaussianMixture.from_parameters([1], [0], [1])
    blocks = (np.ones((5, 1)) for _ in range(3))
    with pytest.raises(ValueError, match=r"read only once.*scan\(path\)"):
        getattr(model, method)(blocks)
    assert len(list(blocks)) == 3


@pytest.mark.usefixtures("_small_blocks")
@pytest.mark.parametrize("layout", [np.asfortranarray, lambda X: (100 * X).astype(">i4")])
def test_a_mapped_file_of_any_layout_is_labelled_alike(tmp_path, problem, layout):
    X = layout(problem.X)
    model = GaussianMixture(2).fit(X[::40])
    for part in np.s_[:], np.s_[:5000:-3]:
        found = model.predict_proba(mapped(tmp_path / "X.npy", X)[part])
        np.testing.assert_allclose(found, model.predict_proba(X[part]), atol=1e-12)


@pytest.mark.usefixtures("_small_blocks")
@pytest.mark.parametrize("mode", ["c", "r+"])
def test_unsaved_changes_to_a_mapped_file_are_fitted_and_kept(tmp_path, problem, mode):
    X = mapped(tmp_path / "X.npy", problem.X, mode)
    X += 100
    np.testing.assert_allclose(GaussianMixture(1).fit(X).means_[0], problem.X.mean(axis=0) + 100)
    np.testing.assert_array_equal(X, problem.X + 100)


@pytest.mark.usefixtures("_small_blocks")
def test_a_mapped_file_is_never_copied_whole(tmp_path, untidy, monkeypatch):
    monkeypatch.setattr(MappedSource, "block_cells", 60_000)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # so that the peak does not depend on timing

    def peak(copies):
        X = mapped(tmp_path / f"X{copies}.npy", np.tile(untidy[0], (copies, 1)).astype(np.float32))
        weights = mapped(tmp_path / f"w{copies}.npy", np.tile(untidy[1], copies).astype(np.float32))
        tracemalloc.start()
        GaussianMixture(1).fit(X, sample_weight=weights).score(X, sample_weight=weights)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    small, large = peak(3), peak(9)
    assert large - small < 6 * len(untidy[0])  # under a byte for each further row


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_pass_gives_a_mapped_files_pages_back(tmp_path):
    def resident():
        status = Path("/proc/self/status").read_text()
        return sum(map(int, re.findall(r"Rss(?:File|Shmem):\s+(\d+) kB", status))) * 1024

    X = mapped(tmp_path / "X.npy", np.zeros((2**22, 2)))
    model = GaussianMixture.from_parameters([1], [[0, 0]], [np.eye(2)])
    model.score(np.zeros((1, 2)))
    before = resident()
    assert model.score(X) == pytest.approx(-np.log(2 * np.pi))
    assert resident() - before < X.nbytes / 4
