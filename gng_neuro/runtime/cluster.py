"""A Dask cluster of SLURM jobs that only its owner can reach, and whose jobs are replaced when they end."""

import getpass
import subprocess
import time
from typing import Any

from gng_neuro.errors import InputError
from gng_neuro.runtime.settings import SlurmSettings

#: Seconds between looks at the jobs.
POLL_SECONDS = 15.0
#: How often every job may be replaced without a result in between.
_FRUITLESS_ROUNDS = 3
_SQUEUE_SECONDS = 60
# Dask always starts a web server. Here it gets no pages, and no address outside its own machine.
_NOWHERE = "127.0.0.1:0"
_NO_WORKER_PAGES = "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'"
#: Environment variables that hold each numerical library, Apple's included, to one thread.
ONE_THREAD = dict.fromkeys(
    [
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
    ],
    "1",
)


def _job_class() -> Any:
    from dask_jobqueue.slurm import SLURMJob
    from distributed import Status

    class Job(SLURMJob):
        """Keeps what sbatch said against it. Dask would log a traceback, and then fail to close the cluster."""

        refusal = ""

        async def start(self) -> None:
            try:
                await super().start()
            except (OSError, RuntimeError, ValueError) as error:
                self.refusal = str(error).strip()
                self.status = Status.running

        async def close(self) -> None:
            await super().close()
            self.status = Status.closed

    return Job


def slurm_cluster(settings: SlurmSettings) -> Any:
    """A cluster whose jobs each run one single-threaded worker per core, on top of the site's Dask configuration.

    Whoever reaches a Dask scheduler can run code as its owner, so every connection needs a key made for this run.
    """
    import dask
    from dask_jobqueue import SLURMCluster
    from distributed import Security

    site = dask.config.get("jobqueue.slurm")

    def of_site(name: str) -> Any:
        return site.get(dask.config.canonical_name(name, site))

    security = Security.temporary()
    closed = {"dashboard": False, "dashboard_address": _NOWHERE, "security": security, "protocol": "tls://"}
    prologue = [
        *(of_site("job-script-prologue") or of_site("env-extra") or []),
        *(f"export {name}={value}" for name, value in ONE_THREAD.items()),
        _NO_WORKER_PAGES,
    ]
    arguments = of_site("worker-extra-args") or of_site("extra") or []
    key_folder = of_site("shared-temp-directory") or "~"  # only its owner can read the key's file
    with dask.config.set({"distributed.scheduler.http.routes": []}):
        return SLURMCluster(
            job_cls=_job_class(),
            processes=settings.cores,
            security=security,
            shared_temp_directory=key_folder,
            scheduler_options=(of_site("scheduler-options") or {}) | closed,
            job_script_prologue=prologue,
            worker_extra_args=[*arguments, "--no-dashboard", "--dashboard-address", _NOWHERE],
            **settings.model_dump(exclude={"jobs"}, exclude_none=True),
        )


def _queued_jobs() -> set[str] | None:
    """The numbers of this user's waiting and running jobs, or None if SLURM does not answer."""
    command = ["squeue", "--noheader", "--format=%i", f"--user={getpass.getuser()}"]
    try:
        return set(subprocess.check_output(command, text=True, timeout=_SQUEUE_SECONDS).split())
    except OSError, subprocess.SubprocessError:
        return None


class Supervisor:
    """Keeps a cluster's jobs coming. Dask alone would wait for ever once they reach their walltime."""

    def __init__(self, cluster: Any, n_jobs: int) -> None:
        self.cluster = cluster
        self.n_jobs = n_jobs
        self.ever_connected: set[str] = set()
        self.n_fruitless = 0
        self.last_look = time.monotonic()
        self._submit(ended=[], n_jobs=n_jobs)

    def _submit(self, ended: list[str], n_jobs: int) -> None:
        async def replace() -> None:
            await self.cluster.scale_down(ended)
            self.cluster.scale(jobs=max(n_jobs, len(self.cluster.worker_spec)))
            await self.cluster

        self.cluster.sync(replace)
        for job in list(self.cluster.workers.values()):
            if job.refusal:
                raise InputError(
                    "SLURM jobs cannot be submitted. Check the [slurm] settings, and that sbatch works here.\n"
                    f"{job.refusal}"
                )

    def _ended(self) -> list[str]:
        """The names of the jobs that are over."""
        names = {str(worker["name"]) for worker in list(self.cluster.scheduler_info["workers"].values())}
        silent = []
        for name, job in list(self.cluster.worker_spec.items()):
            if names.isdisjoint(name + suffix for suffix in job.get("group", [""])):
                silent.append(name)
            else:
                self.ever_connected.add(name)
        queued = _queued_jobs() if silent else None
        if queued is None:
            return [name for name in silent if name in self.ever_connected]
        jobs = dict(self.cluster.workers)
        return [name for name in silent if name not in jobs or jobs[name].job_id not in queued]

    def look(self, n_waiting: int, has_result: bool) -> None:
        """Replace the jobs that have ended, or stop if that leads nowhere. Call it often."""
        if has_result:
            self.n_fruitless = 0
        if time.monotonic() - self.last_look < POLL_SECONDS:
            return
        self.last_look = time.monotonic()
        if not (ended := self._ended()):
            return
        self.n_fruitless += len(ended)
        if self.n_fruitless > _FRUITLESS_ROUNDS * self.n_jobs:
            raise InputError(
                f"{self.n_fruitless} SLURM jobs in a row ended without a result. Their logs (slurm-*.out) say why: "
                "raise slurm.walltime or slurm.memory if they ran out. Finished steps are kept."
            )
        self._submit(ended, min(self.n_jobs, n_waiting))
