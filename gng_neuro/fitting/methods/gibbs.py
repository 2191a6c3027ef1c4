"""A draw of the group level, given the participants' values."""

import numpy as np

from gng_neuro.fitting.methods.hierarchy import Hierarchy, covariance_factor, invert_factor, log_spread
from gng_neuro.fitting.methods.mixture import cholesky
from gng_neuro.models.engine.compiling import subroutine

_STEP = 3.0  # of a log ratio of SDs, times the root of the number of values that inform it


@subroutine
def _cross_products(hierarchy: Hierarchy, values: np.ndarray, n_rows: int, moments: np.ndarray) -> None:
    """Write `n_rows` of each stratum's sums of products of (a block's `values`, the design)."""
    n_sessions, n_people = values.shape
    for i in range(n_rows):
        left = values[i] if i < n_sessions else hierarchy.design[i - n_sessions]
        for j in range(i, moments.shape[1]):
            right = values[j] if j < n_sessions else hierarchy.design[j - n_sessions]
            for stratum in range(len(moments)):
                total = 0.0
                for n in range(n_people):
                    total += left[n] * right[n] * (hierarchy.strata[n] == stratum)
                moments[stratum, i, j] = moments[stratum, j, i] = total


@subroutine
def _draw_coefficients(
    hierarchy: Hierarchy,
    k: int,
    hyper: np.ndarray,
    moments: np.ndarray,
    inverse: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw each coefficient from its Gaussian conditional. `inverse` is that of the covariance's factor."""
    n_sessions = hierarchy.n_sessions
    n_columns = len(hierarchy.design)
    for h in range(n_sessions * n_columns):
        if hierarchy.width[k, h] == 0:
            continue
        s, c = divmod(h, n_columns)
        precision = 1 / hierarchy.width[k, h] ** 2
        gradient = (hierarchy.centre[k, h] - hyper[h]) * precision
        for stratum in range(len(moments)):
            narrower = np.exp(-2 * log_spread(hyper, hierarchy.spread, stratum))
            for t in range(n_sessions):
                weight = 0.0
                for u in range(n_sessions):
                    weight += narrower * inverse[u, s] * inverse[u, t]
                residual = moments[stratum, t, n_sessions + c]
                for other in range(n_columns):
                    residual -= (
                        hyper[t * n_columns + other] * moments[stratum, n_sessions + other, n_sessions + c]
                    )
                gradient += weight * residual
                precision += weight * moments[stratum, n_sessions + c, n_sessions + c] * (t == s)
        hyper[h] += gradient / precision + rng.standard_normal() / np.sqrt(precision)


@subroutine
def _to_residuals(hyper: np.ndarray, n_sessions: int, moments: np.ndarray) -> None:
    """Turn the cross-products of the values into those of their residuals, in the lower triangle."""
    n_columns = moments.shape[1] - n_sessions
    for stratum in range(len(moments)):
        for s in range(n_sessions):
            for t in range(s + 1):
                total = moments[stratum, s, t]
                for c in range(n_columns):
                    total -= hyper[s * n_columns + c] * moments[stratum, t, n_sessions + c]
                    total -= hyper[t * n_columns + c] * moments[stratum, s, n_sessions + c]
                    for other in range(n_columns):
                        product = moments[stratum, n_sessions + c, n_sessions + other]
                        total += hyper[s * n_columns + c] * hyper[t * n_columns + other] * product
                moments[stratum, s, t] = total


@subroutine
def _log_weight(factor: np.ndarray, scales: np.ndarray) -> float:
    """Log of the posterior of a covariance over its inverse Wishart proposal. `scales` are those of the SDs' priors."""
    n_sessions = len(factor)
    total = 0.0
    product = 1.0
    for s in range(n_sessions):
        variance = 0.0
        for t in range(s + 1):
            variance += factor[s, t] ** 2
        total -= 0.5 * variance / scales[s] ** 2
        product *= factor[s, s] * (factor[s, s] / np.sqrt(variance)) ** n_sessions
    return total + np.log(product)


@subroutine
def _store_factor(factor: np.ndarray, hyper: np.ndarray) -> None:
    """The reverse of `covariance_factor`, into `hyper` from its first log SD on."""
    n_sessions = len(factor)
    for s in range(n_sessions):
        left = factor[s, s] ** 2
        for t in range(s - 1, -1, -1):
            hyper[n_sessions + s * (s - 1) // 2 + t] = np.arcsinh(factor[s, t] / np.sqrt(left))
            left += factor[s, t] ** 2
        hyper[s] = 0.5 * np.log(left)


@subroutine
def _propose_covariance(
    hierarchy: Hierarchy, hyper: np.ndarray, residuals: np.ndarray, work: np.ndarray, rng: np.random.Generator
) -> None:
    """Write to work[0] the factor of an inverse Wishart draw around the residuals' scatter, by Bartlett's method."""
    n_sessions = hierarchy.n_sessions
    proposed = work[0]
    root = work[1]
    inverse = work[2]
    proposed[:] = 0.0
    for stratum in range(len(residuals)):
        narrower = np.exp(-2 * log_spread(hyper, hierarchy.spread, stratum))
        for s in range(n_sessions):
            for t in range(s + 1):
                proposed[s, t] += narrower * residuals[stratum, s, t]
    cholesky(proposed, root)
    for s in range(n_sessions):
        proposed[s, s] = np.sqrt(2 * rng.standard_gamma((len(hierarchy.strata) - n_sessions + 1 + s) / 2))
        for t in range(s):
            proposed[s, t] = rng.standard_normal()
    invert_factor(proposed, inverse)
    for s in range(n_sessions):
        for t in range(s + 1):
            proposed[s, t] = 0.0
            for u in range(t, s + 1):
                proposed[s, t] += root[s, u] * inverse[u, t]


@subroutine
def _log_density_of_spread(
    hierarchy: Hierarchy, k: int, hyper: np.ndarray, residuals: np.ndarray, inverse: np.ndarray
) -> float:
    """Log density of a block's log ratios of SDs. `inverse` is that of the covariance's factor."""
    n_sessions = hierarchy.n_sessions
    total = 0.0
    for h in range(len(hyper) - hierarchy.spread.shape[1], len(hyper)):
        total -= 0.5 * (hyper[h] / hierarchy.width[k, h]) ** 2
    for stratum in range(len(residuals)):
        squares = 0.0
        for s in range(n_sessions):
            for t in range(s + 1):
                for u in range(s + 1):
                    squares += inverse[s, t] * inverse[s, u] * residuals[stratum, max(t, u), min(t, u)]
        wider = log_spread(hyper, hierarchy.spread, stratum)
        total -= n_sessions * residuals[stratum, n_sessions, n_sessions] * wider
        total -= 0.5 * squares * np.exp(-2 * wider)
    return total


@subroutine
def _move_spread(
    hierarchy: Hierarchy,
    k: int,
    hyper: np.ndarray,
    residuals: np.ndarray,
    inverse: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Give each log ratio of SDs one Metropolis step."""
    step = _STEP / np.sqrt(hierarchy.n_sessions * len(hierarchy.strata))
    for h in range(len(hyper) - hierarchy.spread.shape[1], len(hyper)):
        before = hyper[h]
        current = _log_density_of_spread(hierarchy, k, hyper, residuals, inverse)
        hyper[h] += step * rng.standard_normal()
        if (
            _log_density_of_spread(hierarchy, k, hyper, residuals, inverse) - current
            < -rng.standard_exponential()
        ):
            hyper[h] = before


@subroutine
def update_hyper(
    hierarchy: Hierarchy, hyper: np.ndarray, values: np.ndarray, rng: np.random.Generator
) -> None:
    """Move `hyper` (K, H) given the participants' `values` (K, S, N)."""
    size, n_sessions = values.shape[:2]
    n_columns = len(hierarchy.design)
    first_sd = n_sessions * n_columns
    moments = np.empty((len(hierarchy.spread), n_sessions + n_columns, n_sessions + n_columns))
    work = np.empty((4, n_sessions, n_sessions))
    proposed = work[0]
    inverse = work[2]
    factor = work[3]
    for k in range(size):
        own = hyper[k]
        _cross_products(hierarchy, values[k], n_sessions if k else n_sessions + n_columns, moments)
        covariance_factor(own, n_columns, factor)
        invert_factor(factor, inverse)
        _draw_coefficients(hierarchy, k, own, moments, inverse, rng)
        _to_residuals(own, n_sessions, moments)
        _move_spread(hierarchy, k, own, moments, inverse, rng)
        _propose_covariance(hierarchy, own, moments, work, rng)
        scales = hierarchy.width[k, first_sd:]
        if _log_weight(proposed, scales) - _log_weight(factor, scales) > -rng.standard_exponential():
            _store_factor(proposed, own[first_sd:])
