"""Model files of version 2 give the answers that they gave when they were saved."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mixtura import load

VERSION_2 = Path(__file__).with_name("version_2")


@pytest.mark.parametrize("name", ["survey", "wide"])
def test_a_saved_mixture_still_gives_its_answers(name):
    model, saved = load(VERSION_2 / f"{name}.json"), pd.read_csv(VERSION_2 / f"{name}.csv")
    rows = saved[model.feature_names_in_]
    assert_array_equal(model.predict(rows), saved["cluster"])
    assert_allclose(model.score_samples(rows), saved["log_density"], rtol=1e-9)
    assert_allclose(model.outlier_pvalue(rows), saved["outlier_pvalue"], rtol=1e-6)
    assert model.summary().startswith("2 clusters")
