"""A file that is streamed gets the answers that it gets in memory."""

from pathlib import Path

import numpy as np
import polars
import pytest
from polars.testing import assert_frame_equal

from mixtura.files import sizes

EFFECTS = "--column a --family normal --scale se --weight w --null 0"


@pytest.fixture
def stream(monkeypatch, mixtura):
    """Write a table whole and in parts; calling the fixture makes it count as large."""
    random, n_rows = np.random.default_rng(0), 9000
    a = random.normal(size=n_rows) + 7 * (np.arange(n_rows) % 3 == 0)
    a[random.integers(n_rows, size=30)] = np.nan
    columns = {"name": [f"=g{n}" for n in range(n_rows)], "id": np.arange(n_rows), "a": a}
    columns |= {"se": random.uniform(0.9, 1.1, n_rows), "w": random.integers(1, 4, n_rows)}
    frame = polars.DataFrame(columns, nan_to_null=True)
    frame.write_csv("whole.csv")
    frame[:5000].write_csv("part-0.csv")
    frame[5000:].write_csv("part-1.csv")

    def stream():
        for name in ("HELD_CELLS", "BLOCK_CELLS", "WRITTEN_CELLS"):
            monkeypatch.setattr(sizes, name, 0)

    return stream


@pytest.mark.parametrize(
    ("line", "suffix"),
    [
        ("cluster {} --columns a --weight w", "csv"),
        (f"deconvolve {{}} {EFFECTS}", "parquet"),
        ("predict clusters.json {}", "parquet"),
        ("predict effects.json {}", "csv"),
    ],
)
def test_facts_and_rows_agree(mixtura, stream, line, suffix):
    if line.startswith("predict"):
        fit = "cluster --columns a" if "clusters" in line else f"deconvolve {EFFECTS}"
        assert mixtura(f"{fit} whole.csv --save {line.split()[1]}").status == 0
    held = mixtura(f"{line.format('whole.csv')} --json --out held.{suffix}").json
    stream()
    streamed = mixtura(
        f"{line.format('part-0.csv part-1.csv')} --json --out streamed.{suffix}"
    ).json

    for name in ("n_rows", "n_rows_left_out", "total_weight", "n_unlikely", "shifted"):
        assert streamed.get(name) == held.get(name)
    assert streamed["log_likelihood"] == pytest.approx(held["log_likelihood"], abs=0.01)
    assert streamed.get("discoveries", {}) == pytest.approx(held.get("discoveries", {}), abs=3)
    assert "of part-0.csv" in streamed["warnings"][0]
    read = getattr(polars, f"read_{suffix}")
    assert_frame_equal(read(f"streamed.{suffix}"), read(f"held.{suffix}"), abs_tol=0.01)


def test_the_same_rows_are_ranked_and_the_report_is_drawn(mixtura, stream):
    def ranked(result):
        return [word for word in result.text.split() if word.startswith("=g")]

    held = ranked(mixtura(f"deconvolve whole.csv {EFFECTS} --no-smooth --method npmle"))
    stream()
    assert ranked(mixtura(f"deconvolve part-*.csv {EFFECTS} --no-smooth --report r.html")) == held
    assert len(held) == 20
    assert "<img" in Path("r.html").read_text()
