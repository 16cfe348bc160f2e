"""From a table's records to dialogues, whatever file holds the table."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count, groupby, islice, pairwise
from typing import Any, TypeVar

from turnlab.dialogue import NO_SPEAKER, SPLITS, Dialogue, fold_split, is_missing
from turnlab.errors import UserError
from turnlab.formats.acts import Recoding, usual_spellings
from turnlab.formats.coders import majority
from turnlab.formats.layout import shipped
from turnlab.formats.reading import Located, ReadOptions, Source, at
from turnlab.formats.rows import Row, build_turns, fold
from turnlab.formats.tables.advice import Doubt
from turnlab.formats.tables.cells import number, other_columns, read_dimensions, to_row
from turnlab.formats.tables.code_rows import Repeats, in_document_order, paragraph_column
from turnlab.formats.tables.coder_rows import coder_column, merge_coders
from turnlab.formats.tables.coding import Group, Typed, coding_of
from turnlab.formats.tables.dialogue_ids import find_ids
from turnlab.formats.tables.entities import with_entities
from turnlab.formats.tables.header import DIMENSIONS, Record, field_name, is_standard, key
from turnlab.formats.tables.names import NOTICE_SPEAKERS
from turnlab.formats.tables.order import by_dialogue, may_be_posts
from turnlab.labels import is_composite

_T = TypeVar("_T")
_TIMES = {"start", "end", "time", "timestamp"}
_SIGNS_OF_TALK = {"dialogue", "speaker", "role", "start_time", "end_time"}
_POSTS = (
    "The rows have no speakers and were sent far apart, so each is read on its own. "
    "If they are one dialogue, add --columns dialogue=."
)
EXCERPT = "turns_missing"
"""A field of a drafted dialogue from whose sheet many turns were deleted."""
_OWN_FIELDS = set(Dialogue.model_fields)
_TRUTH_VALUES = {"true": True, "false": False}
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,100}")
_REPLY = "replyto"
_REMARK = re.compile(r"\[[^\[\]]*\]|\(+[^()]*\)+|<[^<>]*>|\*.*")


def read_sheet(
    records: Iterable[Record], source: Source, options: ReadOptions
) -> Iterator[Located]:
    """Yield the dialogues of a table. Without speakers, dialogues and times, each row is one."""
    typed, repeats = Typed(), Repeats(options)
    recoding, numbers = Recoding(options.recode), count(1)

    def counted() -> Iterator[Record]:
        counts, places, waiting_id = typed.counts, typed.places, ""
        notices = set(shipped()["whatsapp"].skip)
        for record in repeats.noted(records):
            place, cells, others = record
            act = cells.get("act", "")
            is_notice = cells["text"] in notices or cells.get("speaker") in NOTICE_SPEAKERS
            is_notice = is_notice and _is_uncoded(record)
            if is_notice or not (act or cells["text"] or cells.get("speaker") or cells.get("role")):
                what = "notices" if is_notice else "rows without speaker, text and act"
                source.leave_out(what, place)
                waiting_id = cells.get("dialogue") or waiting_id  # It may be given only here.
                continue
            if waiting_id:
                cells["dialogue"], waiting_id = cells.get("dialogue") or waiting_id, ""
            counts[act] += 1
            places.setdefault(act, place)
            for column in other_columns(*others).coders.values() if others else ():
                counts[act := others[column].strip()] += 1
                places.setdefault(act, place)
            yield record

    def merged(groups: Iterable[Group]) -> Iterator[Group]:
        for group, is_list in groups:
            group = group if is_list else in_document_order(group)
            group = repeats.merged(group, is_list) if adds_codes else group
            group = merge_coders(group, options.columns, in_order=not is_list)
            if group := _with_speakers(group, source):
                yield group, is_list

    groups = _grouped(counted(), source, options)
    if not (top := list(islice(groups, 1))):  # Grouping has then seen and counted all rows.
        return
    if (adds_codes := repeats.are_codes()) and not (options.codebook or options.takes):
        source.remark("A repeated text adds a code to its segment. If not, add --takes one.")
    sample = next((r for r in top[0][0] if r.cells.get(DIMENSIONS)), top[0][0][0])
    typed.marked = read_dimensions(sample.cells.get(DIMENSIONS, ""), sample.place)
    typed.has_blanks = "act" in sample.cells and "" in typed.counts
    coding, acts = coding_of(typed, adds_codes, source, options), dict(typed.counts.most_common())
    spellings = {} if coding else usual_spellings(acts, options.known_acts)
    groups = merged(chain(_emptied(top), groups))
    for group, is_single in _singly(coding.labelled(groups) if coding else groups):
        first, rows = group[0], _rows(group, spellings, recoding)
        for row in rows if coding else ():
            if coding and row.audit_record and not all(map(is_composite, row.audit_record.said)):
                row.audit_record = row.audit_record.relabelled(coding.drafted)
        if (split := fold_split(first.cells["split"])) is not None and split not in SPLITS:
            raise UserError(
                f"{first.place}: split is train, dev or test. "
                "If the column means something else, add --columns split=."
            )
        unnamed = "/".join(filter(None, [source.name, first.cells.get("sheet")]))
        name = first.cells.get("dialogue") or unnamed
        if is_single:
            name, rows[0].speaker, rows[0].role = f"{unnamed}-{next(numbers)}", "user", "user"
        fields = _dialogue_fields(group)
        if _is_excerpt(rows):
            fields[EXCERPT] = "yes"
        # A long dialogue would otherwise be held as records, as rows and as turns all at once.
        group.clear()
        with at(first.place):
            turns = with_entities(build_turns(rows, options.given_segments), source, first.place)
            rows.clear()
            dialogue = Dialogue(id=name, split=split, turns=turns, **fields)
        yield Located(first.place, dialogue)


def least_rows(dialogue: Dialogue) -> int:
    """Return how many rows it takes in a table, before a model has cut its turns."""
    return sum(len(turn.segments or [turn]) for turn in dialogue.turns)


def _grouped(records: Iterator[Record], source: Source, options: ReadOptions) -> Iterator[Group]:
    """Yield the records of each dialogue, or of each list of single utterances."""
    if (first := next(records, None)) is None:
        return
    tables: list[Iterable[Record]] = [chain([first], records)]
    if not first.cells.keys() & {"dialogue", "turn"}:
        sheets = groupby(chain([first], records), lambda row: row.cells.get("sheet"))
        tables = [list(sheet) for _, sheet in sheets]
    # Replies and coders' rows may stand apart from the rest of their dialogue.
    may_scatter = bool(coder_column(first, options.columns)) or _REPLY in map(key, first.others)
    may_scatter |= bool(paragraph_column(first))
    for table in tables:
        rows = table if isinstance(table, list) else []
        signs = rows[0].cells.keys() & _SIGNS_OF_TALK if rows else {"dialogue"}
        lacks_ids = "dialogue" not in signs and options.columns.get("dialogue") != ""
        lacks_ids = lacks_ids and not find_ids(rows, source, options.columns, _is_list(rows[0]))
        if lacks_ids and _is_list(rows[0]):
            yield rows, True
        elif lacks_ids and signs <= {"speaker"} and may_be_posts(rows):
            if signs:
                problem = f"{rows[0].place}: these rows were sent far apart, like unrelated posts."
                raise Doubt(problem, {"speaker": ""}, {"dialogue": ""})
            source.remark(_POSTS)
            yield rows, True
        else:
            for group in by_dialogue(_emptied(rows) if rows else table, may_scatter, source):
                yield group, False


def _singly(groups: Iterable[Group]) -> Iterator[Group]:
    """Make each utterance of a list a dialogue."""
    for records, is_list in groups:
        for record in _emptied(records) if is_list else ():
            record.cells.setdefault("split", "")
            yield [record], True
        if not is_list:
            yield records, False


def _emptied(records: list[_T]) -> Iterator[_T]:
    """Yield the records and remove each from the list, so that its memory is used again."""
    records.reverse()
    while records:
        yield records.pop()


def _is_list(record: Record) -> bool:
    """Tell whether a table lacks all signs of talk, so that it lists single utterances."""
    return _SIGNS_OF_TALK.isdisjoint(record.cells) and _TIMES.isdisjoint(map(key, record.others))


def _is_uncoded(record: Record) -> bool:
    """Tell whether a row may be left out, as it has no code and no place in a sheet of drafts."""
    coders = other_columns(*record.others).coders.values()
    acts = [record.cells.get("act", ""), *(record.others[column] for column in coders)]
    return all(map(is_missing, acts)) and "turn" not in record.cells


def _with_speakers(records: list[Record], source: Source) -> list[Record]:
    """Fill in speakers where a table gives them only as they change, and leave out remarks."""

    def lacks_speaker(record: Record) -> bool:
        return record.cells.get("speaker") == "" and not record.cells.get("role")

    if all(record.cells.get("speaker") != "" for record in records):
        return records
    kept, last, is_repeated, is_filled_down = [], "", False, True
    for record in records:
        if not lacks_speaker(record):
            is_repeated |= record.cells.get("speaker") == last and not record.cells.get("role")
            last = record.cells.get("speaker", "")
        elif _is_uncoded(record) and _REMARK.fullmatch(record.cells["text"]):
            source.leave_out("remarks without a speaker", record.place)
            continue
        elif is_repeated and "turn" in record.cells:
            raise UserError(f"{record.place}: the row has no speaker")
        else:
            is_filled_down &= not is_repeated
        kept.append(record)
    last = ""
    for record in kept:
        if lacks_speaker(record):
            record.cells["speaker"] = last if is_filled_down else ""
            whose = (
                "that of the row above"
                if last and is_filled_down
                else f"the speaker '{NO_SPEAKER}'"
            )
            source.remark(f"Rows without a speaker have {whose}.")
        last = record.cells.get("speaker", "")
    return kept


def _rows(records: list[Record], spellings: Mapping[str, str], recoding: Recoding) -> list[Row]:
    rows = list(map(to_row, records))
    has_speakers = any(row.speaker != NO_SPEAKER for row in rows)
    for place, (row, record) in enumerate(zip(rows, records, strict=True)):
        row.act = row.act and spellings.get(row.act, row.act)
        if row.coders:
            row.coders = {coder: spellings.get(act, act) for coder, act in row.coders.items()}
            if "act" not in record.cells:
                row.act = majority(row.coders.values(), recoding)
        if not has_speakers and row.turn is None and row.end_time is None:
            row.turn = str(place)  # Or else the whole table would be one turn.
    for above, row in pairwise(rows):
        lacks_role = above.role and not row.role and row.turn == above.turn
        if lacks_role and fold(row.speaker) == fold(above.speaker):
            row.role = above.role
    return rows


def _is_excerpt(rows: list[Row]) -> bool:
    """Return whether many turns were deleted from a dialogue's drafts."""
    if not any(row.confidence or row.draft_shown is not None for row in rows):
        return False
    numbers_left = {number(turn or "") or 0 for turn in {row.turn for row in rows}}
    return len(numbers_left) < 0.7 * max(numbers_left)


def _dialogue_fields(records: list[Record]) -> dict[str, Any]:
    """Return the user's columns that describe the whole dialogue, such as its customer.

    They are text, unless turnlab wrote the sheet from a field that held numbers.
    """
    first, fields = records[0], dict[str, Any]()
    for column in other_columns(*first.others).users:
        name, cell = field_name(column), first.others[column]
        is_free = not (is_standard(column) or name in _OWN_FIELDS)
        if cell.strip() and is_free and all(r.others.get(column) in (cell, "") for r in records):
            fields[name] = cell.strip()
    for name in fields.keys() & first.cells.get("number_fields", "").split(" | "):
        text = fields[name]
        if _WHOLE_NUMBER.fullmatch(text):
            fields[name] = int(text)
        elif (value := _TRUTH_VALUES.get(text.lower(), number(text))) is not None:
            fields[name] = value
    return fields
