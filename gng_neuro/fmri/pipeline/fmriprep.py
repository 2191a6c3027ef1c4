"""Preprocessed runs in fMRIPrep's derivatives."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gng_neuro.bids.layout import BidsFile, Layout, file_name
from gng_neuro.errors import InputError, listing
from gng_neuro.fmri.settings import FmriSettings

IMAGES = (".nii", ".nii.gz")
_STANDARD, _ATLAS = "MNI152NLin2009cAsym", "MNI152NLin6Asym"
_GRID = ("space", "cohort", "res")


@dataclass(frozen=True)
class RunFiles:
    """The files of a preprocessed run, and its timing. `timing_source` says where `start_time` comes from."""

    bold: BidsFile
    mask: BidsFile
    confounds: BidsFile
    repetition_time: float
    start_time: float
    timing_source: str

    @property
    def space(self) -> str:
        """As ``MNI152NLin2009cAsym``."""
        return self.bold.entities["space"]

    @property
    def title(self) -> str:
        """The run in messages, as ``sub-01_task-gng_run-1``."""
        return Path(file_name(self.bold.labels, "func", "")).name.removesuffix("_")

    @property
    def inputs(self) -> list[Any]:
        """All that reading the run depends on."""
        paths = [
            self.bold.path,
            self.mask.path,
            self.confounds.path,
            self.confounds.path.with_suffix(".json"),
        ]
        return [*paths, self.repetition_time, self.start_time, self.timing_source]


def find_derivatives(root: Path, settings: FmriSettings) -> Path | None:
    """The folder that holds fMRIPrep's participants, if the study has one."""
    if settings.fmriprep:
        folder = Path(settings.fmriprep).expanduser().absolute()
        if not folder.is_dir():
            raise InputError(f"{folder}: there is no such folder. Give --fmriprep the output of fMRIPrep.")
    else:
        found = sorted(path for path in root.glob("derivatives/fmriprep*") if path.is_dir())
        found = [path for path in found if path.name == "fmriprep"] or found
        if len(found) > 1:
            raise InputError(
                f"{root} holds {listing(path.name for path in found)}. Choose one with --fmriprep."
            )
        if not found:
            return None
        folder = found[0]
    return folder / "fmriprep" if (folder / "fmriprep").is_dir() else folder  # as before version 21


def _spaces(files: list[BidsFile]) -> list[str]:
    return sorted({file.entities.get("space", "native") for file in files})


def _in_one_space(files: list[BidsFile], settings: FmriSettings, where: str) -> list[BidsFile]:
    spaces = _spaces(files)
    preferred = [_ATLAS, _STANDARD] if settings.regions == "atlas" else [_STANDARD, _ATLAS]
    wanted = [settings.space] if settings.space else preferred + [s for s in spaces if s.startswith("MNI152")]
    for space in wanted:
        if found := [file for file in files if file.entities.get("space") == space]:
            return found
    raise InputError(
        f"{where} has preprocessed BOLD only in {listing(spaces)} space, not in {settings.space or 'MNI152'} "
        f"space. Run fMRIPrep with --output-spaces {wanted[0]}."
    )


def _at_one_resolution(files: list[BidsFile], settings: FmriSettings, where: str) -> list[BidsFile]:
    def label(text: str) -> str:
        return text.lstrip("0")

    labels = [label(file.entities.get("res", "")) for file in files]
    wanted = label(settings.resolution) if settings.resolution else "2" if "2" in labels else labels[0]
    if wanted not in labels:
        raise InputError(f"{where} has no preprocessed BOLD with res-{wanted}. Change or remove resolution.")
    return [file for file, own in zip(files, labels, strict=True) if own == wanted]


def find_images(layout: Layout, subject: str, task: str, settings: FmriSettings) -> list[BidsFile]:
    """One preprocessed series per run: echoes combined, in one space and at one resolution."""
    files = [
        file
        for file in layout.find(subject, "func", "bold", *IMAGES, task=task, desc="preproc")
        if "echo" not in file.entities and file.entities.get("part", "mag") == "mag"
    ]
    where = str(layout.root / f"sub-{subject}")
    if not files:
        raise InputError(
            f"{where} has no preprocessed BOLD volumes (*_task-{task}_*desc-preproc_bold.nii.gz). fMRIPrep writes "
            f"none with --level minimal or surface spaces alone. Run it with --level full --output-spaces {_STANDARD}."
        )
    runs: dict[tuple[str, ...], list[BidsFile]] = {}
    for file in _in_one_space(files, settings, where):
        runs.setdefault(tuple(file.labels.values()), []).append(file)
    chosen = [_at_one_resolution(versions, settings, where) for versions in runs.values()]
    for versions in chosen:
        if len(versions) > 1:
            raise InputError(
                f"{where}: {listing(file.path.name for file in versions)} all match the same trials. "
                "Give them and their events different run numbers, or remove all but one."
            )
    return [versions[0] for versions in chosen]


def _companion(bold: BidsFile, candidates: list[BidsFile], what: str, ignored: tuple[str, ...]) -> BidsFile:
    def identity(file: BidsFile) -> dict[str, str]:
        return {key: value for key, value in file.entities.items() if key not in ("desc", "part", *ignored)}

    for file in candidates:
        if identity(file) == identity(bold):
            return file
    raise InputError(f"{bold.path} has no {what} beside it. Copy it from fMRIPrep's output.")


def find_companions(layout: Layout, bold: BidsFile) -> tuple[BidsFile, BidsFile]:
    """The run's own brain mask and confounds table."""
    subject = bold.labels["subject"]
    masks = layout.find(subject, "func", "mask", *IMAGES, desc="brain")
    tables = [
        file
        for suffix in ("timeseries", "regressors")
        for file in layout.find(subject, "func", suffix, ".tsv", desc="confounds")
    ]
    return (
        _companion(bold, masks, "brain mask (desc-brain_mask)", ()),
        _companion(bold, tables, "confounds table (desc-confounds_timeseries.tsv)", _GRID),
    )


def _timing(bold: BidsFile, metadata: dict[str, Any], start_time: float | None) -> tuple[float, float, str]:
    """The repetition time, the time of the slices within a volume, and where the latter comes from."""
    try:
        repetition_time = float(metadata["RepetitionTime"])
        if start_time is not None:
            return repetition_time, start_time, "setting"
        if "StartTime" in metadata:
            return repetition_time, float(metadata["StartTime"]), "StartTime"
        # Older versions correct slice timing to the middle without saying so. Uncorrected slices centre there too.
        if slices := metadata.get("SliceTiming"):
            return repetition_time, (min(slices) + max(slices)) / 2, "SliceTiming"
        return repetition_time, (repetition_time - float(metadata.get("DelayTime", 0))) / 2, "assumed"
    except KeyError, TypeError, ValueError:
        raise InputError(
            f"{bold.path}: its JSON sidecar must give RepetitionTime, and any StartTime, SliceTiming or DelayTime, "
            "as numbers of seconds. Correct the sidecar."
        ) from None


def find_runs(raw: Layout, layout: Layout, subject: str, task: str, settings: FmriSettings) -> list[RunFiles]:
    """A participant's runs in the derivatives at `layout`. What their sidecars lack comes from the `raw` study."""
    runs = []
    for bold in find_images(layout, subject, task, settings):
        source = BidsFile(raw.root / bold.path.relative_to(layout.root))
        timing = _timing(bold, raw.sidecar(source) | layout.sidecar(bold), settings.start_time)
        mask, confounds = find_companions(layout, bold)
        runs.append(RunFiles(bold, mask, confounds, *timing))
    return runs


def _require_placement(path: Path, image: Any) -> None:
    """Refuse an image that does not say where it lies. nibabel would centre it on the origin, mirrored."""
    from nibabel import AnalyzeImage, Nifti1Pair

    if isinstance(image, Nifti1Pair):
        placed = image.header["sform_code"] or image.header["qform_code"]
    else:
        placed = not isinstance(image, AnalyzeImage) or Path(str(image.file_map["mat"].filename)).exists()
    if not placed:
        raise InputError(
            f"{path} has neither an sform nor a qform, so its place in the brain is unknown. "
            "Save it as NIfTI with the affine of the image that it was drawn on."
        )


def load_image(path: Path, *, whole: bool = True) -> Any:
    """Open a NIfTI image. Its voxels are read now, unless `whole` is false."""
    import nibabel
    from nibabel.filebasedimages import ImageFileError
    from nibabel.spatialimages import HeaderDataError

    try:
        image: Any = nibabel.load(path)
        _require_placement(path, image)
        return nibabel.Nifti1Image(image.get_fdata(dtype="float32"), image.affine) if whole else image
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file. Correct the path, or download the file.") from None
    except (ImageFileError, HeaderDataError, EOFError, OSError, zlib.error) as error:
        raise InputError(
            f"{path} is truncated, damaged or not a NIfTI image ({error}). Copy or download it again."
        ) from None


def read_confounds(path: Path) -> pd.DataFrame:
    """Read a confounds table."""
    try:
        return pd.read_csv(path, sep="\t", index_col=False)
    except ValueError as error:
        raise InputError(
            f"{path} cannot be read as a table ({error}). Copy it from fMRIPrep's output."
        ) from None
