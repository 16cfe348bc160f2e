"""Makes a layout from what a user points at in a file. Each function returns a new layout."""

import re

from turnlab.errors import UserError
from turnlab.formats.layout import Layout, as_layout
from turnlab.formats.transcripts.template import DATE, TIMESTAMP, Span, compiled

_CLOCK = r"\d\d?[:.]\d\d(?:[:.]\d\d)?(?:\s?[ap]\.?m\b\.?)?"
_VARYING = re.compile(
    rf"(?P<dated>(?P<date>{DATE})(?P<between>\W{{1,3}}){_CLOCK})|(?P<day>{DATE})"
    rf"|(?P<time>(?![\[(])(?:{TIMESTAMP}|\d+\.\d+s?))|(?P<number>\d+)|(?P<gap>\s+)|[{{}}]",
    re.IGNORECASE,
)
_SEPARATOR = re.compile(
    rf"(?:\W{{0,10}}?(?:{DATE}|{TIMESTAMP}|\d+(?=[]>}}\t]|\s[|=~>$])))*+"
    r"""[^\w\s]{0,3}+\s*+(?:[^\w\s"'(\[.…]{1,3}\s++)?""",
    re.IGNORECASE,
)
"""What stands between a name and its words: perhaps a time, and then signs."""
_LONGEST_LITERAL = 80


def mark_turn(
    layout: Layout,
    line: str,
    speaker: Span | None,
    time: Span | None = None,
    text: Span | None = None,
) -> Layout:
    """Add the template in which these characters of the line are its speaker, time and text."""
    if speaker and line[slice(*speaker)].rstrip().endswith((":", "：")):
        speaker = speaker[0], speaker[0] + len(line[slice(*speaker)].rstrip()) - 1
    template = template_of(line, speaker, time, text)
    fit = compiled(template).fit([line])
    if not fit or (speaker and fit.speaker != line[slice(*speaker)].strip()):
        raise UserError("No layout could be made from that. Select the speaker's whole name alone.")
    others = [other for other in layout.template if other != template]
    names = [*(layout.speakers or ["*"]), fit.speaker] if speaker else layout.speakers
    skip = [other for other in layout.skip if not compiled(other).fit([line])]
    return _with(layout, template=[template, *others], speakers=[*dict.fromkeys(names)], skip=skip)


def mark_not_speech(layout: Layout, line: str) -> Layout:
    """Skip this line, and those that differ from it only in their numbers."""
    return _with(layout, skip=[*dict.fromkeys([*layout.skip, like(line)])])


def mark_start(layout: Layout, line: str) -> Layout:
    """Start the talk with this line."""
    return _with(layout, start=like(line, keeps_numbers=True))


def mark_end(layout: Layout, line: str) -> Layout:
    """End the talk above this line."""
    return _with(layout, end=like(line, keeps_numbers=True))


def template_of(
    line: str, speaker: Span | None, time: Span | None = None, text: Span | None = None
) -> str:
    """Return the template of lines like this one."""
    given = {"speaker": speaker, "time": time, "text": text}
    spans = {name: _stripped(line, span) for name, span in given.items() if span}
    if not spans:
        raise UserError("Select the speaker, the time or the words of a line.")
    if not text:
        first, last = min(spans.values())[0], max(spans.values())[1]
        after = separator.end() if (separator := _SEPARATOR.match(line, last)) else last
        before = re.match(r"\s*(.*[\w.?!])\W+\Z", line[max(first - 2000, 0) : first])
        if line[after:].strip():
            spans["text"] = after, len(line)
        elif before and len(re.findall(r"[^\W\d]{2,}", _VARYING.sub(" ", before[1]))) > 1:
            spans["text"] = 0, first - (len(before[0]) - before.end(1))
    elif text[0] >= max(span[0] for span in spans.values()) and (
        len(re.findall(r"[^\W\d]+", line[text[1] :])) > 0
    ):
        spans["text"] = spans["text"][0], len(line)  # Only the first words were selected.
    template, reached, used = "", 0, set(spans)
    for name, (start, end) in sorted(spans.items(), key=lambda item: item[1]):
        if start < reached:
            raise UserError("The speaker, the time and the words can't overlap.")
        template, reached = f"{template}{_general(line[reached:start], used)}{{{name}}}", end
    return (template + _general(line[reached:], used)).strip()


def _stripped(line: str, span: Span) -> Span:
    start, end = span
    if not (0 <= start < end <= len(line) and (chosen := line[start:end]).strip()):
        raise UserError("Select some characters of the line.")
    return end - len(chosen.lstrip()), start + len(chosen.rstrip())


def like(line: str, keeps_numbers: bool = False) -> str:
    """Return a template for this line and, unless it keeps the numbers, those with other ones."""
    start = line.strip()[:_LONGEST_LITERAL]
    is_cut = len(line.strip()) > len(start) and " " in start
    start = start.rpartition(" ")[0] if is_cut else start
    literal = re.sub(r"[{}]", r"\g<0>\g<0>", start)
    pattern = literal if keeps_numbers else re.sub(r"\d{1,9}", "{number}", literal)
    return pattern.replace("\\", "{any}") + "{any}" * (len(line.strip()) > len(start))


def _general(literal: str, used: set[str]) -> str:
    """Put fields in place of the dates, times and numbers in the characters between two fields."""

    def field(match: re.Match[str]) -> str:
        if match["gap"]:
            return "\\t" if "\t" in match[0] or (match[0] == literal and len(literal) > 2) else " "
        if match["number"] or not match.lastgroup:
            return "{number}" if match["number"] else match[0] * 2
        names = ("time", "end") if match["time"] else ("date",)
        if (name := next((name for name in names if name not in used), None)) is None:
            return "{any}"
        used.add(name)
        return f"{{date}}{match['between']}{{clock}}" if match["dated"] else f"{{{name}}}"

    return _VARYING.sub(field, literal)


def _with(layout: Layout, **changes: object) -> Layout:
    return as_layout(layout.model_dump() | changes)
