"""Effects of groups, conditions and trial-wise signals on a model's parameters.

On the transformed scale, for participant i on trial t:

    theta[i, t] = between[i] . beta + u[i] + within[i, t] . (between[i] . delta + v[i])

``u`` and ``v`` are Gaussian. ``v`` is what makes a within effect a test about people, and not about trials.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from gng_neuro.effects.coding import CONSTANT, Contrast, Effects, Term
from gng_neuro.errors import check_choice
from gng_neuro.fitting.methods.diagnostics import summarise, tail_p
from gng_neuro.fitting.methods.em import learn_prior
from gng_neuro.fitting.methods.hierarchy import build_hierarchy
from gng_neuro.fitting.methods.importance import Sampler
from gng_neuro.fitting.methods.sampling import sample_hierarchy
from gng_neuro.fitting.result import Fit
from gng_neuro.models.declaration import Model, Slope
from gng_neuro.models.engine.program import build_program, log_likelihoods
from gng_neuro.models.sequences import RESTART, SETTING, Restart, Sequences, encode
from gng_neuro.stats.contrasts import holm
from gng_neuro.stats.null import ALPHA
from gng_neuro.trials.schema import LEARNER

_WHOLE = "all levels"
_CLOSE = 1.5  # Monte Carlo standard errors
_SD_OF_A_FACTOR = 0.5  # coded as -0.5 and +0.5
EFFECT_COLUMNS = {
    "model": "Name of the model.",
    "parameter": "The parameter that the effect is on.",
    "term": "As in the formula, with : for an interaction.",
    "levels": "What is compared. A factor of over two levels has a row per contrast, and one for all levels.",
    "estimate": "Posterior mean of the difference, or of the change per SD, on the parameter's transformed scale.",
    "sd": "Posterior SD of the effect.",
    "lower": "Lower end of the central 95% posterior interval.",
    "upper": "Upper end of that interval.",
    "p": "Twice the posterior probability of the other sign; for all levels, a Wald test on the posterior.",
    "p_corrected": "Holm-corrected over this model's parameters and terms.",
    "converged": "Whether every effect has R-hat under 1.01 and 400 effective draws, and the means and SDs 1.05.",
    "n": "Participants who have every covariate.",
    "rhat": "Rank-normalised split R-hat of the effect.",
    "ess_bulk": "Bulk effective sample size.",
    "ess_tail": "Tail effective sample size.",
}


def check_parameters(effects: Effects, models: Sequence[Model]) -> None:
    """Refuse a formula whose left-hand side names a parameter that none of the models has."""
    known = dict.fromkeys(name for model in models for name in model.constant.parameter_names)
    for term in effects.terms:
        for name in sorted(term.parameters or ()):
            if not any(_is_named(parameter, {name}) for parameter in known):
                check_choice("parameter called", name, known)


def _is_named(parameter: str, names: Collection[str]) -> bool:
    """A name also stands for its versions by valence, as ``learning_rate`` does for ``learning_rate_win``."""
    return parameter in names or parameter.removesuffix("_win").removesuffix("_avoid") in names


def with_coded_columns(trials: pd.DataFrame, effects: Effects) -> pd.DataFrame:
    """The trials with the coded within columns, which slopes read."""
    return trials.assign(**effects.within) if effects else trials


def _acts_only_at_the_start(model: Model, parameter: str, trials: pd.DataFrame, restart: Restart) -> bool:
    """Whether moving a parameter on every trial but those where learning starts changes nothing."""
    own = trials[trials["subject"] == trials["subject"].iloc[0]].assign(later=0.0)
    probe = model.constant.varying((parameter, "later"))
    sequences = encode(own, restart, probe)
    matrix = sequences[0]
    matrix[:, -1] = matrix[:, SETTING] = matrix[:, RESTART] == 0
    values = np.tile(probe.declared_priors[:, :1] + 0.1, 2)
    values[-1] = [0.0, 1.0]
    unmoved, moved = log_likelihoods(
        build_program(probe, single_precision=True), matrix, sequences.n_cues[0], values
    )
    return bool(moved == unmoved)


def _changes_within(values: pd.Series, sequences: Sequences, starts: np.ndarray) -> bool:
    """Whether a column ever changes on a trial that is not among the `starts`, in the order of the sequences."""
    return bool(np.diff(values.to_numpy()[sequences.rows])[~starts[1:]].any())


def tested_terms(
    model: Model, effects: Effects, trials: pd.DataFrame, restart: Restart
) -> list[tuple[str, Term]]:
    """Each parameter with each term that it gets.

    A starting value gets no term that changes while learning goes on, since it could not act.
    """
    sequences = encode(trials, restart)
    starts = sequences.matrix[:, RESTART] > 0
    changing = {name for name, values in effects.within.items() if _changes_within(values, sequences, starts)}
    found = []
    for parameter in model.constant.parameter_names:
        terms = [
            term for term in effects.terms if term.parameters is None or _is_named(parameter, term.parameters)
        ]
        steady = [term for term in terms if term.contrasts[0].within not in changing]
        if len(steady) < len(terms) and _acts_only_at_the_start(model, parameter, trials, restart):
            terms = steady
        found += [(parameter, term) for term in terms]
    return found


def _with_slopes(model: Model, tested: Sequence[tuple[str, Term]], columns: Collection[str]) -> Model:
    slopes = [(name, one.within) for name, term in tested for one in term.contrasts if one.within in columns]
    return model.varying(*(slope for slope in dict.fromkeys(slopes) if slope not in model.slopes))


def blind_model(model: Model, effects: Effects, trials: pd.DataFrame, restart: Restart) -> Model:
    """The model with a slope for each within term that changes inside a session. Sessions have their own parameters."""
    if effects.within.empty:
        return model
    inside = effects.within.groupby([trials[key] for key in LEARNER]).nunique().max() > 1
    return _with_slopes(model, tested_terms(model, effects, trials, restart), list(inside.index[inside]))


def _rows(draws: np.ndarray, term: Term) -> pd.DataFrame:
    """A row for each contrast of a term, from `draws` (chains, draws, contrasts); with several, one for them all."""
    rows = summarise(draws).assign(
        levels=[one.levels for one in term.contrasts], p=tail_p(draws), is_test=True
    )
    flat = draws.reshape(-1, draws.shape[-1])
    rows.insert(1, "sd", flat.std(axis=0))
    if len(rows) == 1:
        return rows
    mean = flat.mean(axis=0)
    whole = {
        "levels": _WHOLE,
        "p": stats.chi2.sf(mean @ np.linalg.solve(np.cov(flat.T), mean), len(mean)),
        "is_test": True,
    }
    return pd.concat(
        [pd.DataFrame([whole]), rows.assign(is_test=False, p_corrected=holm(rows["p"].to_numpy()))]
    )


def _corrected(table: pd.DataFrame) -> pd.Series:
    """Holm's correction over parameters and terms. A contrast among several can do no better than its whole term."""
    whole = pd.Series(holm(table["p"].where(table["is_test"]).to_numpy())).ffill()
    return np.fmax(whole, table.get("p_corrected", whole))


def _is_close(table: pd.DataFrame) -> bool:
    """Whether some corrected p-value lies so near the threshold that another seed could put it on the other side."""
    p = table[["p", "p_corrected"]].clip(lower=np.finfo(float).tiny)
    threshold = ALPHA * p["p"] / p["p_corrected"]
    relative_error = np.sqrt(2 / (threshold * table["ess_tail"]))
    return bool((np.abs(np.log(p["p"] / threshold)) < _CLOSE * relative_error).any())


def fit_effects(
    model: Model,
    trials: pd.DataFrame,
    effects: Effects,
    tested: Sequence[tuple[str, Term]],
    restart: Restart,
    seed: int,
    n_jobs: int | None,
    max_iterations: int | None,
) -> pd.DataFrame:
    """The table of ``effects.tsv``, from trials that have the coded columns."""
    trials = trials[trials["subject"].isin(effects.between.index)]
    full = _with_slopes(model, tested, effects.within.columns)
    people = encode(trials, restart, full, by_session=False)
    design = effects.between.loc[people.learners["subject"]]

    def position(parameter: str, contrast: Contrast) -> tuple[int, int]:
        name = parameter if contrast.within == CONSTANT else Slope(parameter, contrast.within).name
        return full.parameter_names.index(name), design.columns.get_loc(contrast.between)

    # Every coefficient has the prior SD of its parameter, per SD of its column. Those that no term asks for stay 0.
    prior_sd = dict(zip(full.parameter_names, full.declared_priors[:, 1], strict=True))
    owners = [*full.constant.parameter_names, *(slope.parameter for slope in full.slopes)]
    widths = np.zeros((len(owners), design.shape[1]))
    widths[:, 0] = [prior_sd[name] for name in owners]
    effect_positions = [position(name, contrast) for name, term in tested for contrast in term.contrasts]
    for name, term in tested:
        n_factors = sum(bool(effects.variables[variable].levels) for variable in term.variables)
        for contrast in term.contrasts:
            widths[position(name, contrast)] = prior_sd[name] / _SD_OF_A_FACTOR**n_factors
    factors = [name for name in design if name.partition("[")[0] in effects.groups and "]:" not in name]
    hierarchy = build_hierarchy(
        full.declared_priors, design.to_numpy().T, widths=widths, groups=design[factors].to_numpy().T
    )
    reported = np.zeros(hierarchy.width.shape, bool)
    reported[tuple(np.transpose(effect_positions))] = True

    sampler = Sampler(full.constant, encode(trials, restart, full.constant, by_session=False), seed, n_jobs)
    learners = np.arange(len(people))
    prior = learn_prior(sampler, full.constant, learners)

    def tests(hyper: np.ndarray) -> pd.DataFrame:
        parts = []
        for name, term in tested:
            blocks, columns = zip(*(position(name, contrast) for contrast in term.contrasts), strict=True)
            parts.append(_rows(hyper[:, :, blocks, columns], term).assign(parameter=name, term=term.name))
        return pd.concat(parts, ignore_index=True).assign(p_corrected=_corrected)

    given = (full, people, hierarchy, sampler, learners[None], prior, seed, max_iterations)
    chains = sample_hierarchy(*given, reported=reported, is_close=lambda hyper: _is_close(tests(hyper)))
    table = tests(chains.hyper).assign(model=model.name, n=len(people), converged=chains.converged)
    leading = ["model", "parameter", "term", "levels", "estimate", "sd", "lower", "upper", "p", "p_corrected"]
    return table[[*leading, "converged", "n", "rhat", "ess_bulk", "ess_tail"]]


def with_effects(
    blind: Fit, effects: Effects, *, seed: int, n_jobs: int | None, max_iterations: int | None
) -> Fit:
    """A blind fit with the table of its effects, if any term is for one of its parameters."""
    restart = blind.sequences.restart
    tested = tested_terms(blind.model, effects, blind.trials, restart) if effects else []
    if not tested:
        return blind
    with threadpool_limits(1):
        table = fit_effects(blind.model, blind.trials, effects, tested, restart, seed, n_jobs, max_iterations)
    return replace(blind, effects=table)


def participant_scores(fit: Fit, effects: Effects, parameter: str, term: Term) -> pd.DataFrame:
    """The participants behind an effect: their blind estimate, on the transformed scale, in each cell of the term.

    If the term has a number that varies within participants, the ``score`` is the change per SD of it.
    """
    variables = [effects.variables[name] for name in term.variables]
    own = fit.trials[LEARNER].merge(fit.estimates("transformed"), how="left").set_axis(fit.trials.index)
    score = own[parameter]
    for slope in fit.model.slopes:
        names = {part.rpartition("[")[0] for part in slope.column.split(":")}
        if slope.parameter == parameter and names <= set(term.variables):
            score = score + own[slope.name] * fit.trials[slope.column]
    cells = {"subject": fit.trials["subject"]}
    for variable in variables:
        if variable.is_within and not variable.levels:
            score = score * variable.coded.iloc[:, 0]
        else:
            cells[variable.name] = variable.values
    table = pd.DataFrame(cells).assign(score=score)
    table = table[table["subject"].isin(effects.between.index)]
    return table.groupby(list(cells), as_index=False).mean()
