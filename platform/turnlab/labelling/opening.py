"""Prepares a work file for labelling: its new dialogues, and the model that drafts first."""

import logging
import os
import secrets
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats import ReadOptions, read_dialogues
from turnlab.formats.batch import Reader
from turnlab.formats.catalogue import WORK_ENDING
from turnlab.formats.layout import as_layout
from turnlab.formats.reading import Source
from turnlab.formats.work.database import KEEPS_ROWS
from turnlab.labelling.adopting import adopt, follow, followed
from turnlab.labelling.dialogue_tables import DialogueTable
from turnlab.labelling.importing import add_dialogues
from turnlab.labelling.previews import unread
from turnlab.labelling.settlements import is_from_sheet
from turnlab.labelling.work import Work
from turnlab.speech.settings import is_recording
from turnlab.tracking.model_address import reading_for

log = logging.getLogger(__name__)

LAYOUT = "layout"
"""The setting that holds the layout which `--layout` last gave."""
_SHEET_ENDINGS = (".xlsx", ".csv", ".tsv", ".jsonl")


def work_path(inputs: Sequence[Path], named: Path | None) -> Path:
    """Return the work file that is named or is an input, or one named after the first input."""
    works = [path for path in [named, *inputs] if path and (path is named or is_work(path))]
    if len({path.resolve() for path in works}) > 1:
        raise UserError(
            "name only one work file. To add another one's calls, first export it with `turnlab "
            "corpus convert`."
        )
    if named and not is_work(named):
        raise UserError(f"{named}: a work file's name must end in {WORK_ENDING}")
    first = inputs[0].resolve()
    return (
        works[0] if works else Path(f"{first.name if first.is_dir() else first.stem}{WORK_ENDING}")
    )


def is_work(path: Path) -> bool:
    """Whether the name is a work file's."""
    return path.suffix.lower() == WORK_ENDING


def is_own_input(work: Work, path: Path, first_input: Path) -> bool:
    """Whether a work was made from this input. One without dialogues is about to be."""
    if not work.count_dialogues():
        work.set_setting("input", _place(path, first_input))
    return bool(work.setting("input") == _place(path, first_input))


def _place(path: Path, first_input: Path) -> str:
    place = first_input.resolve().as_posix()
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        place = Path(os.path.relpath(place, path.resolve().parent)).as_posix()
    return place


def require_same_input(work: Work, path: Path, first_input: Path) -> None:
    """Refuse a work file that belongs to another input of the same name."""
    if (earlier := work.setting("input")) not in (None, place := _place(path, first_input)):
        raise UserError(
            f"{path} is the work file of {earlier}. Name a new file with --work or, to add to "
            f"that study, give --work {shlex.quote(str(path))}."
        )
    work.set_setting("input", place)


def as_read_before(path: Path, options: ReadOptions, model: str | None) -> ReadOptions:
    """Add the layout and the column of drafts that a work remembers, unless others are given."""
    if path.exists():
        with Work.open(path) as work:
            model, layout = model or work.setting("model"), work.setting(LAYOUT)
        if layout and options.layout is None:
            options = replace(options, layout=as_layout(dict(layout)))
    return reading_for(model, options) if model else options


def codebook_for_input(path: Path) -> Codebook | None:
    """Return the codebook by which a work's input was read before, with the codes added since."""
    with Work.open(path) as work:
        if not (earlier := followed(work)):
            return None
        codes = work.codebook().codes
    return earlier | Codebook(code for code in codes if code.dimension in earlier.dimensions)


def sheets_among(files: Sequence[Path], options: ReadOptions) -> list[Path]:
    """Return the files that are sheets to settle. Their dialogues are in the other files too."""
    sheets = []
    for file in files:
        if file.is_file() and file.suffix.lower() in _SHEET_ENDINGS:
            with suppress(UserError):  # The reading that follows reports it.
                first = next(read_dialogues([file], replace(options, quiet=True)), None)
                sheets += [file] if first and is_from_sheet(first) else []
    return sheets


def tables_among(
    sources: Sequence[Source], path: Path, options: ReadOptions
) -> dict[Path, DialogueTable]:
    """Return the files that have a row for each dialogue of the work, or of the other files."""
    guesses = {s.path: DialogueTable.guess(s.path, options.encoding) for s in sources}
    tables = {file: table for file, table in guesses.items() if table}
    if not tables or "text" in options.columns:
        return {}
    ids = list[str]()
    if path.exists():
        with Work.open(path) as work, work.snapshot() as copy:
            ids += (name for name, _ in copy.dialogue_sizes().values())
    for source in (source for source in sources if source.path not in tables):
        ids.append(source.name)
        with suppress(UserError):  # The reading that follows reports it.
            found = () if is_recording(source.path) else Reader(options).read(unread(source))
            ids += (name for one in found for name in (one.dialogue.id, one.part_of) if name)
    return {file: table for file, table in tables.items() if table.id_column(ids)}


def note_coder(work: Work, is_login: bool) -> None:
    """Record a coder who gave no name, or tell a new one that the labels so far are under it."""
    names, login = work.coders(), work.setting("login coder")
    if is_login:
        work.set_setting("login coder", login or work.coder)
    elif work.coder not in names and login in names and work.as_coder(login).label_totals()[0]:
        log.info(
            "%s is a new coder, and sees none of the labels of %s. If they are one person, merge "
            "them under Team.",
            work.coder,
            login,
        )


def identify(work: Work) -> None:
    """Give a work the random ID by which a tab notices that its address now serves another."""
    work.set_setting("id", work.setting("id", default=secrets.token_hex(8)))


def take_in(
    work: Work,
    dialogues: Iterable[Dialogue],
    listed: Codebook,
    codebook: Codebook | None = None,
    given_segments: bool = False,
    keeps_own: bool = False,
    takes_labels: bool = False,
) -> int:
    """Add the new dialogues and follow the user's `codebook`, or do neither. Count the dialogues.

    Without a codebook, a new work takes over the one that its input has `listed`. With
    `keeps_own`, a codebook removes no code that was used or described on the page. With
    `takes_labels`, dialogues that the work has bring their new labels too.
    """
    with work.transaction():
        is_new = not work.count_dialogues()
        listed = listed if is_new else Codebook()
        identify(work)
        if is_new and given_segments:  # The unit of coding then holds for later files too.
            work.set_setting(KEEPS_ROWS, True)
        work.set_setting("given_segments", given_segments or work.keeps_rows)
        if codebook is not None:
            if any(changes := follow(work, codebook, keeps_own)) and not is_new:
                log.info("The study was updated from the codebook. %s", changes)
        elif not listed.is_simple:  # Its roles tell where an empty list of codes is an answer.
            adopt(work, listed)
        if (added := add_dialogues(work, dialogues, takes_labels)) and not is_new:
            log.info("New dialogues: %s.", f"{added:,}")
        if codebook is None and listed.is_simple:  # This late, the acts keep the input's order.
            adopt(work, listed)
    return added
