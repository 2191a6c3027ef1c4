"""Trial-wise quantities of a model, averaged over parameter draws."""

import numpy as np
import pandas as pd

from gng_neuro.models.compiling import compiled
from gng_neuro.models.declaration import Model
from gng_neuro.models.kernel import TRACED, traced_names
from gng_neuro.models.lanes import LANES, STRIDE, call_kernel
from gng_neuro.models.program import Program, build_program, start_trace
from gng_neuro.models.sequences import ACTION, GO, LEARNS, UNKNOWN, Sequences
from gng_neuro.models.threads import in_threads


def regressor_meanings(model: Model) -> dict[str, str]:
    """Name and meaning of each of a model's regressors, cue-time ones first."""
    rule = model.rule
    chosen = {"q_chosen": "Instrumental value of the action taken."} if _has_action_values(model) else {}
    choice = {"p_go": "Probability of Go.", "expected_accuracy": "Probability of the correct action."}
    return {**rule.at_cue, **chosen, **choice, **rule.at_outcome}


def _has_action_values(model: Model) -> bool:
    return {"q_go", "q_nogo"} <= set(model.rule.at_cue) and "q_chosen" not in model.rule.at_cue


@compiled
def _moments(
    program: Program, trials: np.ndarray, n_cues: int, draws: np.ndarray, result: np.ndarray
) -> None:
    """Add the mean (result[0]) and the variance (result[1]) over draws of each traced quantity."""
    trace = np.zeros((program.n_traced, STRIDE))  # of one trial, so that it stays in the fastest cache
    origin = np.empty((len(trials), program.n_traced))
    n_draws = draws.shape[1]
    for first in range(0, n_draws, LANES):
        n_lanes = min(LANES, n_draws - first)
        work = start_trace(program, n_cues, draws[:, first : first + n_lanes].copy())
        for trial in range(len(trials)):
            call_kernel(program.address, work, trials[trial : trial + 1], n_cues, n_lanes, trace)
            for name in range(program.n_traced):
                values = trace[name]
                if first == 0:  # summing differences keeps a constant exact, and its variance 0
                    origin[trial, name] = values[0]
                centre, total, squares = origin[trial, name], 0.0, 0.0
                for lane in range(n_lanes):
                    total += values[lane] - centre
                    squares += (values[lane] - centre) ** 2
                result[0, trial, name] += total / n_draws
                result[1, trial, name] += squares / n_draws
    for trial in range(len(trials)):
        for name in range(program.n_traced):
            result[1, trial, name] = max(result[1, trial, name] - result[0, trial, name] ** 2, 0.0)
            result[0, trial, name] += origin[trial, name]


def regressors(
    model: Model,
    trials: pd.DataFrame,
    sequences: Sequences,
    draws: np.ndarray,
    *,
    sd: bool = False,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Mean of each regressor over natural-scale `draws`, shape (learners, parameters, draws).

    The rows match `trials`. With `sd`, each regressor's SD over draws follows as ``<name>_sd``.
    """
    program = build_program(model, natural=True, traced=True)

    def one(learner: int) -> np.ndarray:
        result = np.zeros((2, len(sequences[learner]), program.n_traced))
        _moments(program, sequences[learner], sequences.n_cues[learner], draws[learner].astype(float), result)
        return result

    in_table_order = np.argsort(sequences.rows)
    mean, variance = np.concatenate(in_threads(one, range(len(sequences)), n_jobs), axis=1)[:, in_table_order]
    action, learns = sequences.matrix[in_table_order][:, [ACTION, LEARNS]].T
    correct = trials["correct_action"]

    def complete(values: np.ndarray, p_nogo: np.ndarray) -> pd.DataFrame:
        table = pd.DataFrame(values, trials.index, traced_names(model.rule))
        table.loc[learns == 0, list(model.rule.at_outcome)] = np.nan
        table["expected_accuracy"] = table["p_go"].where(correct == "go", p_nogo).where(correct.notna())
        if _has_action_values(model):
            table["q_chosen"] = table["q_go"].where(action == GO, table["q_nogo"]).where(action != UNKNOWN)
        return table[list(regressor_meanings(model))]

    p_go = TRACED.index("p_go")
    means = complete(mean, 1 - mean[:, p_go])
    if not sd:
        return means
    return pd.concat(
        [means, complete(np.sqrt(variance), np.sqrt(variance[:, p_go])).add_suffix("_sd")], axis=1
    )
