"""`turnlab models`: list the registered models."""

import json
from argparse import Namespace
from dataclasses import asdict
from itertools import groupby

import turnlab
from turnlab.cli import arguments
from turnlab.cli.arguments import Commands, Parser
from turnlab.cli.terminal import console, plain, show_table


def add_command(commands: "Commands[Parser]") -> None:
    """Add `turnlab models` to the command line."""
    parser = commands.add_parser("models")
    parser.add_argument("name", metavar="NAME", nargs="?", help="list only this model")
    arguments.add_store(parser)
    arguments.add_json(parser)
    parser.set_defaults(execute=execute)


def execute(options: Namespace) -> None:
    """Print the registered versions, as a table for each model or as JSON."""
    listed = turnlab.models(options.name, store=options.store)
    if options.json:
        print(json.dumps({"versions": list(map(asdict, listed))}))
        return
    if not listed:
        print("No model is registered. `turnlab run RECIPE --register NAME` makes one.")
    for name, group in groupby(listed, lambda version: version.name):
        versions, rows = list(group), []
        for version in versions:
            tested = version.select.replace("dev", "test", 1)
            scores = [version.metrics.get(metric) for metric in (version.select, tested)]
            row = [
                str(version.version),
                ", ".join(filter(None, [*version.aliases, version.rejection.get("kind")])),
                version.recipe,
                version.corpus,
                version.select,
            ]
            figures = ["" if s is None else version.score.format(s) for s in scores]
            rows.append(row + figures)
        header = ["version", "status", "recipe", "corpus", "selected on", "dev", "test"]
        show_table(name, header, rows)
        for score in dict.fromkeys(version.score for version in versions if version.score.meaning):
            console().print(plain(f"{score.name}: {score.explanation}"), soft_wrap=True)
        trained = [version for version in versions if version.select]
        if len(trained) < len(versions):
            print("A version from `turnlab register` has no scores. `turnlab evaluate` gives them.")
        if any(version.select.startswith("dev_asr/") for version in versions):
            print(
                "Where a version was selected on dev_asr, both the dev and the test score are on "
                "the recogniser's output."
            )
        if any(not any(key.startswith("test.") for key in v.signatures) for v in trained):
            print(
                "A version that was fitted on all folds shows the test score of its "
                "cross-validation."
            )
        if len({str(v.signatures or v.version) for v in trained}) > 1:
            print("These were scored on different dialogues. `turnlab promote` compares fairly.")
        for version in versions:
            if version.files_missing:
                print(f"The files of version {version.version} are missing, so it can't be used.")
            if version.rejection:
                note = "Version {0} was {kind} at {at} by {by}. {why}"
                console().print(plain(note.format(version.version, **version.rejection)))
            if "champion" in version.aliases and version.promotion:
                note = "Promoted at {at} by {by}. {why}".format(**version.promotion)
                console().print(plain(note))
            elif "champion" in version.aliases:
                print(f"Version {version.version} was made the champion by hand, outside turnlab.")
