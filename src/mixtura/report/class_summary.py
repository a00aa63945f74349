"""The tables and sentences that describe a classifier, and the classes of a new scene."""

import math
from collections.abc import Sequence

from mixtura.arrays import Floats
from mixtura.files.wording import count, listed
from mixtura.report.clustering import Clustering
from mixtura.report.summary import Grid, Note, Summary, percent, row_count, rows, shorten

_MOST_COLUMNS = 12


def summarise_classes(
    fit: Clustering,
    n_columns: int,
    facts: Sequence[Note],
    names: list[str],
    n_labelled: Floats,
    recall: Floats,
) -> Summary:
    """The first clusters of `fit` are the classes, which the last two arguments describe."""
    n_rows, n_classes, profiles = fit.n_rows or 0, len(recall), fit.profiles(_MOST_COLUMNS)
    body = [
        [
            shorten(names[c]),
            rows(share * n_rows),
            percent(share),
            rows(n_labelled[c]) if c < n_classes else "0",
            f"{recall[c]:.0%}" if c < n_classes and not math.isnan(recall[c]) else "",
            *(profile.texts[c] for profile in profiles),
        ]
        for c, share in enumerate(fit.shares)
    ]
    header = ["class", "rows", "share", "labelled", "right"]
    header += [shorten(profile.name) for profile in profiles]
    new = tuple(range(n_classes, len(names)))
    notes = [
        "Rows are counted by their likeliest class. Right is the share of a class's labelled rows "
        "that are given that class while they are held out of the fit."
    ]
    if (unlabelled := n_rows - n_labelled.sum()) >= 0.5:
        notes.append(f"A blank or a -1 is no label, as in {row_count(unlabelled)}.")
    if new:
        sizes = [f"{names[c]} ({fit.size(c)})" for c in new]
        notes.append(f"These unlabelled rows fit no known class: {listed(sizes, 20)}.")
    found = count(n_classes, "class", "classes")
    found += f" and {count(len(new), 'new cluster')}" * bool(new)
    heading = f"{found} in {count(n_rows, 'row')} and {count(n_columns, 'column')}"
    table = Grid("Classes and their means", header, body, (0,), new)
    return Summary.of(heading, [*facts, table, *map(Note, notes)])


def summarise_scene(
    names: list[str], sizes: Floats, shares: Floats, errors: Floats, priors: Floats
) -> Summary:
    """`sizes` count the rows by their likeliest class, and `priors` are the fitted rows' shares."""
    body = [
        [shorten(name), rows(size), f"{share:.1%} ± {error:.1%}", percent(prior)]
        for name, size, share, error, prior in zip(
            names, sizes, shares, errors, priors, strict=True
        )
    ]
    table = Grid("Rows in each class", ["class", "rows", "share", "in the model"], body, (0,))
    note = Note(
        "Rows are counted by their likeliest class. The shares allow for the rows that this gets "
        "wrong, and ± is one standard error."
    )
    return Summary.of(f"The classes of {count(sizes.sum(), 'row')}", [table, note])
