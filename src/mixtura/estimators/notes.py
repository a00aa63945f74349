"""What a fit of either finite mixture warns of."""

from mixtura.arrays import Ints
from mixtura.data.inputs import Training
from mixtura.data.uncertainty import overstated_columns


def fit_notes(training: Training, dependent: Ints, limit: int | None) -> list[str]:
    """`dependent` are columns that were set aside, and `limit` is one that the search reached."""
    notes = [doubt] if (doubt := training.weighting.doubt) else []
    if len(dependent):
        names = ", ".join(map(training.columns.label, dependent))
        notes.append(
            f"These columns are constant or follow exactly from earlier ones: {names}. "
            "They add nothing to the fit; leave them out."
        )
    if len(overstated := overstated_columns(training.rows)):
        names = ", ".join(map(training.columns.label, overstated))
        notes.append(
            f"These columns vary far less than their errors alone would make them: {names}. Check "
            "that the errors are in their units, and are standard errors and not variances."
        )
    if limit:
        notes.append(
            f"The search stopped at its limit of {limit} components; "
            "raise max_components to let it go on."
        )
    return notes
