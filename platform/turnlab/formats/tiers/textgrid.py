"""Reads and writes Praat's TextGrid files."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

from praatio.utilities.textgrid_io import getTextgridAsStr

from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.dialogue_file import parse_line
from turnlab.formats.reading import Located, ReadOptions, Source, split_lines, whole_text
from turnlab.formats.sound_links import links_of
from turnlab.formats.tables.header import is_standard, key
from turnlab.formats.tiers.dimensions import RULES, dimension_names
from turnlab.formats.tiers.made_up_times import MADE_UP_TIMES, note_on
from turnlab.formats.tiers.reading import COLUMN, SPEECH, Interval, Tier, read_turns
from turnlab.formats.tiers.writing import FIELDS, rules_of, tier_cells, tier_dimensions, timed_rows
from turnlab.formats.xml_text import escape, unescape

_PAUSES = {"sil", "sp", "<sil>", "<p:>", "<p>", "#", "_", "<eps>"}
"""How aligners and corpora mark silence."""
_TOKEN = re.compile(
    r'"((?:[^"]|"")*+)"|![^\r\n]*|(?<![^\s=])([-+]?\.?\d[\d.]*+(?:[eE][-+]?\d+)?)(?!\S)'
)
"""Praat reads only the texts in quotes and the free-standing numbers, outside comments."""
_LARGEST_NUMBER = 1e12
_SIDE = re.compile(r"(.+)[ _.-][^\W\d_]+\d?")
"""As in call7_doctor, which may be one speaker's side of the call call7."""


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield the dialogue of a TextGrid in Praat's long or short text form."""
    source.layout, tiers, notes = "TextGrid", list[Tier](), dict[str, str]()
    for name, intervals in _parse(source, options):
        if intervals is None:
            source.leave_out("tiers", f"{source.path}[{name}]")
        elif name in (FIELDS, MADE_UP_TIMES, RULES):
            notes[name] = "".join(interval.text for interval in intervals)
        else:
            taken = sum(tier.name == name or tier.name.startswith(f"{name} (") for tier in tiers)
            tiers.append(Tier(f"{name} ({taken + 1})" if taken else name, intervals=intervals))
    if not tiers and not notes:
        raise UserError(
            f"{source.path}: this TextGrid has no interval tier, so it holds no speaker's words. "
            "Point tiers mark moments, such as tones, and aren't read."
        )
    rules = notes.get(RULES, "")
    _link(tiers, FIELDS in notes, set(map(key, dimension_names(rules, source, options))))
    dialogue = parse_line(notes[FIELDS], str(source.path)) if FIELDS in notes else None
    has_sound = bool(source.sound or (dialogue and links_of(dialogue)))
    turns = read_turns(tiers, source, options, notes.get(MADE_UP_TIMES), rules, has_sound)
    if dialogue is not None:
        yield Located(str(source.path), dialogue.replace(turns=turns))
        return
    side = _SIDE.fullmatch(source.name)
    whole = side[1] if side and len({turn.speaker for turn in turns}) == 1 else None
    yield Located(str(source.path), Dialogue(id=source.name, turns=turns), whole)


def _parse(source: Source, options: ReadOptions) -> list[tuple[str, list[Interval] | None]]:
    """Return each tier's name and intervals, of which a point tier has none.

    praatio's parser drops the sign of a negative time, and fails on one with an exponent.
    """
    with source.path.open("rb") as file:  # Praat saves as UTF-16 unless all is ASCII.
        is_utf16 = file.read(2) in (codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE)
    content = whole_text(source.path, "utf-16" if is_utf16 else options.encoding)
    tokens = (match for match in _TOKEN.finditer(content) if match.lastindex)

    def text() -> str:
        return unescape("\n".join(split_lines(next(tokens)[1])).replace('""', '"').strip())

    def number() -> float:
        if not abs(value := float(next(tokens)[2])) < _LARGEST_NUMBER:
            raise ValueError
        return value

    tiers: list[tuple[str, list[Interval] | None]] = []
    try:
        if not text().startswith("ooTextFile") or text() != "TextGrid":
            raise ValueError
        *_, count = number(), number(), 0 if "<absent>" in content[:200] else number()
        for place in range(int(count)):
            kind, name, *_, size = text(), text(), number(), number(), number()
            if kind == "IntervalTier":
                keys = (f"{place} {n}" for n in range(int(size)))
                found = [Interval(key, 1000 * number(), 1000 * number(), text()) for key in keys]
                tiers.append((name, found))
            else:
                tiers.append((name, None))
                for _ in range(int(size)):
                    number(), text()
        if next(tokens, None):  # A size is too small, so that words would be lost.
            raise ValueError
    except (StopIteration, TypeError, ValueError):
        raise UserError(
            f"{source.path}:1: not a TextGrid, or a damaged one. In Praat, choose Save as text "
            "file."
        ) from None
    return tiers


def _link(tiers: list[Tier], is_ours: bool, dimensions: set[str]) -> None:
    """Make a tier such as act@Ana describe Ana's intervals, and drop the intervals of silence."""
    by_name = {tier.name: tier for tier in tiers}
    described = set()
    for tier in tiers:
        cuts = (n for n, character in enumerate(tier.name) if character == "@" and n)
        if (cut := next((n for n in cuts if tier.name[n + 1 :] in by_name), None)) is None:
            has_below = any(f"{name}@{tier.name}" in by_name for name in ("act", "turn"))
            tier.type = SPEECH if is_ours and has_below else ""
            continue
        tier.parent = tier.name[cut + 1 :]
        tier.type = COLUMN if is_ours and not is_standard(tier.name[:cut]) else ""
        if tier.name[:cut] == "act" or key(tier.name[:cut]) in dimensions:
            continue  # They are matched by time, which refuses codes that don't fit.
        above = by_name[tier.parent].intervals
        for place, start, end, text in tier.intervals:
            number = bisect_right(above, (start + end) / 2, key=lambda interval: interval.start)
            if text and number:
                tier.references.append((place, above[number - 1].key, text))
                described.add(above[number - 1].key)
        tier.intervals = []
    for tier in tiers:
        silence = {""} if is_ours else {"", *_PAUSES}
        tier.intervals = [i for i in tier.intervals if i.text not in silence or i.key in described]


def write(dialogue: Dialogue, path: Path, codebook: Codebook) -> None:
    """Write a tier for each speaker, and tiers such as act@Ana with the same intervals."""
    rows, entries = timed_rows(dialogue), dict[str, list[tuple[float, float, str]]]()
    dimensions = tier_dimensions(dialogue, codebook)
    for row, start, end in rows:
        speaker = row.speaker or "?"
        below = {f"{name}@{speaker}": value for name, value in tier_cells(row, dimensions).items()}
        for name, value in ({speaker: row.text} | below).items():
            entries.setdefault(name, []).append((start / 1000, end / 1000, _escaped(value)))
    length = max((end for *_, end in rows), default=1000) / 1000
    entries[FIELDS] = [(0, length, _escaped(dialogue.replace(turns=[]).to_line()))]
    if note := note_on(rows):
        entries[MADE_UP_TIMES] = [(0, length, note)]
    if dimensions:
        entries[RULES] = [(0, length, _escaped(rules_of(dimensions)))]
    bounds = {"xmin": 0, "xmax": length}
    tiers = [
        {"class": "IntervalTier", "name": _escaped(name), "entries": intervals, **bounds}
        for name, intervals in entries.items()
    ]
    text = getTextgridAsStr({"tiers": tiers, **bounds}, "long_textgrid", includeBlankSpaces=True)
    path.write_text(text, encoding="utf-8", newline="")


def _escaped(text: str) -> str:
    """Escape line breaks, and the words at which the library would start a new entry."""
    text = escape(text).replace("\n", "_x000A_")
    return re.sub(r"(item|intervals|points)( ?)\[", r"\1\2_x005B_", text)
