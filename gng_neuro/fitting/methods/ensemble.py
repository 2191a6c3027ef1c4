"""N_LANES Markov chains that advance together, and all that guides them."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from gng_neuro.fitting.methods.chain import (
    Data,
    State,
    carry_participants,
    fill_pools,
    step_participants,
    sweep_pools,
)
from gng_neuro.fitting.methods.conditional import N_LANES, unfold
from gng_neuro.fitting.methods.guide import Guide
from gng_neuro.fitting.methods.hierarchy import Hierarchy
from gng_neuro.fitting.methods.sites import Sites, fit_sites
from gng_neuro.models.engine.program import Program, log_likelihoods

#: Each bundle's chains start from one dispersed point, and count end to end as one chain (nested R-hat).
N_BUNDLES = 4
_TUNING_RATE = 0.7
_ACCEPTANCE = 0.3  # at which step sizes aim
_MAX_SNAPSHOTS = 16  # per stage of warm-up
_DISPERSION = 0.2  # of the bundles' starting points
_PEOPLE_PER_SHARE = 48  # of the work; shares are fixed, so that the number of threads changes no result
_FIRST_STEPS = (0.7, 0.3)  # of a participant, and of the group level
_MEMORY_RANGE = (0.05, 0.98)  # of autocorrelations that are told apart
_LEAST_EMPHASIS = 0.05
_N_GUESSES = 1000  # made-up draws of the group level, for the first guide


class Moves(NamedTuple):
    """What one iteration does, and how many of them the chains get."""

    candidates: int  # fresh members of each learner's pool
    sweeps: int  # among the pools
    carried: int
    warm_up: tuple[int, ...]  # iterations of each stage; the stand-ins and the guide are refitted after it
    first_length: int  # before convergence is first checked


class Ensemble:
    """The chains over one hierarchy. `apply` maps a function over items, in threads."""

    def __init__(
        self,
        program: Program,
        data: Data,
        hierarchy: Hierarchy,
        moves: Moves,
        seed: int,
        apply: Callable[..., Any],
    ) -> None:
        self.program = program
        self.data = data
        self.hierarchy = hierarchy
        self.moves = moves
        self.apply = apply
        n_people = len(hierarchy.strata)
        n_shares = 2 * (1 + n_people // (2 * _PEOPLE_PER_SHARE))
        width = ceil(n_people / n_shares)
        self.people = np.split(np.arange(n_people), width * np.arange(1, n_shares))
        self.lanes = np.array_split(np.arange(N_LANES), n_shares)
        self.rng, *self.generators = np.random.default_rng(seed).spawn(1 + n_shares)
        self.own_steps = np.full(n_people, _FIRST_STEPS[0])
        self.group_step = _FIRST_STEPS[1]
        self.emphasis = np.ones(np.count_nonzero(hierarchy.width))
        rows = (1 + moves.candidates, hierarchy.n_sessions, len(hierarchy.width) + 2)
        self.pools = np.zeros((n_shares, N_LANES, *rows, width), np.float32)

    def start(self, hyper: np.ndarray, values: np.ndarray) -> None:
        """Scatter the bundles around `hyper`. `values` (N, S, K, points) give the first stand-ins and states."""
        data = self.data
        likelihood = np.zeros(values[:, :, 0].shape)
        for (s, n), learner in np.ndenumerate(data.learners):
            if learner >= 0:
                trials = data.matrix[data.edges[learner] : data.edges[learner + 1]]
                likelihood[n, s] = log_likelihoods(self.program, trials, data.n_cues[learner], values[n, s])
        scatter = (self.hierarchy.width > 0) * self.rng.normal(0, _DISPERSION, (N_BUNDLES, *hyper.shape))
        self.hyper = (hyper + scatter).repeat(N_LANES // N_BUNDLES, axis=0)
        chosen = self.rng.choice(values.shape[-1], N_LANES, replace=False)
        first = values[..., chosen].reshape(len(values), -1, N_LANES).copy()
        self.state = State(
            first, np.empty_like(first), likelihood[..., chosen].copy(), np.empty((len(first), N_LANES))
        )
        guesses = hyper + self.rng.normal(0, 1 / np.sqrt(len(values)), (_N_GUESSES, *hyper.shape))
        self._learn(guesses, values, likelihood)

    def _learn(self, hyper: np.ndarray, values: np.ndarray, likelihood: np.ndarray) -> None:
        """Fit the guide and the stand-ins to draws, with `values` shaped (N, S, K, points)."""
        self.guide = Guide.fitted(self.hierarchy, hyper)
        fitted = self.apply(lambda people: fit_sites(values[people], likelihood[people]), self.people)
        self.sites = Sites(*map(np.concatenate, zip(*fitted, strict=True)))

    def _emphasise_the_slow(self, hyper: np.ndarray) -> None:
        """Spend the carried moves on what else would mix the most slowly, judged from successive states."""
        draws = hyper[:, :, self.hierarchy.width > 0]
        lag = len(draws) // 3
        memory = 1 - np.mean((draws[lag:] - draws[:-lag]) ** 2, axis=(0, 1)) / (2 * draws.var(axis=(0, 1)))
        slowness = -1 / np.log(np.clip(memory, *_MEMORY_RANGE))
        emphasis = self.emphasis * np.sqrt(slowness)
        self.emphasis = np.maximum(emphasis / emphasis.max(), _LEAST_EMPHASIS)

    def _move_among_pools(self) -> None:
        """Move the participants by jumps, and the group level with their values held."""
        fill = partial(fill_pools, self.program, self.data, self.state)
        list(self.apply(fill, self.pools, self.people, self.generators))
        given = (self.hierarchy, self.data, self.pools, self.hyper, self.state, self.moves.sweeps)
        list(self.apply(partial(sweep_pools, *given), self.lanes, self.generators))

    def _step_participants(self, rate: float) -> np.ndarray:
        """Move everyone, and return the log density of each chain's group level with their noise held."""
        priors = unfold(self.hierarchy, self.hyper)
        given = (self.program, self.data, self.hierarchy, self.sites, priors, self.state)

        def move(people: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            return step_participants(*given, people, self.own_steps, rng)

        accepted = np.concatenate(list(self.apply(move, self.people, self.generators)))
        self.own_steps = np.minimum(self.own_steps * np.exp(rate * (accepted - _ACCEPTANCE)), 1.0)
        return priors.log_density + self.state.log_density.sum(axis=0)

    def _carried(self) -> tuple[np.ndarray, State, np.ndarray, np.ndarray]:
        """Propose a group level with everyone's noise held: itself, the state, its log density and Hastings ratio."""
        steps = np.minimum(self.group_step * self.emphasis, 1.0)
        hyper, ratio = self.guide.propose(self.hyper, steps, self.rng)
        priors = unfold(self.hierarchy, hyper)
        state = State(*map(np.empty_like, self.state))._replace(noise=self.state.noise)
        given = (self.program, self.data, self.hierarchy, self.sites, priors, state)
        list(self.apply(lambda people: carry_participants(*given, people), self.people))
        return hyper, state, priors.log_density + state.log_density.sum(axis=0), ratio

    def advance(self, rate: float = 0.0) -> np.ndarray:
        """One iteration, with step sizes tuned at this `rate`. Return every chain's group level."""
        current = self._step_participants(rate)
        for _ in range(self.moves.carried):
            hyper, state, density, ratio = self._carried()
            accepted = density - current + ratio > -self.rng.standard_exponential(N_LANES)
            self.hyper[accepted] = hyper[accepted]
            for name in ("values", "log_likelihood"):
                np.copyto(getattr(self.state, name), getattr(state, name), where=accepted)
            current = np.where(accepted, density, current)
            self.group_step = min(
                self.group_step * np.exp(rate * (accepted.mean() - _ACCEPTANCE)), 1 / _LEAST_EMPHASIS
            )
        self._move_among_pools()
        return self.hyper.copy()

    def warm_up(self, stages: Sequence[int]) -> None:
        """Tune the steps, the guide and the stand-ins, in stages of these lengths."""
        for length in stages:
            hyper, values, likelihood = [], [], []
            for left in range(length, 0, -1):
                hyper.append(self.advance(_TUNING_RATE))
                if left <= min(_MAX_SNAPSHOTS, 3 * length // 4):
                    values.append(self.state.values.astype(np.float32))
                    likelihood.append(self.state.log_likelihood.copy())
            points = np.concatenate(values, axis=-1)
            points = points.reshape(len(points), self.hierarchy.n_sessions, -1, points.shape[-1])
            self._learn(np.array(hyper[length // 3 :]), points, np.concatenate(likelihood, axis=-1))
            if length >= _MAX_SNAPSHOTS:
                self._emphasise_the_slow(np.array(hyper))
        for _ in range(stages[0]):
            self.advance(_TUNING_RATE)
