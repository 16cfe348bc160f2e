"""Checks that a reading of free text accounts for the file.

The checks know no layout. They ask whether the speakers are a cast that takes turns, whether most
of the text is theirs, and whether their words hold what people don't say, too often to be chance.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from turnlab.dialogue import NO_SPEAKER, Turn
from turnlab.formats import pointing
from turnlab.formats.layout import Layout
from turnlab.formats.rows import fold, looks_like_ids
from turnlab.formats.times import seconds
from turnlab.formats.transcripts.asides import BELOW, HEADINGS, SECTION, is_wrapped
from turnlab.formats.transcripts.front_matter import FIELD
from turnlab.formats.transcripts.lines import Line
from turnlab.formats.transcripts.speakers import ANSWERS, BEFORE_A_TIME, SOUND, is_written_as_name
from turnlab.text.tokens import ends_sentence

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
    r"|\A\*\*[^*]*\*\*\Z| \|\Z"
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
    re.compile(rf"\A[\W\d]{{0,20}}(?<![\[(<])({_FULL_NAME})"): 0.3,
    re.compile(r"\A\W{0,3}([A-Z]{2,}\w*|[B-HJ-Z]\b|[^\W\d]+_?\d+)\W{0,3}\s"): 0.5,
    re.compile(r"\A\W{0,8}([A-Z]{3,}(?: [A-Z]{2,}){0,2})[.,] \S"): 0.1,  # As in a play.
    re.compile(r"\A\W{0,3}([a-z][\w.|-]{1,20})\s?[>|=\]:;]\s+\S"): 0.3,
    re.compile(r"\A(\w{1,20})(?:[|\t]|[;,](?=\S))"): 0.5,  # As in a table's rows.
    re.compile(r"\A(?!(?:so|and|but|well|okay|yeah|you|the)\b)([a-z][\w-]{2,20}) \S"): 0.9,
    re.compile(r"\A([a-z][a-z\d_]{2,20})\Z"): 0.25,  # A nickname above its message.
    re.compile(rf"(?<!\w)({_FULL_NAME})\W{{0,3}}\Z"): 0.7,
}
"""Where a name may stand in a turn, and the share of turns that must have one there."""
_CAPITALS = re.compile(r"(?!(?:I|A|O|OK)\s)([A-Z][A-Z\d]{0,20})\s+[^\sa-z]")
"""A label without a sign, as the `Q` of `Q Thank you.`"""
_TIME_AFTER_NAME = re.compile(rf"\W{{0,4}}({_NAME})\W{{1,8}}(?:\d\d?:){{1,2}}\d\d\W{{0,4}}")
_COUNTER = re.compile(r"((turn|line|segment|message|utterance|round|chunk) #?)?\d+", re.IGNORECASE)
_TIME_OR_DATE = re.compile(r"\d:\d\d|\d[-/.]\d\d?[-/.]\d")
_SENT = re.compile(r"\d[-/.]\d\d?[-/.]\d{1,4}\W{1,3}\d\d?[:.]\d\d\b(?=[^:]{0,20}[-\]][^:]{1,40}: )")
"""The start of a chat's message, up to its time of day."""
_LONGEST_COVER = 300
"""In characters. So little text above a short talk may be its cover sheet."""
_LENGTH_AND_NOTICE = re.compile(r"\d\d:\d\d:\d\d.{0,80}tran?s[ck]ri", re.IGNORECASE)
_NOTICE_AND_LENGTH = re.compile(r"tran?s[ck]ri.{0,40}\d\d:\d\d:\d\d(?![\])])", re.IGNORECASE)


class Doubt(NamedTuple):
    """A sign that a reading is wrong."""

    cause: str
    example: str
    """As it stands in the file, so that its line can be found."""
    remedies: Sequence[Mapping[str, object]] = ()
    """Keys of a layout that may be worth trying."""


def doubt_in_turns(turns: Sequence[Turn], is_chat: bool = False) -> Doubt | None:
    """Return a sign of misreading in these speakers or their words, if there is one."""
    if not is_chat:
        return (
            _false_speakers(turns)
            or _labels_in_words(turns)
            or _time_stamps(turns)
            or _markup(turns)
            or _unread_names(turns)
            or _closing_notice(turns)
        )
    # A message may hold anything, and everyone may write just once. So only two signs count.
    unread = [match[0] for turn in turns for match in _SENT.finditer(turn.text)]
    if _is_frequent(unread, turns, 0.1):
        return Doubt("messages with another form of date were read as words", unread[0])
    return _framed_names(turns)


def doubt_in_lines(lines: Sequence[Line]) -> Doubt | None:
    """Return a sign that much of the talk is by someone whom no name stands for."""
    named = [line for line in lines if line.kind == "turn" and line.speaker != NO_SPEAKER]
    if not named:
        return None
    runs = [speaker for speaker, _ in groupby(line.speaker for line in named)]
    takes_turns = len(set(runs)) < len(runs)
    is_typed = all(line.fit and line.fit.time is None for line in named)
    top = lines.index(named[0])
    # Above a cast that takes turns, a long heading may be a preface.
    reasons = ("",) if takes_turns else ("", HEADINGS)
    above = [line.text for line in lines[:top] if line.reason in reasons]
    spoken = sum(len(line.text) for line in lines[top:] if line.kind != "left out")
    is_talk = sum(map(ends_sentence, above)) > 2 or sum(map(len, above)) > _LONGEST_COVER
    is_summary = not takes_turns and FIELD.fullmatch(fold(runs[0] or ""))
    if is_typed and is_talk and (is_summary or sum(map(len, above)) > spoken):
        ending = {"end": pointing.mark_end(Layout(), named[0].text).end}
        return Doubt("much text stands above the first name", named[0].text, [ending])
    questions = [line for line in lines[top:] if line.text.rstrip("*_ \t").endswith(("?", "？"))]
    headed = [x.text for x in questions if x.reason == HEADINGS and not SECTION.match(x.text)]
    if len(headed) >= max(2, len(runs) / 4, len(questions) - len(headed) + 1):
        return Doubt("many questions have no speaker", headed[0].strip())
    pairs = pairwise(lines[top:])
    others = [b for a, b in pairs if b.kind != "turn" and a.words and not is_wrapped(a, b)]
    others = [line for line in others if line.words or line.reason in (HEADINGS, BELOW)]
    heads = Counter(match[1] for line in others if (match := _CAPITALS.match(line.words)))
    for head, count in heads.most_common(1):
        if count >= max(3, len(named) / 10):
            used = dict.fromkeys(line.fit.template.text for line in named if line.fit)
            remedy = {"template": [f"{{speaker={head}}}{head} {{text}}", *used]}
            example = next(line.words for line in others if line.words.startswith(head))
            return Doubt("many paragraphs start with what may be a name", example, [remedy])
    if takes_turns or len(runs) > 20:
        return None
    # Where nobody speaks again after another, the paragraphs without a name may be the answers.
    least = max(2, len(named) / 2)
    is_named_again = is_typed and len(runs) == 1 < len(named)
    if len(others) >= least and (is_named_again or len(questions) >= least):
        return Doubt("nobody takes turns, and paragraphs have no name", others[0].text.strip())
    return None


def _is_frequent(found: Sequence[object], turns: Sequence[Turn], share: float) -> bool:
    return len(found) >= max(3, share * len(turns))


def _false_speakers(turns: Sequence[Turn]) -> Doubt | None:
    """Look for speakers that are times, dates, numbers, a heading's fields or badly cut names."""
    dated = [turn.speaker for turn in turns if _TIME_OR_DATE.search(turn.speaker)]
    if _is_frequent(list(set(dated)), turns, 0.1):
        return Doubt("many speakers' names hold a time or a date", dated[0])
    speakers = dict.fromkeys(turn.speaker for turn in turns)
    if len(fields := [name for name in speakers if FIELD.fullmatch(fold(name))]) > 1:
        return Doubt("fields of a heading were read as speakers", fields[0])
    if len(signed := [name for name in speakers if name.endswith((*"@>=|/",))]) > 1:
        return Doubt("speakers' names end in a sign", signed[0])
    if turns and turns[0].start_time is not None and (framed := _framed_names(turns)):
        return framed
    if tags := [turn.speaker for turn in turns if f"</{turn.speaker}>" in turn.text]:
        return Doubt("tags were read as speakers", f"<{tags[0]}>")
    if counted := _running_numbers(turns):
        return counted
    if looks_like_ids([turn.speaker for turn in turns]):
        return Doubt("nearly every turn has a new speaker", turns[0].speaker)
    numbers = [name for name in speakers if _COUNTER.fullmatch(name)]
    if _is_frequent(numbers, turns, 0.6):
        return Doubt("most turns have a new number as their speaker", numbers[0])
    return None


def _running_numbers(turns: Sequence[Turn]) -> Doubt | None:
    """Look for a cast that is only large because turns are counted, as in `T1`, `C1` and `T2`."""
    uses = Counter(turn.speaker for turn in turns)
    counted = [name for name in uses if uses[name] == 1 and re.search(r"\d", name)]
    if len(counted) < max(5, 0.7 * len(turns)):
        return None
    if lead := re.match(r"\D*\d+ (?=\w)", counted[-1]):  # As in `Line 12 Ana`.
        templates = [f"{pointing.like(lead[0])} {{speaker}}: {{text}}"]
    else:
        cast = {pointing.like(name): re.sub(r"\d", "", name).strip(" .-_#") for name in counted}
        templates = [f"{{speaker={name}}}{form}: {{text}}" for form, name in cast.items()]
        if not 1 < len(cast) <= len(counted) / 2:
            return None
    return Doubt("speakers' names hold a running number", counted[0], [{"template": templates}])


def _framed_names(turns: Sequence[Turn]) -> Doubt | None:
    """Look for names such as Zoom's `From Ana to Everyone`, in any language."""
    names = [name.split() for name in dict.fromkeys(turn.speaker for turn in turns)]
    if len(names) < 2 or min(map(len, names)) < 4 or len({words[0] for words in names}) > 1:
        return None
    shared = set.intersection(*(set(words[2:-1]) for words in names))
    remedies = [
        {"template": f"{{clock}} {names[0][0]} {{speaker}} {word} {{any}}: {{text}}"}
        for word in sorted(shared)
        if word.isalpha() and word == word.lower() and names[0][0].isalpha()
    ]
    cause = "all speakers' names stand between the same words"
    return Doubt(cause, turns[0].speaker, remedies) if remedies else None


def _labels_in_words(turns: Sequence[Turn]) -> Doubt | None:
    """Look for a speaker's name before a colon. If only one speaks, any recurring name counts."""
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
        remedies = [{"template": "{timestamp}{text}"}] if turns[-1].speaker == NO_SPEAKER else []
        return Doubt("the words still hold time stamps", stamps[0], remedies)
    return None


def _markup(turns: Sequence[Turn]) -> Doubt | None:
    marked = [match[0] for turn in turns if (match := _MARKUP.search(turn.text))]
    if len(turns) == 1:
        marked = _MARKUP.findall(turns[0].text)
    if not _is_frequent(marked, turns, 0.25):
        return None
    mark = pointing.like(marked[-1])
    remedies = [{"trim": f"{mark} {{text}}"}, {"trim": f"{{text}} {mark}"}]
    # Without names, the marks may be all that tells the speakers apart.
    return Doubt("the words hold markup", marked[0], remedies * (turns[-1].speaker != NO_SPEAKER))


def _unread_names(turns: Sequence[Turn]) -> Doubt | None:
    """Where no speaker was found, look for names that come back in the same place of a line."""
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
        uses = Counter(name for name in names if name not in ANSWERS)
        recurring = [name for name in names if uses[name] > 1 and is_written_as_name(name.title())]
        if _is_frequent(recurring, turns, share if len(uses) > 1 else max(share, 0.4)):
            cast = [name for name in dict.fromkeys(recurring) if " " in name]
            literal = {"template": [f"{{speaker={name}}}{name} {{text}}" for name in cast]}
            cause = "no speakers were found, but many lines hold a name"
            return Doubt(cause, recurring[0], [literal] if len(cast) > 1 else [])
    return None


def _closing_notice(turns: Sequence[Turn]) -> Doubt | None:
    """Meet ends with the meeting's length and a word on the transcript, in the user's language."""
    end = turns[-1].text[-400:] if turns else ""
    if _LENGTH_AND_NOTICE.search(end) or _NOTICE_AND_LENGTH.search(end):
        length = re.findall(r"\d\d:\d\d:\d\d", end)[-1]
        return Doubt("the last turn ends in a tool's notice with a length of time", length)
    return None
