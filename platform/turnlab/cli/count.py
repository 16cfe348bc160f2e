"""`turnlab count`: shares of codes, differences between groups, and which codes go together."""

import json
import logging
from argparse import Namespace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import turnlab
from turnlab.analysis import wording
from turnlab.analysis.wording import interval, said_by
from turnlab.cli import arguments
from turnlab.cli.arguments import Commands, Parser
from turnlab.cli.terminal import show_lines, show_table
from turnlab.errors import UserError

if TYPE_CHECKING:
    from turnlab.analysis.counting import Counts

log = logging.getLogger(__name__)

_SHOWN_PAIRS = 10


def add_command(commands: "Commands[Parser]") -> None:
    """Add `count` to the command line."""
    parser = commands.add_parser("count")
    parser.add_argument(
        "inputs", nargs="+", metavar="FILE", help="files, folders or a named corpus"
    )
    parser.add_argument(
        "--by",
        metavar="COLUMN",
        action="append",
        help="compare the groups of this column; several columns are crossed",
    )
    parser.add_argument(
        "--unit",
        metavar="COLUMN",
        action="append",
        help="the column of independent units, such as participants (default: dialogue)",
    )
    parser.add_argument(
        "--outcome",
        metavar="COLUMN",
        action="append",
        help="relate each code's share to this number, which each unit has",
    )
    parser.add_argument(
        "--unadjusted",
        action="store_true",
        help="don't correct for multiple comparisons",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        default=[],
        help="methods, tables and figures (.docx or .html), or a row for each unit (.csv); "
        "may be given several times",
    )
    parser.add_argument(
        "--figures", type=Path, metavar="FOLDER", help="write each figure as PNG and SVG"
    )
    parser.add_argument(
        "--replication",
        type=Path,
        metavar="FOLDER",
        help="write the codes without words or names, and a command that gives the same tables",
    )
    parser.add_argument(
        "--coders",
        metavar="FILE",
        action="append",
        default=[],
        help="a coder's file, for the agreement in the methods (default: the input's own coders)",
    )
    parser.add_argument(
        "--drafts", action="store_true", help="count sequences in drafts too, uncorrected"
    )
    arguments.add_overwrite(parser)
    arguments.add_reading(parser)
    arguments.add_json(parser)
    parser.set_defaults(execute=execute)


def execute(options: Namespace) -> None:
    """Count, and print what was found."""
    corpus = options.inputs[0] if len(options.inputs) == 1 else list(map(Path, options.inputs))
    outcome, *others = options.outcome or [None]
    if others:
        raise UserError("--outcome takes one column. Count once for each outcome.")
    given = arguments.keywords(options, "inputs", "outcome")
    counts = turnlab.count(corpus, outcome=outcome, **given)
    if options.json:
        log.info("%s", "\n".join(counts.notes))
        print(json.dumps(counts.as_json()))
    else:
        show_lines([*counts.notes, ""])
        _show_shares(counts)
        _show_differences(counts)
        _show_slopes(counts)
        _show_co_occurrences(counts)
        _show_sequences(counts)


def _name(counts: "Counts", dimension: str, code: str) -> str:
    """A terminal is narrow, so a code gets its dimension only if it is short or has a namesake."""
    has_namesake = any(s.act == code and s.dimension != dimension for s in counts.shares)
    return wording.code_name(counts, dimension, code) if has_namesake or len(code) < 4 else code


def _show_shares(counts: "Counts") -> None:
    by, dimensions = [counts.by] if counts.by else [], {d.name: d for d in counts.dimensions}
    for (name, role), shares in groupby(counts.shares, lambda share: (share.dimension, share.role)):
        basis = dimensions[name].basis
        rows = [
            [
                "  " * depth + share.act,
                *[str(share.group)] * len(by),
                f"{share.share:.1f}",
                interval(share.low, share.high) if basis == "audit" else f"{share.count:,.0f}",
                interval(share.others_low, share.others_high),
            ]
            for depth, share in wording.in_tree_order(list(shares))
        ]
        fourth = "95% CI, these dialogues" if basis == "audit" else "rows"
        header = [wording.noun(counts), *by, "%", fourth, wording.new_units(counts)]
        shown = len(header) - (basis == "checked rows")
        title, cut = wording.shares_title(dimensions[name], role), [row[:shown] for row in rows]
        show_table(title, header[:shown], cut, names=1 + len(by))
    if any(share.is_parent for share in counts.shares):
        show_lines([wording.PARENTS])
    bases = {dimensions[share.dimension].basis for share in counts.shares} - {"checked rows"}
    if bases:
        show_lines([wording.on_intervals(counts, "audit" if "audit" in bases else "labels"), ""])


def _show_differences(counts: "Counts") -> None:
    for (dimension, role, *groups), gaps in groupby(
        counts.differences, lambda d: (d.dimension, d.role, d.group, d.other_group)
    ):
        whose = f", {role}" if role else ""
        whose += f", {dimension}" if len(counts.dimensions) > 1 else ""
        kind = "adjusted 95% CI" if counts.comparisons > 1 else "95% CI"
        lines = [f"Difference ({groups[0]} − {groups[1]}){whose}, in percentage points ({kind}):"]
        for gap in gaps:
            limits = f" ({interval(gap.adjusted_low, gap.adjusted_high)})" * (
                gap.adjusted_low is not None
            )
            lines.append(f"  {gap.act} {gap.difference:+.1f}{limits}. {gap.verdict}")
        show_lines(lines)
        print()
    if counts.differences:
        show_lines([wording.on_settling(counts), ""])


def _show_slopes(counts: "Counts") -> None:
    rows = [
        [
            said_by(found.role, _name(counts, found.dimension, found.act)),
            f"{found.slope:+.3g}",
            interval(found.low, found.high, ".3g"),
            f"{found.units:,}",
        ]
        for found in counts.slopes
    ]
    if rows:
        header = [wording.noun(counts), "slope", "95% CI", wording.units_noun(counts.unit)]
        show_table(f"How {counts.outcome} changes with each share", header, rows, names=1)
        show_lines([wording.on_slopes(counts), ""])


def _show_co_occurrences(counts: "Counts") -> None:
    by = [counts.by] if counts.by else []
    pairs = sorted((p for p in counts.co_occurrences if p.count), key=lambda pair: -pair.count)
    has_audit = any(pair.basis == "audit" for pair in pairs)
    rows = [
        [
            said_by(pair.role, _name(counts, pair.dimension, pair.act)),
            _name(counts, pair.other_dimension, pair.other_act),
            *[str(pair.group)] * len(by),
            f"{pair.count:,.0f}",
            f"{pair.expected:,.1f}",
            f"{pair.share:.1f}",
            *[interval(pair.low, pair.high) if pair.basis == "audit" else ""] * has_audit,
        ]
        for pair in pairs[:_SHOWN_PAIRS]
    ]
    if rows:
        header = ["code", "with", *by, "segments", "expected", "%", *["95% CI"] * has_audit]
        show_table("The codes that occur together most often", header, rows, names=2 + len(by))
        show_lines([f"{wording.TOGETHER} -o counts.html and --json list more pairs.", ""])


def _show_sequences(counts: "Counts") -> None:
    by, noun = [counts.by] if counts.by else [], wording.noun(counts)
    likelier = [pair for pair in counts.sequences if (pair.residual or 0) > 0]
    rows = [
        [
            said_by(pair.role, _name(counts, pair.dimension, pair.act)),
            said_by(pair.next_role, _name(counts, pair.next_dimension, pair.next_act)),
            *[str(pair.group)] * len(by),
            f"{pair.count:,}",
            f"{pair.expected:.1f}",
            f"{pair.residual:.1f}",
        ]
        for pair in sorted(likelier, key=lambda pair: -(pair.residual or 0))[:_SHOWN_PAIRS]
    ]
    if rows:
        header = [noun, f"next {noun}", *by, "times", "expected", "residual"]
        show_table(
            "Sequences that occur more often than by chance", header, rows, names=2 + len(by)
        )
        show_lines(
            [
                f"{wording.RESIDUALS} {counts.sequence_note} -o counts.html and --json list all "
                "pairs."
            ]
        )
    elif counts.sequences:
        said = (
            "Of the sequences that are expected five times or more, none occurs more often than "
            "by chance."
        )
        show_lines([f"{said} {counts.sequence_note} -o counts.html and --json list all pairs."])
    elif counts.basis != "labels":
        show_lines([f"No sequences. {counts.sequence_note}"])
