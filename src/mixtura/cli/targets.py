"""Refuse, before any work, output files that could not or should not be written."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from mixtura.files.read.paths import STANDARD_INPUT
from mixtura.files.write.kinds import PICTURE_MARK, Kind
from mixtura.files.write.labelled import table_format

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KINDS: dict[str, Kind] = {
    "out": "table of results", "save": "model", "plot": "picture", "report": "page",
}  # fmt: skip
_IMAGE_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


def image_format(path: Path) -> str:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in _IMAGE_FORMATS:
        raise ValueError(
            f"Cannot tell what kind of image {path} should be; use .png, .svg or .pdf."
        )
    return kind


def save_picture(figure: "Figure", path: Path, kind: str) -> None:
    """With the mark by which a later run knows that it may replace the picture."""
    if kind in ("jpg", "jpeg"):
        figure.savefig(path, format=kind, dpi="figure", pil_kwargs={"comment": PICTURE_MARK})
    else:
        figure.savefig(path, format=kind, dpi="figure", metadata={"Creator": PICTURE_MARK})


def check_targets(targets: dict[str, Path], inputs: list[Path]) -> None:
    sources = [os.fstat(0) if path == STANDARD_INPUT else _stat(path) for path in inputs]
    taken: dict[str, str] = {}
    for option, path in targets.items():
        target = _stat(path)
        if target and any(source and os.path.samestat(source, target) for source in sources):
            raise ValueError(f"--{option} {path} would overwrite the input; choose another name.")
        if (other := taken.setdefault(os.path.realpath(path), option)) != option:
            raise ValueError(f"--{other} and --{option} both name {path}; give each its own file.")
    if "out" in targets:
        table_format(targets["out"])
    if "plot" in targets:
        image_format(targets["plot"])


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:  # reported by whatever opens it
        return None
