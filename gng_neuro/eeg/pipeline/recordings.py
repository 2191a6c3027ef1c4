"""Opening a recording, with what its sidecars add. Nothing is written beside it."""

import filecmp
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd

from gng_neuro.bids.layout import BidsFile, Layout
from gng_neuro.eeg.events import BREAK
from gng_neuro.eeg.pipeline import eeglab
from gng_neuro.eeg.pipeline.edf import read_gaps
from gng_neuro.eeg.pipeline.inputs import brainvision_files, parts, position_files
from gng_neuro.eeg.pipeline.positions import apply_positions
from gng_neuro.errors import InputError, listing
from gng_neuro.reading.formats.tables import read_table

_KINDS = {"EEG": "eeg", "REF": "eeg", "EOG": "eog", "HEOG": "eog", "VEOG": "eog", "TRIG": "stim"}
_SLACK = 10.0  # seconds by which a stated duration may be out
_TRIGGER_LINES = 2**16 - 1  # BioSemi keeps the amplifier's state in the bits above
_FIRST_PORT = 2**8 - 1

type Data = mne.io.BaseRaw | mne.BaseEpochs


def _brainvision_overrides(header: Path) -> dict[str, str]:
    """A header that was renamed with its files still names the old ones. Those that share its name are meant."""
    overrides = {}
    named = brainvision_files(header)
    for key, option, extension in [
        ("DataFile", "data_fname", ".eeg"),
        ("MarkerFile", "marker_fname", ".vmrk"),
    ]:
        beside = header.with_suffix(extension)
        if key not in named or named[key] == beside:
            continue
        if beside.exists() and named[key].exists() and not filecmp.cmp(beside, named[key], shallow=False):
            raise InputError(
                f"{header} names {named[key].name} as its {key}, but a different {beside.name} lies beside it. "
                f"Correct {key} in the header, or remove the file that does not belong."
            )
        if beside.exists():
            overrides[option] = beside.name
        elif key == "DataFile" and not named[key].exists():
            raise InputError(f"{header} names {named[key].name}, which is absent. Correct its DataFile.")
    return overrides


def _open(path: Path, onsets: np.ndarray) -> Data:
    if path.name.partition(".")[0].endswith("epo") and ".fif" in path.suffixes:
        return mne.read_epochs(path, preload=False)
    options = {"overrides": _brainvision_overrides(path)} if path.suffix == ".vhdr" else {}
    try:
        raw = mne.io.read_raw(path, **options)
    except TypeError as error:
        if path.suffix != ".set" or "number of trials" not in str(error):
            raise
        return eeglab.read_epochs(path, onsets)
    raw.get_data(start=raw.n_times - 1)
    if records := read_gaps(path):
        raw.set_annotations(records.annotations())
    return raw


def read_eeg(path: str | Path, onsets: Any = ()) -> Data:
    """Open a recording or a file of epochs, without the faults of timing that MNE's readers leave.

    Markers of discontinuous EDF and BDF are put on the clock of the stored samples, with a boundary at each gap.
    EEGLAB's epochs get the code and the original time of their event. A renamed BrainVision header finds its files.

    Parameters
    ----------
    path
        A BrainVision, EDF, BDF, EEGLAB or FIF file, or any other that ``mne.io.read_raw`` opens.
    onsets
        For EEGLAB's epochs, the trials' onsets, in case these count through the stored epochs.

    Returns
    -------
    mne.io.Raw or mne.Epochs
    """
    with mne.use_log_level("error"):
        try:
            return _open(Path(path), np.asarray(onsets, float))
        except InputError:
            raise
        except Exception as error:  # each reader fails in its own way
            raise InputError(
                f"{path} cannot be read, and may be truncated or lack its data file ({error}). Copy it again."
            ) from None


def _nearest_table(layout: Layout, file: BidsFile, suffix: str, needs: str) -> pd.DataFrame | None:
    if not (files := layout.inherited(file, suffix, ".tsv")):
        return None
    table = read_table(files[-1].require_content())
    if needs not in table:
        raise InputError(f"{files[-1].path} has no column '{needs}'. Add it.")
    return table


def read_events(layout: Layout, file: BidsFile) -> pd.DataFrame | None:
    """A recording's events.tsv, with onsets in seconds of its stored samples."""
    if (events := _nearest_table(layout, file, "events", "onset")) is None:
        return None
    return on_stored_clock(
        events.assign(onset=pd.to_numeric(events["onset"], errors="coerce")), file, ["onset"]
    )


def on_stored_clock(table: pd.DataFrame, file: BidsFile, columns: list[str]) -> pd.DataFrame:
    """Take a discontinuous file's gaps out of these columns, if ``onset`` counts them."""
    records = read_gaps(file.path)
    if not records or not records.on_wall_clock(table["onset"].dropna().to_numpy(float)):
        return table
    return table.assign(**{name: records.stored(table[name].to_numpy(float)) for name in columns})


def describe_cap(layout: Layout, file: BidsFile) -> tuple[str, str]:
    """What the sidecars say of the cap and of the online reference; empty where they are silent."""
    sidecar = {key: str(value) for key, value in layout.sidecar(file).items() if value not in ("n/a", None)}
    cap = " ".join(sidecar.get(key, "") for key in ("CapManufacturer", "CapManufacturersModelName")).strip()
    model = sidecar.get("ManufacturersModelName", "")  # the amplifier, though many name the net here
    return cap or (model if "hydrocel" in model.lower() else ""), sidecar.get("EEGReference", "")


def stated_duration(layout: Layout, file: BidsFile) -> float:
    """The sidecar's RecordingDuration, or 0."""
    stated = layout.sidecar(file).get("RecordingDuration")
    return stated if isinstance(stated, int | float) else 0.0


def _check_length(layout: Layout, file: BidsFile, raw: mne.io.BaseRaw) -> None:
    """MNE takes the length from the file's size, so a cut file opens as a shorter recording."""
    has_breaks = any(BREAK.match(name) for name in raw.annotations.description)
    is_original = not (has_breaks or {"proc", "desc"} & set(file.entities))
    seconds = stated_duration(layout, file) if is_original else 0.0
    if file.extension in (".edf", ".bdf"):
        with file.path.open("rb") as stream:
            header = stream.read(252).replace(b"\0", b" ")
        seconds = max(seconds, int(header[236:244]) * float(header[244:252]))
    if raw.duration < seconds - _SLACK:
        raise InputError(
            f"{file.path} is truncated: it holds {raw.duration:.0f} s of the {seconds:.0f} s that its header "
            "or RecordingDuration states. Copy it again, or correct the stated duration."
        )


def _apply_channels(table: pd.DataFrame, file: BidsFile, data: Data, processed: bool) -> None:
    """Types and bad marks. Processing may have removed channels, and repaired the bad ones."""
    table = table.reindex(columns=["name", "type", "status"], fill_value="n/a")
    spelling = {name.lower(): name for name in data.ch_names}
    names = table["name"].str.lower().map(spelling)
    kinds = table["type"].str.upper()
    bad = table["status"].str.lower() == "bad"
    unknown = table["name"][names.isna() & (bad | kinds.isin(["EEG", "EOG", "HEOG", "VEOG"]))]
    if len(unknown) and not processed:
        raise InputError(
            f"{file.path} lacks channels that its channels.tsv lists: {listing(unknown)}. Make the names agree."
        )
    typed = names.notna() & ~kinds.isin(["N/A", ""])
    changes = {name: _KINDS.get(kind, "misc") for name, kind in zip(names[typed], kinds[typed], strict=True)}
    present = dict(zip(data.ch_names, data.get_channel_types(), strict=True))
    if "eeg" not in (present | changes).values():
        raise InputError(
            f"The channels.tsv of {file.path} types no channel as EEG. Give the scalp channels the type EEG."
        )
    changes = {name: kind for name, kind in changes.items() if kind != present[name]}
    data.set_channel_types(changes, on_unit_change="ignore")
    data.info["bads"] = list(dict.fromkeys([*data.info["bads"], *names[bad].dropna()]))


def _add_bad_spans(events: pd.DataFrame, raw: mne.io.BaseRaw) -> None:
    events = events.reindex(columns=["onset", "duration", "trial_type"], fill_value="n/a").dropna(
        subset="onset"
    )
    spans = events[events["trial_type"].str.match(rf"bad|{BREAK.pattern}", case=False)]
    lengths = pd.to_numeric(spans["duration"], errors="coerce").fillna(0)
    raw.annotations.append(
        (spans["onset"] + raw.first_time).tolist(), lengths.tolist(), spans["trial_type"].tolist()
    )


def read_recording(layout: Layout, file: BidsFile, processed: bool = False, onsets: Any = ()) -> Data:
    """Open a recording without loading it, with its sidecars' channel types, bad marks and positions.

    MNE-BIDS is not used: it would discard the file's own bad spans, turn channels of type ``n/a`` into non-EEG
    ones, and write lock files into the study.

    Parameters
    ----------
    processed
        The file has been cleaned, so an events.tsv made for another file does not apply to it.
    """
    for path in parts(file):
        BidsFile(path).require_content()
    data = read_eeg(file.path, onsets)
    with mne.use_log_level("error"):
        if (channels := _nearest_table(layout, file, "channels", "name")) is not None:
            _apply_channels(channels, file, data, processed)
        electrodes, coordsystem = position_files(layout, file)
        if electrodes:
            apply_positions(data.info, electrodes, coordsystem)
        if isinstance(data, mne.BaseEpochs):
            return data
        _check_length(layout, file, data)
        if processed and any(not projector["active"] for projector in data.info["projs"]):
            data.apply_proj()  # cleaning by projection is stored beside the samples
        if has_own_events(layout, file, processed):
            _add_bad_spans(read_events(layout, file), data)
    return data


def has_own_events(layout: Layout, file: BidsFile, processed: bool) -> bool:
    """Whether an events.tsv is on this file's clock. For a processed file, it must carry the same labels."""
    tables = layout.inherited(file, "events", ".tsv")
    return bool(tables) and (not processed or tables[-1].entities == file.entities)


def _trigger_channel(raw: mne.io.BaseRaw) -> pd.DataFrame:
    """Each change of code. Unused inputs may rest high, so there is a column of codes for each way to read them."""
    name = next((name for name in ("STI 014", "STI101", "Status") if name in raw.ch_names), "stim")
    lines = np.nan_to_num(raw.get_data(name)[0]).astype(int) & _TRIGGER_LINES
    resting = np.bitwise_and.reduce(lines) & ~_FIRST_PORT
    changes = np.flatnonzero((np.diff(lines) != 0) & (lines[1:] != resting)) + 1
    codes = lines[changes]
    first_port = np.where((codes ^ lines[changes - 1]) & _FIRST_PORT, codes & _FIRST_PORT, 0)
    columns = {"code": codes & ~resting, "first_port": first_port, "all_lines": codes}
    return pd.DataFrame({"onset": changes / raw.info["sfreq"], **columns}).astype(dict.fromkeys(columns, str))


def read_markers(raw: mne.io.BaseRaw) -> pd.DataFrame:
    """``onset`` and columns of codes, from the file's own markers and trigger channel."""
    markers = pd.DataFrame(
        {"onset": raw.annotations.onset - raw.first_time, "code": list(raw.annotations.description)}
    )
    if "stim" not in raw:
        return markers
    return pd.concat([markers, _trigger_channel(raw)], ignore_index=True)


def read_triggers(
    layout: Layout, file: BidsFile, raw: mne.io.BaseRaw, processed: bool = False
) -> pd.DataFrame:
    """``onset`` and columns of codes: from events.tsv with the file's breaks, else from the file alone."""
    events = read_events(layout, file) if has_own_events(layout, file, processed) else None
    if events is None:
        return read_markers(raw)
    codes = events[events.columns.intersection(["onset", "trial_type", "value", "event_code", "cue"])]
    is_break = np.array([bool(BREAK.match(name)) for name in raw.annotations.description], bool)
    breaks = pd.DataFrame({"onset": raw.annotations.onset[is_break] - raw.first_time, "break": "boundary"})
    return pd.concat([codes, breaks], ignore_index=True)
