"""From a continuous recording to one theta value per trial."""

from dataclasses import dataclass

import mne
import numpy as np
import pandas as pd

from gng_neuro.eeg.settings import EegSettings
from gng_neuro.errors import InputError


@dataclass(frozen=True, eq=False)
class ThetaResult:
    """`trials` with ``theta`` and ``theta_reason``, and what was done to the recording."""

    trials: pd.DataFrame
    quality: dict[str, object]


def _outliers(values: np.ndarray, limit: float) -> np.ndarray:
    centre = np.median(values)
    return values - centre > limit * 1.4826 * np.median(np.abs(values - centre))


def _clean(raw: mne.io.BaseRaw, settings: EegSettings, seed: int) -> tuple[mne.io.BaseRaw, dict[str, object]]:
    raw = raw.copy().load_data()
    raw.set_channel_types({name: "eog" for name in raw.ch_names if "EOG" in name.upper()})
    raw.pick(["eeg", "eog"]).filter(1.0, None, picks="all")
    if raw.get_montage() is None:
        raw.set_montage("colin27_1005", match_case=False)
    names = np.array(raw.copy().pick("eeg").ch_names)
    spread = np.median(np.abs(raw.get_data(names)), axis=1)
    bad = names[(spread < 1e-9) | (spread > 5 * np.median(spread))].tolist()
    raw.info["bads"] = bad = sorted({*raw.info["bads"], *bad})
    removed = []
    if settings.blinks == "ica":
        ica = mne.preprocessing.ICA(min(15, len(names) - len(bad) - 1), rng=seed)
        ica.fit(raw, decim=max(1, raw.n_times // 20_000))
        frontal = [name for name in names if name.lower().startswith("fp")]
        scores = ica.find_bads_eog(raw, None if "eog" in raw else frontal)[1]
        removed = np.flatnonzero(np.abs(np.atleast_2d(scores)).max(axis=0) > 0.6).tolist()
        ica.apply(raw, exclude=removed)
    raw.pick("eeg").interpolate_bads().set_eeg_reference("average")
    return raw, {"interpolated": ", ".join(bad), "components_removed": len(removed)}


def _region(raw: mne.io.BaseRaw, wanted: list[str]) -> list[str]:
    standard = mne.create_info(wanted, 1.0, "eeg").set_montage("colin27_1005", match_case=False)
    here = np.array([channel["loc"][:3] for channel in raw.info["chs"]])
    by_name = {name.lower(): name for name in raw.ch_names}
    closest = [raw.ch_names[np.linalg.norm(here - ch["loc"][:3], axis=1).argmin()] for ch in standard["chs"]]
    return list(
        dict.fromkeys(by_name.get(name.lower(), near) for name, near in zip(wanted, closest, strict=True))
    )


def extract_theta(
    raw: mne.io.BaseRaw, trials: pd.DataFrame, settings: EegSettings | None = None, *, seed: int = 0
) -> ThetaResult:
    """Clean a recording and measure theta power after each ``onset``, in seconds from its first sample."""
    settings = settings or EegSettings()
    with mne.use_log_level("error"):
        raw, quality = _clean(raw, settings, seed)
    rate, region = raw.info["sfreq"], _region(raw, settings.channels)
    pad = 5 * settings.cycles / (2 * np.pi * settings.band[0])
    offsets = np.arange(
        round((settings.baseline[0] - pad) * rate), round((settings.window[1] + pad) * rate) + 1
    )
    samples = np.round(trials["onset"].to_numpy() * rate)
    inside = (samples + offsets[0] >= 0) & (samples + offsets[-1] < raw.n_times)
    if not inside.any():
        raise InputError(
            "No trial lies inside the recording. Check that onsets are in seconds from its start."
        )
    epochs = raw.get_data(region)[:, samples[inside].astype(int)[:, None] + offsets].swapaxes(0, 1)
    amplitude = np.ptp(epochs, axis=2).max(axis=1)
    good = ~(_outliers(np.log(amplitude), 5.0) & (amplitude > 150e-6))
    frequencies = np.linspace(*settings.band, 5)
    power = mne.time_frequency.tfr_array_morlet(
        epochs[good], rate, frequencies, settings.cycles, output="power"
    )
    window, baseline = (
        power[..., (offsets >= start * rate) & (offsets <= stop * rate)].mean(axis=(1, 3))
        for start, stop in (settings.window, settings.baseline)
    )
    theta, reason = (
        np.full(len(trials), np.nan),
        np.where(inside, "amplitude", "outside the recording").astype(object),
    )
    kept = np.flatnonzero(inside)[good]
    theta[kept], reason[kept] = 10 * np.log10((window / baseline.mean(axis=0)).mean(axis=1)), None
    quality |= {"region": ", ".join(region), "trials_lost": len(trials) - len(kept)}
    return ThetaResult(trials.assign(theta=theta, theta_reason=reason), quality)
