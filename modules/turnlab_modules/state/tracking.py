"""Runs a trained tracker through a call, a turn at a time. Nothing here needs torch."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from turnlab.annotator import Annotator, Call, Conversational, Learned, UsesTable
from turnlab.assistant.database import Search
from turnlab.assistant.domain import Domain
from turnlab.dialogue import DONT_CARE, Dialogue, Turn
from turnlab.tasks import Task
from turnlab_modules.layers.onnx_network import OnnxNetwork
from turnlab_modules.state.evidence import Bag, Evidence, Listener
from turnlab_modules.state.lexicon import Candidate, Lexicon
from turnlab_modules.state.new_values import NewValues

NONE = ""
"""The value of the candidate which says that a slot is empty."""
KINDS = 3
CRF, VECTORS = "crf", "vectors.weight"
"""The names of two of the stored arrays."""
INPUTS = ("turns", "contexts", "signs", "groups", "kinds", "memory", "before")
OUTPUTS = ("new_memory", "probabilities", "acts")
_MOST_CANDIDATES = 20
"""Of each slot, a call remembers only so many of the likeliest values."""
_LEAST_SHOWN = 0.01


class Numbered(NamedTuple):
    """Bags of features in one row: the numbers and weights of all, and the length of each."""

    numbers: np.ndarray
    weights: np.ndarray
    lengths: np.ndarray


class Encoded(NamedTuple):
    """A turn as arrays. Its bags are the turn's, the prompt's, and then each candidate's."""

    bags: Numbered
    signs: np.ndarray
    slots: np.ndarray
    kinds: np.ndarray


class Encoder:
    """Numbers the evidence of turns by a tracker's tables."""

    def __init__(self, slots: Sequence[str], features: Sequence[str]) -> None:
        self.slots = {slot: number for number, slot in enumerate(slots)}
        self._numbers = {feature: number for number, feature in enumerate(features)}

    def first_candidates(self) -> list[Candidate]:
        """List the candidates that every call has from its start."""
        return [(slot, value) for slot in self.slots for value in (NONE, DONT_CARE)]

    def encode(self, found: Evidence, candidates: Sequence[Candidate]) -> Encoded:
        """Return a turn's arrays, with the candidates in this order."""
        bags = [
            found.bag,
            found.prompt_bag,
            *(found.contexts.get(candidate, {}) for candidate in candidates),
        ]
        signs = [
            found.signs.get(candidate) or found.of_slots[candidate[0]] for candidate in candidates
        ]
        kinds = [{NONE: 0, DONT_CARE: 1}.get(value, 2) for _, value in candidates]
        slots = [self.slots[slot] for slot, _ in candidates]
        return Encoded(
            self._numbered(bags), np.array(signs, np.float32), np.array(slots), np.array(kinds)
        )

    def _numbered(self, bags: Sequence[Bag]) -> Numbered:
        known = [[feature for feature in bag if feature in self._numbers] for bag in bags]
        numbers = [self._numbers[feature] for features in known for feature in features]
        weights = [
            bag[feature] for bag, features in zip(bags, known, strict=True) for feature in features
        ]
        return Numbered(
            np.array(numbers, np.int64), np.array(weights, np.float32), np.array([*map(len, known)])
        )


class Tracking(Conversational, UsesTable, Annotator):
    """All of a tracker but its training. A subclass runs the network."""

    tasks: tuple[Task, ...] = (Task.STATE,)
    tables: dict[str, Any]
    new_value_threshold: float
    crf: np.ndarray | None = None
    _parts: tuple[Listener, Encoder] | None = None

    @abstractmethod
    def summed_vectors(self, bags: Numbered) -> np.ndarray:
        """Return the weighted sum of each bag's vectors."""

    @abstractmethod
    def run_step(self, inputs: Mapping[str, np.ndarray]) -> Sequence[np.ndarray]:
        """Return the `OUTPUTS` of `TrackerStep` for its `INPUTS`."""

    @property
    def parts(self) -> tuple[Listener, Encoder]:
        """What reads a turn, and what numbers it. They are built on first use."""
        if self._parts is None:
            tables, crf = self.tables, self.crf
            lexicon = Lexicon(tables["values"], tables["everyday"], self.domain)
            cues = {
                ngram: [
                    (c, share)
                    for *pair, share in cued
                    if lexicon.knows(c := lexicon.spelled(*pair))
                ]
                for ngram, cued in tables["cues"].items()
            }
            new_values = None if crf is None else NewValues(crf, lexicon, self.new_value_threshold)
            listener = Listener(lexicon, cues, tables["topics"], new_values)
            self._parts = listener, Encoder(list(tables["values"]), tables["features"])
        return self._parts

    def use_domain(self, domain: Domain) -> None:
        self.domain, self._parts = domain, None

    def take(self, learned: Learned) -> None:
        """Take the tables, the table and the CRF of a stored model."""
        self.tables, self.crf, self._parts = learned.tables, learned.weights.get(CRF), None
        stored = learned.tables.get("domain")
        self.domain = Domain.from_json(stored) if stored else None

    def start_call(self, search: Search | None = None) -> Call:
        return TrackedCall(self)

    def annotate(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        return [follow(self.start_call(), dialogue) for dialogue in dialogues]

    def training_text(self) -> str:
        values = "the slots' values" if self.domain is None else "the whole table"
        return f"{values} and the short phrases that recur in training"


def follow(call: Call, dialogue: Dialogue) -> Dialogue:
    """Let a call hear each of the user's turns in a dialogue, after the system's turn before it."""
    turns, prompt = [], None
    for turn in dialogue.turns:
        turns.append(call.hear(turn, prompt) if turn.is_users else turn)
        prompt = None if turn.is_users else turn
    return dialogue.replace(turns=turns)


class TrackedCall(Call):
    """The candidates of one call, each with its probability and the network's memory of it."""

    def __init__(self, tracker: Tracking) -> None:
        self._tracker = tracker
        self._candidates = tracker.parts[1].first_candidates()
        self._memory = np.zeros((len(self._candidates), tracker.tables["size"]), np.float32)
        self._before = np.array([[value == NONE] for _, value in self._candidates], np.float32)
        self.acts: dict[str, float] = {}
        """For the latest turn: the probability of each concept that has no value."""
        self.mentioned: list[Candidate] = []

    def hear(self, turn: Turn, prompt: Turn | None) -> Turn:
        tracker, (listener, encoder) = self._tracker, self._tracker.parts
        found = listener.evidence(turn, prompt, self._candidates)
        candidates = list(dict.fromkeys([*self._candidates, *found.signs]))
        encoded, added = encoder.encode(found, candidates), len(candidates) - len(self._candidates)
        vectors = tracker.summed_vectors(encoded.bags)
        memory, before = (
            np.concatenate([a, np.zeros((added, a.shape[1]), a.dtype)])
            for a in (self._memory, self._before)
        )
        arrays = (
            vectors[:2],
            vectors[2:],
            encoded.signs,
            encoded.slots,
            encoded.kinds,
            memory,
            before,
        )
        memory, after, logits = tracker.run_step(dict(zip(INPUTS, arrays, strict=True)))
        acts = (1 / (1 + np.exp(-logits[0].clip(-30)))).tolist()
        self.acts, self.mentioned = (
            dict(zip(tracker.tables["acts"], acts, strict=False)),
            found.mentioned,
        )

        ranked, kept = defaultdict[str, dict[str, float]](dict), []
        for number in np.argsort(-after[:, 0], kind="stable").tolist():
            slot, value = candidates[number]
            if len(ranked[slot]) < _MOST_CANDIDATES or value in (NONE, DONT_CARE):
                ranked[slot][value] = float(after[number, 0])
                kept.append(number)
        kept.sort()
        self._candidates = [candidates[number] for number in kept]
        self._memory, self._before = memory[kept], after[kept]
        state = {slot: best for slot in encoder.slots if (best := next(iter(ranked[slot])))}
        likely = {
            slot: {
                value: round(p, 3)
                for value, p in ranked[slot].items()
                if value and p >= _LEAST_SHOWN
            }
            for slot in encoder.slots
        }
        shown = {slot: values for slot, values in likely.items() if values}
        return turn.replace(state=state, state_probabilities=shown)


class TrackerRuntime(Tracking):
    """A stored tracker, whose network runs in ONNX Runtime."""

    def __init__(self, new_value_threshold: float) -> None:
        self.new_value_threshold = new_value_threshold

    def restore(self, learned: Learned) -> None:
        self.take(learned)
        self._vectors = learned.weights[VECTORS]
        self._step = OnnxNetwork(
            {n: a for n, a in learned.weights.items() if n not in (CRF, VECTORS)}
        )

    def summed_vectors(self, bags: Numbered) -> np.ndarray:
        sums = np.zeros((len(bags.lengths), self._vectors.shape[1]), np.float32)
        if (is_filled := bags.lengths > 0).any():
            starts = (bags.lengths.cumsum() - bags.lengths)[is_filled]
            sums[is_filled] = np.add.reduceat(
                self._vectors[bags.numbers] * bags.weights[:, None], starts
            )
        return sums

    def run_step(self, inputs: Mapping[str, np.ndarray]) -> Sequence[np.ndarray]:
        return self._step(**inputs)
