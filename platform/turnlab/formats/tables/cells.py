"""A row's values, to and from the text of its cells."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from pydantic import ValidationError

from turnlab.codebook import TAKES, Codebook, Takes
from turnlab.dialogue import NO_SPEAKER, AuditRecord, is_missing
from turnlab.errors import UserError
from turnlab.formats.rows import Row
from turnlab.formats.tables.header import (
    AUDIT_COLUMNS,
    CODER_PREFIX,
    DIMENSIONS,
    SHOWN,
    SHOWN_TO,
    UNCODED,
    Record,
    field_name,
    is_standard,
    is_ticked,
)
from turnlab.formats.times import seconds
from turnlab.labels import ACT, NONE, SEPARATOR, codes_of, is_composite

CODES_PREFIX = "\0"
"""Sets a dimension's cell apart from a user's column of its name, until the header is made."""
_TIMES = ("start_time", "end_time")
_NEXT_ACT = re.compile(r"(.+) \(([01](?:\.[0-9]+)?)\)")
_parse_audit_record = lru_cache(maxsize=1)(AuditRecord.model_validate_json)
"""All rows of a turn have the same record."""
_SPACES = {" ": r"\s", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
_SPACE = re.compile(r"\\[snrt]|\\u[0-9a-f]{4}")


class OtherColumns(NamedTuple):
    """The names of a record's columns that have no standard meaning, by what they hold."""

    coders: dict[str, str]
    """The column of each coder's acts, by the coder's name."""
    marks: dict[str, str]
    """The columns that record an audit or a draft in view, by what turnlab calls them."""
    users: tuple[str, ...]
    """The user's own columns."""


@lru_cache(maxsize=64)
def other_columns(*names: str) -> OtherColumns:
    """Sort the names in a record's `others`. All records of a table mostly have the same ones."""
    coders = {n.removeprefix(CODER_PREFIX): n for n in names if n.startswith(CODER_PREFIX)}
    found = {name: field_name(name) for name in names if name[:5].lower() in ("audit", "draft")}
    kinds = (SHOWN, SHOWN_TO, *(AUDIT_COLUMNS if "audit_record" in found.values() else ()))
    marks = {kind: name for name, kind in found.items() if kind in kinds}
    users = (n for n in names if not n.startswith(CODER_PREFIX) and found.get(n) not in kinds)
    return OtherColumns(coders, marks, tuple(users))


def to_row(record: Record) -> Row:
    """Return the row that a record's cells describe."""
    place, cells, others = record
    role, act = cells.get("role"), cells.get("act", "")
    row = Row(cells.get("speaker") or role or NO_SPEAKER, cells["text"])
    row.role, row.turn = role.lower() if role else None, cells.get("turn") or None
    row.note = cells.get("segment_note") or None
    has_draft = bool(confidence := cells.get("confidence"))
    if others:
        coders, marks, users = other_columns(*others)
        row.columns = {name: others[name] for name in users}
        if SHOWN in marks and (shown := others[marks[SHOWN]].strip()):
            has_draft = row.draft_shown = yes_or_no(shown, SHOWN, place)
        if "audit_record" in marks:
            row.audit_record = _read_audit_record(others[marks["audit_record"]].strip(), place)
        if coders:
            row.coders = {
                c: others[n].strip() for c, n in coders.items() if not is_missing(others[n])
            }
            if SHOWN_TO in marks:
                shown_to = others[marks[SHOWN_TO]].strip().split(" | ")
                row.draft_shown_to = [coder for coder in row.coders if coder in shown_to]
            elif has_draft and "act" not in cells:
                row.draft_shown_to = list(row.coders)  # Their columns have replaced the drafts'.
    if answer := cells.get("checked"):
        checked = yes_or_no(answer, "checked", place)
    else:
        # Without a draft, an act is a person's. With one, it stays a draft if the column is gone.
        checked = not has_draft and (answer is None or row.draft_shown is False)
    if not is_missing(act):
        row.act, row.draft = act, not checked
        if confidence and (value := number(confidence)) is not None and value <= 1:
            row.confidence = value
        if next_acts := cells.get("next_acts"):
            row.next_acts = _read_next_acts(next_acts)
        if cell := cells.get("code_probabilities"):
            row.probabilities = read_probabilities(cell)
        if row.draft and (names := cells.get("checked_dimensions")):
            given = codes_of(act).items()
            row.checked_codes = {n: list(codes) for n, codes in given if n in names.split(" | ")}
    for name in _TIMES:
        if typed := cells.get(name):
            setattr(row, name, time := seconds(typed))
            if typed != _figure(time):  # It isn't in plain seconds, so it is kept as typed too.
                row.columns[name] = typed
    if spacing := cells.get("spacing"):
        row.spacing = _read_spacing(spacing, place)
    return row


def to_cells(row: Row, codebook: Codebook) -> dict[str, str]:
    """Return a row's cells by column. A user's column with a standard name becomes `input NAME`."""
    audit, cells = row.audit_record, dict[str, str | None]()
    cells |= {"turn": row.turn, "speaker": row.speaker, "role": row.role, "text": row.text}
    if is_composite(row.act):
        if not row.draft and (audit or row.probabilities):
            asked = codebook.dimensions if audit and audit.order else row.probabilities or ()
            cells |= {CODES_PREFIX + name: UNCODED for name in asked}
        cells |= {CODES_PREFIX + name: cell for name, cell in _code_cells(row.act).items()}
    elif row.act:
        cells["act"], cells["act_name"] = row.act, codebook.name_of(row.act)
    if row.probabilities:
        hints = (f"{name}: {_hints(likely)}".strip() for name, likely in row.probabilities.items())
        cells["code_probabilities"] = " | ".join(hints)
    if row.checked_codes:
        cells["checked_dimensions"] = " | ".join(row.checked_codes)
    if row.confidence is not None:
        cells["confidence"] = _figure(row.confidence)
    if row.next_acts:
        cells["next_acts"] = _hints(row.next_acts)
    if row.act:
        cells["checked"] = "no" if row.draft else "yes"
    if (draft_shown := False if audit and not row.act else row.draft_shown) is not None:
        cells[SHOWN] = "yes" if draft_shown else "no"
    cells[SHOWN_TO], cells["segment_note"] = " | ".join(row.draft_shown_to), row.note
    cells["start_time"], cells["end_time"] = _figure(row.start_time), _figure(row.end_time)
    cells["spacing"] = row.spacing and "_".join(map(_visible, row.spacing))
    if audit:
        cells["audit"], cells["audit_order"] = "yes" if audit.order else "", _figure(audit.order)
        cells["audit_record"] = audit.model_dump_json(exclude_defaults=True)
    filled = {name: value for name, value in cells.items() if value}
    for coder, act in row.coders.items():
        for name, cell in _code_cells(act).items():
            filled[CODER_PREFIX + coder + ("" if name == ACT else f":{name}")] = cell
    for name, value in row.columns.items():
        filled[_written_name(name, audit is not None)] = value
    return {"checked": ""} | filled if audit else filled


@lru_cache(maxsize=1024)
def _code_cells(label: str | None) -> dict[str, str]:
    return {name: SEPARATOR.join(codes) or NONE for name, codes in codes_of(label).items()}


class Rule(NamedTuple):
    """What a sheet's reader needs to know of a dimension."""

    takes: Takes | None
    """None if nothing says."""
    roles: tuple[str, ...] = ()

    def applies_to(self, role: str | None) -> bool:
        """Tell whether a role has codes of the dimension."""
        return not (role and self.roles) or role in self.roles


def write_dimensions(rules: Mapping[str, Rule]) -> str:
    """Return the cell that names a sheet's dimensions, as in `act: several | talk: one, client`."""
    return " | ".join(f"{n}: {', '.join([str(r.takes), *r.roles])}" for n, r in rules.items())


def read_dimensions(cell: str, place: str) -> dict[str, Rule]:
    """Read what `write_dimensions` wrote."""
    rules = {}
    for name, _, rule in (part.rpartition(": ") for part in cell.split(" | ") if part):
        typed, *roles = rule.lower().split(", ")
        if not name or (takes := next((word for word in TAKES if word == typed), None)) is None:
            raise UserError(f"{place}: '{DIMENSIONS}' was changed. Copy it back from another row.")
        rules[name] = Rule(takes, tuple(roles))
    return rules


def read_probabilities(cell: str) -> dict[str, dict[str, float]]:
    """Read `act: ask (0.93); praise (0.21) | topic: travel (0.8)`."""
    parts = (part.partition(":") for part in cell.split(" | "))
    return {name: _read_next_acts(hints.strip()) or {} for name, colon, hints in parts if colon}


def _hints(probabilities: Mapping[str, float]) -> str:
    return "; ".join(f"{code} ({_figure(chance)})" for code, chance in probabilities.items())


@lru_cache(maxsize=1024)
def _written_name(column: str, has_audit: bool) -> str:
    is_mark = field_name(column) in (SHOWN, SHOWN_TO, *(AUDIT_COLUMNS if has_audit else ()))
    is_taken = is_mark or (is_standard(column) and column not in _TIMES)
    return f"input {column}" if is_taken else column


def yes_or_no(cell: str, column: str, place: str) -> bool:
    """Read yes or no, as people and spreadsheets write them."""
    if (answer := is_ticked(cell)) is None:
        raise UserError(f"{place}: '{column}' is yes or no")
    return answer


@lru_cache(maxsize=4096)
def number(text: str) -> float | None:
    """Return the number in a cell, with a decimal point or comma, or None."""
    try:
        value = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        return None
    return value / (100 if text.endswith("%") else 1) if math.isfinite(value) else None


def text_length(text: str) -> int:
    """Return the length of a text without its spaces, which cutting loses."""
    return len("".join(text.split()))


def _read_audit_record(cell: str, place: str) -> AuditRecord | None:
    if not cell:
        return None
    try:
        return _parse_audit_record(cell)
    except ValidationError:
        raise UserError(
            f"{place}: 'audit_record' was changed. Copy it back from another row of the "
            "turn, or from the file as it was written."
        ) from None


def _read_next_acts(cell: str) -> dict[str, float] | None:
    """Read `request (0.21); offer (0.08)`. They are only hints, so other text is passed over."""
    found = map(_NEXT_ACT.fullmatch, cell.split("; "))
    return {match[1]: float(match[2]) for match in found if match} or None


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.6f}".rstrip("0").rstrip(".")


def _visible(spaces: str) -> str:
    return "".join(_SPACES.get(space, rf"\u{ord(space):04x}") for space in spaces)


def _read_spacing(cell: str, place: str) -> tuple[str, str]:
    codes = {code: space for space, code in _SPACES.items()}
    spaces = _SPACE.sub(lambda match: codes.get(match[0]) or chr(int(match[0][2:], 16)), cell)
    if spaces.strip() != "_":
        raise UserError(f"{place}: 'spacing' was changed. Empty the cell, or put it back.")
    before, _, after = spaces.partition("_")
    return before, after
