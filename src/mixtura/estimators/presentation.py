"""What both estimators offer once fitted: a display in notebooks, and a file to keep."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

if TYPE_CHECKING:
    from mixtura.files.models import SavedModel
    from mixtura.report.summary import Summary


class Presentation:
    """Goes before `BaseEstimator` among the bases, to replace its display."""

    _kind: ClassVar[str]

    if TYPE_CHECKING:

        def summary(self) -> Summary: ...
        def _to_record(self) -> dict[str, Any]: ...

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model as JSON, from which `mixtura.load` predicts bit for bit alike."""
        from mixtura.files.models import write_model
        from mixtura.files.write.atomic import replacing

        saved = self._saved({})
        with replacing(Path(path), "model") as draft:
            write_model(saved, draft)

    def _saved(self, roles: dict[str, str]) -> "SavedModel":
        from mixtura.files.models import SavedModel

        return SavedModel(self._kind, self._to_record(), self._column_names(), roles)

    def _column_names(self) -> list[str] | None:
        names = getattr(self, "feature_names_in_", None)
        return None if names is None else [str(name) for name in names]

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "weights_"):
            return super()._repr_mimebundle_(**options)  # type: ignore[misc, no-any-return]
        return {"text/plain": repr(self), "text/html": self.summary()._repr_html_()}

    @property
    def _repr_html_(self) -> Any:
        if not hasattr(self, "weights_"):
            return super()._repr_html_  # type: ignore[misc]
        return lambda: self.summary()._repr_html_()


def restore(saved: "SavedModel", path: Path) -> Any:
    import mixtura
    from mixtura.files.models import damaged

    if saved.kind not in ("GaussianMixture", "NonparametricMixture"):
        raise damaged(path, f"there is no kind of model {saved.kind!r}")
    try:
        model = getattr(mixtura, saved.kind)._from_record(saved.model)
    except ValueError as error:
        raise damaged(path, str(error).rstrip(".")) from None
    if saved.columns is not None:
        if len(saved.columns) != model.n_features_in_:
            raise damaged(path, "it has the wrong number of column names")
        model.feature_names_in_ = np.array(saved.columns, dtype=object)
    return model
