"""Opens REFI-QDA's files, which may come from anyone: XML, and the zip archive of a project."""

import codecs
import re
from xml.etree.ElementTree import Element

from turnlab.errors import UserError
from turnlab.formats import xml_text, zips
from turnlab.formats.xml_text import LINE

INTERNAL = "internal://"
"""Starts the address of a file in the archive's folder `sources`."""


def parse(data: bytes, place: str) -> Element:
    """Return the root of a codebook's or a project's XML."""
    root = xml_text.parse(data, place, "REFI-QDA")
    if root.tag not in ("Project", "CodeBook"):
        raise UserError(f"{place}:1: this XML is neither a REFI-QDA project nor a codebook")
    return root


def guid(element: Element | None, attribute: str = "guid") -> str:
    """Return an identifier for comparing. Programs write it in either case, or in braces."""
    return "" if element is None else element.get(attribute, "").strip("{} ").lower()


class Archive:
    """A project's XML and its texts. Nothing is unpacked to disk, or read from outside the file."""

    def __init__(self, file: zips.Zip) -> None:
        self._file, self._path = file, (path := file.path)
        self._members = {m.filename.replace("\\", "/").lower(): m for m in file.members}
        # The standard asks for project.qde, but ATLAS.ti names the file after the project.
        found = [name for name in self._members if re.search(r"(\A|/)(?!\._)[^/]*\.qde\Z", name)]
        if len(found) != 1:
            raise UserError(
                f"{path}: a REFI-QDA project holds one .qde file, and this archive has {len(found)}"
            )
        self._folder = found[0][: found[0].rfind("/") + 1]
        self.place = f"{path}/{self._members[found[0]].filename}"
        """The XML's name in messages."""
        self.root = parse(self._bytes(found[0]), self.place)

    def text(self, element: Element, encoding: str = "utf-8") -> str | None:
        """Return the plain text of a source or a note, or None if the archive doesn't hold it.

        Its line breaks and byte-order mark stay, since positions may count them.
        """
        name = element.get("plainTextPath", "")
        # Some programs leave this start out, so any name is looked for in the archive.
        if is_internal := name.lower().startswith(INTERNAL):
            self._file.require_inside(name := name[len(INTERNAL) :].removeprefix("/"))
        paths = (f"{self._folder}{folder}{name}".lower() for folder in ("sources/", ""))
        if (member := next((path for path in paths if path in self._members), None)) is None:
            if not is_internal:
                return element.findtext("PlainTextContent")
            raise UserError(
                f"{self.place}:{element.get(LINE)}: the archive lacks {name}, the text of "
                f"'{element.get('name', '')}'. Export the project again."
            )
        data = self._bytes(member)
        marked = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
        try:
            return data.decode(marked.get(data[:2], encoding.removesuffix("-sig")))
        except UnicodeError:
            raise UserError(
                f"{self._path}: the source '{element.get('name', name)}' is not "
                f"{encoding.removesuffix('-sig')} text. Name its encoding with --encoding, such "
                "as cp1252."
            ) from None
        except LookupError:
            raise UserError(f"unknown encoding '{encoding}'") from None

    def _bytes(self, name: str) -> bytes:
        with self._file.open(member := self._members[name]) as stream:
            return stream.read(member.file_size)
