"""`turnlab tune`: search a recipe's settings with Optuna."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

import turnlab
from turnlab.cli import arguments, training
from turnlab.cli.arguments import Commands, Parser
from turnlab.cli.overrides import parse_with_overrides
from turnlab.cli.run_output import as_json, show_result
from turnlab.cli.terminal import console, show_table
from turnlab.errors import UserError, WorkFailed
from turnlab.training.conf_files import shipped
from turnlab.training.recipe import Recipe
from turnlab.training.studies.study_file import Study, load_study

if TYPE_CHECKING:
    from turnlab.training.studies.tuner import Tuned


def add_command(commands: "Commands[Parser]") -> None:
    """Add `tune` to the command line."""
    training.add_command(commands, "tune", execute)


def execute(unparsed: Namespace) -> None:
    """Run the study, or print its help or its settings."""
    parser = make_parser()
    options, overrides = parse_with_overrides(
        parser, unparsed.words, Study.model_fields | Recipe.model_fields
    )
    if options.study is None:
        names = ", ".join(shipped("study"))
        if not options.help:
            raise UserError(f"name a study: a YAML file, or one of {names}")
        print(f"{parser.format_help()}\nshipped studies: {names}")
        return
    limits = {key: value for key in ("trials", "minutes") if (value := vars(options)[key])}
    study, _ = load_study(options.study, settings := overrides | limits)
    if options.help or options.print_config:
        print(parser.format_help() + "\n" if options.help else "", end="")
        print(study.to_yaml(), end="")
        return
    given = training.keywords(options, ["turnlab", "tune", *unparsed.words])
    try:
        with redirect_stdout(sys.stderr):
            tuned = turnlab.tune(options.study, None, settings, storage=options.storage, **given)
    except WorkFailed as failed:
        if hasattr(failed.result, "study"):  # It is a plain result if the final run failed.
            _show(failed.result, options, failed.names)
        raise
    _show(tuned, options, [])


def make_parser() -> Parser:
    """Return the parser of the options that every study takes."""
    parser = Parser(
        prog="turnlab tune",
        usage="%(prog)s STUDY [--section.key VALUE ...] [options]",
        description="Search a recipe's settings on dev, then train and test the best. Any key of "
        "the study or its recipe can be set, as in --data.corpus calls.csv --space.model.weight "
        '"{low: 0.5, high: 2.0}". If it is interrupted, the same command resumes it.',
        add_help=False,
    )
    parser.add_argument("study", metavar="STUDY", nargs="?", help="a shipped study or a file")
    parser.add_argument("--trials", metavar="N", help="run until the study has N trials in all")
    parser.add_argument(
        "--minutes", metavar="M", help="start no trial once the study has run this long"
    )
    arguments.add_storage(parser)
    training.add_options(parser)
    return parser


def _show(tuned: "Tuned", options: Namespace, failed: list[str]) -> None:
    found, final = tuned.study, tuned.final
    if options.json:
        study = {
            "best_params": found.best_params,
            "best_value": found.best_value,
            "trials": found.trials.total(),
            "study": found.name,
            "study_run_id": found.run_id,
            "recipe": str(found.recipe_file),
        }
        print(json.dumps(study | as_json(final, failed)))
        return
    rows = [
        [k, f"{v:.4g}" if isinstance(v, float) else str(v)] for k, v in found.best_params.items()
    ]
    print()
    show_table(f"Study {found.name}", ["setting", "best"], rows)
    states = ", ".join(f"{count} {state}" for state, count in sorted(found.trials.items()))
    console().print(f"{found.objective} {found.best_value:.2f} with 1 seed. Trials: {states}.")
    console().print(f"The best settings, as a recipe: {found.recipe_file}", soft_wrap=True)
    show_result(final, found.recipe, options.store, {"Look at the trials": "ui --studies"})
