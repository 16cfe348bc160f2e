"""`column:NAME`: the drafts that an input already has in a column, from any tool.

The column is treated as a task that is only read, so a model's view shows that column and no other.
An empty cell means that no code applies if another of the named columns is filled.
"""

import hashlib
import logging
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from typing import Any, Self

from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue, Segment, SourceRow, Turn, is_missing
from turnlab.errors import UserError, unknown
from turnlab.formats.acts import Recoding, act_key, usual_spellings
from turnlab.formats.code_lists import SEPARATORS, list_items, split, weigh
from turnlab.formats.conforming import Conformer, Misfit
from turnlab.formats.rows import fold
from turnlab.formats.segment_rows import with_row_segments
from turnlab.formats.tables.header import key
from turnlab.formats.tables.plain_table import as_cell
from turnlab.formats.work.database import WorkFile
from turnlab.inference.elsewhere import COLUMN, NO_DRAFT, Drafter, Drafting, is_open
from turnlab.labels import ACT, NONE, label_of
from turnlab.tasks import Task

log = logging.getLogger(__name__)

_HIDDEN = "hidden:"
_Cells = tuple[str, ...]
"""A row's cell in each of the columns."""
_Row = tuple[int, int, _Cells]
"""Where a row starts and ends in its turn, and its cells."""


class DraftColumn(Task):
    """Columns with another model's drafts. A model that `reads` this is shown their cells.

    It is named as in `gpt_code`, `gpt_move,gpt_topic` or `move=gpt_1,topic=gpt_2`.
    """

    names: list[str]
    dimensions: list[str]
    """Each column's dimension. Where it is empty, the column's codes tell."""

    def __new__(cls, columns: str) -> Self:
        task = str.__new__(cls, f"{COLUMN}{columns}")
        parts = [part.rpartition("=") for part in columns.split(",")]
        task.names = [name.strip() for _, _, name in parts]
        task.dimensions = [dimension.strip() for dimension, _, _ in parts]
        if not all(task.names):
            raise UserError("name the column that holds the drafts, as in column:gpt_code")
        return task

    def asks(self, unit: Any) -> bool:
        return False

    def is_answered(self, unit: Any) -> bool:
        return True

    def is_draft(self, unit: Any) -> bool:
        return True

    def shown(self, unit: Turn, with_confidence: bool = False) -> list[_Row]:
        """Return the turn's rows with their cells. A dialogue file has fields in their place."""
        fields = unit.model_extra or {}
        if (rows := fields.get(self.field)) is not None:
            return rows  # type: ignore[no-any-return]
        places: list[tuple[Sequence[Segment | SourceRow], Callable[[Any], Mapping[str, Any]]]] = [
            (unit.source_rows or [], lambda row: row.columns),
            (unit.segments or [], lambda segment: segment.model_extra),
            ([Segment(start=0, end=len(unit.text))], lambda _: fields),
        ]
        for spans, values in places:
            rows = [(span.start, span.end, self._cells(values(span))) for span in spans]
            if any(any(cells) for _, _, cells in rows):
                return rows
        return []

    def view_fields(self, unit: Any, shown: Any) -> dict[str, Any]:
        return {self.field: shown}

    def cells_at(self, turn: Turn, start: int, end: int) -> _Cells:
        """Return the cells of the row in which the middle of these characters lies."""
        rows = self.shown(turn)
        place = bisect_right(rows, (start + end) // 2, key=itemgetter(0))
        return tuple(rows[max(place - 1, 0)][2]) if rows else ("",) * len(self.names)

    def reader(self, codebook: Codebook) -> Callable[[Turn, int, int], str | None]:
        """Return a function from a turn's span to its draft, or None if it has no valid one."""
        parser = _Parser(self, Drafting(codebook))

        def label_at(turn: Turn, start: int, end: int) -> str | None:
            try:
                return parser.label(self.cells_at(turn, start, end), turn.evident_role)
            except Misfit:
                return None

        return label_at

    def hidden_in_audit(self, dialogue: Dialogue, everywhere: bool = False) -> Dialogue:
        """Mask its cells in the audit's turns, or in all, where they would give drafts away."""
        if not everywhere and not any(turn.is_audited for turn in dialogue.turns):
            return dialogue
        keys = {spelling for name in self.names for spelling in _spellings(name)}

        def masked(values: Mapping[str, Any] | None, salt: str) -> dict[str, Any]:
            own = ((name, value) for name, value in (values or {}).items() if key(name) in keys)
            return {name: _masked(as_cell(value), salt) for name, value in own}

        def hidden(turn: Turn) -> Turn:
            salt = f"{turn.audit_record!r}{turn.text}"
            rows = turn.source_rows and [
                row.replace(columns=row.columns | masked(row.columns, f"{salt}{row.start}"))
                for row in turn.source_rows
            ]
            segments = turn.segments and [
                s.replace(**masked(s.model_extra, f"{salt}{s.start}")) for s in turn.segments
            ]
            fields = masked(turn.model_extra, salt)
            return turn.replace(source_rows=rows, segments=segments, **fields)

        turns = [hidden(t) if everywhere or t.is_audited else t for t in dialogue.turns]
        # A column with one value throughout is a field of the dialogue too.
        copies = dict.fromkeys(masked(dialogue.model_extra, ""))
        return dialogue.replace(turns=turns).with_fields(copies)

    def _cells(self, values: Mapping[str, Any]) -> _Cells:
        cells = {key(name): value for name, value in values.items()}
        found = (
            _unmasked(as_cell(cells.get(own, cells.get(renamed))).strip())
            for own, renamed in map(_spellings, self.names)
        )
        return tuple("" if is_missing(cell) else cell for cell in found)


def with_audited_columns_hidden(dialogue: Dialogue) -> Dialogue:
    """Mask the columns of drafts that the records of the dialogue's audit name."""
    for model in {turn.audit_record.model for turn in dialogue.turns if turn.audit_record}:
        if model and model.startswith(COLUMN):
            dialogue = DraftColumn(model.removeprefix(COLUMN)).hidden_in_audit(dialogue)
    return dialogue


def hiding_first_column(work: WorkFile) -> Callable[[Dialogue], Dialogue]:
    """Return a function that masks the work's column of drafts wherever coding must be blind."""
    if not (first := work.setting("model") or "").startswith(COLUMN):
        return lambda dialogue: dialogue
    column = DraftColumn(first.removeprefix(COLUMN))
    shared = (work.header(n) for n, coders in work.assignments().items() if len(coders) > 1)
    blind = {(header.id, header.split) for header in shared}
    return lambda d: column.hidden_in_audit(d, everywhere=(d.id, d.split) in blind)


class _Parser:
    """Turns a row's cells into a label. Without a codebook, its one cell is an act."""

    def __init__(self, column: DraftColumn, drafting: Drafting) -> None:
        self._codebook, self._blanks = drafting.codebook or Codebook(), drafting.blanks
        self._conformer, self._recoding = Conformer(self._codebook), Recoding(drafting.recode)
        if len(column.names) > 1 and not self._codebook:
            raise UserError(f"{column} names several columns, so it needs a codebook")
        known = {fold(name): name for name in self._codebook.dimensions}
        for name in column.dimensions if known else ():
            if name and fold(name) not in known:
                raise unknown("dimension", name, known.values())
        self._named = [known.get(fold(name)) for name in column.dimensions]
        self._covered = [[n] if n else [*known.values()] * (len(known) == 1) for n in self._named]
        """The dimensions whose codes each column has, as far as that is known."""
        self.label = lru_cache(maxsize=1 << 14)(self._label)

    def find_dimensions(self, rows: Collection[_Cells]) -> None:
        """Tell by its codes which dimensions each column has, unless the user has said so."""
        for place in (n for n, name in enumerate(self._named) if not name):
            typed = {code for cells in rows for code in self._codes(cells[place], ACT)}
            found = [codes for code in typed if len(codes := self._conformer.matches(code)) == 1]
            self._covered[place] = sorted({c.dimension for [c] in found}) or self._covered[place]
        self.label.cache_clear()

    def _label(self, cells: _Cells, role: str | None) -> str | None:
        """Return None if the cells have no draft, and raise Misfit if they have a wrong one."""
        if not self._codebook:
            return self._recoding.new_name(cells[0])
        codes = dict[str, list[str]]()
        for cell, covered in zip(cells, self._covered, strict=True):
            own = covered[0] if len(covered) == 1 else ACT
            for typed in self._codes(cell, own):
                if self._conformer.matches(typed) or fold(typed) != NONE:
                    code = self._conformer.find(typed, own)
                    codes.setdefault(code.dimension, []).append(code.code)
            # Beside a filled cell, an empty one says that no code applies.
            if cell or self._blanks == "none" or (any(cells) and self._blanks != "skip"):
                for name in (n for n in covered if self._codebook.dimensions[n].takes != "one"):
                    codes.setdefault(name, [])
        return (label := label_of(codes)) and self._conformer.label(label, role)

    def _codes(self, cell: str, dimension: str) -> list[str]:
        def is_code(text: str) -> bool:
            return bool(self._conformer.matches(text)) or self._recoding.names(text)

        items = None if is_code(cell) else list_items(cell)
        typed = split(cell, SEPARATORS, is_code) if items is None else items
        return list(filter(None, (self._recoding.new_code(code, dimension) for code in typed)))


class ColumnDrafts(Drafter):
    """Gives each row the codes in its own cells, as drafts."""

    keeps_rows = True

    def __init__(self, columns: str, drafting: Drafting) -> None:
        self.column = DraftColumn(columns)
        self.reads, self.origin = (Task.ACTS, self.column), str(self.column)
        self._given = self.codebook = drafting.codebook or Codebook()
        self._parser = _Parser(self.column, drafting)
        self._spellings: dict[str, str] = {}
        self._empty, self._misfits = 0, Counter[str]()

    def inspect(self, dialogues: Iterable[Dialogue]) -> None:
        """Require the columns and, without a codebook, list the codes that they have."""
        names, acts, rows = set[str](), set[str](), Counter[tuple[_Cells, str | None]]()
        for dialogue in dialogues:
            acts.update(dialogue.acts())
            for turn in dialogue.turns:
                names.update(_names_of(turn))
                rows.update((cells, turn.evident_role) for *_, cells in self.column.shown(turn))
        for place, name in enumerate(self.column.names):
            if not set(_spellings(name)) & set(map(key, names)):
                raise unknown("column of drafts", name, names)
            if not any(cells[place] for cells, _ in rows):
                raise UserError(f"the column '{name}' is empty, so it has no drafts")
        self._parser.find_dimensions([cells for cells, _ in rows])
        labels, problems = Counter[str](), list[str]()
        for (cells, role), count in rows.most_common():
            try:
                labels.update({label: count} if (label := self._parser.label(cells, role)) else {})
            except Misfit as misfit:
                problems.append(str(misfit))
        if problems and not labels:
            raise UserError(f"{self.origin} has no draft that fits the codebook: {problems[0]}")
        if not self._given:
            if weigh(labels, acts).separators:
                raise UserError(
                    f"{self.origin} has several codes in a cell. Name a --codebook that says how "
                    "many codes a segment takes."
                )
            usual = usual_spellings(dict(labels.most_common()), acts)
            self._spellings = {act_key(typed): spelling for typed, spelling in usual.items()}
            self.codebook = Codebook().including(usual.values())

    def annotate(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        return [d.replace(turns=list(map(self._drafted, d.turns))) for d in dialogues]

    def log_outcome(self) -> None:
        if self._empty:
            log.warning("warning: rows without a draft, as their cell is empty: %d.", self._empty)
        for problem, count in islice(self._misfits.most_common(), 10):
            log.warning("warning: rows without a draft: %d, as %s", count, problem)
        if others := self._misfits.most_common()[10:]:
            log.warning("warning: rows with other wrong codes: %d.", sum(n for _, n in others))
        self._empty, self._misfits = 0, Counter()

    def _drafted(self, turn: Turn) -> Turn:
        if not is_open(turn):
            return turn.replace(segments=None)
        rows = [SourceRow(start=start, end=end) for start, end, _ in self.column.shown(turn)]
        given = with_row_segments(turn.replace(source_rows=rows)).segments or []
        return turn.replace(segments=[s.replace(act=self._label(turn, s)) for s in given])

    def _label(self, turn: Turn, segment: Segment) -> str:
        try:
            label = self._parser.label(
                self.column.cells_at(turn, segment.start, segment.end), turn.role
            )
        except Misfit as misfit:
            self._misfits[str(misfit)] += 1
            return NO_DRAFT
        self._empty += label is None
        return self._spellings.get(act_key(label), label) if label else NO_DRAFT


def _spellings(name: str) -> tuple[str, str]:
    """A sheet calls a user's column `input NAME`, if it needs that name for itself."""
    return key(name), key(f"input {name}")


def _names_of(turn: Turn) -> Iterator[str]:
    yield from turn.model_extra or ()
    yield from (name for row in turn.source_rows or [] for name in row.columns)
    yield from (name for segment in turn.segments or [] for name in segment.model_extra or ())


def _masked(cell: str, salt: str) -> str:
    """Return a cell in a form that nobody reads at a glance, and that differs from row to row."""
    if cell.startswith(_HIDDEN):
        return cell
    data, seed = cell.encode(), hashlib.shake_128(salt.encode()).digest(2)
    return _HIDDEN + (seed + _xor(data + b" " * (-len(data) % 24), seed)).hex()


def _unmasked(cell: str) -> str:
    if not cell.startswith(_HIDDEN):
        return cell
    try:
        data = bytes.fromhex(cell.removeprefix(_HIDDEN))
        return _xor(data[2:], data[:2]).decode().strip()
    except ValueError:  # Someone has typed into it.
        return ""


def _xor(data: bytes, seed: bytes) -> bytes:
    mask = hashlib.shake_128(seed).digest(len(data))
    return bytes(a ^ b for a, b in zip(data, mask, strict=True))
