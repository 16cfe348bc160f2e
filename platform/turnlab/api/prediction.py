"""Loads models, and runs them on files."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, Unpack

from turnlab.analysis.audit import check_draw, has_unaudited_drafts, with_audit, without_records
from turnlab.annotator import Annotator
from turnlab.api import transfer
from turnlab.api.arguments import PathLike, Reading, read_options
from turnlab.assistant.database import Database, Search
from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue, Turn
from turnlab.errors import UserError
from turnlab.formats import Output, ReadOptions
from turnlab.formats.batch import with_takes
from turnlab.formats.blinding import for_coders
from turnlab.formats.catalogue import WORK_ENDING
from turnlab.formats.reading import DEFAULT_ENCODING
from turnlab.formats.work.exports import waiting_coders
from turnlab.formats.work.reading import copy_of
from turnlab.inference.account import Account
from turnlab.inference.column_drafts import hiding_first_column
from turnlab.inference.elsewhere import Drafting, is_from_elsewhere
from turnlab.inference.loaded_model import Model
from turnlab.inference.schemes import names_its_dimensions, require_same_scheme
from turnlab.system.loopback import HOST
from turnlab.system.memory import no_collection
from turnlab.system.progress import ProgressCallback, reporting_to, tracked
from turnlab.tasks import SHIPPED, Task
from turnlab.tracking.model_address import (
    lacks_dimensions,
    open_model,
    pin,
    reading_for,
    version_name,
)
from turnlab.tracking.store import Store

log = logging.getLogger(__name__)

_TABLES = ("csv", "tsv", "xlsx")
_STREAMED = (*_TABLES, "jsonl")
"""The writers of these formats take one turn after another."""
ModelLike = PathLike | Model | Annotator
"""A model's address, or the model itself."""


def load(
    model: ModelLike,
    store: PathLike | None = None,
    *,
    trust_code: bool = False,
    device: str | None = None,
    database: PathLike | Search | None = None,
    encoding: str = DEFAULT_ENCODING,
    codebook: PathLike | Codebook | None = None,
    llm_url: str | None = None,
    llm_options: Mapping[str, Any] | None = None,
    send_text: bool = False,
) -> Model:
    """Open `acts-en`, `models:/NAME/VERSION`, `models:/NAME@ALIAS`, a folder or `MODULE.CLASS`.

    `A+B` chains two. A model that needs torch runs on CUDA where there is one, unless `device`
    names another. `database` replaces an assistant's rows: by a table, or by a function that takes
    the wanted values by column and returns the matching rows.

    `llm:NAME` and `column:NAME` draft the codes of `codebook`. The first asks the server at
    `llm_url`, which must be on this machine unless `send_text` is true (docs/drafts.md).
    """
    rows = (
        Database.read(os.fspath(database), encoding)
        if isinstance(database, str | os.PathLike)
        else database
    )
    options = read_options({"codebook": codebook, "encoding": encoding})
    drafting = Drafting.of(options, llm_url, llm_options, send_text)
    ready = opener_for(store, trust_code, device, drafting)(model)
    if rows is not None:
        ready.use_database(rows)
    return ready


def opener_for(
    store: PathLike | None, trust_code: bool, device: str | None, drafting: Drafting
) -> Callable[[ModelLike], Model]:
    """Return a function that opens any model with these options."""

    def opener(model: ModelLike) -> Model:
        if not isinstance(model, str | os.PathLike):
            return model if isinstance(model, Model) else Model(model)
        with no_collection():  # Most of the time goes to imports, which leave no garbage.
            return open_model(os.fspath(model), store, trust_code, device, drafting)

    return opener


def predict(
    model: ModelLike,
    *inputs: PathLike,
    output: PathLike | BinaryIO | Callable[[Dialogue, Model], None] | None = None,
    to: str | None = None,
    overwrite: bool = False,
    asr: bool = False,
    given_segments: bool = False,
    redraft: bool = False,
    ignore_labels: bool = False,
    audit: int | None = None,
    by: str | Sequence[str] | None = None,
    seed: int = 0,
    show_audit_drafts: bool = False,
    store: PathLike | None = None,
    trust_code: bool = False,
    device: str | None = None,
    llm_url: str | None = None,
    llm_options: Mapping[str, Any] | None = None,
    send_text: bool = False,
    print_prompt: Callable[[str], object] | None = None,
    progress: ProgressCallback | None = None,
    **reading: Unpack[Reading],
) -> list[Dialogue]:
    """Draft the missing labels in these files and folders, as `turnlab predict` does.

    The drafts go to `output`: a path, a binary stream for lines of the dialogue file, or a function
    that gets each dialogue and the model. Without one, they are returned. If some files can't be
    read, `FilesSkipped` is raised after the others have been written. With `print_prompt`, that
    function gets a language model's first prompt, and nothing is drafted. The other arguments are
    the command's options.
    """
    if not (inputs and all(isinstance(file, str | os.PathLike) for file in inputs)):
        raise UserError("predict takes files and folders. For dialogues, use a Model's predict.")
    if by and audit is None:
        raise UserError("--by names the groups of an audit, so it needs --audit")
    path = output if isinstance(output, str | os.PathLike) else None
    target = transfer.named_output(path, to, overwrite)
    target = target and replace(target, shows_audit_drafts=show_audit_drafts)
    options, paths = read_options(reading, given_segments=given_segments), list(map(Path, inputs))
    options = replace(options, is_export=not show_audit_drafts)
    is_given, options = options.codebook is not None, reading_for(model, options, store)
    if isinstance(model, str) and is_from_elsewhere(model):
        options = with_takes(paths, options)
    if print_prompt:  # Nothing is sent, so no address is needed.
        llm_url, target = llm_url or f"http://{HOST}", None
    drafting = Drafting.of(options, llm_url, llm_options, send_text)
    opener = opener_for(store, trust_code, device, drafting)
    address = os.fspath(model) if isinstance(model, str | os.PathLike) else None
    if not ignore_labels:
        model, options = with_own_codebook(model, opener, store, options, paths)

    # Everything is read first, so that a mistake in the files shows before the model is loaded.
    with reporting_to(progress), transfer.reading_all(paths, options, target) as batch:
        if audit is not None:
            check_draw(map(without_records, batch) if ignore_labels else batch, audit, by)
        ready = opener(model)
        _require_fit(ready, target, audit)
        if is_given and Task.ACTS in ready.tasks:
            require_same_scheme(ready.codebook, batch.codebook)
        ready.prepare_for(batch, examples=not ignore_labels)
        if ready.keeps_rows and not (asr or ready.drafters):
            log.info(
                "The model learned from uncut rows, so each row of the input stays one segment."
            )

        how = {"redraft": redraft, "ignore_labels": ignore_labels, "given_segments": given_segments}
        if print_prompt:
            prompts = (d.first_prompt(ready.views(batch, asr, **how)) for d in ready.drafters)
            if not (prompt := next(filter(None, prompts), None)):
                raise UserError("there is no prompt, as no language model has anything to draft")
            print_prompt(prompt)
            return []
        if workload := ready.workload(batch, asr, **how):
            workload.announce()
        account = Account(ready.tasks, ready.profile, asr)
        drafts: Iterable[Dialogue] = ready.drafts(
            batch,
            asr,
            **how,
            account=account,
            may_part=True,
            may_pack=not audit
            and (target.format in _STREAMED if target else hasattr(output, "write")),
        )
        if audit:
            drafts = tracked(drafts, "Drafting", batch.dialogues, "dialogues")
            # Drafts that came with the input may be another model's, and drafters name themselves.
            is_sole = redraft or ignore_labels or not any(map(has_unaudited_drafts, batch))
            is_named = is_sole and not ready.drafters
            name = version_name(pin(address, Store.locate(store))) if address and is_named else None
            drafts = with_audit(drafts, audit, by, seed, name)
        for column in [] if show_audit_drafts else ready.draft_columns:
            drafts = map(column.hidden_in_audit, drafts)
        for file in paths if options.is_export else ():
            if file.suffix.lower() == WORK_ENDING and file.is_file():
                drafts = map(_keeping_blind(file), drafts)

        returned = []
        if target:
            transfer.write(drafts, batch, target, ready.codebook)
        elif output is not None and not isinstance(output, str | os.PathLike):
            for dialogue in tracked(drafts, "Writing", batch.dialogues, "dialogues"):
                shown = for_coders(dialogue, show_audit_drafts)
                if callable(output):
                    output(shown, ready)
                else:
                    output.writelines([shown.to_line().encode(), b"\n"])
            transfer.log_summary(batch)
        else:
            returned = list(tracked(drafts, "Drafting", batch.dialogues, "dialogues"))
        account.log(redraft)
        for drafter in ready.drafters:
            drafter.log_outcome()
    return returned


def _keeping_blind(path: Path) -> Callable[[Dialogue], Dialogue]:
    """Return a function that takes the drafts out of a work's unfinished double-coded calls."""
    with suppress(UserError), copy_of(path) as work:  # Reading has reported a damaged file.
        waiting, hidden = waiting_coders(work), hiding_first_column(work)

        def undrafted(turn: Turn) -> Turn:
            return Task.ACTS.without_answer(turn) if turn.is_draft("segments") else turn

        return lambda d: hidden(d.replace(turns=list(map(undrafted, d.turns))) if waiting(d) else d)
    return lambda dialogue: dialogue


def with_own_codebook(
    model: ModelLike,
    opener: Callable[[ModelLike], Model],
    store: PathLike | None,
    options: ReadOptions,
    sources: Iterable[object],
) -> tuple[ModelLike, ReadOptions]:
    """Read with the codebook of a model that has dimensions, so that their columns are found.

    Returns the model too, which is loaded only if that was needed to tell.
    """
    is_address = isinstance(model, str | os.PathLike)
    if (
        options.codebook is not None
        or all(map(names_its_dimensions, sources))
        or (is_address and lacks_dimensions(str(model), store))
    ):
        return model, options
    options = reading_for(ready := opener(model), options)
    if ready.codebook.is_simple:
        return ready, options
    log.info("Reading with the model's codebook. --codebook names another.")
    return ready, replace(options, codebook=ready.codebook)


def _require_fit(model: Model, output: Output | None, audit: int | None) -> None:
    """Refuse an output that has no place for the model's answers, or an audit without acts."""
    for task in model.tasks if output and output.format != "jsonl" else ():
        assert output is not None
        is_column = task not in SHIPPED and output.format in _TABLES
        if not (task is Task.ACTS or is_column):
            raise UserError(
                f"{output.path}: this format can't store {task}. Write this model's answers to "
                ".jsonl."
            )
    if audit and Task.ACTS not in model.tasks:
        raise UserError("--audit samples drafted acts, but this model doesn't draft acts")
