"""Step rules: how far to move from Θ, given its EM image M(Θ).

Peters and Walker iterate Θ + ε (M(Θ) − Θ). Near a maximum this converges for every ε in (0, 2),
fastest at ε = 2/(1 + τ). M(Θ) − Θ is the gradient times a matrix Q, which also makes Q a good
first inverse Hessian for a quasi-Newton method.

A rule sees no rows and no covariance structure. It offers steps, the boldest first; the loop takes
the first that does not lower the likelihood, and the plain EM step if none is left.
"""

from collections.abc import Callable, Iterator
from functools import partial

from mixtura.arrays import Floats
from mixtura.finite.optimize.curvature import Curvature
from mixtura.finite.problem import Iterate

StepRule = Callable[[Iterate, Curvature], Iterator[Floats]]

_LONGEST = 1.99  # at 2 the fastest mode would never die out
# In more columns, nearly every row belongs wholly to one component. EM then ends in a few steps,
# and the secants, which record single rows that changed sides, would only mislead it.
_WIDE, _PLAIN_STEPS = 32, 6


def fixed_step(size: float, point: Iterate, curvature: Curvature) -> Iterator[Floats]:
    """The step ε = `size`, then one half as far from 1."""
    if size != 1:
        yield size * point.ascent
        yield (size + 1) / 2 * point.ascent


def optimal_step(point: Iterate, curvature: Curvature) -> Iterator[Floats]:
    """The step 2/(1 + τ), with τ estimated from the steps before."""
    return fixed_step(min(2 / (1 + curvature.tau()), _LONGEST), point, curvature)


def quasi_newton_step(point: Iterate, curvature: Curvature) -> Iterator[Floats]:
    """L-BFGS in the metric Q; where that overshoots twice, the optimal step."""
    if point.model.n_columns > _WIDE and curvature.n_trials < _PLAIN_STEPS:
        return
    for _ in range(2):  # the loop learns from a failed step, so the second differs
        step, gain = curvature.newton(point)
        if not gain > 0:
            break
        # Where the likelihood curves upwards there is no Newton step, only a way to go further.
        yield step * 2.0 ** min(curvature.convex_run, 10) if curvature.convex_run else step
    curvature.forget()
    yield from optimal_step(point, curvature)


STEP_RULES: dict[str, StepRule] = {"auto": quasi_newton_step, "optimal": optimal_step}


def step_rule(step: str | float) -> StepRule:
    """The rule with this name, or the fixed step of this size."""
    return STEP_RULES[step] if isinstance(step, str) else partial(fixed_step, float(step))
