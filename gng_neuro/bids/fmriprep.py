"""Preprocessed runs in fMRIPrep's derivatives."""

import nibabel
import pandas as pd

from gng_neuro.bids.layout import BidsFile, Layout
from gng_neuro.errors import InputError
from gng_neuro.fmri.responses import BoldRun


def read_run(layout: Layout, file: BidsFile) -> BoldRun:
    """Open a run with its own mask, confounds and timing."""
    subject, run = file.labels["subject"], file.labels
    masks = layout.find(subject, "func", "mask", ".nii", ".nii.gz", space=file.entities["space"])
    tables = layout.find(subject, "func", "timeseries", ".tsv", desc="confounds")
    mask, table = (next((other for other in files if other.labels == run), None) for files in (masks, tables))
    metadata = layout.sidecar(file)
    if mask is None or table is None or "RepetitionTime" not in metadata:
        raise InputError(
            f"{file.path}: its mask, confounds or RepetitionTime is missing. Run fMRIPrep again."
        )
    return BoldRun(
        nibabel.load(file.require_content()),
        nibabel.load(mask.require_content()),
        pd.read_csv(table.require_content(), sep="\t"),
        metadata["RepetitionTime"],
        metadata.get("StartTime", 0.0),
    )
