"""From the noise that the rows state to the noise that the model uses.

They differ in two cases. Standard errors that were estimated on few degrees of freedom are
moderated, and the noise is then t. An empirical null multiplies all scales by the width of the
middle of the data (Efron, 2004).
"""

from dataclasses import dataclass, replace

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.families import Family, Normal, Student
from mixtura.mixing.moderation import Moderation, typical_df
from mixtura.mixing.observations import Observations, is_constant, repeated, sums_by

SCALE_DF, COVARIATES = "scale_df", "covariates"
_AS_GOOD_AS_NORMAL = 500  # degrees of freedom
_BEYOND_CHANCE = 3.0  # standard errors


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

    def t_noise(self, block: Block) -> Floats | None:
        """Each row's `Cases.t_noise`, if estimated scales make it t."""
        if self.moderation is None or not isinstance(self.family, Student):
            return None
        return self._moderate(self.moderation, block)[1]

    def moderated(self, sample: Block) -> "Noise":
        """With estimated scales. The family gets the rows' typical degrees of freedom."""
        df, weight = self._each(sample, SCALE_DF, self.scale_df), sample.counts()
        moderation = Moderation.of(self.stated(sample), df, weight)
        t_noise = self._moderate(moderation, sample)[1]
        typical = typical_df(t_noise, weight)
        is_normal = min(typical, t_noise[0].min()) >= _AS_GOOD_AS_NORMAL
        family = Normal() if is_normal else Student(typical)
        return replace(self, family=family, moderation=moderation)

    def entanglement(self, sample: Block) -> float:
        """The rank correlation of x with its estimated scale, apart from the scale's `Level`; or
        zero if chance could explain it. The mean and sd of normal replicates are independent."""
        if self.moderation is None:
            return 0.0
        level = self.moderation.level.at(self._each(sample, SCALE_DF, self.scale_df))
        pair, weight = (sample.values[:, 0], self.stated(sample) / level), sample.counts()
        if any(map(is_constant, pair)):
            return 0.0
        ranks = [_ranks(values, weight) for values in pair]
        correlation = float(
            weight @ (ranks[0] * ranks[1]) / np.sqrt(np.prod(np.square(ranks) @ weight))
        )
        return correlation if correlation**2 * weight.sum() > _BEYOND_CHANCE**2 else 0.0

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


def _ranks(values: Floats, weight: Floats) -> Floats:
    """About a mean of zero; ties share theirs."""
    group = np.unique(values, return_inverse=True)[1]
    sizes = sums_by(group, weight)
    return np.asarray(np.cumsum(sizes) - (sizes + sizes.sum()) / 2)[group]
