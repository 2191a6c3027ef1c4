"""Gaussian stand-ins for participants' likelihoods. They only guide the chains, which stay exact."""

from typing import NamedTuple

import numpy as np

_RIDGE = 1e-3  # per point, on whitened terms


class Sites(NamedTuple):
    """A log-likelihood is taken as ``slope . z - z . curvature . z / 2``; shapes (N, S, K) and (N, S, K, K)."""

    slope: np.ndarray
    curvature: np.ndarray


def fit_sites(values: np.ndarray, log_likelihood: np.ndarray) -> Sites:
    """By least squares, from `values` (N, S, K, points) and the `log_likelihood` (N, S, points) at them."""
    size, n_points = values.shape[2:]
    mean = values.mean(axis=-1, keepdims=True)
    sd = values.std(axis=-1, keepdims=True) + 1e-9
    standard = ((values - mean) / sd).astype(np.float32)
    first, second = np.triu_indices(size)
    terms = np.concatenate([standard, standard[..., first, :] * standard[..., second, :]], axis=-2)
    terms -= terms.mean(axis=-1, keepdims=True)
    centred = (log_likelihood - log_likelihood.mean(axis=-1, keepdims=True)).astype(np.float32)
    gram = terms @ terms.mT + _RIDGE * n_points * np.eye(terms.shape[-2])
    coefficients = np.linalg.solve(gram, terms @ centred[..., None])

    upper = np.zeros((*values.shape[:-1], size))
    upper[..., first, second] = -coefficients[..., size:, 0]
    # A direction of negative curvature would leave no Gaussian, and is taken as flat.
    sizes, directions = np.linalg.eigh(upper + upper.mT)
    curvature = (directions * np.maximum(sizes, 0)[..., None, :]) @ directions.mT / sd / sd.mT
    return Sites((coefficients[..., :size, :] / sd + curvature @ mean)[..., 0], curvature)
