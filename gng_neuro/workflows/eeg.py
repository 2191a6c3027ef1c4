"""The EEG part of `run`. MNE and matplotlib are imported only when there is work to do."""

from pathlib import Path
from typing import Any

from gng_neuro.bids.eeg import find_recordings, input_files
from gng_neuro.bids.folder import Folder
from gng_neuro.bids.layout import Layout
from gng_neuro.errors import InputError
from gng_neuro.workflows.settings import Settings
from gng_neuro.workflows.steps import code, step
from gng_neuro.workflows.study import Contribution, Group, Participant

NAME = "EEG"
_CODE = (
    "eeg/*.py",
    "*/eeg.py",
    "workflows/eeg_participant.py",
    "workflows/figures.py",
    "bids/layout.py",
    "trials/files.py",
    "trials/schema.py",
    "viz/style.py",
    "report/page.*",
)


def present(root: Path, task: str, settings: Settings) -> bool:
    """Whether the study has EEG of this task to analyse."""
    layout = Layout(root)
    return settings.eeg.enabled and any(
        find_recordings(layout, subject, task) or layout.find(subject, "eeg", "events", ".tsv", task=task)
        for subject in layout.subjects
    )


def participant(person: Participant) -> dict[str, Any]:
    """Measure one participant's theta, unless that is already done. Return a JSON-able summary."""
    layout = Layout(person.root)
    files = find_recordings(layout, person.subject, person.task)
    if not files:
        raise InputError(
            f"{person.root / f'sub-{person.subject}'} has no EEG recording of the task in BrainVision, EDF, "
            "BDF or EEGLAB format. Add or download it."
        )

    def compute(folder: Folder) -> dict[str, Any]:
        from gng_neuro.workflows.eeg_participant import measure

        return measure(person, layout, files, folder)

    inputs = [path for file in files for path in input_files(layout, file)]
    settings = person.settings.eeg.model_dump(mode="json", exclude={"map_regressors"})
    depends_on = [inputs, person.trials, person.timed("eeg"), settings, person.settings.seed, code(*_CODE)]
    return step(person.out, f"sub-{person.subject}_eeg", depends_on, compute)


def group(study: Group, summaries: dict[str, Any], folder: Folder) -> Contribution:
    """Gather the participants' theta, map its slopes, and compare their quality."""
    from gng_neuro.workflows.eeg_group import gather

    return gather(study, summaries, folder)
