"""One participant's posterior under a Gaussian prior, by adaptive importance sampling."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from gng_neuro.fitting.mixture import (
    Mixture,
    Points,
    adapt,
    add_component,
    draw,
    empty_mixtures,
    mixture_of,
    nearest_component,
    standard_points,
)
from gng_neuro.fitting.scouts import scout
from gng_neuro.fitting.weights import importance_weights, normalise, resample, temper
from gng_neuro.models.compiling import compiled, inlined, subroutine
from gng_neuro.models.declaration import Model
from gng_neuro.models.program import Program, build_program, log_likelihoods
from gng_neuro.models.sequences import Sequences
from gng_neuro.models.threads import in_threads

_FLATTER = 0.4  # power of the likelihood at which isolated peaks have wide, findable basins
_EXPLORING = 0.3  # share of a proposal that adapts to that flatter posterior
_FIRST_ROUND, _SHORT_ROUND = 256, 4096


class Effort(NamedTuple):
    """Draw until `target` draws are effective, or `budget` times as many are spent, and keep `n_kept`."""

    target: int
    n_kept: int
    budget: int = 24
    last: bool = False  # no later pass will use the proposal


class Posteriors(NamedTuple):
    """Per learner: equally weighted draws (K, kept) and their moments, all on the transformed scale."""

    draws: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    log_evidence: np.ndarray
    log_likelihood: np.ndarray
    ess: np.ndarray
    n_draws: np.ndarray

    @property
    def log_evidence_mcse(self) -> np.ndarray:
        """Monte Carlo standard error of the log evidence."""
        return np.sqrt(np.maximum(1 / self.ess - 1 / self.n_draws, 0))


@subroutine
def _weighted_draws(
    program: Program,
    trials: np.ndarray,
    n_cues: int,
    mixture: Mixture,
    points: Points,
    n_draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """A batch of columns: each is a draw's K values, its log-likelihood and its log weight."""
    batch = np.empty((len(points.values) + 2, n_draws))
    values = batch[:-2]
    draw(mixture, points.values, values, rng)
    likelihood = log_likelihoods(program, trials, n_cues, values)
    log_weights = importance_weights(mixture, values, likelihood, points.log_constant)
    for n in range(n_draws):
        batch[-2, n], batch[-1, n] = likelihood[n], log_weights[n]
    return batch


@subroutine
def _joined(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """np.hstack, which numba runs several times slower."""
    both = np.empty((len(left), left.shape[1] + right.shape[1]))
    for i in range(len(both)):
        rest = both[i, left.shape[1] :]
        for n in range(left.shape[1]):
            both[i, n] = left[i, n]
        for n in range(len(rest)):
            rest[n] = right[i, n]
    return both


@subroutine
def _improve(mixture: Mixture, batch: np.ndarray, rng: np.random.Generator) -> None:
    """Adapt the mixture to the posterior, and in part to a flatter version of it."""
    values, likelihood, log_weights = batch[:-2], batch[-2], batch[-1]
    weights, flatter = np.empty(len(log_weights)), np.empty(len(log_weights))
    ess = normalise(log_weights, 1.0, weights)[0]
    heaviest = np.argmax(weights)
    outweighs = weights[heaviest] ** 2 * ess > 0.1 and weights[heaviest] * len(weights) > 30
    if outweighs and mixture.shares[0] < 1.0:
        # One draw causes much of the variance: it has found a peak that the mixture lacks.
        nearest = nearest_component(mixture, values, heaviest)
        add_component(mixture, values, heaviest, 0.4 * mixture.scales[nearest])
    ess = temper(log_weights, weights)
    for n in range(len(weights)):
        log_weights[n] -= (1 - _FLATTER) * likelihood[n]
    ess = max(ess, temper(log_weights, flatter))
    for n in range(len(weights)):
        weights[n] += _EXPLORING * (flatter[n] - weights[n])
    count = min(len(weights) // 2, 4096)
    adapt(mixture, resample(values, weights, count, rng), min(ess, count), 1 if count < 1024 else 2, rng)


@inlined
def _whole_vectors(n_draws: float) -> int:
    return 64 * int(np.ceil(n_draws / 64))


@compiled
def _sample(
    program: Program,
    trials: np.ndarray,
    n_cues: int,
    mixture: Mixture,
    points: Points,
    effort: Effort,
    rng: np.random.Generator,
    summary: np.ndarray,
) -> np.ndarray:
    size, target, most = len(points.values), effort.target, effort.budget * max(effort.target, 640) // 2
    # While a new proposal is still poor, adapting it again is cheaper than drawing more from it.
    n_first_rounds = 4 if mixture.shares[0] == 1.0 else 0
    n_draws, spent = _FIRST_ROUND if n_first_rounds else _whole_vectors(1.5 * target), 0
    batch = nothing = np.empty((size + 2, 0))
    n_short_rounds = 0
    while True:
        count = _SHORT_ROUND if n_short_rounds else n_draws - batch.shape[1]
        new = _weighted_draws(program, trials, n_cues, mixture, points, count, rng)
        batch, spent = _joined(batch, new) if batch.size else new, spent + (0 if n_short_rounds else count)
        weights = np.empty(batch.shape[1])
        ess, log_evidence = normalise(batch[-1], 1.0, weights)
        if target / 2 <= ess < target and n_draws < most and not n_short_rounds:
            # Past half way, more draws from the same proposal cost less than a new start from a better one.
            n_draws = _whole_vectors(n_draws * target / ess)
            continue
        # Past the budget, only a pass that a newly found peak has wrecked is repeated, now with that peak covered.
        done = not n_short_rounds and (ess >= target or spent >= most * (2 if ess > target / 8 else 6))
        if not (done and effort.last):
            _improve(mixture, batch, rng)
        if done:
            break
        batch, n_first_rounds = nothing, n_first_rounds - 1
        if n_short_rounds:
            n_short_rounds -= 1
        elif n_first_rounds <= 0:
            # A new component takes several steps to fit its peak, and short rounds are enough for them.
            n_short_rounds = 4 if n_draws > 4 * _SHORT_ROUND and ess < 0.05 * n_draws else 0
            growth = min(0.7 * target / ess, 2.0 if ess < 0.1 * n_draws else 4.0)
            n_draws = min(_whole_vectors(n_draws * max(growth, 1.0)), most)

    for i in range(size + 1):
        row, mean, squares = batch[i], 0.0, 0.0
        for n in range(n_draws):
            mean += weights[n] * row[n]
        for n in range(n_draws):
            squares += weights[n] * (row[n] - mean) ** 2
        summary[i], summary[size + 1 + i] = mean, np.sqrt(squares)
    summary[-3], summary[-2], summary[-1] = log_evidence, ess, n_draws
    return resample(batch[:size], weights, effort.n_kept, rng)


class Sampler:
    """Keeps a proposal and a random stream for each learner, so that each pass starts from the last."""

    def __init__(self, model: Model, sequences: Sequences, seed: int, n_jobs: int | None) -> None:
        self.program, self.sequences, self.n_jobs = build_program(model, rough=True), sequences, n_jobs
        self.generator, self.rugged = cache(partial(sequences.generator, seed)), model.rule.rugged
        self.mixtures = empty_mixtures(len(sequences), 24 if self.rugged else 10, len(model.parameters))
        self.points = standard_points(len(model.parameters))

    def _case(self, learner: int) -> tuple[Program, np.ndarray, int, Mixture]:
        mixture = mixture_of.py_func(self.mixtures, learner)
        return self.program, self.sequences[learner], self.sequences.n_cues[learner], mixture

    def sample(self, learners: np.ndarray, mean: np.ndarray, sd: np.ndarray, effort: Effort) -> Posteriors:
        """Sample some learners' posteriors under a prior with this mean and SD, or one such prior each."""
        size = mean.shape[-1]
        draws = np.empty((len(learners), size, effort.n_kept), np.float32)
        summary = np.empty((len(learners), 2 * size + 5))
        self.mixtures.centres[learners, 0], self.mixtures.scales[learners, 0] = (
            mean,
            sd[..., None] * np.eye(size),
        )

        def one(index: int) -> None:
            case, rng = self._case(learners[index]), self.generator(learners[index])
            draws[index] = _sample(*case, self.points, effort, rng, summary[index])

        in_threads(one, range(len(learners)), self.n_jobs)
        log_evidence, ess, n_draws = summary[:, -3:].T
        means, sds = summary[:, :size], summary[:, size + 1 : 2 * size + 1]
        return Posteriors(draws, means, sds, log_evidence, summary[:, size], ess, n_draws)

    def scout(self, learners: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> None:
        """If the likelihood is rugged, search for isolated peaks that draws from the proposals would miss."""
        if not self.rugged:
            return
        log_evidence = self.sample(learners, mean, sd, Effort(256, 1)).log_evidence
        n_scouts = 1024 if len(learners) < 100 else 128

        def one(index: int) -> None:
            case, rng = self._case(learners[index]), self.generator(learners[index])
            scout(*case, self.points.log_constant, log_evidence[index], n_scouts, rng)

        in_threads(one, range(len(learners)), self.n_jobs)
        self.sample(learners, mean, sd, Effort(1024, 1, budget=4))
