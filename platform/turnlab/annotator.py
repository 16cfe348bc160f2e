"""What every model implements. Nothing here needs a training library (docs/extending.md)."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from turnlab.codebook import Code, Codebook
from turnlab.dialogue import Dialogue, Segment, Turn
from turnlab.errors import UserError
from turnlab.tasks import Task

if TYPE_CHECKING:
    from torch import Tensor

    from turnlab.assistant.database import Search
    from turnlab.assistant.domain import Domain
    from turnlab.inference.spec import ModelSpec


@dataclass(frozen=True)
class Learned:
    """Everything that training produced, in forms that are stored without pickle."""

    tables: dict[str, Any]
    """JSON values, such as vocabularies and label names."""
    weights: dict[str, Any]
    """Tensors or NumPy arrays. Each is restored with its original type."""

    def with_parts(self, parts: Mapping[str, "Learned"]) -> "Learned":
        """Return a copy that also holds what other models learned, each under its name."""
        tables = self.tables | {name: part.tables for name, part in parts.items()}
        weights = {f"{n}.{key}": t for n, part in parts.items() for key, t in part.weights.items()}
        return Learned(tables, self.weights | weights)

    def part(self, name: str) -> "Learned":
        """Return what `with_parts` added under this name."""
        keys = (key for key in self.weights if key.startswith(f"{name}."))
        return Learned(self.tables[name], {key[len(name) + 1 :]: self.weights[key] for key in keys})

    def as_stored(self) -> "Learned":
        """Return a copy with the tables as JSON returns them: lists for tuples, and text keys."""
        try:
            return Learned(json.loads(json.dumps(self.tables)), self.weights)
        except TypeError as error:
            raise UserError(f"a model's tables must be JSON values: {error}") from None


@dataclass(frozen=True)
class Runtime:
    """An annotator that gives a trained model's answers without torch, and is stored with it.

    Loading builds the class with `settings` as its arguments, and calls its `restore` with the
    trained model's tables and with `arrays` as the weights.
    """

    class_path: str
    settings: dict[str, Any] | None = None
    """JSON values. By default, the trained model's own settings."""
    arrays: dict[str, Any] | None = None
    """NumPy arrays. One with the name of an exported weight must equal it, and is stored once.
    By default, all exported weights."""


class Annotator(ABC):
    """Maps dialogues to annotated dialogues. Its settings are the arguments of `__init__`.

    A subclass needs only `tasks` and `annotate`. One that learns adds `prepare`, `export` and
    `restore`, and one that an optimiser trains is a `DialogueModel`.
    """

    tasks: tuple[Task, ...]
    """The tasks that it answers. Set it on the class, or in `__init__` where settings decide."""

    reads: tuple[Task, ...] = ()
    """The tasks whose labels it reads, from earlier models in a chain or from the input."""

    decoding_settings: ClassVar[frozenset[str]] = frozenset()
    """Settings that don't affect training, so that variants of them can share one fit."""

    needs_dev: ClassVar[bool] = True
    """False if it needs no dev part, as it makes its choices on folds of its training dialogues.
    It then learns from every label outside a declared test split."""

    learns_from_partial_turns: ClassVar[bool] = False
    """True if `prepare` takes partly checked turns, whose unchecked segments have no act."""

    fixed_acts: ClassVar[Mapping[str, str | Code]] = {}
    """For a model that is made for any input: its `Codebook`, or its acts with readable names."""

    @abstractmethod
    def annotate(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        """Fill in dialogues that were stripped of their answers, keeping any given segments."""

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:  # noqa: B027
        """Learn from the training dialogues whatever needs no optimiser, such as a vocabulary."""

    def conclude(self, dev: Sequence[Dialogue]) -> None:  # noqa: B027
        """Learn from dev after training and before `export`, as in calibrating confidences."""

    def export(self) -> Learned:
        """Return what was learned, to be stored."""
        return Learned({}, {})

    def restore(self, learned: Learned) -> None:  # noqa: B027
        """Make a new instance ready to annotate, from what `export` returned."""

    def runtime(self) -> Runtime | None:
        """Return a form of this restored model that runs without torch, if it has one."""
        return None

    def training_text(self) -> str:
        """Say what `export` holds of the training text, for whoever registers the model."""
        if type(self).export is Annotator.export:
            return "nothing that it learned"
        return "whatever its class stores, which may include words or whole turns"


class SecondStage(ABC):
    """A model that is trained on top of another, which a recipe's `first_stage` names."""

    @abstractmethod
    def build_on(self, spec: "ModelSpec", learned: Learned) -> None:
        """Take the fitted first stage, before `prepare`. If `annotate` needs it, export it too."""


class Calibrated(ABC):
    """A model whose confidences are calibrated on held-out dialogues, pooled over any folds."""

    @abstractmethod
    def evidence(self, held_out: Sequence[Dialogue]) -> list[list[float]]:
        """Annotate labelled dialogues, and return rows of numbers from which to calibrate."""

    @abstractmethod
    def calibrate(self, evidence: Sequence[Sequence[float]]) -> None:
        """Fit the confidences to rows from this model and from those of the other folds."""


class TurnByTurn(ABC):
    """A model that can answer a very long dialogue without holding all of its turns at once."""

    @abstractmethod
    def annotate_turns(self, dialogue: Dialogue) -> Iterator[Turn]:
        """Yield the turns that `annotate` would give. It reads the dialogue's in short slices."""


class Call(ABC):
    """The model's part in one live call."""

    greeting: Turn | None = None
    """What the system says first, if anything."""
    reply: Turn | None = None
    """Its latest reply as a system turn, with a template and concepts where it has them."""
    has_ended = False
    matches: Sequence[Mapping[str, str]] | None = None
    """The rows that satisfy the latest state, if it searches a table."""

    @abstractmethod
    def hear(self, turn: Turn, prompt: Turn | None) -> Turn:
        """Answer a user's turn. `prompt` is the system's turn before it. Both are views."""


class Conversational(ABC):
    """A model that follows a call turn by turn, so that every turn costs the same."""

    @abstractmethod
    def start_call(self, search: "Search | None" = None) -> Call:
        """Begin a call. `search` is a back end to use in place of the model's table."""


class UsesTable(ABC):
    """A model that is given a recipe's `data.database`, and may later be given other rows."""

    domain: "Domain | None" = None
    ontology: Mapping[str, Sequence[str]] = {}
    """Set before `prepare`: the values that a named corpus lists for each slot."""

    @abstractmethod
    def use_domain(self, domain: "Domain") -> None:
        """Take the table with its wording, before `prepare` or after `restore`."""


class UsesCodebook:
    """A model that learns and drafts `codes`: several dimensions, or several codes on a segment.

    No other model is trained on such labels, as it would take each combination for an act.
    """

    codebook = Codebook()
    """Set before `prepare`: all codes, with their rules and definitions. It stays empty where each
    segment has one act, unless the recipe names a `data.codebook`. Where it isn't empty, it is
    stored with the model, and a partly coded segment's view has the person's `checked_codes`."""

    unlabelled: Sequence[Dialogue] = ()
    """Set before `prepare`, if there is a codebook: input views of dialogues without labels."""

    needs_labels: ClassVar[bool] = True
    """False if it can be prepared from a codebook and `unlabelled` alone."""


class TurnEncoder(ABC):
    """A model whose turn embeddings can be exported and plotted."""

    @abstractmethod
    def embed(self, texts: Sequence[str]) -> "Tensor":
        """Return a row for each user turn's text."""


def label_segments(dialogues: Sequence[Dialogue], act_of: Callable[[str], str]) -> list[Dialogue]:
    """Give each segment the act of its text, for `annotate`. An uncut turn is one segment."""

    def label(turn: Turn) -> Turn:
        whole = [Segment(start=0, end=len(turn.text))] if turn.text.strip() else []
        segments = [
            s.replace(act=act_of(turn.text[s.start : s.end])) for s in turn.segments or whole
        ]
        return turn.replace(segments=segments)

    return [dialogue.replace(turns=list(map(label, dialogue.turns))) for dialogue in dialogues]
