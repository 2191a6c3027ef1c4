"""The `run` command: a BIDS study from trials to report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gng_neuro.bids.events import read_bids
from gng_neuro.bids.folder import Folder
from gng_neuro.bids.layout import Layout
from gng_neuro.errors import check_choice
from gng_neuro.trials.reading import Reading
from gng_neuro.workflows import eeg, fmri
from gng_neuro.workflows.reading import announce
from gng_neuro.workflows.settings import Config, Settings, load_settings
from gng_neuro.workflows.study import Participant
from gng_neuro.workflows.workers import Workers


@dataclass(frozen=True)
class RunResult:
    """Where a run's results are, and what failed. The group tables are read on demand."""

    out: Path
    failures: list[str]

    def table(self, name: str) -> pd.DataFrame:
        """A table of ``group/``, such as ``trials``, ``tests`` or ``comparison``."""
        return Folder(self.out).read_table(f"group/{name}.tsv")


def _participants(root: Path, out: Path, settings: Settings, reading: Reading) -> dict[str, Participant]:
    times = {datatype: dict(list(table.groupby("subject"))) for datatype, table in reading.times.items()}
    people = {}
    for subject, trials in reading.trials.groupby("subject", sort=False):
        own = {datatype: tables[subject] for datatype, tables in times.items() if subject in tables}
        people[subject] = Participant(root, out, subject, trials["task"].iloc[0], settings, trials, own)
    return people


def run(
    bids_dir: str | Path,
    out: str | Path,
    level: str | None = None,
    config: Config = None,
    *,
    participants: Sequence[str] = (),
    n_jobs: int | None = None,
    scheduler: str | None = None,
) -> RunResult:
    """Analyse whatever a BIDS study holds: behaviour, EEG and fMRI."""
    check_choice("analysis level", level, ["participant", "group", None])
    root, out, settings = Path(bids_dir).absolute(), Path(out).absolute(), load_settings(config)
    layout, workers = Layout(root), Workers(n_jobs, scheduler)
    labels = [label.removeprefix("sub-") for label in participants]
    for label in labels:
        check_choice(f"participant in {root} called", label, layout.subjects)
    reading = announce(
        read_bids(layout, settings.trials, [s for s in layout.subjects if s in labels or not labels])
    )
    people = _participants(root, out, settings, reading)

    failures: list[str] = []
    summaries: dict[Any, dict[str, Any]] = {}
    for modality in (eeg, fmri):
        if modality.present(root, reading.trials["task"].iloc[0], settings):
            summaries[modality], failed = workers.map(modality.NAME, modality.participant, people)
            failures += [f"sub-{subject}, {modality.NAME}: {message}" for subject, message in failed.items()]
    if level != "participant":
        from gng_neuro.workflows.group import group_level

        failures = group_level(Folder(out), settings, workers, reading, people, summaries, failures)
    return RunResult(out, failures)
