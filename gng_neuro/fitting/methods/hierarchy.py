"""The one group level, for a session, several sessions and effects.

Each of K blocks is a parameter, or a slope of one. A participant has S values in it: one, or one for each session of
a joint fit. They are jointly Gaussian, with means that are linear in C between columns, the first being constant, and
with SDs whose logarithms are linear in F of those. A block's hyperparameters are one flat vector:

    S * C coefficients | S log SDs | S (S - 1) / 2 partial correlations, as Fisher z | F log ratios of SDs

Coefficients and log ratios have Gaussian priors, SDs half-normal ones, and correlation matrices a uniform one.
"""

from typing import NamedTuple

import numpy as np

from gng_neuro.models.engine.compiling import compiled, subroutine

#: Prior SD of the log ratio of two groups' SDs. Assuming equal ones gives false effects where groups differ in size.
_SPREAD_PRIOR = 0.5


class Hierarchy(NamedTuple):
    """What the group level is conditioned on."""

    n_sessions: int
    design: np.ndarray  # (C, N)
    strata: np.ndarray  # (N,): each participant's row of `spread`
    spread: np.ndarray  # (strata, F)
    centre: np.ndarray  # (K, H): of each hyperparameter's prior
    width: np.ndarray  # (K, H): its SD or half-normal scale; 0 holds a coefficient at its centre


def build_hierarchy(
    declared: np.ndarray,
    design: np.ndarray,
    *,
    widths: np.ndarray | None = None,
    n_sessions: int = 1,
    groups: np.ndarray | None = None,
) -> Hierarchy:
    """The group level of blocks whose declared priors have the means and SDs (m, s).

    Parameters
    ----------
    declared
        Shape (K, 2). The constant has the prior N(m, s), and the SDs a half-normal of scale s.
    design
        Shape (C, N).
    widths
        Prior SD of each coefficient, shape (K, C); by default s.
    groups
        Shape (F, N): the coded factors by which SDs may differ.
    """
    size = len(declared)
    groups = design[:0] if groups is None else groups
    spread, strata = np.unique(groups.T, axis=0, return_inverse=True)
    widths = np.tile(declared[:, 1:], len(design)) if widths is None else widths
    means = np.zeros(widths.shape)
    means[:, 0] = declared[:, 0]
    width = np.hstack(
        [
            np.tile(widths, n_sessions),
            np.tile(declared[:, 1:], n_sessions),
            np.ones((size, n_sessions * (n_sessions - 1) // 2)),
            np.full((size, len(groups)), _SPREAD_PRIOR),
        ]
    )
    centre = np.zeros(width.shape)
    centre[:, : n_sessions * len(design)] = np.tile(means, n_sessions)
    return Hierarchy(n_sessions, np.array(design, float, order="C"), strata, spread.copy(), centre, width)


def starting_hyper(hierarchy: Hierarchy, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Hyperparameters, shape (K, H), with these constants and SDs and no effects or correlations."""
    n_coefficients = hierarchy.n_sessions * len(hierarchy.design)
    hyper = hierarchy.centre.copy()
    hyper[:, : n_coefficients : len(hierarchy.design)] = mean[:, None]
    hyper[:, n_coefficients : n_coefficients + hierarchy.n_sessions] = np.log(sd)[:, None]
    return np.where(hierarchy.width > 0, hyper, hierarchy.centre)


@subroutine
def covariance_factor(hyper: np.ndarray, n_covariates: int, factor: np.ndarray) -> None:
    """Write the lower Cholesky factor of the covariance between sessions."""
    n_sessions = len(factor)
    at = n_sessions * (n_covariates + 1)
    for s in range(n_sessions):
        left = np.exp(hyper[n_sessions * n_covariates + s])
        for t in range(s):
            factor[s, t] = left * np.tanh(hyper[at])
            factor[t, s] = 0.0
            left /= np.cosh(hyper[at])
            at += 1
        factor[s, s] = left


@subroutine
def invert_factor(factor: np.ndarray, inverse: np.ndarray) -> None:
    """Write the inverse of a lower triangular matrix."""
    for s in range(len(factor)):
        for t in range(len(factor)):
            total = 1.0 if s == t else 0.0
            for u in range(t, s):
                total -= factor[s, u] * inverse[u, t]
            inverse[s, t] = total / factor[s, s]


@subroutine
def log_spread(hyper: np.ndarray, spread: np.ndarray, stratum: int) -> float:
    """The log of a stratum's SDs over the block's."""
    total = 0.0
    for f in range(spread.shape[1]):
        total += spread[stratum, f] * hyper[len(hyper) - spread.shape[1] + f]
    return total


@subroutine
def log_hyperprior(hierarchy: Hierarchy, k: int, hyper: np.ndarray) -> float:
    """Log density of one block's hyperparameters, with the Jacobians of their transforms."""
    n_sessions = hierarchy.n_sessions
    first_sd = n_sessions * len(hierarchy.design)
    total = 0.0
    for h in range(len(hyper)):
        is_gaussian = h < first_sd or h >= len(hyper) - hierarchy.spread.shape[1]
        if is_gaussian and hierarchy.width[k, h] > 0:
            total -= 0.5 * ((hyper[h] - hierarchy.centre[k, h]) / hierarchy.width[k, h]) ** 2
    at = first_sd + n_sessions
    for s in range(n_sessions):
        log_sd = hyper[first_sd + s]
        total += log_sd - 0.5 * np.exp(2 * log_sd) / hierarchy.width[k, first_sd + s] ** 2
        for t in range(s):  # Lewandowski, Kurowicka and Joe's beta densities, for a shape of 1
            total -= (n_sessions - t) * np.log(np.cosh(hyper[at]))
            at += 1
    return total


def unpack(hyper: np.ndarray, hierarchy: Hierarchy) -> dict[str, np.ndarray]:
    """Name the draws in `hyper`, whose last axis is the flat vector.

    Returns ``coefficient`` (..., S, C), ``sd`` (..., S) and ``correlation`` (..., S, S).
    """
    n_sessions = hierarchy.n_sessions
    n_columns = len(hierarchy.design)
    factors = _covariance_factors(hyper.reshape(-1, hyper.shape[-1]).astype(float), n_sessions, n_columns)
    factors = factors.reshape(*hyper.shape[:-1], n_sessions, n_sessions)
    sd = np.linalg.norm(factors, axis=-1)
    factors /= sd[..., None]
    coefficient = hyper[..., : n_sessions * n_columns].reshape(*sd.shape, n_columns)
    return {"coefficient": coefficient, "sd": sd, "correlation": factors @ factors.swapaxes(-1, -2)}


@compiled
def _covariance_factors(hyper: np.ndarray, n_sessions: int, n_columns: int) -> np.ndarray:
    factors = np.empty((len(hyper), n_sessions, n_sessions))
    for draw in range(len(hyper)):
        covariance_factor(hyper[draw], n_columns, factors[draw])
    return factors
