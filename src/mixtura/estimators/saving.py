"""What every fitted value offers, and its way to and from the plain values of a model file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import UnionType
from typing import TYPE_CHECKING, ClassVar, Protocol, TypeVar, cast

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.columns import Columns
from mixtura.data.weights import Weighting

if TYPE_CHECKING:
    from mixtura.files.models import SavedModel
    from mixtura.report.summary import Summary

Item = TypeVar("Item")


class Fitted(Protocol):
    """The immutable result of a fit. It needs no scikit-learn, so the command can use it alone."""

    kind: ClassVar[str]  # the name of its estimator

    @property
    def columns(self) -> Columns: ...

    def record(self) -> Mapping[str, object]:
        """Its entries in a model file: numbers, text, arrays, and lists and mappings of those."""

    def summary(self) -> "Summary": ...


def to_saved(
    fitted: Fitted, parameters: Mapping[str, object], roles: Mapping[str, str | None]
) -> "SavedModel":
    """`parameters` are the estimator's arguments; `roles` name columns, as {"weight": "n"}."""
    from mixtura.files.models import SavedModel

    entries = {"parameters": parameters, **fitted.record()}
    return SavedModel(
        fitted.kind,
        {name: plain(value) for name, value in entries.items()},
        None if fitted.columns.names is None else list(fitted.columns.names),
        {role: name for role, name in roles.items() if name},
    )


def plain(value: object) -> object:
    """The value in JSON's own types, which have null but no NaN."""
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, np.random.RandomState | np.random.Generator):  # no part of the model
        return None
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind in "biuf" and np.isfinite(array).all():
            return array.tolist()
        value = array.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass(frozen=True)
class Record:
    """Entries read from a model file. Each reader raises ValueError if the form is wrong."""

    entries: Mapping[str, object]

    def has(self, name: str) -> bool:
        """Is the entry there, and not null?"""
        return self.entries.get(name) is not None

    def get(self, name: str, kind: type[Item]) -> Item:
        if not isinstance(value := self._entry(name), kind):
            raise _wrong_form(name)
        return value

    def part(self, name: str) -> "Record":
        return Record(self.get(name, dict))

    def number(self, name: str) -> float:
        return float(self.floats(name, ()))

    def floats(self, name: str, shape: tuple[int, ...] | None = None) -> Floats:
        """An array in which null is NaN."""
        value = self._entry(name)
        try:
            array = np.array(value, dtype=np.float64)
            return array if shape is None else array.reshape(shape)
        except (TypeError, ValueError, OverflowError):
            raise _wrong_form(name) from None

    def items(
        self, name: str, kind: type[Item] | UnionType, size: int | None = None
    ) -> tuple[Item, ...]:
        items = self.get(name, list)
        if size not in (None, len(items)) or not all(isinstance(item, kind) for item in items):
            raise _wrong_form(name)
        return cast(tuple[Item, ...], tuple(items))

    def numbering(self, name: str, size: int | None = None) -> Ints:
        """Whole numbers that run from 0 without a gap, each as often as it likes."""
        numbers = self.items(name, int, size)
        if not numbers or set(numbers) != set(range(len(set(numbers)))):
            raise ValueError(f"its {name} are not numbered from 0 without gaps")
        return np.array(numbers, dtype=np.intp)

    def _entry(self, name: str) -> object:
        if name not in self.entries:
            raise ValueError(f"its entry {name!r} is missing")
        return self.entries[name]


def restore_weighting(record: Record) -> Weighting:
    """Version 1 holds only `n_rows`, the total of weights that were always counts."""
    if not record.has("weighting"):
        total = record.number("n_rows")
        return Weighting(False, round(total), total, total)
    part = record.part("weighting")
    sizes = part.number("total_weight"), part.number("effective_size")
    doubt = part.get("doubt", str) if part.has("doubt") else None
    return Weighting(part.get("sampling", bool), int(part.number("n_rows")), *sizes, doubt)


def _wrong_form(name: str) -> ValueError:
    return ValueError(f"its entry {name!r} has the wrong form")
