"""The `fit` command."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gng_neuro.bids.folder import Folder
from gng_neuro.fitting.columns import FIT_COLUMNS
from gng_neuro.fitting.comparison import compare
from gng_neuro.fitting.fit import fit
from gng_neuro.fitting.result import Fit
from gng_neuro.models.catalog import get_model
from gng_neuro.models.regressors import regressor_meanings
from gng_neuro.report.page import Section, Table, render
from gng_neuro.trials.schema import COLUMNS
from gng_neuro.viz.models import plot_comparison, plot_parameters
from gng_neuro.workflows.figures import save_figure
from gng_neuro.workflows.reading import Source, read_sources, reading_section
from gng_neuro.workflows.settings import Config, Settings, load_settings

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class ModelComparison:
    """`fits` and `regressors` by model name, and their `comparison`."""

    fits: dict[str, Fit]
    regressors: dict[str, pd.DataFrame]
    comparison: pd.DataFrame

    def __repr__(self) -> str:
        shown = self.comparison.filter(["session", "model", "log_evidence", "ibic", "bic", "pxp"])
        return shown.round(3).to_string(index=False)

    @property
    def notices(self) -> list[str]:
        """What a reader of these results must know."""
        return [notice for result in self.fits.values() for notice in result.notices]


def fit_models(
    trials: pd.DataFrame,
    names: Sequence[str],
    settings: Settings,
    folder: Folder,
    prefix: str,
    n_jobs: int | None,
) -> ModelComparison:
    """Fit and compare models, and write their tables with this prefix."""
    models, options = [get_model(name) for name in dict.fromkeys(names)], settings.fit
    fits, regressors = {}, {}
    for model in models:
        logger.info("Fitting %s", model.name)
        fits[model.name] = fit(
            trials,
            model,
            method=options.method,
            restart=options.restart,
            seed=settings.seed,
            n_jobs=n_jobs,
            max_iterations=options.max_iterations,
        )
        regressors[model.name] = fits[model.name].regressors(n_jobs=n_jobs)
        folder.write_table(
            f"{prefix}regressors/{model.name}.tsv",
            regressors[model.name],
            COLUMNS | regressor_meanings(model),
        )
    result = ModelComparison(fits, regressors, compare(list(fits.values())))
    folder.write_table(f"{prefix}comparison.tsv", result.comparison, FIT_COLUMNS)
    for name in ("fits", "parameters"):
        folder.write_table(
            f"{prefix}{name}.tsv", pd.concat(getattr(item, name) for item in fits.values()), FIT_COLUMNS
        )
    return result


def model_sections(result: ModelComparison, shown: str, folder: Folder) -> list[Section]:
    """The comparison, and the estimates of the model `shown`."""
    parameters = result.fits[shown].parameters
    bars = save_figure(
        folder,
        "comparison",
        plot_comparison(result.comparison),
        "Model comparison.",
        result.comparison,
        FIT_COLUMNS,
    )
    histograms = save_figure(
        folder, "parameters", plot_parameters(parameters), "Parameter estimates.", parameters, FIT_COLUMNS
    )
    return [Section("Models", [bars, Table(result.comparison), histograms])]


def fit_study(
    sources: Source | Sequence[Source], out: str | Path, config: Config = None, *, n_jobs: int | None = None
) -> ModelComparison:
    """Read trials, fit and compare models, and write tables, figures and a report to `out`."""
    settings, folder = load_settings(config), Folder(Path(out))
    reading = read_sources(sources, settings.trials)
    result = fit_models(reading.trials, settings.fit.models, settings, folder, "", n_jobs)
    best = result.comparison.groupby("model")["log_evidence"].sum().idxmax()
    sections = [*model_sections(result, best, folder), reading_section(reading)]
    folder.write_text("report.html", render("Model fits", sections, notices=reading.notices + result.notices))
    return result
