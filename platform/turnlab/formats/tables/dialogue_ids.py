"""Tells a table's dialogues apart, where no column has a usual name for them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, groupby, pairwise

from turnlab.formats.reading import Source
from turnlab.formats.tables.advice import Doubt
from turnlab.formats.tables.coder_rows import coder_column, is_unit_id
from turnlab.formats.tables.header import CODER_PREFIX, HEADINGS, Record
from turnlab.formats.tables.names import IDS, WORDS, key, words_of

_MOST_IDS = 0.7
"""A column with more values than this share of its rows numbers the rows."""
_LEAST_TURNS = 3
"""A dialogue that only its content marks has at least this many turns, on average."""
_NO_IDS = ("commentary", "asides", "codes", "coders", "sent")


def find_ids(
    records: list[Record], source: Source, named: Mapping[str, str], is_list: bool
) -> bool:
    """Give the records their dialogues' ids, and tell whether there are any.

    `is_list` says that they have neither speakers nor times, so that only a sure name counts.
    """
    first, coder = records[0], coder_column(records[0], named)
    names = [name for name in first.others if not name.startswith(CODER_PREFIX) and name != coder]
    voices = [record.cells.get("speaker") or record.cells.get("role") for record in records]
    is_asked = named.get("dialogue") == HEADINGS
    if column := not is_asked and _column_of_ids(names, voices, records, is_list):
        is_group = IDS["group"].fullmatch(key(column))
        for record, name in zip(records, _cells(records, column), strict=True):
            record.cells["dialogue"] = name
            if not is_group:  # A group stays a column too, by which dialogues can be compared.
                record.others.pop(column, None)
        source.remarks.append(f"The column '{column}' tells the dialogues apart.")
        return True
    if (is_list or coder) and not is_asked:
        return False
    sections = [record.cells.get(HEADINGS, ":") for record in records]
    titles = [section.partition(":")[2] for section in dict.fromkeys(sections)]
    if len(titles) > 1:
        given = titles if titles[0] else titles[1:]  # The first may stand above the header.
        if not (is_asked or (len(given) > 1 and all(map(IDS["heading"].fullmatch, given)))):
            place = records[sections.count(sections[0])].place
            problem = f"{place}: a heading or a further header stands above this row."
            raise Doubt(problem, {"dialogue": HEADINGS}, {"dialogue": ""})
        starts, where = _changes(sections), "below each heading"
    else:
        found = {n: _restarts(_cells(records, n), voices) for n in names if is_unit_id(n)}
        if not (numbered := next((name for name in found if any(found[name])), None)):
            return False
        starts, where = found[numbered], f"where '{numbered}' restarts"
    are_ids = "sheet" not in first.cells and all(titles) and len(set(titles)) == len(titles) > 1
    stem = "/".join(filter(None, [source.name, first.cells.get("sheet")]))
    for record, number in zip(records, accumulate(starts, initial=0), strict=True):
        record.cells["dialogue"] = titles[number] if are_ids else f"{stem}-{number + 1}"
    source.remarks.append(f"A dialogue starts {where}. If not, add --columns dialogue=.")
    return True


def _column_of_ids(
    names: list[str], voices: list[str | None], records: list[Record], is_list: bool
) -> str | None:
    """Return the column that surely holds ids, or raise a `Doubt` about those that may."""
    for name in (name for name in names if IDS["sure"].fullmatch(key(name))):
        if 1 < len({*_cells(records, name)} - {""}) <= _MOST_IDS * len(records):
            return name
    columns = {name: _cells(records, name) for name in names}
    sizes = {name: len([*groupby(cells)]) for name, cells in columns.items()}
    grouped = [n for n, size in sizes.items() if 1 < size == len({*columns[n]}) < len(records)]
    grouped.sort(key=sizes.__getitem__)
    # An `id` may also number the turns, or pairs of them. A dialogue has more changes of speaker.
    turns = len([*groupby(voices)])
    lively = [name for name in grouped if 2 * sizes[name] < turns]
    if (bare := next((name for name in lively if key(name) == "id"), None)) or is_list:
        return bare
    restarts = [_restarts(cells, voices) for cells in columns.values()] if lively else []
    renumbered = [name for name in lively if _changes(columns[name]) in restarts]
    groups = [name for name in grouped if IDS["group"].fullmatch(key(name))]
    doubtful = [name for name in grouped if IDS["possible"].search(name) and name not in groups]
    sure = [name for name in renumbered if _may_hold_ids(name)] or ([] if doubtful else groups)
    if sure := [name for name in sure if all(columns[name])]:
        return sure[-1]
    doubtful = (
        doubtful
        or renumbered
        or [n for n in lively if _may_hold_ids(n) and _has_own_speakers(columns[n], voices)]
        or [n for n in columns if _may_hold_ids(n) and _has_titles(columns[n], records)]
    )
    if doubtful:
        problem = f"no column is named dialogue, but '{doubtful[0]}' looks like one."
        choices = ({"dialogue": name} for name in [*doubtful[:2], ""])
        raise Doubt(f"{records[0].place}: {problem}", *choices)
    return None


def _cells(records: list[Record], name: str) -> list[str]:
    return [record.others.get(name, "").strip() for record in records]


def _may_hold_ids(name: str) -> bool:
    return not any(WORDS[kind].search(words_of(name)) for kind in _NO_IDS)


def _changes(cells: Sequence[object]) -> list[bool]:
    """Tell for each row but the first whether its cell differs from the one above."""
    return [above != below for above, below in pairwise(cells)]


def _restarts(cells: list[str], voices: list[str | None]) -> list[bool]:
    """Tell for each row but the first whether a count of the rows starts again at 0 or 1 there.

    A count of each turn's sentences starts again too, but it never rises with a new speaker.
    """
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return []
    steps = list(pairwise(map(int, cells)))
    at_turns = [b > a for (a, b), is_new in zip(steps, _changes(voices), strict=True) if is_new]
    are_first = all(below <= 1 for above, below in steps if below < above)
    return [b < a for a, b in steps] if are_first and 3 * sum(at_turns) > len(at_turns) else []


def _has_own_speakers(cells: list[str], voices: list[str | None]) -> bool:
    """Tell whether each value has several turns, and a speaker who is heard nowhere else."""
    if sum(_changes(voices)) < _LEAST_TURNS * len(set(cells)):
        return False
    pairs = set(zip(cells, voices, strict=True))
    uses = Counter(voice for _, voice in pairs)
    return {cell for cell, voice in pairs if uses[voice] == 1} == set(cells)


def _has_titles(cells: list[str], records: list[Record]) -> bool:
    """Tell whether a column has words in the first row, and new ones in only a few rows below."""
    # The turns of one row share its cells.
    rows = {record.place: cell for record, cell in zip(records, cells, strict=True)}
    titles = list(filter(None, rows.values()))
    is_sparse = 1 < len(titles) == len({*titles}) <= min(len(cells) / _LEAST_TURNS, len(rows) - 1)
    return bool(cells[0]) and is_sparse and all(any(map(str.isalpha, title)) for title in titles)
