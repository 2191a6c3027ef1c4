"""Settings that might mend a refused reading, and their spelling as options."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gng_neuro.remedies import KEYWORDS, quoted

_OPTIONS = {setting: name for name, setting in KEYWORDS.items()}


def option(name: str, *values: str) -> str:
    """A command-line option for each value, quoted for a shell."""
    return " ".join(f"--{name} {quoted(value)}" for value in values)


def _arguments(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        yield from value
    elif not isinstance(value, Mapping):
        yield str(value)
    else:
        for key, entry in value.items():
            joint = ":" if isinstance(entry, Mapping) else "="
            yield from (f"{key}{joint}{rest}" for rest in _arguments(entry))


def as_options(settings: Mapping[str, Any]) -> str:
    """Settings of the reader as options.

    >>> as_options({"columns": {"cue": "s"}, "values": {"action": {"9": "n/a"}}, "running_total": True})
    '--column cue=s --map action:9=n/a --running-total'
    """
    options = [
        f"--{name.replace('_', '-')}" if value is True else option(_OPTIONS[name], *_arguments(value))
        for name, value in settings.items()
        if value
    ]
    return " ".join(options)


def merged(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings with changes."""
    result = dict(settings)
    for name, value in changes.items():
        result[name] = merged(result.get(name, {}), value) if isinstance(value, Mapping) else value
    return result


@dataclass(frozen=True)
class Proposal:
    """Changes of the settings that are worth trying.

    Attributes
    ----------
    assumed
        The roles among them that only the user can know. They are tried as if the user had named them. Such a reading
        is listed, and keeps its rivals from being offered, but is never offered itself.
    """

    changes: dict[str, Any] = field(default_factory=dict)
    assumed: frozenset[str] = frozenset()

    def then(self, other: Proposal) -> Proposal:
        """Both proposals; the later one wins."""
        return Proposal(merged(self.changes, other.changes), self.assumed | other.assumed)


def columns(*, provable: bool = True, **roles: str) -> Proposal:
    """The proposal that these columns play these roles."""
    return Proposal({"columns": roles}, frozenset() if provable else frozenset(roles))
