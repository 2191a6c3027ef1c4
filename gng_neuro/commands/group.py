"""The group level of `run`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from gng_neuro.commands.fits import compared_models, fit_models, left_out
from gng_neuro.commands.relations import relations_part
from gng_neuro.commands.retest import psychometrics, read_covariates
from gng_neuro.commands.study import study_effects, without_low_accuracy
from gng_neuro.effects.coding import Effects, coded_meanings
from gng_neuro.effects.formula import columns_of
from gng_neuro.errors import InputError
from gng_neuro.fitting.comparison import ModelComparison
from gng_neuro.fitting.result import Fit
from gng_neuro.models.catalog import get_model
from gng_neuro.models.regressors import regressor_meanings
from gng_neuro.psychometrics.measures import session_order
from gng_neuro.reading.result import Reading
from gng_neuro.report.behaviour import behaviour_part
from gng_neuro.report.effects import effects_part
from gng_neuro.report.models import models_part
from gng_neuro.report.part import Part
from gng_neuro.report.reading import reading_part
from gng_neuro.report.retest import retest_part
from gng_neuro.runtime.folder import Folder
from gng_neuro.runtime.modality import Group, Measurements, Modality, Participant, Signal
from gng_neuro.runtime.publishing import publish
from gng_neuro.runtime.settings import Settings
from gng_neuro.runtime.workers import Workers
from gng_neuro.stats.behaviour.analysis import behaviour
from gng_neuro.trials.schema import COLUMNS, KEYS, add_columns


def _is_simulated(root: Path) -> bool:
    try:
        name = json.loads((root / "dataset_description.json").read_bytes())["Name"]
    except OSError, ValueError, LookupError, TypeError:
        return False
    return str(name).startswith("Simulated")


def _why_no_retest(trials: pd.DataFrame, settings: Settings) -> list[str] | None:
    """None if the retest analyses apply. Otherwise a notice, where there are several sessions but too few repeat."""
    if not settings.retest.enabled or trials["session"].nunique() < 2:
        return []
    try:
        session_order(trials, settings.retest.sessions)
    except InputError as error:
        return [f"The retest analyses were left out. {error.text}"]
    return None


def _retest(root: Path, models: ModelComparison, settings: Settings, workers: Workers) -> Part:
    separate = models.fits[get_model(settings.retest.model).name]
    try:
        file = settings.covariate_file(root)
        covariates, notices = read_covariates(file, separate.trials, settings.retest.use_covariates)
        result = psychometrics(models, covariates, settings, workers)
    except InputError as error:
        return Part(failures=[f"Retest analyses: {error.text}"])
    return Part(notices=notices) + retest_part(result, separate)


def _with_signals(trials: pd.DataFrame, gathered: Sequence[Measurements]) -> pd.DataFrame:
    for found in gathered:
        joined = trials[KEYS].merge(found.table, how="left", on=KEYS, validate="one_to_one")
        trials = add_columns(trials, joined.drop(columns=KEYS).set_axis(trials.index))
    return trials


def _independent_of(fit: Fit, effects: Effects, signals: Sequence[Signal]) -> tuple[list[Signal], Part]:
    """The signals that did not feed a model. The others' relation to its regressors would be circular."""
    sloped = fit.effects["term"] if len(fit.effects) else []
    variables = [name for term in effects.terms if term.name in set(sloped) for name in term.variables]
    fed = {*fit.model.rule.inputs, *(column for name in variables for column in columns_of(name, {}))}
    notices = [
        f"{signal.name} feeds {fit.model.name}, so it was not tested against that model's regressors."
        for signal in signals
        if signal.name in fed
    ]
    return [signal for signal in signals if signal.name not in fed], Part(notices=notices)


def group_level(
    folder: Folder,
    settings: Settings,
    workers: Workers,
    reading: Reading,
    people: dict[str, Participant],
    measured: Sequence[tuple[Modality, dict[str, Any]]],
    failures: list[str],
) -> list[str]:
    """Gather the signals, fit the models, relate the two, and publish. Return all failures.

    `measured` holds each modality with the summaries of the participants for whom it succeeded.
    """
    root = next(iter(people.values())).root
    source = get_model(settings.fit.regressors_from)
    choices, excluded = without_low_accuracy(reading.trials, settings.min_accuracy)
    kept = set(choices["subject"])
    measured = [
        (modality, {subject: summary for subject, summary in summaries.items() if subject in kept})
        for modality, summaries in measured
        if kept & set(summaries)
    ]

    def study(summaries: dict[str, Any], trials: pd.DataFrame, effects: Effects) -> Group:
        members = {subject: people[subject] for subject in summaries}
        return Group(folder.root, settings, workers, members, trials, effects)

    gathered = [
        modality.gather(study(summaries, choices, Effects()), summaries) for modality, summaries in measured
    ]
    signals = [
        signal
        for (modality, _), found in zip(measured, gathered, strict=True)
        for signal in modality.signals(settings)
        if signal.name in found.table
    ]
    no_retest = _why_no_retest(choices, settings)
    names = [*compared_models(settings, choices), settings.fit.regressors_from]
    if no_retest is None:
        names.append(settings.retest.model)
    recorded = _with_signals(choices, gathered)
    effects, asked = study_effects(recorded, settings, settings.covariate_file(root), names)
    # A fit is kept while its trials stand, so it gets only the signals that a rule reads.
    inputs = [name for model in names for name in get_model(model).inputs if name in recorded]
    fitted_trials = recorded[list(dict.fromkeys([*choices, *inputs]))]
    models = fit_models(
        fitted_trials,
        names,
        settings,
        workers.n_jobs,
        folder.root,
        "group/",
        effects,
        [settings.fit.regressors_from],
    )
    trials = _with_signals(models.regressors[source.name], gathered)
    meanings = COLUMNS | regressor_meanings(source) | coded_meanings(effects)
    for found in gathered:
        meanings |= found.meanings
    signals, circular = _independent_of(models.fits[source.name], effects, signals)

    origin = ["All data are simulated."] if _is_simulated(root) else []
    summary = [*origin, f"{len(trials)} trials of {trials['subject'].nunique()} participants were analysed."]
    fitted = models_part(models, source.name, effects)
    part = Part(tables={"trials": (trials, meanings)}, summary=summary, methods=summary, failures=failures)
    part += (
        reading_part(reading.keeping_apart(settings.fit.kept_apart))
        + excluded
        + behaviour_part(behaviour(recorded, effects))
    )
    part += replace(fitted, findings=[]) + Part(methods=[f"Regressors came from {source.name}."])
    part += asked + effects_part(models.by_criterion, effects) + circular
    for (modality, _), found in zip(measured, gathered, strict=True):
        part += found.part + Part(libraries=list(modality.libraries))
    part += relations_part(trials, signals, models, effects, settings, workers.n_jobs, folder.root)
    for modality, summaries in measured:
        if modality.relate:
            related = modality.relate(study(summaries, trials, effects), summaries)
            part += related if models.fits[source.name].supports_findings else replace(related, findings=[])
    part += _retest(root, models, settings, workers) if no_retest is None else Part(notices=no_retest)
    part += left_out(models.by_evidence, settings.fit.left_out, settings, workers.n_jobs)
    part += Part(findings=fitted.findings)
    title = "Simulated Go/NoGo study" if origin else "Go/NoGo study"
    publish(folder, title, part, "group/", stamp="Simulated data" if origin else "", n_jobs=workers.n_jobs)
    return part.failures
