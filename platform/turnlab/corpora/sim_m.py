"""Sim-M: simulated and then paraphrased dialogues about cinema tickets, with word-level slots.

A concept is a slot, with its words as the value.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from turnlab.corpora.named import Download, NamedCorpus, SourceFile
from turnlab.corpora.source_files import read_json
from turnlab.dialogue import SPLITS, Concept, Dialogue, Split, Turn
from turnlab.formats.templates import template

_SOURCE = (
    "https://raw.githubusercontent.com/google-research-datasets/simulated-dialogue/"
    "9c5752ffa60d00c58efe52ce2ec6a29f2c2bb47b/sim-M"
)
_SPLITS: dict[str, Split] = {f"{split}.json": split for split in SPLITS}


def parse(files: Iterable[SourceFile], options: Mapping[str, str]) -> Iterator[Dialogue]:
    """The dialogues in the corpus's published files."""
    for file in files:
        split = _SPLITS[PurePosixPath(file.name).name]
        with read_json(file) as records:
            dialogues = [
                Dialogue(id=record["dialogue_id"], split=split, turns=list(_turns(record)))
                for record in records
            ]
        yield from dialogues


def _turns(record: dict[str, Any]) -> Iterator[Turn]:
    for exchange in record["turns"]:
        if "system_utterance" in exchange:
            text, slots = _text_and_slots(exchange["system_utterance"])
            yield Turn(speaker="system", role="system", text=text, template=template(text, slots))
        text, slots = _text_and_slots(exchange["user_utterance"])
        turn = Turn(speaker="user", role="user", text=text, concepts=slots)
        if (goals := exchange.get("dialogue_state")) is not None:
            turn = turn.replace(state={goal["slot"]: goal["value"] for goal in goals})
        yield turn


def _text_and_slots(utterance: dict[str, Any]) -> tuple[str, list[Concept]]:
    tokens, slots = utterance["tokens"], []
    for slot in sorted(utterance["slots"], key=lambda slot: slot["start"]):
        value = " ".join(tokens[slot["start"] : slot["exclusive_end"]])
        start = sum(len(token) + 1 for token in tokens[: slot["start"]])
        slots.append(Concept(name=slot["slot"], value=value, start=start, end=start + len(value)))
    return " ".join(tokens), slots


CORPUS = NamedCorpus(
    name="sim-m",
    description="English cinema bookings, simulated and paraphrased; spans, states and templates",
    credit="Made at Google and paraphrased by crowd workers (Shah et al. 2018)",
    licence="none given",
    parse=parse,
    patterns=tuple(_SPLITS),
    downloads=tuple(Download(file, f"{_SOURCE}/{file}", None) for file in _SPLITS),
    dialogue_count=768,
)
