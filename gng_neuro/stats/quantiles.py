"""A signal by quantile bins of a regressor, within participants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gng_neuro.errors import InputError, check_choice, listing
from gng_neuro.stats.bins import Binning
from gng_neuro.stats.contrasts import contrast, contrast_test, null_means, t_test
from gng_neuro.stats.pairing import Course, Pairing, pair, positions
from gng_neuro.trials.schema import CONDITIONS, LEARNER, accuracy, conditions, natural_key, require_columns

#: Contrasts are the second level minus the first.
_KNOWN_ORDERS = [["go", "nogo"], ["avoid", "win"], list(CONDITIONS)]
_MOST_LEVELS = 12


@dataclass(frozen=True, eq=False)
class QuantileResult:
    """A quantile analysis.

    Attributes
    ----------
    quantiles
        Each participant's mean signal and trial count per bin (and level of the split).
    summary
        Group mean, within-participant standard error, and the 95% band of the drift null, per bin.
    tests
        One row per test. ``p`` is safe from shared drift; ``p_uncontrolled`` is the plain t-test's.
    """

    signal: str
    by: str
    split: str | None
    standardized: bool
    quantiles: pd.DataFrame
    summary: pd.DataFrame
    tests: pd.DataFrame

    def __repr__(self) -> str:
        shown = self.tests[["test", "estimate", "t", "df", "p_uncontrolled", "p"]]
        return f"<QuantileResult: {self.signal} by {self.by}>\n{shown.to_string(index=False)}"

    def test(self, name: str = "top_minus_bottom") -> pd.Series:
        """One row of `tests`."""
        check_choice("test", name, self.tests["test"])
        return self.tests.set_index("test").loc[name]

    def plot(self, ax: Any = None) -> Any:
        """Draw the bin means, and return the figure."""
        from gng_neuro.viz.quantiles import plot_quantiles

        return plot_quantiles(self, ax)


def _numbers(table: pd.DataFrame, name: str) -> pd.Series:
    if not pd.api.types.is_numeric_dtype(table[name]) or np.isinf(table[name].astype(float)).any():
        raise InputError(
            f"The column '{name}' must hold finite numbers or n/a. Correct it, or choose another."
        )
    return table[name].astype(float)


def _levels(column: pd.Series) -> list[Any]:
    found = sorted(column.dropna().unique(), key=natural_key)
    if not 2 <= len(found) <= _MOST_LEVELS:
        raise InputError(f"A split needs 2 to {_MOST_LEVELS} levels; '{column.name}' has {listing(found)}.")
    known = next((order for order in _KNOWN_ORDERS if set(found) <= set(order)), found)
    return [level for level in known if level in found]


def _courses(
    table: pd.DataFrame, signal: pd.Series, by: str, level: np.ndarray, covariates: Sequence[str]
) -> dict[str, Course]:
    design = np.empty((len(table), 0))
    if covariates:
        known = table[list(covariates)].notna().all(axis=1)
        design = pd.get_dummies(table[list(covariates)], dtype=float).where(known, axis=0).to_numpy(float)
    columns = (positions(table), level, _numbers(table, by).to_numpy(), signal.to_numpy(), design)
    members = table.groupby("subject").indices
    ordered = {
        name: members[name][np.argsort(columns[0][members[name]])]
        for name in sorted(members, key=natural_key)
    }
    return {str(name): Course(*(column[rows] for column in columns)) for name, rows in ordered.items()}


def _contrasts(levels: list[Any], n_bins: int) -> dict[str, np.ndarray]:
    """Weights over (levels, bins + slope)."""
    bottom, top, slope = np.eye(n_bins + 1)[[0, n_bins - 1, n_bins]]
    each = np.eye(len(levels))
    found = {
        "top_minus_bottom": np.outer(each.mean(axis=0), top - bottom),
        "slope": np.outer(each.mean(axis=0), slope),
    }
    if len(levels) > 1:
        found |= {
            f"top_minus_bottom_{name}": np.outer(row, top - bottom)
            for name, row in zip(levels, each, strict=True)
        }
    if len(levels) == 2:
        parts = {
            "split": (1 - slope) / n_bins,
            "split_bottom": bottom,
            "split_top": top,
            "interaction": top - bottom,
        }
        found |= {name: np.outer([-1, 1], bins) for name, bins in parts.items()}
    return found


def _tables(
    pairing: Pairing, subjects: list[str], split: str | None, levels: list[Any], rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    own = pairing.cells[np.arange(len(subjects)), pairing.own, :, :-1]
    index = pd.MultiIndex.from_product(
        [subjects, levels, range(1, own.shape[2] + 1)], names=["subject", "level", "bin"]
    )
    quantiles = pd.DataFrame({"mean": own.ravel(), "n_trials": pairing.counts.ravel()}, index)
    # Cousineau's within-participant error, with Morey's correction.
    centred = quantiles["mean"] - quantiles["mean"].groupby("subject").transform("mean")
    cell = ["level", "bin"]
    summary = quantiles["mean"].groupby(cell, sort=False).agg(mean="mean", n="count")
    summary["sem"] = centred.groupby(cell, sort=False).sem() * np.sqrt(own[0].size / (own[0].size - 1))
    nulls = [
        null_means(pairing.cells[:, :, level, b], pairing, rng) for level, b in np.ndindex(own.shape[1:])
    ]
    bands = [(np.nan, np.nan) if null is None else np.quantile(null, [0.025, 0.975]) for null in nulls]
    summary[["null_lower", "null_upper"]] = np.array(bands)
    first, second = (table.reset_index() for table in (quantiles, summary))
    if split:
        return first.rename(columns={"level": split}), second.rename(columns={"level": split})
    return first.drop(columns="level"), second.drop(columns="level")


def _tests(
    pairing: Pairing, subjects: list[str], weights: dict[str, np.ndarray], rng: np.random.Generator
) -> pd.DataFrame:
    rows = []
    for name, weight in weights.items():
        own = contrast(pairing.cells[np.arange(len(subjects)), pairing.own], weight)
        if name.startswith("split"):  # cue order is random, so drift cannot favour a level
            row = t_test(own)
            row["p"] = row["p_uncontrolled"]
        else:
            row = contrast_test(pairing, weight, rng)
        rows.append({"test": name, **row, "left_out": ", ".join(np.array(subjects)[np.isnan(own)]) or None})
    return pd.DataFrame(rows)


def quantile_analysis(
    table: pd.DataFrame,
    signal: str,
    by: str = "w",
    split: str | None = None,
    *,
    covariates: Sequence[str] = (),
    n_bins: int = 5,
    binning: Binning = "full",
    standardize: bool = True,
    seed: int = 0,
) -> QuantileResult:
    """Average a signal in quantile bins of a regressor, within each participant, and test the pattern.

    Parameters
    ----------
    table
        One row per trial, with ``subject``. Rows without a signal should stay in: they place the others in time.
    signal, by, split
        Columns: what is averaged, what is binned, and whose levels are binned separately.
    covariates
        Trial-wise columns to partial out of the signal.
    n_bins, binning
        ``full`` bins cover all trials. ``authors`` are those of Gershman et al. 2021, which omit both extremes.
    standardize
        Z-score the signal within each participant and session.
    seed
        Fixes the permutations.
    """
    check_choice("binning", binning, ["full", "authors"])
    check_choice("number of bins", n_bins, range(2, 21))
    require_columns(
        table, ["subject", signal, by, *filter(None, [split]), *covariates], "The quantile analysis"
    )
    values = _numbers(table, signal)
    if standardize:
        within = values.groupby([table[name] for name in LEARNER if name in table], dropna=False)
        values = (values - within.transform("mean")) / within.transform("std").where(
            within.transform("nunique") > 1
        )
    levels = _levels(table[split]) if split else ["all"]
    level = pd.Index(levels).get_indexer(table[split]) if split else np.zeros(len(table), int)
    courses, rng = _courses(table, values, by, level, covariates), np.random.default_rng(seed)
    pairing = pair(list(courses.values()), len(levels), n_bins, binning, False, rng)
    tests = _tests(pairing, list(courses), _contrasts(levels, n_bins), rng)
    return QuantileResult(
        signal, by, split, standardize, *_tables(pairing, list(courses), split, levels, rng), tests
    )


def go_bias_analysis(
    table: pd.DataFrame,
    by: str = "w",
    *,
    measure: str | None = None,
    n_bins: int = 5,
    binning: Binning = "full",
    seed: int = 0,
) -> QuantileResult:
    """Accuracy on Go cues minus accuracy on NoGo cues, for each valence, in bins formed from all trials.

    A `measure` such as ``expected_accuracy`` takes the place of the observed accuracy.
    """
    require_columns(table, ["subject", "correct_action", "valence", "action", by], "The Go bias")
    values = table[measure] if measure else accuracy(table)
    courses = _courses(table, values, by, conditions(table).cat.codes.to_numpy(), ())
    rng = np.random.default_rng(seed)
    pairing = pair(list(courses.values()), len(CONDITIONS), n_bins, binning, True, rng)
    go, nogo = ([list(CONDITIONS.values()).index((a, v)) for v in ("avoid", "win")] for a in ("go", "nogo"))
    cells, counts = (
        pairing.cells[:, :, go] - pairing.cells[:, :, nogo],
        pairing.counts[:, go] + pairing.counts[:, nogo],
    )
    pairing, levels = replace(pairing, cells=cells, counts=counts), ["avoid", "win"]
    tests = _tests(pairing, list(courses), _contrasts(levels, n_bins), rng)
    return QuantileResult(
        "go_bias", by, "valence", False, *_tables(pairing, list(courses), "valence", levels, rng), tests
    )
