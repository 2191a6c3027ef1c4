"""From a table of trials to each participant's checked time course."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gng_neuro.errors import InputError, listing
from gng_neuro.reading.cells import first, location, table_error, to_numbers
from gng_neuro.stats.adjustment import partial_out
from gng_neuro.stats.contrasts import t_test
from gng_neuro.stats.nuisance import Nuisance, nuisance_terms
from gng_neuro.stats.pairing import Course, positions
from gng_neuro.trials.schema import CONDITIONS, KEYS, LEARNER, natural_key, require_columns

#: Contrasts are the second level minus the first.
_KNOWN_ORDERS = [["go", "nogo"], ["avoid", "win"], list(CONDITIONS)]
MAX_LEVELS = 12

#: Each participant's group in the study, by their label; None without groups.
type StudyGroups = Mapping[str, str] | pd.Series | None


@dataclass(frozen=True)
class Sample:
    """The participants in natural order, with their courses.

    Attributes
    ----------
    levels
        Of the split; one without a split.
    rows
        Where each course's trials stand in the table, and in `nuisance`.
    """

    subjects: list[str]
    courses: list[Course]
    levels: list[Any]
    rows: list[np.ndarray]
    nuisance: Nuisance

    def strata(self, groups: StudyGroups) -> list[str] | None:
        """Each participant's group, for `exchange_groups`. Those whose group is unknown form one of their own."""
        if groups is None:
            return None
        known = {str(subject): str(group) for subject, group in groups.items()}
        if not set(known) & set(self.subjects):
            raise InputError(
                f"The groups name none of the participants. Give them by these labels: {listing(self.subjects)}."
            )
        return [known.get(subject, "") for subject in self.subjects]

    def adjusted(self) -> Sample:
        """The sample with the nuisance terms taken out of each signal."""
        courses = [
            partial_out(course, self.nuisance.main[rows], self.nuisance.within[rows])
            for course, rows in zip(self.courses, self.rows, strict=True)
        ]
        return replace(self, courses=courses)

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
    return to_numbers(table[name], finite=True).to_numpy()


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
            raise table_error(table, row, f"the {name} is missing. Fill it in, or remove the row.")
    if "trial" in keys and (row := first(keys.duplicated())) is not None:
        raise table_error(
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
    if not 2 <= len(found) <= MAX_LEVELS:
        raise InputError(
            f"A split needs 2 to {MAX_LEVELS} levels, but '{split}' has {len(found)}: {listing(found)}. "
            "Choose another column."
        )
    if len({str(level).strip().casefold() for level in found}) < len(found):
        raise InputError(
            f"'{split}' has levels that differ only in case or spaces: {listing(found)}. Unify them."
        )
    if not _varies_within(table, split, ["subject"]):
        raise InputError(
            f"'{split}' has one level per participant, but a split compares trials within participants. "
            f"Compare groups with --effect {split}."
        )
    known = next((order for order in _KNOWN_ORDERS if set(found) <= set(order)), found)
    return [level for level in known if level in found]


def _varies_within(table: pd.DataFrame, name: str, keys: Sequence[str]) -> bool:
    groups = [table[key].to_numpy() for key in keys if key in table]
    return table[name].groupby(groups, dropna=False).nunique().max() > 1


def unadjusted_sample(
    table: pd.DataFrame,
    signal: str,
    regressors: Sequence[str],
    split: str | None = None,
    covariates: Sequence[str] = (),
    adjust: bool = True,
    standardize: bool = True,
) -> Sample:
    """Check a table, and give each participant's signal and first regressor in time order, with the nuisance terms."""
    covariates = [covariates] if isinstance(covariates, str) else covariates
    analysed = [signal, *regressors, *filter(None, [split])]
    require_columns(table, ["subject", *analysed, *covariates], f"{location(table)}: the analysis")
    if used := set(analysed) & set(covariates):
        raise InputError(f"'{used.pop()}' is being analysed, so it cannot also be a covariate. Leave it out.")
    position = trial_positions(table)
    levels = _levels(table, split) if split else ["all"]
    level = pd.Index(levels).get_indexer(table[split]) if split else np.zeros(len(table), int)
    # Z-scoring each session would erase a split that lies between sessions.
    within = ["subject"] if split and not _varies_within(table, split, LEARNER) else LEARNER
    values = standardized(table, signal, within) if standardize else numbers(table, signal)
    regressor = numbers(table, regressors[0])
    nuisance = nuisance_terms(table, [signal, *regressors], level, covariates, adjust)
    members = table.groupby("subject", observed=True).indices
    subjects = sorted(members, key=natural_key)
    rows = [members[subject][np.argsort(position[members[subject]])] for subject in subjects]
    courses = [Course(position[own], level[own], regressor[own], values[own]) for own in rows]
    return Sample([str(subject) for subject in subjects], courses, levels, rows, nuisance)
