"""What `predict` and `corpus convert` share: many files in, one output, and an account of both."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from turnlab.api.arguments import PathLike
from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue
from turnlab.errors import FilesSkipped, UserError
from turnlab.formats import Output, ReadOptions
from turnlab.formats.batch import Batch, read_batch, with_takes
from turnlab.formats.inputs import find_sources
from turnlab.system.progress import tracked

log = logging.getLogger(__name__)


def named_output(path: PathLike | None, to: str | None, overwrite: bool) -> Output | None:
    """Return the output at this path, in the format `to` or that of its ending, if there is one."""
    if path is None and to:
        raise UserError("--to needs an output: add -o and its path")
    return None if path is None else Output.at(Path(path), to, overwrite)


@contextmanager
def reading_all(
    paths: Sequence[Path], reading: ReadOptions, output: Output | None
) -> Iterator[Batch]:
    """Check the arguments before the block runs, and report unreadable files after it."""
    sources = find_sources(paths, reading)
    if output:
        # An archive is an input too, though its files are read from a copy.
        output.check([*filter(Path.is_file, paths), *(p for s in sources for p in s.paths)])
    reading = with_takes(paths, reading)
    with read_batch(tracked(sources, "Reading", len(sources), "files"), reading) as batch:
        if not batch.dialogues:
            raise UserError("\nerror: ".join(batch.skipped) or f"{paths[0]} holds no dialogues")
        if output:
            output.check_size(batch.dialogues, batch.rows)
        yield batch
    if batch.skipped:
        raise FilesSkipped(batch.skipped)


def write(dialogues: Iterable[Dialogue], batch: Batch, output: Output, codebook: Codebook) -> None:
    """Write the output. If files were skipped, it goes beside an existing one."""
    output = beside_if_incomplete(output, batch.skipped)
    dialogues = noting_losses(dialogues, output)
    output.write(
        tracked(dialogues, "Writing", batch.dialogues, "dialogues"), batch.codebook | codebook
    )
    log_summary(batch, " and ".join(map(str, output.paths)))


def beside_if_incomplete(output: Output, skipped: Sequence[str]) -> Output:
    """Only a complete output replaces a file."""
    if not (skipped and output.overwrite):
        return output
    if (beside := output.beside()).path != output.path:
        log.warning("%s was not replaced, since some files were skipped.", output.path)
    return beside


def noting_losses(dialogues: Iterable[Dialogue], output: Output) -> Iterator[Dialogue]:
    """Pass the dialogues on, and then say which of their fields the output can't hold."""
    fields, lost = ("concepts", "template", "response", "asr"), set[str]()
    loses_labels = False
    for dialogue in dialogues:
        loses_labels |= not output.holds_labels and any(dialogue.acts())
        lost.update(name for name in fields if any(getattr(t, name) for t in dialogue.turns))
        yield dialogue
    if loses_labels:
        log.warning("warning: labels can't be read back from this format. Keep an .xlsx file too.")
    if lost and output.holds_only_acts:
        log.info(
            "This format can't store %s. Write a .jsonl file to keep everything.",
            ", ".join(sorted(lost)),
        )


def log_summary(batch: Batch, place: str = "") -> None:
    """Say how many files were read, and where their dialogues went."""
    log.info("Files: %s read, %s skipped.", f"{batch.files:,}", f"{len(batch.skipped):,}")
    log.info("Dialogues written%s: %s.", place and f" to {place}", f"{batch.dialogues:,}")
