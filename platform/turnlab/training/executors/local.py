"""Runs jobs in this process, or in worker processes that are kept between jobs."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cached_property
from multiprocessing.process import BaseProcess
from typing import Any

import torch
from tqdm import tqdm

from turnlab.errors import UserError
from turnlab.inference.user_code import read_code
from turnlab.training.executors.executor import Executor, Worker, current_worker

_GRACE_SECONDS = 25
"""Slurm kills 30 seconds after SIGTERM."""
_start_errors: list[str] = []
"""The reason why this worker can't run jobs, if there is one."""


class InProcessExecutor(Executor):
    """Runs each job within `submit`, so that Ctrl-C and a debugger reach it."""

    worker_deaths = (BrokenProcessPool,)

    def __init__(self, worker: Worker) -> None:
        self._worker, self._pool = worker, WorkerPool(worker, slots=1)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        token = current_worker.set(self._worker)
        try:
            future.set_result(fn(*args, **kwargs))
        finally:
            current_worker.reset(token)
        return future

    def isolated(self) -> Executor:
        return self._pool

    def terminate(self) -> None:
        self._pool.terminate()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._pool.shutdown()


class WorkerPool(Executor):
    """Each worker is a process pool of one, because a death ends all the jobs of its pool."""

    worker_deaths = (BrokenProcessPool,)

    def __init__(self, worker: Worker, slots: int) -> None:
        self._worker, self.slots = worker, slots
        self._pools: dict[int, ProcessPoolExecutor] = {}
        self._futures: dict[int, Future[Any]] = {}

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        busy = {slot for slot, future in self._futures.items() if not future.done()}
        slot = min(set(range(self.slots)) - busy, default=0)
        try:
            self._futures[slot] = self._pools[slot].submit(_call, fn, *args, **kwargs)
        except (KeyError, BrokenProcessPool):
            spawn, worker = multiprocessing.get_context("spawn"), self._worker
            pool = self._pools[slot] = ProcessPoolExecutor(1, spawn, _start_worker, (slot,))
            pool.submit(_receive, self._pickled_data, worker.files, worker.resources)
            self._futures[slot] = pool.submit(_call, fn, *args, **kwargs)
        return self._futures[slot]

    def terminate(self) -> None:
        deadline, processes = time.monotonic() + _GRACE_SECONDS, self._processes()
        for process in processes:
            process.terminate()
        for process in processes:
            process.join(max(0, deadline - time.monotonic()))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for process in self._processes():
            process.kill()
        while self._pools:
            self._pools.popitem()[1].shutdown()

    @cached_property
    def _pickled_data(self) -> bytes:
        return pickle.dumps(self._worker.data)

    def _processes(self) -> list[BaseProcess]:
        # ProcessPoolExecutor has a public way to end its processes only from Python 3.14.
        return [p for pool in self._pools.values() for p in (pool._processes or {}).values()]


def _start_worker(slot: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The command answers Ctrl-C, by ending workers.
    os.dup2(sys.stderr.fileno(), 1)  # Standard output is for the command's result.
    tqdm.set_lock(threading.RLock())  # Its own lock is a semaphore, which a killed worker leaks.
    threading.Thread(target=_end_with_command, daemon=True).start()
    if gpus := torch.cuda.device_count():
        visible = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(gpus)))
        os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[slot % gpus]


def _end_with_command() -> None:
    """After `kill -9` of the command, an orphan would repeat the work of its successor."""
    if command := multiprocessing.parent_process():
        command.join()
        os._exit(1)


def _receive(*sent: Any) -> None:
    try:
        worker = Worker.receive(*sent)
        if read_code(worker.resources.code_by_class) != worker.resources.code:
            raise UserError("your model's code has changed since the command began")
        current_worker.set(worker)
    except Exception as error:
        _start_errors.append(f"its worker could not start: {error}")


def _call(fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if _start_errors:
        raise UserError(_start_errors[0])
    return fn(*args, **kwargs)
