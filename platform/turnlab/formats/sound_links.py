"""A dialogue's field `recording`: whole paths in memory, and relative ones in a file."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from turnlab.dialogue import Dialogue, SourceRow
from turnlab.formats.tables.header import field_name
from turnlab.speech.settings import is_recording

_FIELD = "recording"
_LINK = re.compile(r"(.+?)(?: \+(\d+(?:\.\d+)?)s)?")


class Link(NamedTuple):
    """A recording, and the second of the dialogue at which it starts."""

    path: Path
    offset: float = 0


def links_of(dialogue: Dialogue) -> list[Link]:
    """Read a field such as `a.wav | b.wav +2.5s`. One that means something else gives no links."""
    value = (dialogue.model_extra or {}).get(_FIELD)
    parts = map(_LINK.fullmatch, value.split(" | ")) if isinstance(value, str) else ()
    links = [Link(Path(part[1]), float(part[2] or 0)) for part in parts if part]
    return links if all(is_recording(link.path) for link in links) else []


def linked(dialogue: Dialogue, links: Sequence[Link]) -> Dialogue:
    """Return the dialogue with these links, and without a table's column of them, now stale."""
    parts = (path.as_posix() + (f" +{offset:g}s" if offset else "") for path, offset in links)

    def without_column(row: SourceRow) -> SourceRow:
        kept = {name: cell for name, cell in row.columns.items() if field_name(name) != _FIELD}
        return row.replace(columns=kept)

    rows = (
        turn.source_rows and [*map(without_column, turn.source_rows)] for turn in dialogue.turns
    )
    turns = [turn.replace(source_rows=own) for turn, own in zip(dialogue.turns, rows, strict=True)]
    return dialogue.replace(turns=turns, **{_FIELD: " | ".join(parts)})


def as_read(dialogue: Dialogue, folder: Path) -> Dialogue:
    """Make the links absolute, if the recordings are where a file in this folder says."""
    with suppress(OSError, ValueError):  # The field may hold any text.
        links = [Link((folder / path).resolve(), offset) for path, offset in links_of(dialogue)]
        if links and all(link.path.is_file() for link in links):
            return linked(dialogue, links)
    return dialogue


def as_written(dialogue: Dialogue, folder: Path) -> Dialogue:
    """Make the links relative to this folder, so that a project can be moved as a whole."""
    links = links_of(dialogue)
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        if links and all(link.path.is_absolute() for link in links):
            relative = [
                Link(Path(os.path.relpath(path, folder.resolve())), offset)
                for path, offset in links
            ]
            return linked(dialogue, relative)
    return dialogue
