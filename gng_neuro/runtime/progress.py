"""Progress as a bar on a terminal, and as plain lines in a log."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator

logger = logging.getLogger(__name__)
_SECONDS_BETWEEN_LINES = 10.0


def progress[Item](items: Iterable[Item], total: int, title: str) -> Iterator[Item]:
    """Pass the items on, showing how many have come."""
    if sys.stderr.isatty() and logger.isEnabledFor(logging.INFO):
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import track

        yield from track(items, escape(title), total, console=Console(stderr=True))
        return
    last = time.monotonic()
    for done, item in enumerate(items, start=1):
        if done == total or time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            logger.info("%s: %d of %d", title, done, total)
            last = time.monotonic()
        yield item
