"""The search as `GaussianMixture` uses it: starts for the last climb, in the data's own columns."""

import math
from functools import cached_property

from mixtura.arrays import Floats
from mixtura.data.views import changed
from mixtura.finite.coordinates.projection import Projection
from mixtura.finite.evidence.posterior import Posterior, refine
from mixtura.finite.model import Model
from mixtura.finite.passes import responsibilities
from mixtura.finite.problem import Problem
from mixtura.finite.search import budget
from mixtura.finite.search.driver import Search
from mixtura.finite.search.given_k import at_least, at_most
from mixtura.finite.search.greedy import Greedy
from mixtura.finite.search.likelihood import Contest
from mixtura.finite.search.minorities import add_minorities
from mixtura.finite.search.moves.merges import propose_merges
from mixtura.finite.search.moves.restarts import Restarts
from mixtura.finite.search.moves.splits import Splitter


class NormalSearch:
    """For a `problem` of independent rows, with a floor. A wide table is searched on its axes."""

    def __init__(self, problem: Problem, seed: int = 0) -> None:
        self._problem, self._seed = problem, seed
        self._stages: dict[int, Greedy] = {}
        self.smaller: list[Model] = []  # that `with_size` passed, if it saw all rows at once

    def best(self, limit: int) -> tuple[float, Model]:
        """The evidence of the best number of components, up to `limit`, and their model."""
        fit = self._search.run(limit)[0]
        return fit.evidence, self._in_columns(fit)

    def has_room_for(self, k: int) -> bool:
        """Does the evidence of a sample want k components or more?"""
        return len(self._stage_for(k).fit) >= k

    def with_size(self, k: int) -> Model:
        """A likely model with k components."""
        search, stage = self._search, self._stage_for(k)
        limit = self._stages.pop(k).limit
        stage.limit += k  # splits must leave room for distant minorities
        while len(stage.fit) >= limit and stage.give_birth():
            pass
        fit, model = self._resized(stage, k)
        source, sample = search.source, stage.rows
        if sample.n_rows == source.n_rows:
            return model
        # A new component displaces another, so it must gain a good part of what a merge loses.
        merges = propose_merges(fit.scaled(source.total_weight), sample)
        least_gain = max(-merges[0].hope / 4, 0) if merges else math.inf
        if len(stage.fit) < k:  # a spare component is free for a cluster that barely fails to pay
            least_gain = -budget.REFUTED / 2
        fuller = add_minorities(source, sample, fit, stage.limit, least_gain)
        if len(fuller) < k:
            fuller = at_least(k, fuller, source, stage.splitter)
        elif len(fuller) == k and fit.counts.min() > budget.WELL_SEEN:
            return model
        return self._in_columns(at_most(k, fuller, source, sample))

    def regrown(self, model: Model, k: int) -> Model:
        """`model` with components added, where they gain most, until it has k."""
        rows = self._search.first
        return self._in_columns(at_least(k, self._posterior(model), rows, Splitter(rows)))

    def refined(self, model: Model) -> Model:
        """`model` after variational EM on all the rows."""
        fit = refine(self._search.source, self._posterior(model), budget.LOOK, keep_all=True)
        return self._in_columns(fit)

    def pool(self, model: Model) -> Floats:
        """The covariances that the prior gives to the rows of `model`'s components."""
        return self._in_columns(self._posterior(model)).covariances

    @cached_property
    def _projection(self) -> Projection | None:
        source = self._problem.source
        if self._problem.structure.diagonal or not Projection.is_needed(source):
            return None
        return Projection.of(source.sample(budget.FIRST_SAMPLE, self._seed))

    @cached_property
    def _search(self) -> Search:
        source, floor = self._problem.source, self._problem.floor
        if projection := self._projection:
            source = changed(source, projection.project, projection.n_coordinates)
            floor = projection.floor()
        assert floor is not None
        return Search(source, self._problem.structure.relaxed, floor, self._seed)

    def _stage_for(self, k: int) -> Greedy:
        """The search on the smallest sample that shows k components, or else on the last."""
        if k not in self._stages:
            search, limit = self._search, k + max(k // 4, budget.SPARE)
            stage = search.leap(k, limit) if k > budget.LEAP else None
            stage = stage or search.on_sample(search.first, search.bulk, limit, k)
            if len(stage.fit) < k and stage.rows.n_rows < search.last.n_rows:
                stage = search.on_sample(search.last, stage.fit, limit, k)
            self._stages[k] = stage
        return self._stages[k]

    def _resized(self, stage: Greedy, k: int) -> tuple[Posterior, Model]:
        rows, restarts = stage.rows, Restarts(stage.rows, self._search.bulk)
        fit = at_most(k, stage.fit, rows, rows)
        if self._projection:  # the likelihood on the axes is not the one that is wanted
            fit = at_least(k, fit, rows, stage.splitter, restarts)
            return fit, self._in_columns(fit)
        # k components that each look normal have no rival, unless the evidence, which knows only
        # the relaxed structure, has overlooked a constraint.
        structure = self._problem.structure
        if len(stage.fit) == k and structure.relaxed == structure and stage.is_clean():
            return fit, fit.normal()
        # With too few components, several layouts may fit a sample alike but for chance.
        sampled = rows.n_rows < self._problem.source.n_rows and len(stage.fit) > k
        margin = budget.CLOSE * math.sqrt(rows.total_weight) * sampled
        contest = Contest(self._problem, rows, fit, margin)
        if len(stage.fit) > k and k in stage.weighed:
            contest.challenge([stage.weighed[k]])
        contest.run(k, stage.splitter, restarts)
        self.smaller = contest.smaller if rows.n_rows == self._problem.source.n_rows else []
        if sampled and (rivals := contest.runner_up()):
            contest = Contest(self._problem, self._search.last, contest.winner[0])
            contest.challenge(rivals)
        return contest.winner

    def _posterior(self, model: Model) -> Posterior:
        search = self._search
        rows = self._problem.source.sample(search.first.n_rows, self._seed)
        if not self._projection:
            return search.bulk.given(model, rows)
        statistics = search.bulk.partition(search.first, responsibilities(model, rows).T)
        return search.bulk.with_statistics(statistics).settled()

    def _in_columns(self, fit: Posterior) -> Model:
        model, projection = fit.normal(), self._projection
        if projection is None:
            return model
        covariances = projection.covariances(model.means, model.covariances)
        return Model.of(model.weights, projection.restore(model.means), covariances)
