"""Covariance structures: which parts of the components' covariances are free, and which shared.

To add one, write a `Covariance` and enter it in `COVARIANCES`.
"""

from mixtura.finite.covariances.base import Covariance
from mixtura.finite.covariances.diagonal import Diagonal, Spherical
from mixtura.finite.covariances.eigen import Eigen
from mixtura.finite.covariances.full import Full
from mixtura.finite.covariances.pooled import Pooled
from mixtura.finite.covariances.shared import Shared

COVARIANCES: dict[str, Covariance] = {
    "full": Full(),
    "tied": Shared(Full()),
    "diag": Diagonal(),
    "spherical": Spherical(),
    # mclust's names: volume, shape and orientation are each Equal, Variable or the Identity.
    "EII": Shared(Spherical()),
    "VII": Spherical(),
    "EEI": Shared(Diagonal()),
    "VVI": Diagonal(),
    "EEE": Shared(Full()),
    "VVV": Full(),
    **{name: Eigen(*name) for name in ("VEI", "EVI", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV")},
}

__all__ = [
    "COVARIANCES",
    "Covariance",
    "Diagonal",
    "Eigen",
    "Full",
    "Pooled",
    "Shared",
    "Spherical",
]
