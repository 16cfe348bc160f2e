"""Reads an experiment's runs as systems: a variant of one command, with its seeds."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from mlflow.entities import Run as StoredRun
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.metrics.counts import add_up
from turnlab.metrics.scorer import Scorer, loss
from turnlab.tasks import Task
from turnlab.tracking.claims import COMMAND_TAG
from turnlab.tracking.references import read_references
from turnlab.tracking.runs import OUTCOME_FILE, read_artifact
from turnlab.tracking.store import Store

_MOST_SETTINGS_IN_A_LABEL = 3


@dataclass(eq=False)
class Parent:
    store: Store
    run: StoredRun
    children: list[StoredRun]
    systems: list["System"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.run.info.run_name)

    @property
    def title(self) -> str:
        return f"{self.name}, run {self.run.info.run_id[:8]}"

    def read_json(self, file: str, run: StoredRun | None = None) -> Any:
        content = read_artifact(self.store, run or self.run, file)
        return None if content is None else json.loads(content)


@dataclass(eq=False)
class System:
    parent: Parent
    name: str
    cell: dict[str, Any]
    select: str
    tasks: tuple[Task, ...]
    """Those that it learns. A second stage's seeds all repeat one first stage's answers."""
    runs: dict[int, list[StoredRun]]
    """The seeds that have all their folds."""
    failed: list[int]
    missing: list[int]
    """Seeds that were cut off, or are yet to run."""
    detail: str = ""
    """What tells it from other systems of its name."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.detail})" if self.detail else self.name

    @cached_property
    def _outcomes(self) -> dict[int, list[dict[str, Any]]]:
        read = self.parent.read_json
        found = {seed: [read(OUTCOME_FILE, r) for r in own] for seed, own in self.runs.items()}
        if not all(map(all, found.values())):
            raise UserError(
                f"{self.parent.title} lacks files. Restore its artifacts, or delete it."
            )
        return found

    @property
    def given_segments(self) -> bool:
        return bool(self.parent.run.data.params.get("data.given_segments") == "true")

    @cached_property
    def by_seed(self) -> dict[int, dict[str, float]]:
        """Scores such as `test/cer`, with the folds pooled."""
        scorer = Scorer(self.tasks, self.given_segments)
        scores: dict[int, dict[str, float]] = {seed: {} for seed in self.runs}
        for seed, folds in self._outcomes.items():
            for part in {part for fold in folds for part in fold["totals"]}:
                pooled = scorer.scores(add_up(fold["totals"].get(part, {}) for fold in folds))
                scores[seed] |= {f"{part}/{name}": score for name, score in pooled.items()}
        return scores

    @property
    def best_seed(self) -> int:
        return min(
            self.runs, key=lambda s: loss(self.select, self.by_seed[s][f"dev/{self.select}"])
        )

    def values(self, metric: str) -> list[float]:
        return [scores[metric] for scores in self.by_seed.values() if metric in scores]

    def mean(self, metric: str) -> float | None:
        return fmean(values) if (values := self.values(metric)) else None

    def signature(self, part: str, task: Task) -> str | None:
        signature: str | None = self.parent.run.data.tags.get(f"signature.{part}.{task}")
        return signature

    def counts(self, seed: int, part: str) -> dict[Hashable, dict[str, int]]:
        """By dialogue."""
        rows = map(json.loads, self._lines(seed, f"counts/{part}.jsonl"))
        return {(row["id"], row["split"]): row["counts"] for row in rows}

    def predictions(self, part: str) -> Iterator[Dialogue]:
        """Of the seed that is best on dev. Empty, if the store got no transcripts."""
        lines = self._lines(self.best_seed, f"predictions/{part}.jsonl")
        return map(Dialogue.model_validate_json, lines)

    def references(self, part: str, task: Task) -> list[Dialogue]:
        found: list[Dialogue] = []
        for run in self.runs[self.best_seed]:
            if signature := run.data.tags.get(f"signature.{part}.{task}"):
                found += read_references(self.parent.store, run.info.experiment_id, signature) or []
        return list(filter(task.is_labelled, found))

    def _lines(self, seed: int, file: str) -> Iterator[bytes]:
        for run in self.runs[seed]:
            yield from (read_artifact(self.parent.store, run, file) or b"").splitlines()


def read_parents(store: Store, runs: Sequence[StoredRun]) -> list[Parent]:
    """Oldest first. Runs that turnlab didn't make are passed over."""
    runs, children = sorted(runs, key=lambda run: run.info.start_time), defaultdict(list)
    for run in runs:
        children[run.data.tags.get(MLFLOW_PARENT_RUN_ID)].append(run)
    own = [run for run in runs if COMMAND_TAG in run.data.tags]
    parents = [Parent(store, run, children[run.info.run_id]) for run in own]
    for parent in parents:
        if plan := parent.read_json("plan.json"):
            parent.systems += _systems(parent, plan)
    _tell_apart([system for parent in parents for system in parent.systems])
    return parents


def _systems(parent: Parent, plan: dict[str, Any]) -> Iterator[System]:
    finished, failed = {}, set()
    for run in parent.children:
        job = (run.data.tags.get("variant"), *map(run.data.params.get, ("seed", "fold")))
        if run.info.status == "FINISHED":
            finished[job] = run
        elif run.info.status == "FAILED":
            failed.add(job)
    for variant in plan["variants"]:
        name, tasks = variant["name"], tuple(map(Task, variant["tasks"]))
        system = System(parent, name, variant["cell"], variant["select"], tasks, {}, [], [])
        for seed in plan["seeds"]:
            jobs = [(name, str(seed), fold) for fold in plan["folds"]]
            if lacking := {job for job in jobs if job not in finished}:
                (system.failed if lacking & failed else system.missing).append(seed)
            else:
                system.runs[seed] = [finished[job] for job in jobs]
        yield system


def _tell_apart(systems: list[System]) -> None:
    namesakes = defaultdict(list)
    several = len({system.parent.name for system in systems}) > 1
    for system in systems:
        system.detail = system.parent.name if several and system.name != system.parent.name else ""
        namesakes[system.label].append(system)
    for group in (group for group in namesakes.values() if len(group) > 1):
        settings = list(map(_settings, group))
        keys = [k for k in settings[0] if len({own[k] for own in settings if k in own}) > 1]
        for system, own in zip(group, settings, strict=True):
            shown = [key for key in keys[:_MOST_SETTINGS_IN_A_LABEL] if key in own]
            words = [f"{key.removeprefix('model.')}={own[key][:30]}" for key in shown]
            system.detail = " ".join(filter(None, [system.detail, *words]))
    uses = Counter(system.label for system in systems)
    for system in [system for system in systems if uses[system.label] > 1]:
        system.detail = f"{system.detail} run {system.parent.run.info.run_id[:8]}".strip()


def _settings(system: System) -> dict[str, str]:
    """The parameters of training on which all its runs agree."""
    params = [run.data.params for folds in system.runs.values() for run in folds] or [{}]
    return {
        key: value
        for key, value in sorted(params[0].items())
        if key.startswith(("model.", "trainer.", "data.train_dialogues"))
        and all(own.get(key) == value for own in params)
    }
