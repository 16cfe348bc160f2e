"""Checks the turns that were read from free text for what an unknown layout leaves behind.

The checks know no layout. Each looks for something that people don't say, and that comes back
too often to be chance.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from turnlab.dialogue import NO_SPEAKER, Turn
from turnlab.formats.rows import fold, looks_like_ids
from turnlab.formats.times import seconds
from turnlab.formats.transcripts.front_matter import FIELD
from turnlab.formats.transcripts.speakers import BEFORE_A_TIME, SOUND, is_written_as_name

_CLOCK = r"(?<![\d:])\d{1,3}:\d\d"
_IN_A_TIME = re.compile(r"[:.]\d")
_STAMP = re.compile(
    rf"[\[(<{{#]{_CLOCK}(?::\d\d)?(?:[.,-]\d{{1,3}})?[\])>}}#]"
    # Rev's `[inaudible 00:01:02]` is part of the transcript.
    rf"|{_CLOCK}(?::\d\d(?![\d\])]|\s?[aApP]\.?[mM]\b)|[.,]\d{{3}}\b)"
    r"|(?<!\d)\d{1,6}[.:]\d{1,3}s?\s?--?>\s?\d{1,6}[.:]\d"
)
_BARE_CLOCK = re.compile(
    rf"(?:\A|(?<=[.?!] ))\W{{0,3}}(?P<lead>(?:[^\W\da-z]\w{{0,20}}\W{{1,4}}){{0,3}})"
    rf"(?P<clock>{_CLOCK})(?![\d.,?!]|\s?[aApP]\.?[mM]\b)"
)
_MARKUP = re.compile(
    r"</(?:p|div|span|td|li|v|b|i|strong|speaker|turn|u)>|<br ?/?>|&nbsp;|\\(?:par|rtf1?)\b"
    r'|"\w{1,30}": ?["\[{\d]|\|\w{1,8}\||\\\Z|\A#{1,6} |\A> |\A\|.{0,80}\||==\w{1,8}=='
)
_NAME = r"[^\W\d_a-z][\w'-]{0,20}(?: [^\W_a-z][\w'-]{0,20}){0,2}"
_LABEL = re.compile(r"(?<![\w'-])((?:[\w'-]{1,30} ){0,2}[\w'-]{1,30})[\])*]{0,3}[:：](?!\d|//)")
_FULL_NAME = r"[^\W\d_a-z]\w{1,20},? [^\W_a-z]\w{1,20}"
_NAME_PLACES = {
    # Before a sign that speech has no use for. Words in brackets, as in `<UNSURE>`, are remarks.
    re.compile(
        rf"\A[\W\d]{{0,20}}(?<![\[(<])({_NAME})"
        r"(?:\s?[^\w\s,.?!'’\"“”…。，、？！।\[(<-]|\s{2}|\s-\s)"
    ): 0.3,
    re.compile(rf"\A[^\w\[(<]{{0,3}}({_FULL_NAME})[*\\\s]{{0,4}}\Z"): 0.15,
    re.compile(rf"\A[\W\d]{{0,20}}(?<![\[(<])({_FULL_NAME})"): 0.7,
    re.compile(r"\A\W{0,3}([A-Z]{2,}\w*|[B-HJ-Z]\b|[^\W\d]+_?\d+)\W{0,3}\s"): 0.5,
    re.compile(r"\A\W{0,8}([A-Z]{3,}(?: [A-Z]{2,}){0,2})[.,] \S"): 0.1,  # As in a play.
    re.compile(r"\A\W{0,3}([a-z][\w.|-]{1,20})\s?[>|=\]:;]\s+\S"): 0.3,
    re.compile(r"\A(\w{1,20})(?:[|\t]|[;,](?=\S))"): 0.5,  # As in a table's rows.
    re.compile(r"\A(?!(?:so|and|but|well|okay|yeah|you|the)\b)([a-z][\w-]{2,20}) \S"): 0.9,
    re.compile(rf"(?<!\w)({_FULL_NAME})\W{{0,3}}\Z"): 0.7,
}
"""Where a name may stand in a turn, and the share of turns that must have one there."""
_TIME_AFTER_NAME = re.compile(rf"\W{{0,4}}({_NAME})\W{{1,8}}(?:\d\d?:){{1,2}}\d\d\W{{0,4}}")
_COUNTER = re.compile(r"((turn|line|segment|message|utterance|round|chunk) #?)?\d+", re.IGNORECASE)
_TIME_OR_DATE = re.compile(r"\d:\d\d|\d[-/.]\d\d?[-/.]\d")
_ITEM = re.compile(r"\s*+(?:[-*•]|\d\d?[.)]) \W{0,3}([^:：*]{1,80})\**[:：]")
IN_A_LIST = "speakers were found only in a list"
_LEAST_TALK = 3
"""In lines. Fewer above a list may be its title."""
_LENGTH_AND_NOTICE = re.compile(r"\d\d:\d\d:\d\d.{0,80}tran?s[ck]ri", re.IGNORECASE)
_NOTICE_AND_LENGTH = re.compile(r"tran?s[ck]ri.{0,40}\d\d:\d\d:\d\d(?![\])])", re.IGNORECASE)


class Doubt(NamedTuple):
    """A sign that a reading is wrong."""

    cause: str
    example: str
    """As it stands in the file, so that its line can be found."""


def find_misreading(turns: Sequence[Turn], lines: Sequence[str], path: Path) -> str | None:
    """Say where and why these turns, read from these lines, are very likely a misreading."""
    sign = (
        _speakers_without_voice(turns)
        or _labels_in_words(turns)
        or _time_stamps(turns)
        or _markup(turns)
        or _unread_names(turns)
        or _closing_notice(turns)
        or _names_in_notes(turns, lines)
        or _unnamed_questions(turns, lines)
    )
    if not sign:
        return None
    number = next((n for n, line in enumerate(lines, start=1) if sign.example in line), 1)
    return f"{path}:{number}: {sign.cause}, such as '{sign.example[:60]}'"


def _is_frequent(found: Sequence[object], turns: Sequence[Turn], share: float) -> bool:
    return len(found) >= max(3, share * len(turns))


def _speakers_without_voice(turns: Sequence[Turn]) -> Doubt | None:
    """Times, dates, numbers, the fields of a heading, and names that were cut out badly."""
    dated = [turn.speaker for turn in turns if _TIME_OR_DATE.search(turn.speaker)]
    if _is_frequent(list(set(dated)), turns, 0.1):
        return Doubt("many speakers' names hold a time or a date", dated[0])
    speakers = dict.fromkeys(turn.speaker for turn in turns)
    if len(fields := [name for name in speakers if FIELD.fullmatch(fold(name))]) > 1:
        return Doubt("fields of a heading were read as speakers", fields[0])
    if len(signed := [name for name in speakers if name.endswith((*"@>=|/",))]) > 1:
        return Doubt("speakers' names end in a sign", signed[0])
    if turns and turns[0].start_time is not None and _are_framed(list(speakers)):
        return Doubt("all speakers' names stand between the same words", turns[0].speaker)
    if tags := [turn.speaker for turn in turns if f"</{turn.speaker}>" in turn.text]:
        return Doubt("tags were read as speakers", f"<{tags[0]}>")
    if looks_like_ids([turn.speaker for turn in turns]):
        return Doubt("nearly every turn has a new speaker", turns[0].speaker)
    numbers = [name for name in speakers if _COUNTER.fullmatch(name)]
    if _is_frequent(numbers, turns, 0.6):
        return Doubt("most turns have a new number as their speaker", numbers[0])
    return None


def _are_framed(names: Sequence[str]) -> bool:
    """As in `From Ana to Everyone`, in any language."""
    split = [name.split() for name in names]
    if len(names) < 2 or min(map(len, split)) < 4 or len({words[0] for words in split}) > 1:
        return False
    shared = set.intersection(*(set(words[2:-1]) for words in split))
    return any(word.isalpha() and word == word.lower() for word in shared)


def _labels_in_words(turns: Sequence[Turn]) -> Doubt | None:
    """A speaker's name before a colon. If only one speaks, any names that come back count."""
    speakers = {turn.speaker for turn in turns}
    known, others = [], []
    for turn in turns:
        for label in _LABEL.findall(turn.text) if ":" in turn.text or "：" in turn.text else ():
            words = label.split()
            endings = (" ".join(words[first:]) for first in range(len(words)))
            if name := next((ending for ending in endings if ending in speakers), None):
                known.append(name)
            elif is_written_as_name(words[-1]) or words[-1].isdecimal():
                others.append(" ".join(words[-2:]) if words[-1].isdecimal() else words[-1])
    if len(speakers) == 1:
        uses = Counter(others)
        recurring = [name for name in others if uses[name] > 1]
        known = known + recurring if len({*known, *recurring}) > 1 else []
    if _is_frequent(known, turns, 0.2):
        return Doubt("the words still hold speakers' labels", f"{known[0]}:")
    return None


def _time_stamps(turns: Sequence[Turn]) -> Doubt | None:
    """A bare `10:30` may be speech. Stamps start sentences, rise, and are seldom round."""
    texts = [turn.text for turn in turns if _IN_A_TIME.search(turn.text)]
    stamps = [match[0] for text in texts for match in _STAMP.finditer(text)]
    if not _is_frequent(stamps, turns, 0.25):
        stamps = [
            match["clock"]
            for text in texts
            for match in _BARE_CLOCK.finditer(text)
            if not BEFORE_A_TIME.fullmatch(match["lead"].strip().lower())
        ]
        times = [seconds(stamp) or 0 for stamp in stamps]
        rises = sum(earlier < later for earlier, later in pairwise(times))
        are_round = 2 * sum(time % 5 == 0 for time in times) > len(times)
        if are_round or rises < 0.7 * (len(times) - 1) or len(times) < 4:
            return None
    if _is_frequent(stamps, turns, 0.25):
        return Doubt("the words still hold time stamps", stamps[0])
    return None


def _markup(turns: Sequence[Turn]) -> Doubt | None:
    marked = [match[0] for turn in turns if (match := _MARKUP.search(turn.text))]
    if len(turns) == 1:
        marked = _MARKUP.findall(turns[0].text)
    return Doubt("the words hold markup", marked[0]) if _is_frequent(marked, turns, 0.25) else None


def _unread_names(turns: Sequence[Turn]) -> Doubt | None:
    """Where no speaker was found: names that come back in the same place."""
    if any(turn.speaker != NO_SPEAKER for turn in turns):
        return None
    if turns and not any(character.isalpha() for turn in turns for character in turn.text):
        return Doubt("its lines have no words", turns[0].text)
    timed = [match[1] for turn in turns if (match := _TIME_AFTER_NAME.fullmatch(turn.text))]
    if _is_frequent(timed, turns, 0.125):
        return Doubt("many lines hold a time after what may be a speaker", timed[0])
    for pattern, share in _NAME_PLACES.items():
        matches = (pattern.search(turn.text) for turn in turns)
        names = [match[1] for match in matches if match and not SOUND.search(match[1])]
        uses = Counter(names)
        recurring = [name for name in names if uses[name] > 1 and is_written_as_name(name.title())]
        if len(uses) > 1 and _is_frequent(recurring, turns, share):
            return Doubt("no speakers were found, but many lines hold a name", recurring[0])
    return None


def _closing_notice(turns: Sequence[Turn]) -> Doubt | None:
    """Meet ends with the meeting's length and a word on the transcript, in the user's language."""
    end = turns[-1].text[-400:] if turns else ""
    if _LENGTH_AND_NOTICE.search(end) or _NOTICE_AND_LENGTH.search(end):
        length = re.findall(r"\d\d:\d\d:\d\d", end)[-1]
        return Doubt("the last turn ends in a tool's notice with a length of time", length)
    return None


def _names_in_notes(turns: Sequence[Turn], lines: Sequence[str]) -> Doubt | None:
    """A summary with items such as `- Costs: high` may follow speech without names."""
    name = next((turn.speaker for turn in turns if turn.speaker != NO_SPEAKER), None)
    if name and turns[-1].start_time is None:
        item = re.compile(rf"\s*[-*•] \W{{0,3}}{re.escape(name)}\W{{0,3}}[:：]")
        first = next((n for n, line in enumerate(lines) if item.match(line)), 0)
        is_late = sum(map(len, lines[:first])) > sum(map(len, lines[first:]))
        if is_late and not any(line.lstrip("*[ ").startswith(name) for line in lines[:first]):
            return Doubt(f"{IN_A_LIST} below most of the text", name)
    items = list_items(turns, lines)
    speakers = {turn.speaker for turn in turns} - {NO_SPEAKER}
    # However long it is, a list's labels seldom come back, as speakers do.
    is_listed = len(speakers - {*items.values()}) <= 1 and turns and turns[-1].start_time is None
    if is_listed and len({*items.values()}) >= max(3, len(items) / 2):
        above = [line for line in lines[: min(items)] if line.strip() and line[0] != "#"]
        is_named = any(line.lstrip("*[ ").startswith((*speakers,)) for line in above[:-1])
        if len(above) >= _LEAST_TALK and not is_named:
            return Doubt(f"{IN_A_LIST} below other text", items[min(items)])
    return None


def list_items(turns: Sequence[Turn], lines: Sequence[str]) -> dict[int, str]:
    """Return the speakers' names that start the items of a list, by the indices of their lines."""
    speakers = {turn.speaker for turn in turns}
    names = {n: match[1].strip() for n, line in enumerate(lines) if (match := _ITEM.match(line))}
    return {n: name for n, name in names.items() if name in speakers}


def _unnamed_questions(turns: Sequence[Turn], lines: Sequence[str]) -> Doubt | None:
    """A label such as `Podcast:` or `Early years:` may take in questions and their answers."""
    speakers = {turn.speaker for turn in turns}
    if not turns or NO_SPEAKER in speakers or turns[0].start_time is not None:
        return None
    if len(speakers) < len(turns) or len(turns) > 20:
        return None
    questions = [line.strip() for line in lines if line.rstrip().endswith(("?", "？"))]
    starts = tuple(speakers)
    named = [line for line in lines if line.lstrip("#*[ \t").startswith(starts)]
    # Perhaps only the questions have a name before them.
    asks = 2 * sum(line.rstrip().endswith(("?", "？")) for line in named) > len(named)
    is_answered = (
        len(turns) == 1 and asks and sum(map(bool, map(str.strip, lines))) >= 2 * len(named)
    )
    if (len(named) == len(turns) or is_answered) and _is_frequent(questions, turns, 1.01):
        whose = f"one turn of '{turns[0].speaker}'" if len(turns) == 1 else "one turn a speaker"
        return Doubt(f"all lines make {whose}, though several end in questions", questions[0])
    return None
