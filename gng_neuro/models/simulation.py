"""Free-running simulation of a model on a design or on a study's own cue sequences."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gng_neuro import viz
from gng_neuro.errors import InputError, check_choice, listing
from gng_neuro.models.catalog import get_model, suited
from gng_neuro.models.declaration import Model
from gng_neuro.models.engine.program import Program, build_program
from gng_neuro.models.engine.tracing import trace
from gng_neuro.models.observed import SIMULATED
from gng_neuro.models.sequences import (
    ACTION,
    BETTER_GO,
    BETTER_NOGO,
    LEARNS,
    Restart,
    Sequences,
    encode,
)
from gng_neuro.options import check_seed
from gng_neuro.reading.frames import as_trials
from gng_neuro.trials.designs import Design, get_design, schedule
from gng_neuro.trials.schema import GO_KEYS, LEARNER, NO_LABEL, READ_COLUMNS, accuracy, with_derived
from gng_neuro.trials.summary import learning_curves

_DEFAULT_PARTICIPANTS = 30
#: Per parameter, one value for everyone or one per learner; or a table with a row per learner.
type ParameterValues = Mapping[str, float | np.ndarray] | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Simulation:
    """Simulated `trials`, and the true `parameters` with one row per learner."""

    trials: pd.DataFrame
    parameters: pd.DataFrame

    def __repr__(self) -> str:
        return f"<Simulation: {len(self.parameters)} learners, {len(self.trials)} trials>"

    def plot(self, ax: Any = None) -> Any:
        """Draw the learning curves, and return the figure."""
        return viz.plot_learning_curves(learning_curves(self.trials), ax)


def parameter_matrix(model: Model, values: ParameterValues, learners: pd.DataFrame) -> np.ndarray:
    """Check natural-scale values and arrange them as (learners, parameters). Tables join by label."""
    if isinstance(values, pd.DataFrame) and "subject" in values:
        keys = [name for name in LEARNER if name in values]
        labelled = values.assign(**{key: values[key].fillna(NO_LABEL).astype(str) for key in keys})
        if labelled.duplicated(keys).any():
            raise InputError("The parameter table repeats a participant. Give one row per learner.")
        values = learners[keys].merge(labelled, how="left", on=keys)
    if missing := [name for name in model.parameter_names if name not in values]:
        raise InputError(f"The model '{model.name}' needs a value for {listing(missing)}.")
    matrix = np.empty((len(learners), len(model.parameters)))
    for index, parameter in enumerate(model.parameters):
        given = pd.to_numeric(np.ravel(values[parameter.name]), errors="coerce")
        if len(given) not in (1, len(learners)):
            raise InputError(f"'{parameter.name}' has {len(given)} values. Give 1 or {len(learners)}.")
        matrix[:, index] = given
        low, high = parameter.range
        usable = np.isfinite(matrix[:, index]) & (matrix[:, index] >= low) & (matrix[:, index] <= high)
        if not usable.all():
            raise InputError(
                f"'{parameter.name}' is not a number within {low} to {high} for "
                f"{listing(learners['subject'][~usable])}. Give values on the natural scale."
            )
    return matrix


def chances_of_better_outcome(trials: pd.DataFrame, contingency: float | None = None) -> np.ndarray:
    """Chance of the better outcome after Go and after NoGo, shape (trials, 2).

    Without a `contingency`, it is the observed rate after correct and after wrong actions. A cue with no
    correct action gets the rate observed for it after each action.
    """
    better = trials["outcome"] + (trials["valence"] == "avoid") if "outcome" in trials else None
    if contingency is None:
        assert better is not None
        rates = better.groupby(accuracy(trials)).mean()
        after_correct = rates.get(1.0, 1 - rates.get(0.0, 0.5))
        after_error = rates.get(0.0, 1 - after_correct)
    else:
        after_correct = contingency
        after_error = 1 - contingency
    chances = np.column_stack(
        [
            np.where(trials["correct_action"] == action, after_correct, after_error)
            for action in ("go", "nogo")
        ]
    )
    neutral = trials["correct_action"].isna().to_numpy()
    if better is not None and neutral.any():
        cue = [trials[name] for name in [*LEARNER, "cue"]]
        overall = better.groupby(cue).transform("mean").fillna(0.5)
        for column, action in enumerate(("go", "nogo")):
            rate = better.where(trials["action"] == action).groupby(cue).transform("mean").fillna(overall)
            chances[neutral, column] = rate[neutral]
    return chances


def as_seen_by(model: Model, trials: pd.DataFrame) -> pd.DataFrame:
    """The trials without their Go keys, unless the model tells keys apart. Any Go is then as good as another."""
    return trials if model.rule.observes == "response" else trials.drop(columns=GO_KEYS, errors="ignore")


class Play(NamedTuple):
    """What agents did, each with shape (trials, agents). `response` is 0 for NoGo, or the number of a Go key."""

    response: np.ndarray
    outcome: np.ndarray
    response_time: np.ndarray


def play(
    model: Model,
    program: Program,
    sequences: Sequences,
    learner: int,
    chances: np.ndarray,
    values: np.ndarray,
    rng: np.random.Generator,
) -> Play:
    """Let each column of `values` play one learner's cues."""
    matrix = sequences[learner].copy()
    matrix[:, ACTION] = SIMULATED
    matrix[:, LEARNS] = 1
    matrix[:, [BETTER_GO, BETTER_NOGO]] = chances[sequences.positions(learner)]
    timed = model.rule.observes == "response_time"
    names = ["response", "outcome", *(["response_time"] if timed else [])]
    response, outcome, *times = trace(model, program, matrix, sequences.n_cues[learner], values, names, rng)
    return Play(response, outcome, np.where(response > 0, times[0] if timed else np.nan, np.nan))


def _played(model: Model, trials: pd.DataFrame, keys: tuple[str, ...], found: Play) -> pd.DataFrame:
    """The trials with one agent's behaviour."""
    trials = trials.assign(action=np.where(found.response, "go", "nogo"), outcome=found.outcome)
    if keys:
        trials["response"] = pd.array([None, *keys], "str").take(found.response.astype(int))
    if model.rule.observes == "response_time":
        trials["response_time"] = found.response_time
    return trials


def _players(
    design: Design, n_participants: int | None, parameters: ParameterValues | None, rng: np.random.Generator
) -> pd.DataFrame:
    """A schedule for each set of parameters, under the labels that a table gives them."""
    if isinstance(parameters, pd.DataFrame) and "subject" in parameters:
        if n_participants not in (None, len(parameters)):
            raise InputError(
                f"There are parameters for {len(parameters)} learners, but {n_participants} participants were asked "
                "for. Leave out the number, or select their rows."
            )
        trials = schedule(design, len(parameters), rng)
        labels = parameters.filter(LEARNER).fillna(NO_LABEL).astype("str")
        return trials.assign(**{key: labels[key].repeat(len(trials) // len(labels)).array for key in labels})
    if n_participants is None:
        longest = (
            0 if parameters is None else max((np.size(parameters[name]) for name in parameters), default=0)
        )
        n_participants = longest if longest > 1 else _DEFAULT_PARTICIPANTS
    return schedule(design, n_participants, rng)


def simulate(
    model: str | Model,
    design: str | Design | pd.DataFrame = "guitartmasip2012",
    *,
    n_participants: int | None = None,
    parameters: ParameterValues | None = None,
    restart: Restart = "session",
    seed: int = 0,
) -> Simulation:
    """Simulate a study.

    Parameters
    ----------
    model
        A model or its name.
    design
        A design or its name, or a trial table whose participants, cue orders and outcome rates are reused.
    n_participants
        How many play a design: by default as many as have `parameters`, or else 30.
    parameters
        True values on the natural scale: a number or one per learner for each name, or a table with
        ``subject``. Parameters not given are drawn from their declared priors.
    restart
        Where learning starts afresh.
    seed
        Fixes the result.

    Returns
    -------
    Simulation
        The trials and the true parameters.

    Examples
    --------
    >>> simulate("rl", "moutoussis2018", n_participants=10, parameters={"lapse": 0.05})
    <Simulation: 10 learners, 1440 trials>
    """
    check_seed(seed)
    model = get_model(model)
    rng = np.random.default_rng(seed)
    kept = list(dict.fromkeys([*READ_COLUMNS, "block", restart, *model.inputs]))
    if isinstance(design, pd.DataFrame):
        trials = as_seen_by(model, as_trials(design))
        chances = chances_of_better_outcome(trials)
        # Signals and behaviour belong to the real choices, so only a model's inputs carry over.
        dropped = {"action", "response", "response_time"} - set(model.inputs)
        trials = trials[[name for name in kept if name in trials and name not in dropped]]
    else:
        design = get_design(design)
        trials = as_seen_by(model, _players(design, n_participants, parameters, rng))
        chances = chances_of_better_outcome(trials, design.contingency)
        if model.rule.observes == "response_time":
            trials["deadline"] = design.deadline
    sequences = encode(trials, restart, model)
    drawn = {
        p.name: p.to_natural(rng.normal(*p.prior, len(sequences))) for p in suited(model, trials).parameters
    }
    if not isinstance(parameters, pd.DataFrame):
        for name in parameters or {}:
            check_choice(f"parameter of '{model.name}' called", name, drawn)
        parameters = {**drawn, **(parameters or {})}
    values = parameter_matrix(model, parameters, sequences.learners)

    program = build_program(model, natural=True, traced=True)
    found = np.empty((len(Play._fields), len(trials), 1))
    for learner in range(len(sequences)):
        agent = values[learner, :, None]
        found[:, sequences.positions(learner)] = play(model, program, sequences, learner, chances, agent, rng)
    trials = _played(model, trials, sequences.keys, Play(*found[:, :, 0]))
    trials = trials[[name for name in kept if name in trials]]
    return Simulation(
        with_derived(trials), sequences.learners.join(pd.DataFrame(values, columns=model.parameter_names))
    )
