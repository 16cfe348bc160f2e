"""Refuses a transcript whose reading is in doubt, and suggests a layout that was tried on it."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from turnlab.dialogue import NO_SPEAKER, Turn
from turnlab.errors import Suggestion, Unclear, UserError
from turnlab.formats.catalogue import UNCHECKED
from turnlab.formats.layout import Layout, as_layout, shipped
from turnlab.formats.pointing import template_of
from turnlab.formats.reading import Located, ReadOptions, Source
from turnlab.formats.transcripts.speakers import ANSWERS, SENTENCE_STARTS

_NAME = re.compile(r"(?<![\w'])(?![AP]M\b)[^\W\d_a-z]\w*(?: [^\W_a-z]\w*(?![\w:.]\d)){0,2}")
_NICKNAME = re.compile(r"[\W\d]*+([a-z][\w-]{2,})")
_LINES, _TRIES = 200, 4


class _Tried(NamedTuple):
    """A layout in which the file was read without any doubt."""

    option: str
    """The value for `--layout`, as a shell takes it."""
    layout: Layout
    turns: Sequence[Turn]


class Misreading(Unclear):
    """A transcript whose turns are very likely not those that were said."""

    turns: Sequence[Turn] = ()


def checked(
    read: Callable[[Source, ReadOptions], Iterator[Located]], source: Source, options: ReadOptions
) -> Iterator[Located]:
    """Yield a reader's dialogues, and refuse a transcript whose reading is in doubt."""

    def attempt(keys: Mapping[str, object], name: str = "") -> list[_Tried]:
        with suppress(UserError):
            layout = as_layout((options.layout or Layout()).model_dump() | dict(keys))
            found = list(read(Source(source.path, source.name), replace(options, layout=layout)))
            turns = [turn for located in found for turn in located.dialogue.turns]
            if turns and not any(located.doubt for located in found):
                return [_Tried(name or _as_option(keys), layout, turns)]
        return []

    doubt = None
    for located in read(source, options):
        if not doubt and (doubt := located.doubt):
            lines, path = located.free_text, source.path
            number = next((n for n, line in enumerate(lines, 1) if doubt.example in line), 1)
            sign = f"{path}:{number}: {doubt.cause}, such as '{doubt.example[:60]}'"
            if not options.has_template:
                remedied = (tried for keys in doubt.remedies for tried in attempt(keys))
                best = _by_names(lines, attempt) or next(remedied, None) or _by_questions(attempt)
                raise _refusal(sign, source, located.dialogue.turns, best)
            source.remarks.append(f"Check the layout at {sign}.")
        yield located


def _refusal(sign: str, source: Source, turns: Sequence[Turn], best: _Tried | None) -> Misreading:
    problem, advice, suggestions = f"{sign}, so this layout seems to be an unknown one.", "", []
    if best:
        gives = _described(best.turns)
        suggestions = [Suggestion({"layout": best.layout.model_dump(exclude_defaults=True)}, gives)]
        advice = f" --layout {best.option} gives {gives}."
    error = Misreading(
        f"{problem}{advice} `turnlab corpus preview {source.path}` shows how each line is read. "
        f"--format {UNCHECKED} keeps this reading, and --format lines reads each line as it is.",
        problem,
        suggestions,
    )
    error.turns = turns
    return error


def _by_names(lines: Sequence[str], attempt: Callable[..., list[_Tried]]) -> _Tried | None:
    """Try the commonest forms of the lines in which the same names stand."""
    places = []
    for line in [line for line in lines if line.strip() and len(line) < 2000][:_LINES]:
        names = list(_NAME.finditer(line))
        for name in {*names[:1], *names[-1:]}:
            first_word = name.start(), name.start() + len(name[0].split()[0])
            places += [(line, span) for span in sorted({name.span(), first_word})]
        if nickname := _NICKNAME.match(line):
            places.append((line, nickname.span(1)))
    uses = Counter(line[slice(*span)] for line, span in places)
    templates = Counter(template_of(x, span) for x, span in places if uses[x[slice(*span)]] > 1)
    # Of forms that are as common, the one with more signs says more.
    found = [
        tried
        for template in sorted(templates, key=lambda t: (-templates[t], -len(t), t))[:_TRIES]
        for tried in attempt({"template": template})
        if 2 * templates[template] >= min(len(tried.turns), 20)
        and all(t.text[:1] not in ":;=|" and t.speaker != NO_SPEAKER for t in tried.turns[:-1])
        and are_people(tried.turns)
        # If each speaker always starts with the same word, that is the rest of the name.
        and len({(t.speaker, t.text.partition(" ")[0]) for t in tried.turns})
        > len({turn.speaker for turn in tried.turns})
    ]
    return max(found, key=_merit, default=None)


def _by_questions(attempt: Callable[..., list[_Tried]]) -> _Tried | None:
    """Try the shipped layouts in which only their form tells questions from answers."""
    for name in (name for name, entry in shipped().items() if not entry.is_detected):
        for tried in attempt(as_layout(name).model_dump(exclude_defaults=True), name):
            asked, asked_back = (sum("?" in t.text for t in tried.turns[n::2]) for n in (0, 1))
            is_asking = 4 * asked > len(tried.turns) and tried.turns[0].speaker != "Respondent"
            if is_asking and asked > asked_back and are_people(tried.turns):
                return tried
    return None


def _merit(tried: _Tried) -> tuple[int, int, int]:
    """Most turns, then fewest speakers, and then whole names, whose rest would be in the words."""
    names = {turn.speaker for turn in tried.turns}
    return len(tried.turns), -len(names), sum(map(len, names))


def are_people(turns: Sequence[Turn]) -> bool:
    """Tell whether several speakers take turns, none of them a word with which sentences start."""
    names = {turn.speaker for turn in turns}
    words = {name.lower().strip(",.") for name in names if len(name) > 1}
    is_speech = not words.isdisjoint(ANSWERS | SENTENCE_STARTS | {"the", "you"})
    return 1 < len(names) <= len(turns) / 2 and not is_speech


def _as_option(keys: Mapping[str, object]) -> str:
    [(key, value)] = keys.items()
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if key == "template" and isinstance(value, str):
        return f"'{value}'" if re.search('["$]', value) else f'"{value}"'
    return f"talk.yaml, a file with the line `{key}: {json.dumps(value, ensure_ascii=False)}`,"


def _described(turns: Sequence[Turn]) -> str:
    names = list(dict.fromkeys(turn.speaker for turn in turns))
    if names == [NO_SPEAKER]:
        return f'{len(turns):,} turns without speakers, ending "{turns[-1].text[-60:]}"'
    *others, last = names if len(names) <= 6 else [*names[:5], "others"]
    listed = f"{', '.join(others)} and {last}" if others else last
    return f'{len(turns):,} turns of {listed}, starting "{turns[0].speaker}: {turns[0].text[:60]}"'
