"""Quantile analyses in plain words: what was found, what to beware of, and how it was done."""

import numpy as np
import pandas as pd

from gng_neuro.errors import listing
from gng_neuro.stats.contrasts import ALPHA, LEAST_TO_PERMUTE, N_PERMUTATIONS
from gng_neuro.stats.quantiles import QuantileResult
from gng_neuro.stats.settings import QuantileSettings
from gng_neuro.viz.style import display_name


def _p(value: float) -> str:
    if value < 0.001:
        return "p < 0.001"
    # Near the threshold, two digits could round to its other side.
    return f"p = {value:.4f}" if abs(value - ALPHA) < 0.001 else f"p = {value:#.2g}"


def _size(row: pd.Series, unit: str) -> str:
    return f"{row['estimate']:+.2f}{unit}, 95% CI {row['lower']:.2f} to {row['upper']:.2f}, n = {row['n']}"


def _verdict(row: pd.Series, claim: str, topic: str, unit: str) -> str:
    """Word a test of the regressor. `claim` gives the estimate's direction, and `topic` only names it."""
    if np.isnan(row["t"]):
        return f"could not be tested for {topic} (n = {row['n']})."
    size, plain = _size(row, unit), f"plain t-test {_p(row['p_uncontrolled'])}"
    if np.isnan(row["p"]):
        return (
            f"has too few participants for a drift-safe test of {topic} ({size}; {plain}). "
            f"That needs at least {LEAST_TO_PERMUTE}."
        )
    shared, excess = f"{row['null_mean']:+.2f}{unit}", row["estimate"] - row["null_mean"]
    if row["p"] < ALPHA and excess * row["estimate"] > 0:
        return (
            f"{claim} ({size}). This goes beyond time on task, which alone gives {shared} ({_p(row['p'])})."
        )
    if row["p"] < ALPHA:
        side = "above" if excess > 0 else "below"
        return (
            f"showed {topic} ({size}) that lies {side} the {shared} that time on task gives ({_p(row['p'])})."
        )
    if row["p_uncontrolled"] < ALPHA:
        return (
            f"{claim} ({size}; {plain}), but this cannot be told apart from time on task, which alone gives "
            f"{shared} ({_p(row['p'])})."
        )
    return f"gave no reliable sign of {topic} ({size}; {_p(row['p'])})."


def _bins_finding(result: QuantileResult, test: str, unit: str) -> str:
    row, by = result.test(test), result.by
    claim = f"was {'higher' if row['estimate'] > 0 else 'lower'} in the top than in the bottom bin of {by}"
    return _verdict(row, claim, f"a change from the bottom to the top bin of {by}", unit)


def _split_finding(row: pd.Series, first: str, second: str, unit: str) -> str:
    topic = f"a difference between {second} and {first} trials"
    if np.isnan(row["t"]):
        return f"could not be tested for {topic} (n = {row['n']})."
    if np.isnan(row["p"]):
        return f"cannot be tested for {topic}, because one kind comes later in the task ({_size(row, unit)})."
    claim = f"was {'higher' if row['estimate'] > 0 else 'lower'} on {second} than on {first} trials"
    verdict = claim if row["p"] < ALPHA else f"gave no reliable sign of {topic}"
    return f"{verdict} ({_size(row, unit)}; {_p(row['p'])})."


def findings(result: QuantileResult) -> list[str]:
    """A sentence for each main test, which says whether time on task could account for it."""
    name, unit = display_name(result.signal), " z" if result.standardized else ""
    if result.signal == "go_bias":
        return [
            f"Model check: the Go bias for {level} cues "
            f"{_bins_finding(result, f'top_minus_bottom_{level}', unit)}"
            for level in reversed(result.levels)
        ]
    found = [_bins_finding(result, "top_minus_bottom", unit)]
    if len(result.levels) == 2:
        first, second = (
            display_name(level) if display_name(level) != str(level) else f"{result.split} = {level}"
            for level in result.levels
        )
        row = result.test("interaction")
        way = "rose" if row["estimate"] > 0 else "fell"
        claim = f"on {second} trials, relative to {first} trials, {way} with {result.by}"
        topic = f"an interaction of {result.by} with {second} minus {first}"
        found += [
            _split_finding(result.test("split"), first, second, unit),
            _verdict(row, claim, topic, unit),
        ]
    return [f"{name} {sentence}" for sentence in found]


def left_out_notices(result: QuantileResult) -> list[str]:
    """Name the participants who are missing from a test."""
    missing = dict.fromkeys(name for names in result.tests["left_out"].dropna() for name in names.split(", "))
    notice = (
        f"Left out of some tests of {result.signal} by {result.by}, for want of a signal or for an empty bin "
        f"(a constant or much-tied regressor): {listing(missing, 20)}. tests.tsv names them per test."
    )
    return [notice] if missing else []


def robustness_findings(table: pd.DataFrame) -> list[str]:
    """For each test of a robustness table, how many of its variants are reliable under each drift control."""
    sentences = []
    for (analysis, test), rows in table.groupby(["analysis", "test"], sort=False):
        p = rows["p"].groupby(rows["drift_control"])
        counts = {control: f"{(values < ALPHA).sum()} of {values.count()}" for control, values in p}
        sentences.append(
            f"{display_name(analysis)}, {display_name(test).lower()}: p < {ALPHA} in {counts['permutation']} variants "
            f"by permutation, {counts['quadratic']} without the quadratic trend, and {counts['none']} with no control."
        )
    return sentences


def quantile_methods(settings: QuantileSettings, results: list[QuantileResult], seed: int) -> list[str]:
    """Sentences for the methods paragraph, from the settings and the analyses that were run."""
    n_bins, signals = settings.n_bins, [result for result in results if result.standardized]
    bins = {
        "full": f"{n_bins} equal bins that covered all trials",
        "authors": f"the middle {n_bins} of {n_bins + 2} equal bins, as in Gershman et al. 2021",
    }
    splits = [f"{result.signal} within each level of {result.split}" for result in signals if result.split]
    permuted = any(result.tests["null_mean"].notna().any() for result in results)
    sentences = {
        "Signals were z-scored within participant and session.": signals,
        f"The linear effects of {', '.join(settings.covariates)}, estimated beside a quartic time trend, were "
        "removed from each participant's signals.": signals and settings.covariates,
        f"Each participant's trials were ranked by {settings.by} and cut into {bins[settings.binning]}, with tied "
        "values kept together.": True,
        f"Bins were formed for {'; '.join(splits)}.": splits,
        "The Go bias was accuracy on Go cues minus accuracy on NoGo cues.": len(signals) < len(results),
        "To allow for drift over the task, contrasts between bins were tested by pairing each participant's data "
        "with other participants' regressors, aligned by relative position in the session (Harris 2020; "
        f"{N_PERMUTATIONS} permutations of a studentised mean, seed {seed}); p is twice the smaller tail.": permuted,
        "Differences between the levels of a split were tested by paired t-tests.": splits,
        "Intervals are those of one-sample t-tests, error bars are within-participant standard errors (Cousineau "
        "2005; Morey 2008), and p values are not corrected for the number of tests.": True,
    }
    return [sentence for sentence, applies in sentences.items() if applies]
