"""One participant's posterior under a Gaussian prior, by adaptive importance sampling."""

from typing import NamedTuple

import numpy as np

from gng_neuro.fitting.mixture import Mixture, adapt, density, draw, empty_mixture, place, standard_points
from gng_neuro.models.compiling import compiled
from gng_neuro.models.declaration import Model
from gng_neuro.models.program import Program, build_program, log_likelihoods
from gng_neuro.models.sequences import Sequences
from gng_neuro.models.threads import in_threads
from gng_neuro.models.vector_math import exp, log

_HALF_LOG_TWO_PI = 0.9189385332046727
_LEAST_TO_ADAPT = 60.0  # weights are tempered until this many draws are effective


class Effort(NamedTuple):
    """Start with `n_draws`, go up to `most_draws` to make `target` of them effective, and keep `n_kept`."""

    n_draws: int
    target: int
    most_draws: int
    n_kept: int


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
def _improve(mixture: Mixture, values: np.ndarray, log_weights: np.ndarray, rng: np.random.Generator) -> None:
    weights, power = np.empty(len(log_weights)), 1.0
    ess = _normalise(log_weights, power, weights)[0]
    heaviest = np.argmax(weights)
    if mixture.shares[0] < 1.0 and weights[heaviest] ** 2 * ess > 0.25:
        # One draw causes much of the variance: it has found a peak that the mixture lacks.
        weakest = 1 + np.argmin(mixture.shares[1:])
        place(mixture, weakest, values, heaviest, np.argmax(mixture.shares), 0.5)
    while ess < _LEAST_TO_ADAPT and power > 1e-4:
        power *= 0.7
        ess = _normalise(log_weights, power, weights)[0]
    count = min(len(weights) // 2, 4096)
    adapt(mixture, _resample(values, weights, count, rng), min(ess, count), 1 if count < 1024 else 3, rng)


@compiled
def _sample(
    program: Program,
    trials: np.ndarray,
    n_cues: int,
    mixture: Mixture,
    points: np.ndarray,
    constant: float,
    effort: Effort,
    rng: np.random.Generator,
    summary: np.ndarray,
) -> np.ndarray:
    n_draws, spent, attempt = effort.n_draws, 0, 0
    while True:
        values = draw(mixture, points, n_draws, rng)
        likelihood = log_likelihoods(program, trials, n_cues, values)
        log_weights = _log_weights(mixture, values, likelihood, constant)
        weights = np.empty(n_draws)
        ess, log_evidence = _normalise(log_weights, 1.0, weights)
        spent += n_draws
        attempt += 1
        done = ess >= effort.target or spent >= 3 * effort.most_draws
        if not done or ess < 0.6 * n_draws:
            _improve(mixture, values, log_weights, rng)
        if done:
            break
        if attempt > 1 or ess > _LEAST_TO_ADAPT:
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


class Sampler:
    """Keeps a proposal and a random stream for each learner, so that each pass starts from the last."""

    def __init__(self, model: Model, sequences: Sequences, seed: int, n_jobs: int | None) -> None:
        self.program, self.sequences, self.n_jobs = build_program(model), sequences, n_jobs
        self.generators = sequences.generators(seed)
        n_components = 10 if model.rule.rugged else 5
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
            draws[index] = _sample(
                self.program, trials, n_cues, mixture, points, constant, effort, rng, summary[index]
            )

        in_threads(one, range(len(learners)), self.n_jobs)
        log_evidence, ess, n_draws = summary[:, -3:].T
        means, sds = summary[:, :size], summary[:, size + 1 : 2 * size + 1]
        return Posteriors(draws, means, sds, log_evidence, summary[:, size], ess, n_draws)
