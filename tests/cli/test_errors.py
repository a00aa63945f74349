"""`--errors`, from the fit through a saved model to `predict`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixtura import load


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
