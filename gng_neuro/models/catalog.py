"""The models that ship with the package, by name."""

import re
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from pkgutil import iter_modules

import pandas as pd

from gng_neuro.errors import InputError, check_choice
from gng_neuro.models import families
from gng_neuro.models.declaration import Model
from gng_neuro.models.families.reinforcement import signed
from gng_neuro.models.model_files import model_from_file

_FAMILIES = [import_module(f"{families.__name__}.{file.name}") for file in iter_modules(families.__path__)]
MODELS: dict[str, Model] = {model.name: model for family in _FAMILIES for model in family.MODELS}
_SHIPPED = frozenset(MODELS)
_SIGNED = "-signed"
_IN_FILE = re.compile(r"(?P<file>.+\.py)(?::(?P<name>[^:]*))?")

#: The default comparisons.
ONE_KEY_MODELS = (
    *("rl", "valenced-learning", "valenced-sensitivity", "valenced-learning-perseveration"),
    *("fixed-bayesian", "adaptive-bayesian", "adaptive-bayesian-full", "learning-bias-perseveration"),
)
TWO_KEY_MODELS = ("learning-bias", "learning-bias-perseveration")


def _check_own_name(model: Model) -> None:
    if model.name in _SHIPPED:
        raise InputError(f"'{model.name}' is one of the package's models. Give yours another name.")


def get_model(model: str | Model) -> Model:
    """Look a model up by name.

    The suffix ``-signed``, as in ``rl-signed``, lets ``pavlovian_bias`` take either sign. With
    ``my_models.py:name``, that file is run, and its model or variable of that name is taken.

    Parameters
    ----------
    model
        Its name. A `Model` is returned as it is.

    Returns
    -------
    Model
        The declaration, from which `Model.variant` derives others.

    Examples
    --------
    >>> get_model("rw")
    <Model rw: sensitivity, learning_rate, lapse>
    """
    if isinstance(model, Model):
        return model
    if in_file := _IN_FILE.fullmatch(model):
        own = model_from_file(in_file["file"], in_file["name"] or "")
        _check_own_name(own)
        return own
    if model not in MODELS and model.endswith(_SIGNED) and (base := MODELS.get(model.removesuffix(_SIGNED))):
        biases = [p for p in base.parameters if p.name.startswith("pavlovian_bias") and p.transform == "log"]
        if biases:
            description = f"{base.name} with a Pavlovian bias of either sign"
            return base.variant(model, *map(signed, biases), description=description, question=base.question)
    check_choice("model", model, MODELS)
    return MODELS[model]


def distinct_models(models: Iterable[str | Model]) -> list[Model]:
    """Each model once, in order. Results go by name, so two different models cannot share one."""
    from gng_neuro.models.engine.kernel import model_fingerprint  # spares the list of models the kernel

    found: dict[str, Model] = {}
    for model in map(get_model, models):
        first = found.setdefault(model.name, model)
        if first is not model and model_fingerprint(first) != model_fingerprint(model):
            raise InputError(f"Two different models are called '{model.name}'. Rename one.")
    return list(found.values())


def default_models(trials: pd.DataFrame) -> list[str]:
    """The models that are compared unless others are named.

    Parameters
    ----------
    trials
        A trial table.

    Returns
    -------
    list of str
        Models that tell keys apart if cues call for two Go keys, and otherwise models of Go or NoGo.

    Examples
    --------
    >>> import gng_neuro as gng
    >>> default_models(gng.simulate("learning-bias", "two-keys", n_participants=1).trials)
    ['learning-bias', 'learning-bias-perseveration']
    """
    from gng_neuro.trials.schema import has_two_keys  # spares the list of models pandas

    return list(TWO_KEY_MODELS if has_two_keys(trials) else ONE_KEY_MODELS)


def without_losses(model: Model) -> Model:
    """The model for a task in which no cue can lose. Its name, its parameters' names and its slopes are the same."""
    if not any(parameter.without_losses for parameter in model.parameters):
        return model
    parameters = [replace(one.without_losses or one, name=one.name) for one in model.parameters]
    return replace(model, parameters=tuple(parameters))


def suited(model: str | Model, trials: pd.DataFrame) -> Model:
    """The model as it is fitted to these trials. Suiting it again changes nothing."""
    model = get_model(model)
    return model if (trials["valence"] == "avoid").any() else without_losses(model)


def is_known(name: str) -> bool:
    """Whether a name is that of a shipped or registered model. No file is run to find out."""
    return name in MODELS or name.removesuffix(_SIGNED) in MODELS


def register_model(model: Model) -> None:
    """Make your own model known by its name, so that settings and saved fits can refer to it.

    Parameters
    ----------
    model
        It replaces any of your own that has the same name.
    """
    _check_own_name(model)
    MODELS[model.name] = model


def registered_models() -> list[Model]:
    """The models that users have registered in this process."""
    return [model for name, model in MODELS.items() if name not in _SHIPPED]


def describe_models(model: str | Model | None = None) -> str:
    """A list of the models, or one model's equations, parameters and regressors, as Markdown.

    Parameters
    ----------
    model
        A model or its name; by default all are listed.

    Returns
    -------
    str
        Markdown.
    """
    if model is None:
        lines = [
            f"- `{m.name}`: {m.description}. {m.question}\n  Parameters: {', '.join(m.parameter_names)}."
            for m in MODELS.values()
        ]
        return "\n".join([*lines, "", f"Add `{_SIGNED}` to a name to let `pavlovian_bias` take either sign."])
    from gng_neuro.models.regressors import regressor_meanings  # spares the list its imports

    model = get_model(model)
    parameters = [
        f"- `{p.name}`: {p.meaning}. Fitted on the {p.transform} scale, with a declared prior of "
        f"{p.prior[0]:g} ± {p.prior[1]:g}; under ml, from {p.bounds[0]:g} to {p.bounds[1]:g}."
        for p in model.parameters
    ]
    regressors = [f"- `{name}`: {meaning}" for name, meaning in regressor_meanings(model).items()]
    about = f"{model.description} ({model.citation})." if model.citation else model.description
    equations = f"```text\n{model.rule.equations}\n```"
    factors = {name: model.factors(name) for name in model.rule.parameters}
    ties = [f"`{name} = {' * '.join(map(str, tie))}`" for name, tie in factors.items() if tie != (name,)]
    return "\n\n".join(
        [
            f"{about} {model.question} {model.caveat}".strip(),
            equations,
            *([f"Tied: {', '.join(ties)}."] if ties else []),
            "Parameters:",
            "\n".join(parameters),
            "Regressors:",
            "\n".join(regressors),
        ]
    )
