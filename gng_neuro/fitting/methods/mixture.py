"""A mixture of Student-t densities that adapts to one participant's posterior.

Component 0 is centred on the group prior and never adapts. Its tails are heavier than the prior's, which
bounds every importance weight and keeps finding modes that the other components miss.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from gng_neuro.models.engine.compiling import compiled, inlined, subroutine
from gng_neuro.models.engine.vector_math import log
from gng_neuro.models.engine.vector_random import fill_normal, new_key, uniform

N_POINTS = 2**16
_PRIOR_SHARE = 0.05
_EVEN_SHARE = 0.4  # added evenly over the components, so that those in the tails keep drawing
_WIDER = 1.3  # than the best fit: importance sampling suffers more from too narrow a proposal
_BLOCK = 512
_EVEN_DEGREES = 8  # of freedom


class Mixture(NamedTuple):
    """Shares (components,), centres (components, K) and lower Cholesky factors (components, K, K)."""

    shares: np.ndarray
    centres: np.ndarray
    scales: np.ndarray


class Points(NamedTuple):
    """Standard draws, shape (K, N_POINTS), and the log of their density's constant."""

    values: np.ndarray
    log_constant: float


def empty_mixtures(n_learners: int, n_components: int, n_parameters: int) -> Mixture:
    """Mixtures with all their mass on the prior's component. Each array has a leading axis over learners."""
    shares = np.zeros((n_learners, n_components))
    shares[:, 0] = 1.0
    scales = np.tile(np.eye(n_parameters), (*shares.shape, 1, 1))
    return Mixture(shares, np.zeros(scales.shape[:3]), scales)


@compiled
def mixture_of(mixtures: Mixture, learner: int) -> Mixture:
    """One learner's mixture, as a view."""
    return Mixture(mixtures.shares[learner], mixtures.centres[learner], mixtures.scales[learner])


@inlined
def _degrees_of_freedom(n_parameters: int) -> int:
    return _EVEN_DEGREES + n_parameters % 2  # the density's exponent is then whole, and needs no logarithm


@cache
def standard_points(n_parameters: int) -> Points:
    """Evenly spread points of the standard Student-t."""
    df = _degrees_of_freedom.py_func(n_parameters)
    # Roberts's additive recurrence: every run of consecutive points is evenly spread.
    ratio = 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / (n_parameters + 2))
    uniform = (0.5 + np.outer(ratio ** -np.arange(1.0, n_parameters + 2), np.arange(1, N_POINTS + 1))) % 1
    points = special.ndtri(uniform[1:]) * np.sqrt(df / special.chdtri(df, uniform[0]))
    constant = special.gammaln((df + n_parameters) / 2) - special.gammaln(df / 2)
    return Points(points, constant - n_parameters / 2 * np.log(df * np.pi))


@subroutine
def cholesky(matrix: np.ndarray, factor: np.ndarray) -> None:
    """Write the lower factor of a small matrix, of which only the lower triangle is read."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = np.sqrt(max(rest, 1e-12)) if i == j else rest / factor[j, j]


@subroutine
def _random_rotation(size: int, rng: np.random.Generator) -> np.ndarray:
    rows = np.empty((size, size))
    for i in range(size):
        for k in range(size):
            rows[i, k] = rng.standard_normal()
        for j in range(i + 1):
            product = 0.0
            for k in range(size):
                product += rows[i, k] * rows[j, k]
            for k in range(size):
                rows[i, k] = rows[i, k] / np.sqrt(product) if j == i else rows[i, k] - product * rows[j, k]
    return rows


@subroutine
def draw(mixture: Mixture, points: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> None:
    """Fill `values`, shape (K, draws), from each component in proportion to its share."""
    size, n_draws = values.shape
    done = 0
    due = rng.random()
    rotation = _random_rotation(size, rng)
    for c in range(len(mixture.shares)):
        due += mixture.shares[c] * n_draws
        while done < min(int(due), n_draws):
            count = min(int(due) - done, n_draws - done, N_POINTS // 2)
            first = int(rng.random() * (N_POINTS - count))
            for i in range(size):
                row = values[i, done : done + count]
                row[:] = mixture.centres[c, i]
                for k in range(size):
                    factor = 0.0
                    source = points[k, first:]
                    for j in range(i + 1):
                        factor += mixture.scales[c, i, j] * rotation[j, k]
                    for n in range(count):
                        row[n] += factor * source[n]
            done += count
    for i in range(size):  # rounding can leave the last draw unassigned
        values[i, done:] = values[i, 0]


@subroutine
def draw_independent(mixture: Mixture, values: np.ndarray, rng: np.random.Generator) -> None:
    """Fill `values`, shape (K, draws), with draws that are independent of each other, as a Markov chain needs."""
    size, n_draws = values.shape
    df = _degrees_of_freedom(size)
    stretch = np.empty(n_draws)
    fill_normal(stretch, rng)
    key = new_key(rng)
    # A chi-square is twice a sum of exponentials, with a squared normal if its df is odd.
    for n in range(n_draws):
        product = 1.0
        for part in range(_EVEN_DEGREES // 2):
            product *= uniform(key, (1 + part) * n_draws + n)
        stretch[n] = np.sqrt(df / (df % 2 * stretch[n] ** 2 - 2 * log(product)))
    components = np.zeros(n_draws, np.uint64)
    below = 0.0
    for c in range(np.count_nonzero(mixture.shares) - 1):
        below += mixture.shares[c]
        for n in range(n_draws):
            components[n] += np.uint64(uniform(key, n) > below)
    normal = np.empty((size, n_draws))
    fill_normal(normal.reshape(-1), rng)
    for i in range(size):
        row = values[i]
        row[:] = 0.0
        for j in range(i + 1):
            for n in range(n_draws):
                row[n] += mixture.scales[components[n], i, j] * normal[j, n]
        for n in range(n_draws):
            row[n] = mixture.centres[components[n], i] + stretch[n] * row[n]


@subroutine
def _component(
    mixture: Mixture, c: int, values: np.ndarray, first: int, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Write a component's share times its density to `out`, and 1 / (1 + distance² / df) to scratch[-1].

    Once the values are centred, the single precision of `scratch` is enough for the narrowest peak.
    """
    size = len(values)
    scale = mixture.scales[c]
    count = len(out)
    df = _degrees_of_freedom(size)
    height = mixture.shares[c]
    closeness = scratch[size]
    closeness[:count] = df
    for i in range(size):
        row = scratch[i]
        source = values[i, first:]
        centre = mixture.centres[c, i]
        for n in range(count):
            row[n] = source[n] - centre
        for j in range(0, i, 2):
            k = min(j + 1, i - 1)
            one = np.float32(scale[i, j])
            two = np.float32(scale[i, k] * (k - j))
            for n in range(count):
                row[n] -= one * scratch[j, n] + two * scratch[k, n]
        inverse = np.float32(1.0 / scale[i, i])
        height *= inverse
        for n in range(count):
            row[n] *= inverse
            closeness[n] += row[n] * row[n]
    odd = (df + size) // 2 % 2
    for n in range(count):
        closeness[n] = np.float32(df) / closeness[n]
        square = np.float64(closeness[n]) ** 2
        out[n] = height * square * square * (closeness[n] if odd else square)
    for _ in range(((df + size) // 2 - 5) // 2):
        for n in range(count):
            out[n] *= closeness[n] * closeness[n]


@compiled
def density(mixture: Mixture, values: np.ndarray) -> np.ndarray:
    """The density at each column of `values`, without its constant."""
    total = np.zeros(values.shape[1])
    scratch = np.empty((len(values) + 1, _BLOCK), np.float32)
    parts = np.empty(_BLOCK)
    for first in range(0, len(total), _BLOCK):
        part = parts[: len(total) - first]
        block = total[first:]
        for c in range(len(mixture.shares)):
            if mixture.shares[c] > 0:
                _component(mixture, c, values, first, scratch, part)
                for n in range(len(part)):
                    block[n] += part[n]
    return total


@subroutine
def _fit_component(
    mixture: Mixture, c: int, whitened: np.ndarray, weights: np.ndarray, total: float, trust: float
) -> None:
    """Move a component towards the weighted moments of the draws that it has `whitened`.

    `trust` is the share given to the new covariance.
    """
    size = len(whitened) - 1
    count = len(weights)
    scale = mixture.scales[c]
    mean = np.empty(size)
    covariance = np.empty((size, size))
    factor = np.empty((size, size))
    weighted = np.empty(count, np.float32)
    mass = np.float32(1e-30)
    for n in range(count):
        mass += weights[n]
    for i in range(size):
        first = np.float32(0.0)
        for n in range(count):
            weighted[n] = weights[n] * whitened[i, n]
            first += weighted[n]
        mean[i] = first / mass
        for j in range(i + 1):
            second = np.float32(0.0)
            for n in range(count):
                second += weighted[n] * whitened[j, n]
            covariance[i, j] = trust * (second - first * mean[j]) / total + (1 - trust) * (i == j)
    cholesky(covariance, factor)
    for i in range(size):
        for j in range(i + 1):
            mixture.centres[c, i] += scale[i, j] * mean[j]
            scale[i, j] *= factor[j, j]
            for k in range(j + 1, i + 1):
                scale[i, j] += scale[i, k] * factor[k, j]


@subroutine
def _place(mixture: Mixture, c: int, values: np.ndarray, column: int, scale: np.ndarray) -> None:
    for i in range(len(values)):
        mixture.centres[c, i] = values[i, column]
        for j in range(i + 1):
            mixture.scales[c, i, j] = scale[i, j]


@compiled
def add_component(mixture: Mixture, values: np.ndarray, column: int, scale: np.ndarray) -> None:
    """Centre an unused component, or else the weakest, on one draw."""
    shares = mixture.shares
    weakest = 1 + np.argmin(shares[1:])
    _place(mixture, weakest, values, column, scale)
    share = 2 * _EVEN_SHARE / len(shares)
    rest = (1 - shares[0] - share) / (1 - shares[0] - shares[weakest])
    for c in range(1, len(shares)):
        shares[c] = share if c == weakest else rest * shares[c]


@subroutine
def nearest_component(mixture: Mixture, values: np.ndarray, column: int) -> int:
    """The component most likely to have made one draw."""
    scratch = np.empty((len(values) + 1, 1), np.float32)
    parts = np.empty((len(mixture.shares), 1))
    for c in range(len(parts)):
        _component(mixture, c, values, column, scratch, parts[c])
    return int(np.argmax(parts))


@compiled
def adapt(
    mixture: Mixture, values: np.ndarray, n_effective: float, n_steps: int, rng: np.random.Generator
) -> None:
    """Fit the mixture to equally weighted draws that are worth `n_effective` independent ones."""
    size, count = values.shape
    shares = mixture.shares
    scratch = np.empty((len(shares), size + 1, count), np.float32)
    parts = np.empty((len(shares), count))
    total = np.empty(count)
    weights = np.ones(count, np.float32)
    if shares[0] == 1.0:
        _component(mixture, 1, values, 0, scratch[1], parts[1])
        _fit_component(mixture, 1, scratch[1], weights, float(count), 0.9)
        for c in range(min(len(shares) - 3, 9), 0, -1):  # the others wait for peaks that these miss
            _place(mixture, c, values, int(rng.random() * count), 0.9 * mixture.scales[1])
            shares[c] = 1.0
    n_components = np.count_nonzero(shares)
    df = _degrees_of_freedom(size)
    for _ in range(n_steps):
        total[:] = 1e-300
        for c in range(1, n_components):
            _component(mixture, c, values, 0, scratch[c], parts[c])
            for n in range(count):
                total[n] += parts[c, n]
        for n in range(count):
            total[n] = 1.0 / total[n]
        whole = 0.0
        for c in range(1, n_components):
            closeness = scratch[c, size]
            part = parts[c]
            members = 1e-300
            for n in range(count):
                responsibility = part[n] * total[n]
                members += responsibility
                weights[n] = responsibility * closeness[n] * (_WIDER * (df + size) / df)
            evidence = members / count * n_effective
            if evidence > 0.5:
                _fit_component(mixture, c, scratch[c], weights, members, evidence / (evidence + 2.0 * size))
            shares[c] = members / count + _EVEN_SHARE / len(shares)
            whole += shares[c]
        for c in range(1, n_components):
            shares[c] *= (1 - _PRIOR_SHARE) / whole
        shares[0] = _PRIOR_SHARE
