"""Timing, memory and targets, for every benchmark."""

import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil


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


def command(*arguments):
    """Seconds that a command takes, and the peak memory in MB of its main process and of any worker."""
    start, peaks = time.perf_counter(), {}
    process = subprocess.Popen(
        [Path(sys.executable).with_name("gng-neuro"), *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
                peaks[each.pid] = max(peaks.get(each.pid, 0), each.memory_info().rss / 1e6)
        time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - start, peaks.pop(process.pid), max(peaks.values(), default=0)


def check(what, value, *, at_least=None, at_most=None):
    """Print a measurement beside its target."""
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    target = f"at least {at_least}" if at_most is None else f"at most {at_most}"
    print(f"{what}: {value:.4g} (target: {target}){'' if met else '  MISSED'}", flush=True)
