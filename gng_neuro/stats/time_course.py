"""Regressors and signals over the quarters of a session."""

from collections.abc import Sequence

import pandas as pd

from gng_neuro.stats.quantiles import within_participant_summary
from gng_neuro.stats.sample import numbers, standardized, trial_positions


def quarter_means(table: pd.DataFrame, by: str = "w", signals: Sequence[str] = ()) -> pd.DataFrame:
    """Group mean and within-participant standard error per ``quarter``, of `by` and of each z-scored signal."""
    cell = [table["subject"].to_numpy(), (trial_positions(table) % 1 * 4).astype(int) + 1]
    columns = {by: numbers(table, by)} | {signal: standardized(table, signal) for signal in signals}
    parts = []
    for name, values in columns.items():
        means = pd.Series(values).groupby(cell).mean().unstack().reindex(columns=range(1, 5))
        parts.append(within_participant_summary(means.to_numpy()).assign(measure=name, quarter=means.columns))
    return pd.concat(parts, ignore_index=True)[["measure", "quarter", "mean", "sem", "n"]]
