"""Registers, promotes and exports models."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Unpack

from turnlab.api.arguments import PathLike, Reading, as_source, read_options
from turnlab.errors import UserError
from turnlab.inference import profile
from turnlab.inference.stored_model import StoredModel
from turnlab.system.atomic import staged
from turnlab.system.temporary import temporary_folder
from turnlab.tracking import promotion, registry
from turnlab.tracking.contest import ContestCorpus
from turnlab.tracking.model_address import copy_model, pin, version_name
from turnlab.tracking.provenance import source_tags
from turnlab.tracking.pyfunc import save_pyfunc, store_model
from turnlab.tracking.runs import closing_run, create_run
from turnlab.tracking.store import Store

log = logging.getLogger(__name__)

_EXPERIMENT = "registered by hand"


def export(
    model: PathLike, folder: PathLike, *, store: PathLike | None = None, trust_code: bool = False
) -> None:
    """Copy any model or chain into a new or empty folder, where it works without the store."""
    target = Path(folder).expanduser()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UserError(f"{target} exists. Name a new or empty folder.")
    with temporary_folder() as scratch:
        copy, sources = _copy(os.fspath(model), Store.locate(store), scratch, trust_code)
        with staged(target, overwrite=False, sources=sources) as draft:
            save_pyfunc(copy, draft)
        holds, code = copy.training_text, ", ".join(copy.code_files)
    log.info("Exported %s to %s. It holds %s. %s", model, target, holds, profile.HOLDS)
    if code:
        log.info("It also holds your code, which runs with --trust-code: %s", code)


def register(
    model: PathLike,
    name: str,
    *,
    store: PathLike | None = None,
    trust_code: bool = False,
    upload_text: bool = False,
    upload_code: bool = False,
) -> str:
    """Keep a copy of any model or chain as the next version of `name`, and return its address.

    A remote store gets the model's training text only with `upload_text`, and a user's code only
    with `upload_code`.
    """
    registry.check_name(name)
    located = Store.locate(store)
    pinned = pin(os.fspath(model), located)
    with temporary_folder() as scratch:
        copy, _ = _copy(pinned, located, scratch, trust_code)
        registry.require_consent(located, upload_text, upload_code, copy.code_files)
        source = version_name(pinned)
        tags = {"recipe": source, "tasks": ", ".join(copy.tasks), "corpus": copy.manifest.corpus}
        experiment = located.experiment(_EXPERIMENT)
        with closing_run(create_run(located, experiment, name, tags | source_tags(None))) as run:
            store_model(run, copy)
            address = registry.add_version(run, name, f"A copy of:\n\n    {source}"[:3000])
        log.info("Registered %s. It holds %s. %s", address, copy.training_text, profile.HOLDS)
        if copy.code_files:
            log.info("It also holds your code: %s", ", ".join(copy.code_files))
    return address


def promote(
    name: str,
    version: int | None = None,
    *,
    on: PathLike | None = None,
    asr: bool = False,
    force: bool = False,
    rollback: bool = False,
    reason: str | None = None,
    store: PathLike | None = None,
    trust_code: bool = False,
    announce: Callable[[str], None] = log.info,
    **reading: Unpack[Reading],
) -> int:
    """Make a version the champion if it beats the current one, and return its number.

    The default is the newest version. If it isn't clearly better, UserError is raised. `announce`
    is called with the result of the comparison, and the other arguments are the options of `turnlab
    promote`.
    """
    if rollback and version is not None:
        raise UserError("--rollback takes no --version. To go to a given one, use --force.")
    located, address = Store.locate(store), f"models:/{name}@champion"
    if rollback:
        number = promotion.roll_back(located, name, reason, trust_code)
        announce(f"{address} is version {number} again.")
        return int(number)
    number, has_moved = promotion.promote(
        located,
        name,
        version,
        on=ContestCorpus(as_source(on), read_options(reading)) if on else None,
        force=force,
        asr=asr,
        reason=reason,
        trust_code=trust_code,
        report=announce,
    )
    announce(
        f"{address} is now version {number}."
        if has_moved
        else f"{address} is version {number} already."
    )
    return int(number)


def _copy(
    address: str, store: Store, scratch: Path, trust_code: bool
) -> tuple[StoredModel, list[Path]]:
    """Return a copy of a model that is sure to load, and the local folders that it came from."""
    cut, sources = copy_model(address, store, scratch / "model", trust_code)
    for setting in cut:
        log.info("model.%s named a path on this machine. Only its last part is kept.", setting)
    (copy := StoredModel(scratch / "model")).load()
    return copy, sources
