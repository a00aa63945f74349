"""How a fitted `NonparametricMixture` turns the arguments of its methods into rows."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from mixtura.arrays import Floats
from mixtura.data import block as data
from mixtura.data.opening import as_source
from mixtura.data.source import locating
from mixtura.estimators.nonparametric import input as check
from mixtura.estimators.nonparametric import sources
from mixtura.families import Family
from mixtura.mixing.compress.streams import Stream
from mixtura.mixing.observations import Atoms, Observations

Known = ArrayLike | None
Given = Mapping[str, Any]
Answer = Callable[[Family, Observations, Atoms], Any]


def by_role(scale: Known, exposure: Known, trials: Known, weight: Known = None) -> Given:
    """What comes with the rows, under the names of the roles that columns of a file can have."""
    return {"weight": weight, "scale": scale, "exposure": exposure, "trials": trials}


class MixingArguments:
    family_: Family
    support_: Floats
    weights_: Floats
    known_: float | None
    _typical_known: Atoms

    @property
    def _atoms(self) -> Atoms:
        return Atoms(self.support_, self.weights_)

    def _known(self, given: Given) -> Known:
        """The scale, exposure or trials that was given, else the one that all fitted rows had."""
        check_is_fitted(self)
        known = check.pick_known(self.family_, given)
        return self.known_ if known is None else known

    def _check_known(self, known: object) -> None:
        if known is None:
            name = self.family_.known
            raise ValueError(
                f"Each fitted row had its own {name}; give the {name} of these rows too."
            )

    def _unpacked(self, X: Any, given: Given) -> tuple[Floats, Any, Any]:
        """x, `known` (None if there is none to be had) and the weights, in memory."""
        check_is_fitted(self)
        if not sources.is_scan(X):
            return self._column(X), self._known(given), given.get("weight")
        scan, number = sources.bind(X, self.family_, given)
        X, known, weight = sources.in_memory(scan, self.family_, number)
        return self._column(X), self.known_ if known is None else known, weight

    def _rows(self, X: Any, given: Given) -> Observations:
        x, known, weight = self._unpacked(X, given)
        self._check_known(known)
        with locating(X) if sources.is_scan(X) else nullcontext():
            return check.weighted(check.checked_rows(self.family_, x, known), weight)

    def _anywhere(self, X: Any, given: Given) -> Observations | Stream:
        """`_rows`, except that those of a large source stay where they are."""
        if not sources.is_source(X):
            return self._rows(X, given)
        check_is_fitted(self)
        role = self.family_.known
        if role and given.get(role) is None and role not in getattr(X, "roles", ()):
            self._check_known(self.known_)
        found, name = sources.training_data(
            self.family_, X, given, {role: self.known_} if role else {}
        )
        self._check_name(name)
        return found.rows

    def _cases(self, X: ArrayLike, given: Given) -> list[tuple[float, Observations]]:
        """The rows under each value of `known` that is averaged over, with its probability."""
        x, known, _ = self._unpacked(X, given)
        check.check_not_nan(x)
        if known is not None:
            return [(1.0, Observations.of(x, check.check_known(self.family_, known, len(x))))]
        return [
            (p, Observations.of(x, value)) for value, p in zip(*self._typical_known, strict=True)
        ]

    def _column(self, X: ArrayLike) -> Floats:
        x = check.as_column(X)
        self._check_name(check.column_name(X))
        return x

    def _check_name(self, name: str | None) -> None:
        fitted = getattr(self, "feature_names_in_", [name])[0]
        if name is not None and name != fitted:
            raise ValueError(
                f"The model was fitted on the column {fitted!r}, not {name!r}; give that column, "
                "or its values without a name."
            )

    def _each_row(self, answer: Answer, X: Any, given: Given) -> Any:
        """`answer` for the rows; lazily for a Dask collection whose rows share their `known`."""
        if type(X).__module__.startswith("dask."):
            source: Any = as_source(X, None, {})
            known: Any = self._known(given)
            if np.isscalar(known) and source.n_columns == 1:
                self._check_name(check.column_name(X))
                family, atoms = self.family_, self._atoms
                return source.map_rows(_same, partial(_answer_block, answer, family, atoms, known))
        rows = self._rows(X, given)
        return answer(self.family_, rows, self._atoms)


def _same(block: data.Block) -> data.Block:
    return block


def _answer_block(
    answer: Answer, family: Family, atoms: Atoms, known: Any, block: data.Block
) -> Any:
    return answer(family, check.checked_rows(family, block.values[:, 0], known), atoms)
