"""Finds concepts in the n-best list and the system's last turn, and needs no spans."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from turnlab.dialogue import NULL_CONCEPT, Dialogue, Turn
from turnlab.errors import require
from turnlab.tasks import Task
from turnlab.text.tokens import without_apostrophes
from turnlab_modules.concepts import evidence
from turnlab_modules.concepts.confidence import LEAST_CONSIDERED, Candidate, ConceptFinder, Finding
from turnlab_modules.concepts.evidence import SIGNS
from turnlab_modules.layers import heard
from turnlab_modules.layers.adamw_training import AdamWModel
from turnlab_modules.layers.user_turns import (
    TOKENISER,
    TOKENISER_TABLE,
    tokeniser_of,
    user_turns,
)

_TURNS_AT_ONCE = 256
_LEAST_STEPS = 50
"""The fewest steps in an epoch. A small corpus is repeated to reach it."""


class Example(NamedTuple):
    """A user turn's features, and the numbers of its reference concepts."""

    bag: heard.Numbered
    signs: evidence.Signs
    concepts: list[int]


class NBest(ConceptFinder, AdamWModel):
    """A multi-label classifier over the name-value pairs seen in training. It gives no spans."""

    tasks = (Task.CONCEPTS,)

    def __init__(
        self,
        size: int = 128,
        dropout: float = 0.3,
        ngram_dropout: float = 0.6,
        learning_rate: float = 0.003,
        batch_size: int = 128,
        weight_decay: float = 0.05,
        hypotheses: int = heard.MOST_HYPOTHESES,
        system_turns: bool = True,
    ) -> None:
        """Set up an untrained model.

        Args:
            size: The size of the n-gram vectors. The hidden layer is twice as large.
            dropout: The dropout rate after each layer.
            ngram_dropout: The share of a turn's n-grams that a training step doesn't see.
            learning_rate: AdamW's peak learning rate. After a warm-up it falls linearly to 0.
            batch_size: The number of user turns in a batch.
            weight_decay: AdamW's weight decay. Raise it if dev loss climbs as training loss falls.
            hypotheses: How many of the recogniser's hypotheses to read, from 1 to 10.
            system_turns: Read what the system said. Without it, only the user's turns are read.
        """
        super().__init__(learning_rate, batch_size, weight_decay)
        require(
            size=(size >= 1, "1 or more"),
            dropout=(0 <= dropout < 1, "at least 0 and below 1"),
            ngram_dropout=(0 <= ngram_dropout < 1, "at least 0 and below 1"),
            hypotheses=(1 <= hypotheses <= heard.MOST_HYPOTHESES, "from 1 to 10"),
        )
        self.hypotheses, self.system_turns = hypotheses, system_turns
        self.size, self.dropout, self.ngram_dropout = size, dropout, ngram_dropout

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        pairs = {pair for turn in user_turns(dialogues) for pair in _pairs(turn)}
        views = map(self._restricted, heard.both_views(dialogues))
        bags = (bag for dialogue in views for bag in evidence.bags(dialogue, TOKENISER))
        self.tables = {
            "ngrams": heard.common(bags, least=6),
            "concepts": sorted(pairs, key=str),
            **TOKENISER_TABLE,
        }
        self.build_layers()

    def batches(self, dialogues: Sequence[Dialogue], training: bool) -> DataLoader[Example]:
        views = heard.both_views(dialogues)
        examples: Any = [
            example
            for turn, example in zip(user_turns(views), self._examples(views), strict=True)
            if turn.concepts is not None
        ]
        if not training:
            return DataLoader(examples, _TURNS_AT_ONCE, collate_fn=list)
        examples *= -(-_LEAST_STEPS * self.batch_size // len(examples))
        return DataLoader(examples, self.batch_size, shuffle=True, collate_fn=list)

    def loss(self, batch: list[Example]) -> tuple[Tensor, int]:
        scores = self._scores(batch)
        targets = torch.zeros_like(scores)
        present = [(row, n) for row, example in enumerate(batch) for n in example.concepts]
        targets[[row for row, _ in present], [number for _, number in present]] = 1
        summed = nn.functional.binary_cross_entropy_with_logits(scores, targets, reduction="sum")
        return summed / len(batch), len(batch)

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        """Batches are lists of examples. `loss` makes its tensors on the model's device."""
        return batch

    def annotate(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        return self.with_concepts(dialogues)

    def findings(self, dialogues: Sequence[Dialogue]) -> Iterator[list[Finding]]:
        examples = self._examples(dialogues)
        turns = iter(user_turns(dialogues))
        while batch := list(islice(examples, _TURNS_AT_ONCE)):
            scores = self._scores(batch)
            probabilities = scores.float().sigmoid()
            likely = probabilities >= LEAST_CONSIDERED
            given: list[list[Finding]] = [[] for _ in batch]
            others = defaultdict(list)
            for (row, number), probability, is_given in zip(
                likely.nonzero().tolist(),
                probabilities[likely].tolist(),
                (scores[likely] > 0).tolist(),
                strict=True,
            ):
                name, value = self.tables["concepts"][number]
                if is_given:
                    given[row].append(Finding(name, [Candidate(value, probability)]))
                else:
                    others[row, name].append(Candidate(value, probability))
            for row, findings in enumerate(given):
                for finding in findings:
                    finding.candidates.extend(others[row, finding.name])
                yield _as_spoken(findings, next(turns))

    def training_text(self) -> str:
        return "the concepts' values and the short phrases that recur in training"

    def build_layers(self) -> None:
        pairs = [tuple(pair) for pair in self.tables["concepts"]]
        self._numbers = {pair: number for number, pair in enumerate(pairs)}
        self._values = evidence.Values([value for _, value in pairs], tokeniser_of(self.tables))
        names = list(dict.fromkeys(name for name, _ in pairs))
        self._names = [names.index(name) for name, _ in pairs]
        self.bags, drop = (
            heard.BagEmbedding(self.tables["ngrams"], self.size),
            nn.Dropout(self.dropout),
        )
        self.hidden = nn.Sequential(
            nn.Tanh(), drop, nn.Linear(self.size, 2 * self.size), nn.ReLU(), drop
        )
        self.of_pairs = nn.Linear(2 * self.size, len(pairs))
        self.of_names = nn.Linear(2 * self.size, len(names) * (1 + len(SIGNS)))
        nn.init.constant_(self.of_pairs.bias, -6)  # Nearly all concepts are absent.

    def _restricted(self, dialogue: Dialogue) -> Dialogue:
        return heard.restricted(dialogue, self.hypotheses, self.system_turns)

    def _examples(self, dialogues: Sequence[Dialogue]) -> Iterator[Example]:
        """Yield an example for each user turn."""
        for dialogue in map(self._restricted, dialogues):
            known = evidence.bags(dialogue, tokeniser_of(self.tables)), self._values.signs(dialogue)
            for turn, bag, signs in zip(user_turns([dialogue]), *known, strict=True):
                targets = [self._numbers[pair] for pair in _pairs(turn) if pair in self._numbers]
                yield Example(self.bags.number(bag), signs, targets)

    def _scores(self, batch: Sequence[Example]) -> Tensor:
        """Return log odds [turn, concept]. All values of a name share its weights for the signs."""
        hidden = self.hidden(self.bags([example.bag for example in batch], self.ngram_dropout))
        signs = torch.zeros(len(batch), len(self._names), 1 + len(SIGNS))
        signs[..., 0] = 1
        if entries := [(row, *entry) for row, e in enumerate(batch) for entry in e.signs.items()]:
            rows, columns, values = zip(*entries, strict=True)
            signs[rows, columns, 1:] = torch.tensor(values)
        weights = self.of_names(hidden).view(len(batch), -1, 1 + len(SIGNS))[:, self._names]
        scores: Tensor = self.of_pairs(hidden) + (weights * signs.to(weights)).sum(dim=2)
        return scores


def _as_spoken(findings: list[Finding], turn: Turn) -> list[Finding]:
    """Sort concepts by where their values are said, as order counts if references have spans."""
    text = without_apostrophes(turn.text.lower())

    def place(finding: Finding) -> tuple[bool, int]:
        value = finding.candidates[0].value
        start = text.find(without_apostrophes(value.lower())) if value else -1
        return start < 0, start

    return sorted(findings, key=place)


def _pairs(turn: Turn) -> list[tuple[str, str | None]]:
    return [
        (concept.name, concept.value)
        for concept in turn.concepts or []
        if concept.name != NULL_CONCEPT
    ]
