"""The dialogues that the error browser shows: the worst ones, as many as fit."""

import json
from typing import Any

from turnlab_dashboards.report.inspection import Inspection, errors, given, wanted


def worst_dialogues(inspection: Inspection, most_bytes: int) -> list[dict[str, Any]]:
    """Lay out the dialogues with the highest error rates, as many as fit in `most_bytes`."""
    tallies = [_tally(inspection, number) for number in range(len(inspection.references))]
    ranks = dict.fromkeys(range(len(tallies)), len(tallies))
    for system in range(len(inspection.answers)):  # Each system's worst get their turn.
        order = sorted(ranks, key=lambda n: -tallies[n][1][system] / max(tallies[n][0], 1))
        ranks = {number: min(ranks[number], rank) for rank, number in enumerate(order)}
    chosen: list[dict[str, Any]] = []
    spent = 0
    for number in sorted(ranks, key=ranks.__getitem__):
        size, wrong = tallies[number]
        entry = _laid_out(inspection, number) | {"size": size, "errors": wrong}
        if (spent := spent + len(json.dumps(entry, separators=(",", ":")))) > most_bytes and chosen:
            break
        chosen.append(entry)
    return chosen


def _tally(inspection: Inspection, number: int) -> tuple[int, list[int]]:
    """Count a dialogue's reference items, and each system's errors in it."""
    task, reference = inspection.board.task, inspection.references[number]
    expected = {p: wanted(task, reference, p) for p in task.targets(reference)}
    return sum(map(len, expected.values())), [
        sum(errors(items, given(task, answers[number], p), task) for p, items in expected.items())
        for answers in inspection.answers.values()
    ]


def _laid_out(inspection: Inspection, number: int) -> dict[str, Any]:
    task, reference = inspection.board.task, inspection.references[number]
    found, targets = (
        [dialogues[number] for dialogues in inspection.answers.values()],
        {*task.targets(reference)},
    )
    turns = []
    for position, turn in enumerate(reference.turns):
        entry: dict[str, Any] = {"who": turn.role or turn.speaker, "text": turn.text}
        if (heard := found[0].turns[position].text) != turn.text:
            entry["heard"] = heard
        if position in targets:
            entry["wanted"] = expected = wanted(task, reference, position)
            answers = (given(task, dialogue, position) for dialogue in found)
            # A 0 stands for an answer that equals the reference, which keeps the page small.
            entry["given"] = [0 if answer == expected else answer for answer in answers]
        turns.append(entry)
    return {"id": reference.id, "turns": turns}
