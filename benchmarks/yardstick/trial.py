"""One seeded attempt at a problem, with either clustering estimator."""

import contextlib
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd

import mixtura

ESTIMATORS = ("GaussianMixture", "Mixture")


class NoDataError(Exception):
    """The folder of real data sets is not at hand."""


def data_path(name):
    if "MIXTURA_DATA" not in os.environ:
        raise NoDataError("MIXTURA_DATA is not set")
    return Path(os.environ["MIXTURA_DATA"], f"{name}.csv")


def read_table(name):
    """The measurements (n, d) of a file in MIXTURA_DATA, and its labels (n,) if it has any."""
    table = pd.read_csv(data_path(name))
    labels = table.pop("label").to_numpy() if "label" in table else None
    return table.to_numpy(float), labels


def as_rows(values):
    return values[:, None] if np.ndim(values) == 1 else values


class Trial:
    """Draws a problem's data from its seed, and hides how the two estimators differ."""

    def __init__(self, seed, estimator="GaussianMixture", covariance_type="full"):
        self.seed, self.estimator, self.covariance_type = seed, estimator, covariance_type
        self.random = np.random.default_rng(seed)
        self.normal = self.random.normal

    def table(self, name):
        """`read_table`, with the rows shuffled for every seed but 0."""
        X, labels = read_table(name)
        order = self.random.permutation(len(X)) if self.seed else slice(None)
        return X[order], None if labels is None else labels[order]

    def fit(self, X, k="auto", sample_weight=None, **options):
        """A fit under default settings, apart from `options`."""
        if self.estimator == "GaussianMixture":
            options = {"covariance_type": self.covariance_type, **options}
        model = getattr(mixtura, self.estimator)(k, **options)
        return model.fit(as_rows(X), sample_weight=sample_weight)

    def labels(self, model, X):
        """Each row's cluster. A `GaussianMixture` of a given k takes its components as such."""
        merges = self.estimator == "GaussianMixture" and model.n_components == "auto"
        return (model.predict_cluster if merges else model.predict)(as_rows(X))

    def cluster(self, X, k="auto", sample_weight=None):
        """`fit`, then the `labels` of the same rows."""
        return self.labels(self.fit(X, k, sample_weight), X)

    def outlier_scores(self, model, X):
        """Larger for rows that are more unusual."""
        return -model.outlier_pvalue(X)


def sizes(labels):
    """The clusters' numbers of rows, the largest first."""
    return sorted(np.unique(labels, return_counts=True)[1].tolist(), reverse=True)


def best_f1(labels, members):
    """The F1 score of the one cluster that best matches the rows marked in `members`."""
    common = np.bincount(labels[members], minlength=labels.max() + 1)
    return float((2 * common / (np.bincount(labels) + members.sum())).max())


@contextlib.contextmanager
def cpu_limit(seconds):
    """Raise TimeoutError once the process has computed for so long."""

    def interrupt(*_):
        raise TimeoutError(f"over {seconds:g} s of processor time")

    before = signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
