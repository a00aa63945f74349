"""What the steps taken so far reveal about the curvature of the log-likelihood."""

import math

import numpy as np

from mixtura.arrays import Floats
from mixtura.finite.problem import Point
from mixtura.kernels.finite.secants import ASCENT, GRADIENT, POSITION, newton_step

_MEMORY = 30
_MOST_NUMBERS = 2**22  # very large models remember fewer steps


class Curvature:
    """The last few secants: changes of Θ, of the gradient and of M(Θ) − Θ between two points."""

    def __init__(self, n_parameters: int) -> None:
        memory = min(max(_MOST_NUMBERS // n_parameters, 4), _MEMORY)
        self._secants = np.empty((memory, 3, n_parameters))
        self._count = 0
        self.convex_run = 0  # how many secants in a row curved upwards, as they do near a saddle

    def learn(self, old: Point, new: Point) -> None:
        secant = new.state - old.state
        if secant[POSITION] @ secant[GRADIENT] < 0:
            self._secants[self._count % len(self._secants)] = secant
            self._count += 1
            self.convex_run = 0
        else:
            self.convex_run += 1

    def forget(self) -> None:
        self._count = self.convex_run = 0

    def newton(self, point: Point) -> tuple[Floats, float]:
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
        bends = -(recent[:, POSITION] @ recent[:, GRADIENT].T)  # sᵀR s
        pulls = recent[:, ASCENT] @ recent[:, GRADIENT].T  # sᵀR Q R s
        tau = pulls[-1, -1] / bends[-1, -1]
        if len(recent) == 2:
            # The roots of det(pulls − τ bends), on the symmetric parts of both.
            bend, pull = (bends[0, 1] + bends[1, 0]) / 2, (pulls[0, 1] + pulls[1, 0]) / 2
            a = bends[0, 0] * bends[1, 1] - bend**2
            b = bends[0, 0] * pulls[1, 1] + bends[1, 1] * pulls[0, 0] - 2 * bend * pull
            c = pulls[0, 0] * pulls[1, 1] - pull**2
            if a > 1e-6 * bend**2 and c > 0 and b > 0 and b * b >= 4 * a * c:
                tau = 2 * c / (b + math.sqrt(b * b - 4 * a * c))
        return float(min(max(tau, 0.0), 1.0))
