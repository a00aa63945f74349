"""A fitted mixing distribution: one immutable value, with all that can be asked of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.data.deferred import Deferred
from mixtura.data.weights import Weighting
from mixtura.families import Family
from mixtura.mixing.diagnostics import GAP, Finding
from mixtura.mixing.likelihood import marginal
from mixtura.mixing.noise import COVARIATES, SCALE_DF, Noise
from mixtura.mixing.npmle.certificate import Certificate
from mixtura.mixing.observations import Atoms, Observations
from mixtura.mixing.posterior.answers import Posterior
from mixtura.mixing.prior.cases import Cases
from mixtura.mixing.prior.distribution import NO_KERNELS, Prior


@dataclass(frozen=True)
class MixingModel:
    """Its methods take checked blocks of one column, with the rows' own extras if they have any."""

    noise: Noise
    method: str
    null: float | None
    atoms: Atoms
    log_likelihood: float
    converged: bool
    n_iter: int
    weighting: Weighting
    typical_known: Atoms
    """The distribution of the scale, exposure or trials that the model used for the fitted rows."""
    certificate: Deferred[Certificate]
    smooth_prior: Deferred[Prior]
    prior_without_null: Deferred[Prior] | None
    """With a null, intervals also hold under this one, as no data can tell zero from tiny."""
    model_checks: Deferred[tuple[Finding, ...]]
    fit_checks: Deferred[tuple[Finding, ...]]
    """The few findings that are cheap enough for every posterior to consult."""

    @property
    def family(self) -> Family:
        return self.noise.family

    @property
    def prior(self) -> Prior:
        return self.smooth_prior.get()

    @property
    def optimality_gap(self) -> float:
        """In the units of `log_likelihood`, which are those of the weights."""
        return self.certificate.get().gap * self.weighting.unit

    def findings(self) -> list[Finding]:
        return [*self.model_checks.get(), *self.fit_checks.get()]

    def posterior(self, block: Block, smooth: bool = True) -> Posterior:
        rows = self.noise.observations(block).copy()
        caveat = next((found.text for found in self.fit_checks.get() if found.kind == GAP), None)
        if not smooth:
            n = self.weighting.effective_size
            prior = Prior(self.family, NO_KERNELS, self.atoms, self.null, self.typical_known, n)
            return Posterior(prior, Cases.of(self.family, rows), caveat)
        t_noise = self.noise.t_noise(block)
        covariates = np.column_stack([block.extras.get(COVARIATES, np.empty((len(rows), 0)))]).T

        def under(prior: Prior, without_null: Deferred[Posterior] | None = None) -> Posterior:
            place: tuple[Floats, ...] = ()
            if prior.trend.terms:
                place = prior.trend.at([np.log(self.family.spread(rows.known)), *covariates])
            cases = Cases.of(self.family, rows, t_noise, *place)
            return Posterior(prior, cases, caveat, without_null)

        other = self.prior_without_null
        return under(self.prior, Deferred(lambda: under(other.get())) if other else None)

    def averaged(
        self, answer: Callable[[Family, Observations, Atoms], Floats], block: Block
    ) -> Floats:
        """`answer` for the rows, or its mean over the fitted rows' noise if they state none."""
        if self.noise.known is not None or self.family.known in block.extras:
            return answer(self.family, self.noise.observations(block), self.atoms)
        cases = zip(*self.typical_known, strict=True)
        x = block.values[:, 0]
        return np.asarray(
            np.sum(
                [p * answer(self.family, Observations.of(x, k), self.atoms) for k, p in cases], 0
            )
        )

    def pdf(self, block: Block) -> Floats:
        return self.averaged(marginal.mixture_pdf, block)

    def cdf(self, block: Block) -> Floats:
        return np.minimum(self.averaged(marginal.mixture_cdf, block), 1.0)

    def sample(self, block: Block, random: np.random.Generator) -> tuple[Floats, Ints]:
        """A new x in place of each of the block's, and the index of the atom that it came from."""
        labels = random.choice(
            np.arange(len(self.atoms.support)), block.n_rows, p=self.atoms.weights
        )
        if self.noise.known is None and not {self.family.known, SCALE_DF} & block.extras.keys():
            known = random.choice(
                self.typical_known.support, len(labels), p=self.typical_known.weights
            )
        else:
            known = self.noise.observations(block).known
        return self.family.sample(self.atoms.support[labels], known, random), labels
