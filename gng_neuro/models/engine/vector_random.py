"""Random numbers in bulk. Numba draws them one call at a time, which would cost the chains more than their likelihoods.

Each array is SplitMix64 (Steele et al. 2014) from a key that the NumPy generator gives.
"""

import numpy as np

from gng_neuro.models.engine.compiling import inlined, subroutine
from gng_neuro.models.engine.vector_math import from_bits, log, to_bits

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_SHIFTS = np.uint64(30), np.uint64(27), np.uint64(31), np.uint64(12)
_SINE_TERMS = tuple(-1 / (k * (k + 1)) for k in range(14, 0, -2))  # of Taylor's series, from the last


@inlined
def new_key(rng: np.random.Generator) -> np.uint64:
    """The start of a run of `uniform` numbers."""
    return np.uint64(rng.random() * 2.0**64)


@inlined
def uniform(key: np.uint64, position: int) -> float:
    """A number between 0 and 1, and equal to neither."""
    bits = key + np.uint64(position) * _INCREMENT
    bits = (bits ^ (bits >> _SHIFTS[0])) * _MULTIPLIERS[0]
    bits = (bits ^ (bits >> _SHIFTS[1])) * _MULTIPLIERS[1]
    mantissa = np.int64((bits ^ (bits >> _SHIFTS[2])) >> _SHIFTS[3])
    return from_bits(1.0, to_bits(1.0) | mantissa | 1) - 1.0


@subroutine
def fill_exponential(values: np.ndarray, rng: np.random.Generator) -> None:
    """Fill a vector with standard exponential draws."""
    key = new_key(rng)
    for n in range(len(values)):
        values[n] = -log(uniform(key, n))


@subroutine
def fill_normal(values: np.ndarray, rng: np.random.Generator) -> None:
    """Fill a vector of even length with standard normal draws, by Box and Muller's transform."""
    key = new_key(rng)
    half = len(values) // 2
    second = values[half:]
    for n in range(half):
        radius = np.sqrt(-2 * log(uniform(key, n)))
        half_angle = np.pi * (uniform(key, half + n) - 0.5)
        sine = 1.0
        for term in _SINE_TERMS:
            sine = 1 + term * half_angle**2 * sine
        sine *= half_angle
        values[n] = radius * (1 - 2 * sine**2)
        second[n] = radius * 2 * sine * np.sqrt(abs(1 - sine**2))
