"""Decides an assistant's next move. It searches first, and offers a policy only true moves.

No training can therefore make the assistant contradict its table.
"""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from turnlab.assistant.database import Row, Search, as_row
from turnlab.assistant.domain import Domain
from turnlab.assistant.replies import MOST_LISTED, Move
from turnlab.dialogue import DONT_CARE
from turnlab.formats.tables.plain_table import MOST_ROWS
from turnlab.text.tokens import value_key

log = logging.getLogger(__name__)

_FEW_MATCHES = 3
_MOST_QUESTIONS = 2
_SURE, _WORTH_CONFIRMING = 0.6, 0.25
_SLOTS_IN_AN_OFFER = 2
_ROWS_READ = 500
"""So many matches are searched for the next offer, and for the values to choose from."""
Policy = Callable[[Sequence[str], Sequence[Move]], Move]
"""Takes the features of a situation and its true moves, the rules' choice first, and picks one."""


@dataclass(frozen=True)
class Understanding:
    """What the assistant has made of the call, after a user's turn."""

    state: Mapping[str, str]
    acts: Collection[str] = ()
    """The turn's concepts that have no value, such as `bye` and `request-phone`."""
    probabilities: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By slot and value. Without them, the state is certain."""
    mentioned: Collection[tuple[str, str]] = ()
    """The slots and values that the turn names, also those that it rejects."""
    is_empty: bool = False
    ordinal: int | None = None
    """The index of a row among those that were named, as 0 for "the first one"."""


class _BackEndFailed(Exception):
    """A builder's search function raised an error, or returned something other than rows."""


class DialogueManager:
    """The memory and the rules of one call."""

    matches: list[Row]
    """The rows that satisfy the state."""
    _state: dict[str, str]

    def __init__(
        self, domain: Domain, search: Search | None = None, policy: Policy | None = None
    ) -> None:
        """Without `search` it searches the domain's table, and without `policy` follows rules."""
        self._domain, self._back_end, self._policy = domain, search, policy
        self._name = domain.database.name
        self._forget()
        self.last = Move("greet")

    def respond(self, heard: Understanding) -> Move:
        """Return the next move, which is also kept as `last`."""
        if "restart" in heard.acts:
            self._forget()
            self.last = Move("restart")
            return self.last
        changed = {
            s for s in {*heard.state, *self._state} if heard.state.get(s) != self._state.get(s)
        }
        changed &= self._domain.slots.keys()
        try:
            moves = list(self._true_moves(heard, changed))
        except _BackEndFailed:
            self.matches, moves = [], [Move("unavailable")]
        else:
            self._state = dict(heard.state)
        move = moves[0]
        if self._policy and len(moves) > 1:
            features = situation(
                heard.state, changed, heard.acts, len(self.matches), self.last.label
            )
            move = self._policy(features, moves)
        self._remember(move)
        return move

    def take_as_offered(self, name: str) -> None:
        """Note that another system has offered this row, as in a logged call."""
        if rows := self._domain.database.search({self._name: name}):
            self._remember(Move("offer", values=rows[0]))

    def _forget(self) -> None:
        self.matches, self._state = [], {}
        self._offer: Row | None = None
        self._offered: list[Row] = []
        """The rows that were offered since the state last changed."""
        self._asked = Counter[str]()
        self._confirmed: set[tuple[str, str]] = set()
        self._set_aside: set[tuple[str, str]] = set()
        """Values of the state that no longer limit the search."""
        self._rejected: set[tuple[str, str]] = set()
        self._requested: list[str] = []
        """The details that were asked for and not yet given."""

    def _remember(self, move: Move) -> None:
        self.last, latest = move, move.then or move
        if move.kind in ("offer", "inform", "missing"):
            self._offer, self._requested = dict(move.values), []
            self._offered += [self._offer] * (self._offer not in self._offered)
        elif move.kind == "no_match":
            self._offer, self._requested = None, []
        if latest.kind == "ask":
            self._asked[latest.slots[0]] += 1
        elif latest.kind == "confirm":
            self._confirmed.update(latest.values.items())

    def _true_moves(self, heard: Understanding, changed: set[str]) -> Iterator[Move]:
        """Yield the moves that are true and make sense now, the rules' choice first."""
        acts = set(heard.acts)
        asked_for = [
            slot for slot in self._domain.slots if {f"request-{slot}", f"confirm-{slot}"} & acts
        ]
        has_chosen = not changed and self._choose(heard.ordinal)
        if has_chosen:
            acts -= {"reqalts", "reqall", "negate"}
        elif self._offer and not (changed or acts & {"deny", "reqalts"}):
            # "Has it got lights?" names a value without asking for a new search.
            named = (s for s, value in heard.mentioned if heard.state.get(s) != value)
            asked_for = asked_for or [s for s in dict.fromkeys(named) if s != self._name]
        is_idle = not (changed or has_chosen or asked_for or acts & {"reqalts", "reqall", "deny"})
        declines_more = "negate" in acts and (self.last.then or self.last).kind in (
            "anything_else",
            "welcome",
        )
        if is_idle and ("bye" in acts or declines_more):
            yield Move("bye")
            return
        if is_idle and "repeat" in acts and self.last.kind != "unavailable":
            yield self.last
            return
        self._requested = asked_for or self._requested
        wants_other = "reqalts" in acts or ("negate" in acts and self.last.kind == "offer")
        if "deny" in acts:
            self._rejected |= {pair for pair in heard.mentioned if pair not in heard.state.items()}
        self._set_aside &= set(heard.state.items()) - set(heard.mentioned)
        self._offered = [] if changed else self._offered
        wanted = self._wanted(heard.state, changed, wants_other)
        self.matches = self._search(wanted)
        if self._offer and (self._offer not in self.matches or "deny" in acts):
            self._offer = None
        is_idle &= self.last.kind != "unavailable"

        if doubt := self._doubt(heard):
            yield doubt
        if is_idle and not (doubt or heard.mentioned or acts & {"affirm", "negate"}):
            yield self._without_news(heard, wanted)
        elif not self.matches:
            yield self._no_match(wanted, changed)
        elif "reqall" in acts and not asked_for:
            yield Move("list", options=self._options(self._name, self.matches))
        elif not self._offer and (open_slots := self._open(asked_for, heard.state)):
            yield self._ask(open_slots[0])  # "Which days do you have?"
        elif self._requested and (self._offer or wanted) and not wants_other:
            yield self._details(wanted)
        elif self._offer and not (changed or has_chosen or wants_other or heard.mentioned):
            yield Move("anything_else")
        else:
            yield from self._questions_and_offer(heard.state, wanted, wants_other and not changed)

    def _choose(self, ordinal: int | None) -> bool:
        """Put a row that was listed or offered before on offer, if there is one at this index."""
        rows = self._offered
        if self.last.kind == "list":
            by_name = {row[self._name]: row for row in reversed(self.matches)}
            rows = [by_name[name] for name in self.last.options[:MOST_LISTED] if name in by_name]
        if ordinal is None or not -len(rows) <= ordinal < len(rows):
            return False
        self._offer = rows[ordinal]
        return True

    def _wanted(
        self, state: Mapping[str, str], changed: set[str], wants_other: bool
    ) -> dict[str, str]:
        """Return what to search by. A name counts alone, until the caller wants something else."""
        if self._name in state and self._name not in changed and (changed or wants_other):
            self._set_aside.add((self._name, state[self._name]))
        wanted = {
            name: slot.column.spelled(value) or value
            for name, slot in self._domain.slots.items()
            if (value := state.get(name, DONT_CARE)) != DONT_CARE
            and (name, value) not in self._set_aside
        }
        if self._name in wanted and not self._search(wanted):
            return {self._name: wanted[self._name]}
        return wanted

    def _search(self, wanted: dict[str, str]) -> list[Row]:
        if self._back_end is None:
            return self._domain.database.search(wanted)
        try:
            found = list(map(as_row, islice(self._back_end(dict(wanted)), MOST_ROWS)))
            rows = [{self._domain.slot_named(c) or c: v for c, v in r.items()} for r in found]
            if any(self._name not in row for row in rows):
                raise LookupError(f"a row has no '{self._name}'")
        except Exception as error:
            log.error("The back end failed, with %s: %s", type(error).__name__, error)
            raise _BackEndFailed from error
        return rows

    def _dislikes(self, row: Row) -> bool:
        satisfies = self._domain.database.satisfies
        return any(s in row and satisfies(row[s], s, value) for s, value in self._rejected)

    def _doubt(self, heard: Understanding) -> Move | None:
        """Return the question on a value that is neither likely enough nor unlikely enough."""
        for slot, values in heard.probabilities.items():
            if slot not in self._domain.slots or values.get(heard.state.get(slot, ""), 0) >= _SURE:
                continue
            for value, probability in values.items():
                is_new = value != DONT_CARE and (slot, value) not in self._confirmed
                if is_new and probability >= _WORTH_CONFIRMING:
                    return Move("confirm", (slot,), {slot: value})
        return None

    def _without_news(self, heard: Understanding, wanted: dict[str, str]) -> Move:
        """Answer a turn that changes nothing, and take the call up where it stood."""
        pending = self.last if self.last.kind == "no_match" else self.last.then or self.last
        if self._offer:
            pending = Move("anything_else")
        elif not self.matches:
            pending = self._no_match(wanted, set())
        elif pending.kind not in ("ask", "no_match"):
            pending = Move("prompt")
        elif (
            pending.kind == "ask"
            and self._asked[pending.slots[0]] > 1
            and wanted
            and not heard.is_empty
        ):
            pending = self._next_offer(wanted)  # The caller may have no answer.
        if "thankyou" in heard.acts and self._offer:
            return Move("welcome")
        if {"hello", "help", "ack", "thankyou"}.intersection(heard.acts) or pending.kind == "offer":
            return pending
        if "request-other" in heard.acts and self._offer:
            return Move("no_detail", then=pending)
        is_off_topic = {"other", "request-other"}.intersection(heard.acts)
        return Move("off_topic" if is_off_topic else "unheard", then=pending)

    def _no_match(self, wanted: dict[str, str], changed: set[str]) -> Move:
        """Name the fewest values that no row has together, and what could replace one of them."""
        denied = dict(wanted)
        for slot in sorted(wanted, key=lambda slot: slot in changed):
            rest = {name: value for name, value in denied.items() if name != slot}
            denied = rest if rest and not self._search(rest) else denied
        instead = None
        for slot in sorted(denied, key=lambda slot: slot in changed):
            rows = self._search({name: value for name, value in wanted.items() if name != slot})
            if options := self._options(slot, rows):
                instead = Move("instead", (slot,), options=options)
                break
        if len(denied) == 1:  # No row has this value, so it mustn't block the rest of the call.
            [(slot, value)] = denied.items()
            self._set_aside.add((slot, value))
        return Move("no_match", tuple(denied), denied, then=instead)

    def _open(self, slots: Sequence[str], state: Mapping[str, str]) -> list[str]:
        askable = (slot for slot in slots if self._domain.slots[slot].is_askable)
        return [s for s in askable if s not in state and len(self._options(s, self.matches)) > 1]

    def _ask(self, slot: str) -> Move:
        self._requested = [other for other in self._requested if other != slot]
        return Move("ask", (slot,), options=self._options(slot, self.matches))

    def _questions_and_offer(
        self, state: Mapping[str, str], wanted: dict[str, str], is_exhaustive: bool
    ) -> Iterator[Move]:
        unasked = [slot for slot in self._domain.slots if not self._asked[slot]]
        questions = [] if self._offered else list(map(self._ask, self._open(unasked, state)))
        needs_more = len(self.matches) > _FEW_MATCHES and len(self._asked) < _MOST_QUESTIONS
        if questions and not self._offer and (needs_more or not state):
            yield questions.pop(0)
        if is_exhaustive and all(row in self._offered for row in self.matches):
            yield Move("no_other", tuple(wanted), wanted)
        else:
            yield self._next_offer(wanted, keeps_offer=not is_exhaustive)
            yield from questions

    def _next_offer(self, wanted: dict[str, str], keeps_offer: bool = False) -> Move:
        fresh = list(islice((row for row in self.matches if row not in self._offered), _ROWS_READ))
        row = (keeps_offer and self._offer) or min(fresh or self.matches, key=self._dislikes)
        usual = (name for name, slot in self._domain.slots.items() if slot.is_askable)
        # Where the row may lack a value that the caller asked for, the offer says what it has.
        slots = [slot for slot in [*wanted, *dict(self._set_aside)] if slot != self._name]
        slots += [slot for slot in usual if slot not in slots][
            : max(_SLOTS_IN_AN_OFFER - len(slots), 0)
        ]
        stated = (slot for slot in self._domain.slots if slot in slots and slot in row)
        return Move("offer", tuple(stated), row)

    def _details(self, wanted: dict[str, str]) -> Move:
        row = self._offer or self._next_offer(wanted).values
        lacking = tuple(slot for slot in self._requested if slot not in row)
        missing = Move("missing", lacking, row) if lacking else None
        # A row that hasn't been offered is introduced by what the caller wanted of it.
        told = [*([] if self._offer else wanted), *self._requested]
        given = tuple(slot for slot in dict.fromkeys(told) if slot in row)
        if missing and not set(given) - {self._name}:
            return missing
        return Move("inform", given, row, then=missing)

    def _options(self, slot: str, rows: Sequence[Row]) -> list[str]:
        """List the values that these rows have, the commonest first."""
        cells = [row[slot] for row in rows[:_ROWS_READ] if slot in row]
        column = self._domain.slots[slot].column
        values = Counter(part for cell in cells for part in column.parts(cell))
        rejected = {value_key(value) for name, value in self._rejected if name == slot}
        return [value for value, _ in values.most_common() if value_key(value) not in rejected]


def situation(
    state: Mapping[str, str],
    changed: Collection[str],
    acts: Collection[str],
    matches: int,
    last: str,
) -> list[str]:
    """Return the features by which a learned policy chooses. `last` is the last move's label."""
    count = next(f"at most {n} matches" for n in (0, 1, 3, 10, 30, float("inf")) if matches <= n)
    given = [f"has {slot}" for slot in state] + [f"changed {slot}" for slot in sorted(changed)]
    said = [f"said {act}" for act in sorted(acts)]
    return [
        count,
        f"{len(state)} slots",
        f"{len(state)} slots, {count}",
        f"after {last}",
        *given,
        *said,
    ]
