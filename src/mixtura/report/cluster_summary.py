"""The tables and sentences that describe a normal mixture."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from mixtura.arrays import Floats
from mixtura.files.wording import count, listed
from mixtura.report.clustering import Clustering
from mixtura.report.summary import (
    Block,
    Grid,
    Note,
    Summary,
    number,
    percent,
    rows,
    shorten,
)

_MOST_COLUMNS = 12


class Errors(Protocol):
    @property
    def weights(self) -> Floats: ...
    @property
    def means(self) -> Floats: ...
    @property
    def withheld(self) -> Sequence[str | None]: ...


def summarise_components(
    fit: Clustering, facts: Sequence[Note], flags: Sequence[str | None], errors: Errors | None
) -> Summary:
    """The clusters of a normal mixture, and then its components."""
    n_components = len(fit.weights)
    made_of = f" ({n_components} normal components)" * (n_components > len(fit.shares))
    remarks = list(map(_remark, flags, errors.withheld if errors else [None] * n_components))
    components = _components(fit, fit.telling_columns(_MOST_COLUMNS), errors, remarks)
    blocks = [*facts, *cluster_blocks(fit, {}), components, *_footnotes(remarks)]
    return Summary.of(heading(fit, len(fit.names), made_of), blocks)


def heading(fit: Clustering, n_columns: int, made_of: str = "") -> str:
    table = "" if fit.n_rows is None else f"{count(fit.n_rows, 'row')} and "
    clusters = count(len(fit.shares) - fit.has_rest, "cluster")
    return f"{clusters}{made_of} in {table}{count(n_columns, 'column')}"


def cluster_blocks(fit: Clustering, more: Mapping[str, list[str]]) -> list[Block]:
    """A row for each cluster: its size, its cell in each of `more` columns, and its means."""
    profiles = fit.profiles(_MOST_COLUMNS)
    body = [
        [
            str(fit.label(cluster)),
            rows(share * fit.n_rows) if fit.n_rows else "",
            percent(share),
            "small" if fit.small[cluster] else "",
            *(cells[cluster] for cells in more.values()),
            *(profile.texts[cluster] for profile in profiles),
        ]
        for cluster, share in enumerate(fit.shares)
    ]
    header = ["cluster", "rows", "share", "", *more, *(shorten(p.name) for p in profiles)]
    small = tuple(np.flatnonzero(fit.small).tolist())
    blocks: list[Block] = [Grid("Clusters and their means", header, body, (3,), small)]
    if small:
        sizes = [f"{cluster} ({fit.size(cluster)})" for cluster in small]
        blocks.append(Note(f"Small cluster{'s' * (len(sizes) > 1)}: {listed(sizes, 20)}."))
    if len(profiles) < len(fit.names) + len(fit.levels):
        blocks.append(Note(f"Only the {len(profiles)} columns that differ most are shown."))
    return blocks


def _components(
    fit: Clustering, columns: list[int], errors: Errors | None, remarks: list[str]
) -> Grid:
    def with_error(value: float, error: float, resolution: float) -> str:
        if np.isnan(error):
            return number(value, resolution)
        resolution = min(resolution, 6 * error) or resolution  # two digits of the error
        return f"{number(value, resolution)} ± {number(error, resolution)}"

    weight_errors = np.full(fit.weights.shape, np.nan) if errors is None else errors.weights
    mean_errors = np.full(fit.means.shape, np.nan) if errors is None else errors.means
    body = []
    for k, weight in enumerate(fit.weights):
        cells = [f"{k}{'*' * bool(remarks[k])}", str(fit.clusters[k])]
        cells.append(with_error(weight, weight_errors[k], min(weight, 0.1)))
        for j in columns:
            cells.append(with_error(fit.means[k, j], mean_errors[k, j], fit.spread[j]))
            cells.append(number(fit.sds[k, j], min(fit.spread[j], 6 * fit.sds[k, j])))
        body.append(cells)
    header = ["component", "cluster", "weight"]
    header += [name for j in columns for name in (shorten(fit.names[j]), "sd")]
    title = "Components: means and standard deviations"
    if not np.isnan(mean_errors).all():
        title += " (± is one standard error)"
    return Grid(title, header, body, keep_with_previous=tuple(range(4, len(header), 2)))


def _remark(flag: str | None, withheld: str | None) -> str:
    if flag:
        return f"{flag}{'; standard errors are withheld' * bool(withheld)}."
    return f"standard errors are withheld, as {withheld}." if withheld else ""


def _footnotes(remarks: list[str]) -> list[Note]:
    components = defaultdict(list)
    for component, remark in enumerate(remarks):
        if remark:
            components[remark].append(str(component))
    return [
        Note(f"* Component{'s' * (len(names) > 1)} {listed(names, 50)}: {remark}")
        for remark, names in components.items()
    ]
