"""Figures of EEG quality, of conditions and of slopes. The group's take tables from `map_points`."""

import mne
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gng_neuro.eeg.cleaning import Cleaning
from gng_neuro.eeg.electrodes import HEAD_RADIUS, placed
from gng_neuro.eeg.measures import Measured, erp_times
from gng_neuro.eeg.nets import Places
from gng_neuro.eeg.power import map_axes
from gng_neuro.eeg.settings import EegMeasure
from gng_neuro.stats.null import ALPHA
from gng_neuro.trials.schema import CONDITIONS
from gng_neuro.viz.style import GREY, PALETTE, Canvas, colours, literal, tidy

_RING = {"marker": "o", "markerfacecolor": "none", "markeredgecolor": "k", "markersize": 8, "linewidth": 0}
_PANEL = (3.9, 3.3)  # inches
_CONFLICT = "Incongruent − congruent"


def _limit(values: np.ndarray) -> float:
    return float(np.nanmax(np.abs(values))) or 1.0


def _panels(n_rows: int, n_columns: int) -> tuple[Figure, np.ndarray]:
    """Axes with room for a colour bar each. Fixed places cost a fraction of what a layout engine does."""
    figure = Canvas(figsize=(_PANEL[0] * n_columns, _PANEL[1] * n_rows))
    margins = {"left": 0.22 / n_columns, "right": 1 - 0.22 / n_columns, "bottom": 0.17 / n_rows}
    spacing = {"top": 1 - 0.13 / n_rows, "wspace": 0.4 / 0.6, "hspace": 0.3 / 0.7}
    return figure, figure.subplots(n_rows, n_columns, squeeze=False, gridspec_kw=margins | spacing)


def _title(ax: Axes, text: str) -> None:
    ax.set_title(literal(text), y=1.0, fontsize=11)


def _heading(figure: Figure, text: str) -> None:
    figure.suptitle(
        literal(text), x=0.01, y=0.995, horizontalalignment="left", fontweight="bold", fontsize=11
    )


def plot_time_frequency(
    ax: Axes,
    values: np.ndarray,
    measure: EegMeasure,
    unit: str,
    outlined: np.ndarray | None = None,
    limit: float | None = None,
) -> None:
    """Draw a map on the axes of `map_axes`, with the window dashed and the `outlined` points ringed."""
    frequencies, times = map_axes(measure)
    shape = (len(frequencies), len(times))
    limit = limit or _limit(values)
    mesh = ax.pcolormesh(times, frequencies, values.reshape(shape), cmap="RdBu_r", vmin=-limit, vmax=limit)
    mesh.set_rasterized(True)
    if outlined is not None and outlined.any():
        ax.contour(times, frequencies, outlined.reshape(shape), [0.5], colors="k", linewidths=1.5)
    start, stop = measure.window
    low, high = measure.band or (0, 0)
    ax.add_patch(Rectangle((start, low), stop - start, high - low, fill=False, linestyle="--", linewidth=1.5))
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set(xlabel=f"Time from {measure.lock} (s)", ylabel="Frequency (Hz)")
    ax.locator_params(nbins=5)
    if unit:
        ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=unit)


def plot_potentials(
    ax: Axes,
    lines: dict[str, np.ndarray],
    measure: EegMeasure,
    unit: str,
    underlined: np.ndarray | None = None,
) -> None:
    """Draw potentials at `erp_times`, positive up, with the window dashed."""
    times = erp_times(measure)
    for (label, values), colour in zip(lines.items(), colours(list(lines)), strict=True):
        ax.plot(times, values, color=colour if len(lines) > 1 else "k", label=label, linewidth=1.3)
    if underlined is not None and underlined.any():
        bar = np.where(underlined, 0.02, np.nan)
        ax.plot(times, bar, "s", color="k", markersize=3, transform=ax.get_xaxis_transform())
    ax.axvspan(*measure.window, fill=False, linestyle="--", linewidth=1, edgecolor=GREY)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.axvline(0, color=GREY, linewidth=0.8)
    tidy(ax).set(xlabel=f"Time from {measure.lock} (s)", ylabel=unit)
    if len(lines) > 1:
        low, high = ax.get_ylim()
        ax.set_ylim(low, high + 0.2 * (high - low))  # room for the legend
        ax.legend(fontsize=7, loc="upper center", ncols=2, handlelength=1, edgecolor="none", framealpha=1)


def plot_scalp(ax: Axes, values: np.ndarray, places: Places, ringed: list[str], unit: str = "") -> None:
    """Draw a topography, nose up, with rings around some electrodes."""
    info = placed(mne.create_info(list(places), 1.0, "eeg"), places)
    limit = _limit(values)
    image, _ = mne.viz.plot_topomap(
        values,
        info,
        axes=ax,
        show=False,
        sphere=HEAD_RADIUS,
        contours=0,
        cmap="RdBu_r",
        vlim=(-limit, limit),
        mask=np.isin(list(places), ringed),
        mask_params=_RING,
    )
    if unit:
        ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0.1, 0.04, 0.8)), label=unit)


def _plot_amplitudes(ax: Axes, measured: Measured) -> None:
    lost = np.isnan(measured.values)
    number = np.arange(1, len(lost) + 1)
    top = max(300.0, 1.5 * measured.limit)
    ax.plot(number[~lost], measured.amplitudes[~lost], ".", color=PALETTE[0])
    ax.plot(number[lost], np.fmin(measured.amplitudes[lost], top), "x", color=PALETTE[1], clip_on=False)
    ax.axhline(measured.limit, color=GREY, linestyle="--", linewidth=1)
    tidy(ax).set(xlabel="Trial", ylabel="Peak to peak (µV)", ylim=(0, top * 1.03))
    _title(ax, f"{lost.sum()} of {len(lost)} trials lost (×)")


def quality_figure(name: str, unit: str, measured: Measured, cleaning: Cleaning) -> Figure:
    """One session at a glance: a measure above, and the cleaning below."""
    places = cleaning.electrodes.places
    figure, ((course, scalp, values), (amplitudes, channels, blink)) = _panels(2, 3)
    if measured.measure.amplitude:
        plot_potentials(course, {name: measured.erp.mean(axis=0)}, measured.measure, unit)
    else:
        plot_time_frequency(course, measured.time_frequency.mean(axis=0), measured.measure, unit)
    _title(course, "Change from baseline; window dashed")
    plot_scalp(scalp, measured.scalp.mean(axis=0), places, measured.region, unit)
    _title(scalp, f"{name}; region ringed")
    values.plot(np.arange(1, len(measured.values) + 1), measured.values, ".", color=PALETTE[0])
    tidy(values).set(xlabel="Trial", ylabel=unit)
    _title(values, f"{name} on each trial")
    _plot_amplitudes(amplitudes, measured)
    faulty = list(cleaning.interpolated)
    plot_scalp(channels, np.isin(list(places), faulty).astype(float), places, faulty)
    _title(channels, f"{len(faulty)} of {len(places)} channels interpolated")
    if cleaning.components:
        pattern = max(cleaning.components, key=lambda component: component.correlation).pattern
        plot_scalp(blink, np.array(list(pattern.values())), {site: places[site] for site in pattern}, [])
        _title(blink, f"Blink component ({len(cleaning.components)} removed)")
    else:
        blink.set_axis_off()
        _title(blink, "No component removed")
    return figure


def _plot_maps(
    axes: np.ndarray,
    points: pd.DataFrame,
    column: str,
    measure: EegMeasure,
    places: Places,
    units: tuple[str, str],
) -> None:
    """Draw a column on each kind of map that the points have, with significant clusters marked.

    `units` are those of the measure and of potentials.
    """
    for ax, (kind, own) in zip(axes, points.groupby("map", sort=False), strict=False):
        values = own[column].to_numpy()
        found = (own["p"] < ALPHA).to_numpy()
        if kind == "time_frequency":
            plot_time_frequency(ax, values, measure, units[0], found)
        elif kind == "scalp":
            plot_scalp(ax, values, places, own["channel"][found].tolist(), units[0])
        else:
            plot_potentials(ax, {column: values}, measure, units[1], found)


def conditions_figure(
    title: str, measure: EegMeasure, units: tuple[str, str], points: pd.DataFrame, places: Places
) -> Figure:
    """Each condition's power and potential, and the column ``difference`` on every map."""
    n_maps = points["map"].nunique()
    figure, grid = _panels(1, 1 + n_maps) if measure.amplitude else _panels(2, len(CONDITIONS))
    if not measure.amplitude:
        power = points.loc[points["map"] == "time_frequency", list(CONDITIONS)]
        for ax, condition in zip(grid[0], CONDITIONS, strict=True):
            unit = units[0] if ax is grid[0, -1] else ""
            plot_time_frequency(
                ax, power[condition].to_numpy(), measure, unit, limit=_limit(power.to_numpy())
            )
            _title(ax, condition)
    potentials, *differences = grid[-1]
    erp = points[points["map"] == "erp"]
    plot_potentials(potentials, {name: erp[name].to_numpy() for name in CONDITIONS}, measure, units[1])
    _title(potentials, "Event-related potential")
    _plot_maps(grid[-1, 1:], points, "difference", measure, places, units)
    for ax in differences[:n_maps]:
        _title(ax, _CONFLICT)
    for ax in differences[n_maps:]:
        ax.remove()
    _heading(figure, title)
    return figure


def difference_figure(
    title: str, measure: EegMeasure, units: tuple[str, str], points: pd.DataFrame, places: Places
) -> Figure:
    """The column ``difference`` on every map, with a row for each ``contrast``."""
    figure, grid = _panels(points["contrast"].nunique(), points["map"].nunique())
    for axes, (contrast, own) in zip(grid, points.groupby("contrast", sort=False), strict=True):
        _plot_maps(axes, own, "difference", measure, places, units)
        for ax in axes:
            _title(ax, str(contrast))
    _heading(figure, title)
    return figure


def slope_figure(
    by: str, measure: EegMeasure, points: pd.DataFrame, places: Places, region: list[str]
) -> Figure:
    """The column ``slope`` with the region ringed; and below, if it was tested, ``t`` with its clusters."""
    tested = points["t"].notna().any()
    figure, grid = _panels(2 if tested else 1, points["map"].nunique())
    region_marked = points.assign(p=np.where(points["channel"].isin(region), 0.0, np.nan))
    rows = [
        (region_marked, "slope", "Mean slope", "Region"),
        (points, "t", "t beyond drift", "Significant clusters"),
    ]
    for axes, (table, column, label, ringed) in zip(grid, rows, strict=False):
        _plot_maps(axes, table, column, measure, places, (label, label))
        _title(axes[0], f"{label}: {by}")
        if places:
            _title(axes[1], f"{ringed} ringed")
    return figure
