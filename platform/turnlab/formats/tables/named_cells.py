"""Tables that name their speakers in a cell, as in `Ana: words`, or in the names of columns."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from turnlab.errors import UserError
from turnlab.formats.tables.header import CODER_PREFIX, Header, Record
from turnlab.formats.tables.names import LIKELY, USUAL, key

_NAME = re.compile(
    r"(?P<before>\A|\n|[;|] |\|[A-Z]{1,8}\||(?<=[.?!] ))[ \t\xa0]{0,8}"
    r"(?P<name>[\w#][\w#'.-]{0,20}(?: [\w.]{1,20}){0,2}(?: \([\w .-]{1,30}\))?(?= ?[:：]\s)"
    r"|(?<!.)\[\w{1,20}\](?= )|(?<!.)(?:USER|ASSISTANT|AGENT|CUSTOMER)(?=\r?\n))"
    r"(?: ?[:：])?\s"
)
_ACT = re.compile(r"\(([a-z_]{2,20})\)(?=\w)")
"""As in `Teacher: (probing)How many?`. A remark such as `(laughs)` has a space after it."""
_RARE_NAME = 0.02
"""Words before a colon are no name if they come in fewer rows than this share."""
_UNCODED = "#N/A"
_LIST = re.compile(r"""\[\s*\{\s*["']""")
_SPEAKER_KEYS = [*map(key, " ".join(USUAL["speaker"] + USUAL["role"]).split()), *LIKELY["speaker"]]
_TEXT_KEYS = [*map(key, " ".join(USUAL["text"]).split()), *LIKELY["text"]]


class Names(NamedTuple):
    """The speakers that a column's texts name."""

    speakers: frozenset[str] = frozenset()
    has_calls: bool = False
    """Whether a text holds several turns."""
    has_acts: bool = False
    """Whether most such texts have an act after a name."""


def find_names(texts: Sequence[str]) -> Names:
    """Return the speakers, if most texts start with one."""
    if 2 * sum(map(bool, listed := list(map(_listed_turns, texts)))) > len(texts):
        return Names(frozenset(who for turns in listed for who, *_ in turns), has_calls=True)
    texts = [text[:20_000].lstrip() for text in texts]
    found = [list(_NAME.finditer(text)) for text in texts]
    every = [match for matches in found for match in matches]
    # Where turns have lines of their own, `So the answer is:` within a line names nobody.
    has_lines = any(match["before"] == "\n" for match in every)
    uses = Counter(m["name"] for m in every if not has_lines or m["before"] or not m.start())
    common = {name for name, count in uses.items() if count > max(1, _RARE_NAME * len(texts))}
    named = [_names_in(text, common) for text in texts]
    starting = [m for m in named if m and (m[0].start() == 0 or _fill_most_lines(m))]
    if len(uses) < 2 or len(starting) <= len(texts) / 2:
        return Names()
    firsts = {matches[0]["name"] for matches in found if matches and matches[0].start() == 0}
    has_calls = sum(map(len, named)) >= 1.5 * len(starting)
    coded = sum(any(_ACT.match(m.string, m.end()) for m in matches) for matches in starting)
    return Names(frozenset(common | firsts), has_calls, has_calls and coded > len(starting) / 2)


def _listed_turns(cell: str) -> list[tuple[str, str, dict[str, str]]]:
    """Return each turn's speaker, words and other values, if a cell lists them as objects."""
    for parse in (json.loads, ast.literal_eval) if _LIST.match(cell) else ():  # pandas writes repr.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, LookupError):
            turns = []
            for fields in map(dict, parse(cell)):
                names = {key(str(name)): name for name in fields}
                speaker, text = (
                    fields.pop(names[next(filter(names.__contains__, keys), "")])
                    for keys in (_SPEAKER_KEYS, _TEXT_KEYS)
                )
                if isinstance(speaker, dict | list) or not isinstance(text, str | None):
                    return []
                others = {str(name): str(v) for name, v in fields.items() if v is not None}
                turns.append((str(speaker), text or "", others))
            return turns
    return []


def _fill_most_lines(names: list[re.Match[str]]) -> bool:
    """A title or a remark may stand above the turns."""
    lines = sum(map(bool, map(str.strip, names[0].string.split("\n"))))
    return sum(match["before"] == "\n" for match in names) > max(3, lines / 2)


def _names_in(text: str, known: frozenset[str] | set[str]) -> list[re.Match[str]]:
    """A marker such as `|EOM|` settles where turns start, and so does a name on every line."""
    matches = list(_NAME.finditer(text))
    if any(len(match["before"]) > 2 for match in matches):
        return [match for match in matches if len(match["before"]) > 2 or not match.start()]
    lines = sum(map(bool, map(str.strip, text.split("\n"))))
    at_start = {m for m in matches if m["before"] == "\n" or m.start() == 0}
    is_script = len(at_start) == lines > 1
    return [m for m in matches if m["name"] in known or (is_script and m in at_start)]


def with_speakers(record: Record, header: Header, call: str) -> Iterator[Record]:
    """Yield a record for each name in the text. `call` is the id of a row that is a dialogue."""
    cells, others, text = dict(record.cells), dict(record.others), record.cells["text"]
    names = _names_in(text, header.speakers_in_text)
    if header.has_calls:
        if not text:
            yield record._replace(cells={"text": ""})
            return
        cells.setdefault("dialogue", call)
        for name in cells.keys() & {"act", "start_time", "end_time"}:  # Those of the whole call.
            others[f"whole {name}"] = cells.pop(name)
        if _LIST.match(text) or text == "[]":
            yield from _with_listed_turns(Record(record.place, cells, others))
            return
    else:
        names = [match for match in names[:1] if match.start() == 0]
    starts = [("", 0), *((match["name"].strip("#[]"), match.end()) for match in names)]
    for (speaker, start), end in zip(starts, [*(m.start() for m in names), None], strict=True):
        if words := text[start:end].strip():
            own = {"speaker": speaker, "text": words}
            if header.has_acts_in_text:
                act = _ACT.match(words)
                own |= {"act": act[1], "text": words[act.end() :]} if act else {"act": _UNCODED}
            yield Record(record.place, cells | own, dict(others))


def _with_listed_turns(record: Record) -> Iterator[Record]:
    """Beside an `assistant`, the `system` gives instructions, which nobody said."""
    place, cells, others = record
    if not (turns := _listed_turns(cells["text"])) and cells["text"] != "[]":
        raise UserError(f"{place}: this cell is no whole list of turns with speakers and texts")
    is_instructed = any(speaker == "assistant" for speaker, *_ in turns)
    if orders := [text for speaker, text, _ in turns if is_instructed and speaker == "system"]:
        others = others | {"instructions": "\n".join(orders)}
    for speaker, text, own in turns:
        if text.strip() and not (is_instructed and speaker == "system"):
            yield Record(place, cells | {"speaker": speaker, "text": text.strip()}, others | own)


def with_turns(record: Record, header: Header, cells: Sequence[str], call: str) -> Iterator[Record]:
    """Yield a record for each speaker's cell. An act for the whole row goes to one of them."""
    cells = [*cells, *[""] * (len(header.names) - len(cells))]
    spoken = [own for own in header.exchange if cells[own.number].strip()]
    if not spoken:
        yield record._replace(cells={"text": ""})
        return
    shared, others = dict(record.cells), dict(record.others)
    if header.has_calls:
        shared["dialogue"] = call
    for name in shared.keys() & {"start_time", "end_time"} if len(spoken) > 1 else ():
        others[f"whole {name}"] = shared.pop(name)
    has_acts = "act" in shared or any(own.acts is not None for own in header.exchange)
    labelled = spoken[0 if header.labels_first_turn else -1]
    for own in spoken:
        turn = shared | {"speaker": own.speaker, "text": cells[own.number].strip()}
        if own.acts is not None:
            turn["act"] = cells[own.acts].strip()
        elif has_acts and (own is not labelled or "act" not in shared):
            turn["act"] = _UNCODED
        is_theirs = own is labelled or not header.has_coders
        kept = {
            n: c if is_theirs or not n.startswith(CODER_PREFIX) else "" for n, c in others.items()
        }
        yield Record(record.place, turn, kept)
