"""Combines two edits that were made on the same turn without knowing of each other.

An edit carries the turn as its coder saw it, which allows a three-way merge. A turn's number is
never reused, since an open tab may still have it.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from turnlab.formats.work.records import WorkSegment, ends_of
from turnlab.labelling.rewording import Rewording

Side = Literal["mine", "theirs"]


class Clash(Exception):
    """Both edits have changed the same thing, each in its own way."""


def combined(
    earlier: Sequence[WorkSegment],
    mine: Sequence[WorkSegment],
    theirs: Sequence[WorkSegment],
    winner: Side | None,
) -> list[WorkSegment]:
    """Return the segments with what each side has changed since `earlier`.

    The text, a stretch's cuts, and a segment's act, dimensions, flag, speaker and note each count
    as one thing. Where both sides have changed one, `winner` decides, or else that is a `Clash`.
    """

    def side(old: object, my: object, their: object) -> Side:
        if their in (old, my):
            return "mine"
        if my == old:
            return "theirs"
        if winner is None:
            raise Clash
        return winner

    def pick(old: Any, my: Any, their: Any) -> Any:
        return my if side(old, my, their) == "mine" else their

    versions = (earlier, mine, theirs)
    texts = [[segment.text for segment in version] for version in versions]
    worded = texts[1] if side(*map("".join, texts)) == "mine" else texts[2]
    refitted = [
        Rewording(own, worded).segments(version) if "".join(own) != "".join(worded) else version
        for own, version in zip(texts, versions, strict=True)
    ]
    cuts = set.intersection(*(set(ends_of(version)) for version in refitted))
    segments = []
    for stretches in zip(*(_stretches(version, cuts) for version in refitted), strict=True):
        if any(len(stretch) > 1 for stretch in stretches):
            given = ([(s.text, *given_by_person(s)) for s in stretch] for stretch in stretches)
            segments += stretches[1] if side(*given) == "mine" else stretches[2]
            continue
        old, my, their = (stretch[0] for stretch in stretches)
        acts, codes, flags, speakers, notes = zip(
            *map(given_by_person, (old, my, their)), strict=True
        )
        by_dimension = {d: pick(*(each.get(d) for each in codes)) for d in my.codes | their.codes}
        segments.append(
            (my if side(*acts) == "mine" else their).replace(
                codes={d: found for d, found in by_dimension.items() if found is not None},
                flagged=pick(*flags),
                speaker=pick(*speakers),
                note=pick(*notes),
            )
        )
    return segments


def given_by_person(segment: WorkSegment) -> tuple[Any, ...]:
    """Return what a person has said about a segment, without any draft."""
    act = segment.act if segment.checked else None
    return act, segment.codes, segment.flagged, segment.speaker, segment.note


def _stretches(segments: Sequence[WorkSegment], cuts: set[int]) -> Iterator[list[WorkSegment]]:
    stretch = []
    for segment, end in zip(segments, ends_of(segments), strict=True):
        stretch.append(segment)
        if end in cuts:
            yield stretch
            stretch = []
