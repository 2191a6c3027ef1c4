"""Behaviour by condition and group, and participants' scores behind an effect."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gng_neuro.errors import InputError, check_choice
from gng_neuro.trials.schema import CONDITIONS
from gng_neuro.viz.scales import Scale, natural_ticks
from gng_neuro.viz.strips import MAX_VECTOR_POINTS, Factors, by_cell, drawable, strips
from gng_neuro.viz.style import DASHES, GREY, PALETTE, colours, grid, legend_above, legend_over, literal, tidy

_AXIS_LABELS = {"accuracy": "Accuracy", "go": "Share of Go", "response_time": "Response time (s)"}
_CONDITIONS = CONDITIONS | {"Win cues": ("", "win"), "Avoid cues": ("", "avoid")}
#: A curve ends where fewer than this share of its participants are left.
_MIN_SHARE = 0.5


def _by_condition(table: pd.DataFrame, measure: str) -> dict[str, pd.DataFrame]:
    """The rows of each condition that has the measure."""
    table = table.dropna(subset=measure)
    action = table["correct_action"].fillna("")
    rows = {name: table[(action == a) & (table["valence"] == v)] for name, (a, v) in _CONDITIONS.items()}
    return {name: own for name, own in rows.items() if len(own)}


def plot_conditions(table: pd.DataFrame, measure: str, factors: Factors, ax: Axes | None = None) -> Any:
    """Each participant's `measure` by condition and cell of the `factors`, with means and standard errors.

    `table` is that of a `Behaviour`.
    """
    check_choice("measure", measure, _AXIS_LABELS)
    conditions = _by_condition(table, measure)
    if not conditions:
        raise InputError(f"No trial has a value of {measure}. Plot another measure.")
    ax = tidy(ax)
    legend_above(ax, strips(ax, conditions, measure, drawable(factors)))
    ax.set_ylabel(_AXIS_LABELS[measure])
    if measure != "response_time":
        ax.set_ylim(0, 1)
        ax.axhline(0.5, color=GREY, linewidth=0.6, linestyle=":")
    return ax.figure


def plot_scores(
    scores: pd.DataFrame, label: str, factors: Factors, ax: Axes | None = None, scale: Scale | None = None
) -> Any:
    """Each ``subject``'s ``score``, against the first number among the other columns or else by the first factor.

    The remaining `factors` that are columns are told apart by colour. Scores that are on a parameter's transformed
    `scale` get ticks in its natural units.
    """
    ax = tidy(ax)
    named = [name for name in scores if name not in ("subject", "score")]
    numbers = [name for name in named if name not in factors]
    across = (numbers or named)[0]
    others = drawable({name: factors[name] for name in named if name in factors and name != across})
    if numbers:
        lines = []
        for index, (cell, own) in enumerate(by_cell(scores.dropna(), others).items()):
            many = len(own) > MAX_VECTOR_POINTS
            dots: dict[str, Any] = {"alpha": 0.2 if many else 0.5, "rasterized": many}
            ax.plot(own[across], own["score"], ".", color=PALETTE[index], mew=0, **dots)
            if own[across].nunique() > 1:
                x, y = np.polynomial.Polynomial.fit(own[across], own["score"], 1).linspace(2)
                lines += ax.plot(x, y, color=PALETTE[index], label=literal(cell))
        legend_above(ax, lines if others else [])
    else:
        places = {level: scores[scores[across] == level] for level in factors[across]}
        legend_above(ax, strips(ax, places, "score", others))
    if scale and np.isfinite(scale.range[0]):
        natural_ticks(ax.yaxis, scale)
    elif scores["score"].min() < 0 < scores["score"].max():
        ax.axhline(0, color=GREY, linewidth=0.6, linestyle=":")
    ax.set(xlabel=literal(across), ylabel=literal(fill(label, 36)))
    return ax.figure


def _curve(ax: Axes, rows: pd.DataFrame, measure: str, colour: str, dashes: str, label: str) -> None:
    rows = rows[rows["n"] >= _MIN_SHARE * rows["n"].max()]
    mean = rows[measure]
    error = rows[f"{measure}_sem"]
    ax.fill_between(rows["presentation"], mean - error, mean + error, color=colour, alpha=0.2, lw=0)
    ax.plot(rows["presentation"], mean, dashes, color=colour, label=literal(label))


def plot_go_curves(curves: pd.DataFrame, ax: Axes | None = None) -> Any:
    """The share of Go by presentation on one axes, a line per condition, in a study without factors."""
    ax = tidy(ax)
    conditions = _by_condition(curves, "go")
    for (condition, rows), colour in zip(conditions.items(), colours(list(conditions)), strict=True):
        _curve(ax, rows, "go", colour, DASHES[0], condition)
    legend_above(ax, list(ax.lines))
    ax.set(xlabel="Presentation of the cue", ylabel=_AXIS_LABELS["go"], ylim=(0, 1))
    return ax.figure


def plot_condition_curves(curves: pd.DataFrame, factors: Factors) -> Figure:
    """Learning curves with their standard errors: a panel per condition, and a line per cell of the `factors`.

    `curves` are those of a `Behaviour`. They show accuracy, or Go if any cue lacks a correct action.
    """
    measure = "accuracy" if curves["correct_action"].notna().all() else "go"
    conditions = _by_condition(curves, measure)
    figure, axes = grid(len(conditions), 2, (2.7, 1.9 if len(conditions) > 2 else 3), sharey=True)
    for ax, (condition, rows), own_colour in zip(
        axes, conditions.items(), colours(list(conditions)), strict=True
    ):
        for index, (label, own) in enumerate(by_cell(rows, factors).items()):
            colour = PALETTE[index % len(PALETTE)] if factors else own_colour
            _curve(ax, own, measure, colour, DASHES[index // len(PALETTE) % len(DASHES)], label)
        ax.axhline(0.5, color=GREY, linewidth=0.6, linestyle=":")
        ax.set_title(condition, fontsize="medium")
        ax.set_ylim(0, 1)
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    for ax in axes[::2]:
        ax.set_ylabel(_AXIS_LABELS[measure])
    for ax in axes[-2:]:
        ax.set_xlabel("Presentation of the cue")
    legend_over(figure, axes[0].lines[:-1] if factors else [], 2 if len(factors) > 1 else 4)
    return figure
