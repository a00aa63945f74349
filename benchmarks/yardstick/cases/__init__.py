"""Small inputs of the kinds that break mixture tools, each with its right result.

A test asserts a rate: `assert CASES["heaping"].rate(seeds=20).held >= 19`.
"""

from benchmarks.yardstick.cases import clusters, fitting, recorded, weights  # noqa: F401
from benchmarks.yardstick.cases.case import CASES, rate

__all__ = ["CASES", "rate"]
