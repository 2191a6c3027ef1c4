"""Baseline: the likelihoods as they are usually written, one parameter vector at a time, under numba."""

import math

import numba
import numpy as np

from gng_neuro.models.sequences import ACTION, CUE, OUTCOME, WIN


def columns(matrix):
    """Cue, valence, action and outcome of one learner, as integer arrays."""
    return tuple(matrix[:, column].astype(np.int64) for column in (CUE, WIN, ACTION, OUTCOME))


@numba.njit(cache=True, nogil=True)
def valenced_learning(x, cue, win, go, outcome):
    sensitivity, rate_win, rate_avoid, pavlovian_bias, lapse, go_bias = x
    q, v, total = np.zeros((4, 2)), np.zeros(4), 0.0
    for t in range(len(cue)):
        s, a = cue[t], go[t]
        d = q[s, 1] - q[s, 0] + go_bias + pavlovian_bias * v[s]
        total += math.log((1 - lapse) / (1 + math.exp(-d if a else d)) + lapse / 2)
        rate = rate_win if win[t] else rate_avoid
        q[s, a] += rate * (sensitivity * outcome[t] - q[s, a])
        v[s] += rate * (sensitivity * outcome[t] - v[s])
    return total


@numba.njit(cache=True, nogil=True)
def adaptive_bayesian(x, cue, win, go, outcome):
    temperature, q_mean, q_confidence, v_mean, v_confidence = x
    q, n_q = np.full((4, 2), q_mean), np.full((4, 2), q_confidence)
    v, n_v = np.full(4, v_mean), np.full(4, v_confidence)
    log_odds = total = 0.0
    for t in range(len(cue)):
        s, a, r = cue[t], go[t], outcome[t]
        w = 1 / (1 + math.exp(-log_odds))
        d = temperature * ((1 - w) * (q[s, 1] - q[s, 0]) + w * v[s])
        total += math.log(1 / (1 + math.exp(-d if a else d)))
        log_odds += math.log(abs(v[s]) / abs(q[s, a]) if r else (1 - abs(v[s])) / (1 - abs(q[s, a])))
        n_v[s] += 1
        n_q[s, a] += 1
        v[s] += (r - v[s]) / n_v[s]
        q[s, a] += (r - q[s, a]) / n_q[s, a]
    return total


@numba.njit
def each_vector(likelihood, vectors, cue, win, go, outcome):
    """Loop in compiled code, so that Python's call overhead does not count against the baseline."""
    result = np.empty(len(vectors))
    for index in range(len(vectors)):
        result[index] = likelihood(vectors[index], cue, win, go, outcome)
    return result
