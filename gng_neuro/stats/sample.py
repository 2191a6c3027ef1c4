"""From a table of trials to each participant's checked time course."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gng_neuro.errors import InputError, listing
from gng_neuro.stats.adjustment import partial_out
from gng_neuro.stats.contrasts import t_test
from gng_neuro.stats.pairing import Course, positions
from gng_neuro.trials.cells import fault, first, place, to_numbers
from gng_neuro.trials.schema import CONDITIONS, KEYS, LEARNER, natural_key, require_columns

#: Contrasts are the second level minus the first.
_KNOWN_ORDERS = [["go", "nogo"], ["avoid", "win"], list(CONDITIONS)]
_MOST_LEVELS = 12
_MOST_CATEGORIES = 40


@dataclass(frozen=True)
class Sample:
    """The participants in natural order, their courses, and the levels of the split (one without a split)."""

    subjects: list[str]
    courses: list[Course]
    levels: list[Any]

    @property
    def split_follows_time(self) -> bool:
        """Whether the second level comes earlier or later than the first, consistently over participants."""
        gaps = np.array(
            [
                course.position[course.level == 1].mean() - course.position[course.level == 0].mean()
                for course in self.courses
                if {0, 1} <= set(course.level)
            ]
        )
        found = t_test(gaps)
        # Randomised orders must almost never be flagged; equal gaps, as in one order for all, have no t.
        return found["n"] > 1 and abs(found["estimate"]) > 0.03 and not found["p_uncontrolled"] > 1e-4


def numbers(table: pd.DataFrame, name: str) -> np.ndarray:
    """A column as finite or missing numbers; an error names the first cell that is neither."""
    values = to_numbers(table[name]).to_numpy()
    if (row := first(np.isinf(values))) is not None:
        raise fault(table, row, f"the column '{name}' holds {values[row]}. Correct it, or write n/a.")
    return values


def standardized(table: pd.DataFrame, name: str, within: Sequence[str] = LEARNER) -> np.ndarray:
    """A column z-scored within participant and session; missing where it does not vary."""
    values = pd.Series(numbers(table, name))
    groups = values.groupby([table[key].to_numpy() for key in within if key in table], dropna=False)
    varies = groups.transform("max") > groups.transform("min")
    return ((values - groups.transform("mean")) / groups.transform("std").where(varies)).to_numpy()


def trial_positions(table: pd.DataFrame) -> np.ndarray:
    """Each row's place in time, after checking the columns that settle it."""
    keys = table[[name for name in KEYS if name in table]]
    if "trial" in keys:
        keys = keys.assign(trial=numbers(table, "trial"))
    for name in keys.columns.intersection(["subject", "trial"]):
        if (row := first(keys[name].isna() | keys[name].isin(["", "n/a"]))) is not None:
            raise fault(table, row, f"the {name} is missing. Fill it in, or remove the row.")
    if "trial" in keys and (row := first(keys.duplicated())) is not None:
        raise fault(
            table,
            row,
            f"participant {keys['subject'].iloc[row]} has trial {keys['trial'].iloc[row]:g} twice, so the order of "
            "trials is unknown. Remove repeated rows; where numbering restarts, add a 'run' or 'session' column, "
            "or drop 'trial' to use the order of the rows.",
        )
    return positions(keys)


def _levels(table: pd.DataFrame, split: str) -> list[Any]:
    column = table[split]
    found = sorted(
        column.dropna().unique(), key=None if pd.api.types.is_numeric_dtype(column) else natural_key
    )
    if not 2 <= len(found) <= _MOST_LEVELS:
        raise InputError(
            f"A split needs 2 to {_MOST_LEVELS} levels, but '{split}' has {len(found)}: {listing(found)}. "
            "Choose another column."
        )
    if len({str(level).strip().casefold() for level in found}) < len(found):
        raise InputError(
            f"'{split}' has levels that differ only in case or spaces: {listing(found)}. Unify them."
        )
    if not _varies_within(table, split, ["subject"]):
        raise InputError(
            f"'{split}' has one level per participant, but a split compares trials within participants. "
            "Analyse each group's rows on their own."
        )
    known = next((order for order in _KNOWN_ORDERS if set(found) <= set(order)), found)
    return [level for level in known if level in found]


def _varies_within(table: pd.DataFrame, name: str, keys: Sequence[str]) -> bool:
    groups = [table[key].to_numpy() for key in keys if key in table]
    return table[name].groupby(groups, dropna=False).nunique().max() > 1


def _design(table: pd.DataFrame, covariates: Sequence[str]) -> np.ndarray:
    """Numbers as they are, and text as one indicator per category."""
    columns = []
    for name in covariates:
        categorical = (
            not pd.api.types.is_numeric_dtype(table[name]) and table[name].nunique() <= _MOST_CATEGORIES
        )
        columns.append(pd.get_dummies(table[name]).to_numpy(float) if categorical else numbers(table, name))
    return np.column_stack(columns)


def prepare(
    table: pd.DataFrame,
    signal: str,
    by: str,
    split: str | None = None,
    covariates: Sequence[str] = (),
    standardize: bool = True,
) -> Sample:
    """Check a table, and give each participant's adjusted signal and regressor in time order."""
    needed = ["subject", signal, by, *filter(None, [split]), *covariates]
    require_columns(table, needed, f"{place(table)}: the quantile analysis")
    if used := {signal, by} & set(covariates):
        raise InputError(f"'{used.pop()}' is being analysed, so it cannot also be a covariate. Leave it out.")
    position, levels = trial_positions(table), _levels(table, split) if split else ["all"]
    level = pd.Index(levels).get_indexer(table[split]) if split else np.zeros(len(table), int)
    # Z-scoring each session would erase a split that lies between sessions.
    within = ["subject"] if split and not _varies_within(table, split, LEARNER) else LEARNER
    values = standardized(table, signal, within) if standardize else numbers(table, signal)
    regressor = numbers(table, by)
    design = _design(table, covariates) if covariates else None
    members = table.groupby("subject", observed=True).indices
    subjects, courses = sorted(members, key=natural_key), []
    for subject in subjects:
        rows = members[subject][np.argsort(position[members[subject]])]
        own = (
            values[rows]
            if design is None
            else partial_out(values[rows], design[rows], position[rows], level[rows])
        )
        courses.append(Course(position[rows], level[rows], regressor[rows], own))
    return Sample([str(subject) for subject in subjects], courses, levels)
