"""Settings of the EEG pipeline."""

from typing import Literal

from gng_neuro.options import Options


class EegSettings(Options):
    """Single-trial theta."""

    enabled: bool = True
    """Analyse EEG where the study has it."""
    blinks: Literal["ica", "none"] = "ica"
    """How blinks are removed."""
    band: tuple[float, float] = (4.0, 8.0)
    """Frequencies in Hz."""
    cycles: float = 4.0
    """Cycles of each Morlet wavelet."""
    window: tuple[float, float] = (0.175, 0.35)
    """Seconds after the cue over which power is averaged."""
    baseline: tuple[float, float] = (-0.5, -0.2)
    """Seconds around the cue whose power, pooled over trials, is 0 dB."""
    channels: list[str] = ["Fz", "FCz", "Cz"]
    """The region. The nearest electrode stands in for one that the cap lacks."""
