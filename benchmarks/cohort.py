"""Inputs for the benchmarks: the real studies if GNG_NEURO_TEST_DATA names their folder, else simulated ones."""

import os
from pathlib import Path

import numpy as np

import gng_neuro as gng

#: Group means and SDs of valenced-learning, as fitted to the NSPN baseline.
NSPN = {
    "sensitivity": (2.13, 0.90),
    "learning_rate_win": (-2.27, 1.43),
    "learning_rate_avoid": (-2.12, 2.50),
    "pavlovian_bias": (-2.85, 2.35),
    "lapse": (-2.31, 0.98),
    "go_bias": (0.68, 0.86),
}
DATA = os.environ.get("GNG_NEURO_TEST_DATA")


def like_nspn(n_participants, seed=0):
    """A simulated cohort with the NSPN baseline's design and population."""
    model, rng = gng.get_model("valenced-learning"), np.random.default_rng([seed, 1])
    values = {p.name: p.to_natural(rng.normal(*NSPN[p.name], n_participants)) for p in model.parameters}
    return gng.simulate(model, "moutoussis2018", n_participants=n_participants, parameters=values, seed=seed)


def study(name):
    """The trials of ``nspn`` (its baseline), ``eeg`` or ``fmri``."""
    if DATA:
        return gng.read_trials(
            Path(DATA, "moutoussis2018/baseline" if name == "nspn" else f"gershman2021/{name}_trials.tsv")
        )
    print(f"GNG_NEURO_TEST_DATA is not set: {name} is simulated.")
    if name == "nspn":
        return like_nspn(817).trials
    return gng.simulate("adaptive-bayesian", "cavanagh2013" if name == "eeg" else "guitartmasip2012").trials
