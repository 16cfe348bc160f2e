"""Acts as people type them: their spellings, missing values, and the user's recoding."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import groupby

from turnlab.codebook import Code, Codebook
from turnlab.dialogue import Concept, Dialogue, Segment, SourceRow, Turn, is_missing
from turnlab.formats.rows import fold
from turnlab.labels import NONE, codes_of, is_composite, label_of

_DECIMAL = re.compile(r"(-?\d+)[.,](\d+)")
_OTHERS = "*"


def usual_spellings(typed: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Choose one spelling for acts that differ only in letter case, or as `2` and `2.0` do.

    A spelling in `known` wins, and then the first in `typed`.
    """
    typed = list(typed)
    # Beside 2.1, the code 2.0 is no number that a program has padded.
    has_levels = any(_DECIMAL.fullmatch(_whole(act)) for act in typed)
    plain = typed if has_levels else list(map(_whole, typed))
    usual = {act_key(act): act for act in reversed([*sorted(known), *plain])}
    return {act: act if act in known else usual[act_key(act)] for act in typed}


def _whole(act: str) -> str:
    match = _DECIMAL.fullmatch(act)
    return match[1] if match and not match[2].strip("0") else act


def act_key(act: str) -> str:
    """Return what the spellings of one act have in common."""
    return _whole(fold(act))


class Recoding:
    """Renames, merges and drops acts. Missing values, such as `nan`, are always dropped."""

    def __init__(self, new_names: Mapping[str, str]) -> None:
        self._exact = {old: new.strip() for old, new in new_names.items()}
        self._folded = {act_key(old): new for old, new in self._exact.items()}
        self._results: dict[str, str | None] = {}
        self._labels: dict[str, str | None] = {}
        self.taking_one: Collection[str] = ()
        """The dimensions that are known to need a code."""
        self.unmet = {act_key(old): old for old in new_names if old != _OTHERS}
        """The acts to recode that no segment has had so far."""

    def new_name(self, act: str) -> str | None:
        """Return the act's name after recoding, or None if it is dropped."""
        if act not in self._results:
            self.unmet.pop(act_key(act), None)
            self._results[act] = self._renamed(act)
        return self._results[act]

    def names(self, act: str) -> bool:
        """Tell whether this very act is to be renamed or dropped."""
        return act_key(act) in self._folded

    def new_label(self, label: str) -> str | None:
        """Return a label after recoding each of its codes, or None if nothing is left of it.

        A dimension that loses its only code is left uncoded, unless it may have none.
        """
        if not is_composite(label):
            return self.new_name(label)
        if not self._exact:
            return label
        if label not in self._labels:
            recoded = {}
            for dimension, codes in codes_of(label).items():
                kept = [new for code in codes if (new := self.new_code(code, dimension))]
                if dimension not in self.taking_one and NONE not in codes:
                    kept = [code for code in kept if code != NONE]
                if kept or not codes or dimension not in self.taking_one:
                    recoded[dimension] = kept
            self._labels[label] = label_of(recoded)
        return self._labels[label]

    def new_code(self, code: str, dimension: str) -> str | None:
        """Return a code's new name. `DIMENSION:CODE` renames it in one dimension alone."""
        return self.new_name(full if self.names(full := f"{dimension}:{code}") else code)

    def recoded(self, codebook: Codebook, in_use: Collection[str] = ()) -> Codebook:
        """Return the codebook under the new names, and with the spellings that are in use.

        No old definition describes an act into which several were merged, so that one has none.
        """
        spellings = usual_spellings(codebook, in_use)
        merged: dict[tuple[str, str], list[Code]] = {}
        for code in codebook.codes:
            full = f"{code.dimension}:{code.code}"
            if new := self._renamed(full if self.names(full) else spellings[code.code]):
                merged.setdefault((code.dimension, new), []).append(code)
        return Codebook(
            codes[0].model_copy(update={"code": new})
            if len(codes) == 1
            else Code(code=new, dimension=dimension, takes=codes[0].takes)
            for (dimension, new), codes in merged.items()
        )

    def _renamed(self, act: str) -> str | None:
        new = self._exact.get(act, self._folded.get(act_key(act), self._exact.get(_OTHERS, act)))
        return None if is_missing(act) else new or None

    def apply(self, dialogue: Dialogue) -> Dialogue:
        """Return a recoded copy. A turn ends where labelled segments and dropped ones meet."""
        if not self._exact and all(map(self.new_label, set(dialogue.acts()))):
            return dialogue
        return dialogue.replace(turns=[new for old in dialogue.turns for new in self._turns(old)])

    def _turns(self, turn: Turn) -> Iterator[Turn]:
        if turn.source_rows:
            turn = turn.replace(source_rows=list(map(self._with_coders, turn.source_rows)))
        if turn.audit_record and self._exact:
            record = turn.audit_record.relabelled(lambda act: self.new_label(act) or act)
            turn = turn.replace(audit_record=record)
        if not turn.segments or turn.segments[0].act is None:
            yield turn
            return
        segments = list(map(self._segment, turn.segments))
        yield from parted(
            turn, [list(run) for _, run in groupby(segments, lambda s: s.act is None)]
        )

    def _segment(self, segment: Segment) -> Segment:
        segment = segment.replace(act=self.new_label(segment.act or ""))
        if not self._exact:
            return segment
        if checked := segment.checked_codes:
            codes = segment.codes or {}
            segment = segment.replace(checked_codes={n: codes[n] for n in checked if n in codes})
        if segment.probabilities:
            renamed: dict[str, dict[str, float]] = {name: {} for name in segment.probabilities}
            for dimension, merged in renamed.items():
                for code, chance in segment.probabilities[dimension].items():
                    full = f"{dimension}:{code}"
                    if new := self._renamed(full if self.names(full) else code):
                        merged[new] = min(merged.get(new, 0) + chance, 1)
            segment = segment.replace(probabilities=renamed)
        return segment

    def _with_coders(self, row: SourceRow) -> SourceRow:
        acts = {coder: self.new_label(act) for coder, act in row.coders.items()}
        return row.replace(coders={coder: act for coder, act in acts.items() if act})


def parted(turn: Turn, runs: list[list[Segment]]) -> Iterator[Turn]:
    """Yield a turn for each run of segments. A run without acts gives an unlabelled turn."""
    for number, run in enumerate(runs):
        part = turn.replace(segments=run) if len(runs) == 1 else _part(turn, run, number == 0)
        yield part if run[0].act else _unlabelled(part)


def _part(turn: Turn, segments: list[Segment], is_first: bool) -> Turn:
    """Cut out these segments as a turn. What describes the whole turn stays with the first part."""
    start, end = segments[0].start, segments[-1].end

    def moved(span: Segment | SourceRow | Concept) -> dict[str, int]:
        first, last = max(span.start or 0, start), min(span.end or 0, end)
        return {"start": first - start, "end": last - start}

    rows = turn.source_rows or []
    first_row = bisect_right(rows, start, key=lambda row: row.end)
    rows = rows[first_row : bisect_left(rows, end, key=lambda row: row.start)]
    concepts = turn.concepts and [
        concept if concept.start is None else concept.replace(**moved(concept))
        for concept in turn.concepts
        if (is_first if concept.start is None else start <= concept.start < end)
    ]
    times = {"start_time": rows[0].start_time, "end_time": rows[-1].end_time} if rows else {}
    words = [(at - start, *spoken) for at, *spoken in turn.word_times or [] if start <= at < end]
    times |= dict(zip(("start_time", "end_time"), turn.times_of(start, end) or (), strict=False))
    return turn.replace(
        text=turn.text[start:end],
        word_times=words or None,
        segments=[segment.replace(**moved(segment)) for segment in segments],
        source_rows=[row.replace(**moved(row)) for row in rows] or None,
        concepts=concepts,
        **{name: time for name, time in times.items() if time is not None},
        **({} if is_first else dict.fromkeys(("template", "response", "asr"))),
    )


def _unlabelled(turn: Turn) -> Turn:
    """Remove a turn's segments. Their bounds stay as its rows, so that a table keeps them."""
    segments, rows = turn.segments or [], turn.source_rows or []
    if any(segment.note for segment in segments):  # Only a segment can hold its note.
        bare = [Segment(start=s.start, end=s.end, note=s.note) for s in segments]
        return with_checked_segments(turn, bare)
    if len(segments) > max(len(rows), 1) and len(rows) <= 1:
        shared = rows[0] if rows else SourceRow(start=0, end=0)
        rows = [shared.replace(start=segment.start, end=segment.end) for segment in segments]
    return with_checked_segments(turn.replace(source_rows=rows or None), None)


def with_checked_segments(turn: Turn, segments: list[Segment] | None) -> Turn:
    """Return the turn with segments that are no draft. Its other drafts stay marked."""
    others = [name for name in ("concepts", "response") if getattr(turn, name) is not None]
    drafted = [name for name in others if turn.is_draft(name)]
    return turn.replace(segments=segments, draft=bool(drafted), drafted=drafted or None)
