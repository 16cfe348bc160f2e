"""What every reader is given and gives back."""

import re
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args
from zipfile import ZipFile

from pydantic import ValidationError

from turnlab.codebook import TAKES, Codebook, Takes
from turnlab.dialogue import Dialogue, describe_problem
from turnlab.errors import UserError, unknown
from turnlab.formats.layout import Layout, as_layout
from turnlab.speech.settings import Settings

if TYPE_CHECKING:
    from turnlab.formats.transcripts.lines import Understood
    from turnlab.formats.transcripts.misreadings import Doubt

DEFAULT_ENCODING = "utf-8-sig"
COLUMNS = ("dialogue", "speaker", "text", "act", "role", "split", "start_time", "end_time", "coder")
"""The columns of a table that a user may name."""
LONGEST_LINE = 50_000_000
"""In characters. A line of the dialogue file is a whole dialogue."""
LARGEST_DOCUMENT = 500_000_000
"""In bytes, of a file that is read whole."""
Blanks = Literal["skip", "none"]
"""An empty cell means that its row is not yet coded, or that no code applies."""
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a user's files. The defaults suit most files."""

    encoding: str = DEFAULT_ENCODING
    given_segments: bool = False
    """Keep each row or cue that lacks an act as one segment to label."""
    known_acts: Collection[str] = ()
    """The acts of other files. One that differs from them only in case gets their spelling."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """What a table calls each of `COLUMNS`. An empty name says that it has no such column.

    `text`, `act` and `dialogue` may name several, as in `Teacher Tag+Student Tag`.
    """
    roles: Mapping[str, str] = field(default_factory=dict)
    """Each speaker's role, by their name. `*` stands for all others."""
    format: str | None = None
    """In place of what a file's ending says. Of a folder, only this format's files are read."""
    recode: Mapping[str, str] = field(default_factory=dict)
    """New names for acts, or `*` for all others. An empty name leaves those rows unlabelled."""
    speech: Settings | None = None
    """How to transcribe recordings. By default, as each was last time."""
    quiet: bool = False
    """Don't log what was read, as for turnlab's own files or for a second reading."""
    codebook: Codebook | None = None
    """The user's codebook. Every label must then be made of its codes."""
    blanks: Blanks | None = None
    """What an empty cell means where a segment may have no code. By default it is inferred."""
    takes: Takes | None = None
    """How many acts a segment has. By default the codebook says so, or else it is inferred."""
    draft_columns: Collection[str] = ()
    """Columns with another model's drafts. Whatever their names, they are nobody's labels."""
    is_export: bool = False
    """Leave out the drafts of a work file's double-coded calls, as their coders may see this."""
    layout: Layout | None = None
    """The user's layout. Its columns and roles count where `columns` and `roles` say nothing."""

    def __post_init__(self) -> None:
        if self.layout is not None:
            object.__setattr__(self, "layout", layout := as_layout(self.layout))
            object.__setattr__(self, "columns", {**layout.columns, **self.columns})
            object.__setattr__(self, "roles", {**layout.roles, **self.roles})
        known = [*COLUMNS, *(self.codebook.dimensions if self.codebook else ())]
        for name in self.columns:
            if name not in known:
                raise unknown("column to name", name, dict.fromkeys(known))
        if self.blanks not in (None, *get_args(Blanks)):
            raise unknown("meaning of blanks", str(self.blanks), get_args(Blanks))
        if self.takes not in (None, *TAKES):
            raise unknown("value of takes", str(self.takes), TAKES)
        if self.takes and self.codebook:
            if len(self.codebook.dimensions) > 1:
                raise UserError(
                    "--takes can't describe several dimensions. Set it in the codebook."
                )
            object.__setattr__(self, "codebook", self.codebook.taking(self.takes))

    @property
    def has_template(self) -> bool:
        """True if the user says which lines start a turn, so that nothing is to be detected."""
        return bool(self.layout and self.layout.template)


@dataclass
class Source:
    """A file to read. Its reader notes here what it understood, for the summary."""

    path: Path
    name: str
    """The id of its dialogue, where the file gives none: its path below the folder, less ending."""
    split: str | None = None
    """The split that its path names, as train.csv and train/1.json do."""
    is_in_folder: bool = False
    """The user named its folder, so it may be no transcript at all."""
    sound: list[Path] = field(default_factory=list)
    """The recording of the same name beside a transcript, or one for each speaker."""
    sides: "dict[str, Source]" = field(default_factory=dict)
    """Each speaker's recording, where several may be one call. The source has that call's name."""
    layout: str = ""
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """The places of what wasn't read, by what it is."""
    remarks: list[str] = field(default_factory=list)
    """Whole sentences on choices that the user should know of."""
    codebook: Codebook = field(default_factory=Codebook)
    """The codes that the file lists, as a workbook does in its legend."""
    has_one_act: bool = False
    """Its reader has made sure that an act such as `a, b` is no list of codes."""
    ticks: dict[str, bool] = field(default_factory=dict)
    """Each dimension for whose codes a table has a column each, and whether those hold zeros."""
    is_previewed: bool = False
    """If so, its reader also fills the following fields, even for a file that it refuses."""
    rows: list[list[str]] = field(default_factory=list)
    """The names of a table's columns, and then its first rows."""
    columns: dict[str, str] = field(default_factory=dict)
    """The name of the column that was taken for the text, the speaker and so on."""
    understood: "Understood | None" = None
    """What each line of a transcript became."""

    @property
    def paths(self) -> list[Path]:
        """All the files that it stands for."""
        return [side.path for side in self.sides.values()] or [self.path]

    def remark(self, sentence: str) -> None:
        """Note a choice that the user should know of, unless it has been noted."""
        if sentence not in self.remarks:
            self.remarks.append(sentence)

    def leave_out(self, what: str, place: object) -> None:
        """Note that a line, tier, sheet or file isn't read."""
        self.left_out.setdefault(what, []).append(str(place))


class Located(NamedTuple):
    """A dialogue with the place that it was read from."""

    place: str
    """The file, and the line or entry."""
    dialogue: Dialogue
    part_of: str | None = None
    """For a file with one speaker's side of a call: the id of the whole call."""
    free_text: Sequence[str] = ()
    """The file's lines, if their layout had to be inferred. Advice is drawn from them."""
    doubt: "Doubt | None" = None
    """A sign that those lines were misread."""


def text_lines(path: Path, encoding: str) -> Generator[str, None, None]:
    """Yield the lines of a file, with their line breaks as they are."""
    try:
        with path.open(encoding=encoding, newline="") as stream:
            for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE + 1), ""), 1):
                if len(line) > LONGEST_LINE:
                    raise UserError(
                        f"{path}:{number}: a line has at most {LONGEST_LINE:,} characters"
                    )
                if line.count("\0") > len(line) / 4:  # UTF-16 may otherwise pass for UTF-8.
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
    """Return the text of a file that is small enough to hold in memory."""
    require_small(path)
    return "".join(text_lines(path, encoding)).removeprefix("\ufeff")


def split_lines(text: str) -> list[str]:
    """Split at line breaks only, as editors count lines. `str.splitlines` splits at more."""
    return re.split(r"\r\n?|\n", text)


def without_colours(lines: list[str]) -> list[str]:
    """Remove a terminal's colour codes, which a recogniser's redirected output may have."""
    return [_COLOUR.sub("", line) for line in lines]


def unpacked_size(path: Path) -> int:
    """Return the unpacked size in bytes of a zip archive, such as an xlsx or docx file."""
    with ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def require_small(path: Path) -> None:
    """Refuse a file that is too large to read whole."""
    if path.stat().st_size > LARGEST_DOCUMENT:
        raise UserError(
            f"{path}: a file of this format has at most {LARGEST_DOCUMENT // 10**6} MB. "
            "Divide it into several."
        )


def invalid_yaml(path: Path, error: Exception) -> UserError:
    """Return the message for an error of PyYAML's, or for YAML that nests too deeply."""
    line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else 1
    problem = getattr(error, "problem", None) or "it nests too deeply or has a forbidden character"
    return UserError(f"{path}:{line}: not valid YAML: {problem}")


@contextmanager
def at(place: str) -> Iterator[None]:
    """Turn a validation error in the block into a message that starts with `place`."""
    try:
        yield
    except ValidationError as error:
        raise UserError(f"{place}: {describe_problem(error)}") from None
