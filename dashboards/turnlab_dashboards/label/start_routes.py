"""The requests of a study's start page, which adds files and picks the model that drafts first."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Body, Depends, FastAPI, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from turnlab.errors import UserError
from turnlab.formats import pointing
from turnlab.formats.catalogue import FORMATS, WORK_ENDING
from turnlab.formats.layout import as_layout
from turnlab.formats.preview import preview
from turnlab.formats.reading import LARGEST_DOCUMENT
from turnlab.inference.elsewhere import LLM, Drafting
from turnlab.labelling import adding, contents, first_model, uploads
from turnlab.labelling.previews import Choices, Report
from turnlab.labelling.supervisor import Supervisor
from turnlab.labelling.tray import Tray, Waiting
from turnlab.labelling.wording import Advice, Remedy, advice, for_page
from turnlab.labelling.work import Json, Work
from turnlab.labels import readable
from turnlab.speech.settings import is_recording
from turnlab.system.temporary import temporary_folder

_Names = Annotated[list[str], Body(embed=True)]
_Text = Annotated[str, Body(embed=True)]
_Number = Annotated[int, Field(ge=0, lt=2**62)]
_Span = tuple[int, int] | None
_MOST_LISTED = 60


def add_start_routes(
    app: FastAPI, supervisor: Supervisor, open_work: Callable[..., Iterator[Work]]
) -> None:
    """Add the routes of the start page."""
    opened, tray = Depends(open_work), Tray(supervisor.path)
    supervisor.at_close.callback(tray.close)

    @app.get("/api/start/study")
    def show_study(work: Work = opened) -> Json:
        codebook = work.codebook()
        roles = {*work.roles(), *(role for code in codebook.codes for role in code.roles)}
        return {
            "work": work.setting("id"),
            "name": supervisor.path.stem,
            "coder": work.coder,
            "calls": work.count_dialogues(),
            "turns": work.count_turns(),
            "codes": len(codebook.codes),
            "roles": sorted(filter(None, roles)),
            "model": supervisor.model,
            "stored_model": work.setting("model"),
            "columns": contents.columns(work),
            "remembered": adding.remembered(work),
            "formats": [n for n, f in FORMATS.items() if WORK_ENDING not in f.endings],
            "limits": {
                "document": LARGEST_DOCUMENT,
                "upload": uploads.LARGEST_UPLOAD,
                "files": uploads.MOST_FILES,
            },
        }

    @app.put("/api/start/upload", dependencies=[opened])
    async def upload(request: Request, name: str, is_codebook: bool = False) -> None:
        """Receive one file as the body, which goes straight to the disk."""
        safe, size = uploads.safe_name(name), request.headers.get("content-length", "")
        if not size.isdecimal():
            raise UserError("an upload must state its length")
        uploads.require_room(safe, int(size), tray.folder)
        with temporary_folder(tray.folder.parent) as folder:
            try:
                with (path := folder / safe.name).open("wb") as file:
                    async for chunk in request.stream():
                        await run_in_threadpool(file.write, chunk)
            except ClientDisconnect:
                raise UserError(f"{safe} didn't arrive whole") from None
            await run_in_threadpool(tray.take, safe, path, is_codebook)

    @app.get("/api/start/room", dependencies=[opened])
    def check_room(name: str, size: int) -> None:
        """Refuse an upload before it starts, as a browser shows no answer that comes midway."""
        uploads.require_room(uploads.safe_name(name), size, supervisor.path.resolve().parent)

    @app.get("/api/start/files", dependencies=[opened])
    def list_files() -> list[Json]:
        with tray.lock:
            tray.plan()
            return [_listed(tray, tray.files[name]) for name in sorted(tray.files)]

    @app.get("/api/start/file", dependencies=[opened])
    def show_file(name: str) -> Json:
        with tray.lock:
            tray.plan()
            file, codebook = tray.file(name), tray.codebook
            shown = _listed(tray, file) | {"choices": file.choices.model_dump()}
            shown |= _detailed(tray, Report() if file.table else file.report or Report())
        if file.report and not any(shown[f"is_{k}"] for k in ("recording", "codebook", "table")):
            seen = preview(file.path, file.choices.options(codebook)).as_json()
            kept = ("kind", "layout", "lines", "rows", "columns")
            shown["preview"] = {part: seen[part] for part in kept}
        return shown

    @app.post("/api/start/choose", dependencies=[opened])
    def choose(names: _Names, choices: Annotated[Choices, Body()]) -> None:
        tray.choose(names, choices)

    @app.post("/api/start/point")
    def point(
        layout: Annotated[dict[str, Any], Body()],
        line: Annotated[str, Body()],
        mark: Annotated[Literal["turn", "not_speech", "start", "end"], Body()],
        speaker: Annotated[_Span, Body()] = None,
        time: Annotated[_Span, Body()] = None,
        text: Annotated[_Span, Body()] = None,
    ) -> Json:
        """Return a layout that also holds what the user has said of one line."""
        if mark == "turn":
            marked = pointing.mark_turn(as_layout(layout), line, speaker, time, text)
        else:
            marks = {
                "not_speech": pointing.mark_not_speech,
                "start": pointing.mark_start,
                "end": pointing.mark_end,
            }
            marked = marks[mark](as_layout(layout), line)
        return marked.model_dump(mode="json", exclude_defaults=True)

    @app.post("/api/start/withdraw", dependencies=[opened])
    def withdraw(names: _Names) -> None:
        tray.withdraw(names)

    @app.post("/api/start/add")
    def add(
        names: _Names,
        keeps_both: Annotated[bool, Body()] = False,
        picks_model: Annotated[bool, Body()] = False,
        work: Work = opened,
    ) -> list[str]:
        """Add files. Unless the user `picks_model` next, a new study gets the default one."""
        with tray.lock:
            column = next(filter(None, (tray.file(name).choices.drafts for name in names)), None)
        # The user has agreed to sending only the calls that were there.
        if had_consent := supervisor.drafting.send_text:
            supervisor.use_model(None)
        try:
            done = adding.add_ready(tray, work, names, keeps_both)
        except UserError as error:
            raise UserError(advice(tray.without_folder(str(error))).text) from None
        if not picks_model:
            done += ["The language model waits until you pick it again."] * had_consent
            done += first_model.follow_additions(supervisor, work, column)
        return [text for note in done if (text := for_page(tray.without_folder(note)))]

    @app.get("/api/start/calls")
    def list_calls(part: str = "", work: Work = opened) -> Json:
        return contents.calls(work, part)

    @app.post("/api/start/remove")
    def remove_calls(
        calls: Annotated[list[_Number], Body(embed=True)], work: Work = opened
    ) -> None:
        contents.remove_calls(work, supervisor.path, calls)
        tray.refresh()

    @app.get("/api/start/speakers")
    def list_speakers(work: Work = opened) -> list[Json]:
        return contents.speakers(work)

    @app.post("/api/start/role")
    def give_role(speaker: _Text, role: _Text, work: Work = opened) -> None:
        contents.give_role(work, speaker, role)

    @app.get("/api/start/models")
    def list_models() -> list[Json]:
        return first_model.registered(supervisor.store)

    @app.get("/api/start/workload")
    def show_workload(work: Work = opened) -> Json:
        """Say how much is left to ask the language model that drafts, and whether all is asked."""
        address, workload = supervisor.model or "", None
        if address.startswith(LLM):
            model = first_model.open_first_model(work, address, None, False, supervisor.drafting)
            workload = first_model.workload_of(work, model)
        return {
            "requests": workload.requests if workload else 0,
            "tokens": workload.tokens if workload else 0,
            "asks_about_all": bool(work.setting(first_model.ASKS_ABOUT_ALL)),
        }

    @app.post("/api/start/ask-about-all")
    def ask_about_all(is_on: Annotated[bool, Body(embed=True)], work: Work = opened) -> None:
        work.set_setting(first_model.ASKS_ABOUT_ALL, is_on)
        supervisor.keep_learning(work.coder)

    @app.post("/api/start/model")
    def pick_model(
        model: _Text,
        llm_url: Annotated[str | None, Body()] = None,
        send_text: Annotated[bool, Body()] = False,
        work: Work = opened,
    ) -> Json:
        """Start a model, or else say `what_would_go` off this machine if the user agreed."""
        try:
            first_model.pick(
                supervisor, work, model, Drafting(llm_url=llm_url, send_text=send_text)
            )
        except first_model.NeedsConsent as refusal:
            return {"what_would_go": str(refusal.workload)}
        return {}


def _listed(tray: Tray, file: Waiting) -> Json:
    """Return what the list of waiting files shows of one."""
    is_read = file.source and not (file.sound_for or file.table)
    report = file.report if file.report and is_read else Report()
    return {
        "name": file.name,
        "state": file.state,
        "reason": file.reason,
        "percent": file.percent,
        "is_recording": is_recording(file.path),
        "is_codebook": file.choices.is_codebook,
        "is_table": bool(file.table or file.choices.is_table),
        "joined": file.joined,
        "side_of": report.part_of,
        "sound_for": file.sound_for and file.source and file.source.name,
        "description": report.description,
        "error": report.error and _advice(tray, report.error, file.name).text,
        "warnings": len(report.notes) + len(report.left_out),
        "turns": report.speakers.total(),
        "speakers": [
            file.choices.names.get(name) or name for name, _ in report.speakers.most_common(6)
        ],
        "labels": report.labels.total(),
        "codes": len(report.codebook.codes) if report.codebook else 0,
        "settles": report.settles,
        **tray.calls.standing(report),
    }


def _detailed(tray: Tray, report: Report) -> Json:
    """Return what the page shows of the one file that is open."""
    remedies = _advice(tray, report.error).remedies if report.error else []
    remedies += [Remedy(f"Read as {tried.gives}", tried.options) for tried in report.suggestions]
    notes = [_advice(tray, note) for note in report.notes]
    return {
        "remedies": [remedy._asdict() for remedy in remedies],
        "notes": [{"text": n.text, "remedies": [r._asdict() for r in n.remedies]} for n in notes],
        "left_out": [
            {
                "what": what,
                "count": len(places),
                "places": list(map(tray.without_folder, places[:8])),
            }
            for what, places in report.left_out.items()
        ],
        "voices": [
            {"name": name, "turns": turns, "role": report.roles.get(name)}
            for name, turns in report.speakers.most_common(_MOST_LISTED)
        ],
        "all_voices": len(report.speakers),
        "found_labels": [
            [readable(label), n] for label, n in report.labels.most_common(_MOST_LISTED)
        ],
        "all_labels": len(report.labels),
        "drafts": report.drafts,
        "coders": sorted(report.coders),
        "first_turns": report.first_turns,
        "codebook": [code.model_dump() for code in report.codebook.codes]
        if report.codebook
        else [],
    }


def _advice(tray: Tray, message: str, name: str = "") -> Advice:
    """A message beside its file needn't start with the file's `name`."""
    message = tray.without_folder(message)
    if name and (rest := re.match(rf"{re.escape(str(Path(name)))}[:,] ?(.+)", message, re.DOTALL)):
        message = f"Line {rest[1]}" if rest[1][0].isdigit() else rest[1][0].upper() + rest[1][1:]
    return advice(message)
