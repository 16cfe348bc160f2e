"""Reads an experiment's runs as systems: a variant of one command, with its seeds."""

import json
import re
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
from turnlab.system.addresses import without_passwords
from turnlab.tasks import Task
from turnlab.tracking.claims import COMMAND_TAG
from turnlab.tracking.provenance import holds_secret
from turnlab.tracking.references import read_references
from turnlab.tracking.runs import OUTCOME_FILE, read_artifact
from turnlab.tracking.store import Store
from turnlab.training.summary import JobResult, Summary, chosen_in_each_fold, shared_tasks
from turnlab_dashboards.report.wording import rounded

_MOST_SETTINGS_IN_A_LABEL = 3
_TELLING_SETTINGS = ("model.", "trainer.", "data.train_dialogues", "data.given_segments")


@dataclass(eq=False)
class Parent:
    """A command's parent run, with its jobs' runs and the systems that they make up."""

    store: Store
    run: StoredRun
    children: list[StoredRun]
    systems: list["System"] = field(default_factory=list)
    folds: list[str | None] = field(default_factory=list)
    audit: dict[str, int] | None = None
    """If an audit was its test: that one's `rows`, and the `checked_segments` to learn from."""

    @property
    def name(self) -> str:
        return str(self.run.info.run_name)

    @property
    def recipe(self) -> str:
        """The recipe's name, to which the run's own may add what the command changed."""
        return str(self.run.data.tags.get("recipe", self.name))

    @property
    def title(self) -> str:
        return f"{self.name}, run {self.run.info.run_id[:8]}"

    @property
    def split(self) -> str:
        """How the corpus was divided, such as `5 folds`."""
        if self.audit:
            return f"audit of {self.audit['rows']:,} rows"
        if len(self.folds) > 1:
            return f"{len(self.folds)} folds"
        return f"fold {self.folds[0]}" if any(self.folds) else "fixed split"

    @property
    def corpus_fingerprint(self) -> str:
        return str(self.run.data.tags.get("corpus.fingerprint"))

    @property
    def corpus_size(self) -> str | None:
        """Its corpus's size, such as `corpus of 60 dialogues`, if that was recorded."""
        if self.audit:
            return f"from {self.audit['checked_segments']:,} labels"
        for used in self.run.inputs.dataset_inputs if self.run.inputs else ():
            if used.dataset.profile:
                return f"corpus of {json.loads(used.dataset.profile)['num_rows']:,} dialogues"
        return None

    @property
    def is_replaced(self) -> bool:
        """Whether the leaderboards show other runs in place of all of its systems."""
        return bool(self.systems) and all(system.replaced_by for system in self.systems)

    def has_id(self, start: str) -> bool:
        """Tell whether this is the start of its run's id, with at least 8 characters."""
        return len(start) >= 8 and bool(self.run.info.run_id.startswith(start))

    def read_json(self, file: str, run: StoredRun | None = None) -> Any:
        """Read a JSON artifact of `run` or else of the parent. Returns None if it is missing."""
        content = read_artifact(self.store, run or self.run, file)
        return None if content is None else json.loads(content)

    def result(self, job: StoredRun) -> JobResult:
        """Read the stored result of one of this parent's jobs."""
        if (fields := self.read_json(OUTCOME_FILE, job)) is None:
            raise UserError(f"{self.title} lacks files. Restore its artifacts, or delete it.")
        return JobResult.from_json(fields | {"run_id": job.info.run_id})

    def chosen_in_each_fold(self) -> Iterator["System"]:
        """Yield a system made of each fold's winner, for each score that variants compete on."""
        jobs = {run.info.run_id: run for run in self.children}
        scored = [system for system in self.systems if system.runs and not system.is_baseline]
        for select in dict.fromkeys(system.select for system in scored):
            rivals = [system for system in scored if system.select == select]
            if len(rivals) > 1 and rivals[0].summary.folds > 1:
                fair = chosen_in_each_fold([rival.summary for rival in rivals], select)
                runs = {s: [jobs[job.run_id] for job in folds] for s, folds in fair.results.items()}
                tasks = shared_tasks([rival.tasks for rival in rivals])
                yield System(self, fair.name, {}, select, tasks, runs, [], [], self.title)


@dataclass(eq=False)
class System:
    """One variant of a command, with its runs over seeds and folds."""

    parent: Parent
    name: str
    cell: dict[str, Any]
    select: str
    tasks: tuple[Task, ...]
    """The tasks that it learns. A second stage only repeats its first stage's other answers."""
    runs: dict[int, list[StoredRun]]
    """The folds' runs by seed, for the seeds that finished all their folds."""
    failed: list[int]
    missing: list[int]
    """Seeds that were cut off, or are yet to run."""
    detail: str = ""
    """What tells it from other systems of its name."""
    dev_part: str = "dev"
    replaced_by: "System | None" = None
    """The system that the leaderboards show in its place, if there is one."""

    @cached_property
    def command_settings(self) -> list[str]:
        """What its command changed in the recipe for all variants, such as `["order=2"]`.

        These are read from its jobs' names, which leave out what didn't reach it.
        """
        start = re.escape(str(self.cell.get("variant", self.parent.recipe))[:100])
        own = tuple(
            f"{key.rpartition('.')[2].replace('class_path', 'model')}=" for key in self.cell
        )
        jobs = (run for run in self.parent.children if run.data.tags.get("variant") == self.name)
        for job in jobs:
            if named := re.fullmatch(rf"{start}( .*?)??( fold=\S+)? seed=\d+", job.info.run_name):
                settings = re.split(r" (?=\S+=|\+\d+ more)", named[1] or "")[1:]
                return [setting for setting in settings if not setting.startswith(own)]
        return []

    @property
    def short_name(self) -> str:
        """Its name with the settings that its command changed, such as `states=3 order=2`."""
        if self.name == self.parent.recipe:
            return self.parent.name
        return " ".join([self.variant_name, *self.command_settings])

    @cached_property
    def variant_name(self) -> str:
        """Its name among its command's systems, with rounded numbers unless two would be alike."""
        if self.name == self.parent.recipe:
            return self.parent.name
        if (short := rounded(self.name)) == self.name:
            return short
        others = (system for system in self.parent.systems if system is not self)
        return self.name if any(rounded(other.name) == short for other in others) else short

    @property
    def label(self) -> str:
        return f"{self.short_name} ({self.detail})" if self.detail else self.short_name

    @property
    def is_baseline(self) -> bool:
        """Whether its recipe lists it among the baselines, which never win."""
        first_runs = (folds[0] for folds in self.runs.values())
        return any(run.data.tags.get("baseline") == "true" for run in first_runs)

    @cached_property
    def settings(self) -> dict[str, list[str]]:
        """Each parameter but the seed and fold, with its runs' values. Secrets are masked."""
        values: dict[str, dict[str, None]] = defaultdict(dict)
        for run in (run for folds in self.runs.values() for run in folds):
            for key, value in run.data.params.items():
                values[key][value] = None
        return {
            key: [
                "***" if holds_secret(f"{key}: {v}") else without_passwords(v) for v in values[key]
            ]
            for key in sorted(values.keys() - {"seed", "fold"})
        }

    @property
    def given_segments(self) -> bool:
        return bool(self.parent.run.data.params.get("data.given_segments") == "true")

    @cached_property
    def summary(self) -> Summary:
        results = {seed: list(map(self.parent.result, runs)) for seed, runs in self.runs.items()}
        return Summary(self.name, self.select, self.given_segments, results, dev_part=self.dev_part)

    @cached_property
    def best_runs(self) -> list[StoredRun]:
        """In each fold, the run of the seed that is best on that fold's dev part."""
        best = self.summary.best_of_each_fold
        return [self.runs[result.seed][fold] for fold, result in enumerate(best)]

    def values(self, metric: str) -> list[float]:
        """Return a metric such as `test/cer` for each seed, or nothing if any seed lacks it."""
        return self.summary.values(metric)

    def mean(self, metric: str) -> float | None:
        """Return a metric's mean over the seeds, or None if the system lacks it."""
        return fmean(values) if (values := self.values(metric)) else None

    def signature(self, part: str, task: Task) -> str | None:
        """Return the signature of the references that a part was scored on, if it was."""
        signature: str | None = self.parent.run.data.tags.get(f"signature.{part}.{task}")
        return signature

    def counts(self, seed: int, part: str) -> dict[Hashable, dict[str, int]]:
        """One seed's counts on a part, by dialogue id and split."""
        rows = map(json.loads, self._lines(self.runs[seed], f"counts/{part}.jsonl"))
        return {(row["id"], row["split"]): row["counts"] for row in rows}

    def predictions(self, part: str) -> Iterator[Dialogue]:
        """Yield the predictions of the best seed on dev, if the store has transcripts."""
        lines = self._lines(self.best_runs, f"predictions/{part}.jsonl")
        return map(Dialogue.model_validate_json, lines)

    def references(self, part: str, task: Task) -> list[Dialogue]:
        """Return the stored references of a part that are labelled for the task."""
        found: list[Dialogue] = []
        for run in self.best_runs:
            if signature := run.data.tags.get(f"signature.{part}.{task}"):
                found += read_references(self.parent.store, run.info.experiment_id, signature) or []
        return list(filter(task.is_labelled, found))

    def _lines(self, runs: list[StoredRun], file: str) -> Iterator[bytes]:
        for run in runs:
            yield from (read_artifact(self.parent.store, run, file) or b"").splitlines()


def read_parents(store: Store, runs: Sequence[StoredRun]) -> list[Parent]:
    """Group runs under their parents, oldest first, skipping those that turnlab didn't make."""
    runs, children = sorted(runs, key=lambda run: run.info.start_time), defaultdict(list)
    for run in runs:
        children[run.data.tags.get(MLFLOW_PARENT_RUN_ID)].append(run)
    parent_runs = [run for run in runs if COMMAND_TAG in run.data.tags]
    parents = [Parent(store, run, children[run.info.run_id]) for run in parent_runs]
    for parent in parents:
        if plan := parent.read_json("plan.json"):
            parent.folds, parent.audit = plan["folds"], plan.get("audit")
            parent.systems += _systems(parent, plan)
    systems = [system for parent in parents for system in parent.systems]
    _mark_superseded(parents)
    _mark_repeats([system for system in systems if system.runs and not system.replaced_by])
    _tell_apart([system for system in systems if not system.replaced_by])
    for system in systems:
        if system.replaced_by:
            system.detail = f"run {system.parent.run.info.run_id[:8]}"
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
        name, tasks = variant["name"], tuple(map(Task.from_json, variant["tasks"]))
        system = System(parent, name, variant["cell"], variant["select"], tasks, {}, [], [])
        system.dev_part = variant.get("dev_part", "dev")
        for seed in plan["seeds"]:
            jobs = [(name, str(seed), fold) for fold in plan["folds"]]
            if lacking := {job for job in jobs if job not in finished}:
                (system.failed if lacking & failed else system.missing).append(seed)
            else:
                system.runs[seed] = [finished[job] for job in jobs]
        yield system


def _mark_superseded(parents: list[Parent]) -> None:
    """A study that was extended has a new result, which replaces the one that it had before."""
    by_id = {parent.run.info.run_id: parent for parent in parents}
    finals = {parent.run.data.tags.get("final_run") for parent in parents}
    for parent in (by_id[run_id] for run_id in by_id.keys() - finals):
        study = by_id.get(parent.run.data.tags.get("study.run"))
        final = by_id.get(study.run.data.tags.get("final_run")) if study else None
        latest = {system.name: system for system in final.systems if system.runs} if final else {}
        for system in parent.systems:
            if system.name in latest and latest[system.name].settings != system.settings:
                system.replaced_by = latest[system.name]


def _mark_repeats(systems: list[System]) -> None:
    """A system that ran again with the same results, perhaps with more seeds, counts once."""
    alike = defaultdict(list)
    for system in systems:
        parent, tags = system.parent, system.parent.run.data.tags
        signatures = sorted(item for item in tags.items() if item[0].startswith("signature."))
        data = parent.corpus_fingerprint, signatures, parent.folds, parent.audit
        alike[repr([parent.recipe, system.name, data])].append(system)
    for group in (group for group in alike.values() if len(group) > 1):
        kept: dict[System, set[str]] = {}
        for system in sorted(group, key=lambda system: -len(system.runs)):
            jobs = (job for folds in system.summary.results.values() for job in folds)
            settings = _settings(system)
            results = {
                json.dumps([settings, j.seed, j.fold, j.totals], sort_keys=True) for j in jobs
            }
            system.replaced_by = next((other for other in kept if results <= kept[other]), None)
            if not system.replaced_by:
                kept[system] = results


def _tell_apart(systems: list[System]) -> None:
    namesakes = defaultdict(list)
    several = len({system.parent.recipe for system in systems}) > 1
    corpora = _corpus_versions([system.parent for system in systems])
    for system in systems:
        recipe = system.parent.recipe
        words = [recipe if several and system.name != recipe else "", corpora.get(system.parent)]
        system.detail = ", ".join(filter(None, words))
        namesakes[system.label].append(system)
    for group in (group for group in namesakes.values() if len(group) > 1):
        settings = list(map(_settings, group))
        keys = [
            k for k in settings[0] if len({params[k] for params in settings if k in params}) > 1
        ]
        has_other_splits = len({system.parent.split for system in group}) > 1
        for system, params in zip(group, settings, strict=True):
            shown = [key for key in keys[:_MOST_SETTINGS_IN_A_LABEL] if key in params]
            words = [f"{key.removeprefix('model.')}={rounded(params[key])[:30]}" for key in shown]
            words += [system.parent.split] if has_other_splits else []
            if system.parent.audit and system.parent not in corpora:
                words.append(system.parent.corpus_size)
            system.detail = " ".join(filter(None, [system.detail, *words]))
    uses = Counter(system.label for system in systems)
    for system in [system for system in systems if uses[system.label] > 1]:
        system.detail = f"{system.detail} run {system.parent.run.info.run_id[:8]}".strip()


def _corpus_versions(parents: list[Parent]) -> dict[Parent, str]:
    """Name the corpus of each run that shares its test set with a run on other data."""
    by_test_set = defaultdict(list)
    for parent in parents:
        for key, signature in parent.run.data.tags.items():
            if key.startswith("signature.test"):
                by_test_set[signature].append(parent)
    mixed = [
        parent
        for rivals in by_test_set.values()
        if len({rival.corpus_fingerprint for rival in rivals}) > 1
        for parent in rivals
    ]
    uses = Counter(size for size, _ in {(p.corpus_size, p.corpus_fingerprint) for p in mixed})
    names = {}
    for parent in mixed:
        size, version = parent.corpus_size, f"version {parent.corpus_fingerprint[:6]}"
        names[parent] = size if size and uses[size] == 1 else f"{size or 'corpus'}, {version}"
    return names


def _settings(system: System) -> dict[str, str]:
    """Return the parameters of training on which all its runs agree, but those chosen on dev."""
    chosen = {f"model.{name}" for name in system.summary.chosen}
    return {
        key: values[0]
        for key, values in system.settings.items()
        if key.startswith(_TELLING_SETTINGS) and key not in chosen and len(values) == 1
    }
