"""The parts of a report, and their rendering. All text is escaped."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import quote

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from gng_neuro import __version__

_MOST_ROWS = 400


@dataclass(frozen=True)
class Picture:
    """A PNG image with its caption."""

    png: bytes
    caption: str

    @property
    def uri(self) -> str:
        """The image as a data URI."""
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


@dataclass(frozen=True)
class Link:
    """A link to another file of the results, relative to the page."""

    text: str
    target: str

    @property
    def uri(self) -> str:
        """The target, quoted so that it can only name a file."""
        return quote(self.target)


@dataclass(frozen=True, eq=False)
class Table:
    """A table. `folded` hides it behind its caption; rows where `marked` is true stand out. Cells may be links."""

    data: pd.DataFrame
    caption: str = ""
    folded: bool = False
    marked: Sequence[bool] = ()

    @property
    def rows(self) -> list[tuple[bool, list[str | Link]]]:
        """Whether each row is marked, and its cells as text."""
        marked = list(self.marked) or [False] * len(self.data)
        shown = self.data.head(_MOST_ROWS).itertuples(index=False)
        return [(mark, [_cell(value) for value in row]) for mark, row in zip(marked, shown, strict=False)]


#: A paragraph, a list of points, a picture, a table or a link.
Block = str | list[str] | Picture | Table | Link


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it."""

    title: str
    blocks: list[Block] = field(default_factory=list)


def _cell(value: object) -> str | Link:
    if isinstance(value, Link):
        return value
    if value is None or value is pd.NA or value != value:
        return "n/a"
    if isinstance(value, float):
        return (
            f"{value:.0f}" if value.is_integer() else f"{value:.1f}" if abs(value) >= 100 else f"{value:.3g}"
        )
    return {"True": "yes", "False": "no"}[str(value)] if pd.api.types.is_bool(value) else str(value)


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("gng_neuro.report", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")


def render(
    title: str, sections: Sequence[Section], failures: Sequence[str] = (), notices: Sequence[str] = ()
) -> str:
    """One HTML page that needs no network. Failures stand at its top, and notices under the findings."""
    shown = [section for section in sections if section.blocks]
    unique = list(dict.fromkeys(notices))
    return _template().render(
        title=title, sections=shown, failures=failures, notices=unique, version=__version__
    )
