"""How much work the search may do. These numbers change its speed and its luck, never its goal."""

from mixtura.finite.evidence.posterior import Patience

FIRST_SAMPLE, LAST_SAMPLE = 2500, 40_000  # rows on which large components are learnt
GLANCE = Patience(steps=2, tolerance=0.5)  # for each of many starts
LOOK = Patience(steps=10, tolerance=0.3)  # for the best of them
REFIT = Patience(steps=30, tolerance=0.1)  # before a move is judged
WORTHWHILE = 0.5  # a smaller gain in evidence is the same optimum, refined a little further
LONG_SHOTS = 2  # moves of one kind that are tried although they do not pay at first sight
MEMBER = 0.003  # the responsibility below which a row is left out of a split
MOVED = 0.1  # of its count or deviations, before a component is tried for a split again
MOST_STRAYS, MOST_GROUPS = 5000, 100
KMEANS_STEPS = 10
