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
from mixtura.finite.outliers.pvalues import Outliers

_PARTS = "weights", "means", "covariances"


def calibrate(
    model: Model, rows: Source, coordinates: Coordinates | None = None
) -> Deferred[Outliers]:
    """On a sample of the fitted rows, whose weights count observations."""
    return Deferred(partial(Outliers.of_rows, model, rows_to_validate(rows), coordinates))


def outliers_record(outliers: Outliers) -> dict[str, object]:
    fine, *coarse = map(_view_record, outliers.views)
    table = {"surprises": outliers.surprises, "pvalues": outliers.pvalues}
    return {**fine, "coarse": coarse[0] if coarse else None, **table}


def restore_outliers(record: Record, like: Model) -> Deferred[Outliers]:
    """The reverse of `outliers_record`, for components of the shapes of those `like` them."""
    parts = [record, record.part("coarse")] if record.has("coarse") else [record]
    views = tuple(_restore_view(part, like) for part in parts)
    surprises = record.floats("surprises", (-1,))
    pvalues = record.floats("pvalues", surprises.shape)
    is_table = len(pvalues) and (np.diff(surprises) > 0).all() and (np.diff(pvalues) <= 0).all()
    if not (is_table and 0 < pvalues[-1] <= pvalues[0] <= 1 and all(map(Model.is_valid, views))):
        raise ValueError("its calibration of outliers is not valid")
    return Deferred.known(Outliers(views, surprises, pvalues))


def _view_record(view: Components) -> dict[str, object]:
    return {name: getattr(view, name) for name in (*_PARTS, "log_shares")}


def _restore_view(record: Record, like: Model) -> Components:
    normal = Model.of(*(record.floats(name, getattr(like, name).shape) for name in _PARTS))
    log_shares = None
    if like.log_shares is not None:
        log_shares = record.floats("log_shares", like.log_shares.shape)
    return Components(normal.table, normal.layout, log_shares=log_shares)
