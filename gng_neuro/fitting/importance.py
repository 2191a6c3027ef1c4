"""One participant's posterior under a Gaussian prior, by adaptive importance sampling."""

from typing import NamedTuple

import numpy as np

from gng_neuro.fitting.mixture import (
    Mixture,
    adapt,
    add_component,
    density,
    draw,
    empty_mixture,
    nearest_component,
    standard_points,
)
from gng_neuro.models.compiling import compiled
from gng_neuro.models.declaration import Model
from gng_neuro.models.program import Program, build_program, log_likelihoods
from gng_neuro.models.sequences import Sequences
from gng_neuro.models.threads import in_threads
from gng_neuro.models.vector_math import exp, log

_HALF_LOG_TWO_PI = 0.9189385332046727
_FLATTER = 0.4  # power of the likelihood at which isolated peaks have wide, findable basins
_SHORT_ROUND = 4096
_SCOUT_STEPS = 100
_LEAST_TO_ADAPT = 60.0  # weights are tempered until this many draws are effective


class Effort(NamedTuple):
    """Start with `n_draws`, go up to `most_draws` to make `target` of them effective, and keep `n_kept`."""

    n_draws: int
    target: int
    most_draws: int
    n_kept: int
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


@compiled
def _normalise(log_weights: np.ndarray, power: float, weights: np.ndarray) -> tuple[float, float]:
    """Write tempered weights that sum to 1. Return their effective number and their log mean before."""
    top = log_weights[0]
    for value in log_weights:
        top = value if value > top else top
    total = squares = 0.0
    for n in range(len(weights)):
        weights[n] = exp(max(power * (log_weights[n] - top), -300.0))
        total += weights[n]
        squares += weights[n] * weights[n]
    for n in range(len(weights)):
        weights[n] /= total
    return total * total / squares, top + np.log(total / len(weights))


@compiled
def _resample(values: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling of columns."""
    chosen = np.empty((len(values), count))
    source, reached = 0, weights[0] * count - rng.random()
    for n in range(count):
        while reached < n and source < len(weights) - 1:
            source += 1
            reached += weights[source] * count
        for i in range(len(values)):
            chosen[i, n] = values[i, source]
    return chosen


@compiled
def _log_weights(mixture: Mixture, values: np.ndarray, likelihood: np.ndarray, constant: float) -> np.ndarray:
    result = density(mixture, values)
    for i in range(len(values)):
        constant += _HALF_LOG_TWO_PI + np.log(mixture.scales[0, i, i])
    for n in range(len(result)):
        result[n] = likelihood[n] - log(result[n]) - constant
    for i in range(len(values)):
        row, mean, precision = values[i], mixture.centres[0, i], 0.5 / mixture.scales[0, i, i] ** 2
        for n in range(len(result)):
            result[n] -= precision * (row[n] - mean) ** 2
    return result


@compiled
def _temper(log_weights: np.ndarray, weights: np.ndarray) -> float:
    """Write weights flattened until enough draws count to adapt on. Return their effective number."""
    power = 1.0
    ess = _normalise(log_weights, power, weights)[0]
    while ess < _LEAST_TO_ADAPT and power > 1e-4:
        power *= 0.7
        ess = _normalise(log_weights, power, weights)[0]
    return ess


@compiled
def _improve(
    mixture: Mixture,
    values: np.ndarray,
    log_weights: np.ndarray,
    likelihood: np.ndarray,
    exploring: float,
    rng: np.random.Generator,
) -> None:
    """Adapt the mixture to the posterior, and with the share `exploring` to a flatter version of it."""
    weights, flatter = np.empty(len(log_weights)), np.empty(len(log_weights))
    ess = _normalise(log_weights, 1.0, weights)[0]
    heaviest = np.argmax(weights)
    if (
        mixture.shares[0] < 1.0
        and weights[heaviest] ** 2 * ess > 0.1
        and weights[heaviest] * len(weights) > 30
    ):
        # One draw causes much of the variance: it has found a peak that the mixture lacks.
        add_component(mixture, values, heaviest, nearest_component(mixture, values, heaviest), 0.4)
    ess = _temper(log_weights, weights)
    if exploring:
        for n in range(len(weights)):
            log_weights[n] -= (1 - _FLATTER) * likelihood[n]
        ess = max(ess, _temper(log_weights, flatter))
        for n in range(len(weights)):
            weights[n] += exploring * (flatter[n] - weights[n])
    count = min(len(weights) // 2, 4096)
    adapt(mixture, _resample(values, weights, count, rng), min(ess, count), 1 if count < 1024 else 2, rng)


@compiled
def _sample(
    program: Program,
    trials: np.ndarray,
    n_cues: int,
    mixture: Mixture,
    points: np.ndarray,
    constant: float,
    effort: Effort,
    exploring: float,
    rng: np.random.Generator,
    summary: np.ndarray,
) -> np.ndarray:
    n_draws, spent, attempt, fresh = effort.n_draws, 0, 0, mixture.shares[0] == 1.0
    while True:
        values = draw(mixture, points, n_draws, rng)
        likelihood = log_likelihoods(program, trials, n_cues, values)
        log_weights = _log_weights(mixture, values, likelihood, constant)
        weights = np.empty(n_draws)
        ess, log_evidence = _normalise(log_weights, 1.0, weights)
        spent += n_draws
        attempt += 1
        # Past the budget, only a pass that a newly found peak has wrecked is repeated, now with that peak covered.
        done = ess >= effort.target or spent >= effort.most_draws * (2 if ess > effort.target / 8 else 6)
        if not done or (ess < 0.6 * n_draws and not effort.last):
            _improve(mixture, values, log_weights, likelihood, exploring, rng)
        if done:
            break
        for _ in range(4 if n_draws > 4 * _SHORT_ROUND and ess < 0.05 * n_draws else 0):
            # A new component takes several steps to fit its peak, and short rounds are enough for them.
            few = draw(mixture, points, _SHORT_ROUND, rng)
            scores = log_likelihoods(program, trials, n_cues, few)
            _improve(mixture, few, _log_weights(mixture, few, scores, constant), scores, exploring, rng)
        # While a new proposal is still poor, adapting it again is cheaper than drawing more from it.
        if not (fresh and attempt < 4):
            growth = min(1.1 * effort.target / ess, 2.0 if ess < 0.1 * n_draws else 4.0)
            n_draws = min(256 * int(np.ceil(n_draws * growth / 256)), effort.most_draws)

    size = len(values)
    for i in range(size + 1):
        row, mean, squares = values[i] if i < size else likelihood, 0.0, 0.0
        for n in range(n_draws):
            mean += weights[n] * row[n]
        for n in range(n_draws):
            squares += weights[n] * (row[n] - mean) ** 2
        summary[i], summary[size + 1 + i] = mean, np.sqrt(squares)
    summary[-3], summary[-2], summary[-1] = log_evidence, ess, n_draws
    return _resample(values, weights, effort.n_kept, rng)


@compiled
def _scout(
    program: Program,
    trials: np.ndarray,
    n_cues: int,
    mixture: Mixture,
    constant: float,
    log_evidence: float,
    n_scouts: int,
    rng: np.random.Generator,
) -> None:
    """Let random walks climb from the prior as the likelihood is turned up, and cover the new peaks they reach."""
    size, mean = len(mixture.centres[0]), mixture.centres[0]
    values, moved = np.empty((size, n_scouts)), np.empty((size, n_scouts))
    likelihood, distance, reach = np.full(n_scouts, -np.inf), np.zeros(n_scouts), np.full(n_scouts, 0.5)
    for turn in range(_SCOUT_STEPS):
        power, new_distance = min(0.15 * 10.0 ** (turn / _SCOUT_STEPS), 1.0), np.zeros(n_scouts)
        for i in range(size):
            sd = mixture.scales[0, i, i]
            for n in range(n_scouts):
                step = sd * rng.standard_normal()
                moved[i, n] = values[i, n] + reach[n] * step if turn else mean[i] + 1.5 * step
                new_distance[n] += 0.5 * ((moved[i, n] - mean[i]) / sd) ** 2
        new = log_likelihoods(program, trials, n_cues, moved)
        for n in range(n_scouts):
            # The prior is turned up with the likelihood, so that the walks reach peaks in its tails.
            accepted = (
                power * (new[n] - likelihood[n] - new_distance[n] + distance[n]) > -rng.standard_exponential()
            )
            reach[n] *= 1.25 if accepted else 0.92
            if accepted:
                likelihood[n], distance[n] = new[n], new_distance[n]
                for i in range(size):
                    values[i, n] = moved[i, n]
    for _ in range(5):
        log_weights = _log_weights(mixture, values, likelihood, constant)
        heaviest = np.argmax(log_weights)
        if log_weights[heaviest] - log_evidence > 4.0:
            add_component(mixture, values, heaviest, 0, reach[heaviest])


class Sampler:
    """Keeps a proposal and a random stream for each learner, so that each pass starts from the last."""

    def __init__(self, model: Model, sequences: Sequences, seed: int, n_jobs: int | None) -> None:
        self.program, self.sequences, self.n_jobs = build_program(model, sampling=True), sequences, n_jobs
        self.generators = sequences.generators(seed)
        self.efficiency = np.full(len(sequences), 0.6)  # effective share of the last pass's draws
        n_components, self.exploring = (24, 0.3) if model.rule.rugged else (10, 0.0)
        self.mixtures = [empty_mixture(n_components, len(model.parameters)) for _ in range(len(sequences))]

    def sample(self, learners: np.ndarray, mean: np.ndarray, sd: np.ndarray, effort: Effort) -> Posteriors:
        """Sample some learners' posteriors under a prior with this mean and SD."""
        size = len(mean)
        points, constant = standard_points(size)
        draws = np.empty((len(learners), size, effort.n_kept), np.float32)
        summary = np.empty((len(learners), 2 * size + 5))
        scale = np.diag(sd)

        def one(index: int) -> None:
            learner = learners[index]
            mixture, rng = self.mixtures[learner], self.generators[learner]
            mixture.centres[0], mixture.scales[0] = mean, scale
            trials, n_cues = self.sequences[learner], self.sequences.n_cues[learner]
            needed = 128 * int(np.ceil(1.15 * effort.target / self.efficiency[learner] / 128))
            own = effort._replace(n_draws=min(needed, 2 * effort.n_draws)) if not self.exploring else effort
            draws[index] = _sample(
                self.program,
                trials,
                n_cues,
                mixture,
                points,
                constant,
                own,
                self.exploring,
                rng,
                summary[index],
            )

        in_threads(one, range(len(learners)), self.n_jobs)
        log_evidence, ess, n_draws = summary[:, -3:].T
        self.efficiency[learners] = ess / n_draws
        means, sds = summary[:, :size], summary[:, size + 1 : 2 * size + 1]
        return Posteriors(draws, means, sds, log_evidence, summary[:, size], ess, n_draws)

    def scout(self, learners: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> None:
        """If the likelihood is rugged, search for isolated peaks that draws from the proposals would miss."""
        if not self.exploring:
            return
        log_evidence = dict(
            zip(
                learners,
                self.sample(learners, mean, sd, Effort(1024, 256, 4096, 1)).log_evidence,
                strict=True,
            )
        )
        constant, n_scouts = standard_points(len(mean))[1], 1024 if len(learners) < 100 else 128

        def one(learner: int) -> None:
            trials, n_cues = self.sequences[learner], self.sequences.n_cues[learner]
            mixture, rng = self.mixtures[learner], self.generators[learner]
            _scout(self.program, trials, n_cues, mixture, constant, log_evidence[learner], n_scouts, rng)

        in_threads(one, list(learners), self.n_jobs)
        self.sample(learners, mean, sd, Effort(2048, 512, 2048, 1))
