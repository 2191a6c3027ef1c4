"""A Markov chain over the group level in which each learner moves among a pool of candidates.

The candidates' likelihoods are known, so a sweep needs none. A pool has the shape (members, S, rows, N): its rows are
a member's K values, then the log of its likelihood over the density that it was drawn from.
"""

import numpy as np

from gng_neuro.fitting.methods.gibbs import update_hyper
from gng_neuro.fitting.methods.hierarchy import Hierarchy, covariance_factor, invert_factor, log_spread
from gng_neuro.models.engine.compiling import compiled, inlined, subroutine
from gng_neuro.models.engine.vector_math import from_bits, to_bits
from gng_neuro.models.engine.vector_random import fill_exponential

_TRIES = 4  # per learner and sweep


@subroutine
def _given_other_sessions(
    hierarchy: Hierarchy, hyper: np.ndarray, values: np.ndarray, s: int, work: np.ndarray, prior: np.ndarray
) -> None:
    """Write each participant's `prior` mean and precision of one block in session `s`, given their `values` (S, N)."""
    n_sessions, n_people = values.shape
    n_columns = len(hierarchy.design)
    inverse = work[1]
    covariance_factor(hyper, n_columns, work[0])
    invert_factor(work[0], inverse)
    precision = 0.0
    for u in range(n_sessions):
        precision += inverse[u, s] ** 2
    for stratum in range(len(hierarchy.spread)):
        own = precision * np.exp(-2 * log_spread(hyper, hierarchy.spread, stratum))
        for n in range(n_people):
            prior[0, n] = 0.0
            prior[1, n] = own if hierarchy.strata[n] == stratum else prior[1, n]
    for t in range(n_sessions):
        weight = 0.0
        for u in range(n_sessions):
            weight += inverse[u, s] * inverse[u, t] / precision
        for c in range(n_columns):
            coefficient = weight * hyper[t * n_columns + c]
            for n in range(n_people):
                prior[0, n] += coefficient * hierarchy.design[c, n]
        for n in range(n_people if t != s else 0):
            prior[0, n] -= weight * values[t, n]


@subroutine
def _score(member: np.ndarray, priors: np.ndarray, score: np.ndarray) -> None:
    """Write the log of each learner's posterior over the proposal, at a `member` of shape (rows, N)."""
    for n in range(len(score)):
        score[n] = member[len(priors), n]
    for k in range(len(priors)):
        for n in range(len(score)):
            score[n] -= np.float32(0.5) * priors[k, 1, n] * (member[k, n] - priors[k, 0, n]) ** 2


@inlined
def _swap_where_positive(margin: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    """Written in bits, since LLVM would otherwise branch on each learner."""
    for n in range(len(margin)):
        one = to_bits(first[n])
        other = to_bits(second[n])
        change = (one ^ other) & ~(to_bits(margin[n]) >> 31)
        first[n] = from_bits(margin[n], one ^ change)
        second[n] = from_bits(margin[n], other ^ change)


@subroutine
def _move_learners(
    pool: np.ndarray,
    s: int,
    priors: np.ndarray,
    held: np.ndarray,
    scores: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Give each learner of session `s` some Metropolis tries at swapping what is `held` for a member of the pool.

    All learners try the same member. A swap keeps the posterior whichever member that is, where a copy would do so
    only on average, and would move all learners the same way.
    """
    current = scores[0]
    proposed = scores[1]
    _score(held, priors, current)
    fill_exponential(scores[2:].reshape(-1), rng)
    first = int(rng.random() * len(pool))
    for attempt in range(_TRIES):
        member = pool[(first + attempt * max(len(pool) // _TRIES, 1)) % len(pool), s]
        _score(member, priors, proposed)
        margin = scores[2 + attempt]
        for n in range(len(margin)):
            margin[n] += proposed[n] - current[n]
        _swap_where_positive(margin, proposed, current)
        for row in range(len(held)):
            _swap_where_positive(margin, member[row], held[row])


@compiled
def sweep(
    hierarchy: Hierarchy,
    pool: np.ndarray,
    present: np.ndarray,
    hyper: np.ndarray,
    held: np.ndarray,
    n_sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Advance `hyper` (K, H) and what the learners hold, shape (S, rows, N), in place. The `pool` is changed too.

    Where `present` (S, N) is false, a session was missed and its values are drawn from their prior.
    """
    size = len(hyper)
    n_sessions, n_people = present.shape
    values = np.empty((size, n_sessions, n_people))
    priors = np.zeros((size, 2, n_people), np.float32)
    scores = np.empty((2 + _TRIES, n_people), np.float32)
    work = np.empty((2, n_sessions, n_sessions))
    for turn in range(-n_sessions, n_sweeps * n_sessions):  # the first turns only fill in the values
        s = turn % n_sessions
        if turn >= 0:
            for k in range(size):
                _given_other_sessions(hierarchy, hyper[k], values[k], s, work, priors[k])
            _move_learners(pool, s, priors, held[s], scores, rng)
            for n in range(n_people):
                for k in range(0 if present[s, n] else size):
                    held[s, k, n] = priors[k, 0, n] + rng.standard_normal() / np.sqrt(priors[k, 1, n])
        for k in range(size):
            for n in range(n_people):
                values[k, s, n] = held[s, k, n]
        if turn >= 0 and s == n_sessions - 1:
            update_hyper(hierarchy, hyper, values, rng)
