"""Whole covariances that are partly pooled, so that none is the likelihood's own estimate."""

import sys
from dataclasses import dataclass

from mixtura.finite.covariances.full import Full


@dataclass(frozen=True)
class Pooled(Full):
    """Every component keeps the covariance that the evidence gives it, as otherwise only those
    with too few rows do. The likelihood's climb moves the weights and the means."""

    def rank(self, d: int) -> int:
        return sys.maxsize
