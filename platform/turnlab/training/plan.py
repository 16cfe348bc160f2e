"""Expands a recipe into variants, and checks all their settings before any work starts.

Variants that differ only in decoding settings share one fit.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from turnlab.annotator import SecondStage
from turnlab.data.datamodule import DialogueDataModule
from turnlab.errors import UserError, unknown
from turnlab.inference.answering import input_tasks, require_tasks
from turnlab.inference.settings import complete
from turnlab.inference.spec import ModelSpec
from turnlab.inference.user_code import class_paths_in
from turnlab.metrics.metric import Score
from turnlab.metrics.scorer import Scorer, describe
from turnlab.tasks import SHIPPED, Task, all_tasks
from turnlab.text.fingerprints import fingerprint, named_files_fingerprints
from turnlab.training.recipe import Recipe
from turnlab.training.trainer import checked_trainer


@dataclass(frozen=True)
class Variant:
    """One row of the results: a named variant, a cell of the grid, or both."""

    cell: dict[str, Any]
    """Its values by dotted key, after its name under `variant`."""
    model: ModelSpec
    trainer: dict[str, Any]
    tasks: tuple[Task, ...]
    """The tasks that it learns. A second stage may answer those of its first stage too."""
    select: str
    choices: list[dict[str, Any]]
    """The decoding settings that each job tries on its dev part. At least one, perhaps empty."""
    first_stage: str | None
    """For a second stage: the name of the variant to build on, or "" for the winner."""
    is_baseline: bool = False
    """It is shown for comparison, and never wins."""
    dev_part: str = "dev"
    """On which `select` is measured: `dev`, or `dev_asr` for the recogniser's output."""
    keep_best_epoch: bool = True
    given: tuple[Task, ...] = ()
    """The tasks whose answers it reads from the corpus."""

    @property
    def selected_score(self) -> Score:
        return describe(self.select, self.tasks)

    @property
    def dev_metric(self) -> str:
        """Such as `dev/segdaer`."""
        return f"{self.dev_part}/{self.select}"

    @property
    def name(self) -> str:
        return " ".join(
            str(value) if key == "variant" else f"{key.partition('.')[2]}={rounded(value)}"
            for key, value in self.cell.items()
        )

    def spec_with(self, choice: Mapping[str, Any]) -> ModelSpec:
        """Return the model with one of `choices`, which have been checked."""
        return ModelSpec(self.model.class_path, {**self.model.init_args, **choice})

    @property
    def fit_key(self) -> str:
        """Equal for the variants that differ only in how they decode."""
        settings = repr(self._fit_settings)
        return fingerprint([self.model.class_path, settings, self.trainer, self.first_stage])

    @property
    def fitted_spec(self) -> ModelSpec:
        """The model whose epochs are compared, which decodes as its class does by default.

        So the epoch that is kept doesn't depend on which variants or trials share the fit.
        """
        try:
            return ModelSpec(self.model.class_path, {}).with_settings(self._fit_settings)
        except UserError:  # A decoding setting has no default.
            return self.spec_with(self.choices[0])

    @property
    def _fit_settings(self) -> dict[str, Any]:
        decoding = self.model.model_class.decoding_settings
        return {k: v for k, v in self.model.init_args.items() if k not in decoding}


@dataclass(frozen=True)
class Plan:
    """A recipe with all its settings checked and written out."""

    recipe: Recipe
    data: dict[str, Any]
    variants: list[Variant]
    tasks: tuple[Task, ...]
    """Dialogues with labels for any of these take part, in all variants and stages alike."""

    @property
    def class_paths(self) -> set[str]:
        return set(class_paths_in([[vars(v.model), v.trainer] for v in self.variants]))

    @property
    def contenders(self) -> list[Variant]:
        """The variants that may win: all but the baselines."""
        return [variant for variant in self.variants if not variant.is_baseline]

    @property
    def select(self) -> list[str]:
        """The dev scores that make the choices, of which the first that a variant has counts."""
        return self.recipe.select or usual_choices(self.tasks)

    def variant(self, name: str) -> Variant:
        return next(variant for variant in self.variants if variant.name == name)

    def fingerprint(self) -> str:
        """Return a hash of its settings but the seeds, and of the files that they name."""
        variants = [
            [v.name, vars(v.model), v.trainer, v.select, v.choices, v.first_stage]
            for v in self.variants
        ]
        files = named_files_fingerprints([[v.model.init_args, v.choices] for v in self.variants])
        recipe = self.recipe
        shared = [recipe.name, recipe.select, recipe.keep_best_epoch, recipe.threads]
        return fingerprint([variants, files, self.data, *shared])

    def fits(self) -> list[list[Variant]]:
        """Return the variants, grouped by the fit that they share."""
        groups = defaultdict(list)
        for variant in self.variants:
            groups[variant.fit_key].append(variant)
        return list(groups.values())


def make_plan(recipe: Recipe) -> Plan:
    """Expand a recipe. A user's classes must be `importable`."""
    data = complete(DialogueDataModule, "data", recipe.data)
    variants = [
        _variant(named, ({"variant": name} if name else {}) | cell, data["given_segments"])
        for name, named in recipe.named_variants().items()
        for cell in _cells(named.grid)
    ]
    if len({variant.name for variant in variants}) < len(variants):
        raise UserError("grid: a value is listed twice, or two agree in their first four digits")
    for name, model in recipe.baselines.items():
        if name in (recipe.name, *recipe.variants):
            raise UserError(f"baselines: '{name}' is the name of the recipe or of a variant")
        plain = Recipe(name=name, model=model, select=recipe.select)
        baseline = _variant(plain, {"variant": name}, data["given_segments"])
        variants.append(replace(baseline, is_baseline=True))
    tasks = all_tasks(variant.tasks for variant in variants)
    if not recipe.only:  # A variant that was left out may have a task of its own.
        _require_known(recipe.select, tasks)
    return Plan(recipe, data, variants, tasks)


def rounded(value: Any) -> Any:
    """Return a setting as a name shows it: a fraction has four significant digits."""
    return float(f"{value:.4g}") if isinstance(value, float) else value


def _cells(sweep: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(sweep, values, strict=True)) for values in product(*sweep.values())]


def _section(cell: Mapping[str, Any], name: str) -> dict[str, Any]:
    return {k.removeprefix(f"{name}."): v for k, v in cell.items() if k.startswith(f"{name}.")}


def _variant(recipe: Recipe, cell: dict[str, Any], given_segments: bool) -> Variant:
    for key in recipe.grid:
        if not key.startswith(("model.", "trainer.")):
            raise UserError(
                f"grid: '{key}' is not a model or trainer setting. Variants are ranked together, "
                "so they must share their data."
            )
    spec = ModelSpec(recipe.model.class_path, recipe.model.init_args)
    spec = spec.with_settings(_section(cell, "model"))
    model = spec.build()
    require_tasks(model)
    tasks = all_tasks([model.tasks])
    given = recipe.trainer | _section(cell, "trainer")
    given |= {"accelerator": "cpu"} if recipe.gpus == 0 else {}
    trainer = checked_trainer(given, model)
    part, _, select = _select(
        recipe.select or usual_choices(tasks), tasks, given_segments
    ).partition("/")
    first_stage = None
    if isinstance(model, SecondStage):
        if recipe.first_stage is None:
            raise UserError(f"{spec.class_path} needs a first_stage.recipe or a first_stage.source")
        first_stage = recipe.first_stage.variant
    choices = _choices(recipe, spec)
    return Variant(
        cell,
        spec,
        trainer,
        tasks,
        select,
        choices,
        first_stage,
        dev_part=part,
        keep_best_epoch=recipe.keep_best_epoch,
        given=input_tasks(model),
    )


def usual_choices(tasks: Sequence[Task]) -> list[str]:
    """List the dev score by which each task's models are chosen, unless a recipe names another."""
    return [f"dev/{task.metric.selected_on}" for task in tasks]


def dev_metrics(tasks: Sequence[Task], given_segments: bool = True) -> list[str]:
    """List all the scores by which models of these tasks may be chosen."""
    return [
        f"{part}/{score.name}"
        for part, recognised in {"dev": False, "dev_asr": True}.items()
        for task in tasks
        for score in task.metric_for(given_segments, recognised).scores
    ]


def _require_known(names: Sequence[str], tasks: Sequence[Task]) -> None:
    known = dev_metrics(all_tasks([SHIPPED, tasks]))
    for name in names:
        if name not in known:
            raise UserError(f"select must name a dev score: {unknown('score', name, known)}")


def _select(wanted: list[str], tasks: tuple[Task, ...], given_segments: bool) -> str:
    """Return the first of the wanted scores that the model has."""
    Scorer(tasks, given_segments)  # This refuses two scores of one name.
    offered = dev_metrics(tasks, given_segments)
    if not (found := [name for name in wanted if name in offered]):
        _require_known(wanted, tasks)
        raise UserError(f"select: the model has no {wanted[0]}, but {', '.join(offered)}")
    return found[0]


def _choices(recipe: Recipe, model: ModelSpec) -> list[dict[str, Any]]:
    decoding = sorted(f"model.{name}" for name in model.model_class.decoding_settings)
    for key in recipe.choose:
        if key not in decoding:
            raise UserError(
                f"choose: '{key}' is not one of the model's decoding settings "
                f"({', '.join(decoding) or 'it has none'}). Other settings vary in the grid."
            )
    if not recipe.choose:
        return [{}]
    choices = []
    for cell in _cells(recipe.choose):
        settings = _section(cell, "model")
        chosen = model.with_settings(settings)
        chosen.build()
        choices.append({name: chosen.init_args[name] for name in settings})
    return choices
