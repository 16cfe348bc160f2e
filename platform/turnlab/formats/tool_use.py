"""Derives states and templates from a chat's tool calls and their results."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json

from turnlab.dialogue import Concept, Turn
from turnlab.formats.templates import template
from turnlab.text.tokens import value_key

_MOST_VALUES, _LONGEST_VALUE = 2000, 200


class ToolCall(NamedTuple):
    """An assistant's call of a tool. Its arguments are what the user has asked for."""

    name: str
    arguments: Any

    @property
    def values(self) -> list[tuple[str, str]] | None:
        """The arguments' names and values, or None if they aren't JSON."""
        return _named_values(self.arguments)


class ToolResult(NamedTuple):
    """What a tool returned."""

    content: Any

    @property
    def values(self) -> list[tuple[str, str]] | None:
        """The keys and values at any depth of the result, or None if it isn't JSON."""
        return _named_values(self.content)

    @property
    def is_empty(self) -> bool:
        """Whether it is an empty list of rows, perhaps within an object."""
        parsed = _parsed(self.content)
        inner = parsed.values() if isinstance(parsed, dict) else [parsed]
        return [value for value in inner if isinstance(value, list)] == [[]]


def with_tool_supervision(
    turns: Sequence[Turn], events: Mapping[int, Sequence[ToolCall | ToolResult]]
) -> list[Turn]:
    """Give the user's turns states, and the system's turns templates and concepts.

    `events` has the uses of tools by the position of the user's turn that they follow.
    """
    states, known, is_empty = _states(turns, events), dict[str, tuple[str, bool]](), False
    result = []
    for position, turn in enumerate(turns):
        if position in states:
            turn = turn.replace(state=states[position])
        elif turn.role == "system":
            turn = _with_template(turn, known, is_empty)
        result.append(turn)
        is_empty &= turn.role != "system"
        for event in events.get(position, ()):
            is_result = isinstance(event, ToolResult)
            is_empty = isinstance(event, ToolResult) and event.is_empty
            known |= {value.lower(): (name, is_result) for name, value in event.values or ()}
    return result


def _states(
    turns: Sequence[Turn], events: Mapping[int, Sequence[ToolCall | ToolResult]]
) -> dict[int, dict[str, str]]:
    """Return the state after each user's turn for which the calls show it.

    A turn before a call gets those of the call's values that have been said by then. If the call
    has a new value that was never said as it is spelled, it is unknown when that came up.
    """
    states, by_tool = dict[int, dict[str, str]](), dict[str, dict[str, str]]()
    state, waiting = dict[str, str](), list[int]()
    for position in (position for position, turn in enumerate(turns) if turn.role == "user"):
        waiting.append(position)
        calls = [event for event in events.get(position, ()) if isinstance(event, ToolCall)]
        if not (calls := [call for call in calls if call.values is not None]):
            continue
        by_tool |= {call.name: dict(call.values or ()) for call in calls}
        new = {slot: value for values in by_tool.values() for slot, value in values.items()}
        said_at = {
            slot: next((p for p in waiting if value_key(value) in value_key(turns[p].text)), None)
            for slot, value in new.items()
            if state.get(slot) != value
        }
        for earlier in waiting[:-1] if None not in said_at.values() else ():
            states[earlier] = state | {
                slot: new[slot] for slot, p in said_at.items() if (p or 0) <= earlier
            }
        states[position], state, waiting = new, new, []
    return states | {position: dict(state) for position in waiting if by_tool}


def _with_template(turn: Turn, known: Mapping[str, tuple[str, bool]], is_empty: bool) -> Turn:
    """Replace the values that tools were given or returned. `known` has each one's key."""
    present = sorted(filter(turn.text.lower().__contains__, known), key=len, reverse=True)
    pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, present))})(?!\w)"
    found = [m for m in re.finditer(pattern, turn.text, re.IGNORECASE) if m[0].lower() in known]
    if not found:
        return turn
    slots = [
        Concept(name=known[m[0].lower()][0], value=m[0], start=m.start(), end=m.end())
        for m in found
    ]
    are_results = all(known[match[0].lower()][1] for match in found)
    act = "canthelp" if is_empty else "inform" if are_results else None
    concepts = [slot.replace(name=f"{act}-{slot.name}") for slot in slots] if act else None
    return turn.replace(template=template(turn.text, slots), concepts=concepts)


def _parsed(content: Any) -> Any:
    try:
        return from_json(content) if isinstance(content, str) else content
    except ValueError:
        return None


def _named_values(content: Any) -> list[tuple[str, str]] | None:
    def below(name: str, value: Any) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict):
            yield from (pair for key, inner in value.items() for pair in below(key, inner))
        elif isinstance(value, list):
            yield from (pair for inner in value for pair in below(name, inner))
        elif name and value is not None and 0 < len(text := str(value).strip()) <= _LONGEST_VALUE:
            yield name, ("yes" if value else "no") if isinstance(value, bool) else text

    parsed = _parsed(content)
    return list(below("", parsed))[:_MOST_VALUES] if isinstance(parsed, dict | list) else None
