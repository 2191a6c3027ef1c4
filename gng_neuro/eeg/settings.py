"""Settings of the EEG pipeline."""

from typing import Literal, Self

from pydantic import Field, model_validator

from gng_neuro.options import Options


class EegSettings(Options):
    """Single-trial theta."""

    enabled: bool = True
    """Analyse EEG where the study has it."""
    cleaned: bool = False
    """The recordings are already cleaned: look for neither noisy channels nor blinks."""
    montage: str | None = None
    """An MNE montage, such as "GSN-HydroCel-129", in place of the data set's positions and cap name."""
    online_reference: str | None = None
    """The electrode that served as reference while recording, in place of the sidecar's EEGReference."""
    reference: Literal["average", "csd"] = "average"
    """The reference for analysis: "average", or "csd" for current source density."""
    blinks: Literal["ica", "regression", "none"] = "ica"
    """How blinks are removed: "ica", "regression" (needs an EOG channel) or "none"."""
    reject: float | None = Field(default=None, ge=1)
    """Reject trials above this peak-to-peak amplitude in µV. By default each session gets its own limit."""
    lock: Literal["cue", "outcome"] = "cue"
    """The event from which the window and baseline are timed: "cue" or "outcome"."""
    power: Literal["total", "phase_locked", "non_phase_locked"] = "total"
    """The part of the power: "total", "non_phase_locked" or "phase_locked" (signed, so never in dB)."""
    scale: Literal["db", "raw"] = "db"
    """Give power in dB against the pooled baseline ("db"), or as squared amplitude ("raw")."""
    band: tuple[float, float] = (4.0, 8.0)
    """Lowest and highest frequency in Hz, between 2 and 30."""
    cycles: float = Field(default=4.0, ge=2)
    """Cycles of each Morlet wavelet."""
    window: tuple[float, float] = (0.175, 0.35)
    """Seconds after the event over which power is averaged."""
    baseline: tuple[float, float] = (-0.5, -0.2)
    """Seconds around the event whose power, pooled over a session's trials, is 0 dB."""
    channels: list[str] = Field(default=["Fz", "FCz", "Cz"], min_length=1)
    """The region. The nearest electrodes stand in for a 10-05 site that the cap lacks."""
    cue_triggers: dict[str, str] = {}
    """Each cue's trigger code, where behaviour is in a separate log. By default it is the cue's label."""
    map_regressors: list[str] = []
    """Trial columns whose slopes are mapped over time, frequency and scalp. By default, quantiles.by."""

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if not 2 <= self.band[0] <= self.band[1] <= 30:
            raise ValueError("band must rise, and lie between 2 and 30 Hz.")
        for name, (start, stop) in {"window": self.window, "baseline": self.baseline}.items():
            if not (-10 <= start <= stop - 0.02 and stop <= 10):
                raise ValueError(f"{name} is in seconds: it must last 0.02 or more, within 10 of the event.")
        if self.baseline[1] > self.window[0]:
            raise ValueError("baseline must end before window starts.")
        return self

    @property
    def onset_column(self) -> str:
        """The trial column that times the event."""
        return "onset" if self.lock == "cue" else "outcome_onset"

    @property
    def in_db(self) -> bool:
        """Whether values are in dB."""
        return self.scale == "db" and self.power != "phase_locked"

    @property
    def unit(self) -> str:
        """The unit of theta."""
        return "dB" if self.in_db else "µV²" if self.reference == "average" else "(µV/cm²)²"
