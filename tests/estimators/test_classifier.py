"""`MixtureClassifier`: few labels, new clusters, calibration, shares, and every kind of input."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from sklearn.utils.estimator_checks import check_estimator

from benchmarks.yardstick.classes import few_labels
from benchmarks.yardstick.trial import NoDataError
from mixtura import MixtureClassifier, load, scan
from mixtura.data.block import Block
from mixtura.estimators import clusters
from mixtura.finite.classes import held_out
from mixtura.finite.classes.shares import estimate_shares
from tests.rates import holds


def classes(random, sizes, distance=6.0, d=3):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return random.normal(size=(len(y), d)) + distance * np.eye(len(sizes), d)[y], y


def hidden(random, y, share):
    return np.where(random.random(len(y)) < share, -1, y)


def test_scikit_learns_checks_pass():
    results = check_estimator(MixtureClassifier(), on_fail=None, on_skip=None)
    assert len(results) > 50
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_three_labels_a_class_find_the_crabs():
    try:
        accuracies = [few_labels("crabs", 3, seed)[0] for seed in range(20)]
    except NoDataError as error:
        pytest.skip(str(error))
    assert np.mean(accuracies) > 0.9


@holds(9, of=10)
def test_a_class_takes_as_many_components_as_it_needs(trial):
    def draw(n):
        corners = trial.random.choice([-3, 3], size=(n, 2))
        return corners + trial.normal(size=(n, 2)), corners[:, 0] == corners[:, 1]

    model = MixtureClassifier().fit(*draw(300))
    assert model.n_components_ == 4
    assert model.score(*draw(1000)) > 0.98


@holds(9, of=10)
def test_rows_of_no_known_class_are_a_new_cluster(trial):
    X, y = classes(trial.random, [300, 200, 15])
    model = MixtureClassifier().fit(X, np.where(y == 2, -1, hidden(trial.random, y, 0.8)))
    assert (model.classes_.tolist(), model.new_clusters_.tolist()) == ([0, 1], [-1])
    assert np.mean(model.predict(X) == np.where(y == 2, -1, y)) > 0.99
    assert model.predict_proba(X[y == 2]).mean() < 0.05
    assert "-1 (15 rows)" in model.summary()


@holds(9, of=10)
def test_the_unlabelled_tail_of_a_skewed_class_is_nothing_new(trial):
    X, y = classes(trial.random, [1000, 1000], distance=12, d=2)
    X += trial.random.gamma(1.5, 1.5, size=X.shape) * [-1, 0]
    model = MixtureClassifier().fit(X, hidden(trial.random, y, 0.99))
    assert np.mean(model.predict(X) < 0) < 0.003


@holds(9, of=10)
def test_a_crowd_without_labels_on_the_shoulder_of_a_class_is_new(trial):
    X, y = classes(trial.random, [400, 400, 40], d=2)
    X[y == 2] += [9.7, 0]
    model = MixtureClassifier().fit(X, np.where(y == 2, -1, hidden(trial.random, y, 0.4)))
    assert np.mean(model.predict(X[y == 2]) == -1) > 0.7


@holds(9, of=10)
def test_labels_from_one_side_of_each_class_invent_nothing(trial):
    X, y = classes(trial.random, [400, 400], d=3)
    with pytest.warns(UserWarning, match="-1 is taken as no label, but"):
        model = MixtureClassifier().fit(X, np.where(X[:, 2] > 0, -1, y))
    assert model.score(X, y) > 0.99


def test_new_clusters_can_be_given_to_the_nearest_class():
    X = np.random.default_rng(0).normal(size=(300, 1)) + np.repeat([[0], [40], [55]], 100, axis=0)
    model = MixtureClassifier(new_clusters=False).fit(X, np.repeat(["a", "b", ""], 100))
    assert model.predict(X).tolist() == ["a"] * 100 + ["b"] * 200


@pytest.mark.parametrize(("d", "n"), [(2, 300), (12, 60), (100, 60)])
def test_probabilities_hold_on_new_rows(d, n):
    gaps = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        y = random.integers(2, size=n + 1000)
        X = random.standard_t(5, size=(len(y), d)) + 2 / d**0.35 * y[:, None]
        probabilities = MixtureClassifier().fit(X[:n], y[:n]).predict_proba(X[n:])
        gaps.append(probabilities.max(axis=1).mean() - np.mean(probabilities.argmax(1) == y[n:]))
    assert abs(np.mean(gaps)) < 0.03


def test_the_shares_of_a_new_scene_have_honest_errors():
    scores, counted = [], []
    for seed in range(40):
        random = np.random.default_rng(seed)
        model = MixtureClassifier().fit(*classes(random, [150, 150, 150], distance=1.8))
        scene, _ = classes(random, random.multinomial(2000, [0.7, 0.2, 0.1]), distance=1.8)
        _, shares, errors = model.class_shares(scene)
        scores.append((shares - [0.7, 0.2, 0.1]) / errors)
        counted.append(np.mean(model.predict(scene) == 0))
    assert np.mean(np.abs(scores) < 1.96) > 0.9
    assert np.std(scores) > 0.65
    assert np.mean(counted) < 0.65  # which is why counting will not do


@pytest.mark.parametrize("share", [0.0, 0.02, 0.4])
def test_shares_maximise_the_likelihood(share):
    random = np.random.default_rng(1)
    x = random.normal(size=3000) + 2 * (random.random(3000) < share)
    f = np.exp(-((x[:, None] - [0, 2]) ** 2) / 2)
    best = minimize_scalar(lambda p: -np.log(f @ [1 - p, p]).sum(), bounds=(0, 1)).x
    shares, errors = estimate_shares(Block(f), np.full(2, np.inf), 1)
    assert shares == pytest.approx([1 - best, best], abs=1e-4)
    assert estimate_shares(Block(f * [1, 1e-9]), np.full(2, 30), 1)[1].max() < 2 / 3000  # absent
    if share:
        information = (((f[:, 1] - f[:, 0]) / (f @ shares)) ** 2).sum()
        assert errors == pytest.approx(information**-0.5, rel=0.01)


@pytest.mark.parametrize(
    "y",
    [
        [3, 7, -1],
        [3.0, 7.0, np.nan],
        ["a", "b", None],
        ["a", "b", -1],
        ["a", "b", np.nan],
        pd.Series(["a", "b", None], dtype="category"),
        pd.Series([3, 7, None], dtype="Int64"),
        pd.Series([False, True, None], dtype="boolean"),
    ],
)
def test_every_way_to_leave_a_label_out(y):
    X, truth = classes(np.random.default_rng(0), [30, 30], distance=10)
    which = np.where(np.arange(60) % 3, 2, truth)
    model = MixtureClassifier().fit(
        X, y[which] if isinstance(y, pd.Series) else [y[i] for i in which]
    )
    assert model.predict(X).tolist() == [y[i] for i in truth]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([-1] * 600, "No row has a label"),
        (np.linspace(0, 1, 600), "continuous"),
        (np.arange(600), "over the limit of 500 classes"),
        ([0, 1], "label"),
    ],
)
def test_labels_that_cannot_be_classes_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        MixtureClassifier().fit(np.random.default_rng(0).normal(size=(600, 2)), y)


@pytest.mark.parametrize(("names", "kept"), [([-2, -1, 0], [-2, -1, 0]), ([-1, 0, 1], [0, 1])])
def test_minus_one_is_a_class_beside_lower_labels_and_is_otherwise_told_of(names, kept):
    X, y = classes(np.random.default_rng(0), [30, 30, 30])
    model = MixtureClassifier().fit(X, np.array(names)[y])
    assert model.classes_.tolist() == kept
    assert ("-1 is no label, as in 30 rows" in model.summary()) == (-1 not in kept)


@holds(9, of=10)
def test_minus_one_zero_and_one_are_three_classes_if_the_rows_say_so(trial):
    y = trial.random.integers(-1, 2, 400)
    X = trial.normal(size=(400, 2)) + [2, 0] * y[:, None]
    with pytest.warns(UserWarning, match="-1 is taken as a class"):
        assert MixtureClassifier().fit(X, y).classes_.tolist() == [-1, 0, 1]
    # Here one class has far more of its labels than the other.
    given = np.where(trial.random.random(400) < np.where(y == 1, 0.7, 0.2), -1, y)
    assert MixtureClassifier().fit(X[y >= 0], given[y >= 0]).classes_.tolist() == [0, 1]


def test_the_errors_of_shares_allow_for_few_labels():
    scores = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        y = np.r_[0, 1, random.random(298) < 0.5, random.random(1000) < 0.2]
        X = random.normal(size=(1300, 2)) + [1.5, 0] * y[:, None]
        model = MixtureClassifier().fit(X[:300], np.where(np.arange(300) < 30, y[:300], -1))
        _, shares, errors = model.class_shares(X[300:])
        scores.append((shares[1] - 0.2) / errors[1])
    assert np.mean(np.abs(scores) < 1.96) >= 0.9
    assert np.sqrt(np.mean(np.square(scores))) > 0.6


def test_probabilities_hold_with_few_labels_on_a_real_table():
    try:
        right, stated = np.mean([few_labels("ecoli", 10, seed) for seed in range(8)], axis=0)
    except NoDataError as error:
        pytest.skip(str(error))
    assert abs(stated - right) < 0.08


def test_gaps_categories_files_and_saving(tmp_path):
    random = np.random.default_rng(0)
    X, y = classes(random, [150, 150, 30], distance=9)
    X[y == 1] -= [-9, 9, 0]  # so that only its colour tells the second class from the first
    X[random.random(330) < 0.2, 1] = np.nan
    table = pd.DataFrame(X.round(6), columns=list("uvw")).assign(
        colour=np.where(y == 1, "red", "tan")
    )
    labels = np.array(["a", "b", None, None])[hidden(random, y, 0.5)]
    model = MixtureClassifier().fit(table, labels)
    assert np.mean(model.predict(table) == np.array(["a", "b", "new 1"])[y]) > 0.98

    model.save(tmp_path / "model.json")
    again = load(tmp_path / "model.json")
    for method in ("predict", "predict_proba", "outlier_pvalue"):
        assert (getattr(again, method)(table) == getattr(model, method)(table)).all()
    assert again.summary() == model.summary()

    table.assign(kind=labels).to_csv(tmp_path / "rows.csv", index=False)
    rows = scan(tmp_path / "rows.csv", list(table))
    assert MixtureClassifier().fit(rows, "kind").predict_proba(rows) == pytest.approx(
        model.predict_proba(table), abs=1e-6
    )
    assert model.class_shares(rows).shares == pytest.approx(np.bincount(y) / 330, abs=0.02)
    model.label(rows, tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["class"].tolist() == [*model.predict(table)]


def test_a_few_labels_among_many_rows_are_all_used():
    X, y = classes(np.random.default_rng(0), [80_000, 20_000, 20], distance=12)
    labels = np.full(len(y), -1)
    labels[[5, 90_001]] = 0, 1
    model = MixtureClassifier().fit(da.from_array(X, chunks=(30_000, 3)), labels)
    assert (model.predict(X) == np.where(y == 2, -1, y)).all()


def test_a_class_of_one_light_row_is_kept():
    X, y = classes(np.random.default_rng(0), [50, 50, 1], distance=10)
    model = MixtureClassifier().fit(X, y, sample_weight=np.where(y == 2, 0.2, 1.1))
    assert (model.predict(X) == y).all()


def test_classes_that_differ_along_no_principal_axis_are_told_apart():
    random = np.random.default_rng(0)
    X, y = classes(random, [300, 300, 300], distance=4, d=80)
    assert MixtureClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.97


@pytest.mark.parametrize("nuisance", [0, 1])
def test_a_few_telling_columns_among_many_are_found_and_saved(nuisance, tmp_path):
    random = np.random.default_rng(0)
    y = np.arange(380) % 2
    X = random.normal(size=(380, 800)) + nuisance * random.normal(size=(380, 1))
    X[:, : 20 + 100 * nuisance] += 0.9 * y[:, None]
    MixtureClassifier().fit(X[:80], y[:80]).save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").score(X[80:], y[80:]) > 0.8


@holds(8, of=10)
def test_where_classes_come_in_pieces_one_more_piece_is_nothing_new(trial):
    pieces = np.repeat(np.arange(12), 15)
    X = np.c_[10 * (pieces % 6), 60 * (pieces // 6)] + trial.normal(size=(180, 2))
    X = np.r_[X, 200 + trial.normal(size=(15, 2))]
    labels = np.r_[
        np.where((np.arange(180) % 15 == 0) & (pieces % 6 < 5), pieces // 6, -1), [-1] * 15
    ]
    assert MixtureClassifier().fit(X, labels).predict(X).tolist() == [0] * 90 + [1] * 90 + [-1] * 15


@pytest.mark.parametrize("n_new", [0, 6])
def test_more_columns_than_rows_do_not_shatter_the_classes(n_new):
    random = np.random.default_rng(0)
    y = np.r_[np.arange(20) % 2, np.full(n_new, -1)]
    X = random.normal(0, [[0.3], [0.3], [1.5]], (3, 150))[y] + random.normal(size=(len(y), 150))
    model = MixtureClassifier().fit(X, y)
    assert model.n_components_ == 2 + bool(n_new)
    assert model.predict(X).tolist() == y.tolist()


@pytest.mark.parametrize("blank", [-1, None])
def test_the_score_is_of_the_labelled_rows(blank, tmp_path):
    random = np.random.default_rng(0)
    X, y = classes(random, [150, 150, 150], distance=2)
    y, known, weights = y + 1, random.random(450) < 0.3, random.integers(1, 4, 450)
    labels = np.where(known, y, blank)
    model = MixtureClassifier().fit(X, labels)
    right = (model.predict(X) == y)[known]
    assert 0.7 < model.score(X, labels) == pytest.approx(right.mean())
    assert model.score(X, labels, weights) == pytest.approx(np.average(right, None, weights[known]))
    assert model.score(X, y + 10) == 0
    with pytest.raises(ValueError, match="No row has a label to score"):
        model.score(X, [blank] * 450)

    pd.DataFrame(X, columns=list("abc")).assign(y=labels).to_csv(tmp_path / "t.csv", index=False)
    assert model.score(scan(tmp_path / "t.csv"), "y") == pytest.approx(right.mean())
    with pytest.raises(ValueError, match="give that column's name as y"):
        model.fit(scan(tmp_path / "t.csv"), labels)
    with pytest.raises(ValueError, match=r"give X\['y'\] as y"):
        model.fit(pd.read_csv(tmp_path / "t.csv"), "y")


@pytest.mark.parametrize("seed", range(3))
def test_the_summary_and_the_picture_count_the_rows_as_predict_does(seed, tmp_path):
    random = np.random.default_rng(seed)
    X, y = classes(random, [200, 100, 60, 40], distance=1.5, d=4)
    names = np.array(["ash", "birch", "cedar", "deal"])
    labels = np.where(np.arange(400) % 10 == 0, names[y], None)
    MixtureClassifier().fit(X, labels).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    counts = [np.count_nonzero(model.predict(X) == name) for name in names]
    lines = [line.split() for line in str(model.summary()).splitlines()]
    assert [int(words[1]) for words in lines if words and words[0] in names] == counts

    figure = model.plot(X, kind="pairs")
    assert {text.get_text() for text in figure.axes[0].texts} == set(names)
    shown = clusters.scene(model._current().pictured, X, None).labels
    assert np.bincount(shown, minlength=4).tolist() == counts


@pytest.fixture
def quick_calibration(monkeypatch):
    """Its searches take most of a fit's time, and have no say in which clusters are new."""
    monkeypatch.setattr(held_out, "_SEARCHES", 0)


@pytest.mark.usefixtures("quick_calibration")
@holds(45, of=50)
def test_the_tail_of_a_skewed_class_in_many_columns_is_no_new_cluster(trial):
    random, n, d = trial.random, 600, 16
    y, factors = random.random(n) < 0.5, random.lognormal(0, 0.8, (n, 2))
    X = factors @ random.normal(size=(2, d)) + y[:, None] * random.normal(size=d)
    X += 0.3 * factors.mean(axis=1, keepdims=True) * random.normal(size=(n, d))
    assert MixtureClassifier().fit(X, hidden(random, y + 1, 0.94)).priors_[2:].sum() < 0.1


@pytest.mark.usefixtures("quick_calibration")
@holds(10, of=10)
def test_stray_rows_are_no_bridge_from_a_class_to_a_new_cluster(trial):
    centres = np.array([[0, 0], [6, 0], [30, 0], [36, 0], [6, 30]])
    piece = np.repeat(range(5), [100, 100, 100, 100, 60])
    pieces = centres[piece] + 0.7 * trial.normal(size=(460, 2))
    X = np.r_[pieces, trial.random.normal([6, 8], [5, 9], size=(20, 2))]
    y = np.r_[np.where((piece < 4) & (np.arange(460) % 20 == 0), piece // 2 + 1, -1), [-1] * 20]
    assert np.mean(MixtureClassifier().fit(X, y).predict(X[400:460]) < 0) > 0.9


def test_a_large_class_that_is_seldom_the_likeliest_is_not_pictured_as_small():
    X, y = classes(np.random.default_rng(0), [1400, 600], distance=0.35, d=2)
    model = MixtureClassifier().fit(X, y)
    assert np.mean(model.predict(X) == 1) < 0.1
    assert not model._current().pictured.clustering().small.any()
