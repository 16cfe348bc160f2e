"""`turnlab agree`: how far coders, or a model and coders, agree."""

import json
import logging
from argparse import Namespace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import turnlab
from turnlab.cli import arguments
from turnlab.cli.arguments import Commands, Parser
from turnlab.cli.terminal import show_lines, show_table

if TYPE_CHECKING:
    from turnlab.analysis.agreement import Agreement, Coefficients, OnOneCode

log = logging.getLogger(__name__)


def add_command(commands: "Commands[Parser]") -> None:
    """Add `agree` to the command line."""
    parser = commands.add_parser("agree")
    parser.add_argument(
        "inputs", nargs="+", metavar="FILE", help="a file or folder for each coder, or one for all"
    )
    parser.add_argument(
        "-o", "--output", type=Path, help="a sheet with the disagreements to settle, such as .xlsx"
    )
    parser.add_argument(
        "--with-drafts",
        action="store_true",
        help="also count the acts that were chosen with a draft in view",
    )
    arguments.add_output_options(parser)
    arguments.add_reading(parser)
    arguments.add_json(parser)
    parser.set_defaults(execute=execute)


def execute(options: Namespace) -> None:
    """Compare the coders, and print what was found."""
    found = turnlab.agree(*options.inputs, **arguments.keywords(options, "inputs"))
    if options.json:
        for note in found.notes:
            log.info("%s", note)
        print(json.dumps(found.as_json()))
    else:
        _show(found)


def _figure(value: float | None, low: float | None = None, high: float | None = None) -> str:
    limits = "" if low is None or high is None else f" ({low:.2f} to {high:.2f})"
    return "undefined" if value is None else f"{value:.2f}{limits}"


def _kappa(found: "Coefficients | OnOneCode") -> str:
    return _figure(found.kappa, found.kappa_low, found.kappa_high)


def _ac1(found: "Coefficients | OnOneCode") -> str:
    return _figure(found.ac1, found.ac1_low, found.ac1_high) if found.is_lopsided else ""


def _show_with_ac1(title: str, header: list[str], rows: list[list[str]], names: int = 1) -> None:
    """Print a table whose rows end in AC1. That column is left out if it is empty."""
    shown = len(header) + any(row[-1] for row in rows)
    show_table(title, [*header, "AC1"][:shown], [row[:shown] for row in rows], names)


def _show(found: "Agreement") -> None:
    def figures(part: "Coefficients") -> list[str]:
        counts = f"{part.rows:,}", f"{part.agreement:.0f}"
        return [*counts, _kappa(part), _figure(part.alpha), _ac1(part)]

    if not found.rows:
        show_lines(["There is no kappa or alpha, as no row was coded independently.", *found.notes])
        return
    kappa = "Cohen's kappa" if found.kappa_of == "Cohen" else "Fleiss' kappa"
    lines = [
        f"{len(found.coders)} coders on {found.rows:,} rows: {kappa} {_kappa(found)}, "
        f"Krippendorff's alpha {_figure(found.alpha, found.alpha_low, found.alpha_high)}. Two "
        f"coders agree on {found.agreement:.0f}% of the rows. Kappa and alpha are 0 at chance and "
        "1 at best."
    ]
    if found.is_yes_or_no:
        lines.append(
            "They are pooled over the presence or absence of each code. That can hide a weak "
            "code, so report each code's figures too. Coders agree on a row only if all its codes "
            "match."
        )
    elif found.is_lopsided:
        lines.append(f"One category dominates, which lowers kappa. Gwet's AC1 is {_ac1(found)}.")
    show_lines([*lines, *found.notes, ""])

    header = ["rows", "% agreeing", "kappa", "alpha"]
    if len(found.by_dimension) > 1:
        rows = []
        for name, dimension in found.by_dimension.items():
            rows.append([name, *figures(dimension)])
            if len(dimension.by_role) > 1:
                rows += ([f"  {role}", *figures(part)] for role, part in dimension.by_role.items())
        _show_with_ac1("By dimension", ["dimension", *header], rows)
    elif found.by_role:
        rows = [[role, *figures(part)] for role, part in found.by_role.items()]
        _show_with_ac1("By role", ["role", *header], rows)
    if any(len(dimension.by_role) > 1 for dimension in found.by_dimension.values()):
        show_lines(
            [
                "Where roles have their own acts, report each role's figures, not the total.",
                "",
            ]
        )

    noun = "act" if found.codebook.is_simple else "code"
    for name, codes in groupby(found.by_act.values(), lambda code: code.dimension):
        rows = [
            [
                code.act + " (parent)" * code.is_parent,
                f"{code.uses:,}",
                f"{code.agreement:.0f}",
                _kappa(code),
                _ac1(code),
            ]
            for code in codes
        ]
        title = f"By {noun}" + f", in {name}" * (len(found.by_dimension) > 1)
        _show_with_ac1(title, [noun, "chosen", "% shared", "kappa"], rows)
    lines = [
        f"% shared says how often the other coders chose the {noun} when one coder did. In "
        "brackets are 95% confidence intervals, which allow for differences between "
        f"{found.intervals_over}."
    ]
    if any(code.is_lopsided for code in found.by_act.values()):
        lines.append(
            f"Gwet's AC1 is shown for a very rare or very common {noun}. A few disagreements then "
            "make kappa low, while AC1 is high even if the coders seldom find the same cases. "
            "Report both."
        )
    show_lines([*lines, ""])
    if len(found.coders) > 2:
        rows = [[coder, _figure(value)] for coder, value in found.by_coder.items()]
        show_table("By coder", ["coder", "mean Cohen's kappa with the others"], rows)
    if cuts := found.cuts:
        show_lines(
            [
                f"Cuts within turns: where one coder cuts, {cuts.agreement:.0f}% of the others do "
                "too. Kappa for cutting or not cutting between two words is "
                f"{_figure(cuts.kappa)}."
            ]
        )
