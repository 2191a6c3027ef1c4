"""The best pairing of two sequences of events, by their codes and the intervals between them.

This is sequence alignment by dynamic programming. A chain of pairs scores for each pair, and pays wherever
the interval in the log differs from that in the recording. So drift costs nothing, and a pause costs once.
"""

from dataclasses import dataclass

import numpy as np

#: Seconds by which an interval may differ between the two clocks, beside their drift.
TOLERANCE = 0.1
MAX_DRIFT = 1e-3
_PAIR = 2
_MARKED_JUMP = 3  # repaid by two pairs
_UNMARKED_JUMP = 9  # repaid by five pairs
_LOOK_BACK = 8  # trials, over which a chain bridges lost triggers
_IMPOSSIBLE = -(10**6)


@dataclass(frozen=True, eq=False)
class Clock:
    """Times of events in seconds. Events with the same number in `stretch` have no known break between them."""

    times: np.ndarray
    stretch: np.ndarray

    def backwards(self) -> Clock:
        """The same events, with time reversed."""
        return Clock(-self.times[::-1], -self.stretch[::-1])


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs that are certain, in order, and how many the best pairing has with the uncertain ones."""

    rows: np.ndarray
    columns: np.ndarray
    n_best: int


def nearest(ordered: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The position in a rising array of the value nearest to each wanted one."""
    return np.searchsorted((ordered[1:] + ordered[:-1]) / 2, wanted)


def agree(logged: np.ndarray, recorded: np.ndarray) -> np.ndarray:
    """Whether intervals are the same on both clocks."""
    return np.abs(logged - recorded) <= TOLERANCE + MAX_DRIFT * np.abs(logged)


def _chain_scores(same: np.ndarray, log: Clock, recording: Clock) -> np.ndarray:
    """The score of the best chain that ends in each pair."""
    scores = np.full(same.shape, _IMPOSSIBLE, np.int32)
    stretch_starts = np.searchsorted(recording.stretch, recording.stretch)
    best_before = np.zeros(same.shape[1] + 1, np.int32)  # over earlier rows, and columns before each
    best_before_run = best_before
    for row in range(len(same)):
        if row and log.stretch[row] != log.stretch[row - 1]:
            best_before_run = best_before
        columns = np.flatnonzero(same[row])
        earlier = np.arange(max(0, row - _LOOK_BACK), row)[:, None]
        logged = log.times[row] - log.times[earlier]
        partners = nearest(recording.times, recording.times[columns] - logged)
        linked = agree(logged, recording.times[columns] - recording.times[partners]) & (partners < columns)
        ways_here = [
            np.where(linked, scores[earlier, partners], 0).max(axis=0, initial=0),
            best_before[stretch_starts[columns]] - _MARKED_JUMP,
            best_before_run[columns] - _MARKED_JUMP,
            best_before[columns] - _UNMARKED_JUMP,
        ]
        scores[row, columns] = _PAIR + np.max(ways_here, axis=0)
        best_before = np.maximum(best_before, np.maximum.accumulate(np.r_[0, scores[row]]))
    return scores


def pair_by_time(same: np.ndarray, log: Clock, recording: Clock) -> Pairs:
    """Pair logged events (rows) with recorded ones (columns), where `same` says that their codes agree.

    A pair is certain if it lies on a best chain, and no chain within one pair of the best has a rival to it.
    """
    same = same & ~np.isnan(log.times)[:, None]
    if not same.any():
        return Pairs(np.array([], int), np.array([], int), 0)
    forwards = _chain_scores(same, log, recording)
    backwards = _chain_scores(same[::-1, ::-1], log.backwards(), recording.backwards())[::-1, ::-1]
    through = forwards + backwards
    plausible = through > through.max() - _PAIR
    rows = np.flatnonzero((through == through.max()).any(axis=1))
    columns = through[rows].argmax(axis=1)
    # A trigger that bounces is no rival to itself.
    elsewhere = np.abs(recording.times - recording.times[columns, None]) > 2 * TOLERANCE
    certain = ~(plausible[rows] & elsewhere).any(axis=1) & (plausible.sum(axis=0)[columns] == 1)
    return Pairs(rows[certain], columns[certain], min(len(rows), same.shape[1]))


def _common_lengths(same: np.ndarray) -> np.ndarray:
    """Length of the longest common subsequence of every pair of prefixes."""
    table = np.zeros(np.add(same.shape, 1), int)
    for index, row in enumerate(same):
        table[index + 1, 1:] = np.maximum.accumulate(np.maximum(table[index, 1:], table[index, :-1] + row))
    return table


def pair_by_order(same: np.ndarray) -> Pairs:
    """Pair events by the order of their codes alone. A pair is certain if every longest match has it."""
    before = _common_lengths(same)
    after = _common_lengths(same[::-1, ::-1])[::-1, ::-1]
    longest = before[-1, -1]
    rows, columns = np.nonzero(same & (before[:-1, :-1] + 1 + after[1:, 1:] == longest))
    place_in_match = before[rows, columns]
    certain = np.bincount(place_in_match)[place_in_match] == 1
    return Pairs(rows[certain], columns[certain], int(longest))
