"""Component families: one file each."""

from mixtura.families.base import FAMILIES, Counts, Family, Scales, register
from mixtura.families.binomial import Binomial
from mixtura.families.gamma import Exponential, Gamma
from mixtura.families.noncentral_chi2 import NoncentralChi2
from mixtura.families.normal import Normal
from mixtura.families.normal_scale import NormalScale
from mixtura.families.poisson import Poisson
from mixtura.families.student import Student

__all__ = [
    "FAMILIES",
    "Binomial",
    "Counts",
    "Exponential",
    "Family",
    "Gamma",
    "NoncentralChi2",
    "Normal",
    "NormalScale",
    "Poisson",
    "Scales",
    "Student",
    "register",
]
