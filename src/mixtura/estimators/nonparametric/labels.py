"""The posteriors that a mixing distribution adds to a file's rows, a piece at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.progress import advance
from mixtura.data.source import locating
from mixtura.estimators.labelling import numbered
from mixtura.files.scan import Piece, Scan
from mixtura.files.write.labelled import Results

if TYPE_CHECKING:
    from mixtura.estimators.nonparametric.estimator import NonparametricMixture
    from mixtura.mixing.posterior.answers import Posterior

_LOGITS, _STEPS_PER_LOGIT = (-80, 40), 2**13  # false sign rates this close count as ties


@dataclass(frozen=True)
class Questions:
    """What is asked of each row's posterior."""

    smooth: bool = True
    level: float = 0.95
    threshold: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.level < 1:
            raise ValueError(
                f"An interval's level lies between 0 and 1, not {self.level}; try 0.95."
            )


@dataclass(frozen=True)
class Effects:
    """The posteriors of a scan's rows. `numbers` holds a common scale, exposure or trials."""

    model: "NonparametricMixture"
    scan: Scan
    numbers: Mapping[str, float]
    questions: Questions

    def known(self, piece: Piece) -> dict[str, Any]:
        own = {role: values for role, values in piece.extras.items() if role != "weight"}
        return {**self.numbers, **own}

    def posteriors(self) -> Iterator[tuple[int, Piece, "Posterior | None"]]:
        """Each piece with its first row's number and, unless it is empty, its posteriors."""
        return iter(self._held) if self.scan.is_held else self._posteriors()

    def results(self) -> Iterator[Results]:
        for _, piece, posterior in self.posteriors():
            yield Results(self.columns(posterior) if posterior else {}, piece.used)

    def columns(self, posterior: "Posterior") -> dict[str, Any]:
        low, high = posterior.interval(self.questions.level)
        columns = {"posterior_mean": posterior.mean, "posterior_sd": posterior.sd}
        columns |= {"posterior_low": low, "posterior_high": high}
        if self.questions.threshold is not None:
            columns["prob_above"] = posterior.prob_above(self.questions.threshold)
        if self.model.null is not None:
            svalue = (
                posterior.svalue if self.scan.is_held else self._ranks[1][_step(posterior.lfsr)]
            )
            columns |= {"lfdr": posterior.lfdr, "lfsr": posterior.lfsr, "svalue": svalue}
        return columns

    def discoveries(self, rate: float) -> float:
        """The weight of the rows whose s-value is at most `rate`."""
        weights, svalues = self._ranks
        return float(weights @ (svalues <= rate))

    @cached_property
    def _held(self) -> list[tuple[int, Piece, "Posterior | None"]]:
        return list(self._posteriors())

    def _posteriors(self) -> Iterator[tuple[int, Piece, "Posterior | None"]]:
        for start, piece in numbered(self.scan):
            advance("Working out posteriors")
            weights = piece.extras.get("weight") if self.scan.is_held else None
            arguments, posterior = (piece.values, self.questions.smooth, weights), None
            if len(piece.values):
                with locating(self.scan, start):
                    posterior = self.model.posterior(*arguments, **self.known(piece))
            yield start, piece, posterior

    @cached_property
    def _ranks(self) -> tuple[Floats, Floats]:
        """Weights and their s-values: of each row, or of each narrow step of the false sign rate.

        An s-value is a mean over all rows with no larger rate, so it takes a pass of its own.
        """
        size = (_LOGITS[1] - _LOGITS[0]) * _STEPS_PER_LOGIT + 1
        weights, sums = np.zeros((2, size))
        for _, piece, posterior in self.posteriors():
            if posterior and self.scan.is_held:
                return piece.counts, posterior.svalue
            if posterior:
                steps, counts = _step(posterior.lfsr), piece.counts + 1e-100
                np.add.at(weights, steps, counts)
                np.add.at(sums, steps, counts * posterior.lfsr)
        return weights, np.cumsum(sums) / np.maximum(np.cumsum(weights), 1e-300)


def _step(rates: Floats) -> Ints:
    with np.errstate(divide="ignore"):
        logits = np.clip(np.log(rates) - np.log1p(-rates), *_LOGITS)
    steps: Ints = ((logits - _LOGITS[0]) * _STEPS_PER_LOGIT).astype(np.intp)
    return steps
