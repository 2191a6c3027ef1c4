"""Each participant's signal, binned by their own regressor and by other participants'."""

from dataclasses import dataclass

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
    covariates: np.ndarray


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


def _borrowed(course: Course, donor: Course, rows: np.ndarray, level: int | None) -> np.ndarray:
    offered = ~np.isnan(donor.regressor) & (level is None or donor.level == level)
    if not offered.any():
        return np.zeros(len(rows))
    return donor.regressor[offered][nearest(donor.position[offered], course.position[rows])]


def _without(values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    centred = covariates - covariates.mean(axis=0)
    return values - (centred @ np.linalg.lstsq(centred, values.T)[0]).T if centred.size else values


def pair(
    courses: list[Course],
    n_levels: int,
    n_bins: int,
    binning: Binning,
    pooled: bool,
    rng: np.random.Generator,
) -> Pairing:
    """Bin every signal by every regressor of its group, within each level or with edges `pooled` over them."""
    groups = exchange_groups(len(courses), rng)
    cells = np.full((len(courses), len(groups[0]), n_levels, n_bins + 1), np.nan)
    counts = np.zeros((len(courses), n_levels, n_bins), int)
    for group in groups:
        for own, participant in enumerate(group):
            course = courses[participant]
            usable = ~np.isnan(course.signal + course.regressor + course.covariates.sum(axis=1))
            for scope in [None] if pooled else range(n_levels):
                rows = np.flatnonzero(
                    usable & (course.level >= 0 if scope is None else course.level == scope)
                )
                if len(rows) < 2:
                    continue
                values = np.array([_borrowed(course, courses[donor], rows, scope) for donor in group])
                varies = np.ptp(values, axis=1) > 0
                bins = assign_bins(values, n_bins, binning)
                for level in np.unique(course.level[rows]):
                    part = course.level[rows] == level
                    covariates = course.covariates[rows[part]]
                    signal = _without(course.signal[rows[part]], covariates)
                    member = bins[:, None, part] == np.arange(n_bins)[:, None]
                    centred = values[:, part] - values[:, part].mean(axis=1, keepdims=True)
                    adjusted = _without(centred, covariates)
                    with np.errstate(invalid="ignore", divide="ignore"):
                        means = member @ signal / member.sum(axis=2)
                        slope = adjusted @ signal / (adjusted**2).sum(axis=1) * centred.std(axis=1)
                    cells[participant, : len(group), level][varies] = np.column_stack([means, slope])[varies]
                    counts[participant, level] = member[own].sum(axis=1)
    return Pairing(cells, counts, groups)
