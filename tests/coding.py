"""A simulated study: true labels, a biased model's drafts of them, and a coder with a sheet."""

import csv
import random
from pathlib import Path

from turnlab.dialogue import Dialogue, Segment, Turn

ACTS = {"doctor": ["ask", "tell", "praise"], "patient": ["change", "neutral"]}


def _turn(role, words, acts, draft=False):
    texts = [f"{words} part {n}." for n in range(len(acts))]
    starts = [sum(len(text) + 1 for text in texts[:n]) for n in range(len(acts))]
    segments = [
        Segment(start=start, end=start + len(text), act=act, confidence=0.6 if draft else None)
        for start, text, act in zip(starts, texts, acts, strict=True)
    ]
    return Turn(speaker=role, role=role, text=" ".join(texts), segments=segments, draft=draft)


def study(dialogues=20, turns=20, seed=0):
    """The truth, where change talk is 50% in `good` and 20% in `poor`, and biased drafts."""
    chance, truth, drafts = random.Random(seed), [], []
    for number in range(dialogues):
        group, sides = ("good", "poor")[number % 2], ([], [])
        for position in range(turns):
            role = ("doctor", "patient")[position % 2]
            weights = [5, 4, 1] if role == "doctor" else [5, 5] if group == "good" else [2, 8]
            acts = chance.choices(ACTS[role], weights, k=chance.choice([1, 1, 2]))
            rate = 0.1 if group == "good" else 0.35
            said = [ACTS[role][0] if chance.random() < rate else act for act in acts]
            sides[0].append(_turn(role, f"Call {number} turn {position}", acts))
            sides[1].append(_turn(role, f"Call {number} turn {position}", said, draft=True))
        for side, made in zip((truth, drafts), sides, strict=True):
            side.append(Dialogue(id=f"call-{number}", turns=made, quality=group))
    return truth, drafts


def check(drafts, truth, which=lambda turn: turn.is_audited):
    def checked(draft, true):
        segments = [segment.replace(confidence=0.6) for segment in true.segments]
        return draft.replace(segments=segments, draft=False) if which(draft) else draft

    return [
        draft.replace(turns=list(map(checked, draft.turns, true.turns)))
        for draft, true in zip(drafts, truth, strict=False)
    ]


def audited(dialogues):
    return {
        (dialogue.id, turn.text): turn.audit_record
        for dialogue in dialogues
        for turn in dialogue.turns
        if turn.is_audited
    }


def read_rows(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def write_rows(name, rows):
    with Path(name).open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return name
