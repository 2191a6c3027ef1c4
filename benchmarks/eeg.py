"""Theta beside a plain MNE script with the same steps, on 20 simulated minutes of a 129-channel net."""

from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.timing import check, fastest, in_fresh_process
from gng_neuro.eeg.theta import extract_theta


def simulated_net(onsets, sizes, seed=0):
    """HydroCel data at 250 Hz: bursts of `sizes` µV, blinks, a flat vertex, E40 flat and E90 noisy."""
    rng, montage = np.random.default_rng(seed), mne.channels.make_standard_montage("GSN-HydroCel-129")
    places, n = np.array(list(montage.get_positions()["ch_pos"].values())), int(250 * (max(onsets) + 4))
    centres = [places[5], (places[21] + places[8]) / 2, *places[rng.choice(128, 40, replace=False)]]
    patterns = np.exp(-0.5 * (np.linalg.norm(places[:, None] - centres, axis=2) / 0.045) ** 2)
    sources = np.r_[np.zeros((2, n)), lfilter([1.0], [1.0, -0.95], rng.laplace(size=(40, n)))]
    for onset, size in zip(onsets, sizes, strict=True):
        wave = np.sin(2 * np.pi * (6 * np.arange(150) / 250 + rng.random()))
        sources[0, round(onset * 250) :][:150] += size * np.hanning(150) * wave
    for start in rng.integers(n - 75, size=n // 1000):
        sources[1, start : start + 75] += 200 * np.hanning(75)
    data = patterns @ sources
    data -= data[128].copy()
    for channel in data[:128]:
        channel += rng.normal(size=n)
    data[39], data[89] = 0, rng.normal(0, 150, n)
    data *= 1e-6
    return mne.io.RawArray(data, mne.create_info(montage.ch_names, 250.0, "eeg"), verbose="error")


def plain(raw, onsets):
    """Theta at every channel by MNE's usual calls. It is told the bad channels, and fits an equally cheap ICA."""
    with mne.use_log_level("error"):
        raw = raw.copy().load_data().set_montage("GSN-HydroCel-129").filter(1.0, 40.0)
        raw.info["bads"] = ["E40", "E90"]
        ica = mne.preprocessing.ICA(20, rng=0, max_iter=60)
        ica.fit(raw, picks=raw.ch_names[:128], decim=max(1, raw.n_times // 16_000))
        ica.apply(raw, exclude=[np.abs(ica.score_sources(raw, "E22")).argmax()])
        raw.interpolate_bads().set_eeg_reference("average")
        events = np.c_[np.round(onsets * 250), np.zeros(len(onsets)), np.ones(len(onsets))].astype(int)
        epochs = mne.Epochs(raw, events, tmin=-1.304, tmax=1.152, baseline=None, preload=True)
        power = epochs.compute_tfr("morlet", np.arange(4.0, 9.0), n_cycles=4, decim=2)
    region = power.get_data(["E11", "E6", "Cz"]).mean(axis=1)
    window, baseline = (
        region[..., (power.times >= start) & (power.times <= stop)].mean(axis=2)
        for start, stop in [(0.175, 0.35), (-0.5, -0.2)]
    )
    return 10 * np.log10((window / baseline.mean(axis=0)).mean(axis=1))


def product(path, onsets):
    raw = mne.io.read_raw(path, verbose="error")
    return extract_theta(raw, pd.DataFrame({"onset": onsets})).trials["theta"].to_numpy()


if __name__ == "__main__":
    onsets = np.linspace(4, 1196, 160)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "simulated_raw.fif"
        simulated_net(onsets, np.random.default_rng(0).uniform(5, 30, 160)).save(path, verbose="error")
        ours, our_time = fastest(lambda: product(path, onsets), 2)
        theirs, their_time = fastest(lambda: plain(mne.io.read_raw(path, verbose="error"), onsets), 2)
        peak = in_fresh_process(product, path, onsets)[1]
    print(f"Pipeline {our_time:.2f} s; plain script {their_time:.2f} s; peak {peak:.0f} MB")
    check("EEG, correlation with the plain script", np.corrcoef(ours, theirs)[0, 1], at_least=0.999)
    check("EEG, speed ratio", their_time / our_time, at_least=2)
    check("EEG, peak memory over the recording's size", peak / (129 * 300_000 * 8 / 1e6), at_most=3)
