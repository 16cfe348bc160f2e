"""Finds a table's header, and names the cells below it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from turnlab.errors import UserError
from turnlab.formats.rows import ends_sentence

WITHIN_ROWS = 50
# A name from an earlier group wins. Two of one group are ambiguous.
_SPELLINGS = {
    "dialogue": ["dialogue", "dialogue_id dialog dialog_id conversation conversation_id call_id",
                 "call conv_id conversation_no conversation_number call_no call_number",
                 "session session_id chat_id meeting_id"],
    "speaker": ["speaker", "caller", "speaker_id speaker_name participant author who"],
    "text": ["text", "utterance transcript transcription", "message content sentence"],
    "act": ["act", "dialogue_act dialog_act act_tag speech_act", "tag label", "da"],
    "role": ["role", "speaker_role"],
    "split": ["split"],
    "start_time": ["start_time"],
    "end_time": ["end_time"],
    "checked": ["checked"],
}  # fmt: skip
DRAFT_COLUMNS = ("turn", "position", "confidence", "act_name", "spacing", "text_length")
"""They mean what turnlab means by them only in a sheet that it wrote."""
_TIMES = {"start", "end", "time", "timestamp"}


class Record(NamedTuple):
    place: str
    cells: dict[str, str]
    """By standard name."""
    others: dict[str, str]
    """The user's own columns, under their own names."""


@dataclass(frozen=True)
class Header:
    standard: dict[str, int]
    others: dict[int, str]
    """A column without a name is in neither."""
    keys: frozenset[str]

    def record(self, place: str, cells: Sequence[str]) -> Record:
        """A cell without a name above it is named after its column's number."""
        named = {
            name: cells[n].strip() if n < len(cells) else "" for name, n in self.standard.items()
        }
        others = {name: cells[n] if n < len(cells) else "" for n, name in self.others.items()}
        return Record(
            place, named, others | {f"column {n + 1}": cells[n] for n in self.unnamed(cells)}
        )

    def unnamed(self, cells: Sequence[str]) -> list[int]:
        """The filled cells without a name. In the first column they are a data frame's index."""
        named = {0, *self.standard.values(), *self.others}
        return [n for n, cell in enumerate(cells) if n not in named and cell.strip()]

    def is_repeated_by(self, cells: Sequence[str], columns: Mapping[str, str]) -> bool:
        """Tables that were pasted together have further headers, perhaps in another order."""
        keys = {key(cell) for cell in cells if len(cell) < 100 and not ends_sentence(cell)}
        needed = self.standard.keys() & {"dialogue", "speaker", "text"}
        if len(needed) < 2 or not all(keys & _keys(name, columns) for name in needed):
            return False
        # A caller may well say "text", so two names alone are too few.
        return len(needed) > 2 or set(map(key, cells)) == self.keys


def find_header(
    rows: Sequence[Sequence[str]], columns: Mapping[str, str], needs_speaker: bool = False
) -> int | None:
    """The first row that names text and speaker, or else text and the most other columns."""
    ranks = {}
    for number, cells in enumerate(rows):
        keys = set(map(key, cells))
        names = {name for name in _SPELLINGS if keys & _keys(name, columns)}
        if "text" in names and (names & {"speaker", "role"} or not needs_speaker):
            ranks[number] = (len(_SPELLINGS) if "speaker" in names else len(names), len(keys) > 1)
    return max(ranks, key=ranks.__getitem__, default=None)


def no_header(place: str, columns: Mapping[str, str]) -> UserError:
    return UserError(
        f"{place}: no header with a column '{columns.get('text', 'text')}' in the first "
        f"{WITHIN_ROWS} rows. A table has the columns dialogue, speaker, text and, where labelled, "
        "act. Name others as in --columns text=Words,speaker=Name."
    )


def read_header(cells: Sequence[str], columns: Mapping[str, str], place: str) -> Header:
    keys = list(map(key, cells))
    is_draft = "turn" in keys and ("checked" in keys or {"position", "confidence"} <= {*keys})
    if {"position", "confidence", "checked"} <= {*keys} and not is_draft:
        raise UserError(f"{place}: this sheet of drafts has lost its column 'turn'. Put it back.")
    if is_draft and "checked" not in keys:  # As in "checked by Jo".
        keys = ["checked" if own.startswith("checked") else own for own in keys]
    standard: dict[str, int] = {}
    # A sheet of drafts has the standard names, whatever the table that it came from had.
    for name, own in columns.items():
        if own and key(own) in keys and not (is_draft and key(name) in keys):
            standard[name] = keys.index(key(own))
        elif own and not is_draft and key(name) not in keys:
            raise UserError(f"{place}: there is no column '{own}'")
    own_columns = DRAFT_COLUMNS if "position" in keys else ("turn",)
    usual = _SPELLINGS | {name: [name] for name in own_columns if is_draft}
    for name, groups in usual.items():
        if name not in standard and (columns.get(name) != "" or is_draft):
            free = ["" if n in standard.values() else own for n, own in enumerate(keys)]
            standard |= _column(name, groups, free, cells, place)
    header = Header(standard, dict(_others(cells, standard.values())), frozenset(keys))
    _require_speakers(header, columns, place)
    return header


def key(name: str) -> str:
    """Equal for Call ID, call_id and CallId."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


def field_name(name: str) -> str:
    """That of the dialogue's field, for a column with one value throughout."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def is_standard(name: str) -> bool:
    return key(name) in _STANDARD


_STANDARD = set(map(key, [*_SPELLINGS, *DRAFT_COLUMNS]))
_USUAL = {name: set(map(key, " ".join(groups).split())) for name, groups in _SPELLINGS.items()}


def _keys(name: str, columns: Mapping[str, str]) -> set[str]:
    return {key(name), key(columns[name])} if columns.get(name) else _USUAL[name]


def _column(
    name: str, groups: list[str], keys: list[str], cells: Sequence[str], place: str
) -> dict[str, int]:
    for group in groups:
        spellings = set(map(key, group.split()))
        found = [number for number, own in enumerate(keys) if own in spellings]
        if len(found) > 1:
            first, second = (cells[number].strip() for number in found[:2])
            raise UserError(
                f"{place}: the columns '{first}' and '{second}' could both be the {name}. "
                f"Rename one, or choose with --columns {name}=NAME."
            )
        if found:
            return {name: found[0]}
    return {}


def _others(cells: Sequence[str], taken: Iterable[int]) -> Iterator[tuple[int, str]]:
    uses, taken = Counter[str](), set(taken)
    for number, cell in enumerate(cells):
        if number not in taken and (name := cell.strip("\ufeff").strip()):
            uses[name] += 1
            yield number, name if uses[name] == 1 else f"{name} ({uses[name]})"


def _require_speakers(header: Header, columns: Mapping[str, str], place: str) -> None:
    if header.standard.keys() & {"speaker", "role"} or "speaker" in columns:
        return
    if unused := [name for name in header.others.values() if key(name) not in _TIMES]:
        raise UserError(
            f"{place}: no column is named speaker. Name it as in --columns 'speaker={unused[0]}', "
            "or say that there is none with --columns speaker=."
        )
