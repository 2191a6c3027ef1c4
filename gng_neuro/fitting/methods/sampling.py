"""The posterior of a hierarchy: starting, tuning and lengthening its chains."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from gng_neuro.fitting.methods.chain import Data
from gng_neuro.fitting.methods.diagnostics import shortfall
from gng_neuro.fitting.methods.em import GroupPrior
from gng_neuro.fitting.methods.ensemble import N_BUNDLES, Ensemble, Moves
from gng_neuro.fitting.methods.hierarchy import Hierarchy, starting_hyper
from gng_neuro.fitting.methods.importance import Effort, Sampler
from gng_neuro.models.declaration import Model
from gng_neuro.models.engine.program import build_program
from gng_neuro.models.engine.threads import thread_count
from gng_neuro.models.sequences import Sequences

logger = logging.getLogger(__name__)
_SECONDS_TO_FIRST_MESSAGE, _SECONDS_BETWEEN_MESSAGES = 2, 5
#: Every chain starts with no effects or correlations, so R-hat cannot see that they have not yet arrived. Dropping
#: this share of the run lengthens warm-up in step with how slowly the chains mix.
_DROPPED = 0.25
#: Iterations times learners. In a small group, a participant's tails fill in later than the group level's checks pass.
_FIRST_WORK = 15_000
_MIN_GROWTH, _MAX_GROWTH = 1.15, 2.5  # of the chains between two checks
_CAUTION = 0.7  # power of the growth that a check calls for, which is a noisy estimate
_LONGER_IF_CLOSE = 3  # than converging took
_MAX_KEPT_LEVELS, _MAX_KEPT_VALUES = 200, 128  # states per chain; successive ones are much alike
_START_OF_SLOPE_SDS = 0.7  # share of their prior's
#: Chains that have not passed by then are marked, so that a default fit ends within minutes.
_MAX_WORK, _ITERATION_CAPS = 15_000_000, (1000, 12_000)  # in candidates per chain; iterations
_WORK_OF_A_CARRY = 2
_FIRST_STAGES = (6, 10, 16, 24)
#: Even a smooth likelihood can have two peaks, such as a high lapse or slow learning, which only a pool connects.
_USUAL = Moves(candidates=4, sweeps=4, carried=1, warm_up=(*_FIRST_STAGES, 24), first_length=100)
_RUGGED = _USUAL._replace(candidates=12, sweeps=8)
#: Slopes have small SDs, which need carried moves, and take the longest to find their peaks.
_SLOPED = Moves(candidates=2, sweeps=2, carried=2, warm_up=(*_FIRST_STAGES, 60, 90, 130), first_length=400)
#: In a large group an SD is seldom near 0, and the pools do nearly all the work.
_LARGE, _LARGE_GROUP = Moves(candidates=16, sweeps=32, carried=1, warm_up=(3, 4), first_length=32), 200


@dataclass(frozen=True, eq=False)
class Chains:
    """Draws after warm-up: `hyper` (bundles, draws, K, H), and if asked for `values` (bundles, fewer draws, N, D)."""

    hyper: np.ndarray
    values: np.ndarray
    n_iterations: int
    converged: bool


def _starting_values(
    model: Model, hierarchy: Hierarchy, sampler: Sampler, learners: np.ndarray, prior: GroupPrior, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Adapt the proposals of the jumps, and return a first group level with draws (N, S, K, points) to match."""
    n_sessions, n_people = learners.shape
    present = learners >= 0
    # The proposals must cover the posteriors under every plausible group level, not just the best.
    wide = np.sqrt(prior.sd**2 + 4 * model.declared_priors[: len(prior.sd), 1] ** 2 / n_people)
    sampler.scout(learners[present], prior.mean, wide)
    n_points = 512
    found = sampler.sample(learners[present], prior.mean, wide, Effort(n_points, n_points))
    n_slopes = len(hierarchy.width) - len(wide)
    mean = np.r_[prior.mean, np.zeros(n_slopes)]
    sd = np.r_[wide, _START_OF_SLOPE_SDS * model.declared_priors[len(wide) : len(wide) + n_slopes, 1]]
    rng = np.random.default_rng([seed, N_BUNDLES])
    values = mean[:, None] + sd[:, None] * rng.standard_normal((n_sessions, n_people, len(mean), n_points))
    values[present, : len(wide)] = found.draws
    return starting_hyper(hierarchy, mean, sd), values.swapaxes(0, 1).copy()


class _Record:
    """Every `stride`th state of the chains. The stride doubles so that they never number `most`."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.stride = 1
        self.states: list[np.ndarray] = []

    def offer(self, iteration: int, state: np.ndarray) -> None:
        if iteration % self.stride == 0:
            self.states.append(state.astype(np.float32))
        if len(self.states) == self.most:
            self.states = self.states[1::2]
            self.stride *= 2

    def end_to_end(self) -> np.ndarray:
        """From states of (lanes, ...) to (bundles, draws, ...), with each chain's draws together."""
        stacked = np.stack(self.states[int(_DROPPED * len(self.states)) :], axis=1)
        return stacked.reshape(N_BUNDLES, -1, *stacked.shape[2:])


def _lengthen(
    ensemble: Ensemble,
    limit: int,
    reported: np.ndarray,
    keep_values: bool,
    is_close: Callable[[np.ndarray], bool],
) -> Chains:
    hyper = _Record(_MAX_KEPT_LEVELS)
    values = _Record(_MAX_KEPT_VALUES)
    nuisance = (ensemble.hierarchy.width > 0) & ~reported
    next_message = time.monotonic() + _SECONDS_TO_FIRST_MESSAGE
    done = 0
    first_pass = limit
    goal = max(ensemble.moves.first_length, keep_values * _FIRST_WORK // len(ensemble.hierarchy.strata))
    while True:
        while done < min(goal, limit):
            done += 1
            hyper.offer(done, ensemble.advance())
            if time.monotonic() > next_message:
                logger.info(
                    "  Sampling: iteration %d of at least %d, and at most %d", done, min(goal, limit), limit
                )
                next_message = time.monotonic() + _SECONDS_BETWEEN_MESSAGES
            if keep_values:
                values.offer(done, ensemble.state.values.transpose(2, 0, 1))
        draws = hyper.end_to_end().astype(float)
        needed = shortfall(draws[:, :, reported], draws[:, :, nuisance], _MAX_GROWTH)
        if needed <= 1:
            first_pass = min(first_pass, done)
        is_enough = needed <= 1 and (done >= _LONGER_IF_CLOSE * first_pass or not is_close(draws))
        if is_enough or done >= limit:
            return Chains(draws, values.end_to_end() if keep_values else np.empty(0), done, bool(needed <= 1))
        goal = int(done * (max(needed**_CAUTION, _MIN_GROWTH) if needed > 1 else _LONGER_IF_CLOSE**0.5) + 1)


def _moves(model: Model, n_people: int) -> Moves:
    if model.slopes:
        return _SLOPED._replace(candidates=_RUGGED.candidates // 2) if model.rule.rugged else _SLOPED
    if n_people >= _LARGE_GROUP:
        return _LARGE
    return _RUGGED if model.rule.rugged else _USUAL


def sample_hierarchy(
    model: Model,
    people: Sequences,
    hierarchy: Hierarchy,
    sampler: Sampler,
    learners: np.ndarray,
    prior: GroupPrior,
    seed: int,
    max_iterations: int | None,
    *,
    reported: np.ndarray | None = None,
    keep_values: bool = False,
    is_close: Callable[[np.ndarray], bool] = lambda hyper: False,
) -> Chains:
    """Lengthen the chains until the group level passes its diagnostics.

    Parameters
    ----------
    model, people
        The model, with any slopes, and the learners' trials.
    sampler, learners, prior
        For the model without its slopes: a sampler of the same learners, the learner for each session
        and participant, shape (S, N), with -1 for a missed session, and the best group prior.
    max_iterations
        After warm-up.
    reported
        Marks the hyperparameters, shape (K, H), that are results; by default all. The others need less precision.
    is_close
        Whether Monte Carlo error could change a conclusion from these draws. The chains then run on.
    """
    data = Data(people.matrix, people.edges, people.n_cues, sampler.mixtures, learners)
    program = build_program(model, single_precision=True)
    moves = _moves(model, len(hierarchy.strata))
    work = learners.size * (moves.candidates + _WORK_OF_A_CARRY * (1 + moves.carried))
    limit = max_iterations or int(np.clip(_MAX_WORK / work, *_ITERATION_CAPS))
    n_threads = thread_count(sampler.n_jobs)
    with ThreadPoolExecutor(n_threads) as pool:
        ensemble = Ensemble(program, data, hierarchy, moves, seed, pool.map if n_threads > 1 else map)
        ensemble.start(*_starting_values(model, hierarchy, sampler, learners, prior, seed))
        ensemble.warm_up([length for length in moves.warm_up if length <= max(limit // 2, _FIRST_STAGES[2])])
        reported = hierarchy.width > 0 if reported is None else reported
        return _lengthen(ensemble, limit, reported, keep_values, is_close)
