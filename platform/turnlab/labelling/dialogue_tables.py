"""Adds the columns of a table with a row for each dialogue, such as its group and its outcome."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.codebooks.entries import is_codebook_header
from turnlab.formats.rows import fold
from turnlab.formats.tables.coder_rows import is_unit_id
from turnlab.formats.tables.header import field_name, is_standard, key
from turnlab.formats.tables.names import USUAL
from turnlab.formats.tables.plain_table import PlacedCells, read_table
from turnlab.labelling.work import Work

log = logging.getLogger(__name__)

_FROM_TABLES = "columns from tables"
_OF_TURNS = {"coder", "disputed", "flagged"}
"""An export's columns about labels. A reader takes them for a dialogue's if they never vary."""
_LARGEST_GUESSED, _MOST_NAMED = 1_000_000, 5


@dataclass
class DialogueTable:
    """A table's rows, which may turn out to describe dialogues."""

    name: str
    rows: list[PlacedCells]

    @classmethod
    def read(cls, path: Path, encoding: str) -> "DialogueTable":
        """Read a table, whatever its columns are."""
        return cls(path.name, read_table(str(path), encoding)[1])

    @classmethod
    def guess(cls, path: Path, encoding: str) -> "DialogueTable | None":
        """Read a file, unless its size, its kind or its columns say that it is something else."""
        if path.suffix.lower() not in (".csv", ".tsv", ".xlsx"):
            return None
        try:
            table = cls.read(path, encoding) if path.stat().st_size <= _LARGEST_GUESSED else None
        except (UserError, OSError):  # The reader of transcripts reports it.
            return None
        talk = {key(name) for name in " ".join([*USUAL["text"], "speaker"]).split()}
        header = list(table.rows[0][1]) if table else []
        return (
            table if talk.isdisjoint(map(key, header)) and not is_codebook_header(header) else None
        )

    def id_column(self, ids: Iterable[str]) -> str | None:
        """Return the column that names most of these dialogues, each in about one row."""
        names, counts = {name for id in ids for name in _names(id)}, Counter[str]()
        for column in self.rows[0][1]:
            found = [cell for _, cells in self.rows if (cell := _id(cells[column], names))]
            # Lines' numbers and scores match dialogues that are numbered too, but only by chance.
            is_chance = all(map(str.isdecimal, found)) and (
                column != next(iter(self.rows[0][1])) and not key(column).endswith("id")
            )
            is_chance |= is_unit_id(column) and key(column) != "id"
            if 2 * len(set(found)) > len(found) and not is_chance:
                counts[column] = len(set(found))
        return max(counts, key=counts.__getitem__, default=None)

    def describe(self, ids: Collection[str]) -> str:
        """Say what adding the table would do, or raise a user error if it can't be added."""
        columns, rows, unmatched = self._matched(ids)
        said = f"Columns for {len(rows):,} of {len(ids):,} calls: {', '.join(columns)}."
        known = {self.id_column(ids), *columns}
        if reserved := [name for name in self.rows[0][1] if name not in known]:
            said += f" Left out, as turnlab uses their names: {', '.join(reserved)}."
        if unmatched:
            said += f" Rows that match no call: {_listed(unmatched)}."
        if lacking := [id for id in ids if id not in rows]:
            said += f" Calls without a row: {_listed(lacking)}."
        return said

    def add_to(self, work: Work) -> None:
        """Give the work's dialogues the columns. An empty cell leaves an earlier value as it is."""
        with work.transaction():
            headers = {number: work.header(number) for number in work.dialogue_numbers()}
            ids = dict.fromkeys(header.id for header in headers.values())
            (columns, rows, _), replaced = self._matched(ids), 0
            for number, header in headers.items():
                cells = rows.get(header.id, {})
                values = {field_name(name): cells[name] for name in columns if cells.get(name)}
                replaced += sum(
                    [*map(str, header.own_values(name))] not in ([], [value])
                    for name, value in values.items()
                )
                if any(header.own_values(name) != [value] for name, value in values.items()):
                    work.set_header(number, header.with_fields(values))
                    _replace_in_rows(work, number, values)
            known = work.setting(_FROM_TABLES, default=[])
            work.set_setting(_FROM_TABLES, sorted({*known, *map(field_name, columns)}))
        more = f" Earlier values replaced: {replaced:,}." * bool(replaced)
        log.info("%s was added. %s%s", self.name, self.describe(ids), more)

    def _matched(
        self, ids: Collection[str]
    ) -> tuple[list[str], dict[str, dict[str, str]], list[str]]:
        """Return the columns to add, each dialogue's cells, and the ids that no dialogue has."""
        if (column := self.id_column(ids)) is None:
            example = f", such as '{next(iter(ids))}'" if ids else ""
            raise UserError(
                f"{self.name}: no column has the names of the study's calls{example}, with one "
                "row for each call."
            )
        if not (columns := [n for n in self.rows[0][1] if n != column and not _is_reserved(n)]):
            raise UserError(f"{self.name}: turnlab uses the names of its columns. Rename them.")
        meant: dict[str, list[str]] = {}
        for id in ids:
            for name in _names(id):
                meant.setdefault(name, []).append(id)
        rows, unmatched = dict[str, dict[str, str]](), []
        for place, cells in self.rows:
            found = meant.get(_id(cells[column], meant), [])
            if len(found := [id for id in found if id == cells[column]] or found) > 1:
                raise UserError(f"{place}: '{cells[column]}' may mean {_listed(found)}")
            if not found:
                unmatched.append(cells[column] or place)
            elif rows.setdefault(found[0], cells) != cells:
                raise UserError(f"{place}: '{found[0]}' has a second row, but may have only one")
        return columns, rows, unmatched


def update_fields(work: Work, number: int, dialogue: Dialogue) -> set[str]:
    """Take over the fields of a stored dialogue's copy, and return the names of the new ones.

    The copy may be older than a table, so only another table changes what a table has said.
    """
    header = work.header(number)
    kept = _OF_TURNS.union(filter(header.own_values, work.setting(_FROM_TABLES, default=[])))
    fields = {n: v for n, v in (dialogue.model_extra or {}).items() if field_name(n) not in kept}
    work.set_header(number, header.replace(**fields))
    return fields.keys() - (header.model_extra or {}).keys()


def _replace_in_rows(work: Work, number: int, values: dict[str, str]) -> None:
    """A transcript's own column of the same name would hide the dialogue's field."""
    for stored in work.turns(number):
        cells = {n for row in stored.turn.source_rows or [] for n in map(field_name, row.columns)}
        own = {n: v for n, v in values.items() if n in cells or stored.turn.own_values(n)}
        if own and (whole := work.whole_turn(stored.id)):
            work.put_whole_turn(stored.id, whole._replace(turn=whole.turn.with_own_values(own)))


def _names(id: str) -> set[str]:
    """A dialogue from a subfolder may be named without that folder."""
    return {fold(id), fold(id.rpartition("/")[2])} - {""}


def _id(cell: str, names: Collection[str]) -> str:
    """Return the name that a cell has, perhaps with a file's extension, or else an empty one."""
    name = fold(cell)
    if name not in names and (suffix := PurePosixPath(name).suffix)[1:2].isalpha():
        name = name.removesuffix(suffix)
    return name if name in names else ""


def _is_reserved(column: str) -> bool:
    return is_standard(column) or field_name(column) in {*Dialogue.model_fields, *_OF_TURNS}


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
    return ", ".join(names[:_MOST_NAMED]) + more
