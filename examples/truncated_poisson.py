"""A family of one's own: counts that are recorded only from 1 to 100.

Such are the frequencies of Shakespeare's words in Efron and Thisted (1976).

    uv run python examples/truncated_poisson.py [CSV of occurrences and frequencies]
"""

import sys

import numpy as np
from scipy.special import gammaln, logsumexp, xlogy

from mixtura import NonparametricMixture
from mixtura.families import Counts, register


@register
class TruncatedPoisson(Counts):
    name = "truncated-poisson"
    values = "whole numbers from 1 to 100"
    bounds = (0.0, 150.0)

    def log_density(self, x, theta, known):
        def term(count):  # θ^(count − 1), so that a rate of zero gives a count of one
            return xlogy(count - 1, theta) - gammaln(count + 1)

        return term(x) - logsumexp([term(count) for count in range(1, 101)], axis=0)

    def contains(self, x, known):
        return np.isin(x, np.arange(1, 101))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        counts, frequencies = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, unpack=True)
    else:
        drawn = np.random.default_rng(0).poisson(np.repeat([0.5, 20.0, 95.0], 2000))
        counts, frequencies = np.unique(drawn[(drawn >= 1) & (drawn <= 100)], return_counts=True)
    model = NonparametricMixture("truncated-poisson").fit(counts, sample_weight=frequencies)
    print(model.summary())
