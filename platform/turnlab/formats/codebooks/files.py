"""Reads and writes a codebook as a table, as YAML or as REFI-QDA's .qdc."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from turnlab.codebook import Codebook
from turnlab.errors import UserError
from turnlab.formats.catalogue import imported, listed
from turnlab.formats.codebooks.entries import (
    Entry,
    as_rows,
    checked_codebook,
    column_meaning,
    entries_of_rows,
)
from turnlab.formats.reading import DEFAULT_ENCODING, Source, invalid_yaml, text_lines, whole_text
from turnlab.formats.tables import delimited
from turnlab.system.atomic import staged

_TEXT_TABLES, _WORKBOOKS, _TREES = (".csv", ".tsv", ".txt"), (".xlsx", ".xlsm"), (".yaml", ".yml")
_WRITTEN = (".csv", ".tsv", ".xlsx", ".yaml", ".yml", ".qdc")
_INHERITED = ("dimension", "takes", "role")
_CHILDREN = re.compile(r"codes|children|sub[ _-]?codes|labels|acts|intents", re.IGNORECASE)
_DIMENSIONS = re.compile(r"dimensions|tiers|variables", re.IGNORECASE)


def read_codebook(path: Path, encoding: str = DEFAULT_ENCODING) -> Codebook:
    """Read a codebook. A mistake in it raises UserError with the file and the line."""
    if not path.is_file():
        raise UserError(f"{path}: no such codebook file")
    ending = path.suffix.lower()
    try:
        if ending in _TEXT_TABLES:
            rows = delimited.plain_rows(lambda: text_lines(path, encoding), path)
            rows = ((place, list(map(delimited.unguarded, cells))) for place, cells in rows)
            entries: Iterable[Entry] = entries_of_rows(rows, path)
        elif ending in _WORKBOOKS:
            entries = imported("tables.workbook_reading:codebook_entries")(Source(path, path.stem))
        elif ending in (*_TREES, ".json"):
            entries = _tree_entries(whole_text(path, encoding), path)
        elif ending in (".qdc", ".qdpx"):
            entries = list(imported("refi.codebook:read_entries")(path))
            if not any(entry.fields.get("takes") for entry in entries):
                codebook = checked_codebook(entries, str(path)).taking("several")
                codebook.leaves_takes_open = True
                return codebook
        else:
            endings = listed([".csv", ".tsv", ".xlsx", ".yaml", ".json", ".qdc", ".qdpx"])
            raise UserError(f"{path}: a codebook's name ends in {endings}")
        return checked_codebook(entries, str(path))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def check_ending(path: Path) -> None:
    """Refuse a path whose ending names no format in which codebooks are written."""
    if path.suffix.lower() not in _WRITTEN:
        raise UserError(f"{path}: a codebook's name must end in {listed(_WRITTEN)}")


def write_codebook(
    codebook: Codebook, path: Path, overwrite: bool = False, inputs: Iterable[Path] = ()
) -> None:
    """Write a codebook in the format of the path's ending, whole or not at all."""
    check_ending(path)
    with staged(path, overwrite, list(inputs)) as draft:
        if (ending := path.suffix.lower()) == ".qdc":
            imported("refi.codebook:write")(codebook, draft)
        elif ending == ".xlsx":
            imported("tables.workbook_writing:write_codebook")(codebook, draft)
        elif ending in _TREES:
            codes = [c.model_dump(mode="json", exclude_defaults=True) for c in codebook.codes]
            draft.write_text(yaml.safe_dump(codes, allow_unicode=True, sort_keys=False), "utf-8")
        else:
            with draft.open("w", encoding=DEFAULT_ENCODING, newline="") as stream:
                writer = csv.writer(stream, delimiter="," if ending == ".csv" else "\t")
                writer.writerows(list(map(delimited.as_text, row)) for row in as_rows(codebook))


def _tree_entries(text: str, path: Path) -> list[Entry]:
    """Read YAML or JSON as nodes, which keep their lines, and keep `no` and `01` as text."""
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise invalid_yaml(path, error) from None
    return list(_Tree(path).entries(root, {})) if root else []


class _Tree:
    """Finds the codes in lists and mappings, which may be nested by dimension and by parent."""

    def __init__(self, path: Path) -> None:
        self._path, self._visited = path, set[int]()

    def entries(
        self, node: yaml.Node, shared: Mapping[str, str], of_dimensions: bool = False
    ) -> Iterator[Entry]:
        """Yield the codes of a list or a mapping. `shared` has what they inherit."""
        if id(node) in self._visited:  # An alias could otherwise multiply the codes without end.
            raise UserError(f"{self._place(node)}: these codes are listed twice")
        self._visited.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                if isinstance(item, yaml.ScalarNode):
                    yield from self._named(item, None, shared, of_dimensions)
                elif self._has_fields(item):
                    yield from self._named(None, item, shared, of_dimensions)
                else:
                    yield from self.entries(item, shared, of_dimensions)
        elif not isinstance(node, yaml.MappingNode):
            raise UserError(f"{self._place(node)}: a codebook is a list or a mapping of codes")
        elif any(self._is_group(name, value) for name, value in node.value):
            fields = self._fields(node)
            inherited = {name: text for name, text in fields.items() if name in _INHERITED}
            yield from self._groups(node, {**shared, **inherited})
        else:
            rules = [pair for pair in node.value if self._text(pair[0]) == "takes"]
            shared = {**shared, "takes": self._text(rules[0][1])} if rules else shared
            for name, value in (pair for pair in node.value if pair not in rules):
                yield from self._named(name, value, shared, of_dimensions)

    def _named(
        self, name: Any, value: Any, shared: Mapping[str, str], is_dimension: bool
    ) -> Iterator[Entry]:
        """Yield a code, or the codes of a group. Either node may be None."""
        own = {"code": self._text(name)} if name else {}
        if isinstance(value, yaml.ScalarNode):
            own["definition"] = self._text(value)
        elif is_described := bool(value) and self._has_fields(value):
            own = self._fields(value) | own
            if "code" not in own and "name" in own:
                own["code"] = own.pop("name")
        is_nested = isinstance(value, yaml.CollectionNode) and not is_described
        has_groups = not is_nested and isinstance(value, yaml.MappingNode)
        if not (is_nested or (has_groups and any(self._is_group(*p) for p in value.value))):
            yield Entry(self._place(name or value), {**shared, **own})
            return
        inherited = {**shared, **{n: text for n, text in own.items() if n in _INHERITED}}
        if "code" in own and (is_dimension or ("takes" in own and "dimension" not in inherited)):
            inherited["dimension"] = own["code"]
        elif "code" in own:
            inherited["parent"] = own["code"]
            yield Entry(self._place(name or value), {**shared, **own})
        yield from self.entries(value, inherited) if is_nested else self._groups(value, inherited)

    def _groups(self, node: yaml.Node, shared: Mapping[str, str]) -> Iterator[Entry]:
        for name, value in node.value:
            if self._is_group(name, value):
                yield from self.entries(value, shared, bool(_DIMENSIONS.fullmatch(name.value)))

    def _is_group(self, name: yaml.Node, value: yaml.Node) -> bool:
        is_named = any(rule.fullmatch(self._text(name)) for rule in (_CHILDREN, _DIMENSIONS))
        return is_named and isinstance(value, yaml.CollectionNode)

    def _has_fields(self, node: yaml.Node) -> bool:
        """Tell a mapping that describes one code from one whose keys are codes."""
        if not isinstance(node, yaml.MappingNode):
            return False
        names = {self._text(name).lower() for name, _ in node.value}
        has_groups = any(self._is_group(name, value) for name, value in node.value)
        # A code may well be called `comment` or `explanation`, which are names of fields too.
        is_plain = not names.isdisjoint(("code", "name", "definition", "description", "examples"))
        return has_groups or is_plain or (bool(names) and all(map(column_meaning, names)))

    def _fields(self, node: yaml.Node) -> dict[str, str]:
        fields: dict[str, str] = {}
        for name, value in node.value:
            if (meaning := column_meaning(self._text(name))) and not self._is_group(name, value):
                items = value.value if isinstance(value, yaml.SequenceNode) else [value]
                fields.setdefault(meaning, "\n".join(map(self._text, items)))
        return fields

    def _text(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise UserError(f"{self._place(node)}: text is expected here, not a list or a mapping")
        return "" if node.tag.endswith(":null") else str(node.value).strip()

    def _place(self, node: yaml.Node) -> str:
        return f"{self._path}:{node.start_mark.line + 1}"
