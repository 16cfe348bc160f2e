"""`turnlab models`: list the registered models."""

import json
from argparse import Namespace
from dataclasses import asdict
from itertools import groupby

from turnlab.cli import arguments
from turnlab.cli.arguments import Commands, Parser


def add_command(commands: "Commands[Parser]") -> None:
    parser = commands.add_parser("models", help="list registered versions, aliases and scores")
    parser.add_argument("name", metavar="NAME", nargs="?", help="only this model")
    arguments.add_store(parser)
    arguments.add_json(parser)
    parser.set_defaults(execute=execute)


def execute(options: Namespace) -> None:
    from turnlab.cli.terminal import console, plain, show_table
    from turnlab.shipping.listing import list_versions
    from turnlab.tracking.store import Store

    listed = list_versions(Store.locate(options.store), options.name)
    if options.json:
        print(json.dumps({"versions": list(map(asdict, listed))}))
        return
    if not listed:
        print("No model is registered. `turnlab run RECIPE --register NAME` makes one.")
    for name, group in groupby(listed, lambda version: version.name):
        versions, rows = list(group), []
        for own in versions:
            scores = [own.metrics.get(f"{part}/{own.select}") for part in ("dev", "test")]
            row = [str(own.version), ", ".join(own.aliases), own.recipe, own.corpus, own.select]
            rows.append(row + ["" if score is None else f"{score:.1f}" for score in scores])
        show_table(name, ["version", "aliases", "recipe", "corpus", "score", "dev", "test"], rows)
        if len({str(own.signatures) for own in versions}) > 1:
            print("These were scored on different dialogues. `turnlab promote` compares fairly.")
        for own in versions:
            if own.files_missing:
                print(f"The files of version {own.version} are missing, so it can't be used.")
            if "champion" in own.aliases and own.promotion:
                note = "Promoted at {at} by {by}. {why}".format(**own.promotion)
                console().print(plain(note))
