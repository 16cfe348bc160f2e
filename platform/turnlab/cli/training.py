"""What `run` and `tune` share: options whose meaning depends on the file that they are given."""

from argparse import REMAINDER, ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from turnlab.cli import arguments, model_options
from turnlab.cli.arguments import Commands, Parser

if TYPE_CHECKING:
    from turnlab.experiments.setting import Request


def add_command(
    commands: "Commands[Parser]", name: str, help: str, execute: Callable[[str, list[str]], None]
) -> None:
    # This parser takes no options, and hands all words on.
    parser = commands.add_parser(name, help=help, add_help=False, prefix_chars="\0")
    parser.add_argument("words", nargs=REMAINDER)
    parser.set_defaults(execute=lambda options: execute(parser.prog, options.words))


def add_options(parser: Parser) -> None:
    parser.add_argument("-h", "--help", action="store_true", help="with a file: its keys too")
    parser.add_argument(
        "--workers",
        type=_positive,
        metavar="N",
        help="jobs run at once (default: 1, or what the cluster has room for)",
    )
    parser.add_argument("--ray", metavar="ADDRESS", help="run on a Ray cluster: auto or HOST:PORT")
    parser.add_argument("--register", metavar="NAME", help="keep the best model under this name")
    parser.add_argument("--print-config", action="store_true", help="print the settings and stop")
    parser.add_argument(
        "--upload-text", action="store_true", help="let a remote store have your transcripts"
    )
    parser.add_argument(
        "--upload-code", action="store_true", help="let a remote store have your model's code"
    )
    model_options.add_trust_code(parser)
    arguments.add_reading(parser, "data.")
    arguments.add_store(parser)
    arguments.add_json(parser)


def request(options: Namespace, again: bool = False) -> "Request":
    from turnlab.executors.choice import Placement
    from turnlab.experiments.setting import Request
    from turnlab.tracking.store import Store

    store, placement = Store.locate(options.store), Placement(options.workers, options.ray)
    return Request(
        store,
        placement,
        options.register,
        options.upload_text,
        again,
        options.upload_code,
        options.trust_code,
    )


def attach_report(options: Namespace, *parent_ids: str) -> None:
    from turnlab.tracking.store import Store
    from turnlab_dashboards.report.page import attach

    attach(Store.locate(options.store), parent_ids)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError("must be 1 or more")
    return int(text)
