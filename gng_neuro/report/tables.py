"""A table as a reader sees it: words for names, rounded numbers, and each interval in one cell."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gng_neuro.report.part import Link, Table
from gng_neuro.report.wording import limit_text, opening, p_number
from gng_neuro.trials.schema import NO_LABEL
from gng_neuro.viz.style import display_name, in_words

MAX_ROWS = 400
_MISSING = "n/a"
_HEADINGS = {
    "subject": "Participant",
    "n_trials": "Trials",
    "n_bins": "Bins",
    "n_clusters": "Clusters",
    "n_iterations": "Iterations",
    "n_returned": "Returned",
    "n_dropped_out": "Dropped out",
    "n_new": "New",
    "go": "Share of Go",
    "response_time": "Response time (s)",
    "net": "Net effect",
    "p_corrected": "Corrected p",
    "p_uncontrolled": "Plain p",
    "p_robust": "Robust p",
    "p_consistency": "p of consistency",
    "p_as_published": "p as published",
    "p_default": "p by default",
    "bf01": "BF01",
    "bf01_jzs": "BF01 (JZS)",
    "bf01_scaled_information": "BF01 (scaled information)",
    "ibic": "iBIC",
    "pxp": "Protected exceedance probability",
    "log_evidence_mcse": "Its Monte Carlo error",
    "in_silico": "If nobody changed",
    "chi2": "χ²",
    "tsnr": "Temporal SNR",
    **{name: name for name in ("n", "p", "t", "r", "x", "y", "z", "df", "dz")},
}
_ABBREVIATIONS = {"rhat": "R-hat"} | {
    name: name.upper() for name in ("anova", "bic", "ess", "icc", "rmse", "sd", "se", "sem", "vif")
}
#: Columns whose cells are the package's own names. All others may hold a user's labels, which stay as typed.
_NAMED = {"test", "measure", "parameter", "method", "regressor", "target", "drift_control", "binning"}
_TESTS = {
    "top_minus_bottom": "Top minus bottom bin",
    "split": "Between levels",
    "split_bottom": "Between levels, bottom bin",
    "split_top": "Between levels, top bin",
}
_P_VALUE = re.compile(r"p(_(corrected|uncontrolled|robust|consistency|as_published|default))?")
#: Small values of these say only "next to nothing".
_FLOORED = re.compile(r"pxp|exceedance|omnibus_risk|bf01.*")
_FLOOR = 0.001
#: Columns that need other than two decimals. Published numbers are compared digit by digit.
_DECIMALS = [
    (re.compile(r"(.*_)?ess(_.*)?"), 0),
    (
        re.compile(
            r"(.*_)?rhat|probability_per_trial|response_time|paper|as_published|full_quintiles|default"
        ),
        3,
    ),
]
_DISTINCT_STEPS = 30  # at least, from 0 to a column's largest value
_ROUNDING_ERROR = 1e-9  # relative to the column's largest value
_PLAIN_RANGE = (1e-6, 1e7)  # outside it, a number has a power of ten
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Column:
    """A column on the page. `hint` gives its name in the TSV file, and its meaning."""

    heading: str
    hint: str
    is_number: bool
    cells: list[str | Link]


def _words(name: str) -> str:
    return opening(" ".join(_ABBREVIATIONS.get(word, word) for word in in_words(name).split(" ")))


def _heading(name: str) -> str:
    """A heading that is already in words stays as it is."""
    return _HEADINGS.get(name) or (_words(name) if name.isidentifier() else name)


def _name(column: str, value: str) -> str:
    """A cell of text. In the columns that hold the package's names, these become words."""
    if column == "term":
        return value.replace("correct_action", "correct action").replace(":", " × ")
    if column in ("levels", "correct_action") and re.fullmatch(r"(no)?go( minus (no)?go)?", value):
        return in_words(value)
    if column not in _NAMED:
        return value
    if column == "test" and value in _TESTS:
        return _TESTS[value]
    if (level := value.removeprefix("top_minus_bottom_")) != value:
        return f"{_TESTS['top_minus_bottom']}, {display_name(level)}"
    name, bracket, model = value.partition(" (")
    first, *others = name.split(":")
    return " × ".join([_words(first), *map(in_words, others)]) + bracket + model


def _number(value: float, largest: float, decimals: int | None) -> str:
    """Two decimals; one from 100 on, and more in a column of small values. What is not zero never looks it."""
    size = abs(value)
    if not math.isfinite(value):
        return "∞" if value > 0 else "-∞"
    if size <= _ROUNDING_ERROR * min(largest, 1):
        return "0"
    if not _PLAIN_RANGE[0] <= size < _PLAIN_RANGE[1]:
        digits, _, power = f"{value:.1e}".partition("e")
        return f"{digits} × 10{str(int(power)).translate(_SUPERSCRIPTS)}"
    if decimals is None:
        decimals = 1 if size >= 100 else max(2, -math.floor(math.log10(largest / _DISTINCT_STEPS)))
    return limit_text(value, decimals)


def _numbers(name: str, values: np.ndarray) -> list[str]:
    finite = values[np.isfinite(values)]
    largest = np.abs(finite).max(initial=0)
    decimals = next((count for pattern, count in _DECIMALS if pattern.fullmatch(name)), None)
    is_count = bool((finite % 1 == 0).all()) and largest < 2**53

    def text(value: float) -> str:
        if np.isnan(value):
            return _MISSING
        if _P_VALUE.fullmatch(name):
            return p_number(value)
        if _FLOORED.fullmatch(name) and value < _FLOOR:
            return f"< {_FLOOR}"
        return f"{value:.0f}" if is_count and np.isfinite(value) else _number(value, largest, decimals)

    return [text(value) for value in values]


def _cell(name: str, value: object) -> str | Link:
    if isinstance(value, Link):
        return value
    if value is None or value is pd.NA or value != value:
        return _MISSING
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, float):
        return _numbers(name, np.array([value]))[0]
    return _name(name, str(value))


def _is_number(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)


def _cells(name: str, values: pd.Series) -> list[str | Link]:
    if _is_number(values):
        return [*_numbers(name, values.to_numpy(float, na_value=np.nan))]
    return [_cell(name, value) for value in values]


def columns(table: Table, meanings: Mapping[str, str]) -> list[Column]:
    """The first `MAX_ROWS` rows of a table, column by column.

    Examples
    --------
    >>> row = {"test": "top_minus_bottom_nogo", "net_lower": -0.41, "net_upper": -2e-4, "p_uncontrolled": 1e-18}
    >>> [(one.heading, *one.cells) for one in columns(Table(pd.DataFrame([row])), {})]
    [('Test', 'Top minus bottom bin, NoGo'), ('95% interval', '-0.41 to -0.0002'), ('Plain p', '< 0.001')]
    """
    data = table.data.head(MAX_ROWS).infer_objects().rename(columns=str)
    ends = {name: name.removesuffix("lower") + "upper" for name in data if re.fullmatch(r"(.*_)?lower", name)}
    ends = {lower: upper for lower, upper in ends.items() if upper in data}
    found = []
    for label, values in data.items():
        name = str(label)
        if name in ends.values() or (name == "session" and table.data[name].isin([NO_LABEL]).all()):
            continue
        hint = f"{name}: {meanings[name]}" if name in meanings else ""
        cells = _cells(name, values)
        heading = _heading(name)
        if name in ends:
            both = _cells(name, pd.concat([values, data[ends[name]]]))
            pairs = zip(both[: len(data)], both[len(data) :], strict=True)
            cells = [_MISSING if low == high == _MISSING else f"{low} to {high}" for low, high in pairs]
            owner = name.removesuffix("lower").rstrip("_")
            # Where only one quantity has an interval, it stands beside it.
            heading = f"{_heading(owner)}, 95% interval" if owner and len(ends) > 1 else "95% interval"
        found.append(Column(heading, hint, _is_number(values), cells))
    return found
