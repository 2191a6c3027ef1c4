"""The fMRI part of the group results."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from nilearn.datasets import load_mni152_template

from gng_neuro.bids.fmri_regions import load_regions
from gng_neuro.bids.folder import Folder
from gng_neuro.errors import InputError, listing
from gng_neuro.fmri.regions import Region, rasterise
from gng_neuro.fmri.responses import column_meanings
from gng_neuro.models.catalog import get_model
from gng_neuro.models.regressors import regressor_meanings
from gng_neuro.report.page import Block, Link, Section, Table
from gng_neuro.trials.schema import KEYS
from gng_neuro.viz.fmri import plot_regions
from gng_neuro.workflows.figures import save_figure
from gng_neuro.workflows.fmri_functional import STEP, functional_responses
from gng_neuro.workflows.fmri_methods import methods
from gng_neuro.workflows.fmri_model import model_based
from gng_neuro.workflows.fmri_participant import SEARCH_AREA
from gng_neuro.workflows.steps import retire
from gng_neuro.workflows.study import Contribution, Group

_RUN_COLUMNS = {
    "run": "The run.",
    "repetition_time": "Seconds between volumes.",
    "start_time": "When, within each volume, the slices count as acquired, in seconds.",
    "volumes": "Volumes in the run.",
    "censored": "Volumes left out of the model.",
    "mean_displacement": "Mean framewise displacement in mm.",
    "trials": "Trials in the run.",
    "estimated": "Trials that the design allows to be estimated.",
    "median_vif": "Their median variance inflation factor.",
}
_HIGH_MOTION, _FEW_TRIALS = 0.5, 0.9


def _on_template(regions: Mapping[str, Sequence[Region]], folder: Folder) -> list[Block]:
    """Draw each region; where it has a version per participant, by the share that holds each voxel."""
    if not regions:
        return []
    template = load_mni152_template(resolution=1).slicer[::2, ::2, ::2]
    shares = {
        name: np.mean([rasterise(one, template.shape, template.affine)[0] for one in versions], axis=0)
        for name, versions in regions.items()
    }
    volumes = pd.DataFrame(
        {"region": list(shares), "volume": [8 * np.sum(share) for share in shares.values()]}
    )
    meanings = {"region": "Name of the region.", "volume": "Its mean volume on a 2 mm grid, in cubic mm."}
    caption = (
        "The regions on the MNI template. Left is on the left; paler voxels belong to fewer participants."
    )
    figure = plot_regions(template.get_fdata(), template.affine, shares)
    return [save_figure(folder, "fmri_regions", figure, caption, volumes, meanings)]


def _run_table(summaries: dict[str, Any], meanings: dict[str, str], folder: Folder) -> list[Block]:
    pairs = [(summary["page"], row) for summary in summaries.values() for row in summary["runs"]]
    if not pairs:
        return []
    runs = pd.DataFrame([row for _, row in pairs])
    folder.write_table("group/fmri/runs.tsv", runs, meanings | _RUN_COLUMNS)
    marked = (runs["mean_displacement"] > _HIGH_MOTION) | (runs["estimated"] < _FEW_TRIALS * runs["trials"])
    shown = runs.assign(run=[Link(row["run"], page) for page, row in pairs]).drop(columns="start_time")
    caption = (
        f"Each run links to its quality page. Marked runs move by more than {_HIGH_MOTION:g} mm per volume, or "
        f"have estimates for less than {_FEW_TRIALS:.0%} of their trials; they are still analysed."
    )
    return [Table(shown.rename(columns=lambda name: name.replace("_", " ")), caption, marked=marked.tolist())]


def contribute(study: Group, everyone: dict[str, Any], folder: Folder) -> Contribution:
    """The responses of all participants, with functional regions, model-based maps and data quality."""
    settings, summaries = study.settings.fmri, {subject: one for subject, one in everyone.items() if one}
    unscanned = [f"sub-{subject}" for subject in everyone if subject not in summaries]
    notices = [f"There is no fMRI of {listing(unscanned)}."] if unscanned else []
    if not summaries:
        return Contribution(study.trials[KEYS], [], {}, notices=notices)
    names = next(iter(summaries.values()))["regions"]
    if taken := sorted(
        {*names} & {"theta", *regressor_meanings(get_model(study.settings.fit.regressors_from))}
    ):
        raise InputError(f"A region cannot be called '{taken[0]}', which names another column. Rename it.")
    table = pd.concat(
        folder.read_table(study.participants[subject].table_name("regions"), ("fmri_reason",))
        for subject in summaries
    )
    shared = {name: path for name, path in settings.masks.items() if "{subject}" not in path}
    drawn: dict[str, Sequence[Region]] = {
        name: [region]
        for name, region in load_regions(settings.model_copy(update={"masks": shared})).items()
        if name in shared or name not in settings.masks
    }
    notices += [notice for summary in summaries.values() for notice in summary["notices"]]
    maps, map_notices, failures = model_based(study, list(summaries), folder)

    blocks: list[Block] = []
    retire(study.out, STEP.format("*"), map(STEP.format, summaries if settings.functional else ()))
    if settings.functional:
        found = functional_responses(study, summaries, folder)
        if found.responses:
            table = table.merge(pd.concat(found.responses), how="left", on=KEYS, suffixes=("", "_functional"))
            table["fmri_reason"] = table.pop("fmri_reason_functional").fillna(table["fmri_reason"])
            names = [*found.regions, *names]
        drawn |= {name: list(region.masks.values()) for name, region in found.regions.items()}
        blocks.append(Table(found.summary, "Functional regions, each participant's drawn from the others."))
        notices, failures = notices + found.notices, failures + found.failures

    spaces, meanings = sorted({summary["space"] for summary in summaries.values()}), column_meanings(names)
    if len(spaces) > 1:
        notices.append(f"The fMRI images lie in different spaces: {listing(spaces)}. Set space to use one.")
    drawn = {name: versions for name, versions in drawn.items() if versions}
    blocks = [*_on_template(drawn, folder), *blocks, *_run_table(summaries, meanings, folder)]
    absent = set.intersection(*(set(summary["absent_events"]) for summary in summaries.values()))
    return Contribution(
        table[[*KEYS, *meanings]],
        [name for name in names if not name.endswith(SEARCH_AREA) and table[name].notna().any()],
        meanings,
        results=[maps],
        quality=[Section("fMRI quality", blocks)],
        methods=methods(settings, spaces, absent),
        notices=notices + map_notices,
        failures=failures,
    )
