"""Every code sample in the README and the docs runs: a page's blocks in order, in one namespace."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator

from mixtura import GaussianMixture, Mixture, MixtureClassifier, NonparametricMixture

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_samples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "docs" / "images").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
        elif language == "sh":
            lines = code.replace("\\\n", " ")
            for arguments in re.findall(r"^(?:uv run )?mixtura (.*)", lines, re.M):
                command = [sys.executable, "-c", "from mixtura.cli import main; main()"]
                subprocess.run([*command, *shlex.split(arguments, comments=True)], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)[)#]", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("model", "page"),
    [
        (Mixture(), "clustering.md"),
        (MixtureClassifier(), "classifying.md"),
        (GaussianMixture(), "reference.md"),
        (NonparametricMixture(), "mixing-distributions.md"),
    ],
)
def test_the_reference_names_all_that_is_public(model, page):
    model.fit(np.random.default_rng(0).normal(size=(50, 1)), np.arange(50) % 2)
    inherited = {*dir(BaseEstimator), *(name for name in dir(model) if name.endswith("_request"))}
    public = {name for name in dir(model) if not name.startswith("_")} - inherited
    assert public - set(re.findall(r"`(\w+)", (ROOT / "docs" / page).read_text("utf-8"))) == set()
