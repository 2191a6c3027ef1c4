"""The `convert` command: any source of trials as a behavioural BIDS data set."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gng_neuro.bids.layout import BidsFile, description, file_name, is_bids
from gng_neuro.errors import InputError, listing
from gng_neuro.reading.folders import files_in
from gng_neuro.reading.result import Reading
from gng_neuro.reading.settings import TrialSettings
from gng_neuro.reading.sources import Source, read_sources, source_list
from gng_neuro.remedies import Remedy
from gng_neuro.runtime.folder import Folder
from gng_neuro.runtime.settings import Config, load_settings
from gng_neuro.trials.schema import (
    COLUMNS,
    DERIVED_COLUMNS,
    KEYS,
    LABELS,
    NO_LABEL,
    TIMES,
    add_columns,
    natural_key,
    time_order,
)

logger = logging.getLogger(__name__)

_TASK = "gng"
_LIKE_A_TIME = re.compile(r"onset|time|started|stopped|latency|elapsed|(?<![a-z])rt(?![a-z])", re.IGNORECASE)
_RECORDINGS = (".vhdr", ".edf", ".bdf", ".set", ".fif", ".cnt", ".raw")
# BIDS gives these a meaning of its own, which a lab's column of the same name need not have.
_RESERVED = ["duration", "sample", "stim_file", "HED", "channel"]


def _bids_labels(trials: pd.DataFrame, role: str) -> dict[str, str]:
    """Old label -> new, for those that BIDS does not allow: it has letters and digits, and numbered runs."""
    old = sorted(set(trials[role].unique()) - {NO_LABEL}, key=natural_key)
    if old and (trials[role] == NO_LABEL).any() and role != "run":
        raise InputError(
            f"Some trials have a {role} and others have none. BIDS needs one for all, or for none."
        )
    if role == "run" and not all(re.fullmatch("[0-9]+", label) for label in old):
        new = [str(number + 1) for number in range(len(old))]
    else:
        new = [re.sub("[^A-Za-z0-9]", "", label) for label in old]
    taken: dict[object, str] = {}
    for before, after in zip(old, new, strict=True):
        other = taken.setdefault(int(after) if role == "run" else after.lower(), before)
        if not after or other != before:
            raise InputError(
                f"BIDS labels hold only ASCII letters and digits, which cannot tell the {role} '{before}' from "
                f"{repr(other) if after else 'nothing'}. Rename it with --map {role}:OLD=NEW."
            )
    return {before: after for before, after in zip(old, new, strict=True) if before != after}


def _as_events(trials: pd.DataFrame) -> pd.DataFrame:
    """The columns as BIDS wants them: onset and duration first, and no tab or line break in a cell."""
    reserved = pd.DataFrame(index=trials.index, columns=_RESERVED, dtype=float)
    table = add_columns(trials.drop(columns=list(DERIVED_COLUMNS)), reserved).drop(columns=_RESERVED[1:])
    for name in table.select_dtypes(exclude=["number", "bool"]).columns.difference(LABELS):
        table[name] = table[name].astype("str").str.replace(r"[\t\r\n]+", " ", regex=True).replace("", None)
    leading = ["onset", "duration"] if "onset" in table else []
    return table[[*leading, *table.columns.drop([*leading, "duration"])]]


def _is_read(file: BidsFile, task: str) -> bool:
    """Whether a file of a BIDS data set holds the task's trials, or describes them."""
    return (
        file.suffix in ("events", "beh") and file.entities.get("task") == task and "desc" not in file.entities
    )


def _files_left_behind(sources: Sequence[Source], out: Path, task: str, copied: Sequence[Path]) -> list[str]:
    """Name the files in the source folders that are not carried over, by their kind."""
    by_kind = defaultdict(list)
    stems = {path.absolute().with_suffix("") for path in copied}
    for source in [Path(one).expanduser().absolute() for one in sources if not isinstance(one, pd.DataFrame)]:
        earlier_output = set(out.rglob("*")) if out.is_relative_to(source) else set()
        files = [path for path in sorted(source.rglob("*")) if not (path.is_dir() or path in earlier_output)]
        if is_bids(source):
            read = {path for path in files if _is_read(BidsFile(path), task)} | {
                source / "dataset_description.json"
            }
        else:
            read = set(files_in(source)) if files else set()
        for name in [
            path.relative_to(source)
            for path in files
            if path not in read and path.with_suffix("") not in stems
        ]:
            if not any(part.startswith(".") for part in name.parts):
                by_kind[name.suffix.lower()].append(name.as_posix())
    if not by_kind:
        return []
    kinds = "; ".join(listing(names, 2) for names in by_kind.values())
    has_recordings = any(kind in by_kind for kind in _RECORDINGS)
    remedy = " The script pipelines/eeg_to_bids.py converts EEG with its logs." if has_recordings else ""
    return [f"Only trials are converted. These files were left behind: {kinds}.{remedy}"]


def _times_left_behind(reading: Reading) -> list[str]:
    """Name the times that no analysis of the new data set will use."""
    trials = reading.trials
    notices = []
    numbers = trials.select_dtypes("number").columns.difference([*TIMES, "deadline"], sort=False)
    if unused := [name for name in numbers if _LIKE_A_TIME.search(str(name))]:
        missing = [name for name in TIMES if name not in trials]
        remedy = (
            f" If one is the {' or '.join(missing)}, name it with --column {missing[0]}=NAME."
            if missing
            else ""
        )
        notices.append(
            f"These columns look like times, but were not read as any: {listing(unused, 20)}. They are copied "
            f"as they are, and time no event.{remedy}"
        )
    for datatype, times in reading.times.items():
        onsets = [name for name in times if name.endswith("onset")]
        written = times[KEYS].merge(trials, how="left", on=KEYS).reindex(columns=onsets)
        differs = times[onsets].notna() & ~np.isclose(times[onsets].astype(float), written.astype(float))
        if lost := differs.columns[differs.any()].tolist():
            notices.append(
                f"The times in {datatype}/ are on another clock, and were left behind: {listing(lost)}. "
                "Analyse those recordings in the original data set."
            )
    return notices


def write_trials(
    sources: Source | Sequence[Source], out: str | Path, settings: TrialSettings, copied: Sequence[Path] = ()
) -> pd.DataFrame:
    """Do what `convert` does. The caller will add the recordings in `copied`, so they are not left behind."""
    folder = Folder(Path(out))
    reading = read_sources(sources, settings)
    trials = reading.trials.replace({"task": {NO_LABEL: settings.task or _TASK}})
    listed = source_list(sources)
    left_behind = _files_left_behind(listed, folder.root.absolute(), trials["task"].iloc[0], copied)
    left_behind += _times_left_behind(reading)
    for notice in left_behind:
        logger.warning(Remedy(notice))
    decisions = list(reading.decisions)
    for role in LABELS:
        if changed := _bids_labels(trials, role):
            trials[role] = trials[role].map(changed).fillna(trials[role]).astype("str")
            pairs = (f"{old} is {new}" for old, new in changed.items())
            decisions.append(f"To suit BIDS, the {role} {listing(pairs, len(changed))}.")
    trials = trials.iloc[time_order(trials)].reset_index(drop=True)

    folder.write_json("dataset_description.json", description(folder.root.absolute().name, "raw"))
    lines = [
        "Behaviour in an orthogonalised Go/NoGo task, converted by gng-neuro.",
        "",
        *decisions,
        *left_behind,
    ]
    folder.write_text("README", "\n".join(lines) + "\n")
    people = pd.DataFrame({"participant_id": "sub-" + trials["subject"].drop_duplicates()})
    folder.write_table("participants.tsv", people, {"participant_id": "Participant label."})
    meanings = COLUMNS | {"duration": "Not known."}
    for labels, rows in _as_events(trials).groupby(LABELS, sort=False):
        timed = "onset" in rows and rows["onset"].notna().any()
        rows = rows.drop(columns=KEYS[:-1] + ([] if timed else ["onset", "duration"]), errors="ignore")
        name = file_name(dict(zip(LABELS, labels, strict=True)), "beh", "events.tsv" if timed else "beh.tsv")
        folder.write_table(name, rows, meanings)
    # An earlier conversion can leave files behind, such as those of someone now excluded.
    for path in set(folder.root.glob("sub-*/**/*.*")) - {folder.root / name for name in folder.written}:
        folder.remove(path.relative_to(folder.root).as_posix())
    for path in sorted(folder.root.glob("sub-*/**/"), reverse=True):
        if not any(path.iterdir()):
            path.rmdir()
    return trials


def convert(sources: Source | Sequence[Source], out: str | Path, config: Config = None) -> pd.DataFrame:
    """Write trials as a behavioural BIDS data set in `out`, and return them with the labels used there.

    A run with cue onsets becomes ``beh/*_events.tsv``, and one without ``beh/*_beh.tsv``. Files and times that
    are not carried over are named in a warning, and in the data set's ``README``.

    Parameters
    ----------
    sources
        Tables, folders or DataFrames.
    out
        The root of the new data set.
    config
        A settings file, or a mapping in its shape.

    Returns
    -------
    DataFrame
        The trials, with the labels used there.
    """
    return write_trials(sources, out, load_settings(config).trials)
