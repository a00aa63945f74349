"""A hard case is a function that asserts the right result of one `Trial`; its score is a rate."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.yardstick.trial import ESTIMATORS, NoDataError, Trial, cpu_limit

EVERY_TYPE = ("full", "tied", "diag", "spherical")
OWN_SHAPES = ("full", "diag", "spherical")
GAUSSIAN = ("GaussianMixture",)
CASES = {}


@dataclass(frozen=True)
class Rate:
    trials: int
    failures: dict[int, str]  # why, by seed

    @property
    def held(self):
        return self.trials - len(self.failures)

    @property
    def share(self):
        return self.held / self.trials


def rate(check, seeds, estimator="GaussianMixture", types=("full",), limit=60, on_warning="ignore"):
    """How often `check(trial)` raises nothing. The seeds take the covariance `types` in turn."""
    failures = {}
    for seed in range(seeds):
        try:
            with warnings.catch_warnings(action=on_warning), cpu_limit(limit):
                check(Trial(seed, estimator, types[seed % len(types)]))
        except NoDataError:
            raise
        except Exception as error:
            failures[seed] = f"{type(error).__name__}: {' '.join(str(error).split())}"
    return Rate(seeds, failures)


@dataclass(frozen=True)
class Case:
    check: Callable[[Trial], None]
    part: str
    types: tuple[str, ...]  # the covariance types that can express the answer
    estimators: tuple[str, ...]
    most_seeds: int  # for cases that are slow, or that a seed hardly changes

    def rate(self, seeds=20, estimator="GaussianMixture", covariance_type=None, **options):
        types = (covariance_type,) if covariance_type else self.types
        return rate(self.check, min(seeds, self.most_seeds), estimator, types, **options)


def case(types=("full",), estimators=ESTIMATORS, most_seeds=10**6):
    """Enter a function in `CASES`, under its own name and as part of its module."""

    def enter(check):
        part = check.__module__.rpartition(".")[2]
        CASES[check.__name__] = Case(check, part, types, estimators, most_seeds)
        return check

    return enter
