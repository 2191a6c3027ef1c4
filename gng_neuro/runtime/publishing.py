"""The one place where a part becomes files."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib

from gng_neuro.report.findings import in_order, with_main_figure
from gng_neuro.report.page import render
from gng_neuro.report.part import Chart, Part
from gng_neuro.runtime.drafts import drafting
from gng_neuro.runtime.folder import REPORT, Folder
from gng_neuro.runtime.provenance import write_provenance
from gng_neuro.runtime.settings import Settings
from gng_neuro.runtime.steps import rewriting, versions
from gng_neuro.runtime.workers import Workers
from gng_neuro.viz.style import add_stamp

logger = logging.getLogger(__name__)
_DRAWING: Any = {
    # Text stays editable, and the same figure gives the same bytes.
    "svg.fonttype": "none",
    "svg.hashsalt": "gng-neuro",
    # With a layout engine, each saving would draw the figure twice.
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}
_FEWEST_TO_SHARE = 20  # charts; starting other processes would take longer than drawing fewer


def _draw(chart: Chart) -> dict[str, bytes]:
    """A chart's files by suffix: PNG, and for a named one SVG."""
    figure = chart.figure
    figure.set_dpi(chart.dpi)
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    files = {"png": BytesIO()}
    with matplotlib.rc_context(_DRAWING):
        figure.set_layout_engine(None)
        figure.savefig(files["png"], format="png", dpi=chart.dpi, pil_kwargs={"compress_level": 3})
        if chart.name:
            files["svg"] = BytesIO()
            figure.savefig(files["svg"], format="svg", metadata={"Date": None})
    return {suffix: file.getvalue() for suffix, file in files.items()}


def _write_charts(folder: Folder, charts: Sequence[Chart], n_jobs: int | None) -> dict[Chart, bytes]:
    """Write each named chart with its data, and return them all as PNG."""
    if n_jobs == 1 or len(charts) < _FEWEST_TO_SHARE:
        drawn = list(map(_draw, charts))
    else:
        bare = {f"Figure {n}": replace(chart, data=None, panel=None) for n, chart in enumerate(charts, 1)}
        drawn = Workers(n_jobs).map_all("Figures", _draw, bare)
    for chart, files in zip(charts, drawn, strict=True):
        if chart.name:
            for suffix, content in files.items():
                folder.write(f"figures/{chart.name}.{suffix}", partial(Path.write_bytes, data=content))
            if chart.data is not None:
                folder.write_table(f"figures/{chart.name}.tsv", chart.data, chart.meanings)
    return {chart: files["png"] for chart, files in zip(charts, drawn, strict=True)}


def publish(
    folder: Folder,
    title: str,
    part: Part,
    prefix: str = "",
    page: str = REPORT,
    stamp: str = "",
    n_jobs: int | None = 1,
) -> None:
    """Write a part's tables and files under `prefix`, then its figures, and last its page. Log a report's claims.

    A `stamp` goes into the corner of every figure, so that it stays with one that is copied.
    """
    for name, (table, meanings) in part.tables.items():
        folder.write_table(f"{prefix}{name}.tsv", table, meanings)
    for name, write in part.files.items():
        folder.write(prefix + name, write)
    part = with_main_figure(part)
    for chart in part.charts if stamp else []:
        add_stamp(chart.figure, stamp)
    images = _write_charts(folder, part.charts, n_jobs)
    folder.write_text(page, render(title, part, images, versions(*part.libraries), prefix, page))
    if page == REPORT:
        for finding in in_order(part):
            if finding.is_claim:
                logger.info("- %s", finding)


def publish_results(
    out: str | Path, command: str, settings: Settings, title: str, part: Part, **arguments: object
) -> None:
    """Publish a command's results with their provenance, in the place of all that its last run wrote.

    `out` is a results folder, or its draft if the command has made steps there.
    """
    with drafting(out, command) as draft, rewriting(draft, command) as folder:
        write_provenance(folder, settings, command, **arguments)
        publish(folder, title, part)
