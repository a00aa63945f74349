import inspect

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose
from scipy.stats import poisson

from mixtura import NonparametricMixture, load
from mixtura.cli.deconvolve import _FAMILIES, _METHODS, deconvolve
from mixtura.cli.options import with_groups
from mixtura.families import Family
from mixtura.mixing.methods import METHODS

GALAXIES = "deconvolve galaxies.csv --column velocity --family normal --scale 1000"


def test_the_three_fastest_galaxies_get_their_own_mass(mixtura):
    found = mixtura(f"{GALAXIES} --method measure --json").json
    fast = np.array(found["support"]) > 30_000
    assert 82 * np.array(found["weights"])[fast].sum() == pytest.approx(3, abs=0.5)


def test_claims_get_the_posterior_that_bayes_rule_gives(mixtura):
    line = "deconvolve claims.csv --family poisson --weight freq --no-smooth --threshold 1"
    found = mixtura(f"{line} --json --out rates.csv").json
    written, support = pandas.read_csv("rates.csv"), np.array(found["support"])
    joint = poisson.pmf(np.arange(8)[:, None], support) * found["weights"]
    posterior = joint / joint.sum(axis=1, keepdims=True)
    assert (found["n_rows"], found["total_weight"]) == (8, 9461)
    assert found["log_likelihood"] == pytest.approx(written["freq"] @ np.log(joint.sum(axis=1)))
    assert_allclose(written["posterior_mean"], posterior @ support)
    assert_allclose(written["prob_above"], posterior @ (support > 1))


def test_rows_are_ranked_by_name_and_discoveries_counted(mixtura):
    random = np.random.default_rng(0)
    se = random.uniform(0.5, 1, 300)
    x = np.r_[np.zeros(290), np.linspace(10, 28, 10)] + se * random.normal(size=300)
    frame = pandas.DataFrame({"test": [f"t{row}" for row in range(300)], "lift": x, "se": se})
    frame.loc[0, "se"] = np.nan
    frame.to_csv("tests.csv", index=False)
    result = mixtura("deconvolve tests.csv --family normal --scale se --null 0 --out rows.csv")
    assert result.text.index("t299") < result.text.index("t290")
    assert "line 2" in result.err
    written = pandas.read_csv("rows.csv")
    assert f"{(written['svalue'] <= 0.05).sum()} at 5%" in result.text
    assert written.index[written["lfsr"] < 0.001].tolist() == list(range(290, 300))
    assert np.isnan(written["posterior_mean"][0])


def test_every_option_of_the_estimator_is_passed_on(mixtura):
    options = set(inspect.signature(with_groups(deconvolve)).parameters)
    assert set(NonparametricMixture().get_params()) - options == {"random_state"}  # fits use none
    line = "deconvolve galaxies.csv --family t --df 5 --scale 900 --method measure --norm sup"
    more = "--no-split --no-weighted --support 1e4,2e4,3e4 --tol 0.5 --max-iter 7 --save m.json"
    assert mixtura(f"{line} {more}").status == 0
    expected = NonparametricMixture(
        "t", df=5, method="measure", norm="sup", split=False, weighted=False,
        support=[1e4, 2e4, 3e4], tol=0.5, max_iter=7,
    )  # fmt: skip
    assert load("m.json").get_params() == expected.get_params()
    assert load("m.json").known_ == 900


def test_the_help_names_every_family_and_method():
    def subclasses(kind):
        return [kind, *(found for child in kind.__subclasses__() for found in subclasses(child))]

    def names(text):
        return set(text.replace(" or ", ", ").strip(".").split(", "))

    own = [kind for kind in subclasses(Family) if kind.__module__.startswith("mixtura.")]
    assert names(_FAMILIES) == {kind.name for kind in own} - {"custom"}
    assert names(_METHODS) == set(METHODS)


def test_an_analyst_ranks_batters(mixtura, real_data):
    line = "deconvolve --column woba --family normal --scale se --out ranks.csv --report page.html"
    text = mixtura(line, real_data / "baseball_woba.csv").text
    assert "depend on their standard errors" in text
    ranks = pandas.read_csv("ranks.csv").sort_values("posterior_mean", ascending=False)
    assert ranks["plate_appearances"].head(5).min() > 400  # not the luckiest of a few tries
    assert str(ranks["fangraphs_id"].iloc[0]) in text
