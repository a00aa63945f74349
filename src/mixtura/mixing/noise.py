"""From the noise that the rows state to the noise that the model uses.

They differ in two cases. Standard errors that were estimated on few degrees of freedom are
moderated, and the noise is then t. An empirical null multiplies all scales by the width of the
middle of the data (Efron, 2004).
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq, minimize

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.families import Family, Normal, Student
from mixtura.mixing.moderation import Moderation
from mixtura.mixing.observations import Observations, is_constant, repeated, weighted_quantiles

SCALE_DF, COVARIATES = "scale_df", "covariates"
_AS_GOOD_AS_NORMAL = 500  # degrees of freedom
_FEWEST_FOR_NULL = 100  # rows


@dataclass(frozen=True)
class Noise:
    """`known` and `scale_df` hold for rows that do not carry their own."""

    family: Family
    known: float | None
    scale_df: float | None = None
    moderation: Moderation | None = None
    """None unless the scales are estimates."""
    factor: float = 1.0

    def stated(self, block: Block) -> Floats:
        """Each row's scale, exposure or trials as given, (n,)."""
        return self._each(block, self.family.known or "", self.known)

    def observations(self, block: Block) -> Observations:
        known = self.stated(block)
        if self.moderation:
            known = self._moderate(self.moderation, block)[0]
        known = known[:1] if block.n_rows and is_constant(known) else known
        known = known if self.factor == 1 else self.factor * known
        return Observations.of(
            block.values[:, 0], known, block.weights if block.weights.size else 1.0
        )

    def df(self, block: Block) -> Floats | None:
        """Each row's degrees of freedom, if estimated scales make the noise t."""
        if self.moderation is None or not isinstance(self.family, Student):
            return None
        return self._moderate(self.moderation, block)[1]

    def moderated(self, sample: Block) -> "Noise":
        """With estimated scales. The family gets the rows' typical degrees of freedom."""
        df, weight = self._each(sample, SCALE_DF, self.scale_df), sample.counts()
        moderation = Moderation.of(self.stated(sample), df, weight)
        typical = 1 / float(np.average(1 / self._moderate(moderation, sample)[1], weights=weight))
        family = Student(typical) if typical < _AS_GOOD_AS_NORMAL else Normal()
        return replace(self, family=family, moderation=moderation)

    def _moderate(self, moderation: Moderation, block: Block) -> tuple[Floats, Floats]:
        return moderation.moderate(self.stated(block), self._each(block, SCALE_DF, self.scale_df))

    def _each(self, block: Block, name: str, default: float | None) -> Floats:
        if name in block.extras:
            return block.extras[name].reshape(-1)
        if default is None:
            raise ValueError(
                f"Each fitted row had its own {name}; give the {name} of these rows too."
            )
        return repeated(default, block.n_rows)


def empirical_null(family: Family, rows: Observations) -> tuple[float, float]:
    """The null's centre and the factor of all scales, by maximum likelihood on the middle rows."""
    if rows.total_weight < _FEWEST_FOR_NULL:
        raise ValueError(
            f"An empirical null takes {_FEWEST_FOR_NULL} rows or more, and there are "
            f"{rows.total_weight:.0f}; give the null as a number, such as 0."
        )
    centre, factor = middle(family, rows)
    if factor == 0:
        raise ValueError(
            "Half of the rows have the same value, so the null has no width; leave those out."
        )
    # Rows within this many widths are taken to be null. More rows afford a purer middle (Efron).
    reach = max(4.3 * rows.total_weight**-0.113, 1.25)
    for _ in range(2):
        z = (rows.x - centre) / (factor * rows.known)
        inside = np.abs(z) < reach
        ends = -_end(-z, reach), _end(z, reach)
        unit = float(np.median(rows.known))
        central = Observations(z, unit / rows.known, rows.weight)[inside]
        bounds = [(-1, 1), (-0.7, 0.7)]
        shift, log_factor = minimize(
            _truncated_loss, [0, 0], (family, central, ends), bounds=bounds
        ).x
        centre, factor = centre + shift * unit * factor, factor * math.exp(log_factor)
    return float(centre), factor


def middle(family: Family, rows: Observations, centre: float | None = None) -> tuple[float, float]:
    """The median, and how many times too far from it (or from `centre`) half of the rows lie."""
    if centre is None:
        centre = float(weighted_quantiles(rows.x, rows.weight / rows.known, [0.5])[0])
    distance = weighted_quantiles(np.abs(rows.x - centre) / rows.known, rows.weight, [0.5])[0]
    return centre, float(distance) / noise_quantile(family, 0.75)


def noise_quantile(family: Family, level: float) -> float:
    """Of a location family's noise at a scale of one, for a level above a half."""
    zero, one = np.zeros(1), np.ones(1)
    return float(brentq(lambda z: family.cdf(z * one, zero, one)[0] - level, 0, 1e12, maxiter=500))


def _end(z: Floats, reach: float) -> float:
    """Midway between the values on either side of `reach`, as far as rounded ones truly extend."""
    beyond = z >= reach
    return float(z[~beyond].max() + z[beyond].min()) / 2 if beyond.any() else reach


def _truncated_loss(
    parameters: Floats, family: Family, central: Observations, ends: tuple[float, float]
) -> float:
    """`central.known` is how far a unit shift of the centre moves each row's z."""
    offset = central.known[:1] if is_constant(central.known) else central.known
    mean, sd, (low, high) = parameters[0] * offset, np.exp(parameters[1:]), np.array(ends)[:, None]
    inside = family.cdf(high, mean, sd) - family.cdf(low, mean, sd)
    terms = family.log_density(central.x, mean, sd) - np.log(inside + 1e-300)
    return -float(central.weight @ terms) / central.total_weight
