"""Ranks the training templates, given both sides of the dialogue so far."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.feature_extraction import DictVectorizer
from torch import Tensor, nn
from torch.utils.data import DataLoader

from turnlab.dialogue import Dialogue
from turnlab.errors import require
from turnlab.model import Learned
from turnlab.tasks import Task
from turnlab.text.tokens import Tokeniser, reply_text, reply_tokens
from turnlab_modules.layers import heard
from turnlab_modules.layers.adagrad_training import AdagradModel
from turnlab_modules.layers.ragged_lstm import input_gates, unroll
from turnlab_modules.layers.user_turns import (
    TOKENISER,
    TOKENISER_TABLE,
    tokeniser_of,
    user_turns,
    with_answers,
)

_DIALOGUES_AT_ONCE = 32
_MOST_TEMPLATES = 2000
_NO_ANSWER = -100


class Example(NamedTuple):
    """A dialogue's features and template numbers. Each list has one entry per user turn."""

    bags: list[heard.Numbered]
    answers: list[int]


class Ranker(AdagradModel):
    """An LSTM over the exchanges, each a bag of the system's turn and the n-best list after it."""

    tasks = (Task.RESPONSE,)
    decoding_settings = frozenset({"consensus"})

    def __init__(
        self,
        size: int = 128,
        dropout: float = 0.3,
        learning_rate: float = 0.03,
        batch_size: int = 8,
        patience: int = 2,
        consensus: bool = True,
        hypotheses: int = heard.MOST_HYPOTHESES,
        system_turns: bool = True,
    ) -> None:
        """Set up an untrained model.

        Args:
            size: The size of the n-gram vectors and of the LSTM cell.
            dropout: The dropout rate of the n-grams, and before and after the LSTM.
            learning_rate: AdaGrad's initial learning rate. It is halved whenever dev loss rises.
            batch_size: The number of dialogues in a batch.
            patience: Stop after this many epochs without a new lowest dev loss.
            consensus: Answer with the template nearest to all likely ones, not the likeliest.
            hypotheses: How many of the recogniser's hypotheses to read, from 1 to 10.
            system_turns: Read what the system said. Without it, only the user's turns are read.
        """
        super().__init__(learning_rate, batch_size, patience)
        require(
            size=(size >= 1, "1 or more"),
            dropout=(0 <= dropout < 1, "at least 0 and below 1"),
            hypotheses=(1 <= hypotheses <= heard.MOST_HYPOTHESES, "from 1 to 10"),
        )
        self.hypotheses, self.system_turns = hypotheses, system_turns
        self.size, self.dropout, self.consensus = size, nn.Dropout(dropout), consensus

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        answers = Counter(_answer(d, p) for d in dialogues for p in Task.RESPONSE.targets(d))
        templates = [template for template, _ in answers.most_common(_MOST_TEMPLATES)]
        views = heard.both_views(dialogues)
        known = heard.common(bag for view in views for bag in self._bags(view, TOKENISER))
        self.tables = {"ngrams": known, "templates": templates, **TOKENISER_TABLE}
        self.build_layers()

    def batches(self, dialogues: Sequence[Dialogue], training: bool) -> DataLoader[Example]:
        numbers = {template: number for number, template in enumerate(self.tables["templates"])}
        examples: Any = []
        for dialogue in heard.both_views(dialogues):
            if known := {p: _answer(dialogue, p) for p in Task.RESPONSE.targets(dialogue)}:
                answers = (known.get(position) for position, _, _ in heard.with_prompts(dialogue))
                numbered = [numbers.get(answer, _NO_ANSWER) for answer in answers]
                examples.append(Example(self._numbered(dialogue), numbered))
        size = self.batch_size if training else _DIALOGUES_AT_ONCE
        return DataLoader(examples, size, shuffle=training, collate_fn=list)

    def loss(self, batch: list[Example]) -> Tensor:
        targets = torch.tensor(
            [n for example in batch for n in example.answers], device=self.device
        )
        scores = self._scores([example.bags for example in batch])
        summed = nn.functional.cross_entropy(scores, targets, reduction="sum")
        return summed / (targets != _NO_ANSWER).sum().clamp(min=1)

    def restore(self, learned: Learned) -> None:
        super().restore(learned)
        self._likeness = likeness(self.tables["templates"]) if self.consensus else None

    @torch.no_grad()
    def annotate(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        if not user_turns(dialogues):
            return list(dialogues)
        scores = self._scores(list(map(self._numbered, dialogues))).softmax(dim=1).cpu()
        if self._likeness is not None:
            scores = scores @ self._likeness.T
        best = (self.tables["templates"][number] for number in scores.argmax(dim=1).tolist())
        return with_answers(dialogues, "response", (reply_text(t.split()) for t in best))

    def training_text(self) -> str:
        return "the system's turns, whole, and the users' repeated phrases of up to three words"

    def build_layers(self) -> None:
        tables = self.tables
        self.bags, self.cell = (
            heard.BagEmbedding(tables["ngrams"], self.size),
            nn.LSTMCell(self.size, self.size),
        )
        # Templates are made of their n-grams, so that rare ones learn from those like them.
        parts = [
            dict.fromkeys(sorted(heard.ngrams(t.split(), 2)), 1.0) for t in tables["templates"]
        ]
        self.parts = heard.BagEmbedding(
            sorted({ngram for bag in parts for ngram in bag}), 2 * self.size
        )
        self._templates = list(map(self.parts.number, parts))
        self.bias = nn.Parameter(torch.zeros(len(parts)))

    def _numbered(self, dialogue: Dialogue) -> list[heard.Numbered]:
        return list(map(self.bags.number, self._bags(dialogue, tokeniser_of(self.tables))))

    def _bags(self, dialogue: Dialogue, tokeniser: Tokeniser) -> Iterator[heard.Bag]:
        read = heard.restricted(dialogue, self.hypotheses, self.system_turns)
        for _, turn, prompt in heard.with_prompts(read):
            asked = heard.system_bag(prompt.wording if prompt else "", tokeniser)
            yield heard.user_bag(heard.hypotheses(turn, tokeniser)) | asked

    def _scores(self, dialogues: Sequence[list[heard.Numbered]]) -> Tensor:
        """Return the logits [user turn, template]."""
        exchanges = self.bags([bag for turns in dialogues for bag in turns], self.dropout.p).tanh()
        gates = input_gates(self.cell, self.dropout(exchanges))
        history = unroll(self.cell, gates, [len(turns) for turns in dialogues if turns]).m
        state = self.dropout(torch.cat([history, exchanges], dim=1))
        scores: Tensor = state @ self.parts(self._templates).T + self.bias
        return scores


def likeness(templates: Sequence[str]) -> Tensor:
    """Return templates' Dice similarity [answer, reference], over n-grams of up to four words."""
    bags = []
    for words in map(str.split, templates):
        counts = Counter(
            " ".join(words[i : i + n]) for n in range(1, 5) for i in range(len(words) - n + 1)
        )
        bags.append(
            {f"{time} {ngram}": 1 for ngram, n in counts.items() for time in range(n)} | {"": 1e-3}
        )
    table = DictVectorizer().fit_transform(bags)
    shared = (table @ table.T).toarray()
    sizes = np.diag(shared)
    return torch.tensor(2 * shared / (sizes[:, None] + sizes), dtype=torch.float32)


def _answer(dialogue: Dialogue, position: int) -> str:
    return " ".join(reply_tokens(dialogue.turns[position + 1].wording))
