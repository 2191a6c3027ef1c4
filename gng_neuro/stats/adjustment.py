"""Removing trial covariates, or a time trend, from one participant's signal."""

import numpy as np
from numpy.polynomial import legendre

#: Degree of the polynomial in time that stands for drift while covariates' coefficients are estimated.
_DRIFT_DEGREE = 4
#: A covariate with less of its variance left beside time and the split merely restates them.
_LEAST_OWN_VARIANCE = 0.02


def _fitted(predictors: np.ndarray, values: np.ndarray) -> np.ndarray:
    return predictors @ np.linalg.lstsq(predictors, values, rcond=1e-8)[0]


def _time_basis(position: np.ndarray, degree: int) -> np.ndarray:
    return legendre.legvander(2 * (position % 1) - 1, degree)


def detrend(signal: np.ndarray, position: np.ndarray) -> np.ndarray:
    """The signal less a quadratic in the share of the session done. Missing values stay missing."""
    known, result = ~np.isnan(signal), signal.copy()
    result[known] -= _fitted(_time_basis(position[known], 2), signal[known])
    return result


def partial_out(
    signal: np.ndarray, covariates: np.ndarray, position: np.ndarray, level: np.ndarray
) -> np.ndarray:
    """The signal less the linear effect of `covariates`, shape (trials, covariates). Its mean is kept.

    Coefficients are estimated beside a smooth time trend and the split's levels, which themselves stay in the
    signal. Otherwise a covariate that follows the participant's regressor would take drift out of their own
    pairing and not out of the exchanged ones, and the permutation test would report the difference.
    """
    known, result = ~np.isnan(signal), signal.copy()
    if not known.any():
        return result
    covariates = covariates[known]
    absent = np.isnan(covariates)
    # A missing value, such as the response time of a NoGo, gets a term of its own, so that its trial stays.
    filling = np.nansum(covariates, axis=0) / np.maximum((~absent).sum(axis=0), 1)
    terms = np.column_stack([np.where(absent, filling, covariates), absent])
    terms = terms[:, terms.std(axis=0) > 1e-12 * np.abs(terms).max(axis=0)]
    terms = (terms - terms.mean(axis=0)) / terms.std(axis=0)
    kept = np.column_stack(
        [_time_basis(position[known], _DRIFT_DEGREE), level[known, None] == np.unique(level[known])]
    )
    own = terms - _fitted(kept, terms)
    free = own.var(axis=0) > _LEAST_OWN_VARIANCE
    result[known] -= terms[:, free] @ np.linalg.lstsq(own[:, free], signal[known], rcond=1e-8)[0]
    result[known] -= _fitted(terms[:, ~free], result[known])
    return result
