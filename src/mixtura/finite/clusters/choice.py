"""From the search's fit to the answer: how many clusters, and which components make each."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools, Ints
from mixtura.data.block import Block
from mixtura.finite.clusters import rules
from mixtura.finite.clusters.hierarchy import Hierarchy
from mixtura.finite.evidence.posterior import Posterior, refine
from mixtura.finite.model import Model
from mixtura.finite.passes import likeliest, responsibilities
from mixtura.finite.search import budget
from mixtura.finite.search.driver import Search
from mixtura.finite.search.given_k import at_least, even_splits
from mixtura.finite.search.greedy import Greedy
from mixtura.finite.search.moves.restarts import Restarts

_evidence = attrgetter("evidence")


class Choice(NamedTuple):
    fit: Posterior
    clusters: Ints  # (k,)
    background: Bools  # (k,); see `Hierarchy.background`
    evidence: dict[int, float]  # for each number of clusters that was weighed


def choose_clusters(search: Search, stage: Greedy, fit: Posterior, wanted: int | None) -> Choice:
    """`wanted` clusters, or as many as the valleys show, from what `search.run` gave."""
    rows, source = search.last, search.source
    # k-means on a sample would lose the minorities that it lacks.
    restarts = Restarts(rows, search.bulk) if rows.n_rows == source.n_rows else None
    fit = at_least(wanted or 1, fit, source, stage.splitter, restarts)
    if restarts is None:
        fit = refine(source, fit, budget.GLANCE, keep_all=True)
    hierarchy = Hierarchy.of(fit, rows)
    evidence = dict(enumerate((fit.evidence + hierarchy.log_odds()).tolist(), 1))
    if hierarchy.n_clusters == len(fit) and (splits := even_splits(stage.splitter, stage.fit)):
        evidence[len(fit) + 1] = evidence[len(fit)] + min(splits[0].gain, -budget.WORTHWHILE)

    k = wanted or hierarchy.n_clusters
    clusters = hierarchy.cut(k)
    choice = Choice(fit, clusters, hierarchy.background(fit.estimate(), clusters), evidence)
    if restarts is None or k in (1, len(fit)):
        return choice
    forced, summits = restarts if k != hierarchy.n_clusters else None, hierarchy.summits(clusters)
    if (forced or choice.background.any()) and (plain := _plain(search, choice, summits, forced)):
        return Choice(plain, np.arange(k), np.zeros(k, np.bool_), evidence)
    return choice


def _plain(
    search: Search, choice: Choice, summits: Ints, restarts: Restarts | None
) -> Posterior | None:
    """One component a cluster, if that draws better borders than the valleys do.

    It does where a wide component spans several clusters, as long as little evidence is lost. And
    where k is forced on the valleys, k-means may find a much better way to make so many groups.
    """
    rows, fit, speaking = search.last, choice.fit, ~choice.background
    k, model = len(summits), fit.estimate()
    members = choice.clusters[speaking] == np.arange(k)[:, None]
    divisions = [members @ responsibilities(model.only(speaking), rows).T]
    if choice.background.any():  # then each cluster has lost its outer rows, and some more so
        alike = np.repeat(search.bulk.components.covariances, k, axis=0)
        nearest = likeliest(Model.of(np.full(k, 1 / k), model.means[summits], alike), rows)
        divisions.append(1.0 * (nearest == np.arange(k)[:, None]))

    def refit(start: Posterior) -> Posterior:
        return refine(rows, start.settled(), budget.REFIT, keep_all=True)

    parts = (search.bulk.partition(rows, memberships) for memberships in divisions)
    joined = max(map(refit, map(search.bulk.with_statistics, parts)), key=_evidence)
    loss, slight = fit.evidence - joined.evidence, rules.SLIGHT * rows.total_weight
    starts = map(search.bulk.with_statistics, restarts.propose(k) if restarts else ())
    fresh = (refit(start) for start in starts if len(start) == k)
    best = max(fresh, key=_evidence, default=joined)
    gain = _classification_evidence(best) - _classification_evidence(joined)
    if gain > rules.CLEARLY * abs(loss):
        return best
    # Components that are free to move may leave a tight cluster, to share out a wide one's tails.
    owners = likeliest(joined.components[np.arange(k)], Block(model.means[summits]))
    return joined if loss < slight and (owners == np.arange(k)).all() else None


def _classification_evidence(fit: Posterior) -> float:
    """The evidence without the entropy of the rows' memberships, which overlap would earn."""
    return fit.with_statistics(fit.statistics.copy(), learn=False).evidence
