"""Group maps of a regressor's slope, with a cluster test that slow drift cannot fool."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from scipy import special

from gng_neuro.stats.contrasts import LEAST_TO_PERMUTE, shuffles
from gng_neuro.stats.pairing import exchange_groups, nearest

N_PERMUTATIONS = 999


@dataclass(frozen=True, eq=False)
class Slopes:
    """Standardised slopes at each point of a map.

    Attributes
    ----------
    mean
        The group's mean slope, drift included.
    t
        Shape (1 + permutations, points): t of the slope beyond what other participants' regressors give.
        The first row is observed. None with too few participants.
    """

    mean: np.ndarray
    t: np.ndarray | None
    n: int


def standardised(values: np.ndarray) -> np.ndarray:
    """Z-scores along the first axis; zero where nothing varies."""
    varies = np.ptp(values, axis=0) > 0
    return np.where(varies, (values - values.mean(axis=0)) / np.where(varies, values.std(axis=0), 1), 0)


def group_slopes(
    regressors: Sequence[tuple[np.ndarray, np.ndarray]],
    load: Callable[[int], tuple[np.ndarray, np.ndarray]],
    seed: int,
) -> Slopes:
    """Regress each participant's map on their own regressor, and on other participants'.

    Parameters
    ----------
    regressors
        For each participant, sorted `positions` in the task and the regressor's values there.
    load
        Gives a participant's positions and signals, shape (trials, points). One is held at a time.
    """
    n, rng = len(regressors), np.random.default_rng(seed)
    groups = exchange_groups(n, rng)
    donors = shuffles(groups, np.ones(n, bool), rng)[:N_PERMUTATIONS]
    mean: Any = 0.0
    sums: Any = 0.0
    squares: Any = 0.0
    for group in groups:
        for own, participant in enumerate(group):
            wanted, signals = load(participant)
            offered = np.column_stack([regressors[d][1][nearest(regressors[d][0], wanted)] for d in group])
            slopes = standardised(offered).T @ standardised(signals) / len(wanted)
            # What all regressors explain alike is the common time course. Removing it centres the null.
            beyond = (slopes - slopes.mean(axis=0))[np.r_[own, donors[:, participant]]]
            mean, sums, squares = mean + slopes[own] / n, sums + beyond, squares + beyond**2
    if n < LEAST_TO_PERMUTE:
        return Slopes(mean, None, n)
    variance = np.maximum(squares - sums**2 / n, 1e-18) / (n - 1)
    return Slopes(mean, sums / np.sqrt(n * variance), n)


def find_clusters(t: np.ndarray, n: int, adjacency: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """MNE's two-sided cluster-mass test on the observed map ``t[0]`` and the permuted maps ``t[1:]``.

    Returns
    -------
    labels
        Each point's cluster, counted from 1 in order of p; 0 outside clusters.
    p
        Each cluster's p-value, corrected over the map.
    """
    # MNE would flip signs, a null that shared drift breaks. It asks for one statistic map per
    # permutation, the observed one first, so it is handed these and a placeholder for the data.
    maps = iter(t)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No clusters found")
        _, clusters, p, _ = mne.stats.permutation_cluster_1samp_test(
            np.zeros((32, *t.shape[1:])),
            threshold=special.stdtrit(n - 1, 0.975),
            n_permutations=len(t),
            stat_fun=lambda _: next(maps).ravel(),
            adjacency=adjacency,
            n_jobs=1,
            buffer_size=None,
            rng=0,
            verbose="error",
        )
    labels, order = np.zeros(t.shape[1:], int), np.argsort(p, kind="stable")
    for number, index in enumerate(order, 1):
        labels[clusters[index]] = number
    return labels, p[order]
