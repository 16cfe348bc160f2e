"""Fits a model with a Lightning Trainer."""

import logging
import os
import signal
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any

import torch
import yaml
from lightning import Callback, Trainer, seed_everything
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.strategies import SingleDeviceStrategy

from turnlab.data.datamodule import DialogueDataModule
from turnlab.errors import UserError
from turnlab.experiments.checkpoints import Checkpoints
from turnlab.model import DialogueModel, Learned, ModelSpec, SecondStage
from turnlab.settings import build, complete
from turnlab.tracking.logger import CurveLogger

log = logging.getLogger(__name__)

_DEFAULTS = {
    "devices": 1,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "enable_progress_bar": False,
    "num_sanity_val_steps": 0,
}
_ONE_MACHINE = "lightning.pytorch.plugins.environments.LightningEnvironment"
_NEEDLESS_WARNINGS = (
    ".*resuming from a checkpoint that ended before the epoch ended",
    ".*`srun` command is available",
    ".*`max_epochs` was not set",
    ".*does not have many workers",
    ".*`LightningModule.configure_optimizers` returned `None`",
    ".*smaller than the logging interval",
    ".*passed in a `val_dataloader` but have no `validation_step`",
    ".*GPU available but not used",
    ".*LeafSpec",
    ".*overridden `transfer_batch_to_device`",
)


def processes(settings: Mapping[str, Any]) -> int:
    """How many processes a fit has."""
    with _quiet():
        return _trainer(settings).num_devices


def checked_trainer(settings: Mapping[str, Any], model: DialogueModel) -> dict[str, Any]:
    """The given settings, typed."""
    settings, is_one_device = _tried(yaml.safe_dump(dict(settings)))
    if "logger" in settings:
        raise UserError("trainer.logger can't be set: runs are logged to the store")
    # Under a launcher, each process would otherwise train and log a model of its own.
    if int(os.environ.get("WORLD_SIZE", "1")) > 1 or settings.get("num_nodes", 1) > 1:
        raise UserError(
            "a fit runs on one machine and starts its own processes, so WORLD_SIZE and num_nodes "
            "must be 1. Use --trainer.devices N or --workers N."
        )
    if not is_one_device and not model.automatic_optimization:
        raise UserError(
            "this model's fit runs on one device. To run several at once, use --workers N."
        )
    return dict(settings)


@cache
def _tried(text: str) -> tuple[dict[str, Any], bool]:
    """Cached, because building a Trainer takes longer than many a trial."""
    given = yaml.safe_load(text)
    settings = {k: v for k, v in complete(Trainer, "trainer", given).items() if k in given}
    try:
        with _quiet():
            strategy = _trainer(settings | {"num_nodes": 1}).strategy
    except (MisconfigurationException, ValueError, TypeError, RuntimeError) as error:
        raise UserError(f"trainer: {' '.join(str(error).split())}") from None
    return settings, isinstance(strategy, SingleDeviceStrategy)


def untrained(
    spec: ModelSpec, seed: int, first_stage: tuple[ModelSpec, Learned] | None
) -> DialogueModel:
    seed_everything(seed, verbose=False)  # A model may build layers in `__init__`.
    model = spec.build()
    if first_stage and isinstance(model, SecondStage):
        model.build_on(*first_stage)
    return model


def fit(
    model: DialogueModel,
    data: DialogueDataModule,
    settings: Mapping[str, Any],
    seed: int,
    curves: CurveLogger,
    checkpoints: Checkpoints | None = None,
    watcher: Callback | None = None,
) -> Learned:
    """Checkpoints and the watcher are for models that an optimiser trains. Others fit in one go."""
    with _quiet(), TemporaryDirectory() as scratch:
        seed_everything(seed, workers=True, verbose=False)
        settings = {"default_root_dir": scratch, **settings}
        if _lacks_bfloat16(trainer := _trainer(settings)):
            log.warning("This processor has no bfloat16, so the fit uses 32-bit precision.")
            trainer = _trainer(settings | {"precision": "32-true"})
        trainer.logger, saved = curves, None
        data.ready(model)
        if model.automatic_optimization and any(True for _ in model.parameters()):
            if checkpoints:
                saved, data.serve = checkpoints.attach(trainer), checkpoints.resumable
            if watcher and trainer.world_size == 1:
                trainer.callbacks.append(watcher)  # type: ignore[attr-defined]
        on_interrupt = signal.getsignal(signal.SIGINT)
        try:
            trainer.fit(model, datamodule=data, ckpt_path=saved)
        except (MisconfigurationException, ValueError) as error:
            if isinstance(error, ValueError) and "`val_check_interval`" not in str(error):
                raise
            raise UserError(f"trainer: {' '.join(str(error).split())}") from None
        except SystemExit as exit_:
            # Lightning answers Ctrl-C by ignoring the signal from then on, and exiting.
            if not isinstance(exit_.__context__, KeyboardInterrupt):
                raise
            signal.signal(signal.SIGINT, on_interrupt)
            raise exit_.__context__ from None
    data.conclude(model)
    return model.export()


def _lacks_bfloat16(trainer: Trainer) -> bool:
    """PyTorch's LSTM crashes under mixed precision on such a processor, and all else is slower."""
    is_needed = trainer.strategy.root_device.type == "cpu" and trainer.precision == "bf16-mixed"
    has_onednn = torch.backends.mkldnn.is_available()
    return is_needed and not (has_onednn and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _trainer(settings: Mapping[str, Any]) -> Trainer:
    arguments = {**_DEFAULTS, **settings, "logger": False}
    # Plain DDP runs the whole command again in each process. Spawned ones run only the fit, so
    # this process alone keeps the runs and scores each dialogue once.
    strategy = arguments.get("strategy", "auto")
    if strategy == "ddp" or (strategy == "auto" and arguments["devices"] not in (1, "1")):
        arguments["strategy"] = "ddp_spawn"
    # Or Lightning takes the tasks of a Slurm job for processes of this fit.
    arguments.setdefault("plugins", [{"class_path": _ONE_MACHINE}])
    return build(Trainer, "trainer", arguments)


@contextmanager
def _quiet() -> Iterator[None]:
    """Without Lightning's banners and tips, which a table of runs would repeat for every fit."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with warnings.catch_warnings():
        for message in _NEEDLESS_WARNINGS:
            warnings.filterwarnings("ignore", message)
        yield
