"""Carries out a recipe, or what is left of it: any first stage, its own jobs, and registration."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

from mlflow.entities import Run as StoredRun

from turnlab.data import profile
from turnlab.dialogue import Dialogue
from turnlab.experiments.failures import raise_failures
from turnlab.experiments.first_stage import FirstStages
from turnlab.experiments.parent_run import log_start, log_summary, log_table, log_turn_map
from turnlab.experiments.plan import Plan
from turnlab.experiments.recipe import Recipe
from turnlab.experiments.records import Records
from turnlab.experiments.results_table import ResultsTable, results_table
from turnlab.experiments.setting import Request, Setting, prepared
from turnlab.experiments.stage import Stage
from turnlab.experiments.summary import Summary
from turnlab.fingerprints import fingerprint
from turnlab.tracking.claims import Claim, claim
from turnlab.tracking.model_folder import load_model
from turnlab.tracking.registry import add_version, has_model, store_model, version_of
from turnlab.tracking.runs import Run

log = logging.getLogger(__name__)

_FIRST, _MAIN = "first", "main"
_BUILT_ON = "first_stage.run"


@dataclass(frozen=True)
class Result:
    run_id: str
    title: str
    summary: Summary
    table: ResultsTable
    example: Dialogue | None = None
    model_uri: str | None = None
    tables: tuple[str, ...] = ()
    """The command's parent runs that have several variants."""


def run_recipe(recipe: Recipe, request: Request, tags: Mapping[str, str] | None = None) -> Result:
    with prepared(recipe, request) as setting:
        first_seeds = setting.first.recipe.seeds if isinstance(setting.first, Plan) else None
        kept = [
            recipe.keep_models,
            request.register is not None,
            setting.keep_text,
            setting.keep_code,
        ]
        key = fingerprint([setting.fingerprint(), recipe.seeds, first_seeds, kept])
        with claim(setting.store, setting.experiment_id, key) as own:
            result = _Command(setting, own, request, dict(tags or {})).carry_out()
            own.remove_files()
    return result


@dataclass(frozen=True)
class _Command:
    setting: Setting
    claim: Claim
    request: Request
    tags: dict[str, str]

    def carry_out(self) -> Result:
        plan, first, earlier = self.setting.plan, self.setting.first, self.claim.latest(_MAIN)
        if earlier and earlier.info.status == "FINISHED":
            if not self.request.again and (result := self._recall(earlier)):
                return result
            if self.request.again:
                earlier = None
        tags = {}
        if isinstance(first, Plan):
            tags[_BUILT_ON], first = self._first_stage(first)
        keeps_models = plan.recipe.keep_models or self.request.register is not None
        if earlier and (
            earlier.data.tags.get(_BUILT_ON) != tags.get(_BUILT_ON)
            or (keeps_models and not self.claim.has_files(earlier.info.run_id))
        ):
            earlier = None
        tags |= self.setting.tags(plan) | self.tags
        with self.claim.parent(_MAIN, plan.recipe.name, tags, earlier) as parent:
            stage = self._stage(plan, parent.id, first, keeps_models)
            result = self._conduct(stage, parent)
            if plan.recipe.keep_models:
                stage.keep_models(result.summary, with_final=False)
            return self._registered(stage, result)

    def _first_stage(self, plan: Plan) -> tuple[str, FirstStages]:
        log.info("First stage: %s", plan.recipe.name)
        earlier = self.claim.latest(_FIRST)
        if earlier and not self.claim.has_files(earlier.info.run_id):
            earlier = None
        with self.claim.parent(
            _FIRST, plan.recipe.name, self.setting.tags(plan), earlier
        ) as parent:
            stage = self._stage(plan, parent.id, None, keeps_models=True)
            summary = self._conduct(stage, parent).summary
            models = stage.keep_models(summary, with_final=self.request.register is not None)
        log.info("Second stage, on the models of runs:/%s", parent.id)
        return parent.id, models

    def _recall(self, finished: StoredRun) -> Result | None:
        """None if the user has deleted some of its children since."""
        stage = self._stage(self.setting.plan, finished.info.run_id, None, keeps_models=False)
        if (summary := stage.recall(with_final=self.request.register is not None)) is None:
            return None
        hint = "" if self.tags else " --again trains anew."
        log.info("Run %s has done this already.%s", finished.info.run_id, hint)
        return self._registered(stage, self._result(stage, summary))

    def _conduct(self, stage: Stage, parent: Run) -> Result:
        plan = stage.records.plan
        log_start(parent, plan, self.setting.data)
        summary = stage.run()
        result = self._result(stage, summary) if summary else None
        if result and stage.failures:
            log_table(parent, plan, self.setting.data, result.summary, result.table)
        raise_failures(stage.failures, stage.has_outcomes, result)
        assert result is not None
        log_summary(parent, plan, self.setting.data, result.summary, result.table)
        if plan.recipe.keep_models:
            best = result.summary.best
            outcome = next(o for o in best.outcomes if o.seed == best.best_seed)
            name = stage.records.run_name(best.variant, outcome.seed, outcome.fold)
            test = self.setting.data.division.by_fold[outcome.fold].test
            model = load_model(stage.fitted(outcome).folder)
            log_turn_map(parent, model, test, f"{result.title}: {name}", self.setting.keep_text)
        return result

    def _stage(
        self, plan: Plan, parent_id: str, first: FirstStages | None, keeps_models: bool
    ) -> Stage:
        setting = self.setting
        parent = Run(setting.store, parent_id)
        records = Records(
            plan, parent, setting.experiment_id, setting.tags(plan), setting.keep_text
        )
        return Stage(records, setting, self.claim.place(parent_id), first, keeps_models)

    def _result(self, stage: Stage, summary: Summary) -> Result:
        records, recipe = stage.records, stage.records.plan.recipe
        title = f"{recipe.name} on {self.setting.data.corpus.title}"
        table = results_table(records.plan, summary, [failure.name for failure in stage.failures])
        example = records.example(summary.best.outcomes[0]) if recipe.show_example else None
        tables = [records.parent.id] * (len(records.plan.variants) > 1)
        if isinstance(first := self.setting.first, Plan) and len(first.variants) > 1:
            tags = self.setting.store.client.get_run(records.parent.id).data.tags
            tables += [tags[_BUILT_ON]] if _BUILT_ON in tags else []
        return Result(records.parent.id, title, summary, table, example, tables=tuple(tables))

    def _registered(self, stage: Stage, result: Result) -> Result:
        if (name := self.request.register) is None:
            return result
        outcome = stage.best_model(result.summary.best)
        run = Run(self.setting.store, outcome.run_id)
        if (uri := version_of(run, name)) is None:
            if not has_model(run):
                store_model(run, stage.fitted(outcome).folder)
            uri = add_version(run, name)
        holds = run.store.client.get_run(run.id).data.tags["training_text"]
        log.info("Registered %s. It holds %s; and %s.", uri, holds, profile.HOLDS)
        if code := self.setting.model_code:
            log.info("It also holds your code: %s", ", ".join(code))
        return replace(result, model_uri=uri)
