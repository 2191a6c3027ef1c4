"""Convergence of Markov chains, by ArviZ's statistics (Vehtari et al. 2021)."""

from typing import Any

import numpy as np
import pandas as pd

MOST_RHAT = 1.01
LEAST_ESS = 400


def diagnose(chains: np.ndarray) -> pd.DataFrame:
    """R-hat and bulk and tail ESS of draws shaped (chains, draws, ...), with a row per flattened quantity."""
    from arviz_stats.base import array_stats

    flat, axes = chains.reshape(*chains.shape[:2], -1).astype(float), {"chain_axis": 0, "draw_axis": 1}
    return pd.DataFrame(
        {
            "rhat": array_stats.rhat(flat, **axes),
            "ess_bulk": array_stats.ess(flat, method="bulk", **axes),
            "ess_tail": array_stats.ess(flat, method="tail", prob=(0.05, 0.95), **axes),
        }
    )


def shortfall(diagnostics: pd.DataFrame) -> float:
    """About how many times longer the chains must be to pass; at most 1 if they do."""
    ess = diagnostics[["ess_bulk", "ess_tail"]].min(axis=None, skipna=False)
    needs = [(diagnostics["rhat"].max(skipna=False) - 1) / (MOST_RHAT - 1), LEAST_ESS / ess]
    return float(np.nan_to_num(needs, nan=np.inf).max())


def summarise(chains: np.ndarray) -> pd.DataFrame:
    """Posterior mean and central 95% interval, with diagnostics, of draws shaped (chains, draws, ...)."""
    flat = chains.reshape(np.prod(chains.shape[:2]), -1)
    lower, upper = np.quantile(flat, [0.025, 0.975], axis=0)
    return pd.DataFrame({"estimate": flat.mean(axis=0), "lower": lower, "upper": upper}).join(
        diagnose(chains)
    )


def to_arviz(chains: dict[str, np.ndarray], dims: dict[str, list[str]], coords: dict[str, list[str]]) -> Any:
    """Chains as the DataTree that ArviZ works on."""
    from arviz_base import from_dict

    return from_dict({"posterior": chains}, dims=dims, coords=coords)
