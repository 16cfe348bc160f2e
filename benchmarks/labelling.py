"""`turnlab label` with a simulated coder who knows the true labels.

python benchmarks/labelling.py keys|queue|team [--annomi FOLDER]

The coder works on a real work file, with the real learner, which retrains after each call or
each 100 labels. `keys` counts the keys that the page would take; a chord is one. `team` compares
the CPU time of a save by one of five coders among 100,000 segments with that by a single coder
among 1,000.
"""

import argparse
import logging
import random
import re
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, cycle, pairwise
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import torch

import turnlab
from few_labels import annomi_sessions
from measuring import report
from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue, Turn
from turnlab.inference.views import without_answers
from turnlab.labelling import audits, finding, scheme
from turnlab.labelling.learner import Learner
from turnlab.labelling.opening import take_in
from turnlab.labelling.work import Edit, Json, Work
from turnlab.system.progress import reporting_to

DRAWS = 3
REQUESTS = 200
DOUBTFUL = 0.6
"""As in the page's editing.js."""


@contextmanager
def new_work(truth: Sequence[Dialogue], given: bool = False) -> Iterator[Work]:
    """Raw calls, and a scheme with the commonest acts first, each limited to its roles."""
    with TemporaryDirectory() as folder, Work.open(Path(folder, "w.turnlab"), "c", True) as work:
        take_in(work, (without_answers(dialogue, given) for dialogue in truth), Codebook())
        pairs = {(s.act, t.evident_role) for d in truth for t in d.turns for s in t.segments or []}
        for name, _ in Counter(act for dialogue in truth for act in dialogue.acts()).most_common():
            roles = [role for act, role in pairs if act == name and role]
            scheme.put_act(work, scheme.ActEdit(name=name, roles=roles))
        yield work


def true_segments(turn: Turn, acts: Sequence[Json]) -> list[Json]:
    numbers, segments = {act["name"]: act["id"] for act in acts}, turn.segments or []
    edges = [0, *(segment.start for segment in segments[1:]), len(turn.text)]
    return [
        {"text": turn.text[start:end], "act": numbers[segment.act], "checked": True}
        for segment, (start, end) in zip(segments, pairwise(edges), strict=False)
    ]


def save(work: Work, shown: Json, segments: list[Json]) -> None:
    work.save(
        [
            Edit.model_validate(
                {"turn": shown["id"], "version": shown["version"], "segments": segments}
            )
        ]
    )


def keys_to_cut(text: str, offset: int) -> int:
    """The fewest of the arrows, with or without Shift, and then C."""
    gaps = sorted({offset, *(space.end() for space in re.finditer(r"(?<=\S)\s+(?=\S)", text))})
    marks = [g for g in gaps if unicodedata.category(text[:g].rstrip()[-1]).startswith("P")]
    if marks[:1] == [offset]:
        return 1  # C alone cuts at the first punctuation.
    starts = {-1: 0, len(gaps): 0}
    starts |= {gaps.index(gap): min(n + 1, len(marks) - n) for n, gap in enumerate(marks)}
    return 1 + min(keys + abs(gaps.index(offset) - start) for start, keys in starts.items())


def keys_to_label(segment: Json, act: int, role: str | None, acts: Sequence[Json]) -> int:
    """The act's fixed key. Or else Space, letters, arrows and Enter."""
    if any(a["id"] == act and a["fixed_key"] for a in acts):
        return 1
    likely = [segment.get("act"), *(number for number, _ in segment.get("next_acts", []))]
    allowed = [a for a in acts if not (role and a["roles"]) or role in a["roles"]]
    ranked = sorted(allowed, key=lambda a: likely.index(a["id"]) if a["id"] in likely else 99)
    name = next(a["name"].lower() for a in acts if a["id"] == act)
    return 2 + min(
        typed + [a["id"] for a in ranked if a["name"].lower().startswith(name[:typed])].index(act)
        for typed in range(len(name) + 1)
    )


def keys_for_call(call: Json, truth: Dialogue, acts: Sequence[Json]) -> Counter[str]:
    """The coder reads ahead, and accepts as far as the drafts are right, with the fewest keys."""
    keys, left = Counter[str](), list[tuple[Json, Json, int | None]]()
    for shown, true in zip(call["turns"], truth.turns, strict=True):
        segments = [dict(segment) for segment in shown["segments"]]
        for n, wanted in enumerate(true_segments(true, acts)):
            is_right = segments[n]["text"] == wanted["text"] and "was_cut" not in segments[n]
            while len(segments[n]["text"]) < len(wanted["text"]):
                one, other = segments[n : n + 2]
                kept = max(one, other, key=lambda segment: len(segment["text"]))
                segments[n : n + 2] = [kept | {"text": one["text"] + other["text"]}]
                keys["merging"] += 1
            if len(text := segments[n]["text"]) > (end := len(wanted["text"])):
                keys["cutting"] += keys_to_cut(text, end)
                segments.insert(n + 1, segments[n] | {"text": text[end:], "was_cut": True})
            is_right &= segments[n].get("act") == wanted["act"]
            cost = (
                None if is_right else keys_to_label(segments[n], wanted["act"], shown["role"], acts)
            )
            left.append((shown, segments[n], cost))
    # fewest[n] is for the segments from n on, by Enter, Shift+Enter, A or Ctrl+Enter.
    fewest = [0] * (len(left) + 1)
    for n in reversed(range(len(left))):
        later = range(n + 1, len(left))
        turn_end = next((m for m in later if left[m][0] is not left[n][0]), len(left))
        doubt = next((m for m in later if left[m][1].get("confidence", 0) < DOUBTFUL), len(left))
        stops = [s for s in (turn_end, doubt, len(left)) if all(c is None for *_, c in left[n:s])]
        fewest[n] = min([(left[n][2] or 1) + fewest[n + 1], *(1 + fewest[stop] for stop in stops)])
    return keys + Counter({"labelling and accepting": fewest[0]})


def keys(corpus: str, calls: int) -> None:
    pool = [dialogue for dialogue in turnlab.read(corpus) if dialogue.split == "train"]
    totals = {True: Counter[str](), False: Counter[str]()}
    for draw in range(DRAWS):
        truth = random.Random(draw).sample(pool, calls)
        with new_work(truth) as work:
            acts, learner = scheme.acts(work), Learner(work, None)
            blank = [work.call(number) for number in work.dialogue_numbers()]
            for number, true in enumerate(truth, start=1):
                if number == 2:
                    learner.fetch_encoder(learner.texts_for_encoder())
                if number > 1:
                    learner.retrain()
                    learner.draft([number])
                totals[True] += keys_for_call(call := work.call(number), true, acts)
                totals[False] += keys_for_call(blank[number - 1], true, acts)
                for shown, turn in zip(call["turns"], true.turns, strict=True):
                    if turn.segments:
                        save(work, shown, true_segments(turn, acts))
    ratio = totals[True].total() / totals[False].total()
    sides = (f"{total.total() / DRAWS:.0f} {dict(total)}" for total in totals.values())
    figure = f"{ratio:.2f} of the keys: {' against '.join(sides)}, by kind over {DRAWS} draws"
    report(f"{calls} dialogues of {corpus}", figure, "0.5", ratio <= 0.5)


def check_segment(work: Work, place: finding.Place, truth: Sequence[Dialogue]) -> int:
    """Mend the true segments that the offered one touches. Returns how many those are."""
    turns = work.call(place.call)["turns"]
    shown = turns[position := place.turn - turns[0]["id"]]
    edges = list(accumulate((len(segment["text"]) for segment in shown["segments"]), initial=0))
    start, end, reached = edges[place.segment], edges[place.segment + 1], 0
    segments = true_segments(truth[place.call - 1].turns[position], scheme.acts(work))
    for segment in segments:
        if not (reached < end and start < reached + len(segment["text"])):
            segment |= {"act": shown["segments"][0].get("act"), "checked": False}
        reached += len(segment["text"])
    save(work, shown, segments)
    return sum(segment["checked"] for segment in segments)


def queue(title: str, pool: list[Dialogue], test: list[Dialogue], given: bool, calls: int) -> None:
    """Both orders start from the same 50 labels of a first call or two."""
    orders: tuple[finding.Order, ...] = ("doubtful", "random")
    for order in orders:
        scores: dict[int, list[dict[str, float]]] = {200: [], 500: [], 1000: []}
        for draw in range(DRAWS):
            truth = random.Random(draw).sample(pool, calls)
            with new_work(truth, given) as work:
                learner, labels = Learner(work, None), 0
                pairs = (
                    pair
                    for number, true in enumerate(truth, start=1)
                    for pair in zip(work.call(number)["turns"], true.turns, strict=True)
                )
                while labels < 50:
                    shown, turn = next(pairs)
                    save(work, shown, segments := true_segments(turn, scheme.acts(work)))
                    labels += len(segments)
                learner.retrain()
                for goal in range(100, 1001, 100):
                    learner.draft(work.dialogue_numbers())
                    while labels < goal:
                        for place in finding.queue(work, order):
                            labels += check_segment(work, place, truth) if labels < goal else 0
                    learner.retrain()
                    if goal in scores and learner.model:
                        names = {str(act["id"]): act["name"] for act in scheme.acts(work)}
                        drafts = learner.model.predict(without_answers(d, given) for d in test)
                        named = [_renamed(draft, names) for draft in drafts]
                        scores[goal].append(turnlab.score(test, named, given_segments=given))
        for name in ("der", "macro_f1"):
            means = (f"{fmean(s[name] for s in found):.1f} at {n}" for n, found in scores.items())
            print(f"{title}, {order}, {name}: {', '.join(means)}", flush=True)


def _renamed(dialogue: Dialogue, names: dict[str, str]) -> Dialogue:
    turns = [
        turn.replace(segments=[s.replace(act=names[str(s.act)]) for s in turn.segments or []])
        for turn in dialogue.turns
    ]
    return dialogue.replace(turns=turns)


def repeated_calls(segments: int) -> list[Dialogue]:
    """Return dihana's calls, repeated. Half are checked, and half are drafts."""
    calls, total = [], 0
    for number, call in enumerate(cycle(turnlab.read("dihana"))):
        turns = [turn.replace(draft=total > segments / 2) for turn in call.turns]
        calls.append(call.replace(id=str(number), split=None, turns=turns))
        if (total := total + len(list(call.acts()))) >= segments:
            break
    return calls


def team_work(path: Path, coders: int, segments: int) -> None:
    """Make a work with an audit, in which each coder has labelled one half and drafts the other."""
    with Work.open(path, "0", create=True) as work:
        take_in(work, repeated_calls(segments), Codebook())
        audits.draw(work, 200, None)
        with work.transaction():
            for other in (work.as_coder(str(number)) for number in range(1, coders)):
                other.join()
                for stored in (turn for n in work.dialogue_numbers() for turn in work.turns(n)):
                    put = other.put_labels if stored.is_touched else other.put_drafts
                    put(stored.id, stored.segments)


def team() -> None:
    """Each save opens and closes the file, as a request does. The two works take turns."""
    changes: dict[str, Callable[[Json], Json]] = {
        "a label": lambda segment: {"act": segment.get("act", 0) % 5 + 1, "checked": True},
        "a text for all coders": lambda segment: {"text": f"eh {segment['text']}"},
    }
    with TemporaryDirectory() as folder:
        paths = Path(folder, "one.turnlab"), Path(folder, "five.turnlab")
        team_work(paths[0], coders=1, segments=1000)
        team_work(paths[1], coders=5, segments=100_000)
        for what, change in changes.items():
            used, chance = [0.0, 0.0], random.Random(0)
            for _ in range(REQUESTS):
                for n, path in enumerate(paths):
                    with Work.open(path, "0") as work:
                        call = work.call(chance.choice(work.dialogue_numbers()))
                    first, *others = (shown := chance.choice(call["turns"]))["segments"]
                    started = time.process_time()
                    with Work.open(path, "0") as work:
                        save(work, shown, [first | change(first), *others])
                    used[n] += 1000 * (time.process_time() - started) / REQUESTS
            one, five = used
            figure = f"{five / one:.2f} times the CPU time: {five:.1f} ms against {one:.1f} ms"
            report(f"Saving {what}, five coders and 100,000 segments", figure, "2", five <= 2 * one)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["keys", "queue", "team"])
    parser.add_argument("--annomi", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    with reporting_to(lambda progress: None):
        if arguments.what == "keys":
            keys("dihana", 30)
            keys("maptask", 10)
        elif arguments.what == "team":
            team()
        else:
            if arguments.annomi:
                first, test, others = annomi_sessions(arguments.annomi)
                queue("AnnoMI", first + others, test, given=True, calls=40)
            maptask = turnlab.read("maptask")
            train, test = ([d for d in maptask if d.split == split] for split in ("train", "test"))
            queue("maptask", train, test, given=False, calls=15)
