"""A summary and pictures as an HTML page that needs no other file."""

import base64
from collections.abc import Mapping
from importlib.metadata import version

from mixtura.report.summary import Summary, templates


def page(summary: Summary, source: str, pictures: Mapping[str, bytes]) -> str:
    """`pictures` maps a caption to a PNG. The first goes above the tables, the others below."""
    images = [(caption, base64.b64encode(png).decode()) for caption, png in pictures.items()]
    template = templates().get_template("page.html")
    return template.render(
        summary=summary, source=source, images=images, version=version("mixtura")
    )
