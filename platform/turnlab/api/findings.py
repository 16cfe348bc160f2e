"""Audits drafts, counts codes, and measures how far coders agree."""

import logging
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from turnlab.analysis import agreement, alignment, counting, dialogue_table
from turnlab.analysis import replication as replicating
from turnlab.analysis.audit import check_draw, with_audit
from turnlab.analysis.groups import Names
from turnlab.analysis.methods import Findings
from turnlab.analysis.settling import IsHidden
from turnlab.api import transfer
from turnlab.api.arguments import CorpusLike, PathLike, Reading, loaded, read_options, streamed
from turnlab.codebook import Codebook, Takes
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats import ReadOptions
from turnlab.formats.catalogue import WORK_ENDING
from turnlab.formats.work.exports import waiting_coders
from turnlab.formats.work.reading import copy_of, read_coder_names
from turnlab.system.atomic import check_target, staged, staged_files

log = logging.getLogger(__name__)


def audit(
    drafts: CorpusLike, rows: int, by: Names = None, *, seed: int = 0, model: str | None = None
) -> list[Dialogue]:
    """Draw an audit of about `rows` rows, as `predict --audit` does, and return the dialogues.

    `model` names what made the drafts, for the methods section that `count` writes.
    """
    check_draw(dialogues := loaded(drafts, read_options({})).dialogues, rows, by)
    return list(with_audit(dialogues, rows, by, seed, model))


def count(
    corpus: CorpusLike,
    by: Names = None,
    *,
    unit: Names = None,
    outcome: str | None = None,
    unadjusted: bool = False,
    drafts: bool = False,
    coders: PathLike | Sequence[PathLike] = (),
    output: PathLike | Sequence[PathLike] = (),
    figures: PathLike | None = None,
    replication: PathLike | None = None,
    overwrite: bool = False,
    **reading: Unpack[Reading],
) -> counting.Counts:
    """Estimate each code's share by role and group, using any audit to correct the drafts.

    `by` names the column of the groups. Several columns are crossed. `unit` names the column of
    independent units, such as participants who have several sessions. `outcome` names a numeric
    column with one value for each unit, which is regressed on each code's share. Tests of
    differences have Bonferroni's correction, unless `unadjusted` is true.

    Each dimension of a codebook has its shares, with those of parent codes, and `co_occurrences`
    says which codes occur together. `drafts` counts sequences in the drafts too, without correcting
    them.

    Each `output` has the methods, tables and figures (.docx or .html), or a row for each unit
    (.csv). The folder `figures` gets each figure as PNG and SVG, and the folder `replication` the
    codes without words or names. The methods section reports the agreement between the files in
    `coders`, or else between the corpus's own coders.
    """
    inputs, outputs, options = _paths(corpus), _listed(output), read_options(reading)
    sources = [*inputs, *_listed(coders)]
    for path in outputs:
        if path.suffix.lower() not in (".docx", ".html", ".csv"):
            raise UserError(f"{path}: the file's name must end in .docx, .html or .csv")
        check_target(path, overwrite, sources)
    for folder in filter(None, (figures, replication)):
        _check_folder(Path(folder), overwrite, sources)
    has_methods = bool(replication) or any(path.suffix.lower() != ".csv" for path in outputs)
    if coders and not has_methods:
        raise UserError(
            "--coders only affects the methods section. Add -o results.docx, or use `turnlab "
            "agree`."
        )

    stream = streamed(corpus, counting.keeping_dropped(options))
    dialogues = list(stream) if replication else []
    codebook = stream.codebook if replication else None
    counts = counting.count(
        dialogues or stream, by, drafts, codebook, unit=unit, outcome=outcome, unadjusted=unadjusted
    )
    findings = Findings(counts)
    if has_methods:
        findings = _with_coding(counts, inputs, _listed(coders), options)
    if replication:
        with staged_files(Path(replication), overwrite, sources) as folder:
            switches = ["drafts"] * drafts + ["unadjusted"] * unadjusted
            given = replicating.write(findings, dialogues, stream.codebook, folder, switches)
            replicating.confirm(findings, _replicated(folder, **given), folder)
        log.info("Wrote %s, whose README says what it discloses.", replication)
    if outputs or figures:
        _write(findings, outputs, Path(figures) if figures else None, overwrite, sources)
    return counts


def _with_coding(
    counts: counting.Counts, inputs: list[Path], coders: list[Path], options: ReadOptions
) -> Findings:
    """Add the coders' agreement, and how their disagreements were resolved."""
    is_work = len(inputs) == 1 and inputs[0].suffix.lower() == WORK_ENDING
    has_team = is_work and len(read_coder_names(inputs[0])) > 1
    found, codebooks = None, list[Codebook]()
    own = inputs[:1] if len(inputs) == 1 and (has_team or counts.tally.has_several_coders) else []
    if sources := list(map(os.fspath, coders or own)):
        try:
            files = alignment.read_coders(sources, replace(options, quiet=True), codebooks)
            found = agreement.agree(files, options.blanks, codebooks=codebooks)
        except UserError as error:
            if coders:
                raise
            log.warning("warning: the methods section reports no agreement, since %s", error)
    if found and not found.rows:
        log.warning("warning: no row was coded independently. %s", " ".join(found.notes))
    return Findings(
        counts,
        found if found and found.rows else None,
        source=", ".join(path.name for path in inputs),
        is_teams=has_team and "coder" not in options.columns,
        recode=options.recode,
    )


def _replicated(
    folder: Path,
    coders: Sequence[Path] = (),
    codebook: Path | None = None,
    takes: Takes | None = None,
    **arguments: Any,
) -> Findings:
    """Count a replication folder as its README's command does."""
    options = read_options({"codebook": codebook, "takes": takes}, quiet=True)
    counts = counting.count(streamed(folder / replicating.DATA, options), **arguments)
    return _with_coding(counts, [], list(coders), options)


def _write(
    findings: Findings,
    outputs: list[Path],
    figures: Path | None,
    overwrite: bool,
    sources: list[Path],
) -> None:
    counts, charts = findings.counts, []
    if figures or any(path.suffix.lower() != ".csv" for path in outputs):
        from turnlab_dashboards.counts import charting, page, word  # Matplotlib is slow to import.

        charts = charting.charts(counts)
    for path in outputs:
        with staged(path, overwrite, sources) as draft:
            if (ending := path.suffix.lower()) == ".csv":
                dialogue_table.write(counts, draft)
            elif ending == ".docx":
                word.write(findings, charts, draft)
            else:
                draft.write_text(page.render(findings, charts), "utf-8")
        log.info("Wrote %s.", path)
        if ending == ".csv" and any(d.basis == "audit" for d in counts.dimensions):
            log.info(
                "A row's counts are exact where its drafts_ columns are 0, and estimates "
                "elsewhere. A test on them would ignore the drafts' errors, so use --by or "
                "--outcome."
            )
    if figures:
        with staged_files(figures, overwrite, sources) as folder:
            charting.write(charts, folder)
        if overwrite:
            charting.remove_surplus(charts, figures)
        log.info("Wrote %s figures to %s.", len(charts), figures)


def _check_folder(folder: Path, overwrite: bool, sources: list[Path]) -> None:
    if any(source.resolve().is_relative_to(folder.resolve()) for source in sources):
        raise UserError(f"{folder} holds the input. Name a new folder.")
    if folder.is_file():
        raise UserError(f"{folder} is a file. Name a folder.")
    if folder.exists() and any(folder.iterdir()) and not overwrite:
        raise UserError(f"{folder} is not empty. Add --overwrite to replace its files.")
    check_target(folder / "README.md", True, sources)


def _listed(paths: PathLike | Sequence[PathLike]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def agree(
    *corpora: CorpusLike,
    with_drafts: bool = False,
    output: PathLike | None = None,
    to: str | None = None,
    overwrite: bool = False,
    **reading: Unpack[Reading],
) -> agreement.Agreement:
    """Measure the agreement between coders. A file that names no coders counts as one coder.

    `blanks` is "skip" if an empty cell means that a coder skipped the row, and "none" if it means
    that no code applies. `with_drafts` also counts the acts that were chosen with a draft in view.
    `output` is a sheet on which to settle the disagreements.
    """
    sources = [os.fspath(corpus) for corpus in corpora if isinstance(corpus, str | os.PathLike)]
    if target := transfer.named_output(output, to, overwrite):
        target.check(list(map(Path, sources)))
    options, codebooks = read_options(reading), list[Codebook]()
    if len(sources) == len(corpora):
        files = alignment.read_coders(sources, options, codebooks)
    else:
        read = [loaded(corpus, options) for corpus in corpora]
        files = {str(number): one.dialogues for number, one in enumerate(read, start=1)}
        codebooks += (one.codebook for one in read)
    found = agreement.agree(files, options.blanks, with_drafts, codebooks)
    if target:
        target.write(found.to_settle(_keeping_blind(sources)), found.codebook)
        log.info(
            "Wrote the dialogues that have several coders to %s. To settle a row that has yes "
            "under disagree, correct its %s and set checked to yes.",
            target.path,
            "act" if found.codebook.is_simple else "codes",
        )
    return found


def _keeping_blind(sources: Sequence[str]) -> IsHidden:
    """Hide the rows of a work's double-coded calls that one of their coders has yet to code."""
    works = []
    for path in (Path(one) for one in sources if Path(one).suffix.lower() == WORK_ENDING):
        with copy_of(path) as work:
            works.append(waiting_coders(work))

    def is_hidden(dialogue: Dialogue, coders: Collection[str]) -> bool:
        if len(sources) > 1 and len(coders) > 1:  # The second coder has worked in a sheet.
            return False
        return any(waiting(dialogue).difference(coders) for waiting in works)

    return is_hidden


def _paths(corpus: CorpusLike) -> list[Path]:
    """Return the files and folders that a corpus is read from, if there are any."""
    if isinstance(corpus, str | os.PathLike):
        return [Path(corpus)]
    given = corpus if isinstance(corpus, list | tuple) else []
    return [Path(path) for path in given if isinstance(path, os.PathLike)]
