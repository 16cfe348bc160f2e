"""Tries the options that might settle a doubt about a table, and advises those that work."""

import re
import shlex
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps
from itertools import islice
from typing import Any, TypeVar, cast

from turnlab.dialogue import NO_SPEAKER
from turnlab.errors import Suggestion, Unclear, UserError
from turnlab.formats.reading import Located, ReadOptions, Source

TRIED_ROWS = 2000
_MOST_TRIALS, _MOST_SUGGESTIONS, _MOST_NAMED = 10, 3, 4
_Reader = TypeVar("_Reader", bound=Callable[..., Iterator[Located]])


class Doubt(UserError):
    """A table that may be read in several ways. Each of `choices` names some of its columns."""

    def __init__(self, problem: str, *choices: dict[str, str]) -> None:
        super().__init__(problem)
        self.choices = choices


class Trial(Source):
    """A file of which only the first `TRIED_ROWS` rows are read, to see what an option gives."""


def with_advice(read: _Reader) -> _Reader:
    """Make a reader refuse a doubtful table with advice. Its last arguments are those of all."""

    @wraps(read)
    def advising(*arguments: Any) -> Iterator[Located]:
        *others, source, options = arguments
        try:
            yield from read(*arguments)
        except Doubt as doubt:
            if isinstance(source, Trial):
                raise
            trial = source.path, source.name
            raise _advised(doubt, lambda o: read(*others, Trial(*trial), o), options) from None

    return cast(_Reader, advising)


def _advised(
    doubt: Doubt, read: Callable[[ReadOptions], Iterator[Located]], options: ReadOptions
) -> Unclear:
    """A choice that leads to another doubt is completed, so that one option is enough."""
    waiting, suggestions, advice, obstacle = deque(doubt.choices), list[Suggestion](), [], ""
    for _ in range(_MOST_TRIALS):
        if not waiting or len(suggestions) == _MOST_SUGGESTIONS:
            break
        # These signs would part the option's pairs, and don't count in a name.
        columns = {meaning: re.sub("[,=]", " ", n) for meaning, n in waiting.popleft().items()}
        option = f"--columns {shlex.quote(','.join(map('='.join, columns.items())))}"
        try:
            gives = _described(read(replace(options, columns={**options.columns, **columns})))
        except Doubt as further:
            waiting.extendleft(columns | choice for choice in further.choices[:1])
            waiting.extend(columns | choice for choice in further.choices[1:])
        except UserError as error:
            obstacle = obstacle or f" With {option} it stops here: {error}"
        else:
            suggestions += [Suggestion({"columns": columns}, gives)] if gives else []
            advice += [f" Adding {option} gives {gives}."] if gives else []
    preview = " `turnlab corpus preview FILE` shows its rows, and --columns names what they hold."
    message = f"{doubt}{''.join(advice) or preview}{obstacle}"
    return Unclear(message, str(doubt), suggestions)


def _described(found: Iterator[Located]) -> str:
    """Say who speaks in a reading and how it starts. If nobody says anything, say nothing."""
    dialogues = [located.dialogue for located in islice(found, TRIED_ROWS)]
    if not (turns := [turn for dialogue in dialogues for turn in dialogue.turns if turn.text]):
        return ""
    speakers = [name[:40] for name, _ in Counter(turn.speaker for turn in turns).most_common()]
    more = f" and {len(speakers) - _MOST_NAMED:,} more" if len(speakers) > _MOST_NAMED else ""
    size = "one dialogue" if len(dialogues) == 1 else "several dialogues"
    who = f"of {', '.join(speakers[:_MOST_NAMED])}{more}"
    if len(turns) == len(dialogues) and speakers == ["user"]:
        size, speakers = "single utterances", [NO_SPEAKER]
    who = "without speakers" if speakers == [NO_SPEAKER] else who
    act = next((act for dialogue in dialogues for act in dialogue.acts()), "")
    start = " ".join(turns[0].text.split())
    acts = f"with acts such as '{act[:40]}', " if act else ""
    return f"{size} {who}, {acts}starting '{start[:40]}{'...' * (len(start) > 40)}'"
