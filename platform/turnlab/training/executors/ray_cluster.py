"""Runs jobs on a Ray cluster whose nodes share no disk with the command."""

import logging
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayActorError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from turnlab.errors import Terminated, UserError
from turnlab.system.atomic import write_files
from turnlab.system.temporary import lasting_folder, temporary_folder
from turnlab.tracking.code_version import turnlab_fingerprint
from turnlab.tracking.work_files import WorkFiles
from turnlab.training.executors.executor import Executor, Resources, Worker, current_worker

_workers: list[Worker] = []
"""This worker process's state. Ray gives each command new processes."""


class RayExecutor(Executor):
    """The command, not Ray, repeats a lost job, since it knows what has ended."""

    worker_deaths = (RayError,)

    def __init__(self, worker: Worker, most_slots: int | None, address: str) -> None:
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError, RayError) as error:
            reason = " ".join(str(error).split())
            raise UserError(f"cannot use the Ray cluster at '{address}': {reason}") from None
        threads, gpus = worker.resources.threads, worker.resources.gpus
        gpus = min(1, ray.cluster_resources().get("GPU", 0)) if gpus is None else gpus
        self._per_job, self._most_slots = {"CPU": threads, "GPU": gpus}, most_slots
        if not self._room():
            ray.shutdown()
            raise UserError(f"no node has the {threads} CPUs and {gpus:g} GPUs of a job")

        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        server: Any = ray.remote(_FileServer).options(
            num_cpus=0, scheduling_strategy=here, max_restarts=-1, max_task_retries=3
        )
        files = _RemoteFiles(worker.files.folder, server.remote(worker.files.folder))
        data = [ray.put(pickle.dumps(worker.data))]  # In a list, or Ray fetches it for every job.
        self._setup = (data, files, worker.resources, turnlab_fingerprint())
        self._call: Any = ray.remote(num_cpus=threads, num_gpus=gpus, max_retries=0, max_calls=0)(
            _call
        )

    @property
    def slots(self) -> int:  # type: ignore[override]
        return self._most_slots or max(1, self._room())  # Nodes may come and go.

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        # As bytes, since a job may name a user's task, which a node can't import before its setup.
        call = pickle.dumps(partial(fn, *args, **kwargs))
        future: Future[Any] = self._call.remote(self._setup, call).future()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        ray.shutdown()

    def _room(self) -> int:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        rooms = [min(node.get(k, 0) / n for k, n in self._per_job.items() if n) for node in nodes]
        return sum(map(int, rooms))


class _FileServer(WorkFiles):
    """The command's work files, as an actor on its node."""

    def download(self, name: str) -> dict[str, bytes]:
        return _contents(self.folder / name)

    def upload(self, name: str, contents: dict[str, bytes]) -> None:
        with self.writing(name) as draft:
            write_files(contents, draft)


@dataclass(frozen=True)
class _RemoteFiles(WorkFiles):
    server: Any

    def has(self, name: str) -> bool:
        return bool(_answer(self.server.has.remote(name)))

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        with temporary_folder() as scratch:
            write_files(_answer(self.server.download.remote(name)), scratch / "copy")
            yield scratch / "copy"

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        with temporary_folder() as scratch:
            yield scratch / "draft"
            _answer(self.server.upload.remote(name, _contents(scratch / "draft")))


def _contents(path: Path) -> dict[str, bytes]:
    """Return a folder's files by their paths in it. A single file is under "."."""
    files = filter(Path.is_file, [path, *path.rglob("*")])
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in files}


def _answer(request: Any) -> Any:
    try:
        return ray.get(request)
    except RayActorError:  # The command is gone, which is no failure of the job.
        raise Terminated from None


def _call(setup: tuple[Any, WorkFiles, Resources, str], call: bytes) -> Any:
    [data], files, resources, fingerprint = setup
    if fingerprint != turnlab_fingerprint():
        raise UserError(
            f"node {ray.util.get_node_ip_address()} has another turnlab than the command"
        )
    # Ray's own handler raises an error, and the job would count as failed rather than as lost.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if not _workers:
        write_files(resources.code, folder := lasting_folder())
        sys.path.insert(0, str(folder))
        _workers.append(Worker.receive(ray.get(data), files, resources))
    current_worker.set(_workers[0])
    return pickle.loads(call)()
