"""What columns show about each other, whatever they are called. Groups and values are codes from 0."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gng_neuro.trials.schema import group_numbers

#: Standard errors at which a dependence is suggested, established, and beyond doubt.
SUGGESTED = 2
ESTABLISHED = 3
DECISIVE = 4
#: Columns are compared on about this many rows, of whole participants: plenty to tell, and quick.
_SAMPLE = 4000

type Column = np.ndarray | pd.Series


def sample_rows(learner: np.ndarray) -> np.ndarray:
    """Mark the rows of learners spread evenly over the table."""
    return learner % -(-len(learner) // _SAMPLE) == 0


def determines(groups: Column, values: Column) -> bool:
    """Whether each group has one value."""
    return bool(group_numbers(groups, values).max() == group_numbers(groups).max())


def is_balanced(groups: np.ndarray, learner: np.ndarray) -> bool:
    """Whether each learner meets their groups about equally often, as a schedule shows cues."""
    owner = learner[np.unique(groups, return_index=True)[1]]
    counts = np.bincount(groups)
    expected = (np.bincount(learner) / np.bincount(owner))[owner]
    n_free = len(counts) - (learner.max() + 1)
    return bool(np.sum((counts - expected) ** 2 / expected) < n_free + ESTABLISHED * np.sqrt(2 * n_free))


def is_usual(values: Column, groups: np.ndarray) -> np.ndarray:
    """Mark the rows that hold their group's most common value. Of equally common ones, one counts."""
    pair = group_numbers(groups, values)
    rank = np.bincount(pair)[pair] * len(pair) + pair
    highest = np.zeros(groups.max() + 1, np.int64)
    np.maximum.at(highest, groups, rank)
    return rank == highest[groups]


def deviation(values: Column, groups: np.ndarray) -> float:
    """The share of rows that differ from their group's most common value."""
    return float(1 - is_usual(values, groups).mean())


def is_highest(amount: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Mark the rows that hold their group's highest amount."""
    highest = np.full(groups.max() + 1, -np.inf)
    np.fmax.at(highest, groups, amount)
    return amount == highest[groups]


class Dependence(NamedTuple):
    """How clearly the better outcome depends on the action within cues, in standard errors.

    Attributes
    ----------
    directed
        Positive if the favoured action brings it more often (the Cochran-Mantel-Haenszel statistic).
    undirected
        In either direction, cue by cue (the sum of the cues' chi-squares, as a normal deviate).
    """

    directed: float
    undirected: float

    @property
    def strength(self) -> float:
        """The clearer of the two. Outcomes that plainly punish the favoured action count against."""
        return self.directed if self.directed < -ESTABLISHED else max(self)


def dependence(cue: np.ndarray, favoured: np.ndarray, better: np.ndarray) -> Dependence:
    """Test the 2 x 2 tables of action and outcome, one for each learner's cue.

    `favoured` marks the trials with the correct action or, where that is unknown, with the usual one.

    >>> right = np.arange(10) < 5
    >>> round(dependence(np.zeros(10, int), right, right).directed, 6)
    3.0
    """
    n = np.bincount(cue).astype(float)
    n_favoured = np.bincount(cue, favoured)
    n_better = np.bincount(cue, better)
    margins = n_favoured * (n - n_favoured) * n_better * (n - n_better)
    telling = margins > 0
    if not telling.any():
        return Dependence(0.0, 0.0)
    n = n[telling]
    excess = np.bincount(cue, favoured & better)[telling] - (n_favoured * n_better)[telling] / n
    variance = margins[telling] / (n**2 * (n - 1))
    spread = 2 / (9 * len(n))  # of the cube root of a mean chi-square (Wilson & Hilferty)
    undirected = (np.cbrt(np.mean(excess**2 / variance)) - 1 + spread) / np.sqrt(spread)
    return Dependence(float(excess.sum() / np.sqrt(variance.sum())), float(undirected))


def strength(cue: np.ndarray, favoured: np.ndarray, amount: np.ndarray) -> float:
    """`Dependence.strength` for a column of amounts, which may have gaps."""
    known = ~np.isnan(amount)
    return dependence(cue[known], favoured[known], is_highest(amount, cue)[known]).strength


def is_probabilistic(cue: np.ndarray, favoured: np.ndarray, amount: np.ndarray) -> bool:
    """Whether amounts vary after the same cue and action, as outcomes do and accuracy does not."""
    sides = [side & ~np.isnan(amount) for side in (favoured, ~favoured)]
    return any(side.any() and not determines(cue[side], amount[side]) for side in sides)
