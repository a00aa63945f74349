"""Proportion estimation in remote sensing: `python examples/crop_proportions.py satellite.csv`.

The spectral signature of each kind of land cover is learnt from labelled pixels. In a new scene
only the proportions are unknown, so the mixture is fitted with its means and covariances fixed.
The file is the Statlog Landsat data (UCI; labelled on site by Karen Hall for John A. Richards),
with columns x.1 to x.36 and label.
"""

import csv
import sys
from pathlib import Path

import numpy as np

from mixtura import GaussianMixture

CENTRE_PIXEL = ["x.17", "x.18", "x.19", "x.20"]


def estimate(path, seed=0):
    """The covers, their true shares in a scene, the estimates, their errors and plain counts."""
    with Path(path).open(newline="") as file:
        rows = list(csv.DictReader(file))
    X = np.array([[float(row[band]) for band in CENTRE_PIXEL] for row in rows])
    covers, labels = np.unique([row["label"] for row in rows], return_inverse=True)

    # Half the pixels teach the signatures. The scene is a lopsided selection from the other half.
    random = np.random.default_rng(seed)
    teaching = random.random(len(X)) < 0.5
    in_scene = ~teaching & (random.random(len(X)) < np.linspace(0.1, 1, len(covers))[labels])
    signatures = [GaussianMixture(1).fit(X[teaching & (labels == c)]) for c in range(len(covers))]
    means = np.concatenate([signature.means_ for signature in signatures])
    covariances = np.concatenate([signature.covariances_ for signature in signatures])

    scene = X[in_scene]
    model = GaussianMixture(
        means_init=means, covariances_init=covariances, fixed={"means": True, "covariances": True}
    ).fit(scene)
    even = np.full(len(covers), 1 / len(covers))
    classified = GaussianMixture.from_parameters(even, means, covariances).predict(scene)
    truth, counted = (np.bincount(which) / len(scene) for which in (labels[in_scene], classified))
    return covers, truth, model.weights_, model.standard_errors(scene).weights, counted


if __name__ == "__main__":
    print("| Cover | True share | Estimate | Classify and count |\n|---|---|---|---|")
    for cover, true, share, error, counted in zip(*estimate(sys.argv[1]), strict=True):
        print(f"| {cover} | {true:.3f} | {share:.3f} ± {error:.3f} | {counted:.3f} |")
