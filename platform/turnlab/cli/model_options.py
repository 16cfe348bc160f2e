"""The options of the commands that open a model."""

from argparse import ArgumentParser
from pathlib import Path

from turnlab.cli import arguments


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="models:/NAME/VERSION, models:/NAME@ALIAS or a folder"
    )
    add_trust_code(parser)
    arguments.add_store(parser)


def add_model_and_inputs(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("inputs", metavar="INPUT", nargs="+", type=Path, help="files or folders")
    parser.add_argument(
        "--asr", action="store_true", help="use the recogniser's 1-best as the text"
    )
    arguments.add_reading(parser)


def add_trust_code(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--trust-code",
        action="store_true",
        help="run the code that comes with a model from a folder or a remote store",
    )
