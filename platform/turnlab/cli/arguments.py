"""The parser, and the options that several commands share."""

import re
from argparse import Action, ArgumentParser, Namespace, _SubParsersAction
from typing import TYPE_CHECKING, Any, NoReturn

from turnlab.errors import UserError

if TYPE_CHECKING:
    from turnlab.formats import ReadOptions

Commands = _SubParsersAction  # What `add_subparsers` returns.
OUTPUTS = "ends in .xlsx, .csv, .tsv, .jsonl, .eaf, or .json for Label Studio"


class Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")


class _Pairs(Action):
    def __call__(self, parser: ArgumentParser, options: Namespace, text: Any, *_: Any) -> None:
        earlier = getattr(options, self.dest) or {}
        setattr(options, self.dest, earlier | pairs(self.option_strings[0], text))


def pairs(flag: str, text: str) -> dict[str, str]:
    """Of `a=b,c=d`. A comma that no `=` precedes is part of a name, as in `Doe, Jo=user`."""
    found = re.findall(r"([^=]+)=([^=]*?)(?:,(?=[^=]+=)|\Z)", text)
    if not found or len(found) != text.count("="):
        raise UserError(f"{flag} takes NAME=VALUE, or several with commas between, not '{text}'")
    return {name.strip(): value.strip() for name, value in found}


def add_store(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--store",
        help="the store's folder or address (default: MLFLOW_TRACKING_URI, or else ./mlruns)",
    )


def add_storage(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--storage",
        help="Optuna's file or address (default: TURNLAB_STUDIES, or else optuna.db in the store)",
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_reading(parser: ArgumentParser, section: str = "") -> None:
    """With a `section`, the options set those keys of a recipe."""
    group = parser.add_argument_group("reading files")
    group.add_argument(
        "--encoding", dest=f"{section}encoding", metavar="NAME", help="(default: UTF-8)"
    )
    group.add_argument(
        "--columns",
        dest=f"{section}columns",
        action=_Pairs,
        metavar="text=Words,...",
        help="a table's names for dialogue, speaker, text, act, role, split, start_time, end_time",
    )
    group.add_argument(
        "--roles",
        dest=f"{section}roles",
        action=_Pairs,
        metavar="Sam=system,...",
        help="the speakers' roles; *=user stands for all others",
    )
    group.add_argument(
        "--format",
        dest=f"{section}format",
        metavar="NAME",
        help="csv, xlsx, txt, vtt, srt, json, jsonl, eaf or conll: read a file as this whatever "
        "its ending, and of a folder only such files",
    )


def reading(options: Namespace, **more: Any) -> "ReadOptions":
    from turnlab.formats import ReadOptions

    given = {name: getattr(options, name) for name in ("encoding", "columns", "roles", "format")}
    return ReadOptions(**{name: value for name, value in given.items() if value}, **more)


def add_output_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--to",
        metavar="FORMAT",
        help="xlsx, csv, tsv, jsonl, eaf or label-studio, whatever the output's ending",
    )
    add_overwrite(parser)


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")


def add_corpus_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--option",
        dest="options",
        metavar="NAME=VALUE",
        type=lambda text: text.partition("=")[::2],
        action="append",
        default=[],
        help="an option of a named corpus; see `turnlab corpus list`",
    )
