"""Axes of transformed parameters, labelled in natural units."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import MaxNLocator

_SMALLEST_GAP = {"x": 0.22, "y": 0.13}  # between ticks, as a share of the axis
_ENOUGH_TICKS = 4
_DIGITS = 13  # hides binary rounding, and still tells the last tick from 1
#: Multiples of the powers of ten, from sparse to dense.
_STEPS = [(1,), (1, 3), (1, 2, 5)]
_POWERS = 10.0 ** np.array(sorted(range(-12, 13), key=abs))


class Scale(Protocol):
    """How a parameter maps between its natural `range` and the real line."""

    @property
    def to_natural(self) -> Callable[[Any], Any]:
        """From the real line."""

    @property
    def to_transformed(self) -> Callable[[Any], Any]:
        """To the real line."""

    @property
    def range(self) -> tuple[float, float]:
        """The ends of the natural range."""


def _round_values(low: float, high: float, steps: Sequence[int]) -> np.ndarray:
    """Round numbers inside a natural range, the roundest first. They crowd towards its finite ends."""
    gaps = np.outer(steps, _POWERS).ravel()
    if not np.isfinite(high):
        return low + gaps
    gaps = gaps[gaps < (high - low) / 2]
    return np.array([(low + high) / 2, *np.column_stack([low + gaps, high - gaps]).ravel()])


def _spaced(candidates: np.ndarray, scale: Scale, start: float, end: float, gap: float) -> dict[float, float]:
    """Place -> value, of each candidate that is in view and leaves room for those before it."""
    ticks: dict[float, float] = {}
    for value in candidates[(scale.range[0] < candidates) & (candidates < scale.range[1])]:
        place = float(scale.to_transformed(value))
        if start <= place <= end and all(abs(place - other) > gap * (end - start) for other in ticks):
            ticks[place] = value
    return dict(sorted(ticks.items()))


def natural_ticks(axis: Axis, scale: Scale) -> None:
    """Put round natural values on an axis that is already drawn on the transformed scale."""
    if not np.isfinite(scale.range[0]):
        return
    start, end = sorted(axis.get_view_interval())
    # A narrow view is nearly linear.
    even = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(*scale.to_natural(np.array([start, end])))
    candidates = [*(_round_values(*scale.range, steps) for steps in _STEPS), np.asarray(even)]
    gap = _SMALLEST_GAP["x" if isinstance(axis, XAxis) else "y"]
    options = [_spaced(values, scale, start, end, gap) for values in candidates]
    ticks = max(options, key=lambda option: min(len(option), _ENOUGH_TICKS))
    axis.set_ticks(list(ticks), [f"{value:.{_DIGITS}g}" for value in ticks.values()])
