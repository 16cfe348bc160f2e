"""Tables as LaTeX, Markdown and CSV. Names from the store stay text in each."""

import csv
import io
import re
from collections.abc import Callable

from turnlab.formats.tables.delimited import as_text
from turnlab_dashboards.report.tables import Table

_LATEX = {mark: "\\" + mark for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After \\ or a rule, these would be read as arguments.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"\dag{}",
}
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#]")


def to_latex(table: Table) -> str:
    """Format a table for LaTeX with booktabs."""

    def escaped(text: str) -> str:
        return _one_line(text).translate(str.maketrans(_LATEX))

    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in [table.header, *table.rows])
    lines = [r"% Needs \usepackage{booktabs}.", r"\begin{table}", r"\centering\small"]
    lines += [rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}", r"\toprule", header]
    lines += [r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    lines += [rf"\caption{{{escaped(f'{table.title}. {table.caption}')}}}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def to_markdown(table: Table) -> str:
    """Format a table as Markdown, with its title and caption."""

    def escaped(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))

    header, *rows = (f"| {' | '.join(map(escaped, row))} |" for row in [table.header, *table.rows])
    rule = "|---|" + "---:|" * (len(table.header) - 1)
    lines = [f"**{escaped(table.title)}**", "", header, rule, *rows, "", escaped(table.caption)]
    return "\n".join(lines) + "\n"


def to_csv(table: Table) -> str:
    """Format a table as CSV, with its title and caption in a last row."""
    rows = [table.header, *table.rows, [], [f"{table.title}. {table.caption}"]]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(as_text, r) for r in rows)
    return text.getvalue()


EXPORTS: dict[str, tuple[str, Callable[[Table], str]]] = {
    ".tex": ("LaTeX", to_latex),
    ".md": ("Markdown", to_markdown),
    ".csv": ("CSV", to_csv),
}


def _one_line(text: str) -> str:
    return " ".join(text.split())
