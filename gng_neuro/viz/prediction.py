"""Observed behaviour beside a model's, and recovery of what was simulated."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gng_neuro.viz.style import (
    GREY,
    PALETTE,
    Canvas,
    colours,
    grid,
    label_of,
    literal,
    panels,
    sample_label,
    tidy,
)


def plot_accuracy(summary: pd.DataFrame, ax: Axes | None = None, *, chance: float = 0.5) -> Any:
    """Observed accuracy per condition as bars and simulated accuracy as points, from `summarise_check`."""
    ax = tidy(ax)
    names = summary["condition"].astype(str).tolist()
    places = np.arange(len(names))
    ax.bar(places, summary["observed"], 0.7, yerr=summary["observed_sem"], color=colours(names), capsize=2)
    ax.errorbar(
        places + 0.18,
        summary["simulated"],
        summary["simulated_sem"],
        fmt="D",
        color="black",
        mfc="white",
        label="Simulated",
    )
    ax.axhline(chance, color=GREY, linestyle=":", linewidth=1)
    ax.set_xticks(places, [name.replace(" ", "\n", 1) for name in names])
    ax.set(ylabel="Accuracy (share correct)", ylim=(0, 1))
    ax.set_title(f"n = {summary['n'].max()}", loc="right", fontsize="small")
    ax.legend(frameon=False, fontsize="small", loc="lower left", bbox_to_anchor=(0, 1), borderpad=0)
    return ax.figure


def plot_learning_curves(summary: pd.DataFrame, ax: Axes | None = None) -> Any:
    """Accuracy by exposure: observed, with its standard error, and simulated as a dashed line."""
    ax = tidy(ax)
    parts = dict(list(summary.groupby("condition", observed=True)))
    for (name, part), colour in zip(parts.items(), colours(list(parts)), strict=True):
        low = part["observed"] - part["observed_sem"]
        high = part["observed"] + part["observed_sem"]
        ax.fill_between(part["exposure"], low, high, color=colour, alpha=0.18, linewidth=0)
        ax.plot(part["exposure"], part["observed"], color=colour, linewidth=1, label=name)
        if "simulated" in part:
            ax.plot(part["exposure"], part["simulated"], color=colour, linestyle="--", linewidth=1.8)
    ax.set(xlabel="Exposure to the cue", ylabel="Accuracy (share correct)", ylim=(0, 1))
    ax.locator_params(axis="x", integer=True)
    ax.set_title(f"n = {summary['n'].max()}", loc="right", fontsize="small")
    ax.legend(frameon=False, fontsize="small", loc="lower right", ncols=2)
    return ax.figure


def plot_predictive_check(summary: pd.DataFrame, *, chance: float = 0.5) -> Figure:
    """Accuracy per condition, and by exposure with a panel to each, from both summaries of a check in one table."""
    curves = list(summary[summary["exposure"].notna()].groupby("condition", observed=True))
    n_rows = -(-len(curves) // 2)
    figure = Canvas(figsize=(8.8, 3.6), layout="constrained")
    cells = figure.add_gridspec(n_rows, 3, width_ratios=[1.4, 1, 1])
    plot_accuracy(summary[summary["exposure"].isna()], figure.add_subplot(cells[:, 0]), chance=chance)
    for place, (name, rows) in enumerate(curves):
        row, column = divmod(place, 2)
        ax = figure.add_subplot(cells[row, 1 + column])
        plot_learning_curves(rows, ax)
        ax.legend().remove()
        ax.set_title(str(name), loc="left", fontsize="medium")
        ax.set(ylabel="" if column else "Accuracy", xlabel=ax.get_xlabel() if row == n_rows - 1 else "")
    return figure


def plot_response_times(summary: pd.DataFrame) -> Figure:
    """Observed and simulated quantiles of response time in each condition, from a summarised `response_time_check`."""
    parts = dict(list(summary.groupby("condition", observed=True)))
    figure, axes = grid(len(parts), 4, (2.4, 2.9), sharex=True, sharey=True)
    for ax, (name, part), colour in zip(axes, parts.items(), colours(list(parts)), strict=True):
        observed: dict[str, Any] = {"fmt": "o-", "markersize": 4, "color": colour, "label": "Observed"}
        ax.errorbar(part["observed"], part["quantile"], xerr=part["observed_sem"], **observed)
        ax.plot(
            part["simulated"], part["quantile"], "D--", color="black", mfc="white", ms=4, label="Simulated"
        )
        ax.set(xlabel="Response time (s)", ylim=(0, 1))
        ax.set_title(f"{name}, n = {part['n'].max()}", fontsize="medium")
    axes[0].set_ylabel("Share of presses made by then")
    axes[0].legend(frameon=False, fontsize="small", loc="lower right")
    return figure


def plot_confusion(confusion: pd.DataFrame) -> Figure:
    """Which model wins on each model's simulated data, from `Recovery.confusion`."""
    names = confusion["simulated"].unique()
    extra = 0.4 * max(len(names) - 4, 0)
    figure, axes = panels(1, 2, (5.2 + extra, 4.2 + extra))
    for ax, unit in zip(axes, ["studies", "participants"], strict=True):
        matrix = confusion.pivot(index="simulated", columns="fitted", values=f"share_of_{unit}")
        plot_matrix(matrix.loc[names, names], f"Share of {unit}", ax, signed=False)
        ax.set(xlabel="Best model", ylabel="Simulated model")
    return figure


def plot_recovery(values: pd.DataFrame) -> Figure:
    """Recovered against true values of one model, on the transformed scale."""
    groups = list(values.groupby("parameter", sort=False))
    figure, axes = grid(len(groups), 3, (3.0, 2.8))
    for ax, (name, rows) in zip(axes, groups, strict=True):
        ax.scatter(rows["true"], rows["recovered"], s=9, color=PALETTE[0], alpha=0.5, linewidths=0)
        ax.axline((rows["true"].mean(),) * 2, slope=1, color=GREY, linewidth=1)
        ax.set(xlabel="True", ylabel="Recovered")
        ax.set_title(f"{label_of(name)}\nr = {rows['true'].corr(rows['recovered']):.2f}", fontsize="medium")
    figure.suptitle(
        f"{values['model'].iloc[0]}, {len(groups[0][1])} simulated participants", fontsize="medium"
    )
    return figure


def plot_matrix(matrix: pd.DataFrame, label: str, ax: Axes | None = None, *, signed: bool = True) -> Any:
    """An annotated matrix of correlations, or of shares if not `signed`."""
    ax = tidy(ax)
    image = ax.imshow(matrix, cmap="RdBu_r" if signed else "Blues", vmin=-1 if signed else 0, vmax=1)
    for (row, column), value in np.ndenumerate(matrix.to_numpy()):
        colour = "white" if abs(value) > 0.6 else "black"
        ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, fontsize="small")
    ax.set_xticks(range(matrix.shape[1]), map(literal, matrix.columns), rotation=35, ha="right")
    ax.set_yticks(range(len(matrix)), map(literal, matrix.index))
    ax.figure.colorbar(image, ax=ax, label=label, shrink=0.8)
    return ax.figure


def plot_differences(differences: pd.DataFrame) -> Figure:
    """Histograms of participants' differences in probability per trial between two models, by kind and session."""
    kinds = differences["kind"].unique()
    sessions = list(differences["session"].unique())
    figure, axes = panels(1, len(kinds))
    for ax, kind in zip(axes, kinds, strict=True):
        rows = differences[differences["kind"] == kind]
        edges = np.histogram_bin_edges(rows["difference"], 40).tolist()
        for session, colour in zip(sessions, colours(range(len(sessions))), strict=True):
            values = rows.loc[rows["session"] == session, "difference"]
            label = sample_label(session, len(values))
            ax.hist(values, edges, histtype="step", color=colour, linewidth=1.4, label=label)
        ax.axvline(0, color=GREY, linestyle=":", linewidth=1)
        ax.set(xlabel="Difference in probability per trial", ylabel="Participants")
        ax.set_title(kind.capitalize(), fontsize="medium")
        ax.legend(frameon=False, fontsize="small")
    figure.suptitle(f"{differences['model'].iloc[0]} minus {differences['other'].iloc[0]}", fontsize="medium")
    return figure
