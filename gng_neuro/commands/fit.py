"""The `fit` command."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gng_neuro.commands.fits import (
    check_left_out,
    check_models,
    check_room,
    compared_models,
    fit_models,
    left_out,
)
from gng_neuro.commands.study import (
    covariate_source,
    study_effects,
    with_question,
    without_low_accuracy,
)
from gng_neuro.fitting.comparison import ModelComparison
from gng_neuro.options import check_n_jobs
from gng_neuro.reading.sources import Source, read_sources
from gng_neuro.report.behaviour import behaviour_part
from gng_neuro.report.effects import effects_part
from gng_neuro.report.models import models_part
from gng_neuro.report.reading import reading_part
from gng_neuro.runtime.destination import check_destination
from gng_neuro.runtime.drafts import drafting
from gng_neuro.runtime.publishing import publish_results
from gng_neuro.runtime.settings import Config
from gng_neuro.stats.behaviour.analysis import behaviour


def fit_study(
    sources: Source | Sequence[Source],
    out: str | Path | None = None,
    config: Config = None,
    *,
    effects: Sequence[str] = (),
    covariates: str | Path | pd.DataFrame | None = None,
    n_jobs: int | None = None,
) -> ModelComparison:
    """Read trials, and fit and compare models.

    Parameters
    ----------
    sources
        Tables, folders, a BIDS study or DataFrames.
    out
        A folder for the tables, figures and report; by default nothing is written.
    config
        A settings file, or a mapping such as ``{"fit": {"models": ["rl"]}}``.
    effects, covariates
        As in `fit`. The settings can also give them.
    n_jobs
        Threads; by default one per core.

    Returns
    -------
    ModelComparison
        The fits, their regressors and their comparison.
    """
    settings = with_question(config, effects, covariates)
    check_n_jobs(n_jobs)
    check_models(settings.fit.models)
    check_destination(out, "fit", settings, sources)
    reading = read_sources(sources, settings.trials, settings.fit.kept_apart)
    trials, excluded = without_low_accuracy(reading.trials, settings.min_accuracy)
    check_left_out(trials, settings.fit.left_out)
    names = compared_models(settings, trials)
    check_room(trials, names)
    people = covariate_source(covariates, settings, sources)
    coded, asked = study_effects(trials, settings, people, names)
    with drafting(out, "fit") as draft:
        models = fit_models(trials, names, settings, n_jobs, draft, effects=coded)
        if draft is not None:
            part = reading_part(reading) + excluded + behaviour_part(behaviour(trials, coded))
            part += models_part(models, models.best, coded) + asked + effects_part(models.by_criterion, coded)
            part += left_out(models.by_evidence, settings.fit.left_out, settings, n_jobs)
            publish_results(draft, "fit", settings, "Go/NoGo study", part)
    return models
