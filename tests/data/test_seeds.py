import numpy as np
import pytest
from sklearn.utils import check_random_state

from mixtura.data.seeds import as_random_state


def test_a_number_gives_scikit_learns_stream_and_none_the_global_one():
    assert as_random_state(np.int64(7)).random() == check_random_state(7).random()
    assert as_random_state(None) is check_random_state(None)


def test_a_generator_is_a_repeatable_seed_that_advances():
    generator = np.random.default_rng(3)
    first, second = as_random_state(generator).random(), as_random_state(generator).random()
    assert first == as_random_state(np.random.default_rng(3)).random() != second


@pytest.mark.parametrize("seed", [-1, 2**32, 0.5, "1"])
def test_other_seeds_are_refused(seed):
    with pytest.raises(ValueError, match="give None, a whole number"):
        as_random_state(seed)
