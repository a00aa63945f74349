"""What a fit of either finite mixture warns of."""

from mixtura.arrays import Ints
from mixtura.data.inputs import Training


def fit_notes(training: Training, dependent: Ints, limit: int | None) -> list[str]:
    """`dependent` are columns that were set aside, and `limit` is one that the search reached."""
    notes = [doubt] if (doubt := training.weighting.doubt) else []
    if len(dependent):
        names = ", ".join(map(training.columns.label, dependent))
        notes.append(
            f"These columns are constant or follow exactly from earlier ones: {names}. "
            "They add nothing to the fit; leave them out."
        )
    if limit:
        notes.append(
            f"The search stopped at its limit of {limit} components; "
            "raise max_components to let it go on."
        )
    return notes
