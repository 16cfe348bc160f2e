"""Writes tasks with their segments as predictions, and the labelling config that shows them."""

import json
import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from turnlab.codebook import Code, Codebook, Dimension
from turnlab.dialogue import Dialogue
from turnlab.formats.catalogue import FORMATS
from turnlab.formats.label_studio.controls import (
    NO_CODE,
    RULES,
    SEGMENT,
    SOURCE,
    TEXT,
    control_name,
)
from turnlab.formats.scheme import Scheme
from turnlab.formats.tables.cells import Rule, write_dimensions
from turnlab.labels import ACT, codes_of, is_composite

_LINE_BREAK = re.compile(r"[\x00-\x1f\x85\u2028\u2029]")


def write(dialogues: Iterable[Dialogue], path: Path, codebook: Codebook) -> None:
    """Write a task for each dialogue, and a config with the codebook's acts and the dialogues'."""
    scheme = Scheme(codebook)
    rules = {name: Rule(d.takes, d.roles) for name, d in codebook.dimensions.items()}
    shared = {} if codebook.is_simple else {RULES: write_dimensions(rules)}
    with path.open("w", encoding="utf-8") as stream:
        stream.write("[")
        for number, dialogue in enumerate(dialogues):
            scheme.add(dialogue)
            task = json.dumps(_task(dialogue, shared), ensure_ascii=False)
            stream.write(f"{',' if number else ''}\n{task}")
        stream.write("\n]\n")
    config = path.with_suffix(str(FORMATS["label-studio"].companion))
    _config(scheme).write(config, encoding="utf-8")


def shown(dialogue: Dialogue) -> tuple[str, list[int]]:
    """Return the text to label, and the offset of each turn's words in it."""
    lines, starts, reached = [], [], 0
    for turn in dialogue.turns:
        # Browsers count line breaks otherwise, which would shift every later span.
        lines.append(_LINE_BREAK.sub(" ", f"{turn.speaker}: {turn.text}"))
        starts.append(reached + len(turn.speaker) + 2)
        reached += len(lines[-1]) + 1
    return "\n".join(lines), starts


def _task(dialogue: Dialogue, shared: dict[str, str]) -> dict[str, Any]:
    (text, starts), results = shown(dialogue), list[dict[str, Any]]()
    has_codes, numbers = bool(shared) or any(map(is_composite, dialogue.acts())), count(1)
    for turn, offset in zip(dialogue.turns, starts, strict=True):
        for segment in (s for s in turn.segments or [] if s.act):
            start, end = offset + segment.start, offset + segment.end
            span, region = (
                {"start": start, "end": end, "text": text[start:end]},
                f"s{next(numbers)}",
            )
            tags = {"from_name": SEGMENT if has_codes else ACT, "to_name": TEXT, "type": "labels"}
            value = span | {"labels": [SEGMENT if has_codes else segment.act]}
            score = {} if segment.confidence is None else {"score": segment.confidence}
            results.append({"id": region, **tags, "value": value, **score})
            for dimension, codes in codes_of(segment.act).items() if has_codes else ():
                tags = {"from_name": control_name(dimension), "to_name": TEXT, "type": "choices"}
                value = span | {"choices": list(codes) or [NO_CODE]}
                results.append({"id": region, **tags, "value": value})
    scores = [result["score"] for result in results if "score" in result]
    prediction: dict[str, Any] = {"model_version": "turnlab", "result": results}
    prediction |= {"score": round(sum(scores) / len(scores), 3)} if scores else {}
    data = {TEXT: text, "dialogue": dialogue.id, SOURCE: dialogue.to_line(), **shared}
    return {"data": data, "predictions": [prediction] if results else []}


def _config(scheme: Scheme) -> "ElementTree[Any]":
    view = Element("View")
    if scheme.is_simple:
        labels, codebook = SubElement(view, "Labels", name=ACT, toName=TEXT), scheme.codebook
        for _, code in sorted((codebook or codebook.including(["question", "answer"])).items()):
            _offer(labels, "Label", code)
    else:
        SubElement(SubElement(view, "Labels", name=SEGMENT, toName=TEXT), "Label", value=SEGMENT)
        view.extend(map(_choices, scheme.dimensions.values()))
    SubElement(view, "Text", name=TEXT, value=f"${TEXT}")
    indent(view)
    return ElementTree(view)


def _choices(dimension: Dimension) -> Element:
    """Return a dimension's heading and choices, which show while a segment is selected."""
    view = Element("View", visibleWhen="region-selected")
    SubElement(view, "Header", value=_as_attribute(dimension.name))
    choices = SubElement(view, "Choices", name=control_name(dimension.name), toName=TEXT)
    kind = "multiple" if dimension.takes == "several" else "single"
    choices.attrib |= {"perRegion": "true", "choice": kind, "showInline": "true"}
    for code in dimension.codes.values():
        _offer(choices, "Choice", code)
    if dimension.takes != "one" or dimension.roles:
        SubElement(choices, "Choice", value=NO_CODE)
    return view


def _offer(control: Element, tag: str, code: Code) -> None:
    # With an alias, Label Studio shows the value and stores the alias.
    element = SubElement(control, tag, value=_as_attribute(code.name or code.code))
    if element.get("value") != code.code:
        element.set("alias", code.code)
    if code.definition:
        element.set("hint", _as_attribute(code.definition))


def _as_attribute(text: str) -> str:
    """Label Studio takes $name for a variable, so the full-width sign stands in for a dollar."""
    return _LINE_BREAK.sub(" ", text).replace("$", "\N{FULLWIDTH DOLLAR SIGN}")
