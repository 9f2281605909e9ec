"""The loop that runs a study's jobs, with checkpoints and early stopping."""

import math
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from qrover.core.errors import InputError, warn
from qrover.core.parallel import TerminationRequest
from qrover.core.progress import log_progress
from qrover.tuning.checkpoint import RESTART_HINT, Checkpoint, CheckpointFile
from qrover.tuning.executors import JobExecutor, WorkersLostError
from qrover.tuning.jobs import JobArtifacts, JobContext
from qrover.tuning.study import Study
from qrover.tuning.trial import ScheduledJob, Trial

# The values of `stopped_by` in result.json.
INTERRUPTED, TERMINATED = "Ctrl-C", "SIGTERM"
TIMED_OUT, WORKERS_LOST = "the time limit", "the loss of its workers"

CHECKPOINT_INTERVAL_SECONDS = 5.0
_MAX_CHECKPOINT_TIME_FRACTION = 1 / 30


class _TuningTimeoutError(Exception):
    pass


class BestTrial(NamedTuple):
    trial: Trial
    artifacts: JobArtifacts
    stopped_by: str | None = None  # None if the search ran to its end.


class Optimizer:
    """Runs a study until it ends, `deadline` (of `time.perf_counter`) passes, or it is stopped."""

    def __init__(
        self,
        study: Study,
        executor: JobExecutor,
        checkpoint_file: CheckpointFile | None = None,
        deadline: float = math.inf,
    ) -> None:
        self.study, self._executor = study, executor
        self.checkpoint_file, self._deadline = checkpoint_file, deadline
        self._next_checkpoint_time = time.perf_counter() + CHECKPOINT_INTERVAL_SECONDS
        self._local_best: BestTrial | None = None  # It outlives the loss of a cluster.

    def run(self) -> BestTrial:
        """Return the best trial. A stop before any trial has succeeded propagates."""
        study, batch = self.study, self._replay_checkpoint()
        try:
            while batch := batch or study.ask():
                self._run_batch(batch)
                batch = []
            assert study.best_trial
            return self._fetch_trial(study.best_trial)
        except (KeyboardInterrupt, _TuningTimeoutError, WorkersLostError) as error:
            return self.stop_search(error)

    def _replay_checkpoint(self) -> list[ScheduledJob]:
        """Tell the study the saved results. Return the jobs that their last batch still needs."""
        if not self.checkpoint_file:
            return []
        config = self.study.config
        results, artifacts = self.checkpoint_file.read_checkpoint(
            JobContext(config.task, config.learner)
        )
        batch: deque[ScheduledJob] = deque()
        for result in results:
            batch = batch or deque(self.study.ask())
            if not batch or not batch[0].job.matches_result(result):
                raise self._make_mismatch_error()
            scheduled = batch.popleft()
            self.study.tell(scheduled, result, artifacts.get(scheduled.trial.number))
        return list(batch)

    def _make_mismatch_error(self) -> InputError:
        assert self.checkpoint_file
        return InputError(f"{self.checkpoint_file.path} does not match this tuning; {RESTART_HINT}")

    def _run_batch(self, batch: list[ScheduledJob]) -> None:
        study = self.study
        sources = [[trial.artifacts for trial in scheduled.source_trials] for scheduled in batch]
        if any(handle is None for handles in sources for handle in handles):
            raise self._make_mismatch_error()
        outputs = self._executor.run([scheduled.job for scheduled in batch], sources)
        for scheduled, (result, artifacts) in zip(batch, outputs, strict=True):
            study.tell(scheduled, result, artifacts)
            if (ranked := study.rank_trials()) and ranked[0].score:
                text = f"trial {scheduled.trial.number}; the best: {ranked[0].score.headline}"
                log_progress(text, study.spent_steps, study.config.budget)
            self.on_job_complete()

    def on_job_complete(self) -> None:
        """Stop at the deadline, and write a checkpoint when one is due."""
        started = time.perf_counter()
        if started > self._deadline and self.study.rank_trials():
            raise _TuningTimeoutError
        if started > self._next_checkpoint_time:
            self._save_state()
            min_interval = (time.perf_counter() - started) / _MAX_CHECKPOINT_TIME_FRACTION
            self._next_checkpoint_time = started + max(CHECKPOINT_INTERVAL_SECONDS, min_interval)
        elif not self._local_best:
            self._fetch_current_best()

    def _fetch_trial(self, trial: Trial) -> BestTrial:
        if trial.artifacts is None:
            raise self._make_mismatch_error()
        return BestTrial(trial, self._executor.fetch_artifacts(trial.artifacts))

    def _fetch_current_best(self) -> None:
        if (ranked := self.study.rank_trials()) and ranked[0].artifacts is not None:
            self._local_best = self._fetch_trial(ranked[0])

    def _save_state(self) -> None:
        self._fetch_current_best()
        if not self.checkpoint_file:
            return
        artifacts = {
            trial.number: self._executor.fetch_artifacts(trial.artifacts)
            for trial in self.study.trials
            if trial.artifacts is not None
        }
        try:
            self.checkpoint_file.write_checkpoint(Checkpoint(self.study.results, artifacts))
        except InputError as error:
            warn(f"{error}; the tuning continues, but free some space before it ends")

    def stop_search(self, error: BaseException) -> BestTrial:
        """Write a checkpoint and return the best trial so far; without one, raise `error`."""
        if self.study.rank_trials():
            with suppress(WorkersLostError):
                self._save_state()
        if not self._local_best:
            raise error
        match error:
            case WorkersLostError():
                cause = WORKERS_LOST
            case TerminationRequest():
                cause = TERMINATED
            case KeyboardInterrupt():
                cause = INTERRUPTED
            case _:
                cause = TIMED_OUT
        detail = f" ({error})" if cause == WORKERS_LOST else ""
        hint = "; `resume=True` continues the tuning" if self.checkpoint_file else ""
        warn(f"stopped by {cause}{detail}, so this is the best trial so far{hint}")
        return self._local_best._replace(stopped_by=cause)
