"""What makes a fitted value a scikit-learn estimator: attributes, a file, a notebook's display."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Generic, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from mixtura.estimators.saving import Fitted, to_saved

Fit = TypeVar("Fit", bound=Fitted)
Value = TypeVar("Value")


class FromFit(Generic[Value]):
    """An estimator's attribute that is a part of its fitted value: `FromFit[int]("fit.n_iter")`.

    Arrays are handed out read-only, and tuples as new lists. Before a fit it is missing.
    """

    def __init__(self, path: str) -> None:
        self.read = attrgetter(path)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, estimator: "Estimator[Fit] | None", owner: type | None = None) -> Value:
        if estimator is None:
            return cast(Value, self)
        fitted = estimator._current()
        try:
            return cast(Value, self.present(self.read(fitted)))
        except AttributeError as error:
            raise AttributeError(f"This {fitted.kind} has no {self.name}.") from error

    def present(self, value: object) -> object:
        if isinstance(value, np.ndarray):
            value = value.view()
            value.flags.writeable = False
        return list(value) if type(value) is tuple else value


class _Names(FromFit[NDArray[np.object_]]):
    """As in scikit-learn: an array of objects, and missing if the columns had no names."""

    def present(self, value: object) -> object:
        if value is None:
            raise AttributeError
        return np.array(value, dtype=object)


class Estimator(DensityMixin, BaseEstimator, Generic[Fit]):
    """Holds one fitted value. `fit` ends with `_adopt`, so one that fails changes nothing."""

    _fitted: Fit

    n_features_in_ = FromFit[int]("columns.count")
    feature_names_in_ = _Names("columns.names")

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model as JSON, from which `mixtura.load` predicts bit for bit alike."""
        from mixtura.files.models import write_model
        from mixtura.files.write.atomic import replacing

        saved = to_saved(self._current(), self._saved_parameters(), {})
        with replacing(Path(path), "model") as draft:
            write_model(saved, draft)

    @classmethod
    def _of(cls, fitted: Fit, parameters: Mapping[str, object]) -> Self:
        estimator: Self = cls().set_params(**parameters)
        return estimator._adopt(fitted)

    def _saved_parameters(self) -> Mapping[str, object]:
        return cast(Mapping[str, object], self.get_params())

    def _adopt(self, fitted: Fit, **attributes: object) -> Self:
        """Take a new fitted value, and drop the attributes that a caller assigned, in one step."""
        kept = {name: value for name, value in vars(self).items() if not self._is_from_fit(name)}
        self.__dict__ = kept | attributes | {"_fitted": fitted}
        return self

    def _is_from_fit(self, name: str) -> bool:
        return isinstance(getattr(type(self), name, None), FromFit)

    def _current(self) -> Fit:
        """The fitted value; NotFittedError if there is none."""
        if "_fitted" not in vars(self):
            check_is_fitted(self)
        return self._fitted

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        if not self.__sklearn_is_fitted__():
            return cast(dict[str, str], super()._repr_mimebundle_(**options))
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    @property
    def _repr_html_(self) -> Callable[[], str]:
        if not self.__sklearn_is_fitted__():
            return cast(Callable[[], str], super()._repr_html_)
        return lambda: self._current().summary()._repr_html_()
