"""Simulated EEG whose theta bursts depend on the Pavlovian weight."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np
import pandas as pd
import pybv
from scipy.signal import lfilter

from gng_neuro.bids.layout import file_name
from gng_neuro.runtime.folder import Folder

CHANNELS = [
    "Fp1",
    "Fp2",
    "F7",
    "F3",
    "Fz",
    "F4",
    "F8",
    "FCz",
    "T7",
    "C3",
    "Cz",
    "C4",
    "T8",
    "P3",
    "Pz",
    "P4",
    "O1",
    "O2",
]
RATE = 100.0


@cache
def _positions() -> dict[str, np.ndarray]:
    return mne.channels.make_standard_montage("colin27_1005").get_positions()["ch_pos"]


def write_eeg(
    folder: Folder, labels: dict[str, str], trials: pd.DataFrame, effect: float, rng: np.random.Generator
) -> None:
    """Write a recording with background, blinks, and a burst after each cue that shrinks as ``w`` grows."""
    positions = _positions()
    places = np.array([positions[name] for name in CHANNELS])

    def spread(centre: np.ndarray, width: float) -> np.ndarray:
        return np.exp(-0.5 * (np.linalg.norm(places - centre, axis=1) / width) ** 2)

    n_samples = int((trials["outcome_onset"].max() + 5) * RATE)
    sources = lfilter([1.0], [1.0, -0.9], rng.laplace(size=(len(CHANNELS), n_samples)))
    data = 1.5 * np.array([spread(place, 0.04) for place in places]) @ sources + rng.normal(
        size=sources.shape
    )
    time = np.arange(int(0.6 * RATE)) / RATE
    sizes = (20 - 14 * effect * trials["w"].to_numpy()) * rng.lognormal(0, 0.15, len(trials))
    for onset, size in zip(trials["onset"], sizes, strict=True):
        burst = size * np.hanning(len(time)) * np.sin(2 * np.pi * (6 * time + rng.random()))
        data[:, round(onset * RATE) :][:, : len(time)] += np.outer(spread(positions["FCz"], 0.05), burst)
    for start in rng.integers(n_samples - 40, size=int(n_samples / RATE / 5)):
        data[:, start : start + 30] += np.outer(spread(positions["Fpz"], 0.05), 150 * np.hanning(30))

    name = file_name(labels, "eeg", "eeg")
    with TemporaryDirectory() as scratch:
        pybv.write_brainvision(
            data=data * 1e-6,
            sfreq=RATE,
            ch_names=CHANNELS,
            fname_base=Path(name).name,
            folder_out=scratch,
            fmt="binary_int16",
        )
        for file in Path(scratch).iterdir():
            folder.write(name + file.suffix, lambda path, file=file: path.write_bytes(file.read_bytes()))  # type: ignore[misc]
    metadata = {
        "SamplingFrequency": RATE,
        "EEGReference": "mastoids",
        "PowerLineFrequency": 50,
        "SoftwareFilters": "n/a",
    }
    folder.write_json(f"{name}.json", {"TaskName": labels["task"], **metadata})
    rows = "".join(f"{channel}\tEEG\tµV\tgood\n" for channel in CHANNELS)
    folder.write_text(file_name(labels, "eeg", "channels.tsv"), "name\ttype\tunits\tstatus\n" + rows)
