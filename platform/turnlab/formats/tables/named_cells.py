"""Tables whose texts name their speakers: `Ana: words`, or a whole call in one cell."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from turnlab.formats.tables.header import Header, Record

_NAME = re.compile(
    r"(?:\A|\n|[;|] |\|[A-Z]{1,8}\||(?<=[.?!] ))[ \t]{0,8}"
    r"([\w#][\w#'.-]{0,20}(?: [\w.]{1,20}){0,2}) ?[:：]\s"
)


def find_names(texts: Sequence[str]) -> tuple[frozenset[str], bool]:
    """The speakers, if most texts start with one, and whether a text holds several turns."""
    found = [list(_NAME.finditer(text[:20_000])) for text in texts]
    uses = Counter(match[1] for matches in found for match in matches)
    starting = [matches for matches in found if matches and matches[0].start() == 0]
    names = {name for name, count in uses.items() if count > max(1, len(texts) / 50)}
    if len(uses) < 2 or 2 * sum(matches[0][1] in names for matches in starting) <= len(texts):
        return frozenset(), False
    has_calls = sum(uses[name] for name in names) >= 1.5 * len(starting)
    return frozenset(names | {matches[0][1] for matches in starting}), has_calls


def with_speakers(record: Record, header: Header, call: str) -> Iterator[Record]:
    """A record for each name in the text. `call` is the id of a row that is a dialogue."""
    cells, others, text = dict(record.cells), dict(record.others), record.cells["text"]
    names = [match for match in _NAME.finditer(text) if match[1] in header.speakers_in_text]
    if header.has_calls:
        if not text:
            yield record._replace(cells={})
            return
        cells.setdefault("dialogue", call)
        for name in cells.keys() & {"act", "start_time", "end_time"}:  # Those of the whole call.
            others[f"whole {name}"] = cells.pop(name)
    else:
        names = [match for match in names[:1] if match.start() == 0]
    starts = [("", 0), *((match[1].strip("#"), match.end()) for match in names)]
    for (speaker, start), end in zip(starts, [*(m.start() for m in names), None], strict=True):
        if words := text[start:end].strip():
            yield Record(record.place, cells | {"speaker": speaker, "text": words}, dict(others))
