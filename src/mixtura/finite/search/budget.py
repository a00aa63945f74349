"""How much work the search may do. These numbers change its speed and its luck, never its goal."""

from mixtura.finite.evidence.posterior import Patience

FIRST_SAMPLE, LAST_SAMPLE = 2500, 40_000  # rows on which large components are learnt
ONE_STEP = Patience(steps=1, tolerance=0.0)
GLANCE = Patience(steps=2, tolerance=0.5)  # for each of many starts
BRIEF = Patience(steps=5, tolerance=0.3)  # for components that the evidence does not want
LOOK = Patience(steps=10, tolerance=0.3)  # for the best of them
REFIT = Patience(steps=30, tolerance=0.1)  # before a move is judged
WORTHWHILE = 0.5  # a smaller gain in evidence is the same optimum, refined a little further
SLIGHT = 10.0  # a gain that a fit which seemed to have converged may yet make
UNTAKEN = 0.1  # of what a move has gained: what further steps of its refit might add
STALE = 6  # moves in a row that set no record, after which the search goes round in circles
LONG_SHOTS = 2  # moves of one kind that are tried although they do not pay at first sight
MEMBER = 0.003  # the responsibility below which a row is left out of a split
CLEAR_GAIN = 0.3  # a row: a split that gains so much ends the trial of other cuts
SCREENED = 200  # rows, from which a component that looks normal is not tried for a split
MOSTLY_SEEN = 0.85  # the share of its cells below which it is tried, however it looks
DOUBTFUL = 0.02  # the share of rows in other components from which there are restarts
OWN_SHAPE = 15  # rows a column, from which a split may change the shared shape
MOVED = 0.1  # of its count or deviations, before a component is tried for a split again
SCANS = 3  # of all rows, for strays
CROWD_CELLS = 1_500_000  # of the rows that are searched for tight groups inside the bulk
WELL_SEEN = 50  # rows of a component in a sample; with fewer, it is judged on all its own
MOST_STRAYS, MOST_GROUPS = 5000, 100
KMEANS_STEPS = 10
OVERSHOOT = 3  # a restart has so many times the components of the fit, and is then merged down
RESTART_WORK = 60_000_000  # multiply-adds that a step of a restart may take
GROWTH = 1.3  # restarts go on while the components multiply by so much
SPARE = 2  # components beyond a given k, from which the best k are merged
MANY = 12  # components, from which several are added at once on the way to a given k
LEAP = 40  # a given k beyond which the search starts from k-means

# With k given to `GaussianMixture`, rivals are climbed for about so many multiply-adds a step.
CONTEST_WORK, CONTEST_TRIALS = 60_000, (2, 6)  # and there are so few and so many of each kind
CLOSE = 0.7  # times √n: the log-likelihood within which n rows cannot tell two layouts apart
HOPELESS = 40.0  # the evidence that a swap may lose at first sight and still be tried
REFUTED = 25.0  # the evidence whose loss no gain in likelihood excuses
