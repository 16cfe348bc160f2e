"""Time stamps, and other speakers' interjections, that stand inside a turn's words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from turnlab.formats.rows import Row
from turnlab.formats.times import seconds

STAMP = re.compile(
    r"#(\d\d:\d\d:\d\d(?:-\d)?)#"  # f4 ends each paragraph with its time, to a tenth of a second.
    r"|\\?\[((?:\d\d?:)?\d{1,3}:\d\d(?:\.\d{1,3})?)\\?\](?!\()(?: -(?= ))?"
    r"|\((\d\d?:\d\d:\d\d(?:\.\d{1,3})?)\)"
)
_OVERLAP = re.compile(r"(?<![:/\w])//\s?([^\s:/][^:/]{0,30}):(?!//)((?:[^/]|/(?!/))*+)(?://|\Z)")
"""As noScribe and the rules of Dresing and Pehl write it: `//S01: Hm. //`."""
_IN_BRACKETS = re.compile(r"[\[(]([^\s:()\][][^:()\][]{0,30}): ([^()\][]{1,200})[\])]")
"""A listener's words, as in `(I: Mhm.)`."""
_LOST_BREAK = re.compile(r"(?<=[.?!…)-]) ([A-Z][A-Z.'-]{1,20}(?: [A-Z.'-]{2,20}){0,2}): ")
"""A name in capitals, before which a typist has left out the line break."""
_NEW_VOICE = re.compile(r"(?<!\S)>> ")
"""Captions mark a change of speaker so."""


def stamp_time(stamp: re.Match[str]) -> float | None:
    """Return the seconds of a match of `STAMP`."""
    return seconds(stamp[stamp.lastindex or 0].replace("-", "."))


def without_insertions(rows: Sequence[Row]) -> Iterator[Row]:
    """Cut rows where someone else speaks, and where a time stands before further words."""
    speakers = {row.speaker for row in rows}
    for row in rows:
        for part in _run_together(row, speakers):
            for voice in _voices(part, speakers) if ":" in part.text else [part]:
                yield from _timed(voice) if STAMP.search(voice.text) else [voice]


def _run_together(row: Row, speakers: set[str]) -> list[Row]:
    """Cut a line without times that holds several turns."""
    if row.start_time is not None or row.columns:
        return [row]
    if row.turn and ">> " in row.text:
        texts = filter(str.strip, _NEW_VOICE.split(row.text))
        return [replace(row, text=text, turn=f"{row.turn}.{n}") for n, text in enumerate(texts)]
    rows, reached = [row], 0
    for match in _LOST_BREAK.finditer(row.text) if len(speakers) > 1 and ": " in row.text else ():
        if match[1] in speakers:
            rows[-1] = replace(rows[-1], text=row.text[reached : match.start()])
            rows.append(Row(match[1], ""))
            reached = match.end()
    if reached:
        rows[-1].text = row.text[reached:]
    return rows


def _voices(row: Row, speakers: set[str]) -> list[Row]:
    parts, reached = [], 0
    has_slashes = "//" in row.text
    for match in (_OVERLAP if has_slashes else _IN_BRACKETS).finditer(row.text):
        if match[1] in speakers or (has_slashes and re.fullmatch(r"[A-Z]{1,2}\d{0,2}", match[1])):
            parts += [(row.speaker, row.text[reached : match.start()]), (match[1], match[2])]
            reached = match.end()
    parts = [part for part in [*parts, (row.speaker, row.text[reached:])] if part[1].strip()]
    if not reached or not parts:
        return [row]
    # All parts share a cue's times. Without an end, only the start of the first one is known.
    start = row.start_time if row.end_time is not None else None
    rows = [replace(row, speaker=name, text=text, start_time=start) for name, text in parts]
    rows[0].start_time = row.start_time
    return rows


def _timed(row: Row) -> list[Row]:
    """A stamp after the last word is the row's end time."""
    rows, reached = [replace(row, end_time=None)], 0
    for stamp in STAMP.finditer(row.text):
        rows[-1].text, reached = row.text[reached : stamp.start()], stamp.end()
        if not rows[-1].text.strip():
            rows.pop()
        rows.append(replace(row, start_time=stamp_time(stamp), end_time=None))
    rows[-1].text, rows[-1].end_time = row.text[reached:], row.end_time
    if len(rows) > 1 and not rows[-1].text.strip(" ."):
        rows[-2].end_time = rows[-1].start_time
        rows[-2].text = rows[-2].text.rstrip() + rows[-1].text.strip()
        rows.pop()
    return rows
