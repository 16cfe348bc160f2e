"""`turnlab export`: copy a model to a folder that works without the store."""

import logging
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from turnlab.cli import arguments
from turnlab.cli.arguments import Commands, Parser
from turnlab.errors import UserError

log = logging.getLogger(__name__)


def add_command(commands: "Commands[Parser]") -> None:
    parser = commands.add_parser("export", help="copy a model to a folder, for a colleague")
    arguments.add_model(parser)
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="a new or empty folder")
    parser.set_defaults(execute=execute)


def execute(options: Namespace) -> None:
    folder = options.folder.expanduser()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists. Name a new or empty folder.")

    from turnlab.atomic import staged
    from turnlab.data import profile
    from turnlab.tracking.model_folder import load_model
    from turnlab.tracking.pyfunc import save_pyfunc
    from turnlab.tracking.registry import fetch_model
    from turnlab.tracking.store import Store

    with TemporaryDirectory() as scratch:
        fetched = fetch_model(options.model, Store.locate(options.store), Path(scratch))
        holds = load_model(fetched).training_text()
        with staged(folder) as draft:
            save_pyfunc(fetched, draft)
    log.info("Exported %s to %s. It holds %s; and %s.", options.model, folder, holds, profile.HOLDS)
