"""Serves the labelling page, and answers its requests with the functions of `turnlab.labelling`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Body, Depends, FastAPI, Query, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from pydantic import Base64Bytes, Field
from starlette.exceptions import HTTPException

from turnlab.errors import UserError
from turnlab.formats.codebooks.files import read_codebook, write_codebook
from turnlab.formats.work.database import StorageError, Unavailable
from turnlab.labelling import (
    adopting,
    audits,
    finding,
    playing,
    recoding,
    scheme,
    steps,
    transcript,
)
from turnlab.labelling.supervisor import Supervisor
from turnlab.labelling.wording import for_page
from turnlab.labelling.work import Conflict, Edit, Json, Work, coder_name
from turnlab.serving.application import new_app
from turnlab.serving.page_guard import PrivateHeaders
from turnlab.system.temporary import temporary_folder
from turnlab_dashboards.label.finish_routes import add_finish_routes, download
from turnlab_dashboards.label.start_routes import add_start_routes
from turnlab_dashboards.label.team_routes import add_team_routes

_OTHER_WORK = (
    "This address now serves a different study. Reload to open it, or start turnlab on this tab's "
    "study again."
)
_LISTED_CALLS = 100


def _open_work(
    request: Request, coder: str = "", work_id: Annotated[str | None, Query(alias="work")] = None
) -> Iterator[Work]:
    """Open the work for one request, which may name another coder than the usual one."""
    state = request.app.state
    with Work.open(state.path, coder_name(coder or state.usual_coder)) as work:
        if work_id is not None and work_id != work.setting("id"):
            raise HTTPException(503, _OTHER_WORK)
        yield work


_OpenWork = Annotated[Work, Depends(_open_work)]
_Seconds = Annotated[float, Query(ge=0, le=10**7)]
_Search = Annotated[finding.Query, Depends()]
# SQLite's integers have 64 bits.
_Number = Annotated[int, Field(ge=0, lt=2**62)]
_QueryNumber = Annotated[int, Query(ge=0, lt=2**62)]
_BodyNumber = Annotated[int, Body(embed=True, ge=0, lt=2**62)]


def make_app(supervisor: Supervisor, usual_coder: str) -> FastAPI:
    """Make the page and its API, to be served behind a `PageGuard`."""
    app = new_app(_refuse, openapi_url=None)
    app.state.path, app.state.usual_coder = supervisor.path, usual_coder
    app.add_middleware(PrivateHeaders)

    @app.exception_handler(UserError)
    async def on_user_error(request: Request, error: UserError) -> Response:
        return PlainTextResponse(for_page(str(error)), 409 if isinstance(error, Conflict) else 400)

    @app.exception_handler(OSError)
    @app.exception_handler(StorageError)
    @app.exception_handler(Unavailable)
    async def on_storage_error(request: Request, error: Exception) -> Response:
        return PlainTextResponse(f"{supervisor.path.name} can't be written or read: {error}", 507)

    @app.get("/api/call")
    def show_call(work: _OpenWork, call: _QueryNumber = 1) -> Response:
        return JSONResponse(work.call(call))

    @app.post("/api/save")
    def save(work: _OpenWork, edits: Annotated[list[Edit], Body(embed=True)]) -> Response:
        return JSONResponse(work.save(edits))

    @app.get("/api/status")
    def status(work: _OpenWork) -> Json:
        """Return what the page asks for again and again."""
        coder, (checked, done) = work.coder_state(), work.label_totals()
        return {
            "work": work.setting("id"),
            "name": supervisor.path.stem,
            "coder": work.coder,
            "focus": coder.focus,
            "blind": work.is_blind,
            "calls": work.count_dialogues(),
            "last_call": work.last_dialogue(),
            "assigned": work.count_assigned(),
            "own_range": work.own_dialogues(0, 1) + work.own_dialogues(2**62, -1),
            "checked": checked,
            "partly_coded": work.count_partly_coded(),
            "done": done,
            "audit": audits.standing(work),
            **scheme.for_page(work),
            "first_model": supervisor.model,
            "learner": coder.learner | {"error": supervisor.keep_learning(work.coder)},
            "training": supervisor.training(work.coder),
        }

    @app.get("/api/about")
    def about(work: _OpenWork) -> Json:
        """Return what seldom changes while the server runs."""
        headers = map(work.header, work.dialogue_numbers()[:100])
        columns = {name for header in headers for name in header.model_dump(exclude_defaults=True)}
        return {
            "turns": work.count_turns(),
            "roles": [role for role in work.roles() if role],
            "columns": sorted(columns - {"id", "turns", "recording"}),
            "coders": work.coders(),
        }

    @app.get("/api/calls")
    def list_calls(work: _OpenWork, call: _QueryNumber = 1, above: _QueryNumber = 0) -> list[Json]:
        """List the coder's calls from this one on, after up to `above` earlier ones."""
        later = work.own_dialogues(call - 1, _LISTED_CALLS - min(above, _LISTED_CALLS - 1))
        earlier = work.own_dialogues(call, -min(above if later else _LISTED_CALLS, _LISTED_CALLS))
        return work.progress_by_dialogue(earlier + later)

    @app.get("/api/unfinished")
    def next_unfinished(work: _OpenWork, call: _QueryNumber) -> int | None:
        return finding.next_unfinished(work, call)

    @app.get("/api/queue")
    def queue(
        work: _OpenWork,
        order: finding.Order = "random",
        count: Annotated[int, Query(ge=1, lt=2**31)] = 10,
    ) -> list[Json]:
        return [place._asdict() for place in finding.queue(work, order, count)]

    @app.get("/api/search")
    def search(work: _OpenWork, query: _Search, after: _QueryNumber = 0) -> Json:
        places, last = finding.search(work, query, after)
        found = [place._asdict() | {"name": work.header(place.call).id} for place in places]
        return {"found": found, "after": last}

    @app.get("/api/hit")
    def next_hit(
        work: _OpenWork, query: _Search, turn: _QueryNumber, start: int = 0, backwards: bool = False
    ) -> Json | None:
        place = finding.next_hit(work, query, turn, start, backwards)
        return place._asdict() if place else None

    @app.get("/api/speakers")
    def list_speakers(work: _OpenWork) -> list[tuple[str, int]]:
        return list(work.speakers().items())

    @app.get("/api/sound")
    def sound(work: _OpenWork, turn: _QueryNumber, start: int = 0, end: int = 0) -> Response:
        content = playing.sound_of(work, turn, start, end, supervisor.path.parent)
        return Response(content, media_type="audio/wav")

    @app.get("/api/recording")
    def recording(
        work: _OpenWork, call: _QueryNumber, seconds: _Seconds, start: _Seconds = 0
    ) -> Response:
        content = playing.stretch_of(work, call, start, start + seconds, supervisor.path.parent)
        return Response(content, media_type="audio/wav")

    @app.get("/api/timeline")
    def timeline(work: _OpenWork, call: _QueryNumber) -> Response:
        return JSONResponse(playing.timeline(work, call))

    @app.post("/api/delete")
    def delete_segment(
        work: _OpenWork,
        turn: _BodyNumber,
        position: _BodyNumber,
        texts: Annotated[list[str], Body()],
    ) -> Json:
        return {"step": transcript.delete_segment(work, turn, texts, position)}

    @app.post("/api/join")
    def join_turns(work: _OpenWork, turn: _BodyNumber) -> Json:
        return {"step": transcript.join_turns(work, turn)}

    @app.post("/api/speaker")
    def rename_speaker(
        work: _OpenWork,
        old: Annotated[str, Body()],
        name: Annotated[str, Body()],
        call: _BodyNumber = 0,
    ) -> Json:
        return {"step": transcript.rename_speaker(work, old, name, call or None)}

    @app.post("/api/recode")
    def recode(
        work: _OpenWork,
        targets: Annotated[list[tuple[_Number, int, int]], Body()],
        act: _BodyNumber,
        instead_of: _BodyNumber = 0,
    ) -> Json:
        return recoding.recode(work, targets, act, instead_of or None)._asdict()

    @app.get("/api/steps")
    def list_steps(work: _OpenWork) -> list[Json]:
        return work.steps()

    @app.post("/api/steps/undo")
    def undo_step(
        work: _OpenWork, step: _BodyNumber, redoes: Annotated[bool, Body()] = False
    ) -> None:
        steps.undo(work, step, redoes)

    @app.post("/api/focus")
    def set_focus(work: _OpenWork, call: _BodyNumber) -> None:
        work.set_focus(call)

    @app.post("/api/blind")
    def set_blind(work: _OpenWork, blind: Annotated[bool, Body(embed=True)]) -> None:
        work.set_blind(blind)

    @app.get("/api/uses")
    def count_uses(work: _OpenWork) -> dict[int, int]:
        return work.act_uses()

    @app.post("/api/act")
    def put_act(work: _OpenWork, change: Annotated[scheme.ActEdit, Body(embed=True)]) -> Json:
        return {"id": scheme.put_act(work, change)}

    @app.post("/api/dimension")
    def put_dimension(
        work: _OpenWork, change: Annotated[scheme.DimensionEdit, Body(embed=True)]
    ) -> Json:
        return {"id": scheme.put_dimension(work, change)}

    @app.get("/api/codebook")
    def export_codebook(
        work: _OpenWork, format: Literal["xlsx", "csv", "yaml", "qdc"] = "xlsx"
    ) -> Response:
        if not (codebook := work.codebook()):
            raise UserError("the scheme is empty, so there is nothing to export")
        with temporary_folder() as folder:
            write_codebook(codebook, path := folder / f"codebook.{format}")
            return download(path)

    @app.post("/api/codebook")
    def import_codebook(
        work: _OpenWork,
        name: Annotated[str, Body()],
        content: Annotated[Base64Bytes, Body()],
        removes_others: Annotated[bool, Body()] = False,
    ) -> Json:
        with temporary_folder() as folder:
            ending = re.sub(r"[^a-z]", "", name.rpartition(".")[2].lower())[:10]
            (path := folder / f"codebook.{ending}").write_bytes(content)
            try:
                codebook = read_codebook(path)
            except UserError as error:
                raise UserError(str(error).replace(str(path), name)) from None
        return {"summary": str(adopting.import_codebook(work, codebook, removes_others))}

    @app.post("/api/merge")
    def merge_acts(work: _OpenWork, act: _BodyNumber, into: _BodyNumber) -> None:
        scheme.merge(work, act, into)

    @app.post("/api/remove")
    def remove_acts(work: _OpenWork, body: Annotated[dict[str, int], Body()]) -> None:
        """Remove the `act` that the body names or, if the body is `{}`, all spare acts."""
        scheme.remove(work, body.get("act"))

    @app.get("/api/spare")
    def list_spare_acts(work: _OpenWork) -> list[int]:
        return scheme.spare(work)

    @app.get("/api/undo")
    def show_last_change(work: _OpenWork) -> Json | None:
        return scheme.last_step(work)

    @app.post("/api/undo")
    def undo_last_change(work: _OpenWork, step: _BodyNumber) -> None:
        scheme.undo(work, step)

    add_start_routes(app, supervisor, _open_work)
    add_team_routes(app, supervisor, _open_work)
    add_finish_routes(app, supervisor, _open_work)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("web"), html=True))
    return app


def _refuse(error: HTTPException) -> Response:
    return PlainTextResponse(error.detail, error.status_code, error.headers)
