"""No output replaces a file of another kind."""

import gzip
import resource
import shutil
from pathlib import Path

import polars
import pytest
from matplotlib.figure import Figure

from mixtura import load, scan

FIT = "cluster faithful.csv --components 1"
OUTPUTS = {"out": "o.csv", "save": "o.json", "plot": "o.png", "report": "o.html"}


def test_an_output_replaces_its_own_kind_and_no_other(mixtura):
    every = " ".join(f"--{option} {name}" for option, name in OUTPUTS.items())
    for more in [every, "--out o.parquet --plot o.svg", "--out o.tsv.gz --plot o.pdf"]:
        assert [mixtura(f"{FIT} {more}").status for _ in range(2)] == [0, 0]
    Path("settings.json").write_text('{"format": "other"}')
    Path("note").write_text("A line of words")
    Path("packed").write_bytes(gzip.compress(Path("claims.csv").read_bytes()))
    polars.read_csv("claims.csv").write_parquet("typed")
    for option, own in OUTPUTS.items():
        for other in {
            *OUTPUTS.values(),
            "galaxies.csv",
            "settings.json",
            "packed",
            "typed",
            "note",
        } - {own}:
            target = Path(shutil.copy(other, "target" + Path(own).suffix))
            assert "left as it is" in mixtura(f"{FIT} --{option} {target}").err
            assert target.read_bytes() == Path(other).read_bytes()


def test_a_file_of_the_users_own_is_safe_even_in_the_same_format(mixtura):
    Path("own.html").write_text("<!doctype html><html><body>Made with mixtura</body></html>")
    Path("own.json").write_text('{"models": [{"format": "mixtura-model"}]}')
    Path("own.csv").write_text("name,posterior_mean,log_density\na,1.5,2.5\n")
    polars.read_csv("own.csv").write_parquet("own.parquet")
    options = {"html": "report", "json": "save", "csv": "out", "parquet": "out"}
    for suffix in ("png", "jpg", "svg", "pdf"):
        Figure((1, 1)).savefig(f"own.{suffix}")
        options[suffix] = "plot"
    for suffix, option in options.items():
        before = Path(f"own.{suffix}").read_bytes()
        assert "left as it is" in mixtura(f"{FIT} --{option} own.{suffix}").err
        assert Path(f"own.{suffix}").read_bytes() == before


def test_every_command_replaces_its_own_earlier_output(mixtura):
    noisy = "deconvolve faithful.csv --column waiting --family normal --scale 5"
    Path("sexes.csv").write_text("x,sex\n" + "1.5,f\n2.5,f\n1.75,f\n7.5,m\n8.25,m\n9.5,m\n")
    lines = [
        f"{FIT} --plot o.jpg --save m.json",
        f"{FIT} --plot o.jpg",
        "predict m.json faithful.csv",
    ]
    for line in [
        *lines,
        "classify sexes.csv --label sex",
        f"{noisy} --null 0",
        "cluster sexes.csv",
    ]:
        assert mixtura(f"{line} --out o.csv").status == 0
    for _ in range(2):  # the results of a table that has some already get numbers
        assert mixtura("cluster o.csv --out again.csv").status == 0


@pytest.mark.parametrize("option", ["report", "save", "out"])
def test_a_forgotten_name_does_not_cost_the_first_table(mixtura, option):
    shutil.copy("faithful.csv", "a.csv")
    assert mixtura(f"cluster --{option} a.csv faithful.csv").status == 1
    assert Path("a.csv").read_bytes() == Path("faithful.csv").read_bytes()


def test_the_library_is_as_careful(mixtura):
    mixtura(f"{FIT} --save m.json")
    model, before = load("m.json"), Path("claims.csv").read_bytes()
    with pytest.raises(ValueError, match="is not a model"):
        model.save("claims.csv")
    with pytest.raises(ValueError, match="is not a table of results"):
        model.label(scan("faithful.csv"), "claims.csv")
    assert Path("claims.csv").read_bytes() == before


@pytest.mark.parametrize(
    "outputs",
    ["--out o.csv --save m.json", "--out o.parquet --save m.json", "--plot p.png", "--save m.json"],
)
def test_a_failed_write_names_its_path(mixtura, outputs):
    mixtura(f"{FIT} --out warm.csv --plot warm.png")  # so that no cache is left to write
    before, limit = set(Path().iterdir()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limit[1]))
    try:
        result = mixtura(f"{FIT} {outputs}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert f"Cannot write {outputs.split()[1]} (File too large)" in result.err
    assert set(Path().iterdir()) == before
