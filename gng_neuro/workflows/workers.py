"""Independent jobs on this machine or a cluster."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from gng_neuro.bids.folder import OutputError
from gng_neuro.errors import InputError

logger = logging.getLogger(__name__)


def _attempt(function: Callable[[Any], Any], label: str, item: Any) -> tuple[str, Any, str | None]:
    try:
        with threadpool_limits(1):  # sums then come out the same for any number of workers
            return label, function(item), None
    except OutputError:
        raise
    except Exception as error:
        logger.debug("%s failed", label, exc_info=True)
        return (
            label,
            None,
            str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}",
        )


@dataclass(frozen=True)
class Workers:
    """Where jobs run: in `n_jobs` processes (by default one per core), or on a Dask `scheduler`."""

    n_jobs: int | None = None
    scheduler: str | None = None

    def map(
        self, title: str, function: Callable[[Any], Any], items: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """Apply a module-level function to each item. Return the results and the failures, by label."""
        n_jobs = max(1, min(self.n_jobs or cpu_count(), len(items)))
        jobs = (delayed(_attempt)(function, label, item) for label, item in items.items())
        done = list(Parallel(n_jobs)(jobs))
        logger.info("%s: %d done", title, len(done))
        results = {label: result for label, result, failure in done if failure is None}
        return results, {label: failure for label, _, failure in done if failure is not None}
