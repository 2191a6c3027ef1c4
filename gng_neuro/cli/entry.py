"""Starting a command: global options, logging, and errors as messages."""

import atexit
import gc
import io
import logging
import os
import re
import shlex
import signal
import sys
from typing import Annotated

import typer
from typer import Option

import gng_neuro as gng
from gng_neuro.cli import analyses, reading  # noqa: F401  (they add their commands)
from gng_neuro.cli.shared import app
from gng_neuro.errors import InputError
from gng_neuro.remedies import Remedy

_ALLOCATIONS_PER_COLLECTION = 50_000
_QUOTED_OPTION = re.compile(r"""(--[a-z-]+ )('[^']*'(?:"'"'[^']*')*)""")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"gng-neuro {gng.__version__}")
        raise typer.Exit


class _AsOptions(logging.Formatter):
    """Shows a logged remedy as options, where Python would show keywords."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return _for_this_shell(record.msg.text) if isinstance(record.msg, Remedy) else record.message


@app.callback()
def _options(
    debug: Annotated[bool, Option("--debug", help="Log the traceback of each failure.")] = False,
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_AsOptions())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("gng_neuro").setLevel(logging.DEBUG if debug else logging.INFO)


def _spread_labels(arguments: list[str]) -> list[str]:
    """BIDS Apps take several labels after one --participant-label; Typer wants the option before each."""
    spread: list[str] = []
    for argument in arguments:
        follows_label = len(spread) > 1 and spread[-2] in ("--participant-label", "--participant_label")
        if follows_label and not argument.startswith("-") and argument not in ("participant", "group"):
            spread.append(spread[-2])
        spread.append(argument)
    return spread


def _for_this_shell(message: str) -> str:
    """A message whose options, which are written with POSIX quotes, can be pasted into this system's shell."""
    return _QUOTED_OPTION.sub(lambda option: option[1] + _quoted(shlex.split(option[2])[0]), message)


def _quoted(argument: str) -> str:
    """One argument for this system's shell. cmd.exe keeps single quotes, and PowerShell takes double ones too."""
    if sys.platform != "win32":
        return shlex.quote(argument)
    if re.fullmatch(r"[\w\-+=:./\\]+", argument):
        return argument
    # Backslashes count double before a quote, the closing one included.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", argument).replace('"', '""') + '"'


def _prepare_process() -> None:
    """Let any label be printed, and hold Apple's BLAS to one thread, which is possible only before it loads."""
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")
    # Looking for garbage among the libraries' objects would take over a second, while loading and at exit.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write redirected output in a code page that lacks most letters.
            keep_encoding = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if keep_encoding else "utf-8", errors="backslashreplace")


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Faults in the input end it with a message and exit status 2."""
    arguments = sys.argv[1:] if arguments is None else arguments
    _prepare_process()
    try:
        app(_spread_labels(arguments), prog_name="gng-neuro")
    except SystemExit as stop:
        if stop.code == 128 + signal.SIGINT:
            print("Stopped. Finished steps are kept: run the same command to go on.", file=sys.stderr)
        raise
    except MemoryError:
        print(
            "Error: the memory ran out. Allow more, or lower --n-jobs. Finished steps are kept.",
            file=sys.stderr,
        )
        sys.exit(2)
    except (InputError, OSError) as error:
        print(f"Error: {_for_this_shell(getattr(error, 'text', str(error)))}", file=sys.stderr)
        if options := getattr(error, "options", ""):
            words = map(_quoted, [*arguments, *shlex.split(options)])
            print(f"The whole command:\n  gng-neuro {' '.join(words)}", file=sys.stderr)
        sys.exit(2)
