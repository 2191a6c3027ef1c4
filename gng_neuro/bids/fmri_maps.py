"""Images among the results."""

from typing import Any

from gng_neuro.bids.folder import Folder
from gng_neuro.bids.layout import file_name

PERCENT = "percent of the voxel's mean signal"


def map_name(labels: dict[str, str], space: str, ending: str) -> str:
    """The path of a participant's image that has these labels and ends as ``desc-ifg_mask``."""
    return file_name(labels, "func", f"space-{space}_{ending}.nii.gz")


def write_image(folder: Folder, name: str, image: Any, **sidecar: Any) -> str:
    """Write a compressed NIfTI image with its JSON sidecar, and return its name."""
    image.header.set_xyzt_units("mm")
    folder.write(name, image.to_filename)
    folder.write_json(name.removesuffix(".nii.gz") + ".json", sidecar)
    return name
