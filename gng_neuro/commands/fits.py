"""The model fits of all commands. With a results folder, fits that still stand there are reused."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from gng_neuro.effects.coding import Effects, coded_meanings
from gng_neuro.errors import InputError
from gng_neuro.fitting.archive import load_fit, save_fit
from gng_neuro.fitting.comparison import ModelComparison, compare_models, models_to_compare
from gng_neuro.fitting.effects import tested_terms, with_effects
from gng_neuro.fitting.fit import fit_blind
from gng_neuro.fitting.memory import check_memory
from gng_neuro.fitting.precompiling import compiling_ahead
from gng_neuro.fitting.prediction import left_out_likelihood
from gng_neuro.fitting.result import Fit
from gng_neuro.models.catalog import default_models, distinct_models, suited
from gng_neuro.models.declaration import Model
from gng_neuro.models.engine.kernel import model_fingerprint
from gng_neuro.models.regressors import regressor_meanings
from gng_neuro.report.part import Part
from gng_neuro.report.prediction import left_out_part
from gng_neuro.runtime.folder import check_case
from gng_neuro.runtime.settings import Settings
from gng_neuro.runtime.steps import step
from gng_neuro.trials.schema import COLUMNS, LEARNER

logger = logging.getLogger(__name__)
_FITTER_SETTINGS = {"method", "restart", "separate", "prior_per_session", "max_iterations"}


@dataclass(frozen=True, eq=False)
class _Fitting:
    """What all of a command's fits share. They are kept in the draft `out`, if there is one, under `prefix`."""

    trials: pd.DataFrame
    effects: Effects
    settings: Settings
    n_jobs: int | None
    out: Path | None
    prefix: str

    @property
    def _sampling(self) -> dict[str, Any]:
        return {
            "seed": self.settings.seed,
            "n_jobs": self.n_jobs,
            "max_iterations": self.settings.fit.max_iterations,
        }

    def _kept(self, folder_name: str, model: Model, compute: Callable[[], Fit], *inputs: object) -> Fit:
        """A fit, from its archive if that still stands."""
        compute = cache(compute)
        archive = f"{self.prefix}{folder_name}/{model.name}.npz"
        if self.out is not None:
            coded = [self.effects.formulas, self.effects.between.reset_index(), self.effects.within]
            options = [self.settings.seed, self.settings.fit.model_dump(include=_FITTER_SETTINGS)]
            depends_on = [self.trials, coded, options, model_fingerprint(model), *inputs]
            name = archive.removesuffix(".npz").replace("/", "-")
            step(
                self.out, name, depends_on, lambda folder: folder.write(archive, partial(save_fit, compute()))
            )
            if not compute.cache_info().currsize:
                return load_fit(self.out / archive, model)
        return compute()

    def _with_effects(self, blind: Fit) -> Fit:
        if self.effects:
            logger.info("Estimating the effects on %s", blind.model.name)
        return with_effects(blind, self.effects, **self._sampling)

    def fit(self, model: Model, gets_effects: bool) -> Fit:
        """The blind fit of a model, with its effects if it gets them."""
        given = self.settings.fit

        def compute() -> Fit:
            logger.info("Fitting %s", model.name)
            learning = (given.method, given.restart, given.separate, given.prior_per_session)
            blind = fit_blind(self.trials, model, self.effects, *learning, **self._sampling)
            return self._with_effects(blind) if gets_effects else blind

        return self._kept("models", model, compute, gets_effects)

    def has_terms_for(self, blind: Fit) -> bool:
        """Whether any effect is on a parameter of this fit."""
        restart = self.settings.fit.restart
        return bool(self.effects and tested_terms(blind.model, self.effects, blind.trials, restart))

    def add_effects(self, model: Model, blind: Fit) -> Fit:
        """The effects on a model that has been fitted without them."""
        return self._kept("effects", model, partial(self._with_effects, blind))

    def regressors(self, result: Fit) -> pd.DataFrame:
        """A fit's regressors, which are also written."""
        table = result.regressors(n_jobs=self.n_jobs)
        if self.out is not None:
            file = f"{self.prefix}regressors/{result.model.name}.tsv"
            meanings = COLUMNS | regressor_meanings(result.model) | coded_meanings(self.effects)
            name = file.removesuffix(".tsv").replace("/", "-")
            step(self.out, name, [table], lambda folder: folder.write_table(file, table, meanings))
        return table


def check_models(names: Sequence[str]) -> None:
    """Refuse, before any work, a misspelt model, and two whose files would collide."""
    check_case(model.name for model in distinct_models(names))


def check_room(trials: pd.DataFrame, names: Sequence[str]) -> None:
    """Refuse, before any work, models whose fits and regressors would not fit into memory together."""
    models = distinct_models(names)
    check_memory(models, len(trials), trials.groupby(LEARNER).ngroups, regressors=True)


def compared_models(settings: Settings, trials: pd.DataFrame) -> list[str]:
    """The models of the settings, or else the default ones for the trials. Refuse those that cannot be compared."""
    models_to_compare(settings.fit.models, trials)
    return settings.fit.models or default_models(trials)


def check_left_out(trials: pd.DataFrame, numbers: Sequence[int] | Literal["each"]) -> None:
    """Refuse, before any work, to leave out a trial that no session has."""
    if isinstance(numbers, str):
        return
    longest = trials.groupby(LEARNER).size().max()
    for number in numbers:
        if not 1 <= number <= longest:
            raise InputError(
                f"Trial {number} cannot be left out: the longest session has {longest} trials. "
                f"Leave out trials from 1 to {longest}."
            )


def fit_models(
    trials: pd.DataFrame,
    names: Sequence[str],
    settings: Settings,
    n_jobs: int | None,
    out: str | Path | None = None,
    prefix: str = "",
    effects: Effects | None = None,
    also: Sequence[str] = (),
) -> ModelComparison:
    """Fit and compare models. Each fit and its regressors are kept in the draft `out`, under `prefix`.

    Models that the settings name get the `effects`. Of the default comparison only the best does, as sampling all
    would take minutes; `also` names others that get them.
    """
    fitting = _Fitting(
        trials, effects or Effects(), settings, n_jobs, None if out is None else Path(out), prefix
    )
    models = {model.name: suited(model, trials) for model in distinct_models(names)}
    wanted = {model.name for model in distinct_models([*settings.fit.models, *also])}
    with compiling_ahead(list(models.values()), settings.fit.method, bool(effects), n_jobs):
        fits = {name: fitting.fit(model, name in wanted) for name, model in models.items()}
        regressors = {name: fitting.regressors(result) for name, result in fits.items()}
        compared = compare_models(fits, regressors, settings.seed, n_jobs)
        candidates = [] if settings.fit.models else compared.by_criterion
        best = next(filter(fitting.has_terms_for, candidates), None)
        if best and best.model.name not in wanted:
            extended = fitting.add_effects(models[best.model.name], best)
            compared = replace(compared, fits=fits | {best.model.name: extended})
    for notice in compared.notices:
        logger.warning(notice)
    return compared


def left_out(
    fits: Sequence[Fit], trials: Sequence[int] | Literal["each"], settings: Settings, n_jobs: int | None
) -> Part:
    """Compare fits on left-out trials, if any are named."""
    if not trials:
        return Part()
    logger.info("Predicting left-out trials")
    options: dict[str, Any] = settings.fit.model_dump(include={"restart", "max_iterations"})
    scores = [
        left_out_likelihood(one.trials, one.model, trials, seed=settings.seed, n_jobs=n_jobs, **options)
        for one in fits
    ]
    return left_out_part(fits, scores, trials, settings.seed)
