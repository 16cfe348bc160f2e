"""A study's space as Optuna's distributions, and a point of it as a recipe."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from optuna import Trial
from optuna.distributions import (
    FloatDistribution,
    IntDistribution,
)

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError, unknown
from turnlab.metrics.scorer import describe
from turnlab.tasks import SHIPPED, all_tasks
from turnlab.training.first_stage import first_stage_plan
from turnlab.training.plan import Plan, dev_metrics, make_plan
from turnlab.training.recipe import Recipe
from turnlab.training.studies.study_file import EACH_ACT, Range, Study


class Space:
    """What a study searches, and the plans that each point of it stands for."""

    def __init__(self, study: Study, recipe: Recipe, training: Sequence[Dialogue] = ()) -> None:
        """Without the training dialogues, it lacks the parameters of single acts."""
        self.study, self._recipe = study, recipe
        first = make_plan(recipe.with_settings({"select": []} if study.objective else {})).variants[
            0
        ]
        self.objective = study.objective or first.dev_metric
        known = dev_metrics(tasks := all_tasks([first.tasks, SHIPPED]))
        if self.objective not in known:
            raise UserError(
                f"the objective must be a dev score: {unknown('score', self.objective, known)}"
            )
        # The model's own tasks come first, since a user's score may have the name of one of ours.
        self.score = describe(self.objective, [*first.tasks, *tasks])
        counts = Counter(act for d in training if study.per_act for act in d.acts())
        acts = sorted(counts, key=lambda act: (-counts[act], act))[: study.per_act]
        self._dimensions: dict[str, Range | list[Any]] = {}
        self._of_act: dict[str, tuple[str, str]] = {}
        for key, dimension in study.space.items():
            setting = key.removesuffix(EACH_ACT)
            by_act = {f"{setting}.{act}": (setting, act) for act in acts if setting != key}
            self._dimensions |= dict.fromkeys([key] if setting == key else by_act, dimension)
            self._of_act |= by_act

    def suggest(self, trial: Trial) -> dict[str, Any]:
        """Draw a trial's parameters. A trial that has some of them keeps those."""
        for key, dimension in self._dimensions.items():
            if isinstance(dimension, list):
                trial.suggest_categorical(key, list(map(_label, dimension)))
            elif isinstance(span := _distribution(dimension), IntDistribution):
                trial.suggest_int(key, span.low, span.high, step=span.step, log=span.log)
            else:
                trial.suggest_float(key, span.low, span.high, step=span.step, log=span.log)
        return trial.params

    def values(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Optuna's parameters, with lists and mappings in place of their labels."""
        return {
            key: params[key] if isinstance(dimension, Range) else _labelled(dimension, params[key])
            for key, dimension in self._dimensions.items()
        }

    def recipe_at(self, params: Mapping[str, Any]) -> Recipe:
        """Return the study's recipe with these parameters."""
        settings: dict[str, Any] = {"select": self.objective}
        for key, value in self.values(params).items():
            if key in self._of_act:
                setting, act = self._of_act[key]
                settings.setdefault(setting, {})[act] = value
            else:
                settings[key] = value
        # A class comes first, as it resets its settings.
        ordered = sorted(settings, key=lambda key: not key.endswith("class_path"))
        return self._recipe.with_settings({key: settings[key] for key in ordered})

    def plans(self, params: Mapping[str, Any]) -> list[Plan]:
        """Return a trial's plan, after that of any first stage to train."""
        if (recipe := self.recipe_at(params)).grid:
            raise UserError(
                f"the recipe's grid varies {', '.join(recipe.grid)}. "
                "A study needs each set to one value, or in its space."
            )
        first = first_stage_plan(plan := make_plan(recipe.model_copy(update={"baselines": {}})))
        if first and len(first.variants) > 1:
            raise UserError("a study builds on one first stage. Name it in first_stage.variant.")
        if not first and any(
            k.startswith(("first_stage.model", "first_stage.trainer")) for k in params
        ):
            raise UserError("space: no first stage is trained, so its settings can't vary")
        return [first, plan] if first else [plan]

    def corner_plans(self) -> list[Plan]:
        """Plans that between them check each listed value and each end of a range."""
        ends = {
            key: [values.low, values.high]
            if isinstance(values, Range)
            else list(map(_label, values))
            for key, values in self._dimensions.items()
        }
        corners = (
            {key: values[min(n, len(values) - 1)] for key, values in ends.items()}
            for n in range(max(map(len, ends.values()), default=1))
        )
        return [plan for corner in corners for plan in self.plans(corner)]

    def within(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of a recipe's settings that are values of the space, as parameters."""
        found, settings = {}, dict(settings)
        for key, (setting, act) in self._of_act.items():
            shared = settings.get(setting.removesuffix("_by_act"))
            settings[key] = (settings.get(setting) or {}).get(act, shared)
        for key, dimension in self._dimensions.items():
            value = settings.get(key)
            if isinstance(dimension, Range):
                if isinstance(value, int | float) and _distribution(dimension)._contains(value):
                    found[key] = value
            elif key in settings and value in dimension:
                found[key] = _label(dimension[dimension.index(value)])
        return found


def _distribution(dimension: Range) -> IntDistribution | FloatDistribution:
    low, high, log, step = dimension.low, dimension.high, dimension.log, dimension.step
    if isinstance(low, int) and isinstance(high, int) and not isinstance(step, float):
        return IntDistribution(low, high, log, step or 1)
    return FloatDistribution(low, high, log, step)


def _label(value: Any) -> Any:
    """Optuna stores only scalars."""
    return json.dumps(value) if isinstance(value, list | dict) else value


def _labelled(values: list[Any], label: Any) -> Any:
    return next(value for value in values if _label(value) == label)
