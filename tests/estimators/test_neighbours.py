"""Every estimator gets on with other libraries, subclasses and threads in the same way."""

import ast
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import packages_distributions
from pathlib import Path

import array_api_strict as xp
import dask.dataframe as dd
import numpy as np
import pandas
import pytest
from numpy.testing import assert_array_equal

from mixtura import GaussianMixture, Mixture, MixtureClassifier, NonparametricMixture, scan
from mixtura.data.device import to_host

ESTIMATORS = [GaussianMixture, Mixture, MixtureClassifier, NonparametricMixture]
y = np.arange(400) % 2
TABLE = pandas.DataFrame(np.random.default_rng(0).normal(6 * y[:, None], size=(400, 10)))
TABLE = TABLE.add_prefix("c")
X = TABLE[["c0"]]


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_generator_is_a_seed_and_a_device_needs_no_float64(kind):
    narrow = X.to_numpy(np.float32)
    on_device = xp.asarray(narrow, device=xp.Device("no_float64"))
    found, expected = (
        kind(random_state=np.random.default_rng(0)).fit(rows, y).predict_proba(rows)
        for rows in (on_device, narrow)
    )
    np.testing.assert_allclose(to_host(found), expected, atol=1e-3)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_threads_may_label_one_scan_and_dask_may_join_partitions(kind, tmp_path):
    model = kind().fit(X, y)
    dd.from_pandas(TABLE, 8).to_parquet(tmp_path / "parts", write_index=False)
    frame = dd.read_parquet(tmp_path / "parts")
    labelled = frame.assign(label=model.predict(frame[["c0"]])).compute(scheduler="sync")
    assert_array_equal(labelled["label"], model.predict(X))

    rows, outs = scan(tmp_path / "parts", "c0"), [tmp_path / f"{n}.csv" for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda out: model.label(rows, out), outs))
    assert len({out.read_bytes() for out in outs}) == 1
    assert len(pandas.read_csv(outs[0])) == len(X)


@pytest.mark.parametrize("kind", [GaussianMixture, Mixture])
def test_a_subclass_may_override_fit_as_scikit_learn_defines_it(kind):
    class Counting(kind):
        def fit(self, X, y=None):
            self.n_fits = getattr(self, "n_fits", 0) + 1
            return super().fit(X, y)

    model = Counting(2)
    assert_array_equal(model.fit_predict(X), kind(2).fit_predict(X))
    assert model.n_fits == 1


def test_every_library_that_is_imported_is_declared():
    root, imported = Path(__file__).parents[2], set()
    for path in (root / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
    declared = {one.partition(">")[0] for one in project["dependencies"]}
    with_dask = {"dask", "distributed", "pandas"}
    providers = packages_distributions()
    for name in imported - sys.stdlib_module_names - with_dask - {"mixtura"}:
        assert {one.lower().replace("_", "-") for one in providers[name]} & declared, name
