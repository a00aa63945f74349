"""`MixtureClassifier` on the real tables: cross-validated beside its peers, and with few labels.

A fold on which MclustDA fails, or a table on which it runs out of time, is left out of its figure.
"""

import shutil
import warnings

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold

import mixtura
from benchmarks.timing import PEERS, print_header, print_row, run_peer
from benchmarks.yardstick.trial import read_table

FEW = (3, 10)  # labels a class
_FOLDS = 5
_FIGURES = ["accuracy", "stated", "LDA", "MclustDA"]


def _read(name):
    X, labels = read_table(f"battery/real/{name}")
    return X, np.unique(labels, return_inverse=True)[1]


def cross_validate(name, limit):
    """Our accuracy, the mean probability of our answers, and the peers' accuracy."""
    X, y = _read(name)
    folds, ours, stated, linear = np.empty((4, len(y)))
    splits = StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(X, y)
    for fold, (fitted, held) in enumerate(splits):
        model = mixtura.MixtureClassifier().fit(X[fitted], y[fitted])
        folds[held], ours[held] = fold, model.predict(X[held])
        stated[held] = model.predict_proba(X[held]).max(axis=1)
        linear[held] = LinearDiscriminantAnalysis().fit(X[fitted], y[fitted]).predict(X[held])
    command = ["Rscript", PEERS / "mclust_da.R", str(X.shape[1])]
    mclust = np.array(
        run_peer(command, np.c_[X, y, folds], limit) if shutil.which("Rscript") else []
    )
    done = np.flatnonzero(mclust >= 0)
    theirs = np.mean(mclust[done] == y[done]) if len(done) else np.nan
    return np.mean(ours == y), stated.mean(), np.mean(linear == y), theirs


def few_labels(name, few, seed):
    """The accuracy on the other rows and the mean probability of the answers, when `few` random
    rows of each class have their labels, but never over half of it."""
    (X, y), random = _read(name), np.random.default_rng(seed)
    given = np.full(len(y), -1)
    for label in range(y.max() + 1):
        members = random.permutation(np.flatnonzero(y == label))
        given[members[: min(few, max(len(members) // 2, 1))]] = label
    model, rest = mixtura.MixtureClassifier().fit(X, given), given < 0
    probabilities = model.predict_proba(X[rest])
    stated = np.maximum(probabilities.max(axis=1), 1 - probabilities.sum(axis=1))
    return model.score(X[rest], y[rest]), stated.mean()


def report(names, seeds, limit):
    """`limit` is the seconds that MclustDA has for each fold."""
    titles = [f"{few} labels a class: {figure}" for few in FEW for figure in ("accuracy", "stated")]
    print_header("Table", "Accuracy", "Stated", *_FIGURES[2:], *titles)
    found = pd.DataFrame(columns=_FIGURES + titles, dtype=float)
    for name in names:
        with warnings.catch_warnings(action="ignore"):
            draws = [[few_labels(name, few, seed) for few in FEW] for seed in range(seeds)]
            found.loc[name] = [*cross_validate(name, limit * _FOLDS), *np.mean(draws, 0).ravel()]
        print_row(name, *_cells(found.loc[name]))
    for title, part in (("All", found), ("Where MclustDA answers", found.dropna())):
        print_row(f"{title}: {len(part)} tables", *_cells(part.mean(skipna=False)))


def _cells(figures):
    return ["" if np.isnan(figure) else f"{figure:.3f}" for figure in figures]
