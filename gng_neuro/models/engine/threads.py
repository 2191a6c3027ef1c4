"""Threads over learners. Compiled code releases the GIL, and no result depends on the number of threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from joblib import cpu_count
from numba import config

from gng_neuro.options import check_n_jobs


def thread_count(n_jobs: int | None) -> int:
    """By default, every core that the scheduler and NUMBA_NUM_THREADS allow."""
    return check_n_jobs(n_jobs) or min(cpu_count(), vars(config)["NUMBA_NUM_THREADS"])


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """Map in order."""
    n_threads = thread_count(n_jobs)
    if n_threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    size = min(1 + len(items) // (16 * n_threads), 32)
    pool = ThreadPoolExecutor(n_threads)
    try:
        batches = pool.map(
            lambda first: [function(item) for item in items[first : first + size]], range(0, len(items), size)
        )
        return [result for batch in batches for result in batch]
    finally:
        pool.shutdown(cancel_futures=True)
