"""What a study asks: whom it keeps, and the effects that it varies. All commands share one answer."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gng_neuro.effects.coding import Effects, code_effects
from gng_neuro.effects.learning import check_separate, shared_learning_notices
from gng_neuro.errors import InputError, listing
from gng_neuro.fitting.effects import check_parameters
from gng_neuro.models.catalog import get_model
from gng_neuro.reading.sources import Source, source_list
from gng_neuro.remedies import Remedy
from gng_neuro.report.part import Part, Place, Section, Table
from gng_neuro.runtime.settings import Config, Settings, load_settings
from gng_neuro.stats.behaviour.measures import low_accuracy

logger = logging.getLogger(__name__)
_EXCLUDED_COLUMNS = {
    "subject": "A participant who was left out for low accuracy.",
    "accuracy": "Their share of correct actions.",
    "n_trials": "The trials that it is taken over.",
}


def with_question(
    config: Config, effects: Sequence[str], covariates: str | Path | pd.DataFrame | None
) -> Settings:
    """The settings, with a call's own effects and file of covariates."""
    formulas = [effects] if isinstance(effects, str) else list(effects)
    file = str(covariates) if isinstance(covariates, str | Path) else None
    return load_settings(config, effects=formulas, covariates=file)


def covariate_source(
    covariates: str | Path | pd.DataFrame | None, settings: Settings, sources: Source | Sequence[Source]
) -> Path | pd.DataFrame | None:
    """The table that was passed, or the file that is named, or participants.tsv in the first source."""
    if isinstance(covariates, pd.DataFrame):
        return covariates
    first = source_list(sources)[0]
    return settings.covariate_file(None if isinstance(first, pd.DataFrame) else Path(first))


def _by_accuracy(trials: pd.DataFrame, threshold: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trials of those who reach this accuracy, and a row for each of the others."""
    low = low_accuracy(trials, threshold)
    if len(low) == trials["subject"].nunique():
        raise InputError(
            f"Nobody has an accuracy of {threshold:g}; the best is {low['accuracy'].max():.2f}. Lower --min-accuracy."
        )
    return trials[~trials["subject"].isin(low["subject"])].reset_index(drop=True), low


def without_low_accuracy(trials: pd.DataFrame, threshold: float | None) -> tuple[pd.DataFrame, Part]:
    """The trials of those who reach a stated accuracy, and the list of the others."""
    if threshold is None:
        return trials, Part()
    kept, low = _by_accuracy(trials, threshold)
    n_read = trials["subject"].nunique()
    sentence = f"{len(low)} of {n_read} participants were left out for an accuracy below {threshold:g}."
    logger.info("%s %s", sentence, listing(low["subject"], 20) if len(low) else "")
    part = Part(summary=[sentence], methods=[sentence])
    if len(low):
        section = Section("Left out for low accuracy", [Table(low, sentence)], Place.INPUT)
        part += Part([section], {"excluded": (low, _EXCLUDED_COLUMNS)})
    return kept, part


def _checked_effects(
    trials: pd.DataFrame, settings: Settings, covariates: Path | pd.DataFrame | None, models: Sequence[str]
) -> Effects:
    """Code the effects, and refuse any that cannot be fitted to the `models`."""
    effects = code_effects(trials, settings.effects, covariates)
    if models:
        check_parameters(effects, [get_model(name) for name in models])
        check_separate(trials, settings.fit.separate)
    elif restricted := [formula for formula in effects.formulas if "~" in formula]:
        raise InputError(
            f"The effect '{restricted[0]}' is on a parameter, but no model is fitted here. Leave it out."
        )
    return effects


def study_effects(
    trials: pd.DataFrame,
    settings: Settings,
    covariates: Path | pd.DataFrame | None,
    models: Sequence[str],
) -> tuple[Effects, Part]:
    """The effects on these `models`, and a part with what readers must know of them."""
    effects = _checked_effects(trials, settings, covariates, models)
    notices = list(effects.notices)
    methods = []
    if models:
        notices += shared_learning_notices(effects, trials, settings.fit.restart, settings.fit.separate)
        if settings.fit.separate:
            methods.append(f"Each cue had separate values in each level of {settings.fit.separate}.")
    for notice in notices:
        logger.warning(Remedy(notice))
    return effects, Part(notices=notices, methods=methods)


def check_study(
    trials: pd.DataFrame, signals: Sequence[str], settings: Settings, root: Path, models: Sequence[str]
) -> None:
    """Refuse, before the `signals` are measured, effects that could not be fitted whatever their values."""
    if settings.min_accuracy is not None:
        trials, _ = _by_accuracy(trials, settings.min_accuracy)
    rng = np.random.default_rng(0)
    unmeasured = {name: rng.uniform(1, 2, len(trials)) for name in signals}
    _checked_effects(trials.assign(**unmeasured), settings, settings.covariate_file(root), models)
