import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import check_array
from sklearn.utils.estimator_checks import estimator_checks_generator
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_info

from examples.truncated_poisson import TruncatedPoisson
from mixtura import NonparametricMixture
from mixtura.estimators.nonparametric.fitted import restore
from mixtura.estimators.saving import Record, to_saved
from tests.mixing.reference import CASES

X, SCALE, _ = CASES["normal-scales"].draw(300)


class FirstColumn(NonparametricMixture):
    """scikit-learn's checks all pass several columns, so this hands on the first of them."""

    def fit(self, X, y=None, sample_weight=None):
        super().fit(check_array(X)[:, 0], sample_weight=sample_weight)
        validate_data(self, X)
        return self

    def _first(self, X):
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=np.float64)[:, 0]

    def _each_row(self, answer, X, extras):
        return super()._each_row(answer, self._first(X), extras)

    def score(self, X, y=None):
        return super().score(self._first(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = False, True
        return tags


def test_scikit_learn_checks():
    checks = [
        pair
        for pair in estimator_checks_generator(FirstColumn())
        if "array_api" not in pair[1].func.__name__
    ]
    assert len(checks) > 30
    for estimator, check in checks:
        check(estimator)


def record(model):
    saved = to_saved(model._current(), model._saved_parameters(), {})
    return json.loads(json.dumps(saved.model, allow_nan=False))


def from_record(entries):
    return NonparametricMixture._of(restore(Record(entries), None), entries["parameters"])


def answers(model, x=X, **arguments):
    posterior = model.posterior(x, **arguments)
    return np.array([model.score_samples(x, **arguments), posterior.mean, *posterior.interval()])


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


@pytest.mark.parametrize("method", ["npmle", "measure"])
@pytest.mark.parametrize(
    "convert",
    [
        list,
        read_only,
        pd.Series,
        pl.Series,
        lambda x: pd.DataFrame({"z": x}),
        lambda x: pl.DataFrame({"z": x}),
        lambda x: x.astype(np.float32),
        lambda x: x.astype(np.int16),
        lambda x: np.repeat(x, 2)[::2, None],
    ],
)
def test_any_container_gives_the_same_fit(convert, method):
    x, scale = np.round(4 * X), np.round(4 * SCALE)
    expected = NonparametricMixture(method=method).fit(x, scale=scale)
    model = NonparametricMixture(method=method).fit(convert(x), scale=convert(scale))
    np.testing.assert_array_equal(
        model.score_samples(convert(x), scale=convert(scale)),
        expected.score_samples(x, scale=scale),
    )


def test_a_frame_with_another_column_is_refused():
    model = NonparametricMixture().fit(pd.DataFrame({"z": X}))
    with pytest.raises(ValueError, match="unseen at fit time:\n- se"):
        model.predict(pd.DataFrame({"se": SCALE}))


def test_pipeline_and_parallel_grid_search():
    pipeline = make_pipeline(FunctionTransformer(np.negative), NonparametricMixture())
    grid = {"nonparametricmixture__scale": [1.0, 5.0]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2).fit(X[:, None])
    assert search.best_params_ == {"nonparametricmixture__scale": 1.0}


def test_scales_are_routed_to_fit_and_score():
    with config_context(enable_metadata_routing=True):
        model = NonparametricMixture().set_fit_request(scale=True).set_score_request(scale=True)
        search = GridSearchCV(model, {"support": [None, [0.0]]}, cv=2).fit(X, scale=SCALE)
    assert search.best_params_ == {"support": None}


@pytest.mark.parametrize("name", ["normal-scales", "t", "binomial-trials"])
def test_pickles_and_records_answer_bit_for_bit(name):
    case = CASES[name]
    x, known, _ = case.draw(200)
    model = case.fit(x, known, null=0.5)
    for copy in (pickle.loads(pickle.dumps(model)), from_record(record(model))):
        np.testing.assert_array_equal(
            answers(copy, x, **case.arguments(known)), answers(model, x, **case.arguments(known))
        )
        np.testing.assert_array_equal(copy.cdf(x), model.cdf(x))
        assert copy.findings() == model.findings()
        assert copy.get_params() == model.get_params()


@pytest.mark.parametrize("fault", ["bad row", "interruption", "warning as error"])
def test_a_refit_that_fails_leaves_the_old_fit_whole(fault, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    model = NonparametricMixture().fit(pd.DataFrame({"z": X}), scale=2.0)
    before, other = record(model), pd.DataFrame({"w": 3 * X})
    if fault == "bad row":
        other.loc[200, "w"] = np.inf
    elif fault == "interruption":
        monkeypatch.setattr("mixtura.mixing.fit.typical_known", interrupt)
    with pytest.raises((ValueError, KeyboardInterrupt, ConvergenceWarning)):
        model.set_params(max_iter=1).fit(other, scale=SCALE)
    assert record(model.set_params(max_iter=500)) == before
    assert (model.feature_names_in_.tolist(), model.known_) == (["z"], 2.0)


def test_a_pickle_holds_no_rows():
    stored = pickle.dumps(NonparametricMixture().fit(X, scale=SCALE))
    assert not any(value.tobytes() in stored for value in X)


@pytest.mark.parametrize(
    "damage",
    [
        {"weights": [0.5]},
        {"support": "many"},
        {"prior": None},
        {"prior": {}},
        {"converged": 1},
        {"log_likelihood": float("nan")},
        {"parameters": {"family": "cauchy"}},
        {"parameters": {"colour": "red"}},
        {"known": {"common": -1, "support": [1], "weights": [1]}},
    ],
)
def test_a_damaged_record_is_refused(damage):
    entries = record(NonparametricMixture().fit(X[:20]))
    with pytest.raises(ValueError, match=r"\w"):
        from_record({**entries, **damage})


def test_threads_change_nothing(monkeypatch):
    x, scale, _ = CASES["normal-scales"].draw(140_000)

    def job(_=None):
        return answers(NonparametricMixture().fit(x, scale=scale), x[:40_000], scale=scale[:40_000])

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    expected = job()
    monkeypatch.setattr("mixtura.data.threads.thread_count", lambda: 3)
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(job, range(2)):
            np.testing.assert_array_equal(found, expected)


def test_nothing_of_the_callers_is_changed_or_kept():
    def state():
        return np.geterr(), threadpool_info(), np.random.get_state()[1].tolist()  # noqa: NPY002

    x, scale, before = X.copy(), SCALE.copy(), state()
    model = NonparametricMixture().fit(x, scale=scale)
    posterior = model.posterior(x, scale=scale)
    model.sample(3)
    np.testing.assert_array_equal([x, scale], [X, SCALE])
    assert state() == before
    x[:], scale[:] = 0, 9
    np.testing.assert_array_equal(
        posterior.mean, answers(clone(model).fit(X, scale=SCALE), scale=SCALE)[1]
    )


def test_results_worked_out_later_ignore_later_changes_to_the_input():
    arrays = [X.copy(), np.full(len(X), 2.0), np.ones(len(X))]
    first, second = (
        NonparametricMixture(method="measure").fit(arrays[0], None, arrays[2], scale=arrays[1])
        for _ in range(2)
    )
    expected = record(first)
    for array in arrays:
        array[:] = 9
    assert record(second) == expected


@pytest.mark.parametrize("name", CASES)
def test_pdf_cdf_and_samples_agree(name):
    case = CASES[name]
    x, known, _ = case.draw(200)
    model, arguments = case.fit(x, known, random_state=0), case.arguments(known)
    np.testing.assert_allclose(np.log(model.pdf(x, **arguments)), case.log_mixture(model, x, known))
    expected = model.weights_ @ case.distribution(model.support_[:, None], known).cdf(x)
    np.testing.assert_allclose(model.cdf(x, **arguments), expected, atol=1e-12)
    assert model.cdf([-np.inf, np.inf]) == pytest.approx([0, 1])
    drawn = model.sample(5000)[0]
    np.testing.assert_allclose(stats.ecdf(drawn).cdf.evaluate(x[:9]), model.cdf(x[:9]), atol=0.03)
    found = model.gradient(model.support_[1:] * 0.9, x, **arguments)
    np.testing.assert_allclose(
        found, case.gradient(model, x, known, model.support_[1:] * 0.9), atol=1e-7
    )


def test_a_scale_left_out_is_the_common_one_and_is_never_guessed():
    common = NonparametricMixture().fit(X, scale=2.0)
    np.testing.assert_array_equal(answers(common), answers(common, scale=2.0))
    with pytest.raises(ValueError, match="give the scale"):
        NonparametricMixture().fit(X, scale=SCALE).posterior(X)
    with pytest.raises(NotFittedError):
        NonparametricMixture().pdf(X)


@pytest.mark.parametrize(
    ("options", "x", "arguments", "message"),
    [
        ({}, [], {}, "no rows"),
        ({}, [[1, 2]], {}, "one column"),
        ({}, ["a"], {}, "could not convert"),
        ({}, [1, np.inf, np.nan], {}, "row 1 .* infinity"),
        ({}, [1, 2, np.nan], {}, "row 2 .* missing"),
        ({}, np.ma.array([1, 2], mask=[0, 1]), {}, "row 1 .* missing"),
        ({}, [1, 1e200], {}, "row 1 .* limit"),
        ({}, [1, 2], {"scale": [0, 1]}, "scale of row 0"),
        ({}, [1, 2], {"scale": [1, 1, 1]}, r"shape \(3,\) but the data has 2 rows"),
        ({}, [1, 2], {"sample_weight": [1, -1]}, "row 1 .* negative"),
        ({}, [1, 2], {"exposure": 2}, "does not use exposure"),
        ({"df": 3}, [1], {}, "does not use df"),
        ({"family": "poisson", "scale": 2}, [1], {}, "does not use scale"),
        ({"family": "poisson"}, [1, 2.5, -1], {}, "row 1 .* whole numbers"),
        ({"family": "poisson", "null": -1}, [1], {}, "not a possible rate"),
        ({"family": "binomial"}, [1], {}, "needs trials"),
        ({"family": "binomial"}, [1, 5], {"trials": 4}, "row 1 .* trials"),
        ({"family": "binomial", "support": [0.5, 2]}, [1], {"trials": 4}, "support point 2"),
        ({"family": "exponential"}, [1, 0], {}, "row 1 .* without bound"),
        ({"family": "gamma"}, [1], {}, "needs shape"),
        ({"family": "noncentral-chi2", "df": 1}, [1, -2], {}, "row 1 .* positive"),
        ({"family": "cauchy"}, [1], {}, "choose from"),
        ({"family": TruncatedPoisson(), "method": "measure"}, [1], {}, "needs a cdf"),
        ({"method": "em"}, [1], {}, "choose from"),
        ({"method": "measure", "null": 0}, [1], {}, "use the npmle"),
        ({"norm": "sup"}, [1], {}, "no sup-norm"),
        ({"null": "zero"}, [1], {}, "empirical"),
        ({"null": "empirical"}, [1, 2], {}, "100 rows"),
        ({"null": "empirical", "family": "poisson"}, [1], {}, "normal or t"),
        ({"family": "poisson"}, [1], {"scale_df": 4}, "does not use scale_df"),
        ({}, [1, 2], {"scale_df": [4, 0]}, "scale_df of row 1"),
        ({}, [1, 2], {"covariates": [1, np.inf]}, "covariate of row 1"),
        ({}, [1, 2], {"covariates": [1, 2, 3]}, "one covariate for each row"),
        ({"support": [0, 1]}, [1, 2], {"covariates": [1, 2]}, "fixed support"),
        ({"weight_type": "survey"}, [1], {}, "weight_type"),
        ({"tol": 0}, [1], {}, "tol"),
    ],
)
def test_bad_input_is_refused_in_one_line(options, x, arguments, message):
    with pytest.raises(ValueError, match=message) as raised:
        NonparametricMixture(**options).fit(x, **arguments)
    assert "\n" not in str(raised.value)
