"""Summaries as HTML: a fragment for notebooks, and a page that needs no other file."""

import base64
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from mixtura.report.summary import Grid, Summary, printable


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("mixtura.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["printable"] = printable
    templates.tests["grid"] = lambda block: isinstance(block, Grid)
    return templates


def fragment(summary: Summary) -> str:
    return _templates().get_template("fragment.html").render(summary=summary)


def page(summary: Summary, source: str, pictures: Mapping[str, bytes]) -> str:
    """`pictures` maps a caption to a PNG. The first goes above the tables, the others below."""
    images = [(caption, base64.b64encode(png).decode()) for caption, png in pictures.items()]
    template = _templates().get_template("page.html")
    return template.render(
        summary=summary, source=source, images=images, version=version("mixtura")
    )
