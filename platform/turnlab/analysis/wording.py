"""What the terminal and the page both say about counts and agreement."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from turnlab.labels import ACT

if TYPE_CHECKING:
    from turnlab.analysis.counting import CountedDimension, Counts, Share

RESIDUALS = (
    "By chance, about one adjusted residual in twenty lies beyond ±2. A pair that is expected "
    "fewer than five times gets no residual."
)
PARENTS = "A segment counts once for a parent code if it has any of the codes below it."
TOGETHER = "The expected count assumes that the two codes are independent."


def units_noun(unit: str | None) -> str:
    """Return what the independent units are called, given the column that names them."""
    return "units" if unit else "dialogues"


def new_units(counts: "Counts") -> str:
    """Return the heading of the interval that generalises."""
    return f"95% CI, new {units_noun(counts.unit)}"


def on_intervals(counts: "Counts", basis: str) -> str:
    """Explain the intervals of shares that have this basis."""
    units = units_noun(counts.unit)
    new = (
        f"The 95% confidence interval (CI) for new {units} generalises to further {units} from the "
        f"same source. It allows for the differences between {units}."
    )
    return {
        "audit": f"{new} The CI for these dialogues estimates the share that checking every row "
        "would give.",
        "labels": f"The shares are exact for these dialogues. {new}",
    }.get(basis, "These figures cover only the checked rows, and say nothing about the drafts.")


def on_settling(counts: "Counts") -> str:
    """Explain when a difference is settled."""
    said = f"A difference is significant if its CI for new {units_noun(counts.unit)} excludes 0"
    if counts.comparisons == 1:
        return (
            f"{said}. Of twenty differences that are only chance, about one will look significant."
        )
    return (
        f"{said} once it is adjusted for all {counts.comparisons:,} comparisons (Bonferroni). So "
        "if the groups don't really differ, at most about one study in twenty finds a significant "
        "difference."
    )


def on_slopes(counts: "Counts") -> str:
    """Explain the slopes."""
    units = units_noun(counts.unit) + " of all groups" * bool(counts.by)
    said = (
        f"A slope is the change in {counts.outcome} for one more percentage point of that "
        f"{noun(counts)}, across the {units}. "
        f"Each is fitted by itself, and its CI isn't adjusted for the number of {noun(counts)}s."
    )
    has_audit = any(dimension.basis == "audit" for dimension in counts.dimensions)
    return said + " The audit corrects it for the drafts' errors." * has_audit


def notes_by_dimension(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Join the dimensions' notes. Each is given once, with its dimensions unless all have it."""
    names: dict[str, list[str]] = {}
    for number in range(max(map(len, notes.values()), default=0)):
        for name in (name for name in notes if number < len(notes[name])):
            names.setdefault(notes[name][number], []).append(name)
    return [
        note if len(found) == len(notes) else f"[{', '.join(found)}] {note}"
        for note, found in names.items()
    ]


def noun(counts: "Counts") -> str:
    """Return `act` for a scheme with one act, and `code` for any other."""
    return "act" if [(d.name, d.takes) for d in counts.dimensions] == [(ACT, "one")] else "code"


def shares_title(dimension: "CountedDimension", role: str | None) -> str:
    """Return the title of one role's shares in one dimension."""
    rows = "checked rows" if dimension.basis == "checked rows" else "segments"
    what = "Acts" if dimension.takes == "one" else "Codes"
    what = what if dimension.name == ACT else f"{dimension.name}: codes"
    title = f"{what} of the {role}, in % of their {rows}" if role else f"{what}, in % of the {rows}"
    ending = {"optional": " (a segment may have none)", "several": " (a segment may have several)"}
    return title + ending.get(dimension.takes, "")


def in_tree_order(shares: Sequence["Share"]) -> list[tuple[int, "Share"]]:
    """Sort one dimension's shares by name, with each code below its parent. Each has its depth."""
    parents = {share.act: share.parent for share in shares}

    def path(share: "Share") -> list[str]:
        names = [share.act]
        while (parent := parents.get(names[0])) and parent not in names:
            names.insert(0, parent)
        return names

    return [(len(path(share)) - 1, share) for share in sorted(shares, key=path)]


def code_name(counts: "Counts", dimension: str, code: str) -> str:
    """Return a code with its dimension, as in `price (topic)`, if there are several."""
    return f"{code} ({dimension})" if len(counts.dimensions) > 1 else code


def interval(low: float | None, high: float | None, form: str = ".1f") -> str:
    """Return an interval as in `3.1 to 4.5`, or "" if there is none."""
    return "" if low is None or high is None else f"{low:{form}} to {high:{form}}"


def said_by(role: str | None, act: str) -> str:
    """Return an act with its role, as in `client: change`."""
    return f"{role}: {act}" if role else act
