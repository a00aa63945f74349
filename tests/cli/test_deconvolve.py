import inspect
from pathlib import Path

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


def test_the_forest_plot_names_rows_as_the_summary_does(mixtura):
    names = ["left out", r"$\oops$", "ENSG00000141510", "plain"]
    table = pandas.DataFrame({r"$\who$": names, "y": [np.nan, 1.5, 2.5, 9.5]})
    table.to_csv("few.csv", index=False)
    mixtura("deconvolve few.csv --family normal --scale 1 --plot few.svg")
    drawn = Path("few.svg").read_text(encoding="utf-8")
    assert all(name in drawn for name in (r"$\who$", r"$\oops$", "ENSG0…41510", "plain"))
    assert "left out" not in drawn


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


def test_estimated_scales_and_covariates_reach_the_fit_and_a_later_prediction(mixtura):
    random = np.random.default_rng(0)
    site, se = random.choice(["north", "south"], 600), np.sqrt(random.chisquare(5, 600) / 5)
    x = random.normal(2 * (site == "north"), 1.5)
    frame = pandas.DataFrame({"x": x, "se": se, "df": 5, "site": site})
    frame.to_csv("rows.csv", index=False)
    frame[site == "south"].to_csv("south.csv", index=False)
    line = "deconvolve rows.csv --family normal --scale se --scale-df df --covariates site"
    more = "--threshold 1 --ranks --draws 2 --json --out all.csv --save m.json --plot fit.png"
    share = mixtura(f"{line} {more}").json["share_above"]
    assert share["low"] < share["estimate"] < share["high"]
    arguments = {"scale": se, "scale_df": 5, "covariates": site}
    expected = NonparametricMixture().fit(x, **arguments).posterior(x, **arguments)
    written = pandas.read_csv("all.csv")
    assert_allclose(written["posterior_mean"], expected.mean, atol=1e-6)
    assert_allclose(written[["rank_low", "rank_high"]].T, expected.rank_interval(), atol=1)
    assert written["draw_2"].std() > written["posterior_mean"].std()
    assert mixtura("predict m.json south.csv --out new.csv").status == 0
    found = pandas.read_csv("new.csv")["posterior_mean"]
    assert_allclose(found, expected.mean[site == "south"], atol=1e-6)


def test_json_lists_findings_among_its_warnings_and_an_empirical_null_mends_them(mixtura):
    np.savetxt("z.csv", np.random.default_rng(0).normal(0.3, 1, 3000), header="z", comments="")
    line = "deconvolve z.csv --family normal --scale 1 --json --null"
    assert any("--null empirical" in text for text in mixtura(f"{line} 0").json["warnings"])
    found = mixtura(f"{line} empirical").json
    assert found["null"] == pytest.approx(0.3, abs=0.06)
    assert found["discoveries"]["0.05"] == 0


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
    assert "its location with the standard error" in text
    ranks = pandas.read_csv("ranks.csv").sort_values("posterior_mean", ascending=False)
    assert ranks["plate_appearances"].head(5).min() > 400  # not the luckiest of a few tries
    assert str(ranks["fangraphs_id"].iloc[0]) in text
