"""Reads a study and applies the command line to it. Light, so that a typo is answered at once."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, Discriminator, Field, PrivateAttr, Tag, model_validator

from turnlab.errors import UserError
from turnlab.training import conf_files
from turnlab.training.recipe import Recipe, load_recipe, short_key

EACH_ACT = ".*"
_SEARCHABLE = ("model.", "trainer.", "first_stage.model.", "first_stage.trainer.")


class Range(BaseModel):
    """A range of values. They are whole numbers if both ends are written as such."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    low: int | float
    high: int | float
    log: bool = False
    step: int | float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low > self.high:
            raise ValueError("low is above high")
        if self.log and (self.low <= 0 or self.step is not None):
            raise ValueError("log needs a low above 0, and no step")
        return self


Dimension = Annotated[
    Annotated[Range, Tag("range")] | Annotated[list[Any], Field(min_length=1), Tag("list")],
    Discriminator(lambda value: "list" if isinstance(value, list) else "range"),
]


class Study(BaseModel):
    """docs/studies.md explains each key. Any other key of the file is set in the recipe."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str = Field(pattern=r"^\w[\w .-]{0,99}$")
    recipe: str
    objective: str | None = None
    space: dict[str, Dimension]
    per_act: int = Field(default=0, ge=0)
    trials: int | None = Field(default=None, ge=1)
    minutes: float | None = Field(default=None, gt=0)
    pruning: bool = True
    prune_after: int = Field(default=1, ge=1)
    sampler_seed: int = Field(default=0, ge=0)
    _in_recipe: dict[str, Any] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.trials is None and self.minutes is None:
            raise ValueError("set trials or minutes")
        if not any(self.per_act or not key.endswith(EACH_ACT) for key in self.space):
            raise ValueError("the space is empty")
        for key in self.space:
            if not key.startswith(_SEARCHABLE) and key != "first_stage.variant":
                raise ValueError(
                    f"space: '{key}' is not a model, trainer or first_stage setting. Trials are "
                    "ranked together, so they must share their data and their seed."
                )
        return self

    def to_yaml(self) -> str:
        fields = self.model_dump(exclude_defaults=True) | self._in_recipe
        return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)


def load_study(source: str, overrides: Mapping[str, Any] | None = None) -> tuple[Study, Recipe]:
    """Read a shipped study or a file, and its recipe. Overrides have dotted keys of either."""
    path = conf_files.locate(source, "study")
    fields = {"name": path.stem, **conf_files.read(path, "study", "recipe and space")}
    in_recipe = {key: fields.pop(key) for key in list(fields) if _is_recipes(key)}
    if isinstance(fields.get("space"), dict):
        fields["space"] = {short_key(str(key)): values for key, values in fields["space"].items()}
    conf_files.validated(Study, {"trials": 1, **fields}, f"{path}: ")
    given = dict(overrides or {})
    if given.keys() & {"trials", "minutes"}:  # Either limit replaces both of the file's.
        fields |= {"trials": None, "minutes": None}
    for key, value in given.items():
        if key.startswith("space."):
            fields["space"][short_key(key.removeprefix("space."))] = value
        elif _is_recipes(key):
            in_recipe.pop(key, None)
            in_recipe[key] = value
            fields["space"].pop(short_key(key), None)
        elif key == "space" and not isinstance(value, dict):
            raise UserError("--space takes a mapping. For one key, write --space.KEY '[1, 2]'.")
        else:
            fields[key] = value
    fields["space"] = {key: values for key, values in fields["space"].items() if values is not None}
    study = conf_files.validated(Study, fields, "")
    study._in_recipe = in_recipe
    beside = path.parent / study.recipe
    recipe = load_recipe(str(beside) if beside.is_file() else study.recipe, in_recipe)
    if not path.is_relative_to(conf_files.SHIPPED):
        recipe = recipe.importing_from(path.parent)
    return study, _one_variant(recipe, path)


def _is_recipes(key: str) -> bool:
    return key.partition(".")[0] in Recipe.model_fields.keys() - Study.model_fields.keys()


def _one_variant(recipe: Recipe, path: Path) -> Recipe:
    only, *others = recipe.named_variants().values()
    if others:
        raise UserError(f"{path}: a study tunes one variant. Name it with --only.")
    return only.model_copy(update={"variants": {}, "only": []})
