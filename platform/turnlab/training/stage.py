"""One plan's jobs under one parent run: which are left, how each ended, and their results."""

import json
import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from mlflow.utils.mlflow_tags import MLFLOW_RUN_NOTE

from turnlab.data.splits import FINAL
from turnlab.errors import UserError
from turnlab.inference.stored_model import StoredModel
from turnlab.system.progress import reporting_progress
from turnlab.text.fingerprints import fingerprint
from turnlab.tracking.runs import JOB_TAG, OUTCOME_FILE, Run
from turnlab.training import records
from turnlab.training.context import RunContext
from turnlab.training.descriptions import score_meanings
from turnlab.training.first_stage import FOLD_WINNER, KEPT_MODEL, WINNER, FirstStages
from turnlab.training.job import Failure, Job
from turnlab.training.plan import Plan, Variant
from turnlab.training.scheduling import record_failure
from turnlab.training.summary import JobResult, Summary, pool, winner

log = logging.getLogger(__name__)

Fit = tuple[list[Variant], int, str | None]
"""The variants that share a fit, its seed and its fold."""


@dataclass
class Stage:
    """A `JobSource`. Most recipes have one stage, and one with a `first_stage` has two."""

    context: RunContext
    plan: Plan
    parent: Run
    place: str
    """Its folder among the work files."""
    first_stages: FirstStages
    keeps_models: bool
    failures: list[Failure] = field(default_factory=list)

    def __post_init__(self) -> None:
        # A FINISHED run is the only record that a job is done.
        self.results: dict[tuple[str, int, str | None], JobResult] = {}
        for child in self.parent.children(f"status = 'FINISHED' and tags.`{JOB_TAG}` != ''"):
            run = Run(self.parent.store, child.info.run_id)
            result = JobResult.from_json(
                json.loads(run.read_text(OUTCOME_FILE)) | {"run_id": run.id}
            )
            self.results[result.variant, result.seed, result.fold] = result

    def scored_fits(self) -> list[Fit]:
        """Return each fit with each seed in each fold."""
        folds, seeds = self.context.data.division.scored, self.plan.recipe.seeds
        return [(fit, seed, fold) for fit in self.plan.fits() for seed in seeds for fold in folds]

    def final_fits(self, summaries: list[Summary]) -> list[Fit]:
        """List the fits of these variants' best seeds on all folds, if there are folds."""
        if self.context.data.division.final is None:
            return []
        return [([self.plan.variant(s.name)], s.best_seed, FINAL) for s in summaries]

    def unfinished(self, fits: list[Fit]) -> list[Fit]:
        lacking = [
            ([v for v in variants if (v.name, seed, fold) not in self.results], seed, fold)
            for variants, seed, fold in fits
        ]
        return [fit for fit in lacking if fit[0]]

    @contextmanager
    def offering(self, fits: list[Fit]) -> Iterator[None]:
        """Within the block, `next_job` gives those of the fits that have no result yet."""
        self._waiting, self._total = deque(self.unfinished(fits)), len(fits)
        self._ended = self._total - len(self._waiting)
        if self._ended:
            log.info("Jobs that finished before: %d of %d", self._ended, self._total)
        name = self.plan.recipe.name
        with reporting_progress(name, self._total, "jobs", self._ended) as self._advance:
            yield

    def next_job(self) -> Job | None:
        if not self._waiting:
            return None
        variants, seed, fold = self._waiting.popleft()
        base = self._base_model(variants[0], fold)
        runs = [self._start_run(variant, seed, fold, base) for variant in variants]
        return Job(
            name=self._run_name(variants[0], seed, fold),
            variants=variants,
            runs=runs,
            seed=seed,
            fold=fold,
            checkpoint=f"{self.place}/{fingerprint([variants[0].fit_key, seed, fold])}.checkpoint",
            models=[f"{self.place}/{run.id}" for run in runs if self.keeps_models],
            base_model=self.context.files.share(base.folder, self.place) if base else None,
            keep_text=self.context.keep_text,
            calibrate_on=self._runs_of_folds(variants[0], seed) if fold == FINAL else (),
        )

    def job_lost(self, job: Job) -> None:
        self._waiting.appendleft((job.variants, job.seed, job.fold))

    def job_ended(self, job: Job, outcome: list[JobResult] | Failure) -> None:
        self._ended += 1
        self._advance()
        progress = f"[{self._ended}/{self._total}]"
        if isinstance(outcome, Failure):
            self.failures.append(outcome)
            record_failure(job.runs, outcome, progress)
            return
        base = self._base_model(job.variants[0], job.fold)
        for variant, run, result in zip(job.variants, job.runs, outcome, strict=True):
            records.log_result(run, self.plan, variant, result, base.source if base else None)
            run.end("FINISHED")
            self.results[variant.name, job.seed, job.fold] = result
            scores = pool([result], self.context.data.given_segments)
            metrics = (f"{part}/{variant.select}" for part in (variant.dev_part, "test"))
            shown = next(
                (f"{m} {variant.selected_score.format(scores[m])}" for m in metrics if m in scores),
                "done",
            )
            log.info("%s %s: %s", progress, self._run_name(variant, job.seed, job.fold), shown)
        self.context.files.remove(job.checkpoint)

    def summaries(self) -> list[Summary]:
        """Summarise each variant that has any seed with all of its folds."""
        data, summaries = self.context.data, []
        for variant in self.plan.variants:
            by_seed = {
                seed: [self.results[variant.name, seed, fold] for fold in data.division.scored]
                for seed in self.plan.recipe.seeds
                if all((variant.name, seed, fold) in self.results for fold in data.division.scored)
            }
            if by_seed:
                answered = next(iter(by_seed.values()))[0].tasks
                summaries.append(
                    Summary(
                        variant.name,
                        variant.select,
                        data.given_segments,
                        by_seed,
                        variant.is_baseline,
                        variant.dev_part,
                        tuple(task for task in answered if task not in variant.tasks),
                    )
                )
        return summaries

    def winner(self) -> Summary:
        """Return the best variant on dev, by the first `select` score that any variant has."""
        summaries, order = self.summaries(), self.plan.select
        summaries = [summary for summary in summaries if not summary.is_baseline] or summaries
        return winner(summaries, min(summaries, key=lambda s: order.index(s.dev_metric)).select)

    def shipped_result(self, summary: Summary) -> JobResult | None:
        """Return the job of a variant's best seed, which with folds is the final fit."""
        fold = FINAL if self.context.data.division.final else None
        return self.results.get((summary.name, summary.best_seed, fold))

    def model_of(self, result: JobResult) -> StoredModel:
        if not (folder := self.context.files.folder / self.place / result.run_id).exists():
            raise UserError(
                f"the model of run {result.run_id} is gone from {self.context.files.folder}. "
                "Delete that run, and the same command trains it again."
            )
        return StoredModel(folder, f"runs:/{result.run_id}")

    def keep_best_models(self) -> FirstStages:
        """Store each variant's best seed of each fold with its run, for second stages."""
        summaries, best = self.summaries(), self.winner()
        models: dict[tuple[str, str | None], StoredModel] = {}
        for summary in summaries:
            kept = [
                (result, winner(summaries, best.select, fold).name == summary.name)
                for fold, result in enumerate(summary.best_of_each_fold)
            ]
            if (final := self.shipped_result(summary)) and final.fold == FINAL:
                kept.append((final, summary.name == best.name))
            for result, wins in kept:
                model = self.model_of(result)
                models |= {
                    (name, result.fold): model
                    for name in ([summary.name, WINNER] if wins else [summary.name])
                }
                if self.context.keep_text and self.context.keep_code:
                    run = Run(self.parent.store, result.run_id)
                    run.log_folder(KEPT_MODEL, model.folder)
                    run.set_tags({KEPT_MODEL: "true", FOLD_WINNER: str(wins)})
        return FirstStages(models)

    def _runs_of_folds(self, variant: Variant, seed: int) -> list[Run]:
        folds = filter(None, self.context.data.division.scored)
        return [Run(self.parent.store, self.results[variant.name, seed, f].run_id) for f in folds]

    def _base_model(self, variant: Variant, fold: str | None) -> StoredModel | None:
        if variant.first_stage is None:
            return None
        partition = self.context.data.division.by_fold[fold]
        return self.first_stages.pick(variant.first_stage, fold, partition)

    def _run_name(self, variant: Variant, seed: int, fold: str | None) -> str:
        of_fold = "" if fold is None else f" fold={fold}"
        return f"{self.context.run_name(self.plan, variant)}{of_fold} seed={seed}"

    def _start_run(
        self, variant: Variant, seed: int, fold: str | None, base: StoredModel | None
    ) -> Run:
        context, name = self.context, self._run_name(variant, seed, fold)
        tags = context.tags(self.plan) | {"variant": variant.name or self.plan.recipe.name}
        tags |= {"baseline": "true"} if variant.is_baseline else {}
        tags[JOB_TAG] = fingerprint([variant.name, seed, fold])
        tags[MLFLOW_RUN_NOTE] = score_meanings(variant.tasks, context.data.given_segments)
        run = context.start_run(name, tags, self.parent)
        optional = {"fold": fold, "first_stage.source": base and base.source}
        given = {key: value for key, value in optional.items() if value}
        run.log_params(records.parameters(self.plan, variant) | {"seed": seed} | given)
        return run
