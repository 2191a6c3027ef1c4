"""Resumable steps. A step runs again only if its inputs, settings or code changed, or its files did."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

import gng_neuro
from gng_neuro.modalities import modalities
from gng_neuro.runtime.folder import STATE, Folder, duplicate, is_draft, json_text, published_root, stamp

_PACKAGE = Path(gng_neuro.__file__).parent
_LIBRARIES = ["numpy", "scipy", "pandas", "numba", "scikit-learn"]

#: A finished step: its ``key``, its ``files`` with their stamps, the keys of its ``inner`` steps, and its ``value``.
Record = dict[str, Any]

_looking_up = ContextVar("looking_up", default=False)
_used: ContextVar[dict[str, Record]] = ContextVar("used")


class WorkNeeded(BaseException):
    """A step is stale, where only looking up was allowed. It passes through the handlers of ordinary failures."""


@contextmanager
def lookups_only() -> Iterator[None]:
    """Within this block, a step that would have to run raises `WorkNeeded`."""
    token = _looking_up.set(True)
    try:
        yield
    finally:
        _looking_up.reset(token)


@contextmanager
def collecting() -> Iterator[dict[str, Record]]:
    """Collect, by name, the steps that run or are looked up within this block."""
    token = _used.set({})
    try:
        yield _used.get()
    finally:
        _used.reset(token)


def used_steps() -> dict[str, Record]:
    """What the innermost `collecting` has so far. The files of these steps, and no others, make up an analysis."""
    return _used.get({})


@cache
def versions(*more: str) -> dict[str, str]:
    """Versions of this package, of the libraries that shape all its numbers, and of some `more`."""
    return {"gng-neuro": gng_neuro.__version__} | {name: version(name) for name in [*_LIBRARIES, *more]}


def all_versions() -> dict[str, str]:
    """The `versions`, with every modality's libraries."""
    return versions(*(name for modality in modalities() for name in modality.libraries))


@cache
def package_digest() -> str:
    """Digest of all of the package's code. Any edit to it makes every step stale."""
    files = sorted(file for file in _PACKAGE.rglob("*") if file.suffix in (".py", ".html"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _describe(value: Any) -> Any:
    if isinstance(value, Path):
        found = stamp(value)
        # Any edit of a large input moves its change time, even one that restores its modification time.
        return [value.name, found, value.stat().st_ctime_ns if isinstance(found, list) else None]
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, pd.DataFrame):
        rows = pd.util.hash_pandas_object(
            value.astype(dict.fromkeys(value.columns[value.dtypes == "O"], "str")), index=False
        ).to_numpy()
        return [list(map(str, value.columns)), hashlib.sha256(rows.tobytes()).hexdigest()]
    raise TypeError(f"A step cannot depend on a {type(value).__name__}.")


def _key(name: str, depends_on: Iterable[Any]) -> str:
    inputs = [name, all_versions(), package_digest(), *depends_on]
    return hashlib.sha256(json.dumps(inputs, default=_describe, sort_keys=True).encode()).hexdigest()


def record_path(root: Path, name: str) -> Path:
    """Where a step's record is kept."""
    return root / STATE / "steps" / f"{name}.json"


def _record(root: Path, name: str) -> Record:
    try:
        return json.loads(record_path(root, name).read_bytes())
    except OSError, ValueError:
        return {"key": None, "files": {}}


def records(root: Path, pattern: str = "*") -> dict[str, Record]:
    """The record of each finished step whose name matches."""
    paths = sorted((root / STATE / "steps").glob(f"{pattern}.json"))
    return {path.stem: _record(root, path.stem) for path in paths}


def retire(root: Path, pattern: str, keep: Iterable[str] = ()) -> None:
    """Remove the steps whose names match, with their files. A draft drops its unused steps by itself."""
    kept = set(keep)
    folder = Folder(root)
    for name, record in records(root, pattern).items():
        if name not in kept:
            for file in record["files"]:
                folder.remove(file)
            record_path(root, name).unlink(missing_ok=True)
            used_steps().pop(name, None)


def _finish(folder: Folder, name: str, key: str | None, inner: dict[str, Record], value: Any) -> Record:
    if not is_draft(folder.root):
        for file in set(_record(folder.root, name)["files"]) - set(folder.written):
            folder.remove(file)
    keys = {other: record["key"] for other, record in inner.items()}
    # Through JSON, so that the value is the same on a first run as when it is looked up.
    record = json.loads(json_text({"key": key, "files": folder.written, "inner": keys, "value": value}))
    folder.write_state(f"steps/{name}.json", record)
    used_steps().update(inner | {name: record})
    return record


def _standing(root: Path, name: str, key: str | None) -> Record | None:
    """A step's record, if it has this key and its files are as it left them."""
    record = _record(root, name)
    if key is None or record["key"] != key:
        return None
    return record if all(stamp(root / file) == old for file, old in record["files"].items()) else None


def stands(root: Path, name: str, depends_on: Iterable[Any]) -> bool:
    """Whether a step's last results still stand in this folder. Nothing is written."""
    return _standing(root, name, _key(name, depends_on)) is not None


def _look_up(root: Path, name: str, key: str | None) -> dict[str, Record] | None:
    """A step and those within it, if all still stand. A draft takes over those of its results folder."""
    record = _standing(root, name, key)
    if record is None and is_draft(root) and (record := _standing(published_root(root), name, key)):
        for file in record["files"]:
            Folder(root).place(file, partial(duplicate, published_root(root) / file))
    if record is None:
        return None
    found = {name: record}
    for other, other_key in record["inner"].items():
        if (more := _look_up(root, other, other_key)) is None:
            return None
        found |= more
    return found


def step(
    root: Path,
    name: str,
    depends_on: Iterable[Any],
    compute: Callable[[Folder], Any],
    *,
    is_final: Callable[[Any], bool] = lambda _: True,
) -> Any:
    """Call ``compute(folder)`` unless its last results still stand, and return its JSON-able value.

    Parameters
    ----------
    root, name
        The output folder, and the step's unique name in it.
    depends_on
        Input paths, tables, settings and plain values: all that the results depend on beside the package's code.
    compute
        Writes its files through the folder that it is given; no others reach the results. Files that it wrote
        last time and not this time are removed. It may call other steps, and then stands only while they do.
    is_final
        Says whether a value may be reused. If not, the step runs again next time.
    """
    key = _key(name, depends_on)
    if found := _look_up(root, name, key):
        used_steps().update(found)
        return found[name]["value"]
    if _looking_up.get():
        raise WorkNeeded
    folder = Folder(root)
    with collecting() as inner:
        value = compute(folder)
    return _finish(folder, name, key if is_final(value) else None, inner, value)["value"]


@contextmanager
def rewriting(root: Path, name: str) -> Iterator[Folder]:
    """A step that always runs."""
    yield (folder := Folder(root))
    _finish(folder, name, None, {}, None)
