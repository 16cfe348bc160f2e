"""A live call with a model. `chat`, Python, the chat page and `/sessions` all go through it."""

import os
import secrets
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from turnlab.annotator import Annotator, Call, Conversational, UsesTable
from turnlab.assistant.database import Search
from turnlab.assistant.domain import Domain
from turnlab.assistant.replies import PLACEHOLDER
from turnlab.dialogue import DONT_CARE, Dialogue, Hypothesis, Turn
from turnlab.errors import UserError
from turnlab.formats import Output
from turnlab.inference.answering import answers
from turnlab.inference.chain import Chain
from turnlab.inference.devices import without_gradients
from turnlab.inference.views import input_view, with_drafts
from turnlab.tasks import Task, all_tasks

LONGEST_TEXT, MOST_HYPOTHESES = 10_000, 50
_CONTEXT_TURNS = 24
"""A model that isn't `Conversational` reads only this many of the latest turns."""
Fill = Callable[[str, Dialogue], str]
"""Fills a reply's placeholders, given the reply and the dialogue so far."""


class CallEnded(UserError):
    """Something was said after the goodbye."""


class Session:
    """One call. Each turn costs the same, however many came before it."""

    def __init__(
        self,
        model: Annotator,
        domain: Domain | None = None,
        search: Search | None = None,
        fill: Fill | None = None,
    ) -> None:
        """The placeholders of a reply are filled by `fill`, or else from the first matching row."""
        self._domain, self._search, self._fill = domain, search, fill
        self._members = [
            (m, m.start_call(search) if isinstance(m, Conversational) else None)
            for m in members_of(model)
        ]
        self._calls = [call for _, call in self._members if call]
        self._id, self._about = f"call-{secrets.token_hex(6)}", dict[str, Any]()
        self._recent = deque[Turn](maxlen=_CONTEXT_TURNS)
        self.turns: list[Turn] = []
        """Both sides' turns so far. The user's hold the model's answers, as drafts."""
        self.matches: Sequence[Mapping[str, str]] | None = None
        """The rows that satisfy the latest state, if there is a table."""
        self.ended = False
        opening = next((call.greeting for call in self._calls if call.greeting), None)
        self.greeting = opening.text if opening else None
        """What the system says first, if anything."""
        self._add(*filter(None, [opening]))

    @property
    def dialogue(self) -> Dialogue:
        """The call so far, with any answers that are about all of it."""
        return Dialogue.model_construct(None, id=self._id, turns=list(self.turns), **self._about)

    def say(
        self, text: str = "", asr: Sequence[Hypothesis | Mapping[str, Any]] | None = None
    ) -> Turn:
        """Return the user's turn with the model's answers, such as its `state` and `response`.

        `asr` is a recogniser's n-best list. Its first hypothesis stands in for a missing `text`.
        """
        if self.ended:
            raise CallEnded("the call has ended. Start a new session.")
        turn, prompt = (
            _user_turn(text, asr),
            next((t for t in [*self._recent][-1:] if not t.is_users), None),
        )
        reply, about = None, dict[str, Any]()
        for member, call in self._members:
            had_response = turn.response is not None
            context = [*filter(None, [prompt]), turn] if call else [*self._recent, turn]
            given = Dialogue.model_construct(None, id=self._id, turns=context, **about)
            answered = _answered(member, call, given)
            turn, about = answered.turns[-1], dict(answered.model_extra or {})
            if call and call.reply and not had_response:
                reply, self.matches, self.ended = call.reply, call.matches, call.has_ended
        self._about = about
        if turn.response is not None and (reply is None or self._fill):
            reply = self._completed(turn)
            turn = turn.replace(response=reply.text)
        self._add(turn, *filter(None, [reply]))
        return turn

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the call as a dialogue file. The model's answers in it are drafts."""
        if (file := Path(path).expanduser()).suffix.lower() != ".jsonl":
            raise UserError(f"{file}: a call is saved as a dialogue file, which ends in .jsonl")
        (output := Output.at(file, overwrite=overwrite)).check([])
        output.write([self.dialogue])

    def _add(self, *turns: Turn) -> None:
        self.turns += turns
        self._recent += turns

    def _completed(self, turn: Turn) -> Turn:
        """Make a system turn of a response that may have placeholders."""
        text = template = turn.response or ""
        if self._fill:
            text = self._fill(template, self.dialogue.replace(turns=[*self.turns, turn]))
            if not isinstance(text, str):
                raise UserError(f"the --fill function must return text, not {type(text).__name__}")
        elif (domain := self._domain) and Task.STATE.is_answered(turn):
            named = {domain.slot_named(s): v for s, v in turn.state.items() if v != DONT_CARE}
            self.matches = domain.database.search({slot: v for slot, v in named.items() if slot})
            cells = {"count": str(len(self.matches)), **(self.matches[0] if self.matches else {})}
            text = PLACEHOLDER.sub(
                lambda m: cells.get(domain.slot_named(m[1]) or m[1], m[0]), template
            )
        return Turn(speaker="system", role="system", text=text, template=template)


def members_of(model: Annotator) -> Iterator[Annotator]:
    """Yield the members of a chain in order, or any other model itself."""
    if isinstance(model, Chain):
        yield from (inner for member in model.members for inner in members_of(member))
    else:
        yield model


def domain_of(model: Annotator) -> Domain | None:
    """Return the table that a model, or any member of a chain, holds."""
    return next(
        (m.domain for m in members_of(model) if isinstance(m, UsesTable) and m.domain), None
    )


def _user_turn(text: str, asr: Sequence[Hypothesis | Mapping[str, Any]] | None) -> Turn:
    if not isinstance(text, str):
        raise UserError(f"a turn must be text, not {type(text).__name__}")
    heard = [Hypothesis.model_validate(hypothesis) for hypothesis in (asr or [])[:MOST_HYPOTHESES]]
    if max([len(text), *(len(hypothesis.text) for hypothesis in heard)]) > LONGEST_TEXT:
        raise UserError(f"a turn of a call has at most {LONGEST_TEXT:,} characters")
    return Turn(
        speaker="user",
        role="user",
        text=text or (heard[0].text if heard else ""),
        asr=heard or None,
    )


def _answered(member: Annotator, call: Call | None, given: Dialogue) -> Dialogue:
    """Add one member's answers to the last turn, which it sees as it would in `predict`."""
    view = input_view(given, keep_asr=True, tasks=member.tasks, reads=member.reads)
    if call is None:
        return with_drafts(given, next(answers(member, [view])), member.tasks)
    *prompts, turn = view.turns
    with without_gradients(member):
        heard = call.hear(turn, prompts[0] if prompts else None)
    # An assistant also shows the acts that it went by.
    tasks = all_tasks([member.tasks, [Task.CONCEPTS]])
    return with_drafts(given, view.replace(turns=[*prompts, heard]), tasks)
