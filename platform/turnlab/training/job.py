"""The one job of runs and studies: fit a model, choose how it decodes on dev, and score it."""

import gc
import json
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from lightning import Callback, LightningModule, Trainer, seed_everything

from turnlab.annotator import Annotator, Calibrated, Learned, SecondStage, UsesCodebook
from turnlab.codebook import Codebook
from turnlab.data.datamodule import DialogueDataModule
from turnlab.data.dialogue_model import needs_trainer
from turnlab.errors import UserError, interruption
from turnlab.inference.devices import choose_device
from turnlab.inference.elsewhere import Drafter
from turnlab.inference.evaluation import EvalSet, Evaluation
from turnlab.inference.fair_tests import learned_spans
from turnlab.inference.profile import Profile
from turnlab.inference.spec import ModelSpec
from turnlab.inference.stored_model import StoredModel, save_model
from turnlab.inference.views import training_view
from turnlab.metrics.counts import add_up
from turnlab.system.addresses import without_passwords
from turnlab.tasks import Task
from turnlab.text.fingerprints import words_fingerprint
from turnlab.tracking.logger import CurveLogger
from turnlab.tracking.runs import Run
from turnlab.training import records
from turnlab.training.callbacks import BestEpoch, DevScores, FitProgress, Pruned, Pruning
from turnlab.training.checkpoints import (
    CHECKPOINT_PATH,
    ResumableLoader,
    ResumeCheckpoint,
    WorkFilesIO,
)
from turnlab.training.executors.executor import Worker, current_worker
from turnlab.training.plan import Variant
from turnlab.training.summary import JobResult
from turnlab.training.trainer import make_trainer, quiet_lightning

_EVIDENCE = "calibration.json"


@dataclass(frozen=True)
class Job:
    """Plain data, so that it can be sent to a worker. Its file names are those of `WorkFiles`."""

    name: str
    variants: list[Variant]
    """They differ only in how they decode, and so share the fit."""
    runs: list[Run]
    """An MLflow run for each variant. The command opens and ends them."""
    seed: int
    fold: str | None
    checkpoint: str
    models: list[str]
    """Where to keep each variant's model, if at all. A model that is there isn't fitted again."""
    base_model: str | None = None
    """What a second stage builds on."""
    keep_text: bool = False
    """Whether the runs may hold references and predictions."""
    calibrate_on: Sequence[Run] = ()
    """For a final fit: the runs of the folds, whose held-out dialogues set its confidences."""
    objective: str | None = None
    """Set for a study's trial, which has no test part and lets the study log its scores."""
    should_prune: Callable[[int, float], bool] | None = None
    """Asked after each epoch, with the number of epochs and the objective's value."""

    @property
    def is_trial(self) -> bool:
        return self.objective is not None


@dataclass(frozen=True)
class Failure:
    """Why a job has no result."""

    name: str
    reason: str
    trace: str = ""
    is_mistake: bool = False
    """The settings or the data are at fault."""
    worker_died: bool = False


def run_job(job: Job) -> list[JobResult] | Failure:
    """Fit and score a job. Return a result for each variant, or none if it was pruned."""
    worker = current_worker.get()
    try:
        with worker.limited_threads(), ExitStack() as stack:
            data, started = worker.data.for_fold(job.fold), time.perf_counter()
            base = None
            if job.base_model:
                base = StoredModel(stack.enter_context(worker.files.reading(job.base_model)))
                stack.enter_context(base.importing())

            if job.models and worker.files.has(job.models[0]):
                with worker.files.reading(job.models[0]) as folder:
                    learned = StoredModel(folder).read()[1]
            else:
                model = _prepared_model(job, data, base)
                if needs_trainer(model):
                    gc.collect()  # An earlier job's Trainer and weights refer to each other.
                    with quiet_lightning():
                        trainer, checkpoint = _trainer(job, worker, data, model)
                        trainer.fit(model, data, ckpt_path=checkpoint)  # type: ignore[arg-type]
                data.conclude(model)
                if job.calibrate_on and isinstance(model, Calibrated):
                    folds = (json.loads(run.read_text(_EVIDENCE)) for run in job.calibrate_on)
                    model.calibrate([row for rows in folds for row in rows])
                learned = model.export().as_stored()
            if not job.is_trial:
                for run in job.runs:
                    run.log_metrics({"fit_seconds": time.perf_counter() - started})
            return [_score(job, n, learned, worker, data, base) for n in range(len(job.variants))]
    except Pruned:
        return []
    except UserError as error:
        return Failure(job.name, without_passwords(str(error)), is_mistake=True)
    except (Exception, SystemExit) as error:
        if interruption(error):
            raise
        reason = without_passwords(f"{type(error).__name__}: {error}".splitlines()[0])
        return Failure(job.name, reason, without_passwords(traceback.format_exc()))


def _prepared_model(job: Job, data: DialogueDataModule, base: StoredModel | None) -> Annotator:
    seed_everything(job.seed, verbose=False)  # A model may build layers in `__init__`.
    model = job.variants[0].model.build()
    if base and isinstance(model, SecondStage):
        model.build_on(*base.read())
    seed_everything(job.seed, workers=True, verbose=False)
    data.prepare_model(model)
    return model


def _trainer(
    job: Job, worker: Worker, data: DialogueDataModule, model: Annotator
) -> tuple[Trainer, str | None]:
    """Return the job's Trainer, and the checkpoint to go on from."""
    assert isinstance(model, LightningModule)
    variant = job.variants[0]
    metric = variant.dev_metric  # For a trial, this is the study's objective.
    # A trial's run shows the curves only of a single fit, and its scores only once it is complete.
    runs = job.runs if not job.is_trial or job.should_prune is not None else []
    curves = CurveLogger(runs, hidden=[metric] if job.is_trial else ())
    callbacks: list[Callback] = [FitProgress(job.name, metric)]
    # Other models, such as the HMM, fit within seconds.
    if not (model.automatic_optimization and any(True for _ in model.parameters())):
        return make_trainer(variant.trainer, [curves], callbacks), None

    dev = data.eval_sets().get(variant.dev_part)
    if dev and variant.keep_best_epoch:
        callbacks.append(BestEpoch(variant.fitted_spec, metric, dev, variant.selected_score, runs))
    elif dev:
        callbacks.append(DevScores(variant.spec_with(variant.choices[0]), metric, dev))
    if job.should_prune:
        callbacks.append(Pruning(metric, job.should_prune))
    callbacks.append(ResumeCheckpoint(curves))
    data.wrap_train_loader = ResumableLoader.wrap
    checkpoint_io = WorkFilesIO(worker.files, job.checkpoint)
    trainer = make_trainer(variant.trainer, [curves], callbacks, checkpoint_io)
    return trainer, CHECKPOINT_PATH if worker.files.has(job.checkpoint) else None


def _score(
    job: Job,
    index: int,
    learned: Learned,
    worker: Worker,
    data: DialogueDataModule,
    base: StoredModel | None,
) -> JobResult:
    variant, run = job.variants[index], job.runs[index]
    accelerator = variant.trainer.get("accelerator")
    device = choose_device(accelerator if accelerator in ("cpu", "mps") else None)
    dev_set = data.eval_sets().get(variant.dev_part)
    chosen, model, dev, tried = _choose(variant, learned, dev_set, device)
    evaluations = {
        part: dev if dev and part == variant.dev_part else eval_set.evaluate(model)
        for part, eval_set in data.eval_sets(model).items()
    }
    if not job.is_trial:
        records.log_scores(run, tried if chosen else [], evaluations, job.keep_text)
    if isinstance(model, Drafter):
        records.log_requests(run, model, evaluations, job.keep_text)
    if job.models and job.fold and job.fold.isdecimal() and isinstance(model, Calibrated):
        held_out = [training_view(d, False, model.tasks, model.reads) for d in data.partition.test]
        run.log_json(_EVIDENCE, model.evidence(held_out))
    if job.models and not worker.files.has(job.models[index]):
        _keep(job.models[index], variant.spec_with(chosen), learned, model, worker, data, base)
    totals: dict[str, dict[str, float]] = {
        part: dict(add_up(evaluation.counts)) for part, evaluation in evaluations.items()
    }
    tasks = [Task.from_json(task.to_json()) for task in model.tasks]  # Without the user's code.
    return JobResult(variant.name, job.seed, job.fold, tasks, chosen, totals, run.id)


def _choose(
    variant: Variant, learned: Learned, dev: EvalSet | None, device: str
) -> tuple[dict[str, Any], Annotator, Evaluation | None, list[dict[str, Any]]]:
    """Return the best decoding settings on dev, their model and evaluation, and all scores."""
    if dev is None:
        [settings] = variant.choices
        return settings, _restored(variant.spec_with(settings), learned, device), None, []
    best, tried = None, []
    for settings in variant.choices:
        model = _restored(variant.spec_with(settings), learned, device)
        evaluation = dev.evaluate(model)
        if (score := evaluation.score(variant.select)) is None:
            continue
        tried.append({"settings": settings, "dev": evaluation.scores})
        loss = variant.selected_score.as_loss(score)
        if best is None or loss < best[0]:  # Of equals, the first listed wins.
            best = loss, settings, model, evaluation
    if best is None:
        raise UserError(
            f"{variant.select} is undefined for this model's answers on dev, as its formula "
            f"'{variant.selected_score.formula}' divides by zero or leaves a function's range. "
            "Choose by another score, with --select."
        )
    return *best[1:], tried


def _restored(spec: ModelSpec, learned: Learned, device: str) -> Annotator:
    model = spec.restore(learned, device)
    if isinstance(model, Drafter):  # Consent is the command's, and no part of any setting.
        model.may_send = current_worker.get().resources.send_text
    return model


def _keep(
    name: str,
    spec: ModelSpec,
    learned: Learned,
    model: Annotator,
    worker: Worker,
    data: DialogueDataModule,
    base: StoredModel | None,
) -> None:
    train, dev = data.partition.train, data.partition.dev
    # An audit's dialogues are no test as wholes: their other turns may be learned from.
    test = [] if data.division.audit_rows else data.partition.test
    if model.fixed_acts:
        codebook, profile = Codebook.of(model.fixed_acts), Profile()
    elif isinstance(model, UsesCodebook) and data.codebook:
        codebook, profile = data.codebook, Profile.of(train or data.unlabelled, model.tasks)
        profile.labels_whole_rows |= not train  # No label has shown where to cut.
    else:
        seen = (training_view(d, model.learns_from_partial_turns) for d in train)
        acts = {act for d in seen for act in d.acts()} if Task.ACTS in model.tasks else ()
        codebook, profile = data.corpus.codebook.only(sorted(acts)), Profile.of(train, model.tasks)
    with worker.files.writing(name) as folder:
        save_model(
            folder,
            spec,
            learned,
            model.tasks,
            code=worker.resources.code_by_class[spec.class_path] | (base.code if base else {}),
            runtime=model.runtime(),
            training_text=model.training_text(),
            codebook=codebook,
            profile=profile,
            corpus=data.corpus.title,
            reads=model.reads,
            training_dialogues=[
                *map(words_fingerprint, train),
                *(base.manifest.training_dialogues if base else []),
            ],
            dev_dialogues=list(map(words_fingerprint, dev)),
            test_dialogues=list(map(words_fingerprint, test)),
            learned_in_part=learned_spans(train + dev) if model.tasks == (Task.ACTS,) else {},
        )
