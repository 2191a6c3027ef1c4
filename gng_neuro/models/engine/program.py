"""A model as plain arrays, and the compiled calls that run it on many parameter vectors."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from gng_neuro.models.declaration import Model
from gng_neuro.models.engine.compiling import compiled, inlined, subroutine
from gng_neuro.models.engine.kernel import first_cue_row, kernel, traced_names
from gng_neuro.models.engine.lanes import LANES, STRIDE, call_kernel
from gng_neuro.models.engine.linking import address_of, call_by_address
from gng_neuro.models.engine.rows import PARAMETER_ROW, RESULT_ROW
from gng_neuro.models.engine.vector_math import LOG2_E, as_wide_as, at_least, at_most, log, power_of_two
from gng_neuro.models.sequences import N_COLUMNS, SETTING

#: Transformed values are held within these powers of two, so that products of several parameters stay finite.
_MIN_POWER, _MAX_POWER = -120.0, 60.0
_TINY = 1e-30  # keeps the logarithm of a value at the end of its range finite


class Program(NamedTuple):
    """All that compiled code needs of a model. It is valid only in the process that made it."""

    address: int  # of the rule's kernel
    scorer: int  # address of `_score`; 0 in a traced program
    natural: bool  # whether the values that are passed in are on the natural scale
    ranges: np.ndarray  # (free parameters but slopes, 2)
    powers: np.ndarray  # (rule parameters, those free parameters): how often each is a factor
    constants: np.ndarray  # (rule parameters,)
    slopes: np.ndarray  # (slopes, 2): the free parameter that each moves, and its column of the trials
    varying: int  # bit k is set if a slope moves the rule's parameter k
    cue_row: int
    n_per_cue: int
    n_traced: int
    single_precision: bool


def _fits_in_32_bits(model: Model) -> bool:
    """Without a lapse, the density of a very fast press is too small for them."""
    rule = model.rule
    has_lapse = "lapse" in rule.parameters and 0 not in model.factors("lapse")
    return rule.single_precision and (has_lapse or rule.observes != "response_time")


def build_program(
    model: Model, *, natural: bool = False, traced: bool = False, single_precision: bool = False
) -> Program:
    """Compile a model that takes transformed parameters, or natural ones.

    `single_precision` applies where the rule allows it. Log-likelihoods err by about 1e-4.
    """
    rule = model.rule
    single = single_precision and _fits_in_32_bits(model)
    factors = [model.factors(name) for name in rule.parameters]
    names = model.constant.parameter_names
    columns = model.inputs[len(rule.inputs) :]
    first_column = N_COLUMNS + len(rule.inputs)
    slopes = [
        (names.index(slope.parameter), first_column + columns.index(slope.column)) for slope in model.slopes
    ]
    moved = {slope.parameter for slope in model.slopes}
    program = Program(
        kernel(rule, traced, single).address,
        0,
        natural,
        np.array([parameter.range for parameter in model.constant.parameters], float),
        np.array([[tie.count(name) for name in names] for tie in factors]),
        np.array([np.prod([part for part in tie if not isinstance(part, str)]) for tie in factors], float),
        np.array(slopes, int).reshape(-1, 2),
        sum(1 << k for k, tie in enumerate(factors) if moved.intersection(tie)),
        first_cue_row(rule),
        len(rule.per_cue),
        len(traced_names(rule)),
        single,
    )
    if traced:
        return program
    return program._replace(scorer=address_of(_score, program, np.empty((1, 1)), 1, np.empty((1, 1))))


@inlined
def _n_varying(program: Program) -> int:
    count = 0
    for row in range(len(program.constants)):
        count += program.varying >> row & 1
    return count


@inlined
def _n_settings(program: Program, trials: np.ndarray) -> int:
    count = 0
    if program.varying:
        for trial in range(len(trials)):
            count = max(count, int(trials[trial, SETTING]) + 1)
    return count


@subroutine
def workspace(program: Program, trials: np.ndarray, n_cues: int, real: type[np.floating]) -> np.ndarray:
    """Scratch memory for one thread, aligned to a cache line."""
    n_rows = program.cue_row + n_cues * program.n_per_cue + _n_settings(program, trials) * _n_varying(program)
    memory = np.empty(n_rows * STRIDE + 16, real)
    skip = -np.int64(memory.ctypes.data) % 64 // memory.itemsize
    return memory[skip : skip + n_rows * STRIDE].reshape(n_rows, STRIDE)


@inlined
def _to_natural(values: np.ndarray, low: float, high: float, n_lanes: int) -> None:
    """Map transformed values onto a range, in place and in their own precision."""
    if low == -np.inf:
        return
    like = values[0]
    for lane in range(n_lanes):
        power = at_least(values[lane] * as_wide_as(like, LOG2_E), as_wide_as(like, _MIN_POWER))
        numerator, denominator = power_of_two(at_most(power, as_wide_as(like, _MAX_POWER)))
        values[lane] = numerator / denominator
    if high < np.inf:
        for lane in range(n_lanes):
            share = values[lane] / (values[lane] + as_wide_as(like, 1.0))
            values[lane] = as_wide_as(like, high - low) * share + as_wide_as(like, low)


@inlined
def _to_transformed(value: float, low: float, high: float) -> float:
    if low == -np.inf:
        return value
    return log(max(value - low, _TINY)) - (0.0 if high == np.inf else log(max(high - value, _TINY)))


@inlined
def _multiply(work: np.ndarray, row: int, power: int, n_lanes: int) -> None:
    """Multiply a row by a power of the values that the result row holds for the moment."""
    target = work[row]
    factor = work[RESULT_ROW]
    for _ in range(power):
        for lane in range(n_lanes):
            target[lane] *= factor[lane]


@inlined
def _is_moved(program: Program, k: int) -> bool:
    moved = False
    for slope in range(len(program.slopes)):
        moved |= program.slopes[slope, 0] == k
    return moved


@subroutine
def _move_by_setting(
    program: Program,
    trials: np.ndarray,
    first_trials: np.ndarray,
    k: int,
    values: np.ndarray,
    moved: np.ndarray,
) -> None:
    """Write free parameter `k` in each setting, shape (settings, lanes), from `values` on the transformed scale."""
    n_settings, n_lanes = moved.shape
    is_first = True
    for slope in range(len(program.slopes)):
        if program.slopes[slope, 0] != k:
            continue
        column = program.slopes[slope, 1]
        slopes = values[len(program.ranges) + slope]
        for setting in range(n_settings):
            given = as_wide_as(slopes[0], trials[first_trials[setting], column])
            if is_first:
                for lane in range(n_lanes):
                    moved[setting, lane] = values[k, lane] + given * slopes[lane]
            else:
                for lane in range(n_lanes):
                    moved[setting, lane] += given * slopes[lane]
        is_first = False
    _to_natural(moved.reshape(-1), program.ranges[k, 0], program.ranges[k, 1], moved.size)


@subroutine
def _set_settings(
    program: Program, trials: np.ndarray, first_row: int, values: np.ndarray, n_lanes: int, work: np.ndarray
) -> None:
    """Write the varying parameters of each setting, from the free `values` on the transformed scale."""
    first_trials = np.empty(_n_settings(program, trials), np.int64)
    for trial in range(len(trials) - 1, -1, -1):
        first_trials[int(trials[trial, SETTING])] = trial
    product = np.empty((len(first_trials), n_lanes), work.dtype)
    factor = np.empty_like(product)
    n_varying = _n_varying(program)
    target = first_row
    for row in range(len(program.constants)):
        if not program.varying >> row & 1:
            continue
        is_first = True
        for k in range(len(program.ranges)):
            for _ in range(program.powers[row, k] if _is_moved(program, k) else 0):
                _move_by_setting(program, trials, first_trials, k, values, product if is_first else factor)
                for setting in range(0 if is_first else len(product)):
                    for lane in range(n_lanes):
                        product[setting, lane] *= factor[setting, lane]
                is_first = False
        steady = work[PARAMETER_ROW + row].copy()  # apart from the workspace, or LLVM runs its scalar loop
        for setting in range(len(product)):
            for lane in range(n_lanes):
                work[target + setting * n_varying, lane] = steady[lane] * product[setting, lane]
        target += 1


@subroutine
def set_parameters(
    program: Program,
    trials: np.ndarray,
    n_cues: int,
    values: np.ndarray,
    first: int,
    n_lanes: int,
    work: np.ndarray,
) -> None:
    """Fill the workspace from columns `first` onwards of `values`, shape (parameters, vectors)."""
    scratch = work[RESULT_ROW]
    for row in range(len(program.constants)):
        work[PARAMETER_ROW + row, :n_lanes] = program.constants[row]
    for k in range(len(program.ranges)):
        if _is_moved(program, k):
            continue
        given = values[k, first:]
        for lane in range(n_lanes):
            scratch[lane] = given[lane]
        if not program.natural:
            _to_natural(scratch, program.ranges[k, 0], program.ranges[k, 1], n_lanes)
        for row in range(len(program.constants)):
            _multiply(work, PARAMETER_ROW + row, program.powers[row, k], n_lanes)
    if program.varying:
        transformed = np.empty((len(values), n_lanes), work.dtype)
        for k in range(len(values)):
            given = values[k, first:]
            for lane in range(n_lanes):
                transformed[k, lane] = given[lane]
            if program.natural and k < len(program.ranges):
                low, high = program.ranges[k]
                for lane in range(n_lanes):
                    transformed[k, lane] = _to_transformed(given[lane], low, high)
        _set_settings(
            program, trials, program.cue_row + n_cues * program.n_per_cue, transformed, n_lanes, work
        )


@subroutine
def _in_lanes(
    program: Program, trials: np.ndarray, n_cues: int, values: np.ndarray, work: np.ndarray
) -> np.ndarray:
    result = np.empty(values.shape[1])
    for first in range(0, len(result), LANES):
        n_lanes = min(LANES, len(result) - first)
        set_parameters(program, trials, n_cues, values, first, n_lanes, work)
        call_kernel(program.address, work, trials, n_cues, n_lanes, program.varying, work)
        for lane in range(n_lanes):
            result[first + lane] = work[RESULT_ROW, lane]
    return result


@compiled
def _score(program: Program, trials: np.ndarray, n_cues: int, values: np.ndarray) -> np.ndarray:
    if program.single_precision:
        return _in_lanes(program, trials, n_cues, values, workspace(program, trials, n_cues, np.float32))
    return _in_lanes(program, trials, n_cues, values, workspace(program, trials, n_cues, np.float64))


def _scorer_call(
    typing_context: Any, address: Any, program: Any, trials: Any, n_cues: Any, values: Any
) -> Any:
    """Call `_score` by its address. Linked into each of the fitters, it would be compiled seven times."""
    matrix = types.float64[:, ::1]
    return types.float64[::1](types.int64, program, matrix, types.int64, matrix), call_by_address


_call_scorer: Any = intrinsic(_scorer_call)


@compiled
def log_likelihoods(program: Program, trials: np.ndarray, n_cues: int, values: np.ndarray) -> np.ndarray:
    """One learner's log-likelihood at each column of `values`, shape (parameters, vectors)."""
    return _call_scorer(program.scorer, program, trials, n_cues, values)
