"""Cells as text or numbers, and errors that name a cell's place. Work is done once per distinct value."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from gng_neuro.errors import InputError
from gng_neuro.reading.proposals import Proposal, as_options
from gng_neuro.reading.vocabulary import MISSING, NO_NUMBER

ORIGIN = ["file", "line"]
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_MARKED = re.compile(r"[+-]?\d*([.,])\d+")
_LIST = re.compile(r"""\[\s*(?:'([^']*)'|"([^"]*)"|([^,\]]*)).*\]""")


class TableError(InputError):
    """A table cannot be read.

    Attributes
    ----------
    files
        The files at fault.
    proposals
        Settings that might mend it, not yet tried.
    changes
        The settings that were tried and found to mend it.
    """

    def __init__(
        self,
        message: str,
        files: Iterable[str] = (),
        proposals: Iterable[Proposal] = (),
        changes: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.files = list(files)
        self.proposals = list(proposals)
        self.changes = changes or {}

    @property
    def options(self) -> str:
        """`changes` as options of the command line, quoted for a shell."""
        return as_options(self.changes)


class AmbiguousNumberError(TableError):
    """A column holds numbers, but a mark in them may stand for decimals or for thousands."""


class UnprovedError(TableError):
    """Nothing contradicts a guess, but the trials do not prove it."""


def origin(file: object, lines: Iterable[int]) -> pd.MultiIndex:
    """The index of a table whose rows come from these lines of a file."""
    numbers = np.asarray(lines, dtype=np.int64)
    codes = [np.zeros(len(numbers), np.int8), np.arange(len(numbers))]
    return pd.MultiIndex([[str(file)], numbers], codes, names=ORIGIN, verify_integrity=False)


def _files(table: pd.DataFrame | pd.Series) -> list[str]:
    return list(table.index.unique("file")) if table.index.names == ORIGIN else []


def location(table: pd.DataFrame | pd.Series, row: int | None = None) -> str:
    """Name a row of a table, or its source, for a message."""
    if not (files := _files(table)):
        return "The table" if row is None else f"Row {row + 1} of the table"
    if row is None:
        return files[0] + (f" (and {len(files) - 1} more)" if len(files) > 1 else "")
    file, line = table.index[row]
    return f"{file}, line {line}"


def table_error(
    table: pd.DataFrame | pd.Series, row: int | None, message: str, proposals: Iterable[Proposal] = ()
) -> TableError:
    """The error for one row, or for the whole table."""
    files = _files(table if row is None else table.iloc[[row]])
    return TableError(f"{location(table, row)}: {message}", files, proposals)


def first(marked: pd.Series | np.ndarray) -> int | None:
    """The position of the first marked row, if there is one."""
    flags = np.asarray(marked)
    return int(flags.argmax()) if flags.any() else None


def cell_text(value: object) -> str:
    """A cell of a DataFrame or a workbook as it would stand in a text file."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def _coded(codes: np.ndarray, texts: list[str], like: pd.Series) -> pd.Series:
    merged, categories = pd.factorize(np.array(texts, dtype=object))
    kind = pd.CategoricalDtype(pd.Index(categories, dtype=object))
    values = pd.Categorical.from_codes(merged[codes], dtype=kind, validate=False)
    return pd.Series(values, like.index, name=like.name, copy=False)


def _factorized(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Codes, with -1 for an absent cell, and the values that they stand for."""
    if pd.api.types.infer_dtype(column).startswith("mixed"):  # may hold lists of keys, which have no hash
        column = column.map(cell_text, na_action="ignore")
    return pd.factorize(np.asarray(column))


def value_codes(column: pd.Series) -> np.ndarray:
    """Number a column's values from 0, in order of appearance. An absent cell is a value too."""
    return pd.factorize(_factorized(column)[0])[0]


def first_item(text: str) -> str:
    """The first of a list of keys or times, as PsychoPy stores several presses; any other text as it is.

    >>> first_item("['space', 'space']"), first_item("[0.469, 0.619]"), first_item("[]")
    ('space', '0.469', '')
    """
    match = _LIST.fullmatch(text)
    return "".join(match.groups("")).strip() if match else text


def as_text(column: pd.Series) -> pd.Series:
    """Any column as categorical text, with "" for an absent cell. Every category occurs."""
    codes, values = _factorized(column)
    return _coded(codes, [*map(cell_text, values), *[""] * bool((codes < 0).any())], column)


def distinct(text: pd.Series) -> list[str]:
    """The values of a column made by `as_text`."""
    return text.cat.categories.tolist()


def translate(text: pd.Series, meaning: Callable[[str], str | None]) -> pd.Series:
    """Replace each value of a column made by `as_text`; None becomes ""."""
    return _coded(text.cat.codes.to_numpy(), [meaning(value) or "" for value in distinct(text)], text)


def _number(text: str) -> float:
    """A cell that Python does not parse as it stands."""
    text = text.replace("−", "-")
    if text.lower() in MISSING or text.lower() in NO_NUMBER:
        return np.nan
    return float(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)


def _grouped_cell(values: np.ndarray, numbers: np.ndarray) -> int | None:
    """A cell such as 1.200 or 1,200 that may be a thousand times what it seems, because 950 stands beside it."""
    if not (np.abs(numbers[np.isfinite(numbers)]) >= 10).any():
        return None
    marked = []
    for code, value in enumerate(values):
        if isinstance(value, str) and ("." in value or "," in value) and not np.isnan(numbers[code]):
            if not _THOUSANDS.fullmatch(value.strip()):
                return None
            marked.append(code)
    if not marked:
        return None
    whole = np.abs(np.delete(numbers, marked))
    seeming = np.abs(numbers[marked])
    # Whole numbers of the same size are just decimals that came out even.
    is_ambiguous = (whole > 2 * seeming.max()).any() or (whole >= max(100, 10 * seeming.min())).any()
    return marked[0] if is_ambiguous else None


def _ambiguous(column: pd.Series, value: str) -> AmbiguousNumberError:
    error = table_error(
        column,
        first(column == value),
        f"the {'comma' if ',' in value else 'point'} of '{value}' in the column '{column.name}' may mark decimals or "
        "thousands. Save the numbers without thousands separators, or all with their decimals.",
    )
    return AmbiguousNumberError(error.text, error.files)


def check_one_decimal_mark(table: pd.DataFrame) -> None:
    """Refuse a column of numbers like 1,236 if another column shows that decimals have a point; or the reverse."""
    decimal_marks = set()
    doubtful = {}
    for name, column in table.items():
        marked = [
            match
            for value in _factorized(column)[1]
            if isinstance(value, str) and (match := _MARKED.fullmatch(value))
        ]
        if marked and all(_THOUSANDS.fullmatch(match[0]) for match in marked):
            doubtful[name] = marked[0]
        else:
            decimal_marks |= {match[1] for match in marked}
    for name, match in doubtful.items():
        if decimal_marks and match[1] not in decimal_marks:
            raise _ambiguous(table[name], match[0])


def _parsed(column: pd.Series, first_of_lists: bool) -> pd.Series:
    codes, values = _factorized(column)
    numbers = np.full(len(values) + 1, np.nan)  # absent cells have the code -1
    for code, value in enumerate(values):
        try:
            numbers[code] = float(value)
        except ValueError, TypeError:
            try:
                numbers[code] = _number(first_item(cell_text(value)) if first_of_lists else cell_text(value))
            except ValueError:
                message = (
                    f"'{value}' in the column '{column.name}' is not a number. Correct it, or write n/a."
                )
                raise table_error(column, first(codes == code), message) from None
    if (odd := _grouped_cell(values, numbers)) is not None:
        raise _ambiguous(column, values[odd])
    return pd.Series(numbers[codes], column.index, name=column.name)


def to_numbers(column: pd.Series, *, finite: bool = False, first_of_lists: bool = False) -> pd.Series:
    """Parse a column with decimal points or commas; name the first cell that is not a (`finite`) number."""
    is_parsed = pd.api.types.is_numeric_dtype(column)
    numbers = column.astype(float) if is_parsed else _parsed(column, first_of_lists)
    if finite and (row := first(np.isinf(numbers))) is not None:
        message = f"the column '{column.name}' holds {numbers.iloc[row]}. Correct it, or write n/a."
        raise table_error(column, row, message)
    return numbers
