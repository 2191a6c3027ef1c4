"""Settings of the fMRI pipeline."""

from pydantic import Field

from gng_neuro.options import Options


class FmriSettings(Options):
    """Trial-wise fMRI responses."""

    enabled: bool = True
    """Analyse fMRI where the study has it."""
    fmriprep: str | None = None
    """Folder of fMRIPrep's output; by default derivatives/fmriprep in the study."""
    high_pass: float = Field(default=128.0, gt=0)
    """Drifts slower than this many seconds are removed."""
    smoothing: float = Field(default=6.0, ge=0)
    """Full width at half maximum of the smoothing kernel, in mm."""
