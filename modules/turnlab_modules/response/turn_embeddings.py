"""The turn embeddings of Bayer, Stepanov and Riccardi (2017), section 2.

As in the paper, this network and the dialogue model are 256 wide and learn by AdaGrad, whose rate
is halved when dev loss rises. Where the paper is silent, we chose as follows:

- The rate starts at 0.03, gradients are clipped at norm 5, and a batch has 32 turns, or 8 dialogues
  in the dialogue model.
- The tagger and each decoder count equally in the loss, as a mean per word. Each decoder has its
  own start token, and decoding is greedy.
- A linear map takes the embeddings to the dialogue model's width.
- A word that occurs only once is hidden half of the time, so that the model learns to handle
  unknown words.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

from turnlab.dialogue import Dialogue
from turnlab.errors import require
from turnlab.model import TurnEncoder
from turnlab.tasks import Task
from turnlab_modules.concepts.candidates import tagged_findings, with_support
from turnlab_modules.concepts.confidence import ConceptFinder, Finding
from turnlab_modules.concepts.tagging import Spanner, TagReader
from turnlab_modules.layers.adagrad_training import AdagradModel
from turnlab_modules.layers.ragged_lstm import end_to_end
from turnlab_modules.layers.user_turns import (
    TOKENISER,
    recognised_copies,
    user_turns,
    with_answers,
    with_context,
)
from turnlab_modules.layers.vocabulary import END, UNKNOWN, Vocabulary
from turnlab_modules.response.turn_network import Encoded, TurnNetwork

_NO_TAG = -100
_TURNS_AT_ONCE = 256


class Example(NamedTuple):
    """A user turn's words and tags, and the system turns to generate from it."""

    words: list[int]
    tags: list[int]
    system_turns: dict[int, list[int]]
    """Keyed by the offset's index in `offsets`. A turn that doesn't exist has no entry or loss."""


class TurnEmbeddings(ConceptFinder, AdagradModel, TurnEncoder):
    """Encodes a user turn, trained to predict its concepts and the system turns around it."""

    decoding_settings = frozenset({"beam"})

    def __init__(
        self,
        slu: bool = True,
        offsets: Sequence[int] = (-1, 1),
        size: int = 256,
        dropout: float = 0.0,
        learning_rate: float = 0.03,
        batch_size: int = 32,
        patience: int = 2,
        beam: int = 1,
        recognised: bool = False,
    ) -> None:
        """Set up an untrained model. The defaults are the paper's SLU+ST[-1,+1].

        Args:
            slu: Learn to tag concepts.
            offsets: The system turns to learn to generate: -1 is the previous one and 1 the next.
            size: The size of the word embeddings and of the LSTM cells.
            dropout: The dropout rate before and after each LSTM.
            learning_rate: AdaGrad's initial learning rate. It is halved whenever dev loss rises.
            batch_size: The number of user turns in a batch.
            patience: Stop after this many epochs without a new lowest dev loss.
            beam: The width of the search for a response; 1 is greedy.
            recognised: Train on the recogniser's 1-best as well as on the transcripts.
        """
        super().__init__(learning_rate, batch_size, patience)
        self.recognised = recognised
        require(
            offsets=(
                0 not in offsets and (slu or 1 in offsets),
                "a list without 0, which includes 1 unless model.slu is true",
            ),
            size=(size >= 1, "1 or more"),
            dropout=(0 <= dropout < 1, "at least 0 and below 1"),
            beam=(1 <= beam <= 64, "from 1 to 64"),
        )
        self.slu, self.offsets = slu, sorted(set(offsets))
        self.size, self.dropout, self.beam = size, dropout, beam
        self.tasks = (*[Task.CONCEPTS] * slu, *[Task.RESPONSE] * (1 in offsets))

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        labelled = [t for t in user_turns(dialogues) if self.slu and t.concepts is not None]
        turns = user_turns(self._with_copies(dialogues))
        system = [
            t for d in dialogues for _, near in with_context(d, self.offsets) for t in near.values()
        ]
        user_counts = Counter(word for turn in turns for word in TOKENISER.forms(turn.text))
        self.spanner = Spanner(labelled, self.recognised)
        self.tables = {
            "user_words": Vocabulary.of(user_counts).words,
            "system_words": Vocabulary.of(Counter(w for turn in system for w in turn)).words,
            "longest_response": max(map(len, system), default=0),
            "concepts": asdict(TagReader.learn(labelled, self.spanner)),
        }
        self.build_layers()
        self._first_rare = len(self.user_words) - sum(n == 1 for n in user_counts.values())
        # Each decoder and the tagger weigh alike: their losses are per word, on average.
        self._user_length = max(user_counts.total() / len(turns), 1)
        self._system_length = 1 + sum(map(len, system)) / max(len(system), 1)

    def batches(self, dialogues: Sequence[Dialogue], training: bool) -> DataLoader[Example]:
        examples: Any = list(self._examples(self._with_copies(dialogues)))
        size = self.batch_size if training else _TURNS_AT_ONCE
        return DataLoader(examples, size, shuffle=training, collate_fn=list)

    def loss(self, batch: list[Example]) -> Tensor:
        encoded = self._encode([example.words for example in batch])
        loss = torch.zeros((), device=self.device)
        if self.slu:
            tags = end_to_end([example.tags for example in batch], self.device)
            summed = cross_entropy(self.network.tag_scores(encoded), tags, reduction="sum")
            loss = loss + summed / self._user_length
        to_generate = [
            (row, *item) for row, e in enumerate(batch) for item in e.system_turns.items()
        ]
        if to_generate:
            rows, starts, targets = zip(*to_generate, strict=True)
            state = encoded.last.rows(list(rows))
            summed = self.network.decoder.loss(self.network.cell, state, starts, targets)
            loss = loss + summed / self._system_length
        return loss / len(batch)

    @property
    def stored_layers(self) -> torch.nn.Module:
        return self.network

    @torch.no_grad()
    def annotate(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        texts = [turn.text for turn in user_turns(dialogues)]
        annotated = self.with_concepts(dialogues)
        if Task.RESPONSE not in self.tasks:
            return annotated
        start, limit = self.offsets.index(1), self.tables["longest_response"]
        responses: dict[str, str] = {}
        for batch, encoded in self._encoded(texts):
            paths = self.network.decoder.generate(
                self.network.cell, encoded.last, start, self.beam, limit
            )
            responses |= dict(zip(batch, map(self.system_words.text, paths), strict=True))
        return with_answers(annotated, "response", (responses[text] for text in texts))

    def with_concepts(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        """Tag the concepts of the user turns, if the model learned to."""
        return super().with_concepts(dialogues) if self.slu else list(dialogues)

    def evidence(self, held_out: Sequence[Dialogue]) -> list[list[float]]:
        return super().evidence(held_out) if self.slu else []

    def findings(self, dialogues: Sequence[Dialogue]) -> list[list[Finding]]:
        turns, by_text = user_turns(dialogues), {}
        for batch, encoded in self._encoded([turn.text for turn in turns]):
            scores = self.network.tag_scores(encoded)
            tags = [self.reader.tags[number] for number in scores.argmax(dim=1).tolist()]
            probabilities = scores.float().softmax(dim=1).cpu().numpy()
            places = pairwise(accumulate(encoded.lengths, initial=0))
            for text, (first, stop) in zip(batch, places, strict=True):
                of_name = partial(self._tag_probabilities, probabilities[first:stop])
                by_text[text] = tagged_findings(self.reader, text, tags[first:stop], of_name)
        return [with_support(self.reader, turn, by_text[turn.text]) for turn in turns]

    def embed(self, texts: Sequence[str]) -> Tensor:
        rows: dict[str, Tensor] = {}
        for batch, encoded in self._encoded(texts):
            rows |= dict(zip(batch, encoded.turn_embeddings, strict=True))
        return (
            torch.stack([rows[text] for text in texts]) if texts else torch.empty(0, 2 * self.size)
        )

    def training_text(self) -> str:
        return (
            "the words of the training turns, their concepts' phrases and values, "
            "and weights that can recite system turns"
        )

    def build_layers(self) -> None:
        tables = self.tables
        self.reader = TagReader(**tables["concepts"])
        self.user_words = Vocabulary(tables["user_words"])
        self.system_words = Vocabulary(tables["system_words"])
        self.network = TurnNetwork(
            user_words=len(self.user_words),
            tags=len(self.reader.tags) if self.slu else 0,
            system_words=len(self.system_words),
            offsets=len(self.offsets),
            size=self.size,
            dropout=self.dropout,
        )

    def _tag_probabilities(self, probabilities: np.ndarray, name: str) -> list[list[float]]:
        pairs: list[list[float]] = probabilities[:, self.reader.columns(name)].tolist()
        return pairs

    def _with_copies(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        return [*dialogues, *recognised_copies(dialogues if self.recognised else [])]

    def _words(self, text: str) -> list[int]:
        return self.user_words.numbers(self.reader.tokeniser.forms(text)) or [END]

    def _examples(self, dialogues: Sequence[Dialogue]) -> Iterator[Example]:
        numbers = {tag: number for number, tag in enumerate(self.reader.tags)}
        for dialogue in dialogues:
            for turn, around in with_context(dialogue, self.offsets):
                words, is_tagged = self._words(turn.text), self.slu and turn.concepts is not None
                tags = (
                    [numbers.get(tag, _NO_TAG) for tag in self.spanner.tags(turn)]
                    if is_tagged
                    else []
                )
                system = {
                    self.offsets.index(o): self.system_words.numbers(t) for o, t in around.items()
                }
                if is_tagged or system:
                    yield Example(words, tags or [_NO_TAG] * len(words), system)

    def _encode(self, turns: Sequence[Sequence[int]]) -> Encoded:
        words = end_to_end(turns, self.device)
        if self.training:  # Words seen once stand in for unseen ones, half of the time.
            hidden = (words >= self._first_rare) & (
                torch.rand(len(words), device=self.device) < 0.5
            )
            words = words.masked_fill(hidden, UNKNOWN)
        return self.network.encode(words, list(map(len, turns)))

    def _encoded(self, texts: Sequence[str]) -> Iterator[tuple[list[str], Encoded]]:
        """Encode the distinct texts, and yield each batch with its encoding."""
        distinct = list(dict.fromkeys(texts))
        for first in range(0, len(distinct), _TURNS_AT_ONCE):
            batch = distinct[first : first + _TURNS_AT_ONCE]
            yield batch, self._encode(list(map(self._words, batch)))
