"""Elementary functions that LLVM can vectorise; numba's own call the scalar C library."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from gng_neuro.models.compiling import inlined

LN2 = 0.6931471805599453
LOG2_E = 1.4426950408889634
MOST_POWER = 1000.0
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the lowest bits
_MANTISSA = 2**52 - 1
_BITS_OF_ONE = 1023 << 52
_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD
_BITS_OF_ROUNDER = 0x4338000000000000


def _bitcast(source: Any, target: Any) -> Any:
    def typed(typing_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), generate

    return intrinsic(typed)


to_bits = _bitcast(types.float64, types.int64)
from_bits = _bitcast(types.int64, types.float64)


@inlined
def at_least(value: float, floor: float) -> float:
    """The larger of the two; `floor` for NaN."""
    return value if value > floor else floor


@inlined
def at_most(value: float, ceiling: float) -> float:
    """The smaller of the two; `ceiling` for NaN."""
    return value if value < ceiling else ceiling


@inlined
def power_of_two(x: float) -> tuple[float, float]:
    """Numerator and denominator of 2**x, for |x| <= MOST_POWER, with relative error under 1e-13."""
    shifted = x + _ROUNDER
    fraction = x - (shifted - _ROUNDER)
    square = fraction * fraction
    even = (square + 375.0213010618409) * square + 7285.726250446066  # a least-squares rational fit
    odd = 28.87554340238829 * square + 2525.040304413414
    return from_bits(to_bits(even + fraction * odd) + (to_bits(shifted) << 52)), even - fraction * odd


@inlined
def _to_base_two(x: float) -> float:
    """The power of two that equals exp(x), held within range."""
    return at_most(at_least(x * LOG2_E, -MOST_POWER), MOST_POWER)


@inlined
def exp(x: float) -> float:
    """e to the power x; x is held within ±693."""
    numerator, denominator = power_of_two(_to_base_two(x))
    return numerator / denominator


@inlined
def log(x: float) -> float:
    """Natural logarithm of a positive number, with error under 1e-14."""
    bits = to_bits(x) + (_BITS_OF_ONE - _BITS_OF_ROOT_HALF)
    exponent = from_bits((bits >> 52) + _BITS_OF_ROUNDER) - (_ROUNDER + 1023.0)
    mantissa = from_bits((bits & _MANTISSA) + _BITS_OF_ROOT_HALF)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    s = z * z
    series = 1 / 9 + s * (1 / 11 + s * (1 / 13 + s * (1 / 15 + s * (1 / 17))))
    return exponent * LN2 + 2.0 * z * (1.0 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * series))))


@inlined
def sigmoid(x: float) -> float:
    """The logistic function."""
    numerator, denominator = power_of_two(_to_base_two(x))
    return numerator / (numerator + denominator)


@inlined
def split_exponent(x: float) -> tuple[float, int]:
    """Return a mantissa in [1, 2) and the power of two that it takes."""
    bits = to_bits(x)
    return from_bits((bits & _MANTISSA) | _BITS_OF_ONE), ((bits >> 52) & 2047) - 1023
