"""Gathers what the report shows of each experiment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from turnlab.corpora import NAMED
from turnlab.errors import UserError, unknown
from turnlab.system.memory import no_collection
from turnlab.tasks import Task
from turnlab.tracking.runs import Run, search
from turnlab.tracking.store import Store
from turnlab_dashboards.report import recognition_charts, training_charts
from turnlab_dashboards.report.board_table import board_table
from turnlab_dashboards.report.browser import worst_first
from turnlab_dashboards.report.charts import Chart
from turnlab_dashboards.report.code_scores import code_scores
from turnlab_dashboards.report.inspection import inspect
from turnlab_dashboards.report.labels import label_scores
from turnlab_dashboards.report.leaderboard import Board, leaderboards, require_baseline
from turnlab_dashboards.report.packing import pack
from turnlab_dashboards.report.paper_tables import PaperTable, paper_tables
from turnlab_dashboards.report.studies import read_study, study_charts, trial_table
from turnlab_dashboards.report.systems import Parent, System, read_parents
from turnlab_dashboards.report.tables import Table

BROWSER_BYTES = 9_000_000
"""For all dialogues of a report. With Plotly's script, that keeps it under 15 MB."""
_NEWEST_PARENTS = 6
"""How many of the newest parent runs get their learning curves and sweeps drawn."""


@dataclass
class ErrorAnalysis:
    """The errors of a few systems of one leaderboard."""

    summary: dict[str, Any]
    """The systems, their scores by label and their confusions."""
    dialogues: str = "[]"
    """The dialogues with the systems' answers, as `packing` gives them."""


@dataclass
class Section:
    """The report's tables, charts and error analyses for one experiment."""

    name: str
    parents: list[Parent]
    boards: list[tuple[Board, Table]] = field(default_factory=list)
    codes: list[Table] = field(default_factory=list)
    """The scores by dimension and by code."""
    papers: list[PaperTable] = field(default_factory=list)
    charts: dict[str, list[Chart]] = field(default_factory=dict)
    """The charts under each heading."""
    studies: list[tuple[Table, list[Chart]]] = field(default_factory=list)
    errors: list[ErrorAnalysis] = field(default_factory=list)
    has_text: bool = False

    @property
    def systems(self) -> list[System]:
        """Those on its leaderboards, each once."""
        return list(dict.fromkeys(system for board, _ in self.boards for system in board.systems))

    def tables(self, all_scores: bool = False) -> list[Table]:
        """Return the leaderboards and papers' tables. `all_scores` adds columns and trials."""
        tables = [*(table for _, table in self.boards), *self.codes, *self.papers]
        if all_scores:
            return [*tables, *(table for table, _ in self.studies)]
        return [table.as_first_shown() for table in tables]


def of_experiments(store: Store, name: str | None) -> list[Section]:
    """Make a section for the named experiment, or for each one that has runs."""
    store.require()
    experiments = {
        experiment.name: experiment.experiment_id
        for experiment in store.client.search_experiments()
    }
    if name is not None and name not in experiments:
        # A corpus's name will do for its title, which may carry a caveat.
        matches = [
            title for title in experiments if name.casefold() == title.partition(" (")[0].casefold()
        ]
        if len(matches) != 1:
            raise unknown("experiment", name, experiments.keys() - {"Default"})
        [name] = matches
    sections = [
        Section(title, read_parents(store, search(store, [experiments[title]], "")))
        for title in ([name] if name else sorted(experiments))
    ]
    if not (sections := [section for section in sections if section.parents]):
        raise UserError(f"{name or store} has no runs to report. `turnlab run` makes some.")
    return sections


def of_runs(store: Store, parent_ids: Sequence[str]) -> list[Section]:
    """Make a single section of these parent runs and their children."""
    parents = [store.client.get_run(run_id) for run_id in parent_ids]
    children = [child for run_id in parent_ids for child in Run(store, run_id).children()]
    return [Section(parents[0].data.tags["corpus"], read_parents(store, parents + children))]


def add_tables(sections: Sequence[Section], baseline: str | None) -> None:
    """Add the leaderboards, the papers' tables and the studies to each section."""
    systems = [list(_listed_systems(section.parents, baseline)) for section in sections]
    require_baseline([system for group in systems for system in group], baseline)
    for section, group in zip(sections, systems, strict=True):
        section.boards = [(b, board_table(b, section.name)) for b in leaderboards(group, baseline)]
        with_codes = (board for board, _ in section.boards if board.has_codes)
        section.codes = [table for b in with_codes for table in code_scores(b, section.name)]
        # Where a recipe ran several times, show the run with the most seeds done, then the newest.
        ranked = sorted(section.parents, key=lambda p: sum(len(s.runs) for s in p.systems))
        newest = {(p.recipe, p.corpus_fingerprint): p for p in ranked}
        papers = (table for parent in newest.values() for table in paper_tables(parent))
        section.papers = sorted(papers, key=lambda table: table.title)
        studies = filter(None, map(read_study, section.parents[::-1]))
        section.studies = [(trial_table(study), list(study_charts(study))) for study in studies]


def _listed_systems(parents: Sequence[Parent], baseline: str | None) -> Iterator[System]:
    """Yield the systems for the leaderboards. A replaced one is listed only as a named baseline."""
    for parent in parents:
        is_named = baseline is not None and parent.has_id(baseline)
        yield from (system for system in parent.systems if is_named or not system.replaced_by)
        if is_named or not parent.is_replaced:
            yield from parent.chosen_in_each_fold()


def add_analyses(
    sections: Sequence[Section], with_text: bool, browser_bytes: float = BROWSER_BYTES
) -> None:
    """Add the charts and error analyses to each section, with transcripts only if `with_text`."""
    browsers: list[list[str]] = []
    for section in sections:
        shown = [parent for parent in section.parents if parent.systems and not parent.is_replaced]
        recent = shown[::-1][:_NEWEST_PARENTS]
        section.charts = {
            "Progress": [c for b, _ in section.boards for c in training_charts.audit_progress(b)],
            "Recognition errors": [],
            "Settings": [chart for parent in recent for chart in training_charts.sweeps(parent)],
            "Training": [c for parent in recent for c in training_charts.learning_curves(parent)],
        }
        maps = (training_charts.turn_map(parent, with_text) for parent in section.parents[::-1])
        if newest_map := next(filter(None, maps), None):
            section.charts["Embeddings"], section.has_text = [newest_map[0]], newest_map[1]
        for board, _ in section.boards:
            with no_collection():
                browsers += _add_errors(section, board, with_text)
        section.charts = {heading: charts for heading, charts in section.charts.items() if charts}
    if with_text:
        analyses = [analysis for section in sections for analysis in section.errors]
        for analysis, dialogues in zip(analyses, pack(browsers, browser_bytes), strict=True):
            analysis.dialogues = dialogues


def _add_errors(section: Section, board: Board, with_text: bool) -> list[list[str]]:
    """Add a board's analyses. Returns its browser's dialogues, if it gets one, to be packed."""
    charts = section.charts["Recognition errors"]
    if board.is_recognised and board.rows:
        charts.append(recognition_charts.both_views(board))
    # Segments of a recogniser's words can't be laid beside those of the transcript.
    if (board.is_recognised and board.task is Task.ACTS) or (inspection := inspect(board)) is None:
        return []
    if board.is_recognised:
        charts.append(recognition_charts.by_word_error_rate(inspection))
    # Scores of whole combinations of codes would mislead, and each code has its own in a table.
    has_labels = board.task is not Task.RESPONSE and not board.has_codes
    if not (has_labels or with_text):
        return []
    answers, baseline = inspection.answers, board.baseline.system
    summary = {
        "title": board.title,
        "task": board.task,
        "act_names": _act_names(baseline.parent),
        "systems": [system.label for system in answers],
        "baseline": list(answers).index(baseline) if baseline in answers else 0,
        "labels": [label_scores(inspection, output) for output in answers.values() if has_labels],
        "total": len(inspection.references),
    }
    section.errors.append(ErrorAnalysis(summary))
    section.has_text |= with_text
    return [worst_first(inspection)] if with_text else []


def _act_names(parent: Parent) -> dict[str, str]:
    corpus = NAMED.get(parent.run.data.params.get("data.corpus", ""))
    return {act: corpus.codebook.readable(act) for act in corpus.codebook} if corpus else {}
