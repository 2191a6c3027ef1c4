"""Quantile bins in which tied values stay together."""

from typing import Literal

import numpy as np

Binning = Literal["full", "authors"]


def assign_bins(values: np.ndarray, n_bins: int, binning: Binning) -> np.ndarray:
    """Bin each row of `values` by its own quantiles (Hazen's definition). Bins are open below.

    ``full`` bins cover every value. The ``authors``' bins, those of Gershman et al. 2021, are the middle ones
    of ``n_bins + 2``; values outside them get -1 or `n_bins`.
    """
    n_parts = n_bins + 2 if binning == "authors" else n_bins
    count = values.shape[-1]
    # An edge between two neighbours splits them as the lower one does, and needs no rounded arithmetic.
    below = np.clip((2 * count * np.arange(1, n_parts) - n_parts) // (2 * n_parts), 0, count - 1)
    edges = np.sort(values, axis=-1)[..., below]
    bins = np.zeros(values.shape, np.int16)
    for index in range(n_parts - 1):
        bins += values > edges[..., index, None]
    return bins - 1 if binning == "authors" else bins
