"""Errors in the order of a turn's acts, which needs no offsets and so suits recogniser output."""

from collections import Counter
from collections.abc import Mapping

from turnlab.dialogue import Dialogue
from turnlab.metrics.acts import reference
from turnlab.metrics.counts import Counts, edit_distance, percentages
from turnlab.tasks import Task

__all__ = ["COUNTS", "HEADLINE", "SCORES", "count", "reference", "scores"]

SCORES = HEADLINE = ("daer",)
COUNTS = ("daer", "segments")


def count(expected: Dialogue, found: Dialogue) -> Counts:
    """Count the edits of each turn's acts, and the reference's segments."""
    counts: Counts = Counter()
    for position in Task.ACTS.targets(expected):
        ref, hyp = (
            [str(act) for _, act in reference(side, position)] for side in (expected, found)
        )
        counts.update({"daer": edit_distance(ref, hyp), "segments": len(ref)})
    return counts


def scores(counts: Mapping[str, int]) -> dict[str, float]:
    """Turn summed counts into DAER."""
    return percentages(counts, SCORES, "segments")
