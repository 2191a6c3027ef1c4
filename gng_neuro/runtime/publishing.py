"""The one place where a part becomes files."""

import logging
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
from gng_neuro.viz.style import add_stamp

logger = logging.getLogger(__name__)
# Text stays editable, and the same figure gives the same bytes.
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "gng-neuro"}


def _draw(folder: Folder, chart: Chart) -> bytes:
    """Render a chart as PNG. A named one is also written, as PNG and SVG, with its data."""
    png = BytesIO()
    chart.figure.savefig(png, format="png", dpi=chart.dpi, pil_kwargs={"compress_level": 3})
    if chart.name:
        folder.write(f"figures/{chart.name}.png", partial(Path.write_bytes, data=png.getvalue()))
        chart.figure.set_layout_engine("none")  # the layout is already solved
        with matplotlib.rc_context(_SVG):
            folder.write(f"figures/{chart.name}.svg", partial(chart.figure.savefig, metadata={"Date": None}))
        if chart.data is not None:
            folder.write_table(f"figures/{chart.name}.tsv", chart.data, chart.meanings)
    return png.getvalue()


def publish(
    folder: Folder, title: str, part: Part, prefix: str = "", page: str = REPORT, stamp: str = ""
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
    images = {chart: _draw(folder, chart) for chart in part.charts}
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
