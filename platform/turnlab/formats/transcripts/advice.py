"""Finds layouts for a refused transcript, and keeps those that work on it."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from turnlab.dialogue import NO_SPEAKER, Turn
from turnlab.errors import Suggestion, Unclear, UserError
from turnlab.formats.catalogue import UNCHECKED
from turnlab.formats.layout import Layout, as_layout, shipped
from turnlab.formats.pointing import template_of
from turnlab.formats.reading import Located, ReadOptions, Source
from turnlab.formats.transcripts.front_matter import FIELD
from turnlab.formats.transcripts.misreadings import IN_A_LIST, find_misreading, list_items
from turnlab.formats.transcripts.speakers import ANSWERS, SENTENCE_STARTS

_NAME = re.compile(r"(?<![\w'])(?![AP]M\b)[^\W\d_a-z]\w*(?: [^\W_a-z]\w*(?![\w:.]\d)){0,2}")
_NICKNAME = re.compile(r"[\W\d]*+([a-z][\w-]{2,})")
_LINES, _TRIES = 200, 4


class _Advice(NamedTuple):
    option: str
    """The value for `--layout`, as a shell takes it."""
    layout: Layout
    gives: str


class Misreading(Unclear):
    """A transcript whose turns are very likely not those that were said."""

    turns: Sequence[Turn] = ()


def checked(
    read: Callable[[Source, ReadOptions], Iterator[Located]], source: Source, options: ReadOptions
) -> Iterator[Located]:
    """Yield a reader's dialogues, and refuse a transcript whose reading is in doubt."""

    def read_in(layout: Layout) -> list[Turn]:
        tried = read(Source(source.path, source.name), replace(options, layout=layout))
        return [turn for located in islice(tried, 1) for turn in located.dialogue.turns]

    for located in read(source, options):
        turns, lines = located.dialogue.turns, located.free_text
        if lines and (sign := find_misreading(turns, lines, source.path)):
            if not options.has_template:
                raise refusal(sign, source.path, turns, lines, options.layout, read_in)
            source.remarks.append(f"Check the layout at {sign}.")
        yield located


def refusal(
    sign: str,
    path: Path,
    turns: Sequence[Turn],
    lines: Sequence[str],
    given: Layout | None,
    read: Callable[[Layout], Sequence[Turn]],
) -> Misreading:
    """Return the error for a sign of misreading, with a layout if `read` finds one to work."""
    problem, advice, suggestions = f"{sign}, so this layout seems to be an unknown one.", "", []
    given = given or Layout()
    found = _without_list(turns, lines, given, read, path) if IN_A_LIST in sign else None
    if found := found or _best_layout(lines, given, read, path) or _for_questions(read):
        option, layout, gives = found
        suggestions = [Suggestion({"layout": layout.model_dump(exclude_defaults=True)}, gives)]
        advice = f" --layout {option} gives {gives}."
    error = Misreading(
        f"{problem}{advice} `turnlab corpus preview {path}` shows how each line is read. "
        f"--format {UNCHECKED} keeps this reading, and --format lines reads each line as it is.",
        problem,
        suggestions,
    )
    error.turns = turns
    return error


def _best_layout(
    lines: Sequence[str], given: Layout, read: Callable[[Layout], Sequence[Turn]], path: Path
) -> _Advice | None:
    """Try the commonest forms of the lines in which the same names stand."""
    places = []
    for line in [line for line in lines if line.strip()][:_LINES]:
        if len(line) < 2000 and (names := list(_NAME.finditer(line))):
            for name in {names[0], names[-1]}:
                first_word = name.start(), name.start() + len(name[0].split()[0])
                places += [(line, span) for span in sorted({name.span(), first_word})]
        if len(line) < 2000 and (nickname := _NICKNAME.match(line)):
            places.append((line, nickname.span(1)))
    uses, templates = Counter(line[slice(*span)] for line, span in places), Counter[str]()
    for line, span in places:
        if uses[line[slice(*span)]] > 1:
            templates[template_of(line, span)] += 1
    found = []
    # Of forms that are as common, the one with more signs says more.
    for template in sorted(templates, key=lambda t: (-templates[t], -len(t), t))[:_TRIES]:
        with suppress(UserError):
            turns = read(layout := given.model_copy(update={"template": (template,)}))
            is_usual = 2 * templates[template] >= min(len(turns), 20)
            is_whole = all(turn.text and turn.speaker != NO_SPEAKER for turn in turns[:-1])
            if (
                is_usual
                and is_whole
                and are_people(turns)
                and not find_misreading(turns, lines, path)
            ):
                found.append((layout, turns))
    if not found:
        return None
    layout, turns = max(found, key=lambda tried: _merit(tried[1]))
    quote = "'" if '"' in layout.template[0] or "$" in layout.template[0] else '"'
    return _Advice(f"{quote}{layout.template[0]}{quote}", layout, _described(turns))


def _without_list(
    turns: Sequence[Turn],
    lines: Sequence[str],
    given: Layout,
    read: Callable[[Layout], Sequence[Turn]],
    path: Path,
) -> _Advice | None:
    """Try ending the talk above the list that gave the speakers, and above that list's heading."""
    end = min(list_items(turns, lines), default=0)
    for index in reversed(range(end)):
        line = lines[index].strip()
        is_heading = line.startswith(("#", "**", "- ", "* ", "•")) or line.endswith((":", "："))
        if is_heading or FIELD.fullmatch(line.lower()):
            end = index
        elif any(map(str.isalnum, line)):
            break
    template, *rest = textwrap.wrap(lines[end].strip()[:200], 60) or [""]
    template = template.replace("{", "{{").replace("}", "}}") + "{any}" * bool(rest)
    with suppress(UserError):
        kept = read(layout := given.model_copy(update={"end": template}))
        is_unnamed = {turn.speaker for turn in kept} == {NO_SPEAKER}
        if is_unnamed and not find_misreading(kept, lines, path):
            quoted = json.dumps(template, ensure_ascii=False)
            option = f"talk.yaml, a file with the line `end: {quoted}`,"
            gives = f'{len(kept):,} turns without speakers, ending "{kept[-1].text[-60:]}"'
            return _Advice(option, layout, gives)
    return None


def _for_questions(read: Callable[[Layout], Sequence[Turn]]) -> _Advice | None:
    """Try the shipped layouts in which only their form tells questions from answers."""
    for name in (name for name, entry in shipped().items() if not entry.is_detected):
        with suppress(UserError):
            turns = read(layout := as_layout(name))
            asked, asked_back = (sum("?" in t.text for t in turns[n::2]) for n in (0, 1))
            if are_people(turns) and 4 * asked > len(turns) and asked > asked_back:
                return _Advice(name, layout, _described(turns))
    return None


def _merit(turns: Sequence[Turn]) -> tuple[int, int, int]:
    """Most turns, then fewest speakers, and then whole names, whose rest would be in the words."""
    names = {turn.speaker for turn in turns}
    return len(turns), -len(names), sum(map(len, names))


def are_people(turns: Sequence[Turn]) -> bool:
    """Several speakers take turns, and none is a word with which sentences start."""
    names = {turn.speaker for turn in turns}
    words = {name.lower().strip(",.") for name in names if len(name) > 1}
    is_speech = not words.isdisjoint(ANSWERS | SENTENCE_STARTS | {"the", "you"})
    return 1 < len(names) <= len(turns) / 2 and not is_speech


def _described(turns: Sequence[Turn]) -> str:
    *names, last = list(dict.fromkeys(turn.speaker for turn in turns))
    listed = f"{', '.join(names[:5])} and {'others' if len(names) > 5 else last}"
    first = f"{turns[0].speaker}: {turns[0].text[:60]}"
    return f'{len(turns):,} turns of {listed}, starting "{first}"'
