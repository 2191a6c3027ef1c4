"""A second run beside the first, and a study of 300 participants beside one of 30, through the command line."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.timing import check
from gng_neuro.bids.simulated.study import write_study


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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        found = {}
        for size in (30, 300):
            write_study(Path(f"study{size}"), n_participants=size, trials_per_cue=15)
            found[size] = first = command("run", f"study{size}", f"out{size}")
            second = command("run", f"study{size}", f"out{size}")[0]
            print(
                f"{size} simulated participants: {first[0]:.0f} s, {first[1]:.0f} MB, and {first[2]:.0f} MB per worker"
            )
            check(f"  unchanged second run ({second:.1f} s) over the first", second / first[0], at_most=0.1)
        check("Time, 300 over 30", found[300][0] / found[30][0], at_most=10)
        check("Memory per worker, 300 over 30", found[300][2] / found[30][2], at_most=1.2)
