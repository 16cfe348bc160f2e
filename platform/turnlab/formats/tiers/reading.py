"""Tells which tiers hold speech, acts or something else, and makes turns of them."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from turnlab.dialogue import Turn
from turnlab.errors import UserError
from turnlab.formats.acts import usual_spellings
from turnlab.formats.reading import ReadOptions, Source, at
from turnlab.formats.rows import build_turns, fold
from turnlab.formats.tables.cells import to_row
from turnlab.formats.tables.header import UNCODED, Record
from turnlab.formats.tiers.dimensions import dimension_names, give_labels
from turnlab.formats.tiers.made_up_times import real_times
from turnlab.labels import ACT, SEPARATOR

SPEECH = "speech"
"""The type of a speaker's tier in a file that turnlab wrote."""
COLUMN = "column"
"""The type of the tiers that hold the user's other columns, whatever their names suggest."""
_KINDS = {
    "act": re.compile(r"((dialog(ue)?|speech) ?)?acts?|da|tags?|labels?"),
    "text": re.compile(r"text|tx|transcript(ion)?|utterances?"),
    **{name: re.compile(name) for name in ("checked", "confidence", "turn", "role", "spacing")},
    **{
        name: re.compile(name.replace("_", " "))
        for name in ("next_acts", "code_probabilities", "checked_dimensions")
    },
}
_NO_SPEECH = re.compile(
    r"\b(comments?|notes?|gestures?|gaze|noises?|events?|translation|codes?|coding|context|gloss"
    r"|phon(e|eme)?s?|syllables?|syll|vowels?|pitch|tones?|pos|topics?"
    r"|on off|remarks?|background|phone[tm]ics?|ipa|sampa|kan mau|formants?|tobi|prosody)\b"
)
_PHONE = re.compile(r"[^\s\u2e80-\ud7ff]{1,2}[\d:ːˑʰʲʷ\u0300-\u036f]{0,2}(_[BIES])?")
"""A symbol of IPA, SAMPA or ARPAbet. A character of Chinese, Japanese or Korean is a word."""
_LONGEST_USUAL_PHONE = 200
"""In milliseconds. Short words such as "no" take longer."""
_VOICE_ACTIVITY = {"silent", "sounding", "silence", "speech", "non-speech", "voiced", "unvoiced"}
"""The first two are the labels of Praat's To TextGrid (silences)."""
_PERSON = re.compile(r"\w+ (host|guest|\w{2,}(er|or|ist))( \w{1,2})?")
_WORD_LEVEL = re.compile(r"\b(words?|tokens?)\b")


class Interval(NamedTuple):
    """An annotation with its times in milliseconds."""

    key: str
    start: float
    end: float
    text: str


@dataclass
class Tier:
    """A tier of ELAN, Praat or EXMARaLDA. Praat's have only a name and intervals."""

    name: str
    participant: str = ""
    parent: str = ""
    type: str = ""
    intervals: list[Interval] = field(default_factory=list)
    references: list[tuple[str, str, str]] = field(default_factory=list)
    """Annotations without times: each one's key, that of the one it describes, and its text."""

    @property
    def own_name(self) -> str:
        """Its name without its parent's, as `act` is of `act@Ana`."""
        return self.name.removesuffix(f"@{self.parent}")

    @property
    def texts(self) -> list[str]:
        """Its annotations that aren't blank."""
        texts = [*(i.text for i in self.intervals), *(text for *_, text in self.references)]
        return list(filter(None, map(str.strip, texts)))


@dataclass
class _Annotation:
    start: float
    end: float
    cells: dict[str, str]
    others: dict[str, str] = field(default_factory=dict)
    codes: dict[str, list[str]] = field(default_factory=dict)
    """What the tiers of each dimension have for it."""

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


def read_turns(
    tiers: list[Tier],
    source: Source,
    options: ReadOptions,
    made_up: str | None,
    rules: str,
    has_sound: bool,
    shift: int = 0,
) -> list[Turn]:
    """Return the turns of a file. The options' columns may name the tiers of text and codes.

    `made_up` is the file's note on made-up times, and `shift` is added to the real ones.
    `rules` is its note on its dimensions, if it has one.
    """
    dimensions = dimension_names(rules, source, options)
    annotations = _in_order(_annotations(tiers, dimensions, source, options))
    records = [
        Record(f"{source.path}, at {a.start / 1000:g} seconds", a.cells, a.others)
        for a in annotations
    ]
    if dimensions:
        give_labels(records, [a.codes for a in annotations], rules, source, options)
    times = [(a.cells["speaker"], round(a.start), round(a.end)) for a in annotations]
    rows = list(map(to_row, records))
    real = real_times(times, made_up, has_sound)
    for row, a, are_real in zip(rows, annotations, real, strict=True):
        row.start_time = round((a.start + shift) / 1000, 6) if are_real[0] else None
        row.end_time = round((a.end + shift) / 1000, 6) if are_real[1] else None
    if not dimensions:
        spellings = usual_spellings((row.act for row in rows if row.act), options.known_acts)
        for row in rows:
            row.act = row.act and spellings[row.act]
    with at(str(source.path)):
        return build_turns(rows, options.given_segments)


def code_tiers(tiers: list[Tier], source: Source, options: ReadOptions) -> list[Tier]:
    """Return the tiers that hold acts or a dimension's codes."""
    acts = _named(tiers, options.columns.get("act", ""))
    acts = acts or {tier.name for tier in tiers if tier.type != SPEECH and _kind(tier) == "act"}
    coded = acts.union(_dimension_tiers(tiers, dimension_names("", source, options), options))
    return [tier for tier in tiers if tier.name in coded]


def _annotations(
    tiers: list[Tier], dimensions: list[str], source: Source, options: ReadOptions
) -> list[_Annotation]:
    named_acts = _named(tiers, options.columns.get("act", ""))
    coded = _dimension_tiers(tiers, dimensions, options)
    named_speech = _named(tiers, options.columns.get("text", ""))
    speakers = _speakers(tiers, named_speech, named_acts | coded.keys())
    coded_speakers: dict[str, set[str]] = {}
    """The speakers' tiers that each dimension has a tier for."""
    by_key, by_tier = dict[str, _Annotation](), {}
    for tier in (tier for tier in tiers if tier.name in speakers):
        spoken = {
            key: _Annotation(start, end, {"speaker": speakers[tier.name], "text": text})
            for key, start, end, text in tier.intervals
        }
        by_key |= spoken
        by_tier[tier.name] = sorted(spoken.values(), key=lambda annotation: annotation.start)
    parents = {tier.name: tier.parent for tier in tiers}
    others = (tier for tier in tiers if tier.name not in speakers)
    for tier in sorted(others, key=lambda tier: len(_lineage(tier.name, parents))):
        kind, is_read = "act" if tier.name in named_acts else _kind(tier), False
        kind = None if named_acts and kind == "act" and tier.name not in named_acts else kind
        if dimension := coded.get(tier.name) or (ACT if dimensions and kind == "act" else None):
            top = _lineage(tier.name, parents)[-1]
            owners = [top] if top in speakers else _owners(tier, speakers)
            coded_speakers.setdefault(dimension, set()).update(owners)
            _add_codes(tier, dimension, by_key, [by_tier[owner] for owner in owners], source.path)
            continue
        described, own = set[str](), tier.own_name
        if kind == "checked":  # As in a table, empty is no.
            for unmarked in by_tier.get(tier.parent, []):
                unmarked.cells["checked"] = ""
        for key, reference, value in tier.references:
            if annotation := by_key.get(reference):
                if kind == "act" and reference in described and "act" in annotation.cells:
                    value = value.strip() and annotation.cells["act"] + SEPARATOR + value.strip()
                described.add(reference)
                if kind is None:
                    annotation.others[own] = f"{annotation.others.get(own, '')} {value}".strip()
                elif value.strip():
                    annotation.cells[kind] = value.strip()
                by_key[key], is_read = annotation, True
        if kind == "act":
            owners = [tier.parent] if tier.parent in speakers else _owners(tier, speakers)
            for interval in tier.intervals:
                _set_by_time([by_tier[owner] for owner in owners], interval, source.path)
                is_read = True
        if not is_read and tier.texts:
            source.leave_out("tiers", f"{source.path}[{tier.name}]")
    for dimension, owned in coded_speakers.items():
        for annotation in (a for name in by_tier.keys() - owned for a in by_tier[name]):
            annotation.codes.setdefault(dimension, [UNCODED])
    every = (annotation for spoken in by_tier.values() for annotation in spoken)
    found = [a for a in every if a.cells["text"].strip() or "turn" in a.cells]
    if not found and (filled := [tier.name for tier in tiers if tier.texts]):
        raise UserError(
            f"{source.path}: no top-level tier holds a speaker's words. What is in "
            f"{', '.join(filled[:20])} looks like phones, silences, codes or notes. If any are "
            "speakers' tiers, name them as in --columns text=Ana+Bo."
        )
    return found


def _named(tiers: list[Tier], given: str) -> set[str]:
    names = {fold(name) for name in [given, *given.split("+")]}
    return {t.name for t in tiers if given and names & {fold(t.name), fold(t.own_name)}}


def _dimension_tiers(tiers: list[Tier], names: list[str], options: ReadOptions) -> dict[str, str]:
    """Return the dimension of each tier such as topic, topic@Ana or Ana-topic, or of that type."""
    owners = {"", *(_words(name) for tier in tiers for name in (tier.name, tier.participant))}
    given = {t: name for name in names for t in _named(tiers, options.columns.get(name, ""))}
    by_words = {_words(name): name for name in names if name not in options.columns}
    found = {}
    for tier in (tier for tier in tiers if names and tier.type != SPEECH):
        words = _words(tier.name).split()
        parts = [(" ".join(words[:n]), " ".join(words[n:])) for n in range(len(words), 0, -1)]
        pairs = [*parts, *((last, first) for first, last in parts)]
        candidates = [name for name, owner in pairs if owner in owners]
        candidates += [] if tier.type in (COLUMN, "note") else [_words(tier.type)]
        if tier.own_name in by_words.values():
            found[tier.name] = tier.own_name
        elif name := next((by_words[name] for name in candidates if name in by_words), None):
            found[tier.name] = name
    return found | given


def _add_codes(
    tier: Tier,
    dimension: str,
    by_key: dict[str, _Annotation],
    spoken: list[list[_Annotation]],
    path: Path,
) -> None:
    """Give a tier's codes to the annotations that they refer to, or that they lie over."""
    coded = []
    for key, reference, value in tier.references:
        if annotation := by_key.get(reference):
            by_key[key] = annotation
            coded.append((annotation, value))
    for _, start, end, value in (interval for interval in tier.intervals if interval.text.strip()):
        covered, holding, middle = list[_Annotation](), list[_Annotation](), (start + end) / 2
        for own in spoken:
            first, last = (bisect_left(own, t, key=attrgetter("middle")) for t in (start, end))
            covered += own[first:last]
            holding += (a for a in own[max(first - 1, 0) : first + 1] if a.start <= middle <= a.end)
        # A code that has the times of one annotation isn't meant for a backchannel during it.
        fitting = [
            a for a in covered if abs(a.start - start) + abs(a.end - end) < (end - start) / 5
        ]
        if not (found := (len(spoken) > 1 and fitting[:1]) or covered or holding[:1]):
            raise UserError(
                f"{path}: the code '{value.strip()[:80]}' at {start / 1000:g} seconds in the tier "
                f"'{tier.name}' lies over no annotation with words. Move it, or remove it."
            )
        coded += ((annotation, value) for annotation in found)
    for annotation, value in coded:
        if value.strip():
            annotation.codes.setdefault(dimension, []).append(value.strip())


def _speakers(tiers: list[Tier], named: set[str], named_acts: set[str]) -> dict[str, str]:
    """Return the speaker of each tier of speech, by the tier's name."""
    speech = [tier for tier in tiers if tier.name in named]
    if not named:
        speech = [t for t in tiers if not t.parent and t.name not in named_acts and _is_speech(t)]
        filled = [tier for tier in speech if tier.texts]
        # Beside tiers of running speech, a tier of words repeats them, and one of codes is none.
        if any(" " in text for tier in filled if not _is_minor(tier) for text in tier.texts):
            speech = [tier for tier in speech if not _is_minor(tier)]
        if not all(map(_is_scratch, filled)):
            speech = [tier for tier in speech if not _is_scratch(tier)]
        speech = _without_descriptions(speech)
    uses = Counter(tier.participant for tier in speech if tier.texts)
    speakers = {}
    for tier in speech:
        is_shared = uses[tier.participant] > 1 and fold(tier.participant) not in fold(tier.name)
        person = "" if is_shared else tier.participant
        speakers[tier.name] = person or tier.name.removesuffix(" - words")
    return speakers


def _is_speech(tier: Tier) -> bool:
    words = _words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tier.name))
    is_person = _PERSON.fullmatch(words) or (tier.participant == tier.name and " " in words)
    is_other = _kind(tier) == "act" or (_NO_SPEECH.search(words) and not is_person)
    return tier.type == SPEECH or not (is_other or _is_phonetic(tier))


def _is_phonetic(tier: Tier) -> bool:
    """Tell whether a tier's labels are phones or mark where there is sound, whatever its name."""
    texts = tier.texts
    if len(texts) > 1 and set(map(fold, texts)) <= _VOICE_ACTIVITY:
        return True
    lengths = [i.end - i.start for i in tier.intervals if _PHONE.fullmatch(i.text.strip())]
    return len(lengths) >= max(3, 0.9 * len(texts)) and median(lengths) < _LONGEST_USUAL_PHONE


def _is_minor(tier: Tier) -> bool:
    texts = tier.texts
    if tier.type == SPEECH or not texts or sum(" " in text for text in texts) > len(texts) / 10:
        return False
    are_codes = all(re.search(r"[\d_]", text) for text in texts) and not tier.participant
    return are_codes or bool(_WORD_LEVEL.search(_words(tier.name)))


def _is_scratch(tier: Tier) -> bool:
    """Tell whether a tier has neither a name nor running speech. The second is named ` (2)`."""
    is_nameless = not tier.name.partition(" (")[0] and not tier.participant
    return is_nameless and tier.type != SPEECH and not any(" " in text for text in tier.texts)


def _without_descriptions(tiers: list[Tier]) -> list[Tier]:
    """Two speakers seldom start at the same moment. A tier that mostly does describes the other."""
    kept: list[Tier] = []
    taken: dict[float, str] = {}
    for tier in sorted(tiers, key=lambda tier: -sum(map(len, set(tier.texts)))):
        starts = [interval.start for interval in tier.intervals if interval.text.strip()]
        shared = sum(tier.participant in ("", taken[start]) for start in starts if start in taken)
        if tier.type == SPEECH or shared < max(3, 0.6 * len(starts)):
            kept.append(tier)
            taken |= dict.fromkeys(starts, tier.participant)
    names = {tier.name for tier in kept}
    return [tier for tier in tiers if tier.name in names]


def _lineage(name: str, parents: dict[str, str]) -> list[str]:
    """Return a tier's name and those of the tiers above it. A damaged file may have a cycle."""
    names = [name]
    while parents[names[-1]] in parents and len(names) <= len(parents):
        names.append(parents[names[-1]])
    return names


def _kind(tier: Tier) -> str | None:
    """Tell what a tier such as act@Ana, Ana-acts or one of the type Dialogue Act holds."""
    if tier.type == COLUMN:
        return None
    name = tier.name
    for owner in filter(None, (tier.parent, tier.participant)):
        name = re.sub(rf"(?<![^\W_]){re.escape(owner)}(?![^\W_])|@{re.escape(owner)}\Z", "", name)
    names = [_words(name.partition("@")[0]), _words(tier.type)]
    words = _words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.partition("@")[0])).split()
    names += [word for word in words if word in ("act", "acts") or word == words[-1] == "da"]
    return next((kind for n in names for kind, rule in _KINDS.items() if rule.fullmatch(n)), None)


def _owners(tier: Tier, speakers: dict[str, str]) -> list[str]:
    """Return the tiers that a free-standing tier of acts labels: its speaker's, or else all."""
    named = f" {_words(tier.name)} {_words(tier.participant)} "
    owners = [name for name, speaker in speakers.items() if f" {_words(speaker)} " in named]
    return owners or [*speakers]


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", fold(name)))


def _set_by_time(tiers: list[list[_Annotation]], interval: Interval, path: Path) -> None:
    _, start, end, act = interval
    middle, found = (start + end) / 2, []
    for spoken in tiers:
        after = bisect_right(spoken, middle, key=lambda annotation: annotation.start)
        found += spoken[max(after - 1, 0) : after]
    best = min(found, key=lambda a: abs(a.start - start) + abs(a.end - end), default=None)
    if act.strip() and (best is None or best.end < middle or "act" in best.cells):
        raise UserError(
            f"{path}: the act at {start / 1000:g} seconds has no annotation with words to itself. "
            "Cut the speaker's annotations as the acts are cut."
        )
    if best and act.strip():
        best.cells["act"] = act.strip()


def _in_order(annotations: list[_Annotation]) -> list[_Annotation]:
    """Sort by time, but keep a numbered turn whole where another speaker overlaps it."""
    annotations.sort(key=lambda annotation: annotation.start)
    for run in (annotations, annotations[::-1]):
        for last, current in pairwise(run):
            if last.cells["speaker"] == current.cells["speaker"] and "turn" not in current.cells:
                current.cells |= {n: last.cells[n] for n in ("turn", "role") if n in last.cells}
    starts: dict[Any, float] = {}

    def turn_start(annotation: _Annotation) -> float:
        turn = annotation.cells["speaker"], annotation.cells.get("turn", id(annotation))
        return starts.setdefault(turn, annotation.start)

    return sorted(annotations, key=turn_start)
