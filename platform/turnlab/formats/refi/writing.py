"""Writes a REFI-QDA project, with a text source for each dialogue and a selection a segment."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from uuid import uuid4
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from zipfile import ZIP_DEFLATED, ZipFile

from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue
from turnlab.formats.coders import majority
from turnlab.formats.refi.archive import INTERNAL
from turnlab.formats.refi.codebook import DRAFT, ORIGIN, SHOWN, add_mark, codes_element, guid_of
from turnlab.formats.refi.fields import variables_of
from turnlab.formats.refi.passages import Passage
from turnlab.formats.refi.record import MODEL, OWN, RECORD, as_source
from turnlab.formats.scheme import Scheme
from turnlab.formats.sound_links import links_of
from turnlab.formats.xml_text import escape
from turnlab.labels import codes_of

_SOURCES = b"<Sources />"


def write(dialogues: Iterable[Dialogue], path: Path, codebook: Codebook) -> None:
    """Write a .qdpx file. The sources wait on disk, as any may add a code or a coder."""
    with ZipFile(path, "w", ZIP_DEFLATED) as archive, TemporaryFile() as waiting:
        project = _Project(archive, codebook)
        for dialogue in dialogues:
            indent(element := project.source(dialogue), level=2)
            waiting.write(b"\n    " + tostring(element, encoding="utf-8"))
        indent(root := project.root(has_sources=bool(waiting.tell())))
        # No text has an unescaped bracket, so only the element itself is found.
        xml = tostring(root, encoding="utf-8", xml_declaration=True)
        before, sources, after = xml.partition(_SOURCES)
        waiting.seek(0)
        with archive.open("project.qde", "w") as stream:
            stream.write(before + (sources and b"<Sources>"))
            copyfileobj(waiting, stream)
            stream.write((sources and b"\n  </Sources>") + after)


class _Project:
    """Makes the elements of sources, and then the root with all that they refer to."""

    def __init__(self, archive: ZipFile, codebook: Codebook) -> None:
        self._archive, self._scheme = archive, Scheme(codebook)
        self._now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        self._users, self._marks = {OWN: guid_of("user", OWN)}, dict[str, None]()
        self._variables: dict[tuple[str, str], str] = {}
        self._notes = Element("Notes")

    def source(self, dialogue: Dialogue) -> Element:
        """Put a dialogue's text and record in the archive, and return its element."""
        if links_of(dialogue):
            dialogue = dialogue.with_fields({"recording": None})
        self._scheme.add(dialogue)
        text, passages, record = as_source(dialogue)
        source = self._text("TextSource", dialogue.id, text)
        source.extend(self._selection(p, text) for p in passages if p.row.act or p.row.coders)
        memo = record.model_dump_json(exclude_defaults=True, ensure_ascii=True)
        self._notes.append(note := self._text("Note", RECORD + dialogue.id, memo))
        SubElement(source, "NoteRef", targetGUID=note.attrib["guid"])
        for name, kind, value in variables_of(dialogue):
            variable = self._variables.setdefault((name, kind), guid_of("variable", name, kind))
            element = SubElement(source, "VariableValue")
            SubElement(element, "VariableRef", targetGUID=variable)
            SubElement(element, f"{kind}Value").text = value
        return source

    def root(self, has_sources: bool) -> Element:
        """Return the project, with an empty element in the place of its sources."""
        root = Element("Project", xmlns="urn:QDA-XML:project:1.0", name="Dialogues", origin=ORIGIN)
        root.attrib |= {"creatingUserGUID": self._users[OWN], "creationDateTime": self._now}
        users = SubElement(root, "Users")
        for name, identifier in self._users.items():
            SubElement(users, "User", guid=identifier, name=escape(name))
        dimensions = self._scheme.dimensions.values()
        codes = codes_element(dimensions, not self._scheme.is_simple, offers_no_code=True)
        for mark in self._marks:
            add_mark(codes, mark)
        variables = Element("Variables")
        for (name, kind), identifier in self._variables.items():
            SubElement(
                variables, "Variable", guid=identifier, name=escape(name), typeOfVariable=kind
            )
        # The standard allows none of these to be empty.
        if len(codes):
            SubElement(root, "CodeBook").append(codes)
        if len(variables):
            root.append(variables)
        if has_sources:
            root.extend([Element("Sources"), self._notes])
        return root

    def _selection(self, passage: Passage, text: str) -> Element:
        row = passage.row
        selection = self._made("PlainTextSelection", OWN)
        selection.attrib |= {
            "name": text[passage.start : min(passage.end, passage.start + 60)],
            "startPosition": str(passage.start),
            "endPosition": str(passage.end),
        }
        codes = [(coder, codes_of(label)) for coder, label in row.coders.items()]
        # The coders' majority needs no codings of its own, which other programs would count too.
        if row.draft or row.act != majority(row.coders.values()):
            codes.append((MODEL if row.draft else OWN, codes_of(row.act)))
        targets = [
            (coder, guid_of("code", dimension, code) if code else guid_of("no code", dimension))
            for coder, by_dimension in codes
            for dimension, found in by_dimension.items()
            for code in found or [""]
        ]
        for mark, applies in ((DRAFT, row.draft), (SHOWN, row.draft_shown or row.draft_shown_to)):
            if applies:
                self._marks[mark] = None
                targets.append((OWN, guid_of("mark", mark)))
        for coder, target in targets:
            selection.append(coding := self._made("Coding", coder))
            SubElement(coding, "CodeRef", targetGUID=target)
        return selection

    def _text(self, tag: str, name: str, text: str) -> Element:
        element = self._made(tag, OWN)
        self._archive.writestr(f"sources/{(file := element.attrib['guid'] + '.txt')}", text)
        element.attrib |= {"name": escape(name), "plainTextPath": INTERNAL + file}
        return element

    def _made(self, tag: str, user: str) -> Element:
        creator = self._users.setdefault(user, guid_of("user", user))
        return Element(tag, guid=str(uuid4()), creatingUser=creator, creationDateTime=self._now)
