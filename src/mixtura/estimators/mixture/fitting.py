"""From options and rows to a fitted value. The estimator and the command both come this way."""

from dataclasses import replace

import numpy as np

from mixtura.data.inputs import Training
from mixtura.data.uncertainty import carries_errors
from mixtura.estimators.mixture.fitted import MixtureFit
from mixtura.estimators.mixture.options import Options, make_settings
from mixtura.estimators.mixture.tally import Tally
from mixtura.estimators.notes import fit_notes
from mixtura.estimators.outliers import calibrate
from mixtura.finite.clustering import Clusters, fit_clusters

_MOST_REFITS = 4


def fit_mixture(options: Options, training: Training) -> MixtureFit:
    settings, rows = make_settings(options, training), training.counted()
    if settings.df not in (None, np.inf) and carries_errors(rows):
        raise ValueError('Measurement errors need normal tails; leave tails at "auto".')

    def n_large(found: Clusters) -> int:
        sizes = found.sizes * (training.weighting.size / rows.total_weight)
        least = options.min_cluster_size
        return len(sizes) if least == 1 else int(np.count_nonzero(sizes > least - 1e-6))

    found, wanted = fit_clusters(rows, settings), settings.n_clusters or 0
    # Groups that are too small do not count towards a given number, so ask for that many more.
    for _ in range(_MOST_REFITS):
        asked = wanted + len(found.sizes) - n_large(found)
        if n_large(found) >= wanted or asked > rows.n_rows:
            break
        more = fit_clusters(rows, replace(settings, n_clusters=asked))
        if not n_large(found) <= n_large(more) <= wanted:
            break
        found = more

    n_clusters = n_large(found)
    limit = options.max_components if found.at_limit else None
    notes = fit_notes(training, found.model.coordinates.roles.redundant, limit)
    if n_clusters < max(wanted, 1):
        notes.append(
            f"The number of clusters that reach {options.min_cluster_size} rows is only "
            f"{n_clusters}; lower min_cluster_size to get more."
        )
    if wanted and (n_filled := np.count_nonzero(found.sizes)) < n_clusters:
        notes.append(f"The rows fill only {n_filled} of the {wanted} clusters; ask for fewer.")
    return MixtureFit(
        training.columns,
        options.covariance_type,
        found,
        n_clusters,
        training.weighting,
        Tally.of(rows, found.model, n_clusters),
        tuple(notes),
        calibrate(found.model.components, rows, found.model.coordinates),
    )
