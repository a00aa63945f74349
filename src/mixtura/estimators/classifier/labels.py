"""From the labels that a caller gives to training rows whose classes are numbered from 0."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Floats
from mixtura.data.block import Block
from mixtura.data.columns import Level
from mixtura.data.inputs import Training
from mixtura.data.views import changed
from mixtura.finite.classes.labels import LABEL

MOST_CLASSES = 500
MINUS_ONE = (-1, "-1")  # as a level
_MANY_SINGLE = 15  # classes with one label, which few people give on purpose
_LARGEST_CLASS = 0.7  # the share of rows beyond which −1 can only mean that labels are scarce


class Labelled(NamedTuple):
    training: Training
    classes: tuple[Level, ...]
    counts: Floats  # the weight of the rows that are labelled as each class


def coded(y: ArrayLike) -> tuple[Floats, tuple[Level, ...]]:
    """Each label's position (n,) among the distinct ones, which are sorted; NaN for a blank."""
    from sklearn.exceptions import DataConversionWarning

    from mixtura.data.frames import as_level, in_order, is_blank

    # The errors and the warning have scikit-learn's words, which its checks look for.
    labels = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if labels.shape[1:] == (1,):
        text = "A column-vector y was passed when a 1d array was expected; use y.ravel()."
        warnings.warn(text, DataConversionWarning, stacklevel=3)
        labels = labels[:, 0]
    if isinstance(y, str):
        raise ValueError(
            f"y is the name of a column, which only scan(path) can look up; give X[{y!r}] as y, "
            "and the other columns as X."
        )
    if labels.ndim != 1:
        raise ValueError(
            f"y should be a 1d array, not of shape {labels.shape}; give one label a row."
        )
    if labels.dtype != object:
        labels, which = np.unique(labels, return_inverse=True)
    else:
        which = np.arange(len(labels))
    cells = [None if is_blank(cell) else as_level(cell) for cell in labels]
    levels = in_order(cell for cell in cells if cell is not None)
    if any(isinstance(level, float) and not level.is_integer() for level in levels):
        raise ValueError("Unknown label type: y is continuous; give whole numbers or text.")
    positions = {level: float(j) for j, level in enumerate(levels)}
    return np.array([np.nan if cell is None else positions[cell] for cell in cells])[which], levels


def readings(training: Training, levels: tuple[Level, ...]) -> list[Labelled]:
    """What the rows' extra `LABEL`, which holds positions among `levels`, may mean.

    −1 is no label, unless the others show it to be a class. Beside just 0 and 1 it may be either,
    so then there is a second reading in which it is a class.
    """
    counts: Floats = training.rows.reduce(partial(_counts, len(levels)), np.add, 10)
    present = {level: count for level, count in zip(levels, counts, strict=False) if count}
    read = partial(_numbered, training, levels, counts)
    # Two classes are often called −1 and 1, and −1 is nothing special beside −2.
    if set(present) == {-1, 1} or any(not isinstance(one, str) and one < -1 for one in present):
        return [read(())]
    may_be_class = set(present) == {-1, 0, 1} and present[-1] < _LARGEST_CLASS * counts.sum()
    return [read(MINUS_ONE), read(())] if may_be_class else [read(MINUS_ONE)]


def doubts_about_classes(counts: Floats) -> list[str]:
    """`counts` are each class's labelled rows."""
    single = np.count_nonzero(counts <= 1)
    text = (
        f"Of the {len(counts)} classes, {single} have only one labelled row; check that the labels "
        "are classes, and not measurements, names or different spellings."
    )
    return [text] if single >= _MANY_SINGLE else []


def _numbered(
    training: Training, levels: tuple[Level, ...], counts: Floats, blanks: tuple[Level, ...]
) -> Labelled:
    """The `blanks`, and levels of no row that counts, are no classes."""
    kept = [j for j, level in enumerate(levels) if counts[j] and level not in blanks]
    if not kept:
        raise ValueError("No row has a label; label a row of each class, or find clusters instead.")
    if len(kept) > MOST_CLASSES:
        raise ValueError(
            f"There are {len(kept):,} different labels, over the limit of {MOST_CLASSES} classes; "
            "give the rows' classes, and not names or measurements."
        )
    numbers = np.full(len(levels) + 1, np.nan)
    numbers[kept] = range(len(kept))
    rows = changed(training.rows, partial(_renumbered, numbers), training.rows.n_columns)
    return Labelled(training._replace(rows=rows), tuple(levels[j] for j in kept), counts[kept])


def _counts(n_levels: int, rows: Block) -> Floats:
    """The weight of each level, and last that of the blanks."""
    positions = np.nan_to_num(rows.extras[LABEL], nan=n_levels).astype(np.intp)
    return np.bincount(positions, rows.counts(), n_levels + 1).astype(np.float64)


def _renumbered(numbers: Floats, rows: Block) -> Block:
    labels = numbers[np.nan_to_num(rows.extras[LABEL], nan=-1).astype(np.intp)]
    return Block(rows.values, rows.weights, rows.incomplete, {LABEL: labels})
