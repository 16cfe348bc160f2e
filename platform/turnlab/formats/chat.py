"""Chat logs: `messages`, each with a `role` and its `content`."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from turnlab.dialogue import Dialogue
from turnlab.formats.reading import ReadOptions, Source
from turnlab.formats.rows import Row, build_turns, fold
from turnlab.formats.tool_use import ToolCall, ToolResult, with_tool_supervision

_ROLES = {
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "model", "bot", "ai", "agent"), "system"),
}
_INSTRUCTIONS = ("system", "developer")
_UNSPOKEN = (*_INSTRUCTIONS, "tool", "function")


class _Part(BaseModel):
    """A part of a message. Anthropic's API has tool calls and their results as parts."""

    type: str = "text"
    text: str = ""
    name: str = ""
    input: Any = None
    content: Any = None


class _Message(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    role: str
    content: str | list[_Part] | None = None
    tool_calls: Any = None
    function_call: Any = None

    @property
    def parts(self) -> list[_Part]:
        return self.content if isinstance(self.content, list) else []

    @property
    def tool_events(self) -> Iterator[ToolCall | ToolResult]:
        """Yield the calls that the message makes, and the results that it holds."""
        if fold(self.role) in ("tool", "function"):
            yield ToolResult(self.text)
        listed = self.tool_calls if isinstance(self.tool_calls, list) else []
        for call in (call for call in [*listed, self.function_call] if isinstance(call, dict)):
            function = call["function"] if isinstance(call.get("function"), dict) else call
            arguments = function.get("arguments", function.get("args"))
            yield ToolCall(str(function.get("name")), arguments)
        for part in self.parts:
            if part.type == "tool_use":
                yield ToolCall(part.name, part.input)
            elif part.type == "tool_result":
                texts = part.content if isinstance(part.content, list) else []
                inner = "".join(str(p.get("text", "")) for p in texts if isinstance(p, dict))
                yield ToolResult(inner or part.content)

    @property
    def text(self) -> str:
        parts = self.content or ""
        return parts if isinstance(parts, str) else "\n".join(p.text for p in parts if p.text)

    @model_validator(mode="after")
    def _require_content(self) -> Self:
        if self.model_fields_set == {"role"}:
            raise ValueError("a message has its 'content'")
        return self


class _Chat(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    id: str | None = None
    conversation_id: str | None = None
    messages: list[_Message]


def is_chat(record: dict[str, Any]) -> bool:
    """Tell whether a JSON object is a chat. Messages with acts or names are a table's rows."""
    if not isinstance(messages := record.get("messages"), list):
        return False
    return all(
        isinstance(message, dict)
        and "role" in message
        and message.keys() & {"content", "tool_calls"}
        and not message.keys() & {"speaker", "act", "intent", "dialogue_act"}
        for message in messages[:1]
    )


def parse(record: object, name: str, options: ReadOptions) -> Dialogue:
    """Return a chat's dialogue. The role `system` usually holds instructions, which nobody said."""
    chat = _Chat.model_validate(record)
    messages = [(fold(m.role), m.text) for m in chat.messages if m.text.strip()]
    roles = [role for role, _ in messages]
    is_answered = "user" in roles and "system" in roles[roles.index("user") :]
    if is_answered and {*roles} <= {"user", "system"}:
        rows = [Row(role, text, role=role) for role, text in messages]
        instructions = ""
    else:
        spoken = ((role, text) for role, text in messages if role not in _UNSPOKEN)
        rows = [Row(role, text, role=_ROLES.get(role, role)) for role, text in spoken]
        instructions = "\n".join(text for role, text in messages if role in _INSTRUCTIONS)
    fields = (chat.model_extra or {}) | ({"instructions": instructions} if instructions else {})
    turns = build_turns(rows, options.given_segments)
    if any(events := [list(message.tool_events) for message in chat.messages]):
        turns = with_tool_supervision(turns, _events_by_turn(chat.messages, events))
    return Dialogue.model_validate(
        fields | {"id": chat.id or chat.conversation_id or name, "turns": turns}
    )


def note_unread(record: Any, place: str, source: Source) -> None:
    """Note the parts of a chat's messages that are neither text nor a readable use of a tool."""
    for message in _Chat.model_validate(record).messages:
        if any(
            not part.text and not part.type.startswith(("text", "tool_")) for part in message.parts
        ):
            source.leave_out("images and other parts without text", place)
        for event in message.tool_events:
            if event.values is None:
                source.leave_out("tool calls and results that aren't JSON", place)


def _events_by_turn(
    messages: list[_Message], events: list[list[ToolCall | ToolResult]]
) -> dict[int, list[ToolCall | ToolResult]]:
    """Group the uses of tools by the position of the user's turn that came last before them."""
    grouped: dict[int, list[ToolCall | ToolResult]] = {}
    position, last_user, speaker = -1, -1, None
    for message, own in zip(messages, events, strict=True):
        if message.text.strip() and (role := fold(message.role)) not in _UNSPOKEN:
            position, speaker = position + (role != speaker), role
            last_user = position if _ROLES.get(role) == "user" else last_user
        if own:
            grouped.setdefault(last_user, []).extend(own)
    return grouped
