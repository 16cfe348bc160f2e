"""Ranks the systems that were scored on the same references, and tests them against a baseline."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from turnlab.errors import unknown
from turnlab.metrics.scorer import Scorer, as_loss
from turnlab.metrics.significance import Bootstrap, Estimate, Sample, holm
from turnlab.tasks import Task
from turnlab_dashboards.report.systems import System
from turnlab_dashboards.report.wording import score_name

_SCORES = {Task.ACTS: "segdaer", Task.CONCEPTS: "cer", Task.RESPONSE: "bleu"}
_LEVEL = 0.05


@dataclass
class Row:
    """A system on a leaderboard, with its interval and its difference from the baseline."""

    system: System
    sample: Sample
    interval: Estimate
    difference: Estimate | None = None
    p: float = 1.0
    """The difference's p-value, corrected for the board's number of comparisons."""


@dataclass
class Board:
    """A leaderboard: the systems that were scored on one task with the same references."""

    task: Task
    part: str
    signature: str
    score: str
    rows: list[Row] = field(default_factory=list)
    unscored: list[System] = field(default_factory=list)
    """The systems of which no seed has finished all its folds."""
    dialogues: int = 0

    @property
    def metric(self) -> str:
        return f"{self.part}/{self.score}"

    @property
    def title(self) -> str:
        view = "recogniser output" if self.part.endswith("_asr") else "transcripts"
        return f"{self.task.capitalize()}: {score_name(self.score)} on {view}"

    @property
    def other_scores(self) -> list[str]:
        names = Scorer((self.task,)).headline_names
        return [] if self.score == "accuracy" else [name for name in names if name != self.score]

    @property
    def baseline(self) -> Row:
        return next(row for row in self.rows if row.difference is None)

    @property
    def by_dev(self) -> list[Row]:
        return sorted(self.rows, key=lambda row: as_loss(self.score, self.dev(row) or 0))

    @property
    def best_on_dev(self) -> Row | None:
        """The best row on dev, if all had the same dev set. With folds, dev is test data too."""
        if any(row.system.summary.folds > 1 or self.dev(row) is None for row in self.rows):
            return None
        signatures = {row.system.signature("dev", self.task) for row in self.rows}
        return self.by_dev[0] if len(signatures) == 1 and len(self.rows) > 1 else None

    def dev(self, row: Row) -> float | None:
        """A row's mean score on dev, if it has one."""
        return row.system.mean(self.metric.replace("test", "dev", 1))

    def verdict(self, row: Row) -> str:
        """Say whether a row is significantly better or worse than the baseline."""
        if row.difference is None:
            return "baseline"
        if row.p >= _LEVEL:
            return "unclear"
        return "better" if as_loss(self.score, row.difference.value) < 0 else "worse"

    def add(self, system: System, seeds: Sequence[Mapping[Hashable, Mapping[str, int]]]) -> None:
        """Add a row for a system, from each seed's counts by dialogue."""
        if not self.rows:
            names = Scorer((self.task,)).count_names
            scored = [
                key for key, counts in seeds[0].items() if any(counts[name] for name in names)
            ]
            self._bootstrap, self.dialogues = Bootstrap(self.score, scored), len(scored)
        sample = self._bootstrap.sample(seeds)
        self.rows.append(Row(system, sample, self._bootstrap.interval(sample)))

    def compare(self, baseline: str | None) -> None:
        """Test each row against the named system or else the first, and rank the rows."""
        base = next((row for row in self.rows if _is_named(row.system, baseline)), self.rows[0])
        others = [row for row in self.rows if row is not base]
        differences = [self._bootstrap.difference(row.sample, base.sample) for row in others]
        for row, difference, p in zip(
            others, differences, holm([d.p for d in differences]), strict=True
        ):
            row.difference, row.p = difference, p
        self.rows.sort(key=lambda row: as_loss(self.score, row.interval.value))


def require_baseline(systems: Sequence[System], name: str | None) -> None:
    """Raise a user error if a baseline is named that is none of these systems."""
    if name is not None and not any(_is_named(system, name) for system in systems):
        raise unknown("baseline", name, {system.label for system in systems})


def leaderboards(systems: Sequence[System], baseline: str | None) -> list[Board]:
    """Group the systems into a ranked board for each task, test part and signature."""
    boards: dict[tuple[Task, str, str], Board] = {}
    for system in systems:
        for part in ("test", "test_asr"):
            seeds = [system.counts(seed, part) for seed in system.runs]
            for task in system.tasks:
                if (signature := system.signature(part, task)) is None:
                    continue
                is_labelling = task is Task.ACTS and system.given_segments
                new_board = Board(
                    task, part, signature, "accuracy" if is_labelling else _SCORES[task]
                )
                board = boards.setdefault((task, part, signature), new_board)
                if not system.runs:
                    board.unscored.append(system)
                elif system.values(board.metric):
                    board.add(system, seeds)
    for board in (board for board in boards.values() if board.rows):
        board.compare(baseline)
    return [boards[key] for key in sorted(boards) if boards[key].rows or boards[key].unscored]


def _is_named(system: System, name: str | None) -> bool:
    if not name:
        return False
    is_run = len(name) >= 8 and system.parent.run.info.run_id.startswith(name)
    return is_run or name.casefold() in (system.label.casefold(), system.name.casefold())
