"""The score on the audit by the number of labels, and whether more of them still help."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from turnlab.dialogue import Dialogue
from turnlab.inference.fair_tests import Audit
from turnlab.inference.loaded_model import Model
from turnlab.inference.views import checked_segments, without_answers
from turnlab.labels import codes_of, is_composite
from turnlab.metrics.acts import scored_segments
from turnlab.tasks import Task
from turnlab.text.fingerprints import fingerprint

Curve = dict[str, Any]
"""The audit's `signature` and `rows`, and `points` in the order of their `labels`."""
_FIRST_SIZE = 25
_LEAST_GAIN = 1
"""More labels still help while doubling them gains this many points."""
_LEAST_ROWS, _LEAST_LABELS = 100, 200


def extended(
    curve: Curve | None,
    audited: Sequence[Dialogue],
    learnable: Callable[[int | None], list[Dialogue]],
    fit: Callable[[Sequence[Dialogue]], Model],
) -> Curve | None:
    """Return the curve with one more point, or None if it lacks none.

    Points are refitted on the labels in the order of their making, so the audit may come late.
    """
    if not (audit := Audit.of(audited)).references:
        return None
    answers = [[Task.ACTS.reference(d, n) for n in Task.ACTS.targets(d)] for d in audit.references]
    signature, total = fingerprint(answers), checked_segments(learnable(None))
    sizes = [total, *(size for n in range(30) if (size := _FIRST_SIZE * 2**n) < 0.9 * total)]
    points = curve["points"] if curve and curve["signature"] == signature else []
    points = [point for point in points if point["size"] in sizes]
    lacking = [size for size in sizes if size not in {point["size"] for point in points}]
    if not (lacking and total):
        return None
    train = learnable(lacking[0])
    point = {"size": lacking[0], "labels": checked_segments(train), **_scores(fit(train), audit)}
    points = sorted([*points, point], key=lambda point: point["size"])
    return {"signature": signature, "rows": audit.rows, "points": points}


def verdict(curve: Curve) -> str:
    """Say in words what the last doubling of the labels gained."""
    last = curve["points"][-1]
    halves = [point for point in curve["points"] if point["labels"] <= 0.55 * last["labels"]]
    if not halves:
        return "It is too early to say whether more labels will help."
    gain = last["right"] - halves[-1]["right"]
    said = f"From {halves[-1]['labels']:,} to {last['labels']:,} labels: {gain:+.1f} points."
    if gain >= _LEAST_GAIN:
        return f"More labels still help. {said}"
    if curve["rows"] < _LEAST_ROWS or last["labels"] < _LEAST_LABELS:
        return (
            f"{said} There are too few audit rows or labels to say whether more labels will help."
        )
    return f"More labels have stopped helping, as far as this audit can tell. {said}"


def _scores(model: Model, audit: Audit) -> dict[str, Any]:
    """Return each code's F1, and one score for all of them.

    With one act, that is the percentage of segments that are cut and labelled correctly. With any
    other scheme it is the F1 over all codes, since few segments would have all of many right.
    """
    true, drafted, right = Counter[str](), Counter[str](), Counter[str]()
    drafts = model.predict(map(without_answers, audit.references))
    for dialogue, draft in zip(audit.references, drafts, strict=True):
        for position in Task.ACTS.targets(dialogue):
            turns = dialogue.turns[position], draft.turns[position]
            coded = {name for s in turns[0].segments or [] for name in codes_of(s.act)}
            expected, found = (
                {
                    (span, code)  # Codes are numbers here, which no two dimensions share.
                    for span, label in scored_segments(turn)
                    for name, codes in codes_of(label).items()
                    for code in (codes if name in coded else ())
                }
                for turn in turns
            )
            for counts, segments in ((true, expected), (drafted, found), (right, expected & found)):
                counts.update(code for _, code in segments)
    by_act = {
        act: {"segments": n, "f1": 200 * right[act] / (n + drafted[act])} for act, n in true.items()
    }
    has_codes = any(is_composite(label) for d in audit.references for label in d.acts())
    whole = (true.total() + drafted.total()) / 2 if has_codes else true.total()
    return {"right": 100 * right.total() / whole if whole else 100, "by_act": by_act}
