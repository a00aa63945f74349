"""What a small component's rows are worth when its covariance is averaged over, not fitted.

A covariance fitted to a few rows flatters them. A borrowed one is unfair to rows that are wider
than it, which then gain from any split. Averaging over an inverse Wishart prior, centred on the
large components' shape, has neither fault.
"""

import numpy as np
from scipy.special import gammaln

from mixtura.arrays import Floats
from mixtura.finite.borrowing import shapes_near
from mixtura.finite.model import Model

# A mixture of priors. Variances usually differ by a factor of about three, now and then by far
# more, and some clusters are wider in every direction.
_STRENGTHS = np.array([4.0, 1.5, 4.0, 4.0, 4.0])[:, None, None]
_WIDTHS = np.array([1.0, 1.0, 3.0, 9.0, 27.0])[:, None, None]
_LOG_CHANCES = np.log([0.75, 0.19, 0.03, 0.02, 0.01])[:, None]


def excess_over_evidence(small: Model, moments: Floats, large: Model) -> Floats:
    """The log-likelihood of each small component's rows, less their log-evidence, shape (m,).

    With s the eigenvalues of the rows' scatter in the prior's units, f their degrees of freedom
    and ν the prior's, the log-evidence is, but for terms that cancel,
    Σᵢ log Γ((ν + f − i)/2) − log Γ((ν − i)/2) + (f/2) log(2/ν) − ((ν + f)/2) log(1 + sᵢ/ν).
    """
    d, counts = small.n_columns, moments[:, 0]
    prior = Model.of(small.weights, small.means, shapes_near(large, small.means))
    scatter = small.with_table(moments).covariances
    spreads: Floats
    if small.diagonal:  # each column has a prior of its own
        spreads, axes = scatter / prior.covariances, np.zeros(d)
        misfit = (scatter / small.covariances).sum(axis=1)
    else:
        scatter = np.tril(scatter) + np.tril(scatter, -1).mT
        whitened = prior.whiteners @ scatter @ prior.whiteners.mT
        spreads = np.asarray(np.linalg.eigvalsh(whitened), np.float64)
        axes, misfit = np.arange(d, dtype=np.float64), (scatter * small.precisions).sum(axis=(1, 2))
    strength = _STRENGTHS * (axes[-1] + 2)
    freedom = np.maximum(counts - 1, 0)[:, None]
    evidence = (
        gammaln((strength + freedom - axes) / 2)
        - gammaln((strength - axes) / 2)
        + freedom / 2 * np.log(2 / strength)
        - (strength + freedom) / 2 * np.log1p(np.maximum(spreads, 0) / (strength * _WIDTHS))
        - counts[:, None] / 2 * np.log(_WIDTHS)
    )
    fitted = counts * (prior.log_volumes - small.log_volumes) - misfit / 2
    excess: Floats = fitted - np.logaddexp.reduce(evidence.sum(axis=2) + _LOG_CHANCES)
    return excess
