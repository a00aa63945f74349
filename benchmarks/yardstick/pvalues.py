"""How often new rows, real and simulated, have an `outlier_pvalue` under a level."""

import warnings

import numpy as np
from sklearn.model_selection import KFold

from benchmarks.timing import print_header, print_row
from benchmarks.yardstick.trial import Trial, read_table

LEVELS = (0.0001, 0.001, 0.01, 0.05)
SHAPES = {
    "Normal": lambda random, n: random.normal(size=(n, 3)),
    "Lognormal": lambda random, n: random.lognormal(size=(n, 3)),
    "Exponential, 10 columns": lambda random, n: random.exponential(size=(n, 10)),
    "t, 2 degrees of freedom": lambda random, n: random.standard_t(2, size=(n, 3)),
    "Cauchy, 1 column": lambda random, n: random.standard_cauchy(size=(n, 1)),
}
_NEW_ROWS = 10_000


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


def report_simulated(estimator, seeds):
    """A rate varies much from fit to fit, so each of the `seeds` stands for five fits."""
    print_header("Rows", "Fitted", *(f"Under {level:g}" for level in LEVELS))
    for name, draw in SHAPES.items():
        for n in (30, 300, 3000):
            trials = (Trial(seed, estimator) for seed in range(5 * seeds))
            with warnings.catch_warnings(action="ignore"):
                fits = ((trial.fit(draw(trial.random, n)), trial.random) for trial in trials)
                found = np.array([fit.outlier_pvalue(draw(r, _NEW_ROWS)) for fit, r in fits])
            print_row(name, n, *(f"{np.mean(found < level):.5f}" for level in LEVELS))
