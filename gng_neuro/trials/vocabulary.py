"""The names that labs give to columns and values, without case or punctuation. Earlier names win."""

import re

COLUMN_NAMES = {
    "subject": ["subject", "participantid", "participant", "subjid", "subjectid", "sub"],
    "session": ["session", "ses"],
    "task": ["task"],
    "run": ["run"],
    "trial": ["trial", "trialnum", "trialnumber"],
    "cue": ["cue", "stimulus"],
    "valence": ["valence"],
    "correct_action": ["correctaction"],
    "action": ["choice", "keypressed", "action"],
    "outcome": ["outcome", "feedback", "reward"],
    "response_time": ["responsetime", "rt"],
    "onset": ["cueonset", "onset"],
    "target_onset": ["targetonset"],
    "outcome_onset": ["outcomeonset", "fbonset", "feedbackonset"],
    "condition": ["condition", "trialtype", "cond"],
}
MISSING = {"", "n/a", "na", "nan", "none"}
ACTIONS = {"go": "go", "nogo": "nogo"}
VALENCES = {"win": "win", "reward": "win", "avoid": "avoid", "punish": "avoid", "lose": "avoid"}
#: Columns whose name says that 1 is a press.
PRESS_COLUMNS = {"keypressed"}


def plain(name: object) -> str:
    """Drop case and punctuation."""
    return re.sub(r"[\W_]", "", str(name).lower())


def parse_condition(name: object) -> tuple[str | None, str | None]:
    """The correct action and the valence in a name such as ``nogo_punish``."""
    match = re.fullmatch(rf"(go|nogo)(?:to)?({'|'.join(VALENCES)})", plain(name))
    return (match[1], VALENCES[match[2]]) if match else (None, None)
