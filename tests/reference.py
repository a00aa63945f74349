"""A slow and obvious normal mixture: a row and a component at a time, with SciPy's densities."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from mixtura.finite.model import Model


def random_model(random, k, d, diagonal=False, spread=2.0):
    factors = np.eye(d) + random.normal(size=(k, d, d)) * 0.5 / np.sqrt(d)
    shapes = random.uniform(0.5, 2, (k, d)) if diagonal else factors @ factors.mT + 0.1 * np.eye(d)
    means = random.normal(size=(k, d)) * spread / np.sqrt(d)
    return Model.of(random.dirichlet(np.full(k, 3.0)), means, shapes)


def log_joint(model, X):
    """log(weight × density of the observed cells), shape (n, k)."""
    result = np.tile(np.log(model.weights), (len(X), 1))
    patterns, which = np.unique(~np.isnan(X), axis=0, return_inverse=True)
    for index, seen in enumerate(patterns):
        for c, (mean, shape) in enumerate(zip(model.means, model.dense_covariances(), strict=True)):
            if seen.any():
                density = multivariate_normal(mean[seen], shape[np.ix_(seen, seen)])
                result[which == index, c] += density.logpdf(X[which == index][:, seen])
    return result


def log_densities(model, X):
    return logsumexp(log_joint(model, X), axis=1)


def responsibilities(model, X):
    return np.exp(log_joint(model, X) - log_densities(model, X)[:, None])


def completed(mean, shape, x):
    """The mean and covariance of a row, given its observed cells."""
    seen = ~np.isnan(x)
    slopes = shape[:, seen] @ np.linalg.inv(shape[np.ix_(seen, seen)])
    return mean + slopes @ (x - mean)[seen], shape - slopes @ shape[seen]


def moments(model, X, weights):
    """Σ r, Σ r E[z] and Σ r E[zzᵀ] for each component, with z = x − μ."""
    k, d = model.means.shape
    shares = responsibilities(model, X) * weights[:, None]
    firsts, seconds = np.zeros((k, d)), np.zeros((k, d, d))
    for c, (mean, shape) in enumerate(zip(model.means, model.dense_covariances(), strict=True)):
        for x, share in zip(X, shares[:, c], strict=True):
            filled, spread = completed(mean, shape, x) if np.isnan(x).any() else (x, 0)
            firsts[c] += share * (filled - mean)
            seconds[c] += share * (np.outer(filled - mean, filled - mean) + spread)
    return shares.sum(axis=0), firsts, seconds
