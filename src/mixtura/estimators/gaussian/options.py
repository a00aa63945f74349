"""The arguments of `GaussianMixture`, checked and turned into the engine's settings."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Bools
from mixtura.data import progress
from mixtura.data.seeds import Seed, as_random_state, search_seed
from mixtura.data.source import Source
from mixtura.estimators.gaussian.fitted import GaussianFit
from mixtura.estimators.gaussian.parameters import PARTS, Given, check_parameters, structure_named
from mixtura.estimators.gaussian.starts import INITIALISERS, starts
from mixtura.estimators.rules import (
    COMPONENTS,
    COMPONENTS_OR_AUTO,
    Rule,
    check_rules,
    check_size,
    is_auto,
    whole,
)
from mixtura.finite.covariances import Covariance
from mixtura.finite.fit import Settings
from mixtura.finite.optimize.climb import Effort
from mixtura.finite.optimize.steps import STEP_RULES, step_rule
from mixtura.finite.problem import nothing_held

MOST_COLUMNS = 2000  # for whole covariance matrices, each of which then takes 32 MB


@dataclass(eq=False, repr=False)
class Options:
    """`GaussianMixture` describes these, and inherits its constructor from here."""

    n_components: int | str = "auto"
    _: KW_ONLY
    covariance_type: str = "full"
    step: float | str = "auto"
    tol: float | str = "auto"
    reg_covar: float | str = "auto"
    max_iter: int = 10_000
    max_components: int = 64
    n_init: int = 1
    init_params: str = "auto"
    weights_init: ArrayLike | None = None
    means_init: ArrayLike | None = None
    precisions_init: ArrayLike | None = None
    covariances_init: ArrayLike | None = None
    fixed: Mapping[str, ArrayLike] | None = None
    weight_type: str = "auto"
    random_state: Seed = None
    warm_start: bool = False
    verbose: int = 0
    verbose_interval: int = 10


def make_settings(options: Options, source: Source, warm: GaussianFit | None) -> Settings:
    """Check every parameter. `warm` is the fit to resume, if any."""
    check_rules(options, _RULES)
    structure = structure_named(options.covariance_type)
    if source.n_columns > MOST_COLUMNS and not structure.diagonal:
        raise ValueError(
            f"The data has {source.n_columns} columns, over the limit of {MOST_COLUMNS} for whole "
            "covariance matrices; choose fewer columns or the diag covariance type."
        )
    k = None if is_auto(options.n_components) else int(options.n_components)
    given = _given(options, structure, k, source.n_columns)
    k = given.k if warm is None or given.k else warm.n_components
    if warm is not None and warm.n_components != k:
        raise ValueError(
            f"A warm start has {warm.n_components} components, not {k}; keep n_components as it "
            "was, or turn warm_start off."
        )
    if warm is not None and structure != warm.structure:
        raise ValueError(
            "A warm start cannot change the covariance type; keep covariance_type as it was, "
            "or turn warm_start off."
        )
    check_size(source, k, "components")
    fixed = _fixed_mask(options.fixed, given, structure)

    random = as_random_state(options.random_state)
    method, n_starts = options.init_params, 1 if warm else options.n_init
    searching = method == "auto" and warm is None and given.is_empty()
    if k is None and not searching:
        raise ValueError(
            f"init_params={method!r} needs a number of components; give n_components, "
            'or leave init_params at "auto".'
        )
    seed = search_seed(options.random_state) if searching else 0
    n_searches = 0 if not searching else n_starts if k is None else 1
    own_random = seed if method == "auto" else random
    if warm is not None:
        given = Given(k, warm.weights, warm.means, warm.model.covariances)
    return Settings(
        structure,
        _effort(options, source, warm),
        k,
        options.max_components,
        None if is_auto(options.reg_covar) else float(options.reg_covar),
        tuple(range(seed, seed + n_searches)),
        partial(starts, given, method, own_random, n_starts - n_searches),
        fixed,
    )


def _given(options: Options, structure: Covariance, k: int | None, d: int) -> Given:
    if options.precisions_init is not None and options.covariances_init is not None:
        raise ValueError("precisions_init and covariances_init say the same; give only one.")
    shapes = "covariances_init" if options.precisions_init is None else "precisions_init"
    names = "weights_init", "means_init", shapes
    return check_parameters(tuple(getattr(options, name) for name in names), names, structure, k, d)


def _fixed_mask(fixed: object, given: Given, structure: Covariance) -> Bools | None:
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
        is_partial = len(set(indices)) < len(held)
        if part == "covariances" and is_partial and structure.coupled and not structure.shared:
            raise ValueError(
                "Covariances of this type have parts in common, so none can be fixed alone; "
                "fix all with True, or choose the full covariance type."
            )
        held[slice(None) if part == "covariances" and structure.shared else indices,
             PARTS.index(part)] = True  # fmt: skip
    return held if held.any() else None


def _size(value: object) -> bool:
    return is_auto(value) or (isinstance(value, Real) and 0 <= float(value) < math.inf)


def _step(value: object) -> bool:
    if isinstance(value, str):
        return value in STEP_RULES
    return isinstance(value, Real) and 0 < float(value) < 2


_RULES: dict[str, Rule] = {
    "n_components": COMPONENTS_OR_AUTO,
    "max_components": COMPONENTS,
    "step": (
        _step,
        f"a number inside (0, 2), where the iteration converges, or one of {', '.join(STEP_RULES)}",
    ),
    "tol": (_size, 'a gain per row of 0 or more, or "auto"'),
    "reg_covar": (_size, 'a variance of 0 or more, or "auto"'),
    "max_iter": (whole(0), "a whole number from 0 up"),
    "n_init": (whole(1), "a whole number from 1 up"),
    "init_params": (
        lambda value: isinstance(value, str) and value in ("auto", *INITIALISERS),
        f"one of auto, {', '.join(INITIALISERS)}",
    ),
    "warm_start": (lambda value: isinstance(value, bool | np.bool_), "True or False"),
    "verbose": (whole(0), "a whole number from 0 up"),
    "verbose_interval": (whole(1), "a whole number from 1 up"),
}


def _effort(options: Options, source: Source, warm: GaussianFit | None) -> Effort:
    def watch(step: int, log_likelihood: float) -> None:
        progress.advance("Converging")
        if options.verbose and step % options.verbose_interval == 0:
            detail = f": log-likelihood {log_likelihood:.5f}" * (options.verbose > 1)
            print(f"  Iteration {step}{detail}")

    earlier = warm.history.lower_bound if warm and warm.history else -math.inf
    return Effort(
        step_rule(options.step),
        options.max_iter,
        per_row=None if is_auto(options.tol) else float(options.tol),
        earlier_likelihood=earlier * source.total_weight,
        watch=watch,
    )
