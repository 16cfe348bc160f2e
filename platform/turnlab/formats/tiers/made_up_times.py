"""Remembers which times were made up to write a file, so that none is read back as real."""

import json
from collections.abc import Sequence
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from turnlab.formats.rows import Row

MADE_UP_TIMES = "turnlab.times_are_made_up"
"""The property or tier that holds the note."""
MILLISECONDS_A_CHARACTER = 70
_NOTE = TypeAdapter(list[tuple[int, int, bool]])
"""The start and end of each row whose end is made up, and whether its start is real."""
Annotation = tuple[str, int, int]
"""A speaker, and a start and end in milliseconds."""


def note_on(rows: Sequence[tuple[Row, int, int]]) -> str | None:
    """Return the note that lists the rows' made-up times, or None if all their times are real."""
    made_up = [
        (start, end, row.start_time is not None)
        for row, start, end in rows
        if row.start_time is None or row.end_time is None
    ]
    if not made_up:
        return None
    is_all = all(row.start_time is None for row, *_ in rows)
    return f"{'all' if is_all else 'some'} {json.dumps(made_up, separators=(',', ':'))}"


def real_times(
    annotations: Sequence[Annotation], note: str | None, has_sound: bool
) -> list[tuple[bool, bool]]:
    """Tell for each annotation whether its start and its end are real.

    Made-up times become real where someone has moved them with the sound at hand. Cutting or
    merging annotations moves nothing.
    """
    if note is None:
        return [(True, True)] * len(annotations)
    extent, _, listed = note.partition(" ")
    if extent != "some" and not has_sound:
        return [(False, False)] * len(annotations)
    made_up = None
    with suppress(ValidationError):
        made_up = _NOTE.validate_json(listed)
    if made_up is None:  # Files of version 0.2 list nothing, but made-up lengths give them away.
        count = sum((end - start) % MILLISECONDS_A_CHARACTER == 0 for _, start, end in annotations)
        return [(2 * count < len(annotations),) * 2] * len(annotations)
    starts, ends = {start for start, *_ in made_up}, {end for _, end, _ in made_up}
    real_starts = {start for start, _, is_real in made_up if is_real}
    ending = {(speaker, start): end for speaker, start, end in annotations}
    unmoved = set[tuple[str, int]]()
    for speaker, start in ending:
        # The pieces of a cut annotation touch, and lead from a made-up start to a made-up end.
        pieces = [start]
        while start in starts and (end := ending.get((speaker, pieces[-1]), -1)) > pieces[-1]:
            if end in ends:
                unmoved |= {(speaker, piece) for piece in pieces}
                break
            pieces.append(end)
    return [
        (start in real_starts, False) if (speaker, start) in unmoved else (True, True)
        for speaker, start, _ in annotations
    ]
