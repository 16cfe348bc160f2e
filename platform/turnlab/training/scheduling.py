"""The one loop that feeds jobs to an executor, for runs and studies alike.

A failed job stops no other, and a job whose worker dies is tried twice more.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Protocol

from turnlab.errors import Terminated, UserError, WorkFailed
from turnlab.tracking.runs import Run
from turnlab.training.executors.executor import Executor
from turnlab.training.job import Failure, Job, run_job
from turnlab.training.summary import JobResult

log = logging.getLogger(__name__)

_MOST_DEATHS = 3


class JobSource(Protocol):
    """A recipe's stage, or a study."""

    @property
    def parent(self) -> Run: ...

    def next_job(self) -> Job | None:
        """Return a job with its runs open, or None if none can start before another has ended."""

    def job_ended(self, job: Job, outcome: list[JobResult] | Failure) -> None: ...

    def job_lost(self, job: Job) -> None:
        """Offer a job again, whose worker has died and whose runs are closed."""


def run_jobs(executor: Executor, source: JobSource) -> None:
    """Run the source's jobs until it has no more."""
    running: dict[Future[list[JobResult] | Failure], Job] = {}
    deaths = Counter[str]()
    # A job that crashes the process also ends the command. After two such crashes, it runs in a
    # separate process.
    crashed_twice = source.parent.cut_off_repeatedly()
    try:
        while True:
            while len(running) < executor.slots and (job := source.next_job()):
                chosen = executor.isolated() if job.name in crashed_twice else executor
                running[chosen.submit(run_job, job)] = job
            if not running:
                return
            future = wait(running, return_when=FIRST_COMPLETED).done.pop()
            job = running.pop(future)
            try:
                outcome = future.result()
            except UserError as error:
                outcome = Failure(job.name, str(getattr(error, "cause", error)), is_mistake=True)
            except executor.worker_deaths:
                deaths[job.name] += 1
                if deaths[job.name] < _MOST_DEATHS:  # The death may be no fault of the job.
                    log.info("%s lost its worker, and resumes on another", job.name)
                    for run in job.runs:
                        run.end("KILLED")
                    source.job_lost(job)
                    continue
                reason = "its worker died each time, perhaps for lack of memory"
                outcome = Failure(job.name, reason, worker_died=True)
            source.job_ended(job, outcome)
    except BaseException as error:
        # No worker may still write to a run while the command closes it.
        try:
            if isinstance(error, Terminated):
                executor.terminate()
        finally:
            executor.shutdown()
        raise


def record_failure(runs: Sequence[Run], failure: Failure, progress: str) -> None:
    """End the runs of a job that failed, and say why it did."""
    for run in runs:
        run.end("KILLED" if failure.worker_died else "FAILED")
    log.info("%s %s failed. %s", progress, failure.name, failure.trace.strip() or failure.reason)


def raise_failures(failures: Sequence[Failure], partly_done: bool, result: object = None) -> None:
    """End a command that had failures. Where the user can mend them all, one message is enough."""
    if not failures:
        return
    if not partly_done and all(failure.is_mistake for failure in failures):
        raise UserError(f"{failures[0].name}: {failures[0].reason}")
    raise WorkFailed({failure.name: failure.reason for failure in failures}, result)
