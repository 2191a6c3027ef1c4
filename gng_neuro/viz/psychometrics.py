"""Performance, stability and clusters across sessions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import gaussian_kde

from gng_neuro.viz.prediction import plot_matrix
from gng_neuro.viz.scales import Scale, natural_ticks
from gng_neuro.viz.style import (
    GREY,
    MARKERS,
    PALETTE,
    colours,
    grid,
    in_words,
    label_of,
    literal,
    panels,
    sample_label,
    tidy,
)

_MIN_FOR_CONTOURS = 100  # participants; fewer points show their density better by themselves
_METHODS = {
    "joint": "Joint fit",
    "spearman": "Spearman",
    "pearson": "Pearson",
    "icc_agreement": "ICC (agreement)",
}


def plot_performance(performance: pd.DataFrame, sessions: Sequence[str]) -> Figure:
    """Boxes of early and late accuracy, by condition and session."""
    figure, axes = panels(1, 2, (4.8, 3.5), sharey=True)
    names = list(performance["condition"].cat.categories)
    width = 0.8 / len(sessions)
    for ax, part in zip(axes, ["early", "late"], strict=True):
        for index, (session, colour) in enumerate(zip(sessions, colours(range(len(sessions))), strict=True)):
            rows = performance[performance["session"] == session]
            ax.boxplot(
                [rows.loc[rows["condition"] == name, part].dropna() for name in names],
                positions=np.arange(len(names)) - 0.4 + (index + 0.5) * width,
                widths=0.85 * width,
                patch_artist=True,
                boxprops={"facecolor": colour},
                medianprops={"color": "black"},
                flierprops={"markersize": 2, "markeredgecolor": GREY},
                label=sample_label(session, rows["subject"].nunique()),
            )
        ax.axhline(0.5, color=GREY, linestyle=":", linewidth=1)
        ax.set_xticks(range(len(names)), [name.replace(" ", "\n", 1) for name in names])
        ax.set_title(f"{part.capitalize()} trials", fontsize="medium")
    axes[0].set(ylabel="Accuracy (share correct)", ylim=(0, 1))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def plot_pair(
    first: pd.Series, second: pd.Series, title: str, ax: Axes | None = None, groups: pd.Series | None = None
) -> Any:
    """One session against another, with density contours and the line of no change. Series names label the axes."""
    ax = tidy(ax)
    both = pd.concat([first, second], axis=1).dropna()
    x, y = both.to_numpy(float).T
    for index, (level, rows) in enumerate([("", both)] if groups is None else both.groupby(groups)):
        style: dict[str, Any] = {
            "color": PALETTE[index % len(PALETTE)],
            "marker": MARKERS[index % len(MARKERS)],
            "linewidths": 0,
        }
        ax.scatter(
            rows.iloc[:, 0], rows.iloc[:, 1], s=12, alpha=0.7, label=f"{level} (n = {len(rows)})", **style
        )
    if len(both) >= _MIN_FOR_CONTOURS and np.linalg.matrix_rank(np.cov(x, y)) == 2:
        mesh = np.array(
            np.meshgrid(*(np.linspace(-0.05, 1.05, 40) * np.ptp(values) + values.min() for values in (x, y)))
        )
        ax.contour(
            *mesh,
            gaussian_kde([x, y])(mesh.reshape(2, -1)).reshape(40, 40),
            5,
            colors="black",
            linewidths=0.6,
        )
    ax.axline((x.mean(), x.mean()), slope=1, color=GREY, linestyle=":", linewidth=1)
    ax.set(xlabel=literal(first.name), ylabel=literal(second.name))
    ax.set_title(f"{label_of(title)}\nn = {len(both)}", fontsize="medium")
    if groups is not None:
        ax.legend(
            title="Cluster", frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5)
        )
    return ax.figure


def plot_pairs(measures: pd.DataFrame, first: str, second: str, scales: Mapping[str, Scale]) -> Figure:
    """Each measure in one session against another. One that has a scale gets ticks in its natural units."""
    figure, axes = grid(measures.shape[1], 3 if measures.shape[1] in (5, 6, 9) else 4, (3.1, 2.9))
    for ax, name in zip(axes, measures, strict=True):
        wide = measures[name].unstack("session")
        plot_pair(wide[first], wide[second], name, ax)
        for axis in (ax.xaxis, ax.yaxis) if name in scales else ():
            natural_ticks(axis, scales[name])
    return figure


def plot_clusters(members: pd.DataFrame, first: str, second: str) -> Figure:
    """The log evidence in two sessions, by cluster."""
    pair = members["first"].rename(first), members["second"].rename(second)
    return plot_pair(*pair, "log_evidence", panels(size=(6.0, 4.0))[1][0], members["cluster"])


def plot_reliability(reliability: pd.DataFrame, ax: Axes | None = None) -> Any:
    """A forest plot of one pair of sessions: each measure's reliability by each method, with 95% intervals."""
    ax = tidy(ax)
    names = list(reliability["measure"].unique())
    for index, (method, label) in enumerate(_METHODS.items()):
        rows = reliability[reliability["method"] == method]
        if rows.empty:
            continue
        places = rows["measure"].map(names.index) + 0.18 * (index - 1.5)
        ax.hlines(places, rows["lower"], rows["upper"], color=PALETTE[index], linewidth=1.5)
        ax.plot(rows["estimate"], places, MARKERS[index], color=PALETTE[index], markersize=4.5, label=label)
    ax.axvline(0, color=GREY, linewidth=1)
    ax.set_yticks(range(len(names)), map(label_of, names))
    ax.set(xlabel="Correlation between sessions", ylim=(len(names) - 0.5, -0.5))
    ax.set_xlim(right=1)
    first = reliability.iloc[0]
    ax.set_title(literal(f"{first['first']} and {first['second']}, n = {first['n']}"), fontsize="medium")
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax.figure


def plot_reliabilities(reliability: pd.DataFrame) -> Figure:
    """A forest plot for each of the first six pairs of sessions."""
    pairs = list(reliability.groupby(["first", "second"], sort=False))[:6]
    figure, axes = grid(len(pairs), 2, (6.8, 1.2 + 0.45 * reliability["measure"].nunique()))
    for ax, (_, rows) in zip(axes, pairs, strict=True):
        plot_reliability(rows, ax)
    return figure


def plot_intercorrelations(table: pd.DataFrame, session: str) -> Figure:
    """One session's correlations between parameters, as a matrix."""
    rows = table[table["session"] == session]
    names = pd.unique(rows[["measure", "other"]].to_numpy().ravel())
    half = rows.pivot(index="measure", columns="other", values="estimate").reindex(index=names, columns=names)
    matrix = half.fillna(half.T).mask(names[:, None] == names, 1.0)
    matrix = matrix.rename(index=in_words, columns=in_words)
    return plot_matrix(matrix, "Spearman's rho", panels(size=(5.8, 4.6))[1][0])


def plot_plan(plan: pd.DataFrame) -> Figure:
    """Expected retest correlation by number of trials, for each parameter."""
    groups = list(plan.groupby("measure", sort=False))
    figure, axes = grid(len(groups), 3, (3.0, 2.4), sharey=True)
    for ax, (name, rows) in zip(axes, groups, strict=True):
        ax.plot(rows["n_trials"], rows["in_silico"], "s--", color=PALETTE[1], label="If nobody changed")
        ax.vlines(rows["n_trials"], rows["lower"], rows["upper"], color=PALETTE[0])
        ax.plot(
            rows["n_trials"],
            rows["estimate"],
            "o-",
            color=PALETTE[0],
            label=f"Expected, with range for n = {rows['n'].iloc[0]}",
        )
        ax.axhline(rows["true_correlation"].iloc[0], color=GREY, linestyle=":", label="True correlation")
        ax.set(xlabel="Trials per session", xticks=rows["n_trials"], ylim=(min(0, plan["lower"].min()), 1))
        ax.set_title(label_of(name), fontsize="medium")
    figure.supylabel("Simulated retest correlation", fontsize="medium")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def plot_index(table: pd.DataFrame, sessions: Sequence[str]) -> Figure:
    """The descriptive Pavlovian index in two sessions, and violins of its halves."""
    figure, (left, right) = panels(1, 2, (4.2, 3.6))
    wide = table.set_index(["subject", "session"]).unstack("session")
    plot_pair(
        wide["pavlovian_index"][sessions[0]], wide["pavlovian_index"][sessions[1]], "pavlovian_index", left
    )
    cells = [(half, session) for half in ("win", "avoid") for session in sessions]
    violins = right.violinplot(
        [wide[f"index_{half}"][session].dropna() for half, session in cells],
        showmedians=True,
        showextrema=False,
    )
    for body, colour in zip(violins["bodies"], colours([half for half, _ in cells]), strict=True):  # type: ignore[call-overload]
        body.set(facecolor=colour, alpha=0.5)
    violins["cmedians"].set_color("black")
    right.set_xticks(
        range(1, len(cells) + 1), [literal(f"{half.capitalize()}\n{session}") for half, session in cells]
    )
    right.set_ylabel("Accuracy, congruent minus incongruent")
    return figure
