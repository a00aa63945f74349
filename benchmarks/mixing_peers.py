"""NonparametricMixture beside R's mixsqp and ashr, Weka and numpy.sort.

uv run python -m benchmarks.mixing_peers [normal] [families] [ashr] [weka] [sort] [--only TEXT]

The peers are Debian's r-cran-mixsqp with libopenblas0, and weka with a JDK. ashr is run by the
Rscript that the variable RSCRIPT names, if it is set.
"""

import argparse
import os
import shutil
import subprocess
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.calibration import DESIGNS, SPARSE_EFFECTS, draw, one_scale, own_scales
from benchmarks.timing import PEERS, best_time, print_header, print_row, run_peer
from mixtura import NonparametricMixture

WEKA = Path("/usr/share/java/weka.jar")
LIMIT = 45  # seconds
NORMAL = {"family": "normal"}
EFFECTS = {
    "sparse": lambda random, n: 3.0 * (random.random(n) < 0.2),
    "t₃": lambda random, n: random.standard_t(3, n),
}


@cache
def has_mixsqp():
    load = ["Rscript", "-e", "library(mixsqp)"]
    return shutil.which("Rscript") and not subprocess.run(load, capture_output=True).returncode


def compared(peer, ours):
    """The cells for both times and their ratio; `peer` is None if it is not installed."""
    if not peer:
        return "not installed" if peer is None else f"over {LIMIT} s", f"{ours * 1e3:,.2f}", ""
    return f"{peer[0] * 1e3:,.1f}", f"{ours * 1e3:,.2f}", f"{peer[0] / ours:,.1f}×"


def against_mixsqp(cases):
    """Equal rows become one weighted row for both tools, as mixsqp would not merge them."""
    print_header("Data", "n", "mixsqp (ms)", "mixtura (ms)", "Ratio", "Log-likelihood gained")
    for label, (options, known, truth), n in cases:
        x, arguments, _ = draw(options, known, truth, n, 0)
        known = np.broadcast_to(next(iter(arguments.values()), 1.0), n)
        pairs, weight = np.unique([x, known], axis=1, return_counts=True)
        shuffled = np.random.default_rng(0).permutation(len(weight))
        x, known = np.ascontiguousarray(pairs[:, shuffled])
        weight, arguments = weight[shuffled], dict.fromkeys(arguments, known)
        model = NonparametricMixture(**options)
        ours = best_time(partial(model.fit, x, None, weight if len(x) < n else None, **arguments))

        family = model.family_
        constant = str(options.get(family.constant, 0))
        values = np.r_[x, known, weight, np.clip(family.estimate(x, known), *family.bounds)]
        command = ["Rscript", PEERS / "mixsqp.R", family.name, constant]
        peer = run_peer(command, values, LIMIT) if has_mixsqp() else None
        gain = f"{model.log_likelihood_ - peer[1]:+.3f}" if peer else ""
        print_row(label, f"{n:,}", *compared(peer, ours), gain)


def normal_cases():
    for name, truth in EFFECTS.items():
        for n in (100, 300, 1000, 10_000, 100_000):
            yield f"{name} effects", (NORMAL, one_scale, truth), n
    yield "sparse effects, own scales", (NORMAL, own_scales, EFFECTS["sparse"]), 100_000


def family_cases():
    for label, (options, known, truths) in list(DESIGNS.items())[1:]:
        for n in (100, 300, 3000):
            yield label, (options, known, next(iter(truths.values()))), n


def against_ashr():
    """Both fit with a null, and give each row's mean, sd, lfdr, lfsr and s-value."""

    def job(x, arguments):
        posterior = NonparametricMixture(null=0.0).fit(x, **arguments).posterior(x, **arguments)
        return posterior.mean, posterior.sd, posterior.lfdr, posterior.svalue

    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    found = (
        rscript
        and not subprocess.run([rscript, "-e", "library(ashr)"], capture_output=True).returncode
    )
    print_header("Effects", "n", "ashr (ms)", "mixtura (ms)", "Ratio")
    for name in ("20% N(0, 2²)", "50% t₃ · 2"):
        for n in (10_000, 30_000, 100_000):
            x, arguments, _ = draw(NORMAL, own_scales, SPARSE_EFFECTS[name], n, 0)
            values = np.r_[x, arguments["scale"]]
            peer = run_peer([rscript, PEERS / "ashr_time.R"], values, LIMIT) if found else None
            print_row(name, f"{n:,}", *compared(peer, best_time(partial(job, x, arguments))))


def against_weka():
    print_header("Data", "n", "Weka (ms)", "mixtura (ms)", "Ratio")
    chi2 = {"family": "noncentral-chi2", "df": 1}
    for label, options in {"normal": NORMAL, "χ², 1 df": chi2}.items():
        # Weka refuses a χ² sample of 1,000, for its too many support points.
        for n in (100, 300) if options is chi2 else (100, 300, 1000, 3000):
            x = draw(NORMAL, one_scale, EFFECTS["sparse"], n, 0)[0] ** (2 if options is chi2 else 1)
            ours = best_time(partial(NonparametricMixture(method="measure", **options).fit, x), 20)
            command = ["java", "-cp", WEKA, PEERS / "WekaMeasure.java", options["family"]]
            peer = run_peer(command, x, LIMIT) if shutil.which("javac") and WEKA.exists() else None
            print_row(label, f"{n:,}", *compared(peer, ours))


def against_sort():
    print_header("Effects", "`numpy.sort` (ms)", "`npmle` (ms)", "`measure` (ms)")
    for name, truth in EFFECTS.items():
        x = draw(NORMAL, one_scale, truth, 10_000_000, 0)[0]
        sort = best_time(partial(np.sort, x))
        fits = (NonparametricMixture(method=method).fit for method in ("npmle", "measure"))
        times = (best_time(partial(fit, x)) for fit in fits)
        print_row(name, f"{sort * 1e3:.0f}", *(f"{t * 1e3:.0f} ({t / sort:.1f}×)" for t in times))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["normal", "families", "ashr", "weka", "sort"])
    parser.add_argument("--only", default="", help="the mixsqp cases whose label contains this")
    given = parser.parse_args()
    for part, cases in {"normal": normal_cases, "families": family_cases}.items():
        if part in given.parts:
            against_mixsqp(case for case in cases() if given.only in case[0])
    if "ashr" in given.parts:
        against_ashr()
    if "weka" in given.parts:
        against_weka()
    if "sort" in given.parts:
        against_sort()
