"""One participant's trial-wise responses, images and quality page."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import nibabel
import pandas as pd

from gng_neuro.fmri.design import EVENTS, timed_events
from gng_neuro.fmri.figures import plot_regions, plot_run
from gng_neuro.fmri.functional import CONTRASTS, localiser
from gng_neuro.fmri.maps import Slope, combine_runs, modulator_maps
from gng_neuro.fmri.pipeline.fmriprep import RunFiles
from gng_neuro.fmri.pipeline.images import PERCENT, map_name, write_image
from gng_neuro.fmri.pipeline.inputs import trials_of
from gng_neuro.fmri.pipeline.regions import load_regions
from gng_neuro.fmri.pipeline.runs import read_run
from gng_neuro.fmri.quality import RUN_COLUMNS, WELL_COVERED, run_quality, sample_of_brain
from gng_neuro.fmri.regions import Region
from gng_neuro.fmri.responses import REASONS, RunEstimates, column_meanings, estimate_run, without_estimates
from gng_neuro.fmri.run import BoldRun, UnusableRun
from gng_neuro.fmri.signal import effect_maps
from gng_neuro.report.part import Block, Chart, Part, Section, Table
from gng_neuro.runtime.folder import Folder
from gng_neuro.runtime.modality import Participant
from gng_neuro.runtime.publishing import publish
from gng_neuro.trials.schema import COLUMNS, KEYS

SEARCH_AREA = "_search_area"
_NO_IMAGE = "the run has no preprocessed BOLD"
#: Event -> the description in the name of its trial images.
_TRIAL_IMAGES = {"cue": "trials", "outcome": "outcomeTrials"}
#: A reason that costs a participant this share of their trials gets a notice.
_MANY_TRIALS = 0.1
_TIMING_NOTICES = {
    "SliceTiming": "Some fMRI runs give no StartTime, so the middle of their SliceTiming was used.",
    "assumed": "Some fMRI runs give neither StartTime nor SliceTiming, so their slices count as acquired at the "
    "middle of each volume's acquisition. If they were corrected to another time, set fmri.start_time.",
}

#: Called with each run: its files, its images, its trials, and their estimates unless it could not be modelled.
Inspector = Callable[[RunFiles, BoldRun, pd.DataFrame, RunEstimates | None], None]


def estimate_runs(
    person: Participant, runs: list[RunFiles], regions: Mapping[str, Region], inspect: Inspector | None = None
) -> pd.DataFrame:
    """The keys of all of a participant's trials, with their estimates or the reason for having none."""
    trials = person.timed("func")
    settings = person.settings.fmri
    table = without_estimates(trials, list(regions), _NO_IMAGE)
    reasons = [REASONS[event] for event in timed_events(trials)]
    for files in runs:
        if len(rows := trials_of(files, trials)):
            run = read_run(files)
            try:
                estimates = estimate_run(
                    run, rows, regions, settings, settings.trial_images or sample_of_brain(run)
                )
            except UnusableRun as reason:
                table.loc[rows.index, reasons] = str(reason)
                if inspect:
                    inspect(files, run, rows, None)
                continue
            table.loc[rows.index, reasons] = "the outcome has no onset"  # stands only if none of the run has
            table.loc[rows.index, estimates.table.columns] = estimates.table
            if inspect:
                inspect(files, run, rows, estimates)
    return trials[KEYS].join(table)


def _write_localisers(
    person: Participant, runs: list[RunFiles], folder: Folder
) -> tuple[dict[str, str], list[str]]:
    """Write the maps that define functional regions. Return the files by label, and notices of what was left out."""
    trials = person.timed("func")
    notices = []
    slopes: dict[str, list[Slope]] = defaultdict(list)
    for files in runs:
        if len(rows := trials_of(files, trials)):
            try:
                found, reasons = modulator_maps(read_run(files), rows, localiser(rows), person.settings.fmri)
            except UnusableRun as reason:
                notices.append(f"{files.title} is left out of the localiser: {reason}.")
                continue
            notices += [f"{files.title} gives no map of {label}: {why}." for label, why in reasons.items()]
            for label, slope in found.items():
                slopes[label].append(slope)
    labels = {"subject": person.subject, "task": person.task}
    names = {
        label: write_image(
            folder,
            map_name(labels, runs[0].space, f"contrast-{label}_stat-effect_desc-localiser_statmap"),
            combine_runs(parts),
            Description=f"Slope of {label}: the mean of {len(parts)} run(s), weighted by precision.",
            Units=f"{PERCENT}, per unit of the modulator",
        )
        for label, parts in slopes.items()
    }
    return names, notices


class _Record:
    """Collects, run by run, the quality page and the summary, and writes the trial images."""

    def __init__(self, person: Participant, folder: Folder) -> None:
        self.settings = person.settings.fmri
        self.folder = folder
        self.rows: list[dict[str, Any]] = []
        self.sections: list[Section] = []
        self.notices: list[str] = []
        self.estimated: dict[str, list[int]] = {event: [] for event in REASONS}

    def add(
        self, files: RunFiles, run: BoldRun, trials: pd.DataFrame, estimates: RunEstimates | None
    ) -> None:
        """Record a run. One without `estimates` still gets its row, whose motion may say why."""
        quality = run_quality(run, trials, estimates, self.settings)
        self.rows.append({"run": files.title} | quality.measures)
        measures = pd.DataFrame([quality.measures]).filter(list(RUN_COLUMNS))
        table = Table(measures)
        if estimates is None:
            self.sections.append(Section(files.title, [table]))
            return
        self._note(files, trials, estimates)

        caption = (
            "The carpet shows voxels from the bottom of the brain to the top, in SDs around their trend. Grey bands "
            "and crosses mark censored volumes and trials without an estimate. The mean response is the regions' "
            "signal around the cue, without motion and drifts, and holds the neighbouring events too. Dashed lines "
            "are the model's fit: a shift between the two suggests wrong timing."
        )
        blocks: list[Block] = [table, Chart(None, plot_run(estimates, quality), caption, dpi=100)]
        if estimates.members:
            figure = plot_regions(estimates.voxels.mean, run.image.affine, estimates.members)
            blocks.append(
                Chart(None, figure, "The voxels used, on the mean image. Left is on the left.", dpi=100)
            )
            blocks.append(Table(estimates.regions.reset_index(names="region")))
        self.sections.append(Section(files.title, blocks))

        for event, design in estimates.designs.items():
            self.estimated[event] += trials.index[pd.isna(design.reasons)].tolist()
            if self.settings.trial_images:
                volumes, _ = effect_maps(estimates.voxels, design, run.image.affine, self.settings)
                write_image(
                    self.folder,
                    map_name(
                        files.bold.labels, files.space, f"stat-effect_desc-{_TRIAL_IMAGES[event]}_statmap"
                    ),
                    nibabel.Nifti1Image(volumes, run.image.affine),
                    Description=f"Peak response to each {event}, one per entry of Trials; NaN without an estimate.",
                    Units=PERCENT,
                    Trials=trials["trial"].tolist(),
                )

    def _note(self, files: RunFiles, trials: pd.DataFrame, estimates: RunEstimates) -> None:
        if files.timing_source in _TIMING_NOTICES:
            self.notices.append(_TIMING_NOTICES[files.timing_source])
        for event in _absent_events(trials):
            self.notices.append(
                f"Some fMRI runs record no {event} times, so their models have no {event} regressors, and the "
                f"cue estimates include responses to the {event}. Name the times with --column {EVENTS[event]}=NAME."
            )
        for name, share in estimates.regions["coverage"].items():
            if self.settings.min_coverage <= share < WELL_COVERED and not str(name).endswith(SEARCH_AREA):
                self.notices.append(
                    f"In some fMRI runs, less than {WELL_COVERED:.0%} of {name} has a signal."
                )


def _absent_events(trials: pd.DataFrame) -> list[str]:
    times = trials.reindex(columns=list(EVENTS.values()))
    return [event for event in ("target", "outcome") if times[EVENTS[event]].isna().all()]


def analyse(person: Participant, runs: list[RunFiles], folder: Folder) -> dict[str, Any]:
    """Write a participant's responses and quality page, and any localiser maps. Return the summary."""
    settings = person.settings.fmri
    record = _Record(person, folder)
    trials = person.timed("func")
    # A functional region takes its name only once it is drawn, at the group level.
    regions = {
        name + SEARCH_AREA if settings.functional and name in CONTRASTS else name: region
        for name, region in load_regions(settings, person.subject).items()
    }
    table = estimate_runs(person, runs, regions, record.add)
    folder.write_table(person.table_name("regions"), table, COLUMNS | column_meanings(list(regions)))

    notices = record.notices
    notices += [f"{files.title} has no trials." for files in runs if trials_of(files, trials).empty]
    if settings.regions == "atlas" and runs[0].space != "MNI152NLin6Asym":
        notices.append(
            f"The Harvard-Oxford atlas is drawn in MNI152NLin6Asym, and was used on {runs[0].space}."
        )
    localisers: dict[str, str] = {}
    if settings.functional:
        localisers, left_out = _write_localisers(person, runs, folder)
        notices += left_out

    lost = pd.DataFrame(
        [
            (event, reason, count)
            for event in timed_events(trials)
            for reason, count in table[REASONS[event]].value_counts().items()
        ],
        columns=["event", "reason", "trials"],
    )
    many = lost[lost["trials"] > _MANY_TRIALS * len(table)].drop_duplicates("reason")
    notices += [
        f"sub-{person.subject}: {count} of {len(table)} trials lack an fMRI response to the {event}, because {reason}."
        for event, reason, count in many.itertuples(index=False)
    ]
    sections = [*record.sections, Section("Trials without a response", [Table(lost)] if len(lost) else [])]
    page = f"sub-{person.subject}/sub-{person.subject}_task-{person.task}_fmri.html"
    publish(folder, f"fMRI quality: sub-{person.subject}", Part(sections, notices=notices), page=page)
    return {
        "page": page,
        "space": runs[0].space,
        "regions": list(regions),
        "runs": record.rows,
        "estimated": {
            event: trials.loc[rows, KEYS].to_numpy().tolist() for event, rows in record.estimated.items()
        },
        "absent_events": _absent_events(trials),
        "localisers": localisers,
        "notices": notices,
    }
