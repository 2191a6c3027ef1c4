"""Figures of fMRI: a run's quality, regions on a brain, and group maps."""

from collections.abc import Mapping
from functools import cache
from itertools import cycle
from typing import TYPE_CHECKING, Any

import nibabel
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgb
from matplotlib.figure import Figure
from nibabel.affines import apply_affine

from gng_neuro.fmri.design import RunDesign
from gng_neuro.fmri.quality import HIGH_MOTION, RunQuality
from gng_neuro.fmri.regions import values_at
from gng_neuro.fmri.responses import RunEstimates
from gng_neuro.viz.style import GREY, PALETTE, Canvas, literal, tidy

if TYPE_CHECKING:
    from gng_neuro.fmri.inference import GroupMap

_MAX_REGIONS = 6
_MAX_CLUSTERS = 3
#: The part of MNI space that slices show, in mm along x, y and z.
_FIELD = [np.arange(-78, 79), np.arange(-112, 79), np.arange(-72, 88)]
_SMALL_LEGEND: dict[str, Any] = {"frameon": False, "fontsize": "small", "handlelength": 1, "borderaxespad": 0}


@cache
def mni_template() -> Any:
    """The MNI152 template that comes with nilearn, at 1 mm."""
    from nilearn.datasets import load_mni152_template

    return load_mni152_template(resolution=1)


def _upright(values: np.ndarray, affine: np.ndarray) -> Any:
    return nibabel.as_closest_canonical(nibabel.Nifti1Image(values.astype(np.float32), affine))


def _draw_region(ax: Axes, background: Any, share: np.ndarray, name: str, colour: str) -> None:
    """The axial slice that holds most of a region. `share` is each voxel's membership, from 0 to 1."""
    level = share.sum(axis=(0, 1)).argmax() if share.any() else share.shape[2] // 2
    brain = np.nan_to_num(background.dataobj[:, :, level].T, posinf=0, neginf=0)
    grey = np.clip(brain / (1.15 * np.percentile(brain, 99) or 1), 0, 1)[..., None]
    opacity = 0.8 * share[:, :, level].T[..., None]
    width, depth, _ = nibabel.affines.voxel_sizes(background.affine)
    picture = grey * (1 - opacity) + opacity * np.array(to_rgb(colour))
    ax.imshow(picture, origin="lower", aspect=depth / width, interpolation="nearest")
    height = apply_affine(background.affine, [share.shape[0] / 2, share.shape[1] / 2, level])[2]
    ax.set_title(
        literal(f"{name}, z = {height:.0f}" if share.any() else f"{name}: no voxels"), fontsize="small"
    )
    ax.set_axis_off()


def plot_regions(background: np.ndarray, affine: np.ndarray, members: Mapping[str, np.ndarray]) -> Figure:
    """Each region on an axial slice of a volume, with left on the left."""
    n_columns = min(len(members), _MAX_REGIONS)
    n_rows = -(-len(members) // n_columns)
    figure = Figure(figsize=(2.6 * n_columns, 2.9 * n_rows))
    upright = _upright(background, affine)
    figure.subplots_adjust(0.01, 0.01, 0.99, 1 - 0.1 / n_rows, 0.05)
    for number, (name, member) in enumerate(members.items()):
        ax = figure.add_subplot(n_rows, n_columns, number + 1)
        _draw_region(ax, upright, np.asarray(_upright(member, affine).dataobj), name, PALETTE[number % 6])
    return figure


def _draw_carpet(ax: Axes, motion_ax: Axes, quality: RunQuality, kept: np.ndarray) -> None:
    motion = quality.motion
    motion_ax.plot(motion, color=PALETTE[0], linewidth=0.8)
    motion_ax.plot(np.flatnonzero(~kept), motion[~kept], "x", color=PALETTE[1], markersize=4)
    motion_ax.axhline(HIGH_MOTION, color=GREY, linewidth=0.6, linestyle=":")
    motion_ax.set(ylabel="Motion\n(mm)", ylim=(0, None), xlim=(-0.5, len(motion) - 0.5), xticks=[])
    ax.imshow(
        quality.carpet.T,
        aspect="auto",
        cmap="RdBu_r",
        vmin=-3,
        vmax=3,
        origin="lower",
        interpolation="nearest",
    )
    ax.set(xlabel="Volume", ylabel="Voxel", yticks=[], facecolor=GREY)


def _draw_design(ax: Axes, design: RunDesign) -> None:
    columns = np.hstack([design.model.interest, design.model.nuisance])
    matrix = np.full((len(design.kept), columns.shape[1]), np.nan)
    matrix[design.kept] = columns / np.maximum(np.abs(columns).max(axis=0), np.finfo(float).tiny)
    ax.imshow(matrix, aspect="auto", cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
    ax.set(xlabel="Design: cues, then nuisance", ylabel="Volume", xticks=[], yticks=[], facecolor=GREY)


def _draw_inflation(ax: Axes, designs: Mapping[str, RunDesign]) -> None:
    for (event, design), colour in zip(designs.items(), PALETTE[::2], strict=False):
        numbers = np.arange(len(design.vif)) + 1
        lost = design.reasons.astype(bool)
        ax.plot(numbers[~lost], design.vif[~lost], ".", color=colour, markersize=4, label=event)
        ax.plot(numbers[lost], np.zeros(lost.sum()), "x", color=colour, clip_on=False)
    ax.set(xlabel="Trial", ylabel="Variance inflation", ylim=(0, None))
    ax.locator_params("x", integer=True)


def _draw_mean_response(ax: Axes, quality: RunQuality) -> None:
    for name, colour in zip(quality.response, cycle(PALETTE[:_MAX_REGIONS])):
        ax.plot(quality.response[name], color=colour, label=literal(name))
        ax.plot(quality.fitted[name], "--", color=colour, linewidth=0.8)
    ax.set(xlabel="Seconds from the cue", ylabel="Mean response (%)")


def plot_run(estimates: RunEstimates, quality: RunQuality) -> Figure:
    """A run's motion above its carpet plot; then its design, variance inflation and mean response."""
    figure = Figure(figsize=(9.6, 5.6))
    # Fixed places: solving a layout would take longer than the analysis.
    motion_ax = tidy(figure.add_axes((0.09, 0.85, 0.89, 0.13)))
    carpet_ax = figure.add_axes((0.09, 0.55, 0.89, 0.28))
    design_ax = figure.add_axes((0.09, 0.09, 0.2, 0.31))
    vif_ax = tidy(figure.add_axes((0.37, 0.09, 0.22, 0.31)))
    response_ax = tidy(figure.add_axes((0.69, 0.09, 0.29, 0.31)))
    _draw_carpet(carpet_ax, motion_ax, quality, estimates.designs["cue"].kept)
    _draw_design(design_ax, estimates.designs["cue"])
    _draw_inflation(vif_ax, estimates.designs)
    _draw_mean_response(response_ax, quality)
    for ax in (motion_ax, vif_ax, response_ax):
        ax.locator_params("y", nbins=3)
    for ax in (vif_ax, response_ax):
        ax.locator_params("x", nbins=4)
        if ax.lines:
            ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, **_SMALL_LEGEND)
    return figure


def _z_colours(threshold: float, highest: float) -> ScalarMappable:
    """Red to yellow above the threshold, blue to cyan below its negative, and grey between."""
    z = np.linspace(-highest, highest, 512)
    beyond = (np.abs(z) - threshold) / (highest - threshold)
    colours = colormaps["autumn"](np.maximum(beyond, 0))
    colours[z < 0, :3] = colours[z < 0, 2::-1]
    colours[np.abs(z) < threshold - (z[1] - z[0]), :3] = to_rgb(GREY)
    return ScalarMappable(Normalize(-highest, highest), ListedColormap(colours))


def _draw_slice(ax: Axes, result: GroupMap, axis: int, level: float, colours: ScalarMappable) -> None:
    """The slice across one axis of MNI space."""
    ranges = [np.array([level]) if number == axis else along for number, along in enumerate(_FIELD)]
    places = np.stack(np.meshgrid(*ranges, indexing="ij"), axis=-1).squeeze(axis)

    def plane(image: Any) -> np.ndarray:
        return np.nan_to_num(values_at(image, places.reshape(-1, 3)).reshape(places.shape[:2]).T)

    brain = plane(mni_template())
    picture = colormaps["gray"](np.where(brain > 0, brain, 1))
    z = plane(result.thresholded)
    picture[z != 0] = colours.to_rgba(z[z != 0])
    ax.imshow(picture, origin="lower", interpolation="nearest")
    if 0 < (tested := plane(result.mask)).mean() < 1:
        ax.contour(tested, [0.5], colors=PALETTE[2], linewidths=0.5)
    ax.set_title(f"{'xyz'[axis]} = {round(level)}", fontsize="small", pad=0)
    ax.set_axis_off()
    if axis:
        ax.text(0.02, 0.9, "L", transform=ax.transAxes, fontsize="small")


def plot_group_map(result: GroupMap, title: str) -> Figure:
    """What survives correction, on the MNI template: three slices through each of the strongest clusters' peaks."""
    peaks = result.clusters.dropna(subset="size")[["x", "y", "z"]].to_numpy()[:_MAX_CLUSTERS]
    if not len(peaks):
        peaks = apply_affine(result.mask.affine, np.argwhere(result.mask.dataobj)).mean(axis=0, keepdims=True)
    highest = max(np.abs(result.thresholded.dataobj).max(), result.threshold + 1)
    colours = _z_colours(result.threshold, highest)
    figure = Canvas(figsize=(7.2, 0.4 + 2.2 * len(peaks)), layout="constrained")
    axes = figure.subplots(len(peaks), 3, squeeze=False, width_ratios=[1.2, 1, 0.83])
    for (row, axis), ax in np.ndenumerate(axes):
        _draw_slice(ax, result, axis, peaks[row, axis], colours)
    if result.n_clusters:
        figure.colorbar(colours, ax=axes, label="z", shrink=0.8 / len(peaks))
    figure.suptitle(
        literal(title if result.n_clusters else f"{title}: nothing survives"), fontsize="medium", wrap=True
    )
    return figure
