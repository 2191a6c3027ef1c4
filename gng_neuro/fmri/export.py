"""Regressors in the forms that other fMRI packages read."""

import pandas as pd

from gng_neuro.fmri.design import EVENTS

EVENT_COLUMNS = {
    "onset": "Seconds from the start of the first volume. No volume has been dropped.",
    "duration": "0: events are impulses.",
    "trial_type": "'cue', 'target' or 'outcome'.",
}
_DESCRIBING = ["trial", "cue", "valence", "correct_action", "action", "outcome"]


def events_table(trials: pd.DataFrame, regressors: dict[str, list[str]]) -> pd.DataFrame:
    """BIDS events of one run: a row per cue, target and outcome, with each event's `regressors` as they are."""
    parts = []
    for event, column in EVENTS.items():
        if column in trials:
            timing = pd.DataFrame({"onset": trials[column], "duration": 0.0, "trial_type": event})
            names = list(dict.fromkeys([*_DESCRIBING, *regressors.get(event, [])]))
            parts.append(timing.join(trials.filter(names).drop(columns=timing.columns, errors="ignore")))
    return pd.concat(parts).dropna(subset="onset").sort_values("onset", kind="stable", ignore_index=True)


def three_columns(events: pd.DataFrame, event: str, regressor: str | None = None) -> str:
    """FSL's onset, duration and height of one kind of event: 1, or a regressor centred within the run.

    Events last 0.1 s, because a boxcar of no length has no area.
    """
    rows = events[events["trial_type"] == event]
    heights = 1.0 if regressor is None else rows[regressor] - rows[regressor].mean()
    table = pd.DataFrame({"onset": rows["onset"], "duration": 0.1, "height": heights}).dropna()
    return table.to_csv(sep="\t", header=False, index=False, lineterminator="\n")
