"""What `run` hands to the EEG and fMRI workflows, and what it gets back."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from gng_neuro.bids.layout import file_name
from gng_neuro.report.page import Section
from gng_neuro.trials.schema import KEYS, TIMES
from gng_neuro.workflows.settings import Settings
from gng_neuro.workflows.workers import Workers


@dataclass(frozen=True, eq=False)
class Participant:
    """One participant's share of a study, small enough to send to a worker.

    Attributes
    ----------
    root, out
        The BIDS study and the output folder.
    times
        Datatype -> keys and times of the trials, on the clock of that datatype's recordings.
    """

    root: Path
    out: Path
    subject: str
    task: str
    settings: Settings
    trials: pd.DataFrame
    times: dict[str, pd.DataFrame]

    def timed(self, datatype: str) -> pd.DataFrame:
        """The trials with the times that the events of this datatype give; missing where they give none."""
        times = self.times.get(datatype, self.trials[KEYS].iloc[:0])
        trials = self.trials.drop(columns=[name for name in TIMES if name.endswith("onset")], errors="ignore")
        onsets = [name for name in times if name.endswith("onset")]
        result = trials.merge(times[[*KEYS, *onsets]], how="left", on=KEYS)
        return result if "onset" in result else result.assign(onset=float("nan"))

    def table_name(self, description: str) -> str:
        """Where a table of this participant's trials goes."""
        return file_name({"subject": self.subject, "task": self.task}, "beh", f"desc-{description}_beh.tsv")


@dataclass(frozen=True, eq=False)
class Group:
    """The participants for whom a modality succeeded, and all trials with their regressors."""

    out: Path
    settings: Settings
    workers: Workers
    participants: dict[str, Participant]
    trials: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Contribution:
    """What a modality adds to the group results.

    Attributes
    ----------
    table
        The trial keys, and columns for ``trials.tsv``.
    signals
        The columns of `table` that get quantile analyses.
    meanings
        Descriptions of its columns.
    results, quality
        Sections for the report: further findings, and data quality.
    methods
        Sentences for the methods paragraph.
    """

    table: pd.DataFrame
    signals: list[str]
    meanings: dict[str, str]
    results: list[Section] = field(default_factory=list)
    quality: list[Section] = field(default_factory=list)
    methods: str = ""
    notices: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
