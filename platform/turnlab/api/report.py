"""Compares the runs of a store in one HTML file, or exports its tables."""

import logging
import math
from pathlib import Path

from turnlab.api.arguments import PathLike
from turnlab.errors import UserError
from turnlab.system.atomic import check_target, staged
from turnlab.tracking.store import Store
from turnlab_dashboards.report import contents, page
from turnlab_dashboards.report.exports import EXPORTS

log = logging.getLogger(__name__)
_NOTICE = "`turnlab report` wrote this file, and will replace it unless you remove this line."
_FIRST_LINES = {".tex": f"% {_NOTICE}\n", ".md": f"<!-- {_NOTICE} -->\n\n"}
_MARKS = {
    **dict.fromkeys((".html", ".htm"), "<title>turnlab: "),
    **dict.fromkeys(_FIRST_LINES, _NOTICE),
    ".csv": ",table,caption\n",
}
"""For each file extension, the text near a file's start that shows this command wrote it."""


def report(
    experiment: str | None = None,
    output: PathLike = "report.html",
    *,
    baseline: str | None = None,
    all_scores: bool = False,
    no_text: bool = False,
    all_dialogues: bool = False,
    overwrite: bool = False,
    store: PathLike | None = None,
) -> None:
    """Write a report on one experiment or all. A .tex, .md or .csv output has only the tables.

    The other arguments are the options of `turnlab report` (docs/report.md).
    """
    ending = (output := Path(output)).suffix.lower()
    if ending not in _MARKS:
        raise UserError(f"{output}: the file's name must end in .html, .tex, .md or .csv")
    check_target(output, overwrite or _is_report(output), [])

    located = Store.locate(store)
    sections = contents.of_experiments(located, experiment)
    contents.add_tables(sections, baseline)
    if ending in EXPORTS:
        tables = [table for section in sections for table in section.tables(all_scores)]
        text = _FIRST_LINES.get(ending, "") + EXPORTS[ending](tables)
    else:
        browser_bytes = math.inf if all_dialogues else contents.BROWSER_BYTES
        contents.add_analyses(sections, not no_text, browser_bytes)
        text = page.render(sections)
    sources = [located.database] if located.is_local else []
    with staged(output, overwrite or _is_report(output), sources) as draft:
        draft.write_text(text, encoding="utf-8-sig" if ending == ".csv" else "utf-8")
    has_text = any(section.has_text for section in sections)
    holds = "transcripts, which --no-text leaves out" if has_text else "no transcripts"
    log.info("Written to %s. It holds %s.", output, holds)


def _is_report(path: Path) -> bool:
    """An earlier report can be made again, so it needs no --overwrite."""
    if not path.is_file():
        return False
    ending = path.suffix.lower()
    with path.open(encoding="utf-8", errors="replace") as file:
        start = file.readline(100_000) if ending == ".csv" else file.read(1000)
    return _MARKS[ending] in start
