"""The order of sessions in time."""

import re
from collections.abc import Iterable

from gng_neuro.trials.schema import natural_key
from gng_neuro.trials.vocabulary import plain

_STAGES = [r"screen", r"baseline|bl$", r"pre|before|test", r"mid", r"post|after|retest", r"followup|fu\d*$"]
_UNNAMED = 1.5  # any other label comes after a baseline


def _stage(label: str) -> float:
    return next((index for index, words in enumerate(_STAGES) if re.match(words, plain(label))), _UNNAMED)


def session_key(label: str) -> tuple[float, object]:
    """Sort key that puts ``pre`` before ``post``, and session 2 before session 10."""
    return _stage(label), natural_key(label)


def order_is_clear(labels: Iterable[str]) -> bool:
    """Whether the labels name stages of a study, or differ only in a number or a single letter."""
    forms: dict[float, set[str]] = {}
    for label in labels:
        forms.setdefault(_stage(label), set()).add(re.sub(r"\d+|^[a-z]$", "", plain(label)))
    return all(len(found) == 1 for found in forms.values()) and (
        _UNNAMED not in forms or max(forms) == _UNNAMED
    )
