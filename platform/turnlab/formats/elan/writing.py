"""Writes EAF files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, groupby, pairwise
from pathlib import Path

from pympi.Elan import Eaf

from turnlab.dialogue import Dialogue
from turnlab.fingerprints import fingerprint
from turnlab.formats.rows import Row
from turnlab.formats.segment_rows import segment_rows
from turnlab.formats.tables.cells import to_cells
from turnlab.formats.tables.header import is_standard
from turnlab.formats.xml_text import escape

FIELDS = "turnlab.dialogue"
"""The property with the dialogue's id and its other fields."""
COLUMN = "column"
"""The type of the tiers that hold the user's own columns, whatever their names suggest."""
MADE_UP_TIMES = "turnlab.times_are_made_up"
_MILLISECONDS_A_CHARACTER = 70
_NO_TIERS = ("speaker", "text", "start_time", "end_time", "act_name")
_FILE_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)\b)\w[\w .-]{0,60}", re.IGNORECASE)


def write_folder(dialogues: Iterable[Dialogue], folder: Path, acts: Mapping[str, str]) -> None:
    """A file is named after its dialogue, as far as every file system allows."""
    taken = set()
    for dialogue in dialogues:
        name = dialogue.id
        if not _FILE_NAME.fullmatch(name) or name.casefold() in taken:
            safe = re.sub(r"\W+", "_", name)[:40]
            name = f"{safe}_{fingerprint([name, dialogue.split])[:8]}"
        taken.add(name.casefold())
        write(dialogue, folder / f"{name}.eaf", acts)


def write(dialogue: Dialogue, path: Path, acts: Mapping[str, str]) -> None:
    turns = list(segment_rows(dialogue))
    document = _document(dialogue, {**dict.fromkeys(dialogue.acts(), ""), **acts})
    rows = [row for own in turns for row in own]
    if all(row.start_time is None for row in rows):
        document.add_property(MADE_UP_TIMES, "true")
    for row, (start, end) in zip(rows, _intervals(turns), strict=True):
        speaker = escape(row.speaker) or "?"
        if speaker not in document.tiers:
            document.add_tier(speaker, "speech", part=speaker)
        document.add_annotation(speaker, start, end, escape(row.text))
        parent = f"a{document.maxaid}"
        for name, value in ({"act": ""} | to_cells(row, {})).items():
            if name not in _NO_TIERS:
                _add_below(document, speaker, parent, escape(name), escape(value))
    document.add_property("lastUsedAnnotationId", document.maxaid)
    document.to_file(str(path))


def _document(dialogue: Dialogue, acts: Mapping[str, str]) -> Eaf:
    document = Eaf(author="turnlab")
    document.remove_tier("default")
    document.properties, document.linguistic_types = [], {}
    document.header |= {"MEDIA_FILE": "", "TIME_UNITS": "milliseconds"}
    document.add_property(FIELDS, dialogue.replace(turns=[]).to_line())
    media = (dialogue.model_extra or {}).get("elan_media")
    for own in media if isinstance(media, list) else []:
        document.media_descriptors.append(own)
    document.add_language("und")
    document.add_linguistic_type("speech")
    for kind, values in {
        COLUMN: {},
        "note": {},
        "act": acts,
        "checked": {"yes": "", "no": ""},
    }.items():
        document.add_linguistic_type(kind, "Symbolic_Association", timealignable=False)
        if values:
            document.linguistic_types[kind]["CONTROLLED_VOCABULARY_REF"] = kind
            document.add_controlled_vocabulary(kind)
            for number, value in enumerate(sorted(values)):
                entry = (escape(value), "und", values[value] or None)
                document.add_cv_entry(kind, f"{kind}{number}", [entry])
    return document


def _add_below(document: Eaf, speaker: str, parent: str, name: str, value: str) -> None:
    if (tier := f"{name}@{speaker}") not in document.tiers:
        kind = name if name in ("act", "checked") else "note" if is_standard(name) else COLUMN
        document.add_tier(tier, kind, parent=speaker, part=speaker)
    if value:  # `add_ref_annotation` would search the whole tier, and miss where two touch.
        document.tiers[tier][1][document.generate_annotation_id()] = (parent, value, None, None)


def _intervals(turns: list[list[Row]]) -> Iterator[tuple[int, int]]:
    """In milliseconds. Turns start in their order, and a speaker's segments never overlap."""
    free: dict[str, int] = {}
    turn_start, latest = -1, 0
    for rows in turns:
        reached = max(turn_start + 1, free.get(rows[0].speaker, 0))
        for number, (start, end) in enumerate(_wanted(rows, latest)):
            start = max(start, reached)
            turn_start, reached = turn_start if number else start, max(end, start + 1)
            yield start, reached
        free[rows[0].speaker], latest = reached, max(latest, reached)


def _wanted(rows: list[Row], latest: int) -> Iterator[tuple[int, int]]:
    """Segments whose times overlap, as those cut from one cue do, share them by their lengths."""
    apart = (
        a.start_time != b.start_time and (b.start_time or 0) >= (a.end_time or 0)
        for a, b in pairwise(rows)
    )
    for _, group in groupby(zip(accumulate(apart, initial=0), rows, strict=True), lambda p: p[0]):
        own = [row for _, row in group]
        edges = list(accumulate((len(row.text) + 1 for row in own), initial=0))
        start = latest if own[0].start_time is None else round(1000 * own[0].start_time)
        latest = start + edges[-1] * _MILLISECONDS_A_CHARACTER
        latest = latest if own[-1].end_time is None else round(1000 * own[-1].end_time)
        yield from pairwise(start + (latest - start) * edge // edges[-1] for edge in edges)
