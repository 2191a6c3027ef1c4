"""Trials from any source."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from gng_neuro.bids.events import read_bids
from gng_neuro.bids.layout import Layout
from gng_neuro.report.page import Section
from gng_neuro.trials.files import read_table
from gng_neuro.trials.matlab import read_matlab
from gng_neuro.trials.reading import Reading, interpret
from gng_neuro.trials.settings import TrialSettings

logger = logging.getLogger(__name__)
Source: TypeAlias = str | Path | pd.DataFrame


def read_sources(sources: Source | Sequence[Source], settings: TrialSettings) -> Reading:
    """Read tables or a BIDS study, and say how they were read."""
    listed = [sources] if isinstance(sources, Source) else list(sources)
    if not isinstance(listed[0], pd.DataFrame) and Path(listed[0]).is_dir():
        return announce(read_bids(Layout(Path(listed[0])), settings))
    tables = [
        item
        if isinstance(item, pd.DataFrame)
        else (read_matlab if str(item).endswith(".mat") else read_table)(Path(item))
        for item in listed
    ]
    return announce(interpret(pd.concat(tables), settings))


def announce(reading: Reading) -> Reading:
    """Log how the trials were read."""
    logger.info(
        "Read %d trials of %d participants.", len(reading.trials), reading.trials["subject"].nunique()
    )
    for note in reading.notes:
        logger.info("  %s", note)
    for notice in reading.notices:
        logger.warning(notice)
    return reading


def reading_section(reading: Reading) -> Section:
    """How the trials were read, for a report."""
    count = f"{len(reading.trials)} trials of {reading.trials['subject'].nunique()} participants."
    return Section("How the trials were read", [count, reading.notes])


def read_trials(*sources: Source, **settings: Any) -> pd.DataFrame:
    """Read the trial table from files, a BIDS study or a DataFrame. Keywords are the ``[trials]`` settings."""
    return read_sources(sources, TrialSettings.parse(settings)).trials
