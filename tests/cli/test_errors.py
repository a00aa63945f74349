"""`--errors`, from the fit through a saved model to `predict`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixtura import Mixture, load, scan


@pytest.fixture
def stars(mixtura):
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 0.3, (500, 2)) + np.outer(np.arange(500) < 150, [6, 0])
    errors = rng.lognormal(0, 0.5, 500)
    x = truth[:, 0] + errors * rng.normal(size=500)
    table = pd.DataFrame({"x": x, "sx": errors, "y": truth[:, 1]})
    table.loc[4, ["x", "sx"]] = np.nan
    table.to_csv("stars.csv", index=False)
    return table


@pytest.mark.parametrize("model", ["", "--components 2"])
def test_a_fit_is_saved_reported_and_applied_with_its_errors(mixtura, stars, model):
    fit = mixtura(
        f"cluster stars.csv {model} --errors sx,0 --out a.csv --save m.json --report r.html --json"
    ).json
    assert fit["columns"] == ["x", "y"]
    assert fit["errors"] == ["sx", "0"]
    assert_allclose(np.sqrt(np.array(fit["covariances"])[:, 0, 0]), 0.3, atol=0.2)
    page = Path("r.html").read_text("utf-8")
    assert "x ± sx" in page
    assert "measurement errors taken out" in page

    again = mixtura("predict m.json stars.csv --out b.csv --json").json
    assert not again["shifted"]
    assert again["n_unlikely"] <= 1
    posterior = load("m.json").posterior(stars[["x", "y"]], errors=np.c_[stars["sx"], [0] * 500])
    for name in "a.csv", "b.csv":
        written = pd.read_csv(name)
        assert_allclose(written[["true_x", "true_y"]], posterior.mean, rtol=1e-4)
        assert_allclose(written[["true_x_sd", "true_y_sd"]], posterior.sd, rtol=1e-4)


def test_numbers_stand_for_every_row(mixtura, stars):
    fit = mixtura("cluster stars.csv --columns y --errors 0.2 --json").json
    assert np.ravel(fit["covariances"]) == pytest.approx([stars["y"].var() - 0.04], rel=0.1)


def test_faults_name_the_line_or_the_columns(mixtura, stars):
    assert "errors for 1 column, but the fit takes 2: x" in " ".join(
        mixtura("cluster stars.csv --errors sx").err.split()
    )
    stars.loc[9, "sx"] = -1
    stars.to_csv("stars.csv", index=False)
    message = " ".join(mixtura("cluster stars.csv --errors sx,0").err.split())
    assert "column 'x'" in message
    assert "negative" in message
    assert "line 11" in message


def test_errors_in_the_wrong_order_are_refused(mixtura, stars):
    table = stars.rename(columns={"sx": "e_x"}).assign(e_y=0.1)
    table.to_csv("stars.csv", index=False)
    wrong = "'e_x' are given for column 'y', but are named after 'x'"
    assert wrong in " ".join(mixtura("cluster stars.csv --columns x,y --errors 0,e_x").err.split())
    with pytest.raises(ValueError, match=wrong):
        Mixture().fit(table[["y", "x"]], errors=table[["e_x", "e_y"]])
    with pytest.raises(ValueError, match=wrong):
        Mixture().fit(scan("stars.csv", columns=["y", "x"]), errors=["e_x", "e_y"])
    with pytest.raises(ValueError, match="cannot be a dict"):
        Mixture().fit(table[["x"]], errors={"x": table["e_x"]})
    shared = mixtura("cluster stars.csv --columns x,y --errors e_y,e_y --json").json
    assert shared["errors"] == ["e_y", "e_y"]


def test_a_file_without_the_fits_errors_is_asked_for_its_own(mixtura, stars):
    mixtura("cluster stars.csv --errors sx,0 --save m.json")
    stars[["x", "y"]].to_csv("bare.csv", index=False)
    assert "--errors" in mixtura("predict m.json bare.csv").err
