"""Chooses and opens the model that drafts until a coder's learner is better.

A work file stores only the model's name. A language model's address, and the consent to send it
text, last for one command.
"""

import logging
import os
from collections.abc import Collection
from dataclasses import replace

from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.work.database import KEEPS_ROWS
from turnlab.formats.work.records import spans_of
from turnlab.inference.elsewhere import COLUMN, LLM, Drafting, Workload, is_from_elsewhere
from turnlab.inference.loaded_model import Model
from turnlab.labelling.adopting import Names, adopt, followed
from turnlab.labelling.scheme import changing, spare
from turnlab.labelling.supervisor import DRAFTING_VARIABLE, Supervisor
from turnlab.labelling.work import Work
from turnlab.tasks import Task
from turnlab.tracking.model_address import open_model
from turnlab.tracking.store import Store
from turnlab.tracking.version_address import parse_address

log = logging.getLogger(__name__)

NO_MODEL = "none"
READY_MADE = "acts-en"
ASKS_ABOUT_ALL = "ask about all calls"
"""The setting that has a language model draft every call, and not only those that are opened."""
_BROUGHT = "model's codes"
"""The setting that lists the codes which the first model has added to the work."""
_UNSET = object()


class NeedsConsent(UserError):
    """Text would leave this machine, and the user has yet to agree."""

    def __init__(self, workload: Workload) -> None:
        super().__init__(
            f"{workload}. Nothing was sent, as the text would leave this machine. To allow that, "
            "add --send-text."
        )
        self.workload = workload


def choose_first_model(
    work: Work,
    address: str | None = None,
    store: str | None = None,
    trust_code: bool = False,
    drafting: Drafting | None = None,
) -> str | None:
    """Record the model that the user names, and return the one that drafts from now on.

    By default that is acts-en, for a new work in English that has no acts.
    """
    stored = work.setting("model", default=_UNSET)
    is_default = address is None and stored is _UNSET
    if is_default and work.count_dialogues():
        address = NO_MODEL if work.count_acts() else READY_MADE
    if address == NO_MODEL:
        work.set_setting("model", None)
    elif address and (address != stored or is_from_elsewhere(address)):
        model = open_first_model(work, address, store, trust_code, drafting or Drafting())
        _try_out(work, model)
        _start_with(work, address, model, is_default)
    if not (stored := work.setting("model")):
        return None
    # A model may run code or be sent text, so a file from someone else can't name one by itself.
    if stored in (READY_MADE, address) or _is_one_column_model(stored):
        return str(stored)
    log.info("For %s to draft more calls, name it again with --model.", stored)
    return None


def open_first_model(
    work: Work, address: str, store: str | None, trust_code: bool, drafting: Drafting | None = None
) -> Model:
    """Load a model, ready to draft this work. A learner gets `drafting` from its supervisor."""
    if not is_from_elsewhere(address):
        return open_model(address, store, trust_code)
    drafting, own = drafting or Drafting.from_json(os.environ[DRAFTING_VARIABLE]), work.codebook()
    if address.startswith(LLM) and not own:
        raise UserError("a language model needs your codes. Give a --codebook first.")
    # Without the user's codebook, a column's cells say which codes there are.
    if address.startswith(LLM) or followed(work) or not own.is_simple:
        drafting = replace(drafting, codebook=Codebook(own.codes))
    model = open_model(address, store, trust_code, drafting=drafting)
    model.prepare_for(list(work.dialogues()))
    return model


def pick(supervisor: Supervisor, work: Work, address: str, drafting: Drafting) -> None:
    """Let the model draft that the user has picked on the page, which offers no folder or class."""
    if "+" in address and not _is_one_column_model(address):
        raise UserError("the page takes one model, and a model's name here has no +")
    if address not in (NO_MODEL, READY_MADE) and not is_from_elsewhere(address):
        parse_address(address)
    chosen = choose_first_model(work, address, supervisor.store, supervisor.trust_code, drafting)
    if chosen is None:
        with work.transaction():
            _drop_brought_codes(work, kept=())
    supervisor.use_model(chosen, drafting)


def follow_additions(supervisor: Supervisor, work: Work, column: str | None) -> list[str]:
    """After files or a codebook were added, start the model that suits them, or end one.

    `column` is the one in which the new files have drafts. Returns a sentence on any change.
    """
    model, brought = supervisor.model, work.setting(_BROUGHT, default=[])
    if column:
        try:
            pick(supervisor, work, f"{COLUMN}{column}", Drafting())
        except UserError as error:
            return [f"The drafts of the column {column} can't be used: {error}"]
        return [f"The drafts come from the column {column}."]
    if work.setting("model", default=_UNSET) is _UNSET:
        supervisor.use_model(choose_first_model(work, None, supervisor.store))
        return [f"{supervisor.model} drafts them."] * bool(supervisor.model)
    if model and brought and not work.codebook().by_number.keys() & brought:
        pick(supervisor, work, NO_MODEL, Drafting())
        return [f"{model} no longer drafts, as the study has none of its codes."]
    return []


def registered(store: str | None) -> list[dict[str, str]]:
    """List the `address` and a `description` of each registered version, the newest first."""
    if (located := Store.locate(store)).is_local and not located.database.is_file():
        return []
    from turnlab.tracking.listing import list_versions  # MLflow takes seconds to import.

    return [
        {
            "address": f"models:/{version.name}/{version.version}",
            "description": f"{version.name}, version {version.version} of {version.registered}"
            + "".join(f", {alias}" for alias in version.aliases),
        }
        for version in sorted(list_versions(located, None), key=lambda v: (v.name, -v.version))
        if not version.files_missing
    ]


def _is_one_column_model(address: str) -> bool:
    """A `+` would chain any other model to the column."""
    return address.startswith(COLUMN) and "+" not in address


def workload_of(work: Work, model: Model) -> Workload | None:
    """Return what a language model would still be sent to draft all calls."""
    return model.workload(
        Dialogue(id=str(number), turns=[stored.turn for stored in work.turns(number)])
        for number in work.dialogue_numbers()
    )


def _try_out(work: Work, model: Model) -> None:
    """Require any consent for a language model, and have a wrong address, key or name fail now."""
    if (workload := workload_of(work, model)) is None:
        return
    if workload.needs_consent:
        raise NeedsConsent(workload)
    workload.announce()
    for number in work.dialogue_numbers()[:1]:
        model.predict([Dialogue(id=str(number), turns=[s.turn for s in work.turns(number)[:1]])])


def _start_with(work: Work, address: str, model: Model, is_default: bool) -> None:
    if Task.ACTS not in model.tasks or not model.codebook:
        raise UserError(f"{address} lists no acts, so it can't draft for the page")
    is_english = getattr(model.annotator, "is_english", None)
    if (
        is_default
        and is_english
        and not is_english(list(work.dialogues(work.dialogue_numbers()[:50])))
    ):
        log.info("The text doesn't look like English, so the scheme starts empty.")
        work.set_setting("model", None)
        return
    with work.transaction():
        names = Names(work)
        shared = {names.code(code.dimension, code.code) for code in model.codebook.codes} - {None}
        _drop_brought_codes(work, kept=shared)
        has_room = not (own := work.codebook()) or (own.is_simple and model.codebook.is_simple)
        if has_room and not followed(work):
            adopt(work, model.codebook)
            added = work.codebook().by_number.keys() - own.by_number
            work.set_setting(_BROUGHT, sorted({*added, *work.setting(_BROUGHT)}))
        elif not shared:
            raise UserError(
                f"{address} has none of the codes of this study's codebook, so it can't draft for "
                "it. Leave out --model, and drafts will come after your first labels."
            )
        if model.keeps_rows and not work.keeps_rows:  # Blind turns must be cut as its drafts are.
            work.set_setting(KEEPS_ROWS, not _has_label_across_rows(work))
        if work.setting("model") != address:
            work.set_setting("model", address)
            work.set_setting(ASKS_ABOUT_ALL, False)
            work.reset_learners()


def _has_label_across_rows(work: Work) -> bool:
    """Whether a coder has coded several of the input's rows or cues as one segment."""
    return any(
        segment.is_begun and span.start < row.start < span.end
        for coder in work.coders()
        for stored in work.as_coder(coder).touched_turns()
        for segment, span in zip(stored.segments, spans_of(stored.segments), strict=True)
        for row in stored.turn.source_rows or []
    )


def _drop_brought_codes(work: Work, kept: Collection[int | None]) -> None:
    """Remove the last first model's codes, unless a coder has used or described them."""
    brought = work.setting(_BROUGHT, default=[])
    with changing(work):
        for number in set(spare(work)).intersection(brought).difference(kept):
            work.remove_act(number)
    work.set_setting(_BROUGHT, [number for number in brought if number in kept])
