"""NIST's STM: a line a segment, as `recording channel speaker start end <labels> words`."""

import re
from collections.abc import Iterator

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.reading import Located, ReadOptions, Source, at, require_small, text_lines
from turnlab.formats.rows import Row, build_turns
from turnlab.formats.times import seconds

# A lone word in angle brackets is a sound, such as <unk>, unless it is one of the usual labels.
_LABELS = re.compile(r"<(?:[^<>\s,]*,[^<>\s]*|o|NA|male|female|)>(?:\s+|\Z)", re.IGNORECASE)
_TAG = re.compile(r"<(?!unk>)[^<>\s]*>(?:\s+|\Z)", re.IGNORECASE)
_UNSCORED = ("ignore_time_segment_in_scoring", "inter_segment_gap", "excluded_region")


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield a dialogue for each recording, with its segments in the order of their times."""
    require_small(source.path)
    source.layout, recordings = "STM", dict[str, tuple[str, list[Row]]]()
    lines = enumerate(text_lines(source.path, options.encoding), start=1)
    segments = {
        n: line.split(maxsplit=5) for n, line in lines if line.strip()[:2] not in ("", ";;")
    }
    # A word in angle brackets that starts every segment is a label, whatever it says.
    is_tagged = len(segments) > 1 and all(_TAG.match(fields[-1]) for fields in segments.values())
    for number, fields in segments.items():
        place, times = f"{source.path}:{number}", list(map(seconds, fields[3:5]))
        if len(times) < 2 or None in times:
            raise UserError(
                f"{place}: a line of STM has a recording, a channel, a speaker, the start and the "
                "end in seconds, and then the words"
            )
        text = "".join(fields[5:]).strip()
        if labels := (_TAG if is_tagged else _LABELS).match(text):
            text = text[labels.end() :]
        if not text.strip("_") or text.lower() in _UNSCORED or fields[2].lower() in _UNSCORED:
            source.leave_out("segments without words", place)
        else:
            row = Row(fields[2], text, start_time=times[0], end_time=times[1])
            recordings.setdefault(fields[0], (place, []))[1].append(row)
    for name, (place, rows) in recordings.items():
        rows.sort(key=lambda row: row.start_time or 0)
        with at(place):
            turns = build_turns(rows, options.given_segments)
        yield Located(place, Dialogue(id=name, turns=turns))
