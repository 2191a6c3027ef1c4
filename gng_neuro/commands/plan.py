"""The `plan` command: the reliability and power to expect from a number of trials and participants."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gng_neuro.errors import InputError
from gng_neuro.fitting.result import Fit
from gng_neuro.models.catalog import get_model
from gng_neuro.models.declaration import Model
from gng_neuro.psychometrics.planner import DESIGNS, PlanJob, power, power_curves, simulate_reliability
from gng_neuro.report.retest import plan_part, power_part
from gng_neuro.runtime.destination import check_destination
from gng_neuro.runtime.publishing import publish_results
from gng_neuro.runtime.settings import Config, load_settings
from gng_neuro.runtime.workers import Workers
from gng_neuro.trials.designs import Design

_MAX_EFFECT_SIZE = 3


def run_plan(job: PlanJob, designs: Sequence[Design | pd.DataFrame], workers: Workers) -> pd.DataFrame:
    """Simulate one cohort on each design."""
    if len(designs) == 1 and workers.scheduler is None:  # it has all the cores to itself
        job = replace(job, n_threads=workers.n_jobs)
    jobs = {f"Design {number + 1}": replace(job, design=design) for number, design in enumerate(designs)}
    table = pd.concat(workers.map_all("Simulated cohorts", simulate_reliability, jobs))
    return table.sort_values("n_trials", kind="stable", ignore_index=True)


def designs_with(n_trials: Sequence[int], contingency: float) -> list[Design]:
    """Four-cue designs with these numbers of trials per session."""
    if any(count < 4 or count % 4 for count in n_trials) or not 0.5 < contingency <= 1:
        raise InputError(
            "Plan for numbers of trials that are multiples of 4, and a contingency above 0.5, up to 1."
        )
    return [Design(count // 4, contingency) for count in dict.fromkeys(n_trials)]


def plan(
    model: str | Model | Fit = "valenced-learning",
    n_trials: Sequence[int] = (72, 144, 288, 576),
    *,
    n_participants: int = 100,
    stability: float = 0.7,
    contingency: float = 0.8,
    effect_size: float = 0.5,
    out: str | Path | None = None,
    config: Config = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Simulate each parameter's retest correlation, and the power to find an effect on it, by length of task.

    Parameters
    ----------
    model
        A hierarchical fit, such as of a pilot study, whose first group prior is the population; or a model,
        whose declared priors are.
    n_trials, contingency
        Trials per session, over four cues, and the chance of the better outcome after a correct action.
    n_participants
        Size of the planned study.
    stability
        The true correlation of each parameter between sessions.
    effect_size
        The effect to find, in SDs of the true parameter between people (Cohen's d).
    out
        A folder for the table, figure and report.
    config
        Settings, for the seed and the fitter.
    n_jobs, scheduler
        As in `run`.

    Returns
    -------
    DataFrame
        Per parameter and number of trials: recovery, the retest correlation to expect, and the power for two equal
        groups (``power_between``) or two sessions (``power_within``).
    """
    settings = load_settings(config)
    workers = Workers(n_jobs, scheduler, settings.slurm)
    check_destination(out, "plan", settings)
    if not (n_trials and n_participants >= 5 and -1 <= stability <= 1):
        raise InputError("Plan for some trials, at least 5 participants, and a stability between -1 and 1.")
    if not 0 < effect_size <= _MAX_EFFECT_SIZE:
        raise InputError(
            f"The effect size is {effect_size}. Give it in SDs, above 0 and up to {_MAX_EFFECT_SIZE}."
        )
    chosen = model.model.constant if isinstance(model, Fit) else get_model(model)
    levels = chosen.declared_priors
    if isinstance(model, Fit):
        if model.group.empty:
            raise InputError(
                f"A fit by {model.method} has no group prior to simulate from. Use one by em or mcmc."
            )
        levels = model.group[["mean", "sd"]].to_numpy()[: len(levels)]
    if settings.fit.restart not in ("session", "run"):
        raise InputError(
            f"A planned task has no {settings.fit.restart} at which to restart learning. Set fit.restart to session."
        )
    designs = designs_with(n_trials, contingency)
    population = np.column_stack([levels, np.full(len(levels), stability)])
    job = PlanJob(
        chosen,
        designs[0],
        population,
        n_participants,
        settings.fit.method,
        settings.fit.max_iterations,
        settings.fit.restart,
        settings.seed,
    )
    table = run_plan(job, designs, workers)
    for design in DESIGNS:
        table[f"power_{design}"] = power(table, effect_size, n_participants, design)
    if out is not None:
        publish_results(
            out,
            "plan",
            settings,
            f"Simulated studies of {chosen.name}",
            power_part(power_curves(table, effect_size), n_participants)
            + plan_part(table, settings.fit.method),
            model=chosen.name,
            mean_sd_and_stability=population,
            n_trials=n_trials,
            n_participants=n_participants,
            contingency=contingency,
            effect_size=effect_size,
        )
    return table
