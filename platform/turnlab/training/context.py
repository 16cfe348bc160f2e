"""Checks a recipe, loads its corpus, and opens the store and the executor for it."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from importlib.util import find_spec
from operator import add
from typing import cast

import torch
from mlflow.entities import DatasetInput

from turnlab.data.datamodule import DialogueDataModule
from turnlab.data.splits import DevUse
from turnlab.errors import UserError, missing_extra
from turnlab.inference.elsewhere import Drafter, Workload
from turnlab.inference.schemes import require_learner_of_codes
from turnlab.inference.settings import build
from turnlab.inference.user_code import importable, read_code
from turnlab.system.memory import frozen_heap
from turnlab.system.temporary import temporary_folder
from turnlab.tasks import Task, all_tasks
from turnlab.text.fingerprints import fingerprint
from turnlab.tracking.claims import work_folder
from turnlab.tracking.code_version import code_tags
from turnlab.tracking.provenance import dataset_input, source_tags
from turnlab.tracking.registry import check_name, require_consent
from turnlab.tracking.runs import Run, create_run
from turnlab.tracking.store import Store
from turnlab.tracking.version_files import TEST_TAG
from turnlab.tracking.work_files import WorkFiles
from turnlab.training import naming
from turnlab.training.executors.executor import Executor, Resources, Worker
from turnlab.training.executors.local import InProcessExecutor, WorkerPool
from turnlab.training.first_stage import FirstStages, fetch_first_stages, first_stage_plan
from turnlab.training.plan import Plan, Variant, make_plan
from turnlab.training.recipe import Recipe
from turnlab.training.trainer import device_count

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunOptions:
    """What a command asks for beside its recipe. Each field is the option of that name."""

    store: Store
    workers: int | None = None
    ray: str | None = None
    register: str | None = None
    again: bool = False
    upload_text: bool = False
    upload_code: bool = False
    trust_code: bool = False
    send_text: bool = False
    command: str | None = None
    """The command line, without its secrets, for the runs to record."""

    def check(self) -> None:
        """Refuse what can't work, whatever the recipe."""
        if self.register is not None:
            check_name(self.register)
        if self.workers is not None and self.workers < 1:
            raise UserError("workers must be 1 or more")
        if self.ray is not None and not self.store.is_server:
            raise UserError(
                f"a cluster can't share the store at {self.store}: other machines reach neither a "
                "local SQLite file nor its artifacts, and a network disk breaks SQLite's locks. "
                "Start `mlflow server`, and name it with --store or MLFLOW_TRACKING_URI."
            )
        if self.ray is not None and find_spec("ray") is None:
            raise missing_extra("--ray", "ray")


@dataclass(frozen=True)
class RunContext:
    """What all the jobs of one command share."""

    options: RunOptions
    plans: list[Plan]
    """The recipe's own comes last, after that of a first stage to train."""
    first_stages: FirstStages
    """The models that `first_stage.source` names."""
    data: DialogueDataModule
    experiment: str
    experiment_id: str
    executor: Executor
    files: WorkFiles
    code_tags: dict[str, str]
    model_code: list[str]
    """The user's files that are stored with a model."""
    keep_text: bool
    """Whether what holds transcripts may enter the store."""
    keep_code: bool

    @property
    def store(self) -> Store:
        return self.options.store

    def tags(self, plan: Plan) -> dict[str, str]:
        """Return the tags of all runs of a plan."""
        corpus = {"corpus": self.data.corpus.title, "corpus.fingerprint": self.data.fingerprint}
        if self.data.division.audit_rows or not self.data.partition.test:
            corpus[TEST_TAG] = "audit" if self.data.division.audit_rows else "none"
        return {
            "recipe": plan.recipe.name,
            "tasks": ", ".join(plan.tasks),
            **corpus,
            **self.code_tags,
            **source_tags(self.options.command),
        }

    @property
    def dataset(self) -> DatasetInput:
        corpus, source = self.data.corpus, self.plans[-1].data["corpus"]
        return dataset_input(
            corpus.title, str(source or corpus.name), self.data.fingerprint, len(corpus.dialogues)
        )

    def run_name(self, plan: Plan, variant: Variant | None = None, name: str = "") -> str:
        """Return the name of a plan's parent run or of a variant's runs: `hmm states=3 order=4`."""
        corpus, settings = self.data.corpus, plan.recipe.changes
        if self.experiment not in (corpus.name, corpus.title):
            settings = {"corpus": corpus.name} | settings
        if variant:
            cell = dict(variant.cell)
            name = cell.pop("variant", name)
            # A grid's lists are in the parent's name, and only the data reaches a baseline.
            others = ("grid", "model", "trainer", "choose") if variant.is_baseline else ("grid",)
            settings = cell | {k: v for k, v in settings.items() if not k.startswith(others)}
        return naming.with_settings(name or plan.recipe.name, settings)

    def start_run(self, name: str, tags: Mapping[str, str], parent: Run) -> Run:
        """Open the run of a job or a trial."""
        run = create_run(self.store, self.experiment_id, name, tags, parent.id)
        run.log_dataset(self.dataset)
        return run

    def fingerprint(self) -> str:
        """Hash all that a result depends on but the seeds: settings, corpus, code and models."""
        inputs = [self.data.fingerprint, self.code_tags["code.fingerprint"], self.experiment_id]
        return fingerprint(
            [[p.fingerprint() for p in self.plans], self.first_stages.fingerprint(), inputs]
        )


@contextmanager
def open_context(
    recipe: Recipe, options: RunOptions, other_plans: Callable[[], Iterable[Plan]] = list
) -> Iterator[RunContext]:
    """Nothing enters the store before the settings and the corpus are found sound.

    `other_plans` gives any further plans that jobs may come from, as a study's do.
    """
    options.check()
    with ExitStack() as stack:
        stack.enter_context(importable(*recipe.all_import_folders()))
        scratch = stack.enter_context(temporary_folder())
        plan, others = make_plan(recipe), list(other_plans())
        plans = [*filter(None, [first_stage_plan(plan)]), plan]
        sourced = fetch_first_stages(plan, options.store, scratch, options.trust_code)
        # Both stages divide the same dialogues, or the first might learn the second's test.
        tasks = all_tasks([*(plan.tasks for plan in plans), sourced.tasks])
        plans = [replace(plan, tasks=tasks) for plan in plans]
        resources = _resources(recipe, [*plans, *others], options)
        sourced.require_same_code(resources.code)

        data = build(DialogueDataModule, "data", plan.data)
        data.load(tasks, _dev_use(plans, others), all_tasks(v.given for v in plan.variants))
        if data.has_only_codebook:
            plans = [_without_labels(plan, data, is_study=bool(others)) for plan in plans]
        for variant in (variant for stage in [*plans, *others] for variant in stage.variants):
            if data.has_codes and Task.ACTS in variant.tasks:
                require_learner_of_codes(variant.model.model_class, data.codebook)
        if any(v.dev_part != "dev" for stage in plans for v in stage.variants) and any(
            part.dev and all(turn.asr is None for d in part.dev for turn in d.turns)
            for part in data.division.by_fold.values()
        ):
            raise UserError(
                "select names dev_asr, but the dev dialogues have no recogniser output. "
                "`turnlab transcribe` adds it from their recordings."
            )
        if any(fold is not None for _, fold in sourced.models):
            data.division.tune_on_dev_alone()  # Those models have learned from the other folds.
        stack.enter_context(frozen_heap())
        log.info("%s on %s", recipe.name, data.describe())
        _announce_requests(plans, data, options.send_text)

        classes = {v.model.class_path for plan in [*plans, *others] for v in plan.variants}
        model_code = sorted({*read_code(classes), *sourced.code})
        is_public = data.corpus.public and not (sourced.is_from_folder or data.domain)
        keep_text, keep_code = _consent(options, is_public, model_code)
        experiment = recipe.experiment or naming.experiment_name(
            options.store, data.corpus, options.register
        )
        if experiment not in (recipe.experiment, data.corpus.title):
            log.info(
                "This run joins the earlier runs of %s, in the experiment '%s'.",
                options.register,
                experiment,
            )
        experiment_id = options.store.experiment(experiment)
        worker = Worker(data, WorkFiles(work_folder(options.store)), resources)
        yield RunContext(
            options=options,
            plans=plans,
            first_stages=sourced,
            data=data,
            experiment=experiment,
            experiment_id=experiment_id,
            executor=stack.enter_context(_executor(worker, options, experiment_id)),
            files=worker.files,
            code_tags=code_tags(resources.code),
            model_code=model_code,
            keep_text=keep_text,
            keep_code=keep_code,
        )


def _without_labels(plan: Plan, data: DialogueDataModule, is_study: bool) -> Plan:
    """Leave out the baselines, which have nothing to learn from, and refuse to choose blindly."""
    first, *rivals = plan.contenders
    if not data.suffices_for(first.model.model_class):
        raise UserError(
            f"{data.corpus.title} has no checked acts to learn from, and {plan.recipe.name} can't "
            "start from a codebook alone. The recipe `auto` can."
        )
    if is_study or rivals or len(first.choices) > 1:
        raise UserError(
            f"{data.corpus.title} has no checked acts by which to choose among settings. Check "
            "some dialogues first, or run one setting with `turnlab run`."
        )
    return replace(plan, variants=[first])


def _dev_use(plans: list[Plan], trials: list[Plan]) -> DevUse:
    variants = [variant for plan in [*plans, *trials] for variant in plan.variants]
    if any(v.model.model_class.needs_dev or len(v.choices) > 1 for v in variants):
        return DevUse.ALWAYS
    has_choice = bool(trials) or any(len(plan.contenders) > 1 for plan in plans)
    return DevUse.TO_CHOOSE if has_choice else DevUse.NEVER


def _resources(recipe: Recipe, plans: list[Plan], options: RunOptions) -> Resources:
    trainers = [variant.trainer for plan in plans for variant in plan.variants]
    if (options.ray or (options.workers or 1) > 1) and max(map(device_count, trainers)) > 1:
        raise UserError(
            "use either --workers and --ray, or several devices for one model, but not both"
        )
    gpus = 0 if all(trainer.get("accelerator") == "cpu" for trainer in trainers) else recipe.gpus
    if gpus and options.ray is None and not torch.accelerator.is_available():
        raise UserError("the recipe asks for gpus, and this machine has none")
    classes = sorted({path for plan in plans for path in plan.class_paths})
    code = {path: read_code([path]) for path in classes}
    return Resources(recipe.threads, gpus, code, options.send_text)


def _announce_requests(plans: list[Plan], data: DialogueDataModule, send_text: bool) -> None:
    """Say how much each language model will be asked, and refuse any that lacks consent."""
    for variant in (variant for plan in plans for variant in plan.variants):
        if not issubclass(variant.model.model_class, Drafter):
            continue
        loads: list[Workload] = []
        for fold in data.division.scored:
            model, part = cast(Drafter, variant.model.build()), data.for_fold(fold)
            model.may_send = send_text
            part.prepare_model(model)
            views = (view for one in part.eval_sets().values() for view in one.views(model))
            loads += filter(None, [model.workload(views)])
        if loads:
            reduce(add, loads).announce()


def _consent(options: RunOptions, is_public: bool, model_code: list[str]) -> tuple[bool, bool]:
    """Tell whether the store may have the transcripts, and the user's code."""
    store = options.store
    keep_text = store.is_local or is_public or options.upload_text
    keep_code = store.is_local or not model_code or options.upload_code
    if options.register is not None:
        require_consent(store, keep_text, keep_code, model_code)
    if not keep_text:
        log.info("The store is remote, so it gets no transcripts unless you add --upload-text.")
    return keep_text, keep_code


def _executor(worker: Worker, options: RunOptions, experiment_id: str) -> Executor:
    if options.ray is None:
        slots = options.workers or 1
        return WorkerPool(worker, slots) if slots > 1 else InProcessExecutor(worker)
    location = options.store.client.get_experiment(experiment_id).artifact_location
    if location.startswith(("/", "file:")):
        raise UserError(
            "this experiment keeps its artifacts in a folder, which the cluster's machines don't "
            "share. Start `mlflow server` with --artifacts-destination, and name a new "
            "--experiment."
        )
    from turnlab.training.executors.ray_cluster import RayExecutor

    return RayExecutor(worker, options.workers, options.ray)
