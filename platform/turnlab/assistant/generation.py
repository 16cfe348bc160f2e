"""Generates labelled calls from a table, by letting a simulated caller talk to the rules."""

import string
from random import Random

from turnlab.assistant.caller import MOST_TURNS, Caller, Goal
from turnlab.assistant.domain import Domain
from turnlab.assistant.manager import DialogueManager, Understanding
from turnlab.assistant.replies import Replies
from turnlab.assistant.voices import Intent, WrittenVoice
from turnlab.dialogue import DONT_CARE, Concept, Dialogue, Split

_PREFIX = "generated-"
_DIGRESSIONS, _DOUBTS, _UNKNOWN_WISHES = 0.25, 0.06, 0.15
"""The shares of turns that leave the goal, of values to confirm, and of wishes that no row has."""
_ACTS = {
    "other": 9,
    "request-other": 3,
    "reqalts": 4,
    "thankyou": 2,
    "ack": 2,
    "hello": 2,
    "reqall": 2,
}
_ACTS |= {"help": 1, "repeat": 1, "restart": 1, "affirm": 1, "negate": 1, "bye": 1}


def is_generated(dialogue: Dialogue) -> bool:
    """Tell whether `generated_calls` made this dialogue."""
    return dialogue.id.startswith(_PREFIX)


def generated_calls(domain: Domain, split: Split, count: int) -> list[Dialogue]:
    """Return calls with states, concepts and goals. Each split has a wording of its own."""
    voice, replies = WrittenVoice(domain, split), Replies(domain)
    names = (f"{_PREFIX}{split}-{number + 1}" for number in range(count))
    return [_Call(name, domain, voice, replies).play(split) for name in names]


class _Call:
    """One call, in which the system understands the caller's intents without any error."""

    def __init__(self, name: str, domain: Domain, voice: WrittenVoice, replies: Replies) -> None:
        self._name, self._domain, self._voice, self._replies = name, domain, voice, replies
        self._random, self._manager = Random(name), DialogueManager(domain)
        self._state: dict[str, str] = {}

    def play(self, split: Split) -> Dialogue:
        random, manager = self._random, self._manager
        goal = Goal.draw(self._domain, random)
        texts = [s for s in goal.constraints if self._domain.slots[s].column.type == "text"]
        random.shuffle(texts)
        if texts and split == "train" and random.random() < _UNKNOWN_WISHES:
            goal = Goal(goal.constraints, goal.requests, {texts[0]: _invented_word(random)})
        caller, turns = Caller(goal, self._domain, random), [self._replies.say(manager.last)]
        while len(turns) < 2 * MOST_TURNS and manager.last.kind != "bye":
            is_free = manager.last.kind != "confirm" and random.random() < _DIGRESSIONS
            intent = self._digression() if is_free else caller.answer(turns[-1].concepts or [])
            turn = self._voice.say(intent, random)
            heard = self._understood(intent)
            turns += [
                turn.replace(state=dict(self._state)),
                self._replies.say(manager.respond(heard)),
            ]
        wanted = {"constraints": goal.constraints, "requests": goal.requests}
        return Dialogue(id=self._name, split=split, turns=turns).replace(goal=wanted)

    def _digression(self) -> Intent:
        """Return something that a caller may say at any time, whatever their goal."""
        random, name = self._random, self._domain.database.name
        row = random.choice(self._domain.database.rows)
        slot = random.choice([slot for slot in self._domain.searchable if slot.name in row])
        value, draw = random.choice(slot.column.parts(row[slot.name])), random.random()
        has_offer = self._manager.last.kind in ("offer", "inform")
        request = Concept(name=f"request-{random.choice(list(self._domain.slots))}")
        if draw < 0.5:
            [act] = random.choices(list(_ACTS), list(_ACTS.values()))
            return Intent([Concept(name=act)])
        if draw < 0.53:
            return Intent([])
        if draw < 0.68:
            return Intent([request])
        if draw < 0.73 or slot.name == name:
            return Intent(
                [Concept(name=f"inform-{name}", value=row[name]), *[request] * (draw < 0.73)]
            )
        if draw < 0.8 and has_offer and slot.column.type == "text":
            return Intent([Concept(name=f"confirm-{slot.name}", value=value)])
        if draw < 0.88 and slot.column.type == "text":
            held = self._state.get(slot.name, DONT_CARE)
            denial = Concept(name=f"deny-{slot.name}", value=value if held == DONT_CARE else held)
            other = random.choice([s for s in self._domain.searchable if s.name in row])
            if other.name in (name, slot.name) or random.random() < 0.5:
                return Intent([denial])
            wish = random.choice(other.column.parts(row[other.name]))
            return Intent([Concept(name=f"inform-{other.name}", value=wish), denial])
        if draw < 0.94:
            return Intent([Concept(name=f"inform-{slot.name}", value=DONT_CARE)])
        others = [request] if request.name != f"request-{slot.name}" else []
        return Intent([Concept(name=f"inform-{slot.name}", value=value), *others])

    def _understood(self, intent: Intent) -> Understanding:
        """Update the true state, and at times feign a doubt, so that calls have confirmations."""
        acts, informed = [concept.name for concept in intent.concepts], intent.of("inform")
        last, state = self._manager.last, self._state
        withdrawn = intent.of("deny")
        if last.kind == "confirm" and "affirm" in acts:
            state |= last.values
        elif last.kind == "confirm" and "negate" in acts:
            withdrawn = dict(last.values)
        for slot, value in withdrawn.items():
            if state.get(slot) == value:
                del state[slot]
        state |= informed
        if "restart" in acts:
            state.clear()
        doubts = {}
        if informed and self._random.random() < _DOUBTS:
            slot, value = next(iter(informed.items()))
            other = self._random.choice(list(self._domain.slots[slot].column.rows_by_value))
            doubts = {slot: {self._random.choice((value, other)): 0.5}}
        mentioned = [*informed.items(), *intent.of("deny").items()]
        return Understanding(dict(state), acts, doubts, mentioned, is_empty=not acts)


def _invented_word(random: Random) -> str:
    return "".join(random.choices(string.ascii_lowercase, k=random.randint(4, 9)))
