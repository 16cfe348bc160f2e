"""The dialogue model of Bayer, Stepanov and Riccardi (2017): section 3 and figure 3."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError, require
from turnlab.model import Learned, ModelSpec, SecondStage, TurnEncoder
from turnlab.tasks import Task
from turnlab_modules.layers.adagrad_training import AdagradModel
from turnlab_modules.layers.ragged_lstm import State, input_gates, unroll
from turnlab_modules.layers.user_turns import (
    recognised_copies,
    user_turns,
    with_answers,
    with_context,
)
from turnlab_modules.layers.vocabulary import Vocabulary
from turnlab_modules.response.decoder import Decoder
from turnlab_modules.response.turn_embeddings import TurnEmbeddings

_FIRST = "first_stage."
_DIALOGUES_AT_ONCE = 32


class Example(NamedTuple):
    """A dialogue's turn embeddings, and the response to each user turn that has one."""

    embeddings: Tensor
    """[user turn, embedding]"""
    responses: list[list[int] | None]


class _FirstStage(NamedTuple):
    """A plain tuple keeps the encoder out of this model's parameters, and so frozen."""

    spec: ModelSpec
    encoder: TurnEmbeddings


class TurnLstm(AdagradModel, SecondStage, TurnEncoder):
    """An LSTM over the turn embeddings of the whole dialogue, whose cell its decoder shares."""

    tasks: tuple[Task, ...] = (Task.RESPONSE,)
    decoding_settings = frozenset({"beam"})

    def __init__(
        self,
        size: int = 256,
        dropout: float = 0.0,
        learning_rate: float = 0.03,
        batch_size: int = 8,
        patience: int = 2,
        beam: int = 1,
        recognised: bool = False,
    ) -> None:
        """Set up an untrained second stage.

        Args:
            size: The size of the word embeddings and of the LSTM cell.
            dropout: The dropout rate before and after the LSTM.
            learning_rate: AdaGrad's initial learning rate. It is halved whenever dev loss rises.
            batch_size: The number of dialogues in a batch.
            patience: Stop after this many epochs without a new lowest dev loss.
            beam: The width of the search for a response; 1 is greedy.
            recognised: Train on the recogniser's 1-best as well as on the transcripts.
        """
        super().__init__(learning_rate, batch_size, patience)
        self.recognised = recognised
        require(
            size=(size >= 1, "1 or more"),
            dropout=(0 <= dropout < 1, "at least 0 and below 1"),
            beam=(1 <= beam <= 64, "from 1 to 64"),
        )
        self.size, self.dropout, self.beam = size, nn.Dropout(dropout), beam

    def build_on(self, spec: ModelSpec, learned: Learned) -> None:
        if not isinstance(encoder := spec.restore(learned), TurnEmbeddings):
            raise UserError(
                f"the first stage must be a turn-embeddings model, not {spec.class_path}"
            )
        self.first = _FirstStage(spec, encoder)
        self.tasks = (*[Task.CONCEPTS] * encoder.slu, Task.RESPONSE)

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        responses = [near[1] for d in dialogues for _, near in with_context(d, [1]) if near]
        counts = Counter(word for response in responses for word in response)
        self.tables = {
            "words": Vocabulary.of(counts).words,
            "longest_response": max(map(len, responses)),
        }
        self.build_layers()
        self._words_a_dialogue = (counts.total() + len(responses)) / len(dialogues)

    def batches(self, dialogues: Sequence[Dialogue], training: bool) -> DataLoader[Example]:
        """The turn embeddings are computed here, once for all epochs."""
        examples: Any = []
        dialogues = [*dialogues, *recognised_copies(dialogues if self.recognised else [])]
        for dialogue, embeddings in zip(dialogues, self._embed_each(dialogues), strict=True):
            responses = [
                self.words.numbers(near[1]) if near else None
                for _, near in with_context(dialogue, [1])
            ]
            if any(response is not None for response in responses):
                examples.append(Example(embeddings, responses))
        size = self.batch_size if training else _DIALOGUES_AT_ONCE
        return DataLoader(examples, size, shuffle=training, collate_fn=list)

    def loss(self, batch: list[Example]) -> Tensor:
        states = self._dialogue_states([example.embeddings for example in batch])
        responses = [response for example in batch for response in example.responses]
        rows = [row for row, response in enumerate(responses) if response is not None]
        targets = [response for response in responses if response is not None]
        summed = self.decoder.loss(self.cell, states.rows(rows), [0] * len(rows), targets)
        return summed / (self._words_a_dialogue * len(batch))

    def export(self) -> Learned:
        spec, encoder = self.first
        learned = encoder.export()
        first = {"model": vars(spec), "tables": learned.tables}
        weights = {_FIRST + name: tensor for name, tensor in learned.weights.items()}
        return Learned({**self.tables, "first_stage": first}, self.state_dict() | weights)

    def restore(self, learned: Learned) -> None:
        first, weights = learned.tables["first_stage"], learned.weights.items()
        first_weights = {k.removeprefix(_FIRST): v for k, v in weights if k.startswith(_FIRST)}
        self.build_on(ModelSpec(**first["model"]), Learned(first["tables"], first_weights))
        super().restore(
            Learned(learned.tables, {k: v for k, v in weights if not k.startswith(_FIRST)})
        )

    @torch.no_grad()
    def annotate(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        if not user_turns(dialogues):
            return list(dialogues)
        state = self._dialogue_states(self._embed_each(dialogues))
        paths = self.decoder.generate(
            self.cell, state, 0, self.beam, self.tables["longest_response"]
        )
        understood = self.first.encoder.with_concepts(dialogues)
        return with_answers(understood, "response", map(self.words.text, paths))

    def embed(self, texts: Sequence[str]) -> Tensor:
        with torch.no_grad():
            return self.first.encoder.to(self.device).embed(texts)

    def training_text(self) -> str:
        return self.first.encoder.training_text()

    def build_layers(self) -> None:
        self.words = Vocabulary(self.tables["words"])
        self.projection = nn.Linear(2 * self.first.encoder.size, self.size)
        self.cell = nn.LSTMCell(self.size, self.size)
        self.decoder = Decoder(len(self.words), 1, self.size, self.dropout.p)

    def _embed_each(self, dialogues: Sequence[Dialogue]) -> Sequence[Tensor]:
        embeddings = self.embed([turn.text for turn in user_turns(dialogues)])
        return torch.split(embeddings, [len(user_turns([dialogue])) for dialogue in dialogues])

    def _dialogue_states(self, embeddings: Sequence[Tensor]) -> State:
        """Return the state after each user turn, dialogue after dialogue."""
        inputs = self.dropout(
            self.projection(torch.cat(list(embeddings)).to(self.projection.weight))
        )
        lengths = [len(turns) for turns in embeddings if len(turns)]
        return unroll(self.cell, input_gates(self.cell, inputs), lengths)
