"""The order of sessions in time."""

from gng_neuro.trials.schema import natural_key
from gng_neuro.trials.vocabulary import plain

# Labels whose order in time is not their alphabetical one.
_EARLY = {"baseline": -2, "pre": -1, "pretest": -1, "before": -1, "test": -1}
_LATE = {"post": 1, "posttest": 1, "after": 1, "retest": 1, "followup": 2}


def session_key(label: str) -> tuple[int, object]:
    """Sort key that puts ``pre`` before ``post``, and session 2 before session 10."""
    return (_EARLY | _LATE).get(plain(label), 0), natural_key(label)
