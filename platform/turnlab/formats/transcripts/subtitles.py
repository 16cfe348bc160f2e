"""WebVTT, SRT and SBV, with what Teams, Zoom and YouTube make of them."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from webvtt import WebVTT
from webvtt.errors import MalformedCaptionError, MalformedFileError

from turnlab.dialogue import NO_SPEAKER, Dialogue
from turnlab.errors import UserError
from turnlab.formats.layout import Layout
from turnlab.formats.reading import (
    Located,
    ReadOptions,
    Source,
    at,
    split_lines,
    whole_text,
    without_colours,
)
from turnlab.formats.rows import Row, build_turns
from turnlab.formats.times import seconds
from turnlab.formats.transcripts.insertions import without_insertions
from turnlab.formats.transcripts.lines import fitting, tools_in
from turnlab.formats.transcripts.misreadings import doubt_in_turns
from turnlab.formats.transcripts.speakers import is_written_as_name, prefixes

_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
# Other words in angle brackets, such as <laughs>, are part of the transcript.
_STYLE = re.compile(
    r"</?(?:[cibuv]|ruby|rt)(?:\.[^\s<>]*)?>|</?(?:lang|font)\b[^<>]*>|<[\d:.]+>|\{\\an\d\}", re.I
)
_ENTITY = re.compile(r"&#?\w{1,10};")
_TIME = r"(?:(\d{1,4}):)?(\d\d?):(\d\d?)(?:[.,:](\d{1,6}))?"
_TIMES = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?:\s+\w+:\S+)*", re.ASCII)
_LIKE_TIMES = re.compile(r"\d[\d:.,]{0,20}s?\s{0,4}-->\s{0,4}\d[\d:.,]{0,20}s?(\s+\w+:\S+)*")
_SBV_TIMES = re.compile(r"\A\s*(\d+:\d\d:\d\d\.\d+),(\d+:\d\d:\d\d\.\d+)\s*\Z")
_ID = re.compile(r"\d+|[\da-f-]{36}\S*")
_HEADER = re.compile(r"WEBVTT|NOTE|STYLE|REGION", re.IGNORECASE)


class _Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]


def has_cues(top: list[str]) -> bool:
    """Tell whether the first lines of a file are those of subtitles."""
    is_declared = bool(top) and top[0].startswith("WEBVTT")
    return is_declared or any(_TIMES.fullmatch(line.strip()) for line in top)


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield the dialogue of a .vtt or .srt file."""
    return read_lines(split_lines(whole_text(source.path, options.encoding)), source, options)


def read_sbv(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield the dialogue of YouTube's .sbv file, which has a comma where SRT has an arrow."""
    lines = split_lines(whole_text(source.path, options.encoding))
    return read_lines([_SBV_TIMES.sub(r"\1 --> \2", line) for line in lines], source, options)


def read_lines(lines: list[str], source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield the dialogue of subtitles that are already in memory."""
    lines = [line.strip() for line in without_colours(lines)]
    timed = [match for line in lines if (match := _TIMES.fullmatch(line))]
    # Older exports of Teams pad no figure, so that 0:0:2.60 is 2 seconds and 60 milliseconds.
    is_unpadded = any(match[1] and len(match[1]) == len(match[2]) == 1 for match in timed[:50])
    cues, source.layout = _cues(lines, is_unpadded, source), "subtitles"
    if _is_rolling(cues):
        cues, source.layout = list(_unrolled(cues)), "rolling captions"
    elif _starts_with_names(cues, is_unpadded):
        cues = list(map(_with_voice, cues))
        source.layout = "text from Teams"
    pieces = [piece for cue in cues for piece in _pieces(cue)]
    unvoiced = [piece.text if not piece.speaker else "…" for piece in pieces]
    speaker = NO_SPEAKER
    for piece, prefix in zip(pieces, prefixes(unvoiced, options.layout, True), strict=True):
        if prefix:
            piece.speaker, piece.text = prefix.speaker, piece.text[prefix.start : prefix.end]
        piece.speaker = speaker = piece.speaker or speaker
    texts = [piece.text for piece in pieces]
    layouts = [*tools_in(texts), options.layout or Layout()]
    skip = [t for layout in layouts for t in layout.skip if "{speaker}" not in t]
    for index in (notices := fitting(skip, texts)):
        source.leave_out("notices", f"{source.path}[{pieces[index].start_time:g} s]")
    dropped = set(notices)
    if pieces := [piece for index, piece in enumerate(pieces) if index not in dropped]:
        with at(place := f"{source.path}:1"):
            turns = build_turns(without_insertions(pieces), options.given_segments)
        dialogue = Dialogue(id=source.name, turns=turns)
        yield Located(place, dialogue, free_text=lines, doubt=doubt_in_turns(turns))


def _cues(lines: list[str], is_unpadded: bool, source: Source) -> list[_Cue]:
    lines = [_standard(line, n, is_unpadded, source) for n, line in enumerate(lines, start=1)]
    if (first := next((n for n, line in enumerate(lines) if "-->" in line), None)) is None:
        if any(line and not line.upper().startswith("WEBVTT") for line in lines):
            raise UserError(
                f"{source.path}:1: no cue with times, such as 00:00:01.000 --> 00:00:02.500"
            )
        return []
    above = [line for line in lines[:first] if line and not line.isdecimal()]
    if above and not _HEADER.match(above[0]):
        source.leave_out("headings", f"{source.path}:1-{first}")
    # SRT differs only in the comma of its times, so one parser serves both, whatever the ending.
    try:
        captions = WebVTT.from_buffer(["WEBVTT", "", *_with_blank_lines(lines[first:])]).captions
    except (MalformedCaptionError, MalformedFileError):
        raise UserError(
            f"{source.path}:{first + 1}: a cue from here on has impossible times"
        ) from None
    cues = [_Cue(seconds(c.start) or 0, seconds(c.end) or 0, list(c.lines)) for c in captions]
    _require_all_read(lines[first:], cues, source, first)
    return [cue for cue in cues if cue.lines]


def _standard(line: str, number: int, is_unpadded: bool, source: Source) -> str:
    """Spell a cue's times as the standard does, and escape an arrow among the words."""
    if "-->" not in line:
        return line
    if not (match := _TIMES.fullmatch(line)):
        if _LIKE_TIMES.fullmatch(line) or _TIMES.match(line):
            raise UserError(
                f"{source.path}:{number}: '{line[:60]}' aren't the times of a cue. "
                "Write them as in 00:00:01.000 --> 00:00:02.500."
            )
        return line.replace("-->", "--&gt;")
    times = []
    for hours, minutes, whole, fraction in (match.groups("0")[:4], match.groups("0")[4:]):
        thousandths = fraction.zfill(3) if is_unpadded else fraction.ljust(3, "0")
        times.append(f"{hours:0>2}:{minutes:0>2}:{whole:0>2}.{thousandths[:3]}")
    return " --> ".join(times)


def _with_blank_lines(lines: list[str]) -> Iterator[str]:
    """Put an empty line before each cue, and remove the one that YouTube puts below its times."""
    count, is_open = 0, False
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        if "-->" in line:
            count += 1
            yield ""
        # A cue's number or name would pass for the words of an empty cue above it.
        is_name = "-->" in below and (line == str(count + 1) or (is_open and _ID.fullmatch(line)))
        if not is_name and (line or not is_open):
            yield from ["", line] if is_open and line.startswith("NOTE") else [line]
            is_open = "-->" in line


def _require_all_read(lines: list[str], cues: list[_Cue], source: Source, skipped: int) -> None:
    """Refuse a line that is in no cue, since the library would drop it in silence."""
    read, is_note = Counter(line for cue in cues for line in cue.lines), False
    for number, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        is_note = bool(line) and (is_note or (line.startswith("NOTE") and not lines[number - 1]))
        if line and not is_note and "-->" not in line + below:
            read[line] -= 1
            if read[line] < 0:
                raise UserError(
                    f"{source.path}:{skipped + number + 1}: this line is in no cue. Remove the "
                    "empty line above it, or correct its cue's times, as in "
                    "00:00:01.000 --> 00:00:02.500."
                )


def _is_rolling(cues: list[_Cue]) -> bool:
    """YouTube's automatic captions show each line again above the next one."""
    repeats = [cue for last, cue in pairwise(cues) if _repeats(cue, _plain(last.lines[-1]))]
    return 3 * len(repeats) >= len(cues) and any(len(cue.lines) > 1 for cue in repeats)


def _repeats(cue: _Cue, line: str) -> bool:
    is_carried = len(cue.lines) > 1 or cue.end - cue.start < 0.05
    return is_carried and _plain(cue.lines[0]).split() == line.split()


def _unrolled(cues: list[_Cue]) -> Iterator[_Cue]:
    last = ""
    for cue in cues:
        if lines := cue.lines[1:] if _repeats(cue, last) else cue.lines:
            yield cue._replace(lines=lines)
        last = _plain(cue.lines[-1])


def _starts_with_names(cues: list[_Cue], is_unpadded: bool) -> bool:
    """The older Word export of Teams has the name on a line of its own, below the times."""
    firsts = [cue.lines[0] for cue in cues if len(cue.lines) > 1]
    names = [n for n in firsts if not re.search(r"[<>:]", n)]
    if not names or len(names) < 0.9 * len(cues) or len(names) < len(firsts):
        return False
    is_few = len(set(names)) <= 0.7 * len(names) or is_unpadded
    return is_few and 2 * sum(map(is_written_as_name, names)) > len(names)


def _with_voice(cue: _Cue) -> _Cue:
    name, *words = cue.lines if len(cue.lines) > 1 else [NO_SPEAKER, *cue.lines]
    return cue._replace(lines=[f"<v {name}>", *words])


def _pieces(cue: _Cue) -> Iterator[Row]:
    """Yield a row for each voice in a cue, and for each line that starts with a name."""
    parts = ["", *_VOICE.split("\n".join(cue.lines))]
    for voice, words in zip(parts[::2], parts[1::2], strict=True):
        lines = [line for line in map(_plain, words.split("\n")) if line]
        named = prefixes(lines, are_cues=True) if len(lines) > 1 and not voice else [None]
        starts = [n for n, prefix in enumerate(named) if lines and (prefix or not n)]
        for first, stop in zip(starts, [*starts[1:], None], strict=False):
            text = " ".join(lines[first:stop])
            yield Row(_plain(voice), text, start_time=cue.start, end_time=cue.end)


def _plain(text: str) -> str:
    return _ENTITY.sub(lambda match: html.unescape(match[0]), _STYLE.sub("", text)).strip()
