"""Reads a REFI-QDA project. Each source with text is a dialogue (docs/formats.md)."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple
from xml.etree.ElementTree import Element

from pydantic import ValidationError

from turnlab.codebook import Codebook
from turnlab.dialogue import NO_SPEAKER, Dialogue
from turnlab.errors import UserError
from turnlab.formats import zips
from turnlab.formats.acts import Recoding
from turnlab.formats.reading import Located, ReadOptions, Source, at, split_lines
from turnlab.formats.refi.archive import Archive, guid
from turnlab.formats.refi.codebook import Node, Tree, read_tree
from turnlab.formats.refi.fields import Variables
from turnlab.formats.refi.labels import Labeller
from turnlab.formats.refi.passages import Speech, find_speech
from turnlab.formats.refi.pieces import Coding, Piece, Selection, cut
from turnlab.formats.refi.positions import Counting, best_counting
from turnlab.formats.refi.record import MODEL, OWN, RECORD, Record
from turnlab.formats.rows import build_turns, fold
from turnlab.formats.scheme import Scheme
from turnlab.formats.sound_links import links_of
from turnlab.formats.xml_text import LINE, unescape

_TEXTS = ("TextSource", "Transcript", "Representation")
"""The elements for a text, for the text of a recording, and for that of a PDF file."""
_UNREAD = {
    "AudioSelection": "codings of stretches of recordings",
    "VideoSelection": "codings of stretches of recordings",
    "PDFSelection": "codings of areas of PDF pages",
    "Coding": "codings of whole sources",
}


class _Span(NamedTuple):
    """A selection, with its positions as the project counts them."""

    start: int
    end: int
    element: Element


@dataclass
class _Document:
    """A source's text, and what is made of it step by step."""

    name: str
    source: Element
    element: Element
    """The source itself, or its transcript."""
    text: str
    spans: list[_Span]
    record: Record | None
    speech: Speech = field(init=False)
    pieces: list[Piece] = field(init=False)


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield the dialogues of a .qdpx file."""
    with zips.opened(source.path) as file:
        root, place = (archive := Archive(file)).root, archive.place
        tree = read_tree(root, place)
        documents = list(_documents(archive, source, options))
    source.layout, source.has_one_act = "a REFI-QDA project", True
    counting = best_counting(
        [(d.text, [span[:2] for span in d.spans]) for d in documents],
        root.get("origin", ""),
        any(d.element.find("PlainTextContent") is not None for d in documents),
    )
    codings = _Codings(root, tree, place, source, options)
    for document in documents:
        _cut(document, counting, codings, source, options)
    if any(map(_has_speakers, documents)):
        for document in documents:
            if not (_has_speakers(document) or any(piece.codings for piece in document.pieces)):
                source.leave_out("sources without speakers or codes", _named(document, source))
                document.pieces = []
    if not (documents := [d for d in documents if d.pieces or d.speech.is_recorded]):
        raise UserError(
            f"{source.path}: this project holds no plain text. Recordings, pictures and files that "
            "it only links to aren't read, so export it with its transcripts included. If you "
            "want its codes, give it as --codebook."
        )
    if any(not d.speech.is_recorded and any(p.codings for p in d.pieces) for d in documents):
        source.remarks.append(
            "A segment ends where a selection starts or ends or the speaker changes, and has the "
            "codes of all selections over it."
        )
    if options.takes == "one" and not options.codebook:
        _require_one_code(documents, source)
    Labeller([document.pieces for document in documents], tree, source, options).label()
    scheme = Scheme(Codebook(n.code for n in tree.nodes if n.guid not in codings.of_speakers))
    variables, names, located = Variables(root), Counter[tuple[str | None, str]](), []
    for document in documents:
        bare = document.record.dialogue if document.record else Dialogue(id=source.name, turns=[])
        dialogue = variables.given_to(bare, document.source)
        if links_of(dialogue):  # Whoever sent the project must not choose files to be opened.
            source.leave_out("links to recordings", _named(document, source))
            dialogue = dialogue.with_fields({"recording": None})
        if heading := document.speech.heading:
            source.leave_out("headings", _named(document, source))
            dialogue = dialogue.replace(heading=heading)
        name = document.name or dialogue.id
        names[key := (dialogue.split, name)] += 1
        with at(where := _named(document, source)):
            turns = build_turns((piece.row for piece in document.pieces), options.given_segments)
        name += f" ({names[key]})" if names[key] > 1 else ""
        scheme.add(dialogue := dialogue.replace(id=name, turns=turns))
        lines = () if document.record else split_lines(document.text)
        located.append(Located(where, dialogue, free_text=lines))
    source.codebook = scheme.codebook
    yield from located


def _documents(archive: Archive, source: Source, options: ReadOptions) -> Iterator[_Document]:
    """Yield the texts that the project holds, and note what else it has."""
    notes: dict[str, Element] = {}
    for note in archive.root.iterfind("Notes/Note"):
        if (name := note.get("name", "")).startswith(RECORD):
            notes |= {guid(note): note, name.removeprefix(RECORD): note}
        else:
            source.leave_out("memos", f"{source.path}[{name}]")
    for holder in archive.root.iterfind("Sources/*"):
        stem = PurePosixPath(holder.get("plainTextPath", "")).stem
        name = unescape(holder.get("name", "")) or stem
        where = f"{source.path}[{name}]"
        for what in {_UNREAD[child.tag]: None for child in holder if child.tag in _UNREAD}:
            source.leave_out(what, where)
        if not (elements := [part for part in (holder, *holder) if part.tag in _TEXTS]):
            source.leave_out("sources without text", where)
        for element in elements:
            if (text := archive.text(element, options.encoding)) is None:
                is_linked = element.get("plainTextPath")
                what = "texts outside the project" if is_linked else "sources without plain text"
                source.leave_out(what, where)
                continue
            keys = [guid(reference, "targetGUID") for reference in element.iterfind("NoteRef")]
            memo = next((notes[k] for k in [*keys, holder.get("name", "")] if k in notes), None)
            record = None
            if memo is not None:
                try:
                    record = Record.model_validate_json((archive.text(memo) or "").lstrip("\ufeff"))
                except ValidationError:
                    source.leave_out("records of turnlab's that were changed", where)
            spans = list(_spans(element, archive.place))
            yield _Document(name, holder, element, text, spans, record)


def _spans(element: Element, place: str) -> Iterator[_Span]:
    """Yield the selections of a text. A transcript's run between synchronisation points."""
    points = {guid(point): point.get("position") for point in element.iterfind("SyncPoint")}
    for selection in element:
        if selection.tag == "PlainTextSelection":
            edges = [selection.get("startPosition"), selection.get("endPosition")]
        elif selection.tag == "TranscriptSelection":
            edges = [points.get(guid(selection, end)) for end in ("fromSyncPoint", "toSyncPoint")]
        else:
            continue
        start, end = map(_number, edges)
        if start is None or end is None or end < start:
            raise UserError(
                f"{place}:{selection.get(LINE)}: this selection's start and end are no positions "
                "in its text. Export the project again."
            )
        yield _Span(start, end, selection)


def _number(text: str | None) -> int | None:
    return int(text) if text and text.strip().isdecimal() and len(text) < 20 else None


class _Codings:
    """Tells what the codings of a selection mean."""

    def __init__(
        self, root: Element, tree: Tree, place: str, source: Source, options: ReadOptions
    ) -> None:
        self._tree, self._place, self._source, self._options = tree, place, source, options
        self._users = {
            guid(user): unescape(user.get("name") or user.get("id") or NO_SPEAKER)
            for user in root.iterfind("Users/User")
        }
        self._cases = {guid(case) for case in root.iterfind("Cases/Case")}
        self._recoding = Recoding(options.recode)
        self._homes = defaultdict[str, list[str]](list)
        """The dimensions of the user's codebook that have a code of each name."""
        for code in options.codebook.codes if options.codebook else ():
            for name in {fold(code.code), fold(code.name)} - {""}:
                self._homes[name].append(code.dimension)
        self._codes = {node.guid: self._placed(node) for node in tree.nodes}
        self._codes |= {key: (name, None) for key, name in tree.no_codes.items()}
        self.of_speakers: set[str] = set()
        """The codes that only say who speaks, as MAXQDA makes them for a focus group."""

    def selections(self, document: _Document, offset: Callable[[int], int]) -> list[Selection]:
        """Return a selection for each coding of a document."""
        by_code = defaultdict[str, list[Selection]](list)
        for start, end, element in document.spans:
            place = f"{self._place}:{element.get(LINE)}"
            if offset(start) > len(document.text):
                raise UserError(
                    f"{place}: this selection starts at {start:,}, but the text of "
                    f"'{document.name}' has {len(document.text):,} characters. Export the project "
                    "again."
                )
            for coding in element.iterfind("Coding"):
                target = guid(coding.find("CodeRef"), "targetGUID")
                user = guid(coding, "creatingUser") or guid(element, "creatingUser")
                coder = self._users.get(user, NO_SPEAKER)
                if self._options.columns.get("coder") == "" and coder not in (OWN, MODEL):
                    coder = NO_SPEAKER
                meaning: Coding | str | None = self._tree.marks.get(target)
                if target in self._codes:
                    meaning = Coding(coder, *self._codes[target])
                if meaning:
                    by_code[target].append(Selection(offset(start), offset(end), meaning, place))
                else:
                    kind = "cases" if target in self._cases else "codes that the project lacks"
                    self._leave_out(f"codings with {kind}", document)
        ends = [passage.end for passage in document.speech.passages]
        for target, selections in list(by_code.items()) if ends and not document.record else ():
            name = fold(self._codes.get(target, ("", ""))[1] or "")
            firsts = (min(bisect_right(ends, s.start), len(ends) - 1) for s in selections)
            speakers = {fold(document.speech.passages[first].row.speaker) for first in firsts}
            if name and speakers == {name} and name not in self._homes:
                self._leave_out("codes that name the speaker", document)
                self.of_speakers.add(target)
                del by_code[target]
        return [selection for selections in by_code.values() for selection in selections]

    def _placed(self, node: Node) -> tuple[str, str | None]:
        """Return a code's dimension and name. The user's codebook has the last word on both."""
        if not (codebook := self._options.codebook):
            return node.code.dimension, node.code.code
        above = {fold(name) for name in node.path[:-1]}
        for name in (node.code.code, node.path[-1]):
            if homes := self._homes.get(fold(self._recoding.new_name(name) or name)):
                return next((home for home in homes if fold(home) in above), homes[0]), name
        # The check against the codebook will name this code.
        names = [*(n for n in codebook.dimensions if fold(n) in above), *codebook.dimensions]
        return names[0], node.code.code

    def _leave_out(self, what: str, document: _Document) -> None:
        if self._source.left_out.get(what, [])[-1:] != [place := _named(document, self._source)]:
            self._source.leave_out(what, place)


def _cut(
    document: _Document, counting: Counting, codings: _Codings, source: Source, options: ReadOptions
) -> None:
    """Find a document's speech, and cut it by its selections."""
    text, record, offset = document.text, document.record, counting.offsets(document.text)
    document.speech = speech = (record and record.speech(text)) or find_speech(text, options.layout)
    if record and not speech.is_recorded:
        what = "times, confidences and audits of sources whose lines were changed"
        source.leave_out(what, _named(document, source))
        roles = record.roles()
        for passage in speech.passages:
            passage.row.role = roles.get(passage.row.speaker)
    _set_times(document, offset)
    document.pieces, outside = cut(speech, codings.selections(document, offset))
    for place in dict.fromkeys(selection.place for selection in outside):
        source.leave_out("selections without speech", place)


def _set_times(document: _Document, offset: Callable[[int], int]) -> None:
    """A synchronisation point between two passages is the start of one and the end of the other."""
    passages = document.speech.passages
    starts = [passage.start for passage in passages]
    for point in document.element.iterfind("SyncPoint"):
        position, time = _number(point.get("position")), _number(point.get("timeStamp"))
        if position is None or time is None:
            continue
        number = bisect_right(starts, offset(position) - 1)
        if number and offset(position) < passages[number - 1].end:
            continue
        if number and passages[number - 1].row.end_time is None:
            passages[number - 1].row.end_time = time / 1000
        if number < len(passages):
            passages[number].row.start_time = time / 1000


def _require_one_code(documents: list[_Document], source: Source) -> None:
    for document, piece in ((d, piece) for d in documents for piece in d.pieces):
        for one, other in pairwise(sorted(piece.codings, key=str)):
            if one[:2] == other[:2]:
                raise UserError(
                    f"{_named(document, source)}: '{piece.row.text[:40]}' has both '{one.code}' "
                    f"and '{other.code}'. Keep one, or leave out --takes one."
                )


def _has_speakers(document: _Document) -> bool:
    return document.speech.is_recorded or any(p.row.speaker != NO_SPEAKER for p in document.pieces)


def _named(document: _Document, source: Source) -> str:
    return f"{source.path}[{document.name}]"
