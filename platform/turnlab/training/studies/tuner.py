"""Carries out a study, or what is left of it, and then trains and tests its best settings."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from turnlab.errors import UserError
from turnlab.system.atomic import staged
from turnlab.system.progress import reporting_progress
from turnlab.text.fingerprints import fingerprint
from turnlab.tracking.claims import claim
from turnlab.tracking.columns import add_columns
from turnlab.tracking.links import run_page, study_page
from turnlab.tracking.runs import Run
from turnlab.tracking.study_storage import StudyStorage
from turnlab.training import descriptions
from turnlab.training.context import RunContext, RunOptions, open_context
from turnlab.training.figures.study_plots import log_plots
from turnlab.training.job import Failure
from turnlab.training.recipe import Recipe
from turnlab.training.records import parameters
from turnlab.training.runner import Result, run_recipe
from turnlab.training.scheduling import raise_failures, run_jobs
from turnlab.training.studies.ledger import Ledger
from turnlab.training.studies.search import Search, describe
from turnlab.training.studies.space import Space
from turnlab.training.studies.study_file import Study

log = logging.getLogger(__name__)

_STATES = {"COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed"}


@dataclass(frozen=True)
class StudyResult:
    """What a study's trials found on dev."""

    name: str
    run_id: str
    objective: str
    best_params: dict[str, Any]
    best_value: float
    trials: Counter[str]
    """How many are complete, pruned and failed."""
    recipe: Recipe = field(repr=False)
    """The recipe with the best settings."""
    recipe_file: Path
    failures: list[Failure] = field(repr=False)


@dataclass(frozen=True)
class Tuned:
    """A study, and the run that trained and tested its best settings."""

    study: StudyResult
    final: Result

    @property
    def reported_runs(self) -> list[list[str]]:
        """The parent runs of its one report."""
        return [[self.study.run_id, self.final.run_id]]


def tune(study: Study, recipe: Recipe, options: RunOptions, storage: StudyStorage) -> Tuned:
    """Search the study's space, then run the recipe with the best settings."""
    found = search(study, recipe, options, storage)
    log.info("Training and testing the best settings")
    final = run_recipe(found.recipe, options, {"study": found.name, "study.run": found.run_id})
    _link_runs(Run(options.store, found.run_id), Run(options.store, final.run_id))
    raise_failures(found.failures, partly_done=True, result=Tuned(found, final))
    return Tuned(found, final)


def search(study: Study, recipe: Recipe, options: RunOptions, storage: StudyStorage) -> StudyResult:
    """Run the trials that the study still lacks."""
    options.check()
    if options.ray is not None:
        storage.require_shared()
    with open_context(recipe, options, lambda: Space(study, recipe).corner_plans()) as context:
        data, store = context.data, options.store
        first_fold = data.for_fold(next(iter(data.division.tuning)))
        space = Space(study, recipe, first_fold.partition.train)
        space.corner_plans()
        if space.objective.partition("/")[0] not in first_fold.eval_sets():
            raise UserError(f"{space.objective} needs dev turns with recogniser output")
        # Without the space and the objective, so that a change of those meets the old study.
        key = fingerprint(
            [study.name, context.fingerprint(), [p.recipe.seeds[0] for p in context.plans]]
        )
        name = f"{study.name}-{data.corpus.name}-{key[:8]}"

        with claim(store, context.experiment_id, key) as claimed:
            ledger, earlier = Ledger(storage, name, space), claimed.latest("study")
            ledger.require_run(earlier.info.run_id if earlier else None)
            if earlier and not ledger.trials and Run(store, earlier.info.run_id).children():
                earlier = None  # Its trials are in a storage that is gone.
            ended = sum(trial.state.is_finished() for trial in ledger.trials)
            log.info(
                "Study %s: %s", name, f"{ended} trials have ended" if ended else "no trials yet"
            )
            if None not in data.division.scored:
                log.info("One fold's test dialogues are kept out of the study, to test its result.")
            tags = context.tags(context.plans[-1]) | {"study": name}
            run_name = context.run_name(context.plans[-1], name=f"study {study.name}")
            add_columns(store, context.experiment_id, [space.objective])
            with (
                claimed.parent("study", run_name, tags, earlier) as parent,
                reporting_progress(name, study.trials, "trials", ended) as advance,
            ):
                parent.log_dataset(context.dataset)
                parent.log_text("study.yaml", study.to_yaml())
                parent.log_params({"objective": space.objective})
                ledger.begin(parent.id, space.within(_recipe_settings(context)))
                ledger.link(ledger.study, parent, context.experiment_id)
                _describe(parent, ledger, context)
                trials = Search(space, ledger, context, parent, claimed.place(parent.id), advance)
                run_jobs(context.executor, trials)
                ledger.record_time()
                found = _conclude(trials, store.folder / "recipes" / f"{name}.yaml")
            claimed.remove_files()
    return found


def _link_runs(study: Run, final: Run) -> None:
    study.set_tags({"final_run": final.id})
    for run, other, words in ((study, final, "Tested in"), (final, study, "Tuned in")):
        info = run.store.client.get_run(other.id).info
        page = run_page(info.experiment_id, other.id)
        run.add_to_description(f"{words} the run {descriptions.link(info.run_name, page)}.")


def _recipe_settings(context: RunContext) -> dict[str, Any]:
    """The first trial starts from the recipe's own settings, which are the ones to beat."""
    *first, plan = context.plans
    settings = {f"model.{name}": value for name, value in plan.variants[0].model.init_args.items()}
    below = parameters(first[0], first[0].variants[0]) if first else {}
    settings |= {f"first_stage.{key}": value for key, value in below.items()}
    return settings | parameters(plan, plan.variants[0])


def _describe(parent: Run, ledger: Ledger, context: RunContext, outcome: str = "") -> None:
    dashboard = f"[Open the study in Optuna's dashboard]({study_page(parent.store, ledger.id)})."
    tasks = context.plans[-1].variants[0].tasks
    meanings = descriptions.score_meanings(tasks, context.data.given_segments)
    parent.describe(f"{dashboard} {outcome}", ending=meanings)


def _conclude(search: Search, file: Path) -> StudyResult:
    ledger, space, parent = search.ledger, search.space, search.parent
    states = Counter(_STATES[trial.state.name] for trial in ledger.trials)
    if not states["complete"]:
        raise_failures(search.failures or ledger.failures, partly_done=False)
        raise UserError(f"no trial of '{ledger.name}' is complete. Ask for more with --trials.")
    best = ledger.study.best_trial
    description = f"The best of {states.total()} trials of {ledger.name}, by {space.objective}."
    settings: dict[str, Any] = {"name": f"{space.study.name}-tuned"}
    if tested_fold := next(iter(search.context.data.division.scored)):
        settings["data.test_fold"] = int(tested_fold)
    recipe = space.recipe_at(best.params).with_settings(settings)
    with staged(file) as draft:
        draft.write_text(f"# {description}\n{recipe.to_yaml(file.parent)}", encoding="utf-8")

    parent.log_text("best-recipe.yaml", recipe.to_yaml())
    counts = {f"trials/{state}": states[state] for state in _STATES.values()}
    parent.log_metrics({space.objective: best.values[0], **counts})
    page = run_page(search.context.experiment_id, best.user_attrs.get("run_id", parent.id))
    outcome = f"{description} [Trial {best.number}]({page}):\n\n    {describe(best.params)}"
    _describe(parent, ledger, search.context, outcome)
    log_plots(parent, ledger.study, space.objective, space.score)
    return StudyResult(
        name=ledger.name,
        run_id=parent.id,
        objective=space.objective,
        best_params=space.values(best.params),
        best_value=best.values[0],
        trials=states,
        recipe=recipe,
        recipe_file=file,
        failures=ledger.failures,
    )
