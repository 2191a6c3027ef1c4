"""The fMRI part of `run`."""

from pathlib import Path
from typing import Any

import pandas as pd

from gng_neuro.bids.folder import Folder
from gng_neuro.bids.layout import Layout
from gng_neuro.errors import InputError
from gng_neuro.trials.schema import COLUMNS, KEYS, LABELS
from gng_neuro.workflows.settings import Settings
from gng_neuro.workflows.steps import code, step
from gng_neuro.workflows.study import Contribution, Group, Participant

NAME = "fMRI"
REGIONS = ["ifg", "vmpfc", "ventral_striatum"]
MEANINGS = dict.fromkeys(REGIONS, "Mean response of the region to the cue, in percent signal change.")
MEANINGS["fmri_reason"] = "Why the responses are n/a."


def _derivatives(root: Path, settings: Settings) -> Path:
    return Path(settings.fmri.fmriprep) if settings.fmri.fmriprep else root / "derivatives" / "fmriprep"


def present(root: Path, task: str, settings: Settings) -> bool:
    """Whether the study has preprocessed fMRI to analyse."""
    return settings.fmri.enabled and bool(settings.fmri.fmriprep or _derivatives(root, settings).is_dir())


def participant(person: Participant) -> dict[str, Any]:
    """Estimate one participant's responses, unless that is already done. Return a JSON-able summary."""
    layout, trials = Layout(_derivatives(person.root, person.settings)), person.timed("func")
    files = layout.find(person.subject, "func", "bold", ".nii", ".nii.gz", task=person.task, desc="preproc")
    files = [file for file in files if file.entities.get("space", "").startswith("MNI")]
    if not files:
        raise InputError(
            f"{layout.root} has no preprocessed BOLD in MNI space for sub-{person.subject}. Run fMRIPrep."
        )

    def compute(folder: Folder) -> dict[str, Any]:
        from gng_neuro.bids.fmriprep import read_run
        from gng_neuro.fmri.responses import extract_responses

        tables = []
        for file in files:
            rows = trials[(trials[LABELS] == pd.Series(file.labels)).all(axis=1)]
            tables.append(extract_responses(read_run(layout, file), rows, person.settings.fmri))
        folder.write_table(
            person.table_name("regions"), pd.concat(tables)[[*KEYS, *MEANINGS]], COLUMNS | MEANINGS
        )
        return {}

    inputs = sorted(path for file in files for path in file.path.parent.iterdir())
    depends_on = [inputs, trials, person.settings.fmri, code("fmri/*.py", "*/fmri*.py")]
    return step(person.out, f"sub-{person.subject}_fmri", depends_on, compute)


def group(study: Group, summaries: dict[str, Any], folder: Folder) -> Contribution:
    """Gather the participants' responses."""
    table = pd.concat(
        folder.read_table(person.table_name("regions")) for person in study.participants.values()
    )
    return Contribution(table, REGIONS, MEANINGS)
