"""The search for isolated peaks of a rugged posterior."""

import numpy as np

from gng_neuro.fitting.mixture import Mixture, add_component
from gng_neuro.fitting.weights import importance_weights
from gng_neuro.models.compiling import compiled
from gng_neuro.models.program import Program, log_likelihoods

_SCOUT_STEPS = 100


@compiled
def _widths(
    program: Program, trials: np.ndarray, n_cues: int, mixture: Mixture, peak: np.ndarray
) -> np.ndarray:
    """How far a peak extends along each parameter, from steps that double until the likelihood falls away."""
    size, n_steps = len(peak), 16
    values, widths = np.empty((size, 2 * n_steps * size + 1)), np.empty(size)
    for i in range(size):
        values[i] = peak[i]
        for n in range(2 * n_steps):
            values[i, 2 * n_steps * i + n] += mixture.scales[0, i, i] * 0.5 ** (n // 2) * (-1) ** n
    likelihood = log_likelihoods(program, trials, n_cues, values)
    for i in range(size):
        step = n_steps - 1
        while step and likelihood[2 * (n_steps * i + step - 1) :][:2].max() > likelihood[-1] - 1.0:
            step -= 1
        widths[i] = 1.4 * mixture.scales[0, i, i] * 0.5**step
    return widths


@compiled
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
        log_weights = importance_weights(mixture, values, likelihood, constant)
        heaviest = np.argmax(log_weights)
        if log_weights[heaviest] - log_evidence > 4.0:
            widths = _widths(program, trials, n_cues, mixture, values[:, heaviest])
            add_component(mixture, values, heaviest, np.diag(widths))
