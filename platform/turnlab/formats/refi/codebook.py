"""A codebook as REFI-QDA's tree of codes, in a .qdc file or in a project.

The standard gives a code a name, a description and codes below it. So a dimension is a folder at
the top, and whatever else a codebook says stands in readable lines at the end of a description.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, cast
from uuid import UUID, uuid5
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from turnlab import __version__
from turnlab.codebook import TAKES, Code, Codebook, Dimension, Takes
from turnlab.errors import UserError
from turnlab.formats import zips
from turnlab.formats.codebooks.entries import Entry
from turnlab.formats.reading import require_small
from turnlab.formats.refi.archive import Archive, guid, parse
from turnlab.formats.rows import fold
from turnlab.formats.xml_text import LINE, escape, unescape
from turnlab.labels import ACT

ORIGIN = f"turnlab {__version__}"
NO_CODE = "no code applies"
DRAFT, SHOWN = "turnlab: unchecked draft", "turnlab: draft was shown"
MARKS = {
    DRAFT: "A model drafted these codes. Check them, and then take this code off the passage.",
    SHOWN: "Whoever codes this passage has had a draft in view. Leave this code on it.",
}
"""The codes that say how a passage was coded, and not what is said in it."""
_FIELDS = "[turnlab]"
_NAMESPACE = UUID("5b0c1f0e-6d0b-4f55-9a53-7d2f4f1c8a27")


class Node(NamedTuple):
    """A code of the tree that can be applied."""

    code: Code
    guid: str
    line: str
    path: tuple[str, ...]
    """The names of the codes above it, and its own, as the file has them."""


@dataclass
class Tree:
    """What a file's codes mean."""

    nodes: list[Node] = field(default_factory=list)
    dimensions: dict[str, Takes] = field(default_factory=dict)
    """The folders that turnlab wrote for dimensions."""
    no_codes: dict[str, str] = field(default_factory=dict)
    """The dimension of each code that says that none applies, by its identifier."""
    marks: dict[str, str] = field(default_factory=dict)
    """Which of `MARKS` a code is, by its identifier."""


def read_entries(path: Path) -> list[Entry]:
    """Return the entries of a .qdc file, or of the codebook in a .qdpx file."""
    if path.suffix.lower() == ".qdpx":
        with zips.opened(path) as file:
            root, place = (archive := Archive(file)).root, archive.place
    else:
        require_small(path)
        root, place = parse(path.read_bytes(), str(path)), str(path)
    tree = read_tree(root, place)
    # Other programs let a passage have any number of codes, so their files leave `takes` open.
    stated: dict[str, str] = {ACT: "one" if _is_ours(root) else "", **tree.dimensions}
    return [
        Entry(
            f"{place}:{line}",
            code.model_dump(include={"code", "name", "definition", "dimension", "parent", "key"})
            | {"examples": "\n".join(code.examples), "role": "\n".join(code.roles)}
            | {"takes": stated[code.dimension]},
        )
        for code, _, line, _ in tree.nodes
    ]


def read_tree(root: Element, place: str) -> Tree:
    """Return the codes of a codebook's or a project's XML, with names that tell them apart."""
    tree, is_ours = Tree(), _is_ours(root)
    applied = {guid(reference, "targetGUID") for reference in root.iter("CodeRef")}
    above: list[Element | None] = []

    def add(
        element: Element, parent: Element | None, path: tuple[str, ...], dimension: str
    ) -> None:
        name, (definition, fields) = unescape(element.get("name", "")), _described(element)
        name = name if is_ours else " ".join(name.replace(";", ",").split())
        if not name.strip():
            raise UserError(f"{place}:{element.get(LINE)}: this code has no name")
        first = {key: values[0] for key, values in fields.items()}
        children, meaning = element.findall("Code"), first.get("means", name)
        if meaning in MARKS:
            tree.marks[guid(element)] = meaning
        elif dimension and meaning in (NO_CODE, f"{NO_CODE} ({dimension})") and "is" not in first:
            tree.no_codes[guid(element)] = dimension
        elif not path and (
            "takes" in first or any(c.get("name") == f"{NO_CODE} ({name})" for c in children)
        ):
            takes = first.get("takes") if first.get("takes") in TAKES else "one"
            tree.dimensions[name] = cast(Takes, takes)
            for child in children:
                add(child, None, (name,), name)
            return
        else:
            name = (dimension and name.removesuffix(f" ({dimension})")) or name
            if guid(element) in applied or element.get("isCodable") not in ("false", "0"):
                code = Code(
                    code=name,
                    name=first.get("name", ""),
                    definition=definition,
                    examples=tuple(fields.get("example", ())),
                    dimension=dimension or ACT,
                    takes=tree.dimensions.get(dimension, "one"),
                    roles=tuple(fields.get("role", ())),
                    parent=path[-1] if parent is not None else "",
                    key=first.get("key", ""),
                )
                tree.nodes.append(Node(code, guid(element), element.get(LINE, ""), (*path, name)))
                above.append(parent)
        for child in children:
            add(child, element, (*path, name), dimension)

    for element in root.findall("Codes/Code") + root.findall("CodeBook/Codes/Code"):
        add(element, None, (), "")
    names = [node.code.code for node in tree.nodes] if is_ours else _distinct_names(tree.nodes)
    renamed = {node.guid: name for node, name in zip(tree.nodes, names, strict=True) if node.guid}
    for number, (node, name, parent) in enumerate(zip(tree.nodes, names, above, strict=True)):
        counts_towards = renamed.get(guid(parent), node.code.parent)
        # A folder may hold a code of its own name.
        changes = {
            "code": name,
            "parent": "" if fold(counts_towards) == fold(name) else counts_towards,
        }
        tree.nodes[number] = node._replace(code=node.code.model_copy(update=changes))
    return tree


def write(codebook: Codebook, path: Path) -> None:
    """Write a .qdc file."""
    root = Element("CodeBook", xmlns="urn:QDA-XML:codebook:1.0", origin=ORIGIN)
    root.append(codes_element(codebook.dimensions.values(), not codebook.is_simple))
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def codes_element(
    dimensions: Iterable[Dimension], has_folders: bool, offers_no_code: bool = False
) -> Element:
    """Return the tree of codes. A simple scheme needs no folder for its one dimension."""
    root, dimensions = Element("Codes"), list(dimensions)
    uses = Counter(fold(name) for d in dimensions for name in {d.name, *d.codes, *d.parents})
    for dimension in dimensions:
        top, suffix = root, f" ({dimension.name})"
        if has_folders:
            fields = [("takes", str(dimension.takes))]
            top = _add(
                root, guid_of("dimension", dimension.name), dimension.name, False, "", fields
            )
        elements: dict[str, Element] = {}
        for label in dimension.codes:
            holder = top
            for name in [*reversed(dimension.ancestors(label)), label]:
                if name not in elements:
                    # Some programs need each name to be unique in the whole tree.
                    is_unclear = has_folders and (uses[fold(name)] > 1 or name.endswith(suffix))
                    code = dimension.codes.get(name)
                    elements[name] = _add(
                        holder,
                        guid_of("code", dimension.name, name),
                        name + suffix if is_unclear else name,
                        code is not None,
                        code.definition if code else "",
                        _fields(code) if code else (),
                    )
                holder = elements[name]
        if has_folders and offers_no_code:
            definition = f"This passage was coded for {dimension.name}, and has none of its codes."
            identifier, fields = guid_of("no code", dimension.name), [("means", NO_CODE)]
            _add(top, identifier, NO_CODE + suffix, True, definition, fields)
    return root


def add_mark(codes: Element, mark: str) -> None:
    """Add one of `MARKS` to a tree of codes."""
    _add(codes, guid_of("mark", mark), mark, True, MARKS[mark], [("means", mark)])


@lru_cache(maxsize=1 << 12)
def guid_of(*names: str) -> str:
    """Return the identifier of a code, a coder or a variable, which is the same in every file."""
    return str(uuid5(_NAMESPACE, ascii(names)))


def _is_ours(root: Element) -> bool:
    return root.get("origin", "").startswith("turnlab")


def _add(
    holder: Element,
    identifier: str,
    name: str,
    is_codable: bool,
    definition: str,
    fields: Iterable[tuple[str, str]],
) -> Element:
    attributes = {"guid": identifier, "name": escape(name), "isCodable": str(is_codable).lower()}
    element = SubElement(holder, "Code", attributes)
    lines = [f"{key}: {escape(value)}".replace("\n", "_x000A_") for key, value in fields]
    description = escape(definition)
    if lines or _FIELDS in definition:
        description = "\n".join([description, "", _FIELDS, *lines]).lstrip("\n")
    if description:
        SubElement(element, "Description").text = description
    return element


def _fields(code: Code) -> Iterator[tuple[str, str]]:
    yield from [("name", code.name)] if code.name else ()
    yield from (("example", example) for example in code.examples)
    yield from (("role", role) for role in code.roles)
    yield from [("key", code.key)] if code.key else ()
    yield from [("is", "an ordinary code")] if code.code.startswith(NO_CODE) else ()


def _described(element: Element) -> tuple[str, dict[str, list[str]]]:
    """Return a code's definition, and the values of the lines that turnlab wrote below it."""
    lines = re.split(r"\r\n?|\n", element.findtext("Description", ""))
    start = max((n for n, line in enumerate(lines) if line.strip() == _FIELDS), default=len(lines))
    definition, fields = lines[:start], defaultdict[str, list[str]](list)
    for line in lines[start + 1 :]:
        key, _, value = line.strip().partition(": ")
        if key in ("name", "example", "role", "key", "takes", "means", "is"):
            fields[key].append(unescape(value))
        else:  # Somebody has gone on writing the definition at the end.
            definition.append(line)
    return unescape("\n".join(definition).strip()), dict(fields)


def _distinct_names(nodes: list[Node]) -> list[str]:
    """Name codes that share a name by their parents too, as in `costs > other`."""
    names = [node.code.code for node in nodes]
    for depth in (2, 0):  # With the parent's name, and failing that with the whole path.
        keys = [(node.code.dimension, fold(name)) for node, name in zip(nodes, names, strict=True)]
        uses = Counter(keys)
        names = [
            " > ".join(node.path[-depth:]) if uses[key] > 1 else name
            for node, name, key in zip(nodes, names, keys, strict=True)
        ]
    met = Counter[tuple[str, str]]()
    for number, (node, name) in enumerate(zip(nodes, names, strict=True)):
        met[key := (node.code.dimension, fold(name))] += 1
        names[number] += f" ({met[key]})" if met[key] > 1 else ""
    return names
