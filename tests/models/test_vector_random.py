import numpy as np
import pytest
from scipy import stats

from gng_neuro.fitting.methods.mixture import draw_independent, empty_mixtures, mixture_of
from gng_neuro.models.engine.compiling import compiled
from gng_neuro.models.engine.vector_random import fill_exponential, fill_normal


@compiled
def draw_all(mixture, exponential, normal, mixed, rng):
    fill_exponential(exponential, rng)
    fill_normal(normal, rng)
    draw_independent(mixture, mixed, rng)


@pytest.mark.parametrize("size", [2, 3])
def test_draws_follow_their_distributions(size):
    count = 200_000
    mixture = mixture_of(empty_mixtures(1, 3, size), 0)
    mixture.shares[:] = [0.3, 0.7, 0]
    mixture.centres[1] = 100
    mixture.scales[1, 1, 0] = 2
    exponential = np.empty(count)
    normal = np.empty(count)
    mixed = np.empty((size, count))
    draw_all(mixture, exponential, normal, mixed, np.random.default_rng(size))

    assert stats.kstest(exponential, "expon").pvalue > 0.01
    assert stats.kstest(normal, "norm").pvalue > 0.01
    assert abs(stats.pearsonr(*normal.reshape(2, -1) ** 2).statistic) < 0.01
    assert abs(stats.pearsonr(exponential[1:], exponential[:-1]).statistic) < 0.01
    second = mixed[:, mixed[0] > 50] - 100
    assert second.shape[1] / count == pytest.approx(0.7, abs=0.004)
    squares = (np.linalg.solve(mixture.scales[1], second) ** 2).mean(axis=0)
    assert stats.kstest(squares, stats.f(size, 8 + size % 2).cdf).pvalue > 0.01
