"""Turn the parameters of `GaussianMixture` into the core's settings."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from mixtura.arrays import Bools, Ints
from mixtura.data import progress
from mixtura.data.source import Source
from mixtura.estimators.gaussian.starts import INITIALISERS, Given, read_given, starts
from mixtura.estimators.gaussian_input import MOST_COLUMNS
from mixtura.finite.covariances import COVARIANCES, Covariance
from mixtura.finite.fit import Settings
from mixtura.finite.optimize.climb import Effort
from mixtura.finite.optimize.steps import STEP_RULES, step_rule
from mixtura.finite.problem import nothing_held

MOST_COMPONENTS = 2000
PARTS = ("weights", "means", "covariances")


def make_settings(estimator: Any, source: Source, warm: Given | None) -> Settings:
    """Check every parameter. `warm` is the fit to resume, if any."""
    _check_scalars(estimator)
    structure = structure_named(estimator.covariance_type)
    if source.n_columns > MOST_COLUMNS and not structure.diagonal:
        raise ValueError(
            f"The data has {source.n_columns} columns, over the limit of {MOST_COLUMNS} for whole "
            "covariance matrices; choose fewer columns or the diag covariance type."
        )
    k = None if _is_auto(estimator.n_components) else int(estimator.n_components)
    given = read_given(estimator, structure, k, source.n_columns)
    k = given.k if warm is None or given.k else warm.k
    if warm is not None and warm.k != k:
        raise ValueError(
            f"A warm start has {warm.k} components, not {k}; keep n_components as it was, "
            "or turn warm_start off."
        )
    if warm is not None and structure != estimator._structure:
        raise ValueError(
            "A warm start cannot change the covariance type; keep covariance_type as it was, "
            "or turn warm_start off."
        )
    _check_size(source, k)
    fixed = fixed_mask(estimator.fixed, given, structure)

    random = check_random_state(estimator.random_state)
    method, n_starts = estimator.init_params, 1 if warm else estimator.n_init
    searching = method == "auto" and warm is None and given.is_empty()
    if k is None and not searching:
        raise ValueError(
            f"init_params={method!r} needs a number of components; give n_components, "
            'or leave init_params at "auto".'
        )
    # Without a random_state the search is still repeatable, and draws on no global generator.
    seed = 0 if estimator.random_state is None or not searching else int(random.randint(2**31))
    n_searches = 0 if not searching else n_starts if k is None else 1
    own_random = seed if method == "auto" else random
    return Settings(
        structure,
        _effort(estimator, source, warm is not None),
        k,
        estimator.max_components,
        None if _is_auto(estimator.reg_covar) else float(estimator.reg_covar),
        tuple(range(seed, seed + n_searches)),
        partial(starts, warm or given, method, own_random, n_starts - n_searches),
        fixed,
    )


def structure_named(name: Any) -> Covariance:
    if not isinstance(name, str) or name not in COVARIANCES:
        raise ValueError(
            f"There is no covariance type {name!r}; choose from {', '.join(COVARIANCES)}."
        )
    return COVARIANCES[name]


def fixed_mask(fixed: Any, given: Given, structure: Covariance) -> Bools | None:
    """The mask (k, 3) that `fixed={"means": [0], "covariances": True}` describes."""
    if fixed is None:
        return None
    if not isinstance(fixed, Mapping) or not set(fixed) <= set(PARTS):
        raise ValueError(
            f"fixed is {fixed!r}; give a dictionary from weights, means or covariances to a list "
            'of components or True, such as {"means": [0]}.'
        )
    held = nothing_held(given.k or 0)
    for part, chosen in fixed.items():
        everyone = chosen is True or (isinstance(chosen, str) and chosen == "all")
        indices = np.arange(len(held)) if everyone else np.ravel(() if chosen is False else chosen)
        if not everyone and not indices.size:
            continue
        if getattr(given, part) is None:
            either = " or precisions_init" * (part == "covariances")
            raise ValueError(f"Fixed {part} need starting values; give {part}_init{either}.")
        if indices.dtype.kind not in "iu" or not ((indices >= 0) & (indices < len(held))).all():
            raise ValueError(
                f"fixed[{part!r}] is {chosen!r}; list components from 0 to {len(held) - 1}, "
                "or give True for all."
            )
        if part == "covariances" and structure.coupled and not structure.shared:
            _check_all_fixed(indices, len(held))
        held[slice(None) if part == "covariances" and structure.shared else indices,
             PARTS.index(part)] = True  # fmt: skip
    return held if held.any() else None


def _check_all_fixed(indices: Ints, k: int) -> None:
    if len(set(indices)) < k:
        raise ValueError(
            "Covariances of this type have parts in common, so none can be fixed alone; "
            "fix all with True, or choose the full covariance type."
        )


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _whole(least: int, most: float = math.inf) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, Integral) and least <= int(value) <= most


def _size(value: Any) -> bool:
    return _is_auto(value) or (isinstance(value, Real) and 0 <= float(value) < math.inf)


def _step(value: Any) -> bool:
    if isinstance(value, str):
        return value in STEP_RULES
    return isinstance(value, Real) and 0 < float(value) < 2


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "n_components": (
        lambda value: _is_auto(value) or _whole(1, MOST_COMPONENTS)(value),
        f'a whole number from 1 to {MOST_COMPONENTS}, or "auto"',
    ),
    "max_components": (_whole(1, MOST_COMPONENTS), f"a whole number from 1 to {MOST_COMPONENTS}"),
    "step": (
        _step,
        f"a number inside (0, 2), where the iteration converges, or one of {', '.join(STEP_RULES)}",
    ),
    "tol": (_size, 'a gain per row of 0 or more, or "auto"'),
    "reg_covar": (_size, 'a variance of 0 or more, or "auto"'),
    "max_iter": (_whole(0), "a whole number from 0 up"),
    "n_init": (_whole(1), "a whole number from 1 up"),
    "init_params": (
        lambda value: isinstance(value, str) and value in ("auto", *INITIALISERS),
        f"one of auto, {', '.join(INITIALISERS)}",
    ),
    "warm_start": (lambda value: isinstance(value, bool | np.bool_), "True or False"),
    "verbose": (_whole(0), "a whole number from 0 up"),
    "verbose_interval": (_whole(1), "a whole number from 1 up"),
}


def _check_scalars(estimator: Any) -> None:
    for name, (allowed, remedy) in _RULES.items():
        if not allowed(value := getattr(estimator, name)):
            raise ValueError(f"{name} cannot be {value!r}; give {remedy}.")


def _check_size(source: Source, k: int | None) -> None:
    n_rows = int(max(source.n_rows, source.total_weight))
    if n_rows < 2:
        raise ValueError("The data has only one row (1 sample); give at least two.")
    if k is not None and k > n_rows:
        raise ValueError(
            f"{k} components are more than the {n_rows} rows of the data; ask for fewer "
            "components or give more rows."
        )


def _effort(estimator: Any, source: Source, warm: bool) -> Effort:
    def watch(step: int, log_likelihood: float) -> None:
        progress.advance("Converging")
        if estimator.verbose and step % estimator.verbose_interval == 0:
            detail = f": log-likelihood {log_likelihood:.5f}" * (estimator.verbose > 1)
            print(f"  Iteration {step}{detail}")

    return Effort(
        step_rule(estimator.step),
        estimator.max_iter,
        per_row=None if _is_auto(estimator.tol) else float(estimator.tol),
        earlier_likelihood=estimator.lower_bound_ * source.total_weight if warm else -math.inf,
        watch=watch,
    )
