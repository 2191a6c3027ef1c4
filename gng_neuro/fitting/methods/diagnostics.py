"""Convergence of Markov chains, by ArviZ's statistics (Vehtari et al. 2021)."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

MAX_RHAT = 1.01
MAX_NUISANCE_RHAT = 1.05
MIN_ESS = 400
_FEWEST_COUNTED = 10  # draws in a tail


def _statistic(name: str, chains: np.ndarray, **options: Any) -> np.ndarray:
    from arviz_stats.base import array_stats

    flat = chains.reshape(*chains.shape[:2], -1).astype(float)
    return getattr(array_stats, name)(flat, chain_axis=0, draw_axis=1, **options)


_DIAGNOSTICS = {
    "rhat": partial(_statistic, "rhat"),
    "ess_bulk": partial(_statistic, "ess", method="bulk"),
    "ess_tail": partial(_statistic, "ess", method="tail", prob=(0.05, 0.95)),
}


def diagnose(chains: np.ndarray) -> pd.DataFrame:
    """R-hat and bulk and tail ESS of draws shaped (chains, draws, ...), with a row per flattened quantity."""
    return pd.DataFrame({name: statistic(chains) for name, statistic in _DIAGNOSTICS.items()})


def shortfall(reported: np.ndarray, nuisance: np.ndarray, most: float) -> float:
    """About how many times longer the chains must be to pass, up to `most`; at most 1 if they do.

    Both are shaped (chains, draws, quantities). What is only averaged over needs no more than a fair R-hat.
    """
    checks = [("rhat", reported, MAX_RHAT), ("rhat", nuisance, MAX_NUISANCE_RHAT)]
    checks += [("ess_bulk", reported, MIN_ESS), ("ess_tail", reported, MIN_ESS)]
    needed = 0.0
    for name, chains, limit in checks:
        if not chains.size:
            continue
        values = _DIAGNOSTICS[name](chains)
        needs = (values - 1) / (limit - 1) if name == "rhat" else limit / values
        needed = max(needed, np.nan_to_num(needs, nan=np.inf).max())
        if needed > 1:
            break  # the chains must grow, and the other checks are slow
    return min(needed, most)


def summarise(chains: np.ndarray) -> pd.DataFrame:
    """Posterior mean and central 95% interval, with diagnostics, of draws shaped (chains, draws, ...)."""
    flat = chains.reshape(chains.shape[0] * chains.shape[1], -1)
    lower, upper = np.quantile(flat, [0.025, 0.975], axis=0)
    return pd.DataFrame({"estimate": flat.mean(axis=0), "lower": lower, "upper": upper}).join(
        diagnose(chains)
    )


def to_arviz(chains: dict[str, np.ndarray], dims: dict[str, list[str]], coords: dict[str, list[str]]) -> Any:
    """Chains as the DataTree that ArviZ works on."""
    from arviz_base import from_dict

    return from_dict({"posterior": chains}, dims=dims, coords=coords)


def tail_p(chains: np.ndarray) -> np.ndarray:
    """Twice the posterior probability of the other sign, from draws shaped (chains, draws, quantities).

    Past the last few draws a Gaussian tail is assumed. A count would have a floor, which a correction for many
    tests could lift above any threshold.
    """
    draws = chains.reshape(chains.shape[0] * chains.shape[1], -1)
    draws = draws * np.where(np.median(draws, axis=0) < 0, -1, 1)
    counted = (draws <= 0).mean(axis=0)
    least = min(_FEWEST_COUNTED / len(draws), 0.025)
    edge, middle = np.quantile(draws, [least, 0.5], axis=0)
    beyond = special.ndtr(special.ndtri(least) * middle / np.maximum(middle - edge, 1e-300))
    return np.minimum(2 * np.where(edge > 0, beyond, counted), 1.0)
