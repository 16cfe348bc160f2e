"""Decides what the shares of a dimension rest on: which rows count, and which are its audit.

Each dimension has its own design, so an empty cell shortens one dimension's audit and biases none.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.sparse import hstack

from turnlab.analysis.audit import LEAST_TURNS
from turnlab.analysis.dimensions import Columns, Mask, TalliedDimension
from turnlab.analysis.estimation import Estimate, Indices, Interval, Turns, estimate
from turnlab.analysis.tally import Cell, Tally

Basis = Literal["labels", "audit", "checked rows"]
"""All rows are a person's, or drafts were corrected by an audit, or they were left out."""
_LEAST_CORRECTIONS = 10
"""With fewer corrections than this, a lower rate in other rows may be due to chance."""
_LEAST_ELSEWHERE = 10
"""With fewer audited turns among the rest, turns that were coded before stay among the drafts."""
_DRAW = "turnlab predict MODEL FILE --audit 200{by} -o audit.xlsx"


class Design:
    """The sampling design of one dimension, or of the rows that are coded in each of two.

    A row counts as checked only if a person has coded it in these dimensions. So an audit that
    leaves one of them empty in a row counts up to that row here, and further in the others.
    """

    def __init__(self, tally: Tally, dimensions: Sequence[TalliedDimension]) -> None:
        self._tally, entries, segments = tally, tally.entries, tally.segments
        self._applies = np.logical_and.reduce([dimension.applies for dimension in dimensions])
        is_coded = np.logical_and.reduce([dimension.is_coded for dimension in dimensions])
        applies = self._applies[segments["cell"]]
        is_missing = applies & ~is_coded[segments["given"]]
        # The record of a turn that was drafted stands in for a hidden or erased draft.
        was_drafted = entries["stratum"][segments["entry"]] >= 0
        self.is_draft: Mask = is_missing & (was_drafted | is_coded[segments["label"]])
        """It has an entry for each of the tally's segments."""
        self._is_given = applies & ~is_missing
        self.checked_rows = int(self._is_given.sum())
        self.draft_rows = int(self.is_draft.sum())
        unlabelled = int(is_missing.sum()) - self.draft_rows
        self.has_picked_rows = tally.has_picked_rows and bool(is_missing.any() or tally.excerpts)

        unchecked_units = entries["unit"][segments["entry"][is_missing]]
        self._is_checked = ~np.isin(entries["unit"], unchecked_units)
        coded_before = tally.given_before @ is_coded
        self._was_coded = (coded_before > 0) & (coded_before == tally.drafted.sum(1))
        """Whether each entry was drafted only in other dimensions."""
        drawn = np.flatnonzero(entries["order"])
        _, firsts = np.unique(entries["unit"][drawn], return_index=True)
        self.progress = tally.progress.with_checked(self._is_checked[drawn[firsts]].tolist())
        self._has_unread_drafts = self._shows_unread_drafts(dimensions)

        self.notes = [f"Unlabelled rows, left out: {unlabelled:,}."] if unlabelled else []
        self.notes += filter(None, [self.progress.what_is_left()])
        self._chances, self._is_counted = np.zeros(len(entries)), np.ones(len(entries), bool)
        self.notes.insert(0, self._find_audit(drawn))
        has_drafts = self.draft_rows or self.has_picked_rows
        self.basis: Basis = (
            "audit" if self._chances.any() else "checked rows" if has_drafts else "labels"
        )
        self._lacking: dict[str, list[str]] = {}

    def estimates(
        self, columns: dict[str | None, Columns], by_dialogue: bool = True
    ) -> Iterator[tuple[Cell, Estimate]]:
        """Yield the estimate of each group and role that has `columns`, and enough data.

        Without `by_dialogue`, there are no intervals for new dialogues, which saves memory.
        """
        tally, entries = self._tally, self._tally.entries
        by_cell = np.argsort(entries["cell"], kind="stable")
        edges = np.searchsorted(entries["cell"][by_cell], np.arange(len(tally.cells) + 1))
        for cell in sorted(tally.cells, key=lambda cell: (cell[1] or "", cell[0] or "")):
            if not (of_role := columns.get(cell[1])):
                continue
            rows = by_cell[edges[tally.cells[cell]] : edges[tally.cells[cell] + 1]]
            if isinstance(turns := self._turns(rows, of_role), str):
                self._lacks(cell, turns)
                continue
            turns = replace(turns, dialogues=turns.dialogues * by_dialogue)
            found = estimate(turns, of_role.layout)
            yield cell, self._of_a_part(found) if self.basis == "checked rows" else found

    def turns_of(self, role: str | None, columns: Columns) -> Turns | None:
        """Return a role's turns in all groups together, or None if there is too little data."""
        is_of_role = self._tally.cells_of(role)[self._tally.entries["cell"]]
        turns = self._turns(np.flatnonzero(is_of_role), columns)
        return None if isinstance(turns, str) else turns

    def _turns(self, rows: Indices, columns: Columns) -> Turns | str:
        """Return those of these entries that count, or the reason why they give no estimate."""
        tally, entries = self._tally, self._tally.entries
        rows = rows[self._is_counted[rows]]
        is_known = entries["stratum"][rows] < 0
        is_done = self._is_checked[rows[~is_known]].all() and not self._has_unread_drafts
        if is_done or self.basis != "audit":
            is_known[:] = True
        # What was coded before the draw counts as it is, if enough of the audit lies elsewhere.
        with_coded = is_known | (self._was_coded & self._is_checked)[rows]
        if np.count_nonzero(self._chances[rows] * ~with_coded) >= _LEAST_ELSEWHERE:
            is_known = with_coded
        checked, drafted = (m[rows] @ columns.matrix for m in (tally.checked, tally.drafted))
        chances = self._chances[rows] * ~is_known
        if not is_known.all() and (
            np.count_nonzero(chances) < LEAST_TURNS or not checked[chances > 0].sum()
        ):
            return "the audit has too few of their turns"
        if not checked.sum():
            return "none of their rows can be counted"
        expected = tally.expected[rows] @ columns.matrix if tally.has_probabilities else None
        return Turns(entries["study_unit"][rows], checked, drafted, is_known, chances, expected)

    def rows_counted(self) -> tuple[int, int, int]:
        """Return how many checked rows, drafts and rows of the audit the shares rest on."""
        entries = self._tally.segments["entry"]
        is_counted, is_audited = self._is_counted[entries], self._chances[entries] > 0
        checked, drafts = self._is_given & is_counted, self.is_draft & is_counted
        has_audit = bool(self._chances.any())
        return int(checked.sum()), int(drafts.sum()) * has_audit, int((checked & is_audited).sum())

    def dialogues_counted(self) -> set[int]:
        """Return the numbers of the dialogues that have any of the `rows_counted`."""
        entries = self._tally.segments["entry"]
        counts = self._is_counted[entries] & (self._is_given | self.is_draft & self._chances.any())
        return set(np.unique(self._tally.entries["dialogue"][entries[counts]]).tolist())

    def notes_on_lacking(self) -> Iterator[str]:
        """Name the groups and roles for which `estimates` had too little data."""
        for reason, names in self._lacking.items() if self.checked_rows else ():
            more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
            yield f"No shares, as {reason}: {', '.join(names[:10])}{more}."

    def _lacks(self, cell: Cell, reason: str) -> None:
        group, role = cell
        name = f"{role or 'all speakers'}{'' if group is None else f' in {group!r}'}"
        self._lacking.setdefault(reason, []).append(name)

    def _of_a_part(self, found: Estimate) -> Estimate:
        """Beside drafts, checked dialogues are at best a sample, and picked rows say nothing."""
        others = None if self.has_picked_rows else found.others
        anything = Interval(np.zeros_like(found.shares), np.ones_like(found.shares))
        return replace(found, these=others or anything, others=others)

    def _shows_unread_drafts(self, dimensions: Sequence[TalliedDimension]) -> bool:
        """Whether drafts were marked as checked with far fewer corrections than the audit's."""
        tally, entries = self._tally, self._tally.entries
        is_checked = self._is_checked & self._applies[entries["cell"]] & (entries["is_draft"] == 0)
        rows = np.flatnonzero(is_checked & (entries["stratum"] >= 0))
        codes = hstack([dimension.matrix for dimension in dimensions], "csr")
        is_changed = abs((tally.checked[rows] - tally.drafted[rows]) @ codes).sum(1) > 0
        audited, others = (is_changed[(entries["order"][rows] > 0) == x] for x in (True, False))
        if audited.sum() < _LEAST_CORRECTIONS:
            return False
        expected = audited.mean() * len(others)
        return bool(expected >= _LEAST_CORRECTIONS and others.sum() < expected / 4)

    def _find_audit(self, drawn: Indices) -> str:
        """Set the inclusion probabilities and which entries count, and say what is counted."""
        tally, entries, progress = self._tally, self._tally.entries, self.progress
        by = "".join(f" --by {shlex.quote(column.name)}" for column in tally.grouping.columns)
        draw = _DRAW.format(by=by)
        if self._has_unread_drafts:
            self.notes.append(
                "The checked rows outside the audit count as drafts, since they were corrected "
                "less than a quarter as often as the audit's rows, and may not have been read."
            )
        elif not self.draft_rows and self._is_checked[entries["stratum"] >= 0].all():
            said = f"Counted: {self.checked_rows:,} rows."
            if self.has_picked_rows:
                said += (
                    " They seem to have been picked from among drafts that the file no longer "
                    "has, so their shares may be biased. Don't report them."
                )
            return said

        draws = list(tally.draws)
        counts = [progress.counts(draws[e["draw"]], e["order"]) for e in entries[drawn]]
        audited = drawn[counts or []]
        sizes, sampled = (
            np.bincount(strata[strata >= 0], minlength=len(tally.strata))
            for strata in (entries["stratum"], entries["stratum"][audited])
        )
        waiting = [
            tally.draws[name]
            for (name, _), size, checked in zip(tally.strata, sizes, sampled, strict=True)
            if checked < min(LEAST_TURNS, size)
        ]
        is_counted = (entries["draw"] >= 0) & ~np.isin(entries["draw"], waiting)
        if not len(audited := audited[is_counted[audited]]):
            step = f"To count them, draw an audit. Run: {draw}"
            return (
                f"Counted: only the {self.checked_rows:,} checked rows. Their shares may differ "
                f"from those of the {self.draft_rows:,} drafts, whose errors are unknown. "
                f"{('Check the audit first.' if len(drawn) else step)}"
            )

        # Checked rows that came in with drafts may be the doubtful ones, so they wait with those.
        is_later = entries["draw"] < 0
        if (is_later & ~self._is_checked & (entries["is_draft"] > 0)).any():
            self.notes.append(
                "Turns that are left out, because they were added after the audit was drawn: "
                f"{is_later.sum():,}. To sample them too, run: {draw}"
            )
        else:
            is_counted |= is_later
        if waiting:
            left_out = np.isin(entries["draw"], waiting).sum()
            self.notes.append(
                "Turns that were added later, and are left out until more of their audit rows are "
                f"checked: {left_out:,}."
            )
        self._is_counted = is_counted
        self._chances[audited] = (sampled / sizes)[entries["stratum"][audited]]
        checked, drafts, _ = self.rows_counted()
        said = (
            f"Checked rows: {checked:,}. Drafts: {drafts:,}, "
            f"corrected by an audit of {progress.counted_rows:,} rows."
        )
        if shown := tally.rows_audited_with_drafts:
            said += (
                f" Their coder saw the drafts of {shown:,} audit rows, and may have been "
                "influenced by them."
            )
        return said
