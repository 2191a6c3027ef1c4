"""Functional regions in simulated studies where the maps are smooth noise."""

import nibabel
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy.stats import ttest_1samp

from gng_neuro.fmri.functional import functional_region
from gng_neuro.fmri.regions import Spheres, values_at
from gng_neuro.fmri.signal import smooth
from tests.fmri.scans import grid

SHAPE = (25, 13, 13)
AFFINE = grid(SHAPE, 4.0)
SEARCH = Spheres([(-24, 0, 0, 20), (24, 0, 0, 20)])


def noise_maps(rng, n_participants=20, effect=0.0):
    volumes = smooth(rng.standard_normal((*SHAPE, n_participants)), AFFINE, 6.0)
    volumes /= volumes.std()
    return {str(n): nibabel.Nifti1Image(volumes[..., n] + effect, AFFINE) for n in range(n_participants)}


def null_studies(n_studies):
    """Per study: whether it has a region, and whether the selecting contrast is significant in it."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(n_studies):
        maps = noise_maps(rng)
        means = [
            values_at(maps[subject], apply_affine(AFFINE, mask.voxels(AFFINE))).mean()
            for subject, mask in functional_region(maps, list(maps), SEARCH, 0.001).masks.items()
        ]
        rows.append(
            {"region": bool(means), "significant": len(means) > 2 and ttest_1samp(means, 0).pvalue < 0.05}
        )
    return pd.DataFrame(rows)
