"""Standard errors under sampling weights.

The inverse information H⁻¹ is the estimate's covariance only if a weight counts independent rows.
Over repeated samples of weighted rows it is the sandwich H⁻¹ (Σ w² s sᵀ) H⁻¹, where s is a row's
score, the gradient of its log-density. That does not depend on the weights' unit.
"""

import math
from functools import partial

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.data.source import Source
from mixtura.finite.model import Model
from mixtura.finite.optimize.information import Chart
from mixtura.finite.passes import log_densities, work_per_row

_NUDGE = 1e-4  # in a component's standard deviations
_SCORE_CELLS = 2**22  # rows × parameters that are held at once


def score_products(rows: Source, model: Model, chart: Chart) -> Floats:
    """Σ w² s sᵀ in the coordinates of `chart`, shape (p, p).

    Scores are central differences of the log-densities, so this holds for every structure, with
    missing cells and with fixed parameters.
    """
    nudge = _NUDGE * math.sqrt(model.weights.min())
    work = chart.size * (2 * work_per_row(model) + chart.size)
    return rows.reduce(partial(_block_products, chart, nudge), _add, work)


def _block_products(chart: Chart, nudge: float, block: Block) -> Floats:
    products, size = np.zeros((chart.size, chart.size)), _SCORE_CELLS // chart.size
    for start in range(0, block.n_rows, size):
        rows = block[start : start + size]
        scores = np.empty((chart.size, rows.n_rows))
        for j in range(chart.size):
            steps = np.zeros((2, chart.size))
            steps[:, j] = -nudge, nudge
            behind, ahead = (log_densities(model, rows) for model in chart.models(steps))
            scores[j] = (ahead - behind) / (2 * nudge) * rows.counts()
        products += scores @ scores.T
    return products


def _add(first: Floats, second: Floats) -> Floats:
    return first + second
