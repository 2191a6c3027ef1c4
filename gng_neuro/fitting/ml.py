"""Maximum likelihood within bounds, by differential evolution on many small islands.

The search runs in the unit cube. Each island maps the cube to the bounds with its own curvature, so that some
explore values near zero finely and others explore evenly.
"""

import numpy as np
import pandas as pd

from gng_neuro.fitting.result import Estimates, point_estimates
from gng_neuro.models.compiling import compiled
from gng_neuro.models.declaration import Model
from gng_neuro.models.program import Program, build_program, log_likelihoods
from gng_neuro.models.sequences import Sequences
from gng_neuro.models.threads import in_threads
from gng_neuro.models.vector_math import exp

_ISLAND = 16
_SPREAD = 1e-4  # an island has converged when its members' log-likelihoods lie this close


@compiled
def _natural(cube: np.ndarray, box: np.ndarray) -> np.ndarray:
    values = np.empty_like(cube)
    for i in range(len(cube)):
        low, high, curvature = box[i, 0], box[i, 1], box[i, 2]
        row, unit, span = values[i], cube[i], (high - low) / (exp(curvature) - 1.0)
        for n in range(len(row)):
            row[n] = min(max(low + span * (exp(curvature * unit[n]) - 1.0), low), high)
    return values


@compiled
def _evolve(
    program: Program,
    trials: np.ndarray,
    n_cues: int,
    box: np.ndarray,
    cube: np.ndarray,
    island: int,
    n_generations: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Evolve the columns of `cube` in place, in islands of consecutive columns. Return their scores."""
    size, count = cube.shape
    score = log_likelihoods(program, trials, n_cues, _natural(cube, box))
    offspring = np.empty_like(cube)
    for _ in range(n_generations):
        settled = True
        for first in range(0, count, island):
            best = first + np.argmax(score[first : first + island])
            for n in range(first, first + island):
                settled &= score[best] - score[n] < _SPREAD * 1e-2
                bits = np.int64(rng.random() * 2.0**53)
                a = (bits & 1023) * island >> 10
                b = first + (a + 1 + ((bits >> 10 & 1023) * (island - 1) >> 10)) % island
                other = first + ((bits >> 20 & 1023) * island >> 10)
                guide = best if bits >> 30 & 1 else other
                step = 0.4 + (bits >> 31 & 63) / 128
                kept = (bits >> 37 & 1023) * 2 * size >> 10  # half of the offspring keep one coordinate
                for i in range(size):
                    moved = cube[i, n] + step * (
                        cube[i, guide] - cube[i, n] + cube[i, first + a] - cube[i, b]
                    )
                    # Overshooting the cube a little lets maxima on a bound be reached without trapping there.
                    inside = -0.02 < moved < 1.02
                    moved = moved if inside else 0.5 * (cube[i, n] + (1.02 if moved > 1 else -0.02))
                    offspring[i, n] = cube[i, n] if i == kept else moved
        if settled:
            break
        new = log_likelihoods(program, trials, n_cues, _natural(offspring, box))
        for n in range(count):
            if new[n] >= score[n]:
                score[n] = new[n]
                for i in range(size):
                    cube[i, n] = offspring[i, n]
    return score


def _box(model: Model) -> np.ndarray:
    """Low bound, high bound and curvature of each parameter."""
    rows = []
    for parameter in model.parameters:
        low, high = parameter.bounds
        curvature = {"log": np.log(high / max(low, high / 1e4)) * 0.8, "logit": 3.0}
        rows.append((low, high, curvature.get(parameter.transform, 1e-3)))
    return np.array(rows, dtype=float)


def _search(
    program: Program, model: Model, trials: np.ndarray, n_cues: int, rng: np.random.Generator
) -> tuple[np.ndarray, float, bool]:
    """Race the islands: after each leg the better half goes on."""
    box, size = _box(model), len(model.parameters)
    n_islands = 256 if model.rule.rugged else 32
    cube = rng.random((size, n_islands * _ISLAND))
    while True:
        last = n_islands <= 4
        score = _evolve(program, trials, n_cues, box, cube, _ISLAND, 1000 if last else 40, rng)
        score = score.reshape(n_islands, _ISLAND)
        if last:
            break
        n_islands //= 2
        better = np.argsort(-score.max(axis=1), kind="stable")[:n_islands]
        cube = np.ascontiguousarray(cube.reshape(size, -1, _ISLAND)[:, better].reshape(size, -1))
    best = score.argmax()
    return _natural(cube, box)[:, best], score.max(), np.ptp(score[best // _ISLAND]) < _SPREAD


def fit_ml(model: Model, sequences: Sequences, seed: int, n_jobs: int | None) -> Estimates:
    """Fit each learner alone. The log evidence is minus half the BIC."""
    program, generators = build_program(model, natural=True), sequences.generators(seed)
    found = in_threads(
        lambda i: _search(program, model, sequences[i], sequences.n_cues[i], generators[i]),
        range(len(sequences)),
        n_jobs,
    )
    values, log_likelihood, converged = map(np.array, zip(*found, strict=True))
    return point_estimates(
        model, sequences, values, pd.DataFrame({"log_likelihood": log_likelihood, "converged": converged})
    )
