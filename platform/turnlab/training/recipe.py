"""Reads a recipe and applies the command line to it. Light, so that a typo is answered at once."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr

from turnlab.errors import UserError, unknown
from turnlab.training import conf_files

_SWEEPS = ("grid", "choose")

_Sweep = dict[str, Annotated[list[Any], Field(min_length=1)]]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


class ModelSection(BaseModel):
    model_config = ConfigDict(extra="forbid")

    class_path: str
    init_args: dict[str, Any] = {}


class FirstStageSection(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    recipe: str | None = None
    source: str | None = None
    variant: str = ""
    model: dict[str, Any] = {}
    trainer: dict[str, Any] = {}
    seeds: list[int] | None = None


class PublishedTable(BaseModel):
    """A paper's figures, which the report shows beside a run's."""

    model_config = ConfigDict(extra="forbid")

    title: str
    columns: list[str]
    rows: dict[str, list[float | None]]
    """The published figures of each variant."""
    figure: Literal["mean", "best seed"] = "mean"
    """Which of a variant's figures the paper gives."""
    comparable_with: dict[str, Any] | None = None
    """The data settings under which the figures are comparable, if there are any."""
    note: str = ""


class Recipe(BaseModel):
    """docs/recipes.md explains each key."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str
    description: str = ""
    model: ModelSection
    data: dict[str, Any] = {}
    trainer: dict[str, Any] = {}
    seeds: list[Annotated[int, Field(ge=0, lt=2**32)]] = Field(default=[0], min_length=1)
    select: Annotated[list[str], BeforeValidator(_listed)] = []
    keep_best_epoch: bool = True
    variants: dict[str, dict[str, Any]] = {}
    baselines: dict[str, ModelSection] = {}
    only: Annotated[list[str], BeforeValidator(_listed)] = []
    first_stage: FirstStageSection | None = None
    keep_models: bool = False
    grid: _Sweep = {}
    choose: _Sweep = {}
    threads: int = Field(default=1, ge=1)
    gpus: float | None = Field(default=None, ge=0, le=1)
    import_from: list[str] = []
    experiment: str | None = Field(default=None, min_length=1)
    published: list[PublishedTable] = []
    show_example: bool = False
    next_steps: dict[str, str] = {}
    _in_file: dict[str, Any] | None = PrivateAttr(default=None)
    """The settings of its file. None where the user gave it a name, which then says enough."""

    @property
    def changes(self) -> dict[str, Any]:
        """The settings that differ from its file's, by their keys on the command line."""
        if (before := self._in_file) is None:
            return {}
        return {
            key: value
            for key, value in self._settings().items()
            # The command line gives text, where the file has a number or a boolean.
            if key not in before or str(value).lower() != str(before[key]).lower()
        }

    def named_variants(self) -> dict[str, "Recipe"]:
        """Return the recipe of each variant to run. Without variants, it is itself, named ""."""
        for name in self.only:
            if name not in self.variants:
                raise unknown("variant", name, self.variants)
        recipes = {}
        for name in self.only or self.variants:
            fields = self.model_dump()
            for key, value in self.variants[name].items():
                if not key.startswith(("model", "trainer", "choose", "first_stage.variant")):
                    raise UserError(f"variant '{name}' sets '{key}', which all variants must share")
                _override(fields, short_key(key), value)
            recipes[name] = _validate(fields, f"variant '{name}': ")
            recipes[name]._in_file = self._in_file
        return recipes or {"": self}

    def with_settings(self, settings: Mapping[str, Any]) -> "Recipe":
        fields = self.model_dump()
        for key, value in settings.items():
            _override(fields, key, value)
        changed = _validate(fields, "")
        changed._in_file = self._in_file
        return changed

    def importing_from(self, *folders: Path) -> "Recipe":
        """Return a copy that also looks for the user's classes in these folders."""
        every = [*self.import_from, *(str(folder.resolve()) for folder in folders)]
        return self.model_copy(update={"import_from": list(dict.fromkeys(every))})

    def all_import_folders(self) -> list[str]:
        """List the folders with the user's classes, of this recipe and of a first stage's."""
        stage = self.first_stage
        is_trained = stage is not None and stage.recipe and not stage.source
        return self.import_from + (
            load_recipe(str(stage and stage.recipe)).import_from if is_trained else []
        )

    def to_yaml(self, folder: Path | None = None) -> str:
        """Write it for a file in `folder`, if that is known, without any absolute path."""
        fields = self.model_dump(exclude_defaults=True, exclude={"import_from"})
        if folder and self.import_from:
            fields["import_from"] = [os.path.relpath(path, folder) for path in self.import_from]
        return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)

    def _settings(self) -> dict[str, Any]:
        stage = self.first_stage or FirstStageSection()
        sections: dict[str, dict[str, Any]] = {
            "model": {"class_path": self.model.class_path, **self.model.init_args},
            "data": {key: value for key, value in self.data.items() if key != "options"},
            "data.options": _options(self.data),
            "trainer": self.trainer,
            "grid": self.grid,
            "choose": self.choose,
            "first_stage": stage.model_dump(include={"recipe", "source", "variant"}),
            "first_stage.model": stage.model,
            "first_stage.trainer": stage.trainer,
        }
        flat = {f"{name}.{k}": v for name, section in sections.items() for k, v in section.items()}
        return flat | {
            "select": next(iter(self.select), None),
            "keep_best_epoch": self.keep_best_epoch,
        }


def load_recipe(source: str, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """Read a shipped recipe or a file. Overrides have dotted keys, such as `model.states`."""
    path = conf_files.locate(source, "recipe")
    fields = {"name": path.stem, **_read(path)}
    in_file = _validate(fields, f"{path}: ")._settings()
    for key in (key for sweep in _SWEEPS for key in fields.get(sweep, {})):
        holder, name = _holder(fields, key)
        if name in holder or key in fields.get("grid", {}).keys() & fields.get("choose", {}):
            raise UserError(f"{path}: '{key}' is set twice. Keep it in one of its sections.")
    overrides = overrides or {}
    _drop_what_is_replaced(fields, overrides)
    for key, value in overrides.items():
        _override(fields, short_key(key), value)
        for variant in fields.get("variants", {}).values() if key != "variants" else []:
            variant.pop(short_key(key), None)
    recipe = _validate(fields, "")
    recipe._in_file = None if "name" in overrides else in_file
    beside = [] if path.is_relative_to(conf_files.SHIPPED) else [path.parent]
    folders = [*(path.parent / Path(folder).expanduser() for folder in recipe.import_from), *beside]
    return recipe.model_copy(update={"import_from": []}).importing_from(*folders)


def _drop_what_is_replaced(fields: dict[str, Any], overrides: Mapping[str, Any]) -> None:
    """Another class replaces the variants with classes, and another corpus the options it lacks."""
    if "model.class_path" in overrides and not (overrides.get("only") or fields.get("only")):
        variants = fields.get("variants", {}).items()
        fields["variants"] = {name: v for name, v in variants if "model.class_path" not in v}
    if "data.corpus" in overrides and (options := _options(fields.get("data", {}))):
        from turnlab.corpora import NAMED

        corpus = NAMED.get(str(overrides["data.corpus"]))
        kept = {key: value for key, value in options.items() if corpus and key in corpus.options}
        fields["data"]["options"] = kept or None


def _options(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return a corpus's options.

    Any that aren't a mapping are refused later, with the other settings.
    """
    return options if isinstance(options := data.get("options"), dict) else {}


def _read(path: Path) -> dict[str, Any]:
    fields = conf_files.read(path, "recipe", "model and data")
    for sweep in _SWEEPS:
        if isinstance(fields.get(sweep), dict):
            fields[sweep] = {short_key(str(key)): values for key, values in fields[sweep].items()}
    return fields


def _validate(fields: dict[str, Any], place: str) -> Recipe:
    recipe = conf_files.validated(Recipe, fields, place)
    if len(set(recipe.seeds)) < len(recipe.seeds):
        raise UserError(f"{place}seeds: a seed is listed twice")
    return recipe


def short_key(key: str) -> str:
    return key.replace("model.init_args.", "model.", 1)


def _override(fields: dict[str, Any], key: str, value: Any) -> None:
    """Let a setting on the command line replace all of the file's values for it."""
    section, _, rest = key.partition(".")
    if key == "model.class_path":
        if value != fields["model"]["class_path"]:
            fields["model"] = {"class_path": value}
            for sweep in _SWEEPS:
                kept = fields.get(sweep, {}).items()
                fields[sweep] = {k: v for k, v in kept if not k.startswith("model.")}
    elif key in (*_SWEEPS, "model", "model.init_args", "data", "trainer"):
        if not isinstance(value, dict):
            raise UserError(f"--{key} takes a mapping. To set one key, write --{key}.KEY VALUE.")
        if key in _SWEEPS:
            fields[key] = {}
        for inner, inner_value in value.items():
            _override(fields, short_key(f"{key}.{inner}"), inner_value)
    else:
        setting = rest if section in _SWEEPS else key
        for sweep in set(_SWEEPS) - {section}:  # A key keeps its place, and variants their names.
            fields.get(sweep, {}).pop(setting, None)
        holder, name = _holder(fields, setting)
        if section in _SWEEPS:
            holder.pop(name, None)
            holder, name = fields.setdefault(section, {}), setting
        holder[name] = value


def _holder(fields: dict[str, Any], key: str) -> tuple[dict[str, Any], str]:
    """Return the mapping that holds a dotted key, and the key's last part."""
    *parents, name = key.split(".")
    if parents[:1] == ["model"]:
        parents.insert(1, "init_args")
    holder = fields
    for parent in parents:
        if holder.get(parent) is None:
            holder[parent] = {}
        holder = holder[parent]
        if not isinstance(holder, dict):
            raise UserError(f"unknown key '{key}': '{parent}' has no keys of its own")
    return holder, name
