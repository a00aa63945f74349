"""The model written the slow and obvious way with SciPy's distributions, and data to try it on."""

from dataclasses import dataclass, field

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from mixtura import NonparametricMixture

DISTRIBUTIONS = {
    "normal": lambda theta, known: stats.norm(theta, known),
    "t": lambda theta, known, df: stats.t(df, theta, known),
    "poisson": lambda theta, known: stats.poisson(theta * known),
    "binomial": lambda theta, known: stats.binom(known.astype(int), theta),
    "noncentral-chi2": lambda theta, known, df: stats.ncx2(df, theta),
    "exponential": lambda theta, known: stats.expon(scale=theta),
    "gamma": lambda theta, known, shape: stats.gamma(shape, scale=theta),
    "normal-scale": lambda theta, known: stats.norm(0, theta),
}


@dataclass(frozen=True)
class Case:
    family: str
    prior: object
    constants: dict = field(default_factory=dict)
    argument: str | None = None
    known: object = None

    def distribution(self, theta, known):
        return DISTRIBUTIONS[self.family](theta, np.asarray(known), **self.constants)

    def log_density(self, x, theta, known):
        frozen = self.distribution(theta, known)
        return frozen.logpmf(x) if hasattr(frozen, "pmf") else frozen.logpdf(x)

    def draw(self, n, seed=0):
        """x, each row's scale (or the like), and the true θ."""
        random = np.random.default_rng(seed)
        theta = self.prior.rvs(n, random_state=random)
        known = np.ones(n) if self.known is None else self.known.rvs(n, random_state=random)
        return 1.0 * self.distribution(theta, known).rvs(random_state=random), known, theta

    def arguments(self, known):
        return {self.argument: known} if self.argument else {}

    def fit(self, x, known, sample_weight=None, **options):
        model = NonparametricMixture(self.family, **self.constants, **options)
        return model.fit(x, sample_weight=sample_weight, **self.arguments(known))

    def log_mixture(self, model, x, known):
        terms = self.log_density(x, model.support_[:, None], known)
        return logsumexp(terms, b=model.weights_[:, None], axis=0)

    def gradient(self, model, x, known, theta):
        ratios = self.log_density(x, theta[:, None], known) - self.log_mixture(model, x, known)
        return np.exp(ratios).sum(axis=1) - len(x)


CASES = {
    "normal": Case("normal", stats.gamma(3)),
    "normal-scales": Case("normal", stats.gamma(3), {}, "scale", stats.uniform(0.5, 1)),
    "t": Case("t", stats.gamma(3), {"df": 4}),
    "poisson": Case("poisson", stats.gamma(3, scale=2)),
    "poisson-exposures": Case("poisson", stats.gamma(3), {}, "exposure", stats.uniform(1, 3)),
    "binomial": Case("binomial", stats.beta(2, 4), {}, "trials", stats.randint(20, 21)),
    "binomial-trials": Case("binomial", stats.beta(2, 4), {}, "trials", stats.randint(10, 40)),
    "noncentral-chi2": Case("noncentral-chi2", stats.gamma(2, scale=10), {"df": 3}),
    "exponential": Case("exponential", stats.lognorm(1.2)),
    "gamma": Case("gamma", stats.lognorm(0.8), {"shape": 4}),
    "normal-scale": Case("normal-scale", stats.lognorm(1.0)),
}
