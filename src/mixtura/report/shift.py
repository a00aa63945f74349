"""Do new rows look like those that a model was fitted on?

A difference is reported only if it is both too large for chance and large enough to matter.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.inputs import Reader
from mixtura.data.weights import Weighting, read_weights
from mixtura.families import Family
from mixtura.files.scan import Scan
from mixtura.files.wording import quoted
from mixtura.mixing.observations import Observations
from mixtura.report.clustering import Clustering
from mixtura.report.summary import percent

UNLIKELY = 1e-4  # a row is very unlikely if fewer ordinary rows are as unusual
_SIGNIFICANT = 4.0  # standard errors
_UNIFORM_SD = math.sqrt(1 / 12)
_MATTERS = 0.3  # standard deviations
_UNLIKELY_SHARE = 0.05
_ROWS_TO_JUDGE = 20_000


def rows_to_judge(n_rows: int) -> Ints:
    return np.unique(np.linspace(0, n_rows - 1, min(n_rows, _ROWS_TO_JUDGE)).astype(np.intp))


def direction(scores: Floats, weights: Floats) -> int:
    """1 or −1 if scores that should have mean 0 and sd 1 are clearly high or low, else 0."""
    seen = ~np.isnan(scores)
    total = float(weights[seen].sum())
    mean = float(weights[seen] @ scores[seen]) / total if total else 0.0
    is_clear = abs(mean) > _MATTERS and abs(mean) * math.sqrt(total) > _SIGNIFICANT
    return int(math.copysign(is_clear, mean))


def level_scores(levels: Floats) -> Floats:
    """Scores from probabilities that should be uniform."""
    return (levels - 0.5) / _UNIFORM_SD


def column_directions(
    fit: Clustering, values: Floats, components: Ints, weights: Floats, same_shares: bool = True
) -> dict[str, int]:
    """Each column's shift within its whole range, if the components should have the `same_shares`
    as in the fit, or else within the components."""
    found, values = {}, fit.measurements(values)
    for j, name in enumerate(fit.names):
        levels = fit.below(j, values[:, j])
        own = ndtri(levels[components, np.arange(len(values))]).clip(-3, 3)
        overall = level_scores(fit.weights @ levels)
        found[name] = same_shares * direction(overall, weights) or direction(own, weights)
    return found


def surprise_among_atoms(family: Family, support: Floats, data: Observations) -> Floats:
    """Twice the chance that a row of the nearest atom lies at least as far out on that side."""
    x = family.fold(data.x)
    above = support.searchsorted(family.estimate(x, data.known))
    left, right = support[np.maximum(above - 1, 0)], support[np.minimum(above, len(support) - 1)]
    from_left = (1 - family.folded_cdf(x - family.discrete, left, data.known)) * (above > 0)
    from_right = family.folded_cdf(x, right, data.known) * (above < len(support))
    return np.asarray(np.minimum(2 * np.maximum(from_left, from_right), 1.0))


@dataclass
class Verdict:
    """Running totals over the rows."""

    rate: float = UNLIKELY  # below which a row's p-value marks it
    weighting: Weighting | None = None  # of all the rows, if they have weights
    directions: dict[str, int] = field(default_factory=dict)  # by column
    n_rows: int = 0
    n_unlikely: int = 0
    first_unlikely: int | None = None
    total_weight: float = 0.0
    unlikely_weight: float = 0.0
    log_likelihood: float = 0.0
    score: float = 0.0  # the weighted sum of the surprises' level scores

    @property
    def unit(self) -> float:
        """The weight that counts as one observation."""
        return self.weighting.unit if self.weighting else 1.0

    @property
    def size(self) -> float:
        """The rows that a summary shares out."""
        return self.weighting.size if self.weighting else self.total_weight

    @property
    def marked_as(self) -> str:
        return "very unlikely" if self.rate == UNLIKELY else f"unlikely at a rate of {self.rate:g}"

    @classmethod
    def before(cls, scan: Scan, rate: float, sampling: bool) -> "Verdict":
        """For the rows of `scan`, whose weights are sampling weights if the model's were."""
        if "weight" not in scan.roles:
            return cls(rate)
        rows, _ = Reader("predict").checked(scan)
        return cls(rate, read_weights(rows, "sampling" if sampling else "auto"))

    def see(
        self, surprise: Floats, weights: Floats, log_density: Floats, pvalues: Floats | None = None
    ) -> Bools:
        """Which of the next rows are unlikely. `surprise` is the share of the nearest component's
        rows that lie as far out, and serves as the `pvalues` unless those are given."""
        pvalues = surprise if pvalues is None else pvalues
        unlikely = pvalues < self.rate
        if self.first_unlikely is None and unlikely.any():
            self.first_unlikely = self.n_rows + int(unlikely.argmax())
        self.n_rows += len(surprise)
        self.n_unlikely += int(np.count_nonzero(unlikely))
        self.total_weight += float(weights.sum())
        self.unlikely_weight += float(weights @ (pvalues < UNLIKELY))
        self.log_likelihood += float(weights @ log_density)
        self.score += float(weights @ np.nan_to_num(level_scores(surprise)))
        return unlikely

    def warning(self) -> str | None:
        """Why the rows as a whole look shifted, if they do."""
        causes = [
            f"it runs {word} in {quoted(names)}"
            for word, sign in (("higher", 1), ("lower", -1))
            if (names := [name for name, found in self.directions.items() if found == sign])
        ]
        n_unlikely, total = self.unlikely_weight / self.unit, self.total_weight / self.unit
        if n_unlikely >= max(_UNLIKELY_SHARE * total, 5):
            causes.append(f"{percent(n_unlikely / total)} of its rows are very unlikely")
        elif direction(np.array([self.score / self.total_weight]), np.array([total])) < 0:
            causes.append("its rows lie further from the components than they should")
        if not causes:
            return None
        return (
            "The file looks shifted from the data that the model was fitted on: "
            f"{'; '.join(causes)}. Check its units and calibration, or fit it afresh."
        )
