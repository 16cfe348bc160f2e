"""Finds and opens the model that an address names: in the registry, in a folder, or a class."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from turnlab.annotator import Annotator
from turnlab.errors import UserError
from turnlab.formats import ReadOptions
from turnlab.formats.tables.header import key
from turnlab.inference.column_drafts import ColumnDrafts, DraftColumn
from turnlab.inference.devices import choose_device
from turnlab.inference.elsewhere import COLUMN, LLM, Drafting, is_from_elsewhere
from turnlab.inference.loaded_model import Model
from turnlab.inference.stored_model import (
    MANIFEST,
    StoredModel,
    find_model,
    member_folder,
    ready_made,
    save_chain,
    save_model,
)
from turnlab.inference.user_code import Code, StoredCode, importable, read_code
from turnlab.system.temporary import temporary_folder
from turnlab.text.fingerprints import file_fingerprint
from turnlab.tracking.store import Store, StoreLike
from turnlab.tracking.version_address import local_version

if TYPE_CHECKING:
    from turnlab.inference.spec import ModelSpec

_CLASS_PATH = re.compile(r"(?:[^\W\d]\w*\.)+[A-Z]\w*")


def open_model(
    address: str,
    store: StoreLike = None,
    trust_code: bool = False,
    device: str | None = None,
    drafting: Drafting | None = None,
) -> Model:
    """Load a registered model, a folder, `MODULE.CLASS`, `llm:NAME` or `column:NAME`.

    Several are chained with `+` between. Only a language model or a column uses `drafting`.
    """
    device, models, drafting = device and choose_device(device), [], drafting or Drafting()
    if drafting.llm_options and not any(member.startswith(LLM) for member in members_of(address)):
        raise UserError(f"--llm-option is for {LLM}NAME. A stored model keeps its own settings.")
    for member in members_of(address):
        if member.startswith(COLUMN):
            models.append(Model(ColumnDrafts(member.removeprefix(COLUMN), drafting)))
        elif member.startswith(LLM):
            models.append(Model(_language_model(member.removeprefix(LLM), drafting)))
        elif _is_class(member):
            models.append(Model(_untrained(member)[0]))
        else:
            with temporary_folder() as scratch:
                stored = fetch_model(member, Store.locate(store), scratch, trust_code)
                models.append(Model.from_stored(stored, device))
    model = models[0] if len(models) == 1 else Model.chain(models)
    for drafter in model.drafters:
        drafter.connect(drafting)
    return model


def reading_for(model: object, options: ReadOptions, store: StoreLike = None) -> ReadOptions:
    """Keep the columns whose drafts a model or its address takes from being read as labels."""
    columns = model.draft_columns if isinstance(model, Model) else []
    names = [name for column in columns for name in column.names]
    for member in members_of(os.fspath(model)) if isinstance(model, str | os.PathLike) else ():
        if member.startswith(COLUMN):
            names += DraftColumn(member.removeprefix(COLUMN)).names
        elif not member.startswith(LLM):
            with suppress(OSError, ValueError):  # Loading it will say what is wrong.
                folder = _local_folder(member, store)
                stored = folder and find_model(folder, member)
                names += stored.manifest.draft_columns if stored else []
    named = {key(part) for given in options.columns.values() for part in given.split("+")}
    if both := next((name for name in names if key(name) in named), None):
        raise UserError(f"'{both}' holds the drafts, so --columns can't name it too")
    return replace(options, draft_columns=names)


def lacks_dimensions(address: str, store: StoreLike = None) -> bool:
    """Tell, without loading a model, that it gives at most one act. In doubt, this is false."""
    for member in members_of(address):
        if is_from_elsewhere(member):  # It has no codebook but the user's.
            continue
        folder = _local_folder(member, store)
        try:
            stored = folder and find_model(folder, member)
            parts = stored.members or [stored] if stored else []
            if folder is None or not all(part.codebook.is_simple for part in parts):
                return False
        except (OSError, ValueError):  # Loading it will say what is damaged.
            return False
    return True


def fetch_model(address: str, store: Store, scratch: Path, trust_code: bool) -> StoredModel:
    """Return the verified model at `models:/NAME/VERSION`, `models:/NAME@ALIAS` or a folder.

    One from a remote store is downloaded below `scratch`. A ready-made model goes by its name, so
    a folder of that name is written as in `./acts-en`.
    """
    if is_from_elsewhere(address):
        raise UserError(
            f"{address} is not a stored model. You can use it in `predict`, `evaluate`, `label` "
            "and `serve`. `turnlab run llm --register NAME` stores a language model's prompt."
        )
    if not (is_registered := address.startswith("models:")):
        folder = ready_made().get(address) or Path(address).expanduser()
    elif found := local_version(address, store):
        folder = found.folder
    else:
        from turnlab.tracking.registry import version_folder  # MLflow takes seconds to import.

        folder = version_folder(address, store, scratch)
    if model := find_model(folder, address):
        model.verify(trust_code or (is_registered and store.is_mine))
        return model
    if is_registered or (folder / "MLmodel").is_file():
        raise UserError(f"{address}: the model's {MANIFEST} is missing")
    raise UserError(
        f"{address} is not a model's folder. The ready-made model is {', '.join(ready_made())}, a "
        "registered one is models:/NAME/VERSION, and one that needs no training is MODULE.CLASS."
    )


def copy_model(
    address: str, store: Store, target: Path, trust_code: bool
) -> tuple[list[str], list[Path]]:
    """Store any model, class or chain whole in a new folder, without paths of this machine.

    Returns the settings whose paths were cut, and the local folders that it was copied from.
    """
    members, cut, sources = members_of(address), list[str](), list[Path]()
    for number, member in enumerate(members, start=1):
        folder = member_folder(target, number) if len(members) > 1 else target
        if _is_class(member):
            annotator, spec, code = _untrained(member)
            holds = annotator.training_text()
            about: dict[str, Any] = {
                "code": code,
                "codebook": Model(annotator).codebook,
                "training_text": holds,
            }
            save_model(folder, spec, annotator.export().as_stored(), annotator.tasks, **about)
            continue
        with temporary_folder() as scratch:
            stored = fetch_model(member, store, scratch, trust_code)
            cut += stored.copy_without_paths(folder)
            sources += [] if stored.folder.is_relative_to(scratch) else [stored.folder]
    if len(members) > 1:
        save_chain(target, len(members))
    return cut, sources


def pin(address: str, store: Store) -> str:
    """Return the address with a version's number in place of each alias and of `latest`."""

    def pinned(member: str) -> str:
        if not member.startswith("models:"):
            return member
        if found := local_version(member, store):
            return f"models:/{found.name}/{found.version}"
        from turnlab.tracking.registry import version_at  # MLflow takes seconds to import.

        version = version_at(member, store)
        return f"models:/{version.name}/{version.version}"

    return "+".join(map(pinned, members_of(address)))


def version_name(pinned: str) -> str:
    """Name a model for others. A folder is its name and a checksum, without this machine's path."""

    def name(member: str) -> str:
        folder = ready_made().get(member) or Path(member).expanduser()
        is_named = member.startswith("models:") or is_from_elsewhere(member)
        if is_named or not (model := find_model(folder, member)):
            return member
        return f"{folder.resolve().name}@{file_fingerprint(model.folder / MANIFEST)[:8]}"

    return "+".join(map(name, members_of(pinned)))


def members_of(address: str) -> list[str]:
    """Split a chain's address. The path of a folder may have a `+` too."""
    return [address] if Path(address).exists() else [part.strip() for part in address.split("+")]


def _local_folder(member: str, store: StoreLike) -> Path | None:
    """Return where a model would lie, unless only MLflow can find it."""
    if member.startswith("models:"):
        return found.folder if (found := local_version(member, Store.locate(store))) else None
    return ready_made().get(member) or Path(member).expanduser()


def _language_model(name: str, drafting: Drafting) -> Annotator:
    from turnlab.inference.language_model.annotator import LanguageModel  # Slow to import.
    from turnlab.inference.settings import build, complete

    if not drafting.codebook:
        raise UserError(f"{LLM}{name} needs a codebook. Name one with --codebook FILE.")
    given = {**drafting.llm_options, "name": name, "url": drafting.llm_url or ""}
    model = build(LanguageModel, "llm", complete(LanguageModel, "llm", given))
    model.codebook = drafting.codebook
    return model


def _is_class(address: str) -> bool:
    return bool(_CLASS_PATH.fullmatch(address)) and not Path(address).exists()


def _untrained(class_path: str) -> tuple[Annotator, "ModelSpec", Code]:
    from turnlab.inference.spec import ModelSpec  # A stored model may need no settings parser.

    with importable():
        stored = StoredCode(code := read_code([class_path]))
    with stored.active():
        annotator = (spec := ModelSpec(class_path, {}).with_settings({})).build()
    if hasattr(annotator, "training_step") or type(annotator).prepare is not Annotator.prepare:
        raise UserError(f"{class_path} must be trained first, by `turnlab run` with --register")
    return stored.lend_to(annotator), spec, code
