"""What `turnlab count` finds: shares of codes, differences between groups, pairs and sequences."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

from turnlab.analysis.audit import Draw
from turnlab.analysis.co_occurrence import CoOccurrence, co_occurrences
from turnlab.analysis.design import Basis, Design
from turnlab.analysis.dimensions import Columns, dimensions_of
from turnlab.analysis.estimation import (
    Estimate,
    Interval,
    difference,
    growth_to_settle,
)
from turnlab.analysis.groups import Names
from turnlab.analysis.sequences import Succession, sequences
from turnlab.analysis.slopes import Slope, slopes
from turnlab.analysis.tally import Cell, Tally
from turnlab.analysis.unit_counts import UnitCounts, unit_counts
from turnlab.analysis.wording import notes_by_dimension, units_noun
from turnlab.codebook import Codebook, Takes
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats import ReadOptions
from turnlab.formats.batch import Stream
from turnlab.labels import NOT_COUNTED
from turnlab.system.memory import no_collection

MOST_COMPARED_GROUPS = 8
_LEAST_TO_PLAN = 100
"""With fewer audit rows, a gap's size is too uncertain to plan an audit by."""


@dataclass(frozen=True)
class Share:
    """The percentage of a role's segments in a group that have a code, with two 95% intervals.

    Only segments that are coded in the code's dimension count.
    """

    group: str | None
    role: str | None
    act: str
    share: float
    low: float
    high: float
    """`low` and `high` are the limits for the dialogues that were counted."""
    others_low: float | None
    others_high: float | None
    """`others_low` and `others_high` are the limits that generalise to new dialogues."""
    count: float
    dimension: str
    parent: str | None
    """The code that this one counts towards."""
    is_parent: bool
    """True if the share also holds the segments that have a code below this one."""


@dataclass(frozen=True)
class Difference:
    """A code's share in `group` minus that in `other_group`, in points, with its intervals."""

    role: str | None
    act: str
    group: str
    other_group: str
    difference: float
    low: float
    high: float
    others_low: float | None
    others_high: float | None
    adjusted_low: float | None
    adjusted_high: float | None
    """These are the limits for new dialogues, widened for the number of comparisons."""
    is_settled: bool
    """Whether the adjusted interval leaves out 0."""
    more_rows: int | None
    """About how many more audit rows would settle it. None if it is settled, or none would."""
    verdict: str
    dimension: str


@dataclass(frozen=True)
class CountedDimension:
    """How one dimension was counted. A scheme with one act has one, called `act`."""

    name: str
    takes: Takes
    basis: Basis
    checked_rows: int
    draft_rows: int
    """The shares rest on these rows, so drafts that were left out aren't among them."""
    audit_rows: int
    """The checked rows that correct the drafts."""


@dataclass(frozen=True)
class Counts:
    """The counts. All fields but the last two are those of `turnlab count --json`."""

    basis: Basis
    """If the dimensions have different bases, this is the least certain of them."""
    by: str | None
    """Columns that are crossed are joined as in `arm × site`, and so are their groups' values."""
    unit: str | None
    """The column that names what is independent. It is None if that is the dialogues."""
    outcome: str | None
    comparisons: int
    """The number of comparisons that the differences are adjusted for."""
    dimensions: list[CountedDimension]
    shares: list[Share]
    differences: list[Difference]
    slopes: list[Slope]
    co_occurrences: list[CoOccurrence]
    sequences: list[Succession]
    notes: list[str]
    sequence_note: str
    dialogues: int
    dialogues_counted: int
    """The dialogues that have a row which counts."""
    units: int
    """The independent units that have a row which counts."""
    draws: list[Draw]
    """How the audit was drawn. It has a further draw for drafts that were added later."""
    tally: Tally = field(repr=False, compare=False)
    by_unit: dict[tuple[str, str | None], UnitCounts] = field(repr=False, compare=False)
    """By the dimension's name and the role."""

    def as_json(self) -> dict[str, Any]:
        """Return what `turnlab count --json` prints."""
        fields = {name: x for name, x in vars(self).items() if name not in ("tally", "by_unit")}
        lists = ("dimensions", "shares", "differences", "slopes", "co_occurrences", "sequences")
        fields |= {name: list(map(vars, fields[name])) for name in lists}
        return fields | {"draws": [draw._asdict() for draw in self.draws]}


@no_collection()
def count(
    dialogues: Iterable[Dialogue],
    by: Names = None,
    drafts: bool = False,
    codebook: Codebook | None = None,
    *,
    unit: Names = None,
    outcome: str | None = None,
    unadjusted: bool = False,
) -> Counts:
    """Count the codes by role and by columns. The options are those of `turnlab.count`.

    The codebook gives the codes' parents and roles. A `Stream` brings its own.
    """
    tally = Tally(dialogues, by, unit, outcome)
    if codebook is None:
        codebook = dialogues.codebook if isinstance(dialogues, Stream) else Codebook()
    designs = {found: Design(tally, [found]) for found in dimensions_of(tally, codebook)}
    shares, notes_of = list[Share](), dict[str, list[str]]()
    counted_units = set[int]()
    by_unit = dict[tuple[str, str | None], UnitCounts]()
    compared = list[tuple[str, Design, dict[str | None, Columns], dict[Cell, Estimate]]]()
    for dimension, design in designs.items():
        name, listed = dimension.name, dimension.listed
        columns = {role: dimension.columns(role) for role in dimension.codes}
        estimates, parents = dict(design.estimates(columns)), set(listed.parents)
        notes_of[name] = [*design.notes, *design.notes_on_lacking()]
        for role in sorted(columns, key=lambda role: role or ""):
            by_unit[name, role] = unit_counts(tally, dimension, design, role, columns[role])
        for cell, found in estimates.items():
            counted_units.update(found.dialogues[found.sizes != 0].tolist())
            shares += (
                Share(
                    *cell,
                    code,
                    100 * float(found.shares[n]),
                    *_limits(found.these, n),  # type: ignore[arg-type]
                    *_limits(found.others, n),
                    count=float(max(found.by_dialogue[:, n].sum(), 0)),
                    dimension=name,
                    parent=next(iter(listed.ancestors(code)), None),
                    is_parent=code in parents,
                )
                for code, n in columns[cell[1]].shown.items()
            )
        if (groups := len({group for group, _ in estimates})) > MOST_COMPARED_GROUPS:
            notes_of[name].append(
                f"No differences are tested, since at most {MOST_COMPARED_GROUPS} groups can be "
                f"compared and there are {groups:,}."
            )
        elif design.basis == "audit" or not design.has_picked_rows:
            compared.append((name, design, columns, estimates))

    comparisons = sum(_comparisons(columns, estimates) for *_, columns, estimates in compared)
    comparisons = 1 if unadjusted else max(comparisons, 1)
    units = units_noun(tally.study_units.grouping.name)
    differences = [gap for one in compared for gap in _differences(*one, comparisons, units)]

    bases = {design.basis for design in designs.values()}
    if not shares and bases == {"labels"}:
        raise UserError("no row has an act to count. Label some first.")
    # The first note says what was counted, and the others what wasn't.
    notes = [" ".join(notes_by_dimension({name: said[:1] for name, said in notes_of.items()}))]
    notes += notes_by_dimension({name: said[1:] for name, said in notes_of.items()})
    if uncoded := [name for name in codebook.dimensions if name not in notes_of]:
        notes.append(f"No row is coded in these dimensions: {', '.join(uncoded)}.")
    if (
        len(designs) > 1
        and tally.progress.rows
        and any(
            design.progress.counted_rows < tally.progress.counted_rows
            for design in designs.values()
        )
    ):
        notes.append(
            "Some audit rows have an empty cell, which counts as not yet coded. Type none where "
            "no code applies. A dimension that doesn't apply to a role can stay empty if "
            "--codebook says so."
        )
    if unit_name := tally.study_units.grouping.name:
        notes[0] += f" Independent units, by {unit_name}: {len(counted_units):,}."
    if unnamed := tally.study_units.unnamed:
        notes.append(
            f"Dialogues that have no {unit_name}, and so each count as a unit: {unnamed:,}."
        )
    related = list[Slope]()
    if outcome is not None:
        outcomes = tally.study_units.outcomes()
        if without := sum(map(math.isnan, outcomes)):
            notes.append(f"Left out of the slopes, as they have no {outcome}: {without:,} {units}.")
        related += slopes(designs, outcomes, notes)
    pairs = list(co_occurrences(tally, designs, notes))
    successions, sequence_note = sequences(tally, designs, drafts)
    return Counts(
        basis=max(bases, key=("labels", "audit", "checked rows").index),
        by=tally.grouping.name,
        unit=unit_name,
        outcome=outcome,
        comparisons=comparisons,
        dimensions=[
            CountedDimension(dimension.name, dimension.takes, design.basis, *design.rows_counted())
            for dimension, design in designs.items()
        ],
        shares=shares,
        differences=differences,
        slopes=related,
        co_occurrences=pairs,
        sequences=successions,
        notes=notes,
        sequence_note=sequence_note,
        dialogues=len(tally.dialogue_ids),
        dialogues_counted=len(set[int]().union(*(d.dialogues_counted() for d in designs.values()))),
        units=len(counted_units),
        draws=list(tally.how_drawn.values()),
        tally=tally,
        by_unit=by_unit,
    )


def keeping_dropped(reading: ReadOptions) -> ReadOptions:
    """Return options under which a row whose act is recoded to nothing stays checked, uncounted."""
    return replace(
        reading, recode={old: new.strip() or NOT_COUNTED for old, new in reading.recode.items()}
    )


def _limits(interval: Interval | None, act: int) -> tuple[float | None, float | None]:
    if interval is None:
        return None, None
    return 100 * float(interval.low[act]), 100 * float(interval.high[act])


def _pairs(estimates: dict[Cell, Estimate]) -> Iterator[tuple[str | None, str, str]]:
    """Yield each role with each two of its groups."""
    for (group, role), (other_group, other_role) in combinations(estimates, 2):
        if role == other_role and group is not None and other_group is not None:
            yield role, group, other_group


def _comparisons(columns: dict[str | None, Columns], estimates: dict[Cell, Estimate]) -> int:
    """Count the differences, without those of unused codes. Two acts that add up are one."""
    total = 0
    for role, group, other_group in _pairs(estimates):
        sums = estimates[group, role].shares + estimates[other_group, role].shares
        used = [float(sums[n]) for n in columns[role].shown.values() if 0 < sums[n] < 2]
        layout = columns[role].layout
        is_mirrored = (
            layout.whole == layout.fitted and len(used) == 2 and math.isclose(sum(used), 2)
        )
        total += len(used) - is_mirrored
    return total


def _differences(
    dimension: str,
    design: Design,
    columns: dict[str | None, Columns],
    estimates: dict[Cell, Estimate],
    comparisons: int,
    units: str,
) -> Iterator[Difference]:
    audit_rows = design.progress.counted_rows
    for role, group, other_group in _pairs(estimates):
        first, second = estimates[group, role], estimates[other_group, role]
        these, others = (difference(first, second, for_others) for for_others in (False, True))
        adjusted = difference(first.adjusted(comparisons), second.adjusted(comparisons), True)
        growths = adjusted and growth_to_settle(first, second, adjusted, comparisons)
        for act, n in columns[role].shown.items():
            gap, more_rows = 100 * float(first.shares[n] - second.shares[n]), None
            higher = group if gap > 0 else other_group
            is_settled = _excludes_zero(adjusted, n)
            if is_settled:
                verdict = f"Significant: higher in '{higher}'."
            elif growths is None:
                verdict = f"Not tested, since a group has only one {units[:-1]}."
            elif design.draft_rows and min(first.sampled, second.sampled) == 1:
                verdict = (
                    "Not significant in the checked rows. Draw an audit to include the drafts."
                )
            elif design.draft_rows and audit_rows < _LEAST_TO_PLAN:
                verdict = (
                    "Not significant. The audit is too small to estimate how much more data is "
                    "needed."
                )
            elif growths[n] < math.inf and min(first.sampled, second.sampled) < 1:
                more_rows = _rounded_up(max(growths[n] - 1, 0.1) * audit_rows)
                verdict = (
                    f"Not significant. A difference of this size needs about {more_rows:,} more "
                    "audit rows."
                )
            else:
                verdict = (
                    f"Not significant. A difference of this size needs more {units}, not more "
                    "audit rows."
                )
            if not is_settled and _excludes_zero(these, n):
                verdict += f" In these dialogues it is higher in '{higher}'."
            yield Difference(
                role,
                act,
                group,
                other_group,
                gap,
                *_limits(these, n),  # type: ignore[arg-type]
                *_limits(others, n),
                *_limits(adjusted, n),
                is_settled=is_settled,
                more_rows=more_rows,
                verdict=verdict,
                dimension=dimension,
            )


def _excludes_zero(interval: Interval | None, act: int) -> bool:
    return interval is not None and not interval.low[act] - 1e-9 <= 0 <= interval.high[act] + 1e-9


def _rounded_up(rows: float) -> int:
    """Round up to two significant digits, and at least to tens."""
    step = 10 ** max(len(str(int(rows))) - 2, 1)
    return int(math.ceil(rows / step) * step)
