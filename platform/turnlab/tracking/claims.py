"""Tells the runs of running commands from those of dead ones, and lets a command resume its runs.

A command holds a file lock, which the system releases when it dies. Others that share a remote
store can't see that lock, so they go by a heartbeat.

The next command closes the runs that a dead one left open. If they came from another machine, it
does so after ten minutes without a heartbeat.
"""

import logging
import shutil
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from mlflow.entities import Run as StoredRun
from mlflow.exceptions import MlflowException

from turnlab.tracking.runs import Run, closing_run, create_run, search
from turnlab.tracking.store import Store
from turnlab.tracking.version_files import discard_unfinished_models

log = logging.getLogger(__name__)

COMMAND_TAG, STAGE_TAG, HEARTBEAT_TAG = "command.key", "command.stage", "command.heartbeat"
_BEAT_SECONDS = 30
_DEAD_AFTER_SECONDS = 600
_ABANDONED_AFTER_SECONDS = 14 * 24 * 3600


def work_folder(store: Store) -> Path:
    """Return the folder for locks, and for the checkpoints and models of unfinished runs."""
    return store.folder / "work"


@dataclass(frozen=True)
class Claim:
    """The sole right to carry out the command that `key` identifies."""

    store: Store
    experiment_id: str
    key: str

    def latest(self, stage: str) -> StoredRun | None:
        """Return the newest parent run that this command made for a stage."""
        query = f"tags.`{COMMAND_TAG}` = '{self.key}' and tags.`{STAGE_TAG}` = '{stage}'"
        return next(iter(search(self.store, [self.experiment_id], query)), None)

    def place(self, parent_id: str) -> str:
        """Return where a parent's checkpoints and models lie, below the work folder."""
        return f"{self.key}/{parent_id}"

    def has_files(self, parent_id: str) -> bool:
        """Tell whether a parent run's work folder is still there."""
        return (work_folder(self.store) / self.place(parent_id)).is_dir()

    @contextmanager
    def parent(
        self, stage: str, name: str, tags: Mapping[str, str], earlier: StoredRun | None
    ) -> Iterator[Run]:
        """Open a new parent run, or reopen an earlier one, and close it on leaving."""
        all_tags = {**tags, COMMAND_TAG: self.key, STAGE_TAG: stage, **_heartbeat()}
        if earlier:
            run = Run(self.store, earlier.info.run_id)
            run.set_tags(all_tags)
            self.store.client.update_run(run.id, "RUNNING")
        else:
            run = create_run(self.store, self.experiment_id, name, all_tags)
        (work_folder(self.store) / self.place(run.id)).mkdir(parents=True, exist_ok=True)
        with closing_run(run, with_children=True), _beating(run):
            yield run

    def remove_files(self) -> None:
        """Delete the work folders of all this command's runs."""
        shutil.rmtree(work_folder(self.store) / self.key, ignore_errors=True)


@contextmanager
def claim(store: Store, experiment_id: str, key: str) -> Iterator[Claim]:
    """Claim a command once no other process runs it, and close the runs of dead commands."""
    lock = _lock(store, key)
    try:
        lock.acquire(timeout=2)
    except Timeout:
        log.info("The same command is running already. This one waits for it.")
        lock.acquire()
    try:
        while elsewhere := _close_dead_runs(store, key):
            log.info(
                "Run %s of the same command was alive on another machine. This one waits until "
                "that ends, or has been silent for %d minutes.",
                *(elsewhere, _DEAD_AFTER_SECONDS // 60),
            )
            time.sleep(_BEAT_SECONDS)
        _remove_abandoned_files(store, key)
        yield Claim(store, experiment_id, key)
    finally:
        lock.release()


def _close_dead_runs(store: Store, own_key: str) -> str | None:
    """Mark dead commands' runs as killed. Returns any run of this command on another machine."""
    twin = None
    experiments = [experiment.experiment_id for experiment in store.client.search_experiments()]
    query = f"status = 'RUNNING' and tags.`{COMMAND_TAG}` != ''"
    for stored in search(store, experiments, query):
        run, key = Run(store, stored.info.run_id), stored.data.tags[COMMAND_TAG]
        if not key.isalnum():
            continue
        is_from_here = store.is_local or (work_folder(store) / key / run.id).is_dir()
        silence = time.time() - float(stored.data.tags.get(HEARTBEAT_TAG, 0))
        if not is_from_here and silence < _DEAD_AFTER_SECONDS:
            twin = run.id if key == own_key else twin
            continue
        with suppress(Timeout), _lock(store, key).acquire(blocking=False):
            if store.client.get_run(run.id).info.status == "RUNNING":
                for child in run.children():
                    discard_unfinished_models(store.client, child)
                run.end("KILLED", with_children=True)
    return twin


def _remove_abandoned_files(store: Store, own_key: str) -> None:
    for folder in work_folder(store).glob("[0-9a-f]" * len(own_key)):
        if folder.name != own_key:
            with suppress(Timeout, FileNotFoundError), _lock(store, folder.name).acquire(0):
                touched = max(path.stat().st_mtime for path in [folder, *folder.rglob("*")])
                if time.time() - touched > _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(folder)


def _lock(store: Store, key: str) -> FileLock:
    """Return the one lock object of a key, so that the thread which holds it can take it again."""
    (folder := work_folder(store) / "locks").mkdir(parents=True, exist_ok=True)
    return FileLock(folder / key, is_singleton=True)


def _heartbeat() -> dict[str, str]:
    return {HEARTBEAT_TAG: str(int(time.time()))}


@contextmanager
def _beating(run: Run) -> Iterator[None]:
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(_BEAT_SECONDS):
            with suppress(MlflowException):  # The server may be back for the next beat.
                run.set_tags(_heartbeat())

    if not run.store.is_local:
        threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
