import numpy as np
import pandas
import pytest

from mixtura.files.read.opening import open_table
from mixtura.files.read.selection import refuse_totals, select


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
            "rise": "12%",
            "velocity": np.sort(random.choice(9999, 20, replace=False)),
            "body mass index": random.integers(18, 30, 20),
            "acid": random.integers(0, 9, 20),
            "NO": random.random(20),
        },
        index=np.arange(20) * 3,
    )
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
        "rise": "text, such as '12%'",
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


@pytest.mark.parametrize(("last", "is_total"), [("Total,28.5,16", True), ("f,28.4,15", False)])
def test_a_row_of_totals_is_refused(tmp_path, last, is_total):
    path = tmp_path / "t.csv"
    path.write_text(f"n,x,y\na,1.5,4\nb,9,1\nc,7,1\nd,6,8\ne,5,2\n{last}\n")
    with open_table(path) as table:
        if is_total:
            with pytest.raises(ValueError, match=r"line 7.*--footer-rows 1"):
                refuse_totals(table, select(table))
        else:
            assert refuse_totals(table, select(table)) is None
