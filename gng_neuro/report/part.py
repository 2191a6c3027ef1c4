"""A result as a report describes it. Nothing here touches the disk."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from pathlib import Path
from typing import Any
from zlib import crc32

import pandas as pd

_MAX_NAME = 80


def file_name(text: str) -> str:
    """Text that may be a user's, as a safe name for a chart. Texts that differ keep names that differ."""
    name = re.sub(r"[^\w-]", "_", text.replace(":", "-"), flags=re.ASCII)
    is_whole = name == text.replace(":", "-") and len(name) <= _MAX_NAME
    return name if is_whole else f"{name[:_MAX_NAME]}_{crc32(text.encode()):08x}"


@dataclass(frozen=True, eq=False)
class Chart:
    """A matplotlib figure. With a `name`, it is also saved in ``figures/`` with its `data`.

    `panel` draws it, or its gist, on the axes that it is given. A claim's chart that has one joins the figure of the
    main results.
    """

    name: str | None
    figure: Any
    caption: str
    data: pd.DataFrame | None = None
    meanings: Mapping[str, str] = field(default_factory=dict)
    dpi: int = 150
    panel: Callable[[Any], object] | None = None


class Topic(IntEnum):
    """The order in which findings are told. Those of one topic keep their order."""

    BEHAVIOUR = 0
    PARAMETERS = 1
    SIGNALS = 2
    MAPS = 3
    OTHER = 4
    MODELS = 5


@dataclass(frozen=True, eq=False)
class Finding(str):
    """A sentence that knows its place on the page. A plain string counts as ``Finding(text)``.

    Attributes
    ----------
    is_claim
        Claims open the page, beside their `chart`. Null results go into one table.
    chart
        Findings may share one. If a section holds it too, it is shown beside the claim only.
    warnings
        What bears on this finding. They stand next to it, and are not repeated among the notices.
    tested, evidence
        A null result's two cells in that table, such as "Learning rate by group" and "+0.1, 95% CI ...". Without
        them the row is the sentence.
    bears_on
        A topic whose claims this finding qualifies. It also stands next to each of them, as a warning.
    """

    text: str
    is_claim: bool = True
    topic: Topic = Topic.OTHER
    chart: Chart | None = None
    warnings: Sequence[str] = ()
    tested: str = ""
    evidence: str = ""
    bears_on: Topic | None = None

    def __new__(cls, text: str, *_: Any, **__: Any) -> Finding:
        return super().__new__(cls, text)


def as_finding(text: str) -> Finding:
    """A finding as it is, or a plain sentence as a claim."""
    return text if isinstance(text, Finding) else Finding(text)


@dataclass(frozen=True)
class Link:
    """A link to another file of the results, relative to the page."""

    text: str
    target: str


@dataclass(frozen=True, eq=False)
class Table:
    """A table. `folded` hides it behind its caption; rows where `marked` is true stand out. Cells may be links.

    `name` is the key in `Part.tables` of the file that it links to. Without one, that is the table which holds it.
    """

    data: pd.DataFrame
    caption: str = ""
    folded: bool = False
    marked: Sequence[bool] = ()
    name: str | None = None


#: A paragraph, a list of points, a figure, a table or a link.
Block = str | list[str] | Chart | Table | Link


class Place(IntEnum):
    """Where on the page a section goes. Sections of one place keep their order."""

    FINDINGS = 0
    BEHAVIOUR = 1
    RESULTS = 2
    MODELS = 3
    CHECKS = 4
    QUALITY = 5
    INPUT = 6
    METHODS = 7


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it. `folded` hides that on screen, as it is for all checks."""

    title: str
    blocks: list[Block] = field(default_factory=list)
    place: Place = Place.RESULTS
    folded: bool = False


@dataclass(frozen=True, eq=False)
class Part:
    """All that one result adds to a results folder and its report. Parts are joined with ``+``.

    Attributes
    ----------
    tables
        Name, without ``.tsv`` -> the table and the meanings of its columns.
    files
        Name -> a function that writes that file at the path it is given.
    summary, findings
        Sentences that open the report: what was analysed, and what was found. A finding may be a `Finding`.
    methods, references, libraries
        Sentences for the methods paragraph; citation -> reference, for works that only they cite; software used.
    notices, failures
        What a reader must know, and what is missing from the results.
    """

    sections: list[Section] = field(default_factory=list)
    tables: dict[str, tuple[pd.DataFrame, Mapping[str, str]]] = field(default_factory=dict)
    files: dict[str, Callable[[Path], object]] = field(default_factory=dict)
    summary: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    references: dict[str, str] = field(default_factory=dict)
    libraries: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def charts(self) -> list[Chart]:
        """Every chart of the findings and the sections, once."""
        beside = [finding.chart for finding in self.findings if isinstance(finding, Finding)]
        blocks = [block for section in self.sections for block in section.blocks]
        return list(dict.fromkeys(item for item in [*beside, *blocks] if isinstance(item, Chart)))

    def with_warning(self, warning: str) -> Part:
        """The part with a warning beside each of its claims, or among its notices if it has none."""
        findings = [replace(one, warnings=[*one.warnings, warning]) for one in map(as_finding, self.findings)]
        return replace(self, findings=list(findings), notices=[*self.notices, warning])

    def __add__(self, other: Part) -> Part:
        joined = {}
        for item in fields(self):
            first = getattr(self, item.name)
            second = getattr(other, item.name)
            joined[item.name] = first | second if isinstance(first, dict) else first + second
        return Part(**joined)
