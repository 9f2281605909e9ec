"""Where a study's jobs run, and where their artifacts are kept."""

import functools
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from typing import Any, Protocol

lazy import cloudpickle

from qrover.core.errors import InputError, warn
from qrover.core.parallel import open_process_pool, open_thread_pool
from qrover.tasks.task import Task
from qrover.tuning.jobs import Job, JobArtifacts, JobContext, JobResult, run_job
lazy from qrover.tuning.dask_executor import connect_to_cluster

ArtifactHandle = Any  # A `JobArtifacts`, or a reference to one on another machine.


class WorkersLostError(InputError):
    """An executor can run no more jobs. The message names the cause."""


class JobExecutor(Protocol):
    """Both methods may raise `WorkersLostError`."""

    def run(
        self, jobs: Sequence[Job], sources: Sequence[Sequence[ArtifactHandle]]
    ) -> Iterator[tuple[JobResult, ArtifactHandle]]:
        """Yield the output of `run_job` for each job and its sources, in order."""

    def fetch_artifacts(self, handle: ArtifactHandle) -> JobArtifacts: ...


class MapExecutor:
    """Runs jobs through a function like `map`. Artifacts travel with each job and result."""

    def __init__(self, context: JobContext, map_function: Callable[..., Iterator[Any]]) -> None:
        self._context, self._map = context, map_function

    def run(
        self, jobs: Sequence[Job], sources: Sequence[Sequence[JobArtifacts]]
    ) -> Iterator[tuple[JobResult, JobArtifacts | None]]:
        inputs = [
            job.drop_unused_warm_starts(job_sources)
            for job, job_sources in zip(jobs, sources, strict=True)
        ]
        try:
            yield from self._map(functools.partial(run_job, self._context), jobs, inputs)
        except BrokenExecutor as error:
            raise WorkersLostError(
                "a worker process died, from a crash in the environment or a lack of memory"
            ) from error

    def fetch_artifacts(self, handle: JobArtifacts) -> JobArtifacts:
        return handle


@contextmanager
def open_executor(
    context: JobContext,
    worker_count: int,
    executor: Executor | None = None,
    scheduler: str | None = None,
) -> Iterator[JobExecutor]:
    """Use the Dask `scheduler` or `executor`; else threads for a compiled task, or processes."""
    external_context = context._replace(thread_count=1, is_task_shared=True)
    if scheduler:
        with connect_to_cluster(scheduler, external_context) as cluster:
            yield cluster
    elif executor:
        yield MapExecutor(external_context, executor.map)
    elif worker_count > 1 and context.task.compiled:
        with open_thread_pool(worker_count) as pool:
            yield MapExecutor(context, pool.map)
    elif worker_count > 1 and _is_picklable(context.task):
        with open_process_pool(worker_count) as map_function:
            yield MapExecutor(context, map_function)
    else:
        yield MapExecutor(context, map)


def _is_picklable(task: Task) -> bool:
    try:
        cloudpickle.dumps(task)
    except (pickle.PicklingError, TypeError, ValueError) as error:
        warn(f"{task.name} cannot be copied to other processes ({error}), so it runs on one core")
        return False
    return True
