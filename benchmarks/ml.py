"""`ml`: its time on the real studies, and its maxima on simulated data beside SciPy's search and its own reruns."""

import numpy as np
from scipy.optimize import minimize

import gng_neuro as gng
from benchmarks import scalar
from benchmarks.cohort import study
from benchmarks.timing import check, fastest

MODELS = ["rl", "fixed-bayesian", "adaptive-bayesian"]


def five_starts(matrix, bounds, rng):
    """The paper's method: the best of five gradient searches from random points."""
    columns = scalar.columns(matrix)

    def loss(x):
        return -scalar.adaptive_bayesian(x, *columns)

    return -np.nanmin(
        [minimize(loss, start, bounds=bounds).fun for start in rng.uniform(*bounds.T, (5, len(bounds)))]
    )


if __name__ == "__main__":
    for name in ("eeg", "fmri"):
        trials = study(name)
        for model in MODELS:
            gng.fit(trials.iloc[:10], model, method="ml")
        seconds = fastest(lambda trials=trials: [gng.fit(trials, model, method="ml") for model in MODELS])[1]
        check(f"{name}: three models, seconds", seconds, at_most=10)

    trials, rng = (
        gng.simulate("adaptive-bayesian", "cavanagh2013", n_participants=34, seed=99).trials,
        np.random.default_rng(0),
    )
    fits = [gng.fit(trials, "adaptive-bayesian", method="ml", seed=seed) for seed in range(5)]
    ours = np.array([fit.fits["log_likelihood"] for fit in fits])
    bounds = np.array([parameter.bounds for parameter in fits[0].model.parameters], dtype=float)
    theirs = np.array([five_starts(fits[0].sequences[learner], bounds, rng) for learner in range(34)])
    best = np.maximum(ours.max(axis=0), theirs)
    print(
        f"34 simulated participants: five gradient starts fall {(best - theirs).sum():.1f} short of the best of all"
    )
    check("  ml's total shortfall", (best - ours[0]).sum(), at_most=20)
    check(
        "  ml's worst shortfall against the gradient starts", max((theirs - ours[0]).max(), 0), at_most=0.01
    )
