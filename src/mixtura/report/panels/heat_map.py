"""Each cluster's mean in each column, shaded by how unusual it is."""

import numpy as np
from matplotlib.figure import SubFigure

from mixtura.report import canvas
from mixtura.report.canvas import INK, plain, tidy
from mixtura.report.clustering import Clustering

_MOST = 40  # rows, and columns
_NAME_LENGTH = 22


def heat_map_height(fit: Clustering, width: float) -> float:
    """In inches, as is `width`."""
    return 0.45 + _room_for_names(fit, width) + 0.3 * max(min(len(fit.shares), _MOST), 3)


def _room_for_names(fit: Clustering, width: float) -> float:
    """Names stand upright under their columns if they fit, and otherwise slant."""
    names = [profile.name for profile in fit.profiles(_MOST)]
    longest = 0.08 * min(max(map(len, names)), _NAME_LENGTH)
    return 0.4 if longest < (width - 2.6) / len(names) else 0.41 + 0.68 * longest


def draw_heat_map(figure: SubFigure, fit: Clustering) -> None:
    profiles, clusters = fit.profiles(_MOST, coarseness=10), fit.extremes(_MOST)
    width = figure.bbox.width / figure.dpi
    room = _room_for_names(fit, width)
    axes = figure.subplots(gridspec_kw=canvas.margins(figure, 1.6, 1.0, 0.4, room))
    contrasts = np.column_stack([profile.contrasts[clusters] for profile in profiles])
    image = axes.imshow(contrasts, cmap="RdBu_r", vmin=-3, vmax=3, aspect="auto")
    if (width - 2.6) / len(profiles) > 0.45:
        for (row, place), contrast in np.ndenumerate(contrasts):
            text, shade = (
                profiles[place].texts[clusters[row]],
                "white" if abs(contrast) > 1.7 else INK,
            )
            axes.text(place, row, text, color=shade, fontsize=8, ha="center", va="center")
    axes.set_xticks(range(len(profiles)), [plain(p.name, _NAME_LENGTH) for p in profiles])
    if room > 0.4:
        for name in axes.get_xticklabels():
            name.set(rotation=45, ha="right", rotation_mode="anchor")
    titles = [plain(fit.title(c), 18) + f": {fit.size(c)}" * (not fit.titles) for c in clusters]
    axes.set_yticks(range(len(clusters)), titles)
    is_part = len(profiles) < len(fit.names) + len(fit.levels)
    title = "Class means" if fit.titles else "Cluster means"
    tidy(axes, title + f", in the {len(profiles)} columns that differ most" * is_part)
    axes.spines[:].set_visible(False)
    inches = axes.get_position().width * width
    bar = figure.colorbar(image, axes.inset_axes((1 + 0.12 / inches, 0, 0.14 / inches, 1)))
    bar.set_ticks([-3, 0, 3], labels=["low", "typical", "high"], fontsize=8)
