import numpy as np
import pandas
import pytest


def test_counters_and_identifiers_are_left_out_with_a_reason(read):
    random = np.random.default_rng(0)
    frame = pandas.DataFrame(
        {
            "gene": np.arange(1, 21),
            "rank": random.permutation(20),
            "PatientID": random.integers(1000, 9999, 20),
            "player_id": ["sa1", *map(str, range(100, 138, 2))],
            "label": random.integers(0, 3, 20),
            "city": "Oslo",
            "notes": "",
            "store": [f"{7 * n:05}" for n in range(20)],
            "rise": "12 kg",
            "velocity": np.sort(random.choice(9999, 20, replace=False)),
            "body mass index": random.integers(18, 30, 20),
            "acid": random.integers(0, 9, 20),
            "NO": random.random(20),
        },
        index=np.arange(20) * 3,
    )
    with pytest.warns(UserWarning, match="'rise' holds numbers with a unit"):
        found = read(frame.to_csv())
    assert found.names == ["velocity", "body mass index", "acid", "NO"]
    assert found.left_out == {
        "column1": "a row index",
        "gene": "a row counter",
        "rank": "a row counter",
        "PatientID": "an identifier",
        "player_id": "an identifier",
        "label": "a group identifier",
        "city": "text",
        "notes": "empty",
        "store": "an identifier, with leading zeros",
        "rise": "text, such as '12 kg'",
    }
    assert read(frame.to_csv(), ["gene", "label"]).names == ["gene", "label"]


def test_the_values_of_a_frequency_table_are_not_a_row_counter(read, examples):
    found = read((examples / "claims.csv").read_text(), extras={"weight": "freq"})
    assert found.names == ["claims"]
    assert found.extras["weight"].sum() == 9461


def test_names_match_whatever_their_case_and_spacing(read):
    assert read(" Flow  Rate ,b\n1.5,2.5\n", ["flow_rate"]).values == 1.5
    assert read("t,T\n1.5,2.5\n", ["T"]).values == 2.5
    with pytest.raises(ValueError, match="2 columns called 'a'"):
        read("a,a\n1.5,2.5\n", ["a"])
    with pytest.raises(ValueError, match="no column 'lenght'; did you mean 'length'"):
        read("length,b\n1.5,2.5\n", ["lenght"])


def test_dates_are_left_out_and_measurements_with_misleading_names_are_not(read):
    random = np.random.default_rng(0)
    kept = ["ID (mm)", "id_mm", "lines of code", "students per class", "Index", "sales to date"]
    frame = pandas.DataFrame({name: random.integers(20, 40, 50) for name in kept})
    days = pandas.date_range("2021-11-01", periods=50, freq="7D")
    frame["revenue"] = random.integers(19_000_000, 21_000_000, 50)
    frame["seen"], frame["StartDate"] = days.strftime("%Y%m%d"), random.uniform(44e3, 45e3, 50)
    frame["extra"] = ""
    found = read(frame.to_csv(index=False), exclude="revenue,id mm")
    assert found.left_out == {
        "id_mm": "as asked",
        "revenue": "as asked",
        "seen": "a date",
        "StartDate": "a date",
        "extra": "empty",
    }
    assert read(frame.to_csv(index=False)).names == [*kept, "revenue"]


@pytest.mark.parametrize("codes", [10_000 + np.arange(60) ** 2, [33101, 73301, 60614] * 20])
def test_what_may_be_a_code_is_pointed_out(read, codes):
    text = pandas.DataFrame({"x": np.arange(60) % 7 + 0.5, "q": codes}).to_csv(index=False)
    with pytest.warns(UserWarning, match="'q' .*--exclude"):
        read(text)
    assert read(text, ["x", "q"]).names == ["x", "q"]


def test_codes_for_missing_values(read):
    text = "a,b\n-999,ND\n1.5,2.5\n2.5,-999.0\n3.5,1.5\n4.5,0.5\n"
    with pytest.raises(ValueError, match=r"'ND' .*--missing"):
        read(text)
    with pytest.warns(UserWarning, match="--missing -999"):
        read(text, missing=("ND",))
    values = read(text, missing=("-999", "ND")).values
    assert np.isnan(values).T.tolist() == [[1, 0, 0, 0, 0], [1, 0, 1, 0, 0]]
    typed = pandas.DataFrame({"a": np.float32([-99.9, 1.5])}).to_parquet()
    assert np.isnan(read(typed, missing=("-99.9",)).values[0])


def test_the_index_and_periods_of_pandas_are_no_measurements(read):
    months = pandas.period_range("2020-01", periods=3, freq="M")
    frame = pandas.DataFrame({"x": [1.5, 2.5, 7], "month": months, "serial": [70, 11, 45]})
    found = read(frame.set_index("serial").to_parquet())
    assert found.left_out == {"month": "dates", "serial": "a row index"}


@pytest.mark.parametrize(
    "added",
    [
        "cluster probability log_density cluster_2 probability_2 log_density_2",
        "component cluster_2 probability log_density",
        "probability component log_density outlier_pvalue",
        "posterior_mean posterior_sd posterior_low posterior_high lfdr",
    ],
)
def test_no_earlier_result_is_fitted(read, added):
    names = ["x", *added.split()]
    frame = pandas.DataFrame(np.random.default_rng(0).random((9, len(names))), columns=names)
    assert read(frame.to_csv(index=False)).names == ["x"]


def test_a_column_of_words_that_starts_with_digits_is_text(read):
    frame = pandas.DataFrame({"x": np.arange(70) / 7, "drive": ["4"] * 30 + ["front"] * 40})
    assert read(frame.to_csv(index=False)).names == ["x"]
