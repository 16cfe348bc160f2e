"""Matches an audit's frozen drafts with codes that have been respelled or renamed since."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection

from turnlab.analysis.audit import Unit
from turnlab.formats.acts import act_key

_LEAST_SHARE = 0.9
"""A code counts as renamed if this share of its remaining drafts has one new name."""


class Spellings:
    """Compares the drafts as they were at the draw with the labels that their rows have now."""

    def __init__(self) -> None:
        self._drafted = set[str]()
        self._uses = Counter[str]()
        self._successions = Counter[tuple[str, str]]()

    def add(self, unit: Unit) -> None:
        """Record a turn's labels as they were at the draw, and as they are now."""
        if not (unit.record and (said := unit.record.said)):
            return
        self._drafted.update(said)
        labels = [s.act for turn in unit.turns for s in turn.segments or [] if s.act]
        now = dict.fromkeys(labels, 0)
        for label in labels:
            now[label] += 1
            self._uses[label] += 1
        # A person's labels have no say, as the sample must not choose how its drafts are read.
        is_untouched = all(t.is_draft("segments") and not t.is_partly_checked for t in unit.turns)
        if is_untouched and not unit.record.order and [*now.values()] == [*said.values()]:
            for pair in zip(said, now, strict=True):
                self._successions[pair] += 1

    def new_names(
        self, in_use: Collection[str], codes_in: Callable[[str], Collection[str]]
    ) -> dict[str, str]:
        """Return the name to count under, for each code of a dimension that has another now.

        `codes_in` gives a label's codes in that dimension.
        """
        if not (drafted := {code for label in self._drafted for code in codes_in(label)}):
            return {}
        if not (changed := drafted.symmetric_difference(in_use)):
            return {}
        uses, successors = Counter[str](), defaultdict[str, Counter[str]](Counter)
        for label, times in self._uses.items():
            uses.update(dict.fromkeys(codes_in(label), times))
        for (old, new), times in self._successions.items():
            then, now = set(codes_in(old)), set(codes_in(new))
            if len(gone := then - now) == 1 == len(came := now - then):
                successors[gone.pop()][came.pop()] += times

        usual: dict[str, str] = {}
        for code in sorted(in_use, key=lambda code: (code not in drafted, -uses[code], code)):
            usual.setdefault(act_key(code), code)
        names = {}
        # Spellings that are both drafted and in use are different codes, such as `Q` and `q`.
        for code in changed:
            name = code
            if act_key(code) not in usual and successors[code]:
                [(successor, times)] = successors[code].most_common(1)
                name = successor if times >= _LEAST_SHARE * successors[code].total() else code
            names[code] = usual.get(act_key(name), name)
        return {old: new for old, new in names.items() if old != new}
