"""The trial-wise GLM of one run, summarised by region."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from nilearn.glm.first_level import compute_regressor, make_first_level_design_matrix, run_glm
from nilearn.image import smooth_img

from gng_neuro.fmri.regions import DEFAULT_REGIONS, sphere_mask
from gng_neuro.fmri.settings import FmriSettings

MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]


@dataclass(frozen=True, eq=False)
class BoldRun:
    """A preprocessed run. `start_time` is when, within each volume, the slices count as acquired."""

    image: Any
    mask: Any
    confounds: pd.DataFrame
    repetition_time: float
    start_time: float = 0.0


def response(onsets: np.ndarray, amplitudes: np.ndarray, frame_times: np.ndarray) -> np.ndarray:
    """Impulses convolved with SPM's canonical response, scaled so that a unit impulse peaks near 1."""
    events = np.array([onsets, np.zeros(len(onsets)), amplitudes])
    return compute_regressor(events, "spm", frame_times)[0][:, 0] * 50 / np.diff(frame_times)[0] / 0.2105


def extract_responses(
    run: BoldRun, trials: pd.DataFrame, settings: FmriSettings | None = None
) -> pd.DataFrame:
    """Add each trial's mean response per default region, in percent signal change, and ``fmri_reason``."""
    settings = settings or FmriSettings()
    times = run.start_time + run.repetition_time * np.arange(run.image.shape[3])
    usable = (trials["onset"] < times[-1] - 5).to_numpy()
    columns = [response(np.array([onset]), np.ones(1), times) for onset in trials["onset"][usable]]
    modulators = {
        "target_onset": trials["action"].map({"go": 1.0, "nogo": -1.0}),
        "outcome_onset": trials["outcome"],
    }
    for name in trials.columns.intersection(list(modulators)):
        known = trials[name].notna()
        for amplitudes in (np.ones(known.sum()), modulators[name][known].fillna(0).to_numpy()):
            columns.append(response(trials[name][known].to_numpy(), amplitudes, times))
    nuisance = make_first_level_design_matrix(
        times, high_pass=1 / settings.high_pass, add_regs=run.confounds[MOTION]
    )
    design = np.column_stack([*columns, nuisance])
    steady = ~run.confounds.filter(like="non_steady_state").any(axis=1).to_numpy()
    data, brain = (
        smooth_img(run.image, settings.smoothing or None).get_fdata(dtype=np.float32),
        run.mask.get_fdata() > 0,
    )
    result = trials.assign(**dict.fromkeys(DEFAULT_REGIONS, np.nan))
    for name in DEFAULT_REGIONS:
        series = data[sphere_mask(name, data.shape, run.image.affine) & brain].T[steady]
        if series.size:
            labels, fits = run_glm(100 * series / series.mean(axis=0), design[steady], noise_model="ar1")
            result.loc[usable, name] = np.hstack([fit.theta for fit in fits.values()]).sum(axis=1)[
                : usable.sum()
            ] / len(labels)
    return result.assign(fmri_reason=pd.Series("too close to the end of the scan", trials.index).mask(usable))
