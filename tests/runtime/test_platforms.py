"""What differs on Windows and macOS, against stand-ins, and the options and limits that every command shares."""

import io
import os
import runpy
import signal
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import gng_neuro as gng
from gng_neuro.cli import entry
from gng_neuro.fitting import memory
from gng_neuro.models.engine.threads import in_threads
from gng_neuro.options import check_max_iterations, check_n_jobs, check_seed
from gng_neuro.runtime import workers
from gng_neuro.runtime.settings import to_toml
from gng_neuro.runtime.workers import Workers
from tests.runtime import toy

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("path", [r"data\fmriprep", r"C:\new\tasks", r"C:\Users\me", "D:\\prep\\"])
def test_a_windows_path_in_toml_is_kept_or_refused_but_never_garbled(path, tmp_path):
    file = tmp_path / "study.toml"
    file.write_text(f'[fmri] # as in "a\\b"\nfmriprep = "{path}"\n')
    with pytest.raises(
        gng.InputError, match=r"study\.toml, line 2: .* Use forward slashes, or single quotes"
    ):
        gng.load_settings(file)
    file.write_text(f"[fmri]\nfmriprep = '{path}'\n", encoding="utf-16")  # as PowerShell writes
    settings = gng.load_settings(file, retest={"sessions": ["a\tb\\n"]})
    assert settings.fmri.fmriprep == path
    file.write_text(to_toml(settings), encoding="utf-8")
    assert gng.load_settings(file).model_dump() == settings.model_dump()


def test_redirected_output_takes_any_letter(tmp_path, monkeypatch):
    file = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(file, encoding="cp1252", write_through=True))
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    with pytest.raises(SystemExit) as stop:
        entry.main(["init", str(tmp_path / "Łódź.toml")])
    assert stop.value.code == 0
    assert "Łódź" in file.getvalue().decode()


def test_an_offered_command_has_the_quotes_of_cmd_exe(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    arguments = [r"C:\data\a.csv", "my files\\", "a&b", "--go", 'the "x" key', "Łódź"]
    assert (
        " ".join(map(entry._quoted, arguments))
        == r'C:\data\a.csv "my files\\" "a&b" --go "the ""x"" key" Łódź'
    )


def test_the_options_in_an_error_and_in_its_whole_command_have_those_quotes(cli, tmp_path, monkeypatch):
    file = tmp_path / "my trials.csv"
    toy.trials()[["subject", "cue", "valence", "action", "outcome"]].rename(
        columns={"action": "your action"}
    ).to_csv(file, index=False)
    monkeypatch.setattr(entry, "sys", SimpleNamespace(**vars(sys) | {"platform": "win32"}))
    status, printed = cli("convert", file, "--out", "study")
    message, command = printed.split("The whole command:")
    assert status == 2
    assert '--column "action=your action"' in message
    assert command.strip() == f'''gng-neuro convert "{file}" --out study --column "action=your action"'''


def test_wildcards_that_the_shell_left_are_expanded(cli, tmp_path):
    folder = tmp_path / "data [2024]"
    folder.mkdir()
    for subject, trials in toy.trials().groupby("subject"):
        trials.to_csv(folder / f"{subject}.csv", index=False)
    (folder / "._01.csv").write_bytes(b"\0")  # as macOS leaves on shared drives
    assert cli("convert", folder / "*.csv", "--out", tmp_path / "study")[0] == 0
    assert gng.read_trials(tmp_path / "study")["subject"].unique().tolist() == ["01", "02", "03"]
    status, printed = cli("convert", folder / "*.tsv", "--out", tmp_path / "none")
    assert status == 2
    assert "No file matches" in printed


def test_a_worker_ends_with_its_parent_though_getppid_still_names_it(monkeypatch):
    parent = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    ended = threading.Event()
    monkeypatch.setattr(os, "getppid", lambda: parent.pid)  # as on Windows
    monkeypatch.setattr(os, "_exit", lambda _: ended.set())
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    workers._follow_parent(parent.pid)
    ended_early = ended.wait(0.3)
    parent.kill()
    assert ended.wait(10)
    assert not ended_early
    parent.communicate()


def test_apples_blas_is_held_to_one_thread(monkeypatch, cli):
    name = "VECLIB_MAXIMUM_THREADS"
    monkeypatch.delenv(name, raising=False)
    assert Workers(2).map_all("Jobs", os.getenv, {"first": name, "second": name}) == ["1", "1"]
    cli("--version")
    assert os.environ[name] == "1"


@pytest.mark.parametrize(
    ("version", "system", "words"),
    [
        ((3, 9, 6), "win32", "needs Python 3.14, .* this is 3.9"),
        ((3, 15, 1), "linux", "needs Python 3.14, .* this is 3.15"),
        ((3, 14, 0), "darwin", "Intel Macs are not supported"),
    ],
)
def test_the_installer_refuses_an_unfit_python(version, system, words, tmp_path, monkeypatch):
    install = runpy.run_path(str(ROOT / "make.py"))["install"]
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=words):
        patch.setattr(sys, "version_info", version)
        patch.setattr(sys, "platform", system)
        patch.setattr("platform.machine", lambda: "x86_64")
        patch.setattr("shutil.which", lambda name: None)
        install(tmp_path / "venv", with_tools=False)
    assert not list(tmp_path.iterdir())


def test_the_installer_takes_the_right_python_from_the_path(monkeypatch):
    fit_python = runpy.run_path(str(ROOT / "make.py"))["fit_python"]
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, 15, 1))
        patch.setattr("shutil.which", {"python3.14": "elsewhere/python3.14"}.get)
        assert fit_python() == "elsewhere/python3.14"


def test_the_installer_finds_the_programs_on_windows(tmp_path, monkeypatch):
    main = runpy.run_path(str(ROOT / "make.py"))["main"]
    commands = []
    monkeypatch.setenv("VENV", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(subprocess, "call", lambda command, cwd: commands.append(command))
    main(["demo"])
    assert [Path(command[0]) for command in commands[1:]] == [
        tmp_path / "Scripts/python",
        tmp_path / "Scripts/gng-neuro",
    ]


def test_n_jobs_means_the_same_for_threads_and_processes():
    assert Workers(-1).n_jobs is None
    assert in_threads(abs, [-1, -2], -1) == [1, 2]
    for n_jobs in (0, -2, 1.5, True, "2"):
        with pytest.raises(gng.InputError, match="n_jobs is"):
            Workers(n_jobs)
        with pytest.raises(gng.InputError, match="n_jobs is"):
            in_threads(abs, [-1, -2], n_jobs)


def test_seeds_and_limits_are_checked_alike_in_arguments_and_settings():
    assert (check_seed(np.int64(2**32 - 1)), check_max_iterations(1), check_n_jobs(np.int8(2))) == (
        2**32 - 1,
        1,
        2,
    )
    for seed in (-1, 2**32, 0.5):
        for check in (
            check_seed,
            lambda seed: gng.load_settings(seed=seed),
            lambda seed: gng.demo("", seed=seed),
        ):
            with pytest.raises(gng.InputError, match="seed"):
                check(seed)
    for check in (check_max_iterations, lambda limit: gng.load_settings(fit={"max_iterations": limit})):
        with pytest.raises(gng.InputError, match="max_iterations"):
            check(0)


@pytest.mark.parametrize("system", ["win32", "darwin"])
def test_no_fit_is_refused_where_swap_grows(system, monkeypatch):
    monkeypatch.setattr(memory, "sys", SimpleNamespace(platform=system))
    monkeypatch.delattr(psutil, "swap_memory")  # on Windows it raises if performance counters are off
    assert memory.free_memory() == float("inf")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has these limits")
@pytest.mark.parametrize("kind", ["ulimit", "cgroup 1", "cgroup 2"])
def test_a_fit_that_cannot_have_its_memory_is_refused_beforehand(kind, tmp_path, monkeypatch):
    used = psutil.Process().memory_info()
    room = 600_000_000
    if kind == "ulimit":
        monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (used.vms + room, -1))
    else:
        line, file = {
            "cgroup 1": ("7:memory:/job/step", "memory/job/memory.limit_in_bytes"),
            "cgroup 2": ("0::/job/step", "job/memory.max"),
        }[kind]
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).write_text(f"{used.rss + room}\n")
        (tmp_path / "own").write_text(line)
        monkeypatch.setattr(memory, "_GROUPS", tmp_path)
        monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    models = [gng.get_model("rw")]
    memory.check_memory(models, 800 * 144, 800, regressors=True)
    with pytest.raises(gng.InputError, match=r"1,152,000 trials needs about 0\.7\d GB more"):
        memory.check_memory(models, 8000 * 144, 8000, regressors=True)


def test_a_unit_for_an_absent_column_is_refused():
    untimed = toy.trials()[["subject", "cue", "valence", "correct_action", "action", "outcome"]]
    with pytest.raises(gng.InputError, match="A unit is given for response_time, but no column holds it"):
        gng.read_trials(untimed, units={"response_time": "ms"})
