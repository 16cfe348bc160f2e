"""Chat logs: `messages`, each with a `role` and its `content`."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from turnlab.dialogue import Dialogue
from turnlab.formats.reading import ReadOptions
from turnlab.formats.rows import Row, build_turns, fold

_ROLES = {
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "model", "bot", "ai", "agent"), "system"),
}
_INSTRUCTIONS = ("system", "developer")
_UNSPOKEN = (*_INSTRUCTIONS, "tool", "function")


class _Part(BaseModel):
    text: str = ""


class _Message(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    role: str
    content: str | list[_Part] | None = None
    tool_calls: object = None
    function_call: object = None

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
    """Whether a JSON object is a chat. Messages with acts or names are a table's rows instead."""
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
    """The dialogue of a chat. Its `system` usually holds instructions, which nobody said."""
    chat = _Chat.model_validate(record)
    messages = [(fold(m.role), m.text) for m in chat.messages if m.text.strip()]
    roles = [role for role, _ in messages]
    if (
        "user" in roles
        and "system" in roles[roles.index("user") :]
        and {*roles} <= {"user", "system"}
    ):
        rows = [Row(role, text, role=role) for role, text in messages]
        instructions = ""
    else:
        spoken = ((role, text) for role, text in messages if role not in _UNSPOKEN)
        rows = [Row(role, text, role=_ROLES.get(role, role)) for role, text in spoken]
        instructions = "\n".join(text for role, text in messages if role in _INSTRUCTIONS)
    fields = (chat.model_extra or {}) | ({"instructions": instructions} if instructions else {})
    turns = build_turns(rows, options.given_segments)
    return Dialogue.model_validate(
        fields | {"id": chat.id or chat.conversation_id or name, "turns": turns}
    )
