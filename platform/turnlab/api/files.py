"""Reads, writes, converts and describes corpora."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike as PathType
from pathlib import Path
from typing import Unpack

from turnlab.analysis.audit import refitted, without_records
from turnlab.api import transfer
from turnlab.api.arguments import CorpusLike, PathLike, Reading, as_source, loaded, read_options
from turnlab.codebook import Codebook, Takes
from turnlab.corpora import NAMED, Corpus, corpus_path, load_corpus, load_named, named_corpus
from turnlab.corpora.fetching import local_folder
from turnlab.corpora.named import NamedCorpus
from turnlab.corpora.statistics import act_counts, statistics
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats import Output, blinding, read_dialogues
from turnlab.formats import preview as previews
from turnlab.formats.batch import Batch
from turnlab.formats.catalogue import WORK_ENDING
from turnlab.formats.codebooks import files as codebook_files
from turnlab.formats.codebooks.starting import starting_codebook
from turnlab.formats.layout import LayoutLike
from turnlab.formats.reading import DEFAULT_ENCODING, Blanks
from turnlab.formats.tables.sheet import least_rows
from turnlab.formats.work.exports import in_units
from turnlab.formats.work.reading import copy_of
from turnlab.inference.column_drafts import hiding_first_column, with_audited_columns_hidden
from turnlab.inference.given import GivenDialogue, as_dialogues
from turnlab.system.atomic import check_target

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CorpusStatistics:
    """What `turnlab corpus stats` prints."""

    corpus: str
    parts: dict[str, dict[str, int]]
    """The numbers of dialogues, turns, segments and so on, for each split and under `all`."""
    acts: dict[str, int]
    """How many segments have each act or code, the commonest first."""
    codebook: Codebook


def read(
    path: PathLike,
    encoding: str = DEFAULT_ENCODING,
    columns: Mapping[str, str] | None = None,
    roles: Mapping[str, str] | None = None,
    *,
    recode: Mapping[str, str] | None = None,
    format: str | None = None,
    options: Mapping[str, str] | None = None,
    codebook: PathLike | Codebook | None = None,
    blanks: Blanks | None = None,
    takes: Takes | None = None,
    layout: LayoutLike | None = None,
) -> list[Dialogue]:
    """Return the dialogues of a file, a folder, or a named corpus with its `options`."""
    given = Reading(encoding=encoding, columns=columns, roles=roles, recode=recode, format=format)
    reading = read_options(
        given | Reading(codebook=codebook, blanks=blanks, takes=takes, layout=layout)
    )
    if (file := corpus_path(as_source(path), options or {})) is None:
        return load_corpus(as_source(path), options, reading).dialogues
    return list(read_dialogues([file], reading))


def preview(path: PathLike, *, lines: int = 20, **reading: Unpack[Reading]) -> previews.Preview:
    """Show how a file is read: its first turns, what is left out, and any error."""
    if lines < 1:
        raise UserError("lines must be 1 or more")
    return previews.preview(Path(path), read_options(reading), lines)


def write(
    dialogues: Iterable[GivenDialogue],
    path: PathLike,
    *,
    format: str | None = None,
    overwrite: bool = False,
    blind: bool = False,
    show_audit_drafts: bool = False,
    codebook: Codebook | None = None,
) -> None:
    """Write dialogues atomically, in the format that the file's extension names.

    `blind` leaves out all acts and drafts, for another coder. The drafts of an audit's turns are
    left out unless `show_audit_drafts` is set. A sheet offers the acts of the `codebook`.
    """
    output = replace(Output.at(Path(path), format, overwrite), shows_audit_drafts=show_audit_drafts)
    output.check([])
    checked, codebook = as_dialogues(dialogues), codebook or Codebook()
    output.write(*(_blind(list(checked), codebook) if blind else (checked, codebook)))


def convert(
    corpus: PathLike,
    output: PathLike,
    *,
    to: str | None = None,
    overwrite: bool = False,
    blind: bool = False,
    show_audit_drafts: bool = False,
    refit_audit: bool = False,
    drop_audit: bool = False,
    options: Mapping[str, str] | None = None,
    **reading: Unpack[Reading],
) -> None:
    """Write a corpus in another format, with only one of its files in memory at a time.

    The options are those of `turnlab corpus convert`. If some files can't be read, the others are
    written, and `FilesSkipped` is raised.
    """
    target = replace(Output.at(Path(output), to, overwrite), shows_audit_drafts=show_audit_drafts)

    def prepared(
        read: Sequence[Dialogue] | Batch, codebook: Codebook
    ) -> tuple[Iterable[Dialogue], Codebook]:
        dialogues: Iterable[Dialogue] = refitted(read) if refit_audit else read
        if not (show_audit_drafts or drop_audit):
            dialogues = map(with_audited_columns_hidden, dialogues)
        dialogues = map(without_records, dialogues) if drop_audit else dialogues
        if blind:
            return map(blinding.blind, dialogues), _blind(read, codebook)[1]
        return dialogues, codebook

    if (path := corpus_path(as_source(corpus), options or {})) is not None:
        settings = replace(read_options(reading), is_export=not show_audit_drafts)
        with transfer.reading_all([path], settings, target) as batch:
            dialogues, codebook = prepared(batch, batch.codebook)
            if path.suffix.lower() == WORK_ENDING:
                with copy_of(path) as work:
                    if settings.is_export:
                        dialogues = map(hiding_first_column(work), dialogues)
                    if target.holds_only_acts:
                        dialogues = map(in_units(work), dialogues)
            transfer.write(dialogues, batch, target, codebook)
        return
    target.check([])
    named = loaded(corpus, read_options(reading), options)
    target.check_size(len(named.dialogues), sum(map(least_rows, named.dialogues)))
    dialogues, codebook = prepared(named.dialogues, named.codebook)
    target.write(transfer.noting_losses(dialogues, target), codebook)
    log.info("Dialogues of %s written to %s: %d", named.title, target.path, len(named.dialogues))


def corpus_statistics(
    corpus: CorpusLike, options: Mapping[str, str] | None = None, **reading: Unpack[Reading]
) -> CorpusStatistics:
    """Count a corpus's dialogues, turns, segments and acts."""
    found = loaded(corpus, read_options(reading), options)
    acts = dict(act_counts(found.dialogues).most_common())
    return CorpusStatistics(found.title, statistics(found.dialogues), acts, found.codebook)


def read_codebook(path: PathLike, encoding: str = DEFAULT_ENCODING) -> Codebook:
    """Return the codebook in a table, a YAML or JSON file, or a REFI-QDA codebook or project."""
    return codebook_files.read_codebook(Path(path), encoding)


def write_codebook(codebook: Codebook, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a codebook atomically, in the format that the file's extension names."""
    codebook_files.write_codebook(codebook, Path(path), overwrite)


def corpus_codebook(
    corpus: CorpusLike,
    output: PathLike | None = None,
    *,
    overwrite: bool = False,
    examples: int = 2,
    options: Mapping[str, str] | None = None,
    **reading: Unpack[Reading],
) -> Codebook:
    """Return a starting codebook with a corpus's codes, and write it if there is an `output`.

    Each code without examples gets up to `examples` of them from the corpus's checked segments.
    """
    inputs = [Path(corpus)] if isinstance(corpus, str | PathType) and Path(corpus).exists() else []
    if output is not None:
        codebook_files.check_ending(Path(output))
        check_target(Path(output), overwrite, inputs)
    found = loaded(corpus, read_options(reading), options)
    if not (codebook := starting_codebook(found.dialogues, found.codebook, examples)):
        raise UserError(f"{found.title} has no codes. Name their column with --columns act=NAME.")
    if output is not None:
        codebook_files.write_codebook(codebook, Path(output), overwrite, inputs)
        log.info("Codes written to %s: %d", output, len(codebook.codes))
    return codebook


def list_corpora() -> list[tuple[NamedCorpus, Path | None]]:
    """List the named corpora, each with the folder of its files if this machine has them."""
    return [(corpus, local_folder(corpus)) for corpus in NAMED.values()]


def fetch_corpus(name: str) -> tuple[Corpus, Path | None]:
    """Download a named corpus, and return it with its folder. A built-in corpus has no folder."""
    return load_named(corpus := named_corpus(name), {}), local_folder(corpus)


def _blind(
    dialogues: Sequence[Dialogue] | Batch, codebook: Codebook
) -> tuple[Iterable[Dialogue], Codebook]:
    """Return the dialogues without their acts, and those acts for their coder to choose from."""
    acts = (act for dialogue in dialogues for act in dialogue.acts())
    return map(blinding.blind, dialogues), codebook.including(acts)
