"""The leaderboards and the papers' tables as rows of text."""

from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from turnlab.experiments.recipe import PublishedTable
from turnlab.metrics.significance import Estimate
from turnlab.tracking.runs import read_artifact, read_config
from turnlab_dashboards.report.leaderboard import Board, Row
from turnlab_dashboards.report.systems import Parent, System
from turnlab_dashboards.report.wording import SPREAD, better, figure, metric_name, with_spread


@dataclass(frozen=True)
class Table:
    """A table as text, ready for the page or for export."""

    title: str
    header: list[str]
    rows: list[list[str]]
    """The first cell names the row, and the others hold figures."""
    caption: str


@dataclass(frozen=True)
class PaperTable(Table):
    """A table of turnlab's figures beside those that a paper published."""

    is_comparable: bool


def board_table(board: Board, corpus: str) -> Table:
    """Lay out a leaderboard as a table, with a caption that explains its statistics."""
    others = [f"{board.part}/{name}" for name in board.other_scores]
    header = ["system", "seeds", "dev", metric_name(board.metric), "95% interval", "best on dev"]
    header += [*map(metric_name, others), "against baseline", "p", "verdict"]

    def cells(row: Row) -> list[str]:
        system, difference = row.system, row.difference
        return [
            *(system.label, seeds_of(system), figure(board.dev(row))),
            *(with_spread(system.values(board.metric)), span(row.interval)),
            figure(system.summary.best_seed_scores[board.metric]),
            *(with_spread(system.values(metric)) for metric in others),
            f"{difference.value:+z.1f} ({span(difference, '+')})" if difference else "",
            ("<0.001" if row.p < 0.001 else f"{row.p:.3f}") if difference else "",
            board.verdict(row),
        ]

    unscored = [
        [system.label, seeds_of(system), *[""] * (len(header) - 2)] for system in board.unscored
    ]
    caption = (
        f"{board.dialogues:,} test dialogues, signature {board.signature}; {better(board.score)}. "
    )
    caption += f"Figures are means, and {SPREAD}. Best on dev is the test score of the seed that "
    caption += "dev chose. Intervals are from a paired bootstrap over dialogues and seeds"
    if (comparisons := len(board.rows) - 1) > 1:
        caption += f", and p is corrected for {comparisons} comparisons (Holm)"
    caption += "."
    if any(len(row.system.runs) == 1 for row in board.rows):
        caption += " With 1 seed they leave out the luck of training, and may be too narrow."
    rows = [*map(cells, board.rows), *unscored]
    return Table(f"{corpus}. {board.title}", header, rows, caption)


def seeds_of(system: System) -> str:
    """Describe how many seeds finished, and which failed or are missing."""
    lost = {"failed": system.failed, "missing": system.missing}
    notes = [f"{how}: seed {', '.join(map(str, seeds))}" for how, seeds in lost.items() if seeds]
    return str(len(system.runs)) + (f" ({'; '.join(notes)})" if notes else "")


def span(estimate: Estimate, sign: str = "") -> str:
    """Format an interval as `low to high`. With `sign` as `+`, both ends show their sign."""
    return f"{estimate.low:{sign}z.1f} to {estimate.high:{sign}z.1f}"


def paper_tables(parent: Parent) -> Iterator[PaperTable]:
    """Yield a table for each published one in the run's recipe that names any of its systems."""
    recipe = yaml.safe_load(read_artifact(parent.store, parent.run, "recipe.yaml") or "{}")
    for published in map(PublishedTable.model_validate, recipe.get("published", [])):
        if systems := [system for system in parent.systems if system.name in published.rows]:
            yield _paper_table(parent, published, systems)


def _paper_table(parent: Parent, paper: PublishedTable, systems: list[System]) -> PaperTable:
    configs = (read_config(parent.store, run) for run in parent.children)
    data = next(filter(None, configs), {}).get("data", {})
    is_comparable = paper.comparable_with is not None and all(
        data.get(key) == value for key, value in paper.comparable_with.items()
    )
    mark = "" if is_comparable else "†"

    def cells(system: System) -> Iterator[str]:
        yield from (system.name, seeds_of(system))
        for metric, published in zip(paper.columns, paper.rows[system.name], strict=False):
            if paper.figure == "mean" or not system.runs:
                yield with_spread(system.values(metric))
            else:
                yield figure(system.summary.best_seed_scores.get(metric))
            yield "" if published is None else figure(published) + mark

    header = ["system", "seeds"]
    header += [name for metric in paper.columns for name in (metric_name(metric), "paper")]
    statistic = (
        f"means, and {SPREAD}" if paper.figure == "mean" else "of the seed that is best on dev"
    )
    caption = (
        f"Ours are on {parent.run.data.tags['corpus']} ({parent.title}). They are {statistic}. "
    )
    caption += f"{'' if is_comparable else '† Not comparable. '}{paper.note}"
    rows = [list(cells(system)) for system in systems]
    return PaperTable(paper.title, header, rows, caption.strip(), is_comparable)
