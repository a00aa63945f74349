"""The tables and sentences that describe a normal mixture."""

from collections import defaultdict
from collections.abc import Sequence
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
    row_count,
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


def summarise_clusters(
    fit: Clustering, facts: Sequence[Note], flags: Sequence[str | None], errors: Errors | None
) -> Summary:
    n_clusters, n_components = len(fit.shares), len(fit.weights)
    heading = count(n_clusters, "cluster")
    if n_components > n_clusters:
        heading += f" ({n_components} normal components)"
    heading += " in " if fit.n_rows is None else f" in {count(fit.n_rows, 'row')} and "
    heading += count(len(fit.names), "column")

    columns = fit.telling_columns(_MOST_COLUMNS)
    blocks: list[Block] = [*facts, _clusters(fit, columns)]
    if fit.small.any():
        sizes = [f"{c} ({sized(fit, c)})" for c in np.flatnonzero(fit.small).tolist()]
        blocks.append(Note(f"Small cluster{'s' * (len(sizes) > 1)}: {listed(sizes, 20)}."))
    remarks = list(map(_remark, flags, errors.withheld if errors else [None] * n_components))
    blocks += [_components(fit, columns, errors, remarks), *_footnotes(remarks)]
    if len(columns) < len(fit.names):
        blocks.append(Note(f"The tables show the {len(columns)} columns that differ most."))
    return Summary.of(heading, blocks)


def sized(fit: Clustering, cluster: int) -> str:
    if fit.n_rows is None:
        return percent(fit.shares[cluster])
    return row_count(fit.shares[cluster] * fit.n_rows)


def _clusters(fit: Clustering, columns: list[int]) -> Grid:
    body = [
        [
            str(cluster),
            rows(share * fit.n_rows) if fit.n_rows else "",
            percent(share),
            "small" if fit.small[cluster] else "",
            *(number(fit.centres[cluster, j], fit.spread[j]) for j in columns),
        ]
        for cluster, share in enumerate(fit.shares)
    ]
    header = ["cluster", "rows", "share", "", *(shorten(fit.names[j]) for j in columns)]
    marked = tuple(np.flatnonzero(fit.small).tolist())
    return Grid("Clusters and their means", header, body, words=(3,), marked=marked)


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
