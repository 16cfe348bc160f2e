"""What the platform asks of a model (docs/extending.md shows a whole one)."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from lightning import LightningModule
from torch import Tensor

from turnlab.dialogue import Dialogue
from turnlab.settings import build, complete, import_class
from turnlab.tasks import Task


@dataclass(frozen=True)
class Learned:
    """All that a fit produced, in forms that are stored without pickle."""

    tables: dict[str, Any]
    """JSON values, such as vocabularies and label names."""
    weights: dict[str, Tensor]


class DialogueModel(LightningModule, ABC):
    """Maps dialogues to annotated dialogues. Its settings are the arguments of `__init__`."""

    tasks: tuple[Task, ...]
    """Set on the class, or in `__init__` where settings decide."""
    decoding_settings: ClassVar[frozenset[str]] = frozenset()
    """Settings that leave `export` unchanged, so that their variants share one fit."""

    @abstractmethod
    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        """Learn vocabularies from the training dialogues and build what is to be trained."""

    @abstractmethod
    def batches(self, dialogues: Sequence[Dialogue], training: bool) -> Iterable[Any]:
        """An epoch's batches for `training_step` or `validation_step`: a list or a DataLoader."""

    def conclude(self, dev: Sequence[Dialogue]) -> None:
        """After training and before `export`: learn from dev, such as how sure to be."""

    @abstractmethod
    def export(self) -> Learned:
        """What was learned."""

    @abstractmethod
    def restore(self, learned: Learned) -> None:
        """Make a new instance ready to annotate."""

    @abstractmethod
    def annotate(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        """Fill in dialogues that were stripped of their answers, keeping any given segments."""

    def training_text(self) -> str:
        """What `export` holds of the training text, told to whoever registers the model."""
        return "whatever its class stores, which may include words or whole turns"


class SecondStage(ABC):
    """A model that is trained on top of another, which a recipe's `first_stage` names."""

    @abstractmethod
    def build_on(self, spec: "ModelSpec", learned: Learned) -> None:
        """Take the fitted first stage, before `prepare`. `export` must include it."""


class TurnEncoder(ABC):
    """A model whose turn embeddings can be exported and plotted."""

    @abstractmethod
    def embed(self, texts: Sequence[str]) -> Tensor:
        """A row for each user turn's text."""


@dataclass(frozen=True)
class ModelSpec:
    """A model's class and settings, as a recipe or a stored model names them."""

    class_path: str
    init_args: dict[str, Any]

    @property
    def model_class(self) -> type[DialogueModel]:
        return import_class(self.class_path, DialogueModel)  # type: ignore[type-abstract]

    def with_settings(self, settings: Mapping[str, Any]) -> "ModelSpec":
        """A checked copy, with some settings changed and all defaults written out."""
        init_args = complete(self.model_class, "model", {**self.init_args, **settings})
        return ModelSpec(self.class_path, init_args)

    def build(self) -> DialogueModel:
        return build(self.model_class, "model", self.init_args)

    def restore(self, learned: Learned) -> DialogueModel:
        model = self.build()
        model.restore(learned)
        return model.eval()
