"""Each participant's signal, binned by their own regressor and by other participants'."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from gng_neuro.stats.bins import Binning, assign_bins
from gng_neuro.trials.schema import natural_rank, time_order

#: Regressors are exchanged within random groups of at most this many, which keeps the cost linear.
MOST_DONORS = 48


@dataclass(frozen=True)
class Course:
    """One participant's trials in time order. `position` is the session's number plus the share of it done."""

    position: np.ndarray
    level: np.ndarray
    regressor: np.ndarray
    signal: np.ndarray


@dataclass(frozen=True)
class Pairing:
    """Bin means for every pairing of a signal with a regressor from its exchange group.

    Attributes
    ----------
    cells
        Shape (participants, donors, levels, bins + 1). The last entry is the slope per SD of the regressor.
    counts
        Trials per cell under the participant's own regressor, shape (participants, levels, bins).
    groups
        The participants of each exchange group; a participant's place in it is their donor number.
    """

    cells: np.ndarray
    counts: np.ndarray
    groups: list[np.ndarray]

    @property
    def own(self) -> np.ndarray:
        """Each participant's own donor number."""
        own = np.empty(len(self.cells), int)
        for group in self.groups:
            own[group] = np.arange(len(group))
        return own

    def unexchanged(self, values: np.ndarray) -> np.ndarray:
        """From an array of shape (participants, donors, ...), each participant's own pairing."""
        return values[np.arange(len(values)), self.own]


def positions(table: pd.DataFrame) -> np.ndarray:
    """Each row's session number plus its relative place in that session, between 0 and 1."""
    order = time_order(table)
    session = natural_rank(table["session"]) if "session" in table else np.zeros(len(table), int)
    learner = pd.Series(order).groupby([natural_rank(table["subject"])[order], session[order]])
    result = np.empty(len(table))
    result[order] = session[order] + (learner.cumcount() + 0.5) / learner.transform("size")
    return result


def nearest(donor: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Index of the donor's sorted position nearest to each wanted one, within the nearest session."""
    sessions = np.unique(donor.astype(int))
    session = sessions[np.searchsorted((sessions[1:] + sessions[:-1]) / 2, wanted.astype(int))]
    index = np.searchsorted((donor[1:] + donor[:-1]) / 2, session + wanted % 1)
    return np.clip(index, np.searchsorted(donor, session), np.searchsorted(donor, session + 1) - 1)


def exchange_groups(n_participants: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Split participants at random into the groups within which regressors are exchanged."""
    return np.array_split(rng.permutation(n_participants), -(-n_participants // MOST_DONORS))


def _borrowed(donor: Course, wanted: np.ndarray, level: int | None) -> np.ndarray:
    # Within a level, since a cue's own values (win against avoid, say) follow different time courses.
    offered = ~np.isnan(donor.regressor) & (donor.level >= 0 if level is None else donor.level == level)
    if not offered.any():
        return np.zeros(len(wanted))
    return donor.regressor[offered][nearest(donor.position[offered], wanted)]


def _usable(course: Course, level: int | None) -> np.ndarray:
    chosen = course.level >= 0 if level is None else course.level == level
    return np.flatnonzero(chosen & ~np.isnan(course.signal + course.regressor))


def _bin_means(
    bins: np.ndarray, levels: np.ndarray, signal: np.ndarray, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Mean signal and number of trials, shape (donors, levels, bins). Bins outside that range are left out."""
    padded = (*shape[:2], shape[2] + 2)
    cell = ((np.arange(len(bins))[:, None] * padded[1] + levels) * padded[2] + 1 + bins).ravel()
    total, count = (
        np.bincount(cell, weights, np.prod(padded)).reshape(padded)[..., 1:-1]
        for weights in (np.tile(signal, len(bins)), None)
    )
    return total / np.where(count > 0, count, np.nan), count


def _slopes(values: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """The signal's slope per SD of each row of regressor `values`."""
    with np.errstate(invalid="ignore", divide="ignore"):
        # Scaled first: the squares of a saturated weight would underflow.
        scaled = values - values.min(axis=1, keepdims=True)
        scaled /= scaled.max(axis=1, keepdims=True)
        scaled -= scaled.mean(axis=1, keepdims=True)
        return scaled @ signal / np.sqrt(len(signal) * np.einsum("dt,dt->d", scaled, scaled))


def pair(
    courses: list[Course],
    n_levels: int,
    n_bins: int,
    binning: Binning,
    *,
    seed: int | None,
    pooled: bool = False,
) -> Pairing:
    """Bin every signal by every regressor of its group, within each level or with edges `pooled` over them.

    `seed` fixes the groups. With None, participants are paired with their own regressor only.
    """
    alone = list(np.arange(len(courses))[:, None])
    groups = alone if seed is None else exchange_groups(len(courses), np.random.default_rng(seed))
    cells = np.full((len(courses), len(groups[0]), n_levels, n_bins + 1), np.nan)
    counts = np.zeros((len(courses), n_levels, n_bins), int)
    for group, scope in product(groups, [None] if pooled else range(n_levels)):
        members = [courses[participant] for participant in group]
        usable = [_usable(course, scope) for course in members]
        places = [course.position[rows] for course, rows in zip(members, usable, strict=True)]
        wanted = np.unique(np.concatenate(places))  # participants mostly share them
        borrowed = np.array([_borrowed(donor, wanted, scope) for donor in members])
        for own, place in enumerate(places):
            if not (values := borrowed.take(np.searchsorted(wanted, place), axis=1)).size:
                continue
            signal, levels = members[own].signal[usable[own]], members[own].level[usable[own]]
            varies = np.flatnonzero(np.ptp(values, axis=1) > 0)
            bins = assign_bins(values, n_bins, binning)
            means, count = _bin_means(bins, levels, signal, (len(values), n_levels, n_bins))
            counts[group[own]] += count[own]
            for level in np.unique(levels):
                slopes = _slopes(values.compress(levels == level, axis=1), signal[levels == level])
                cells[group[own], varies, level] = np.column_stack([means[:, level], slopes])[varies]
    return Pairing(cells, counts, groups)
