"""What the rows' weights mean, for every estimator.

*Frequency* weights count copies of a row. *Sampling* weights say only how much rows matter against
each other, so their unit means nothing. Such rows count for Kish's effective sample size,
(Σw)² / Σw²: the number of equally weighted rows whose mean would be as precise.
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.data.device import DeviceBlock, namespace
from mixtura.data.source import Source
from mixtura.data.views import divide_weights

WeightType = Literal["auto", "frequency", "sampling"]
WEIGHT_TYPES: tuple[str, ...] = get_args(WeightType)

_SAMPLE_SIZE = 2500
# So many rows, of which the typical one stands for so many, are a survey unless they are a table
# of counts. Taken as counts, their standard errors would be eight or more times too small.
_SURVEY_ROWS, _SURVEY_WEIGHT = 30, 60
_FEWEST_BINS = 5

_AS_SAMPLING = (
    "The weights are whole numbers, but so large and so unrelated to the values that they were "
    'taken for the sampling weights of a survey. Pass weight_type="sampling" to confirm this, or '
    'weight_type="frequency" if each weight counts separate observations of its row.'
)
_AS_FREQUENCY = (
    "Every row has the same large weight, which was taken to count separate observations of it. "
    'Pass weight_type="frequency" to confirm this, or weight_type="sampling" if the weights are '
    "those of a survey; the standard errors are otherwise far too small."
)
_SHARES = (
    "The weights look like the heights of a histogram, which do not tell the sample size, so the "
    "rows count for only {:.3g} observations. Scale the weights to add up to the sample size and "
    'pass weight_type="frequency".'
)


@dataclass(frozen=True)
class Weighting:
    """The `n_rows` rows weigh `total_weight`, and count for `effective_size` observations.

    `doubt` is a message for the user if the kind of the weights had to be guessed.
    """

    sampling: bool
    n_rows: int
    total_weight: float
    effective_size: float
    doubt: str | None = None

    @property
    def unit(self) -> float:
        """The weight that counts as one observation."""
        return self.total_weight / self.effective_size

    @property
    def size(self) -> float:
        """The rows that a summary shares out: with their copies, if the weights count copies."""
        return self.n_rows if self.sampling else self.total_weight

    @property
    def is_weighted(self) -> bool:
        return self.sampling or self.total_weight != self.n_rows

    def counted(self, rows: Source) -> Source:
        """`rows` with weights that add up to the effective size."""
        return divide_weights(rows, self.unit) if self.sampling else rows

    def describe(self) -> str:
        """For a summary: how many rows there are, and what they count for."""
        rows = f"{self.n_rows:,} row{'' if self.n_rows == 1 else 's'}"
        if self.sampling:
            return f"{rows} with sampling weights, which count for {self.effective_size:,.0f}"
        if self.is_weighted:
            return f"{rows} with frequency weights, which count for {self.total_weight:,.0f}"
        return rows


def read_weights(rows: Source, weight_type: str = "auto") -> Weighting:
    """Decide what the checked weights of `rows` mean.

    With "auto", whole numbers are frequencies unless they are plainly a survey's, and any other
    numbers are sampling weights. Rows without weights take no pass.
    """
    if weight_type not in WEIGHT_TYPES:
        raise ValueError(
            f'weight_type must be "auto", "frequency" or "sampling", not {weight_type!r}.'
        )
    n_rows, total = rows.n_rows, rows.total_weight
    if weight_type == "frequency" and total < 1.001 < n_rows:
        raise ValueError(
            f"Frequency weights count observations, but these add up to {total:.3g}; scale them "
            'to add up to the sample size, or pass weight_type="sampling".'
        )
    frequencies = Weighting(False, n_rows, total, total)
    if weight_type == "frequency" or not (sample := rows.sample(_SAMPLE_SIZE, 0)).weights.size:
        return frequencies

    squares, fractions = rows.reduce(partial(_sums, total), _add, 10, portable=True)
    size, doubt, sample = float(1 / squares), None, sample[sample.weights > 0]
    if weight_type == "auto" and fractions:
        doubt = _SHARES.format(size) if _is_histogram(sample) else None
    elif weight_type == "auto":
        large = sample.n_rows >= _SURVEY_ROWS and np.median(sample.weights) >= _SURVEY_WEIGHT
        if not large or _follow_the_values(sample):
            return frequencies
        if np.ptp(sample.weights) == 0:
            return Weighting(False, n_rows, total, total, _AS_FREQUENCY)
        doubt = _AS_SAMPLING
    return Weighting(True, n_rows, total, size, doubt)


def _sums(total: float, block: Block | DeviceBlock) -> Floats:
    """The sum of the squared shares of the `total`, and how many weights are not whole."""
    xp, weights = namespace(block.values), block.counts()
    # A count that was worked out from a percentage may be off in its last digits.
    fractional = (xp.abs(weights - xp.round(weights)) > 1e-9) | ((weights > 0) & (weights < 0.5))
    return np.array([float(xp.sum((weights / total) ** 2)), int(xp.count_nonzero(fractional))])


def _add(first: Floats, second: Floats) -> Floats:
    return first + second


def _follow_the_values(rows: Block) -> bool:
    """Do neighbouring rows weigh much alike, as the cells of a table of counts do?"""
    logs = np.log(rows.weights[np.lexsort(rows.values.T)])
    # Unrelated neighbours differ by twice the variance.
    return bool(np.ptp(logs) > 0 and np.mean(np.diff(logs) ** 2) < logs.var())


def _is_histogram(rows: Block) -> bool:
    """Are the rows distinct points of a grid, whose weights change smoothly?"""
    if rows.n_rows < _FEWEST_BINS or not _follow_the_values(rows):
        return False
    for column in rows.values.T:
        gaps = np.diff(np.unique(column))
        if len(gaps) > 1 and np.median(np.abs(np.diff(np.log(gaps)))) > 0.3:
            return False
    return bool(len(np.unique(rows.values, axis=0)) == rows.n_rows)
