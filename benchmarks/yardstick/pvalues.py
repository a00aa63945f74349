"""How often held-out rows of the real tables have an `outlier_pvalue` under a level."""

import warnings

import numpy as np
from sklearn.model_selection import KFold

from benchmarks.timing import print_header, print_row
from benchmarks.yardstick.trial import Trial, read_table

LEVELS = (0.0001, 0.001, 0.01, 0.05)


def held_out_pvalues(estimator, name):
    """Each row's, from a fit to the other four of five folds."""
    X, _ = read_table(f"battery/real/{name}")
    splits = KFold(5, shuffle=True, random_state=0).split(X)
    with warnings.catch_warnings(action="ignore"):
        fits = ((Trial(0, estimator).fit(X[fitted]), held) for fitted, held in splits)
        return np.concatenate([model.outlier_pvalue(X[held]) for model, held in fits])


def report(estimator, names):
    print_header("Table", "Rows", *(f"Under {level:g}" for level in LEVELS))
    found = {name: held_out_pvalues(estimator, name) for name in names}
    for name, pvalues in [*found.items(), ("All", np.concatenate([*found.values()]))]:
        print_row(name, len(pvalues), *(f"{np.mean(pvalues < level):.4f}" for level in LEVELS))
