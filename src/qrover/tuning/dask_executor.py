"""Jobs on a Dask cluster.

Artifacts stay on the worker that made them. If it is lost, Dask reruns their jobs, which are
deterministic. Arguments travel as bytes, since Dask would traverse them and rebuild their tuples.
"""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import cloudpickle
lazy import distributed

from qrover.core.errors import InputError, warn
from qrover.tuning.executors import ArtifactHandle, WorkersLostError
from qrover.tuning.jobs import Job, JobArtifacts, JobContext, JobResult, run_job

CONNECT_TIMEOUT_SECONDS = 10
NO_WORKER_TIMEOUT_SECONDS = 30
_POLL_INTERVAL_SECONDS = 1


def _run_pickled_job(
    context: JobContext, job: bytes, *sources: Any
) -> tuple[JobResult, JobArtifacts | None]:
    """Each source is an earlier job's output, or pickled artifacts from a checkpoint."""
    artifacts = [
        cloudpickle.loads(source) if isinstance(source, bytes) else source[1] for source in sources
    ]
    return run_job(context, cloudpickle.loads(job), artifacts)


def _get_result(output: tuple[JobResult, JobArtifacts | None]) -> JobResult:
    return output[0]


class DaskExecutor:
    def __init__(self, client: Any, address: str, context: JobContext) -> None:
        self._client, self._address = client, address
        self._context = client.submit(cloudpickle.loads, cloudpickle.dumps(context), pure=False)

    def run(
        self, jobs: Sequence[Job], sources: Sequence[Sequence[ArtifactHandle]]
    ) -> Iterator[tuple[JobResult, ArtifactHandle]]:
        with self._wrap_connection_errors():
            outputs = list(map(self._submit_job, jobs, sources, strict=True))
            for output, result in zip(outputs, self._client.map(_get_result, outputs), strict=True):
                yield self._wait_for(result), output

    def fetch_artifacts(self, handle: ArtifactHandle) -> JobArtifacts:
        if isinstance(handle, JobArtifacts):
            return handle
        with self._wrap_connection_errors():
            artifacts: JobArtifacts = self._wait_for(handle)[1]
        return artifacts

    def _submit_job(self, job: Job, sources: Sequence[ArtifactHandle]) -> Any:
        payloads = (
            cloudpickle.dumps(source) if isinstance(source, JobArtifacts) else source
            for source in sources
        )
        return self._client.submit(
            _run_pickled_job, self._context, cloudpickle.dumps(job), *payloads, pure=False
        )

    def _wait_for(self, future: Any) -> Any:
        """Return the value of `future`, unless the cluster stays without a worker."""
        deadline = None
        while True:
            try:
                return future.result(timeout=_POLL_INTERVAL_SECONDS)
            except TimeoutError:
                has_workers = bool(self._client.nthreads())
            if has_workers:
                deadline = None
            elif deadline is None:
                deadline = time.monotonic() + NO_WORKER_TIMEOUT_SECONDS
                warn(
                    f"the Dask cluster has no worker; waiting {NO_WORKER_TIMEOUT_SECONDS} s for "
                    f"`dask worker {self._address}`"
                )
            elif time.monotonic() > deadline:
                raise WorkersLostError(
                    f"the Dask cluster at {self._address} has had no worker for "
                    f"{NO_WORKER_TIMEOUT_SECONDS} s"
                )

    @contextmanager
    def _wrap_connection_errors(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker as error:
            raise WorkersLostError(
                f"a job keeps killing the Dask workers at {self._address}"
            ) from error
        except Exception as error:
            # A client that has lost its scheduler raises several types, plain `Exception` too.
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise WorkersLostError(
                    f"the connection to the Dask scheduler at {self._address} was lost"
                ) from error
            raise


@contextmanager
def connect_to_cluster(address: str, context: JobContext) -> Iterator[DaskExecutor]:
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except ImportError:
        raise InputError(
            "`scheduler=` needs Dask; in your clone of qrover, run pip install '.[dask]'"
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield DaskExecutor(client, address, context)
