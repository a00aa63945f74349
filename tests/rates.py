"""Statistical claims are tested as rates over seeds, never on chosen ones."""

import functools
import inspect

from benchmarks.yardstick.cases import rate


def holds(least, of):
    """Run a test on so many seeds, with a `Trial` as its first argument; `least` must pass."""

    def decorate(check):
        @functools.wraps(check)
        def test(**arguments):
            found = rate(functools.partial(check, **arguments), of, on_warning="error")
            assert found.held >= least, {seed: why[:120] for seed, why in found.failures.items()}

        _, *others = inspect.signature(check).parameters.values()
        test.__signature__ = inspect.Signature(others)
        return test

    return decorate
