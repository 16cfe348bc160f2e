"""Matches lines against a template such as `[{time}] {speaker}: {text}`.

Matching takes linear time whatever the template. A speaker has a bounded length, every other field
but `{text}` and `{any}` is matched once, and each of those two takes the shortest stretch after
which the next part of the template fits, without going back on it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress, count
from typing import NamedTuple

from turnlab.errors import UserError, unknown
from turnlab.formats.times import seconds

LONGEST_TEMPLATE = 500
Span = tuple[int, int]

_HALF_DAY = r"(?:\s?(?:[ap]\.?\s?m\b\.?|Uhr|vorm\.|nachm\.))"
_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d{1,3})?(?!:?\d)"
_SECONDS = r"\d{1,6}\.\d{1,3}s?"
# Sets of letters that ignore case are slow to compile, and every timed template holds these.
_MONTH = r"(?:jan|feb|mar|mär|apr|may|mai|jun|jul|aug|sep|oct|okt|nov|dec|dez)[^\W\d]{0,6}\.?"
DATE = (
    r"(?:\d{1,4}[-/.年]\s?\d\d?[-/.月]\s?\d{1,4}[.日]?"
    rf"|(?:[^\W\d]{{3,9}},\s)?(?:\d\d?\.?[\s-]{_MONTH}[\s-]\d{{2,4}}|{_MONTH}\s\d\d?,?\s\d{{4}}))"
)
_TO = r"\s{0,2}(?:-{1,2}>?|[–—→,]|to)\s{0,2}"
_MOMENT = rf"(?:{DATE}[,T\s]{{1,3}})?{_CLOCK}{_HALF_DAY}?"
_UNTIL = rf"(?:{_TO}(?:{_CLOCK}|{_SECONDS}){_HALF_DAY}?)?"
TIMESTAMP = (
    rf"(?:(?P<bracket>[\[(]\s?)?(?:{_MOMENT}|{_SECONDS}(?(bracket)|(?=\s?--?>))){_UNTIL}"
    r"(?(bracket)\s?[\])]))"
)
_ANY_TIME = rf"(?:{_MOMENT}|\d{{1,3}}[:.]\d\d?[:.]\d\d?(?!\d)|\d{{1,9}}(?:[.,]\d{{1,6}})?s?)"
_FIELDS = {
    "speaker": r"[^\s:：*](?:[^:：\t]{0,78}?[^\s:：])??",
    "text": r"(?:.*?\S)??",
    "any": r"(?:.*?\S)??",
    "time": rf"(?>{TIMESTAMP}|{_ANY_TIME})",
    "timestamp": rf"(?>{TIMESTAMP})",
    "end": rf"(?>{_ANY_TIME})",
    "date": rf"(?>{DATE}|today(?:\sat)?|yesterday(?:\sat)?)",
    "clock": rf"(?>(?:[午上下오][前後午전후]\s?)?\d\d?[:.]\d\d(?:[:.]\d\d)?{_HALF_DAY}?)",
    "number": r"\d{1,9}+",
}
_LIKE = {":": r"\s*+(?:：|:(?!//|(?<=\d:)\d)(?:_(?=\s))?)", "-": "[-–—]", '"': '["“”]'}
"""What these signs of a template also stand for. The colon of a time or an address is none."""
_TOKEN = re.compile(r"\{\{|\}\}|\{(\w*)\}|\s+|\w+|.")
_NAMED = re.compile(r"\{speaker=([^{}]+)\}")
_LEAD = (
    r"[\s\u200e\u200f\ufeff]*+"
    r"(?:[#>•-]{1,6}+\s*+|\d{1,5}(?:[.)]|(?=\t))\s++|!\[\]\([^()]{0,80}\)\s?)?"
)
"""Markdown's marks of a heading, a quotation or a list, and a speaker's picture."""
_SIGNS = {
    "{timestamp}": re.compile(r"[:.]\d"),
    "{clock}": re.compile(r"[:.]\d"),
    "{date}": re.compile(rf"{DATE}|today|yesterday", re.IGNORECASE),
    **{sign: re.compile(re.escape(sign)) for sign in "<>[(|•·（【@–—*"},
    "}: ": re.compile(r"[:：](?!(?<=\d:)\d)"),
    "-": re.compile("[-–—]"),
    "A. ": re.compile(r"\.(?<=[Aa*_]\.)"),
    "\t": re.compile(r"\t|\s\s|\*\*"),
}
"""What a line must hold to fit a template with such a part. It is quicker to find than a fit."""
_AFTER_NO_TITLE = r"(?<!\bM[rs])(?<!\bMrs)(?<!\bDr)"
_TIME_OF_DAY = re.compile(rf"{DATE}|{_HALF_DAY}", re.IGNORECASE)
_FIGURE = re.compile(r"\d[\d:]*(?:\.\d\d?\.\d\d?|[.,]\d+(?![:\d]))?")


class Fit(NamedTuple):
    """What a template found in a line, or in several."""

    template: "Template"
    spans: dict[int, dict[str, Span]]
    """Where each field stands, by the line's index."""
    speaker: str
    time: float | None
    end_time: float | None
    sent: str
    """A date or a time of day, as it was written."""


@dataclass(frozen=True)
class Template:
    """A compiled template."""

    text: str
    lines: tuple[str, ...]
    fields: frozenset[str]
    word: str
    """The longest word of its first line, in lower case. A line without it can't fit."""
    speaker: str
    """Who says such lines, where they hold no name: `{speaker=Interviewer}> {text}`."""

    @cached_property
    def patterns(self) -> list[re.Pattern[str]]:
        """One for each of its lines. Most shipped templates never need theirs."""
        return [_pattern(line, has_end="end" in self.fields) for line in self.lines]

    @cached_property
    def signs(self) -> tuple[re.Pattern[str], ...]:
        """What a line must hold to fit the first of its lines."""
        return tuple(sign for part, sign in _SIGNS.items() if part in self.lines[0])

    def may_fit(self, text: str) -> bool:
        """False if no line of this text, which is in lower case, can fit."""
        return self.word in text and all(sign.search(text) for sign in self.signs)

    @cached_property
    def is_dated(self) -> bool:
        """True for the template of a chat, whose times are those of the day."""
        return not self.fields.isdisjoint({"date", "clock"})

    def fit(self, lines: Sequence[str], index: int = 0) -> Fit | None:
        """Match the line at this index and, for a template of several lines, those below it."""
        spans: dict[int, dict[str, Span]] = {}
        found: dict[str, str] = {}
        for pattern in self.patterns:
            while spans and index < len(lines) and not lines[index].strip():
                index += 1
            if index == len(lines) or not (match := pattern.match(lines[index])):
                return None
            spans[index] = {
                name: match.span(name) for name in pattern.groupindex if name in _FIELDS
            }
            found |= match.groupdict()
            index += 1
        speaker = found.get("speaker", self.speaker)
        written = [found[name] for name in ("date", "clock", "time", "end") if name in found]
        if not written:
            return Fit(self, spans, speaker, None, None, "")
        if self.is_dated or (_TIME_OF_DAY.search(written[0]) and written[0].count(".") != 2):
            return Fit(self, spans, speaker, None, None, " ".join(written).strip("[]()"))
        figures = _FIGURE.findall(" ".join(written))
        times = [seconds(f.replace(".", ":") if f.count(".") == 2 else f) for f in figures]
        start, end = [*times, None][:2] if "time" in found else [None, times[0]]
        return Fit(self, spans, speaker, start, end, "")

    def fits(self, lines: Sequence[str], signs: "Signs | None" = None) -> Iterator[tuple[int, Fit]]:
        """Yield the index of each line where it fits, with what it found."""
        for index in (signs or Signs(lines)).holding(self.signs):
            has_word = lines[index] and (not self.word or self.word in lines[index].lower())
            if has_word and (fit := self.fit(lines, index)):
                yield index, fit


class Signs:
    """Remembers which lines hold which sign, for the many templates that are tried on them."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines, self._whole = lines, "\n".join(lines)
        self._found: dict[tuple[re.Pattern[str], ...], list[int]] = {}
        self._found[()] = list(compress(count(), lines))

    def holding(self, signs: tuple[re.Pattern[str], ...]) -> list[int]:
        """Return the indices of the lines that hold all of these signs."""
        if signs not in self._found:
            lines, search = self._lines, signs[-1].search
            others = self.holding(signs[:-1])
            if len(signs) == 1 and not search(self._whole):
                others = []
            self._found[signs] = [n for n in others if search(lines[n])]
        return self._found[signs]


@lru_cache(maxsize=1024)
def compiled(template: str) -> Template:
    """Check and compile a template. `\\n` and `\\t` may be spelt out, as on a command line."""
    if len(template) > LONGEST_TEMPLATE:
        raise UserError(f"a template has at most {LONGEST_TEMPLATE} characters")
    text = template.replace("\\n", "\n").replace("\\t", "\t")
    speaker = named[1].strip() if (named := _NAMED.search(text)) else ""
    text = _NAMED.sub("", text)
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if len(lines) > 1 and lines[-1] == "{text}":
        lines.pop()  # Lines that fit no template go on from the one above anyway.
    if not lines:
        raise UserError("a template can't be empty")
    fields = [token[1] for token in _TOKEN.finditer(text) if token[1] is not None]
    for name in fields:
        if name not in _FIELDS:
            raise UserError(f"'{template}' has an {unknown('field', name, _FIELDS)}")
    kept = ["time" if name == "timestamp" else name for name in fields]
    if twice := [name for name in kept if kept.count(name) > 1 and name not in ("any", "number")]:
        raise UserError(
            f"'{template}' has {{{twice[0]}}} twice. A turn's last time is {{end}}, and {{any}} "
            "stands for what isn't needed."
        )
    words = re.findall(r"[a-z\u3040-\ud7a3]+", re.sub(r"\{\w+\}", " ", lines[0].lower()))
    return Template(
        template, tuple(lines), frozenset(kept), max(words, key=len, default=""), speaker
    )


def _pattern(line: str, has_end: bool) -> re.Pattern[str]:
    """Translate one line of a template. Each `{text}` or `{any}` opens an atomic group."""
    bold = "" if "*" in line or "__" in line else r"(?:\*{1,3}+|__)?+"
    groups, after_space = [r"\s*+" if line.startswith(("{text}", "\u200e")) else _LEAD], False
    last = None
    for token in _TOKEN.finditer(line):
        name, literal = token[1], token[0][0] if token[0] in ("{{", "}}") else token[0]
        # Spaces may stand between a name or words and the signs around them.
        if not (after_space or literal.isspace()) and {name, last} & {"speaker", "text", "any"}:
            groups[-1] += r"\s*+"
        if name in ("text", "any"):
            # Asterisks after a space belong to the words.
            groups[-1] += "" if after_space or not token.start() else bold
            body = r".*" if token.end() == len(line) else _FIELDS[name]
            groups.append(f"(?P<text>{body})" if name == "text" else body)
        elif name == "number":
            groups[-1] += bold + _FIELDS[name]
        elif name:
            name = "time" if name == "timestamp" else name
            body = _FIELDS["end" if name == "time" and has_end else token[1]]
            groups[-1] += f"{bold}(?P<{name}>{body})"
        elif "\t" in literal:
            groups[-1] += rf"{bold}(?:(?=\s?\t|\s\s)|(?<=\*\*)(?=\s))\s++"
        elif literal.isspace():
            groups[-1] += rf"{bold}(?:\s++|(?<=[:：\])>】）])|(?=[\[(:])|\Z)"
        elif literal == ":" and re.match(r"//|\d|\{number\}", line[token.end() :]):
            groups[-1] += ":"
        elif literal == "." and last == "speaker":
            groups[-1] += rf"{_AFTER_NO_TITLE}{bold}\."
        else:
            groups[-1] += bold + _LIKE.get(literal, re.escape(literal))
        after_space, last = literal.isspace(), name
    groups[-1] += rf"{bold}\s*+\Z"
    return re.compile(groups[0] + "".join(f"(?>{g})" for g in groups[1:]), re.IGNORECASE | re.S)
