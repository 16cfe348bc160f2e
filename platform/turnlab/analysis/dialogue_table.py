"""Writes counts as a CSV file with a row for each dialogue or other unit, for R or SPSS."""

import csv
import re
from itertools import count
from pathlib import Path

from turnlab.analysis.counting import Counts
from turnlab.formats.tables.delimited import as_text

_NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+(e[-+]?[0-9]+)?", re.IGNORECASE)
_LONGEST_NAME = 56
"""The longest column name, in bytes. SPSS allows 64, which leaves room for a suffix."""


def write(counts: Counts, path: Path) -> None:
    """A unit has a row for each group that it is in, which is mostly one."""
    described, texts = counts.tally.study_units.described()
    columns: dict[tuple[str | None, ...], None] = {}
    rows: dict[tuple[int, str | None], dict[tuple[str | None, ...], float | None]]
    rows = {row: {} for row in sorted(texts, key=lambda row: (row[0], row[1] or ""))}
    for (dimension, role), found in counts.by_unit.items():
        whose = (role, dimension) if len(counts.dimensions) > 1 else (role,)
        has_drafts = found.drafts.any()
        for place, row in enumerate(found.rows):
            segments = {code: float(column[place]) for code, column in found.by_code.items()}
            total, drafts = float(found.segments[place]), float(found.drafts[place])
            # Without an audit, the rows that were checked beside drafts may be the doubtful ones.
            has_shares = total > 0 and (found.has_drafts_in or not drafts)
            cells: dict[tuple[str | None, ...], float | None] = {("n", *whose): total}
            cells |= {("n", *whose, code): n for code, n in segments.items()}
            cells |= {
                ("pct", *whose, code): 100 * n / total if has_shares else None
                for code, n in segments.items()
            }
            if has_drafts:
                cells["drafts", *whose] = drafts
            rows[row] |= cells
            columns |= dict.fromkeys(cells)

    def cell(row: dict[tuple[str | None, ...], float | None], name: tuple[str | None, ...]) -> str:
        value = row.get(name, None if name[0] == "pct" else 0)
        return "" if value is None else f"{round(value, 4) + 0.0:.10g}"

    # The counts are named first, so that a column of the user's never takes one of their names.
    names = _names([*columns, *((name,) for name in described)])
    # No byte-order mark, which R would take for part of the first name.
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow([*names[len(columns) :], *names[: len(columns)]])
        for row, cells in rows.items():
            own = (text if _NUMBER.fullmatch(text) else as_text(text) for text in texts[row])
            writer.writerow([*own, *(cell(cells, column) for column in columns)])


def _names(columns: list[tuple[str | None, ...]]) -> list[str]:
    """Distinct names of letters, digits and underscores, as both programs want them."""
    names: dict[str, str] = {}
    for parts in columns:
        name = re.sub(r"\W+", "_", "_".join(filter(None, parts))).strip("_")
        name = name if name[:1].isalpha() else f"x{name}"
        name = name.encode()[:_LONGEST_NAME].decode(errors="ignore")
        numbered = (name if number == 1 else f"{name}_{number}" for number in count(1))
        free = next(candidate for candidate in numbered if candidate.casefold() not in names)
        names[free.casefold()] = free
    return list(names.values())
