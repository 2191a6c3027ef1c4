"""The reliability and the power to expect from a design, by simulation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from gng_neuro.fitting.fit import Method, fit
from gng_neuro.models.declaration import Model
from gng_neuro.models.sequences import Restart
from gng_neuro.models.simulation import simulate
from gng_neuro.psychometrics.coefficients import Z
from gng_neuro.stats.null import ALPHA
from gng_neuro.trials.designs import Design

N_SIMULATED = 400
DESIGNS = ("between", "within")
_SAMPLE_SIZES = (20, 30, 40, 60, 80, 100, 150, 200, 300, 400)


@dataclass(frozen=True, eq=False)
class PlanJob:
    """A simulated cohort.

    Attributes
    ----------
    design
        A design, or the trials of one session, whose cue orders the simulated participants take in turn.
    population
        Per parameter: the mean and SD on the transformed scale, and the true correlation between sessions.
    n_participants
        Size of the planned study, for which the range of results is given.
    """

    model: Model
    design: Design | pd.DataFrame
    population: np.ndarray
    n_participants: int
    method: Method
    max_iterations: int | None
    restart: Restart
    seed: int
    n_threads: int | None = 1


def _cohort(design: Design | pd.DataFrame) -> Design | pd.DataFrame:
    if isinstance(design, Design):
        return design
    people = list(design.groupby("subject").indices.values())
    rows = [people[number % len(people)] for number in range(N_SIMULATED)]
    labels = np.repeat(np.arange(N_SIMULATED), [len(part) for part in rows]).astype(str)
    return design.iloc[np.concatenate(rows)].assign(subject=labels).reset_index(drop=True)


def _noise(true: np.ndarray, estimates: pd.DataFrame, scores: pd.DataFrame) -> np.ndarray:
    """The SD that one participant's `scores` add to the estimate of an effect, in SDs of the `true` parameters.

    Estimates shrink and mix the true parameters. An effect that may lie on any of them must undo both.
    """
    mixing = np.linalg.lstsq(true - true.mean(axis=0), estimates - estimates.mean(), rcond=None)[0]
    return np.std(scores.to_numpy() @ np.linalg.pinv(mixing), axis=0, ddof=1)


def power(plan: pd.DataFrame, effect_size: float, n: Any, design: str) -> np.ndarray:
    """The chance of p < 0.05 for each row of `simulate_reliability`, with `n` participants in all.

    The `effect_size` is in SDs of the true parameter. The `design` is ``between`` two equal groups, or ``within``
    people who have two sessions.
    """
    is_between = design == "between"
    df = n - 2 if is_between else n - 1
    standard_error = plan[f"noise_{design}"].to_numpy() * (2 if is_between else 1) / np.sqrt(n)
    return stats.ncf.sf(stats.f.isf(ALPHA, 1, df), 1, df, (effect_size / standard_error) ** 2)


def power_curves(plan: pd.DataFrame, effect_size: float) -> pd.DataFrame:
    """The `power` of both designs, at the planned number of participants and at others."""
    parts = [
        plan[["measure", "n_trials"]].assign(
            design=design, n=n, effect_size=effect_size, power=power(plan, effect_size, n, design)
        )
        for design in DESIGNS
        for n in sorted({*_SAMPLE_SIZES, *plan["n"]})
    ]
    return pd.concat(parts, ignore_index=True)


def simulate_reliability(job: PlanJob) -> pd.DataFrame:
    """Fit three simulated sessions separately: a first, a repeat with the same parameters, and one after change.

    Returns
    -------
    DataFrame
        Per parameter: ``recovery`` (estimate with truth), ``in_silico`` (first with repeat), and the retest
        correlation to expect (``estimate``), with the range that holds 95% of studies of the planned size.
        ``noise_between`` and ``noise_within`` are for `power`.
    """
    rng = np.random.default_rng([job.seed, 2])
    model = job.model
    design = _cohort(job.design)
    mean, sd, stability = job.population.T
    first, fresh = rng.standard_normal((2, N_SIMULATED, len(mean)))
    later = stability * first + np.sqrt(1 - stability**2) * fresh
    estimates = []
    for standard in (first, first, later):
        true = dict(zip(model.parameter_names, model.to_natural(mean + sd * standard).T, strict=True))
        seed = int(rng.integers(2**31))
        trials = simulate(
            model, design, n_participants=N_SIMULATED, parameters=true, restart=job.restart, seed=seed
        ).trials
        estimates.append(
            fit(
                trials,
                model,
                method=job.method,
                max_iterations=job.max_iterations,
                restart=job.restart,
                seed=seed,
                n_jobs=job.n_threads,
            ).estimates("transformed")[model.parameter_names]
        )
    expected = estimates[0].corrwith(estimates[2])
    both_true = np.vstack([first, later])
    both = pd.concat([estimates[0], estimates[2]])
    # Both the planned study and this simulation have sampling error.
    margin = Z * np.sqrt(1 / (job.n_participants - 3) + 1 / (N_SIMULATED - 3))
    columns = {
        "n_trials": round(len(trials) / N_SIMULATED),
        "n": job.n_participants,
        "true_correlation": stability,
        "recovery": estimates[0].corrwith(pd.DataFrame(first, columns=model.parameter_names)),
        "in_silico": estimates[0].corrwith(estimates[1]),
        "estimate": expected,
        "lower": np.tanh(np.arctanh(expected) - margin),
        "upper": np.tanh(np.arctanh(expected) + margin),
        "noise_between": _noise(both_true, both, both),
        "noise_within": _noise(both_true, both, estimates[0] - estimates[2]),
    }
    return pd.DataFrame(columns).rename_axis("measure").reset_index()
