"""The smooth prior and the findings. Each takes several refits, so each waits until asked for."""

from dataclasses import dataclass
from typing import Any

from mixtura.data.threads import serial_blas
from mixtura.families import Family
from mixtura.mixing.findings import Finding, model_findings
from mixtura.mixing.rows import Rows
from mixtura.mixing.settings import Settings
from mixtura.mixing.smoothing import Prior, smooth_prior


@dataclass
class Afterthoughts:
    """Holds the nodes of the fit only until both answers are known; a pickle never has them."""

    source: tuple[Family, Rows, Settings] | None
    known_prior: Prior | None = None
    known_findings: list[Finding] | None = None

    def prior(self) -> Prior:
        source = self.source
        if self.known_prior is None and source is not None:
            with serial_blas():
                self.known_prior = smooth_prior(*source)
        assert self.known_prior is not None
        self._release()
        return self.known_prior

    def findings(self) -> list[Finding]:
        source = self.source
        if self.known_findings is None and source is not None:
            with serial_blas():
                self.known_findings = model_findings(*source)
        assert self.known_findings is not None
        self._release()
        return self.known_findings

    def _release(self) -> None:
        if self.known_prior is not None and self.known_findings is not None:
            self.source = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Afterthoughts, (None, self.prior(), self.findings())
