"""`turnlab predict`: draft annotations for new transcripts."""

import logging
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from turnlab.cli import arguments
from turnlab.cli.arguments import Commands, Parser
from turnlab.errors import UserError

if TYPE_CHECKING:
    from turnlab.data.profile import Comparison
    from turnlab.dialogue import Dialogue
    from turnlab.formats import Output
    from turnlab.formats.batch import Batch
    from turnlab.tasks import Task

log = logging.getLogger(__name__)


def add_command(commands: "Commands[Parser]") -> None:
    parser = commands.add_parser("predict", help="draft annotations with a trained model")
    arguments.add_model_and_inputs(parser)
    parser.add_argument(
        "-o", "--output", type=Path, help=f"{arguments.OUTPUTS} (default: standard output)"
    )
    arguments.add_output_options(parser)
    parser.add_argument(
        "--given-segments", action="store_true", help="label each row or cue as one segment"
    )
    parser.add_argument("--redraft", action="store_true", help="replace the input's drafts too")
    parser.set_defaults(execute=execute)


def execute(options: Namespace) -> None:
    from turnlab.cli import transfer

    # Mistakes in the files show before the slow imports.
    output = transfer.named_output(options)
    reading = arguments.reading(options, given_segments=options.given_segments)
    with transfer.reading_all(options.inputs, reading, output, options.overwrite) as batch:
        _predict(batch, output, options)


def _predict(batch: "Batch", output: "Output | None", options: Namespace) -> None:
    from turnlab.cli import transfer
    from turnlab.data.prediction import predict
    from turnlab.data.profile import Comparison
    from turnlab.data.views import as_recognised, without_untouched_drafts
    from turnlab.tasks import Task
    from turnlab.tracking.registry import open_with_profile
    from turnlab.tracking.store import Store

    model, profile = open_with_profile(options.model, Store.locate(options.store))
    if output and output.format != "jsonl" and model.tasks != (Task.ACTS,):
        raise UserError(
            f"{output.path}: this format holds only acts. Write this model's answers to .jsonl."
        )
    dialogues: Iterable[Dialogue] = map(as_recognised, batch) if options.asr else batch
    if options.redraft:
        dialogues = map(without_untouched_drafts, dialogues)
    turns, comparison = Counter[str](), Comparison(profile, model.tasks) if profile else None
    drafts = predict(model, _observed(dialogues, model.tasks, turns, comparison), options.asr)
    acts = profile.acts if profile else {}
    if output:
        transfer.write(drafts, batch, output, acts)
    else:
        _print(drafts, batch, acts)
    hint = " --redraft replaces old drafts." if turns["old drafts kept"] else ""
    hint = "" if options.redraft else hint
    log.info("Turns: %s.%s", ", ".join(f"{n:,} {kind}" for kind, n in turns.items()) or 0, hint)
    if comparison and (differences := list(comparison.differences())):
        log.warning("warning: the input is unlike the training data, so expect more errors.")
        log.warning("\n".join(f"  {own}" for own in differences))


def _observed(
    dialogues: Iterable["Dialogue"],
    tasks: Sequence["Task"],
    turns: Counter[str],
    comparison: "Comparison | None",
) -> Iterator["Dialogue"]:
    for dialogue in dialogues:
        for turn in (t for t in dialogue.turns if any(task.is_asked(t) for task in tasks)):
            if not all(task.is_answered(turn) for task in tasks):
                turns["drafted"] += 1
            else:
                is_draft = any(turn.is_draft(task.field) for task in tasks)
                turns["old drafts kept" if is_draft else "with labels kept"] += 1
        if comparison:
            comparison.add(dialogue)
        yield dialogue


def _print(drafts: Iterable["Dialogue"], batch: "Batch", acts: Mapping[str, str]) -> None:
    from turnlab.cli import transfer
    from turnlab.cli.terminal import console, plain, show_turn

    if sys.stdout.isatty():
        for dialogue in drafts:
            console().print(plain(dialogue.id, "bold underline"))
            for turn in dialogue.turns:
                show_turn(turn, acts)
    else:
        shown = transfer.progress(drafts, "Writing", "dialogues", batch.dialogues)
        sys.stdout.buffer.writelines(f"{dialogue.to_line()}\n".encode() for dialogue in shown)
    transfer.log_summary(batch, "standard output")
