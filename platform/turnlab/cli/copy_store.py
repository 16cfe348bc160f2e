"""`turnlab copy-store`: make a copy of a local store that shares no file with it."""

import logging
from argparse import Namespace
from pathlib import Path

from turnlab.cli import arguments
from turnlab.cli.arguments import Commands, Parser

log = logging.getLogger(__name__)


def add_command(commands: "Commands[Parser]") -> None:
    parser = commands.add_parser("copy-store", help="copy the store, with its runs and models")
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="a new or empty folder")
    arguments.add_store(parser)
    parser.set_defaults(execute=execute)


def execute(options: Namespace) -> None:
    from turnlab.tracking.store import Store

    store = Store.locate(options.store)
    store.copy_to(options.folder.expanduser())
    log.info("Copied %s. Use the copy with --store %s", store, options.folder)
