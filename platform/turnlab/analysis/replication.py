"""Writes a study's codes without its words or names, so that anyone can make its tables again.

What is written is built up from the fields that counting reads, never by deleting the others.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import turnlab
from turnlab.analysis.agreement import Agreement
from turnlab.analysis.audit import units
from turnlab.analysis.comparable import NO_CODE
from turnlab.analysis.groups import NO_VALUE, Column, row_starts
from turnlab.analysis.methods import Findings
from turnlab.codebook import Code, Codebook
from turnlab.dialogue import Dialogue, Segment, SourceRow, Turn, named_role
from turnlab.errors import UserError
from turnlab.formats import dialogue_file
from turnlab.formats.audit_places import new_places
from turnlab.formats.codebooks.files import write_codebook
from turnlab.formats.rows import fold
from turnlab.formats.tables.header import key
from turnlab.formats.tables.sheet import EXCERPT
from turnlab.labels import NOT_COUNTED, codes_of

DATA, _CODEBOOK, _CODERS = "data.jsonl", "codebook.yaml", "coders.jsonl"
_OF_PEOPLE = re.compile(r"speaker|dialogue|coder|person|user|.*name")
"""The keys of the columns whose values are names, whatever they look like."""
_FOR_A_SHELL = re.compile(r"^\W+|[^\w .,:;/()+#@=?-]")
_TABLES = ("shares", "differences", "slopes", "co_occurrences", "sequences")


def write(
    findings: Findings,
    dialogues: Sequence[Dialogue],
    codebook: Codebook,
    folder: Path,
    switches: Sequence[str],
) -> dict[str, Any]:
    """Write the folder, and return the arguments with which `turnlab.count` counts it.

    `switches` names the arguments of the study's own count that were true.
    """
    counts, columns = findings.counts, _Columns(findings, dialogues)
    dialogue_file.write(_wordless(dialogues, columns), folder / DATA, codebook)
    arguments: dict[str, Any] = {
        "by": [_typable(column.name) for column in counts.tally.grouping.columns],
        "unit": [_typable(column.name) for column in counts.tally.study_units.grouping.columns],
        "outcome": counts.outcome and _typable(counts.outcome),
    }
    files = [
        f"`{DATA}`: one dialogue on each line, with its codes, its drafts and the audit's records."
    ]
    if findings.agreement and codebook.is_simple and findings.agreement.codebook.is_simple:
        codebook |= findings.agreement.codebook  # Its roles say on which rows a code is compared.
    if not codebook.is_simple or any(code.parent or code.roles for code in codebook.codes):
        write_codebook(_bare(codebook, dialogues, findings.agreement), folder / _CODEBOOK)
        arguments["codebook"] = folder / _CODEBOOK
        files.append(f"`{_CODEBOOK}`: the scheme, without its definitions and examples.")
    elif [dimension.takes for dimension in counts.dimensions] == ["one"]:
        arguments["takes"] = "one"  # Or else a comma in an act's name might part two.
    if findings.agreement:
        dialogue_file.write(_ratings(findings.agreement), folder / _CODERS, codebook)
        arguments["coders"] = [folder / _CODERS]
        files.append(f"`{_CODERS}`: each coder's codes for the segments that were coded blind.")
    files.append("`expected.json`: the figures that the command prints if you add `--json`.")

    command = ["turnlab count", DATA]
    for option, given in arguments.items():
        for value in filter(None, given if isinstance(given, list) else [given]):
            text = value.name if isinstance(value, Path) else value
            command += f"--{option}", text if re.fullmatch(r"[\w.]+", text) else f'"{text}"'
    command += [*(f"--{name}" for name in switches), "-o results.docx"]
    readme = [
        "# Replication",
        f"With turnlab {turnlab.__version__} installed, this command makes the study's tables and "
        "figures. Run it in this folder.",
        f"    {' '.join(command)}",
        "\n".join(f"- {file}" for file in files),
        "The files have no words and no times: each segment's text is `x`. Numbers replace the "
        "names of dialogues, speakers, coders and units. Roles and codes keep their names, and "
        f"these columns keep their values: {', '.join(columns.kept) or 'none'}.",
        "## Methods",
        *findings.methods(),
        "## References",
        *findings.references(),
    ]
    (folder / "README.md").write_text("\n\n".join(readme) + "\n", "utf-8")
    return arguments | dict.fromkeys(switches, True)


def confirm(findings: Findings, again: Findings, folder: Path) -> None:
    """Refuse a folder that doesn't give the study's figures, or else store those in it."""
    ours, theirs = (sorted(_figures(side)) for side in (findings, again))
    if len(ours) != len(theirs) or not all(
        math.isclose(one, other, abs_tol=1e-6) for one, other in zip(ours, theirs, strict=True)
    ):
        raise UserError(
            "no replication folder was written, as the codes without their words and names don't "
            "give the same tables."
        )
    (folder / "expected.json").write_text(json.dumps(again.counts.as_json()), "utf-8")


def _figures(findings: Findings) -> Iterator[float]:
    rows: list[object] = [row for name in _TABLES for row in getattr(findings.counts, name)]
    if found := findings.agreement:
        parts = found.by_role, found.by_dimension, found.by_act
        rows += [found, *(row for part in parts for row in part.values())]
    cells = (cell for row in rows for cell in vars(row).values())
    return (cell for cell in cells if isinstance(cell, float) and not math.isnan(cell))


def _typable(name: str) -> str:
    """Return a column's name without the characters that some shell reads even within quotes."""
    return _FOR_A_SHELL.sub(" ", name).strip() or "column"


class _Columns:
    """The columns that the count used. Those that name people get numbers for their values."""

    def __init__(self, findings: Findings, dialogues: Sequence[Dialogue]) -> None:
        tally, outcome = findings.counts.tally, findings.counts.outcome
        groups, study_units = tally.grouping, tally.study_units.grouping
        used = [*study_units.columns, *groups.columns, *([Column(outcome)] if outcome else [])]
        self._columns = {key(column.name): column for column in used}
        speakers = {turn.speaker for dialogue in dialogues for turn in dialogue.turns}
        names = {fold(name) for name in speakers if not named_role(name)}
        names |= {fold(dialogue.id) for dialogue in dialogues}
        # A unit is numbered in the order of the data, as that of the alphabet would be a clue.
        self._numbers = {key(column.name): dict[str, str]() for column in study_units.columns}
        for place, column in enumerate(groups.columns):
            ending, name = " × " * (place < len(groups.columns) - 1), key(column.name)
            found = {parts[place] for parts in groups.values.values() if parts} - {NO_VALUE}
            values = sorted(found, key=lambda value: value + ending)
            is_named = name in self._numbers or _OF_PEOPLE.fullmatch(name) or named_role(name)
            # The dose 100 is not the dialogue 100, nor the site A a speaker A.
            telling = (fold(value) for value in values if len(value) > 1 and not value.isdigit())
            if is_named or not names.isdisjoint(telling):
                # Groups keep their order, which decides the signs of their differences.
                self._numbers[name] = {
                    value: value if all(map(named_role, values)) else _numbered(n, len(values))
                    for n, value in enumerate(values)
                }
        self.kept = [c.name for name, c in self._columns.items() if name not in self._numbers]

    def cells(self, dialogue: Dialogue, turn: Turn, offset: int) -> dict[str, str]:
        """Return the cells of the turn's row at this character."""
        cells = {}
        for name, column in self._columns.items():
            value = column.of(dialogue, turn, offset)
            if value and value != NO_VALUE and (numbers := self._numbers.get(name)) is not None:
                value = numbers.setdefault(value, str(len(numbers) + 1))
            cells[_typable(column.name)] = value
        return cells


def _numbered(index: int, count: int) -> str:
    """Return a number from 1, padded so that such names sort as their numbers do."""
    return str(index + 1).zfill(len(str(count)))


def _wordless(dialogues: Sequence[Dialogue], columns: _Columns) -> Iterator[Dialogue]:
    def is_audited(dialogue: Dialogue) -> bool:
        return any(
            turn.text.strip() for unit in units(dialogue) if unit.record for turn in unit.turns
        )

    audited = list(accumulate(map(is_audited, dialogues)))
    for number, dialogue in enumerate(dialogues):
        speakers, found = dict[str, str](), units(dialogue)
        for turn in dialogue.turns:
            speakers.setdefault(turn.speaker, f"S{len(speakers) + 1}")
        parts = [
            [_turn(dialogue, turn, speakers[turn.speaker], columns) for turn in unit.turns]
            for unit in found
        ]
        # A record holds its text's lengths and checksum, so it gets those of the new text.
        recorded = [turns for unit, turns in zip(found, parts, strict=True) if unit.record]
        places = new_places(recorded, "replication", audited[number], audited[-1])
        turns = []
        for unit, own in zip(found, parts, strict=True):
            if record := unit.record:
                known = {name: getattr(record, name) for name in type(record).model_fields}
                record = record.model_validate(known | {"place": next(places)})
            turns += [turn.replace(audit_record=record) for turn in own]
        fields: dict[str, Any] = {EXCERPT: "yes"} if dialogue.own_values(EXCERPT) else {}
        yield Dialogue(id=_numbered(number, len(dialogues)), turns=turns, **fields)


def _turn(dialogue: Dialogue, turn: Turn, speaker: str, columns: _Columns) -> Turn:
    """Return a turn with the same rows and segments, in which each stretch of words is `x`."""
    spans: list[Segment | SourceRow] = [*(turn.segments or []), *(turn.source_rows or [])]
    edges = sorted({0, len(turn.text), *(edge for s in spans for edge in (s.start, s.end))})
    pieces = ["x" if turn.text[start:end].strip() else " " for start, end in pairwise(edges)]
    moved = {edge: position for position, edge in enumerate(edges)}
    ends = [row.end for row in turn.source_rows or []] or [len(turn.text)]
    rows = [
        SourceRow(start=moved[start], end=moved[end], columns=columns.cells(dialogue, turn, start))
        for start, end in zip(row_starts(turn), ends, strict=True)
    ]
    segments = turn.segments and [
        Segment(
            start=moved[segment.start],
            end=moved[segment.end],
            act=segment.act,
            # A precise confidence could be matched with the text that a public model gives it.
            confidence=segment.confidence and round(segment.confidence, 1),
            checked_codes=segment.checked_codes,
            checked=segment.checked,
            draft_shown=segment.draft_shown,
        )
        for segment in turn.segments
    ]
    return Turn(
        speaker=speaker,
        role=turn.evident_role,
        text="".join(pieces),
        segments=segments,
        source_rows=rows,
        draft=turn.is_draft("segments"),
    )


def _ratings(agreement: Agreement) -> Iterator[Dialogue]:
    """Yield a turn for each row that was compared, in the order in which they were clustered."""
    count = len(agreement.coders)
    names = {coder: f"C{_numbered(n, count)}" for n, coder in enumerate(agreement.coders)}
    dialogues = sorted(agreement.coded, key=lambda dialogue: dialogue.fields.id)
    for number, dialogue in enumerate(dialogues):
        turns = []
        for rating in filter(None, map(agreement.compared.get, dialogue.ratings)):
            coders = {names[coder]: act for coder, act in rating.acts.items()}
            rows = [SourceRow(start=0, end=1, coders=coders)]
            turns.append(Turn(speaker="S", role=rating.role, text="x", source_rows=rows))
        if turns:
            yield Dialogue(id=_numbered(number, len(dialogues)), turns=turns)


def _bare(
    codebook: Codebook, dialogues: Iterable[Dialogue], agreement: Agreement | None
) -> Codebook:
    """Return only the rules of a codebook, since its definitions and examples may quote people.

    They allow all that was coded, or else reading the folder would refuse it.
    """
    turns = (turn for dialogue in dialogues for turn in dialogue.turns)
    uses = {(turn.evident_role, s.act) for turn in turns for s in turn.segments or [] if s.act}
    ratings = agreement.compared.values() if agreement else ()
    uses |= {(rating.role, label) for rating in ratings for label in rating.acts.values()}
    users = defaultdict[tuple[str, str], set[str]](set)
    for role, label in uses:
        for dimension, codes in codes_of(label).items() if role else ():
            for name in codes:
                users[dimension, name].add(str(role))
    rules = []
    for code in codebook.including(sorted({label for _, label in uses})).codes:
        used_by = users[code.dimension, code.code]
        roles = sorted({*code.roles, *used_by}) if code.roles or code.code == NO_CODE else []
        kept = code.model_dump(include={"code", "dimension", "takes", "parent"})
        rules += [Code(**kept, roles=tuple(roles))] * (code.code != NOT_COUNTED)
    return Codebook(rules)
