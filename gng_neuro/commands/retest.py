"""The `retest` command, and the psychometric part of `run`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gng_neuro.commands.fits import check_left_out, check_models, check_room, fit_models, left_out
from gng_neuro.commands.plan import designs_with, run_plan
from gng_neuro.commands.study import (
    covariate_source,
    study_effects,
    with_question,
    without_low_accuracy,
)
from gng_neuro.effects.covariates import match_covariates
from gng_neuro.errors import InputError
from gng_neuro.fitting.comparison import ModelComparison
from gng_neuro.models.catalog import get_model
from gng_neuro.models.simulation import chances_of_better_outcome
from gng_neuro.psychometrics.measures import session_order
from gng_neuro.psychometrics.planner import PlanJob
from gng_neuro.psychometrics.retest import Retest, analyse_retest
from gng_neuro.reading.sources import Source, read_sources
from gng_neuro.report.effects import effects_part
from gng_neuro.report.models import models_part
from gng_neuro.report.part import Part
from gng_neuro.report.reading import reading_part
from gng_neuro.report.retest import retest_part
from gng_neuro.runtime.destination import check_destination
from gng_neuro.runtime.drafts import drafting
from gng_neuro.runtime.publishing import publish_results
from gng_neuro.runtime.settings import Config, Settings
from gng_neuro.runtime.workers import Workers

logger = logging.getLogger(__name__)


def read_covariates(
    source: Path | pd.DataFrame | None, trials: pd.DataFrame, use: Sequence[str] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """The usable covariates of the participants in `trials`, and notices about the rest."""
    subjects = list(trials["subject"].unique())
    if source is None:
        return pd.DataFrame(index=pd.Index(subjects, name="subject")), []
    found = match_covariates(source, subjects, use)
    for notice in found[1]:
        logger.warning(notice)
    return found


def _simulated_reliability(
    result: Retest, models: ModelComparison, settings: Settings, workers: Workers
) -> pd.DataFrame:
    """Simulate the study as it was run, from the joint fit's population, beside what was observed."""
    fit = models.fits[result.joint.model.name]
    pair = result.main_pair("reliability")
    first, n = pair[["first", "n"]].iloc[0]
    levels = result["population"].set_index(["session", "term", "measure"])["estimate"][first].unstack("term")
    reliability = pair.set_index(["method", "measure"])["estimate"]
    population = levels[["mean", "sd"]].assign(stability=reliability["joint"]).loc[fit.model.parameter_names]
    own = fit.trials[fit.trials["session"] == first]
    contingency = float(np.median(chances_of_better_outcome(own).max(axis=1)))
    longer = designs_with(settings.retest.plan_trials, contingency) if settings.retest.plan_trials else []
    table = run_plan(
        PlanJob(
            fit.model,
            own,
            population.to_numpy(),
            n,
            settings.fit.method,
            settings.fit.max_iterations,
            fit.sequences.restart,
            settings.seed,
        ),
        [own, *longer],
        workers,
    )
    return table.assign(observed=table["measure"].map(reliability["pearson"]))


def psychometrics(
    models: ModelComparison, covariates: pd.DataFrame, settings: Settings, workers: Workers
) -> Retest:
    """Analyse the fitted sessions, and simulate the reliability to expect of them."""
    separate = models.fits[get_model(settings.retest.model).name]
    others = [fit for fit in models.fits.values() if fit is not separate]
    sessions = session_order(separate.trials, settings.retest.sessions)
    logger.info("Fitting the sessions jointly, in the order %s", ", ".join(sessions))
    result = analyse_retest(
        separate,
        sessions,
        covariates,
        others,
        seed=settings.seed,
        n_jobs=workers.n_jobs,
        max_iterations=settings.fit.max_iterations,
    )
    for notice in result.notices:
        if notice not in result.joint.notices:  # which has warned already
            logger.warning(notice)
    plan = _simulated_reliability(result, models, settings, workers)
    return replace(result, tables=result.tables | {"plan": plan})


def retest(
    sources: Source | Sequence[Source],
    out: str | Path | None = None,
    config: Config = None,
    *,
    effects: Sequence[str] = (),
    covariates: str | Path | pd.DataFrame | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
) -> Retest:
    """Reliability, change, validity and clusters for a study with several sessions.

    Parameters
    ----------
    sources
        Tables, folders, a BIDS study or DataFrames.
    out
        A folder for the tables, figures and report; by default nothing is written.
    config
        A settings file, or a mapping such as ``{"retest": {"model": "rl"}}``.
    effects, covariates
        As in `fit`; the settings can also give them. All covariates are also related to the measures.
    n_jobs, scheduler
        As in `run`.

    Returns
    -------
    Retest
        Every table, by name.
    """
    settings = with_question(config, effects, covariates)
    workers = Workers(n_jobs, scheduler, settings.slurm)
    name = get_model(settings.retest.model).name
    names = [settings.retest.model, *settings.retest.other_models]
    check_models(names)
    check_destination(out, "retest", settings, sources)
    reading = read_sources(sources, settings.trials, settings.fit.kept_apart)
    chosen = reading.trials["session"].isin(session_order(reading.trials, settings.retest.sessions))
    trials, excluded = without_low_accuracy(reading.trials[chosen], settings.min_accuracy)
    source = covariate_source(covariates, settings, sources)
    coded, asked = study_effects(trials, settings, source, names)
    known, notices = read_covariates(source, trials, settings.retest.use_covariates)
    if (covariates is not None or settings.covariate_file(None)) and known.shape[1] == 0:
        raise InputError(
            f"{' '.join(notices)} No covariate is left: correct the table, or leave it out.".strip()
        )
    check_left_out(trials, settings.fit.left_out)
    check_room(trials, names)
    with drafting(out, "retest") as draft:
        models = fit_models(trials, names, settings, n_jobs, draft, effects=coded, also=names)
        result = psychometrics(models, known, settings, workers)
        if coded:
            estimated = pd.concat(one.effects for one in models.fits.values())
            result = replace(result, effects=estimated)
        if draft is not None:
            part = reading_part(reading) + excluded + Part(notices=notices) + models_part(models, name)
            part += asked + effects_part(list(models.fits.values()), coded)
            part += retest_part(result, models.fits[name])
            predicted = settings.fit.left_out or ("each" if len(models.ranked) > 1 else [])
            part += left_out(list(models.ranked.values()), predicted, settings, n_jobs)
            publish_results(draft, "retest", settings, f"Psychometrics of {name}", part)
    return result
