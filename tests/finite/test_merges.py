"""Proposals to merge components."""

import numpy as np

from mixtura.data.block import Block
from mixtura.finite.covariances import Full
from mixtura.finite.evidence.bulk import fit_bulk
from mixtura.finite.search.moves.merges import propose_merges


def test_components_without_rows_can_be_merged():
    rows = Block(np.random.default_rng(0).normal(size=(50, 2)))
    bulk = fit_bulk(rows, Full(), np.full(2, 1e-9))
    statistics = bulk.statistics.repeat(3, axis=0)
    statistics[1:, 0] = 0
    gains = [merge.gain for merge in propose_merges(bulk.with_statistics(statistics), rows)]
    assert len(gains) == 3
    assert np.isfinite(gains).all()
