"""The trial table of a BIDS study."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from gng_neuro.bids.layout import DATATYPES, BidsFile, Layout
from gng_neuro.errors import InputError, check_choice, listing
from gng_neuro.trials.files import read_table
from gng_neuro.trials.reading import Reading, interpret
from gng_neuro.trials.schema import KEYS, LABELS, TIMES, add_columns
from gng_neuro.trials.settings import TrialSettings


def trial_files(layout: Layout, task: str | None, subjects: Sequence[str]) -> list[BidsFile]:
    """The participants' events and behaviour files of one task."""
    files = [
        file
        for subject in subjects
        for datatype in DATATYPES
        for suffix in ("events", "beh")
        for file in layout.find(subject, datatype, suffix, ".tsv")
    ]
    tasks = sorted({file.labels["task"] for file in files})
    if not tasks:
        raise InputError(
            f"{layout.root}: no events.tsv or beh.tsv in sub-*/. Give the root of a BIDS data set."
        )
    if task is None and len(tasks) > 1:
        raise InputError(f"{layout.root} holds the tasks {listing(tasks)}. Choose one with --task.")
    check_choice(f"task in {layout.root} called", task or tasks[0], tasks)
    return [file for file in files if file.labels["task"] == (task or tasks[0])]


def _labelled(file: BidsFile) -> pd.DataFrame:
    table = read_table(file.require_content())
    return add_columns(table, pd.DataFrame(file.labels, table.index))


def read_bids(layout: Layout, settings: TrialSettings, subjects: Sequence[str] | None = None) -> Reading:
    """Read the trials. A run recorded in several datatypes counts once, and keeps each one's times."""
    files = trial_files(layout, settings.task, layout.subjects if subjects is None else subjects)
    readings = {}
    for datatype in DATATYPES:
        if tables := [_labelled(file) for file in files if file.datatype == datatype]:
            readings[datatype] = interpret(pd.concat(tables), settings)
    trials = pd.concat([reading.trials for reading in readings.values()], ignore_index=True)
    distinct = trials.drop_duplicates([*KEYS, "action", "outcome"])
    if (clash := distinct.duplicated(KEYS)).any():
        where = distinct.loc[clash, LABELS].iloc[0].to_dict()
        raise InputError(
            f"{layout.root}: two datatypes give different trials for {where}. Label them as runs."
        )
    times = {
        datatype: reading.trials[reading.trials.columns.intersection([*KEYS, *TIMES])]
        for datatype, reading in readings.items()
    }
    return replace(next(iter(readings.values())), trials=distinct.reset_index(drop=True), times=times)
