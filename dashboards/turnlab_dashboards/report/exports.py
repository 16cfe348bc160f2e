"""Tables as LaTeX, Markdown and CSV. Names from the store stay text in each."""

import csv
import io
import re
from collections.abc import Sequence

from turnlab.formats.tables.delimited import as_text
from turnlab_dashboards.report.latex import to_latex
from turnlab_dashboards.report.tables import Table, Value

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#]")


def to_markdown(tables: Sequence[Table]) -> str:
    """Format tables as Markdown, each with its title and caption."""
    return "\n".join(map(_markdown, tables))


def to_csv(tables: Sequence[Table]) -> str:
    """Format tables as a single CSV table of plain numbers, where a column names each row's own."""
    headings = [name for table in tables for column in table.columns for name in column.headings]
    header = [*dict.fromkeys(headings), "table", "caption"]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(map(as_text, header))
    for table in tables:
        for number, row in enumerate(table.rows):
            values: dict[str, Value] = {"table": table.title}
            values["caption"] = None if number else table.caption
            for column, cell in zip(table.columns, row, strict=True):
                values.update(zip(column.headings, cell.finite_values, strict=False))
            writer.writerow(
                as_text(v) if isinstance(v, str) else v for v in map(values.get, header)
            )
    return text.getvalue()


EXPORTS = {".tex": to_latex, ".md": to_markdown, ".csv": to_csv}


def _markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))

    texts = [[c.name for c in table.columns], *([cell.text for cell in row] for row in table.rows)]
    header, *rows = (f"| {' | '.join(map(escaped, row))} |" for row in texts)
    rule = "|" + "".join("---|" if column.is_text else "---:|" for column in table.columns)
    lines = [f"**{escaped(table.title)}**", "", header, rule, *rows, "", escaped(table.caption)]
    return "\n".join(lines) + "\n"
