"""Tracks the dialogue state from n-best lists, for known values and for new ones.

At each turn it finds candidate values in up to ten hypotheses, also mistyped or partial ones, and a
CRF proposes new ones. It describes each candidate by the words around it, by how likely it was
heard, and by the system's last turn. One recurrent cell, with the same weights for all values, then
updates their probabilities.
"""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from turnlab.assistant.generation import is_generated
from turnlab.dialogue import Dialogue, Turn
from turnlab.errors import UserError, require
from turnlab.model import Learned, Runtime
from turnlab.system.memory import no_collection
from turnlab.system.progress import tracked
from turnlab.tasks import Task
from turnlab_modules.layers.adamw_training import AdamWModel
from turnlab_modules.layers.heard import both_views
from turnlab_modules.layers.onnx_export import export_network
from turnlab_modules.state import counting
from turnlab_modules.state.evidence import SIGNS, Evidence, Listener
from turnlab_modules.state.lexicon import Candidate, Lexicon
from turnlab_modules.state.network import TrackerStep
from turnlab_modules.state.new_values import NewValues, train_crf
from turnlab_modules.state.tracking import (
    CRF,
    INPUTS,
    NONE,
    OUTPUTS,
    VECTORS,
    Encoded,
    Encoder,
    Numbered,
    TrackerRuntime,
    Tracking,
)

MOST_SLOTS = 300
_FOLDS = 6
_WITHOUT_ACTS = 0.25
_ACT_WEIGHT = 1.5
_LEAST_CALLS_OF_FEATURE = 3
_LEAST_STEPS = 60
"""The fewest steps in an epoch. A small corpus is repeated to reach it."""
_LONGEST_CALL = 60
"""Training reads only so many user turns of a dialogue."""
_CRF_CALLS, _INVENTED_CALLS = 1500, 600


class Example(NamedTuple):
    """A user's turn of a call, whose candidates are those of the turn before and any new ones."""

    encoded: Encoded
    is_true: np.ndarray
    """Whether each candidate is its slot's value in the reference."""
    acts: np.ndarray
    """Whether the turn has each act, or -1 throughout if that isn't known."""


class Tracker(Tracking, AdamWModel):
    """A recurrent cell for each slot and candidate value, all with the same weights.

    It reads the words around a value, and not only the value, so it can track values that training
    never had. Candidates come from the values of training and of a table, and from a CRF.
    """

    decoding_settings = frozenset({"new_value_threshold"})
    runtime_class: type[Tracking] = TrackerRuntime

    def __init__(
        self,
        size: int = 64,
        dropout: float = 0.25,
        ngram_dropout: float = 0.65,
        learning_rate: float = 0.005,
        batch_size: int = 24,
        weight_decay: float = 0.05,
        invented_share: float = 0.8,
        new_value_threshold: float = 0.03,
    ) -> None:
        """Set up an untrained tracker.

        Args:
            size: The size of the n-gram vectors and of each candidate's memory.
            dropout: The dropout rate after each layer.
            ngram_dropout: The share of a turn's n-grams that a training step doesn't see.
            learning_rate: AdamW's peak learning rate. After a warm-up it falls linearly to 0.
            batch_size: The number of dialogues in a batch.
            weight_decay: AdamW's weight decay.
            invented_share: Training adds copies of dialogues in which this share of the values of
                the most varied slot are made up. With 0, it tracks only values that it was given.
            new_value_threshold: A value that no list has is considered if the CRF gives it this
                probability. Raise it where new values are rare.
        """
        super().__init__(learning_rate, batch_size, weight_decay)
        require(
            size=(size >= 1, "1 or more"),
            dropout=(0 <= dropout < 1, "at least 0 and below 1"),
            ngram_dropout=(0 <= ngram_dropout < 1, "at least 0 and below 1"),
            invented_share=(0 <= invented_share <= 1, "from 0 to 1"),
            new_value_threshold=(0 <= new_value_threshold <= 1, "from 0 to 1"),
        )
        self.size, self.dropout, self.ngram_dropout = size, dropout, ngram_dropout
        self.invented_share, self.new_value_threshold = invented_share, new_value_threshold

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        with no_collection():
            self._prepare([dialogue for dialogue in dialogues if Task.STATE.is_labelled(dialogue)])
        self.build_layers()

    def batches(self, dialogues: Sequence[Dialogue], training: bool) -> Any:
        if not training:
            listener, encoder = self.parts
            read = (
                list(_read(view, listener, encoder.first_candidates()))
                for view in both_views(dialogues)
            )
            calls = [
                _examples(call, encoder, listener.lexicon, self.tables["acts"])
                for call in read
                if call
            ]
            return [calls[start : start + 64] for start in range(0, len(calls), 64)]
        calls = self._calls * -(-_LEAST_STEPS * self.batch_size // len(self._calls))
        return DataLoader(calls, self.batch_size, shuffle=True, collate_fn=list)  # type: ignore[arg-type]

    def loss(self, batch: list[list[Example]]) -> tuple[Tensor, int]:
        """Run the calls side by side. The longest come first, so a step only drops the last."""
        calls, slots = sorted(batch, key=len, reverse=True), len(self.tables["values"])
        steps = [[call[n] for call in calls if len(call) > n] for n in range(len(calls[0]))]
        examples = [example for step in steps for example in step]
        bags = Numbered(*map(np.concatenate, zip(*(e.encoded.bags for e in examples), strict=True)))
        rows = [2 * len(step) + sum(len(example.is_true) for example in step) for step in steps]
        total, sizes = self._tensor(np.zeros((), np.float32)), [0] * len(calls)
        memory, after = self._tensor(np.zeros((0, self.size), np.float32)), total.new_zeros(0, 1)
        for step, vectors in zip(steps, self._summed(bags).split(rows), strict=True):
            counts = np.array([len(example.is_true) for example in step])
            is_turn = np.concatenate([np.arange(count + 2) < 2 for count in counts])
            _, signs, groups, kinds = zip(*(example.encoded for example in step), strict=True)
            of_calls = np.repeat(np.arange(len(step)) * slots, counts)
            # A candidate goes on from its row of the step before, or else from a row of zeros.
            starts, earlier = np.cumsum([0, *sizes]), list[np.ndarray]()
            for start, size, count in zip(starts, sizes, counts, strict=False):
                earlier += [np.arange(start, start + size), np.full(count - size, starts[-1])]
            origin, kind = (
                self._tensor(np.concatenate(earlier)),
                self._tensor(np.concatenate(kinds)),
            )
            memory, after = (
                nn.functional.pad(old, (0, 0, 0, 1))[origin] for old in (memory, after)
            )
            memory, after, logits = self.step(
                vectors[self._tensor(is_turn)],
                vectors[self._tensor(~is_turn)],
                self._tensor(np.concatenate(signs)),
                self._tensor(np.concatenate(groups) + of_calls),
                kind,
                memory,
                after if any(sizes) else (kind == 0)[:, None].to(after),
            )
            is_true = self._tensor(np.concatenate([example.is_true for example in step]))
            acts = self._tensor(np.stack([example.acts for example in step]))
            wrong = nn.functional.binary_cross_entropy_with_logits(logits, acts, reduction="none")
            total = (
                total
                - (after[is_true] + 1e-9).log().sum()
                + _ACT_WEIGHT * (wrong * (acts >= 0)).sum()
            )
            sizes = counts.tolist()
        return total / len(examples), len(examples)

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        """Batches are lists of examples. `loss` makes its tensors on the model's device."""
        return batch

    def build_layers(self) -> None:
        self.vectors = nn.EmbeddingBag(len(self.tables["features"]) + 1, self.size, mode="sum")
        nn.init.normal_(self.vectors.weight, std=0.01)
        slots, acts = len(self.tables["values"]), len(self.tables["acts"])
        self.step = TrackerStep(slots, acts, self.size, self.dropout)

    def export(self) -> Learned:
        return Learned(
            self.tables, self.state_dict() | ({} if self.crf is None else {CRF: self.crf})
        )

    def restore(self, learned: Learned) -> None:
        self.take(learned)
        super().restore(
            replace(learned, weights={n: w for n, w in learned.weights.items() if n != CRF})
        )

    def runtime(self) -> Runtime:
        shapes = (2, self.size), (3, self.size), (3, len(SIGNS)), (3,), (3,), (3, self.size), (3, 1)
        example = {
            name: torch.zeros(shape, dtype=torch.long if len(shape) == 1 else torch.float32)
            for name, shape in zip(INPUTS, shapes, strict=True)
        }
        axes = {name: {0: "candidates"} for name in INPUTS[1:]}
        step = TrackerStep(len(self.tables["values"]), len(self.tables["acts"]), self.size, 0)
        step.load_state_dict(weights := self.step.state_dict())
        arrays = export_network(step.eval(), example, OUTPUTS, weights, axes=axes)
        arrays[VECTORS] = self.vectors.weight.detach().cpu().numpy()
        arrays |= {} if self.crf is None else {CRF: self.crf}
        runs, settings = (
            self.runtime_class,
            {name: getattr(self, name) for name in self.decoding_settings},
        )
        return Runtime(f"{runs.__module__}.{runs.__name__}", settings, arrays)

    @torch.no_grad()
    def summed_vectors(self, bags: Numbered) -> np.ndarray:
        return self._summed(bags).float().cpu().numpy()

    @torch.no_grad()
    def run_step(self, inputs: Mapping[str, np.ndarray]) -> Sequence[np.ndarray]:
        outputs = self.step(*map(self._tensor, inputs.values()))
        return [output.float().cpu().numpy() for output in outputs]

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the CRF's tagger when Lightning sends the model to another process."""
        return super().__getstate__() | {"_parts": None}

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def _summed(self, bags: Numbered) -> Tensor:
        weights = nn.functional.dropout(
            self._tensor(bags.weights), self.ngram_dropout, self.training
        )
        starts = self._tensor(bags.lengths.cumsum() - bags.lengths)
        summed: Tensor = self.vectors(self._tensor(bags.numbers), starts, weights)
        return summed

    def _prepare(self, dialogues: list[Dialogue]) -> None:
        """Learn the tables and the CRF, and read all the training turns once."""
        logged = [dialogue for dialogue in dialogues if not is_generated(dialogue)]
        values, everyday = (
            counting.known_values(logged, self.domain),
            counting.everyday_words(dialogues),
        )
        if not 0 < len(values) <= MOST_SLOTS:
            raise UserError(
                f"the states have {len(values):,} slots. A tracker takes 1 to {MOST_SLOTS}."
            )
        values = {
            slot: [*dict.fromkeys([*v, *self.ontology.get(slot, ())])] for slot, v in values.items()
        }
        lexicon = Lexicon(values, everyday, self.domain)
        # A call is read with the cues and the CRF of other calls, which err as they will later.
        folds = {name: n % _FOLDS for n, name in enumerate(dict.fromkeys(d.id for d in dialogues))}
        invented, crfs = self._learn_new_values(dialogues, lexicon, folds)
        views = [_at_times_without_acts(view) for view in (*both_views(dialogues), *invented)]
        counts: list[Counter[Any]] = [Counter() for _ in range(_FOLDS)]
        for view in both_views(logged):
            counts[folds[view.id]].update(counting.cue_counts(view, lexicon))
        topics = counting.topic_words(dialogues, lexicon, values, self.domain)
        total = sum(counts, Counter())
        listeners = [
            Listener(lexicon, counting.cues_from(total - own), topics, crfs[fold % 2])
            for fold, own in enumerate(counts)
        ]
        first = Encoder(list(values), []).first_candidates()
        read = [
            list(_read(view, listeners[folds[view.id]], first))
            for view in tracked(views, "Reading the calls", len(views), "dialogues")
        ]
        calls_of = Counter[str]()
        for call in read:
            bags = (
                bag
                for _, found, _ in call
                for bag in (found.bag, found.prompt_bag, *found.contexts.values())
            )
            calls_of.update({feature: 1 for bag in bags for feature in bag})
        acts = sorted({act for view in views for turn in view.turns for act in _acts(turn)})
        self.tables = {
            "size": self.size,
            "values": values,
            "everyday": everyday,
            "cues": {
                n: [[*c, share] for c, share in cued]
                for n, cued in counting.cues_from(total).items()
            },
            "features": [
                feature for feature, n in calls_of.items() if n >= _LEAST_CALLS_OF_FEATURE
            ],
            "topics": topics,
            "acts": acts,
            "domain": self.domain and self.domain.to_json(),
        }
        encoder, self._parts = Encoder(list(values), self.tables["features"]), None
        self._calls = [_examples(call, encoder, lexicon, acts) for call in read if call]

    def _learn_new_values(
        self, dialogues: list[Dialogue], lexicon: Lexicon, folds: Mapping[str, int]
    ) -> tuple[list[Dialogue], list[NewValues | None]]:
        """Train the CRF on made-up values.

        Returns dialogues with other such values for the network, and a CRF for the even folds and
        one for the odd, each of which has learned only from the others.
        """
        said, self.crf = counting.said_values(dialogues) if self.invented_share else {}, None
        for slot in self.domain.slots.values() if self.domain else ():
            if slot.column.type != "text":
                said.pop(slot.name, None)
        if not said:
            return [], [None, None]

        def invented(calls: list[Dialogue]) -> list[Dialogue]:
            everyday = list(lexicon.everyday)
            return list(counting.with_invented_values(calls, said, everyday, self.invented_share))

        def trained(calls: Iterable[Dialogue]) -> np.ndarray:
            return train_crf(counting.tagged_turns(list(calls), list(said), lexicon), lexicon)

        real = random.sample(dialogues, min(len(dialogues), _CRF_CALLS))
        mixed = real + invented(random.choices(dialogues, k=_CRF_CALLS))
        self.crf = trained(mixed)
        halves = [
            [call for call in mixed if folds[call.id] % 2 != half] or mixed for half in (0, 1)
        ]
        some = random.choices(dialogues, k=_INVENTED_CALLS)
        return invented(some), [NewValues(trained(half), lexicon) for half in halves]


_Read = tuple[Turn, Evidence, list[Candidate]]


def _read(dialogue: Dialogue, listener: Listener, first: list[Candidate]) -> Iterator[_Read]:
    """Yield each user's turn with its evidence, and with all the candidates up to it."""
    candidates, prompt = first, None
    for turn in dialogue.turns[: 2 * _LONGEST_CALL]:
        if turn.is_users:
            found = listener.evidence(turn, prompt, candidates)
            candidates = list(dict.fromkeys([*candidates, *found.signs]))
            yield turn, found, candidates
        prompt = None if turn.is_users else turn


def _at_times_without_acts(dialogue: Dialogue) -> Dialogue:
    """Hide the system's acts in some calls, so that a tracker also learns to go by its words."""
    if random.random() >= _WITHOUT_ACTS:
        return dialogue
    return dialogue.replace(
        turns=[t if t.is_users else t.replace(concepts=None) for t in dialogue.turns]
    )


def _acts(turn: Turn) -> set[str]:
    """Name what a user's turn does beside giving values, such as `bye` or `confirm-food`."""
    concepts = turn.concepts or [] if turn.is_users else []
    names = {c.name for c in concepts if not c.value or c.name.startswith(("confirm-", "deny-"))}
    return {"deny" if name.startswith("deny-") else name for name in names}


def _examples(
    call: list[_Read], encoder: Encoder, lexicon: Lexicon, acts: list[str]
) -> list[Example]:
    has_acts, examples = any(_acts(turn) for turn, *_ in call), []
    for turn, found, candidates in call:
        # A true value that nobody has mentioned is no candidate, so its slot teaches nothing.
        state = Task.STATE.answer(turn)
        true = (
            () if state is None else {lexicon.spelled(s, state.get(s, NONE)) for s in encoder.slots}
        )
        own, are_known = _acts(turn), has_acts and turn.concepts is not None
        labels = [float(act in own) if are_known else -1 for act in acts] or [-1]
        is_true = np.array([candidate in true for candidate in candidates])
        examples.append(
            Example(encoder.encode(found, candidates), is_true, np.array(labels, np.float32))
        )
    return examples
