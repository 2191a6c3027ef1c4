"""A signal by quantile bins of a regressor, within participants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gng_neuro import viz
from gng_neuro.errors import InputError, check_choice
from gng_neuro.options import check_seed
from gng_neuro.stats.bins import Binning
from gng_neuro.stats.contrasts import contrast, contrast_test, holm, t_test
from gng_neuro.stats.null import drift_null, unexchanged
from gng_neuro.stats.pairing import Pairing, pair
from gng_neuro.stats.sample import Sample, StudyGroups, unadjusted_sample
from gng_neuro.trials.schema import CONDITIONS, accuracy, conditions, require_columns

#: The tests on which findings rest. `p_corrected` allows for all of them.
MAIN_TESTS = ["top_minus_bottom", "split", "interaction"]
#: Columns of the result tables. A split of the same name is written as ``source_<name>``.
_TAKEN = {
    *("subject", "bin", "mean", "n_trials", "n", "sem", "predicted", "null_mean", "null_lower", "null_upper"),
    *("analysis", "signal", "by"),
}
#: Levels of a split are met throughout the task, so their paired t-test is already safe from drift.
_PAIRED = {"net": "estimate", "net_lower": "lower", "net_upper": "upper", "p": "p_uncontrolled"}


@dataclass(frozen=True, eq=False)
class QuantileResult:
    """A quantile analysis.

    Attributes
    ----------
    quantiles
        Each participant's mean signal and trial count per bin (and level of the split).
    summary
        Group mean, within-participant standard error, and the 95% band of the drift null, per bin.
    tests
        One row per test. ``net``, its interval and ``p`` are safe from shared drift, and ``p_corrected`` allows for
        all main tests. ``estimate``, its interval and ``p_uncontrolled`` are the plain t-test's.
    levels
        The levels of the split. With two, its contrasts are the second minus the first.
    adjusted_for
        What was shown and done that was taken out of the signal, beside any covariates.
    title, unit
        The signal in words, and what follows that on an axis.
    effects
        The table of ``signal_effects.tsv``, where `quantile_study` was given effects.
    """

    signal: str
    by: str
    split: str | None
    levels: list[Any]
    standardized: bool
    quantiles: pd.DataFrame
    summary: pd.DataFrame
    tests: pd.DataFrame
    adjusted_for: list[str]
    title: str
    unit: str
    effects: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __repr__(self) -> str:
        shown = self.tests[["test", "net", "net_lower", "net_upper", "n", "p", "p_corrected"]]
        text = shown.to_string(index=False, float_format="{:.3g}".format, na_rep="n/a")
        return f"<QuantileResult: {self.signal} by {self.by}>\n{text}"

    @property
    def split_column(self) -> str | None:
        """The column of `quantiles` and `summary` that holds the level."""
        return _split_column(self.split)

    def test(self, name: str = "top_minus_bottom") -> pd.Series:
        """One row of `tests`."""
        check_choice("test", name, self.tests["test"])
        return self.tests.set_index("test").loc[name]

    def uncorrected(self) -> QuantileResult:
        """The analysis as a side one, outside the family of main tests."""
        return replace(self, tests=self.tests.assign(p_corrected=np.nan))

    def plot(self, ax: Any = None) -> Any:
        """Draw the bin means, and return the figure."""
        return viz.plot_quantiles(self.summary, self.by, self.title + self.unit, self.split_column, ax)


def _split_column(split: str | None) -> str | None:
    return f"source_{split}" if split in _TAKEN else split


def contrast_weights(levels: list[Any], n_bins: int) -> dict[str, np.ndarray]:
    """Each test's weights over (levels, bins + slope)."""
    bottom, top, slope = np.eye(n_bins + 1)[[0, n_bins - 1, n_bins]]
    each = np.eye(len(levels))
    found = {
        "top_minus_bottom": np.outer(each.mean(axis=0), top - bottom),
        "slope": np.outer(each.mean(axis=0), slope),
    }
    if len(levels) > 1:
        found |= {
            f"top_minus_bottom_{name}": np.outer(row, top - bottom)
            for name, row in zip(levels, each, strict=True)
        }
    if len(levels) == 2:
        parts = {
            "split": (1 - slope) / n_bins,
            "split_bottom": bottom,
            "split_top": top,
            "interaction": top - bottom,
        }
        found |= {name: np.outer([-1, 1], bins) for name, bins in parts.items()}
    return found


def within_participant_summary(cells: np.ndarray) -> pd.DataFrame:
    """Mean, n and standard error (Cousineau 2005; Morey 2008) of each column of participants by cells."""
    table = pd.DataFrame(cells)
    # Participants' offsets are taken from the cell means, so that someone who lacks a cell adds no spread.
    deviations = table - table.mean()
    sem = deviations.sub(deviations.mean(axis=1), axis=0).sem() * np.sqrt(
        table.shape[1] / (table.shape[1] - 1)
    )
    return pd.DataFrame({"mean": table.mean(), "n": table.count(), "sem": sem})


def _tables(pairing: Pairing, sample: Sample, column: str | None) -> list[pd.DataFrame]:
    own = unexchanged(pairing.cells, pairing.groups)[:, :, :-1]
    cell = [sample.levels, range(1, own.shape[2] + 1)]
    names = [column or "level", "bin"]
    index = pd.MultiIndex.from_product([sample.subjects, *cell], names=["subject", *names])
    quantiles = pd.DataFrame({"mean": own.ravel(), "n_trials": pairing.counts.ravel()}, index)
    bands = [
        drift_null(pairing.cells[:, :, level, b], pairing.groups).band
        for level, b in np.ndindex(own.shape[1:])
    ]
    summary = within_participant_summary(own.reshape(len(own), -1)).join(pd.DataFrame(bands))
    summary.index = pd.MultiIndex.from_product(cell, names=names)
    return [(table if column else table.droplevel("level")).reset_index() for table in (quantiles, summary)]


def _tests(pairing: Pairing, sample: Sample, paired_is_safe: bool, seed: int) -> pd.DataFrame:
    rows = []
    for name, weights in contrast_weights(sample.levels, pairing.counts.shape[2]).items():
        own = contrast(unexchanged(pairing.cells, pairing.groups), weights)
        if name.startswith("split"):
            own[[course.split_is_confounded for course in sample.courses]] = np.nan
            row = t_test(own)
            row |= {safe: row[plain] if paired_is_safe else np.nan for safe, plain in _PAIRED.items()}
        else:
            row = contrast_test(pairing, weights, seed)
        between_levels = name.startswith(("split", "interaction"))
        labels = {
            "levels": f"{sample.levels[1]} minus {sample.levels[0]}" if between_levels else None,
            "left_out": ", ".join(np.array(sample.subjects)[np.isnan(own)]) or None,
        }
        rows.append({"test": name, **row, **labels})
    tests = pd.DataFrame(rows)
    tests.insert(tests.columns.get_loc("p") + 1, "p_corrected", holm(_main_p(tests)))
    return tests


def _main_p(tests: pd.DataFrame) -> np.ndarray:
    return tests["p"].where(tests["test"].isin(MAIN_TESTS)).to_numpy(float)


def corrected_together(results: Mapping[str, QuantileResult]) -> dict[str, QuantileResult]:
    """The analyses, with ``p_corrected`` allowing for the main tests of them all."""
    p = [_main_p(result.tests) for result in results.values()]
    corrected = np.split(holm(np.concatenate([[], *p])), np.cumsum([len(part) for part in p], dtype=int))
    return {
        name: replace(result, tests=result.tests.assign(p_corrected=own))
        for (name, result), own in zip(results.items(), corrected, strict=False)
    }


def _check_bins(n_bins: int, binning: Binning) -> None:
    check_choice("binning", binning, ["full", "authors"])
    check_choice("number of bins", n_bins, range(2, 21))


def quantile_analysis(
    table: pd.DataFrame,
    signal: str,
    by: str = "w",
    split: str | None = None,
    *,
    covariates: Sequence[str] = (),
    adjust: bool = True,
    n_bins: int = 5,
    binning: Binning = "full",
    standardize: bool = True,
    groups: StudyGroups = None,
    seed: int = 0,
) -> QuantileResult:
    """Average a signal in quantile bins of a regressor, within each participant, and test the pattern.

    Parameters
    ----------
    table
        One row per trial, with ``subject``. Time follows ``session``, ``run`` and ``trial`` where they are given,
        and else the order of rows. Rows without a signal should stay in: they place the others in time.
    signal, by, split
        Columns: what is averaged, what is binned, and whose levels are binned separately.
    covariates
        Trial-wise columns to partial out of the signal. Text is read as categories.
    adjust
        Also partial out what was shown and done, as far as the table has it: the cells of ``valence``,
        ``correct_action`` and ``action``, ``response_time``, and the previous ``outcome``. The regressor and the
        split are never taken out.
    n_bins, binning
        ``full`` bins cover all trials. ``authors`` are those of Gershman et al. 2021, which omit both extremes.
    standardize
        Z-score the signal within each participant and session.
    groups
        Each participant's group, by their label. Groups may drift differently, so regressors are then exchanged only
        within them.
    seed
        Fixes the permutations.

    Returns
    -------
    QuantileResult
        Bin means and tests.

    Examples
    --------
    >>> import gng_neuro as gng
    >>> table = pd.DataFrame(np.random.default_rng(0).normal(size=(1200, 2)), columns=["w", "noise"])
    >>> table = table.assign(subject=np.arange(1200) // 100, signal=table["noise"] - table["w"])
    >>> gng.quantile_analysis(table, "signal").test("slope")[["net", "p"]].astype(float).round(1).tolist()
    [-0.7, 0.0]
    """
    check_seed(seed)
    _check_bins(n_bins, binning)
    sample = unadjusted_sample(table, signal, [by], split, covariates, adjust, standardize).adjusted()
    pairing = pair(
        sample.courses, len(sample.levels), n_bins, binning, seed=seed, strata=sample.strata(groups)
    )
    quantiles, summary = _tables(pairing, sample, _split_column(split))
    tests = _tests(pairing, sample, not sample.split_follows_time, seed)
    levels = sample.levels if split else []
    return QuantileResult(
        signal,
        by,
        split,
        levels,
        standardize,
        quantiles,
        summary,
        tests,
        sample.nuisance.names,
        signal,
        " (z)" if standardize else "",
    )


def _go_bias(
    trials: pd.DataFrame,
    correct: pd.Series,
    by: str,
    n_bins: int,
    binning: Binning,
    seed: int | None,
    groups: StudyGroups = None,
) -> tuple[Pairing, Sample]:
    table = trials.assign(go_bias=correct, condition=conditions(trials))
    sample = unadjusted_sample(table, "go_bias", [by], "condition", adjust=False, standardize=False)
    pairing = pair(
        sample.courses,
        len(sample.levels),
        n_bins,
        binning,
        seed=seed,
        pooled=True,
        strata=sample.strata(groups),
    )
    number = {CONDITIONS[name]: index for index, name in enumerate(sample.levels)}
    valences = ["avoid", "win"]
    go, nogo = ([number[action, valence] for valence in valences] for action in ("go", "nogo"))
    cells = pairing.cells[:, :, go] - pairing.cells[:, :, nogo]
    counts = pairing.counts[:, go] + pairing.counts[:, nogo]
    return replace(pairing, cells=cells, counts=counts), replace(sample, levels=valences)


def has_all_conditions(trials: pd.DataFrame) -> bool:
    """Whether the table has Go and NoGo cues of both valences."""
    return {"correct_action", "valence"} <= set(trials) and conditions(trials).nunique() == len(CONDITIONS)


def go_bias_analysis(
    trials: pd.DataFrame,
    by: str = "w",
    *,
    n_bins: int = 5,
    binning: Binning = "full",
    groups: StudyGroups = None,
    seed: int = 0,
) -> QuantileResult:
    """Accuracy on Go cues minus accuracy on NoGo cues, for each valence, in bins formed from all trials.

    Where the table has ``expected_accuracy``, the summary's ``predicted`` column is the same contrast of that.
    A fitted regressor depends on these very choices, so this checks the model and is no independent test of it.

    Parameters
    ----------
    trials
        A trial table with the regressor, as from `Fit.regressors`.
    by, n_bins, binning, groups, seed
        As in `quantile_analysis`.

    Returns
    -------
    QuantileResult
        Split by valence.
    """
    check_seed(seed)
    _check_bins(n_bins, binning)
    require_columns(trials, ["correct_action", "valence", "action"], "The Go bias")
    if not has_all_conditions(trials):
        raise InputError(
            "The Go bias needs Go and NoGo cues of both valences. Check 'correct_action' and 'valence'."
        )
    correct = accuracy(trials)
    pairing, sample = _go_bias(trials, correct, by, n_bins, binning, seed, groups)
    quantiles, summary = _tables(pairing, sample, "valence")
    if "expected_accuracy" in trials:
        expected = trials["expected_accuracy"].where(correct.notna())
        summary["predicted"] = _tables(*_go_bias(trials, expected, by, n_bins, binning, None), "valence")[1][
            "mean"
        ]
    by_valence = unadjusted_sample(trials, by, [by], "valence", adjust=False)
    tests = _tests(pairing, sample, not by_valence.split_follows_time, seed).assign(p_corrected=np.nan)
    return QuantileResult(
        "go_bias",
        by,
        "valence",
        sample.levels,
        False,
        quantiles,
        summary,
        tests,
        [],
        "Go bias",
        " (Go − NoGo accuracy)",
    )
