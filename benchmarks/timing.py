"""Timing, memory and targets, for every benchmark."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def fastest(function, repeats=1):
    """A function's result, and its shortest time in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return result, min(times)


def _with_peak(function, arguments):
    result = function(*arguments)
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return result, int(status["VmHWM"].split()[0]) * 1024 / 1e6


def in_fresh_process(function, *arguments):
    """A module-level function's result, and the peak memory of its process in MB (Linux only)."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, arguments).result()


def check(what, value, *, at_least=None, at_most=None):
    """Print a measurement beside its target."""
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    target = f"at least {at_least}" if at_most is None else f"at most {at_most}"
    print(f"{what}: {value:.4g} (target: {target}){'' if met else '  MISSED'}", flush=True)
