"""Files of a BIDS data set by their entities, with inheritance."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from gng_neuro import __version__
from gng_neuro.errors import InputError
from gng_neuro.trials.labels import subject_label
from gng_neuro.trials.schema import NO_LABEL, natural_key

DATATYPES = ("beh", "func", "eeg")
_ENTITIES = {"subject": "sub", "session": "ses", "task": "task", "run": "run"}
#: Entities that tell runs apart where their numbers do not, in the order of a file's name.
_RUN_ENTITIES = ("acq", "dir")


@dataclass(frozen=True)
class BidsFile:
    """A path with its name taken apart. Runs are held as numbers, so ``run-01`` equals ``run-1``.

    Attributes
    ----------
    run_entities
        Those of ``acq`` and ``dir`` that are needed to tell its run from others. They join the run's label, as in
        ``dir-AP`` or ``dir-AP_run-1``.
    """

    path: Path
    run_entities: tuple[str, ...] = field(default=(), compare=False)

    @cached_property
    def entities(self) -> dict[str, str]:
        """The key-value pairs of the name."""
        pairs = (part.partition("-") for part in self.path.name.partition(".")[0].split("_"))
        found = {key: value for key, dash, value in pairs if dash}
        return found | ({"run": str(int(found["run"]))} if found.get("run", "").isdecimal() else {})

    @property
    def suffix(self) -> str:
        """As ``events`` or ``bold``."""
        return self.path.name.partition(".")[0].rpartition("_")[2]

    @property
    def extension(self) -> str:
        """As ``.tsv`` or ``.nii.gz``."""
        return "".join(self.path.name.partition(".")[1:])

    @property
    def datatype(self) -> str:
        """As ``eeg`` or ``func``."""
        return self.path.parent.name

    @property
    def labels(self) -> dict[str, str]:
        """``subject``, ``session``, ``task`` and ``run``, as in the trial table."""
        labels = {column: self.entities.get(key, NO_LABEL) for column, key in _ENTITIES.items()}
        if telling := [key for key in self.run_entities if key in self.entities]:
            parts = (f"{key}-{self.entities[key]}" for key in [*telling, "run"] if key in self.entities)
            labels["run"] = "_".join(parts)
        return labels

    def require_content(self) -> Path:
        """Return the path, unless it is a link to nothing."""
        if not self.path.exists():
            raise InputError(
                f"{self.path} is a link to nothing. Download it, as with: datalad get {self.path}"
            )
        return self.path


def _run_entities(files: list[BidsFile]) -> dict[str | None, tuple[str, ...]]:
    """Task -> the entities in which a folder's runs of one number differ: by their trials, or else their recordings."""
    runs: dict[tuple[str | None, ...], list[BidsFile]] = {}
    tables = [file for file in files if file.suffix in ("events", "beh") and file.extension == ".tsv"]
    for file in tables or files:
        if file.suffix in ("events", "beh", "bold", "eeg") and file.extension != ".json":
            runs.setdefault((file.entities.get("task"), file.entities.get("run"), file.suffix), []).append(
                file
            )
    telling = {
        (task, key)
        for (task, _, _), versions in runs.items()
        for key in _RUN_ENTITIES
        if len({file.entities.get(key) for file in versions}) > 1
    }
    return {task: tuple(key for key in _RUN_ENTITIES if (task, key) in telling) for task, _ in telling}


class Layout:
    """A BIDS data set or its derivatives. Each folder is listed once, when first needed.

    Derivatives label their runs as the `raw` data set does, even if some are absent from them.
    """

    def __init__(self, root: Path, raw: Layout | None = None) -> None:
        if not root.is_dir():
            raise InputError(f"{root}: there is no such folder. Give the root of a BIDS data set.")
        self.root = root
        self._raw = raw
        self._listed: dict[Path, list[BidsFile]] = {}

    def _list(self, folder: Path) -> list[BidsFile]:
        if folder not in self._listed:
            names = sorted(folder.iterdir(), key=natural_key) if folder.is_dir() else []
            files = [BidsFile(path) for path in names if not path.name.startswith(".")]
            in_raw = self._raw._list(self._raw.root / folder.relative_to(self.root)) if self._raw else []
            if telling := _run_entities(in_raw or files):
                files = [BidsFile(file.path, telling.get(file.entities.get("task"), ())) for file in files]
            self._listed[folder] = files
        return self._listed[folder]

    @cached_property
    def subjects(self) -> list[str]:
        """Labels of the participants' folders."""
        folders = [file.path for file in self._list(self.root) if file.path.name.startswith("sub-")]
        return [subject_label(path.name) for path in folders if path.is_dir()]

    def files(self, subject: str, datatype: str) -> list[BidsFile]:
        """All of one participant's files of a datatype, in every session."""
        home = self.root / f"sub-{subject}"
        sessions = [file.path for file in self._list(home) if file.path.name.startswith("ses-")]
        return [file for folder in [home, *sessions] for file in self._list(folder / datatype)]

    def find(
        self, subject: str, datatype: str, suffix: str, *extensions: str, **entities: str
    ) -> list[BidsFile]:
        """One participant's files, in every session, that have these entities."""
        return [
            file
            for file in self.files(subject, datatype)
            if file.suffix == suffix
            and file.extension in extensions
            and entities.items() <= file.entities.items()
        ]

    def inherited(self, file: BidsFile, suffix: str, extension: str) -> list[BidsFile]:
        """The files of this kind that apply to `file`, from the most general to the nearest."""
        folders = [self.root / part for part in reversed(file.path.relative_to(self.root).parents)]
        return [
            other
            for folder in folders
            for other in sorted(
                (other for other in self._list(folder) if other.path.name.endswith(suffix + extension)),
                key=lambda other: len(other.entities),
            )
            if other.suffix == suffix and other.entities.items() <= file.entities.items()
        ]

    def sidecar(self, file: BidsFile) -> dict[str, Any]:
        """The file's merged JSON metadata; the nearest value wins."""
        merged: dict[str, Any] = {}
        for other in self.inherited(file, file.suffix, ".json"):
            try:
                merged |= json.loads(other.require_content().read_bytes())
            except (json.JSONDecodeError, UnicodeError, TypeError) as error:
                raise InputError(f"{other.path} is not a JSON object ({error}). Correct the file.") from None
        return merged


def file_name(labels: dict[str, str], datatype: str, ending: str) -> str:
    """The BIDS path, from the root, of a file with these labels and this ending (``desc-x_beh.tsv``)."""
    parts = [
        f"{key}-{labels[name]}" for name, key in _ENTITIES.items() if labels.get(name, NO_LABEL) != NO_LABEL
    ]
    if labels.get("run", "").startswith(tuple(f"{key}-" for key in _RUN_ENTITIES)):
        parts[-1] = labels["run"]
    folders = [part for part in parts if part.startswith(("sub-", "ses-"))]
    return "/".join([*folders, datatype, "_".join([*parts, ending])])


def description(name: str, kind: str) -> dict[str, Any]:
    """The ``dataset_description.json`` of a ``raw`` or ``derivative`` data set that this package writes."""
    software = {"Name": "gng-neuro", "Version": __version__}
    return {"Name": name, "BIDSVersion": "1.10.0", "DatasetType": kind, "GeneratedBy": [software]}


def is_bids(path: Path) -> bool:
    """Whether a path is the root of a BIDS data set, with or without its description."""
    homes = ("sub-*", "sub-*/ses-*")
    found = (next(path.glob(f"{home}/{datatype}"), None) for home in homes for datatype in DATATYPES)
    return path.is_dir() and ((path / "dataset_description.json").exists() or any(found))
