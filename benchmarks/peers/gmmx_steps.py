"""gmmx_steps.py TYPE STEPS K D FILE: FILE holds k starting means, then the rows, as raw doubles.

Prints the best time of so many EM steps, in gmmx's float32 and after its compilation.
"""

import sys
import timeit

import jax
import numpy as np
from gmmx import EMFitter, GaussianMixtureModelJax

kind, (steps, k, d) = sys.argv[1], map(int, sys.argv[2:5])
values = jax.numpy.asarray(np.fromfile(sys.argv[5]).reshape(-1, d))
means, rows = values[:k], values[k:]
shapes = np.ones((k, d)) if kind == "diag" else np.array([np.eye(d)] * k)
start = GaussianMixtureModelJax.from_squeezed(means, shapes, np.full(k, 1 / k), kind)
fitter = EMFitter(max_iter=steps, tol=0)


def fit():
    return int(fitter.fit(rows, start).n_iter)


if fit() == steps:
    print(min(timeit.repeat(fit, number=1, repeat=2)))
