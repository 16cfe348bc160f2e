"""What the platform asks of a model. docs/extending.md builds one of each kind."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from lightning import LightningModule
from torch import Tensor

from turnlab.dialogue import Dialogue, Segment, Turn
from turnlab.errors import UserError
from turnlab.settings import build, complete, import_class
from turnlab.tasks import Task
from turnlab.weights import skipping_random_weights

if TYPE_CHECKING:
    from turnlab.data.evaluation import EvalSet


@dataclass(frozen=True)
class Learned:
    """All that a fit produced, in forms that are stored without pickle."""

    tables: dict[str, Any]
    """JSON values, such as vocabularies and label names."""
    weights: dict[str, Tensor]

    def with_parts(self, parts: Mapping[str, "Learned"]) -> "Learned":
        """With what other models learned, each under a name that `part` takes."""
        tables = self.tables | {name: part.tables for name, part in parts.items()}
        weights = {f"{n}.{key}": t for n, part in parts.items() for key, t in part.weights.items()}
        return Learned(tables, self.weights | weights)

    def part(self, name: str) -> "Learned":
        """What `with_parts` added under this name."""
        keys = (key for key in self.weights if key.startswith(f"{name}."))
        return Learned(self.tables[name], {key[len(name) + 1 :]: self.weights[key] for key in keys})

    def as_stored(self) -> "Learned":
        """With the tables as they come back from JSON: tuples as lists, and all keys as text."""
        try:
            return Learned(json.loads(json.dumps(self.tables)), self.weights)
        except TypeError as error:
            raise UserError(f"a model's tables must be JSON values: {error}") from None


class Annotator(ABC):
    """Maps dialogues to annotated dialogues. Its settings are the arguments of `__init__`.

    A subclass needs only `tasks` and `annotate`. One that learns adds `prepare`, `export` and
    `restore`, and one that an optimiser trains is a `DialogueModel`.
    """

    tasks: tuple[Task, ...]
    """What it answers. Set it on the class, or in `__init__` where settings decide."""

    decoding_settings: ClassVar[frozenset[str]] = frozenset()
    """Settings that leave `export` unchanged, so that their variants share one fit."""

    needs_dev: ClassVar[bool] = True
    """False if it needs no dev part, as it makes its choices on folds of its training dialogues.
    It then learns from every label outside a declared test split."""

    learns_from_partial_turns: ClassVar[bool] = False
    """True if `prepare` takes partly checked turns, whose unchecked segments have no act."""

    fixed_acts: ClassVar[Mapping[str, str]] = {}
    """For a model that is made for any input: the acts that it gives, with their readable names."""

    @abstractmethod
    def annotate(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        """Fill in dialogues that were stripped of their answers, keeping any given segments."""

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:  # noqa: B027
        """Learn from the training dialogues whatever needs no optimiser, such as a vocabulary."""

    def conclude(self, dev: Sequence[Dialogue]) -> None:  # noqa: B027
        """After training and before `export`: learn from dev, such as how confident to be."""

    def export(self) -> Learned:
        """Return what was learned, to be stored."""
        return Learned({}, {})

    def restore(self, learned: Learned) -> None:  # noqa: B027
        """Make a new instance ready to annotate, from what `export` returned."""

    def training_text(self) -> str:
        """Say what `export` holds of the training text, for whoever registers the model."""
        if type(self).export is Annotator.export:
            return "nothing that it learned"
        return "whatever its class stores, which may include words or whole turns"


class DialogueModel(LightningModule, Annotator):
    """An annotator that Lightning trains on a `DialogueDataModule`.

    By default it stores `tables` and its `state_dict`, and is restored by `build_layers`. A model
    that learns all in `prepare` needs no `batches`, `training_step` or optimiser.
    """

    tables: dict[str, Any]
    """JSON values that `prepare` learned, such as a vocabulary."""

    def build_layers(self) -> None:
        """Create the layers, whose sizes may depend on `tables`. `prepare` should end with it."""

    def batches(self, dialogues: Sequence[Dialogue], training: bool) -> Iterable[Any]:
        """An epoch's batches for `training_step` or `validation_step`: a list or a DataLoader."""
        return []

    def training_step(self, *args: Any, **kwargs: Any) -> Any:
        """Return a batch's loss, as in any LightningModule."""

    def configure_optimizers(self) -> Any:
        """Return the optimiser, as in any LightningModule. By default there is none."""
        return None

    def test_step(self, test_set: "EvalSet") -> None:
        """Log all scores of the test dialogues, for `Trainer.test`."""
        scores = test_set.evaluate(self).scores
        self.log_dict({f"test/{name}": score for name, score in scores.items()}, batch_size=1)

    def predict_step(self, test_set: "EvalSet") -> list[Dialogue]:
        """Return the test dialogues with this model's answers, for `Trainer.predict`."""
        return list(test_set.evaluate(self).predictions())

    def export(self) -> Learned:
        return Learned(getattr(self, "tables", {}), self.stored_layers.state_dict())

    def restore(self, learned: Learned) -> None:
        self.tables = learned.tables
        with skipping_random_weights():
            self.build_layers()
        # The layers take the tensors themselves, so that memory never holds two copies.
        types = {name: tensor.dtype for name, tensor in self.stored_layers.state_dict().items()}
        weights = {name: t.to(types.get(name, t.dtype)) for name, t in learned.weights.items()}
        self.stored_layers.load_state_dict(weights, assign=True)

    @property
    def stored_layers(self) -> torch.nn.Module:
        """The module whose weights are stored. By default, the whole model."""
        return self


class SecondStage(ABC):
    """A model that is trained on top of another, which a recipe's `first_stage` names."""

    @abstractmethod
    def build_on(self, spec: "ModelSpec", learned: Learned) -> None:
        """Take the fitted first stage, before `prepare`. If `annotate` needs it, export it too."""


class Calibrated(ABC):
    """A model whose confidences are fitted to held-out dialogues: with folds, to all of them."""

    @abstractmethod
    def evidence(self, held_out: Sequence[Dialogue]) -> list[list[float]]:
        """Annotate labelled dialogues, and return rows of numbers that show how that went."""

    @abstractmethod
    def calibrate(self, evidence: Sequence[Sequence[float]]) -> None:
        """Fit the confidences to rows from this model and from those of the other folds."""


class TurnEncoder(ABC):
    """A model whose turn embeddings can be exported and plotted."""

    @abstractmethod
    def embed(self, texts: Sequence[str]) -> Tensor:
        """A row for each user turn's text."""


@dataclass(frozen=True)
class ModelSpec:
    """An annotator's class and settings, as a recipe or a stored model names them."""

    class_path: str
    init_args: dict[str, Any]

    @property
    def model_class(self) -> type[Annotator]:
        return import_class(self.class_path, Annotator)  # type: ignore[type-abstract]

    def with_settings(self, settings: Mapping[str, Any]) -> "ModelSpec":
        """A checked copy, with some settings changed and all defaults written out."""
        init_args = complete(self.model_class, "model", {**self.init_args, **settings})
        return ModelSpec(self.class_path, init_args)

    def build(self) -> Annotator:
        """A new instance that has learned nothing."""
        return build(self.model_class, "model", self.init_args)

    def restore(self, learned: Learned, device: torch.device | str = "cpu") -> Annotator:
        """A new instance that is ready to annotate."""
        model = self.build()
        model.restore(learned)
        if isinstance(model, torch.nn.Module):
            model.to(device).eval()
        return model


def needs_trainer(model: Annotator) -> bool:
    """Whether the model has a `training_step`. Any other has learned all once it is prepared."""
    return (
        isinstance(model, DialogueModel)
        and type(model).training_step is not DialogueModel.training_step
    )


def label_segments(dialogues: Sequence[Dialogue], act_of: Callable[[str], str]) -> list[Dialogue]:
    """For `annotate`: give each segment the act of its text. An uncut turn is one segment."""

    def label(turn: Turn) -> Turn:
        whole = [Segment(start=0, end=len(turn.text))] if turn.text.strip() else []
        segments = [
            s.replace(act=act_of(turn.text[s.start : s.end])) for s in turn.segments or whole
        ]
        return turn.replace(segments=segments)

    return [dialogue.replace(turns=list(map(label, dialogue.turns))) for dialogue in dialogues]
