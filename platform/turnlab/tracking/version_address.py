"""Reads addresses such as `models:/NAME@ALIAS`, and looks them up without importing MLflow.

MLflow takes seconds to import, so the versions of a local store are read directly from SQLite.
"""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from turnlab.errors import UserError
from turnlab.tracking.store import Store
from turnlab.tracking.version_files import local_folder

_ADDRESS = re.compile(r"models:/(?P<name>[^/@]+)(?:/(?P<version>\d+|latest)|@(?P<alias>[\w-]+))")
_VERSION = """
    SELECT version, coalesce(storage_location, source) FROM model_versions
    WHERE name = :name AND current_stage != 'Deleted_Internal' AND (
        :version IN ('latest', CAST(version AS TEXT))
        OR version IN (
            SELECT version FROM registered_model_aliases WHERE name = :name AND alias = :alias
        )
    )
    ORDER BY version DESC LIMIT 1
"""


class LocalVersion(NamedTuple):
    name: str
    version: int
    folder: Path


def parse_address(address: str) -> dict[str, str | None]:
    """Return an address's `name`, and its `version` or its `alias`."""
    if not (match := _ADDRESS.fullmatch(address)):
        raise UserError(f"'{address}' should read models:/NAME/VERSION or models:/NAME@ALIAS")
    return match.groupdict()


def local_version(address: str, store: Store) -> LocalVersion | None:
    """Find a version whose files lie in a local store, which takes MLflow's client seconds.

    It returns None for all else: a remote store, one that was moved, or a version that doesn't
    exist. MLflow's client then finds the version, or says what is wrong.
    """
    wanted = parse_address(address)
    if not (store.is_local and store.database.is_file()):
        return None
    try:
        with closing(sqlite3.connect(store.database, timeout=60)) as connection:
            row = connection.execute(_VERSION, wanted).fetchone()
    except sqlite3.Error:
        return None
    folder = row and local_folder(row[1] or "")
    # Files inside a run are of the first release, and opening the store moves them out of it.
    if folder and folder.name == "artifacts" and folder.is_relative_to(store.artifacts):
        return LocalVersion(str(wanted["name"]), row[0], folder) if folder.is_dir() else None
    return None
