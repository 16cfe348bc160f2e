"""Writes the inputs of speed.py into the current folder, and trains its models.

Each size has a folder with the same file names. The sizes share no text, so a cache of one can't
help another, except in the TextGrids. `tiny` only warms a process up.
"""

import csv
import os
import random
import tarfile
import wave
from collections.abc import Iterator
from contextlib import chdir
from itertools import islice
from pathlib import Path

import docx
import numpy as np
import pandas
from faster_whisper import decode_audio

import speed_peers
import turnlab
from turnlab.assistant.generation import generated_calls
from turnlab.dialogue import Dialogue, Segment, Turn
from turnlab.speech.models import model_folder

DATA = Path(os.environ["TURNLAB_DATA"])
CLASSES = Path(__file__).resolve().parents[1] / "docs/classes.csv"
SCALES = {"tiny": 0.3, "small": 1, "large": 10}
TURNS_EACH = 30
RATE = 16_000


def excerpts() -> Iterator[Dialogue]:
    """Yield AMI's meetings in excerpts. Each turn has the act of its longest segment."""

    def whole(turn: Turn) -> Turn:
        act = max(turn.segments or [], key=lambda segment: segment.end - segment.start).act
        return turn.replace(segments=[Segment(start=0, end=len(turn.text), act=act)])

    for meeting in turnlab.read("ami"):
        turns = [whole(turn) for turn in meeting.turns if turn.segments]
        for first in range(0, len(turns) - TURNS_EACH, TURNS_EACH):
            yield Dialogue(id=f"{meeting.id}-{first}", turns=turns[first : first + TURNS_EACH])


def write_rows(dialogues: list[Dialogue], name: str, columns: int = 5) -> None:
    """Write a plain table with a row for each turn, and with its first so many columns."""
    rows = [["dialogue", "speaker", "text", "act", "site"]]
    for number, dialogue in enumerate(dialogues):
        for turn, act in zip(dialogue.turns, dialogue.acts(), strict=True):
            rows.append([dialogue.id, turn.speaker, turn.text, act, "NS"[number % 2]])
    with Path(name).open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(row[:columns] for row in rows)


def second_coder(dialogues: list[Dialogue], as_drafts: bool = False) -> list[Dialogue]:
    """Return the dialogues with a fifth of their acts drawn anew, as labels or as drafts."""
    chance, acts = random.Random(0), [act for dialogue in dialogues for act in dialogue.acts()]

    def recoded(turn: Turn) -> Turn:
        [segment] = turn.segments or []
        if chance.random() < 0.2:
            segment = segment.replace(act=chance.choice(acts))
        if as_drafts:
            segment = segment.replace(confidence=round(chance.uniform(0.4, 1), 3))
        return turn.replace(segments=[segment], draft=as_drafts)

    return [dialogue.replace(turns=list(map(recoded, dialogue.turns))) for dialogue in dialogues]


def write_study(truth: list[Dialogue]) -> None:
    """Write two coders' tables, drafts with a checked audit, and the words as transcripts."""
    write_rows(truth, "coder-1.csv")
    write_rows(second_coder(truth), "coder-2.csv")
    write_rows(truth, "uncoded.csv", columns=3)
    audited, plain = [], []
    for drafts, true in zip(turnlab.audit(second_coder(truth, True), 300), truth, strict=True):
        turns = []
        for draft, turn in zip(drafts.turns, true.turns, strict=True):
            is_audited = draft.is_audited
            turns.append(turn.replace(audit_record=draft.audit_record) if is_audited else draft)
            checked = (turn.segments or [])[0].act if is_audited else None
            plain.append((true.id, turn.text, (draft.segments or [])[0].act, checked))
        audited.append(drafts.replace(turns=turns))
    turnlab.write(audited, "audit.csv")
    pandas.DataFrame(plain, columns=["dialogue", "text", "draft", "act"]).to_csv("ppi.csv")
    spoken = [turn for dialogue in truth for turn in dialogue.turns]
    document = docx.Document()
    last = document.add_paragraph()  # Appending a paragraph takes longer with each one.
    for turn in spoken:
        last.insert_paragraph_before(f"{turn.speaker}: {turn.text}")
    document.save("meeting.docx")
    timed = [
        Turn(speaker=turn.speaker, text=turn.text, start_time=2 * n, end_time=2 * n + 2)
        for n, turn in enumerate(spoken)
    ]
    turnlab.write([Dialogue(id="meeting", turns=timed)], "meeting.vtt")


def write_size(scale: float, meetings: Iterator[Dialogue], sound: np.ndarray) -> None:
    """Write the files of one size."""
    write_study(list(islice(meetings, round(100 * scale))))
    write_rows(list(islice(meetings, round(10 * scale))), "labelled.csv", columns=4)
    write_rows(list(islice(meetings, round(5 * scale))), "new.csv", columns=3)
    series = pandas.read_csv(DATA / "cped/valid_split.csv", nrows=round(1100 * scale))
    series.to_csv("series.csv", index=False)
    series.to_excel("series.xlsx", index=False)
    Path("grids").mkdir()
    with tarfile.open(DATA / "primock57/transcripts.tar.xz") as archive:
        grids = sorted(name for name in archive.getnames() if name.endswith(".TextGrid"))
        for name in grids[: 2 * round(5 * scale)]:
            Path("grids", Path(name).name).write_bytes(archive.extractfile(name).read())  # type: ignore[union-attr]
    with wave.open("callers.wav", "wb") as writer:
        writer.setparams((1, 2, RATE, 0, "NONE", ""))
        writer.writeframes((sound * 32767).astype("<i2").tobytes())


def write_inputs() -> None:
    """Write the files of all sizes, and the labels from which the models learn."""
    meetings = excerpts()
    write_rows(list(islice(meetings, 20)), "training.csv", columns=4)
    clips = sorted(DATA.glob("audio/harper-valley/caller-clips/*.flac"))
    sound = np.concatenate([decode_audio(str(clip), RATE) for clip in clips])
    for size, scale in SCALES.items():
        own, sound = np.split(sound, [round(15 * scale * RATE)])
        Path(size).mkdir()
        with chdir(size):
            write_size(scale, meetings, own)


def train_models() -> None:
    """Train and export the models that are missing, and fill a store of each size with runs."""
    recipes: dict[str, dict[str, object]] = {
        "auto": {"data.corpus": "training.csv", "baselines": {}},
        "hmm": {"data.corpus": "training.csv"},
        "assistant": {"data.database": CLASSES},
    }
    for name, settings in recipes.items():
        if not Path(name).exists():
            turnlab.train(name, None, settings, register=name, store="store")
            turnlab.export(f"models:/{name}/1", name, store="store")
    if not Path("peer-models.joblib").exists():
        speed_peers.fit_models()
    Path("whisper.txt").write_text(str(model_folder("base")))
    domain = turnlab.load("assistant").domain
    assert domain is not None
    said = (
        turn.text
        for call in generated_calls(domain, "test", 600)
        for turn in call.turns
        if turn.is_users and turn.concepts
        if all(concept.name not in ("bye", "negate") for concept in turn.concepts)
    )
    for size, scale in SCALES.items():
        Path(size, "said.txt").write_text("\n".join(islice(said, round(50 * scale))), "utf-8")
        if not Path(size, "runs").exists():
            weights = [1 + n / 100 for n in range(max(2, round(4 * scale)))]
            grid = {"grid": {"model.weight": weights}, "choose": {}, "model.states": 1}
            turnlab.train("hmm", "training.csv", grid, store=Path(size, "runs"))


if __name__ == "__main__":
    if not Path("large/callers.wav").exists():
        write_inputs()
    train_models()
    Path("ready").touch()
