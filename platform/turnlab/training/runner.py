"""Carries out a recipe, or what is left of it: any first stage, its own jobs, and registration.

A finished MLflow run is the only record that a job is done, so no journal can disagree with the
store.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from turnlab.annotator import TurnEncoder
from turnlab.data.splits import FINAL
from turnlab.dialogue import Dialogue
from turnlab.inference import profile
from turnlab.metrics import by_code
from turnlab.metrics.code_tables import CodeTable, code_tables
from turnlab.metrics.counts import add_up
from turnlab.tasks import Task, all_tasks
from turnlab.text.fingerprints import fingerprint
from turnlab.tracking import registry
from turnlab.tracking.claims import Claim, claim
from turnlab.tracking.columns import add_columns
from turnlab.tracking.links import version_page
from turnlab.tracking.runs import Run
from turnlab.tracking.version_files import MODEL_TAG
from turnlab.training import descriptions, records
from turnlab.training.context import RunContext, RunOptions, open_context
from turnlab.training.first_stage import FirstStages
from turnlab.training.plan import Plan
from turnlab.training.recipe import Recipe
from turnlab.training.results_table import ResultsTable, results_table
from turnlab.training.scheduling import raise_failures, run_jobs
from turnlab.training.stage import Stage
from turnlab.training.summary import Summary, chosen_in_each_fold, headline_metrics

log = logging.getLogger(__name__)

_BUILT_ON = "first_stage.run"


@dataclass(frozen=True)
class Result:
    """A recipe's result. `run_id`, `metrics` and `model` are those of `turnlab run --json`."""

    run_id: str
    metrics: dict[str, float]
    tasks: tuple[Task, ...]
    table: ResultsTable = field(repr=False)
    model: str | None = None
    """The address of the registered version."""
    example: Dialogue | None = field(default=None, repr=False)
    """With `show_example`, a dev dialogue as the winner annotates it."""
    reported_runs: Sequence[Sequence[str]] = field(default=(), repr=False)
    """The parent runs of each report that is worth making: those that have several variants."""
    code_tables: Sequence[CodeTable] = field(default=(), repr=False)
    """Where labels follow a codebook: the test scores by dimension and by code, with baselines."""
    codes: Sequence[dict[str, Any]] = field(default=(), repr=False)
    """Each code's test scores as `--json` has them. Their counts are summed over the seeds."""


def run_recipe(recipe: Recipe, options: RunOptions, tags: Mapping[str, str] = {}) -> Result:
    """Train and test a recipe's variants over its seeds and folds. `tags` go on its parent run."""
    with open_context(recipe, options) as context, _claim(context) as claimed:
        if not options.again and (finished := _finished_stage(context, claimed)):
            hint = "" if "study" in tags else " --again trains anew."  # `tune` has no --again.
            log.info(
                "The same command has already finished, as run %s.%s", finished.parent.id, hint
            )
            return _registered(finished, _result(finished))

        first_stages, built_on = context.first_stages, dict[str, str]()
        for plan in context.plans:
            is_last = plan is context.plans[-1]
            stage_tags = {**built_on, **tags} if is_last else {}
            with _open_stage(context, claimed, plan, first_stages, stage_tags) as stage:
                with stage.offering(stage.scored_fits()):
                    run_jobs(context.executor, stage)
                result = _log_summary(stage)

                shipped = [stage.winner()] if is_last else stage.summaries()
                if options.register is not None and (fits := stage.final_fits(shipped)):
                    has_dev = context.data.division.by_fold[FINAL].dev
                    log.info("Fitting again on all %s", "but a dev part" if has_dev else "labels")
                    with stage.offering(fits):
                        run_jobs(context.executor, stage)
                    raise_failures(stage.failures, partly_done=False)
                if plan.recipe.keep_models or not is_last:
                    first_stages, built_on = stage.keep_best_models(), {_BUILT_ON: stage.parent.id}
                if is_last:
                    result = _registered(stage, result)
                else:
                    log.info("Second stage, on the models of runs:/%s", stage.parent.id)
        return result


@contextmanager
def _claim(context: RunContext) -> Iterator[Claim]:
    """Claim this command's runs. Its work files are removed once it has succeeded."""
    seeds, recipe = [plan.recipe.seeds for plan in context.plans], context.plans[-1].recipe
    stored = [
        recipe.keep_models,
        context.options.register is not None,
        context.keep_text,
        context.keep_code,
    ]
    key = fingerprint([context.fingerprint(), seeds, stored])
    with claim(context.store, context.experiment_id, key) as claimed:
        yield claimed
        claimed.remove_files()


def _finished_stage(context: RunContext, claimed: Claim) -> Stage | None:
    """Return the same command's earlier run, unless some of its children were deleted."""
    if (earlier := claimed.latest("main")) is None or earlier.info.status != "FINISHED":
        return None
    parent = Run(context.store, earlier.info.run_id)
    stage = Stage(
        context,
        context.plans[-1],
        parent,
        claimed.place(parent.id),
        FirstStages(),
        keeps_models=False,
    )
    if stage.unfinished(stage.scored_fits()):
        return None
    is_registered = context.options.register is not None
    return None if is_registered and stage.shipped_result(stage.winner()) is None else stage


@contextmanager
def _open_stage(
    context: RunContext, claimed: Claim, plan: Plan, first_stages: FirstStages, tags: dict[str, str]
) -> Iterator[Stage]:
    """Return a stage under the parent run that an earlier attempt left, or else under a new one."""
    name = "main" if plan is context.plans[-1] else "first"
    keeps_models = (
        name == "first" or plan.recipe.keep_models or context.options.register is not None
    )
    if name == "first":
        log.info("First stage: %s", plan.recipe.name)

    def has_models(parent_id: str) -> bool:
        """Tell whether the stage's models outlasted the attempt, or were registered."""
        registered = Run(context.store, parent_id).children(f"tags.{MODEL_TAG} != ''")
        is_enough = name == "main" and not plan.recipe.keep_models
        return claimed.has_files(parent_id) or (is_enough and bool(registered))

    earlier = claimed.latest(name)
    if earlier and (
        (context.options.again and earlier.info.status == "FINISHED" and name == "main")
        or earlier.data.tags.get(_BUILT_ON) != tags.get(_BUILT_ON)
        or (keeps_models and not has_models(earlier.info.run_id))
    ):
        earlier = None
    add_columns(context.store, context.experiment_id, records.score_columns(plan, context.data))
    with claimed.parent(name, context.run_name(plan), context.tags(plan) | tags, earlier) as parent:
        parent.log_dataset(context.dataset)
        records.log_plan(parent, plan, context.data)
        yield Stage(context, plan, parent, claimed.place(parent.id), first_stages, keeps_models)


def _result(stage: Stage) -> Result:
    context, plan, summaries, best = stage.context, stage.plan, stage.summaries(), stage.winner()
    first_job = best.best_of_each_fold[0]
    example = None
    if plan.recipe.show_example and context.keep_text and "dev" in first_job.totals:
        lines = Run(context.store, first_job.run_id).read_text("predictions/dev.jsonl")
        example = Dialogue.model_validate_json(lines.partition("\n")[0])
    compared = [stage.parent.id] if len(plan.contenders) > 1 else []
    if plan is not context.plans[0] and len(context.plans[0].variants) > 1:
        compared.append(context.store.client.get_run(stage.parent.id).data.tags[_BUILT_ON])
    tested = chosen_in_each_fold(summaries, best.select).totals_by_seed("test")
    baselines = {s.name: s.totals_by_seed("test") for s in summaries if s.is_baseline}
    return Result(
        code_tables=code_tables({plan.recipe.name: tested} | baselines),
        codes=list(by_code.as_rows(add_up(tested))),
        run_id=stage.parent.id,
        metrics=_reported_metrics(plan, summaries, best),
        tasks=tuple(first_job.tasks),
        table=results_table(context.data, plan, summaries, best, [f.name for f in stage.failures]),
        example=example,
        reported_runs=[[run_id] for run_id in compared],
    )


def _reported_metrics(plan: Plan, summaries: list[Summary], best: Summary) -> dict[str, float]:
    """Return the winner's scores, and those of the winners of any other tasks."""
    metrics, covered = dict[str, float](), set[Task]()
    for select in dict.fromkeys([best.select, *(s.select for s in summaries if not s.is_baseline)]):
        tasks = {task for v in plan.variants if v.select == select for task in v.tasks}
        if tasks.isdisjoint(covered):
            metrics |= headline_metrics(summaries, select)
            covered |= tasks
    return metrics


def _log_summary(stage: Stage) -> Result:
    """Log the results on the parent run. After failed jobs, log only the table, and raise."""
    context, plan, parent = stage.context, stage.plan, stage.parent
    summaries = stage.summaries()
    if all(summary.is_baseline for summary in summaries):
        raise_failures(stage.failures, partly_done=bool(stage.results))
    result, best = _result(stage), stage.winner()
    table = result.table.to_markdown()
    tasks = all_tasks(variant.tasks for variant in plan.variants)
    paragraphs = [table, plan.recipe.description, *context.data.division.notes]
    meanings = descriptions.score_meanings(tasks, context.data.given_segments)
    parent.describe("\n\n".join(filter(None, paragraphs)), ending=meanings)
    parent.log_text("results.md", table)
    rows = [
        {
            "variant": plan.variant(summary.name).cell,
            "best": summary.name == best.name,
            "best_seed": summary.best_seed,
            "metrics": summary.metrics,
            "by_seed": summary.by_seed,
            "chosen": summary.chosen,
            "run_ids": [job.run_id for folds in summary.results.values() for job in folds],
        }
        for summary in summaries
    ]
    parent.log_json("results.json", rows)
    raise_failures(stage.failures, partly_done=True, result=result)

    # Only now that all jobs have finished, since parameters can't change.
    logged = context.store.client.get_run(parent.id).data.metrics
    parent.log_metrics({k: score for k, score in result.metrics.items() if logged.get(k) != score})
    parent.log_params(records.parameters(plan, plan.variant(best.name)))
    parent.log_params({f"model.{k}": v[0] if len(v) == 1 else v for k, v in best.chosen.items()})
    parent.set_tags({"variant": best.name or plan.recipe.name, "best_seed": str(best.best_seed)})
    job = best.best_of_each_fold[0]
    if plan.recipe.keep_models and isinstance(model := stage.model_of(job).load(), TurnEncoder):
        from turnlab.training.figures.turn_map import log_turn_map  # Slow to import.

        test = context.data.division.by_fold[job.fold].test
        title = f"{result.table.title}: {best.name or plan.recipe.name} seed={job.seed}"
        log_turn_map(parent, model, test, title, context.keep_text)
    return result


def _registered(stage: Stage, result: Result) -> Result:
    if (name := stage.context.options.register) is None:
        return result
    job = stage.shipped_result(stage.winner())
    assert job is not None
    run = Run(stage.context.store, job.run_id)
    if (address := registry.version_of(run, name)) is None:
        if not registry.has_model(run):
            from turnlab.tracking.pyfunc import store_model  # Slow to import.

            store_model(run, stage.model_of(job))
        stored = run.store.client.get_run(run.id)
        about = descriptions.of_version(stored, stage.winner(), stage.summaries(), result.metrics)
        address = registry.add_version(run, name, about)
    page = version_page(name, address.rpartition("/")[2])
    for source in (run, stage.parent):
        source.add_to_description(f"Registered as {descriptions.link(address, page)}.")
    holds = run.store.client.get_run(run.id).data.tags["training_text"]
    log.info("Registered %s. It holds %s. %s", address, holds, profile.HOLDS)
    if code := stage.context.model_code:
        log.info("It also holds your code: %s", ", ".join(code))
    return replace(result, model=address)
