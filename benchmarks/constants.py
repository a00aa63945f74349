"""Does each constant of the prior and of the rules for clusters matter?

`python -m benchmarks.constants` sets each in turn to a third and to three times its value, and
refits the yardstick's tuning tables of up to 1,000 rows, Gaia's star field, and a tight group
inside a large one.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.timing import print_header, print_row
from benchmarks.yardstick.battery import tables
from benchmarks.yardstick.trial import data_path, read_table
from mixtura import Mixture
from mixtura.finite.clusters import rules
from mixtura.finite.evidence import prior

_SAME = 0.98  # the agreement from which two labellings are one answer


def problems():
    """Rows, a number of clusters, and labels if there are any."""
    for group in ("real", "shapes"):
        for name in tables(group, reserved=False):
            X, labels = read_table(f"battery/{group}/{name}")
            if len(X) <= 1000 and name != "vowel":  # which alone takes as long as all the others
                yield from ((X, k, labels) for k in ("auto", len(np.unique(labels))))
    yield pd.read_csv(data_path("gaia_field")).iloc[:, :3], "auto", None
    random = np.random.default_rng(0)
    yield np.r_[random.normal(size=(300_000, 3)), random.normal(0.6, 0.05, (150, 3))], "auto", None


def assign(name, value):
    """In every module that has imported it too."""
    for module_name, module in sys.modules.items():
        if module_name.startswith("mixtura.finite") and name in vars(module):
            setattr(module, name, value)


def main():
    cases = list(problems())

    def fit_all():
        found = [Mixture(k).fit_predict(X) for X, k, _ in cases]
        pairs = zip(found, cases, strict=True)
        return found, np.mean([adjusted_rand_score(y, f) for f, (*_, y) in pairs if y is not None])

    usual, score = fit_all()
    print(f"{len(cases)} fits, with a mean ARI of {score:.3f}\n")
    print_header("Constant", "Value", "A third: fits changed, ARI", "Three times: likewise")
    for module in (prior, rules):
        for name, value in [(n, v) for n, v in vars(module).items() if n.isupper()]:
            cells = []
            for factor in (1 / 3, 3):
                assign(name, value * factor)
                found, other = fit_all()
                agreements = map(adjusted_rand_score, usual, found)
                cells.append(f"{sum(a < _SAME for a in agreements)}, {other - score:+.3f}")
            assign(name, value)
            print_row(name, value, *cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
