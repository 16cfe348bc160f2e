"""Finds the fitted model that each second stage builds on."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import Run as StoredRun
from mlflow.exceptions import MlflowException

from turnlab.data.splits import Partition
from turnlab.errors import UserError, unknown
from turnlab.fingerprints import fingerprint, words_fingerprint
from turnlab.model import Learned, ModelSpec
from turnlab.tasks import Task
from turnlab.tracking.model_folder import Fitted, pack, read_model, unpack
from turnlab.tracking.own_code import Code
from turnlab.tracking.registry import fetch_model, require_trust
from turnlab.tracking.runs import Run
from turnlab.tracking.store import Store

KEPT_MODEL = "kept_model"
"""The tag of a run that holds its model, and the model's folder among its artifacts."""
WINNER = ""


@dataclass(frozen=True)
class FirstStage:
    """A fitted model as a job takes it along, to whichever machine."""

    source: str
    code: Code
    training_dialogues: list[str]
    packed: bytes

    def read(self) -> tuple[ModelSpec, Learned]:
        with TemporaryDirectory() as folder:
            return read_model(unpack(self.packed, Path(folder)))


@dataclass(frozen=True)
class FirstStages:
    models: dict[tuple[str, str | None], Fitted]
    """By variant and fold. One without a fold serves any."""

    @property
    def tasks(self) -> tuple[Task, ...]:
        return Task.union(model.tasks for model in self.models.values())

    @property
    def fingerprint(self) -> str:
        return fingerprint({str(key): model.fingerprint for key, model in self.models.items()})

    def require_agreement(self, code: Code) -> None:
        """A process has one module of each name, and a stored model would put its own there."""
        for model in self.models.values():
            for name, stored in model.code.items():
                if code.get(name, stored) != stored:
                    raise UserError(
                        f"the first stage {model.source} was trained with another {name}. Move "
                        "the second stage's class to a file of its own, or train both stages."
                    )

    def pick(self, variant: str, fold: str | None, partition: Partition) -> FirstStage:
        if variant not in (names := {name for name, _ in self.models}):
            raise UserError(f"first_stage: {unknown('variant', variant, names - {WINNER})}")
        found = self.models.get((variant, fold)) or self.models.get((variant, None))
        if found is None:
            raise UserError(
                "first_stage.source was run with other folds, or without the final fit that "
                "--register needs. Leave it out, to train both stages."
            )
        # A benchmark may have copies in its own train and test, which are no fault of this model.
        held_out = set(map(words_fingerprint, partition.dev + partition.test))
        held_out -= set(map(words_fingerprint, partition.train))
        if seen := held_out.intersection(found.training_dialogues):
            raise UserError(
                f"the first stage {found.source} was trained on {len(seen)} of this run's dev or "
                "test dialogues. Leave out first_stage.source, to train both stages."
            )
        return FirstStage(found.source, found.code, found.training_dialogues, pack(found.folder))


def fetch_first_stages(source: str, store: Store, scratch: Path, trust_code: bool) -> FirstStages:
    """From `runs:/ID`, a parent run or one child; or from a registered model or a folder."""
    if not source.startswith("runs:/"):
        return FirstStages(
            {(WINNER, None): Fitted(fetch_model(source, store, scratch, trust_code), source)}
        )
    store.require()
    run_id = source.removeprefix("runs:/").strip("/")
    try:
        named = store.client.get_run(run_id)
    except MlflowException:
        raise UserError(f"first_stage.source: the store at {store} has no run '{run_id}'") from None
    models = {}
    for run in _runs_with_models(store, named):
        own_id, variant = run.info.run_id, run.data.tags["variant"]
        folder = Run(store, own_id).download(KEPT_MODEL, scratch / own_id)
        require_trust(source, folder, trust_code or store.is_mine)
        is_winner = variant == named.data.tags.get("variant")
        for name in [variant, *[WINNER] * is_winner]:
            models[name, run.data.params.get("fold")] = Fitted(folder, f"runs:/{own_id}")
    if not models:
        raise UserError(
            f"first_stage.source: {source} kept no model. Its recipe needs keep_models."
        )
    return FirstStages(models)


def _runs_with_models(store: Store, named: StoredRun) -> Iterator[StoredRun]:
    yield from [named] if KEPT_MODEL in named.data.tags else []
    yield from Run(store, named.info.run_id).children(f"tags.{KEPT_MODEL} = 'true'")
