"""Finds a table's header by the names of its columns, and names the cells below it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from turnlab.dialogue import is_missing
from turnlab.errors import UserError
from turnlab.formats.reading import COLUMNS
from turnlab.formats.rows import fold
from turnlab.formats.tables.names import LIKELY, USUAL, speakers_of_columns
from turnlab.formats.tables.names import key as key
from turnlab.labels import ACT, label_of
from turnlab.text.tokens import ends_sentence

WITHIN_ROWS = 50
_LONGEST_NAME = 100
HEADINGS = "headings"
"""In place of a column's name, it stands for the headings between a table's rows."""
CODER_PREFIX = "coder:"
"""Starts the name of a column with one coder's acts, in the files that turnlab writes."""
DRAFT_COLUMNS = (
    "turn",
    "position",
    "confidence",
    "next_acts",
    "act_name",
    "spacing",
    "text_length",
    "number_fields",
    "code_probabilities",
    "checked_dimensions",
    "segment_note",
    "code_dimensions",
)
"""They mean what turnlab means by them only in a sheet that it wrote."""
DIMENSIONS = DRAFT_COLUMNS[-1]
"""The column in which a sheet of turnlab's names its dimensions."""
AUDIT_COLUMNS = ("audit", "audit_order", "audit_record")
"""Only the last is read. The others show it to a person, and without it they are the user's."""
NO_TICK = "\u2610"
"""Stands for a 0 in the column of one code."""
UNCODED = "?"
"""Says that a dimension is not yet coded, where an empty cell would say that none applies."""
SHOWN, SHOWN_TO = "draft_shown", "draft_shown_to"
"""The columns that say whether a row's coder had a draft in view, or which of its coders had."""
_KEPT_TOGETHER = {"auditrecord": {"audit", "auditorder"}, "checked": {"auditrecord"}}
"""Maps a column that an audit's sheet needs to the columns that show that it is such a sheet."""
_FILLERS = ("na", "none", "null", "-")
_TICKS = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "x", "ok", "✓", "✔", "checked", "done"), True),
    **dict.fromkeys(("ja", "oui", "sí", "si", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("no", "n", "false", "0", "0.0", "", "-"), False),
    **dict.fromkeys(("nein", "non", "falsch", "faux", "falso"), False),
}


class MergedCell(str):
    """An empty cell that is merged with one above it, whose text is `shown`."""

    shown: str


class Record(NamedTuple):
    """A row below the header."""

    place: str
    cells: dict[str, str]
    """The cells of the columns that turnlab knows, by their standard names."""
    others: dict[str, str]
    """The user's other columns, under their names."""


class CodeColumn(NamedTuple):
    """A column with codes, in a table whose rows may have several."""

    number: int
    dimension: str
    coder: str = ""
    code: str = ""
    """The code that a tick stands for, if the column is for one code."""


class SpeakerColumn(NamedTuple):
    """A column with one speaker's words, in a table whose rows are exchanges."""

    number: int
    speaker: str = ""
    acts: int | None = None
    """The column with this speaker's acts."""


@dataclass
class Header:
    """Which column holds what, by the columns' numbers from 0."""

    names: list[str]
    standard: dict[str, int] = field(default_factory=dict)
    ids: list[int] = field(default_factory=list)
    """The columns that make a dialogue's id together. `standard` names the last as dialogue."""
    acts: list[int] = field(default_factory=list)
    """The columns of acts, if each role or each coder has one."""
    codes: list[CodeColumn] = field(default_factory=list)
    """The columns of codes, if a row may have several. They take the place of all acts."""
    has_coders: bool = False
    usual_acts: dict[str, int] = field(default_factory=dict)
    """Which of `acts` a speaker's rows usually fill."""
    in_milliseconds: bool = False
    speakers_in_text: frozenset[str] = frozenset()
    """The names that stand before colons in the text, where no column has the speakers."""
    has_calls: bool = False
    """True if each row's text is a whole dialogue."""
    has_acts_in_text: bool = False
    exchange: list[SpeakerColumn] = field(default_factory=list)
    """The columns of words, if each speaker has one. `standard` names the first as text."""
    is_draft: bool = False
    """True for a sheet that turnlab wrote."""
    _id_parts: dict[int, str] = field(default_factory=dict)
    _ordinary: set[str] = field(default_factory=set)
    """Dialogue ids, or else speakers, that have been met and that no header would have."""

    @property
    def taken(self) -> set[int]:
        """The columns whose meaning is known."""
        own = {n for c in self.exchange for n in (c.number, c.acts) if n is not None}
        return {*self.standard.values(), *self.acts, *(c.number for c in self.codes), *own}

    @property
    def labels_first_turn(self) -> bool:
        """Whether an exchange's one act is an intent. Any other describes the response."""
        return "act" in self.standard and "intent" in key(self.names[self.standard["act"]])

    @cached_property
    def others(self) -> dict[int, str]:
        """The user's other columns that have a name. Ask only once all meanings are known."""
        others, uses, taken = {}, Counter[str](), self.taken
        for number, name in enumerate(self.names):
            if number not in taken and name:
                uses[name] += 1
                others[number] = name if uses[name] == 1 else f"{name} ({uses[name]})"
        return others

    @cached_property
    def _nameless(self) -> list[int]:
        named = {0, *self.taken, *self.others}
        return [number for number in range(len(self.names)) if number not in named]

    def record(self, place: str, cells: Sequence[str]) -> Record:
        """Name a row's cells. One without a name above it is named after its column's number."""
        if len(cells) < len(self.names):
            cells = [*cells, *[""] * (len(self.names) - len(cells))]
        unnamed = self.unnamed(cells)
        if MergedCell in map(type, cells):
            # A merged cell describes each row that has words. Merged words were said only once.
            has_words = bool(cells[self.standard["text"]].strip())
            cells = [c.shown * has_words if type(c) is MergedCell else c for c in cells]
        named = {name: cells[number].strip() for name, number in self.standard.items()}
        if self.ids:  # Each part may be given only where it changes.
            self._id_parts |= {n: cells[n].strip() for n in self.ids if cells[n].strip()}
            named["dialogue"] = "-".join(self._id_parts.get(n, "") for n in self.ids).strip("-")
        others = {name: cells[number] for number, name in self.others.items()}
        for number in unnamed:
            others[f"column {number + 1}"] = cells[number]
        for name in ("start_time", "end_time") if self.in_milliseconds else ():
            if named.get(name, "").isdecimal():
                named[name] = f"{float(named[name]) / 1000:.3f}".rstrip("0").rstrip(".")
        record = Record(place, named, others)
        if self.acts:
            self._add_acts(record, cells)
        elif self.codes:
            self._add_codes(record, cells)
        return record

    def unnamed(self, cells: Sequence[str]) -> list[int]:
        """Return the filled cells without a name. The first column may be a data frame's index."""
        if len(cells) <= len(self.names) and not self._nameless:
            return []
        numbers = [*self._nameless, *range(len(self.names), len(cells))]
        return [number for number in numbers if number < len(cells) and cells[number].strip()]

    def is_repeated_by(self, cells: Sequence[str], columns: Mapping[str, str]) -> bool:
        """Tables that were pasted together have further headers, perhaps in another order."""
        telling = self.standard.get("dialogue", self.standard.get("speaker", len(cells)))
        if telling < len(cells) and cells[telling] in self._ordinary:
            return False
        if len(cells) > 1 and all(map(str.__eq__, cells, self.names)):
            return True
        needed = [_keys(n, columns) for n in ("dialogue", "speaker", "text") if n in self.standard]
        if len(needed) < 2:
            return False
        if all(
            any(len(c) < _LONGEST_NAME and key(c) in keys and not ends_sentence(c) for c in cells)
            for keys in needed
        ):
            # A caller may well say "text", so two names alone are too few.
            return len(needed) > 2 or set(map(key, cells)) == set(map(key, self.names))
        if telling < len(cells) and (found := key(cells[telling])):
            is_name = any(found in keys for keys in (_ALL_KEYS, map(key, self.names), *needed))
            self._ordinary.update([] if is_name else [cells[telling]])
        return False

    def _add_codes(self, record: Record, cells: Sequence[str]) -> None:
        """Join the cells into a label, as they were typed. `coding.py` reads the codes in them."""
        by_coder: dict[str, dict[str, list[str]]] = {}
        open_ = set[tuple[str, str]]()
        for number, dimension, coder, code in self.codes:
            typed, cell = by_coder.setdefault(coder, {}), cells[number].strip()
            if code and cell == UNCODED:
                open_.add((coder, dimension))
            elif code and cell and not is_missing(cell):
                if (ticked := is_ticked(cell)) is None:
                    raise UserError(
                        f"{record.place}: '{self.names[number]}' is 1 or 0, and not '{cell[:40]}'"
                    )
                cell = code if ticked else NO_TICK
            if cell:
                typed.setdefault(dimension, []).append(cell)
        for coder, dimension in open_:  # One open code leaves its dimension open.
            by_coder[coder][dimension] = [UNCODED]
        for coder, typed in by_coder.items():
            target, name = (record.others, CODER_PREFIX + coder) if coder else (record.cells, "act")
            target[name] = joined_cells(typed)

    def _add_acts(self, record: Record, cells: Sequence[str]) -> None:
        if self.has_coders:
            record.others.update(
                {CODER_PREFIX + self.names[n]: cells[n].strip() for n in self.acts}
            )
            return
        acts = {
            number: cells[number].strip() for number in self.acts if not is_missing(cells[number])
        }
        if len(acts) == 1 and not is_filler(act := min(acts.values())):
            record.cells["act"] = act
            return
        chosen = self.usual_acts.get(record.cells.get("speaker") or record.cells.get("role", ""))
        acts = {n: act for n, act in acts.items() if n == chosen or not is_filler(act)}
        if chosen not in acts and len(set(acts.values())) > 1:
            first, second, *_ = (self.names[number] for number in acts)
            raise UserError(
                f"{record.place}: the row has an act in both '{first}' and '{second}'. "
                "Empty one of the cells, or name one column with --columns act=NAME."
            )
        act = record.cells["act"] = (
            acts[chosen] if chosen in acts else min(acts.values(), default="")
        )
        record.others.update({self.names[n]: other for n, other in acts.items() if other != act})


def joined_cells(typed: Mapping[str, Sequence[str]]) -> str:
    """Return one string for a row's filled cells by dimension. One cell of acts stays as it is."""
    kept = {
        name: {cell for cell in cells if not is_missing(cell) and cell != NO_TICK} or {max(cells)}
        for name, cells in typed.items()
    }
    if kept.keys() == {ACT} and len(kept[ACT]) == 1 and NO_TICK not in kept[ACT]:
        return min(kept[ACT])
    return label_of(kept) or ""


@lru_cache(maxsize=1024)
def is_ticked(cell: str) -> bool | None:
    """Read yes or no, as people and spreadsheets write them. Any other text gives None."""
    return _TICKS.get(cell if cell in _TICKS else fold(cell))


def find_header(
    rows: Sequence[Sequence[str]], columns: Mapping[str, str], needs_speaker: bool = False
) -> int | None:
    """Return the first row that names text and speaker, or else the one that names most columns."""
    ranks: dict[int, tuple[int, bool]] = {}
    distinct = {tuple(map(key, cells)) for cells in rows}
    uses = Counter(cell for cells in distinct for cell in enumerate(cells))
    is_below_names = False
    for number, cells in enumerate(rows):
        if is_below_names and any(cell.count(" ") > 3 and ends_sentence(cell) for cell in cells):
            continue  # It is a row of talk, in which a cell such as `text` is a message's type.
        # Below a header, a column's recurring value such as `utterance` is no name.
        keys = {cell[1] for cell in enumerate(map(key, cells)) if not ranks or uses[cell] < 3}
        usual = {name for name in USUAL if keys & _keys(name, columns)}
        names = usual | {name for name, likely in LIKELY.items() if keys.intersection(likely)}
        is_below_names |= bool(usual) and len(keys) > 2
        if needs_speaker and not ("text" in names and names & {"speaker", "role"}):
            continue
        if {"text", "speaker"} <= usual:
            ranks[number] = (2 * len(USUAL), True)
        elif "text" in usual or (len(names) > 1 and len(keys & _ALL_KEYS) > 1):
            ranks[number] = (len(names) + ("text" in usual), len(keys) > 1)
    for number, cells in enumerate(rows) if not (ranks or needs_speaker) else ():
        once = [c for n, c in enumerate(cells) if len(c) < _LONGEST_NAME and uses[n, key(c)] == 1]
        if speakers_of_columns(once):  # Each speaker has a column.
            return number
    return max(ranks, key=ranks.__getitem__, default=None)


def read_header(cells: Sequence[str], columns: Mapping[str, str], place: str) -> Header:
    """Find the columns that the user names, and those that have one of the usual names."""
    header, keys = Header([cell.strip("\ufeff").strip() for cell in cells]), list(map(key, cells))
    is_draft = "turn" in keys and ("checked" in keys or {"position", "confidence"} <= {*keys})
    if {"position", "confidence", "checked"} <= {*keys} and not is_draft:
        raise UserError(f"{place}: this sheet of drafts has lost its column 'turn'. Put it back.")
    if is_draft and "checked" not in keys:  # As in "checked by Jo".
        keys = ["checked" if name.startswith("checked") else name for name in keys]
    for needed, signs in _KEPT_TOGETHER.items():
        if needed not in keys and "turn" in keys and signs <= {*keys}:
            name = "audit_record" if needed == "auditrecord" else needed
            raise UserError(f"{place}: this audit has lost its column '{name}'. Put it back.")
    header.is_draft = is_draft
    # A sheet of drafts has the standard names, whatever the table that it came from had.
    for name, given in columns.items():
        if not given or (is_draft and key(name) in keys) or name not in COLUMNS:
            continue
        try:
            numbers = numbers_of(given, header.names, place)
        except UserError:
            if is_draft or key(name) in keys or (name, given) == ("dialogue", HEADINGS):
                continue
            raise
        if len(numbers) > 1 and name == "act":
            header.acts = numbers
        elif len(numbers) > 1 and name == "text":
            header.exchange, header.standard[name] = list(map(SpeakerColumn, numbers)), numbers[0]
        elif len(numbers) > 1 and name == "dialogue":
            header.ids, header.standard[name] = numbers, numbers[-1]
        elif len(numbers) > 1:
            raise UserError(f"{place}: only text, act and dialogue may have several columns")
        elif name != "coder":
            header.standard[name] = numbers[0]
    draft_columns = DRAFT_COLUMNS if "position" in keys else ("turn",)
    for name, groups in (USUAL | {name: [name] for name in draft_columns if is_draft}).items():
        is_settled = name in header.standard or (name == "act" and header.acts)
        if is_settled or (columns.get(name) == "" and not is_draft):
            continue
        taken = {*header.taken, *header.ids}
        for spellings in (set(map(key, group.split())) for group in groups):
            found = [n for n, own in enumerate(keys) if own in spellings and n not in taken]
            if len(found) > 1:
                raise UserError(
                    f"{place}: the columns '{header.names[found[0]]}' and "
                    f"'{header.names[found[1]]}' could both be the {name}. "
                    f"Rename one, or choose with --columns {name}=NAME."
                )
            if found:
                header.standard[name] = found[0]
                break
    return header


def listed_columns(names: Sequence[str]) -> str:
    """Return a sentence that names a table's columns, for a message."""
    shown = [name[:40] for name in names if name]
    return f"The columns are {', '.join(shown[:20])}{' and more' if len(shown) > 20 else ''}."


@lru_cache(maxsize=1024)
def field_name(name: str) -> str:
    """Return the name of the dialogue's field for a column that has one value throughout."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def is_standard(name: str) -> bool:
    """Whether turnlab writes a column of that name itself."""
    return key(name) in _STANDARD


def is_reserved(name: str) -> bool:
    """Tell whether a reader or a writer of tables gives a column of that name a meaning."""
    own = map(key, (*AUDIT_COLUMNS, SHOWN, SHOWN_TO))
    return key(name) in _STANDARD.union(own, LIKELY["act"], *_USUAL_KEYS.values())


@lru_cache(maxsize=1024)
def is_filler(cell: str) -> bool:
    """Whether a cell may only mark that a column doesn't apply to this row's speaker."""
    return is_missing(cell) or cell.lower() in _FILLERS


_STANDARD = set(map(key, [*USUAL, *DRAFT_COLUMNS]))
_USUAL_KEYS = {name: set(map(key, " ".join(groups).split())) for name, groups in USUAL.items()}
_ALL_KEYS = set[str]().union(*_USUAL_KEYS.values(), *LIKELY.values())


def _keys(name: str, columns: Mapping[str, str]) -> set[str]:
    if not (given := columns.get(name)):
        return _USUAL_KEYS[name]
    return set(map(key, [name, given, *given.split("+")]))


def numbers_of(given: str, names: Sequence[str], place: str) -> list[int]:
    """Return the columns that the user means by `Words`, `A+B` or `2`."""
    keys, numbers = list(map(key, names)), []
    for name in [given] if key(given) in keys else map(str.strip, given.split("+")):
        if key(name) in keys:
            numbers.append(keys.index(key(name)))
        elif name in map(str, range(1, len(keys) + 1)):
            numbers.append(int(name) - 1)
        else:
            raise UserError(f"{place}: there is no column '{name}'. {listed_columns(names)}")
    return list(dict.fromkeys(numbers))
