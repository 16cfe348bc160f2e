"""Several coders' labels for one text. All are kept, and their majority is the act."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from turnlab.dialogue import Dialogue
from turnlab.formats.acts import Recoding
from turnlab.formats.rows import Row, build_turns, fold, joined_columns
from turnlab.formats.segment_rows import segment_rows
from turnlab.labels import codes_of, is_composite, label_of


def majority(acts: Iterable[str], recoding: Recoding | None = None) -> str | None:
    """Return the act that more coders chose than any other, or None in a tie.

    Acts that `recoding` merges count together, and those that it drops don't count. Labels with
    codes get a vote for each dimension, and a tie leaves only that dimension uncoded.
    """
    if any(map(is_composite, acts := list(acts))):
        return _majority_by_code(acts, recoding)
    by_vote = [(recoding.new_name(act) if recoding else act, act) for act in acts]
    ranked = Counter(vote for vote, _ in by_vote if vote).most_common(2)
    if not ranked or (len(ranked) == 2 and ranked[0][1] == ranked[1][1]):
        return None
    return next(act for vote, act in by_vote if vote == ranked[0][0])


def _majority_by_code(labels: list[str], recoding: Recoding | None) -> str | None:
    ballots: dict[str, list[frozenset[str]]] = {}
    typed: dict[tuple[str, str], str] = {}
    for dimension, codes in (pair for label in labels for pair in codes_of(label).items()):
        votes = {recoding.new_code(c, dimension) if recoding else c: c for c in codes}
        typed |= {(dimension, vote): code for vote, code in votes.items() if vote}
        ballots.setdefault(dimension, []).append(frozenset(filter(None, votes)))
    settled = {}
    for dimension, cast in ballots.items():
        if max(map(len, cast)) > 1:  # Each code is a question of its own.
            counts = Counter(code for ballot in cast for code in ballot)
            chosen = frozenset(code for code, count in counts.items() if 2 * count > len(cast))
            is_tie = any(2 * count == len(cast) for count in counts.values())
            is_tie |= not chosen and chosen not in cast
        else:
            (chosen, most), *others = Counter(cast).most_common(2)
            is_tie = bool(others) and others[0][1] == most
        if not is_tie:
            settled[dimension] = [typed[dimension, code] for code in chosen]
    return label_of(settled)


def coder_names(paths: list[Path]) -> list[str]:
    """Name the coders after their files' folders or else the files, whichever all differ."""
    stems = [path.stem for path in paths]
    folders = [path.resolve().parent.name for path in paths]
    kinds = (folders, stems) if len(paths) > 1 else (stems,)
    return next((names for names in kinds if len(set(names)) == len(paths)), list(map(str, paths)))


def first_difference(one: Dialogue, other: Dialogue) -> int | None:
    """Return the number of the first row whose words differ between two coders' copies, if any."""
    words = ([fold(row.text) for row in _rows(copy)] for copy in (one, other))
    pairs = enumerate(zip_longest(*words), start=1)
    return next((number for number, (first, second) in pairs if first != second), None)


def merge_copies(by_coder: Mapping[str, Dialogue], given_segments: bool) -> Dialogue:
    """Merge the coders' copies of a dialogue, which have the same rows."""
    merged, last_turns, turn = [], list[str | None](), 0
    for copies in zip(*map(_rows, by_coder.values()), strict=True):
        acts = {
            coder: row.act
            for coder, row in zip(by_coder, copies, strict=True)
            if row.act and not row.draft
        }
        # An unlabelled row ends a turn in that coder's copy alone.
        turns = [row.turn for row in copies]
        turn += all(now != last for now, last in zip_longest(turns, last_turns))
        last_turns = turns
        merged.append(
            replace(
                copies[0],
                act=majority(acts.values()),
                coders=acts,
                draft_shown=any(row.draft_shown for row in copies) or None,
                draft_shown_to=[
                    coder
                    for coder, row in zip(by_coder, copies, strict=True)
                    if coder in acts and row.draft_shown
                ],
                columns=joined_columns([row.columns for row in copies]),
                turn=str(turn),
                draft=False,
                confidence=None,
                next_acts=None,
                probabilities=None,
                spacing=None,
            )
        )
    return next(iter(by_coder.values())).replace(turns=build_turns(merged, given_segments))


def _rows(dialogue: Dialogue) -> list[Row]:
    return [row for rows in segment_rows(dialogue) for row in rows]
