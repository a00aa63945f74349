import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal, poisson
from sklearn.exceptions import NotFittedError

from mixtura import GaussianMixture, NonparametricMixture, load
from mixtura.files.models import SavedModel, read_model, write_model

VERSION_1 = Path(__file__).with_name("version_1")


@pytest.fixture(scope="module")
def faithful(examples):
    return pandas.read_csv(examples / "faithful.csv")


@pytest.fixture
def saved(faithful, tmp_path):
    GaussianMixture(2).fit(faithful).save(tmp_path / "m.json")
    return tmp_path / "m.json"


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
def test_a_loaded_normal_mixture_predicts_bit_for_bit(faithful, tmp_path, covariance_type):
    model = GaussianMixture(3, covariance_type=covariance_type).fit(faithful)
    model.save(tmp_path / "m.json")
    loaded = load(str(tmp_path / "m.json"))
    for method in ("predict", "predict_cluster", "predict_proba", "score_samples"):
        assert_array_equal(getattr(loaded, method)(faithful), getattr(model, method)(faithful))
    assert loaded.summary() == model.summary()
    assert loaded.feature_names_in_.tolist() == ["eruptions", "waiting"]


def test_a_loaded_mixing_distribution_predicts_bit_for_bit(tmp_path):
    random = np.random.default_rng(0)
    scale = random.uniform(0.5, 2, 200)
    x = random.choice([0, 0, 4], 200) + scale * random.normal(size=200)
    model = NonparametricMixture(null=0.0).fit(x, scale=scale)
    model.save(tmp_path / "m.json")
    loaded = load(tmp_path / "m.json")
    before, after = model.posterior(x, scale=scale), loaded.posterior(x, scale=scale)
    assert_array_equal([after.mean, after.svalue], [before.mean, before.svalue])
    assert_array_equal(after.interval(), before.interval())
    assert_array_equal(loaded.score_samples(x, scale=scale), model.score_samples(x, scale=scale))
    assert loaded.summary() == model.summary()


def test_a_version_1_normal_mixture_still_opens(faithful):
    model = load(VERSION_1 / "faithful.json")
    record = json.loads((VERSION_1 / "faithful.json").read_text())["model"]
    parts = zip(record["weights"], record["means"], record["covariances"], strict=True)
    density = sum(w * multivariate_normal(m, c).pdf(faithful) for w, m, c in parts)
    assert_allclose(model.score_samples(faithful), np.log(density), rtol=1e-12)
    assert "-1130.26" in model.summary()


def test_a_version_1_mixing_distribution_still_opens():
    model = load(VERSION_1 / "claims.json")
    record = json.loads((VERSION_1 / "claims.json").read_text())["model"]
    claims = np.arange(8)
    density = poisson.pmf(claims[:, None], record["support"]) @ record["weights"]
    assert_allclose(model.pdf(claims), density, rtol=1e-12)
    # Robbins's formula gives 1317 / 7840 for a policy without claims.
    assert model.posterior([0]).mean == pytest.approx(0.168, abs=0.005)
    assert "-5340.70" in model.summary()


def test_a_reformatted_file_still_opens(saved):
    means = load(saved).means_
    text = json.dumps(json.loads(saved.read_text()), sort_keys=True, indent=8)
    saved.write_text(text.replace("272.0,", "272,"), encoding="utf-8-sig", newline="\r\n")
    assert_array_equal(load(saved).means_, means)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "not valid JSON"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: "[]", "not a mixtura model"),
        (lambda text: text.replace("4.28", "4.38"), "checksum"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "version 3.*upgrade"),
        (lambda text: text.replace('"version": 2', '"version": "2"'), "no valid version"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(saved, damage, message):
    saved.write_text(damage(saved.read_text()))
    with pytest.raises(ValueError, match=message):
        load(saved)


@pytest.mark.parametrize(
    "change",
    [{"kind": "load"}, {"model": {}}, {"columns": ["one"]}, {"columns": [1, 2]}, {"roles": []}],
)
def test_a_sound_checksum_does_not_excuse_an_unsound_model(saved, change):
    write_model(SavedModel(**vars(read_model(saved)) | change), saved)
    with pytest.raises(ValueError, match="is damaged"):
        load(saved)


@pytest.mark.parametrize("kind", [GaussianMixture, NonparametricMixture])
def test_notebooks_show_the_summary_once_there_is_one(kind, faithful, tmp_path):
    model = kind()
    assert kind.__name__ in model._repr_html_()
    for show in (model.summary, model.plot, lambda: model.save(tmp_path / "m.json")):
        with pytest.raises(NotFittedError):
            show()
    assert not list(tmp_path.iterdir())

    model.fit(faithful[["eruptions"]])
    assert "272 rows" in model._repr_mimebundle_()["text/html"]
    assert model._repr_html_() == model.summary()._repr_html_()
    assert pickle.loads(pickle.dumps(copy.copy(model.summary()))).blocks == model.summary().blocks
    assert model.plot(faithful[["eruptions"]])._repr_png_().startswith(b"\x89PNG")


def test_a_model_from_parameters_has_shares_but_no_rows(tmp_path):
    model = GaussianMixture.from_parameters([0.99, 0.01], [0, 10], [1, 1])
    assert "Small cluster: 1 (1.0%)" in model.summary()
    assert model.plot().axes[0].get_ylabel() == "density"
    model.save(tmp_path / "m.json")
    assert load(tmp_path / "m.json").summary() == model.summary()


def test_the_summary_flags_a_spike_and_withholds_its_errors():
    x = np.r_[np.random.default_rng(0).normal(size=180), np.full(20, 7.0)][:, None]
    summary = " ".join(GaussianMixture(2).fit(x).summary(x).split())
    assert "Component 1: a spike" in summary
    assert "standard errors are withheld" in summary
    assert f"± {x[:180].std() / np.sqrt(180):.3f}" in summary
