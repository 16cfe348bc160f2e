"""One recipe's jobs under one parent run, and the models that outlast them."""

import logging
from collections import deque
from dataclasses import dataclass, field

from turnlab.data.splits import FINAL
from turnlab.errors import UserError
from turnlab.executors.work import Failure
from turnlab.experiments.failures import log_failure, raise_failures
from turnlab.experiments.first_stage import KEPT_MODEL, WINNER, FirstStages
from turnlab.experiments.jobs import Job, model_name
from turnlab.experiments.outcome import Outcome, outcome_key
from turnlab.experiments.plan import Variant
from turnlab.experiments.records import Records
from turnlab.experiments.setting import Setting
from turnlab.experiments.summary import Summary, VariantSummary, summarise
from turnlab.tracking.model_folder import Fitted, unpack
from turnlab.tracking.runs import Run

log = logging.getLogger(__name__)

_Fit = tuple[list[Variant], int, str | None]
"""The variants that share a fit, its seed and its fold."""


@dataclass
class Stage:
    records: Records
    setting: Setting
    place: str
    first_stages: FirstStages | None
    keeps_models: bool
    failures: list[Failure] = field(default_factory=list)

    def __post_init__(self) -> None:
        plan, self._folds = self.records.plan, list(self.setting.data.division.scored)
        self._fits = [
            (v, s, f) for v in plan.fits() for s in plan.recipe.seeds for f in self._folds
        ]
        self._outcomes = self.records.finished()

    @property
    def has_outcomes(self) -> bool:
        return bool(self._outcomes)

    def run(self) -> Summary | None:
        """Carry out the jobs that haven't finished. None if no seed of any variant is whole."""
        self.setting.executor.suspects = self.records.parent.cut_off_repeatedly()
        self._finish(self._fits)
        return summarise(self.records.plan, self._folds, self._outcomes)

    def recall(self, with_final: bool) -> Summary | None:
        """The results, if no job is left to do."""
        if any(map(self._lacking, self._fits)):
            return None
        summary = summarise(self.records.plan, self._folds, self._outcomes)
        if summary and with_final and self.setting.data.division.final:
            best = summary.best
            return None if self._lacking(([best.variant], best.best_seed, FINAL)) else summary
        return summary

    def best_model(self, row: VariantSummary) -> Outcome:
        """A variant's best seed. With folds, that is fitted again on all but a dev part."""
        fold = None if self.setting.data.division.final is None else FINAL
        if (key := outcome_key(row.variant, row.best_seed, fold)) not in self._outcomes:
            log.info("Fitting again on all but a dev part")
            self._finish([([row.variant], row.best_seed, fold)])
            raise_failures(self.failures, partly_done=False)
        return self._outcomes[key]

    def fitted(self, outcome: Outcome) -> Fitted:
        folder, name = self.setting.scratch / outcome.run_id, model_name(self.place, outcome.run_id)
        if not folder.exists():
            if not self.setting.shelf.has(name):
                raise UserError(
                    f"the model of run {outcome.run_id} is gone from {self.setting.shelf.folder}. "
                    "Delete that run, and the same command trains it again."
                )
            unpack(self.setting.shelf.get(name), folder)
        return Fitted(folder, f"runs:/{outcome.run_id}")

    def keep_models(self, summary: Summary, with_final: bool) -> FirstStages:
        """Each variant's best seed, in every fold, for second stages to build on."""
        models = {}
        for row in summary.variants:
            kept = [outcome for outcome in row.outcomes if outcome.seed == row.best_seed]
            if with_final and self.setting.data.division.final:
                kept.append(self.best_model(row))
            for outcome in kept:
                fitted = self.fitted(outcome)
                if self.records.keep_text and self.setting.keep_code:
                    run = Run(self.setting.store, outcome.run_id)
                    run.log_folder(KEPT_MODEL, fitted.folder)
                    run.set_tags({KEPT_MODEL: "true"})
                for name in [row.variant.name, *[WINNER] * (row is summary.best)]:
                    models[name, outcome.fold] = fitted
        return FirstStages(models)

    def _finish(self, fits: list[_Fit]) -> None:
        waiting = deque(filter(self._lacking, fits))
        if ended := len(fits) - len(waiting):
            log.info("Jobs that finished before: %d of %d", ended, len(fits))
        with self.setting.executor.stopped_on_error() as executor:
            while waiting or executor.running:
                while waiting and executor.running < executor.slots:
                    executor.start(self._job(waiting.popleft()))
                job, result = executor.next_ended()
                if isinstance(result, Failure):
                    result = self._after_failure(job, result)
                    if executor.deserves_retry(result):
                        waiting.appendleft((job.variants, job.seed, job.fold))
                        continue
                ended += 1
                self._note(result, f"[{ended}/{len(fits)}]")

    def _after_failure(self, job: Job, failure: Failure) -> Failure | list[Outcome]:
        """A worker may have died with its runs open, or just after it had finished them."""
        if not failure.worker_died:
            return failure
        keys = [outcome_key(variant, job.seed, job.fold) for variant in job.variants]
        self.records.close_attempts(keys)
        self._outcomes |= self.records.finished(keys)
        if self._lacking((job.variants, job.seed, job.fold)):
            return failure
        return [self._outcomes[key] for key in keys]

    def _note(self, result: Failure | list[Outcome], progress: str) -> None:
        if isinstance(result, Failure):
            self.failures.append(result)
            log_failure(progress, result)
            return
        for outcome in result:
            self._outcomes[outcome.key], select = outcome, outcome.variant.select
            name = self.records.run_name(outcome.variant, outcome.seed, outcome.fold)
            score = outcome.scores(self.records.plan, "dev")[select]
            log.info("%s %s: dev/%s %.1f", progress, name, select, score)

    def _lacking(self, fit: _Fit) -> list[Variant]:
        variants, seed, fold = fit
        return [v for v in variants if outcome_key(v, seed, fold) not in self._outcomes]

    def _job(self, fit: _Fit) -> Job:
        variants, seed, fold = self._lacking(fit), fit[1], fit[2]
        first = None
        if self.first_stages and (name := variants[0].first_stage) is not None:
            first = self.first_stages.pick(name, fold, self.setting.data.division.by_fold[fold])
        code = self.setting.needs.code_by_class[variants[0].model.class_path]
        return Job(self.records, variants, seed, fold, self.place, self.keeps_models, code, first)
