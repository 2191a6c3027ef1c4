"""Nuisance regressors and censored volumes, from fMRIPrep's confounds table."""

import re

import numpy as np
import pandas as pd

from gng_neuro.errors import InputError, listing
from gng_neuro.fmri.run import BoldRun
from gng_neuro.fmri.settings import FmriSettings

MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
# The names that fMRIPrep used before 1.2.
_OLD_NAMES = dict(zip(["X", "Y", "Z", "RotX", "RotY", "RotZ"], MOTION, strict=True))
_NON_STEADY = "^(?:non_steady_state_outlier|NonSteadyStateOutlier)"


def _numbers(run: BoldRun, table: pd.DataFrame) -> pd.DataFrame:
    values = table.apply(pd.to_numeric, errors="coerce").astype(float).replace([np.inf, -np.inf], np.nan)
    values = values.fillna(values.iloc[:2].bfill())  # differences between volumes start at the second
    if len(faults := np.argwhere(values.isna().to_numpy()[1:])):
        row, column = faults[0]
        raise InputError(
            f"{run.name}: its confounds table has no number in row {row + 2} of '{table.columns[column]}'. "
            "Only the first row may be n/a. Restore the table that fMRIPrep wrote."
        )
    return values


def _columns(run: BoldRun, names: list[str]) -> pd.DataFrame:
    table = run.confounds.rename(columns=_OLD_NAMES).reset_index(drop=True)
    if missing := [name for name in names if name not in table]:
        raise InputError(
            f"{run.name}: its confounds table lacks {listing(missing)}. Give the table that fMRIPrep wrote."
        )
    return _numbers(run, table[names])


def head_motion(run: BoldRun) -> np.ndarray:
    """Framewise displacement in mm, from the table, or else by fMRIPrep's formula.

    That is the summed change of the six parameters, with rotations on a sphere of 50 mm.
    """
    if "framewise_displacement" in run.confounds:
        return np.r_[0, _columns(run, ["framewise_displacement"]).iloc[1:, 0]]
    steps = _columns(run, MOTION).diff().fillna(0).abs().to_numpy()
    return steps @ np.repeat([1.0, 50.0], 3)


def _strategy(run: BoldRun, name: str) -> tuple[pd.DataFrame, np.ndarray | None]:
    from nilearn.interfaces.fmriprep import load_confounds_strategy

    if run.image.get_filename() is None:
        raise InputError(
            f"The confounds '{name}' are read from beside the image. Load the image from its file."
        )
    try:
        # nilearn uses the name only to find the table, and knows no uncompressed images.
        table, kept = load_confounds_strategy(re.sub(r"\.nii$", ".nii.gz", run.name), name, demean=False)
    except (ValueError, KeyError) as error:
        raise InputError(
            f"{run.name}: nilearn cannot build the confounds '{name}': {str(error)[:200]} "
            'Set confounds = "motion", or run a current fMRIPrep.'
        ) from None
    # The design has its own cosines, at the cut-off of the settings.
    return _numbers(run, table.loc[:, ~table.columns.str.startswith("cosine")]), kept


def select_confounds(run: BoldRun, settings: FmriSettings) -> tuple[pd.DataFrame, np.ndarray]:
    """The nuisance regressors, and whether each volume is kept."""
    flags = _numbers(run, run.confounds.filter(regex=_NON_STEADY).reset_index(drop=True))
    kept = ~flags.to_numpy().any(axis=1)
    if settings.max_displacement:
        kept &= head_motion(run) <= settings.max_displacement
    if settings.confounds == "motion":
        return _columns(run, MOTION), kept
    table, samples = _strategy(run, settings.confounds)
    return table, kept if samples is None else kept & np.isin(np.arange(len(kept)), samples)
