"""The studies in a folder, each of which is a work file."""

from datetime import datetime
from pathlib import Path
from typing import Any

from turnlab.errors import UserError
from turnlab.formats.catalogue import WORK_ENDING
from turnlab.formats.work.database import SETTLED, StorageError
from turnlab.labelling.opening import identify, is_work
from turnlab.labelling.uploads import safe_part
from turnlab.labelling.work import Work


def studies_in(folder: Path) -> dict[str, Path]:
    """Return the folder's work files, by their names without the ending."""
    paths = sorted(path for path in folder.iterdir() if is_work(path) and path.is_file())
    return {path.stem: path for path in paths if path.stem.strip(".") and path.stem.isprintable()}


def describe(path: Path) -> dict[str, Any]:
    """Return a study's `name` and when it was `changed`, and its `calls` or else its `problem`."""
    changed = datetime.fromtimestamp(path.stat().st_mtime).astimezone()
    about = {"name": path.stem, "changed": changed.isoformat()}
    try:
        with Work.open(path) as work:
            return about | {
                "calls": work.count_dialogues(),
                "coders": [c for c in work.coder_names() if c != SETTLED],
            }
    except (UserError, StorageError) as error:
        return about | {"problem": str(error).replace(f"{path}: ", "It ")}


def create(folder: Path, typed: str) -> str:
    """Make an empty study, and return its name."""
    name = " ".join(typed.split()).removesuffix(WORK_ENDING)
    if not name or len(name) > 50 or safe_part(name) != name or not name.isprintable():
        raise UserError(
            "a study's name is used as a file name, so it must have 1 to 50 characters, no dot at "
            'either end, and none of / \\ < > : " | ? *'
        )
    if name.casefold() in map(str.casefold, studies_in(folder)):
        raise UserError(f"there is a study called {name} already")
    with Work.open(folder / f"{name}{WORK_ENDING}", create=True) as work:
        identify(work)
    return name
