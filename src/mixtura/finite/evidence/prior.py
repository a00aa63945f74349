"""The hierarchical prior, and every constant in it.

    the partition   ∝ k! exp(−cost × k) Π Γ(n_c), so a split is judged by its own rows alone
    means           Cauchy, about the bulk of all rows, and somewhat wider
    covariances     Σ_c ~ inverse Wishart(ν, ν s_c Ψ): a volume s_c times a shared shape Ψ
    log volumes     normal about a typical one
    the shape       Ψ ~ inverse Wishart about its own diagonal
    tails           1/df is exponential
    categories      Dirichlet about the shares among all rows

The strengths of the two inverse Wisharts, and the variance of the log volumes, are fitted by the
evidence. So ν runs from one covariance for all components to a free one for each.
"""

import math
from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Floats
from mixtura.finite.components.categorical import Dirichlet
from mixtura.finite.covariances import Covariance
from mixtura.finite.model import Layout, Model
from mixtura.kernels.finite import evidence as kernel

COMPONENT_COST = 1.5  # the log-odds against each further component
REACH = 7.0  # the scale of the means' prior, in the bulk's deviations
TAIL_COST = 15.0  # over df: the log-odds against such tails. Few far rows are rather a cluster.
# Where the rows say little, a shape is worth so many rows for each column.
USUAL_POOLING = 10.0
# A few rows cannot earn an odd shape: with so many, the shared one counts twice as much.
FEW_ROWS = 40.0
# Volumes differ by a factor of about e^√variance, and so many components' worth says so.
USUAL_VOLUME_VARIANCE, VOLUME_CONFIDENCE = 0.2, 4.0


def log_partition_prior(k: int, n_rows: float) -> float:
    """The part of the partition's prior that depends on its size alone."""
    return math.lgamma(k + 1) - COMPONENT_COST * k - math.lgamma(max(n_rows, 1))


def cost_of_one_more(k: int) -> float:
    """What `log_partition_prior` loses from k components to k + 1."""
    return COMPONENT_COST - math.log(k + 1)


@dataclass(frozen=True)
class Prior:
    """`vector` is what `kernels.finite.evidence` reads."""

    layout: Layout
    width: int  # of a model's table
    vector: Floats
    fits_tails: bool = False
    categories: Dirichlet | None = None

    @classmethod
    def around(
        cls,
        bulk: Model,
        structure: Covariance,
        floor: Floats,
        fits_tails: bool = False,
        categories: Dirichlet | None = None,
    ) -> "Prior":
        """`bulk` is one component for all rows; `floor` (d,) is added to each row's scatter.

        The `structure` says what covariances must have in common; the evidence decides the rest.
        """
        d = bulk.n_columns
        numbers = np.empty(kernel.ORIGIN)
        numbers[kernel.FIXED_POOLING] = structure.shared or structure.spherical or d < 2
        numbers[kernel.ISOTROPIC] = structure.spherical
        numbers[kernel.USUAL_POOLING] = USUAL_POOLING * max(d, 1)
        numbers[kernel.FEW_ROWS] = FEW_ROWS * (not numbers[kernel.FIXED_POOLING])
        numbers[kernel.USUAL_VOLUME_VARIANCE] = USUAL_VOLUME_VARIANCE
        numbers[kernel.VOLUME_CONFIDENCE] = math.inf if structure.shared else VOLUME_CONFIDENCE
        origin = bulk.factors[0].copy()
        origin[0] += math.lgamma((d + 1) / 2) + d / 2 * math.log(2) - math.log(math.pi) / 2
        origin[0] -= d * math.log(REACH)
        origin[1 + d :] /= REACH
        vector = np.concatenate([numbers, origin, floor])
        return cls(bulk.layout, bulk.table.shape[1], vector, fits_tails, categories)

    @property
    def n_columns(self) -> int:
        return self.layout.n_columns

    @property
    def floor(self) -> Floats:
        """What is added to each row's scatter, shape (d,)."""
        return self.vector[kernel.ORIGIN + self.width :]

    def first_shared(self, variances: Floats) -> Floats:
        """Shared parameters to start from, for components with about these `variances` (d,)."""
        numbers = np.zeros(kernel.SHAPE)
        numbers[[kernel.POOLING, kernel.SHRINKAGE]] = max(self.n_columns, 1)
        if self.vector[kernel.FIXED_POOLING]:
            numbers[kernel.POOLING] = kernel.MOST_POOLING
        numbers[kernel.TYPICAL_VOLUME] = np.log(variances).sum() / max(self.n_columns, 1)
        numbers[kernel.VOLUME_VARIANCE] = USUAL_VOLUME_VARIANCE
        shape = variances / math.exp(numbers[kernel.TYPICAL_VOLUME])
        if self.vector[kernel.ISOTROPIC]:
            shape = np.ones(self.n_columns)
        both = [shape, 1 / shape] if self.layout.diagonal else [np.diag(shape), np.diag(1 / shape)]
        return np.concatenate([numbers, *(part.ravel() for part in both)])
