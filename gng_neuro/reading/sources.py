"""Trials from any source."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from gng_neuro.bids.layout import Layout, is_bids
from gng_neuro.errors import InputError
from gng_neuro.reading.bids_events import read_bids
from gng_neuro.reading.cells import distinct, origin
from gng_neuro.reading.folders import labelled_tables, read_files
from gng_neuro.reading.frames import with_index_columns
from gng_neuro.reading.interpretation import interpret
from gng_neuro.reading.offers import read_or_offer
from gng_neuro.reading.result import Reading, exclusions, finished, log_reading
from gng_neuro.reading.settings import TrialSettings
from gng_neuro.reading.sheet import Sheet
from gng_neuro.trials.labels import subject_label
from gng_neuro.trials.summary import condition_summary

logger = logging.getLogger(__name__)
type Source = str | Path | pd.DataFrame


def _read_tables(
    files: dict[Path, pd.DataFrame], paths: list[Path], frames: list[pd.DataFrame], settings: TrialSettings
) -> Reading:
    tables, decisions, notices = labelled_tables(files, paths, settings)
    tables += frames
    reading = interpret(tables, settings)
    labels = (label for table in tables for label in distinct(Sheet(table, settings).text("subject")))
    excluded = exclusions(settings, dict.fromkeys(map(subject_label, labels))) if settings.exclude else []
    reading = replace(reading, decisions=decisions + reading.decisions, notices=notices + reading.notices)
    return finished(reading, settings, excluded)


def source_list(sources: Source | Sequence[Source]) -> list[Source]:
    """One source or several, as a list."""
    return [sources] if isinstance(sources, str | Path | pd.DataFrame) else list(sources)


def read_sources(
    sources: Source | Sequence[Source], settings: TrialSettings, kept_apart: Sequence[str] = ()
) -> Reading:
    """Read tables, folders or a BIDS study, and say how. Learning will be `kept_apart` by these columns."""
    listed = source_list(sources)
    if not listed or not all(isinstance(item, str | Path | pd.DataFrame) for item in listed):
        raise InputError("Give the trials as one or more paths or DataFrames.")
    paths = [Path(item).expanduser() for item in listed if not isinstance(item, pd.DataFrame)]
    if roots := [path for path in paths if is_bids(path)]:
        if len(listed) > 1:
            raise InputError(
                f"{roots[0]} is a BIDS data set, which is read alone. Leave out the other sources."
            )
        return announce(read_bids(Layout(roots[0]), settings).keeping_apart(kept_apart))
    frames = [
        with_index_columns(item).set_axis(origin(f"DataFrame {number}", range(1, len(item) + 1)))
        for number, item in enumerate(listed, start=1)
        if isinstance(item, pd.DataFrame)
    ]
    reading = read_or_offer(partial(_read_tables, read_files(paths), paths, frames), settings)
    return announce(reading.keeping_apart(kept_apart))


def count_in_words(trials: pd.DataFrame) -> str:
    """How many trials, participants and sessions there are."""
    n_sessions = trials["session"].nunique()
    sessions = f" in {n_sessions} sessions" if n_sessions > 1 else ""
    return f"{len(trials)} trials of {trials['subject'].nunique()} participants{sessions}"


def announce(reading: Reading) -> Reading:
    """Log how the trials were read, with the accuracy in each condition."""
    if logger.isEnabledFor(logging.INFO):
        summary = condition_summary(reading.trials).to_string(index=False, float_format="%.2f", na_rep="n/a")
        logger.info("Read %s.\n%s", count_in_words(reading.trials), summary)
    log_reading(reading)
    return reading


def read_trials(*sources: Source | list[Source], **settings: Any) -> pd.DataFrame:
    """Read the trial table from files, folders, a BIDS study or DataFrames.

    Parameters
    ----------
    *sources
        Paths or DataFrames, or a list of them.
    **settings
        The ``[trials]`` settings, such as ``columns={"action": "key"}``, ``go=2`` or ``exclude=["07"]``.

    Returns
    -------
    DataFrame
        The trial table.

    Examples
    --------
    >>> table = pd.DataFrame({"ID": 7, "Condition": ["GoWin", "NoGoAvoid"], "Response": ["space", None]})
    >>> read_trials(table.assign(Points=[10, -10]))[["subject", "valence", "action", "outcome"]]
      subject valence action  outcome
    0       7     win     go      1.0
    1       7   avoid   nogo     -1.0
    """
    listed = [item for source in sources for item in (source if isinstance(source, list) else [source])]
    return read_sources(listed, TrialSettings.parse(settings)).trials
