"""DSTC2: calls to a restaurant information system, with a real recogniser's n-best lists.

A concept is an act with its slot, such as `inform-food` = `thai`, and has no span. The test calls
had another dialogue manager, so responses score lower there.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from turnlab.corpora.named import Download, NamedCorpus, SourceFile
from turnlab.corpora.source_files import read_json
from turnlab.dialogue import SPLITS, Concept, Dialogue, Hypothesis, Split, Turn
from turnlab.errors import UserError

_SOURCE = "https://github.com/matthen/dstc/releases/download/v1"
_LISTS: dict[str, Split] = {f"dstc2_{split}.flist": split for split in SPLITS}
# Longer values first: an address may hold the restaurant's name.
_BACK_END_SLOTS = ("addr", "name", "phone", "postcode")
# The acts cut a postcode such as "C.B 2, 1 A.B" at its comma.
_POSTCODE_END = r"(?:\s*,\s*\d+ [a-z]\.[a-z])?"


def parse(files: Iterable[SourceFile], options: Mapping[str, str]) -> Iterator[Dialogue]:
    """The dialogues in the corpus's published files."""
    splits: dict[str, Split] = {}
    logs, labels, goals = {}, {}, {}
    for file in files:
        path = PurePosixPath(file.name)
        if path.name in _LISTS:
            splits |= {PurePosixPath(call).name: _LISTS[path.name] for call in file.text.split()}
            continue
        with read_json(file) as call:
            if path.name == "log.json":
                logs[path.parent.name] = [
                    (_system_turn(turn["output"]), _n_best(turn["input"][options["asr"]]))
                    for turn in call["turns"]
                ]
            else:
                labels[path.parent.name] = [_user_turn(turn) for turn in call["turns"]]
                if goal := call.get("task-information", {}).get("goal"):
                    wanted = {
                        "constraints": dict(goal["constraints"]),
                        "requests": goal["request-slots"],
                    }
                    goals[path.parent.name] = {"goal": wanted}
    for name, split in splits.items():
        if name not in logs or len(logs[name]) != len(labels.get(name, [])):
            raise UserError(f"dstc2: call {name} lacks a matching log.json and label.json")
        turns = []
        for (system, n_best), user in zip(logs[name], labels[name], strict=True):
            turns += [system, user.replace(asr=n_best)]
        yield Dialogue(id=name, split=split, turns=turns, **goals.get(name, {}))


def _system_turn(output: dict[str, Any]) -> Turn:
    text = template = output["transcript"]
    slots = [slot for act in output["dialog-acts"] for slot in act["slots"]]
    for name in _BACK_END_SLOTS:
        for value in (str(value).strip() for slot, value in slots if slot == name):
            ending = _POSTCODE_END if name == "postcode" else ""
            pattern = rf"(?<![\w<]){re.escape(value)}{ending}(?![\w>])"
            template = re.sub(pattern, f"<{name}>", template, flags=re.I) if value else template
    template = re.sub(r"\b\d+(?= restaurants?\b)", "<count>", template)
    concepts = _concepts(output["dialog-acts"])
    return Turn(speaker="system", role="system", text=text, template=template, concepts=concepts)


def _n_best(recogniser: dict[str, Any]) -> list[Hypothesis]:
    return [Hypothesis(text=h["asr-hyp"], score=h["score"]) for h in recogniser["asr-hyps"]]


def _user_turn(label: dict[str, Any]) -> Turn:
    concepts = _concepts(label["semantics"]["json"])
    turn = Turn(speaker="user", role="user", text=label["transcription"], concepts=concepts)
    return turn.with_fields({"state": label.get("goal-labels")})


def _concepts(acts: list[dict[str, Any]]) -> list[Concept]:
    concepts = []
    for act in acts:
        concepts += [] if act["slots"] else [(act["act"], None)]
        for slot, value in act["slots"]:
            asks_for_slot = slot == "slot"
            concepts.append(
                (f"{act['act']}-{value}", None)
                if asks_for_slot
                else (f"{act['act']}-{slot}", value)
            )
    return [Concept(name=name, value=value) for name, value in dict.fromkeys(concepts)]


CORPUS = NamedCorpus(
    name="dstc2",
    description="English restaurant enquiries, human-machine; concepts without spans, states, "
    "goals, templates and real recogniser output",
    credit="Collected and labelled at the University of Cambridge (Henderson, Thomson and "
    "Williams 2014)",
    licence="published in a GPL-3.0 repository",
    parse=parse,
    patterns=(*_LISTS, "voip-*/log.json", "voip-*/label.json"),
    downloads=tuple(
        Download(file, f"{_SOURCE}/{file}", None)
        for file in ("dstc2_traindev.tar.gz", "dstc2_test.tar.gz")
    ),
    dialogue_count=3235,
    ontology_file="ontology_dstc2.json",
    options={"asr": ("live", "batch")},
)
