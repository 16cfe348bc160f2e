"""Finds the MLflow store, and creates it on first use."""

import logging
import os
import re
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlparse
from urllib.request import url2pathname

from filelock import FileLock

from turnlab.errors import UserError
from turnlab.system.addresses import with_quoted_password, without_passwords
from turnlab.system.atomic import staged
from turnlab.system.privacy import close_to_strangers, is_mine, keep_as_private, make_private
from turnlab.system.temporary import lasting_folder
from turnlab.tracking.migration import give_versions_their_files
from turnlab.tracking.relocation import FOLDER_TAG, copy_database, relocate, relocate_folder
from turnlab.tracking.schema_upgrade import upgrade_schema

if TYPE_CHECKING:
    from mlflow import MlflowClient

SQLITE = "sqlite:///"
VIEW = "turnlab"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
_FOLDERS = ("artifacts", "recipes", "work")
_USER, _PASSWORD, _TOKEN = (f"MLFLOW_TRACKING_{part}" for part in ("USERNAME", "PASSWORD", "TOKEN"))


@dataclass(frozen=True, repr=False)
class Store:
    uri: str
    folder: Path
    """A local store's folder, or else ./mlruns. It also holds checkpoints and studies."""
    login: dict[str, str] = field(default_factory=dict, compare=False)
    """MLflow's variables for a server. They travel with the store to workers."""

    @classmethod
    def locate(cls, named: "StoreLike" = None) -> "Store":
        """Return the named store, or else that of `MLFLOW_TRACKING_URI`, or else ./mlruns."""
        if isinstance(named, Store):
            return named
        place = os.fspath(named or os.environ.get("MLFLOW_TRACKING_URI") or "mlruns")
        if place.startswith(SQLITE):
            database = sqlite_file(place)
        elif place.startswith("file:"):
            database = Path(url2pathname(urlparse(place).path), "mlflow.db")
        elif "://" in place or place == "databricks":
            uri, login = _split_login(place)
            return cls(uri, Path("mlruns").resolve(), login)
        else:
            database = Path(place) if place.endswith(".db") else Path(place, "mlflow.db")
        database = database.expanduser().resolve()
        return cls(sqlite_uri(database), database.parent)

    def __repr__(self) -> str:
        """Return the store's place, without a password."""
        return str(self.database) if self.is_local else without_passwords(self.uri)

    @property
    def is_local(self) -> bool:
        return self.uri.startswith(SQLITE)

    @property
    def is_mine(self) -> bool:
        """Whether it is this user's own local store, whose models' code they wrote."""
        return self.is_local and is_mine(self.database)

    @property
    def is_read_only(self) -> bool:
        paths = [self.database, self.folder] if self.is_local and self.database.exists() else []
        return not all(os.access(path, os.W_OK) for path in paths)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://", "databricks"))

    @property
    def database(self) -> Path:
        return sqlite_file(self.uri)

    @property
    def artifacts(self) -> Path:
        return self.folder / "artifacts"

    @property
    def client(self) -> "MlflowClient":
        from sqlalchemy.exc import SQLAlchemyError

        os.environ.update(self.login)
        try:
            return _opened(self)
        except (SQLAlchemyError, sqlite3.DatabaseError, ImportError) as error:
            reason = getattr(error, "orig", error)
            raise UserError(f"cannot open the store at {self}: {reason}") from None

    def require(self) -> None:
        """Refuse to read a local store that isn't there, which MLflow would create empty."""
        if self.is_local and not self.database.is_file():
            raise UserError(
                f"there is no store at {self}. Go to the folder where you ran `turnlab run`, "
                "or name its mlruns folder with --store."
            )

    def require_writable(self) -> None:
        if self.is_read_only:
            raise UserError(
                f"the store at {self} is read-only. Name another with --store, or copy it with "
                "`turnlab copy-store`."
            )

    def copy_to(self, folder: Path) -> None:
        """Copy a local store. A plain copy would go on naming this one's files as its own."""
        if not self.is_local:
            raise UserError(f"only a local store can be copied, and {self} is not local")
        self.require()
        target = folder.resolve()
        if target.exists() and (target.is_file() or any(target.iterdir())):
            raise UserError(f"{folder} exists. Name a new or empty folder.")
        # The folder of a database with another name may hold anything else too.
        names = ["artifacts", "recipes", *(path.name for path in self.folder.glob("[0-9]*/"))]
        if any(target.is_relative_to(self.folder / name) for name in names):
            raise UserError(f"{folder} lies inside the store. Name a folder outside it.")
        with staged(target, overwrite=False, sources=[self.database]) as draft:
            draft.mkdir()
            copy_database(self.database, draft / "mlflow.db")
            if (studies := self.folder / "optuna.db").is_file():
                copy_database(studies, draft / studies.name)
            for name in names:
                if (self.folder / name).is_dir():
                    shutil.copytree(self.folder / name, draft / name, copy_function=shutil.copyfile)
            relocate_folder(draft / "mlflow.db", self.folder, target)
            relocate(draft / "mlflow.db", target / "artifacts")

    def experiment(self, name: str) -> str:
        """Return an experiment's id. It is created if need be, and a local store too."""
        from mlflow.exceptions import MlflowException

        self.require_writable()
        location, tags = None, _EXPERIMENT_TAGS
        if self.is_local:
            create_database(self.database, _migrate)
            folder = re.sub(r"\W+", "-", name).strip("-")[:100] or "experiment"
            location, tags = (self.artifacts / folder).as_uri(), tags | {FOLDER_TAG: folder}
        self._make_folders()
        try:
            if (found := self.client.get_experiment_by_name(name)) is None:
                return self.client.create_experiment(name, location, tags)
        except MlflowException as error:
            if error.error_code == "RESOURCE_ALREADY_EXISTS":  # Another command was quicker.
                return self.experiment(name)
            raise UserError(f"cannot use the store at {self}: {error.error_code}") from None
        if found.lifecycle_stage != "active":
            raise UserError(f"the experiment '{name}' was deleted. Name another with --experiment.")
        return str(found.experiment_id)

    def _make_folders(self) -> None:
        """Create the store's folders, for those who can read its database or else for this user."""
        for name in _FOLDERS if self.is_local else ["work"]:
            with suppress(FileExistsError):
                (folder := self.folder / name).mkdir(parents=True)
                if self.is_local:
                    keep_as_private([folder], self.folder, [self.database])
                else:
                    make_private(folder)
            close_to_strangers(folder)


StoreLike = Store | str | os.PathLike[str] | None


def sqlite_uri(file: Path) -> str:
    """Quoted, as SQLAlchemy reads `%20` as a space and `?` as the start of options."""
    return SQLITE + quote(file.as_posix(), safe="/: ")


def sqlite_file(uri: str) -> Path:
    return Path(unquote(uri.removeprefix(SQLITE).partition("?")[0]))


def create_database(file: Path, create_schema: Callable[[Path], None]) -> None:
    """Create a private database once and whole, even if commands run at once or are killed.

    `create_schema` must close the file, as Windows can't rename it while it is open.
    """
    if file.exists():
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_name(".lock")):
        if not file.exists():
            with staged(file) as draft:
                create_schema(draft)
                make_private(draft)


def _split_login(address: str) -> tuple[str, dict[str, str]]:
    """MLflow quotes a server's address in its errors, so the password must not be in it."""
    login = {name: os.environ[name] for name in (_USER, _PASSWORD, _TOKEN) if name in os.environ}
    if match := re.fullmatch(r"(https?://)([^/:]*):(.*)@(.*)", address):
        address = match[1] + match[4]
        login |= {_USER: unquote(match[2]), _PASSWORD: unquote(match[3])}
    return with_quoted_password(address), login


@cache
def _opened(store: Store) -> "MlflowClient":
    if store.is_read_only:
        # Its paths may need mending, and MLflow may write on opening.
        copy_database(store.database, copy := lasting_folder() / "mlflow.db")
        client = _connect_locally(copy, backup=False)
        relocate(copy, store.artifacts)
        return client
    if not store.is_local:
        return _connect(store.uri)
    client = _connect_locally(store.database, backup=True)
    for name in (store.database.name, "optuna.db", *_FOLDERS):
        close_to_strangers(store.folder / name)
    relocate(store.database, store.artifacts)
    give_versions_their_files(client, store.database)
    return client


def _connect_locally(database: Path, backup: bool) -> "MlflowClient":
    """Connect to a database, which is first migrated if an older MLflow wrote it."""
    from mlflow.store import db_migrations

    # MLflow itself would refuse it or, if it lacks tables, migrate it in place without a backup.
    upgrade_schema(database, "MLflow", Path(db_migrations.__file__).parent, _migrate, backup)
    return _connect(sqlite_uri(database))


def _migrate(database: Path) -> None:
    """Give a new or older database the schema of the installed MLflow, and close it."""
    from mlflow.store.db.utils import _initialize_tables, _upgrade_db
    from sqlalchemy import Engine, NullPool, create_engine

    _quieten_mlflow()
    update: Callable[[Engine], None] = _upgrade_db if database.exists() else _initialize_tables
    update(create_engine(sqlite_uri(database), poolclass=NullPool))


def _connect(uri: str) -> "MlflowClient":
    from mlflow import MlflowClient  # Takes seconds, which a mistyped store needn't wait.

    _quieten_mlflow()
    return MlflowClient(tracking_uri=uri, registry_uri=uri)


def _quieten_mlflow() -> None:
    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.WARNING)
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
