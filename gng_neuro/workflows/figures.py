"""Figures as files."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from gng_neuro.bids.folder import Folder
from gng_neuro.report.page import Picture

# Text stays editable, and the same figure gives the same bytes.
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "gng-neuro"}


def picture(figure: Figure, caption: str, dpi: int = 150) -> Picture:
    """Render a figure for a page."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
    return Picture(buffer.getvalue(), caption)


def save_figure(
    folder: Folder, name: str, figure: Figure, caption: str, data: pd.DataFrame, meanings: Mapping[str, str]
) -> Picture:
    """Write ``figures/<name>`` as PNG and SVG, with its data beside it, and return it for the report."""
    result = picture(figure, caption)
    folder.write(f"figures/{name}.png", lambda path: path.write_bytes(result.png))
    figure.set_layout_engine("none")  # the layout is already solved
    with matplotlib.rc_context(_SVG):
        folder.write(f"figures/{name}.svg", lambda path: figure.savefig(path, metadata={"Date": None}))
    folder.write_table(f"figures/{name}.tsv", data, meanings)
    return result
