"""With k given: reach exactly k components by the moves that cost least."""

from functools import partial
from itertools import compress, zip_longest

from mixtura.finite.borrowing import Fit
from mixtura.finite.model import Model
from mixtura.finite.search.criterion import price_in_exchange, soundness
from mixtura.finite.search.moves import Search
from mixtura.finite.search.removals import propose_removals
from mixtura.finite.search.splits import Split, apply_splits, first_within

# The last few components are added one by one, with a choice of splits, unless there are so many
# that the choice hardly matters.
_SINGLY, _MANY = 4, 24
_ROUGH_STEPS = 6


def resize(search: Search, k: int) -> None:
    """Give `search.fit` exactly k components."""
    judge = partial(soundness, search.problem)
    while len(search) > k:
        removals = propose_removals(search.problem, search.fit.model)[:2]
        search.fit = max((search.refit(one.model) for one in removals), key=judge)
    in_batches = k if k > _MANY else k - _SINGLY
    while (room := min(in_batches - len(search), len(search) // 2)) > 1:
        splits = first_within(room, search.splitter.best(search.fit, room, thorough=True))
        if not splits:
            break
        search.fit = search.refit(apply_splits(search.fit.model, splits), steps=_ROUGH_STEPS)
        search.splitter.forget(splits)
    while len(search) < k:
        splits = ranked_splits(search, search.fit)[:2]
        fits = [search.refit(apply_splits(search.fit.model, [split])) for split in splits]
        search.fit = max(fits or [search.refit(_with_twin(search.fit.model))], key=judge)
        search.splitter.forget(list(compress(splits, (fit is search.fit for fit in fits))))


def ranked_splits(search: Search, fit: Fit, thorough: bool = True) -> list[Split]:
    """Every component's best split in two, then every component's second best, and so on.

    A split that breaks off a row or two without paying for them is left out, if others remain.
    """
    in_full = price_in_exchange(search.problem)

    def worth(split: Split) -> float:
        small = split.fewest_rows < search.problem.ample_rows
        return split.profit if small else split.gain - in_full

    proposals = search.splitter.propose(fit, 1, thorough)
    sound = [[s for s in splits if s.profit > 0 or s.fewest_rows > 2.5] for splits in proposals]
    return [
        split
        for rank in zip_longest(*(sound if any(sound) else proposals))
        for split in sorted(filter(None, rank), key=worth, reverse=True)
    ]


def _with_twin(model: Model) -> Model:
    """One more component where all rows are ties and nothing can be split: halve the heaviest."""
    heaviest = int(model.weights.argmax())
    twins = model[[heaviest, heaviest]].weighing(model.weights[heaviest])
    return model.without(heaviest) + twins
