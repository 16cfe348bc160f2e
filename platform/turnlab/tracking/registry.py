"""Registers models, and opens the one that a user names."""

import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.artifacts import download_artifacts
from mlflow.entities import Run as StoredRun
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from turnlab.data.profile import Profile
from turnlab.errors import UserError, unknown
from turnlab.model import DialogueModel
from turnlab.tracking.model_folder import MANIFEST, check_model, load_model, read_profile
from turnlab.tracking.pyfunc import save_pyfunc
from turnlab.tracking.runs import Run
from turnlab.tracking.store import Store

_NAME = r"\w[\w .-]{0,199}"
_URI = re.compile(r"models:/(?P<name>[^/@]+)(?:/(?P<version>\d+|latest)|@(?P<alias>[\w-]+))")


def check_name(name: str) -> None:
    if not re.fullmatch(_NAME, name):
        raise UserError(f"'{name}' can't name a model. Use letters, digits, '-', '_' and '.'.")


def store_pyfunc(run: Run, model_folder: Path) -> None:
    with TemporaryDirectory() as scratch:
        save_pyfunc(model_folder, Path(scratch, "model"))
        run.log_folder("model", Path(scratch, "model"))


def version_of(run: Run, name: str) -> str | None:
    """The address under which a run's model has this name already."""
    versions = run.store.client.search_model_versions(f"run_id = '{run.id}'")
    return next((f"models:/{name}/{v.version}" for v in versions if v.name == name), None)


def add_version(run: Run, name: str, tags: Mapping[str, str]) -> str:
    """Make the model stored with a run the next version of `name`. Returns its address."""
    client = run.store.client
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    source = f"{client.get_run(run.id).info.artifact_uri}/model"
    own_tags = {key: value for key, value in tags.items() if not key.startswith("mlflow.")}
    return f"models:/{name}/{client.create_model_version(name, source, run.id, own_tags).version}"


def run_of(store: Store, version: ModelVersion) -> StoredRun | None:
    """None once `mlflow gc` has removed it."""
    try:
        return store.client.get_run(version.run_id) if version.run_id else None
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def open_model(address: str, store: Store) -> DialogueModel:
    """Load `models:/NAME/VERSION`, `models:/NAME@ALIAS` or a model's folder."""
    with TemporaryDirectory() as scratch:
        return load_model(fetch_model(address, store, Path(scratch)))


def open_with_profile(address: str, store: Store) -> tuple[DialogueModel, Profile | None]:
    with TemporaryDirectory() as scratch:
        folder = fetch_model(address, store, Path(scratch))
        return load_model(folder), read_profile(folder)


def fetch_model(address: str, store: Store, scratch: Path) -> Path:
    """The folder of a stored model that is whole. A registered one is copied below `scratch`."""
    folder = _fetch(address, store, scratch)
    try:
        check_model(folder)
    except UserError as error:
        raise UserError(f"{address}: {error}") from None
    return folder


def _fetch(address: str, store: Store, scratch: Path) -> Path:
    if not address.startswith("models:"):
        return _own_folder(Path(address).expanduser(), address)
    if not (match := _URI.fullmatch(address)):
        raise UserError(f"'{address}' should read models:/NAME/VERSION or models:/NAME@ALIAS")
    store.require()
    version = find_version(store, match["name"], match["version"], match["alias"])
    source = store.client.get_model_version_download_uri(version.name, version.version)
    try:
        folder = download_artifacts(source, dst_path=str(scratch), tracking_uri=store.uri)
    except MlflowException:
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
