"""The `quantiles` command, and the standard analyses of `run`."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gng_neuro.bids.folder import Folder
from gng_neuro.report.page import Section, Table, render
from gng_neuro.stats.columns import QUANTILE_COLUMNS
from gng_neuro.stats.quantiles import QuantileResult, go_bias_analysis, quantile_analysis
from gng_neuro.trials.files import read_table, with_types
from gng_neuro.trials.schema import LABELS
from gng_neuro.viz.style import display_name, panels
from gng_neuro.workflows.figures import save_figure
from gng_neuro.workflows.settings import Config, Settings, load_settings

_SPLITS = {"ifg": "correct_action", "vmpfc": "valence", "ventral_striatum": "valence"}


def write_analyses(results: dict[str, QuantileResult], folder: Folder, prefix: str) -> list[Section]:
    """Write the tables and figures of named analyses, and return their sections."""
    for name in ("quantiles", "tests"):
        tables = [
            getattr(r, name).assign(analysis=key, signal=r.signal, by=r.by) for key, r in results.items()
        ]
        folder.write_table(f"{prefix}{name}.tsv", pd.concat(tables), QUANTILE_COLUMNS)
    sections = []
    for name, result in results.items():
        _, (ax,) = panels()
        caption = (
            "Means and within-participant standard errors. The band is what the shared time course gives."
        )
        image = save_figure(folder, name, result.plot(ax), caption, result.summary, QUANTILE_COLUMNS)
        sections.append(Section(display_name(result.signal), [image, Table(result.tests)]))
    return sections


def standard_analyses(
    trials: pd.DataFrame, signals: Sequence[str], settings: Settings, folder: Folder
) -> list[Section]:
    """Relate each signal, and the Go bias, to the regressor. Write the results to ``group/``."""
    options, results = settings.quantiles.model_dump(), {}
    has_conditions = trials["correct_action"].nunique() == trials["valence"].nunique() == 2
    for signal in signals:
        split = _SPLITS.get(signal) if has_conditions else None
        results[signal] = quantile_analysis(trials, signal, split=split, seed=settings.seed, **options)
    if has_conditions:
        del options["covariates"]
        results["go_bias"] = go_bias_analysis(trials, seed=settings.seed, **options)
    return write_analyses(results, folder, "group/") if results else []


def quantile_study(
    table: str | Path | pd.DataFrame,
    out: str | Path,
    signal: str,
    split: str | None = None,
    config: Config = None,
) -> QuantileResult:
    """Run one quantile analysis on any table, and write its tables, figure and report to `out`."""
    settings, folder = load_settings(config), Folder(Path(out))
    data = table if isinstance(table, pd.DataFrame) else with_types(read_table(Path(table)), LABELS)
    result = quantile_analysis(
        data, signal, split=split, seed=settings.seed, **settings.quantiles.model_dump()
    )
    folder.write_text(
        "report.html", render("Quantile analysis", write_analyses({"quantiles": result}, folder, ""))
    )
    return result
