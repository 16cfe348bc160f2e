"""Finds where the talk starts, below a title, a cover sheet or a tool's notes."""

import re
from collections.abc import Sequence

from turnlab.formats.rows import fold
from turnlab.formats.transcripts.speakers import (
    ROLE,
    TIME_MARK,
    Labels,
    count_uses,
    is_written_as_name,
    runs_on,
    usual_names,
)
from turnlab.formats.transcripts.template import compiled
from turnlab.text.tokens import ends_sentence

_LONGEST_HEADING = 20
"""In lines. More are speech whose speaker isn't named, unless they are a small part of the file."""
_LONGEST_VALUE = 12
"""In words. A field's value that is longer reads like speech."""
_MEET_TITLE = re.compile(r"(.{1,200} [-–] |📖 )?Transcri(pt|ption|pción|ção)")
_TITLE = re.compile(r"(full |begin |start of )?transcript(ion)?:?", re.IGNORECASE)
FIELD = re.compile(
    r"(call |meeting |interview |start |end )?"
    r"(title|date|time|id|subject|topic|duration|length|location|place|file)( of \w+)?"
    r"|call|meeting|interview|transcript|recorded|recording|participants|attendees|speakers"
    r"|language|source|url|(file|audio) name|audio file|transcribed( by)?|transcriber|summary"
    r"|keywords|notes?|abstract|setting|description|agenda|action items"
    r"|datum|ort|dauer|fecha|lugar|lieu|durée"
)
"""What a cover sheet calls its fields."""
_KEY = re.compile(r"\w+:( |\Z)")
_LEGEND = re.compile(r"([A-Z])\w{0,2}:\s+\1[a-z]{2,20}(?: [A-Z]\w{0,20}){0,2}")
_TIMED = compiled("{timestamp} {text}")


def declared_length(texts: Sequence[str], plain: Sequence[str], tool: str | None) -> int:
    """Return the lines of YAML between two rules at the top, or those down to Meet's title."""
    for number in range(len(plain), 0, -1):
        if "Transcri" in plain[number - 1] and _MEET_TITLE.fullmatch(
            title := _bare(plain[number - 1])
        ):
            below = next(filter(str.strip, plain[number : number + 5]), "")
            if tool == "Google Meet" or (" " in title and TIME_MARK.fit([below])):
                return number
    stripped = [line.strip() for line in texts[:500]]
    if stripped[:1] != ["---"] or "---" not in stripped[1:]:
        return 0
    end = stripped.index("---", 1)
    keys = [line.partition(":")[0] for line in texts[1:end] if _KEY.match(line)]
    below_keys = {line.partition(":")[0] for line in stripped[end:]}
    is_yaml = keys and len(keys) == len(set(keys)) and below_keys.isdisjoint(keys)
    return end + 1 if is_yaml and any(stripped[end + 1 :]) else 0


def length(lines: Sequence[str], labels: Labels, speakers: Sequence[str] = ()) -> int:
    """Return the index of the talk's first line."""
    top = _below_title(lines, labels)
    labels = {index: fit for index, fit in labels.items() if index >= top}
    top = max(top, _below_cover_sheet(lines, labels, set(map(fold, speakers))))
    first = next((index for index in labels if index >= top), None)
    if first is None:
        return _below_unnamed_heading(lines, top)
    above = [index for index in range(top, first) if lines[index].strip()]
    is_small_part = len(labels) >= _LONGEST_HEADING and 3 * first < len(lines)
    if len(above) > _LONGEST_HEADING and not is_small_part:
        return top
    return above[-1] if above and TIME_MARK.fit(lines, above[-1]) else first


def _below_title(lines: Sequence[str], labels: Labels) -> int:
    """Notes may stand above a line that says Transcript. None of their "names" speaks below it."""
    possible = ((n, line[:100]) for n, line in enumerate(lines, 1) if "transcr" in line.lower())
    if not (top := next((n for n, line in possible if _TITLE.fullmatch(_bare(line))), 0)):
        return 0
    above = count_uses({index: fit for index, fit in labels.items() if index < top - 1})
    below = count_uses({index: fit for index, fit in labels.items() if index >= top})
    is_talk_above = len(above) < above.total() / 2
    return top if below and above.keys().isdisjoint(below) and not is_talk_above else 0


def _below_cover_sheet(lines: Sequence[str], labels: Labels, speakers: set[str]) -> int:
    """A label that occurs once, above the talk, is a field unless its words read like speech.

    So is `Interviewer: Ana Ruiz`, though the interviewer speaks below.
    """
    uses = count_uses(labels)
    has_talk, usual = len(uses) < len(labels), usual_names(labels)
    is_punctuated = 3 * sum(map(ends_sentence, lines)) > len(labels)
    # A legend spells out initials, as in `T: Teacher` and `P: Pupil`.
    legend = {n for n in list(labels)[:_LONGEST_HEADING] if _LEGEND.fullmatch(lines[n].strip())}
    legend = legend if len({labels[n].speaker for n in legend}) == len(legend) > 1 else set()
    top = fields = 0
    for index, fit in labels.items():
        name, span = fold(fit.speaker), fit.spans[index].get("text", (0, 0))
        value = lines[index][slice(*span)].strip("*_ \t")
        is_nickname = fit.template.text.startswith("<")
        if fit.time is not None or fit.sent or name in speakers or not name or is_nickname:
            break
        is_value = not ends_sentence(value) and 0 < len(value.split()) <= _LONGEST_VALUE
        if usual[fit.speaker] != fit.speaker and runs_on(lines[index]):
            break  # The first words of someone who goes on under a shorter name.
        if index in legend:
            is_field = True
        elif uses[name] > 1:
            # Words that are no capitalised name end the cover sheet, also in a script without case.
            is_name = is_value and is_written_as_name(value) and value.lstrip("(")[:1].isupper()
            if not (is_name and (ROLE.fullmatch(name) or (fields and value.istitle()))):
                break
            is_field = " " in value and (
                0 < top == index or (is_punctuated and "interview" in name) or "(" in value
            )
        elif FIELD.fullmatch(name):
            is_field = has_talk or top == index or sum(map(ends_sentence, lines[top:index])) < 3
        elif is_value:
            is_name = value.istitle() and bool(ROLE.fullmatch(name) or " " in value)
            is_greeting = not fields and value.isalpha()
            is_field = is_punctuated or 0 < top == index or is_name
            is_field &= has_talk and not is_greeting
        else:
            # In a cover sheet, a sentence is a field too, unless someone known asks or says it.
            is_known = usual[fit.speaker] != fit.speaker or fit.speaker in " ".join(
                lines[max(index - 50, 0) : index]
            )
            is_field = has_talk and fields > 1 and not (is_known or "?" in value)
        if is_field:
            top, fields = index + 1, fields + 1
    return top


def _below_unnamed_heading(lines: Sequence[str], top: int) -> int:
    """Without names, a title shows against the timed lines or the whole sentences below it."""
    filled = [index for index in range(top, len(lines)) if lines[index].strip()]
    timed = [index for index, _ in _TIMED.fits(lines) if index >= top]
    if timed and 3 * len(timed) > len(filled) - (above := filled.index(timed[0])):
        has_heading = any(_is_heading(lines[index]) for index in filled[:above])
        # Nothing can have been said before the recording's first seconds.
        has_heading |= (fit := _TIMED.fit(lines, timed[0])) is not None and fit.time in range(4)
        return timed[0] if has_heading and above <= _LONGEST_HEADING else top
    # A tool or a typist may say in a first line, which is no sentence, that this is a transcript.
    if len(filled) > 1 and re.fullmatch(r"\W{0,5}Trans[ck]ri[^.?!]{0,120}", lines[filled[0]]):
        top = filled.pop(0) + 1
    if sum(ends_sentence(lines[index]) for index in filled) < 0.7 * (len(filled) - 1):
        return top
    for index in filled[:_LONGEST_HEADING]:
        text = _bare(lines[index])
        is_short = not ends_sentence(text) and len(text.split()) <= _LONGEST_VALUE
        is_title = is_written_as_name(text) and " " in text and not TIME_MARK.fit([text])
        if not (lines[index].startswith("# ") or (is_short and (is_title or _is_heading(text)))):
            break
        top = index + 1
    return top


def _is_heading(line: str) -> bool:
    key = fold(_bare(line[:100]).partition(":")[0])
    is_titled = line.startswith(("# ", "http", "Transcription for ", "Interview "))
    return is_titled or bool(FIELD.fullmatch(key) or compiled("{date}").fit([line]))


def _bare(line: str) -> str:
    """Return a line without Markdown's marks of emphasis, headings and images."""
    return re.sub(r"\*|!\[\]\([^()]{0,80}\)", "", line).replace("\xa0", " ").strip().strip("#_ ")
