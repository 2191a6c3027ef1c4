"""From a lab's table to the trial table."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gng_neuro.errors import InputError, check_choice, listing
from gng_neuro.trials import vocabulary
from gng_neuro.trials.files import place, to_numbers, with_types
from gng_neuro.trials.schema import COLUMNS, KEYS, LABELS, NO_LABEL, TIMES, add_columns
from gng_neuro.trials.settings import TrialSettings
from gng_neuro.trials.vocabulary import plain


@dataclass(frozen=True, eq=False)
class Reading:
    """A trial table and how it was read.

    Attributes
    ----------
    notes
        What was read as what.
    notices
        What the user should check.
    times
        For BIDS: datatype -> the keys and times of the trials, on the clock of that datatype's recordings.
    """

    trials: pd.DataFrame
    notes: list[str]
    notices: list[str]
    times: dict[str, pd.DataFrame] = field(default_factory=dict)


def _find_columns(table: pd.DataFrame, settings: TrialSettings) -> dict[str, str]:
    for role, name in settings.columns.items():
        check_choice("trial-table column", role, vocabulary.COLUMN_NAMES)
        check_choice(f"column in {place(table)} called", name, table.columns)
    free = {plain(name): name for name in table.columns if name not in settings.columns.values()}
    found = {}
    for role, names in vocabulary.COLUMN_NAMES.items():
        if known := [free[name] for name in names if name in free]:
            found[role] = known[0]
    found |= settings.columns
    found.setdefault("cue", found.get("condition", ""))
    for role in ("subject", "cue", "action", "outcome"):
        if not found.get(role):
            raise InputError(
                f"{place(table)}: no column for '{role}' among {listing(table.columns, 30)}. "
                f"Name it with --column {role}=NAME."
            )
    return found


def _cells(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    return column.mask(column.isin(vocabulary.MISSING))


def _words(column: pd.Series, meanings: dict[str, str], remedy: str) -> pd.Series:
    found = {value: meanings.get(plain(value)) for value in column.dropna().unique()}
    if unknown := [value for value, meaning in found.items() if meaning is None]:
        raise InputError(
            f"{place(column)}: cannot tell what {listing(unknown)} in '{column.name}' mean. {remedy}"
        )
    return column.map(found).astype("str")


def _actions(column: pd.Series, settings: TrialSettings) -> pd.Series:
    go = settings.go or ("1" if plain(column.name) in vocabulary.PRESS_COLUMNS else None)
    if go is None:
        return _words(column, vocabulary.ACTIONS, "Say which value is Go with --go VALUE.")
    check_choice(f"value of '{column.name}' called", go, column.dropna().astype(str).unique())
    return (column.astype(str) == go).map({True: "go", False: "nogo"}).where(column.notna())


def _check(trials: pd.DataFrame) -> None:
    better = trials["outcome"] + (trials["valence"] == "avoid")
    impossible = (better.notna() & ~better.isin([0, 1])).to_numpy()
    if impossible.any():
        row = int(impossible.argmax())
        raise InputError(
            f"{place(trials, row)}: the outcome {trials['outcome'].iloc[row]:g} is impossible after "
            f"a {trials['valence'].iloc[row]} cue. Use 1 or 0 after win cues, and 0 or -1 after avoid cues."
        )
    for name in ("cue", "valence", "trial"):
        if (missing := trials[name].isna().to_numpy()).any():
            raise InputError(f"{place(trials, int(missing.argmax()))}: the {name} is missing. Fill it in.")
    if (repeated := trials.duplicated(KEYS).to_numpy()).any():
        row = int(repeated.argmax())
        raise InputError(
            f"{place(trials, row)}: participant {trials['subject'].iloc[row]} has trial "
            f"{trials['trial'].iloc[row]} twice. Remove the repeat, or add a run or session column."
        )


def interpret(table: pd.DataFrame, settings: TrialSettings) -> Reading:
    """Work out what a table's columns and values mean, and check the result."""
    if table.empty:
        raise InputError(f"{place(table)} holds no trials. Check the path and the task.")
    found = _find_columns(table, settings)
    cells = {role: _cells(table[name]) for role, name in found.items()}
    trials = pd.DataFrame(NO_LABEL, table.index, LABELS)
    for role in set(LABELS) & set(found):
        trials[role] = table[found[role]].fillna(NO_LABEL).astype(str)
    trials["subject"] = trials["subject"].str.removeprefix("sub-")
    trials["trial"] = (
        to_numbers(cells["trial"]) if "trial" in found else trials.groupby(LABELS).cumcount() + 1
    )
    trials["cue"] = cells["cue"].astype("str")
    condition = cells.get("condition", cells["cue"])
    parsed = {name: vocabulary.parse_condition(name) for name in condition.dropna().unique()}
    for part, role, meanings in [
        (1, "valence", vocabulary.VALENCES),
        (0, "correct_action", vocabulary.ACTIONS),
    ]:
        if role in found:
            trials[role] = _words(cells[role], meanings, f"Use {listing(set(meanings.values()))}.")
        else:
            trials[role] = condition.map({name: both[part] for name, both in parsed.items()}).astype("str")
    trials["action"] = _actions(cells["action"], settings)
    for role in ["outcome", *(name for name in TIMES if name in found)]:
        trials[role] = to_numbers(cells[role])
    _check(trials)
    if (trials["trial"] % 1 == 0).all():
        trials["trial"] = trials["trial"].astype(np.int64)

    rest = table.drop(columns=[name for role, name in found.items() if role != "condition"])
    trials = add_columns(with_types(rest, []), trials)
    trials = trials[[*(name for name in COLUMNS if name in trials), *(c for c in trials if c not in COLUMNS)]]
    keep = ~trials["subject"].isin(settings.exclude)
    if settings.task is not None and "task" in found:
        check_choice("task", settings.task, trials["task"].unique())
        keep &= trials["task"] == settings.task
    notes = [f"{role} from '{name}'" for role, name in found.items() if role != name]
    return Reading(trials[keep].reset_index(drop=True), notes, [])


def as_trials(table: pd.DataFrame) -> pd.DataFrame:
    """Check a DataFrame and bring it to the schema. A valid trial table comes back unchanged."""
    own = {name: name for name in COLUMNS if name in table} if set(KEYS) <= set(table.columns) else {}
    return interpret(table, TrialSettings(columns=own)).trials
