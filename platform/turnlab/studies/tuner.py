"""Carries out a study, or what is left of it, and then trains and tests its best settings."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from optuna.trial import TrialState

from turnlab.atomic import staged
from turnlab.errors import UserError
from turnlab.executors.work import Failure
from turnlab.experiments.evaluation import scored_parts
from turnlab.experiments.failures import raise_failures
from turnlab.experiments.plan import Plan, make_plan
from turnlab.experiments.recipe import Recipe
from turnlab.experiments.records import parameters
from turnlab.experiments.runner import Result, run_recipe
from turnlab.experiments.setting import Request, Setting, prepared
from turnlab.fingerprints import fingerprint
from turnlab.studies.ledger import Ledger
from turnlab.studies.objective import Objective
from turnlab.studies.plots import log_plots
from turnlab.studies.search import Search, describe
from turnlab.studies.space import Space
from turnlab.studies.storage import StudyStorage
from turnlab.studies.study_file import Study
from turnlab.studies.trial_plans import TrialPlans
from turnlab.tracking.claims import claim
from turnlab.tracking.runs import Run

log = logging.getLogger(__name__)

_STAGE = "study"


@dataclass(frozen=True)
class Found:
    name: str
    run: Run
    objective: Objective
    best_params: dict[str, Any]
    best_value: float
    states: Counter[str]
    """How many trials are complete, pruned and failed."""
    recipe: Recipe
    recipe_file: Path
    failures: list[Failure]


@dataclass(frozen=True)
class Tuned:
    found: Found
    final: Result


def tune(study: Study, recipe: Recipe, request: Request, storage: StudyStorage) -> Tuned:
    found = search(study, recipe, request, storage)
    log.info("Training and testing the best settings")
    final = run_recipe(found.recipe, request, {"study": found.name, "study.run": found.run.id})
    found.run.set_tags({"final_run": final.run_id})
    raise_failures(found.failures, partly_done=True, result=Tuned(found, final))
    return Tuned(found, final)


def search(study: Study, recipe: Recipe, request: Request, storage: StudyStorage) -> Found:
    request.placement.check(request.store)
    if request.placement.ray is not None:
        storage.require_shared()
    objective = Objective.parse(study.objective or f"dev/{make_plan(recipe).variants[0].select}")
    classes = TrialPlans(recipe, Space(study), objective).check()
    store = request.store
    with prepared(recipe, request, classes) as setting:
        space = Space(study, setting.data.division.partitions[0].train)
        plans, key = TrialPlans(recipe, space, objective), _key(study, setting)
        name = f"{study.name}-{setting.data.corpus.name}-{key[:8]}"
        plans.check()
        if objective.part not in scored_parts(
            setting.data.division.partitions[0], setting.plan.tasks
        ):
            raise UserError(
                f"{objective} needs a concept or response model, and dev turns with asr"
            )
        with claim(store, setting.experiment_id, key) as own:
            ledger, earlier = Ledger(storage, name, study, objective), own.latest(_STAGE)
            ledger.require_run(earlier.info.run_id if earlier else None)
            if earlier and not ledger.trials and Run(store, earlier.info.run_id).children():
                earlier = None  # Its trials are in a storage that is gone.
            _announce(ledger, setting)
            tags = setting.tags(setting.plan) | {"study": name}
            with own.parent(_STAGE, f"study {study.name}", tags, earlier) as run:
                run.log_text("study.yaml", study.to_yaml())
                run.log_params({"objective": str(objective)})
                ledger.begin(run.id, space.within(_own_settings(setting)))
                trials = Search(study, plans, ledger, storage, setting, run, own.place(run.id))
                trials.carry_out()
                found = _conclude(trials, store.folder / "recipes" / f"{name}.yaml")
            own.remove_files()
    return found


def _key(study: Study, setting: Setting) -> str:
    """Without the space and the objective, so that a change of those meets the old study."""
    plans = [plan for plan in (setting.plan, setting.first) if isinstance(plan, Plan)]
    return fingerprint([study.name, setting.fingerprint(), [p.recipe.seeds[0] for p in plans]])


def _own_settings(setting: Setting) -> dict[str, Any]:
    """The first trial starts from the recipe's own settings, which are the ones to beat."""
    plan, first = setting.plan, setting.first
    own = {f"model.{name}": value for name, value in plan.variants[0].model.init_args.items()}
    below = parameters(first, first.variants[0]) if isinstance(first, Plan) else {}
    return (
        own | parameters(plan, plan.variants[0]) | {f"first_stage.{k}": v for k, v in below.items()}
    )


def _announce(ledger: Ledger, setting: Setting) -> None:
    ended = sum(trial.state.is_finished() for trial in ledger.trials)
    log.info(
        "Study %s: %s", ledger.name, f"{ended} trials have ended" if ended else "no trials yet"
    )
    if setting.data.division.final:
        log.info(
            "A fold's dev dialogues are test dialogues of another, so the tuned test score will be "
            "slightly optimistic. A corpus with a test split avoids that."
        )


def _conclude(search: Search, file: Path) -> Found:
    ledger, plans, run = search.ledger, search.plans, search.run
    names = {
        TrialState.COMPLETE: "complete",
        TrialState.PRUNED: "pruned",
        TrialState.FAIL: "failed",
    }
    states = Counter(names[trial.state] for trial in ledger.trials)
    if not states["complete"]:
        raise_failures(search.failures or ledger.failures, partly_done=False)
        raise UserError(f"no trial of '{ledger.name}' is complete. Ask for more with --trials.")
    best = ledger.study.best_trial
    description = f"The best of {states.total()} trials of {ledger.name}, by {plans.objective}."
    recipe = plans.recipe(best.params).model_copy(update={"name": f"{search.study.name}-tuned"})
    with staged(file) as draft:
        draft.write_text(f"# {description}\n{recipe.to_yaml(file.parent)}", encoding="utf-8")
    run.log_text("best-recipe.yaml", recipe.to_yaml())
    counts = {f"trials/{state}": states[state] for state in names.values()}
    run.log_metrics({str(plans.objective): best.values[0], **counts})
    run.describe(f"{description} Trial {best.number}:\n\n    {describe(best.params)}")
    log_plots(run, ledger.study, plans.objective)
    values = plans.space.values(best.params)
    return Found(
        ledger.name,
        run,
        plans.objective,
        values,
        best.values[0],
        states,
        recipe,
        file,
        ledger.failures,
    )
