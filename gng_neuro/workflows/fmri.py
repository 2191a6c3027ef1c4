"""The fMRI part of `run`. The libraries that do the work are imported only when a step has to run."""

import logging
from pathlib import Path
from typing import Any

from gng_neuro.bids.fmriprep import find_derivatives
from gng_neuro.bids.folder import Folder
from gng_neuro.workflows.fmri_inputs import dependencies, runs_of
from gng_neuro.workflows.settings import Settings
from gng_neuro.workflows.steps import step
from gng_neuro.workflows.study import Contribution, Group, Participant

logger = logging.getLogger(__name__)

NAME = "fMRI"


def _holds(root: Path, task: str, ending: str) -> bool:
    patterns = [f"sub-*/{session}func/*_task-{task}_{ending}" for session in ("", "ses-*/")]
    return any(next(root.glob(pattern), None) for pattern in patterns)


def present(root: Path, task: str, settings: Settings) -> bool:
    """Whether the study has fMRIPrep's output for this task. Warn of BOLD that has not been preprocessed."""
    if not settings.fmri.enabled:
        return False
    derivatives, scanned = find_derivatives(root, settings.fmri), _holds(root, task, "*bold.nii*")
    if derivatives is None:
        if scanned:
            logger.warning(
                "%s has BOLD images but no derivatives/fmriprep, so fMRI is left out. "
                "Run fMRIPrep, and name its output with --fmriprep.",
                root,
            )
        return False
    return scanned or bool(settings.fmri.fmriprep) or _holds(derivatives, task, "*")


def participant(person: Participant) -> dict[str, Any]:
    """Estimate one participant's responses, unless that is already done. Return a JSON-able summary."""
    runs = runs_of(person)

    def compute(folder: Folder) -> dict[str, Any]:
        from gng_neuro.workflows.fmri_participant import analyse

        return analyse(person, runs, folder) if runs else {}

    return step(person.out, f"sub-{person.subject}_fmri", dependencies(person, runs), compute)


def group(study: Group, summaries: dict[str, Any], folder: Folder) -> Contribution:
    """Gather the responses, and do what needs the regressors or the other participants."""
    from gng_neuro.workflows.fmri_group import contribute

    return contribute(study, summaries, folder)
