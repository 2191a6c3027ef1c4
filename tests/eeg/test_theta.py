import mne
import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import gng_neuro as gng


def test_bursts_planted_in_a_real_recording_come_back(data):
    raw = mne.io.read_raw_eeglab(data / "eeg/eeglab-sample/eeglab_data.set", preload=True, verbose="error")
    onsets = raw.annotations.onset[raw.annotations.description == "square"]
    rng = np.random.default_rng(0)
    sizes = rng.uniform(10e-6, 70e-6, len(onsets))
    places = np.array([channel["loc"][:3] for channel in raw.info["chs"]])
    centre = places[[raw.ch_names.index("Fz"), raw.ch_names.index("Cz")]].mean(axis=0)
    pattern = np.exp(-0.5 * (np.linalg.norm(places - centre, axis=1) / 0.05) ** 2)
    time = np.arange(77) / 128
    for onset, size in zip(onsets, sizes, strict=True):
        burst = size * np.hanning(77) * np.sin(2 * np.pi * (6 * time + rng.random()))
        raw._data[:, round(onset * 128) :][:, :77] += np.outer(pattern / pattern.max(), burst)
    theta = gng.extract_theta(raw, pd.DataFrame({"onset": onsets})).trials["theta"]
    assert theta.notna().sum() >= 72
    assert spearmanr(theta, sizes, nan_policy="omit").statistic > 0.85
