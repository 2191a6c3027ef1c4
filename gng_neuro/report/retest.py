"""The psychometric results in words, figures and tables."""

from collections.abc import Mapping

import pandas as pd

from gng_neuro import viz
from gng_neuro.fitting.result import Fit
from gng_neuro.psychometrics.columns import PLAN_COLUMNS, RETEST_COLUMNS
from gng_neuro.psychometrics.planner import N_SIMULATED
from gng_neuro.psychometrics.retest import Retest
from gng_neuro.report.part import Block, Chart, Finding, Part, Section, Table, Topic
from gng_neuro.report.wording import estimate_text, limit_text, p_text
from gng_neuro.stats.null import ALPHA
from gng_neuro.viz.psychometrics import (
    plot_clusters,
    plot_intercorrelations,
    plot_pairs,
    plot_performance,
    plot_plan,
)
from gng_neuro.viz.scales import Scale
from gng_neuro.viz.style import in_words

_CLEAR = f"p_corrected < {ALPHA}"
_CAPTIONS = {
    "attendance": "Who took part",
    "accuracy_change": "Change in accuracy",
    "age_trends": "Trends of accuracy with age",
    "reliability": "All reliability coefficients",
    "signal_share": "Share of each estimate's variance that is signal",
    "population": "Group means and SDs of the joint fit, with its diagnostics",
    "change": "Change, second session minus first, on the transformed scale",
    "change_by_group": "Differences in change between groups (Cohen's d)",
    "change_with_accuracy": "Change in the Pavlovian bias against change in accuracy",
    "latent_change": "Latent change scores. Measurement error alone makes the slope negative",
    "covariate_effects": "Covariate effects inside the hierarchy, each given the others",
    "validity": "Separate estimates against each covariate",
    "intercorrelations": "Correlations between parameters",
    "model_agreement": "Agreement with other models' estimates",
    "cluster_bic": "BIC by number of clusters",
    "cluster_contrasts": "Differences between clusters. Whatever is tied to the evidence differs by construction",
}


def _meanings(result: Retest) -> dict[str, str]:
    described = {p.name: f"{p.meaning}, on the {p.transform} scale." for p in result.joint.model.parameters}
    return RETEST_COLUMNS | described


def _methods(result: Retest, method: str) -> list[str]:
    """Sentences for the methods paragraph, given the `method` by which the sessions were fitted separately."""
    sentences = {
        "Reliability was estimated by fitting all sessions jointly, with a correlation between sessions for each "
        "parameter in the group prior (uniform hyperprior), by Markov chain Monte Carlo with convergence judged as "
        "in Vehtari et al. 2021.": True,
        "Covariate effects were estimated inside the same hierarchy.": "covariate_effects" in result.tables,
        "Following Moutoussis et al. 2018, we also correlated estimates from separately fitted sessions, and tested "
        "change by Wilcoxon's test and by latent change scores (Kievit et al. 2018).": True,
        "These two tests used estimates under one prior for all sessions.": method != "ml",
        "Bayes factors follow Rouder et al. 2009.": "change_by_group" in result.tables,
        "P-values are Bonferroni-corrected, and intervals are 95% and not corrected.": True,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _correlations(rows: pd.DataFrame, with_intervals: bool) -> str:
    return "; ".join(
        f"{in_words(row.measure)} {row.estimate:z.2f}"
        + (f" ({limit_text(row.lower)} to {limit_text(row.upper)})" * with_intervals)
        for row in rows.itertuples()
    )


def _joint_findings(result: Retest, first: str, second: str, chart: Chart) -> list[str]:
    if not result.joint.converged:
        return ["The joint fit did not converge, so nothing is stated about true reliability or change."]
    reliability = result.main_pair("reliability").query("method == 'joint'")
    stable = (
        f"Between session {first} and session {second}, the correlations of the true parameters, with 95% intervals, "
        f"were: {_correlations(reliability, True)}."
    )
    found: list[str] = [Finding(stable, topic=Topic.PARAMETERS, chart=chart)]
    for row in result.main_pair("change").query("method == 'joint'").itertuples():
        words = in_words(row.measure)
        estimate = estimate_text(row.estimate, row.lower, row.upper, " on the transformed scale")
        evidence = f"{estimate}; corrected {p_text(row.p_corrected)}"
        is_clear = bool(row.p_corrected < ALPHA)
        moved = ("rose" if row.estimate > 0 else "fell") if is_clear else "did not reliably change"
        text = f"From {first} to {second}, the group's mean {words} {moved} ({evidence})."
        tested = f"Change in {words}, {second} minus {first}"
        found.append(Finding(text, is_clear, Topic.PARAMETERS, tested=tested, evidence=evidence))
    return found


def _covariate(label: str) -> str:
    """A covariate of the tables, with what its estimate compares."""
    name, is_factor, levels = label.partition(": ")
    return f"{name} ({levels.replace(' - ', ' minus ')})" if is_factor else f"{name} (per SD)"


def _covariate_findings(result: Retest) -> list[str]:
    """The effects of covariates that survive the correction, from the hierarchy that holds them."""
    if "covariate_effects" not in result.tables or not result.covariates_converged:
        return []
    return [
        Finding(
            f"In session {row.session}, the {in_words(row.measure)} depended on {_covariate(row.covariate)}, "
            f"given the other covariates ({estimate_text(row.estimate, row.lower, row.upper)}, on the transformed "
            f"scale; corrected {p_text(row.p_corrected)}).",
            topic=Topic.PARAMETERS,
        )
        for row in result["covariate_effects"].query(_CLEAR).itertuples()
    ]


def _group_change_findings(result: Retest) -> list[str]:
    if "change_by_group" not in result.tables:
        return []
    return [
        Finding(
            f"The change in {in_words(row.measure)} differed by {_covariate(row.covariate)}, with "
            f"Cohen's d {estimate_text(row.estimate, row.lower, row.upper)}; corrected {p_text(row.p_corrected)}.",
            topic=Topic.PARAMETERS,
        )
        for row in result.main_pair("change_by_group").query(_CLEAR).itertuples()
    ]


def _findings(result: Retest, separate: Fit, charts: dict[str | None, Chart]) -> list[str]:
    """The main results for the first pair of sessions, in plain words. `separate` is the fit of each session."""
    reliability = result.main_pair("reliability")
    first, second = reliability[["first", "second"]].iloc[0]
    found = _joint_findings(result, first, second, charts["reliability"]) + _covariate_findings(result)
    if not separate.supports_findings:
        return [*found, "The separate fits did not converge, so nothing is stated about their estimates."]
    noisy = reliability[
        (reliability["method"] == "spearman") & reliability["measure"].isin(separate.model.parameter_names)
    ]
    verdict = result.clusters.verdict
    text = f"Separate estimates, which include noise, correlate (Spearman): {_correlations(noisy, False)}."
    return [
        *found,
        *_group_change_findings(result),
        Finding(text, chart=charts["stability"]),
        Finding(verdict, result.clusters.distinct, tested="Types of participant", evidence=verdict),
    ]


def _sections(result: Retest, scales: Mapping[str, Scale]) -> list[Section]:
    meanings = _meanings(result)
    reliability = result["reliability"]
    first, second = reliability[["first", "second"]].iloc[0]

    def tables(*names: str, folded: bool = True) -> list[Block]:
        blocks: list[Block] = []
        for name in [name for name in names if name in result.tables]:
            table = result[name]
            caption = _CAPTIONS[name]
            parts = list(table.groupby("method", sort=False)) if name == "change" else [("", table)]
            for method, rows in parts:
                shown = rows.dropna(axis=1, how="all").drop(columns=["n_tests", "ess_tail"], errors="ignore")
                blocks.append(Table(shown, f"{caption} ({method})" if method else caption, folded, name=name))
        return blocks

    behaviour = tables("attendance", folded=False)
    if "performance" in result.tables:
        figure = plot_performance(result["performance"], result.sessions)
        caption = "Accuracy by condition and session."
        behaviour.append(Chart("performance", figure, caption, result["performance"], meanings))

    figure = result.plot()
    caption = "Reliability with 95% intervals. Only the joint fit is free of estimation noise, which lowers the others."
    stability: list[Block] = [Chart("reliability", figure, caption, reliability, meanings)]
    caption = "Separate estimates in two sessions, on their transformed scales. The dotted line is no change."
    stability.append(
        Chart(
            "stability",
            plot_pairs(result.measures, first, second, scales),
            caption,
            result["measures"],
            meanings,
        )
    )

    validity = tables("covariate_effects", "validity", "intercorrelations", "model_agreement")
    if "intercorrelations" in result.tables:
        figure = plot_intercorrelations(result["intercorrelations"], first)
        caption = f"Correlations between the parameters' estimates in session {first}."
        validity.insert(
            0,
            Chart("intercorrelations", figure, caption, result["intercorrelations"], meanings),
        )

    members = result.clusters.members
    caption = "Log evidence in two sessions, by cluster."
    clusters = Chart("clusters", plot_clusters(members, first, second), caption, members, meanings)
    return [
        Section("Reliability", stability + tables("reliability", "signal_share", "population")),
        Section(
            "Change",
            tables("change", folded=False)
            + tables("latent_change", "change_by_group", "change_with_accuracy"),
        ),
        Section("Performance", behaviour + tables("accuracy_change", "age_trends")),
        Section("Validity", validity),
        Section("Clusters", [result.clusters.verdict, clusters, *tables("cluster_bic", "cluster_contrasts")]),
    ]


def plan_part(table: pd.DataFrame, method: str) -> Part:
    """The reliability that simulated cohorts give."""
    about = (
        f"Cohorts of {N_SIMULATED} were simulated, and each session fitted separately by {method}. 'in_silico' is "
        "the retest correlation that estimation noise alone allows, if nobody changed."
    )
    blocks: list[Block] = [about, Table(table)]
    if table["n_trials"].nunique() > 1:
        caption = "Retest correlation of separate estimates, by length of the task, in simulated cohorts."
        blocks.append(Chart("plan", plot_plan(table), caption, table, PLAN_COLUMNS))
    return Part([Section("Simulated reliability", blocks)], {"plan": (table, PLAN_COLUMNS)})


def power_part(curves: pd.DataFrame, n_planned: int) -> Part:
    """The power to find an effect, from `power_curves`."""
    size = curves["effect_size"].iloc[0]
    caption = (
        f"Simulated power to find an effect of {size:g} SD on one parameter at p < 0.05, uncorrected. Solid: between "
        "two equal groups. Dashed: within people who have two sessions."
    )
    chart = Chart("power", viz.plot_power(curves), caption, curves, PLAN_COLUMNS)
    planned = curves[(curves["n"] == n_planned) & (curves["n_trials"] == curves["n_trials"].max())]
    ranges = planned.groupby("design")["power"].agg(lambda own: f"{own.min():.0%} to {own.max():.0%}")
    text = (
        f"In simulation, {n_planned} participants with {curves['n_trials'].max()} trials a session give a power of "
        f"{ranges['between']} for an effect of {size:g} SD between two groups, depending on the parameter, and "
        f"{ranges['within']} for one within people."
    )
    wide = curves.pivot(index=["design", "measure", "n_trials"], columns="n", values="power").add_prefix(
        "n = "
    )
    table = Table(wide.reset_index(), "Power by number of participants", folded=True, name="power")
    return Part(
        [Section("Simulated power", [chart, table])],
        {"power": (curves, PLAN_COLUMNS)},
        findings=[Finding(text, chart=chart)],
    )


def retest_part(result: Retest, separate: Fit) -> Part:
    """All psychometric results. `separate` is the fit of each session."""
    drawn = Part(_sections(result, separate.scales))
    first, second, n = result["reliability"][["first", "second", "n"]].iloc[0]
    part = drawn + Part(
        tables={name: (table, _meanings(result)) for name, table in result.tables.items()},
        summary=[f"{n} participants have both session {first} and session {second}."],
        findings=_findings(result, separate, {chart.name: chart for chart in drawn.charts}),
        methods=_methods(result, separate.method),
        notices=result.notices,
    )
    return part + plan_part(result["plan"], separate.method)
