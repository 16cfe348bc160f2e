"""Leaves out the headings, remarks and notes that stand between a transcript's turns.

The words that follow a name are surely speech, so they show how this file writes speech. A
paragraph without a name joins the turn above only if it is written in the same way.
"""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING, NamedTuple

from turnlab.formats.transcripts.front_matter import FIELD
from turnlab.formats.transcripts.speakers import ANSWERS, LIST_ITEM, is_written_as_name, runs_on
from turnlab.text.tokens import ends_sentence

if TYPE_CHECKING:
    from turnlab.formats.transcripts.lines import Line

HEADINGS, BELOW = "headings", "lines below the talk"
SECTION = re.compile(
    r"\W{0,8}(?:question|part|section|topic|theme|chapter|page|tape|frage|teil|thema|seite|partie"
    r"|pregunta|parte|tema|act|scene)\s#?(?:\d+|[IVX]+\b)(?:(?: of|,? line|,? side) \w+)?[*\]]*\s?"
    r"(?:[.:)–—-](?:\**\s.*)?)?"
    r"|\s*(?-i:[A-Z -]{0,30}(?:EXAMINATION:?|\bBY M[RS]S?\. [A-Z' -]{2,30}:))\s*",
    re.IGNORECASE,
)
_REMARK = re.compile(
    r"[*_\\]{0,3}(\[[^][]*\]( \[[^][]*\]){0,3}|\(\([^()]*\)\)|\([^()]*\)|\{[^{}]*\}|（[^（）]*）"
    r"|<[^<>]*>)[*_.]{0,3}|[*_]?(Exit|Exeunt|(Exit|Exeunt|Enter|Re-enter) [A-Z]{4}[^?!]*)[*_.]{0,3}"
)
_SOUNDS = re.compile(r"\[(?!inaud|unintell)[^][]+\]", re.IGNORECASE)
_LONGEST_REMARK = 12
"""In lines, of one that is wrapped."""
PAUSE = re.compile(r"\([\d.,]+\)")
_MARKUP = re.compile(
    r"\|.*\||!?\[[^][]*\]\([^()]*\)|\[\^?\w+\]: .*|:::.*|\{[{%].*[%}]\}"
    r"|</?(?:!--|a |audio|details|div|figure|hr|iframe|img|p>|script|summary|video).*>"
)
"""A table's row, a picture, a link, a footnote or a tag, each alone on its line."""
_EMPHASIS = re.compile(r"([*_]{1,3})[^\s*_\"“][^*_]*\1:?")
_THE_END = re.compile(
    r"\W{0,8}(?:end of (?:the )?(?:interview|transcript(?:ion)?|recording|audio|session|tape|side"
    r"|focus group|file)[\w ,]{0,20}|(?:interview|recording) end(?:s|ed)|(?-i:END))\W{0,8}",
    re.IGNORECASE,
)
_LONGEST_TITLE = 12
"""In words."""
_PUNCTUATION = re.compile(r"[.,?!;…。，、？！؟।]|[-–—:)\]]\Z")


def is_wrapped(above: "Line", line: "Line") -> bool:
    """Tell whether a line only goes on where the one above it was full."""
    return above.number + 1 == line.number and runs_on(above.text)


class _Habits(NamedTuple):
    """How a file writes what is surely speech."""

    punctuated: float
    """The share of paragraphs that end in punctuation."""
    is_emphasised: bool
    is_typed: bool
    """False if its turns have times. A tool writes no headings, though it may end in a notice."""
    is_compact: bool
    """True if it has no empty or wrapped lines, so that nothing can set a title off."""


def among_named(talk: Sequence["Line"], rules: Collection[int], has_numbers: bool) -> None:
    """Mark the asides of a talk with names. `rules` are the numbers of lines such as `---`."""
    if all(line.kind == "turn" for line in talk):
        return
    habits = _habits(talk)
    above: Line | None = None  # The last words, unless a name has come since.
    for index, line in enumerate(talk):
        if line.kind == "left out":
            continue
        if line.kind == "turn" or not (text := line.words) or not above:
            above = line if line.words else None if line.kind == "turn" else above
            continue
        last, below = talk[index - 1], talk[index + 1] if index + 1 < len(talk) else None
        is_last = below is None or below.kind != "continued"
        starts_afresh = is_last or not is_wrapped(above, line)
        # In conversation analysis, only double brackets hold what wasn't said.
        may_be_remark = text.startswith("((") or not (has_numbers or PAUSE.fullmatch(text))
        if may_be_remark and starts_afresh and (remark := _remark_from(talk, index)):
            for part in remark:
                part.leave_out("remarks")
        elif _THE_END.fullmatch(text[:200]):
            line.leave_out("remarks")
        elif _MARKUP.fullmatch(text):
            line.leave_out("markup")
        elif starts_afresh and not habits.is_emphasised and (marks := _EMPHASIS.fullmatch(text)):
            line.leave_out(HEADINGS if len(marks[1]) > 1 or "?" in text else "remarks")
        elif text.isdecimal() and habits.punctuated > 0.9 and not (is_last and runs_on(above.text)):
            line.leave_out("page numbers")
        elif (
            re.match("#+ ", text)
            or (SECTION.fullmatch(text) and not text[0].islower())
            or (last.reason == HEADINGS and is_wrapped(last, line) and text[0].islower())
            or _is_title(above, line, below, habits)
        ):
            line.leave_out(HEADINGS)
        else:
            above = line
    _cut_tail(talk, rules)


def among_unnamed(talk: Sequence["Line"]) -> None:
    """Mark the asides of a talk without names. There a question may be a turn, in any form."""
    for line in talk:
        text = line.words
        is_field = ":" in text and FIELD.fullmatch(text.partition(":")[0].strip("*").lower())
        if re.fullmatch(r"#{1,6} .*[^?*]\**", text) or _THE_END.fullmatch(text):
            line.leave_out(HEADINGS)
        elif not line.fit and (is_field or _SOUNDS.fullmatch(text)):
            line.leave_out("remarks")
        # Many rows or paragraphs in tags hold the talk itself, and get the file refused.
        elif not text.startswith(("|", "<p")) and _MARKUP.fullmatch(text):
            line.leave_out("markup")
    if sum(bool(line.words) and not LIST_ITEM.match(line.text) for line in talk) > 1:
        _leave_out_lists(talk)


def _habits(talk: Sequence["Line"]) -> _Habits:
    ends = list[str]()  # The last line of each paragraph that follows a name.
    last, is_first = None, False
    for line in talk:
        is_first |= line.kind == "turn"
        if is_first and line.words:
            ends.append(line.words)
            last, is_first = line, False
        elif last and line.words and is_wrapped(last, line):
            ends[-1], last = line.words, line
    return _Habits(
        sum(bool(_PUNCTUATION.search(text[-3:])) for text in ends) / max(len(ends), 1),
        2 * sum(bool(_EMPHASIS.fullmatch(text)) for text in ends) > len(ends),
        not any(line.fit and line.fit.time is not None for line in talk if line.kind == "turn"),
        all(a.number + 1 == b.number and not runs_on(a.text) for a, b in pairwise(talk)),
    )


def _remark_from(talk: Sequence["Line"], index: int) -> Sequence["Line"]:
    """Return the lines of a remark in brackets that starts at this index, if one does."""
    text = ""
    for end, line in enumerate(talk[index : index + _LONGEST_REMARK], start=index + 1):
        if line.kind != "continued" or (text and (text[0] not in "[(" or text[-1] in "])")):
            break
        if _REMARK.fullmatch(text := f"{text} {line.words}".strip()):
            return talk[index:end]
    return ()


def _is_title(above: "Line", line: "Line", below: "Line | None", habits: _Habits) -> bool:
    """A title is a few words without punctuation, set apart, in a file whose speech has some."""
    text = line.words
    has_capitals = is_written_as_name(text) and text.lower() != text
    is_speech = _PUNCTUATION.search(text.removesuffix(":") if has_capitals else text)
    if is_speech or text[0].islower() or text[0] in "-*•" or text.lower() in ANSWERS:
        return False
    if not ends_sentence(above.words):
        return False
    if len(text.split()) > _LONGEST_TITLE or (below and not habits.is_typed):
        return False
    goes_on = below and below.kind == "continued" and below.number == line.number + 1
    if below and goes_on and not (text.isupper() or LIST_ITEM.match(below.text)):
        return False
    if not habits.is_typed:  # A tool's closing notice is longer than a word of farewell.
        return habits.punctuated > 0.6 and len(text.split()) > 2
    if has_capitals:
        return habits.punctuated > 0.6
    return habits.punctuated > 0.95 and (habits.is_compact or line.number > above.number + 1)


def _leave_out_lists(talk: Sequence["Line"]) -> None:
    """Items such as `- Costs: high` are somebody's notes, and a short line above is their title."""
    for index in [n for n, line in enumerate(talk) if line.words and LIST_ITEM.match(line.text)]:
        talk[index].leave_out("lists of notes")
        title = talk[index - 1].words if index else ""
        if title and not (talk[index - 1].fit or ends_sentence(title) or len(title.split()) > 3):
            talk[index - 1].leave_out(HEADINGS)


def _cut_tail(talk: Sequence["Line"], rules: Collection[int]) -> None:
    """No name shows that the talk goes on below its last turn, so a break there ends it."""
    tail = list(takewhile(lambda line: line.kind != "turn", reversed(talk)))[::-1]
    ends = [line.number for line in tail if _THE_END.fullmatch(line.text[:200].strip())]
    words = [line.number for line in talk[-len(tail) - 1 :] if line.words]
    # A lecture may have sections, though.
    if words and len({line.speaker for line in talk}) > 1:
        ends += [number for number in rules if number > words[0]]
        ends += [x.number for x in tail if x.reason == HEADINGS and x.text.startswith(("#", "**"))]
        if not talk[-len(tail) - 1].words.endswith(":"):
            _leave_out_lists(tail)
    end = min(ends, default=talk[-1].number)
    for line in tail:
        if line.number > end:
            line.leave_out(BELOW)
