"""The columns that labelling adds to a file's rows, worked out a piece of the file at a time."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.named import NamedColumns
from mixtura.data.progress import advance
from mixtura.data.shapes import check_one_a_row, count_columns
from mixtura.estimators.checks import check_sample_weight
from mixtura.files.atomic import replacing
from mixtura.files.options import ReadOptions
from mixtura.files.reading import open_columns
from mixtura.files.scan import Piece, Scan
from mixtura.files.writing import Results, table_format, write_labelled

if TYPE_CHECKING:
    from mixtura.estimators.gaussian import GaussianMixture
    from mixtura.estimators.nonparametric import NonparametricMixture
    from mixtura.mixing.posterior import Posterior

_CELLS_AT_ONCE = 2**22  # of the rows × components table of probabilities
_LOGITS, _STEPS_PER_LOGIT = (-80, 40), 2**13  # false sign rates this close count as ties


@contextmanager
def as_scan(X: Any, names: list[str], vectors: Mapping[str, Any]) -> Iterator[Scan]:
    """A scan as it is; or an array, mapped or not, with `vectors` as the columns of their roles."""
    if isinstance(X, Scan):
        if vectors:
            raise ValueError(
                f"The rows of files cannot be matched with a separate {next(iter(vectors))}; "
                "give the name of the column that holds it."
            )
        yield X
        return
    if not isinstance(X, np.ndarray) or isinstance(X, np.ma.MaskedArray):
        raise ValueError(f"label cannot take a {type(X).__name__}; give scan(path) or an array.")
    if count_columns(X.shape) != len(names):
        raise ValueError(f"The data has shape {X.shape}; give the {len(names)} columns of the fit.")
    more = [np.asanyarray(vector) for vector in vectors.values()]
    for role, vector in zip(vectors, more, strict=True):
        check_one_a_row(role, vector.shape, len(X))
    with open_columns([*names, *vectors], [*np.atleast_2d(X.T), *more]) as table:
        table.files = [Path(name) for a in (X, *more) if (name := getattr(a, "filename", None))]
        yield Scan(table, names, {role: role for role in vectors}, ReadOptions(), False)


def write_results(scan: Scan, runs: Iterable[Results], out: str | PathLike[str]) -> list[str]:
    """Write the table `out` whole or not at all, and never over one of the scan's files."""
    target = Path(out)
    suffix = table_format(target)
    if target.exists() and any(map(target.samefile, scan.table.files)):
        raise ValueError(f"{target} is one of the scanned files; choose another name.")
    with replacing(target) as draft:
        return write_labelled(scan.table, runs, draft, suffix)


def numbered(scan: Scan) -> Iterator[tuple[int, Piece]]:
    """Each piece, with its weights checked, and the number of its first row."""
    start = 0
    for piece in scan.pieces():
        if (weights := piece.extras.get("weight")) is not None and (scan.is_held or weights.any()):
            with scan.locating(start):
                check_sample_weight(weights, len(weights))
        yield start, piece
        start += len(piece.values)


def cluster_columns(
    model: "GaussianMixture", X: Any, components: Ints, log_density: Floats
) -> dict[str, Any]:
    """`probability` is that of the row's cluster."""
    clusters = model.clusters_[components]
    probability = np.empty(len(clusters))
    step = _CELLS_AT_ONCE // model.n_components_
    for start in range(0, len(clusters), step):
        block = slice(start, start + step)
        each = model.predict_proba(NamedColumns(X.values[block], X.columns))
        probability[block] = np.einsum("nk,nk->n", each, clusters[block, None] == model.clusters_)
    return {
        "component": components,
        "cluster": clusters,
        "probability": np.minimum(probability, 1.0),
        "log_density": log_density,
    }


def cluster_results(model: "GaussianMixture", scan: Scan) -> Iterator[Results]:
    for start, piece in numbered(scan):
        X, columns = NamedColumns(piece.values, scan.columns), {}
        if len(piece.values):
            with scan.locating(start):
                columns = cluster_columns(model, X, model.predict(X), model.score_samples(X))
        yield Results(columns, piece.used)


def label_clusters(model: "GaussianMixture", X: Any, out: str | PathLike[str]) -> list[str]:
    with as_scan(X, model._clustering().names, {}) as scan:
        return write_results(scan, cluster_results(model, scan), out)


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
                with self.scan.locating(start):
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
