"""Probabilities that hold on new rows. Those of a mixture that is not quite right are too sure."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from mixtura.arrays import Floats
from mixtura.finite.classes.held_out import HeldOut

# The logarithm of the temperature has exponential tails with these scales on the two sides of 0.
# A mixture is seldom too unsure of itself, but a few lucky labels often make it seem so.
_SOFTER, _SHARPER = 1.5, 0.1
_TEMPERATURES = np.geomspace(0.5, 32, 43)
_DOUBTS = np.r_[0, np.geomspace(1e-4, 0.8, 40)]
_DOUBT_COST = 2.0  # in log-probability, for a doubt of 1
_LEAST_VARIANCE = 1e-12
_TINY = 1e-300


class Calibration(NamedTuple):
    """Log-likelihoods are divided by the `temperature`. With the probability `doubt`, the model is
    mistaken altogether, about the classes' shares too."""

    temperature: float
    doubt: float

    def apply(self, probabilities: Floats, priors: Floats, guess: Floats) -> Floats:
        """To a model's `probabilities` (n, c) of classes whose shares are the `priors` (c,).
        `guess` (c,) is what could be said of a row without the model."""
        ratios = np.maximum(probabilities, _TINY) / priors
        tempered: Floats = softmax(np.log(priors) + np.log(ratios) / self.temperature, axis=1)
        return (1 - self.doubt) * tempered + self.doubt * guess


class Calibrations(NamedTuple):
    """What held-out labels say of the calibration.

    Probabilities take its posterior `mean`, since the `likeliest` has no doubt at all after a few
    right answers. Shares take the likeliest, since a doubt that no label has shown would bias them.
    """

    mean: Calibration
    likeliest: Calibration
    softer: Calibration  # than the likeliest, by one standard error


def calibrate(held: HeldOut, priors: Floats, n_classes: int) -> tuple[Calibrations, Floats]:
    """Also the share of each class's rows that are then right, shape (n_classes,)."""
    totals = np.bincount(held.classes, held.weights, len(priors)).astype(np.float64)
    guess = (totals + _TINY) / (totals + _TINY).sum()
    scores = np.array([_log_posterior(held, priors, guess, one) for one in _TEMPERATURES]).ravel()
    grid = np.reshape(np.meshgrid(np.log(_TEMPERATURES), _DOUBTS, indexing="ij"), (2, -1))
    posterior, mode = softmax(scores), grid[:, scores.argmax()]
    covariance = np.cov(grid, aweights=posterior, ddof=0) + _LEAST_VARIANCE * np.eye(2)
    softness = 1 / np.sqrt(covariance.diagonal())  # either number can stand in for the other
    error = covariance @ softness / math.sqrt(softness @ covariance @ softness)
    points = grid @ posterior, mode, mode + error
    found = Calibrations(*(Calibration(math.exp(at[0]), min(float(at[1]), 0.9)) for at in points))
    right = found.mean.apply(held.probabilities, priors, guess).argmax(axis=1) == held.classes
    hits = np.bincount(held.classes, held.weights * right, len(priors))
    return found, (hits / np.where(totals, totals, np.nan))[:n_classes]


def _log_posterior(held: HeldOut, priors: Floats, guess: Floats, temperature: float) -> Floats:
    """At one temperature, for each of the `_DOUBTS`."""
    chances = Calibration(temperature, 0).apply(held.probabilities, priors, guess)
    rows, answers, doubts = np.arange(len(chances)), chances.argmax(axis=1), _DOUBTS[:, None]
    of_answer, of_truth = (
        (1 - doubts) * chances[rows, classes] + doubts * guess[classes]
        for classes in (answers, held.classes)
    )
    # Users read the probability of the answer most, so whether that is right counts for half.
    of_outcome = np.where(answers == held.classes, of_answer, 1 - of_answer)
    logarithm = math.log(temperature)
    costs = _DOUBT_COST * _DOUBTS + max(logarithm / _SOFTER, -logarithm / _SHARPER)
    scores: Floats = np.log(of_truth * of_outcome + _TINY) @ held.weights / 2 - costs
    return scores
