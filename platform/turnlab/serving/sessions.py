"""The calls that a server has open, and its endpoints for them."""

import secrets
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Any, Self

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, ConfigDict, Field, model_validator
from starlette.exceptions import HTTPException

from turnlab.dialogue import Concept, Hypothesis, Segment
from turnlab.inference.session import LONGEST_TEXT, MOST_HYPOTHESES, Session

MOST_SESSIONS, MOST_TURNS = 1000, 500
MOST_CHARACTERS = 200_000
"""Of all the turns and hypotheses that one session is sent."""
IDLE_SECONDS = 30 * 60
_ROWS_SHOWN = 20
OnModelThread = Callable[[Callable[[], Any]], Awaitable[Any]]
"""Runs some work when it is its turn at the model."""


class Said(BaseModel):
    """A user's turn: its text, a recogniser's n-best list, or both."""

    model_config = ConfigDict(extra="forbid")

    text: str | None = Field(default=None, max_length=LONGEST_TEXT)
    asr: list[Hypothesis] | None = Field(default=None, max_length=MOST_HYPOTHESES)

    @model_validator(mode="after")
    def _check_input(self) -> Self:
        if self.text is None and self.asr is None:
            raise ValueError('send {"text": "..."}, or an n-best list as "asr"')
        if any(len(hypothesis.text) > LONGEST_TEXT for hypothesis in self.asr or ()):
            raise ValueError(f"a hypothesis has at most {LONGEST_TEXT:,} characters")
        return self


class Opened(BaseModel):
    """A new call."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    session: str
    """Its id, which is also the only key to it."""
    response: str | None
    """The greeting, if the model has one."""


class Answered(BaseModel):
    """What the model made of a turn. What a model doesn't give is null."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    response: str | None
    state: dict[str, str] | None
    """All that the user has asked for so far."""
    ended: bool
    """True after the goodbye. The session then takes no more turns."""
    state_probabilities: dict[str, dict[str, float]] | None
    matches: int | None
    """How many rows satisfy the state."""
    rows: list[dict[str, str]] | None = None
    """Only for the chat page: the first of those rows."""
    concepts: list[Concept] | None
    segments: list[Segment] | None


class Sessions:
    """Open calls by their ids. Only the server's event loop may use it."""

    def __init__(
        self, start: Callable[[], Session], on_model_thread: OnModelThread, shows_rows: bool = False
    ) -> None:
        self._start, self._on_model_thread, self._shows_rows = start, on_model_thread, shows_rows
        self._open = OrderedDict[str, tuple[Session, float, int]]()
        """Each session, its last use and the characters that it has got, the idlest first."""

    async def open(self) -> Opened:
        """Start a call. Where there are too many, one that has ended makes room."""
        session = await self._on_model_thread(self._start)
        self._expire()
        if len(self._open) >= MOST_SESSIONS:
            if not (ended := next((name for name, (s, *_) in self._open.items() if s.ended), None)):
                raise HTTPException(503, f"{MOST_SESSIONS:,} sessions are open, which is the limit")
            del self._open[ended]
        self._open[name := secrets.token_urlsafe(24)] = session, time.monotonic(), 0
        return Opened(session=name, response=session.greeting)

    def find(self, name: str) -> Session:
        """Return an open session."""
        self._expire()
        if name not in self._open:
            minutes = IDLE_SECONDS // 60
            raise HTTPException(
                404, f"no such session. A session expires after {minutes} idle minutes."
            )
        return self._open[name][0]

    async def say(self, name: str, said: Said) -> Answered:
        """Pass a user's turn to its session."""
        session = self.find(name)
        size = self._open[name][2] + len(said.model_dump_json())
        if size > MOST_CHARACTERS or len(session.turns) >= 2 * MOST_TURNS:
            raise HTTPException(
                413,
                f"a session takes at most {MOST_TURNS} turns and {MOST_CHARACTERS:,} characters",
            )
        self._open[name] = session, time.monotonic(), size
        self._open.move_to_end(name)

        def answer() -> Answered:
            if session.ended:
                raise HTTPException(409, "the call has ended. Start a new session.")
            turn, rows = session.say(said.text or "", said.asr), session.matches
            return Answered(
                response=turn.response,
                state=turn.state,
                ended=session.ended,
                state_probabilities=None if turn.state is None else turn.state_probabilities,
                matches=None if rows is None else len(rows),
                rows=list(map(dict, rows[:_ROWS_SHOWN])) if rows and self._shows_rows else None,
                concepts=turn.concepts,
                segments=turn.segments,
            )

        answered: Answered = await self._on_model_thread(answer)
        return answered

    def add_routes(self, app: FastAPI, refusals: dict[int | str, dict[str, Any]]) -> None:
        """Add `/sessions` to a server."""

        @app.post("/sessions", responses=refusals)
        async def open_session(request: Request) -> Opened:
            """Start a call. The request needs no body."""
            # Any web page can post an empty form, and could so use up the sessions.
            if request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
                raise HTTPException(403, "another site's page can't start a session")
            return await self.open()

        @app.post("/sessions/{session}", responses=refusals)
        async def say(session: str, said: Said) -> Answered:
            """Say one turn of a call."""
            return await self.say(session, said)

        @app.get("/sessions/{session}", responses=refusals, response_class=Response)
        async def dialogue(session: str) -> Response:
            """Return the call so far, as a line of the dialogue file."""
            return Response(
                self.find(session).dialogue.to_line() + "\n", media_type="application/json"
            )

        @app.delete("/sessions/{session}", responses=refusals, status_code=204)
        async def close(session: str) -> None:
            """Forget a call at once."""
            self.find(session)
            del self._open[session]

    def _expire(self) -> None:
        while self._open and next(iter(self._open.values()))[1] < time.monotonic() - IDLE_SECONDS:
            self._open.popitem(last=False)
