"""The group level of `run`."""

from typing import Any

from gng_neuro.bids.folder import Folder
from gng_neuro.models.regressors import regressor_meanings
from gng_neuro.report.page import render
from gng_neuro.trials.reading import Reading
from gng_neuro.trials.schema import COLUMNS, KEYS, add_columns
from gng_neuro.workflows.fit import fit_models, model_sections
from gng_neuro.workflows.quantiles import standard_analyses
from gng_neuro.workflows.reading import reading_section
from gng_neuro.workflows.settings import Settings
from gng_neuro.workflows.study import Contribution, Group, Participant
from gng_neuro.workflows.workers import Workers


def group_level(
    folder: Folder,
    settings: Settings,
    workers: Workers,
    reading: Reading,
    people: dict[str, Participant],
    summaries: dict[Any, dict[str, Any]],
    failures: list[str],
) -> list[str]:
    """Fit the models, relate their regressors to the signals, and write the report. Return all failures."""
    source = settings.fit.regressors_from
    models = fit_models(
        reading.trials, [*settings.fit.models, source], settings, folder, "group/", workers.n_jobs
    )
    trials, meanings = models.regressors[source], COLUMNS | regressor_meanings(models.fits[source].model)
    parts: list[Contribution] = []
    for modality, done in summaries.items():
        if done:
            study = Group(
                folder.root, settings, workers, {subject: people[subject] for subject in done}, trials
            )
            parts.append(part := modality.group(study, done, folder))
            joined = trials[KEYS].merge(part.table, how="left", on=KEYS, validate="one_to_one")
            trials, meanings = add_columns(trials, joined.drop(columns=KEYS)), meanings | part.meanings
    folder.write_table("group/trials.tsv", trials, meanings)

    signals = [signal for part in parts for signal in part.signals]
    sections = [
        *standard_analyses(trials, signals, settings, folder),
        *(section for part in parts for section in part.results),
        *model_sections(models, source, folder),
        reading_section(reading),
        *(section for part in parts for section in part.quality),
    ]
    failures = failures + [failure for part in parts for failure in part.failures]
    notices = reading.notices + models.notices + [notice for part in parts for notice in part.notices]
    folder.write_text("report.html", render("Go/NoGo study", sections, failures, notices))
    return failures
