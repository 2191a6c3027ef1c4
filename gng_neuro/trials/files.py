"""Tables from disk, as text, with each row's origin as its index."""

import io
from pathlib import Path

import pandas as pd
from charset_normalizer import from_path

from gng_neuro.errors import InputError


def read_table(path: Path) -> pd.DataFrame:
    """Read a delimited file. Every cell is text, and the index is (file, line)."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the path.")
    text = str(from_path(path).best() or "")
    separator = max("\t,;", key=text.partition("\n")[0].count)
    try:
        table = pd.read_csv(io.StringIO(text), sep=separator, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise InputError(f"{path}: not a table ({error}). Save it with one header row.") from None
    return table.set_index(pd.MultiIndex.from_product([[str(path)], table.index + 2], names=["file", "line"]))


def place(table: pd.DataFrame | pd.Series, row: int | None = None) -> str:
    """Name a row of a table, or its source, for a message."""
    if table.index.names != ["file", "line"] or table.empty:
        return "The table" if row is None else f"Row {row + 1} of the table"
    file, line = table.index[row or 0]
    return file if row is None else f"{file}, line {line}"


def to_numbers(column: pd.Series) -> pd.Series:
    """Parse a column whose missing cells are already marked; name the first cell that is not a number."""
    try:
        return column.astype(float)
    except ValueError:
        row = int((pd.to_numeric(column, errors="coerce").isna() & column.notna()).argmax())
        raise InputError(
            f"{place(column, row)}: '{column.iloc[row]}' in the column '{column.name}' is not a number. "
            "Correct it, or write n/a."
        ) from None


def with_types(table: pd.DataFrame, text: list[str]) -> pd.DataFrame:
    """Mark missing cells, and parse each column that holds only numbers, except those named in `text`."""
    columns = {}
    for name, column in table.items():
        if name not in text and pd.api.types.is_string_dtype(column):
            column = column.mask(column.isin(["", "n/a", "NA", "NaN", "nan"]))
            for kind in (int, float):
                try:
                    column = column.astype(kind)
                    break
                except (ValueError, OverflowError):
                    continue
        columns[name] = column
    return pd.DataFrame(columns, table.index)
