"""A small synthetic, model-labelled help-desk corpus, drawn from the phrases in helpdesk.yaml.

It exists so that turnlab can be tried without a download. Scores on it show nothing.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from random import Random
from typing import Any

import yaml

from turnlab.corpora.named import NamedCorpus, SourceFile
from turnlab.dialogue import Concept, Dialogue, Hypothesis, Split, Turn
from turnlab.formats.rows import Row, build_turns

_SIZES: dict[str, dict[Split, int]] = {
    "easy": {"train": 160, "dev": 20, "test": 20},
    "hard": {"train": 240, "dev": 30, "test": 50},
}
_SLOT = re.compile(r"\{(\w+)\}")
_SPEAKERS = {"user": "caller", "system": "agent"}


class _Call:
    def __init__(self, phrases: dict[str, Any], random: Random) -> None:
        self._phrases = phrases
        self._random = random
        self._values = {name: random.choice(values) for name, values in phrases["values"].items()}

    def turns(self) -> Iterator[Turn]:
        yield self._say("system", "greet", "offer?")
        yield from self._new_fault() if self._chance(0.75) else self._old_ticket()
        yield self._say("user", "accept?", "day", "ask_time?")
        yield self._say("system", "booked", "duration?", "anything_else")
        yield self._say("user", "reject?", "thank", "close?")
        yield self._say("system", "close")

    def _old_ticket(self) -> Iterator[Turn]:
        yield self._say("user", "greet?", "ask_status")
        yield self._say("system", "status", "ask_day")

    def _new_fault(self) -> Iterator[Turn]:
        yield self._say("user", "greet?", "report", "plead?")
        if self._chance(0.5):
            yield self._say("system", "regret?", "ask_restart")
            yield self._say("user", "accept", "tried?", "plead?")
        yield self._say("system", "regret?", "ask_office")
        yield self._say("user", "office")
        if self._chance(0.3):
            offices = set(self._phrases["values"]["office"]) - {self._values["office"]}
            yield self._say("system", "confirm_office", office=self._random.choice(sorted(offices)))
            yield self._say("user", "reject", "office")
        elif self._chance(0.5):
            yield self._say("system", "confirm_office")
            yield self._confirm_office()
        yield self._say("system", "opened", "ask_day")

    def _confirm_office(self) -> Turn:
        return self._say("user", "accept", "thank?")

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _say(self, role: str, *names: str, **misheard: str) -> Turn:
        """A turn of the named moves. One whose name ends in `?` is made half of the time."""
        made = [name.rstrip("?") for name in names if name[-1] != "?" or self._chance(0.5)]
        moves = [self._phrases[role][name] for name in made]
        patterns = [self._pattern(role, name) for name in made]
        values = self._values | misheard
        words = self._wording(role, values)
        [turn] = build_turns(
            Row(_SPEAKERS[role], pattern.format(**words), move["act"], role)
            for move, pattern in zip(moves, patterns, strict=True)
        )
        if role == "system":
            return turn.replace(template=_SLOT.sub(r"<\1>", " ".join(patterns)))
        concepts = []
        for move, pattern, segment in zip(moves, patterns, turn.segments or [], strict=True):
            concepts += [Concept(name=move["concept"])] if "concept" in move else []
            for slot in _SLOT.finditer(pattern):
                start = segment.start + len(pattern[: slot.start()].format(**words))
                value, end = values[slot[1]].lower(), start + len(words[slot[1]])
                concepts.append(Concept(name=slot[1], value=value, start=start, end=end))
        return turn.replace(concepts=concepts, asr=self._recognise(turn.text))

    def _pattern(self, role: str, name: str) -> str:
        pattern: str = self._random.choice(self._phrases[role][name]["say"])
        return pattern

    def _wording(self, role: str, values: dict[str, str]) -> dict[str, str]:
        """The words in which a turn says each value."""
        return values

    def _recognise(self, text: str) -> list[Hypothesis]:
        words = re.findall(r"[\w']+", text.lower())
        heard = dict.fromkeys(" ".join(self._mishear(words)) for _ in range(3))
        return [Hypothesis(text=guess, score=-0.5 * rank) for rank, guess in enumerate(heard, 1)]

    def _mishear(self, words: list[str]) -> Iterator[str]:
        for word in words:
            if word in self._phrases["confusions"] and self._chance(0.35):
                yield self._phrases["confusions"][word]
            elif not self._chance(0.06):
                yield word


class _HardCall(_Call):
    """Its caller hesitates, uses synonyms and ambiguous phrases, and is written without marks."""

    def _confirm_office(self) -> Turn:
        """A yes stands for the office, which only the agent has just said."""
        turn, office = super()._confirm_office(), self._values["office"].lower()
        return turn.replace(concepts=[Concept(name="office", value=office), *(turn.concepts or [])])

    def _pattern(self, role: str, name: str) -> str:
        if role == "system":  # Mostly to a script, so that a model can tell the reply.
            usual: str = self._phrases[role][name]["say"][0]
            return usual if self._chance(0.8) else super()._pattern(role, name)
        hard = self._phrases["hard"]
        pattern = self._random.choice(self._phrases[role][name]["say"] + hard["say"][name])
        spoken = []
        for word in re.findall(r"[\w'{}]+", pattern):
            spoken += [self._random.choice(hard["fillers"])] if self._chance(0.2) else []
            spoken += [word] * (2 if "{" not in word and self._chance(0.04) else 1)
        return " ".join(spoken).lower()

    def _wording(self, role: str, values: dict[str, str]) -> dict[str, str]:
        if role == "system":
            return values
        synonyms = self._phrases["hard"]["synonyms"]
        return {
            name: self._random.choice([value, *synonyms.get(value, [])]).lower()
            for name, value in values.items()
        }


def generate(files: Iterable[SourceFile], options: Mapping[str, str]) -> Iterator[Dialogue]:
    """The synthetic dialogues, which are the same on every call."""
    phrases = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    random, difficulty = Random(0), options.get("difficulty", "easy")
    call = _HardCall if difficulty == "hard" else _Call
    for split, size in _SIZES[difficulty].items():
        for number in range(1, size + 1):
            turns = list(call(phrases, random).turns())
            yield Dialogue(id=f"synthetic-{split}-{number}", split=split, turns=turns)


CORPUS = NamedCorpus(
    name="helpdesk",
    description="English help-desk calls, synthetic and model-labelled; acts, concepts, "
    "templates and simulated recognition errors",
    credit="Written and labelled by a language model",
    licence="part of turnlab",
    parse=generate,
    options={"difficulty": tuple(_SIZES)},
    caveat="synthetic, model-labelled",
)
