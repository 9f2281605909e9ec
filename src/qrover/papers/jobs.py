"""Running a paper's experiments on all cores."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from qrover.core.parallel import get_core_count, open_process_pool
from qrover.core.progress import log_progress

type Record = dict[str, Any]  # One job's measurements, as in reproduction.json. It has `steps`.
type Job = Callable[[], Record]


def run_jobs(jobs: Sequence[Job]) -> list[Record]:
    """Return each job's record, in order and with its `cpu_seconds`.

    The jobs run in processes, since much of their work holds the GIL.
    """
    records: list[Record] = []
    with open_process_pool(min(get_core_count(), len(jobs))) as map_jobs:
        for record in map_jobs(_run_timed_job, jobs):
            records.append(record)
            steps, count = sum(record["steps"] for record in records), len(records)
            log_progress(f"experiment {count} of {len(jobs)}", steps, steps * len(jobs) // count)
    return records


def _run_timed_job(job: Job) -> Record:
    start = time.process_time()
    return job() | {"cpu_seconds": round(time.process_time() - start, 3)}


def filter_records(records: Sequence[Record], **fields: Any) -> list[Record]:
    """Return the records that have the values in `fields`, in order."""
    return [record for record in records if all(record.get(k) == v for k, v in fields.items())]
