"""The `recover` command."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gng_neuro.errors import InputError
from gng_neuro.fitting.comparison import models_to_compare
from gng_neuro.fitting.fit import fit
from gng_neuro.fitting.recovery import Family, Recovery, RecoveryJob, gather, run_job
from gng_neuro.models.catalog import suited
from gng_neuro.models.declaration import Model
from gng_neuro.reading.sources import read_sources
from gng_neuro.report.part import Part, Section
from gng_neuro.report.recovery import recovery_part
from gng_neuro.runtime.destination import check_destination
from gng_neuro.runtime.publishing import publish_results
from gng_neuro.runtime.settings import Config, Settings, load_settings
from gng_neuro.runtime.workers import Workers
from gng_neuro.trials.designs import Design, get_design, schedule


def _task(design: Design | pd.DataFrame) -> pd.DataFrame:
    """Trials that show which cues, keys and deadline the simulated studies will have."""
    if isinstance(design, Design):
        return schedule(design, 1, np.random.default_rng(0)).assign(deadline=design.deadline)
    return design


def _population(
    model: Model, design: Design | pd.DataFrame, settings: Settings, n_jobs: int | None
) -> np.ndarray:
    if isinstance(design, Design):
        return model.declared_priors
    group = fit(design, model, restart=settings.fit.restart, seed=settings.seed, n_jobs=n_jobs).group
    return group.groupby("parameter", sort=False)[["mean", "sd"]].mean().to_numpy()


def _task_in_words(plan: Design | pd.DataFrame, n_participants: int) -> str:
    if isinstance(plan, pd.DataFrame):
        return "on your own trial sequences"
    cues = "eight cues, with two Go keys," if plan.two_keys else "four cues"
    return (
        f"of {n_participants} participants. They saw each of {cues} {plan.trials_per_cue} times, and a correct "
        f"action gave the better outcome {plan.contingency:.0%} of the time"
    )


def recover(
    models: Sequence[str | Model] | None = None,
    design: str | Design | pd.DataFrame | Sequence[Path] = "guitartmasip2012",
    *,
    n_participants: int = 30,
    n_studies: int = 4,
    population: Family = "gaussian",
    out: str | Path | None = None,
    config: Config = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
) -> Recovery:
    """Simulate studies from each model, fit every model to each, and see what comes back.

    Parameters
    ----------
    models
        By default, those of the settings, which also give the method and the seed; or else the default comparison
        for the design.
    design
        With a design or its name, `n_participants` are drawn from each parameter's declared prior. With a trial
        table or a list of its files, its own participants and cue orders are simulated, from the group prior
        fitted to it.
    n_participants
        Of each simulated study, with a design.
    n_studies
        Simulated studies per model.
    population
        ``bimodal`` and ``uniform`` (within the bounds) test a prior of the wrong family.
    out
        A folder for tables, figures and a report.
    config
        A settings file, or a mapping in its shape.
    n_jobs, scheduler
        As in `run`.

    Returns
    -------
    Recovery
        True and recovered values, and which models won.
    """
    settings = load_settings(config)
    workers = Workers(n_jobs, scheduler, settings.slurm)
    check_destination(out, "recover", settings, () if isinstance(design, str | Design) else design)
    listed = [models] if isinstance(models, str | Model) else models or settings.fit.models
    if isinstance(design, str | Design):
        plan: Design | pd.DataFrame = get_design(design)
    else:
        plan = read_sources(design, settings.trials).trials
    task = _task(plan)
    candidates = [suited(model, task) for model in models_to_compare(listed, task)]
    if not 1 <= n_studies <= 1000 or n_participants < 3:
        raise InputError("Recovery needs 1 to 1,000 studies of at least 3 participants.")
    seeds = np.random.default_rng(settings.seed)
    jobs = {}
    for model in candidates:
        shared = (
            model,
            candidates,
            plan,
            n_participants,
            _population(model, plan, settings, n_jobs),
            population,
        )
        for study in range(n_studies):
            job = RecoveryJob(
                *shared,
                settings.fit.method,
                settings.fit.max_iterations,
                settings.fit.restart,
                int(seeds.integers(2**31)),
            )
            jobs[f"{model.name}, study {study + 1}"] = job
    result = gather(workers.map_all("Simulated studies", run_job, jobs))
    if out is None:
        return result
    own = isinstance(plan, pd.DataFrame)
    studies = "1 simulated study" if n_studies == 1 else f"{n_studies} simulated studies"
    about = (
        f"Each model played {studies} {_task_in_words(plan, n_participants)}. Parameters came from a "
        f"{population.replace('gaussian', 'Gaussian')} population, and were fitted by {settings.fit.method}."
    )
    publish_results(
        out,
        "recover",
        settings,
        "Recovery from simulated data",
        Part([Section("What was simulated", [about])]) + recovery_part(result),
        n_participants=n_participants,
        n_studies=n_studies,
        population=population,
        models=[model.name for model in candidates],
        design="own" if own else plan,
    )
    return result
