"""Simulated cohorts with known correlations between two sessions."""

import numpy as np
import pandas as pd

import gng_neuro as gng


def two_sessions(model, population, correlations, n_participants, design, seed, shift=0.0):
    """Trials of the sessions 'pre' and 'post', and the true transformed values, shape (2, participants, K)."""
    model, rng = gng.get_model(model), np.random.default_rng(seed)
    mean, sd = np.transpose(population)
    first, fresh = rng.standard_normal((2, n_participants, len(mean)))
    correlations = np.asarray(correlations)
    true = np.array(
        [mean + sd * first, mean + shift + sd * (correlations * first + np.sqrt(1 - correlations**2) * fresh)]
    )
    parts = []
    for session, values in zip(["pre", "post"], true, strict=True):
        parameters = dict(zip(model.parameter_names, model.to_natural(values).T, strict=True))
        study = gng.simulate(
            model, design, n_participants=n_participants, parameters=parameters, seed=int(rng.integers(2**31))
        )
        parts.append(study.trials.assign(session=session))
    return pd.concat(parts, ignore_index=True), true
