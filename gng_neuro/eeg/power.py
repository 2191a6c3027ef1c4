"""Morlet power, computed only at the times that are used."""

from dataclasses import dataclass

import mne
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gng_neuro.eeg.settings import EegMeasure

_MAP_STEP = 0.04
_N_MAP_FREQUENCIES = 14
#: MNE's wavelets reach this many standard deviations to each side.
WAVELET_REACH = 5.0
#: Beyond this many, a wavelet's amplitude is about 1% of its peak, so artefacts there do no harm.
ARTEFACT_REACH = 3.0


def band_frequencies(measure: EegMeasure) -> np.ndarray:
    """The band, in steps of at most 1 Hz; empty for an amplitude."""
    if measure.band is None:
        return np.array([])
    low, high = measure.band
    return np.linspace(low, high, int(np.ceil(high - low)) + 1)


def _deviations(measure: EegMeasure) -> np.ndarray:
    """The standard deviation in seconds of each wavelet of the band."""
    return measure.cycles / (2 * np.pi * band_frequencies(measure))


def span(measure: EegMeasure, reach: float) -> tuple[float, float]:
    """Seconds from baseline to window, widened by `reach` standard deviations of the longest wavelet, if any."""
    pad = reach * _deviations(measure).max(initial=0.0)
    return measure.baseline[0] - pad, measure.window[1] + pad


def within(times: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Which times lie between the limits, both included."""
    return (times >= limits[0] - 1e-9) & (times <= limits[1] + 1e-9)


def map_axes(measure: EegMeasure) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies and times of the maps, if any. The last time keeps 2.8 standard deviations from the edge."""
    if measure.band is None:
        return np.array([]), np.array([])
    low, high = measure.band
    frequencies = np.geomspace(min(low, max(3.0, 0.75 * low)), max(20.0, high), _N_MAP_FREQUENCIES)
    return frequencies, np.arange(measure.baseline[0], span(measure, WAVELET_REACH - 2.8)[1], _MAP_STEP)


@dataclass(frozen=True, eq=False)
class Wavelets:
    """MNE's Morlet wavelets, placed at chosen samples of an epoch.

    Attributes
    ----------
    kernel
        Shape (samples, frequencies, points), scaled so that a sinusoid's power is its squared amplitude.
    """

    kernel: np.ndarray

    @classmethod
    def at(
        cls, points: np.ndarray, times: np.ndarray, frequencies: np.ndarray, cycles: np.ndarray
    ) -> Wavelets:
        """Centre a wavelet of each frequency on each of the sample numbers `points`."""
        rate = (len(times) - 1) / (times[-1] - times[0])
        kernel = np.zeros((len(times), len(frequencies), len(points)), complex)
        for index, wavelet in enumerate(mne.time_frequency.morlet(rate, frequencies, cycles, zero_mean=True)):
            lag = points - np.arange(len(times))[:, None] + len(wavelet) // 2
            inside = (lag >= 0) & (lag < len(wavelet))
            kernel[:, index][inside] = 2 * wavelet[lag[inside]] / np.abs(wavelet).sum()
        return cls(kernel)

    def power(self, data: np.ndarray, part: str) -> np.ndarray:
        """From data of shape (channels, trials, samples), power of shape (channels, trials, frequencies, points).

        With ``z`` a trial's coefficient and ``m`` the mean over trials, total power is ``|z|²``, the
        non-phase-locked part is ``|z - m|²``, and the phase-locked part is their difference. Its mean over
        trials is ``|m|²``, the power of the evoked response.
        """
        real = np.tensordot(data, self.kernel.real.astype(data.dtype), 1)
        imaginary = np.tensordot(data, self.kernel.imag.astype(data.dtype), 1)
        total = real**2 + imaginary**2
        if part == "total":
            return total
        real -= real.mean(axis=1, keepdims=True)
        imaginary -= imaginary.mean(axis=1, keepdims=True)
        induced = real**2 + imaginary**2
        return induced if part == "non_phase_locked" else total - induced


def _band_value(power: np.ndarray, n_window: int, in_db: bool) -> np.ndarray:
    """Values of shape (channels, trials), from power whose last `n_window` points are the window.

    The points before them are the baseline.
    """
    if not in_db:
        return power[..., -n_window:].mean(axis=(2, 3))
    relative = (power / power[..., :-n_window].mean(axis=(1, 3), keepdims=True)).mean(axis=2)
    baseline = relative[..., :-n_window]
    # The log of a noisy power is too low on average, the more so the shorter the stretch. Zero is
    # therefore set by baseline stretches as long as the window, which share that bias.
    stretches = sliding_window_view(baseline, min(n_window, baseline.shape[2]), axis=2).mean(axis=3)
    zero = np.log10(stretches).mean(axis=(1, 2))
    return 10 * (np.log10(relative[..., -n_window:].mean(axis=2)) - zero[:, None])


def _points(times: np.ndarray, limits: tuple[float, float], step: float) -> np.ndarray:
    """Sample numbers that divide the limits evenly, at most `step` seconds apart, or else all."""
    inside = np.flatnonzero(within(times, limits))
    count = min(len(inside), int(np.ceil((limits[1] - limits[0]) / step)))
    return inside[((np.arange(count) + 0.5) * len(inside) / count).astype(int)]


def _band_power(
    data: np.ndarray, times: np.ndarray, measure: EegMeasure, step: float
) -> tuple[np.ndarray, int]:
    """Power in the baseline and then the window, and how many points the window has."""
    baseline = _points(times, measure.baseline, step)
    window = _points(times, measure.window, step)
    cycles = np.array([measure.cycles])
    wavelets = Wavelets.at(np.r_[baseline, window], times, band_frequencies(measure), cycles)
    return wavelets.power(data, measure.power), len(window)


def region_power(data: np.ndarray, times: np.ndarray, measure: EegMeasure) -> np.ndarray:
    """Each trial's value, from power averaged over the channels of `data` (channels, trials, samples)."""
    power, n_window = _band_power(data, times, measure, (times[1] - times[0]) / 2)
    return _band_value(power.mean(axis=0, keepdims=True), n_window, measure.in_db)[0]


def scalp_power(data: np.ndarray, times: np.ndarray, measure: EegMeasure) -> np.ndarray:
    """The value at every channel, shape (trials, channels). Power is smooth, so maps take it at fewer times."""
    step = _deviations(measure).min() / 2
    values = []
    for channels in np.array_split(data, -(-data.size // 2**22)):  # bounds the memory
        if len(channels):
            values.append(_band_value(*_band_power(channels, times, measure, step), measure.in_db))
    return np.concatenate(values).T


def time_frequency(data: np.ndarray, times: np.ndarray, measure: EegMeasure) -> np.ndarray:
    """Change from the pooled baseline, averaged over channels; shape (trials, frequencies, map times)."""
    frequencies, wanted = map_axes(measure)
    # Below the band, fewer cycles keep the wavelets inside the epoch.
    cycles = measure.cycles * np.minimum(1, frequencies / band_frequencies(measure)[0])
    wavelets = Wavelets.at(np.abs(times[:, None] - wanted).argmin(axis=0), times, frequencies, cycles)
    power = wavelets.power(data, measure.power).mean(axis=0)
    values = 10 * np.log10(power) if measure.in_db else power
    return values - values[..., within(wanted, measure.baseline)].mean(axis=(0, 2), keepdims=True)
