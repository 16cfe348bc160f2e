"""WebVTT and SRT."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from webvtt import WebVTT
from webvtt.errors import MalformedCaptionError, MalformedFileError

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.reading import Located, ReadOptions, Source, at, whole_text
from turnlab.formats.rows import NO_SPEAKER, Row, build_turns
from turnlab.formats.speaker_lines import prefixes
from turnlab.formats.times import seconds

_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
# Other words in angle brackets, such as <laughs>, are part of the transcript.
_STYLE = re.compile(
    r"</?(?:[cibuv]|ruby|rt)(?:\.[^\s<>]*)?>|</?(?:lang|font)\b[^<>]*>|<[\d:.]+>|\{\\an\d\}", re.I
)
_TIMES = re.compile(r"\d\S{0,20}\s*-->")
_ENTITY = re.compile(r"&#?\w{1,10};")


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    text = whole_text(source.path, options.encoding)
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text)]
    lines = [line if _TIMES.match(line) else line.replace("-->", "--&gt;") for line in lines]
    pieces = [piece for cue in _cues(lines, source.path) for piece in _pieces(cue)]
    named = prefixes([piece.text if not piece.speaker else "…" for piece in pieces], are_cues=True)
    speaker = NO_SPEAKER
    for piece, prefix in zip(pieces, named, strict=True):
        if prefix:
            piece.speaker, piece.text = prefix.speaker, piece.text[prefix.end :]
        piece.speaker = speaker = piece.speaker or speaker
    if pieces:
        with at(place := f"{source.path}:1"):
            turns = build_turns(pieces, options.given_segments)
        yield Located(place, Dialogue(id=source.name, turns=turns))


def _cues(lines: list[str], path: Path) -> list[Any]:
    if (first := next((n for n, line in enumerate(lines) if "-->" in line), None)) is None:
        if any(line and not line.upper().startswith("WEBVTT") for line in lines):
            raise UserError(f"{path}:1: no cue with times, such as 00:00:01.000 --> 00:00:02.500")
        return []
    # SRT differs only in the comma of its times, so one parser serves both, whatever the ending.
    body = [line.replace(",", ".") if "-->" in line else line for line in lines[first:]]
    try:
        cues = WebVTT.from_buffer(["WEBVTT", "", *_with_blank_lines(body)]).captions
    except (MalformedCaptionError, MalformedFileError):
        raise UserError(f"{path}:{first + 1}: a cue from here on has impossible times") from None
    _require_all_read(body, cues, path, first)
    return list(cues)


def _with_blank_lines(lines: list[str]) -> Iterator[str]:
    """One before each cue, and no cue's number, which would pass for text where that is lacking."""
    count = 0
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        if "-->" in line:
            count += 1
            yield ""
        if not (line == str(count + 1) and "-->" in below):
            yield line


def _require_all_read(lines: list[str], cues: list[Any], path: Path, skipped: int) -> None:
    """The parser passes over what it doesn't understand."""
    read, is_note = Counter(line for cue in cues for line in cue.lines), False
    for number, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        is_note = bool(line) and (is_note or (line.startswith("NOTE") and not lines[number - 1]))
        if line and not is_note and "-->" not in line + below:
            read[line] -= 1
            if read[line] < 0:
                raise UserError(
                    f"{path}:{skipped + number + 1}: this line is in no cue. Remove the empty line "
                    "above it, or mend its cue's times, as in 00:00:01.000 --> 00:00:02.500."
                )


def _pieces(cue: Any) -> Iterator[Row]:
    """One for each voice and line, as a line may start with another speaker's name."""
    start, end = seconds(cue.start), seconds(cue.end)
    parts = ["", *_VOICE.split(cue.raw_text)]
    for voice, words in zip(parts[::2], parts[1::2], strict=True):
        lines = [line for line in map(_plain, words.split("\n")) if line]
        starts = [n for n, own in enumerate(prefixes(lines, True)) if not n or (own and not voice)]
        for first, stop in zip(starts, [*starts[1:], None], strict=False):
            yield Row(_plain(voice), " ".join(lines[first:stop]), start_time=start, end_time=end)


def _plain(text: str) -> str:
    return _ENTITY.sub(lambda match: html.unescape(match[0]), _STYLE.sub("", text)).strip()
