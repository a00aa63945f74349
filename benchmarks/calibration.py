"""Do intervals cover, and do s-values hold their false sign rate?

uv run python -m benchmarks.calibration [intervals] [signs] [findings] [--runs N] [--rows N ...]
"""

import argparse

import numpy as np

from benchmarks.timing import print_header, print_row
from mixtura import NonparametricMixture
from mixtura.estimators.nonparametric.options import make_family

EFFECTS = {
    "normal": lambda r, n: r.normal(0, 1, n),
    "narrow normal": lambda r, n: r.normal(0, 0.5, n),
    "t₃": lambda r, n: r.standard_t(3, n),
    "bimodal": lambda r, n: r.choice([-2.0, 2.0], n) + r.normal(0, 0.5, n),
    "narrow plus wide": lambda r, n: r.normal(0, np.where(r.random(n) < 0.8, 0.3, 3)),
    "uniform": lambda r, n: r.uniform(-3, 3, n),
    "skewed": lambda r, n: r.exponential(2, n),
    "80% exactly zero": lambda r, n: r.normal(0, 3, n) * (r.random(n) < 0.2),
    "two points": lambda r, n: r.choice([0.0, 3.0], n),
}
RATES = {
    "gamma, mean 4": lambda r, n: r.gamma(2, 2, n),
    "gamma, mean 0.5": lambda r, n: r.gamma(1, 0.5, n),
    "log-normal": lambda r, n: r.lognormal(1, 1, n),
    "bimodal": lambda r, n: r.gamma(20, r.choice([0.1, 0.75], n)),
    "30% exactly zero": lambda r, n: r.gamma(5, 1, n) * (r.random(n) < 0.7),
}
PROBABILITIES = {
    "beta(2, 5)": lambda r, n: r.beta(2, 5, n),
    "beta(30, 80)": lambda r, n: r.beta(30, 80, n),
    "beta(½, ½)": lambda r, n: r.beta(0.5, 0.5, n),
}
SCALES = {"log-normal": lambda r, n: r.lognormal(0, 0.8, n)}
SPARSE_EFFECTS = {
    "all zero": lambda r, n: np.zeros(n),
    "5% N(0, 3²)": lambda r, n: r.normal(0, 3, n) * (r.random(n) < 0.05),
    "10% at 2.5": lambda r, n: 2.5 * (r.random(n) < 0.1),
    "20% N(0, 2²)": lambda r, n: r.normal(0, 2, n) * (r.random(n) < 0.2),
    "50% N(0, 1)": lambda r, n: r.normal(0, 1, n) * (r.random(n) < 0.5),
    "50% t₃ · 2": lambda r, n: 2 * r.standard_t(3, n) * (r.random(n) < 0.5),
}


def one_scale(random, n):
    return {}


def own_scales(random, n):
    return {"scale": random.uniform(0.5, 2, n)}


def own_exposures(random, n):
    return {"exposure": random.lognormal(0, 0.7, n)}


def own_trials(random, n):
    return {"trials": random.integers(5, 100, n)}


DESIGNS = {
    "normal": ({"family": "normal"}, one_scale, EFFECTS),
    "normal, own scales": ({"family": "normal"}, own_scales, EFFECTS),
    "poisson": ({"family": "poisson"}, one_scale, RATES),
    "poisson, exposures": ({"family": "poisson"}, own_exposures, RATES),
    "binomial, 20 trials": ({"family": "binomial"}, lambda r, n: {"trials": 20}, PROBABILITIES),
    "binomial, own trials": ({"family": "binomial"}, own_trials, PROBABILITIES),
    "gamma, shape 4": ({"family": "gamma", "shape": 4}, one_scale, SCALES),
    "exponential": ({"family": "exponential"}, one_scale, SCALES),
    "normal-scale": ({"family": "normal-scale"}, one_scale, SCALES),
    "t, 4 df": ({"family": "t", "df": 4}, one_scale, {"normal": EFFECTS["normal"]}),
    "χ², 3 df": (
        {"family": "noncentral-chi2", "df": 3},
        one_scale,
        {"log-normal": RATES["log-normal"]},
    ),
}


def draw(options, known, truth, n, seed):
    """The rows, the arguments of `fit` that go with them, and the true θ."""
    random = np.random.default_rng([seed, n])
    theta, arguments = truth(random, n), known(random, n)
    family = make_family(options)
    x = family.sample(theta, np.broadcast_to(next(iter(arguments.values()), 1.0), n), random)
    return x, arguments, theta


def simulate(options, known, truth, n, seed):
    """A model fitted to what `draw` gives, and all that."""
    x, arguments, theta = draw(options, known, truth, n, seed)
    return NonparametricMixture(**options).fit(x, **arguments), x, arguments, theta


def coverage(options, known, truth, n, runs, smooth=True):
    """The mean share of true θ inside their 95% intervals."""
    shares = []
    for seed in range(runs):
        model, x, arguments, theta = simulate(options, known, truth, n, seed)
        low, high = model.posterior(x, smooth=smooth, **arguments).interval(0.95)
        shares.append(np.mean((low <= theta) & (theta <= high)))
    return np.mean(shares)


def false_signs(known, truth, n, runs, level=0.1):
    """The mean share of wrong signs among the discoveries (zero if none), and their mean number."""
    shares, counts = [], []
    for seed in range(runs):
        model, x, arguments, theta = simulate(
            {"family": "normal", "null": 0.0}, known, truth, n, seed
        )
        posterior = model.posterior(x, **arguments)
        found = posterior.svalue <= level
        wrong = np.sign(posterior.mean[found]) != np.sign(theta[found])
        shares.append(wrong.sum() / max(found.sum(), 1))
        counts.append(found.sum())
    return np.mean(shares), np.mean(counts)


def alarm_rate(kind, known, truth, n, runs, noise=1.0, slope=0.0):
    """The share of fits that warn of `kind`, when the noise is `noise` times what is stated."""
    alarms = 0
    for seed in range(runs):
        random = np.random.default_rng([seed, n])
        scale = known(random, n).get("scale", 1.0)
        x = random.normal(truth(random, n) + slope * (scale - 1), noise * scale)
        model = NonparametricMixture(null=0.0).fit(x, scale=scale)
        alarms += any(found.warning and found.kind.startswith(kind) for found in model.findings())
    return alarms / runs


def print_intervals(sizes, runs, only):
    print_header("Family", "True θ", *(f"n = {n:,}" for n in sizes), f"discrete, n = {sizes[0]:,}")
    for design, (options, known, truths) in DESIGNS.items():
        for name, truth in truths.items() if only in design else ():
            shares = [coverage(options, known, truth, n, runs) for n in sizes]
            shares.append(coverage(options, known, truth, sizes[0], runs, smooth=False))
            print_row(design, name, *(f"{share:.1%}" for share in shares))


def print_signs(sizes, runs):
    print_header("Scale", "True θ", *(f"n = {n:,}" for n in sizes))
    for label, known in {"1": one_scale, "0.5 to 2": own_scales}.items():
        for name, truth in SPARSE_EFFECTS.items():
            results = (false_signs(known, truth, n, runs * (5 if n < 5000 else 1)) for n in sizes)
            print_row(label, name, *(f"{share:.1%} of {count:.1f}" for share, count in results))


def print_findings(sizes, runs):
    print_header("Scale", "The truth", "Warning", *(f"n = {n:,}" for n in sizes))
    cases = [
        ("as stated", "noise", {}),
        ("noise × 1.25", "noise-wider", {"noise": 1.25}),
        ("noise × 0.8", "noise-narrower", {"noise": 0.8}),
        ("as stated", "dependence", {}),
        ("θ rises by 1 with each unit of scale", "dependence", {"slope": 1.0}),
    ]
    for label, known, count in [("1", one_scale, 3), ("0.5 to 2", own_scales, 5)]:
        for name, kind, fault in cases[:count]:
            truth = SPARSE_EFFECTS["5% N(0, 3²)"]
            rates = (alarm_rate(kind, known, truth, n, runs, **fault) for n in sizes)
            print_row(label, name, kind, *(f"{rate:.0%}" for rate in rates))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["intervals", "signs", "findings"])
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--rows", type=int, nargs="+", default=[700, 10_000])
    parser.add_argument("--only", default="", help="the families whose label contains this")
    given = parser.parse_args()
    if "intervals" in given.parts:
        print_intervals(given.rows, given.runs, given.only)
    if "signs" in given.parts:
        print_signs(given.rows, given.runs)
    if "findings" in given.parts:
        print_findings(given.rows, given.runs)
