"""Renders the report as one HTML file that needs no network."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

import turnlab
from turnlab.tracking.runs import Run
from turnlab.tracking.store import Store
from turnlab_dashboards.report import contents, tables, wording
from turnlab_dashboards.report.contents import Section
from turnlab_dashboards.report.exports import EXPORTS
from turnlab_dashboards.report.leaderboard import Board

REPORT = "report.html"
_WEB = Path(__file__).with_name("web")


def render(sections: Sequence[Section]) -> str:
    """Return the report's HTML, with its styles and scripts inline."""
    assets = {
        name: Markup((_WEB / name).read_text("utf-8"))
        for name in ("page.css", "page.js", "errors.js")
    }
    return (
        _environment()
        .get_template("page.html")
        .render(
            sections=sections,
            assets=assets,
            plotly=Markup(get_plotlyjs()),
            made=f"{datetime.now(UTC):%Y-%m-%d} by turnlab {turnlab.__version__}",
        )
    )


def attach(store: Store, parent_ids: Sequence[str]) -> None:
    """Log a report of these runs as an artifact of the first, which the MLflow UI shows."""
    sections = contents.of_runs(store, parent_ids)
    contents.add_tables(sections, baseline=None)
    contents.add_analyses(sections, with_text=True)  # It finds only text that the store has anyway.
    Run(store, parent_ids[0]).log_text(REPORT, render(sections))


def _scale(board: Board) -> Callable[[float], float]:
    """Return a function from a score to its place in a row's strip of seeds, in percent."""
    marks = [
        x for row in board.rows for x in (row.interval.low, row.interval.high, *row.sample.by_seed)
    ]
    finite = list(filter(math.isfinite, marks)) or [0]
    low, width = min(finite), max(finite) - min(finite) or 1
    return lambda score: round(4 + 92 * min(max((score - low) / width, 0), 1), 1)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_WEB),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.globals |= {
        "exports": EXPORTS,
        "scale": _scale,
        "wording": wording,
        "tables": tables,
    }
    return environment
