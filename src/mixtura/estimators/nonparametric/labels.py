"""The posteriors that a mixing distribution adds to a file's rows, a piece at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mixtura.arrays import Floats, Ints
from mixtura.data.progress import advance
from mixtura.data.source import locating
from mixtura.estimators.labelling import as_scan, numbered
from mixtura.estimators.nonparametric.inputs import Arguments, check_rows
from mixtura.files.scan import Piece, Scan
from mixtura.files.write.labelled import Results
from mixtura.mixing.model import MixingModel
from mixtura.mixing.posterior.answers import Posterior
from mixtura.mixing.prior.distribution import check_level

_LOGITS, _STEPS_PER_LOGIT = (-80, 40), 2**13  # false sign rates this close count as ties
_MOST_DRAWS = 1000

Added = dict[str, NDArray[np.generic]]


@dataclass(frozen=True)
class Questions:
    """What is asked of each row's posterior."""

    smooth: bool = True
    level: float = 0.95
    threshold: float | None = None
    ranks: bool = False
    draws: int = 0

    def __post_init__(self) -> None:
        check_level(self.level)
        if not 0 <= self.draws <= _MOST_DRAWS:
            raise ValueError(f"A table takes up to {_MOST_DRAWS:,} draws a row, not {self.draws}.")


@dataclass(frozen=True)
class Effects:
    """The posteriors of a scan's rows."""

    model: MixingModel
    scan: Scan
    questions: Questions

    def __post_init__(self) -> None:
        if self.questions.ranks and not self.scan.is_held:
            raise ValueError(
                "Intervals for ranks take all rows in memory, and these are too many; leave "
                "--ranks out, or rank a part of the rows."
            )

    def posteriors(self) -> Iterator[tuple[int, Piece, Posterior | None]]:
        """Each piece with its first row's number and, unless it is empty, its posteriors."""
        return iter(self._held) if self.scan.is_held else self._posteriors()

    def results(self) -> Iterator[Results]:
        for start, piece, posterior in self.posteriors():
            yield Results(self.columns(start, posterior) if posterior else {}, piece.used)

    def columns(self, start: int, posterior: Posterior) -> Added:
        low, high = posterior.interval(self.questions.level)
        columns: Added = {"posterior_mean": posterior.mean, "posterior_sd": posterior.sd}
        columns |= {"posterior_low": low, "posterior_high": high}
        if self.questions.threshold is not None:
            columns["prob_above"] = posterior.prob_above(self.questions.threshold)
        if self.model.null is not None:
            svalue = (
                posterior.svalue if self.scan.is_held else self._ranks[1][_step(posterior.lfsr)]
            )
            columns |= {"lfdr": posterior.lfdr, "lfsr": posterior.lfsr, "svalue": svalue}
        if self.questions.ranks:
            columns["rank_low"], columns["rank_high"] = posterior.rank_interval(
                self.questions.level
            )
        if self.questions.draws:
            draws = posterior.sample(self.questions.draws, random_state=start)
            columns |= {f"draw_{number}": theta for number, theta in enumerate(draws, 1)}
        return columns

    def discoveries(self, rate: float) -> float:
        """How many rows have an s-value of at most `rate`."""
        counts, svalues = self._ranks
        return float(counts @ (svalues <= rate))

    @cached_property
    def _held(self) -> list[tuple[int, Piece, Posterior | None]]:
        return list(self._posteriors())

    def _posteriors(self) -> Iterator[tuple[int, Piece, Posterior | None]]:
        for start, piece in numbered(self.scan):
            advance("Working out posteriors")
            rows, posterior = piece.rows(), None
            if len(piece.values):
                with locating(self.scan, start):
                    check_rows(self.model.noise, False, rows)
                posterior = self.model.posterior(rows, self.questions.smooth)
            yield start, piece, posterior

    @cached_property
    def _ranks(self) -> tuple[Floats, Floats]:
        """Counts and their s-values: of each row, or of each narrow step of the false sign rate.

        An s-value is a mean over all rows with no larger rate, so it takes a pass of its own.
        """
        size = (_LOGITS[1] - _LOGITS[0]) * _STEPS_PER_LOGIT + 1
        counts, weights, sums = np.zeros((3, size))
        for _, piece, posterior in self.posteriors():
            copies = np.sign(piece.counts) if self.model.weighting.sampling else piece.counts
            if posterior and self.scan.is_held:
                return copies, posterior.svalue
            if posterior:
                steps, weight = _step(posterior.lfsr), piece.counts + 1e-100
                np.add.at(counts, steps, copies)
                np.add.at(weights, steps, weight)
                np.add.at(sums, steps, weight * posterior.lfsr)
        return counts, np.cumsum(sums) / np.maximum(np.cumsum(weights), 1e-300)


def _step(rates: Floats) -> Ints:
    with np.errstate(divide="ignore"):
        logits = np.clip(np.log(rates) - np.log1p(-rates), *_LOGITS)
    steps: Ints = ((logits - _LOGITS[0]) * _STEPS_PER_LOGIT).astype(np.intp)
    return steps


@contextmanager
def as_named_scan(arguments: Arguments, name: str) -> Iterator[Scan]:
    """A scan with the columns that the extras name, or an array with the extras beside it."""
    if isinstance(arguments.X, Scan):
        rows, _ = arguments.reader().open(arguments.X, None, arguments.extras)
        assert isinstance(rows, Scan)
        yield rows
        return
    with as_scan(arguments.X, [name], arguments.extras) as scan:
        yield scan
