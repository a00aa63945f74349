"""Every number that says what counts as a cluster. Depths and heights are logarithms of density."""

# The depth that a fit leaves between pieces of one population, times the log of their joints.
RIPPLE = 0.4
# The sag that a fit leaves in one skewed population.
SAG = 0.16
# In d columns a few rows always stray from many, as if by a valley of this depth × d / rows.
STRAY = 1.1
# Where the rows fill a valley or a sag more than the model says, it rises by that excess times
# TRUST + TRUST_IN_A_PLANE × 2/d. The check's smoothing hides part of a ripple, but in many columns
# an excess is partly skew. A sag is the weaker sign, and its correction is multiplied.
TRUST, TRUST_IN_A_PLANE, TRUST_AGAINST_SAGS = 0.8, 0.4, 2.5
# The clarity that makes a border is CLEAR + CLEAR_GROWTH × log k + CLEAR_IN_A_PLANE × 2/d: more
# components give more chances of one, and in few columns the tiles of a flat population touch.
CLEAR, CLEAR_GROWTH, CLEAR_IN_A_PLANE = 0.5, 0.1, 1.9
# Components that share no level of one categorical column are so many deviations apart.
LEVELS_APART = 3.5
# Two groups count for at least so many rows, so that a deep valley always parts them.
FEWEST_ROWS = 0.12
# The log-odds that a border is real, for each unit of clarity beyond the threshold.
ODDS = 3.0
# A tight component's height above its surroundings is lowered by CORE times its rows over theirs,
# since a large one is just their core, and by CLUMP over the root of its rows, for chance.
CORE, CLUMP, TOWER_COLUMNS = 35.0, 12.0, 3
# One component a cluster may stand in for the full fit if it loses only SLIGHT evidence a row.
# k-means overrules the valleys if its crisper groups win back the share CLEARLY of that loss.
SLIGHT, CLEARLY = 0.1, 0.3
