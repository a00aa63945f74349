"""One reading of `random_state` for every estimator."""

from numbers import Integral

import numpy as np

Seed = int | np.random.RandomState | np.random.Generator | None


def as_random_state(seed: object) -> np.random.RandomState:
    """A stream of random numbers, as scikit-learn would make it, or one that advances a Generator.

    None draws on NumPy's global stream, so that `numpy.random.seed` makes a program repeatable.
    """
    if isinstance(seed, np.random.RandomState):
        return seed
    if seed is None or seed is np.random:
        return np.random.mtrand._rand
    if isinstance(seed, np.random.Generator):
        return np.random.RandomState(seed.bit_generator)
    if isinstance(seed, Integral) and 0 <= int(seed) < 2**32:
        return np.random.RandomState(int(seed))
    raise ValueError(
        f"random_state cannot be {seed!r}; give None, a whole number from 0 to 2**32 - 1, or a "
        "NumPy Generator or RandomState."
    )


def search_seed(seed: object) -> int:
    """A whole number is its own seed, and None is 0, so that a search is always repeatable."""
    random = as_random_state(seed)
    if seed is None:
        return 0
    return int(seed) if isinstance(seed, Integral) else int(random.randint(2**31))
