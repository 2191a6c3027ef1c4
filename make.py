"""Install the package into .venv and run a task, on Linux, macOS or Windows: python make.py demo

It uses only what Python 3.6 has, so that it can say which Python is needed.
"""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).absolute().parent
#: Task -> whether it needs the developers' tools, and its commands.
TASKS = {
    "install": (False, []),
    "demo": (False, ["gng-neuro demo --out demo"]),
    "test": (True, ["pytest -n 2 --dist loadfile --no-loadscope-reorder"]),
    "lint": (True, ["ruff check .", "ruff format --check .", "mypy", "lint-imports"]),
    "docs": (True, ["mkdocs build --strict"]),
    "examples": (False, ["python bids_examples/regenerate.py"]),
}


def fit_python():
    """The command for a Python that the package can be installed with. Stop if there is none."""
    if (sys.platform, platform.machine()) == ("darwin", "x86_64"):
        sys.exit(
            "Intel Macs are not supported, because numba no longer is there. "
            "If this Mac has Apple silicon, install a Python that is built for it, from python.org."
        )
    needed = (ROOT / ".python-version").read_text().strip()
    present = ".".join(map(str, sys.version_info[:2]))
    if present == needed:
        return sys.executable
    other = shutil.which("python" + needed)
    if not other:
        sys.exit(
            f"gng-neuro needs Python {needed}, the newest that all its libraries are built for, and this is "
            f"{present}. Install it from python.org, and run this command with it (on Windows: py -{needed})."
        )
    return other


def call(*command):
    """Run a command in the clone, and stop if it fails."""
    status = subprocess.call([str(part) for part in command], cwd=str(ROOT))
    if status:
        sys.exit(status)


def install(venv, with_tools):
    """Install into a virtual environment, unless that is up to date. Return the folder of its programs."""
    programs = venv / ("Scripts" if sys.platform == "win32" else "bin")
    if not (programs / "pip").exists() and not (programs / "pip.exe").exists():
        call(fit_python(), "-m", "venv", venv)
    stamps = [venv / ".installed", venv / ".installed-dev"] if with_tools else [venv / ".installed"]
    if not stamps[-1].exists() or stamps[-1].stat().st_mtime < (ROOT / "pyproject.toml").stat().st_mtime:
        print(f"Installing into {venv}. This takes a minute or two.", flush=True)
        call(
            programs / "python",
            "-m",
            "pip",
            "install",
            "--quiet",
            "--editable",
            ".[dev]" if with_tools else ".",
        )
        for stamp in stamps:
            stamp.touch()
    return programs


def main(arguments):
    """Run the one task that is named."""
    if len(arguments) != 1 or arguments[0] not in TASKS:
        sys.exit(f"Name one task: {', '.join(TASKS)}.")
    with_tools, commands = TASKS[arguments[0]]
    programs = install(ROOT / os.environ.get("VENV", ".venv"), with_tools)
    for command in commands:
        program, *options = command.split()
        call(programs / program, *options)


if __name__ == "__main__":
    main(sys.argv[1:])
