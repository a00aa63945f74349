"""What the steps taken so far reveal about the curvature of the log-likelihood."""

import math

import numpy as np

from mixtura.arrays import Floats
from mixtura.finite.problem import Iterate
from mixtura.kernels.finite.secants import ASCENT, GRADIENT, POSITION, newton_step

_MEMORY = 30
_MOST_NUMBERS = 2**22  # very large models remember fewer steps


class Curvature:
    """The last few secants: changes of Θ, of the gradient and of M(Θ) − Θ between two points."""

    def __init__(self, n_parameters: int) -> None:
        memory = min(max(_MOST_NUMBERS // n_parameters, 4), _MEMORY)
        self._secants = np.empty((memory, 3, n_parameters))
        self._count = 0
        self.n_trials = 0
        self.convex_run = 0  # how many secants in a row curved upwards, as they do near a saddle

    def learn(self, old: Iterate, new: Iterate) -> None:
        secant = new.state - old.state
        self.n_trials += 1
        if secant[POSITION] @ secant[GRADIENT] < 0:
            self._secants[self._count % len(self._secants)] = secant
            self._count += 1
            self.convex_run = 0
        else:
            self.convex_run += 1

    def forget(self) -> None:
        self._count = self.convex_run = 0

    def newton(self, point: Iterate) -> tuple[Floats, float]:
        """The quasi-Newton step (p,) from `point`, and the gain that it promises."""
        step = np.empty(point.state.shape[1])
        return step, newton_step(self._secants, self._count, point.state, step)

    def tau(self) -> float:
        """An estimate of QR's least eigenvalue: its least Ritz value on the last two secants.

        Two suffice, because a step near 2/(1 + τ) leaves mostly the slowest and the fastest mode.
        """
        if not self._count:
            return 1.0
        recent = self._secants[np.arange(max(self._count - 2, 0), self._count) % len(self._secants)]
        curvatures = -(recent[:, POSITION] @ recent[:, GRADIENT].T)  # sᵀR s
        preconditioned = recent[:, ASCENT] @ recent[:, GRADIENT].T  # sᵀR Q R s
        tau = preconditioned[-1, -1] / curvatures[-1, -1]
        if len(recent) == 2:
            # The roots of det(preconditioned − τ curvatures), on the symmetric parts of both.
            (r00, r01), (r10, r11) = curvatures.tolist()
            (q00, q01), (q10, q11) = preconditioned.tolist()
            r01, q01 = (r01 + r10) / 2, (q01 + q10) / 2
            a, c = r00 * r11 - r01 * r01, q00 * q11 - q01 * q01
            b = r00 * q11 + r11 * q00 - 2 * r01 * q01
            if a > 1e-6 * r01 * r01 and c > 0 and b > 0 and b * b >= 4 * a * c:
                tau = 2 * c / (b + math.sqrt(b * b - 4 * a * c))
        return float(min(max(tau, 0.0), 1.0))
