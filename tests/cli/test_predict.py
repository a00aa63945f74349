import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose


@pytest.fixture
def faithful(mixtura):
    assert mixtura("cluster faithful.csv --components 2 --save m.json --out fit.csv").status == 0
    return pandas.read_csv("faithful.csv")


def test_columns_are_matched_by_name(mixtura, faithful):
    other = faithful[["waiting", "eruptions"]].rename(columns={"waiting": " WAITING"})
    other.assign(extra=1.5).to_csv("other.csv", index=False)
    result = mixtura("predict m.json other.csv --out new.csv --json")
    assert (result.json["shifted"], result.json["n_unlikely"], result.err) == (False, 0, "")
    assert round(result.json["log_likelihood"], 2) == -1130.26
    results = ["component", "cluster", "probability", "log_density", "outlier_pvalue"]
    assert pandas.read_csv("new.csv")[results].equals(pandas.read_csv("fit.csv")[results])


def test_other_names_are_refused_unless_given(mixtura, faithful):
    np.save("array.npy", faithful.to_numpy()[:, ::-1])
    assert "no column 'eruptions'" in mixtura("predict m.json array.npy").err
    assert "takes 2 columns" in mixtura("predict m.json array.npy --columns column1").err
    found = mixtura("predict m.json array.npy --columns column2,column1 --json").json
    assert found["cluster_rows"] == [175, 97]


def test_an_unlikely_row_is_marked(mixtura, faithful):
    faithful.loc[10] = [1.8, 95]  # each value is common, but not the pair
    faithful.to_csv("odd.csv", index=False)
    result = mixtura("predict m.json odd.csv --out new.csv")
    assert "1 row very unlikely (the first is line 12)" in result.text
    assert not result.err
    assert np.flatnonzero(pandas.read_csv("new.csv")["unlikely"]).tolist() == [10]


@pytest.mark.parametrize(("change", "word"), [(5, "higher"), (-40, "lower")])
def test_a_shifted_file_gets_a_warning_that_names_the_column(mixtura, faithful, change, word):
    faithful.assign(waiting=faithful["waiting"] + change).to_csv("moved.csv", index=False)
    assert f"{word} in 'waiting'" in mixtura("predict m.json moved.csv").err


def test_a_mixing_model_remembers_its_columns(mixtura):
    random = np.random.default_rng(0)

    def policies(rate):
        years = random.uniform(5, 20, 400)
        return pandas.DataFrame({"deaths": random.poisson(rate * years), "years": years})

    policies(random.choice([1, 3], 400)).to_csv("old.csv")
    policies(np.r_[30, random.choice([1, 3], 399)]).iloc[:, ::-1].to_csv("new.csv")
    policies(random.choice([1.5, 4.5], 400)).to_csv("worse.csv")
    fit = "deconvolve old.csv --family poisson --exposure years --save m.json --out a.csv --json"
    fitted = mixtura(fit).json

    again = mixtura("predict m.json old.csv --out b.csv --json").json
    assert_allclose(again["log_likelihood"], fitted["log_likelihood"])
    first = pandas.read_csv("a.csv")
    assert pandas.read_csv("b.csv")[list(first)].equals(first)
    assert not mixtura("predict m.json new.csv --out c.csv").err
    assert np.flatnonzero(pandas.read_csv("c.csv")["unlikely"]).tolist() == [0]
    assert "higher in 'deaths'" in mixtura("predict m.json worse.csv").err


def test_a_cytometrist_labels_a_second_file(mixtura, real_data):
    cells = pandas.read_csv(real_data / "hipc_tcell.csv")
    cells[::4].to_csv("first.csv", index=False)
    cells[1::4].to_csv("second.csv", index=False)
    cells[1::4].eval("CD8 = CD8 + 200").to_csv("drifted.csv", index=False)
    fitted = mixtura("cluster first.csv --save m.json --json").json
    assert fitted["left_out"] == {"label": "a group identifier"}
    assert not mixtura("predict m.json second.csv --json").json["shifted"]
    assert "higher in 'CD8'" in mixtura("predict m.json drifted.csv").err


def test_a_column_that_is_mostly_zero_does_not_look_shifted_from_itself(mixtura):
    random = np.random.default_rng(0)
    spend = np.exp(random.normal(3, 2, 600)).round(2) * (random.random(600) < 0.3)
    frame = pandas.DataFrame({"age": random.normal(40, 9, 600), "spend": spend})
    frame.to_csv("t.csv", index=False)
    frame.assign(age=frame["age"] + 9).to_csv("older.csv", index=False)
    assert "log scale: spend" in mixtura("cluster t.csv --save m.json").text
    assert not mixtura("predict m.json t.csv --json").json["shifted"]
    assert "higher in 'age'." in mixtura("predict m.json older.csv").err


@pytest.mark.parametrize(
    "fit",
    [
        "cluster survey.csv --columns a,b",
        "cluster survey.csv --columns a,b --components 2",
        "classify survey.csv --columns a,b --label kind",
        "deconvolve survey.csv --column a --family normal --scale 1",
    ],
)
@pytest.mark.parametrize("unit", [1e-6, 1e4])
def test_the_unit_of_sampling_weights_changes_no_verdict(mixtura, fit, unit):
    random = np.random.default_rng(0)
    kind = random.random(300) < 0.4
    survey = pandas.DataFrame(random.normal(size=(300, 2)) + 8 * kind[:, None], columns=["a", "b"])
    survey = survey.assign(kind=kind, w=unit * random.uniform(1, 2, 300))
    survey.to_csv("survey.csv", index=False)
    assert mixtura(f"{fit} --weight w --save m.json").status == 0
    survey[:2].to_csv("few.csv", index=False)
    few = mixtura("predict m.json few.csv")
    assert "of 2 rows" in few.text
    assert "shifted" not in few.err
    survey.assign(a=survey["a"] + 30).to_csv("moved.csv", index=False)
    assert mixtura("predict m.json moved.csv --json").json["shifted"]
