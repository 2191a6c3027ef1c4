"""Regions of interest."""

import numpy as np
from nibabel.affines import apply_affine

#: Name -> (centres in MNI space, radius in mm).
DEFAULT_REGIONS = {
    "ifg": ([(-51, 21, 12), (51, 21, 12)], 10.0),
    "vmpfc": ([(0, 43, -19)], 10.0),
    "ventral_striatum": ([(-9, 11, -7), (9, 11, -7)], 6.0),
}


def sphere_mask(name: str, shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
    """The voxels of a grid whose centres lie in a default region."""
    centres, radius = DEFAULT_REGIONS[name]
    places = apply_affine(affine, np.moveaxis(np.indices(shape[:3]), 0, -1))
    return np.any([np.linalg.norm(places - centre, axis=-1) <= radius for centre in centres], axis=0)
