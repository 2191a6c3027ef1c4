"""Participants' estimates of a model's parameters."""

from collections.abc import Mapping
from math import ceil

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gng_neuro.trials.schema import NO_LABEL
from gng_neuro.trials.sessions import session_key
from gng_neuro.viz.scales import Scale, natural_ticks
from gng_neuro.viz.strips import drawable, strips
from gng_neuro.viz.style import grid, label_of, legend_over, literal

_MAX_WIDTH = 9.8  # of the figure, in inches
_NO_GROUP = "no group"


def _panels(count: int, n_strips: int) -> tuple[Figure, list[Axes]]:
    """Panels wide enough for their strips, in rows of equal length."""
    width = min(1.2 + 0.5 * n_strips, _MAX_WIDTH / 2)
    n_rows = ceil(count / int(_MAX_WIDTH / width))
    return grid(count, ceil(count / n_rows), (width, 2.7))


def plot_parameters(
    parameters: pd.DataFrame, scales: Mapping[str, Scale] | None = None, groups: pd.Series | None = None
) -> Figure:
    """Each participant's estimates by session and group, with means and standard errors: a panel per parameter.

    Parameters
    ----------
    parameters
        Of one model, as in `Fit.parameters`.
    scales
        By parameter. One that has a scale is drawn on it, with ticks in its natural units.
    groups
        Each participant's group, by their label. Groups are drawn in the order in which they first appear.
    """
    known = pd.Series(dtype="str") if groups is None else groups.dropna().astype("str")
    table = parameters.assign(
        group=parameters["subject"].map(known.to_dict()).astype("str").fillna(_NO_GROUP)
    )
    names = [name for name in dict.fromkeys([*known, _NO_GROUP]) if (table["group"] == name).any()]
    sessions = sorted(table["session"].unique(), key=session_key)
    # Sessions stand side by side. So do groups where there is one session, and otherwise they have colours.
    has_groups = len(names) > 1
    across, levels = ("group", names) if has_groups and len(sessions) == 1 else ("session", sessions)
    coloured = drawable({"group": names}) if has_groups and across == "session" else {}
    by_parameter = list(table.groupby("parameter", sort=False))
    figure, axes = _panels(len(by_parameter), len(levels) * (len(names) if coloured else 1))
    for ax, (name, rows) in zip(axes, by_parameter, strict=True):
        scale = (scales or {}).get(str(name))
        value = "transformed" if scale else "estimate"
        places = {"" if level == NO_LABEL else level: rows[rows[across] == level] for level in levels}
        handles = strips(ax, places, value, coloured)
        ax.set_ylabel(label_of(name))
        if levels == [NO_LABEL]:
            ax.set_xticks([])
        elif across == "session":
            ax.set_xlabel("Session")
        if scale:
            natural_ticks(ax.yaxis, scale)
    legend_over(figure, handles)
    title = f"{parameters['model'].iloc[0]}, n = {parameters['subject'].nunique()}"
    figure.supxlabel(literal(title), fontsize="small")
    return figure
