"""Group tests of a contrast: the plain t-test, and the permutation test that slow drift cannot fool."""

import numpy as np
from scipy import special

from gng_neuro.stats.pairing import Pairing

#: Fewer participants have too few permutations to reach p < 0.05 with any margin.
LEAST_TO_PERMUTE = 6
N_PERMUTATIONS = 4999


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


def null_means(effects: np.ndarray, pairing: Pairing, rng: np.random.Generator) -> np.ndarray | None:
    """Group means of `effects`, shape (participants, donors), under exchanged regressors."""
    present = ~np.isnan(effects[np.arange(len(effects)), pairing.own])
    if present.sum() < LEAST_TO_PERMUTE:
        return None
    drawn = effects[np.flatnonzero(present), shuffles(pairing.groups, present, rng)]
    return np.nansum(drawn, axis=1) / np.maximum((~np.isnan(drawn)).sum(axis=1), 1)


def contrast_test(pairing: Pairing, weights: np.ndarray, rng: np.random.Generator) -> dict[str, float]:
    """Test a contrast. The null is not centred on zero, so `p` is twice its smaller tail."""
    effects = contrast(pairing.cells, weights)
    result = t_test(effects[np.arange(len(effects)), pairing.own])
    null = null_means(effects, pairing, rng)
    if null is None:
        return result | dict.fromkeys(["p", "null_mean", "null_lower", "null_upper"], np.nan)
    rounding = 1e-12 * (1 + abs(result["estimate"]))
    tail = min((null <= result["estimate"] + rounding).sum(), (null >= result["estimate"] - rounding).sum())
    lower, upper = np.quantile(null, [0.025, 0.975])
    p = min(1.0, 2 * (tail + 1) / (len(null) + 1))
    return result | {"p": p, "null_mean": null.mean(), "null_lower": lower, "null_upper": upper}
