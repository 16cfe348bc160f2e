"""Joins the files that hold one speaker each of the same call."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from turnlab.dialogue import Dialogue
from turnlab.formats.rows import build_turns, fold
from turnlab.formats.segment_rows import segment_rows


def join_sides(by_side: Mapping[str, Dialogue], given_segments: bool) -> Dialogue | None:
    """Return one dialogue in the order of time, or None if the times don't fit a conversation.

    Where the files give their speakers the same name, each is named after its side.
    """
    names = {turn.speaker for dialogue in by_side.values() for turn in dialogue.turns}
    are_named = len(names) == len(by_side) and set(map(fold, names)) != set(map(fold, by_side))
    rows = [
        replace(row, turn=None, speaker=row.speaker if are_named else side)
        for side, dialogue in by_side.items()
        for turn in segment_rows(dialogue)
        for row in turn
    ]
    rows.sort(key=lambda row: row.start_time or 0)
    spoken, overlap, reached = dict[str, float](), 0.0, 0.0
    for row in rows:
        start, end = row.start_time or 0, row.end_time or 0
        spoken[row.speaker] = spoken.get(row.speaker, 0) + end - start
        overlap, reached = overlap + max(min(reached, end) - start, 0), max(reached, end)
    # People in one call take turns. Separate recordings would speak over each other.
    changes = sum(one.speaker != other.speaker for one, other in pairwise(rows))
    if changes < 2 or overlap > 0.5 * (sum(spoken.values()) - max(spoken.values())):
        return None
    return next(iter(by_side.values())).replace(turns=build_turns(rows, given_segments))
