"""Puts what a simulated caller means into words: written English, or a corpus's real turns."""

import re
import string
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import yaml

from turnlab.assistant import small_talk
from turnlab.assistant.database import is_yes
from turnlab.assistant.domain import Domain, Slot, words_for_kinds
from turnlab.assistant.quantities import minutes
from turnlab.assistant.spoken_numbers import NUMBER_WORDS
from turnlab.dialogue import DONT_CARE, SPLITS, Concept, Dialogue, Split, Turn
from turnlab.text.tokens import spoken_words, value_key

_EITHER = re.compile(r"\(([^()]*/[^()]*)\)")
_CARRIERS = ("search", "answer", "change", "request")
_ASIDES = {"thankyou": r"\bthank", "hello": r"^(?:hi|hello|hey|good morning)\b"}
_TYPOS = 0.12
"""The share of the turns that have a typing error."""
_OTHER_COMPARISONS = {
    "under": ("under", "below", "less than", "cheaper than"),
    "at most": ("at most", "up to", "no more than", "max"),
    "over": ("over", "more than", "above"),
    "before": ("before", "earlier than"),
    "after": ("after", "later than"),
}


class Intent(NamedTuple):
    """What a caller means by one turn."""

    concepts: Sequence[Concept]
    asked: str | None = None
    """The slot that the system has just asked for."""
    replaces: str | None = None
    """The value that the caller gives up."""

    def of(self, act: str) -> dict[str, str]:
        """Return the slots of an act such as `inform`, each with any value."""
        found = (c for c in self.concepts if c.name.startswith(f"{act}-"))
        return {c.name.removeprefix(f"{act}-"): c.value or "" for c in found}


class WrittenVoice:
    """Composes English turns from the phrases of one split, with some typing errors."""

    def __init__(self, domain: Domain, split: Split) -> None:
        self._domain, self._phrases = domain, phrases(split)
        self._other_words = {slot.name: domain.other_words(slot) for slot in domain.searchable}
        title = " ".join(re.findall(r"[^\W\d_]+", domain.database.title.lower())[-1:])
        self._things = [*self._phrases["thing"], *[title, re.sub("(?<=ss)es$|s$", "", title)] * 4]
        self._kinds = {slot.kind for slot in domain.slots.values()}
        self._small_talk = (
            small_talk.sentences(self._own_words(), _held_out()) if split == "train" else {}
        )

    def say(self, intent: Intent, random: Random) -> Turn:
        """Return a user's turn with this meaning."""
        self._random = random
        names = [concept.name for concept in intent.concepts]
        parts = [self._act(name) for name in names if name in self._phrases["acts"]]
        informed, requested = intent.of("inform"), intent.of("request")
        requested.pop("other", None)
        if informed and "reqalts" in names:
            parts.clear()
        name = informed.get(self._domain.database.name)
        if name and requested:
            parts.append(
                self._pick("request_of", x=self._called(*requested), v=self._said_name(name))
            )
        else:
            parts += [self._inform(informed, intent, "reqalts" in names)] if informed else []
            parts += [self._request(list(requested))] if requested else []
        parts += [
            self._pick("confirm", x=self._modifier(*pair)) for pair in intent.of("confirm").items()
        ]
        parts += [
            self._pick("deny", v=self._value(slot, value), s=self._called(slot))
            for slot, value in intent.of("deny").items()
        ]
        text = random.choice((", ", " ", ". ")).join(parts)
        if (informed or requested or "reqalts" in names) and random.random() < 0.35:
            text = random.choice(
                (f"{self._pick('opener')} {text}", f"{text} {self._pick('closer')}")
            )
        if self._small_talk and text and random.random() < 0.25:
            before = random.choice([self._filler(), *random.choices(self._small_talk["opener"])])
            text = random.choice(
                (f"{before} {text}", f"{before}, {text}", f"{text} {self._filler()}")
            )
        # An opener or a closer may add thanks or a greeting to what was meant.
        extra = [
            act for act, words in _ASIDES.items() if act not in names and re.search(words, text)
        ]
        concepts = [*intent.concepts, *(Concept(name=act) for act in extra)]
        text = " ".join(text.split()) + random.choice(("", "", "", ".", "?", "!"))
        text = _mistyped(text, random) if random.random() < _TYPOS else text
        return Turn(speaker="user", role="user", text=text, concepts=concepts)

    def _pick(self, choices: str | Sequence[str], **fields: str) -> str:
        phrase = self._random.choice(
            self._phrases[choices] if isinstance(choices, str) else choices
        )
        phrase = _EITHER.sub(lambda match: self._random.choice(match[1].split("/")), phrase)
        if self._small_talk and choices in _CARRIERS and self._random.random() < 0.25:
            phrase = (
                f"{self._filler()} {self._random.choice(('', 'the', 'a'))} {{x}} {self._filler(2)}"
            )
        elif self._small_talk and len(words := phrase.split()) > 3 and self._random.random() < 0.2:
            words.insert(self._random.randrange(1, len(words)), self._filler(2))
            phrase = " ".join(words)
        return phrase.format(**{"thing": self._random.choice(self._things)} | fields)

    def _filler(self, most: int = 5) -> str:
        """Return a few words in a row that have nothing to do with the call."""
        words = spoken_words(self._random.choice(self._small_talk["filler"] or ["well"]))
        start = self._random.randrange(len(words))
        return " ".join(words[start : start + self._random.randint(0, most)])

    def _own_words(self) -> set[str]:
        """Return the words that tell of this table's columns and values."""
        slots, name = self._domain.slots.values(), self._domain.database.name
        named = [word for slot in slots for word in slot.called]
        for slot, by_value in self._other_words.items():
            named += [
                v for value, others in by_value.items() for v in (value, *others) if slot != name
            ]
        return {words[-1] for phrase in named if (words := spoken_words(phrase))}

    def _act(self, name: str) -> str:
        if self._small_talk.get(name) and self._random.random() < (
            0.7 if name == "other" else 0.35
        ):
            return self._random.choice(self._small_talk[name])
        absent = [words for kind, words in words_for_kinds().items() if kind not in self._kinds]
        if name == "request-other" and absent and self._random.random() < 0.6:
            own = {word for slot in self._domain.slots.values() for word in slot.called}
            if words := [word for word in self._random.choice(absent) if word not in own]:
                return self._pick("request", x=self._random.choice(words))
        return self._pick(self._phrases["acts"][name])

    def _called(self, *slots: str) -> str:
        called = (self._domain.slots[slot].called for slot in slots)
        return " and ".join(self._random.choice([words[0], *words]) for words in called)

    def _request(self, slots: list[str]) -> str:
        slot, draw = self._domain.slots[slots[0]], self._random.random()
        is_name = slot.name == self._domain.database.name
        own = self._phrases["requests"].get("name" if is_name else slot.kind)
        # "Where is it?" asks for the address, and for the area only where there is none.
        is_shadowed = slot.kind in ("area", "room") and "address" in self._kinds
        if slot.column.type == "yes or no":
            first = self._pick("request_flag", s=self._called(slot.name))
        elif own and draw < 0.5 and not is_shadowed:
            first = self._pick(own, s=self._called(slot.name))
        elif slot.column.type == "number" and slot.label.endswith("s") and draw < 0.5:
            first = self._pick("request_number", s=self._called(slot.name))
        else:
            return self._pick("request", x=self._called(*slots))
        return " and ".join([first, *([self._request(slots[1:])] if slots[1:] else [])])

    def _inform(self, values: dict[str, str], intent: Intent, is_change: bool) -> str:
        random, wanted = self._random, {s: v for s, v in values.items() if v != DONT_CARE}
        waived = [self._any(slot, intent.asked) for slot in values if slot not in wanted]
        if name := wanted.get(self._domain.database.name):
            return self._pick("name", v=self._said_name(name))
        if not wanted:
            return ", ".join(waived)
        first, *others = random.sample(list(wanted), len(wanted))
        column = self._domain.slots[first].column
        rest = [self._modifier(slot, wanted[slot]) for slot in others]
        if is_change or (intent.asked == first and not others):
            is_bare = intent.asked == first or self._is_unmistakable(first, wanted[first])
            said = self._value if is_bare and random.random() < 0.7 else self._modifier
            about = " ".join([said(first, wanted[first]), *rest])
            if intent.replaces and not others and column.type == "text" and random.random() < 0.4:
                text = self._pick("correct", x=about, old=self._value(first, intent.replaces))
            else:
                text = self._pick("change" if is_change else "answer", x=about)
        else:
            thing = random.choice([*self._things, "", "", "", ""])
            if (
                column.type == "text"
                and self._is_unmistakable(first, wanted[first])
                and random.random() < 0.5
            ):
                head = f"{self._value(first, wanted[first])} {thing}"
            else:
                head = f"{thing} {self._modifier(first, wanted[first])}"
            text = self._pick(
                "search", x=random.choice((" ", " ", " ", ", ", " and ")).join([head, *rest])
            )
        return ", ".join([text, *waived])

    def _any(self, slot: str, asked: str | None) -> str:
        own = self._phrases.get("any_of_kind", {}).get(self._domain.slots[slot].kind, [])
        choices = "any" if slot == asked else [*self._phrases["any_of"], *own]
        return self._pick(choices, s=self._called(slot))

    def _is_unmistakable(self, name: str, value: str) -> bool:
        """Tell whether the value alone shows which slot is meant."""
        column = self._domain.slots[name].column
        rivals = (slot for slot in self._domain.searchable if slot.name != name)
        if column.type == "number":
            return False
        if column.type == "yes or no":
            return True
        is_known = bool(column.spelled(value)) or column.type == "time"
        return is_known and not any(slot.column.spelled(value) for slot in rivals)

    def _modifier(self, name: str, value: str) -> str:
        slot = self._domain.slots[name]
        if slot.column.type == "yes or no":
            return self._pick("flag" if is_yes(value) else "no_flag", s=self._called(name))
        is_clear = self._is_unmistakable(name, value)
        choices = self._phrases["modifier" if is_clear else "with_slot"]
        own = self._phrases["modifiers"].get(slot.kind, [])
        is_telling = slot.kind in ("price", "duration", "origin", "destination", "rating", "year")
        is_telling |= slot.kind in ("area", "food", "person") and not slot.column.spelled(value)
        if own and (is_clear or is_telling) and self._random.random() < 0.65:
            choices = own
        return self._pick(choices, v=self._value(name, value), s=self._called(name))

    def _value(self, name: str, value: str) -> str:
        slot, random = self._domain.slots[name], self._random
        others = self._other_words[name].get(value)
        if slot.column.type == "yes or no":
            return self._modifier(name, value)
        if others and not slot.column.spelled(value):
            return random.choice(others)
        if others and random.random() < 0.3:
            return random.choice(others)
        if slot.column.amounts:
            return _spoken_quantity(value, slot, random)
        if slot.kind == "person" and random.random() < 0.4:
            return self._telling_part(slot, value)
        return value.lower() if random.random() < 0.8 else value

    def _said_name(self, name: str) -> str:
        slot = self._domain.slots[self._domain.database.name]
        return self._telling_part(slot, name) if self._random.random() < 0.25 else name.lower()

    def _telling_part(self, slot: Slot, value: str) -> str:
        """Return a value without its first or its last word, if no other value has that part."""
        words = value.lower().split()
        part = " ".join(self._random.choice((words[1:], words[:-1])))
        values = (v for other in self._domain.searchable for v in other.column.rows_by_value)
        is_shared = any(part in other.lower() for other in values if other != value)
        return value.lower() if len(part) < 4 or is_shared else part


class RecordedVoice:
    """Speaks the real user turns that have exactly the intended concepts."""

    def __init__(
        self, domain: Domain, dialogues: Iterable[Dialogue], split: Split, asr: bool
    ) -> None:
        """With `asr`, a turn is its n-best list. What nobody said is written in English instead."""
        self._written, self._asr = WrittenVoice(domain, split), asr
        self._turns: dict[frozenset[tuple[str, str]], list[Turn]] = {}
        for turn in (turn for dialogue in dialogues for turn in dialogue.turns if turn.is_users):
            if turn.concepts is not None and (turn.asr is not None or not asr):
                self._turns.setdefault(_meaning(turn.concepts), []).append(turn)
        self.real_turns = self.written_turns = 0

    def say(self, intent: Intent, random: Random) -> Turn:
        """Return a turn for the intent or, if nobody said all of it at once, for a part."""
        concepts = list(intent.concepts)
        if intent.of("inform") == {intent.asked: DONT_CARE}:
            concepts = [Concept(name="inform-this", value=DONT_CARE)]
        elif [concept.name for concept in concepts] == ["other"]:
            concepts = []
        parts = [[concept] for concept in concepts if "-" in concept.name]
        for meaning in (concepts, intent.concepts, *parts):
            if turns := self._turns.get(_meaning(meaning)):
                self.real_turns += 1
                real = random.choice(turns)
                heard = list(real.asr or []) if self._asr else None
                text = real.text if heard is None else heard[0].text if heard else ""
                return Turn(speaker="user", role="user", text=text, asr=heard)
        self.written_turns += 1
        return self._written.say(intent, random).replace(concepts=None)


@cache
def phrases(split: Split) -> dict[str, Any]:
    """Return the lists of phrases for a split, by what they are for."""

    def listed(entry: str | dict[str, Any]) -> Any:
        if isinstance(entry, dict):
            return {name: listed(inner) for name, inner in entry.items()}
        every = [phrase.strip() for phrase in entry.split(" | ")]
        return every if split == "train" else every[split == "test" :: 2]

    file = Path(__file__).with_name(
        f"{'training' if split == 'train' else 'simulation'}_phrases.yaml"
    )
    return dict(listed(yaml.load(file.read_bytes(), yaml.BaseLoader)))


def _held_out() -> set[str]:
    """Return the words of the simulator's phrases for acts, which training must not have."""
    listed = (texts for split in SPLITS[1:] for texts in phrases(split)["acts"].values())
    return {" ".join(spoken_words(text)) for texts in listed for text in texts}


def _meaning(concepts: Iterable[Concept]) -> frozenset[tuple[str, str]]:
    """Thanks beside another concept add nothing to it."""
    pairs = {(concept.name, value_key(concept.value or "")) for concept in concepts}
    return frozenset(pairs - {("thankyou", "")} or pairs)


def _spoken_quantity(value: str, slot: Slot, random: Random) -> str:
    """Say a number, a time or a range as people do: `two` for 2, and `6pm` for 18:00."""
    word = next((w for w in (*_OTHER_COMPARISONS, "at least") if value.startswith(f"{w} ")), "")
    figure = value.removeprefix(word).strip()
    if (
        slot.column.type == "time"
        and (time := minutes(figure)) is not None
        and random.random() < 0.7
    ):
        clock = f"{(time // 60 - 1) % 12 + 1}" + f":{time % 60:02}" * bool(time % 60)
        figure = clock + random.choice(("", " ")) + ("am" if time < 720 else "pm")
    elif figure.isdecimal() and int(figure) <= 12 and random.random() < 0.4:
        figure = NUMBER_WORDS[int(figure)]
    if word == "at least" and random.random() < 0.4:
        return f"{figure} or more"
    return f"{random.choice(_OTHER_COMPARISONS.get(word, (word,)))} {figure}".strip()


def _mistyped(text: str, random: Random) -> str:
    """Drop, double, swap or change a letter of one word, as long as the word stays readable."""
    if not (words := list(re.finditer(r"[a-z]{5,}", text))):
        return text
    word = random.choice(words)
    at = random.randrange(word.start() + 1, word.end() - 1)
    typed = ("", text[at] * 2, random.choice(string.ascii_lowercase))
    ends = [letters + text[at + 1 :] for letters in typed] + [
        text[at + 1] + text[at] + text[at + 2 :]
    ]
    return text[:at] + random.choice(ends)
