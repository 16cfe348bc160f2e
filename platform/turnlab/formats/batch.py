"""Reads files into dialogues, and joins those that several files hold between them."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats import code_lists
from turnlab.formats.acts import Recoding
from turnlab.formats.coders import coder_names, first_difference, merge_copies
from turnlab.formats.conforming import Conformer, Misfit
from turnlab.formats.inputs import find_sources, read_source
from turnlab.formats.reading import Located, ReadOptions, Source, at
from turnlab.formats.roles import Roles
from turnlab.formats.sides import join_sides
from turnlab.formats.sound_links import Link, links_of
from turnlab.formats.summary import Summary
from turnlab.formats.tables.sheet import least_rows
from turnlab.formats.zips import as_packed
from turnlab.labels import codes_of, is_composite
from turnlab.speech.settings import is_recording

log = logging.getLogger(__name__)

_Key = tuple[str | None, str]
"""A dialogue's split and id."""
_FEW_JOINED = 0.005
"""Published corpora of single acts have a few labels such as `sd,sv`."""


class Reader:
    """Reads files one after another, and applies the user's roles and recoding."""

    def __init__(self, options: ReadOptions) -> None:
        self.options, self.summary = options, Summary()
        self._acts = set(options.known_acts)
        self.roles, self._recoding = Roles(options.roles), Recoding(options.recode)
        self.codebook = options.codebook or Codebook()
        """The user's codebook, or else the codes that the files so far have listed."""
        has_rules = options.codebook or options.takes in ("optional", "several")
        self._conformer = Conformer(options.codebook, options.takes) if has_rules else None
        self.has_codes = False
        """Whether any label so far is more than one act."""
        self.has_acts = False
        """Whether any label so far is one act."""

    def read(self, source: Source) -> Iterator[Located]:
        """Yield a file's dialogues. An act is spelt as in the files before it."""
        try:
            yield from self._read(source)
        except UserError as error:
            error.args = (as_packed(str(error)),)
            raise

    def _read(self, source: Source) -> Iterator[Located]:
        places: dict[_Key, str] = {}
        acts, firsts = Counter[str](), dict[str, str]()
        for located in read_source(source, replace(self.options, known_acts=self._acts)):
            place, dialogue = located.place, located.dialogue
            if source.split and not dialogue.split:
                dialogue = dialogue.replace(split=source.split)
            if first := places.get(key := (dialogue.split, dialogue.id)):
                raise _used_twice(key, place, first, source)
            places[key] = place
            for label, count in Counter(dialogue.acts()).items():
                if is_composite(label):
                    self.has_codes = True
                    self._acts.update(*codes_of(label).values())
                else:
                    self.has_acts, acts[label] = True, acts[label] + count
                    self._acts.add(label)
                    firsts.setdefault(label, place)
            try:
                dialogue = self.adjust(dialogue, source.codebook)
            except Misfit as misfit:
                raise UserError(f"{place}: {misfit}") from None
            yield located._replace(dialogue=dialogue, place=as_packed(place))
        if not (self._conformer or self.options.takes or self.options.quiet or source.has_one_act):
            self._refuse_joined_codes(acts, firsts)
        if self.options.codebook is None:
            self.codebook |= self._recoding.recoded(source.codebook, self._acts)
        if not places and not any(str(source.path) in named for named in source.left_out.values()):
            source.layout = ""
            source.leave_out("files without dialogues", source.path)

    def adjust(self, dialogue: Dialogue, listed: Codebook | None = None) -> Dialogue:
        """Return a copy with the roles, the names of acts and the codebook that the options give.

        `listed` has the codes that the dialogue's own file lists.
        """
        dimensions = (self.options.codebook or listed or self.codebook).dimensions
        self._recoding.taking_one = [n for n, d in dimensions.items() if d.takes == "one"]
        dialogue = self.roles.give(self._recoding.apply(dialogue))
        return self._conformer.apply(dialogue) if self._conformer else dialogue

    def _refuse_joined_codes(self, acts: Counter[str], places: Mapping[str, str]) -> None:
        """Ask about acts such as `ask; praise`, which only a table's reader splits by itself."""
        acts = Counter({act: n for act, n in acts.items() if not self._recoding.names(act)})
        if separators := code_lists.weigh(acts, self._acts).separators:
            joined = [act for act in acts if len(code_lists.split(act, separators)) > 1]
            if sum(acts[act] for act in joined) > _FEW_JOINED * acts.total():
                raise UserError(code_lists.one_or_several(places[joined[0]], joined[0]))

    def conclude(self) -> None:
        """Log what was read, and the options that named something which never came."""
        if self.options.quiet:
            return
        self.summary.log()
        if names := ", ".join(self.roles.unmet.values()):
            log.warning("warning: --roles names %s, but no turn has that speaker.", names)
        # The codes of drafts in a column are renamed later.
        if (names := ", ".join(self._recoding.unmet.values())) and not self.options.draft_columns:
            log.warning("warning: --recode names %s, but no segment has that act.", names)


@dataclass
class _File:
    """The digests that tell whether two files are coders' copies of the same dialogues."""

    source: Source
    words: "hashlib.blake2b" = field(default_factory=hashlib.blake2b)
    acts: "hashlib.blake2b" = field(default_factory=hashlib.blake2b)
    turns: int = 0
    has_acts: bool = False
    has_more: bool = False
    """True if the file also holds drafts, concepts or the like, which merging would lose."""

    def add(self, dialogue: Dialogue) -> None:
        self.turns += len(dialogue.turns)
        self.acts.update(repr(acts := list(dialogue.acts())).encode())
        self.has_acts |= bool(acts)
        self.words.update(f"\n{dialogue.split} ".encode())
        for turn in dialogue.turns:
            self.words.update("".join(turn.text.split()).encode())
        self.has_more |= any(
            turn.draft
            or turn.concepts
            or turn.template
            or turn.asr
            or any(row.coders for row in turn.source_rows or [])
            for turn in dialogue.turns
        )

    @property
    def is_a_coders(self) -> bool:
        return self.has_acts and not self.has_more


class _Stored(NamedTuple):
    offset: int
    """Where the dialogue starts in the temporary file."""
    key: _Key
    place: str
    part_of: str | None
    file: _File


class Batch:
    """The dialogues of the files that were read without error.

    They wait on disk, so that memory stays level. Coders' copies of a dialogue become one, and so
    do the files of a call's speakers.
    """

    def __init__(self, waiting: IO[bytes], reader: Reader) -> None:
        self._waiting, self._reader = waiting, reader
        self._copies: dict[_Key, list[_Stored]] = {}
        self._by_words: dict[bytes, list[list[_Stored]]] = {}
        self._offsets: list[int] = []
        self._linked: set[Path] = set()
        self.files = 0
        self.dialogues = 0
        self.rows = 0
        """The least number of rows that a table of the dialogues has."""
        self.skipped: list[str] = []
        """The error of each file that was skipped."""

    @property
    def codebook(self) -> Codebook:
        """The codes that the files list, with their names and definitions."""
        return self._reader.codebook

    def __iter__(self) -> Iterator[Dialogue]:
        return map(self._load, self._offsets)

    def add(self, source: Source) -> None:
        """Take all of a file, or raise UserError and take nothing of it."""
        if self._linked and self._linked.issuperset(path.resolve() for path in source.paths):
            return  # It is the sound of a transcript that came before.
        file, stored, links = _File(source), [], list[Link]()
        for place, dialogue, part_of, *_ in self._reader.read(source):
            file.add(dialogue)
            links += links_of(dialogue)
            key = (dialogue.split, dialogue.id)
            stored.append(_Stored(self._store(dialogue), key, place, part_of, file))
        for entry in stored:
            if earlier := self._copies.get(entry.key):
                self._require_coders(earlier, entry)
        if file.is_a_coders and file.turns > 1:
            self._by_words.setdefault(file.words.digest(), []).append(stored)
        for entry in stored:
            self._copies.setdefault(entry.key, []).append(entry)
        self._linked.update(link.path.resolve() for link in links if link.path.is_absolute())
        self.files += bool(source.layout)
        self._reader.summary.add_source(source)

    def finish(self) -> None:
        """Join what belongs together, count the result and log the summary."""
        self._pair_files()
        joined = self._join_sides()
        # One of many files may happen to have one code on each segment.
        uniform = None
        if self._reader.has_codes and self._reader.has_acts:
            uniform = Conformer(None, "optional")
        for copies in self._copies.values():
            offset = joined.get(copies[0].key, copies[0].offset)
            if len(copies) > 1:
                offset = self._store(self._merged(copies))
            if uniform:
                offset = self._store(uniform.apply(self._load(offset)))
            self._offsets.append(offset)
            self._reader.summary.add_dialogue(dialogue := self._load(offset))
            self.dialogues, self.rows = self.dialogues + 1, self.rows + least_rows(dialogue)
        self._reader.conclude()

    def _require_coders(self, earlier: list[_Stored], entry: _Stored) -> None:
        """An id may come again only in another coder's file, with the same rows."""
        first, source = earlier[0], entry.file.source
        is_new = all(_stem(other.file.source) != _stem(source) for other in earlier)
        if not (is_new and first.file.is_a_coders and entry.file.is_a_coders):
            raise _used_twice(entry.key, entry.place, first.place, source)
        if row := first_difference(self._load(first.offset), self._load(entry.offset)):
            raise UserError(
                f"{entry.place}: the id '{entry.key[1]}' is used twice, first at {first.place}, "
                f"and the two differ in their row {row}. Coders' copies of a dialogue need the "
                "same rows, and other dialogues need ids of their own."
            )

    def _pair_files(self) -> None:
        """Files with the same rows and other acts are coders' too, though their ids differ."""
        for first, *others in self._by_words.values():
            if len({stored[0].file.acts.digest() for stored in (first, *others)}) == 1:
                continue
            for stored in others:
                pairs = list(zip(first, stored, strict=True))
                if all(self._is_unnamed_copy(*pair) for pair in pairs):
                    for original, copy in pairs:
                        self._copies[original.key] += self._copies.pop(copy.key)

    def _is_unnamed_copy(self, original: _Stored, copy: _Stored) -> bool:
        return (
            copy.key[1].startswith(copy.file.source.name)
            and self._copies.get(copy.key) == [copy]
            and original.key in self._copies
            and not first_difference(self._load(original.offset), self._load(copy.offset))
        )

    def _merged(self, copies: list[_Stored]) -> Dialogue:
        coders = coder_names([copy.file.source.path for copy in copies])
        dialogues = (self._load(copy.offset) for copy in copies)
        with at(copies[0].place):
            by_coder = dict(zip(coders, dialogues, strict=True))
            return merge_copies(by_coder, self._reader.options.given_segments)

    def _join_sides(self) -> dict[_Key, int]:
        """Store each whole call, to stand in place of the first of its speakers' files."""
        calls: dict[_Key, list[_Stored]] = {}
        for (split, _), (first, *others) in self._copies.items():
            if first.part_of and not others and (split, first.part_of) not in self._copies:
                calls.setdefault((split, first.part_of), []).append(first)
        offsets = {}
        for (_, name), (first, *others) in calls.items():
            sides = {s.key[1][len(name) + 1 :]: self._load(s.offset) for s in (first, *others)}
            with at(first.place):
                call = join_sides(sides, self._reader.options.given_segments) if others else None
            if call:
                offsets[first.key] = self._store(self._reader.roles.give(call.replace(id=name)))
                first.file.source.remarks.append("The files of each call's speakers were joined.")
                for other in others:
                    del self._copies[other.key]
        return offsets

    def _store(self, dialogue: Dialogue) -> int:
        offset = self._waiting.seek(0, os.SEEK_END)
        self._waiting.writelines([dialogue.to_line().encode(), b"\n"])
        return offset

    def _load(self, offset: int) -> Dialogue:
        self._waiting.seek(offset)
        return Dialogue.model_validate_json(self._waiting.readline())


@contextmanager
def read_batch(
    sources: Iterable[Source], options: ReadOptions, skip_bad: bool = True
) -> Iterator[Batch]:
    """Read all files before any work on them. With `skip_bad`, a bad file is noted and left out."""
    with TemporaryFile() as waiting:
        batch = Batch(waiting, reader := Reader(options))
        for source in sources:
            try:
                batch.add(source)
            except UserError as error:
                if not skip_bad:
                    raise
                batch.skipped.append(str(error))
                source.layout = ""
                reader.summary.add_source(source)
        batch.finish()
        yield batch


class Stream(Iterator[Dialogue]):
    """Dialogues that are read one at a time, and the codebook that comes with them."""

    def __init__(self, dialogues: Iterable[Dialogue], reader: Reader) -> None:
        self._dialogues, self._reader = iter(dialogues), reader

    def __next__(self) -> Dialogue:
        return next(self._dialogues)

    @property
    def codebook(self) -> Codebook:
        """The user's codebook or else, once all dialogues are read, the codes that they list."""
        return self._reader.codebook


def with_takes(paths: Sequence[Path], options: ReadOptions) -> ReadOptions:
    """Settle what a codebook leaves open: it takes one code, if every labelled segment has one."""
    if not (options.codebook and options.codebook.leaves_takes_open):
        return options
    reader, sizes = Reader(replace(options, blanks=options.blanks or "skip")), set[int]()
    for source in find_sources(paths, options):
        with suppress(UserError):  # The reading that follows reports it.
            for located in () if is_recording(source.path) else reader.read(source):
                labels = set(located.dialogue.acts())
                sizes.update(len(codes) for label in labels for codes in codes_of(label).values())
                # Where --recode drops a segment's only code, it hasn't lacked one.
                if sizes - ({0, 1} if options.recode else {1}):
                    return options
    return replace(options, codebook=options.codebook.taking("one")) if sizes else options


def read_dialogues(paths: Sequence[Path], options: ReadOptions | None = None) -> Stream:
    """Yield the dialogues of files and folders. The first bad file raises UserError."""
    reader = Reader(with_takes(paths, options or ReadOptions()))
    return Stream(_dialogues(find_sources(paths, reader.options), reader), reader)


def _dialogues(sources: list[Source], reader: Reader) -> Iterator[Dialogue]:
    if len(sources) == 1:  # Nothing is to be joined, so its dialogues needn't wait.
        for located in reader.read(sources[0]):
            reader.summary.add_dialogue(located.dialogue)
            yield located.dialogue
        reader.summary.add_source(sources[0])
        reader.conclude()
        return
    with TemporaryFile() as waiting:
        batch = Batch(waiting, reader)
        for source in sources:
            batch.add(source)
        batch.finish()
        yield from batch


def _stem(source: Source) -> Path:
    return source.path.resolve().with_suffix("")


def _used_twice(key: _Key, place: str, first: str, source: Source) -> UserError:
    split, name = key
    hint = " If it is one call in several formats, choose one with --format."
    return UserError(
        f"{place}: the id '{name}' is used twice{f' in {split}' if split else ''}, first at "
        f"{first}. Each dialogue has its own id.{hint if name == source.name else ''}"
    )
