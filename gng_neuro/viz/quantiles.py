"""Signals by quantile bin."""

from typing import Any

from matplotlib.axes import Axes

from gng_neuro.stats.quantiles import QuantileResult
from gng_neuro.viz.style import MARKERS, colours, display_name, literal, tidy


def plot_quantiles(result: QuantileResult, ax: Axes | None = None) -> Any:
    """Bin means with within-participant standard errors, over the 95% band that shared drift would give."""
    ax = tidy(ax)
    parts = (
        dict(list(result.summary.groupby(result.split, sort=False))) if result.split else {"": result.summary}
    )
    for index, ((level, part), colour) in enumerate(zip(parts.items(), colours(list(parts)), strict=True)):
        ax.fill_between(
            part["bin"], part["null_lower"], part["null_upper"], color=colour, alpha=0.12, linewidth=0
        )
        shifted = part["bin"] + 0.06 * (index - (len(parts) - 1) / 2)
        marker, label = MARKERS[index % len(MARKERS)], literal(display_name(level))
        ax.errorbar(shifted, part["mean"], part["sem"], color=colour, marker=marker, capsize=2, label=label)
    ax.set_xticks(result.summary["bin"].unique())
    ax.set_xlabel(literal(f"{display_name(result.by)} (quantile, low to high)"))
    ax.set_ylabel(literal(display_name(result.signal) + (" (z)" if result.standardized else "")))
    ax.set_title(f"n = {result.test()['n']}", loc="right", fontsize="small")
    if result.split:
        ax.legend(frameon=False, fontsize="small")
    return ax.figure
