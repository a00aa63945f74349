"""Peters and Walker's (1975) claims, rerun: `python examples/peters_walker.py [PICTURE]`.

The library shortens unsafe steps, so the paper's bare iteration Θ ← (1 − ε) Θ + ε M(Θ) is built
here from single EM steps. Θ is the table [weight, mean, variance] of two normals in one column.
"""

import sys
import warnings

import numpy as np
from matplotlib.figure import Figure
from sklearn.exceptions import ConvergenceWarning

from mixtura import GaussianMixture


def sample(apart, unit=1.0, n=2000, seed=0):
    """Two unit normals of equal weight, `apart` standard deviations apart, times `unit`."""
    x = np.random.default_rng(seed).normal(size=n) + apart * (np.arange(n) % 2)
    return unit * x[:, None]


def table(model):
    return np.column_stack([model.weights_, model.means_, model.covariances_.ravel()])


def maximum(X):
    """The maximum-likelihood fit, to the last digits."""
    start = {"means_init": np.quantile(X, [[0.25], [0.75]]), "warm_start": True}
    model = GaussianMixture(**start).fit(X)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.set_params(tol=0, max_iter=30).fit(X)


def deflected_step(X, theta):
    """M(Θ) − Θ."""
    weights, means, variances = theta.T
    start = {"weights_init": weights, "means_init": means[:, None], "covariances_init": variances}
    model = GaussianMixture(covariance_type="spherical", step=1.0, reg_covar=0, max_iter=1, **start)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return table(model.fit(X)) - theta


def steepest_step(X, theta):
    """The paper's baseline: the plain gradient of the mean log-likelihood."""
    weights, means, variances = theta.T
    r = GaussianMixture.from_parameters(weights, means, variances).predict_proba(X)
    z = (X - means) / variances
    pull = r.mean(axis=0) / weights
    slopes = pull - pull.mean(), (r * z).mean(axis=0), (r * (z**2 - 1 / variances)).mean(axis=0) / 2
    return np.column_stack(slopes)


def observed_rate(direction, X, best, step, iterations=80):
    """The factor by which an iteration shrinks the error near the maximum; over 1 it diverges.

    The error is set back to one small size after each iteration, so it never leaves the region
    that the theorem is about, nor sinks into rounding.
    """
    deviations = np.sqrt(best[:, 2])
    units = np.column_stack([np.ones(2), deviations, deviations**2])
    error = np.array([[1.0, 0.7, -0.4], [-1.0, 0.9, 1.3]])
    factors = []
    for _ in range(iterations):
        error[:, 0] -= error[:, 0].mean()  # the weights keep their sum
        error *= 1e-5 / np.linalg.norm(error)
        error = error + step * direction(X, best + error * units) / units
        factors.append(np.linalg.norm(error) / 1e-5)
    return np.exp(np.log(factors[-20:]).mean())


def rates(apart, steps):
    """The step analysis, and the rate observed at each step."""
    X = sample(apart)
    model = maximum(X)
    observed = [observed_rate(deflected_step, X, table(model), step) for step in steps]
    return model.step_analysis(X), np.array(observed)


def largest_safe_step(direction, apart, unit):
    """Where the iteration stops converging. A huge step leaves only the fastest mode, of some
    eigenvalue λ and rate ελ − 1, and the limit is 2/λ."""
    X = sample(apart, unit)
    huge = 1e6
    return 2 * huge / (observed_rate(direction, X, table(maximum(X)), huge, iterations=150) + 1)


def main(picture=None):
    steps = np.round(np.r_[0.2:1:0.2, 1:2.21:0.05], 2)
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    print("| Apart | τ | 2/(1 + τ) | Best step seen | Rate at 1.95 | Rate at 2.05 |")
    print("|---|---|---|---|---|---|")
    for apart in (10, 6, 4, 3, 2):
        analysis, observed = rates(apart, steps)
        below, above = observed[np.isin(steps, [1.95, 2.05])]
        cells = analysis.optimal_step, steps[observed.argmin()], below, above
        print(f"| {apart} | {analysis.tau:.4f} | " + " | ".join(f"{c:.3f}" for c in cells) + " |")
        (line,) = axes.plot(steps, [analysis.rate(step) for step in steps], label=f"{apart} apart")
        axes.plot(steps, observed, ".", color=line.get_color())

    print("\n| Apart | Unit | Largest safe step | The same for steepest ascent |")
    print("|---|---|---|---|")
    for apart, unit in [(6, 1), (3, 1), (3, 0.1), (3, 0.01), (3, 10)]:
        limits = [largest_safe_step(way, apart, unit) for way in (deflected_step, steepest_step)]
        print(f"| {apart} | {unit} | {limits[0]:.2f} | {limits[1]:.2g} |")

    axes.axhline(1, color="grey", linewidth=0.8)
    axes.set(xlabel="step ε", ylabel="error after an iteration / error before", ylim=(0, 1.3))
    axes.set_title("Predicted (lines) and observed (dots) rates of convergence")
    axes.legend(frameon=False, loc="lower left")
    if picture:
        figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
