"""What a results folder holds, and whether a command may write there. Nothing here writes."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gng_neuro.errors import InputError
from gng_neuro.reading.sources import Source, source_list
from gng_neuro.runtime.folder import DESCRIPTION, REPORT, SETTINGS, STATE, Folder, OutputError, stamp
from gng_neuro.runtime.provenance import RUN_PROVENANCE, settings_text
from gng_neuro.runtime.settings import Settings
from gng_neuro.runtime.steps import records

#: While the files of a folder are being replaced, this lists both the old and the new.
PENDING = Path(STATE, "pending.json")
#: The report of a folder whose files are not those of one whole analysis.
INCOMPLETE_PAGE: bytes = b"""<!DOCTYPE html>
<html lang="en">
<head><meta charset="utf-8"><title>Incomplete analysis</title></head>
<body style="font: 16px/1.5 system-ui, sans-serif; max-width: 40rem; margin: 2rem auto">
<h1>This analysis is incomplete</h1>
<p>It is still running, it was stopped, or only its participant level has been run.
The files in this folder may not belong together yet, so do not report them.</p>
<p>To finish it, run the command again. After the participant level, run the group level.</p>
</body>
</html>
"""


def is_finished(out: Path) -> bool:
    """Whether a folder holds a whole analysis."""
    report = out / REPORT
    return report.is_file() and report.read_bytes() != INCOMPLETE_PAGE


def recorded_files(out: Path) -> dict[str, Any]:
    """The files of a folder's analysis, with their stamps where known."""
    try:
        pending = dict.fromkeys(json.loads((out / PENDING).read_bytes()))
    except OSError, ValueError:
        pending = {}
    return pending | {file: old for record in records(out).values() for file, old in record["files"].items()}


def commands_in(out: Path) -> list[str]:
    """The commands whose results a folder holds."""
    steps = [
        name
        for name, record in records(out).items()
        if SETTINGS in record["files"] and any((out / file).exists() for file in record["files"])
    ]
    return ["run" if name == RUN_PROVENANCE else name for name in steps]


def check_command(out: Path, command: str) -> None:
    """Refuse a folder that holds another command's results, or a data set."""
    owners = commands_in(out)
    if owners and command not in owners:
        raise OutputError(
            f"{out} holds the results of {owners[0]}, and a folder holds one analysis. "
            f"Choose another output folder for {command}."
        )
    if (
        (out / DESCRIPTION).exists()
        and not (out / SETTINGS).exists()
        and DESCRIPTION not in recorded_files(out)
    ):
        raise OutputError(
            f"{out} holds a data set, as its {DESCRIPTION} shows. Choose another output folder."
        )


def _check_writable(out: Path) -> None:
    nearest = next(path for path in [out.absolute(), *out.absolute().parents] if os.path.lexists(path))
    if not nearest.is_dir():
        raise OutputError(
            f"{out} cannot be written: {nearest} is not a folder. Choose another output folder."
        )
    if not os.access(nearest, os.W_OK):
        raise OutputError(f"{out} cannot be written: {nearest} is read-only. Choose another output folder.")


def _check_sources(out: Path, files: Sequence[str], sources: Source | Sequence[Source]) -> None:
    for source in source_list(sources):
        if not isinstance(source, str | Path):
            continue
        path = Path(source).expanduser().resolve()
        if out.resolve() not in path.parents:
            continue
        name = path.relative_to(out.resolve()).as_posix()
        if any(file == name or file.startswith(f"{name}/") for file in files):
            raise InputError(f"{source} holds results that this command would replace. Choose another --out.")


def check_destination(
    out: str | Path | None, command: str, settings: Settings, sources: Source | Sequence[Source] = ()
) -> None:
    """Refuse, before any work, a folder in which the results would replace an input, or anything but their like."""
    if out is None:
        return
    root = Path(out)
    _check_writable(root)
    check_command(root, command)
    files = recorded_files(root)
    _check_sources(root, list(files), sources)
    # Users may edit a value in the folder's settings, and pass that very file.
    new_settings = hashlib.sha256(settings_text(settings, command).encode()).hexdigest()
    for name in dict.fromkeys([REPORT, SETTINGS, DESCRIPTION, *files]):
        if name not in files or stamp(root / name) != files[name]:
            Folder(root).check_replaceable(name, new_settings)
