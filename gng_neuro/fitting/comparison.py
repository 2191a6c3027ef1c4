"""Comparison of models fitted to the same trials."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gng_neuro.errors import InputError, listing
from gng_neuro.fitting.result import Fit
from gng_neuro.fitting.selection import random_effects
from gng_neuro.trials.schema import LEARNER


def evidence_table(fits: Sequence[Fit]) -> pd.DataFrame:
    """Log evidence with a row per participant and session, and a column per model."""
    names = [fit.model.name for fit in fits]
    if not fits or len(set(names)) < len(names):
        raise InputError(f"A comparison needs fits of differently named models; it got: {listing(names)}.")
    first = fits[0]
    for fit in fits[1:]:
        same_learners = fit.fits[LEARNER].equals(first.fits[LEARNER])
        if fit.method != first.method or not (same_learners and fit.sequences.same_choices(first.sequences)):
            raise InputError(
                f"{fit.model.name} and {first.model.name} were fitted to different trials or by different "
                "methods, so their evidence cannot be compared. Fit both in the same way."
            )
    table = pd.DataFrame({fit.model.name: fit.fits["log_evidence"] for fit in fits})
    return table.set_index(pd.MultiIndex.from_frame(first.fits[LEARNER]))


def compare(fits: Sequence[Fit]) -> pd.DataFrame:
    """Compare models within each session.

    Returns
    -------
    DataFrame
        Per session and model: summed ``log_evidence``, ``ibic`` (``bic`` for point estimates), and the
        random-effects ``frequency``, ``exceedance``, ``omnibus_risk`` and ``pxp``.
    """
    evidence = evidence_table(fits)
    n_parameters = np.array([len(fit.model.parameters) for fit in fits])
    parts = []
    for session, rows in fits[0].fits.groupby("session", sort=False).indices.items():
        n_trials = fits[0].fits["n_trials"].iloc[rows].sum()
        total = evidence.iloc[rows].sum()
        table = pd.DataFrame(
            {"session": session, "model": total.index, "n": len(rows), "log_evidence": total}
        )
        if fits[0].group.empty:
            table["bic"] = -2 * total
        else:
            table["ibic"] = -2 * total + 2 * n_parameters * np.log(max(n_trials, 1))
        table["probability_per_trial"] = np.exp(total / max(n_trials, 1))
        table["converged"] = [fit.fits["converged"].iloc[rows].all() for fit in fits]
        parts.append(table.join(random_effects(evidence.iloc[rows])))
    return pd.concat(parts, ignore_index=True)
