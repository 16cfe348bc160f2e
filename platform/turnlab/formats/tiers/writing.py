"""What ELAN's and Praat's files share when they are written: names, cells and times."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, groupby, pairwise

from turnlab.codebook import Codebook, Dimension
from turnlab.dialogue import Dialogue
from turnlab.formats.rows import Row
from turnlab.formats.scheme import Scheme
from turnlab.formats.segment_rows import segment_rows
from turnlab.formats.tables.cells import CODES_PREFIX, Rule, to_cells, write_dimensions
from turnlab.formats.tables.header import key
from turnlab.formats.tiers.made_up_times import MILLISECONDS_A_CHARACTER
from turnlab.labels import ACT, is_composite
from turnlab.text.fingerprints import fingerprint

FIELDS = "turnlab.dialogue"
"""The property or tier with the dialogue's id and its other fields."""
_NO_TIERS = ("speaker", "text", "start_time", "end_time", "act_name", "recording")
_FILE_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)\b)\w[\w .-]{0,60}", re.IGNORECASE)


def with_file_names(dialogues: Iterable[Dialogue]) -> Iterator[tuple[str, Dialogue]]:
    """Name each dialogue's file after its id, as far as every file system allows."""
    taken = set()
    for dialogue in dialogues:
        name = dialogue.id
        if not _FILE_NAME.fullmatch(name) or name.casefold() in taken:
            safe = re.sub(r"\W+", "_", name)[:40]
            name = f"{safe}_{fingerprint([name, dialogue.split])[:8]}"
        taken.add(name.casefold())
        yield name, dialogue


def timed_rows(dialogue: Dialogue) -> list[tuple[Row, int, int]]:
    """Return each segment's row with its times in milliseconds, made up where it has none."""
    turns = list(segment_rows(dialogue))
    rows = (row for turn in turns for row in turn)
    return [(row, *times) for row, times in zip(rows, _intervals(turns), strict=True)]


def tier_dimensions(dialogue: Dialogue, codebook: Codebook) -> dict[str, Dimension]:
    """Return the dimensions that get a tier each. With one act on each segment, there are none."""
    (scheme := Scheme(codebook)).add(dialogue)
    is_simple = scheme.is_simple and not any(map(is_composite, dialogue.acts()))
    return {} if is_simple else scheme.dimensions


def rules_of(dimensions: Mapping[str, Dimension]) -> str:
    """Return the note from which a reader learns the dimensions."""
    return write_dimensions({name: Rule(d.takes, d.roles) for name, d in dimensions.items()})


def tier_cells(row: Row, dimensions: Mapping[str, Dimension]) -> dict[str, str]:
    """Return what the tiers below a speaker's tier hold for a row, by their names."""
    cells, taken = dict.fromkeys(dimensions or [ACT], ""), set(map(key, dimensions))
    for name, value in to_cells(row, Codebook()).items():
        if name.startswith(CODES_PREFIX):
            cells[name.removeprefix(CODES_PREFIX)] = value
        elif name not in _NO_TIERS:
            cells[f"input {name}" if name in row.columns and key(name) in taken else name] = value
    return cells


def _intervals(turns: list[list[Row]]) -> Iterator[tuple[int, int]]:
    """Yield times in milliseconds. Turns start in order, and a speaker's segments never overlap."""
    free: dict[str, int] = {}
    turn_start, latest = -1, 0
    for rows, limit in zip(turns, _limits(turns), strict=True):
        reached = max(turn_start + 1, free.get(rows[0].speaker, 0))
        for number, (start, end) in enumerate(_wanted(rows, latest, limit)):
            start = max(start, reached)
            turn_start, reached = turn_start if number else start, max(end, start + 1)
            yield start, reached
        free[rows[0].speaker], latest = reached, max(latest, reached)


def _limits(turns: list[list[Row]]) -> list[float]:
    """Return where each turn's made-up times must end, so as to move no later real start."""
    limits, limit = [], math.inf
    for rows in reversed(turns):
        limits.append(limit)
        start = rows[0].start_time
        limit = limit - len(rows) if start is None else round(1000 * start)
    return limits[::-1]


def _wanted(rows: list[Row], latest: int, limit: float) -> Iterator[tuple[int, int]]:
    """Segments whose times overlap, as those cut from one cue do, share them by their lengths."""
    apart = (
        a.start_time != b.start_time and (b.start_time or 0) >= (a.end_time or 0)
        for a, b in pairwise(rows)
    )
    for _, group in groupby(zip(accumulate(apart, initial=0), rows, strict=True), lambda p: p[0]):
        sharing = [row for _, row in group]
        edges = list(accumulate((len(row.text) + 1 for row in sharing), initial=0))
        start = int(min(latest, limit - len(rows)))
        start = start if sharing[0].start_time is None else round(1000 * sharing[0].start_time)
        latest = start + edges[-1] * MILLISECONDS_A_CHARACTER
        latest = int(min(latest, limit)) if limit > start else latest
        latest = latest if sharing[-1].end_time is None else round(1000 * sharing[-1].end_time)
        yield from pairwise(start + (latest - start) * edge // edges[-1] for edge in edges)
