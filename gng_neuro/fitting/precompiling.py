"""The first fit on a computer, compiled on two cores.

Numba compiles one function at a time. A second process therefore compiles the importance sampler, which takes the
longest, and leaves it in the disk cache, while this one compiles the rest. Nothing depends on its success.
"""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd

from gng_neuro.fitting.methods.averaging import pooled_chain
from gng_neuro.fitting.methods.em import MIN_PARTICIPANTS, blind_hierarchy, learn_prior
from gng_neuro.fitting.methods.hierarchy import starting_hyper
from gng_neuro.fitting.methods.importance import Sampler, sample_learner
from gng_neuro.fitting.methods.sampling import sample_hierarchy
from gng_neuro.models.catalog import get_model, is_known
from gng_neuro.models.checks import check_rule, rule_outputs
from gng_neuro.models.declaration import Model
from gng_neuro.models.engine.caching import awaits_caching
from gng_neuro.models.engine.program import build_program
from gng_neuro.models.engine.threads import thread_count
from gng_neuro.models.sequences import Sequences, encode
from gng_neuro.trials.schema import LABELS, NO_LABEL

_HIERARCHY = "--hierarchy"
_RUGGED_MODEL = "adaptive-bayesian"


def _made_up_learners() -> Sequences:
    """Just enough trials to call everything with the types that it will get."""
    trials = pd.DataFrame({"subject": list(map(str, range(MIN_PARTICIPANTS))), "trial": 1, "cue": "a"})
    trials = trials.assign(**dict.fromkeys(LABELS[1:], NO_LABEL), valence="win", action="go", outcome=1.0)
    return encode(trials, model=get_model(_RUGGED_MODEL))


def _compile_there(names: Sequence[str], with_hierarchy: bool) -> None:
    """In the second process: the sampler, and then, while the first one fits, what it will need later."""
    sequences = _made_up_learners()
    learners = np.arange(len(sequences))
    model = get_model("fixed-bayesian")
    sampler = Sampler(model, sequences, 0, 1)
    prior = learn_prior(sampler, model, learners, max_iterations=1)
    print(flush=True)
    if with_hierarchy:
        hierarchy = blind_hierarchy(model, len(learners))
        sample_hierarchy(model, sequences, hierarchy, sampler, learners[None], prior, 0, 1)
    for other in map(get_model, names):
        build_program(other, traced=True)
        build_program(other, single_precision=True)
    if _RUGGED_MODEL in names:
        rugged = get_model(_RUGGED_MODEL)
        Sampler(rugged, sequences, 0, 1).scout(learners[:1], *rugged.declared_priors.T.copy())


def _compile_here(model: Model) -> None:
    """What a fit needs beside the sampler. The calls do not depend on the model, and its kernels are needed anyway."""
    sequences = _made_up_learners()
    model = model.constant if model.rule.observes == "action" and not model.rule.inputs else get_model("rl")
    check_rule(model, sequences)
    mean, sd = model.declared_priors.T
    rule_outputs(model, sequences, model.to_natural(np.tile(mean, (len(sequences), 1))))
    hierarchy = blind_hierarchy(model, len(sequences))
    pool = np.zeros((2, 1, len(mean) + 1, len(sequences)), np.float32)
    pooled_chain(hierarchy, pool, starting_hyper(hierarchy, mean, sd), 1, 1, np.random.default_rng(0))


@contextmanager
def compiling_ahead(
    models: Sequence[Model], method: str, has_effects: bool, n_jobs: int | None
) -> Iterator[None]:
    """Share out the compiling that fits of these models need, unless it has been done."""
    if method == "ml" or thread_count(n_jobs) < 2 or not awaits_caching(sample_learner):
        yield
        return
    names = [model.name for model in models[1:] if is_known(model.name)]
    options = [_HIERARCHY] if has_effects or method == "mcmc" else []
    command = [sys.executable, "-P", "-m", __name__, *options, *names]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as other:
        try:
            _compile_here(models[0])
            assert other.stdout is not None
            other.stdout.readline()
            yield
        finally:
            other.kill()


if __name__ == "__main__":
    _compile_there(
        [name for name in sys.argv[1:] if name != _HIERARCHY and is_known(name)], _HIERARCHY in sys.argv
    )
