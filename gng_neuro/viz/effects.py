"""Effects on a model's parameters."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gng_neuro.viz.style import GREY, PALETTE, grid, label_of, literal

_ALPHA = 0.05


def plot_effects(effects: pd.DataFrame) -> Figure:
    """One model's rows of ``effects.tsv``: a panel per contrast, with each parameter's estimate and interval.

    Filled marks survive the correction for multiple tests.
    """
    shown = effects.dropna(subset="estimate")
    parameters = list(dict.fromkeys(shown["parameter"]))
    contrasts = list(shown.groupby(["term", "levels"], sort=False))
    width = 4.6 if len(contrasts) == 1 else 3.4
    figure, axes = grid(len(contrasts), 3, (width, 1.4 + 0.3 * len(parameters)), sharey=True)
    for ax, ((term, levels), rows) in zip(axes, contrasts, strict=True):
        places = rows["parameter"].map(parameters.index)
        fills = np.where(rows["p_corrected"] < _ALPHA, PALETTE[0], "white")
        ax.axvline(0, color=GREY, linewidth=0.6, linestyle=":")
        ax.hlines(places, rows["lower"], rows["upper"], color=PALETTE[0])
        ax.scatter(rows["estimate"], places, c=fills, edgecolors=PALETTE[0], zorder=3)
        lines = [term.replace(":", " × "), *levels.split(": ")]
        ax.set_title(literal("\n".join(lines)), fontsize="medium")
        ax.set_xlabel("Effect (transformed scale)")
    axes[0].set_yticks(range(len(parameters)), map(label_of, parameters))
    axes[0].set_ylim(len(parameters) - 0.5, -0.5)
    return figure


def plot_power(power: pd.DataFrame) -> Figure:
    """The rows of ``power.tsv``: a panel per parameter, and a line per design and number of trials."""
    parameters = list(power.groupby("measure", sort=False))
    lengths = sorted(power["n_trials"].unique())
    figure, axes = grid(len(parameters), 3, (3.1, 2.5), sharey=True)
    for ax, (name, rows) in zip(axes, parameters, strict=True):
        for (design, n_trials), line in rows.groupby(["design", "n_trials"]):
            colour = PALETTE[lengths.index(n_trials) % len(PALETTE)]
            dashes = "-" if design == "between" else "--"
            ax.plot(line["n"], line["power"], dashes, color=colour, label=f"{n_trials} trials, {design}")
        ax.axhline(0.8, color=GREY, linewidth=0.6, linestyle=":")
        ax.set(xlabel="Participants in all", ylabel="Power", ylim=(0, 1))
        ax.set_title(label_of(name), fontsize="medium")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure
