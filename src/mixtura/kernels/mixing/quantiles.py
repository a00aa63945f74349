"""Quantiles of many distributions at once, one in each column of a table."""

import math

from mixtura.arrays import Floats
from mixtura.kernels.compiler import kernel
from mixtura.kernels.lanes import WIDE, if_above, load, repeat, store

_NEGLIGIBLE = 1e-14


@kernel
def locate_levels(mass: Floats, state: Floats) -> None:
    """Follow the running sum of each column of `mass` (m, n) while it is below state[0].

    The number of lines passed goes to state[1], and their sum to state[2]; both start at zero.
    """
    n_lines, n = mass.shape
    whole = n - n % WIDE
    for i in range(0, whole, WIDE):
        level = load(state, 0, i, WIDE)
        running, passed, below = repeat(0.0, WIDE), repeat(0.0, WIDE), repeat(0.0, WIDE)
        for j in range(n_lines):
            running += load(mass, j, i, WIDE)
            passed += if_above(level, running, 1.0, 0.0)
            below = if_above(level, running, running, below)
        store(state, 1, i, passed)
        store(state, 2, i, below)
    for i in range(whole, n):
        for j in range(n_lines):
            if state[2, i] + mass[j, i] >= state[0, i]:
                break
            state[1, i] += 1
            state[2, i] += mass[j, i]


@kernel
def invert_normal_mixtures(mean: Floats, sd: Floats, mass: Floats, level: Floats) -> None:
    """level[i] ← the t at which Σⱼ mass[j, i] · Φ((t − mean[j, i]) / sd[j, i]) reaches level[i].

    Newton's method on the logarithm of the nearer tail, kept within a bracket by bisection.
    """
    for i in range(len(level)):
        total, centre = 0.0, 0.0
        for j in range(len(mass)):
            total += mass[j, i]
            centre += mass[j, i] * mean[j, i]
        side = 1.0 if level[i] < total / 2 else -1.0  # an upper tail is mirrored
        goal = max(min(level[i], total - level[i]), 1e-300)
        low, high, variance = math.inf, -math.inf, 0.0
        centre /= max(total, 1e-300)
        for j in range(len(mass)):
            if mass[j, i] > _NEGLIGIBLE * goal:
                low = min(low, side * mean[j, i] - 9 * sd[j, i])
                high = max(high, side * mean[j, i] + 9 * sd[j, i])
                variance += mass[j, i] * (sd[j, i] ** 2 + (mean[j, i] - centre) ** 2)
        t = side * centre
        if low < high:
            t -= 0.8 * math.sqrt(variance / total * 2 * math.log(max(total / goal / 2, 1.0)))
            for _ in range(200):
                if not low < t < high:
                    t = low / 2 + high / 2
                tail, slope = 1e-310, 1e-310
                for j in range(len(mass)):
                    if mass[j, i] > _NEGLIGIBLE * goal:
                        z = (side * mean[j, i] - t) / (sd[j, i] * math.sqrt(2.0))
                        tail += mass[j, i] * math.erfc(z) / 2
                        slope += mass[j, i] * math.exp(-z * z) / sd[j, i]
                low, high = (t, high) if tail < goal else (low, t)
                miss = math.log(goal / tail)
                step = miss * tail * math.sqrt(2 * math.pi) / slope
                if abs(miss) < 1e-7 or not low < low / 2 + high / 2 < high:
                    t = min(max(t + step, low), high)
                    break
                t += step
        level[i] = side * t
