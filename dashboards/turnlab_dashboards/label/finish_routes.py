"""The requests that finish a study: they count, train and export the final labels."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Body, Depends, FastAPI, Response
from fastapi.responses import HTMLResponse

import turnlab
from turnlab.formats import Output
from turnlab.formats.work.exports import Export, in_units
from turnlab.formats.work.reading import final_dialogues
from turnlab.inference.column_drafts import hiding_first_column, with_audited_columns_hidden
from turnlab.labelling.supervisor import Supervisor
from turnlab.labelling.work import Work
from turnlab.system.temporary import temporary_folder

_FILE_NAMES = {
    "xlsx": "labels.xlsx",
    "csv": "labels.csv",
    "tsv": "labels.tsv",
    "jsonl": "labels.jsonl",
    "qdpx": "labels.qdpx",
    "eaf": "elan",
    "textgrid": "praat",
    "label-studio": "label-studio.json",
    "docx": "word",
    "srt": "srt",
    "vtt": "vtt",
}
_COUNTS = {"html": "counts.html", "csv": "counts.csv", "docx": "results.docx"}
_SAMPLED_CALLS = 50
"""The columns on offer are those of so many calls, from all over the work."""
_Text = Annotated[str, Body(embed=True)]


def add_finish_routes(
    app: FastAPI, supervisor: Supervisor, open_work: Callable[..., Iterator[Work]]
) -> None:
    """Add the routes of the view Finish."""
    opened = Depends(open_work)

    @app.post("/api/train")
    def train(name: _Text, work: Work = opened) -> None:
        supervisor.train(work.coder, name)

    @app.get("/api/counts/columns")
    def columns(work: Work = opened) -> dict[str, list[str]]:
        from turnlab.analysis.groups import usable_columns  # The analysis takes time to import.

        numbers = work.dialogue_numbers()
        sample = numbers[:: len(numbers) // _SAMPLED_CALLS + 1]
        names, numeric = usable_columns(final_dialogues(work, {*sample, *numbers[-1:]}))
        return {"columns": names, "numbers": numeric}

    @app.get("/api/counts", dependencies=[opened])
    def counts(
        by: str = "",
        and_by: str = "",
        unit: str = "",
        and_unit: str = "",
        outcome: str = "",
        format: Literal["html", "csv", "docx", "figures", "replication"] = "html",
    ) -> Response:
        with temporary_folder() as folder:
            is_folder = format in ("figures", "replication")
            path = folder / (format if is_folder else _COUNTS[format])
            turnlab.count(
                supervisor.path,
                list(filter(None, [by, and_by])),
                unit=list(filter(None, [unit, and_unit])),
                outcome=outcome or None,
                output=() if is_folder else path,
                figures=path if format == "figures" else None,
                replication=path if format == "replication" else None,
            )
            if format == "html":
                # That page has a policy of its own, which allows its inline scripts.
                policy = {"Content-Security-Policy": "frame-ancestors 'none'"}
                return HTMLResponse(path.read_bytes(), headers=policy)
            if is_folder:
                path = Path(shutil.make_archive(str(path), "zip", folder, format))
            return download(path)

    @app.get("/api/export")
    def export(format: str = "xlsx", own: bool = False, work: Work = opened) -> Response:
        with temporary_folder() as folder, work.snapshot() as copy:
            output = Output.at(folder / "labels" / _FILE_NAMES.get(format, ""), format)
            output.path.parent.mkdir()
            change = Export(copy, reader=work.coder)
            dialogues = final_dialogues(copy, coder=work.coder if own else None, change=change)
            if output.holds_only_acts:
                dialogues = map(in_units(copy), dialogues)
            dialogues = map(hiding_first_column(copy), dialogues)
            dialogues = map(with_audited_columns_hidden, dialogues)  # The model may have changed.
            output.write(dialogues, copy.codebook())
            work.note_seen(change.shown)
            if output.path.is_file() and len(output.paths) == 1:
                return download(output.path)
            archive = shutil.make_archive(str(folder / output.path.stem), "zip", output.path.parent)
            return download(Path(archive))


def download(path: Path) -> Response:
    """Return a file as a response that the browser saves."""
    headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
    return Response(path.read_bytes(), media_type="application/octet-stream", headers=headers)
