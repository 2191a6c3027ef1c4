"""Single-trial maps: written for each session, and read back for the group."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gng_neuro.bids.layout import file_name
from gng_neuro.eeg.nets import Places
from gng_neuro.eeg.result import ThetaResult
from gng_neuro.runtime.folder import Folder

_KEYS = ["session", "run", "trial"]
_MIN_FOR_A_MAP = 4  # electrodes

Session = dict[str, Any]


def write_maps(folder: Folder, labels: dict[str, str], result: ThetaResult) -> str:
    """Write a session's maps, and return the file's name."""
    places = result.electrodes.places
    arrays: dict[str, Any] = {"channels": np.array(list(places)), "places": np.array(list(places.values()))}
    for name, measured in result.measures.items():
        kept = result.trials[~np.isnan(measured.values)]
        own = {
            "run": kept["run"].to_numpy(str),
            "trial": np.array(kept["trial"].tolist()),
            "scalp": measured.scalp.astype(np.float32),
            "time_frequency": measured.time_frequency.astype(np.float32),
            "erp": measured.erp.astype(np.float32),
        }
        arrays |= {_key(name, part): array for part, array in own.items()}
    path = file_name(labels, "eeg", "desc-theta_maps.npz")
    folder.write(path, lambda path: np.savez(path, **arrays))
    return path


def _key(name: str, part: str) -> str:
    return part if name == "theta" else f"{name}.{part}"


@dataclass(frozen=True, eq=False)
class StoredMaps:
    """The maps of one measure.

    Attributes
    ----------
    sessions
        Participant -> the summaries of their sessions that have the measure.
    places
        The electrodes that all those sessions have; none if the nets differ, as their names then do not compare.
    """

    out: Path
    name: str
    sessions: dict[str, list[Session]]
    places: Places

    @classmethod
    def find(cls, out: Path, name: str, summaries: dict[str, Any]) -> StoredMaps:
        """Look up a measure in the participants' summaries."""
        sessions = {}
        for subject, summary in summaries.items():
            if own := [session for session in summary["sessions"] if name in session["measures"]]:
                sessions[subject] = own
        everyone = [session for own in sessions.values() for session in own]
        shared: Places = {}
        for index, session in enumerate(everyone):
            with np.load(out / session["maps"]) as maps:
                places = dict(zip(maps["channels"].tolist(), maps["places"], strict=True))
            shared = {site: place for site, place in shared.items() if site in places} if index else places
        comparable = len({session["net"] for session in everyone}) == 1 and len(shared) >= _MIN_FOR_A_MAP
        return cls(out, name, sessions, shared if comparable else {})

    @property
    def region(self) -> list[str]:
        """The electrodes averaged in the first session."""
        return next(iter(self.sessions.values()))[0]["measures"][self.name]["region"]

    def regions(self, subjects: list[str]) -> str:
        """The electrodes averaged in these participants' sessions, in words."""
        own = [session["measures"][self.name] for subject in subjects for session in self.sessions[subject]]
        return " or ".join(dict.fromkeys(", ".join(measured["region"]) for measured in own))

    def load(self, subject: str, trials: pd.DataFrame, parts: list[str]) -> np.ndarray:
        """The points of ``time_frequency``, ``scalp`` or ``erp`` side by side, on each of a participant's `trials`."""
        tables = []
        for session in self.sessions[subject]:
            with np.load(self.out / session["maps"]) as maps:
                own = {part: maps[_key(self.name, part)] for part in ["run", "trial", *parts]}
                own["scalp"] = own["scalp"][:, pd.Index(maps["channels"]).get_indexer(list(self.places))]
            keys = pd.DataFrame({"session": session["session"], "run": own["run"], "trial": own["trial"]})
            values = np.hstack([own[part].reshape(len(keys), own[part][0].size) for part in parts])
            tables.append(pd.DataFrame(values.astype(float), pd.MultiIndex.from_frame(keys)))
        return pd.concat(tables).reindex(pd.MultiIndex.from_frame(trials[_KEYS])).to_numpy()
