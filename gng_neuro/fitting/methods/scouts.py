"""The search for isolated peaks of a rugged posterior."""

import numpy as np

from gng_neuro.fitting.methods.mixture import Mixture, add_component
from gng_neuro.fitting.methods.weights import importance_weights
from gng_neuro.models.engine.compiling import compiled
from gng_neuro.models.engine.program import Program, log_likelihoods
from gng_neuro.models.engine.vector_random import fill_exponential, fill_normal

_SCOUT_STEPS = 100
_STEPS = 0.5 ** np.arange(15.0, -1, -1)  # in SDs of the prior


@compiled
def _climb(
    program: Program,
    trials: np.ndarray,
    n_cues: int,
    mixture: Mixture,
    n_scouts: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Let random walks climb from the prior as the likelihood is turned up. Return their ends and likelihoods."""
    size = len(mixture.centres[0])
    mean = mixture.centres[0]
    values = np.empty((size, n_scouts))
    moved = np.empty((size, n_scouts))
    likelihood = np.full(n_scouts, -np.inf)
    distance = np.zeros(n_scouts)
    luck = np.empty(n_scouts)
    reach = np.full(n_scouts, 0.5)
    for turn in range(_SCOUT_STEPS):
        power = min(0.15 * 10.0 ** (turn / _SCOUT_STEPS), 1.0)
        new_distance = np.zeros(n_scouts)
        fill_normal(moved.reshape(-1), rng)
        fill_exponential(luck, rng)
        for i in range(size):
            sd = mixture.scales[0, i, i]
            for n in range(n_scouts):
                step = sd * moved[i, n]
                moved[i, n] = values[i, n] + reach[n] * step if turn else mean[i] + 1.5 * step
                new_distance[n] += 0.5 * ((moved[i, n] - mean[i]) / sd) ** 2
        new = log_likelihoods(program, trials, n_cues, moved)
        for n in range(n_scouts):
            # The prior is turned up with the likelihood, so that the walks reach peaks in its tails.
            accepted = power * (new[n] - likelihood[n] - new_distance[n] + distance[n]) > -luck[n]
            reach[n] *= 1.25 if accepted else 0.92
            if accepted:
                likelihood[n] = new[n]
                distance[n] = new_distance[n]
                for i in range(size):
                    values[i, n] = moved[i, n]
    return values, likelihood


def _widths(
    program: Program, trials: np.ndarray, n_cues: int, peak: np.ndarray, sd: np.ndarray
) -> np.ndarray:
    """How far a peak extends along each parameter, from steps that double until the likelihood falls away."""
    offsets = np.diag(sd)[:, :, None, None] * np.outer(_STEPS, [1, -1])
    values = peak[:, None] + np.c_[offsets.reshape(len(sd), -1), np.zeros(len(sd))]
    likelihood = log_likelihoods(program, trials, n_cues, values)
    high = likelihood[:-1].reshape(offsets.shape[1:]).max(axis=2) > likelihood[-1] - 1.0
    return sd * _STEPS[high[:, 1:].cumprod(axis=1).sum(axis=1)]


def scout(
    program: Program,
    trials: np.ndarray,
    n_cues: int,
    mixture: Mixture,
    constant: float,
    log_evidence: float,
    n_scouts: int,
    rng: np.random.Generator,
) -> None:
    """Add components to the mixture for the peaks that scouts reach and that it covers least."""
    values, likelihood = _climb(program, trials, n_cues, mixture, n_scouts, rng)
    for _ in range(5):
        log_weights = importance_weights(mixture, values, likelihood, constant)
        if log_weights.max() - log_evidence < 4.0:
            break
        heaviest = log_weights.argmax()
        widths = _widths(program, trials, n_cues, values[:, heaviest], mixture.scales[0].diagonal())
        add_component(mixture, values, heaviest, np.diag(1.4 * widths))
