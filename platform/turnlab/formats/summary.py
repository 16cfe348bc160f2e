"""Says in a line or two what was understood of the files, and what was left out."""

import logging
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice

from turnlab.dialogue import NO_SPEAKER, Dialogue, SourceRow, Turn
from turnlab.formats.reading import Source
from turnlab.formats.zips import as_packed
from turnlab.labels import codes_of, is_composite

log = logging.getLogger(__name__)

_MOST_NAMED = 6
_MOST_PLACES = 20
_IN_FILE = re.compile(r"(.+)(:[\d-]+|\[[^\[]*\])")


class Summary:
    """Counts files and dialogues as they are read."""

    def __init__(self) -> None:
        self._sources: list[Source] = []
        self._counts = Counter[str]()
        self._speakers = Counter[str]()
        self._coders: set[str] = set()
        self._dimensions = Counter[frozenset[str]]()
        """How many turns are coded in just these dimensions."""

    def add_source(self, source: Source) -> None:
        """Take the notes of a file that has been read."""
        self._sources.append(source)

    def add_dialogue(self, dialogue: Dialogue) -> None:
        """Count its turns, speakers, labels and coders."""
        counts = self._counts
        counts["dialogues"] += 1
        counts["turns"] += len(dialogue.turns)
        for turn in dialogue.turns:
            self._speakers[turn.speaker] += 1
            has_acts = bool(turn.segments and turn.segments[0].act)
            if has_acts or turn.concepts is not None:
                counts["drafts" if turn.draft else "labelled"] += 1
            if has_codes := has_acts and is_composite((turn.segments or [])[0].act):
                coded = (codes_of(segment.act).keys() for segment in turn.segments or ())
                self._dimensions[frozenset(set.intersection(*map(set, coded)))] += 1
            for row in turn.source_rows or ():
                if row.coders:
                    self._coders.update(row.coders)
                    counts["ties"] += not has_acts or (has_codes and _is_tied(row, turn))

    def log(self) -> None:
        """Log the summary. What was left out is a warning, so that it shows in Python too."""
        read = [source for source in self._sources if source.layout]
        if read and self._counts["dialogues"]:
            files = str(read[0].path) if len(read) == 1 else f"{len(read):,} files"
            layouts = _some(dict.fromkeys(source.layout for source in read), 3, "; ")
            remarks = dict.fromkeys(remark for source in read for remark in source.remarks)
            sentences = [f"Read {files} as {layouts}: {self._contents()}.", *islice(remarks, 3)]
            log.info("%s", as_packed(" ".join(sentences)))
        log_left_out(self._sources)

    def _contents(self) -> str:
        counts, names = self._counts, [name for name, _ in self._speakers.most_common()]
        if counts["dialogues"] == counts["turns"] and names == ["user"]:
            parts = [_counted(counts["turns"], "single utterance")]
        else:
            parts = [_counted(counts["dialogues"], "dialogue"), _counted(counts["turns"], "turn")]
            speakers = f"{_counted(len(names), 'speaker')} ({_some(names, _MOST_NAMED)})"
            parts.append("no named speakers" if set(names) <= {NO_SPEAKER} else speakers)
        parts.append(f"{_share(counts['labelled'], counts['turns'])} labelled")
        if counts["drafts"]:
            parts.append(f"{_share(counts['drafts'], counts['turns'])} drafted")
        every = frozenset[str]().union(*self._dimensions)
        if partly := self._dimensions.total() - self._dimensions[every]:
            parts.append(f"{_counted(partly, 'turn')} in only some dimensions")
        if self._coders:
            ties = _counted(counts["ties"], "tied row")
            parts.append(f"{_counted(len(self._coders), 'coder')} with {ties} left unlabelled")
        return ", ".join(parts)


def log_left_out(sources: Iterable[Source]) -> None:
    """Log in one line what the readers of these files left out, if anything."""
    left_out: dict[str, list[str]] = {}
    for source in sources:
        for what, places in source.left_out.items():
            left_out.setdefault(what, []).extend(map(as_packed, places))
    kinds = []
    for what, places in left_out.items():
        most = _MOST_PLACES if len(places) <= _MOST_PLACES else 3  # A partial list gives examples.
        kinds.append(f"{what} ({_some(_shortened(places), most)})")
    if kinds:
        log.warning("Left out: %s.", "; ".join(kinds))


def _is_tied(row: SourceRow, turn: Turn) -> bool:
    """Tell whether a row's label lacks a dimension that its coders coded."""
    segments = turn.segments or []
    label = segments[max(bisect_right(segments, row.start, key=lambda s: s.start) - 1, 0)].act
    return any(codes_of(own).keys() - codes_of(label).keys() for own in row.coders.values())


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _share(part: int, whole: int) -> str:
    """Only none is 0%, and only all are 100%."""
    percent = round(100 * part / max(whole, 1))
    return f"{min(max(percent, 1), 99) if 0 < part < whole else percent}%"


def _shortened(places: list[str]) -> list[str]:
    """Name a file once for its lines, tiers or sheets, as in `a.txt:3, 7`."""
    shortened, last = [], None
    for place in places:
        match = _IN_FILE.fullmatch(place)
        file = match and match[1]
        shortened.append(match[2].lstrip(":") if match and file == last else place)
        last = file
    return shortened


def _some(names: Collection[str], most: int, separator: str = ", ") -> str:
    shown: Iterable[str] = (" ".join(name.split())[:200] for name in islice(names, most))
    return separator.join(shown) + (f" and {len(names) - most:,} more" if len(names) > most else "")
