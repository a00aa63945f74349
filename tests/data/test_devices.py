"""On array-api-strict's second device, which refuses to convert to NumPy unless told to."""

import array_api_strict as xp
import numpy as np
import pytest

from benchmarks.problems import kept
from mixtura import GaussianMixture
from mixtura.data.device import DeviceBlock, to_host
from mixtura.data.sources.on_device import DeviceSource
from mixtura.finite import passes, products
from mixtura.finite.model import Model
from tests import reference

DEVICE = xp.Device("device1")


def on_device(array):
    return xp.asarray(array, device=DEVICE)


@pytest.fixture(autouse=True)
def _several_blocks_and_tiles(monkeypatch):
    monkeypatch.setattr(DeviceSource, "block_cells", 100_000)
    monkeypatch.setattr(products, "DEVICE_CELLS", 2**16)


@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize("missing", [0, 0.3])
def test_the_pass_matches_the_reference(diagonal, missing, monkeypatch):
    monkeypatch.setattr(products, "DEVICE_CELLS", 1000)
    random = np.random.default_rng(0)
    model, weights = reference.random_model(random, 3, 4, diagonal), random.uniform(0, 2, 300)
    X = np.where(random.random((300, 4)) < missing, np.nan, random.normal(size=(300, 4)))
    rows = DeviceBlock(on_device(X), on_device(weights), incomplete=missing > 0)

    log_likelihood, table = passes._block_sums(model, rows)[:2]
    counts, firsts, seconds = reference.moments(model, X, weights)
    seconds = np.einsum("kii->ki", seconds) if diagonal else seconds
    assert log_likelihood == pytest.approx(weights @ reference.log_densities(model, X))
    np.testing.assert_allclose(table, Model.of(counts, firsts, seconds).table, atol=1e-9)
    shares = to_host(passes.responsibilities(model, rows))
    np.testing.assert_allclose(shares, reference.responsibilities(model, X), atol=1e-12)


@pytest.mark.parametrize(
    "method", ["predict", "predict_cluster", "predict_proba", "score_samples", "pdf", "impute"]
)
def test_answers_come_back_on_the_device(untidy, method):
    X = untidy[0].astype(np.float32)
    answer = getattr(GaussianMixture(2).fit(X[::40]), method)
    found = answer(on_device(X))
    assert found.device == DEVICE
    np.testing.assert_allclose(to_host(found), answer(X), rtol=1e-9, atol=1e-12)


def test_a_fit_takes_only_samples_off_the_device(problem, monkeypatch):
    X = np.tile(np.c_[problem.X, np.ones(len(problem.X))], (4, 1))  # one column to set aside
    copied, from_dlpack = [], np.from_dlpack

    def counting(array, **options):
        copied.append(array.size)
        return from_dlpack(array, **options)

    monkeypatch.setattr(np, "from_dlpack", counting)
    with pytest.warns(UserWarning, match="constant"):
        expected, found = GaussianMixture().fit(X), GaussianMixture().fit(on_device(X))
    assert found.log_likelihood_ == pytest.approx(expected.log_likelihood_, abs=0.01)
    assert kept(found.predict(X[: len(problem.X)]), problem) == [True]
    assert 0 < sum(copied) < X.size / 4


def test_a_row_too_far_to_square_still_gets_probabilities():
    model = GaussianMixture.from_parameters([0.5, 0.5], [0, 1], [1e-200, 1e-200])
    with np.errstate(over="ignore"):
        assert to_host(model.predict_proba(on_device([[1e99]]))).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("X", "words"),
    [
        (xp.ones(5), "Expected 2D array"),
        (xp.ones((0, 2)), "no rows"),
        (xp.ones((5, 2), dtype=xp.complex128), "real numbers"),
    ],
)
def test_unfit_arrays_are_refused(X, words):
    model = GaussianMixture.from_parameters([1], [[0, 0]], [np.eye(2)])
    for method in model.predict, GaussianMixture().fit:
        with pytest.raises(ValueError, match=words):
            method(X)


def test_a_device_without_float64_is_fitted_through_the_host(untidy):
    X, weights = untidy[0].astype(np.float32), untidy[1]
    narrow = xp.asarray(X, device=xp.Device("no_float64"))
    model = GaussianMixture(2).fit(narrow, sample_weight=weights)
    expected = GaussianMixture(2).fit(X, sample_weight=weights)
    assert model.log_likelihood_ == pytest.approx(expected.log_likelihood_, abs=0.01)
    for answer in model.predict, model.score_samples:
        assert answer(narrow).device == narrow.device
        np.testing.assert_allclose(to_host(answer(narrow)), answer(X), rtol=1e-6)


@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_real_libraries_on_the_cpu(problem, library, dtype):
    arrays = pytest.importorskip(library)
    X = arrays.asarray(problem.X.astype(np.float32), dtype=getattr(arrays, dtype))
    weights = arrays.asarray(np.arange(len(X)) % 3)
    plain = to_host(arrays.asarray(X, dtype=arrays.float32))
    model = GaussianMixture(2).fit(X, sample_weight=weights)
    expected = GaussianMixture(2).fit(plain, sample_weight=weights)
    assert model.log_likelihood_ == pytest.approx(expected.log_likelihood_, abs=0.01)
    assert type(model.predict(X)) is type(X)
    np.testing.assert_array_equal(to_host(model.predict(X)), model.predict(plain))
