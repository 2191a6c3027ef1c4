"""Settings of the EEG pipeline."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from gng_neuro.options import Options

Lock = Literal["cue", "target", "response", "outcome"]
Power = Literal["total", "phase_locked", "non_phase_locked"]

MIDFRONTAL = ["Fz", "FCz", "Cz"]
_POWER_BASELINE = (-0.5, -0.2)
_AMPLITUDE_BASELINE = (-0.2, 0.0)
_THETA_LIMITS = (3.0, 9.0)  # Hz; the widest band that papers call theta
_PREDICTION_ERROR = "rpe_instrumental"


def _check_ranges(measure: EegMeasure | EegSettings) -> None:
    if measure.band and not 2 <= measure.band[0] <= measure.band[1] <= 30:
        raise ValueError("band must rise, and lie between 2 and 30 Hz.")
    for name, (start, stop) in {"window": measure.window, "baseline": measure.baseline}.items():
        if not (-10 <= start <= stop - 0.02 and stop <= 10):
            raise ValueError(f"{name} is in seconds: it must last 0.02 or more, within 10 of the event.")
    if measure.baseline[1] > measure.window[0]:
        raise ValueError("baseline must end before window starts.")


class EegMeasure(Options):
    """One value per trial: a band's power, or a mean amplitude, in a region and a window around an event."""

    lock: Lock = "cue"
    """The event from which the window and baseline are timed."""
    window: tuple[float, float]
    """Seconds around the event over which the measure is averaged."""
    band: tuple[float, float] | None = None
    """For power: lowest and highest frequency in Hz, between 2 and 30."""
    amplitude: bool = False
    """Measure the mean amplitude, in place of a band's power."""
    baseline: tuple[float, float] = _POWER_BASELINE
    """Seconds around the event. By default -0.5 to -0.2 for power, and -0.2 to 0 for an amplitude."""
    channels: list[str] = Field(default=MIDFRONTAL, min_length=1)
    """The region."""
    power: Power = "total"
    """The part of the power."""
    scale: Literal["db", "raw"] = "db"
    """Give power in dB against the pooled baseline, or as squared amplitude."""
    cycles: float = Field(default=4.0, ge=2)
    """Cycles of each Morlet wavelet."""
    by: str | None = None
    """Its regressor. By default the prediction error at the outcome, and otherwise quantiles.by."""

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        baseline = _AMPLITUDE_BASELINE if values.get("amplitude") else _POWER_BASELINE
        by = _PREDICTION_ERROR if values.get("lock") == "outcome" else None
        return {"baseline": baseline, "by": by, **values}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.amplitude == (self.band is not None):
            raise ValueError("give either a band, as in band = [13, 30], or amplitude = true.")
        _check_ranges(self)
        return self

    @property
    def in_db(self) -> bool:
        """Whether values are in dB."""
        return not self.amplitude and self.scale == "db" and self.power != "phase_locked"

    @property
    def is_theta(self) -> bool:
        """Whether this is power in a band that can be called theta."""
        return self.band is not None and _THETA_LIMITS[0] <= self.band[0] and self.band[1] <= _THETA_LIMITS[1]

    @property
    def quantity(self) -> str:
        """What is measured, in words."""
        if self.band is None:
            return "mean amplitude"
        return f"{self.power.replace('_', '-')} power at {self.band[0]:g} to {self.band[1]:g} Hz"


class EegSettings(Options):
    """Cleaning, and the measures. The keys from `lock` to `channels` define the measure ``theta``."""

    enabled: bool = True
    """Analyse EEG where the study has it."""
    input: Literal["raw", "cleaned", "epochs"] | None = None
    """The form to analyse: "raw", "cleaned" (continuous) or "epochs". By default the first that the study has."""
    derivatives: str | None = None
    """A folder of cleaned recordings, from the study's root, such as "derivatives/mne-bids-pipeline"."""
    cleaned: bool = False
    """The recordings are already cleaned: look for neither noisy channels nor blinks."""
    rename: dict[str, str] = {}
    """New names for channels, as in { EXG1 = "M1", EXG2 = "M2" }."""
    montage: str | None = None
    """An MNE montage, such as "GSN-HydroCel-129", in place of the data set's positions and cap name."""
    online_reference: str | None = None
    """The electrode that served as reference while recording, in place of the sidecar's EEGReference."""
    reference: Literal["average", "mastoids", "csd"] = "average"
    """The reference for analysis: "average", linked "mastoids", or "csd" for current source density."""
    blinks: Literal["ica", "regression", "none"] = "ica"
    """How blinks are removed: "ica", "regression" (needs an EOG channel) or "none"."""
    reject: float | None = Field(default=None, ge=1)
    """Reject trials above this peak-to-peak amplitude in µV. By default each session gets its own limit."""
    lock: Lock = "cue"
    """The event from which theta's window and baseline are timed: "cue", "target", "response" or "outcome"."""
    power: Power = "total"
    """The part of the power: "total", "non_phase_locked" or "phase_locked" (signed, so never in dB)."""
    scale: Literal["db", "raw"] = "db"
    """Give power in dB against the pooled baseline ("db"), or as squared amplitude ("raw")."""
    band: tuple[float, float] = (4.0, 8.0)
    """Lowest and highest frequency in Hz, between 2 and 30."""
    cycles: float = Field(default=4.0, ge=2)
    """Cycles of each Morlet wavelet."""
    window: tuple[float, float] = (0.175, 0.35)
    """Seconds after the event over which power is averaged."""
    baseline: tuple[float, float] = _POWER_BASELINE
    """Seconds around the event whose power, pooled over a session's trials, is 0 dB."""
    channels: list[str] = Field(default=MIDFRONTAL, min_length=1)
    """The region. The nearest electrodes stand in for a 10-05 site that the cap lacks."""
    measures: dict[str, EegMeasure] = {}
    """Further measures by name, as in { frn = { lock = "outcome", window = [0.25, 0.35], amplitude = true } }."""
    cue_triggers: dict[str, str] = {}
    """Each cue's trigger code, where behaviour is in a separate log. By default it is the cue's label."""
    event_triggers: dict[Literal["target", "response", "outcome"], list[str]] = {}
    """The codes of later events, as in { outcome = ["21", "22"] }. They replace the logged times."""
    map_regressors: list[str] = []
    """Trial columns on which theta's slopes are mapped over time, frequency and scalp. By default, quantiles.by."""
    save_epochs: bool = False
    """Keep the cleaned epochs, as FIF with the trials' keys."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_ranges(self)
        for name in self.measures:
            if name == "theta":
                raise ValueError(
                    "theta is defined by the keys of [eeg] itself. Set them there, or rename it."
                )
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or re.search(r"_reason$|^eeg_", name):
                raise ValueError(
                    f"a measure cannot be called '{name}'. Start with a letter, use letters, digits and _, "
                    "and neither start with eeg_ nor end in _reason."
                )
        return self

    @property
    def all_measures(self) -> dict[str, EegMeasure]:
        """``theta``, the same at the outcome, and the named measures."""
        theta = self.model_dump(include=set(EegMeasure.model_fields))
        return {
            "theta": EegMeasure(**theta, by=None),
            "theta_outcome": EegMeasure.model_validate(theta | {"lock": "outcome"}),
            **self.measures,
        }

    @property
    def voltage_unit(self) -> str:
        """The unit of the cleaned signal."""
        return "µV/cm²" if self.reference == "csd" else "µV"

    def unit(self, name: str = "theta") -> str:
        """The unit of a measure."""
        measure = self.all_measures[name]
        if measure.amplitude:
            return self.voltage_unit
        if measure.in_db:
            return "dB"
        return "(µV/cm²)²" if self.reference == "csd" else "µV²"

    def title(self, name: str) -> str:
        """A measure in words. Only a theta band is called theta, and only the default region midfrontal."""
        measure = self.all_measures[name]
        if name in self.measures:
            return name
        if not measure.is_theta:
            title = measure.quantity[0].upper() + measure.quantity[1:]
        elif {site.lower() for site in measure.channels} <= {site.lower() for site in MIDFRONTAL}:
            title = "Midfrontal theta"
        else:
            title = "Theta"
        return f"{title} at the outcome" if name == "theta_outcome" else title
