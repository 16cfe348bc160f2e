"""A job: one fit, then the evaluation of each variant that shares it, each in a run of its own."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from turnlab.data.datamodule import DialogueDataModule
from turnlab.data.profile import Profile
from turnlab.executors.shelf import Shelf
from turnlab.experiments.checkpoints import Checkpoints
from turnlab.experiments.evaluation import Exam, choose, exams
from turnlab.experiments.first_stage import FirstStage
from turnlab.experiments.fitting import fit, untrained
from turnlab.experiments.outcome import Outcome
from turnlab.experiments.plan import Plan, Variant
from turnlab.experiments.records import Records
from turnlab.fingerprints import fingerprint, words_fingerprint
from turnlab.metrics.counts import add_up
from turnlab.model import Learned, ModelSpec
from turnlab.tasks import Task
from turnlab.temporary import temporary_folder
from turnlab.tracking.logger import CurveLogger
from turnlab.tracking.model_folder import Origin, pack, save_model
from turnlab.tracking.own_code import Code
from turnlab.tracking.runs import Run


@dataclass(frozen=True)
class Job:
    records: Records
    variants: list[Variant]
    seed: int
    fold: str | None
    """A key of the division's `by_fold`."""
    place: str
    """On the shelf, for its checkpoint and its models."""
    keeps_models: bool
    code: Code
    first_stage: FirstStage | None = None

    @property
    def plan(self) -> Plan:
        return self.records.plan

    @property
    def name(self) -> str:
        return self.records.run_name(self.variants[0], self.seed, self.fold)

    @property
    def _source(self) -> str | None:
        return self.first_stage.source if self.first_stage else None

    def __call__(self, data: DialogueDataModule, shelf: Shelf) -> list[Outcome]:
        data.partition = data.division.by_fold[self.fold]
        first, source = self.variants[0], self._source
        checkpoint = f"{self.place}/{fingerprint([first.fit_key, self.seed, self.fold])}.checkpoint"
        with ExitStack() as unfinished:
            runs = [
                unfinished.enter_context(self.records.child(v, self.seed, self.fold, source))
                for v in self.variants
            ]
            started, curves = time.perf_counter(), CurveLogger(runs)
            below = self.first_stage.read() if self.first_stage else None
            model = untrained(first.model, self.seed, below)
            checkpoints = Checkpoints(shelf, checkpoint, curves)
            learned = fit(model, data, first.trainer, self.seed, curves, checkpoints)
            for run in runs:
                run.log_metrics({"fit_seconds": time.perf_counter() - started})
            parts = exams(self.plan, data.partition, model.tasks)
            outcomes = [
                self._evaluate(variant, learned, parts, data, run, shelf)
                for variant, run in zip(self.variants, runs, strict=True)
            ]
        shelf.remove(checkpoint)
        return outcomes

    def _evaluate(
        self,
        variant: Variant,
        learned: Learned,
        parts: dict[str, Exam],
        data: DialogueDataModule,
        run: Run,
        shelf: Shelf,
    ) -> Outcome:
        choice = choose(variant, learned, parts["dev"])
        self.records.log_choice(run, variant, self.seed, choice, self._source)
        model, evaluations = choice.model, {"dev": choice.dev}
        for part, exam in parts.items():
            evaluations[part] = evaluations.get(part) or exam.evaluate(model)
            self.records.log_evaluation(run, part, evaluations[part])
        if self.keeps_models:
            spec = variant.decoder(choice.settings)
            shelf.put(
                model_name(self.place, run.id), self._packed(spec, learned, model.tasks, data)
            )
        totals = {part: dict(add_up(own.counts)) for part, own in evaluations.items()}
        outcome = Outcome(
            variant, self.seed, self.fold, run.id, model.tasks, choice.settings, totals
        )
        self.records.log_outcome(run, outcome)
        return outcome

    def _packed(
        self, spec: ModelSpec, learned: Learned, tasks: tuple[Task, ...], data: DialogueDataModule
    ) -> bytes:
        first, partition = self.first_stage, data.division.by_fold[self.fold]
        trained_on = set(map(words_fingerprint, partition.train))
        trained_on.update(first.training_dialogues if first else [])
        tested_on = sorted(map(words_fingerprint, partition.test))
        origin = Origin(data.corpus.title, sorted(trained_on), tested_on)
        with temporary_folder() as scratch:
            folder, code = Path(scratch, "model"), self.code | (first.code if first else {})
            profile = Profile.of(partition.train, tasks, data.corpus.act_names)
            save_model(folder, spec, learned, tasks, origin, code, profile)
            return pack(folder)


def model_name(place: str, run_id: str) -> str:
    return f"{place}/{run_id}.model"
