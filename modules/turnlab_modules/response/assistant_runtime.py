"""Runs a trained assistant through a call. Nothing here needs torch."""

import re
from collections.abc import Collection
from functools import partial

from turnlab.annotator import Call
from turnlab.assistant.database import Search
from turnlab.assistant.domain import Domain
from turnlab.assistant.manager import DialogueManager, Understanding
from turnlab.assistant.negation import is_ruled_out
from turnlab.assistant.replies import Replies
from turnlab.dialogue import DONT_CARE, Concept, Turn
from turnlab.tasks import Task
from turnlab_modules.response import learned_policy
from turnlab_modules.state.lexicon import UNKNOWN, Candidate, Parse
from turnlab_modules.state.tracking import TrackedCall, TrackerRuntime, Tracking

_LIKELY = 0.35
_THRESHOLDS = {"bye": 0.6, "restart": 0.6}
"""Ending a call by mistake costs more than asking again, and an unwanted detail costs less."""
_ORDINALS = {"first": 0, "second": 1, "third": 2, "fourth": 3, "fifth": 4, "sixth": 5}
_ORDINALS |= {"last": -1, "previous": -2}
_ORDINAL = re.compile(rf"(?:^|(?<!not )\bthe )({'|'.join(_ORDINALS)})(?: one\b|(?: please| \W)?$)")
_LONGEST_UNKNOWN = 3


class Assisting(Tracking):
    """All of an assistant but its training: a tracker, a dialogue manager and the replies."""

    tasks = (Task.STATE, Task.RESPONSE, Task.SIMULATION)
    policy: str
    _replies: Replies | None = None

    @property
    def replies(self) -> Replies:
        """The wording of its moves, which is built on first use."""
        assert self.domain is not None
        self._replies = self._replies or Replies(self.domain, self.tables["templates"])
        return self._replies

    def use_domain(self, domain: Domain) -> None:
        super().use_domain(domain)
        self._replies = None

    def start_call(self, search: Search | None = None) -> Call:
        return _AssistedCall(self, search)

    def training_text(self) -> str:
        return f"{super().training_text()}, and the wording of common replies"


class AssistantRuntime(Assisting, TrackerRuntime):
    """A stored assistant, whose network runs in ONNX Runtime."""

    def __init__(self, new_value_threshold: float, policy: str) -> None:
        super().__init__(new_value_threshold)
        self.policy = policy


class _AssistedCall(Call):
    _state: dict[str, str]
    _probabilities: dict[str, dict[str, float]]

    def __init__(self, assistant: Assisting, search: Search | None) -> None:
        assert assistant.domain is not None
        self._assistant = assistant
        self._forget()
        self._name = assistant.domain.database.name
        weights = assistant.tables["policy"] if assistant.policy == "learned" else None
        policy = partial(learned_policy.choose, weights) if weights else None
        self._manager = DialogueManager(assistant.domain, search, policy)
        self.greeting = self.reply = assistant.replies.say(self._manager.last)

    def hear(self, turn: Turn, prompt: Turn | None) -> Turn:
        if prompt and self.reply and prompt.text != self.reply.text:
            self._follow_other_system(prompt)
        acts, mentioned = {}, []
        if not (
            is_empty := not any(
                map(str.isalnum, turn.text + "".join(h.text for h in turn.asr or []))
            )
        ):
            tracked = self._tracked.hear(turn, prompt)
            self._state, self._probabilities = tracked.state, tracked.state_probabilities
            mentioned = self._tracked.mentioned
            acts = {a: p for a, p in self._tracked.acts.items() if p >= _THRESHOLDS.get(a, _LIKELY)}
        parse = self._assistant.parts[0].lexicon.parse(turn.text)
        acts = {act: p for act, p in acts.items() if not self._asks_for_unnamed_flag(act, parse)}
        self._keep_unknown_answer(parse, acts)
        if self._drop_ruled_out(parse):
            acts.setdefault("deny", 1.0)
        if "restart" in acts:
            self._forget()
        turn = turn.replace(state=dict(self._state), state_probabilities=self._probabilities)
        ordinal = _ORDINALS[m[1]] if (m := _ORDINAL.search(" ".join(parse.words))) else None
        heard = Understanding(self._state, acts, self._probabilities, mentioned, is_empty, ordinal)
        move = self._manager.respond(heard)
        self.reply, self.matches = self._assistant.replies.say(move), self._manager.matches
        self.has_ended = move.kind == "bye"
        concepts = [Concept(name=act, confidence=round(p, 3)) for act, p in acts.items()]
        return turn.replace(response=self.reply.text, concepts=concepts)

    def _asks_for_unnamed_flag(self, act: str, parse: Parse) -> bool:
        """Any "does it have …?" sounds like a question on a yes-or-no column, whatever it names."""
        assert self._assistant.domain is not None
        slot = self._assistant.domain.slots.get(act.removeprefix("request-"))
        named = {mention.candidate[0] for mention in parse.mentions}
        return slot is not None and slot.column.type == "yes or no" and slot.name not in named

    def _drop_ruled_out(self, parse: Parse) -> bool:
        """Keep what the caller has ruled out from the state, and tell whether this turn did so."""
        assert self._assistant.domain is not None
        slots, is_denial = self._assistant.domain.slots, False
        for candidate, start, _, way, _ in parse.mentions:
            slot = slots.get(candidate[0])
            if way == "exact" and slot and slot.column.type == "text":
                self._ruled_out[candidate] = is_ruled_out(parse.words, start)
                is_denial |= self._ruled_out[candidate]
        dropped = {pair[0] for pair in self._state.items() if self._ruled_out.get(pair)}
        self._state = {s: value for s, value in self._state.items() if s not in dropped}
        self._probabilities = {s: p for s, p in self._probabilities.items() if s not in dropped}
        return is_denial

    def _keep_unknown_answer(self, parse: Parse, acts: Collection[str]) -> None:
        """Take a few unknown words after a question as a value, which no row will have."""
        asked = self._manager.last.then or self._manager.last
        marks = [m for m, word in zip(parse.marked, parse.words, strict=True) if word.isalpha()]
        if asked.kind != "ask" or parse.mentions or set(acts) - {"other"}:
            return
        slot, is_unknown = asked.slots[0], set(marks) == {UNKNOWN}
        if is_unknown and len(marks) <= _LONGEST_UNKNOWN and self._state.get(slot) == DONT_CARE:
            value = " ".join(filter(str.isalpha, parse.words))
            self._state = self._state | {slot: value}
            self._probabilities = self._probabilities | {slot: {value: 1.0}}

    def _forget(self) -> None:
        self._tracked = TrackedCall(self._assistant)
        self._state, self._probabilities = {}, {}
        self._ruled_out: dict[Candidate, bool] = {}

    def _follow_other_system(self, prompt: Turn) -> None:
        """In a logged call, the row on offer is the one that its own system named."""
        for mention in self._assistant.parts[0].lexicon.parse(prompt.text).mentions:
            slot, value = mention.candidate
            if slot == self._name and mention.way == "exact" and len(value) > 4:
                self._manager.take_as_offered(value)
