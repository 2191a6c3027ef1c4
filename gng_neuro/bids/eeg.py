"""EEG recordings of a BIDS study."""

from typing import Any

from gng_neuro.bids.layout import BidsFile, Layout

EXTENSIONS = (".vhdr", ".edf", ".bdf", ".set")


def find_recordings(layout: Layout, subject: str, task: str) -> list[BidsFile]:
    """One participant's recordings of a task."""
    return layout.find(subject, "eeg", "eeg", *EXTENSIONS, task=task)


def read_recording(layout: Layout, file: BidsFile) -> Any:
    """Open a recording, with the channel types, bad marks and positions of its sidecars."""
    from mne_bids import get_bids_path_from_fname, read_raw_bids

    return read_raw_bids(get_bids_path_from_fname(file.require_content()), verbose="error")
