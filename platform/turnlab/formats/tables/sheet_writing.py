"""Lays dialogues out as the rows of a sheet, whatever file will hold it."""

import marshal
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile

from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue
from turnlab.formats.code_lists import list_items, split, weigh
from turnlab.formats.segment_rows import segment_rows
from turnlab.formats.tables.cells import CODES_PREFIX, Rule, text_length, to_cells, write_dimensions
from turnlab.formats.tables.header import DIMENSIONS, SHOWN, SHOWN_TO, field_name, key
from turnlab.labels import ACT, codes_of, is_composite

_ORDER = ("dialogue", "split", "turn", "position", "speaker", "role", "text", "act", "act_name",
          "confidence", "checked", "segment_note", "audit", "audit_order", "next_acts",
          "code_probabilities", "checked_dimensions", "start_time", "end_time")  # fmt: skip
_LAST = ("text_length", SHOWN, SHOWN_TO, "spacing", "audit_record", "number_fields", DIMENSIONS)
_BATCH_ROWS = 200
_ALWAYS = ("dialogue", "turn", "position", "speaker", "role", "text", "act", "confidence")


def sheet_rows(dialogues: Iterable[Dialogue], codebook: Codebook) -> Iterator[list[str]]:
    """Yield the header, and then the rows. They wait on disk, as any of them may add a column."""
    names, number_fields, sizes = dict.fromkeys(_ALWAYS, ""), set[str](), []
    labels: dict[str | None, None] = {}
    with TemporaryFile() as waiting:
        batch: list[dict[str, str]] = []
        for dialogue in dialogues:
            fields = (dialogue.model_extra or {}).items()
            number_fields.update(field_name(n) for n, v in fields if isinstance(v, int | float))
            for rows in segment_rows(dialogue):
                for position, row in enumerate(rows, start=1):
                    cells = to_cells(row, codebook)
                    cells["dialogue"], cells["position"] = dialogue.id, str(position)
                    cells["text_length"] = str(text_length(row.text))
                    if dialogue.split:
                        cells["split"] = dialogue.split
                    if own := cells.pop(CODES_PREFIX + ACT, None):
                        cells[ACT] = own
                    labels[row.act] = None
                    if row.coders:
                        labels |= dict.fromkeys(row.coders.values())
                    if row.audit_record:  # Its drafts are hidden, and their columns are needed.
                        labels |= dict.fromkeys(row.audit_record.said)
                    names |= cells
                    batch.append(cells)
                if len(batch) >= _BATCH_ROWS:
                    sizes.append(waiting.write(marshal.dumps(batch)))
                    batch.clear()
        sizes.append(waiting.write(marshal.dumps(batch)))
        shared = {"number_fields": " | ".join(sorted(number_fields))} if number_fields else {}
        if rules := _rules(list(filter(None, labels)), codebook):
            shared[DIMENSIONS] = write_dimensions(rules)
        coded = [name if name == ACT else CODES_PREFIX + name for name in rules] or [ACT]
        order = [*_ORDER[: _ORDER.index(ACT)], *coded, *_ORDER[_ORDER.index(ACT) + 1 :]]
        del names[ACT]
        last = {name: place for place, name in enumerate(_LAST)}
        header = sorted(
            names | shared | dict.fromkeys(coded, ""),
            key=lambda name: ([*order, name].index(name), last.get(name, -1)),
        )
        taken = {key(name) for name in rules} - {ACT}
        clashes = {name for name in header if name[:1] != CODES_PREFIX and key(name) in taken}
        yield [f"input {n}" if n in clashes else n.removeprefix(CODES_PREFIX) for n in header]
        waiting.seek(0)
        defaults = [shared.get(name, "") for name in header]
        for size in sizes:
            for cells in marshal.loads(waiting.read(size)):
                yield list(map(cells.get, header, defaults))


def _rules(labels: list[str], codebook: Codebook) -> dict[str, Rule]:
    """Return the dimensions that a sheet names. One with plain acts mostly needs to name none."""
    if codebook.is_simple and not any(map(is_composite, labels)):
        look_joined = any(len(split(act)) > 1 or list_items(act) is not None for act in labels)
        look_joined = look_joined or bool(weigh(dict.fromkeys(labels, 1)).separators)
        return {ACT: Rule("one")} if look_joined else {}
    used = {name: None for label in labels for name in codes_of(label)}
    # A list of plain acts describes no dimension of these labels.
    known = codebook if ACT in used or not codebook.is_simple else Codebook()
    rules = {n: Rule(d.takes, d.roles) for n, d in known.including(labels).dimensions.items()}
    rules |= {name: Rule("optional") for name in used if name not in rules}
    return {ACT: Rule("optional")} if rules == {ACT: Rule("one")} else rules
