"""What `NonparametricMixture` adds to the shared input pipeline: extras, and checks of rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real

import numpy as np

from mixtura.arrays import Bools, Floats
from mixtura.data.block import Block, concatenate
from mixtura.data.columns import Columns
from mixtura.data.errors import RowError
from mixtura.data.inputs import Reader
from mixtura.data.source import Source, locating
from mixtura.data.survey import check_weights
from mixtura.families import Family
from mixtura.mixing.noise import COVARIATES, SCALE_DF, Noise

OWNER = "NonparametricMixture"
_ROLES = ("scale", "exposure", "trials")
_LARGEST = 1e100  # second derivatives divide by the square of a scale
_LARGEST_COUNT = 1e10  # beyond it, rounding in a log-density exceeds the tolerance of a fit
_MOST_LEVELS = 200

Given = Mapping[str, object]
"""By name, what comes with the rows: None, a number, an array or a scan's column names."""


def given(
    scale: object,
    exposure: object,
    trials: object,
    scale_df: object = None,
    covariates: object = None,
) -> Given:
    known = dict(zip(_ROLES, (scale, exposure, trials), strict=True))
    return {**known, SCALE_DF: scale_df, COVARIATES: covariates}


@dataclass(frozen=True)
class Arguments:
    """X and its extras as the pipeline takes them. Single numbers are kept in `noise` instead."""

    X: object
    extras: Given
    noise: Noise
    covariates: Columns | None
    columns: Columns | None
    """Those of the fit, if there is one."""

    @classmethod
    def of(
        cls, X: object, arguments: Given, noise: Noise,
        columns: Columns | None = None, covariates: Columns | None = None,
    ) -> "Arguments":  # fmt: skip
        family, extras = noise.family, {n: v for n, v in arguments.items() if v is not None}
        roles = getattr(X, "roles", {})  # a scan may name columns of its own
        present = {*extras, *roles}
        refuse_unused(
            family.name, dict.fromkeys(present & set(_ROLES) - {family.known}, 1), family.known
        )
        if columns is not None:
            for name, fitted in ((SCALE_DF, noise.moderation), (COVARIATES, covariates)):
                if name in present and fitted is None:
                    raise ValueError(
                        f"The model was fitted without {name}; leave it out, or fit again with it."
                    )
        elif SCALE_DF in present and family.name != "normal":
            raise ValueError(
                f"The {family.name} family does not use scale_df; use the normal family, whose "
                "noise then becomes t."
            )
        for name in extras.keys() - {COVARIATES}:
            if (number := _as_number(extras[name])) is not None:
                if name in roles:
                    raise ValueError(f"The {name} is both a column and a number; give only one.")
                _check_positive(name, np.array(number))
                del extras[name]
                noise = (
                    replace(noise, scale_df=number)
                    if name == SCALE_DF
                    else replace(noise, known=number)
                )
        if COVARIATES in present:
            X, covariates = _read_covariates(X, extras, covariates)
        return cls(X, extras, noise, covariates, columns)

    def reader(self, training: bool = False) -> Reader:
        check = partial(check_rows, self.noise, training)
        return Reader(OWNER, self.columns, vector=True, check=check)

    def in_memory(self, sample_weight: object = None, any_value: bool = False) -> Block:
        """All rows, checked. With `any_value`, x need not be one that the family can produce."""
        rows, _ = self.reader().open(self.X, sample_weight, self.extras)
        return self.gathered(rows, any_value)

    def gathered(self, rows: Source, any_value: bool = False) -> Block:
        with locating(rows):
            block = rows if isinstance(rows, Block) else concatenate(list(rows.map(_same, 1)))
            check_rows(self.noise, False, block, any_value)
            check_weights(block.weights)
        return block


def check_rows(noise: Noise, training: bool, block: Block, any_value: bool = False) -> None:
    """Refuses the first row that the family cannot have produced."""
    if block.n_columns != 1:
        raise ValueError(
            f"The data has {block.n_columns} columns; give exactly one column, and name any "
            "scale, exposure, trials or weight as such."
        )
    family, x = noise.family, block.values[:, 0]
    estimated = noise.moderation or noise.scale_df or SCALE_DF in block.extras
    for name, values in block.extras.items():
        if name != COVARIATES:
            if values.size != len(x):
                raise ValueError(f"The {name} has shape {values.shape}; give exactly one column.")
            may_tie = name == "scale" and estimated
            _check_positive(name, (np.where(values == 0, 1, values) if may_tie else values).ravel())
        elif (infinite := np.isinf(values.reshape(len(x), -1)).any(axis=1)).any():
            raise RowError("A covariate of ", int(infinite.argmax()), " is infinite; correct it.")
    missing = "a missing value (NaN); fill it in or leave the row out"
    if any_value:
        _refuse_row(x, ~np.isnan(x), missing)
        return
    if training and noise.known is None and family.known not in block.extras:
        raise ValueError(
            f"The {family.name} family needs trials; give one number, or one for each row."
        )
    usable = np.isfinite(x) & family.contains(x, noise.stated(block))
    if not usable.all():
        first = x[: int(usable.argmin()) + 1]
        _refuse_row(x, ~np.isnan(first), missing)
        _refuse_row(x, ~np.isinf(first), "an infinity; correct it or leave the row out")
        cause = f"but the {family.name} family takes {family.values}"
        _refuse_row(x, usable, f"{cause}; correct the row or choose another family")
    if training:
        _check_limits(family, block)


def refuse_unused(family: str, arguments: Given, taken: str | None = None) -> None:
    for name, value in sorted(arguments.items()):
        if value is not None:
            instead = f", or give {taken} instead" if taken else ""
            raise ValueError(f"The {family} family does not use {name}; leave it out{instead}.")


def refuse_own_values(rows: Block, covariates: Columns) -> None:
    """A row's own value would explain it fully, and leave intervals of next to no length."""
    same = (rows.extras[COVARIATES].reshape(rows.n_rows, -1) == rows.values).all(axis=0)
    for column in np.flatnonzero(same).tolist():
        if column not in covariates.levels and np.ptp(rows.values) > 0:
            raise ValueError(
                f"Covariate {covariates.label(column)} holds the fitted values themselves; leave "
                "it out, and give only what was known apart from them."
            )


def _read_covariates(
    X: object, extras: dict[str, object], fitted: Columns | None
) -> tuple[object, Columns]:
    """Put numbers and codes, or a scan's column names, in `extras`; return X and the columns."""
    from mixtura.files.scan import Scan

    values = extras.get(COVARIATES)
    if isinstance(X, Scan):
        names = values or X.roles[COVARIATES]
        if not isinstance(names, str | list | tuple) or not all(isinstance(n, str) for n in names):
            raise ValueError("The covariates of a scan are columns of it; give their names.")
        extras[COVARIATES] = names = (names,) if isinstance(names, str) else tuple(names)
        X = X.with_roles(covariates=names).with_levels(
            {}, covariates=fitted.levels if fitted else None
        )
        found = Columns(len(names), names, X.role_levels(COVARIATES))
    else:
        table = _labelled(values)
        named = fitted and (fitted if hasattr(values, "columns") else replace(fitted, names=None))
        block, found = Reader("the covariates' model", named, vector=True, categories=True).open(
            table
        )
        if isinstance(block, Block):  # any others must be numbers, and stay beside their rows
            extras[COVARIATES] = block.values
    if fitted is not None and found.count != fitted.count:
        raise ValueError(
            f"The fit had {fitted.count} covariates, not {found.count}; give the same."
        )
    for column, levels in found.levels.items():
        if len(levels) > _MOST_LEVELS:
            raise ValueError(
                f"Covariate {found.label(column)} has {len(levels):,} categories, past the limit "
                f"of {_MOST_LEVELS}; merge the rare ones, or leave it out."
            )
    return X, fitted or found


def _labelled(covariates: object) -> object:
    """An array or list that holds text becomes a frame, whose columns can be categories."""
    if not isinstance(covariates, list | tuple | np.ndarray):
        return covariates
    if (array := np.asarray(covariates)).dtype.kind not in "OUS" or not array.ndim:
        return covariates
    import pyarrow

    columns = np.asarray(covariates, dtype=object).reshape(len(array), -1).T
    return pyarrow.table(
        {str(j): pyarrow.array(c, from_pandas=True) for j, c in enumerate(columns)}
    )


def _as_number(value: object) -> float | None:
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    return float(value) if isinstance(value, Real) else None


def _check_positive(name: str, values: Floats) -> None:
    """A scale, exposure, number of trials or of degrees of freedom: one, or one for each row."""
    usable, remedy = (values >= 1 / _LARGEST) & (values <= _LARGEST), "a positive, finite number"
    if name == "trials":
        name, remedy = "number of trials", "a whole number from 1 up"
        usable &= values == np.floor(values)
    elif name == SCALE_DF:
        usable, remedy = usable & (values >= 0.5), "a finite number from 0.5 up"
    if usable.all():
        return
    value = values.flat[row := int(usable.argmin())]
    if 0 < value < math.inf and name in ("scale", "exposure"):
        remedy = f"a number from {1 / _LARGEST:g} to {_LARGEST:g} by a change of units"
    if not values.ndim:
        raise ValueError(f"The {name} is {value:g}; make it {remedy}.")
    if value == 0 and name == "scale":
        remedy += ", give scale_df (--scale-df) if it comes from replicates that tied"
    raise RowError(
        f"The {name} of ", row, f" is {value:g}; make it {remedy}, or leave the row out."
    )


def _check_limits(family: Family, block: Block) -> None:
    x, largest = block.values[:, 0], _LARGEST_COUNT if family.discrete else _LARGEST
    if max(x.max(), -x.min()) > largest:
        remedy = "use the normal family" if family.discrete else "change the units"
        _refuse_row(x, np.abs(x) <= largest, f"past the limit of {largest:g}; {remedy}")
    if family.bounds[0] == 0 and family.span[0] == -math.inf:
        _refuse_row(
            x,
            (np.abs(x) >= 1 / _LARGEST) | (block.counts() == 0),
            f"where the {family.name} family's likelihood grows without bound; if it is a "
            "rounded value, replace it by half the rounding step",
        )


def _refuse_row(x: Floats, usable: Bools, reason: str) -> None:
    if not usable.all():
        row = int(usable.argmin())
        raise RowError("The value of ", row, f" is {x[row]:g}, {reason}.")


def _same(block: Block) -> Block:
    return block
