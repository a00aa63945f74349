"""Probabilities that hold on new rows. Those of a mixture that is not quite right are too sure."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from mixtura.arrays import Floats

# Where few labels say little, the temperature is about this, with this sd of its logarithm.
_USUAL_TEMPERATURE, _SPREAD = 1.5, 1.0
_TEMPERATURES = np.geomspace(0.5, 32, 31)
_DOUBTS = np.r_[0, np.geomspace(1e-4, 0.5, 24)]
_DOUBT_COST = 2.0  # in log-probability, for a doubt of 1
_TINY = 1e-300


class Calibration(NamedTuple):
    """Log-likelihoods are divided by the `temperature`. With the probability `doubt`, the model is
    mistaken altogether, and says nothing about a row's class."""

    temperature: float
    doubt: float

    def apply(self, probabilities: Floats, priors: Floats) -> Floats:
        """To a model's `probabilities` (n, c) of classes whose shares are the `priors` (c,)."""
        ratios = np.maximum(probabilities, _TINY) / priors
        tempered: Floats = softmax(np.log(priors) + np.log(ratios) / self.temperature, axis=1)
        return (1 - self.doubt) * tempered + self.doubt * priors


def calibrate(
    probabilities: Floats, priors: Floats, labels: Floats, weights: Floats, n_classes: int
) -> tuple[Calibration, Floats]:
    """The calibration under which held-out `probabilities` (n, c) best predict the `labels` (n,),
    which may be NaN, and the share of each class that is then right (n_classes,)."""
    known = np.flatnonzero(labels == labels)
    truth = labels[known].astype(np.intp)
    # Without its only row a class does not exist, which says nothing of the whole fit.
    testable = np.bincount(truth)[truth] > 1
    known, truth = known[testable], truth[testable]
    probabilities, weights, doubts = probabilities[known], weights[known], _DOUBTS[:, None]
    scores = np.empty((len(_TEMPERATURES), len(_DOUBTS)))
    for row, temperature in zip(scores, _TEMPERATURES, strict=True):
        chances = Calibration(temperature, 0).apply(probabilities, priors)
        chances = (1 - doubts) * chances[np.arange(len(truth)), truth] + doubts * priors[truth]
        row[:] = np.log(chances + _TINY) @ weights - _DOUBT_COST * _DOUBTS
        row -= (math.log(temperature / _USUAL_TEMPERATURE) / _SPREAD) ** 2 / 2
    i, j = divmod(int(scores.argmax()), len(_DOUBTS))
    best = Calibration(float(_TEMPERATURES[i]), float(_DOUBTS[j]))
    right = best.apply(probabilities, priors).argmax(axis=1) == truth
    totals = np.bincount(truth, weights, n_classes)
    return best, np.bincount(truth, weights * right, n_classes) / np.where(totals, totals, np.nan)
