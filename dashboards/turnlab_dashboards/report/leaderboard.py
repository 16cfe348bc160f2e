"""Ranks the systems that were scored on the same references, and tests them against a baseline."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from statistics import fmean

from turnlab.errors import unknown
from turnlab.metrics import by_code
from turnlab.metrics.counts import add_up
from turnlab.metrics.metric import TARGETS, Score
from turnlab.metrics.scorer import Scorer
from turnlab.metrics.significance import Bootstrap, CountsByDialogue, Estimate, Sample, holm
from turnlab.tasks import Task
from turnlab_dashboards.report.systems import System
from turnlab_dashboards.report.wording import score_name

_LEVEL = 0.05
_PARTS = ("test", "test_asr")


@dataclass
class Row:
    """A system on a leaderboard, with its interval and its difference from the baseline."""

    system: System
    sample: Sample
    interval: Estimate
    difference: Estimate | None = None
    p: float = 1.0
    """The difference's p-value, corrected for the board's number of comparisons."""
    on_transcripts: list[float] = field(default_factory=list)
    """On a board of recogniser output: each seed's score on the same dialogues' transcripts."""

    @property
    def transcript_score(self) -> float | None:
        return fmean(self.on_transcripts) if self.on_transcripts else None


@dataclass
class Board:
    """A leaderboard: the systems that were scored on one task with the same references."""

    task: Task
    part: str
    signature: str
    scorer: Scorer
    rows: list[Row] = field(default_factory=list)
    unscored: list[System] = field(default_factory=list)
    """The systems without a finished seed, or whose score is undefined in a seed."""
    dialogues: int = 0
    detail: str = ""
    """What tells it from other boards of its title."""
    has_codes: bool = False
    """Whether its labels are the codes of a codebook's dimensions, as against one act each."""
    selected_on: set[str] = field(default_factory=set)
    """The scores that made its systems' choices on dev, some perhaps of other tasks."""

    @cached_property
    def score(self) -> Score:
        """The score by which it ranks: the one that chose all its systems, or else the usual."""
        metric = self.scorer.metrics[self.task]
        own = self.selected_on.intersection(self.scorer.worth_showing(self.scorer.names))
        if len(own) == 1 and metric.selected_on not in own:
            return self.scorer.score(own.pop())
        # With many codes, hardly any label is wholly right.
        return self.scorer.score("kappa" if self.has_codes else metric.ranked_by)

    @property
    def metric(self) -> str:
        return f"{self.part}/{self.score.name}"

    @property
    def is_recognised(self) -> bool:
        return self.part.endswith("_asr")

    @property
    def systems(self) -> list[System]:
        return [*(row.system for row in self.rows), *self.unscored]

    @property
    def split(self) -> str:
        """Such as `5 folds`. Runs with any number of folds test on all, and so share a board."""
        split = " or ".join(sorted({system.parent.split for system in self.systems}))
        return f"{split}, {self.detail}" if self.detail else split

    @property
    def title(self) -> str:
        what = "Codes" if self.has_codes else self.task.capitalize()
        view = "recogniser output" if self.is_recognised else "transcripts"
        return f"{what}: {score_name(self.score)} on {view}, {self.split}"

    @property
    def other_scores(self) -> list[Score]:
        """The task's scores but the board's own, as far as any system has them."""
        return [
            self.scorer.score(name)
            for name in self.scorer.worth_showing([*self.scorer.names, "wer"])
            if name != self.score.name
            and any(row.system.values(f"{self.part}/{name}") for row in self.rows)
        ]

    @property
    def baseline(self) -> Row:
        return next(row for row in self.rows if row.difference is None)

    @property
    def by_dev(self) -> list[Row]:
        """The rows from best to worst on dev, and then those without a dev score."""
        return sorted(
            self.rows,
            key=lambda row: (self.dev(row) is None, self.score.as_loss(self.dev(row) or 0)),
        )

    @property
    def best_on_dev(self) -> Row | None:
        """The best row on dev, if all had the same dev set. With folds, dev is test data too."""
        if any(row.system.summary.folds > 1 or self.dev(row) is None for row in self.rows):
            return None
        signatures = {row.system.signature("dev", self.task) for row in self.rows}
        if len(signatures) > 1 or len(self.rows) == 1:
            return None
        return next((row for row in self.by_dev if not row.system.is_baseline), None)

    def dev(self, row: Row) -> float | None:
        """Return a row's mean score on dev, if it has one."""
        return row.system.mean(self.metric.replace("test", "dev", 1))

    def verdict(self, row: Row) -> str:
        """Say whether a row is significantly better or worse than the baseline."""
        if row.difference is None:
            return "baseline"
        if row.p >= _LEVEL:
            return "unclear"
        return "better" if self.score.as_loss(row.difference.value) < 0 else "worse"

    def add(self, system: System, by_part: Mapping[str, Sequence[CountsByDialogue]]) -> None:
        """Add a row for a system, from each seed's counts by dialogue on each test part."""
        seeds = by_part[self.part]
        if not self.rows:
            names = Scorer((self.task,)).count_names
            scored = [key for key, counts in seeds[0].items() if any(map(counts.get, names))]
            self._bootstrap, self.dialogues = (
                Bootstrap(self.scorer, self.score.name, scored),
                len(scored),
            )
        sample = self._bootstrap.sample(seeds)
        self.rows.append(row := Row(system, sample, self._bootstrap.interval(sample)))
        if self.is_recognised:
            for heard, transcribed in zip(seeds, by_part["test"], strict=True):
                total = add_up(transcribed[dialogue] for dialogue in heard)
                if (score := Scorer((self.task,)).scores(total).get(self.score.name)) is None:
                    row.on_transcripts.clear()
                    break
                row.on_transcripts.append(score)

    def compare(self, baseline: str | None) -> None:
        """Rank the rows, and test them against this system, or a recipe's baseline or the first."""
        base = max(
            self.rows, key=lambda row: (_is_named(row.system, baseline), row.system.is_baseline)
        )
        others = [row for row in self.rows if row is not base]
        differences = [self._bootstrap.difference(row.sample, base.sample) for row in others]
        for row, difference, p in zip(
            others, differences, holm([d.p for d in differences]), strict=True
        ):
            row.difference, row.p = difference, p
        self.rows.sort(key=lambda row: self.score.as_loss(row.interval.value))


def require_baseline(systems: Sequence[System], name: str | None) -> None:
    """Raise a user error if a baseline is named that is none of these systems."""
    if name is not None and not any(_is_named(system, name) for system in systems):
        raise unknown("baseline", name, {system.label for system in systems})


def leaderboards(systems: Sequence[System], baseline: str | None) -> list[Board]:
    """Group the systems into a ranked board for each task, test part and signature."""
    boards: dict[tuple[Task, str, str], Board] = {}
    entered: dict[System, list[Board]] = {system: [] for system in systems}
    # A board's score depends on all of its systems, so they are gathered before any is scored.
    for system, part in product(systems, _PARTS):
        for task in system.tasks:
            if (signature := system.signature(part, task)) is None:
                continue
            scorer = Scorer((task,), system.given_segments, recognised=part == "test_asr")
            board = boards.setdefault((task, part, signature), Board(task, part, signature, scorer))
            board.selected_on.add(system.select)
            if system.runs and task is Task.ACTS:
                board.has_codes |= any(map(by_code.is_count, system.summary.totals(part)))
            entered[system].append(board)
    for system, own_boards in entered.items():
        by_part = {part: [system.counts(seed, part) for seed in system.runs] for part in _PARTS}
        for board in own_boards:
            targets = board.task.count_prefix + TARGETS
            if system.runs and system.values(board.metric):
                board.add(system, by_part)
            elif not system.runs or system.summary.totals(board.part).get(targets):
                board.unscored.append(system)
    for board in (board for board in boards.values() if board.rows):
        board.compare(baseline)
    shown = [boards[key] for key in sorted(boards) if boards[key].systems]
    for board in _namesakes(shown):
        board.detail = f"{board.dialogues:,} dialogues"
    for board in _namesakes(shown):
        board.detail += f", signature {board.signature[:8]}"
    return shown


def _namesakes(boards: list[Board]) -> list[Board]:
    uses = Counter(board.title for board in boards)
    return [board for board in boards if uses[board.title] > 1]


def _is_named(system: System, name: str | None) -> bool:
    if not name:
        return False
    names = (system.label, system.short_name, system.variant_name, system.name)
    return system.parent.has_id(name) or name.casefold() in map(str.casefold, names)
