"""A model as plain arrays, and the compiled calls that run it on many parameter vectors."""

from typing import NamedTuple

import numpy as np

from gng_neuro.models.compiling import compiled, subroutine
from gng_neuro.models.declaration import TRANSFORMS, Model
from gng_neuro.models.kernel import PARAMETER_ROW, RESULT_ROW, first_cue_row, kernel, traced_names
from gng_neuro.models.lanes import LANES, STRIDE, call_kernel
from gng_neuro.models.vector_math import exp, sigmoid

_IDENTITY, _LOG, _LOGIT = (list(TRANSFORMS).index(name) for name in ("identity", "log", "logit"))


class Program(NamedTuple):
    """All that compiled code needs of a model. It is valid only in the process that made it."""

    address: int
    transforms: np.ndarray  # (free parameters,)
    powers: np.ndarray  # (rule parameters, free parameters): how often each is a factor
    constants: np.ndarray  # (rule parameters,)
    cue_row: int
    n_per_cue: int
    n_traced: int
    single_precision: bool


def build_program(
    model: Model, *, natural: bool = False, traced: bool = False, rough: bool = False
) -> Program:
    """Compile a model that takes transformed parameters, or natural ones.

    A `rough` one uses single precision where the rule allows. Its log-likelihoods err by about 1e-4.
    """
    rule = model.rule
    single = rough and rule.single_precision
    factors = [model.factors(name) for name in rule.parameters]
    transforms = [_IDENTITY if natural else list(TRANSFORMS).index(p.transform) for p in model.parameters]
    return Program(
        kernel(rule, traced, single).address,
        np.array(transforms),
        np.array([[tie.count(name) for name in model.parameter_names] for tie in factors]),
        np.array([np.prod([part for part in tie if not isinstance(part, str)]) for tie in factors], float),
        first_cue_row(rule),
        len(rule.per_cue),
        len(traced_names(rule)),
        single,
    )


@subroutine
def _workspace(program: Program, n_cues: int, real: type[np.floating]) -> np.ndarray:
    """Scratch memory for one thread, aligned to a cache line."""
    n_rows = program.cue_row + n_cues * program.n_per_cue
    memory = np.empty(n_rows * STRIDE + 16, real)
    skip = -np.int64(memory.ctypes.data) % 64 // memory.itemsize
    return memory[skip : skip + n_rows * STRIDE].reshape(n_rows, STRIDE)


@subroutine
def _set_parameters(program: Program, values: np.ndarray, first: int, n_lanes: int, work: np.ndarray) -> None:
    """Fill the workspace from columns `first` onwards of `values`, shape (parameters, vectors)."""
    natural = work[RESULT_ROW]
    for row in range(len(program.constants)):
        work[PARAMETER_ROW + row, :n_lanes] = program.constants[row]
    for k in range(len(values)):
        given, kind = values[k, first:], program.transforms[k]
        if kind == _IDENTITY:
            for lane in range(n_lanes):
                natural[lane] = given[lane]
        elif kind == _LOG:
            for lane in range(n_lanes):
                natural[lane] = exp(min(given[lane], 50.0))  # products of parameters stay finite
        else:
            scale, shift = (1.0, 0.0) if kind == _LOGIT else (2.0, -1.0)
            for lane in range(n_lanes):
                natural[lane] = scale * sigmoid(given[lane]) + shift
        for row in range(len(program.constants)):
            target = work[PARAMETER_ROW + row]
            for _ in range(program.powers[row, k]):
                for lane in range(n_lanes):
                    target[lane] *= natural[lane]


@subroutine
def _in_lanes(
    program: Program, trials: np.ndarray, n_cues: int, values: np.ndarray, work: np.ndarray
) -> np.ndarray:
    result = np.empty(values.shape[1])
    for first in range(0, len(result), LANES):
        n_lanes = min(LANES, len(result) - first)
        _set_parameters(program, values, first, n_lanes, work)
        call_kernel(program.address, work, trials, n_cues, n_lanes, work)
        for lane in range(n_lanes):
            result[first + lane] = work[RESULT_ROW, lane]
    return result


@compiled
def log_likelihoods(program: Program, trials: np.ndarray, n_cues: int, values: np.ndarray) -> np.ndarray:
    """One learner's log-likelihood at each column of `values`, shape (parameters, vectors)."""
    if program.single_precision:
        return _in_lanes(program, trials, n_cues, values, _workspace(program, n_cues, np.float32))
    return _in_lanes(program, trials, n_cues, values, _workspace(program, n_cues, np.float64))


@subroutine
def start_trace(program: Program, n_cues: int, values: np.ndarray) -> np.ndarray:
    """The workspace for up to LANES columns of `values`. It carries their state from one kernel call to the next."""
    work = _workspace(program, n_cues, np.float64)
    _set_parameters(program, values, 0, values.shape[1], work)
    return work


@compiled
def run_trace(
    program: Program, trials: np.ndarray, n_cues: int, values: np.ndarray, trace: np.ndarray
) -> None:
    """Fill `trace`, shape (trials, traced names, STRIDE), for up to LANES columns of `values`."""
    call_kernel(program.address, start_trace(program, n_cues, values), trials, n_cues, values.shape[1], trace)
