"""Reads EAF files."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from pympi.Elan import Eaf

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.dialogue_file import parse_line
from turnlab.formats.elan.writing import COLUMN, FIELDS, MADE_UP_TIMES
from turnlab.formats.reading import Located, ReadOptions, Source, at, require_small
from turnlab.formats.rows import Row, build_turns, fold
from turnlab.formats.tables.cells import to_row, usual_spellings
from turnlab.formats.tables.header import Record
from turnlab.formats.xml_text import unescape

_KINDS = {
    "act": re.compile(r"((dialog(ue)?|speech) ?)?acts?|da|tags?|labels?"),
    "text": re.compile(r"text|tx|transcript(ion)?|utterances?"),
    **{name: re.compile(name) for name in ("checked", "confidence", "turn", "role", "spacing")},
}
_NO_SPEAKER = re.compile(r"\b(comments?|notes?|gestures?|gaze|noises?|events?|translation)\b")


@dataclass
class _Annotation:
    start: int
    end: int
    cells: dict[str, str]
    others: dict[str, str] = field(default_factory=dict)


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    path = source.path
    require_small(path)
    try:
        document = Eaf(str(path), suppress_version_warning=True)
        annotations = _annotations(document, path)
    except (UserError, OSError):
        raise
    except Exception as error:  # pympi raises nothing narrower.
        line = getattr(error.__context__, "position", (1,))[0]
        raise UserError(f"{path}:{line}: not an EAF file, or a damaged one") from None
    properties = dict(document.properties)
    has_times = MADE_UP_TIMES not in properties or bool(document.media_descriptors)
    rows = [_row(own, path, has_times) for own in _in_order(annotations)]
    spellings = usual_spellings((row.act for row in rows if row.act), options.known_acts)
    for row in rows:
        row.act = row.act and spellings[row.act]
    with at(str(path)):
        turns = build_turns(rows, options.given_segments)
    line = properties.get(FIELDS)
    dialogue = parse_line(line, str(path)) if line else Dialogue(id=source.name, turns=[])
    media = {"elan_media": document.media_descriptors} if document.media_descriptors else {}
    yield Located(str(path), dialogue.replace(turns=turns, **media))


def _annotations(document: Eaf, path: Path) -> list[_Annotation]:
    tiers = {name: own[2] for name, own in document.tiers.items()}
    speakers = {
        name: own.get("PARTICIPANT") or name
        for name, own in tiers.items()
        if not own.get("PARENT_REF") and _is_speech(name, own)
    }
    by_id, by_tier = dict[str, _Annotation](), {}
    for tier, speaker in speakers.items():
        own = {
            key: _Annotation(start, end, {"speaker": unescape(speaker), "text": text})
            for key, start, end, text in _aligned(document, tier)
        }
        by_id |= own
        by_tier[tier] = sorted(own.values(), key=lambda annotation: annotation.start)
    for tier in sorted(
        (own for own in tiers if own not in speakers), key=lambda name: _depth(name, tiers)
    ):
        kind, parent = _kind(tier, tiers[tier]), tiers[tier].get("PARENT_REF")
        if kind == "checked":  # As in a table, empty is no.
            for unmarked in by_tier.get(parent, []):
                unmarked.cells["checked"] = ""
        for key, (reference, value, *_) in document.tiers[tier][1].items():
            if annotation := by_id.get(reference):
                _set(annotation, kind, tier.removesuffix(f"@{parent}"), unescape(value))
                by_id[key] = annotation
        if kind == "act":
            owners = [parent] if parent in speakers else _owners(tier, tiers[tier], speakers)
            for _, start, end, act in _aligned(document, tier):
                _set_by_time([by_tier[owner] for owner in owners], start, end, act, path)
    every = (annotation for own in by_tier.values() for annotation in own)
    spoken = [own for own in every if own.cells["text"].strip() or "turn" in own.cells]
    if not spoken and any(text.strip() for tier in tiers for *_, text in _aligned(document, tier)):
        raise UserError(f"{path}: no top-level tier has words. A speaker's tier has no parent.")
    return spoken


def _depth(name: str, tiers: dict[str, dict[str, str]]) -> int:
    depth = 0
    while (name := tiers[name].get("PARENT_REF", "")) in tiers and depth < len(tiers):
        depth += 1
    return depth


def _is_speech(name: str, tier: dict[str, str]) -> bool:
    is_other = _kind(name, tier) == "act" or _NO_SPEAKER.search(_words(name))
    return tier.get("LINGUISTIC_TYPE_REF") == "speech" or not is_other


def _kind(name: str, tier: dict[str, str]) -> str | None:
    """What a tier such as act@Ana, Ana-acts or one of the type Dialogue Act holds."""
    if tier.get("LINGUISTIC_TYPE_REF") == COLUMN:
        return None
    for owner in filter(None, (tier.get("PARENT_REF"), tier.get("PARTICIPANT"))):
        name = re.sub(rf"(?<![^\W_]){re.escape(owner)}(?![^\W_])|@{re.escape(owner)}\Z", "", name)
    names = [_words(own) for own in (name.partition("@")[0], tier.get("LINGUISTIC_TYPE_REF", ""))]
    words = _words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.partition("@")[0])).split()
    names += [word for word in words if word in ("act", "acts") or word == words[-1] == "da"]
    return next((k for own in names for k, kind in _KINDS.items() if kind.fullmatch(own)), None)


def _owners(name: str, tier: dict[str, str], speakers: dict[str, str]) -> list[str]:
    """The tiers that a free-standing tier of acts labels: its speaker's, or else all."""
    named = f" {_words(name)} {_words(tier.get('PARTICIPANT', ''))} "
    return [own for own, speaker in speakers.items() if f" {_words(speaker)} " in named] or [
        *speakers
    ]


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", fold(name)))


def _aligned(document: Eaf, tier: str) -> Iterator[tuple[str, int, int, str]]:
    """A time slot that was left unaligned has the time before it."""
    reached = 0
    for key, (*slots, text, _) in document.tiers[tier][0].items():
        start, end = (document.timeslots[slot] for slot in slots)
        start = reached if start is None else start
        reached = start if end is None else end
        yield key, start, reached, unescape(text)


def _set(annotation: _Annotation, kind: str | None, name: str, value: str) -> None:
    if kind is None:
        annotation.others[name] = f"{annotation.others.get(name, '')} {value}".strip()
    elif value.strip():
        annotation.cells[kind] = value.strip()


def _set_by_time(
    tiers: list[list[_Annotation]], start: int, end: int, act: str, path: Path
) -> None:
    middle, found = (start + end) / 2, []
    for own in tiers:
        found += own[: bisect_right(own, middle, key=lambda other: other.start)][-1:]
    best = min(found, key=lambda own: abs(own.start - start) + abs(own.end - end), default=None)
    if act.strip() and (best is None or best.end < middle or "act" in best.cells):
        raise UserError(
            f"{path}: the act at {start / 1000:g} seconds has no annotation with words to itself. "
            "Cut the speaker's annotations as the acts are cut."
        )
    if best:
        _set(best, "act", "", act)


def _in_order(annotations: list[_Annotation]) -> list[_Annotation]:
    """By time, but a numbered turn stays whole where another speaker overlaps it."""
    annotations.sort(key=lambda own: own.start)
    for run in (annotations, annotations[::-1]):
        for other, own in pairwise(run):
            if other.cells["speaker"] == own.cells["speaker"] and "turn" not in own.cells:
                own.cells |= {n: other.cells[n] for n in ("turn", "role") if n in other.cells}
    starts: dict[Any, int] = {}

    def turn_start(own: _Annotation) -> int:
        return starts.setdefault((own.cells["speaker"], own.cells.get("turn", id(own))), own.start)

    return sorted(annotations, key=turn_start)


def _row(annotation: _Annotation, path: Path, has_times: bool) -> Row:
    place = f"{path}, at {annotation.start / 1000:g} seconds"
    row = to_row(Record(place, annotation.cells, annotation.others))
    if has_times:
        row.start_time, row.end_time = annotation.start / 1000, annotation.end / 1000
    return row
