"""Precision, recall and F1 per act or concept, and their confusion matrix."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from turnlab.dialogue import Dialogue
from turnlab.tasks import Task
from turnlab_dashboards.report.inspection import Inspection, Item, given, wanted

_MOST_IN_THE_MATRIX = 20
_REST, _NOTHING, _MISCUT, _WRONG_VALUE = "(others)", "(none)", "(cut otherwise)", "(wrong value)"


def label_scores(inspection: Inspection, answers: list[Dialogue]) -> dict[str, Any]:
    """Compute each label's count, precision, recall and F1, and the confusion matrix.

    A segment is right if its act and span are, and a concept if its name and value are.
    """
    task = inspection.board.task
    expected, found, right = (Counter[str]() for _ in range(3))
    confused = Counter[tuple[str, str]]()
    for reference, answer in zip(inspection.references, answers, strict=True):
        for position in task.targets(reference):
            ref, hyp = wanted(task, reference, position), given(task, answer, position)
            expected.update(item[0] for item in ref)
            found.update(item[0] for item in hyp)
            right.update(item[0] for item in (Counter(ref) & Counter(hyp)).elements())
            confused.update((_acts if task is Task.ACTS else _concepts)(ref, hyp))
    names = sorted(expected | found, key=lambda name: (-expected[name], name))
    rows = [
        [
            *(name, expected[name]),
            *(_share(right[name], total) for total in (found[name], expected[name])),
            _share(2 * right[name], found[name] + expected[name]),
        ]
        for name in names
    ]
    return {"rows": rows, "matrix": _matrix(confused, names[:_MOST_IN_THE_MATRIX])}


def _acts(ref: list[Item], hyp: list[Item]) -> Iterator[tuple[str, str]]:
    by_span = {item[1:]: item[0] for item in hyp}
    return ((item[0], by_span.get(item[1:], _MISCUT)) for item in ref)


def _concepts(ref: list[Item], hyp: list[Item]) -> Iterator[tuple[str, str]]:
    """Pair reference and predicted names: equal concepts, then equal names, then in order."""
    equal = Counter(ref) & Counter(hyp)
    yield from ((name, name) for name, _ in equal.elements())
    lacking, spurious = (Counter(n for n, _ in (Counter(s) - equal).elements()) for s in (ref, hyp))
    named = lacking & spurious
    yield from ((name, _WRONG_VALUE) for name in named.elements())
    yield from zip_longest(
        (lacking - named).elements(), (spurious - named).elements(), fillvalue=_NOTHING
    )


def _matrix(confused: Counter[tuple[str, str]], names: list[str]) -> dict[str, Any]:
    order, cells = [*names, _REST, _WRONG_VALUE, _MISCUT, _NOTHING], Counter[tuple[str, str]]()
    for pair, count in confused.items():
        ref, hyp = (name if name in order else _REST for name in pair)
        cells[ref, hyp] += count
    rows, columns = (
        [name for name in order if name in names or any(pair[side] == name for pair in cells)]
        for side in (0, 1)
    )
    counts = [[cells[row, column] for column in columns] for row in rows]
    return {"rows": rows, "columns": columns, "counts": counts}


def _share(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 1) if whole else None
