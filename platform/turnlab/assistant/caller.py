"""A simulated caller, who pursues a goal by an agenda and knows only what the system has said."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from turnlab.assistant import quantities
from turnlab.assistant.database import Row, is_yes
from turnlab.assistant.domain import Domain, Slot
from turnlab.assistant.voices import Intent
from turnlab.dialogue import DONT_CARE, Concept

MOST_TURNS = 20
"""A caller gives up after so many turns."""


@dataclass(frozen=True)
class Goal:
    """What a caller wants, by column."""

    constraints: dict[str, str]
    requests: list[str]
    """The details to find out about a row that satisfies the constraints."""
    first: dict[str, str] = field(default_factory=dict)
    """What the caller asks for at first, before changing their mind."""

    @classmethod
    def draw(cls, domain: Domain, random: Random) -> "Goal":
        """Make up a goal that a row satisfies, in a quarter of the cases after a change of mind."""
        row, name = random.choice(domain.database.rows), domain.database.name
        slots = [slot for slot in domain.searchable if slot.name in row and slot.name != name]
        if not slots or random.random() < 0.08:
            constraints, first = {name: row[name]}, {}
        else:
            weights = [_weight(slot, row) for slot in slots]
            chosen = random.choices(slots, weights, k=random.choice((1, 2, 2, 3, 3)))
            constraints = {slot.name: _wish(domain, slot, row, random) for slot in chosen}
            other = random.choice(list(chosen[0].column.rows_by_value))
            first = {chosen[0].name: other} if random.random() < 0.25 else {}
            first = {slot: value for slot, value in first.items() if value != constraints[slot]}
        details = [slot for slot in domain.slots if slot != name and slot not in constraints]
        return cls(
            constraints, random.sample(details, min(random.randint(1, 3), len(details))), first
        )


class Caller:
    """Gives its constraints, corrects what is wrong, asks for its details and says goodbye."""

    def __init__(self, goal: Goal, domain: Domain, random: Random) -> None:
        self.goal, self._database, self._random = goal, domain.database, random
        self.wants = goal.constraints | goal.first
        self.offer: str | None = None
        """The name of the row on offer."""
        self.told: dict[str, str | None] = {}
        """What the system has said of that row. None stands for a detail that it doesn't have."""
        self.denied: dict[str, str] | None = None
        """The values that no row has, if the system said so of the final goal."""
        self._last, self._unsaid = Intent([Concept(name="hello")]), set(self.wants)

    def answer(self, reply: Sequence[Concept]) -> Intent:
        """Return what the caller means to say next, given the concepts of the system's reply."""
        heard, names = Intent(reply), {concept.name for concept in reply}
        if (name := heard.of("offer").get("name")) and name != self.offer:
            self.offer, self.told = name, {self._database.name: name}
        columns = self._database.columns
        if name or heard.of("missing"):
            self.told |= {s: v for s, v in heard.of("inform").items() if s in columns}
            self.told |= dict.fromkeys(heard.of("missing"))
        if confirmed := {s: v for s, v in heard.of("expl-conf").items() if s in columns}:
            intent = self._yes_or_no(confirmed)
        elif asked := [slot for slot in heard.of("request") if slot in columns]:
            intent = self._inform(asked[:1], asked[0])
        elif heard.of("canthelp") and "canthelp.exception-name" not in names:
            intent = self._after_denial(
                {s: v for s, v in heard.of("canthelp").items() if s in columns}
            )
        elif names == {"repeat"}:
            intent = self._last
        else:
            intent = self._go_on()
        self._last = intent
        return intent

    def _fits(self, slot: str, value: str) -> bool:
        wanted = self.wants.get(slot, DONT_CARE)
        return wanted == DONT_CARE or self._database.satisfies(value, slot, wanted)

    def _is_wish(self, slot: str, value: str) -> bool:
        column, wanted = self._database.columns[slot], self.wants.get(slot, DONT_CARE)
        return value.lower() == wanted.lower() or column.values_for(value) == (
            column.values_for(wanted) or None
        )

    def _inform(self, slots: Sequence[str], asked: str | None = None) -> Intent:
        self._unsaid -= set(slots)
        return Intent(
            [_concept("inform", slot, self.wants.get(slot, DONT_CARE)) for slot in slots], asked
        )

    def _yes_or_no(self, values: Mapping[str, str]) -> Intent:
        if not (
            wrong := [slot for slot, value in values.items() if not self._is_wish(slot, value)]
        ):
            return Intent([Concept(name="affirm")])
        corrects = wrong[0] in self.wants and self._random.random() < 0.5
        return Intent([Concept(name="negate"), *self._inform(wrong[:1] * corrects).concepts])

    def _after_denial(self, values: dict[str, str]) -> Intent:
        self.offer, self.told = None, {}
        if wrong := [slot for slot, value in values.items() if not self._is_wish(slot, value)]:
            return self._inform(wrong[:1])
        if self.wants != self.goal.constraints:
            return self._change_mind()
        self.denied = values
        return Intent([Concept(name="bye")])

    def _change_mind(self) -> Intent:
        slot = next(
            slot for slot, value in self.wants.items() if value != self.goal.constraints[slot]
        )
        old, self.wants[slot] = self.wants[slot], self.goal.constraints[slot]
        return Intent([Concept(name="reqalts"), *self._inform([slot]).concepts], replaces=old)

    def _go_on(self) -> Intent:
        wanted = [slot for slot, value in self.wants.items() if value != DONT_CARE]
        unmet = [s for s in wanted if not ((told := self.told.get(s)) and self._fits(s, told))]
        if self.offer is None or unmet:
            # A caller begins with a part of the goal, and later repeats what isn't met yet.
            slots = [s for s in unmet if s in self._unsaid] or unmet or list(self.wants)
            return self._inform(self._random.sample(slots, self._random.randint(1, len(slots))))
        if self.wants != self.goal.constraints:
            return self._change_mind()
        if open_requests := [slot for slot in self.goal.requests if slot not in self.told]:
            count = 2 if self._random.random() < 0.2 else 1
            return Intent([Concept(name=f"request-{slot}") for slot in open_requests[:count]])
        return Intent([Concept(name="bye")])


def _concept(act: str, slot: str, value: str) -> Concept:
    return Concept(name=f"{act}-{slot}", value=value)


def _weight(slot: Slot, row: Row) -> float:
    """Say how likely a wish is. Callers ask for what few rows have more than for its absence."""
    if slot.column.type == "yes or no":
        return 3 if is_yes(row[slot.name]) else 0.5
    return 3 if slot.is_askable else 1


def _wish(domain: Domain, slot: Slot, row: Row, random: Random) -> str:
    """Return a value of the state that the row satisfies: its own or, for a quantity, a range."""
    value, amounts = random.choice(slot.column.parts(row[slot.name])), slot.column.amounts
    if slot.column.type == "yes or no":
        return slot.answers[not is_yes(value)]
    if value not in amounts or random.random() < (0.7 if slot.is_askable else 0.3):
        return value
    is_clock, other = slot.column.type == "time", random.choice(list(amounts.values()))
    figure = f"{other // 60:02.0f}:{other % 60:02.0f}" if is_clock else f"{other:.10g}"
    words = ("under", "over") if is_clock else ("under", "over", "at most", "at least")
    ranges = [quantities.compared(word, [figure], is_clock) for word in words]
    ranges += [named for named in domain.other_words(slot) if named not in amounts]
    return random.choice([r for r in ranges if value in slot.column.values_for(r)] or [value])
