"""The minimum-distance criteria. To add one, write its system and list it here."""

from mixtura.mixing.distance.criteria.base import Criterion
from mixtura.mixing.distance.criteria.cdf import choi_bulgren, cramer_von_mises, deely_kruse
from mixtura.mixing.distance.criteria.density import blum_susarla
from mixtura.mixing.distance.criteria.measure import INTERVAL, intervals

CRITERIA = {
    "measure": Criterion(intervals, simplex=False, sup_norm=None, reach=INTERVAL),
    "measure-normalized": Criterion(intervals, sup_norm=None, reach=INTERVAL),
    "choi-bulgren": Criterion(choi_bulgren),
    "cramer-von-mises": Criterion(cramer_von_mises),
    "deely-kruse": Criterion(deely_kruse, sup_norm=True),
    "blum-susarla": Criterion(blum_susarla),
}
