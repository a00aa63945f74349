"""On a real cluster: two worker processes on loopback."""

import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import wait

from benchmarks.dask_pass import cluster
from benchmarks.problems import kept
from mixtura import GaussianMixture, NonparametricMixture
from mixtura.data import progress
from mixtura.data.inputs import Reader
from mixtura.data.sources import dask_chunks

pytestmark = pytest.mark.filterwarnings("ignore:Sending large graph")

UNEVEN = (0, 30_000, 1, 0, 9, 45_000, 5_000, 0)


@pytest.fixture(scope="module")
def client():
    with cluster(2) as client:
        yield client


def chunked(X):
    return da.from_array(X, chunks=(UNEVEN, *[2] * (X.ndim - 1)))


def assert_same_fit(found, expected):
    assert found.log_likelihood_ == pytest.approx(expected.log_likelihood_, abs=0.01)
    assert found.n_rows_ == expected.n_rows_
    np.testing.assert_allclose(found.means_, expected.means_, atol=1e-3)


def test_uneven_and_empty_chunks_give_the_fit_in_memory(client, problem):
    model = GaussianMixture().fit(chunked(problem.X))
    assert_same_fit(model, GaussianMixture().fit(problem.X))
    assert kept(model.predict(problem.X), problem) == [True]


def test_frames_with_missing_cells_weights_and_unknown_lengths(client, untidy):
    frame = pd.DataFrame(untidy[0], columns=list("abc")).astype({"b": "Float64"})
    frame = frame.assign(weight=untidy[1], place=range(len(frame)))
    frames = [frame, dd.from_pandas(frame, npartitions=8)]
    frames = [part[(part.place < 19_000) | (part.place > 31_000)] for part in frames]
    expected, found = (
        GaussianMixture().fit(part[list("abc")], sample_weight=part.weight) for part in frames
    )
    assert_same_fit(found, expected)
    assert list(found.feature_names_in_) == list("abc")
    labelled = frames[1].assign(label=found.predict(frames[1][list("abc")])).compute()
    np.testing.assert_array_equal(labelled.label, found.predict(frames[0][list("abc")]))
    with pytest.raises(ValueError, match="are not those of the fit"):
        found.predict(frames[1][list("acb")])


def test_rows_that_the_cluster_has_no_room_for_are_read_anew(client, problem, monkeypatch):
    monkeypatch.setattr(dask_chunks, "_KEPT_SHARE", 0)
    X = problem.X.astype(np.float32)
    assert_same_fit(GaussianMixture(3).fit(chunked(X)), GaussianMixture(3).fit(X))


def test_only_a_bounded_number_of_bytes_leaves_the_workers(client):
    def bytes_sent():
        return sum(
            client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    X = da.random.default_rng(0).normal(size=(4_000_000, 2), chunks=(500_000, 2)).persist()
    wait(X)
    before = bytes_sent()
    GaussianMixture(1).fit(X)
    assert 0 < bytes_sent() - before < X.nbytes / 20


def test_a_fit_survives_the_death_of_a_worker(client, problem):
    options = {"means_init": problem.X[[0, -1]], "step": 1.0, "tol": 0, "max_iter": 6}
    victims = []

    def kill_a_worker(stage):
        if stage == "Converging" and not victims:
            holdings = client.has_what()
            victims.append(client.run(os.getpid)[max(holdings, key=lambda w: len(holdings[w]))])
            os.kill(victims[0], signal.SIGKILL)

    with pytest.warns(UserWarning, match="did not converge"):
        expected = GaussianMixture(**options).fit(problem.X)
    with pytest.warns(UserWarning, match="did not converge"), progress.listening(kill_a_worker):
        found = GaussianMixture(**options).fit(chunked(problem.X))
    client.wait_for_workers(2)
    assert victims[0] not in client.run(os.getpid).values()
    assert_same_fit(found, expected)


@pytest.mark.parametrize("own_scales", [False, True])
def test_a_mixing_distribution_is_that_in_memory(client, own_scales):
    random = np.random.default_rng(0)
    scales = random.choice([0.5, 1.0, 2.0], sum(UNEVEN)) if own_scales else 1.0
    x = random.choice([0.0, 4.0], sum(UNEVEN)) + scales * random.normal(size=sum(UNEVEN))
    x[40_000:40_010] += 50
    expected = NonparametricMixture().fit(x, scale=scales)
    spread = da.from_array(scales, chunks=25_000) if own_scales else scales
    found = NonparametricMixture().fit(chunked(x), scale=spread)
    assert found.log_likelihood_ == pytest.approx(expected.log_likelihood_, abs=0.01)
    assert found.weights_[found.support_ > 30].sum() * len(x) == pytest.approx(10, abs=0.01)
    if not own_scales:
        np.testing.assert_array_equal(found.predict(chunked(x)).compute(), found.predict(x))


@pytest.fixture
def local():
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        yield


@pytest.fixture(scope="module")
def model(problem):
    return GaussianMixture(2).fit(problem.X[::40])


@pytest.mark.parametrize(
    "method", ["predict", "predict_cluster", "predict_proba", "score_samples", "pdf", "impute"]
)
def test_answers_for_each_row_are_lazy(local, model, untidy, method):
    def refuse(*graph, **options):
        raise AssertionError("Something was computed.")

    X, answer = untidy[0], getattr(model, method)
    for lazy in chunked(X), dd.from_pandas(pd.DataFrame(X), npartitions=3):
        with dask.config.set(scheduler=refuse):
            found = answer(lazy)
        assert found.dtype == answer(X[:1]).dtype
        assert found.shape[1:] == answer(X[:1]).shape[1:]
        np.testing.assert_allclose(found.compute(), answer(X), rtol=1e-10, atol=1e-12)


def test_scores_take_weights_in_any_form(local, model, untidy):
    X, weights = untidy
    for given in weights, da.from_array(weights, chunks=7000), dd.from_array(weights):
        assert model.bic(chunked(X), given) == pytest.approx(model.bic(X, weights), rel=1e-12)
    assert model.aic(chunked(X), 2) == pytest.approx(model.aic(X, 2), rel=1e-12)


def test_a_lazy_prediction_names_the_bad_row(local, model, problem):
    X = problem.X.copy()
    X[40_000, 1] = np.inf
    labels = model.predict(chunked(X))
    with pytest.raises(ValueError, match=r"infinity in row 40000 \(counting from 0\) of column 1"):
        labels.compute()


@pytest.mark.parametrize(
    ("X", "words"),
    [
        (da.ones(10), "Expected 2D array"),
        (da.ones((10, 2, 2)), "give a table of rows"),
        (da.ones((0, 2)), "no rows"),
        (da.ones((10, 2), dtype=complex), "real numbers"),
        (da.ma.masked_equal(da.eye(10), 1), "plain NumPy arrays"),
        (dd.from_dict({"a": [1, 2], "b": ["x", "y"]}, 1), "Column 'b' has the type"),
        (da.from_delayed(dask.delayed(np.eye)(3), (5, 3), float), "3 rows where Dask expects 5"),
    ],
)
def test_unfit_collections_are_refused(local, X, words):
    with pytest.raises(ValueError, match=words):
        GaussianMixture().fit(X)


def test_a_chunk_that_fails_stops_the_fit(client, problem):
    def read(block, block_id=None):
        if block_id[0] == 5:
            raise OSError("part-5 is unreadable")
        return block

    with pytest.raises(OSError, match="part-5"):
        GaussianMixture().fit(chunked(problem.X).map_blocks(read, meta=np.empty((0, 0))))


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    request.getfixturevalue("local" if request.param == "threads" else "client")


def reordered(how):
    """A frame in which x, w and se are all functions of the key, after a merge or a shuffle."""
    key = np.random.default_rng(0).permutation(6000)
    left = dd.from_pandas(pd.DataFrame({"key": key, "x": key + 1.0, "se": key + 3.0}), 4)
    if how == "shuffle":
        return left.assign(w=left.key + 2.0).shuffle("key")
    return left.merge(dd.from_pandas(pd.DataFrame({"key": key[::-1], "w": key[::-1] + 2.0}), 4))


@pytest.mark.parametrize("how", ["merge", "shuffle"])
def test_weights_and_extras_follow_their_rows_through_a_shuffle(scheduler, how):
    M = reordered(how)
    part = M[M.x > 100]
    rows = Reader("Model").training(part[["x"]], part.w, {"scale": part.se + 1}).rows
    np.testing.assert_array_equal(rows.weights, rows.values[:, 0] + 1)
    np.testing.assert_array_equal(rows.extras["scale"], rows.values[:, 0] + 3)
    x = np.arange(6000) + 1.0
    expected = GaussianMixture(1).fit(x[:, None], sample_weight=x + 1).means_
    np.testing.assert_allclose(GaussianMixture(1).fit(M[["x"]], sample_weight=M.w).means_, expected)


def test_arrays_that_cannot_follow_a_shuffle_are_refused(scheduler):
    M = reordered("merge")
    for X, weights in (M[["x"]].values, M.w.values), (M[["x"]], np.ones(6000)):
        with pytest.raises(ValueError, match=r"merge or a shuffle.*persist\(\)"):
            GaussianMixture(1).fit(X, sample_weight=weights)
    M = M.persist()
    rows = Reader("Model").training(M[["x"]].values, M.w.values).rows
    np.testing.assert_array_equal(rows.weights, rows.values[:, 0] + 1)


def test_answers_follow_their_rows_through_a_shuffle(scheduler):
    def summed(block):
        return block.values[:, 0] + block.extras["scale"] + block.extras["df"]

    M = reordered("merge")
    answers = Reader("Model").for_each_row(summed, M[["x"]], {"scale": M.se, "df": 4})
    found = M.assign(answer=answers).compute()
    np.testing.assert_array_equal(found.answer, found.x + found.se + 4)


def test_labels_fit_a_frame_whose_partitions_dask_would_join(local, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(800, 10))).add_prefix("c")
    dd.from_pandas(table, 8).to_parquet(tmp_path)
    frame, names = dd.read_parquet(tmp_path), ["c0", "c1"]
    assert frame[names].abs().optimize().npartitions < frame.npartitions
    model = GaussianMixture(2).fit(frame[names], sample_weight=frame.c2.abs())
    found = frame.assign(label=model.predict(frame[names])).compute()
    np.testing.assert_array_equal(found.label, model.predict(table[names]))


def test_fits_inside_tasks_leave_the_workers_free_for_their_passes(client):
    def mean(seed):
        X = da.random.default_rng(seed).normal(5, size=(70_000, 1), chunks=(20_000, 1))
        return GaussianMixture(1).fit(X).means_.item()

    workers = client.nthreads()  # each has one thread, which its fit takes
    for future in [client.submit(mean, seed, workers=[at]) for seed, at in enumerate(workers)]:
        assert future.result(timeout=120) == pytest.approx(5, abs=0.05)


@pytest.mark.parametrize(("family", "role"), [("normal", "scale"), ("poisson", "exposure")])
def test_scales_and_exposures_follow_their_rows_through_a_merge(local, family, role):
    M = reordered("merge")
    M = M.assign(x=M.key // 100, se=M.key // 200 + 1.0, w=M.w % 3)
    found, expected = (
        NonparametricMixture(family).fit(rows.x, sample_weight=rows.w, **{role: rows.se})
        for rows in (M, M.compute())
    )
    assert found.log_likelihood_ == pytest.approx(expected.log_likelihood_, abs=0.02)
