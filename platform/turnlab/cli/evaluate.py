"""`turnlab evaluate`: score a model on a labelled corpus."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout

from turnlab.cli import arguments, model_options
from turnlab.cli.arguments import Commands, Parser


def add_command(commands: "Commands[Parser]") -> None:
    parser = commands.add_parser("evaluate", help="score a model on a labelled corpus")
    model_options.add_model(parser)
    parser.add_argument(
        "corpus", metavar="CORPUS", help="a name, a file or a folder; its test split, if it has one"
    )
    parser.add_argument("--asr", action="store_true", help="score on the recogniser's output")
    parser.add_argument(
        "--given-segments", action="store_true", help="only label the corpus's own segments"
    )
    parser.add_argument("--levels", type=int, metavar="N", help="keep only N levels of each act")
    arguments.add_corpus_options(parser)
    arguments.add_reading(parser)
    arguments.add_json(parser)
    parser.set_defaults(execute=execute)


def execute(options: Namespace) -> None:
    from turnlab.api import evaluate
    from turnlab.cli.terminal import show_table
    from turnlab.corpora import load_corpus

    corpus = load_corpus(options.corpus, dict(options.options), arguments.reading(options))
    with redirect_stdout(sys.stderr):
        scores = evaluate(
            model_options.open_model(options),
            corpus.dialogues,
            asr=options.asr,
            given_segments=options.given_segments,
            levels=options.levels,
        )
    if options.json:
        print(json.dumps(scores))
    else:
        rows = [[name, f"{score:.2f}"] for name, score in scores.items()]
        show_table(f"{options.model} on {corpus.title}", ["score", "%"], rows)
