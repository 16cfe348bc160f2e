"""What every reader is given and gives back."""

from collections.abc import Collection, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from turnlab.dialogue import Dialogue, describe_problem
from turnlab.errors import UserError, unknown

DEFAULT_ENCODING = "utf-8-sig"
COLUMNS = ("dialogue", "speaker", "text", "act", "role", "split", "start_time", "end_time")
"""Those of a table that a user may name."""
LONGEST_LINE = 50_000_000
"""In characters. A line of the dialogue file is a whole dialogue."""
LARGEST_DOCUMENT = 500_000_000
"""In bytes, of a file that is read whole."""


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = DEFAULT_ENCODING
    given_segments: bool = False
    """Keep each row or cue that lacks an act as one segment to label."""
    known_acts: Collection[str] = ()
    """From other files. A table's act that differs from one only in letter case is that act."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """What a table calls each of `COLUMNS`. An empty name says that it has no such column."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """By speaker's name, or `*` for all others."""
    format: str | None = None
    """In place of what a file's ending says. Of a folder, only this format's files are read."""

    def __post_init__(self) -> None:
        for name in self.columns:
            if name not in COLUMNS:
                raise unknown("column to name", name, COLUMNS)


class Source(NamedTuple):
    path: Path
    name: str
    """The id of its dialogue, where the file gives none: its path below the folder, less ending."""
    split: str | None = None
    """What its place says, as train.csv or train/1.json do."""


class Located(NamedTuple):
    place: str
    """The file, and the line or entry."""
    dialogue: Dialogue


def text_lines(path: Path, encoding: str) -> Generator[str, None, None]:
    """The lines of a file, with their line breaks as they are."""
    try:
        with path.open(encoding=encoding, newline="") as stream:
            for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE + 1), ""), 1):
                if len(line) > LONGEST_LINE:
                    raise UserError(
                        f"{path}:{number}: a line has at most {LONGEST_LINE:,} characters"
                    )
                if (
                    line.count("\0") > len(line) / 4
                ):  # As in UTF-16, which may otherwise pass for UTF-8.
                    raise UnicodeError
                yield line
    except UnicodeError:
        raise UserError(
            f"{path}: not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its "
            "encoding with --encoding, such as cp1252 or utf-16."
        ) from None
    except LookupError:
        raise UserError(f"unknown encoding '{encoding}'") from None


def whole_text(path: Path, encoding: str) -> str:
    require_small(path)
    return "".join(text_lines(path, encoding)).removeprefix("\ufeff")


def require_small(path: Path) -> None:
    if path.stat().st_size > LARGEST_DOCUMENT:
        raise UserError(
            f"{path}: a file of this format has at most {LARGEST_DOCUMENT // 10**6} MB. "
            "Divide it into several."
        )


@contextmanager
def at(place: str) -> Iterator[None]:
    """Says where the data are that turn out invalid."""
    try:
        yield
    except ValidationError as error:
        raise UserError(f"{place}: {describe_problem(error)}") from None
