"""What fMRI does with the model's regressors: their export, and maps of them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gng_neuro.bids.layout import file_name
from gng_neuro.fmri.contrasts import Contrast
from gng_neuro.fmri.export import EVENT_COLUMNS, events_table, three_columns
from gng_neuro.fmri.maps import VoxelMaps, add_maps, trial_sums
from gng_neuro.fmri.pipeline.fmriprep import RunFiles
from gng_neuro.fmri.pipeline.images import PERCENT, map_name, write_image
from gng_neuro.fmri.pipeline.inputs import dependencies, runs_of, trials_of
from gng_neuro.fmri.pipeline.maps import group_maps, wanted_contrasts
from gng_neuro.fmri.pipeline.runs import read_run
from gng_neuro.fmri.settings import bids_label
from gng_neuro.models.catalog import get_model
from gng_neuro.models.regressors import regressor_meanings
from gng_neuro.report.part import Part
from gng_neuro.runtime.folder import Folder
from gng_neuro.runtime.modality import Group, Participant
from gng_neuro.runtime.steps import step
from gng_neuro.trials.schema import COLUMNS, KEYS, LABELS


@dataclass(frozen=True, eq=False)
class _Job:
    """A participant with `regressors` to export, by event, and their share of the `contrasts`, by label."""

    person: Participant
    regressors: dict[str, list[str]]
    meanings: dict[str, str]
    contrasts: dict[str, Contrast]


def _export(
    trials: pd.DataFrame, regressors: dict[str, list[str]], meanings: dict[str, str], folder: Folder
) -> None:
    for _, rows in trials.dropna(subset="onset").groupby(LABELS):
        labels = rows[LABELS].iloc[0].to_dict()
        events = events_table(rows, regressors)
        folder.write_table(file_name(labels, "func", "events.tsv"), events, meanings | EVENT_COLUMNS)
        for event in events["trial_type"].unique():
            for name in [None, *regressors.get(event, [])]:
                label = bids_label(f"{name} at {event}") if name else event
                folder.write_text(
                    file_name(labels, "fsl", f"desc-{label}.txt"), three_columns(events, event, name)
                )


def _maps(job: _Job, runs: list[RunFiles]) -> dict[str, VoxelMaps]:
    """Each contrast's maps, summed over the runs."""
    trials = job.person.timed("func")
    sums: dict[str, VoxelMaps] = {}
    for files in runs:
        rows = trials_of(files, trials)
        wanted = {}
        for label, contrast in job.contrasts.items():
            keyed = contrast.weights[job.person.subject].set_index(KEYS)
            weights = keyed.reindex(pd.MultiIndex.from_frame(rows[KEYS]), fill_value=0.0).to_numpy().T
            if np.nan_to_num(weights).any():
                wanted[label] = (contrast.kind, weights)
        if wanted:
            for label, maps in trial_sums(read_run(files), rows, wanted, job.person.settings.fmri).items():
                sums[label] = add_maps(sums[label], maps) if label in sums else maps
    return sums


def _write_maps(job: _Job, runs: list[RunFiles], folder: Folder) -> dict[str, dict[str, str]]:
    """Write the participant's own effect of each contrast, and the voxels that the group test reads."""
    subject = job.person.subject
    labels = {"subject": subject, "task": job.person.task}
    written = {}
    for label, maps in _maps(job, runs).items():
        contrast = job.contrasts[label]
        is_slope = contrast.groups is not None
        effect = write_image(
            folder,
            map_name(labels, runs[0].space, f"contrast-{label}_stat-effect_desc-model_statmap"),
            maps.image(*contrast.own[subject]),
            Description=f"Slope of {contrast.title}, drift included." if is_slope else contrast.title,
            Units=f"{PERCENT}, per unit of the modulator" if is_slope else PERCENT,
        )
        voxels = effect.replace("desc-model_statmap.nii.gz", "desc-voxels_statmap.npy")
        folder.write(voxels, partial(np.save, arr=maps.values))
        written[label] = {"effect": effect, "voxels": voxels}
    return written


def _participant(job: _Job) -> dict[str, Any]:
    person = job.person
    runs = runs_of(person)

    def compute(folder: Folder) -> dict[str, Any]:
        _export(person.timed("func"), job.regressors, job.meanings, folder)
        return _write_maps(job, runs, folder)

    contrasts = {label: [one.title, one.weights, one.own] for label, one in job.contrasts.items()}
    depends_on = [*dependencies(person, runs), job.regressors, job.meanings, contrasts]
    return step(person.out, f"sub-{person.subject}_fmri-model", depends_on, compute)


def _jobs(study: Group, subjects: list[str], contrasts: dict[str, Contrast]) -> dict[str, _Job]:
    model = get_model(study.settings.fit.regressors_from)
    meanings = regressor_meanings(model)
    timed = [("outcome" if name in model.rule.at_outcome else "cue", name) for name in meanings]
    numeric = study.trials.select_dtypes(["number", "bool"])
    regressors: dict[str, list[str]] = {"cue": [], "outcome": []}
    for event, name in dict.fromkeys([*timed, *study.settings.fmri.modulators.values()]):
        if name in numeric:
            regressors[event].append(name)
    rows = dict(list(study.trials.groupby("subject")))
    jobs = {}
    for subject in subjects:
        own = {
            label: replace(one, weights={subject: one.weights[subject]}, own={subject: one.own[subject]})
            for label, one in contrasts.items()
            if subject in one.weights
        }
        person = replace(study.participants[subject], trials=rows[subject])
        jobs[subject] = _Job(person, regressors, COLUMNS | meanings, own)
    return jobs


def model_based(study: Group, summaries: dict[str, Any]) -> Part:
    """Export each run's regressors, and make the maps that the settings ask for."""
    scanned = {subject: summary for subject, summary in summaries.items() if summary}
    failures = []
    while True:
        contrasts, part = wanted_contrasts(study, scanned)
        done, failed = study.workers.map(
            "fMRI regressors", _participant, _jobs(study, list(scanned), contrasts)
        )
        failures += [f"sub-{subject}, fMRI regressors: {message}" for subject, message in failed.items()]
        if not (failed and contrasts):
            return part + Part(failures=failures) + group_maps(study, contrasts, done)
        # The others' maps hold slopes on the regressors of those who failed, so they are made again without them.
        scanned = {subject: summary for subject, summary in scanned.items() if subject in done}
