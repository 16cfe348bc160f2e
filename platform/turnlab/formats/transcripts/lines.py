"""Says what each line of a transcript is: the start of a turn, more of it, a time, or no speech."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from turnlab.dialogue import NO_SPEAKER
from turnlab.formats.layout import Layout, Shipped, shipped
from turnlab.formats.rows import fold
from turnlab.formats.transcripts import asides, front_matter
from turnlab.formats.transcripts.asides import HEADINGS, PAUSE
from turnlab.formats.transcripts.speakers import (
    TIME_MARK,
    Labels,
    count_uses,
    find_labels,
    is_chat,
    usual_names,
)
from turnlab.formats.transcripts.template import Fit, Span, compiled

TITLES = "titles of dialogues"
_RULE = re.compile(r"[-=_*~]{3,}|([*-] ){2,}[*-]|(\. +){4,}\.")
_EMPTY = re.compile(rf"{_RULE.pattern}|\*\*|#{{1,6}}|&nbsp;|```\w*")
"""A line without words: a rule, or what is left of an empty paragraph in Markdown."""
_LINE_NUMBER = re.compile(r"\s{0,8}(?:[A-Z](?=\d{3}))?(\d{1,6})(?:[ \t]+|\Z)")
_PAGE = re.compile(r"\s{20,}+\d{1,4}\s*")
"""Among numbered lines, a number that stands alone and far to the right."""
_TIME_ALONE = (TIME_MARK, compiled("{timestamp}:"), compiled("#{timestamp}#"))
_TIME_FIRST = tuple(compiled(f"{{timestamp}}{sign} {{text}}") for sign in (" -", ":", ""))
_DIGIT = re.compile(r"\d")
_NOTE = re.compile(r"(\S+ )?notes?|notas?( de .*)?|anmerkung|topic|theme", re.IGNORECASE)
_TITLE = re.compile(
    r"\W{0,20}(?:dialog(?:ue)?|conversation|interview|call|chat|session|transcript|gespräch"
    r"|entretien|entrevista|diálogo|conversación|对话|対話)"
    r"\s?#?(\d+)\W{0,20}(?:(?<=[:–—(-] )[^.?!]*)?",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Line:
    """A line or paragraph that isn't empty, and what it became."""

    number: int
    """Counted from 1."""
    text: str
    kind: Literal["turn", "continued", "time", "left out"] = "continued"
    reason: str = ""
    """What it is, if it or a part of its words was left out."""
    speaker: str | None = None
    spans: dict[str, Span] = field(default_factory=dict)
    """Where the speaker, the time and the text stand in it."""
    fit: Fit | None = None
    """What the template found, on the line that starts a turn or holds a time."""

    @property
    def words(self) -> str:
        """The speech in it."""
        return self.text[slice(*self.spans["text"])].strip() if "text" in self.spans else ""

    def leave_out(self, reason: str) -> None:
        """Mark it as nobody's speech."""
        self.kind, self.reason, self.spans = "left out", reason, {}


class Understood(NamedTuple):
    """A transcript's lines, and the layout in which they were read."""

    lines: list[Line]
    layout: Layout
    """The user's, with the templates that were detected."""
    description: str
    heading: str


def understand(
    texts: Sequence[str], given: Layout | None = None, margins: Iterable[int] = ()
) -> Understood:
    """Read a transcript's lines. `margins` are the indices of those that repeat on each page."""
    given = given or Layout()
    plain = ["" if _EMPTY.fullmatch(text.strip()) else text for text in texts]
    lines = {n: Line(n + 1, texts[n]) for n, text in enumerate(plain) if text.strip()}

    def leave_out(indices: Iterable[int], reason: str) -> None:
        for index in indices:
            if plain[index].strip():
                lines[index].leave_out(reason)
                plain[index] = ""

    leave_out(margins, "headers and footers")
    start = _first_fit(given.start, plain, 0)
    end = _first_fit(given.end, plain, (start or 0) + 1)
    leave_out(range(len(plain) if end is None else end, len(plain)), asides.BELOW)
    leave_out(range(start or 0), HEADINGS)
    leave_out(fitting(given.skip, plain), "lines that the layout skips")
    tools, tool = tools_in(plain), None
    for entry in tools:
        if notices := fitting(entry.skip, plain):
            leave_out(notices, f"notices of {(tool := entry.description)}")
    if start is None:
        leave_out(range(front_matter.declared_length(texts, plain, tool)), HEADINGS)
    if has_numbers := _blank_numbers(plain):
        leave_out([n for n, text in enumerate(plain) if _PAGE.fullmatch(text)], "page numbers")
        rest = (re.sub(r"\A\s*\{number\}(\s|\\t)+(?=\S)", "", t) for t in given.template)
        given = given.model_copy(update={"template": tuple(rest)})

    layout, labels = find_labels(plain, given)
    if isinstance(layout, Shipped):
        leave_out(sorted({*fitting(layout.skip, plain)} - labels.keys()), "notices")
    titles = fitting(given.title, plain) if given.title else _titles(plain, labels)
    leave_out(titles, TITLES)
    labels = {n: fit for n, fit in labels.items() if plain[n]}
    if not is_chat(labels):
        # `Question 2:` and `Note:` name no speaker, unless the talk would lack one without them.
        written = (n for n, fit in labels.items() if not fit.template.speaker)
        sections = {n for n in written if asides.SECTION.fullmatch(plain[n][:2000])}
        notes = {n for n, fit in labels.items() if _NOTE.fullmatch(fit.speaker)}
        others = {n: fit for n, fit in labels.items() if n not in sections and n not in notes}
        if len(count_uses(others)) > 1:
            labels = others
            leave_out(notes, "remarks")
    if start is None:
        leave_out(range(front_matter.length(plain, labels, given.speakers)), HEADINGS)
    # Nor does `Date:` between the turns, if it comes no more often than a cover sheet does.
    uses = count_uses(labels := {n: fit for n, fit in labels.items() if plain[n]})
    fields = {x for x in uses if uses[x] <= (len(titles) or 1) and front_matter.FIELD.fullmatch(x)}
    if fields and len(uses) > len(fields) + 1 and not is_chat(labels):
        leave_out((n for n, fit in labels.items() if fold(fit.speaker) in fields), "remarks")
        labels = {n: fit for n, fit in labels.items() if plain[n]}
    heading = [line.number for line in lines.values() if line.reason == HEADINGS]
    if is_chat(labels):
        heads = {_before_speaker(template) for template in layout.template} - {"{any}"}
        named = {index for fit in labels.values() for index in fit.spans}
        leave_out(sorted({*fitting(heads, plain)} - named), "notices")
    _mark_turns(lines, plain, labels)
    talk = [line for line in lines.values() if line.kind != "left out"]
    _trim(talk, given, "notices")
    if layout is not given:
        _trim(talk, layout, "notices")
    for entry in tools:
        _trim(talk, entry, f"notices of {entry.description}")
    if not labels:
        asides.among_unnamed([line for line in talk if line.kind != "left out"])
    elif not is_chat(labels):
        rules = [n for n, text in enumerate(texts, 1) if n - 1 not in lines and _RULE.match(text)]
        asides.among_named([line for line in talk if line.kind != "left out"], rules, has_numbers)
        _leave_out_silent(list(lines.values()))

    description = f"text from {tool}" if tool else "text without names"
    if given.template:
        description = "text in the given layout"
    elif labels and isinstance(layout, Shipped):
        description = description if tool and not is_chat(labels) else layout.description
        found = {"template": layout.template, "speakers": given.speakers or layout.speakers}
        found |= {"skip": (*layout.skip, *given.skip), "trim": (*layout.trim, *given.trim)}
        given = given.model_copy(update=found)
    above = (texts[n] if n in lines else "" for n in range(max(heading, default=0)))
    return Understood(list(lines.values()), given, description, "\n".join(above).strip())


def _first_fit(template: str | None, lines: Sequence[str], start: int) -> int | None:
    fits = compiled(template).fits(lines) if template else ()
    return next((index for index, _ in fits if index >= start), None)


def tools_in(lines: Sequence[str]) -> list[Shipped]:
    """Return the entries of the tools whose notices may be among these lines."""
    whole = "\n".join(lines).lower()
    return [
        entry
        for entry in shipped().values()
        if not entry.template and any(compiled(t).may_fit(whole) for t in entry.skip + entry.trim)
    ]


def fitting(templates: Collection[str], lines: Sequence[str]) -> list[int]:
    """Return the indices of the lines that fit, perhaps but for a full stop."""
    whole = "\n".join(lines).lower() if templates else ""
    if not (possible := [t for t in map(compiled, templates) if t.may_fit(whole)]):
        return []
    cut = [line.rstrip().removesuffix(".").rstrip("_") for line in lines]
    fits = [fit for t in possible for _, fit in t.fits(lines)]
    # With a full stop, `And then he left the meeting.` is speech.
    fits += [f for t in possible for _, f in t.fits(cut) if not re.search(" [a-z]", f.speaker)]
    fits = [fit for fit in fits if not re.search(r"[.?!] ", fit.speaker)]
    return sorted({index for fit in fits for index in fit.spans})


def _before_speaker(template: str) -> str:
    """In a chat, a line with a date and no speaker is a notice."""
    head = re.split(r"<?\{speaker\}", template)[0]
    return f"{head}{{any}}" if head and compiled(head).is_dated else "{any}"


def _blank_numbers(lines: list[str]) -> bool:
    """If the lines are numbered, as for conversation analysis, put spaces in the numbers' place."""
    matches = {n: match for n, line in enumerate(lines) if (match := _LINE_NUMBER.match(line))}
    steps = sum(int(b[1]) == int(a[1]) + 1 for a, b in pairwise(matches.values()))
    if steps < max(2, 0.6 * sum(bool(line.strip()) for line in lines)):
        return False
    for index, match in matches.items():
        lines[index] = " " * match.end() + lines[index][match.end() :]
    return True


def _mark_turns(lines: Mapping[int, Line], plain: Sequence[str], labels: Labels) -> None:
    """A line without a name goes on from the one above. In a text without names, each is a turn."""
    talk = [index for index, line in lines.items() if line.kind != "left out"]
    parts = {index: spans for fit in labels.values() for index, spans in fit.spans.items()}
    rest = [n for n in talk if n not in parts and _DIGIT.search(plain[n], 0, 50)]
    rest = [] if is_chat(labels) else rest  # In a message, a time is words.
    alone = {n: fit for n in rest for t in _TIME_ALONE if (fit := t.fit(plain, n))}
    first = {n: fit for n in rest for t in _TIME_FIRST[::-1] if (fit := t.fit(plain, n))}
    has_times = not labels and 2 * len(first.keys() | alone.keys()) > len(talk)
    names, speaker = usual_names(labels), NO_SPEAKER
    for index in talk:
        line, text = lines[index], plain[index]
        is_timed = index in first and (has_times or (labels and text.lstrip()[0] in "[("))
        if index in labels:
            speaker = names.get(labels[index].speaker, speaker)
            line.kind, line.fit, line.spans = "turn", labels[index], parts[index]
        elif index in parts:
            line.spans = parts[index]
        elif index in alone and not PAUSE.fullmatch(text.strip()):
            line.kind, line.fit, line.spans = "time", alone[index], alone[index].spans[index]
        elif is_timed and not PAUSE.match(text.lstrip()):
            line.kind, line.fit, line.spans = "turn", first[index], first[index].spans[index]
        else:
            line.kind = "continued" if labels or not text.strip() else "turn"
            line.spans = {"text": (len(text) - len(text.lstrip()), len(text))}
        line.speaker = speaker


def _titles(lines: Sequence[str], labels: Labels) -> list[int]:
    """Find lines such as `Dialogue 2`. They count if each has its own number, and names below."""
    numbers = {
        n: match[1]
        for n, line in enumerate(lines)
        if len(line) < 200 and (match := _TITLE.fullmatch(line.strip()))
    }
    parts = pairwise([*numbers, len(lines)])
    have_talk = all(sum(n in labels for n in range(a + 1, b)) > 1 for a, b in parts)
    are_distinct = len(set(numbers.values())) == len(numbers) > 1
    return list(numbers) if are_distinct and (have_talk or not labels) else []


def _leave_out_silent(lines: Sequence[Line]) -> None:
    """A name starts no turn if only a notice stood below it."""
    for name, notice, below in zip(lines, lines[1:], [*lines[2:], None], strict=False):
        is_empty = name.kind == "turn" and not name.words and not notice.words
        if is_empty and "notices" in notice.reason and (not below or below.kind != "continued"):
            name.leave_out(notice.reason)


def _trim(talk: Sequence[Line], layout: Layout, reason: str) -> None:
    """Take out what a tool has put in place of a message's words, or beside them."""
    # Words such as "I left the meeting" or "12" are speech, even if such lines are skipped.
    skip = [t for t in layout.skip if "{speaker}" not in t and re.sub(r"\{\w+\}|\W", "", t) != ""]
    skip += [t for t in layout.skip if t.startswith("\u200e")]
    if not skip and not layout.trim:
        return
    words = [line.text[slice(*line.spans["text"])] if line.words else "" for line in talk]
    for index in fitting(skip, words):
        talk[index].leave_out(reason)
    for template in map(compiled, layout.trim):
        for index, fit in template.fits(words):
            if (line := talk[index]).words and not line.reason:
                start, (first, last) = line.spans["text"][0], fit.spans[index].get("text", (0, 0))
                line.spans = line.spans | {"text": (start + first, start + last)}
                line.reason = reason
