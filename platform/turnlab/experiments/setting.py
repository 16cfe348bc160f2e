"""Checks a recipe, loads its corpus, and opens the store and the executor for it."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from turnlab.data.datamodule import DialogueDataModule
from turnlab.errors import UserError
from turnlab.executors.choice import Placement
from turnlab.executors.executor import Executor
from turnlab.executors.shelf import FolderShelf
from turnlab.executors.work import Needs
from turnlab.experiments.first_stage import FirstStages, fetch_first_stages
from turnlab.experiments.fitting import processes
from turnlab.experiments.plan import Plan, first_stage_plan, make_plan
from turnlab.experiments.recipe import Recipe
from turnlab.fingerprints import fingerprint, named_files_fingerprints
from turnlab.settings import build
from turnlab.tasks import Task
from turnlab.temporary import temporary_folder
from turnlab.tracking.claims import work_folder
from turnlab.tracking.code_version import code_tags
from turnlab.tracking.own_code import read_code
from turnlab.tracking.registry import check_name
from turnlab.tracking.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """What a command asks for beside its recipe."""

    store: Store
    placement: Placement
    register: str | None = None
    upload_text: bool = False
    again: bool = False
    """Train although the same command has finished before."""
    upload_code: bool = False
    trust_code: bool = False


@dataclass(frozen=True)
class Setting:
    """What all the work of one command shares."""

    plan: Plan
    first: Plan | FirstStages | None
    """The plan that will train the first stage, or its models where they exist already."""
    data: DialogueDataModule
    store: Store
    experiment_id: str
    executor: Executor
    keep_text: bool
    """Whether what holds the transcripts may enter the store."""
    keep_code: bool
    model_code: list[str]
    """The user's files that are stored with a model."""
    needs: Needs
    code: dict[str, str]
    """Its tags."""
    scratch: Path

    @property
    def shelf(self) -> FolderShelf:
        return FolderShelf(work_folder(self.store))

    def tags(self, plan: Plan) -> dict[str, str]:
        return {
            "recipe": plan.recipe.name,
            "tasks": ", ".join(plan.tasks),
            "corpus": self.data.corpus.title,
            "corpus.fingerprint": self.data.fingerprint,
            **self.code,
        }

    def fingerprint(self) -> str:
        """Of all that a result depends on but the seeds: settings, corpus, code and models."""
        first = self.first
        below = _described(first) if isinstance(first, Plan) else first and first.fingerprint
        inputs = [self.data.fingerprint, self.code["code.fingerprint"], self.experiment_id]
        return fingerprint([_described(self.plan), below, inputs])


@contextmanager
def prepared(
    recipe: Recipe,
    request: Request,
    other_classes: tuple[str, ...] = (),
) -> Iterator[Setting]:
    """Nothing enters the store before the settings and the corpus are found sound."""
    store, placement = request.store, request.placement
    if request.register is not None:
        check_name(request.register)
    placement.check(store)
    with temporary_folder() as scratch:
        plan = make_plan(recipe)
        first: Plan | FirstStages | None = first_stage_plan(plan)
        if plan.has_second_stages and recipe.first_stage and (source := recipe.first_stage.source):
            first = fetch_first_stages(source, store, scratch / "first", request.trust_code)
        # Both stages divide the same dialogues, or the first might learn the second's test.
        plan = replace(plan, tasks=Task.union([plan.tasks, first.tasks if first else ()]))
        plans = [plan]
        if isinstance(first, Plan):
            plans.append(first := replace(first, tasks=plan.tasks))
        needs = _needs(plans, placement, other_classes)
        if isinstance(first, FirstStages):
            first.require_agreement(needs.code)
        data = load_data(plan)
        _announce(f"{recipe.name} on {data.corpus.title}", data)
        # A first stage from a folder may have learned from any text.
        is_public = data.corpus.public and not (
            isinstance(first, FirstStages) and not str(source).startswith(("models:", "runs:"))
        )
        keep_text = store.is_local or is_public or request.upload_text
        classes = [variant.model.class_path for plan in plans for variant in plan.variants]
        stages = first.models.values() if isinstance(first, FirstStages) else []
        model_code = sorted(
            {*read_code([*classes, *other_classes]), *(name for s in stages for name in s.code)}
        )
        keep_code = store.is_local or request.upload_code or not model_code
        if request.register is not None and not keep_text:
            raise UserError(
                f"a model holds some of its training text, and --register would send it to "
                f"{store}. Add --upload-text to allow that, or register in a local store."
            )
        if request.register is not None and not keep_code:
            raise UserError(
                f"--register would send these files of yours to {store}: {', '.join(model_code)}. "
                "If none holds a secret, add --upload-code."
            )
        if not keep_text:
            log.info("The store is remote, so it gets no transcripts unless you add --upload-text.")
        experiment_id = store.experiment(recipe.experiment or data.corpus.title)
        placement.check_artifacts(store, experiment_id)
        code = code_tags(needs.code)
        with placement.executor(data, store, needs) as executor:
            yield Setting(
                plan,
                first,
                data,
                store,
                experiment_id,
                executor,
                keep_text,
                keep_code,
                model_code,
                needs,
                code,
                Path(scratch),
            )


def load_data(plan: Plan) -> DialogueDataModule:
    data = build(DialogueDataModule, "data", plan.data)
    data.load(plan.tasks)
    gc.freeze()  # Or every collection walks the whole corpus again.
    return data


def _needs(plans: list[Plan], placement: Placement, other_classes: tuple[str, ...]) -> Needs:
    trainers = [variant.trainer for plan in plans for variant in plan.variants]
    if not placement.is_this_process and any(processes(trainer) > 1 for trainer in trainers):
        raise UserError("use either --workers and --ray, or several devices for a fit, not both")
    recipe, uses_cpu = plans[0].recipe, all(t.get("accelerator") == "cpu" for t in trainers)
    classes = {path for plan in plans for path in plan.class_paths}.union(other_classes)
    return Needs(
        recipe.threads,
        0 if uses_cpu else recipe.gpus,
        {path: read_code([path]) for path in sorted(classes)},
    )


def _described(plan: Plan) -> object:
    variants = [
        [v.name, vars(v.model), v.trainer, v.select, v.choices, v.first_stage]
        for v in plan.variants
    ]
    files = named_files_fingerprints([[v.model.init_args, v.choices] for v in plan.variants])
    return [variants, files, plan.data, plan.recipe.name, plan.recipe.select, plan.recipe.threads]


def _announce(title: str, data: DialogueDataModule) -> None:
    first, *others = data.division.partitions
    sizes = f"{len(first.train)} train, {len(first.dev)} dev and {len(first.test)} test dialogues"
    log.info(
        "%s: %s%s", title, sizes, f" in the first of {len(others) + 1} folds" if others else ""
    )
    for note in data.division.notes:
        log.info("%s", note)
