"""The calibration of `outlier_pvalue`: put off until it is needed, and kept in a model file."""

from functools import partial

import numpy as np

from mixtura.data.deferred import Deferred
from mixtura.data.source import Source
from mixtura.estimators.saving import Record
from mixtura.finite.components.mixed import Components
from mixtura.finite.coordinates.chain import Coordinates
from mixtura.finite.folds import rows_to_validate
from mixtura.finite.model import Model
from mixtura.finite.outliers import Outliers


def calibrate(
    model: Model, rows: Source, coordinates: Coordinates | None = None
) -> Deferred[Outliers]:
    """On a sample of the fitted rows, whose weights count observations."""
    return Deferred(partial(Outliers.of_rows, model, rows_to_validate(rows), coordinates))


def outliers_record(outliers: Outliers) -> dict[str, object]:
    reference = outliers.reference
    return {
        "weights": reference.weights,
        "means": reference.means,
        "covariances": reference.covariances,
        "log_shares": reference.log_shares,
        "surprises": outliers.surprises,
        "pvalues": outliers.pvalues,
    }


def restore_outliers(record: Record, like: Model) -> Deferred[Outliers]:
    """The reverse of `outliers_record`, for components of the shapes of those `like` them."""
    names = "weights", "means", "covariances"
    normal = Model.of(*(record.floats(name, getattr(like, name).shape) for name in names))
    log_shares = None
    if like.log_shares is not None:
        log_shares = record.floats("log_shares", like.log_shares.shape)
    surprises = record.floats("surprises", (-1,))
    pvalues = record.floats("pvalues", surprises.shape)
    is_table = len(pvalues) and (np.diff(surprises) > 0).all() and (np.diff(pvalues) <= 0).all()
    if not (is_table and 0 < pvalues[-1] <= pvalues[0] <= 1 and normal.is_valid()):
        raise ValueError("its calibration of outliers is not valid")
    reference = Components(normal.table, normal.layout, log_shares=log_shares)
    return Deferred.known(Outliers(reference, surprises, pvalues))
