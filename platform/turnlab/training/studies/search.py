"""A study as a source of jobs: each trial is a job in each fold, without a test part."""

import json
import logging
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import optuna
from mlflow.utils.mlflow_tags import MLFLOW_RUN_NOTE
from optuna.pruners import BasePruner, NopPruner, SuccessiveHalvingPruner

from turnlab.errors import UserError
from turnlab.text.fingerprints import fingerprint
from turnlab.tracking.links import study_page
from turnlab.tracking.runs import Run, points
from turnlab.training import records
from turnlab.training.context import RunContext
from turnlab.training.descriptions import score_meanings
from turnlab.training.job import Failure, Job
from turnlab.training.naming import with_settings
from turnlab.training.plan import Plan
from turnlab.training.scheduling import record_failure
from turnlab.training.studies.ledger import Ledger, should_prune
from turnlab.training.studies.pruning import PacePruner
from turnlab.training.studies.space import Space
from turnlab.training.summary import JobResult, pool

log = logging.getLogger(__name__)

NUMBER_TAG, STATE_TAG = "trial.number", "trial.state"
_MOST_FAILURES_IN_A_ROW = 5


@dataclass
class _Trial:
    drawn: optuna.Trial
    plans: list[Plan]
    """Each of one variant. The trial's own comes last, after that of a first stage to train."""
    run: Run
    results: list[JobResult] = field(default_factory=list)
    """The results of the folds that have finished."""


@dataclass
class Search:
    """A `JobSource`. It begins with the trials that a dead command left open."""

    space: Space
    ledger: Ledger
    context: RunContext
    parent: Run
    place: str
    """Its folder among the work files."""
    on_trial_end: Callable[[], None]

    def __post_init__(self) -> None:
        self.failures: list[Failure] = []
        self._failures_in_a_row = 0
        self._upcoming, self._ready = self._draw_trials(), deque[_Trial]()
        self._running: dict[str, _Trial] = {}
        self._folds = list(self.context.data.division.tuning)
        plan = self.context.plans[-1]
        signatures = records.pooled_signatures(plan, self.context.data, self._folds)
        self._tags = self.context.tags(plan) | signatures | {"trial.study": self.ledger.name}

    def next_job(self) -> Job | None:
        while not self._ready and (drawn := next(self._upcoming, None)):
            self._start(drawn)
        if not self._ready:
            return None
        trial = self._ready.popleft()
        job = self._job(trial)
        self._running[job.name] = trial
        return job

    def job_lost(self, job: Job) -> None:
        self._start(self._running.pop(job.name).drawn)

    def job_ended(self, job: Job, outcome: list[JobResult] | Failure) -> None:
        trial, files = self._running.pop(job.name), self.context.files
        files.remove(job.checkpoint)
        if isinstance(outcome, Failure):
            return self._fail(trial.drawn, outcome, job.runs)
        if not outcome:
            return self._end(trial, {})
        if job.variants != trial.plans[-1].variants:  # Its first stage is there now.
            return self._ready.appendleft(trial)
        trial.results += outcome
        objective = self.space.objective
        scores = pool(trial.results, self.context.data.given_segments)
        if objective not in scores:
            reason = f"the dev dialogues have nothing to compute {objective} from"
            return self._fail(trial.drawn, Failure(job.name, reason, is_mistake=True), job.runs)
        if len(trial.results) == len(self._folds):
            return self._end(trial, scores)
        if self._pruner(trial)(len(trial.results), scores[objective]):
            return self._end(trial, {})
        with files.writing(f"{self.place}/trial {trial.drawn.number}.json") as file:
            file.write_text(json.dumps([result.to_json() for result in trial.results]))
        return self._ready.appendleft(trial)

    def _draw_trials(self) -> Iterator[optuna.Trial]:
        for drawn in self.ledger.unfinished():
            # A command may have died after it ended the trial's run, and before Optuna heard.
            query = f"tags.`{NUMBER_TAG}` = '{drawn.number}' and status = 'FINISHED'"
            if ended := self.parent.children(query):
                self._tell(drawn, ended[0].data.metrics.get(self.space.objective))
            else:
                yield drawn
        count, study = len(self.ledger.trials), self.space.study
        while study.trials is None or count < study.trials:
            if count and study.minutes and self.ledger.seconds > 60 * study.minutes:
                return
            if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
                log.info("The study stops, after %d failures in a row", self._failures_in_a_row)
                return
            yield self.ledger.ask(count)
            count += 1

    def _start(self, drawn: optuna.Trial) -> None:
        """Begin an attempt at a trial, in a new run and with the folds that are done."""
        name, context = f"trial {drawn.number}", self.context
        try:
            plans = self.space.plans(self.space.suggest(drawn))
        except UserError as error:  # Values that are valid alone may not be so together.
            self._fail(drawn, Failure(name, str(error), is_mistake=True), [])
            return
        plan, page = plans[-1], study_page(context.store, self.ledger.id, drawn.number)
        meanings = score_meanings(plan.variants[0].tasks, context.data.given_segments)
        about = f"[Open {name} in Optuna's dashboard]({page}).\n\n{meanings}"
        tags = self._tags | {NUMBER_TAG: str(drawn.number), MLFLOW_RUN_NOTE: about}
        run = context.start_run(self._run_name(drawn), tags, self.parent)
        self.ledger.link(drawn, run, context.experiment_id)
        run.log_params(records.parameters(plan, plan.variants[0]) | {"seed": plan.recipe.seeds[0]})
        saved = context.files.folder / self.place / f"{name}.json"
        done = json.loads(saved.read_text()) if saved.exists() else []
        self._ready.appendleft(_Trial(drawn, plans, run, list(map(JobResult.from_json, done))))

    def _run_name(self, drawn: optuna.Trial) -> str:
        name = f"{self.space.study.name} trial {drawn.number}"
        return with_settings(name, self.space.values(drawn.params))

    def _job(self, trial: _Trial) -> Job:
        """Return the trial's next job in its current fold: a missing first stage, or its own."""
        fold, files = self._folds[len(trial.results)], self.context.files
        plan, base = trial.plans[-1], None
        if len(trial.plans) > 1:
            base = f"{self.place}/{fingerprint([trial.plans[0].fingerprint(), fold])}"
        elif (name := plan.variants[0].first_stage) is not None:
            division = self.context.data.division
            tested_fold, tested = next(iter(division.scored.items()))
            held_out = replace(division.tuning[fold], test=tested.test)
            given = self.context.first_stages.pick(name, tested_fold, held_out)
            base = files.share(given.folder, self.place)
        is_first_stage = base is not None and not files.has(base)
        if is_first_stage:
            plan, model, base = trial.plans[0], str(base), None
        else:
            model = f"{self.place}/{fingerprint([plan.variants[0].fit_key, fold, base])}"
        # A later trial that differs only in how it decodes takes this one's fit.
        decoding = {
            f"model.{name}" for name in plan.variants[0].model.model_class.decoding_settings
        }
        is_kept = is_first_stage or not decoding.isdisjoint(self.space.study.space)
        prunes_epochs = len(self._folds) == 1 and not is_first_stage
        return Job(
            name=self._run_name(trial.drawn),
            variants=plan.variants,
            runs=[trial.run],
            seed=plan.recipe.seeds[0],
            fold=fold,
            checkpoint=f"{model}-{trial.drawn.number}.checkpoint",
            models=[model] if is_kept else [],
            base_model=base,
            objective=plan.variants[0].dev_metric if is_first_stage else self.space.objective,
            should_prune=self._pruner(trial) if prunes_epochs else None,
        )

    def _pruner(self, trial: _Trial) -> Callable[[int, float], bool]:
        study, ledger = self.space.study, self.ledger
        pruner: BasePruner
        if not study.pruning:
            pruner = NopPruner()
        elif len(self._folds) > 1:
            pruner = SuccessiveHalvingPruner(study.prune_after, reduction_factor=2)
        else:
            max_epochs = trial.plans[-1].variants[0].trainer.get("max_epochs")
            pruner = PacePruner(max_epochs, study.prune_after)
        return partial(should_prune, ledger.storage, ledger.name, trial.drawn._trial_id, pruner)

    def _end(self, trial: _Trial, scores: dict[str, float]) -> None:
        """End a complete trial or, without scores, a pruned one."""
        objective, steps = self.space.objective, self.ledger.progress(trial.drawn).items()
        curve = [p for step, value in steps for p in points({f"progress/{objective}": value}, step)]
        trial.run.log_points(
            curve + points(scores, 0), {STATE_TAG: "complete" if scores else "pruned"}
        )
        trial.run.end("FINISHED")
        self._tell(trial.drawn, scores.get(objective))

    def _tell(self, drawn: optuna.Trial, value: float | None) -> None:
        self.ledger.tell(drawn, value)
        self._failures_in_a_row = 0
        ending = "pruned" if value is None else f"{self.space.objective} {value:.2f}"
        log.info(
            "%s trial %d: %s with %s",
            self._count(drawn),
            drawn.number,
            ending,
            describe(drawn.params),
        )

    def _fail(self, drawn: optuna.Trial, failure: Failure, runs: list[Run]) -> None:
        record_failure(runs, failure, self._count(drawn))
        self.ledger.tell(drawn, failure)
        self.failures.append(failure)
        self._failures_in_a_row += 1

    def _count(self, drawn: optuna.Trial) -> str:
        self.on_trial_end()
        total = self.space.study.trials
        return f"[{drawn.number + 1}/{total}]" if total else f"[{drawn.number + 1}]"


def describe(params: dict[str, Any]) -> str:
    """Return a trial's settings in one line."""
    return " ".join(
        f"{key.removeprefix('model.')}={f'{value:.3g}' if isinstance(value, float) else value}"
        for key, value in params.items()
    )
