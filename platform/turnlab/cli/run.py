"""`turnlab run`: train and evaluate a recipe."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

import turnlab
from turnlab.cli import training
from turnlab.cli.arguments import Commands, Parser
from turnlab.cli.overrides import parse_with_overrides
from turnlab.cli.run_output import as_json, show_result
from turnlab.errors import UserError, WorkFailed
from turnlab.training.conf_files import shipped
from turnlab.training.recipe import Recipe, load_recipe

if TYPE_CHECKING:
    from turnlab.training.runner import Result

_TRAINER_FLAGS = ("accelerator", "devices", "strategy", "num_nodes", "precision")


def add_command(commands: "Commands[Parser]") -> None:
    """Add `run` to the command line."""
    training.add_command(commands, "run", execute)


def make_parser(is_lightning: bool) -> Parser:
    """Return the parser of the options that every recipe takes."""
    parser = Parser(
        prog="lightning run [model]" if is_lightning else "turnlab run",
        usage="%(prog)s RECIPE [--section.key VALUE ...] [options]",
        description="Train and evaluate a recipe. Any of its keys can be set, as in --data.corpus "
        "calls.csv --model.states 3 --seeds '[0, 1]'. If it is interrupted, the same command "
        "resumes it.",
        add_help=False,
    )
    parser.add_argument("recipe", metavar="RECIPE", nargs="?", help="a shipped recipe or a file")
    parser.add_argument("--again", action="store_true", help="repeat a command that has finished")
    training.add_options(parser)
    for name in _TRAINER_FLAGS if is_lightning else ():
        flags = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
        parser.add_argument(*flags, dest=f"trainer.{name}", metavar="X", help=f"--trainer.{name}")
    return parser


def execute(unparsed: Namespace) -> None:
    """Run the recipe, or print its help or its settings."""
    parser, words = make_parser(unparsed.is_lightning), unparsed.words
    words = words[1:] if unparsed.is_lightning and words[:1] == ["model"] else words
    options, overrides = parse_with_overrides(parser, words, Recipe.model_fields)
    if options.recipe is None:
        names = ", ".join(shipped("recipe"))
        if not options.help:
            raise UserError(f"name a recipe: a YAML file, or one of {names}")
        print(f"{parser.format_help()}\nshipped recipes: {names}")
        return None
    recipe = load_recipe(options.recipe, overrides)
    if options.help:
        return _print_help(parser, recipe)
    if options.print_config:
        return print(recipe.to_yaml(), end="")

    command = ["lightning" if unparsed.is_lightning else "turnlab", "run", *unparsed.words]
    try:
        # Standard output is for the result alone, whatever a model or a library prints.
        with redirect_stdout(sys.stderr):
            given = training.keywords(options, command)
            result = turnlab.train(options.recipe, None, overrides, again=options.again, **given)
    except WorkFailed as failed:
        if failed.result:
            _show(failed.result, recipe, options, failed.names)
        raise
    return _show(result, recipe, options, [])


def _show(result: "Result", recipe: Recipe, options: Namespace, failed: list[str]) -> None:
    if options.json:
        print(json.dumps(as_json(result, failed)))
    else:
        show_result(result, recipe, options.store)


def _print_help(parser: Parser, recipe: Recipe) -> None:
    from turnlab.data.datamodule import DialogueDataModule
    from turnlab.inference.settings import settings_parser
    from turnlab.inference.spec import ModelSpec
    from turnlab.inference.user_code import importable

    print(parser.format_help())
    with importable(*recipe.import_from):
        model_class = ModelSpec(recipe.model.class_path, {}).model_class
    for section, owner in {"model": model_class, "data": DialogueDataModule}.items():
        print(settings_parser(owner, section).format_help().partition("\n\n")[2])
    print("--trainer.KEY takes any argument of Lightning's Trainer.")
    print(f"The recipe changes these defaults:\n\n{recipe.to_yaml()}", end="")
