"""One participant's values given the group level, in many chains at once.

With their likelihood's Gaussian stand-in, the values are about ``mean + factor . inverse(root') (shift + noise)``
for standard Gaussian noise. Holding that noise while the group level moves carries the participant along, as far as
their data allow: fully where an SD nears 0, and hardly at all where their data decide. Every array ends in the lanes.
"""

from typing import NamedTuple

import numpy as np

from gng_neuro.fitting.methods.hierarchy import Hierarchy, covariance_factor, log_hyperprior, log_spread
from gng_neuro.models.engine.compiling import compiled, subroutine
from gng_neuro.models.engine.vector_math import log

#: Chains that advance together, one to a lane of the kernel.
N_LANES = 64


class Priors(NamedTuple):
    """Each chain's group level."""

    coefficients: np.ndarray  # (S, K, C, lanes)
    factors: (
        np.ndarray
    )  # (strata, K, S, S, lanes): lower Cholesky factors of the covariances between sessions
    log_density: np.ndarray  # (lanes,): of the hyperprior


class Conditional(NamedTuple):
    """One participant under each chain's group level. Their D = S * K values are in the order of the sessions."""

    mean: np.ndarray  # (D, lanes): of the prior
    root: np.ndarray  # (D, D, lanes): lower Cholesky factor of the precision of the whitened values
    shift: np.ndarray  # (D, lanes)
    log_volume: np.ndarray  # (lanes,): of the map from noise to whitened values
    scratch: np.ndarray  # (D, lanes)


@subroutine
def new_conditional(size: int) -> Conditional:
    """Memory for one participant at a time."""
    rows = (size, N_LANES)
    return Conditional(
        np.empty(rows), np.empty((size, size, N_LANES)), np.empty(rows), np.empty(N_LANES), np.empty(rows)
    )


@compiled
def unfold(hierarchy: Hierarchy, hyper: np.ndarray) -> Priors:
    """The priors that `hyper`, shape (lanes, K, H), stands for."""
    n_sessions = hierarchy.n_sessions
    n_columns = len(hierarchy.design)
    size = hyper.shape[1]
    coefficients = np.empty((n_sessions, size, n_columns, N_LANES))
    factors = np.empty((len(hierarchy.spread), size, n_sessions, n_sessions, N_LANES))
    log_density = np.zeros(N_LANES)
    factor = np.empty((n_sessions, n_sessions))
    for lane in range(N_LANES):
        for k in range(size):
            own = hyper[lane, k]
            log_density[lane] += log_hyperprior(hierarchy, k, own)
            covariance_factor(own, n_columns, factor)
            for s in range(n_sessions):
                for c in range(n_columns):
                    coefficients[s, k, c, lane] = own[s * n_columns + c]
            for stratum in range(len(factors)):
                wider = np.exp(log_spread(own, hierarchy.spread, stratum))
                for s in range(n_sessions):
                    for t in range(n_sessions):
                        factors[stratum, k, s, t, lane] = wider * factor[s, t]
    return Priors(coefficients, factors, log_density)


@subroutine
def condition(
    coefficients: np.ndarray,
    factor: np.ndarray,
    design: np.ndarray,
    slope: np.ndarray,
    curvature: np.ndarray,
    out: Conditional,
) -> None:
    """Combine a participant's prior, from their row of the `design`, with the stand-ins for their likelihoods."""
    size, n_sessions = factor.shape[:2]
    mean, root, shift, log_volume, gradient = out
    for s in range(n_sessions):
        for k in range(size):
            mean[s * size + k] = 0.0
            for c in range(len(design)):
                for lane in range(N_LANES):
                    mean[s * size + k, lane] += design[c] * coefficients[s, k, c, lane]
        for k in range(size):  # the stand-in's gradient at the prior mean
            gradient[s * size + k] = slope[s, k]
            for m in range(size):
                bend = curvature[s, k, m]
                for lane in range(N_LANES):
                    gradient[s * size + k, lane] -= bend * mean[s * size + m, lane]
    total = np.empty(N_LANES)
    log_volume[:] = 1.0
    for i in range(len(mean)):
        s, k = divmod(i, size)
        for j in range(i + 1):  # root . root' = identity + factor' . curvature . factor
            t, other = divmod(j, size)
            total[:] = i == j
            for u in range(s, n_sessions):
                bend = curvature[u, k, other]
                for lane in range(N_LANES):
                    total[lane] += bend * factor[k, u, s, lane] * factor[other, u, t, lane]
            for m in range(j):
                for lane in range(N_LANES):
                    total[lane] -= root[i, m, lane] * root[j, m, lane]
            if j < i:
                for lane in range(N_LANES):
                    root[i, j, lane] = total[lane] * root[j, j, lane]
        for lane in range(N_LANES):  # the diagonal is kept as its reciprocal, which spares all divisions
            root[i, i, lane] = 1.0 / np.sqrt(total[lane])
            log_volume[lane] *= root[i, i, lane]
        total[:] = 0.0
        for u in range(s, n_sessions):
            for lane in range(N_LANES):
                total[lane] += factor[k, u, s, lane] * gradient[u * size + k, lane]
        for m in range(i):
            for lane in range(N_LANES):
                total[lane] -= root[i, m, lane] * shift[m, lane]
        for lane in range(N_LANES):
            shift[i, lane] = total[lane] * root[i, i, lane]
    for lane in range(N_LANES):
        log_volume[lane] = log(log_volume[lane])


@subroutine
def from_noise(
    given: Conditional, factor: np.ndarray, noise: np.ndarray, values: np.ndarray, score: np.ndarray
) -> None:
    """Write the `values` that `noise` stands for, and as `score` their log prior density over that of the noise."""
    whitened = given.scratch
    for lane in range(N_LANES):
        score[lane] = given.log_volume[lane]
    for i in range(len(values) - 1, -1, -1):
        for lane in range(N_LANES):
            whitened[i, lane] = given.shift[i, lane] + noise[i, lane]
        for m in range(i + 1, len(values)):
            for lane in range(N_LANES):
                whitened[i, lane] -= given.root[m, i, lane] * whitened[m, lane]
        for lane in range(N_LANES):
            whitened[i, lane] *= given.root[i, i, lane]
            score[lane] += 0.5 * (noise[i, lane] ** 2 - whitened[i, lane] ** 2)
    for i in range(len(values)):
        s, k = divmod(i, len(factor))
        for lane in range(N_LANES):
            values[i, lane] = given.mean[i, lane]
        for t in range(s + 1):
            for lane in range(N_LANES):
                values[i, lane] += factor[k, s, t, lane] * whitened[t * len(factor) + k, lane]


@subroutine
def to_noise(
    given: Conditional, factor: np.ndarray, values: np.ndarray, noise: np.ndarray, score: np.ndarray
) -> None:
    """The reverse of `from_noise`, with the same `score`."""
    whitened = given.scratch
    for i in range(len(values)):
        s, k = divmod(i, len(factor))
        for lane in range(N_LANES):
            whitened[i, lane] = values[i, lane] - given.mean[i, lane]
        for t in range(s):
            for lane in range(N_LANES):
                whitened[i, lane] -= factor[k, s, t, lane] * whitened[t * len(factor) + k, lane]
        for lane in range(N_LANES):
            whitened[i, lane] /= factor[k, s, s, lane]
    for lane in range(N_LANES):
        score[lane] = given.log_volume[lane]
    for i in range(len(values)):
        for lane in range(N_LANES):
            noise[i, lane] = whitened[i, lane] / given.root[i, i, lane] - given.shift[i, lane]
        for m in range(i + 1, len(values)):
            for lane in range(N_LANES):
                noise[i, lane] += given.root[m, i, lane] * whitened[m, lane]
        for lane in range(N_LANES):
            score[lane] += 0.5 * (noise[i, lane] ** 2 - whitened[i, lane] ** 2)
