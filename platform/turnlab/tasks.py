"""The three tasks, and which turns are their targets."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import cached_property

from turnlab.dialogue import Dialogue, Turn


class Task(StrEnum):
    ACTS = "acts"
    CONCEPTS = "concepts"
    RESPONSE = "response"

    @staticmethod
    def union(groups: Iterable[Iterable["Task"]]) -> tuple["Task", ...]:
        """The tasks that any group has, each once and in a fixed order."""
        wanted = {task for group in groups for task in group}
        return tuple(task for task in Task if task in wanted)

    @cached_property
    def field(self) -> str:
        """The field of a turn that holds this task's answer."""
        return "segments" if self is Task.ACTS else self.value

    @property
    def needs(self) -> str:
        """What to add to a corpus that lacks this task's labels."""
        return {
            Task.ACTS: "give turns 'segments' with acts, or a table an 'act' column",
            Task.CONCEPTS: "give user turns 'concepts', or run turn-embeddings --model.slu false",
            Task.RESPONSE: "give turns the 'role' user or system, or run without responses "
            "(crf, or --model.offsets '[]')",
        }[self]

    def is_asked(self, turn: Turn) -> bool:
        """Whether a model of this task answers the turn."""
        return self is Task.ACTS or turn.is_users

    def is_answered(self, turn: Turn) -> bool:
        """Whether the turn has an answer, be it a person's or a model's."""
        if self is Task.ACTS and turn.segments:
            return turn.segments[0].act is not None
        return getattr(turn, self.field) is not None

    def targets(self, dialogue: Dialogue) -> Iterator[int]:
        """The positions of the turns to learn from and to score on. Drafts are not among them."""
        turns = dialogue.turns
        for position, turn in enumerate(turns):
            if self is Task.RESPONSE:
                roles = [other.role for other in turns[position : position + 2]]
                if roles == ["user", "system"]:
                    yield position
            elif self.is_asked(turn) and self.is_answered(turn) and not turn.is_draft(self.field):
                yield position

    def is_labelled(self, dialogue: Dialogue) -> bool:
        """Whether any target of the dialogue has something to learn."""
        return any(
            self is not Task.ACTS or dialogue.turns[position].segments
            for position in self.targets(dialogue)
        )
