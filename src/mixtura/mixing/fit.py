"""From checked rows to a fitted mixing distribution."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mixtura.data.block import Block
from mixtura.data.columns import Columns
from mixtura.data.deferred import Deferred
from mixtura.data.source import Source
from mixtura.data.weights import Weighting
from mixtura.families import Family
from mixtura.mixing import diagnostics
from mixtura.mixing.compress.streams import WORK_PER_ROW, Stream
from mixtura.mixing.diagnostics import Finding
from mixtura.mixing.empirical_null import empirical_null
from mixtura.mixing.likelihood.marginal import typical_known
from mixtura.mixing.methods import estimate
from mixtura.mixing.model import MixingModel
from mixtura.mixing.noise import COVARIATES, SCALE_DF, Noise
from mixtura.mixing.npmle.fit import Estimate, solve
from mixtura.mixing.observations import Atoms, Observations
from mixtura.mixing.prior.cases import Cases
from mixtura.mixing.prior.distribution import NO_KERNELS, Prior
from mixtura.mixing.prior.fit import fit_kernels, on_support
from mixtura.mixing.prior.kernels import Kernels
from mixtura.mixing.prior.trend import Trend
from mixtura.mixing.settings import Settings

_ROWS_FOR_NOISE, _SAMPLED_ROWS = 200_000, 20_000


def fit_mixing(
    source: Source, weighting: Weighting, noise: Noise, settings: Settings,
    covariates: Columns | None = None,
) -> MixingModel:  # fmt: skip
    """`source` has valid rows of positive weight, and its weights are counts."""
    sample = source.sample(_SAMPLED_ROWS, 0)
    noise = replace(
        noise,
        known=_common(source, sample, noise.family.known or "", noise.known),
        scale_df=_common(source, sample, SCALE_DF, noise.scale_df),
    )
    if noise.scale_df is not None or SCALE_DF in sample.extras:
        noise = noise.moderated(source.sample(_ROWS_FOR_NOISE, 0))
    if settings.empirical_null:
        many = noise.observations(source.sample(_ROWS_FOR_NOISE, 0))
        centre, factor = empirical_null(noise.family, many)
        noise, settings = replace(noise, factor=factor), replace(settings, null=centre)
    fit = estimate(noise.family, as_observations(noise, source), settings)
    # Indexing makes a copy, which no later change to the caller's arrays can reach.
    sample = sample[np.arange(sample.n_rows)]
    later = _Later(noise, settings, fit, sample, weighting.effective_size, covariates)
    prior, without_null = Deferred(partial(later.prior, settings.null)), None
    if settings.null is not None and settings.support is None:
        without_null = Deferred(partial(later.prior, None))
    return MixingModel(
        noise, settings.method, settings.null, fit.atoms, fit.log_likelihood * weighting.unit,
        fit.converged, fit.n_iter, weighting, typical_known(later.rows), fit.certificate, prior,
        without_null, Deferred(lambda: later.model_checks(prior.get())), Deferred(later.fit_checks),
    )  # fmt: skip


def as_observations(noise: Noise, source: Source) -> Observations | Stream:
    """Rows in memory, or a stream of those that stay where they are."""
    if isinstance(source, Block):
        return noise.observations(source)
    extras = source.sample(1, 0).extras
    common = noise.family.known not in extras and SCALE_DF not in extras
    return Stream(source, noise.observations, common)


def _common(source: Source, sample: Block, name: str, default: float | None) -> float | None:
    """The value of an extra that all rows share, if they do."""
    if name not in sample.extras:
        return default
    first = float(sample.extras[name].flat[0])
    all_equal = partial(_all_equal, name, first)
    return first if all_equal(sample) and source.reduce(all_equal, min, WORK_PER_ROW) else None


def _all_equal(name: str, value: float, block: Block) -> bool:
    return bool((block.extras[name] == value).all())


@dataclass(frozen=True)
class _Later:
    """The work that waits until it is asked for, and the rows that it needs."""

    noise: Noise
    settings: Settings
    fit: Estimate
    sample: Block
    n: float
    covariates: Columns | None

    @property
    def family(self) -> Family:
        return self.noise.family

    @property
    def rows(self) -> Observations:
        return self.noise.observations(self.sample)

    def prior(self, null: float | None) -> Prior:
        family, support = self.family, self.settings.support
        nodes = self.fit.sketch.get()
        kernels, at_null, trend = self._kernels(nodes, null)
        trend = trend.doubted(self.noise.entanglement(self.sample))
        points = np.array([] if null is None else [null])
        atoms = Atoms(points, np.full(len(points), at_null))
        prior = Prior(family, kernels, atoms, null, typical_known(self.rows), self.n, trend)
        if support is None:
            return prior
        best = solve(family, nodes, self.settings, max(0.01, 1e-8 * self.n)).point.atoms
        atoms = on_support(prior, nodes, np.union1d(support, points), best)
        return replace(prior, kernels=NO_KERNELS, atoms=atoms)

    def _kernels(self, nodes: Observations, null: float | None) -> tuple[Kernels, float, Trend]:
        """From the nodes, which stand for all rows, where they can be trusted; else the sample."""
        fit = partial(
            fit_kernels, self.family, null=null, by_precision=self.settings.support is None
        )
        sample = Cases.of(self.family, self.rows, self.noise.t_noise(self.sample))
        if self.covariates is not None:
            values = list(self.sample.extras[COVARIATES].reshape(len(sample), -1).T)
            categorical = [j in self.covariates.levels for j in range(len(values))]
            return fit(sample, covariates=values, categorical=categorical)
        if not sample.alike:
            return fit(sample)
        everything = Cases.of(self.family, nodes, sample.t_noise)
        found = fit(everything)
        if not found[2].terms or nodes.weight.min() >= 0:
            return found
        # Nodes give sums of smooth functions only. A trend has kinks, and can gain without end by
        # spoiling the nodes of negative weight. So real rows decide on it.
        found = fit(sample)
        return found if found[2].terms else fit(everything, by_precision=False)

    def fit_checks(self) -> tuple[Finding, ...]:
        found = diagnostics.shortfall(self.fit, self.settings)
        if self._is_location and self.settings.method == "npmle" and self.settings.support is None:
            gap = diagnostics.gap(self.family, self.rows, self.fit.atoms, self.settings.null)
            found += [gap] if gap else []
        return tuple(found)

    def model_checks(self, prior: Prior) -> tuple[Finding, ...]:
        family, settings, rows = self.family, self.settings, self.rows
        # A refit begins at the fit if that explains every row, as only a free NPMLE is sure to.
        start = self.fit.atoms if settings.method == "npmle" and settings.support is None else None
        common, noise = diagnostics.model_findings(family, self.fit.sketch.get(), settings, start)
        if any(found.kind == diagnostics.GAP for found in self.fit_checks()):
            return (common,)  # the gap would set off every other check, with the wrong advice
        if settings.empirical_null:
            noise = None
        if self._is_location:
            if self.noise.moderation is None:
                noise = diagnostics.estimated_scales(family, rows) or noise
            noise = diagnostics.skewed(self.noise.entanglement(self.sample)) or noise
            if noise is None and not settings.empirical_null:
                noise = diagnostics.misplaced_null(family, rows, settings.null)
        # A trend widens the middle. But with a null, scales that are all too small imitate one
        # in precision, and the error rates are at stake.
        widens = any(settings.null is None or term.variable for term in prior.trend.terms)
        if noise and noise.kind == "noise-wider" and widens:
            noise = None
        if noise and noise.warning and noise.kind != "null-off-centre" and not self.covariates:
            return common, noise  # wrong noise would pass for a dependence on precision
        columns = self.covariates or Columns(0)
        names = [repr(n) for n in columns.names or ()] or [
            f"covariate {j}" for j in range(columns.count)
        ]
        return common, *diagnostics.dependence(family, prior.trend, names), *filter(None, [noise])

    @property
    def _is_location(self) -> bool:
        return self.family.known == "scale" and self.family.has_cdf
