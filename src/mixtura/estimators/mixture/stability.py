"""How often each cluster returns when the search is run again on part of the rows."""

from dataclasses import replace

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.data.inputs import Training
from mixtura.data.progress import advance
from mixtura.estimators.mixture.fitted import MixtureFit
from mixtura.estimators.mixture.options import Options, make_settings
from mixtura.finite.clustering import fit_clusters

N_RESAMPLES = 20
_KEPT = 0.8  # of the rows, drawn without replacement, since copies would look like point masses
_SAME = 0.75  # the Jaccard index from which a cluster has returned (Hennig, 2007)
_MOST_CELLS = 2**23  # of rows that are not in memory


def stability(
    fitted: MixtureFit, options: Options, training: Training, n_resamples: int = N_RESAMPLES
) -> Floats:
    """For each cluster, the share of refits that have a cluster of nearly the same rows."""
    settings, rows = make_settings(options, training), training.counted()
    if not isinstance(rows, Block):
        rows = rows.sample(_MOST_CELLS // rows.n_columns, settings.seed)
    k = settings.n_clusters and fitted.model.n_clusters  # with any that were too small
    labels, weights = fitted.model.labels(rows), rows.counts()
    random, returns = np.random.default_rng(settings.seed), np.zeros(fitted.model.n_clusters)
    for seed in range(n_resamples):
        advance("Testing stability")
        part = _resample(rows, settings.sampling, random)
        if part.n_rows < max(k or 0, 2):
            continue
        again = fit_clusters(part, replace(settings, n_clusters=k, seed=seed)).model
        both = np.zeros((len(returns), again.n_clusters))
        np.add.at(both, (labels, again.labels(rows)), weights)
        either = both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both
        returns += ((both > 0) & (both >= _SAME * either)).any(axis=1)
    return returns[: fitted.n_clusters] / n_resamples


def _resample(rows: Block, sampling: bool, random: np.random.Generator) -> Block:
    """A frequency weight stands for several rows, each of which is kept or not."""
    if sampling or not rows.weights.size or (rows.weights % 1).any():
        return rows[np.sort(random.permutation(rows.n_rows)[: round(_KEPT * rows.n_rows)])]
    counts = random.binomial(rows.weights.astype(np.int64), _KEPT).astype(np.float64)
    return rows.with_weights(counts)[counts > 0]
