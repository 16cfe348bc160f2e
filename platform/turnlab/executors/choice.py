"""Opens the executor that a command asks for."""

from dataclasses import dataclass
from importlib.util import find_spec

import torch

from turnlab.data.datamodule import DialogueDataModule
from turnlab.errors import UserError, missing_extra
from turnlab.executors.executor import Executor
from turnlab.executors.local import LocalWorkers, ThisProcess
from turnlab.executors.shelf import FolderShelf
from turnlab.executors.work import Needs
from turnlab.tracking.claims import work_folder
from turnlab.tracking.store import Store


@dataclass(frozen=True)
class Placement:
    workers: int | None = None
    """By default 1, or as many as fit on the cluster."""
    ray: str | None = None
    """The address of a cluster."""

    @property
    def is_this_process(self) -> bool:
        return self.ray is None and (self.workers or 1) == 1

    def check(self, store: Store) -> None:
        if self.ray is None:
            return
        if not store.is_server:
            raise UserError(
                f"a cluster can't share the store at {store}: other machines reach neither a local "
                "SQLite file nor its artifacts, and a network disk breaks SQLite's locks. "
                "Start `mlflow server`, and name it with --store or MLFLOW_TRACKING_URI."
            )
        if find_spec("ray") is None:
            raise missing_extra("--ray", "ray")

    def check_artifacts(self, store: Store, experiment_id: str) -> None:
        location = store.client.get_experiment(experiment_id).artifact_location
        if self.ray is not None and location.startswith(("/", "file:")):
            raise UserError(
                "this experiment keeps its artifacts in a folder, which the cluster's machines "
                "don't share. Start `mlflow server` with --artifacts-destination, and name a new "
                "--experiment."
            )

    def executor(self, data: DialogueDataModule, store: Store, needs: Needs) -> Executor:
        shelf = FolderShelf(work_folder(store))
        if needs.gpus and self.ray is None and not torch.accelerator.is_available():
            raise UserError("the recipe asks for gpus, and this machine has none")
        if self.is_this_process:
            return ThisProcess(data, shelf, needs)
        if self.ray is None:
            return LocalWorkers(data, shelf, needs, self.workers or 1)
        from turnlab.executors.ray_cluster import RayCluster

        return RayCluster(data, shelf, needs, self.workers, self.ray)
