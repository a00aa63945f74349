"""Components of any kind, as a value that a pass can take."""

import math

from mixtura.arrays import Bools, Floats, Ints
from mixtura.finite.model import Layout, Model


class Components(Model):
    """Student t components with `df` degrees of freedom, whose covariances are scale matrices,
    times independent categorical columns with `log_shares` (k, levels).

    Indexing gives a plain normal `Model`; `only` keeps the tails and the categories.
    A caller that has the `factors` already may hand them over.
    """

    def __init__(
        self,
        table: Floats,
        layout: Layout,
        df: float = math.inf,
        log_shares: Floats | None = None,
        factors: Floats | None = None,
    ) -> None:
        super().__init__(table, layout)
        self.df, self.log_shares, self._factors = df, log_shares, factors

    def only(self, chosen: Ints | Bools) -> "Components":
        """Some of the components, of the same kind and with their weights as they are."""
        log_shares = None if self.log_shares is None else self.log_shares[chosen]
        return Components(self.table[chosen], self.layout, self.df, log_shares)

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickle, (self.table, self.layout, self.df, self.log_shares)


def _unpickle(table: Floats, layout: Layout, df: float, log_shares: Floats | None) -> Components:
    """With copies, since the kernels would be compiled anew for arrays that are read-only."""
    return Components(table.copy(), layout, df, None if log_shares is None else log_shares.copy())
