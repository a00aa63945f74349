"""Whether a column is better described on a log scale: the evidence decides."""

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.finite.covariances import Diagonal
from mixtura.finite.evidence.bulk import fit_bulk
from mixtura.finite.search.greedy import Greedy

_SPAN = 30.0  # from the 1st to the 99th percentile; over less, a logarithm changes little
_MOST_ROWS, _FEWEST_ROWS = 500, 10
_MOST_COMPONENTS = 3
_DECISIVE = 3.0  # in log-evidence; short of that, users' own units are easier to read


def log_unit(column: Floats, weights: Floats) -> float:
    """The unit u of asinh(x / u), or 0 if the column (n,) is to stay as it is."""
    positive = column > 0
    if np.count_nonzero(positive) < _FEWEST_ROWS or (column < 0).any():
        return 0.0
    if column[positive].max() < _SPAN * column[positive].min():
        return 0.0
    values, which = np.unique(column[positive], return_inverse=True)
    counts = np.bincount(which, weights[positive])
    if len(values) < _FEWEST_ROWS:
        return 0.0
    # Evenly spaced quantiles, with each value spread halfway to its neighbours, have no ties.
    edges = np.concatenate([values[:1], (values[1:] + values[:-1]) / 2, values[-1:]])
    size = int(np.clip(counts.sum() ** 2 / (counts @ counts), _FEWEST_ROWS, _MOST_ROWS))
    size = max(size, min(len(which), _MOST_ROWS) // 2)
    levels = (np.arange(size) + 0.5) / size * counts.sum()
    quantiles = np.interp(levels, np.append(0, counts.cumsum()), edges)
    if quantiles[-1 - size // 100] < _SPAN * quantiles[size // 100]:
        return 0.0
    logarithms = np.log(quantiles)
    if _evidence(logarithms) - logarithms.sum() < _evidence(quantiles) + _DECISIVE:
        return 0.0
    # Zeros are to lie at the low end of the values, not apart from them by the grace of the scale.
    return float(quantiles[size // 10] if (column == 0).any() else values[0] / 100)


def _evidence(values: Floats) -> float:
    rows = Block(values[:, None])
    bulk = fit_bulk(rows, Diagonal(), np.array([1e-24 * np.median(values) ** 2]), None)
    search = Greedy(rows, bulk, _MOST_COMPONENTS)
    while search.split():
        pass
    return search.fit.evidence
