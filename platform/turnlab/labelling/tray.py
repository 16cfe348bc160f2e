"""Holds uploaded files until they are added to a study, and reads them in the background."""

import logging
import os
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal

from turnlab.codebook import Codebook
from turnlab.dialogue import NO_SPEAKER
from turnlab.errors import UserError
from turnlab.formats import ReadOptions, zips
from turnlab.formats.batch import with_takes
from turnlab.formats.catalogue import FORMATS, WORK_ENDING
from turnlab.formats.codebooks.entries import is_codebook_header
from turnlab.formats.codebooks.files import read_codebook
from turnlab.formats.inputs import find_files, with_sound_paired
from turnlab.formats.preview import preview
from turnlab.formats.reading import Source
from turnlab.formats.sound_links import links_of
from turnlab.formats.tables.header import key as header_key
from turnlab.inference.column_drafts import DraftColumn
from turnlab.inference.elsewhere import COLUMN
from turnlab.labelling import uploads
from turnlab.labelling.dialogue_tables import DialogueTable
from turnlab.labelling.opening import codebook_for_input
from turnlab.labelling.previews import CallKey, Choices, Report, call_of_side, report_on
from turnlab.labelling.work import Work
from turnlab.speech.settings import is_recording
from turnlab.system.progress import Progress, reporting_to
from turnlab.system.temporary import clear_abandoned, temporary_folder

log = logging.getLogger(__name__)

State = Literal["reading", "ready", "refused", "left out", "repeated", "sound"]
_LARGEST_GUESSED_CODEBOOK = 200_000
_NOBODY = {NO_SPEAKER, "user"}
"""The speakers that readers make up for a table without any."""


class _Outdated(Exception):
    """The recording that is being transcribed has been withdrawn, or has other choices now."""


@dataclass(eq=False)
class Waiting:
    """A file in the tray."""

    name: str
    path: Path
    choices: Choices = field(default_factory=Choices)
    source: Source | None = None
    """None if the file isn't read by itself."""
    report: Report | None = None
    percent: int | None = None
    """How much of a recording is transcribed."""
    state: State = "reading"
    reason: str = ""
    """Why it is left out, whose copy or sound it is, or what a table would add."""
    sound_for: int | None = None
    """The number of the study's call whose recording it is."""
    table: DialogueTable | None = None
    """Its rows, if it is used as a table about the calls."""
    joined: list[str] = field(default_factory=list)
    """The files with the other sides of its call."""
    read_by: tuple[object, ...] = ()
    """All that its report depends on."""


@dataclass
class Calls:
    """The calls that a study has, to tell new ones from repeated and changed ones."""

    words: dict[CallKey, str] = field(default_factory=dict)
    by_words: dict[str, str] = field(default_factory=dict)
    without_sound: dict[str, int] = field(default_factory=dict)
    state: tuple[int, int] = (0, 0)
    """How many calls there were, and the number of the last."""

    @classmethod
    def of(cls, work: Work) -> "Calls":
        """List the calls of a work."""
        calls = cls(state=(work.count_dialogues(), work.last_dialogue()))
        for header in map(work.header, work.dialogue_numbers()):
            if found := work.find_dialogue(header):
                number, words = found
                calls.words[header.id, header.split], calls.by_words[words] = words, header.id
                if not links_of(header):
                    calls.without_sound[header.id] = number
        return calls

    def standing(self, report: Report) -> dict[str, int]:
        """Count a file's calls that are `new`, `known`, or `changed` in their words."""
        counts = {"new": 0, "known": 0, "changed": 0}
        for key, words in report.calls.items():
            stored = self.words.get(key)
            is_known = stored == words or report.settles
            counts["new" if stored is None else "known" if is_known else "changed"] += 1
        return counts


class Tray:
    """The files that wait for one study. They lie in a private folder beside it until `close`.

    One thread reads transcripts and another transcribes. Hold `lock` to look at `files`.
    """

    def __init__(self, work_path: Path) -> None:
        self.work_path = work_path
        self.files: dict[str, Waiting] = {}
        self.calls = Calls()
        self.codebook: Codebook | None = None
        """The codebook by which files are read: one that waits, or else the study's."""
        self.lock = threading.Condition()
        self._folder: Path | None = None
        self._stack, self._is_closed = ExitStack(), False
        self._is_planned = self._is_judged = False

    @property
    def folder(self) -> Path:
        """Where the files lie. It is made on first use, which also starts the threads."""
        if self._folder is not None:  # An upload needn't wait while files are being added.
            return self._folder
        with self.lock:
            if self._folder is None:
                clear_abandoned(parent := self.work_path.resolve().parent)
                self._folder = self._stack.enter_context(temporary_folder(parent))
                for transcribes in (False, True):
                    threading.Thread(target=self._read_on, args=[transcribes], daemon=True).start()
            return self._folder

    def close(self) -> None:
        """Stop reading, and delete the files."""
        with self.lock:
            self._is_closed = True
            self.lock.notify_all()
        self._stack.close()

    def take(self, name: PurePosixPath, upload: Path, is_codebook: bool = False) -> None:
        """Move an uploaded file, or all files of a zip, into the tray."""
        with temporary_folder(self.folder.parent) as unpacked:
            arrivals = {name: upload}
            if uploads.is_zip(name):
                try:
                    zips.unpack(upload, unpacked)
                except UserError as error:
                    raise UserError(str(error).replace(str(upload), name.name)) from None
                paths = sorted(path for path in unpacked.rglob("*") if path.is_file())
                if not paths:
                    raise UserError(f"{name.name}: it holds no files")
                arrivals = {uploads.safe_name(p.relative_to(unpacked).as_posix()): p for p in paths}
            codebooks = {file for name, file in arrivals.items() if _is_codebook(name, file)}
            codebooks |= {upload} if is_codebook else set()
            with Work.open(self.work_path) as work:
                model = work.setting("model") or ""
            drafts = {file: _drafts_in(file, model) for file in {*arrivals.values()} - codebooks}
            with self._changing():
                if len(self.files) + len(arrivals) > uploads.MOST_FILES:
                    raise UserError(f"at most {uploads.MOST_FILES:,} files can wait to be added")
                for wanted in arrivals:
                    if any((self.folder / parent).is_file() for parent in wanted.parents):
                        raise UserError(f"{wanted}: a waiting file has the name of its folder")
                for wanted, file in arrivals.items():
                    place = uploads.free_place(self.folder / wanted, file)
                    if not place.exists():
                        place.parent.mkdir(parents=True, exist_ok=True)
                        key = file.replace(place).relative_to(self.folder).as_posix()
                        choices = Choices(is_codebook=file in codebooks, drafts=drafts.get(file))
                        if is_codebook:
                            choices = choices.model_copy(update={"is_table": False})
                        self.files[key] = Waiting(key, place, choices)

    def choose(self, names: Iterable[str], choices: Choices) -> None:
        """Have these files read in another way."""
        choices.options(None)  # It refuses a bad layout.
        if choices.format and choices.format not in FORMATS:
            raise UserError(f"there is no format '{choices.format}'")
        with self._changing():
            for file in [self.file(name) for name in names]:
                file.choices = choices

    def withdraw(self, names: Iterable[str]) -> None:
        """Delete these files."""
        with self._changing():
            for name in list(names):
                if file := self.files.pop(name, None):
                    with suppress(OSError):  # On Windows, a reader may still have it open.
                        file.path.unlink()

    def file(self, name: str) -> Waiting:
        """Return the waiting file of this name."""
        if name not in self.files:
            raise UserError(f"{name} is no longer among the waiting files")
        return self.files[name]

    def refresh(self) -> None:
        """Take note that the study has changed."""
        with self._changing():
            self.calls = Calls()

    def plan(self) -> None:
        """After a change, decide which files are read and how. The threads then set to work.

        Uploads don't call this, as a recording's transcript may be the next to arrive.
        """
        with self.lock:
            if self._is_planned or not self.files:
                if not self._is_judged:
                    self._judge()
                return
            with Work.open(self.work_path) as work:
                if self.calls.state != (work.count_dialogues(), work.last_dialogue()):
                    self.calls = Calls.of(work)
            self._find_codebook()
            self._find_sources()
            codebook = self.codebook and self.codebook.to_json()
            for file in self.files.values():
                if source := file.source:
                    is_plain = file.choices.is_codebook or is_recording(file.path)
                    inputs = (file.choices, source.name, source.split, source.sound, source.paths)
                    if (read_by := (*inputs, is_plain or codebook)) != file.read_by:
                        file.read_by, file.report, file.percent = read_by, None, None
            self._is_planned = True
            self._judge()

    def without_folder(self, message: str) -> str:
        """Return a reader's message with the files named as their user knows them."""
        return message.replace(f"{self.folder}{os.sep}", "")

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self.lock:
            self._is_planned = False
            yield

    def _find_codebook(self) -> None:
        self.codebook = codebook_for_input(self.work_path)
        for file in self.files.values():
            if file.choices.is_codebook:
                report = report_on(Source(file.path, file.name), file.choices, None)
                self.codebook = report.codebook or self.codebook

    def _find_sources(self) -> None:
        """The tray is read as a folder is, but a file whose format was chosen is always read."""
        found: list[Source] = []
        with suppress(UserError):  # No file has a known ending.
            found = find_files([self.folder], ReadOptions())
        by_path = {source.path: source for source in found}
        left_out = found[0].left_out if found else {}
        reasons = {place: reason for reason, places in left_out.items() for place in places}
        inputs, codebooks = [], []
        for file in self.files.values():
            own = Source(file.path, PurePosixPath(file.name).with_suffix("").as_posix())
            file.source = file.sound_for = None
            if file.choices.is_codebook:
                codebooks.append(own)
            elif file.path in by_path or file.choices.format:
                inputs.append(by_path.get(file.path, own))
            file.state, file.reason = "left out", _why_left_out(file.path, reasons)
        inputs = with_sound_paired(sorted(inputs, key=lambda source: source.path))
        files = {file.path: file for file in self.files.values()}
        for source in [*inputs, *codebooks]:
            files[source.path].source = source
        for source in inputs:
            for path in {*source.sound, *source.paths} - {source.path}:
                files[path].state, files[path].reason = "sound", files[source.path].name
        if self.codebook and self.codebook.leaves_takes_open and not self.calls.words:
            paths = [source.path for source in inputs if source.path in by_path]
            self.codebook = with_takes(paths, ReadOptions(codebook=self.codebook)).codebook

    def _judge(self) -> None:
        """Give each file that is read its state, which may depend on what the others hold."""
        read = [(file, file.source, file.report) for file in self.files.values() if file.source]
        linked = {
            sound: file.name
            for file, _, report in read
            if report and not (report.error or is_recording(file.path))
            for sound in report.sounds
        }
        last_codebook = [file for file, _, report in read if report and report.codebook][-1:]
        ids = self._call_names() if any(report and report.table for *_, report in read) else {}
        firsts, namesakes = dict[str, str](), dict[tuple[str, ...], Waiting]()
        for file, source, report in read:
            file.reason, file.table, file.joined = "", None, []
            if is_recording(file.path) and file.path in linked:
                file.state, file.reason = "sound", linked[file.path]
            elif is_recording(file.path) and source.name in self.calls.without_sound:
                file.state, file.sound_for = "ready", self.calls.without_sound[source.name]
            elif report is None:
                file.state = "reading"
            elif report.table and (file.choices.is_table or report.table.id_column(ids)):
                if file.choices.is_codebook:  # Only its likeness to a list of codes had said so.
                    file.choices, file.state = Choices(is_table=True), "reading"
                    self._is_planned = False
                    continue
                file.table = report.table
                try:
                    file.state, file.reason = "ready", report.table.describe(ids)
                except UserError as error:
                    file.state, file.reason = "left out", self.without_folder(str(error))
            elif report.error:
                file.state = "refused"
            elif report.codebook is not None:
                file.state = "ready" if file in last_codebook else "left out"
                file.reason = "" if file in last_codebook else "A later codebook replaces it."
            elif file.choices.is_no_copy or report.settles:
                file.state = "ready"
            elif (first := firsts.setdefault(report.content, file.name)) != file.name:
                file.state, file.reason = "repeated", f"It has the same words as {first}."
            elif name := self._other_name(report):
                file.state, file.reason = (
                    "repeated",
                    f"The study already has this text, as '{name}'.",
                )
            elif (
                report.labels
                and (other := namesakes.setdefault((*report.calls.values(),), file)).choices
                != file.choices
            ):
                file.state = "left out"
                file.reason = (
                    f"It has the same text as {other.name}, so it may be another coder's copy. To "
                    "combine them, give both files the same choices."
                )
            else:
                file.state = "ready"
        self._pair_sides()
        self._is_judged = True
        self.lock.notify_all()

    def _call_names(self) -> dict[str, None]:
        """Return the names of the study's calls, and of those that wait."""
        names = [name for name, _ in self.calls.words]
        reports = [f.report for f in self.files.values() if f.source and f.report]
        sides = Counter(report.part_of for report in reports if report.part_of)
        for report in (report for report in reports if not report.table):
            is_joined = report.part_of and sides[report.part_of] > 1
            names += [report.part_of or ""] if is_joined else (name for name, _ in report.calls)
        return dict.fromkeys(names)

    def _pair_sides(self) -> None:
        """Tell each speaker's file its partners, and hold it back if one of them is refused."""
        calls = defaultdict[str, list[Waiting]](list)
        for file in self.files.values():
            if file.source and file.report and file.state in ("ready", "refused"):
                call = file.report.part_of if file.state == "ready" else call_of_side(file.source)
                calls[call or ""].append(file)
        for sides in (sides for call, sides in calls.items() if call):
            refused = [file.name for file in sides if file.state == "refused"]
            for file in (file for file in sides if file.state == "ready"):
                others = [other for other in sides if other is not file]
                if refused:
                    file.state = "left out"
                    file.reason = (
                        f"It holds one speaker's side of a call, and {refused[0]} can't be read. "
                        "Replace that file, or take it away to add this side alone."
                    )
                elif unlike := [other.name for other in others if other.choices != file.choices]:
                    file.reason = (
                        f"It is joined with {unlike[0]} only if both have the same choices."
                    )
                else:
                    file.joined = [other.name for other in others]

    def _other_name(self, report: Report) -> str | None:
        """If the study has all of a file's calls under other names, return the first of those."""
        names = [self.calls.by_words.get(words) for words in report.calls.values()]
        is_renamed = all(self.calls.words.get(key) != words for key, words in report.calls.items())
        return names[0] if all(names) and is_renamed else None

    def _next(self, transcribes: bool) -> Waiting | None:
        """A recording waits for all transcripts, since one of them may name it as its sound."""
        unread = (f for f in self.files.values() if f.report is None and f.state == "reading")
        if not self._is_planned:
            return None
        if not transcribes:
            return next((file for file in unread if not is_recording(file.path)), None)
        return next(unread, None) if self._is_judged and not self._next(False) else None

    def _read_on(self, transcribes: bool) -> None:
        while True:
            with self.lock:
                self.lock.wait_for(lambda: self._is_closed or self._next(transcribes))
                if self._is_closed or not ((file := self._next(transcribes)) and file.source):
                    return
                source, choices, read_by = file.source, file.choices, file.read_by
            try:
                with reporting_to(partial(self._advance, file, read_by)):
                    report = report_on(source, choices, self.codebook)
            except _Outdated:
                continue
            except Exception as error:  # The other files must still be read.
                log.exception("%s could not be read", file.name)
                report = Report(error=f"It could not be read: {error}")
            with self.lock:
                if file.read_by == read_by:
                    file.report, self._is_judged = report, False
                if transcribes or not self._next(False):
                    self._judge()

    def _advance(self, file: Waiting, read_by: object, progress: Progress) -> None:
        is_wanted = self.files.get(file.name) is file and file.state == "reading"
        if self._is_closed or not is_wanted or file.read_by != read_by:
            raise _Outdated
        file.percent = round(100 * progress.done / (progress.total or 100))


def _why_left_out(path: Path, reasons: dict[str, str]) -> str:
    if path.suffix.lower() == WORK_ENDING:
        return "It is a study. To open it, move it to the folder in which turnlab was started."
    if any(format.has_ending(path.suffix) for format in FORMATS.values()):
        reason = reasons.get(str(path), "files that repeat or describe others")
        return f"It is left out, as are all {reason}. To read it, choose its “Format”."
    return "turnlab doesn't know this file extension. If it is a transcript, choose its “Format”."


def _drafts_in(file: Path, model: str) -> str | None:
    """Return the columns that the study's drafts come from, if this file has one of them.

    Otherwise such a column might be read as a person's labels.
    """
    if not model.startswith(COLUMN) or file.suffix.lower() not in (".csv", ".tsv", ".xlsx"):
        return None
    columns = model.removeprefix(COLUMN)
    header = map(header_key, next(iter(preview(file, most=0).rows), []))
    return columns if {*map(header_key, DraftColumn(columns).names)}.intersection(header) else None


def _is_codebook(name: PurePosixPath, file: Path) -> bool:
    """Guess from its name or its columns. The page shows the guess, which can be changed."""
    if name.suffix.lower() == ".qdc":
        return True
    if name.suffix.lower() == ".qdpx" or file.stat().st_size > _LARGEST_GUESSED_CODEBOOK:
        return False
    if any(word in name.stem.lower() for word in ("codebook", "codebuch")):
        return True
    if name.suffix.lower() not in (".csv", ".tsv", ".xlsx", ".yaml", ".yml"):
        return False
    if is_codebook_header(next(iter(preview(file, most=0).rows), [])):
        return True
    with suppress(UserError):
        has_definitions = any(code.definition for code in read_codebook(file).codes)
        as_talk = report_on(Source(file, name.stem), Choices(), None)
        return as_talk.speakers.keys() <= _NOBODY and bool(as_talk.error or has_definitions)
    return False
