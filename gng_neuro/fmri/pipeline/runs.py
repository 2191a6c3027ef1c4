"""Opening the runs that were found in fMRIPrep's derivatives."""

from pathlib import Path

from gng_neuro.bids.layout import Layout
from gng_neuro.errors import InputError
from gng_neuro.fmri.pipeline.fmriprep import RunFiles, find_derivatives, find_runs, load_image, read_confounds
from gng_neuro.fmri.run import BoldRun
from gng_neuro.fmri.settings import FmriSettings
from gng_neuro.trials.labels import subject_label


def read_run(files: RunFiles) -> BoldRun:
    """Open a run with its own mask, confounds and timing. The volumes stay on disk."""
    return BoldRun(
        load_image(files.bold.require_content(), whole=False),
        load_image(files.mask.require_content()),
        read_confounds(files.confounds.require_content()),
        files.repetition_time,
        files.start_time,
        files.space,
    )


def read_runs(
    bids_dir: str | Path, subject: str, task: str, settings: FmriSettings | None = None
) -> dict[tuple[str, str], BoldRun]:
    """Open a participant's preprocessed runs in a BIDS study, by the ``session`` and ``run`` of the trial table.

    Parameters
    ----------
    bids_dir
        The root of the study.
    subject, task
        Their labels.
    settings
        They choose fMRIPrep's folder, the space and the resolution.

    Returns
    -------
    dict
        A `BoldRun` by session and run.
    """
    root = Path(bids_dir)
    settings = settings or FmriSettings()
    raw = Layout(root)
    derivatives = find_derivatives(root, settings)
    if derivatives is None:
        raise InputError(
            f"{root} has no derivatives/fmriprep. Name fMRIPrep's output in FmriSettings.fmriprep."
        )
    runs = find_runs(raw, Layout(derivatives, raw), subject_label(subject), task, settings)
    return {(files.bold.labels["session"], files.bold.labels["run"]): read_run(files) for files in runs}
