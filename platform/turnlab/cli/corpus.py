"""`turnlab corpus`: list, fetch, preview, count and convert corpora, and start a codebook."""

import json
import re
from argparse import Namespace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import turnlab
from turnlab.cli import arguments
from turnlab.cli.arguments import Commands, Parser
from turnlab.cli.terminal import show_lines, show_table
from turnlab.errors import UserError

if TYPE_CHECKING:
    from turnlab.formats.preview import Preview

_ACTS_SHOWN = 10


def add_command(commands: "Commands[Parser]") -> None:
    """Add `corpus` and its actions to the command line."""
    parser = commands.add_parser("corpus")
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    actions.add_parser("list", help="list the named corpora").set_defaults(execute=_list)

    fetch = actions.add_parser("fetch", help="download a named corpus")
    fetch.add_argument("name", metavar="NAME")
    fetch.set_defaults(execute=_fetch)

    preview = actions.add_parser("preview", help="show how a file is read, and what is left out")
    preview.add_argument("path", metavar="FILE", type=Path)
    preview.add_argument(
        "--lines", type=int, default=20, metavar="N", help="how many turns to show (default: 20)"
    )
    arguments.add_reading(preview)
    arguments.add_json(preview)
    preview.set_defaults(execute=_preview)

    stats = actions.add_parser("stats", help="count dialogues, turns, segments and acts")
    convert = actions.add_parser("convert", help="write a corpus in another format")
    codebook = actions.add_parser(
        "codebook", help="write a codebook with the codes that a corpus has"
    )
    for action, execute in ((stats, _stats), (convert, _convert), (codebook, _codebook)):
        action.add_argument("corpus", metavar="CORPUS", help="a name, a file or a folder")
        arguments.add_corpus_options(action)
        arguments.add_reading(action)
        action.set_defaults(execute=execute)
    arguments.add_json(stats)
    codebook.add_argument(
        "output", metavar="OUT", type=Path, help="ends in .csv, .tsv, .xlsx, .yaml or .qdc"
    )
    codebook.add_argument(
        "--examples",
        type=int,
        default=2,
        metavar="N",
        help="how many examples each code gets (default: 2)",
    )
    arguments.add_overwrite(codebook)
    convert.add_argument("output", metavar="OUT", type=Path, help=arguments.OUTPUTS)
    arguments.add_output_options(convert)
    coding = convert.add_argument_group("for coders and audits")
    shown, audit = coding.add_mutually_exclusive_group(), coding.add_mutually_exclusive_group()
    shown.add_argument(
        "--blind", action="store_true", help="leave out all acts and drafts, for another coder"
    )
    shown.add_argument(
        "--show-audit-drafts", action="store_true", help="don't hide the drafts of an audit's rows"
    )
    audit.add_argument(
        "--refit-audit",
        action="store_true",
        help="accept that whole dialogues were removed, for a reason unrelated to their acts",
    )
    audit.add_argument(
        "--drop-audit", action="store_true", help="give the audit up, and keep its labels"
    )


def _list(options: Namespace) -> None:
    for corpus, folder in turnlab.list_corpora():
        place = folder or "fetched on first use" if corpus.downloads else "built in"
        print(f"{corpus.name}: {corpus.description}")
        print(f"  {corpus.credit}\n  Licence: {corpus.licence}\n  Files: {place}")
        for option, (default, *others) in corpus.options.items():
            print(f"  Option {option}: {default} (default), {', '.join(others)}")


def _fetch(options: Namespace) -> None:
    corpus, folder = turnlab.fetch_corpus(options.name)
    print(f"{corpus.title}: {len(corpus.dialogues):,} dialogues, {folder or 'built in'}")


def _preview(options: Namespace) -> None:
    found = turnlab.preview(**arguments.keywords(options))
    if options.json:
        print(json.dumps(found.as_json()))
    elif found.kind != "other" or found.turns or not found.error:
        _show_preview(found, options.lines)
    if found.error:
        raise UserError(re.sub(r" ?`turnlab corpus preview [^`]*`[^.]*\.", "", found.error))


def _show_preview(found: "Preview", most: int) -> None:
    """Print the first turns, and then each line or part of the file that was left out."""
    speakers = ", ".join(f"{name} {turns:,}" for name, turns in islice(found.speakers.items(), 30))
    how = f"read as {found.description}" if found.description else "which could not be read"
    about = [f"{found.path}, {how}", *found.remarks]
    about += [f"Turns: {found.turn_count:,} ({speakers})"] * bool(speakers)
    templates = dict.fromkeys(
        line.fit.template.text for line in found.lines if line.kind == "turn" and line.fit
    )
    about += [f'Template: "{template}"' for template in templates]
    about += [f"Column of {meaning}: {name}" for meaning, name in found.columns.items()]
    show_lines([*about, ""])
    if found.kind == "table" and not found.turns:
        show_table(
            "First rows", found.rows[0], (list(map(_short, row)) for row in found.rows[1:]), 999
        )
    elif not found.turns:
        first = [[str(line.number), _short(line.text)] for line in found.lines[:most]]
        show_table("First lines", ["line", "text"], first, 2)
    else:
        header = ["speaker", "role", "start", "acts", "text"]
        rows = [
            [
                turn.speaker,
                turn.role or "",
                "" if turn.start_time is None else f"{turn.start_time:g} s",
                ", ".join(segment.act or "" for segment in turn.segments or ()),
                _short(turn.text),
            ]
            for turn in found.turns[:most]
        ]
        used = [n for n in range(len(header)) if any(row[n] for row in rows)]
        show_table(
            "First turns", [header[n] for n in used], ([r[n] for n in used] for r in rows), 5
        )
    omitted = [[str(x.number), x.reason, _short(x.text)] for x in found.lines if x.reason]
    reasons = {line.reason for line in found.lines}
    for reason, places in found.left_out.items():
        omitted += [["", reason, place] for place in places if reason not in reasons]
    if omitted:
        show_table("Left out", ["line", "as", "what"], omitted, 3)
    elif found.turns:
        show_lines(["Nothing was left out."])


def _short(text: str) -> str:
    """Keep a long text's start and end, where misreadings show."""
    return text if len(text) <= 140 else f"{text[:80]} … {text[-55:]}"


def _stats(options: Namespace) -> None:
    found = turnlab.corpus_statistics(**arguments.keywords(options))
    if options.json:
        print(json.dumps({"corpus": found.corpus, **found.parts, "acts": found.acts}))
        return
    rows = [
        [name.replace("_", " "), *(f"{counts[name]:,}" for counts in found.parts.values())]
        for name, total in found.parts["all"].items()
        if total
    ]
    show_table(found.corpus, ["", *found.parts], rows)
    acts = list(found.acts.items())[:_ACTS_SHOWN]
    if commonest := ", ".join(f"{found.codebook.readable(act)} {n:,}" for act, n in acts):
        show_lines([f"Commonest acts: {commonest}"])


def _codebook(options: Namespace) -> None:
    turnlab.corpus_codebook(**arguments.keywords(options))


def _convert(options: Namespace) -> None:
    turnlab.convert(**arguments.keywords(options))
