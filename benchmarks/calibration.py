"""Do intervals cover, and do s-values hold their false sign rate?

uv run python -m benchmarks.calibration [normal] [families] [null] [covariates] [sharpness] [signs]
    [scales] [replicates] [findings] [alarms] [--runs N] [--rows N ...]

ashr is run by the Rscript on the path, or by the one that the variable RSCRIPT names.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import softmax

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
# No constant of the prior was chosen with these in view. Keep it so, and tune on those above.
HELD_OUT_EFFECTS = {
    "Laplace": lambda r, n: r.laplace(0, 1, n),
    "Cauchy": lambda r, n: r.standard_cauchy(n),
    "Gumbel": lambda r, n: r.gumbel(0, 2, n),
    "logistic, scale 20": lambda r, n: r.logistic(0, 20, n),
    "three bumps": lambda r, n: r.choice([-5.0, 0, 4], n, p=[0.2, 0.5, 0.3]) + r.normal(0, 0.7, n),
    "2% far away": lambda r, n: r.normal(12 * (r.random(n) < 0.02), 0.8),
}
HELD_OUT_FAMILIES = {
    "poisson": ("Weibull, near 1,000", lambda r, n: 1100 * r.weibull(4, n)),
    "poisson, exposures": ("inverse gamma", lambda r, n: 6 / r.gamma(4, 1, n)),
    "binomial, own trials": ("logit-normal", lambda r, n: 1 / (1 + r.lognormal(1.5, 0.8, n))),
    "gamma, shape 4": ("inverse gamma", lambda r, n: 1 / r.gamma(3, 1, n)),
    "exponential": ("Weibull", lambda r, n: r.weibull(1.5, n)),
    "normal-scale": ("inverse χ", lambda r, n: r.chisquare(4, n) ** -0.5),
    "t, 4 df": ("Laplace", lambda r, n: r.laplace(0, 1.5, n)),
    "χ², 3 df": ("gamma", lambda r, n: r.gamma(2, 8, n)),
}
HELD_OUT_SMALL_EFFECTS = {
    "Laplace, scale 0.3": lambda r, n: r.laplace(0, 0.3, n),
    "logistic, scale 0.7": lambda r, n: r.logistic(0, 0.7, n),
    "60% zero, else Cauchy · 0.5": lambda r, n: r.standard_cauchy(n) / 2 * (r.random(n) < 0.4),
    "70% zero, else gamma(2)": lambda r, n: r.gamma(2, 1, n) * (r.random(n) < 0.3),
}
# Of a number u, and of a category g whose sizes fall from 15% of the rows to next to none.
HELD_OUT_COVARIATES = {
    "Laplace, whatever u and g": lambda r, u, g: r.laplace(0, 0.8, len(u)),
    "u² + logistic": lambda r, u, g: r.logistic(u**2, 0.4),
    "an effect of g + Gumbel": lambda r, u, g: r.gumbel(r.laplace(0, 1.5, 40)[g], 0.5),
    "u + a spread that grows with u": lambda r, u, g: r.logistic(u, 0.6 * np.exp(u / 2)),
}
FAULTS = (
    "dependence",
    "scale-df",
    "noise-narrower",
    "noise-wider",
    "null-off-centre",
    "gap",
    "convergence",
)
FEW_POINTS = {
    "0 or 4": ([0.0, 4.0], [0.5, 0.5]),
    "10% at 3": ([0.0, 3.0], [0.9, 0.1]),
    "2% at 5": ([0.0, 5.0], [0.98, 0.02]),
    "−3, 0 or 3": ([-3.0, 0.0, 3.0], [0.1, 0.8, 0.1]),
}
TRUE_SCALES = {
    "all equal": lambda r, n: np.ones(n),
    "log-normal": lambda r, n: r.lognormal(0, 1, n),
    "0.4 or 2": lambda r, n: r.choice([0.4, 2.0], n),
    "gamma (held out)": lambda r, n: r.gamma(2, 0.5, n),
    "5% are 5 times the rest (held out)": lambda r, n: np.where(r.random(n) < 0.05, 3.5, 0.7),
}
REPLICATES = {
    "normal": lambda r, theta: r.normal(theta, 2),
    "normal, with sd θ": lambda r, theta: r.normal(theta, theta),
    "exponential about θ": lambda r, theta: theta + r.exponential(2, theta.shape) - 2,
    "exponential with mean θ": lambda r, theta: r.exponential(theta),
}
LOOKS = ("all", "top", "precise", "new", "new top", "squared error")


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
    family = make_family(options["family"], options.get("df"), options.get("shape"))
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


def ash(samples):
    """ashr on each (x, scale, θ, new x, new scale, new θ): for the fitted rows and then the new
    ones, whether θ is in its 95% interval and its posterior mean. None without R's ashr."""
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    with tempfile.TemporaryDirectory() as folder:
        np.array(samples).tofile(path := Path(folder) / "samples")
        command = [
            rscript,
            Path(__file__).with_name("peers") / "ashr.R",
            path,
            str(len(samples[0][0])),
        ]
        if not rscript or subprocess.run(command, capture_output=True).returncode:
            return None
        return np.fromfile(path).reshape(len(samples), 4, -1)


def where_people_look(options, known, truth, n, runs, with_ash=False):
    """For mixtura and then ashr, the means of `LOOKS` over the runs."""
    family = make_family(options["family"], options.get("df"), options.get("shape"))
    samples, ours = [], []
    for seed in range(runs):
        model, *fitted = simulate(options, known, truth, n, 2 * seed)
        sample, answers = [], []
        for x, arguments, theta in (fitted, draw(options, known, truth, n, 2 * seed + 1)):
            posterior = model.posterior(x, **arguments)
            low, high = posterior.interval(0.95)
            answers += [(low <= theta) & (theta <= high), posterior.mean]
            sample += [x, np.broadcast_to(next(iter(arguments.values()), 1.0), n), theta]
        samples.append(np.array(sample, dtype=float))
        ours.append(answers)

    def looks(sample, answers):
        (x, scale, theta, new_x, new_scale, _), (inside, mean, new_inside, _) = sample, answers
        few = min(max(n // 5, 1), 10 if n < 100_000 else 100)
        top = np.argsort(-family.estimate(x, scale))[:few]
        new_top = np.argsort(-family.estimate(new_x, new_scale))[:few]
        precise = np.argsort(family.spread(scale))[: max(n // 10, 1)]
        parts = inside, inside[top], inside[precise], new_inside, new_inside[new_top]
        return [*map(np.mean, parts), np.mean((mean - theta) ** 2)]

    results = [ours, ash(samples) if with_ash else None]
    return [
        np.mean(list(map(looks, samples, each)), axis=0) for each in results if each is not None
    ]


def with_covariates(truth, n, seed):
    """The coverage of all fitted rows, of the ten with the highest estimates and of the tenth with
    the shortest intervals; of all new rows and their top ten; and whether the spread varies."""
    random = np.random.default_rng([seed, n])
    u, g = random.normal(size=2 * n), np.minimum(random.geometric(0.15, 2 * n), 39)
    theta, scale = truth(random, u, g), random.uniform(0.5, 2, 2 * n)
    x, table = random.normal(theta, scale), pd.DataFrame({"u": u, "g": g.astype(str)})
    model = NonparametricMixture().fit(x[:n], scale=scale[:n], covariates=table[:n])
    posterior = model.posterior(x, scale=scale, covariates=table)
    low, high = posterior.interval(0.95)
    inside, new_inside = ((low <= theta) & (theta <= high)).reshape(2, n)
    top, new_top = np.argsort(-posterior.mean.reshape(2, n))[:, :10]
    shortest = np.argsort((high - low)[:n])[: n // 10]
    parts = inside, inside[top], inside[shortest], new_inside, new_inside[new_top]
    return *map(np.mean, parts), any(term.moves_spread for term in model.prior_.trend.terms)


def excess_error(support, weights, n, runs, null=None):
    """The squared error on a discrete truth with unit noise, over that of the true prior."""
    errors = np.zeros(2)
    for seed in range(runs):
        random = np.random.default_rng([seed, n])
        theta = random.choice(support, n, p=weights)
        x = random.normal(theta)
        best = softmax(np.log(weights) - (x[:, None] - support) ** 2 / 2, axis=1) @ support
        found = NonparametricMixture(null=null).fit(x).posterior(x).mean
        errors += np.sum((np.array([found, best]) - theta) ** 2, axis=1)
    return errors[0] / errors[1] - 1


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


def estimated_scales(true_scales, df, n, runs):
    """With 15% of effects from N(0, 3²): the share of wrong signs among all runs' discoveries,
    their mean number, and the coverage of all rows. Without `df`, rows are means of groups whose
    sizes differ."""
    totals = np.zeros(3)
    for seed in range(runs):
        random = np.random.default_rng([seed, n])
        sd, theta = true_scales(random, n), random.normal(0, 3, n) * (random.random(n) < 0.15)
        own = df or np.ceil(random.lognormal(2, 1.3, n))
        sd = sd if df else 3 * sd / np.sqrt(own + 1)
        x, scale = random.normal(theta, sd), sd * np.sqrt(random.chisquare(own, n) / own)
        model = NonparametricMixture(null=0.0).fit(x, scale=scale, scale_df=own)
        posterior = model.posterior(x, scale=scale, scale_df=own)
        found, (low, high) = posterior.svalue <= 0.1, posterior.interval()
        wrong = found & (np.sign(posterior.mean) != np.sign(theta))
        totals += wrong.sum(), found.sum(), np.mean((low <= theta) & (theta <= high))
    return totals[0] / max(totals[1], 1), *totals[1:] / runs


def replicated(noise, n, runs, size=6):
    """For means of replicates: the coverage of all rows, of the ten highest estimates and of the
    rows' own t intervals, and the share of samples that are called skewed."""
    found = []
    for seed in range(runs):
        random = np.random.default_rng([seed, n])
        theta = random.lognormal(0, 0.4, n)
        values = noise(random, np.tile(theta, (size, 1)))
        x, scale = values.mean(axis=0), stats.sem(values)
        model = NonparametricMixture().fit(x, scale=scale, scale_df=size - 1)
        posterior = model.posterior(x, scale=scale)
        low, high = posterior.interval()
        inside, top = (low <= theta) & (theta <= high), np.argsort(-posterior.mean)[:10]
        own = np.abs(x - theta) < stats.t.isf(0.025, size - 1) * scale
        named = any(finding.kind == "skewed" for finding in model.findings())
        found.append([inside.mean(), inside[top].mean(), own.mean(), named])
    return np.mean(found, axis=0)


def alarm_rate(kind, known, truth, n, runs, noise=1.0, slope=0.0, offset=0.0, df=None, cut=0.0):
    """The share of fits with a finding of `kind`, or with any fault if that is None.

    The noise is `noise` times what is stated, or its scales are estimated on `df` degrees of
    freedom. θ is moved by `offset`, and by `slope` for each unit of scale. Rows within `cut`
    scales of zero are dropped.
    """
    alarms = 0
    for seed in range(runs):
        random = np.random.default_rng([seed, n])
        scale = known(random, n).get("scale", np.ones(n))
        x = random.normal(truth(random, n) + offset + slope * (scale - scale.mean()), noise * scale)
        stated = scale * np.sqrt(random.chisquare(df, n) / df) if df else scale
        kept = np.abs(x) >= cut * stated
        model = NonparametricMixture(null=0.0).fit(x[kept], scale=stated[kept])
        kinds = {finding.kind for finding in model.findings()} - {"common-value"}
        alarms += kind in kinds if kind else bool(kinds)
    return alarms / runs


def samples_of(n, runs):
    """So many samples that every cell rests on 10 · runs rows or more."""
    return runs * 10 if n < 100 else runs * 2 if n < 1000 else runs if n < 100_000 else runs // 10


def print_normal(sizes, runs):
    """Each cell holds mixtura's figure and then ashr's."""
    print_header("True θ", "n", *LOOKS)
    for name, truth in HELD_OUT_EFFECTS.items():
        for n in sizes:
            count = samples_of(n, runs)
            found = where_people_look({"family": "normal"}, own_scales, truth, n, count, True)
            ours, theirs = [*map(_cells, found), ["–"] * len(LOOKS)][:2]
            print_row(name, f"{n:,}", *map(" · ".join, zip(ours, theirs, strict=True)))


def print_families(sizes, runs):
    print_header("Family", "True θ", "n", *LOOKS[:-1])
    for design, (name, truth) in HELD_OUT_FAMILIES.items():
        options, known, _ = DESIGNS[design]
        for n in sizes:
            count = samples_of(n, runs)
            (found,) = where_people_look(options, known, truth, n, count)
            print_row(design, name, f"{n:,}", *_cells(found)[:-1])


def print_null(sizes, runs):
    print_header("True θ", "n", *LOOKS[:-1])
    for name, truth in HELD_OUT_SMALL_EFFECTS.items():
        for n in sizes:
            options = {"family": "normal", "null": 0.0}
            (found,) = where_people_look(options, own_scales, truth, n, samples_of(n, runs))
            print_row(name, f"{n:,}", *_cells(found)[:-1])


def print_covariates(sizes, runs):
    print_header("True θ", "n", "all", "top", "shortest", "new", "new top", "spread varies")
    for name, truth in HELD_OUT_COVARIATES.items():
        for n in sizes:
            found = np.mean([with_covariates(truth, n, seed) for seed in range(runs)], axis=0)
            print_row(name, f"{n:,}", *(f"{100 * share:.0f}" for share in found))


def print_scales(sizes, runs):
    degrees = (2, 4, 10, None)
    print_header("True scales", "n", *(f"{df} df" if df else "uneven groups" for df in degrees))
    for name, true_scales in TRUE_SCALES.items():
        for n in sizes:
            results = (estimated_scales(true_scales, df, n, runs // 5) for df in degrees)
            print_row(name, f"{n:,}", *("{:.1%} of {:.0f} · {:.0%}".format(*r) for r in results))


def print_replicates(sizes, runs):
    print_header("Replicates", "n", "all", "top", "own t", "skewed")
    for name, noise in REPLICATES.items():
        for n in sizes:
            print_row(name, f"{n:,}", *(f"{100 * p:.0f}" for p in replicated(noise, n, runs)))


def print_alarms(sizes, runs):
    """Every model here is right, and no θ depends on its row's precision."""
    null = {"family": "normal", "null": 0.0}
    groups = {
        "one θ": [({"family": "normal"}, own_scales, SPARSE_EFFECTS["all zero"])],
        "normal": [({"family": "normal"}, own_scales, t) for t in HELD_OUT_EFFECTS.values()],
        "`null=0`": [(null, own_scales, truth) for truth in SPARSE_EFFECTS.values()],
        "other families": [(*DESIGNS[d][:2], truth) for d, (_, truth) in HELD_OUT_FAMILIES.items()],
    }
    print_header("Models", "n", "Samples", "rows differ", *FAULTS)
    for label, designs in groups.items():
        for n in sizes:
            counts, seeds = Counter(), range(4 * runs // len(designs))
            for design, seed in itertools.product(designs, seeds):
                for finding in simulate(*design, n, seed)[0].findings():
                    counts[finding.kind] += finding.kind != "common-value" or not finding.warning
            total = len(designs) * len(seeds)
            rates = [f"{counts[kind] / total:.1%}" for kind in ("common-value", *FAULTS)]
            print_row(label, f"{n:,}", str(total), rates[0] if label == "one θ" else "", *rates[1:])


def print_sharpness(sizes, runs):
    print_header("True θ", "Excess squared error", "with `null=0`")
    for name, (support, weights) in FEW_POINTS.items():
        errors = (
            excess_error(np.array(support), weights, sizes[0], runs, null) for null in (None, 0.0)
        )
        print_row(name, *(f"{error:.1%}" for error in errors))


def _cells(looks):
    return [*(f"{100 * share:.0f}" for share in looks[:-1]), f"{looks[-1]:.2f}"]


def print_signs(sizes, runs):
    print_header("Scale", "True θ", *(f"n = {n:,}" for n in sizes))
    for label, known in {"1": one_scale, "0.5 to 2": own_scales}.items():
        for name, truth in SPARSE_EFFECTS.items():
            results = (false_signs(known, truth, n, runs if n < 5000 else runs // 5) for n in sizes)
            print_row(label, name, *(f"{share:.1%} of {count:.1f}" for share, count in results))


def print_findings(sizes, runs):
    print_header("Scale", "The truth", "Finding", *(f"n = {n:,}" for n in sizes))
    cases = [
        ("noise × 1.25", "noise-wider", {"noise": 1.25}),
        ("noise × 0.8", "noise-narrower", {"noise": 0.8}),
        ("null at 0.3", "null-off-centre", {"offset": 0.3}),
        ("only significant rows", "gap", {"cut": 1.96}),
        ("scales estimated on 4 df", "scale-df", {"df": 4}),
        ("θ rises by 1 with each unit of scale", "dependence", {"slope": 1.0}),
    ]
    for label, known, count in [("1", one_scale, 5), ("0.5 to 2", own_scales, 6)]:
        for name, kind, fault in cases[:count]:
            truth = SPARSE_EFFECTS["5% N(0, 3²)"]
            rates = (alarm_rate(kind, known, truth, n, runs // 5, **fault) for n in sizes)
            print_row(label, name, kind, *(f"{rate:.0%}" for rate in rates))


PARTS = {
    "normal": (print_normal, [10, 200, 3000]),
    "families": (print_families, [3, 10, 1000, 1_000_000]),
    "null": (print_null, [200, 3000]),
    "covariates": (print_covariates, [200, 2000]),
    "sharpness": (print_sharpness, [5000]),
    "signs": (print_signs, [700, 10_000]),
    "scales": (print_scales, [4000]),
    "replicates": (print_replicates, [50, 1000]),
    "findings": (print_findings, [700, 10_000]),
    "alarms": (print_alarms, [100, 3000]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--rows", type=int, nargs="+")
    given = parser.parse_args()
    for part in given.parts:
        print_part, sizes = PARTS[part]
        print_part(given.rows or sizes, given.runs)
