"""Student t tails: one number of degrees of freedom ν for all components."""

import math

from mixtura.kernels.finite.evidence import digamma_gap

LEAST_DF, MOST_DF = 2.5, 1000.0  # above 2, covariances exist; at 1000, tails are a normal's

_digamma_gap = digamma_gap.py_func  # type: ignore[attr-defined]


def better_df(
    df: float, d: float, count: float, weight: float, logarithms: float, cost: float
) -> float:
    """A step of Fisher scoring in 1/ν, for rows with d cells observed, allowing for a new scale.

    `count`, `weight` and `logarithms` are Σ r, Σ r u and Σ r log(1 + δ/ν) of a pass. The prior
    takes `cost`/ν from the objective.
    """
    digammas = _digamma_gap((df + d) / 2) - _digamma_gap(df / 2) + math.log1p(d / df)
    score = (count * digammas - logarithms) / 2 + (count - weight) * (0.5 + 1 / (df + d))
    information = count * d * (d + 2) / (2 * (df + d) * (df + d + 2))  # both are over ν²
    inverse = 1 / df - (score + cost / df**2) / information
    return float(1 / min(max(inverse, 1 / MOST_DF, 1 / df / 4), 1 / LEAST_DF, 2 / df + 0.05))
