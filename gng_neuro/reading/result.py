"""A trial table with the account of how it was read."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from gng_neuro.errors import InputError, listing, suggestion
from gng_neuro.reading.likely_conditions import likely_conditions
from gng_neuro.reading.proposals import as_options, option
from gng_neuro.reading.settings import TrialSettings
from gng_neuro.reading.vocabulary import token
from gng_neuro.remedies import Remedy
from gng_neuro.trials.labels import subject_label
from gng_neuro.trials.summary import participant_flags

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Reading:
    """A trial table and how it was read.

    Attributes
    ----------
    decisions
        What was read as what.
    notices
        What the user should check.
    times
        For BIDS: datatype -> the keys and times of the trials, on the clock of that datatype's recordings.
    failures
        For BIDS: participant -> why their trials could not be read.
    pinned
        Settings that state what was worked out, as far as all files agree.
    """

    trials: pd.DataFrame
    decisions: list[str]
    notices: list[str]
    times: dict[str, pd.DataFrame] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    pinned: dict[str, Any] = field(default_factory=dict)

    def keeping_apart(self, columns: Iterable[str]) -> Reading:
        """The reading without its advice to keep learning apart by these columns, as the fits already do."""
        taken = [option("separate", column) for column in columns]
        return replace(self, notices=[text for text in self.notices if not any(one in text for one in taken)])


def _common(settings: Sequence[dict[str, Any]]) -> dict[str, Any]:
    common = {}
    for name, value in settings[0].items():
        if isinstance(value, dict):
            common[name] = _common([other.get(name, {}) for other in settings])
        elif all(other.get(name) == value for other in settings):
            common[name] = value
    return common


def gathered(trials: pd.DataFrame, readings: Sequence[Reading]) -> Reading:
    """The trials with each decision and notice of the readings, once."""
    decisions = dict.fromkeys(decision for reading in readings for decision in reading.decisions)
    notices = dict.fromkeys(notice for reading in readings for notice in reading.notices)
    pinned = _common([reading.pinned for reading in readings])
    return Reading(trials, list(decisions), list(notices), pinned=pinned)


def exclusions(settings: TrialSettings, subjects: Iterable[str]) -> list[str]:
    """The participants to leave out. Each must be among `subjects`, or a slip would keep them in."""
    known = list(subjects)
    labels = [subject_label(label) for label in settings.exclude]
    for label in labels:
        if label not in known:
            alike = [other for other in known if token(other) == token(label)]
            near = suggestion(alike[0] if alike else label, known)
            raise InputError(
                f"There is no participant '{label}' to exclude.{near} There are: {listing(known)}."
            )
    return labels


def check_units(reading: Reading, settings: TrialSettings) -> None:
    """Refuse a unit for a column that is absent: the user means one that was not found."""
    for role in settings.units:
        if not any(role in table for table in [reading.trials, *reading.times.values()]):
            raise InputError(
                f"A unit is given for {role}, but no column holds it. Name one with --column {role}=NAME, or "
                "leave out --unit."
            )


def finished(reading: Reading, settings: TrialSettings, excluded: Sequence[str]) -> Reading:
    """Add what concerns the whole study: who was left out, and who stands out."""
    check_units(reading, settings)
    trials = reading.trials.reset_index(drop=True)
    decisions = [f"Excluded as asked: {listing(excluded, len(excluded))}."] if excluded else []
    notices = participant_flags(trials)
    if "correct_action" not in settings.columns and (conditions := likely_conditions(trials)):
        notices.append(
            "Nothing names the correct actions, so there is no accuracy. If the design is as the outcomes suggest, "
            f"add {as_options({'cues': conditions})}"
        )
    return replace(
        reading, trials=trials, decisions=reading.decisions + decisions, notices=reading.notices + notices
    )


def log_reading(reading: Reading) -> None:
    """Log what was read as what, and warn of the notices."""
    for decision in reading.decisions:
        logger.info("  %s", decision)
    for notice in reading.notices:
        logger.warning(Remedy(notice))
