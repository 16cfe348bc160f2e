"""Finds a sheet's rows in a study's turns by their text, however either side has cut it."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, zip_longest

from turnlab.formats.work.records import WorkTurn, cut_at


def first_difference(rows: Sequence[str], turns: Sequence[WorkTurn]) -> str | None:
    """Return the text of the first turn that the rows don't have. Spacing is ignored."""
    texts = [stored.turn.text for stored in turns]
    if (theirs := _bare(*rows)) == (own := _bare(*texts)):
        return None
    alike = next(n for n, (a, b) in enumerate(zip_longest(theirs, own)) if a != b)
    place = bisect_right(_ends(texts), alike)
    return texts[min(place, len(texts) - 1)] if texts else ""


def parts_by_row(rows: Sequence[str], turns: Sequence[WorkTurn]) -> list[dict[int, str]]:
    """Cut each turn where these rows of the same text end. The keys are the rows' indices."""
    ends, start, found = _ends(rows), 0, []
    for stored in turns:
        text = stored.turn.text
        offsets = [offset for offset, sign in enumerate(text) if not sign.isspace()]
        first, last = bisect_right(ends, start), bisect_right(ends, start + len(offsets) - 1)
        own = range(first, last + 1) if offsets else range(0)
        parts = cut_at(text, (offsets[ends[row] - start] for row in own[:-1]))
        found.append(dict(zip(own, parts, strict=False)))
        start += len(offsets)
    return found


def _bare(*texts: str) -> str:
    return "".join(word for text in texts for word in text.split())


def _ends(texts: Sequence[str]) -> list[int]:
    return list(accumulate(len(_bare(text)) for text in texts))
