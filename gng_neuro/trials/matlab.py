"""Trials in the MATLAB layouts of published studies."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

_VALENCE = {1: "win", 2: "avoid", 3: "win", 4: "avoid"}
_CORRECT_ACTION = {1: "go", 2: "go", 3: "nogo", 4: "nogo"}
_SIGNALS = {"y": "theta", "IFG": "ifg", "vmPFC": "vmpfc", "VS": "ventral_striatum"}


def read_matlab(path: Path) -> pd.DataFrame:
    """Read the struct array ``data`` of Gershman et al. 2021, whose action 2 is Go."""
    parts = []
    for number, person in enumerate(loadmat(path, simplify_cells=True)["data"], start=1):
        cue = pd.Series(person["s"]).astype(int)
        columns = {
            "subject": f"{number:02}",
            "cue": cue.astype(str),
            "valence": cue.map(_VALENCE),
            "correct_action": cue.map(_CORRECT_ACTION),
            "action": np.where(person["a"] == 2, "go", "nogo"),
            "outcome": person["r"],
        }
        parts.append(
            pd.DataFrame(columns | {new: person[old] for old, new in _SIGNALS.items() if old in person})
        )
    return pd.concat(parts, ignore_index=True)
