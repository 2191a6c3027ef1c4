"""Group tests of a contrast: the plain t-test, and the permutation test that slow drift cannot fool."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from gng_neuro.stats.pairing import Pairing

#: Fewer participants have too few permutations to reach p < 0.05 with any margin.
LEAST_TO_PERMUTE = 6
N_PERMUTATIONS = 4999
#: The level at which reports call a result reliable.
ALPHA = 0.05


def t_test(values: np.ndarray) -> dict[str, float]:
    """One-sample t-test of the values that are present, with a 95% interval and Cohen's dz."""
    values = values[~np.isnan(values)]
    n = len(values)
    mean = values.mean() if n else np.nan
    sd = values.std(ddof=1) if n > 1 and np.ptp(values) > 0 else np.nan
    error = sd / np.sqrt(max(n, 1))
    margin = special.stdtrit(n - 1, 0.975) * error
    return {
        "estimate": mean,
        "lower": mean - margin,
        "upper": mean + margin,
        "dz": mean / sd,
        "t": mean / error,
        "df": max(n - 1, 0),
        "n": n,
        "p_uncontrolled": 2 * special.stdtr(n - 1, -abs(mean / error)),
    }


def contrast(cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted sum over the last two axes; missing only where a cell that it uses is."""
    return cells[..., weights != 0] @ weights[weights != 0]


def shuffles(groups: list[np.ndarray], present: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Donor numbers, shape (permutations, participants), exchanged among those present in each group."""
    donors = np.zeros((N_PERMUTATIONS, len(present)), np.int8)
    for group in groups:
        numbers = np.flatnonzero(present[group])
        donors[:, group[numbers]] = rng.permuted(np.tile(numbers, (N_PERMUTATIONS, 1)), axis=1)
    return donors[:, present]


@dataclass(frozen=True)
class DriftNull:
    """What an effect would be if each signal were paired with any regressor of its group.

    Attributes
    ----------
    present
        The participants who have the effect under their own regressor. Only they exchange.
    specific
        Shape (participants, donors): each pairing's effect, less what its signal gives with any regressor and
        its regressor with any signal.
    mean, sd
        Of the group mean over all exchanges (Hoeffding's combinatorial moments); missing with too few participants.
    """

    present: np.ndarray
    specific: np.ndarray
    mean: float
    sd: float

    @property
    def band(self) -> dict[str, float]:
        """The mean, and the limits that hold 95% of exchanges."""
        margin = special.ndtri(0.975) * self.sd
        return {"null_mean": self.mean, "null_lower": self.mean - margin, "null_upper": self.mean + margin}


def drift_null(effects: np.ndarray, pairing: Pairing) -> DriftNull:
    """Describe `effects`, shape (participants, donors), under exchanged regressors."""
    present = ~np.isnan(pairing.unexchanged(effects))
    specific, total, variance = np.full(effects.shape, np.nan), 0.0, 0.0
    if (n := present.sum()) < LEAST_TO_PERMUTE:
        return DriftNull(present, specific, np.nan, np.nan)
    for group in pairing.groups:
        numbers = np.flatnonzero(present[group])
        if len(numbers):
            where = np.ix_(group[numbers], numbers)
            block = effects[where] - np.nanmean(effects[where], axis=1, keepdims=True)
            specific[where] = block - np.nanmean(block, axis=0)
            total += np.nanmean(effects[where], axis=1).sum()
            variance += np.nanmean(specific[where] ** 2) * len(numbers) ** 2 / max(len(numbers) - 1, 1)
    # Where everyone has the same regressor only rounding error is left, and that must not be tested.
    specific[np.abs(specific) < 1e-10 * np.nanmax(np.abs(effects))] = 0
    return DriftNull(present, specific, total / n, np.sqrt(variance) / n)


def _studentised(values: np.ndarray) -> np.ndarray:
    """The sum over its root sum of squares, which orders samples as their t does and is always finite."""
    values = np.nan_to_num(values)
    return values.sum(axis=-1) / np.maximum(np.linalg.norm(values, axis=-1), np.finfo(float).tiny)


def contrast_test(pairing: Pairing, weights: np.ndarray, seed: int) -> dict[str, float]:
    """Test a contrast against zero, and against exchanged regressors; `p` is twice the smaller tail.

    The permuted statistic is studentised. A bare mean would take participants whose effects are real but
    opposite for a group effect, since exchanges remove their spread along with their mean.
    """
    effects = contrast(pairing.cells, weights)
    null, p = drift_null(effects, pairing), np.nan
    if not np.isnan(null.mean):
        donors = shuffles(pairing.groups, null.present, np.random.default_rng([seed, 1]))
        drawn = _studentised(null.specific[np.flatnonzero(null.present), donors])
        observed = _studentised(pairing.unexchanged(null.specific))
        tail = min((drawn <= observed + 1e-9).sum(), (drawn >= observed - 1e-9).sum())
        p = min(1.0, 2 * (tail + 1) / (len(drawn) + 1))
    return t_test(pairing.unexchanged(effects)) | {"p": p} | null.band
