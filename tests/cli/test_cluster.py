from pathlib import Path

import numpy as np
import pandas
import polars
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score

from mixtura import Mixture, load


def test_old_faithful_reaches_its_known_likelihood(mixtura):
    found = mixtura("cluster faithful.csv --components 2 --json").json
    assert round(found["log_likelihood"], 2) == -1130.26
    assert (found["n_rows"], found["columns"]) == (272, ["eruptions", "waiting"])
    assert_allclose(found["weights"], [0.644, 0.356], atol=1e-3)
    assert_allclose(found["means"], [[4.290, 79.97], [2.036, 54.48]], atol=1e-2)


def test_with_no_options_the_small_groups_of_galaxies_are_called_out(mixtura):
    text = mixtura("cluster galaxies.csv").text
    called_out = text.partition("Small clusters:")[2].partition(".")[0]
    assert "(7 rows)" in called_out
    assert "(3 rows)" in called_out
    assert "runner-up" in text
    assert "±" in mixtura("cluster galaxies.csv --components auto").text


def test_the_command_and_the_library_give_the_same_default_answer(mixtura):
    found = mixtura("cluster faithful.csv --json --out rows.csv --save m.json").json
    frame = pandas.read_csv("faithful.csv")
    model = Mixture().fit(frame)
    assert pandas.read_csv("rows.csv")["cluster"].tolist() == model.labels_.tolist()
    assert found["evidence"] == {str(k): score for k, score in model.evidence_.items()}
    assert found["cluster_rows"] == pytest.approx(np.bincount(model.labels_))
    assert load("m.json").score_samples(frame).tolist() == model.score_samples(frame).tolist()


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ("--clusters 3", "Mixture"),
        ("--covariance diag --tails normal", "Mixture"),
        ("--components auto", "GaussianMixture"),
        ("--step 1", "GaussianMixture"),
        ("--covariance VEV", "GaussianMixture"),
    ],
)
def test_the_options_choose_the_kind_of_mixture(mixtura, options, kind):
    assert mixtura(f"cluster faithful.csv --json {options}").json["kind"] == kind
    assert "--clusters" in mixtura(f"cluster faithful.csv {options} --clusters 2 --step 1").err


def test_named_text_and_small_groups_survive_saving(mixtura):
    frame = pandas.read_csv("faithful.csv")
    frame.loc[:1, "waiting"] += 900
    frame["kind"] = np.where(frame["eruptions"] > 3, "long", "short")
    frame.to_csv("t.csv", index=False)
    frame[frame["kind"] == "short"].to_csv("short.csv", index=False)  # its levels are fewer
    options = "--columns eruptions,waiting,kind --min-cluster-size 5 --save m.json --out all.csv"
    text = mixtura(f"cluster t.csv {options} --report page.html").text
    assert "kind=short" in text
    assert "stability" in Path("page.html").read_text()
    written = pandas.read_csv("all.csv")
    assert written.index[written["cluster"] < 0].tolist() == [0, 1]
    assert " -1 1 " in mixtura("predict m.json short.csv --out some.csv").text
    short = written[written["kind"] == "short"]
    assert_allclose(pandas.read_csv("some.csv")["log_density"], short["log_density"])


@pytest.mark.parametrize("out", ["rows.csv", "rows.parquet"])
def test_written_rows_agree_with_the_printed_model(mixtura, out):
    found = mixtura("cluster faithful.csv --components 2 --json --out", out).json
    written = pandas.read_csv(out) if out.endswith("csv") else _parquet(out)
    original = pandas.read_csv("faithful.csv")
    parts = zip(found["weights"], found["means"], found["covariances"], strict=True)
    joint = np.array([w * multivariate_normal(m, c).pdf(original) for w, m, c in parts])

    assert list(written) == [
        *original,
        "component",
        "cluster",
        "probability",
        "log_density",
        "outlier_pvalue",
    ]
    assert written[list(original)].equals(original)
    assert written["component"].tolist() == joint.argmax(axis=0).tolist()
    assert_allclose(written["probability"], joint.max(axis=0) / joint.sum(axis=0))
    assert_allclose(written["log_density"], np.log(joint.sum(axis=0)))


def _parquet(path):

    return pandas.DataFrame(polars.read_parquet(path).to_dict(as_series=False))


def test_empty_cells_are_counted_and_no_row_vanishes(mixtura):
    frame = pandas.read_csv("faithful.csv")
    frame.loc[[3, 9], "waiting"] = np.nan
    frame.loc[5] = np.nan
    frame.to_csv("gaps.csv")
    result = mixtura("cluster gaps.csv --components 2 --out rows.csv")
    assert "Left out: column1 (a row counter)" in result.text
    assert "4 empty cells" in result.text
    assert "1 row with missing values (the first is line 7)" in result.err
    written = pandas.read_csv("rows.csv")
    assert len(written) == 272
    assert written.index[written["cluster"].isna()].tolist() == [5]


@pytest.mark.parametrize("classes", [["long", "short"], [10, 20]])
def test_a_compared_column_is_tabulated_and_not_fitted(mixtura, classes):
    frame = pandas.read_csv("faithful.csv")
    frame["kind"] = pandas.Series(np.where(frame["waiting"] > 70, *classes), dtype=object)
    frame.loc[7, "kind"] = None
    frame.to_csv("t.csv", index=False)
    found = mixtura("cluster t.csv --compare kind --json --out rows.csv").json
    written = pandas.read_csv("rows.csv").dropna()
    compared = found["comparison"]
    assert (found["columns"], found["n_rows"]) == (["eruptions", "waiting"], 272)
    assert compared["classes"] == list(map(str, classes))
    assert_allclose(compared["counts"], pandas.crosstab(written["cluster"], written["kind"]))
    agreement = adjusted_rand_score(written["kind"], written["cluster"])
    assert compared["adjusted_rand_index"] == pytest.approx(agreement)
    assert f"Rand index is {agreement:.2f}" in mixtura("cluster t.csv --compare kind").text


def test_weights_count_rows(mixtura):
    frame = pandas.read_csv("faithful.csv")
    frame.value_counts().reset_index().to_csv("counts.csv", index=False)
    found = mixtura("cluster counts.csv --components 2 --weight COUNT --json").json
    assert (round(found["log_likelihood"], 2), found["total_weight"]) == (-1130.26, 272)


def test_a_warning_is_a_plain_line_that_names_the_column(mixtura):
    pandas.read_csv("faithful.csv").assign(altitude=2240.5).to_csv("flat.csv", index=False)
    (line,) = mixtura("cluster flat.csv --components 2 --json").err.splitlines()
    assert line.startswith("Warning: ")
    assert "'altitude'" in line


def test_options_for_reading_reach_the_reader(mixtura):
    text = Path("faithful.csv").read_text().replace(",", ":").replace(".", ",")
    Path("t.csv").write_text(f"1:2\n{text}Übersicht\n", encoding="cp1252")
    options = "--encoding cp1252 --delimiter : --decimal comma --header-row 2 --footer-rows 1"
    found = mixtura(f"cluster t.csv --components 2 --json {options}").json
    assert round(found["log_likelihood"], 2) == -1130.26


def test_a_name_with_a_comma_can_be_chosen(mixtura):
    text = Path("faithful.csv").read_text().replace("waiting", '"wait, min"')
    Path("t.csv").write_text(text)
    for columns, names in [("wait, min", 1), ('"Wait, min", eruptions', 2)]:
        found = mixtura("cluster t.csv --components 1 --json --columns", columns).json
        assert found["columns"] == ["wait, min", "eruptions"][:names]


def test_users_text_stays_text_everywhere(mixtura):
    names = '"<script>alert(1)</script>","\x1b[31m[bold]$\\oops{$"'
    Path("t.csv").write_text(Path("faithful.csv").read_text().replace("eruptions,waiting", names))
    result = mixtura("cluster t.csv --components 2 --report page.html")
    assert r"\x1b[31m[bold]$\oops{$" in result.text
    assert "\x1b" not in result.out + result.err
    page = Path("page.html").read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert "<script" not in page
    assert page.count("src=") == page.count('src="data:image/png;base64,iVBOR') == 1
    assert "href=" not in page


def test_mclusts_covariance_models_go_by_their_names(mixtura):
    found = mixtura("cluster faithful.csv --components 2 --covariance VEV --json").json
    assert found["covariance_type"] == "VEV"
    eigenvalues = np.linalg.eigvalsh(found["covariances"])
    assert_allclose(*eigenvalues[:, 0] / eigenvalues[:, 1])


def test_the_comparison_counts_rows_whatever_the_unit_of_sampling_weights(mixtura):
    random = np.random.default_rng(0)
    kind, weights = random.random(200) < 0.4, random.uniform(1, 2, 200)
    table = pandas.DataFrame({"a": random.normal(8 * kind), "kind": kind ^ (weights > 1.9)})
    found = []
    for total in (1, 1e6):
        table.assign(w=weights / weights.sum() * total).to_csv("survey.csv", index=False)
        found += [mixtura("cluster survey.csv --weight w --compare kind --json").json["comparison"]]
    assert np.sum(found[0]["counts"]) == pytest.approx(200)
    assert found[0]["adjusted_rand_index"] == pytest.approx(found[1]["adjusted_rand_index"])
