import numpy as np

from gng_neuro.eeg.slopes import find_clusters, group_slopes


def clusters(seed, effect):
    rng, position = np.random.default_rng(seed), (np.arange(60) + 0.5) / 60
    regressors = rng.normal(size=(12, 60)) - 4 * position
    signals = rng.normal(size=(12, 60, 20)) + 3 * position[:, None]
    signals[..., 5:10] += effect * regressors[..., None]
    slopes = group_slopes([(position, r) for r in regressors], lambda i: (position, signals[i]), seed)
    assert slopes.mean.max() < -0.3  # the shared drift
    return find_clusters(slopes.t, slopes.n)


def test_shared_drift_is_no_effect_and_a_planted_one_is_found():
    assert sum((clusters(seed, 0)[1] < 0.05).any() for seed in range(40)) <= 5
    labels, p = clusters(0, -0.5)
    assert p[0] < 0.01 and (labels[5:10] == 1).all()
