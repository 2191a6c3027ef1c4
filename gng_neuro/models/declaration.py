"""What a model is made of: an update rule, and parameters that feed it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
from scipy.special import expit, logit

from gng_neuro.errors import InputError, check_choice, listing

Transform = Literal["identity", "log", "logit", "signed-logit"]
Observed = Literal["action", "response", "response_time"]
MAX_KEYS = 5


class Scale(NamedTuple):
    """How a parameter's `range` maps to the real line: by a logarithm if it has one end, and a logit if two.

    `curvature` spaces the search of ``ml``: finer near the low bound if positive, and near both if negative.
    With 0, it follows the ratio of the bounds.
    """

    to_natural: Callable[[Any], Any]
    to_transformed: Callable[[Any], Any]
    range: tuple[float, float]
    curvature: float


TRANSFORMS = {
    "identity": Scale(np.asarray, np.asarray, (-np.inf, np.inf), 1e-3),
    "log": Scale(np.exp, np.log, (0.0, np.inf), 0.0),
    "logit": Scale(expit, logit, (0.0, 1.0), 3.0),
    "signed-logit": Scale(lambda x: np.tanh(x / 2), lambda x: 2 * np.arctanh(x), (-1.0, 1.0), -9.0),
}
_SLOPE_BOUNDS = (-5.0, 5.0)
_SLOPE_PRIOR_SHARE = 0.5  # of the SD of its parameter's prior
#: What a rule's parameter is tied to: a number, a free parameter, or the product of several of these.
Tie = float | str | tuple[float | str, ...]


@dataclass(frozen=True)
class Parameter:
    """A free parameter.

    Attributes
    ----------
    name, meaning
        Its column name, and a phrase for sidecars and docs.
    transform
        The scale on which its group prior is Gaussian. ``signed-logit`` maps -1..1 to the real line.
    bounds
        Limits under maximum likelihood, on the natural scale.
    prior
        Mean and SD of a weakly informative Gaussian on the transformed scale. It starts ``em``, is the
        prior for a group too small to learn one, and centres the priors of ``mcmc``.
    without_losses
        The declaration that replaces this one in a task without losses.
    """

    name: str
    transform: Transform
    bounds: tuple[float, float]
    prior: tuple[float, float] = (0.0, 1.5)
    meaning: str = ""
    without_losses: Parameter | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_choice("transform", self.transform, TRANSFORMS)
        low, high = self.range
        if not (low <= self.bounds[0] < self.bounds[1] <= high and np.isfinite(self.bounds).all()):
            raise InputError(
                f"The bounds {self.bounds} of '{self.name}' must be finite, rise, and lie within "
                f"{low} to {high}, the range of the {self.transform} transform."
            )
        if not self.prior[1] > 0:
            raise InputError(f"The prior SD of '{self.name}' must be positive; it is {self.prior[1]}.")

    @property
    def range(self) -> tuple[float, float]:
        """The values that the parameter can take."""
        return TRANSFORMS[self.transform].range

    def to_natural(self, values: Any) -> np.ndarray:
        """Map values from the transformed scale to the natural one."""
        return TRANSFORMS[self.transform].to_natural(values)

    def to_transformed(self, values: Any) -> np.ndarray:
        """Map values from the natural scale to the transformed one."""
        return TRANSFORMS[self.transform].to_transformed(values)


@dataclass(frozen=True, eq=False)
class Rule:
    """An update rule in scalar Python. Likelihood, regressors and simulation all come from it.

    The functions get the parameters as attributes of ``p``, and the state as attributes of ``s``: the
    shared fields, and the per-cue fields of the cue on screen. They set regressors as attributes of ``out``.

    Attributes
    ----------
    parameters
        Names in ``p``. One called ``lapse`` is the share of choices made at random.
    inputs
        Numeric columns of the trial table. The present trial's values are further names in ``p``; a missing one
        counts as the participant's mean.
    per_cue, shared
        Names in ``s``. All start at 0.
    choose
        ``choose(p, s, win, out)`` returns the log-odds of Go, or what `observes` asks for.
    learn
        ``learn(p, s, win, go, outcome, out)`` updates ``s``.
    observes
        ``action``: Go or NoGo. ``response``: NoGo or one of `n_keys` Go keys; `choose` returns their softmax
        weights, NoGo's first, and ``go`` is 0 for NoGo or the key's number from 1, in alphabetical order.
        ``response_time``: Go with its time, or NoGo; `choose` returns the drift, boundary, relative start and
        non-decision time of a diffusion process with unit noise, whose upper bound is Go.
    n_keys
        The most Go keys that a rule for responses can tell apart. It also runs on tasks with fewer.
    remember
        ``remember(p, s, go)`` updates ``s`` after every known response, even if its outcome is unknown.
    start
        ``start(p, s)`` sets other starting values.
    meet
        ``meet(p, s, win)`` sets starting values that depend on the cue's valence, when it is first shown.
    derived, derive
        Further names in ``p``, which ``derive(p)`` sets from the parameters whenever those change.
    fade
        ``fade(p, s)`` updates the per-cue state of each cue that was not shown.
    at_cue, at_outcome
        Name -> meaning of the regressors that ``choose`` and ``learn`` set.
    rugged
        Whether the likelihood has many narrow peaks. Fitters then search and sample harder.
    ridges
        Pairs of parameters with such peaks where their product nears a whole number. ``ml`` searches along them.
    single_precision
        Whether 32-bit floats hold the state well. Sampling and the first part of ``ml``'s search then use them,
        and run faster if the rule has no decimal literals. Maxima, regressors and simulations use 64 bits.
    extensions
        Name of an optional parameter -> function that adds its term to the rule. `Model.variant` calls it when
        that parameter is named, so that models without the term do not pay for it.
    """

    parameters: tuple[str, ...]
    per_cue: tuple[str, ...]
    choose: Callable[..., Any]
    learn: Callable[..., None]
    shared: tuple[str, ...] = ()
    start: Callable[..., None] | None = None
    fade: Callable[..., None] | None = None
    at_cue: Mapping[str, str] = field(default_factory=dict)
    at_outcome: Mapping[str, str] = field(default_factory=dict)
    rugged: bool = False
    ridges: tuple[tuple[str, str], ...] = ()
    equations: str = ""
    single_precision: bool = False
    inputs: tuple[str, ...] = ()
    observes: Observed = "action"
    n_keys: int = 2
    remember: Callable[..., None] | None = None
    meet: Callable[..., None] | None = None
    derived: tuple[str, ...] = ()
    derive: Callable[..., None] | None = None
    extensions: Mapping[str, Callable[[Rule], Rule]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("kind of observation", self.observes, get_args(Observed))
        if not 1 <= self.n_keys <= MAX_KEYS:
            raise InputError(f"A rule can tell 1 to {MAX_KEYS} Go keys apart, but n_keys is {self.n_keys}.")


class Slope(NamedTuple):
    """On each trial, a free parameter moves on its transformed scale by a slope times a column's value."""

    parameter: str
    column: str

    @property
    def name(self) -> str:
        """The name of the slope, which is itself a free parameter."""
        return f"{self.parameter}~{self.column}"


@dataclass(frozen=True, eq=False)
class Model:
    """An update rule with its free parameters.

    Attributes
    ----------
    ties
        The value of each of the rule's parameters that is not a free parameter of the same name: a number,
        the name of a free parameter, or a tuple of these to be multiplied.
    slopes
        Of the parameters that vary by trial, as `varying` adds them. They are the last of `parameters`.
    question
        What a study can ask with the model.
    caveat
        What a report that rests on the model must say.
    """

    name: str
    rule: Rule
    parameters: tuple[Parameter, ...]
    ties: Mapping[str, Tie] = field(default_factory=dict)
    description: str = ""
    citation: str = ""
    slopes: tuple[Slope, ...] = ()
    question: str = ""
    caveat: str = ""

    def __post_init__(self) -> None:
        names = self.parameter_names
        if not self.name.replace("-", "").replace("_", "").isalnum():
            raise InputError(f"The model name '{self.name}' names files: use letters, digits, - and _.")
        if len(set(names)) < len(names) or not names:
            raise InputError(f"The model '{self.name}' needs distinct parameters; it has: {listing(names)}.")
        for name in self.ties:
            check_choice("parameter of the rule called", name, self.rule.parameters)
        used = {part for name in self.rule.parameters for part in self.factors(name) if isinstance(part, str)}
        if missing := sorted(used - set(names)):
            raise InputError(f"The model '{self.name}' lacks {listing(missing)}. Add it, or tie it.")
        if idle := sorted(set(names) - used - {slope.name for slope in self.slopes}):
            raise InputError(f"In the model '{self.name}', nothing uses {listing(idle)}. Remove it.")

    def __repr__(self) -> str:
        return f"<Model {self.name}: {', '.join(self.parameter_names)}>"

    @property
    def parameter_names(self) -> list[str]:
        """Names of the free parameters."""
        return [parameter.name for parameter in self.parameters]

    @property
    def declared_priors(self) -> np.ndarray:
        """Mean and SD of each parameter's declared prior on the transformed scale, shape (parameters, 2)."""
        return np.array([parameter.prior for parameter in self.parameters], dtype=float)

    @property
    def inputs(self) -> list[str]:
        """The columns of the trial table that the model reads beside the task's: the rule's, then the slopes'."""
        return [*self.rule.inputs, *dict.fromkeys(slope.column for slope in self.slopes)]

    @property
    def constant(self) -> Self:
        """The model without its slopes."""
        return replace(self, parameters=self.parameters[: len(self.parameters) - len(self.slopes)], slopes=())

    def varying(self, *slopes: tuple[str, str]) -> Self:
        """Let parameters vary by trial. Each (parameter, numeric column) adds a free slope, with a prior mean of 0.

        Examples
        --------
        >>> from gng_neuro import get_model
        >>> get_model("rw").varying(("lapse", "load"))
        <Model rw: sensitivity, learning_rate, lapse, lapse~load>
        """
        known = {parameter.name: parameter for parameter in self.constant.parameters}
        new = [Slope(*slope) for slope in slopes]
        added = []
        for slope in new:
            check_choice(f"parameter of '{self.name}' called", slope.parameter, known)
            sd = known[slope.parameter].prior[1] * _SLOPE_PRIOR_SHARE
            meaning = f"Change in the transformed {slope.parameter} per unit of {slope.column}"
            added.append(Parameter(slope.name, "identity", _SLOPE_BOUNDS, (0.0, sd), meaning))
        return replace(self, parameters=(*self.parameters, *added), slopes=(*self.slopes, *new))

    def factors(self, rule_parameter: str) -> tuple[float | str, ...]:
        """The numbers and free parameters whose product is one of the rule's parameters."""
        tie = self.ties.get(rule_parameter, rule_parameter)
        return tie if isinstance(tie, tuple) else (tie,)

    def to_natural(self, values: np.ndarray) -> np.ndarray:
        """Map an array whose second axis runs over the parameters to the natural scale."""
        return np.stack([item.to_natural(values[:, k]) for k, item in enumerate(self.parameters)], axis=1)

    def variant(
        self, name: str, *add: Parameter, description: str = "", question: str = "", **ties: Tie
    ) -> Model:
        """Derive a model: add or replace parameters, and tie or fix its own or those of the rule.

        Parameters that nothing uses any more are dropped.

        Examples
        --------
        >>> from gng_neuro import get_model
        >>> get_model("rl").variant("rl-no-lapse", lapse=0.0)
        <Model rl-no-lapse: sensitivity, learning_rate, pavlovian_bias, go_bias>
        """
        added = {parameter.name: parameter for parameter in add}
        rule = self.rule
        for key, extend in self.rule.extensions.items():
            if key in (*added, *ties) and key not in rule.parameters:
                rule = extend(rule)
        for key in ties:
            check_choice("parameter", key, dict.fromkeys([*self.parameter_names, *rule.parameters]))

        def parts(tie: Tie) -> tuple[float | str, ...]:
            return tie if isinstance(tie, tuple) else (tie,)

        merged: dict[str, Tie] = {}
        for key in rule.parameters:
            before = (key,) if key in added or key in ties else self.factors(key)
            merged[key] = tuple(new for old in before for new in parts(ties.get(str(old), old)))
        used = [part for tie in merged.values() for part in parts(tie)]
        known = {parameter.name: parameter for parameter in self.parameters} | added
        kept = [known[key] for key in dict.fromkeys([*used, *added]) if isinstance(key, str) and key in known]
        return Model(name, rule, tuple(kept), merged, description, self.citation, question=question)
