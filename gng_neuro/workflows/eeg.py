"""The EEG part of `run`."""

from pathlib import Path
from typing import Any

import pandas as pd

from gng_neuro.bids.eeg import find_recordings, read_recording
from gng_neuro.bids.folder import Folder
from gng_neuro.bids.layout import Layout
from gng_neuro.errors import InputError
from gng_neuro.report.page import Section, Table
from gng_neuro.trials.schema import COLUMNS, KEYS, LABELS
from gng_neuro.workflows.settings import Settings
from gng_neuro.workflows.steps import code, step
from gng_neuro.workflows.study import Contribution, Group, Participant

NAME = "EEG"
MEANINGS = {
    "theta": "Midfrontal theta power, in dB against the pooled baseline.",
    "theta_reason": "Why theta is n/a.",
}


def present(root: Path, task: str, settings: Settings) -> bool:
    """Whether the study has EEG of this task to analyse."""
    layout = Layout(root)
    return settings.eeg.enabled and any(
        find_recordings(layout, subject, task) or layout.find(subject, "eeg", "events", ".tsv", task=task)
        for subject in layout.subjects
    )


def participant(person: Participant) -> dict[str, Any]:
    """Measure one participant's theta, unless that is already done. Return a JSON-able summary."""
    layout, trials = Layout(person.root), person.timed("eeg")
    files = find_recordings(layout, person.subject, person.task)
    if not files:
        raise InputError(
            f"{person.root / f'sub-{person.subject}'} has no EEG recording of the task. Add or download it."
        )

    def compute(folder: Folder) -> dict[str, Any]:
        from gng_neuro.eeg.theta import extract_theta

        results = []
        for file in files:
            rows = trials[(trials[LABELS] == pd.Series(file.labels)).all(axis=1)]
            results.append(
                extract_theta(
                    read_recording(layout, file), rows, person.settings.eeg, seed=person.settings.seed
                )
            )
        table = pd.concat(result.trials for result in results)[[*KEYS, *MEANINGS]]
        folder.write_table(person.table_name("theta"), table, COLUMNS | MEANINGS)
        return {"quality": [{"subject": person.subject, **result.quality} for result in results]}

    inputs = sorted(path for file in files for path in file.path.parent.iterdir())
    depends_on = [inputs, trials, person.settings.eeg, person.settings.seed, code("eeg/*.py", "*/eeg.py")]
    return step(person.out, f"sub-{person.subject}_eeg", depends_on, compute)


def group(study: Group, summaries: dict[str, Any], folder: Folder) -> Contribution:
    """Gather the participants' theta."""
    table = pd.concat(folder.read_table(person.table_name("theta")) for person in study.participants.values())
    quality = pd.DataFrame([row for summary in summaries.values() for row in summary["quality"]])
    return Contribution(table, ["theta"], MEANINGS, quality=[Section("EEG quality", [Table(quality)])])
