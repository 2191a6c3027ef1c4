"""The compiled moves of many Markov chains over the group level and the participants.

Likelihoods are cheap only in bulk, so N_LANES chains advance together. docs/fitters.md has the steps in pseudocode.
"""

from typing import NamedTuple

import numpy as np

from gng_neuro.fitting.methods.conditional import (
    N_LANES,
    Conditional,
    Priors,
    condition,
    from_noise,
    new_conditional,
    to_noise,
)
from gng_neuro.fitting.methods.hierarchy import Hierarchy
from gng_neuro.fitting.methods.mixture import Mixture, density, draw_independent, mixture_of
from gng_neuro.fitting.methods.pools import sweep
from gng_neuro.fitting.methods.sites import Sites
from gng_neuro.models.engine.compiling import compiled, subroutine
from gng_neuro.models.engine.program import Program, log_likelihoods
from gng_neuro.models.engine.vector_math import log
from gng_neuro.models.engine.vector_random import fill_normal


class Data(NamedTuple):
    """The learners' trials, and the proposals for their pools."""

    matrix: np.ndarray
    edges: np.ndarray
    n_cues: np.ndarray
    proposals: Mixture  # of the model without slopes, with a leading axis over learners
    learners: np.ndarray  # (S, N): each participant's learner in each session; -1 for a missed session


class State(NamedTuple):
    """The participants in every chain."""

    values: np.ndarray  # (N, S * K, lanes)
    noise: np.ndarray  # (N, S * K, lanes): what the values are under the chain's group level
    log_likelihood: np.ndarray  # (N, S, lanes)
    log_density: np.ndarray  # (N, lanes): of the values and the trials, over that of the noise


@subroutine
def _likelihoods(program: Program, data: Data, learner: int, values: np.ndarray) -> np.ndarray:
    if learner < 0:
        return np.zeros(values.shape[1])
    trials = data.matrix[data.edges[learner] : data.edges[learner + 1]]
    return log_likelihoods(program, trials, data.n_cues[learner], values)


@subroutine
def _add_likelihoods(
    program: Program, data: Data, person: int, values: np.ndarray, each: np.ndarray, total: np.ndarray
) -> None:
    """Write a participant's log-likelihood in `each` session, and add them to `total`."""
    size = len(values) // len(each)
    for s in range(len(each)):
        found = _likelihoods(program, data, data.learners[s, person], values[s * size : (s + 1) * size])
        for lane in range(N_LANES):
            each[s, lane] = found[lane]
            total[lane] += found[lane]


@subroutine
def _condition(
    hierarchy: Hierarchy, priors: Priors, sites: Sites, person: int, out: Conditional
) -> np.ndarray:
    """Fill in a participant's `Conditional`, and return the factors of their prior."""
    factor = priors.factors[hierarchy.strata[person]]
    condition(
        priors.coefficients,
        factor,
        hierarchy.design[:, person],
        sites.slope[person],
        sites.curvature[person],
        out,
    )
    return factor


@subroutine
def _copy_lane(source: np.ndarray, target: np.ndarray, lane: int) -> None:
    for row in range(len(source)):
        target[row, lane] = source[row, lane]


@subroutine
def _store(
    pools: np.ndarray,
    s: int,
    place: int,
    first: int,
    values: np.ndarray,
    proposal: np.ndarray,
    likelihood: np.ndarray,
) -> None:
    """Write a learner's candidates, from the `first` member on, given their `proposal` density and log-likelihood."""
    size, count = values.shape
    for column in range(count):
        proposal[column] = likelihood[column] - log(proposal[column])
    for column in range(count):
        member = first + column // N_LANES
        lane = column % N_LANES
        for k in range(size):
            pools[lane, member, s, k, place] = values[k, column]
        pools[lane, member, s, size, place] = proposal[column]
        pools[lane, member, s, size + 1, place] = likelihood[column]


@compiled
def fill_pools(
    program: Program,
    data: Data,
    state: State,
    pools: np.ndarray,
    people: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Give some `people` new pools, shape (lanes, members, S, K + 2, people), whose last row is the log-likelihood.

    Member 0 is the present state. The others come from the learner's proposal, which can reach any peak, and keep
    the present slopes. Moving among them keeps the chain exact (Neal 2003).
    """
    n_members, n_sessions, n_rows = pools.shape[1:4]
    size = n_rows - 2
    n_drawn = data.proposals.centres.shape[2]
    fresh = np.empty((size, (n_members - 1) * N_LANES))
    present = np.empty((n_drawn, N_LANES))
    for place, person in enumerate(people):
        for s in range(n_sessions):
            learner = data.learners[s, person]
            values = state.values[person, s * size : (s + 1) * size]
            if learner < 0:
                _store(pools, s, place, 0, values, np.ones(N_LANES), np.zeros(N_LANES))
                continue
            mixture = mixture_of(data.proposals, learner)
            for k in range(size):
                for column in range(N_LANES if k < n_drawn else 0):
                    present[k, column] = values[k, column]
                for column in range(0 if k < n_drawn else fresh.shape[1]):
                    fresh[k, column] = values[k, column % N_LANES]
            _store(pools, s, place, 0, values, density(mixture, present), state.log_likelihood[person, s])
            draw_independent(mixture, fresh[:n_drawn], rng)
            likelihood = _likelihoods(program, data, learner, fresh)
            _store(pools, s, place, 1, fresh, density(mixture, fresh[:n_drawn]), likelihood)


@compiled
def sweep_pools(
    hierarchy: Hierarchy,
    data: Data,
    pools: np.ndarray,
    hyper: np.ndarray,
    state: State,
    n_sweeps: int,
    lanes: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Let some chains move among their pools and over their group level, `hyper` (lanes, K, H).

    `pools` has a first axis over the shares of the people, so that no two threads fill one line of the cache.
    """
    n_members, n_sessions, n_rows, width = pools.shape[2:]
    size = n_rows - 2
    present = data.learners >= 0
    n_people = present.shape[1]
    own = np.empty((n_members, n_sessions, n_rows, n_people), np.float32)
    rows = own.reshape(-1, n_people)
    for lane in lanes:
        for share in range(len(pools)):
            source = pools[share, lane].reshape(-1, width)
            for row in range(len(rows)):
                for place in range(min(width, n_people - share * width)):
                    rows[row, np.uint64(share * width + place)] = source[row, place]
        held = own[0]
        sweep(hierarchy, own[1:], present, hyper[lane], held, n_sweeps, rng)
        for person in range(n_people):
            for s in range(n_sessions):
                state.log_likelihood[person, s, lane] = held[s, size + 1, person]
                for k in range(size):
                    state.values[person, s * size + k, lane] = held[s, k, person]


@compiled
def step_participants(
    program: Program,
    data: Data,
    hierarchy: Hierarchy,
    sites: Sites,
    priors: Priors,
    state: State,
    people: np.ndarray,
    steps: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Move some `people` by a step of their own size. Return the share of chains in which each accepted it."""
    size = state.values.shape[1]
    given = new_conditional(size)
    moved = np.empty((size, N_LANES))
    moved_noise = np.empty((size, N_LANES))
    moved_likelihood = np.empty((hierarchy.n_sessions, N_LANES))
    moved_density = np.empty(N_LANES)
    accepted = np.zeros(len(people))
    for index, person in enumerate(people):
        noise = state.noise[person]
        likelihood = state.log_likelihood[person]
        current = state.log_density[person]
        factor = _condition(hierarchy, priors, sites, person, given)
        to_noise(given, factor, state.values[person], noise, current)
        for s in range(len(likelihood)):
            for lane in range(N_LANES):
                current[lane] += likelihood[s, lane]
        fill_normal(moved_noise.reshape(-1), rng)
        kept = np.sqrt(1 - steps[person] ** 2)
        for d in range(size):  # a Crank-Nicolson step leaves the noise's own density unchanged
            for lane in range(N_LANES):
                moved_noise[d, lane] = kept * noise[d, lane] + steps[person] * moved_noise[d, lane]
        from_noise(given, factor, moved_noise, moved, moved_density)
        _add_likelihoods(program, data, person, moved, moved_likelihood, moved_density)
        for lane in range(N_LANES):
            if moved_density[lane] - current[lane] > -rng.standard_exponential():
                _copy_lane(moved, state.values[person], lane)
                _copy_lane(moved_noise, noise, lane)
                _copy_lane(moved_likelihood, likelihood, lane)
                current[lane] = moved_density[lane]
                accepted[index] += 1 / N_LANES
    return accepted


@compiled
def carry_participants(
    program: Program,
    data: Data,
    hierarchy: Hierarchy,
    sites: Sites,
    priors: Priors,
    state: State,
    people: np.ndarray,
) -> None:
    """Fill in the state that some `people` would have under other `priors`, with their noise held."""
    given = new_conditional(state.values.shape[1])
    for person in people:
        values = state.values[person]
        factor = _condition(hierarchy, priors, sites, person, given)
        from_noise(given, factor, state.noise[person], values, state.log_density[person])
        _add_likelihoods(
            program, data, person, values, state.log_likelihood[person], state.log_density[person]
        )
