"""Registers models, and opens the one that a user names."""

import re
from pathlib import Path

from mlflow.artifacts import download_artifacts
from mlflow.entities import LoggedModel
from mlflow.entities import Run as StoredRun
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from turnlab.data.profile import Profile
from turnlab.errors import UserError, unknown
from turnlab.model import DialogueModel
from turnlab.temporary import temporary_folder
from turnlab.tracking.model_folder import (
    MANIFEST,
    check_model,
    code_files,
    load_model,
    read_profile,
)
from turnlab.tracking.pyfunc import save_pyfunc
from turnlab.tracking.runs import Run
from turnlab.tracking.store import Store
from turnlab.tracking.version_files import log_model, version_tags

_MODEL_TAG = "logged_model"
_NAME = r"\w[\w .-]{0,199}"
_URI = re.compile(r"models:/(?P<name>[^/@]+)(?:/(?P<version>\d+|latest)|@(?P<alias>[\w-]+))")


def check_name(name: str) -> None:
    if not re.fullmatch(_NAME, name):
        raise UserError(f"'{name}' can't name a model. Use letters, digits, '-', '_' and '.'.")


def version_of(run: Run, name: str) -> str | None:
    """The address under which a run's model has this name already."""
    versions = run.store.client.search_model_versions(f"run_id = '{run.id}'")
    return next((f"models:/{name}/{v.version}" for v in versions if v.name == name), None)


def has_model(run: Run) -> bool:
    """Whether the store has the run's model, from an earlier `store_model`."""
    return _logged_model(run) is not None


def store_model(run: Run, model_folder: Path) -> None:
    """Keep a run's model in the store, apart from the run's own files."""
    client = run.store.client
    with temporary_folder() as scratch:
        save_pyfunc(model_folder, scratch / "model")
        logged = log_model(client, client.get_run(run.id), scratch / "model")
    holds = load_model(model_folder).training_text()
    run.set_tags({"training_text": holds, _MODEL_TAG: logged.model_id})


def add_version(run: Run, name: str) -> str:
    """Make a run's stored model the next version of `name`. Returns its address."""
    client, model = run.store.client, _logged_model(run)
    assert model is not None
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    tags = version_tags(client.get_run(run.id))
    version = client.create_model_version(
        name, model.artifact_location, run.id, tags, model_id=model.model_id
    )
    return f"models:/{name}/{version.version}"


def _logged_model(run: Run) -> LoggedModel | None:
    client = run.store.client
    if (model_id := client.get_run(run.id).data.tags.get(_MODEL_TAG)) is None:
        return None
    try:
        return client.get_logged_model(model_id)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def run_of(store: Store, version: ModelVersion) -> StoredRun | None:
    """None once `mlflow gc` has removed it."""
    try:
        return store.client.get_run(version.run_id) if version.run_id else None
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def open_model(address: str, store: Store, trust_code: bool = False) -> DialogueModel:
    """Load `models:/NAME/VERSION`, `models:/NAME@ALIAS` or a model's folder."""
    return open_with_profile(address, store, trust_code)[0]


def open_with_profile(
    address: str, store: Store, trust_code: bool
) -> tuple[DialogueModel, Profile | None]:
    with temporary_folder() as scratch:
        folder = fetch_model(address, store, scratch, trust_code)
        return load_model(folder), read_profile(folder)


def fetch_model(address: str, store: Store, scratch: Path, trust_code: bool) -> Path:
    """The folder of a stored model that is whole and may be loaded.

    One from a remote store is downloaded below `scratch`.
    """
    folder = _fetch(address, store, scratch)
    try:
        check_model(folder)
    except UserError as error:
        raise UserError(f"{address}: {error}") from None
    require_trust(address, folder, trust_code or (address.startswith("models:") and store.is_mine))
    return folder


def require_trust(address: str, folder: Path, is_trusted: bool) -> None:
    if not is_trusted and (files := code_files(folder)):
        raise UserError(
            f"{address} comes with code, which loading it would run: {', '.join(files)}. "
            "If you trust whoever made it, add --trust-code (in Python, trust_code=True)."
        )


def _fetch(address: str, store: Store, scratch: Path) -> Path:
    if not address.startswith("models:"):
        return _own_folder(Path(address).expanduser(), address)
    if not (match := _URI.fullmatch(address)):
        raise UserError(f"'{address}' should read models:/NAME/VERSION or models:/NAME@ALIAS")
    store.require()
    version = find_version(store, match["name"], match["version"], match["alias"])
    source = store.client.get_model_version_download_uri(version.name, version.version)
    try:
        # A local model is read where it lies.
        target = None if source.startswith("file:") else str(scratch)
        folder = download_artifacts(source, dst_path=target, tracking_uri=store.client.tracking_uri)
    except (MlflowException, OSError):
        raise UserError(f"the files of {address} are missing from {source}") from None
    return _own_folder(Path(folder), address)


def find_version(store: Store, name: str, number: str | None, alias: str | None) -> ModelVersion:
    client = store.client
    try:
        registered = client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise UserError(f"cannot use the store at {store}: {error.error_code}") from None
        raise unknown("model", name, [m.name for m in client.search_registered_models()]) from None
    if alias and alias not in registered.aliases:
        raise unknown(f"alias of {name}", alias, registered.aliases)
    latest = max((int(version.version) for version in registered.latest_versions), default=0)
    wanted = registered.aliases[alias] if alias else latest if number == "latest" else number
    try:
        return client.get_model_version(name, str(wanted))
    except MlflowException:
        raise UserError(f"'{name}' has no version {wanted}. Its newest is {latest}.") from None


def _own_folder(folder: Path, address: str) -> Path:
    """Takes a pyfunc folder, or the model's own folder inside it."""
    for manifest in [folder / MANIFEST, *folder.glob(f"artifacts/*/{MANIFEST}")]:
        if manifest.is_file():
            return manifest.parent
    if address.startswith("models:") or (folder / "MLmodel").is_file():
        raise UserError(f"{address}: the model's {MANIFEST} is missing")
    raise UserError(f"{address} is no model's folder. A registered model is models:/NAME/VERSION.")
