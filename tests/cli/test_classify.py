"""`mixtura classify`, `predict` with its models, and the outliers of both kinds of fit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from mixtura import load

CENTRES = {"corn": (0, 0), "=soy<b>": (7, 0), "water": (0, 20)}


def write_scene(name, sizes, seed=0):
    random, truth = np.random.default_rng(seed), np.repeat(list(CENTRES), sizes)
    values = np.repeat(list(CENTRES.values()), sizes, axis=0) + random.normal(size=(len(truth), 2))
    table = pd.DataFrame(values.round(4), columns=["red", "green"])
    table["crop"] = np.where((truth == "water") | (np.arange(len(truth)) % 10 > 0), "", truth)
    table.to_csv(name, index=False)
    return truth


def test_a_scene_is_classified_saved_and_reported(mixtura):
    truth = write_scene("june.csv", [300, 200, 20])
    result = mixtura(
        "classify", "june.csv", "--label", "crop",
        "--out", "out.csv", "--save", "model.json", "--report", "page.html", "--plot", "fit.png",
    )  # fmt: skip
    assert "2 classes and 1 new cluster in 520 rows and 2 columns" in result.text
    written = pd.read_csv("out.csv")
    results = ["class", "probability", "component", "log_density", "outlier_pvalue"]
    assert list(written) == ["red", "green", "crop", *results]
    expected = pd.Series(truth).replace({"water": "new 1", "=soy<b>": "'=soy<b>"})
    assert np.mean(written["class"] == expected) > 0.99
    probabilities = load("model.json").predict_proba(written[["red", "green"]])
    assert probabilities[:500].max(axis=1) == pytest.approx(written["probability"][:500])
    page = Path("page.html").read_text("utf-8")
    assert "The most unusual rows" in page
    assert "soy<b>" not in page


def test_other_shares_are_estimated_and_are_no_shift(mixtura):
    write_scene("june.csv", [300, 300, 0])
    write_scene("july.csv", [100, 900, 0], seed=1)
    mixtura("classify", "june.csv", "--label", "crop", "--save", "model.json")
    found = mixtura("predict", "model.json", "july.csv", "--json").json
    assert (found["classes"], found["shifted"]) == (["=soy<b>", "corn"], False)
    assert found["shares"] == pytest.approx([0.9, 0.1], abs=0.005)
    assert found["standard_errors"] == pytest.approx([0.0095] * 2, rel=0.1)
    assert "90.0% ± " in mixtura("predict", "model.json", "july.csv").text


def test_minus_one_is_no_label(mixtura):
    x = np.random.default_rng(0).normal(size=90) + np.repeat([0, 10, 30], 30)
    pd.DataFrame({"x": x, "y": np.repeat([1, 2, -1], 30)}).to_csv("rows.csv", index=False)
    found = mixtura("classify", "rows.csv", "--label", "y", "--out", "out.csv", "--json").json
    assert (found["classes"], found["new_clusters"]) == ([1, 2], [-1])
    assert [line.split(",")[2] for line in Path("out.csv").read_text().splitlines()[1::30]] == [
        "1", "2", "-1",
    ]  # fmt: skip


def test_the_rate_of_unlikely_rows_can_be_set(mixtura):
    random = np.random.default_rng(0)
    for name in ("old.csv", "new.csv"):
        pd.DataFrame(random.lognormal(size=(2000, 2)), columns=["a", "b"]).to_csv(name, index=False)
    mixtura("cluster", "old.csv", "--save", "model.json", "--json")
    found = mixtura(
        "predict", "model.json", "new.csv", "--unlikely", "0.1", "--out", "o.csv", "--json"
    )
    written = pd.read_csv("o.csv")
    assert (written["unlikely"] == (written["outlier_pvalue"] < 0.1)).all()
    assert 150 < found.json["n_unlikely"] < 250
    assert not found.json["shifted"]


def test_a_model_with_categories_meets_a_new_one(mixtura):
    write_scene("june.csv", [300, 300, 0])
    table = pd.read_csv("june.csv").assign(soil=["clay", "sand"] * 300)
    table.to_csv("june.csv", index=False)
    table.assign(soil=["peat", *table["soil"][1:]]).to_csv("july.csv", index=False)
    mixtura("classify", "june.csv", "--label", "crop", "--columns", "red,soil", "--save", "m.json")
    found = mixtura(
        "predict", "m.json", "july.csv", "--unlikely", "0.002", "--out", "o.csv", "--json"
    )
    assert found.json["shares"] == pytest.approx([0.5, 0.5], abs=0.01)
    written = pd.read_csv("o.csv")
    assert (written["class"][0], written["unlikely"][0]) == ("corn", True)
    texts = load("m.json").plot(table[["red", "soil"]]).findobj(Text)
    assert any(text.get_text().startswith("corn: ") for text in texts)


def test_a_wrong_column_of_labels_is_noticed(mixtura):
    write_scene("june.csv", [20, 20, 0])
    found = mixtura("classify june.csv --label red --json").json
    assert "40 have only one labelled row" in found["warnings"][0]
    assert "holds the labels" in mixtura("classify june.csv --label crop --columns red,Crop").err
