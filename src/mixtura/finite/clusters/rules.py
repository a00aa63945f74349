"""Every number that says what counts as a cluster. Depths and heights are logarithms of density."""

# The depth that a fit leaves between pieces of one population, and its growth with their number.
RIPPLE, RIPPLE_GROWTH = 0.1, 0.2
# In d columns a few rows always stray from many, as if by a valley of this depth × d / rows.
STRAY = 0.75
# The clarity that makes a cluster is CLEAR + log k + CLEAR_PER_AXIS × the axes that k means span:
# more components give more chances of a valley, and more axes more ways round a neighbour.
CLEAR, CLEAR_PER_AXIS = 1.0, 0.5
# Where the rows fill a valley more than the model says, it rises by that excess times
# TRUST + TRUST_IN_A_PLANE × 2/d. The check's smoothing halves a ripple, but in many columns an
# excess is mostly skew.
TRUST, TRUST_IN_A_PLANE = 0.5, 1.5
# Among up to FEW components, a difference in shape, in up to so many columns, counts as a valley.
FEW, SHAPE_COLUMNS = 4, 8
# A tight component's height above its surroundings is lowered by CORE times its rows over theirs,
# since a large one is just their core, and by CLUMP over the root of its rows, for chance.
CORE, CLUMP, TOWER_COLUMNS = 35.0, 12.0, 3
# One component a cluster may stand in for the full fit if it loses only SLIGHT evidence a row.
# k-means overrules the valleys if it wins back the share CLEARLY of that loss.
SLIGHT, CLEARLY = 0.1, 0.2
