"""Proposals for the whole group level at once, from a Student-t approximation of its posterior."""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

from gng_neuro.fitting.methods.conditional import N_LANES
from gng_neuro.fitting.methods.hierarchy import Hierarchy

_DEGREES_OF_FREEDOM = 20
_DRAWS_PER_EFFECTIVE = 20  # about, during warm-up


class Guide(NamedTuple):
    """An approximate posterior of the free hyperparameters. SDs enter as square roots, which are more Gaussian."""

    free: np.ndarray  # positions in a chain's flattened hyperparameters
    is_sd: np.ndarray
    centre: np.ndarray
    root: np.ndarray  # lower Cholesky factor of the covariance

    @classmethod
    def fitted(cls, hierarchy: Hierarchy, hyper: np.ndarray) -> Self:
        """From draws (..., K, H). Their correlations are shrunk, since few of them are independent."""
        first_sd = hierarchy.n_sessions * len(hierarchy.design)
        free = np.flatnonzero(hierarchy.width)
        is_sd = np.isin(free % hierarchy.width.shape[1], first_sd + np.arange(hierarchy.n_sessions))
        draws = hyper.reshape(-1, hierarchy.width.size)[:, free]
        draws = np.where(is_sd, np.exp(draws / 2), draws)
        covariance = np.atleast_2d(np.cov(draws.T))
        shrinkage = len(free) / (len(free) + N_LANES + len(draws) / _DRAWS_PER_EFFECTIVE)
        covariance = (1 - shrinkage) * covariance + shrinkage * np.diag(covariance.diagonal() + 1e-9)
        return cls(free, is_sd, draws.mean(axis=0), np.linalg.cholesky(covariance))

    def propose(
        self, hyper: np.ndarray, step: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move each chain's `hyper` (lanes, K, H) so as to keep the guide's density. Also give the log Hastings ratios.

        Each `step`, from 0 to 1, says how much of its whitened hyperparameter is drawn afresh.
        """
        moved = hyper.copy().reshape(len(hyper), -1)
        before = moved[:, self.free]
        standard = solve_triangular(
            self.root, (np.where(self.is_sd, np.exp(before / 2), before) - self.centre).T, lower=True
        ).T
        distance = _DEGREES_OF_FREEDOM + (standard**2).sum(axis=1)
        df = _DEGREES_OF_FREEDOM + len(self.free)
        fresh = np.sqrt(distance / rng.chisquare(df, len(hyper)))[:, None] * rng.standard_normal(
            standard.shape
        )
        standard = np.sqrt(1 - step**2) * standard + step * fresh
        after = self.centre + standard @ self.root.T
        valid = (after[:, self.is_sd] > 0).all(axis=1)
        after[:, self.is_sd] = 2 * np.log(np.abs(after[:, self.is_sd]))
        moved[:, self.free] = after
        ratio = df / 2 * np.log((_DEGREES_OF_FREEDOM + (standard**2).sum(axis=1)) / distance)
        ratio += (before - after)[:, self.is_sd].sum(axis=1) / 2
        return moved.reshape(hyper.shape), np.where(valid, ratio, -np.inf)
