"""Comparison of models fitted to the same trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from gng_neuro import viz
from gng_neuro.errors import InputError, listing
from gng_neuro.fitting.fit import fit
from gng_neuro.fitting.prediction import predictive_check
from gng_neuro.fitting.result import Fit
from gng_neuro.fitting.selection import random_effects
from gng_neuro.models.catalog import default_models, distinct_models
from gng_neuro.models.declaration import Model
from gng_neuro.models.observed import observations
from gng_neuro.options import check_seed
from gng_neuro.trials.schema import LEARNER
from gng_neuro.trials.sessions import session_key


def criterion(comparison: pd.DataFrame) -> str:
    """The column by which a table of `compare` ranks the models."""
    return "ibic" if "ibic" in comparison else "bic"


def check_same_observations(observed: Mapping[str, str]) -> None:
    """Refuse to compare models whose likelihoods are about different things. `observed` says what, by model."""
    kinds = {kind: [name for name in observed if observed[name] == kind] for kind in observed.values()}
    if len(kinds) > 1:
        about = "; ".join(f"{kind} under {listing(names)}" for kind, names in kinds.items())
        raise InputError(
            f"Evidence about different observations cannot be compared: {about}. Compare each kind on its own."
        )


def models_to_compare(models: Sequence[str | Model], trials: pd.DataFrame) -> list[Model]:
    """These models, or else the default ones for the trials. Refuse, before any work, what cannot be compared."""
    found = distinct_models(models or default_models(trials))
    check_same_observations({model.name: observations(trials, model).about for model in found})
    return found


def evidence_table(fits: Sequence[Fit]) -> pd.DataFrame:
    """Log evidence with a row per participant and session, and a column per model."""
    names = [one.model.name for one in fits]
    if not fits or len(set(names)) < len(names):
        raise InputError(f"A comparison needs fits of differently named models; it got: {listing(names)}.")
    check_same_observations({one.model.name: one.sequences.observed for one in fits})
    first = fits[0]
    for other in fits[1:]:
        same_learners = other.fits[LEARNER].equals(first.fits[LEARNER])
        if other.method != first.method or not (
            same_learners and other.sequences.same_choices(first.sequences)
        ):
            raise InputError(
                f"{other.model.name} and {first.model.name} were fitted to different trials or by different "
                "methods, so their evidence cannot be compared. Fit both in the same way."
            )
    table = pd.DataFrame({one.model.name: one.fits["log_evidence"] for one in fits})
    return table.set_index(pd.MultiIndex.from_frame(first.fits[LEARNER]))


def comparable(fits: Sequence[Fit], seed: int = 0, n_jobs: int | None = None) -> list[Fit]:
    """Fits whose evidence can rank the models: these, or new ones by ``em`` where BIC cannot.

    BIC assumes one smooth peak. The highest of a rugged likelihood's many narrow peaks is largely chance, and BIC
    then chooses the rugged model even for data that came from a rival.
    """
    evidence_table(fits)
    if len(fits) == 1 or fits[0].method != "ml" or not any(one.model.rule.rugged for one in fits):
        return list(fits)
    return [
        fit(one.trials, one.model, restart=one.sequences.restart, seed=seed, n_jobs=n_jobs) for one in fits
    ]


def compare(fits: Sequence[Fit], *, seed: int = 0) -> pd.DataFrame:
    """Compare models within each session.

    Maximum-likelihood fits are ranked by BIC, unless a model's likelihood is rugged, as that of
    ``adaptive-bayesian`` is. BIC fails there, so all models are also fitted by ``em`` and ranked by that.

    Parameters
    ----------
    fits
        Fits of different models to the same trials, by the same method. They must observe the same: Go or NoGo,
        the key as well, or the response time as well.
    seed
        Fixes any such fits by ``em``.

    Returns
    -------
    DataFrame
        Per session and model: summed ``log_evidence``, ``ibic`` and, for point estimates, ``bic``; and the
        random-effects ``frequency``, ``exceedance``, ``omnibus_risk`` and ``pxp``. Where there is an ``ibic``, it
        is the criterion.

    Examples
    --------
    >>> import gng_neuro as gng
    >>> trials = gng.simulate("rl", n_participants=12, parameters={"go_bias": 1.5}).trials
    >>> gng.compare([gng.fit(trials, "rw"), gng.fit(trials, "rl")])["pxp"].round().tolist()
    [0.0, 1.0]
    """
    check_seed(seed)
    return comparison_table(fits, comparable(fits, seed))


def comparison_table(fits: Sequence[Fit], ranked: Sequence[Fit]) -> pd.DataFrame:
    """The table of `compare`, given the `comparable` versions of the fits."""
    evidence = evidence_table(ranked)
    n_prior_numbers = np.array([2 * len(one.model.parameters) - len(one.model.slopes) for one in fits])
    sequences = fits[0].sequences
    parts = []
    for session, learners in sequences.sessions.items():
        if not len(rows := learners[sequences.n_scored[learners] > 0]):
            continue
        n_trials = sequences.n_scored[rows].sum()
        total = evidence.iloc[rows].sum()
        table = pd.DataFrame(
            {"session": session, "model": total.index, "n": len(rows), "log_evidence": total}
        )
        if not ranked[0].group.empty:
            # A mean and an SD per parameter are charged for only if they were fitted to these trials.
            n_fitted = n_prior_numbers * (session not in ranked[0].sessions_with_fixed_prior)
            # Sessions that share a prior share its penalty.
            n_shared = n_trials if ranked[0].has_prior_per_session else sequences.n_scored.sum()
            table["ibic"] = -2 * total + n_fitted * np.log(n_shared) * n_trials / n_shared
        if fits[0].group.empty:
            table["bic"] = -2 * evidence_table(fits).iloc[rows].sum()
        table["probability_per_trial"] = np.exp(total / n_trials)
        table["converged"] = [one.fits["converged"].iloc[rows].all() for one in ranked]
        parts.append(table.join(random_effects(evidence.iloc[rows])))
    return pd.concat(parts, ignore_index=True)


def paired_comparison(first: pd.DataFrame, second: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """Compare two models participant by participant, from their `Fit.fits` or `left_out_likelihood` tables.

    Parameters
    ----------
    first, second
        A row per participant and session, for one model each.
    seed
        Fixes the bootstrap.

    Returns
    -------
    DataFrame
        Per session: the mean ``difference`` in probability per trial (first minus second) with a 95% bootstrap
        interval, the share of participants that the first fits better, and Wilcoxon's ``p`` for the evidence.
        ``p_consistency`` is a chi-square test of whether each person's better model is that of their first session.
    """
    check_seed(seed)
    labelled = [table for table in (first, second) if "observations" in table and len(table)]
    check_same_observations({table["model"].iloc[0]: table["observations"].iloc[0] for table in labelled})
    pairs = first.merge(second, on=LEARNER, suffixes=("", "_other")).query("n_trials > 0")
    pairs["gain"] = pairs["log_evidence"] - pairs["log_evidence_other"]
    better = pairs.pivot(index="subject", columns="session", values="gain").sort_index(
        axis=1, key=lambda labels: labels.map(sorted(labels, key=session_key).index)
    )
    rows = []
    rng = np.random.default_rng(seed)
    for session, part in pairs.groupby("session", sort=False):
        difference = (part["probability_per_trial"] - part["probability_per_trial_other"]).to_numpy()
        means = [difference[rng.integers(len(part), size=(100, len(part)))].mean(axis=1) for _ in range(20)]
        lower, upper = np.quantile(means, [0.025, 0.975]) if len(part) > 1 else (np.nan, np.nan)
        both = better.iloc[:, [0, better.columns.get_loc(session)]].dropna().to_numpy() > 0
        counts = pd.crosstab(both[:, 0], both[:, 1])
        consistent = session != better.columns[0] and counts.shape == (2, 2)
        rows.append(
            {
                "session": session,
                "model": part["model"].iloc[0],
                "other": part["model_other"].iloc[0],
                "n": len(part),
                "share_better": (part["gain"] > 0).mean(),
                "difference": difference.mean(),
                "lower": lower,
                "upper": upper,
                "p": stats.wilcoxon(part["gain"]).pvalue if part["gain"].any() else 1.0,
                "p_consistency": stats.chi2_contingency(counts).pvalue if consistent else np.nan,
            }
        )
    return pd.DataFrame(rows)


@dataclass(frozen=True, eq=False)
class ModelComparison:
    """`fits` and `regressors` by model name, their `comparison`, and the fits by which it `ranked` them.

    Only the models that observe what the first does are compared.
    """

    fits: dict[str, Fit]
    regressors: dict[str, pd.DataFrame]
    comparison: pd.DataFrame
    ranked: dict[str, Fit]
    seed: int

    def __repr__(self) -> str:
        shown = self.comparison.filter(
            ["session", "model", "log_evidence", criterion(self.comparison), "pxp", "converged"]
        )
        return shown.round(3).to_string(index=False)

    @property
    def best(self) -> str:
        """The model with the lowest criterion, summed over sessions."""
        return self.by_criterion[0].model.name

    @property
    def by_criterion(self) -> list[Fit]:
        """The fits, the best first, and last any that could not be compared."""
        totals = self.comparison.groupby("model")[criterion(self.comparison)].sum()
        names = dict.fromkeys([*totals.sort_values(kind="stable").index, *self.fits])
        return [self.fits[name] for name in names]

    @property
    def by_evidence(self) -> list[Fit]:
        """The ranked fits, from the highest log evidence to the lowest."""
        return sorted(self.ranked.values(), key=lambda one: -one.log_evidence)

    @property
    def notices(self) -> list[str]:
        """What a reader of these results must know."""
        fits = [*self.fits.values(), *self.ranked.values()]
        found = [notice for result in fits for notice in result.notices]
        compared = self.fits[self.best].sequences.observed
        for name, result in self.fits.items():
            if name not in self.ranked:
                found.append(
                    f"{name} was fitted but not compared: its evidence is about {result.sequences.observed}, and "
                    f"that of {listing(self.ranked)} about {compared}."
                )
        return list(dict.fromkeys(found))

    @cached_property
    def paired(self) -> pd.DataFrame:
        """Each pair of models, compared participant by participant."""
        pairs = combinations(self.ranked.values(), 2)
        return pd.concat(
            [pd.DataFrame(), *(paired_comparison(a.fits, b.fits, seed=self.seed) for a, b in pairs)]
        )

    def predictive_checks(self, names: Sequence[str]) -> dict[str, pd.DataFrame]:
        """The `predictive_check` of each named model; none if no correct action is known."""
        if self.fits[names[0]].trials["correct_action"].isna().all():
            return {}
        return {name: predictive_check(self.fits[name], seed=self.seed) for name in dict.fromkeys(names)}

    def plot(self) -> Any:
        """Draw the comparison, and return the figure."""
        return viz.plot_comparison(self.comparison)


def compare_models(
    fits: dict[str, Fit], regressors: dict[str, pd.DataFrame], seed: int, n_jobs: int | None
) -> ModelComparison:
    """Rank the fitted models that observe what the first does."""
    observed = next(iter(fits.values())).sequences.observed
    alike = {name: one for name, one in fits.items() if one.sequences.observed == observed}
    ranked = comparable(list(alike.values()), seed, n_jobs)
    table = comparison_table(list(alike.values()), ranked)
    return ModelComparison(fits, regressors, table, dict(zip(alike, ranked, strict=True)), seed)
