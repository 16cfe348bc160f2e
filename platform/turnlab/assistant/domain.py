"""A table, together with the words for its columns and values, and the wording of the replies."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict

from turnlab.assistant import quantities
from turnlab.assistant.database import Column, Database, is_yes
from turnlab.assistant.spoken_numbers import Spoken, spoken_numbers
from turnlab.errors import UserError, unknown
from turnlab.formats.reading import DEFAULT_ENCODING, at, whole_text
from turnlab.formats.tables.header import key
from turnlab.text.tokens import value_key

_MOST_WORDS = 5
"""A column whose cells usually have more words is a detail to ask for."""
_MOST_AMOUNTS_TO_ASK = 6
_OPPOSITES = {"over": "under", "at least": "at most", "at most": "at least"}
_CHEAP, _DEAR = ("cheap", "inexpensive", "affordable", "cheapest"), ("expensive", "luxury")


class Wording(BaseModel):
    """The optional file with a builder's own words (docs/assistant.md)."""

    model_config = ConfigDict(extra="forbid")

    columns: dict[str, list[str]] = {}
    """Other words for each column. Replies use the first."""
    synonyms: dict[str, dict[str, list[str]]] = {}
    """By column and value, other words for that value."""
    replies: dict[str, str | list[str] | dict[str, str]] = {}
    """Templates by the kind of reply. Those of `ask` are given by column."""


@dataclass(frozen=True)
class Slot:
    """A column, as callers and replies speak of it."""

    name: str
    column: Column
    kind: str
    """One of those in kinds.yaml, or empty."""
    label: str
    """What replies call it."""
    called: list[str]
    """What callers may call it."""
    is_searchable: bool
    is_askable: bool
    """Whether the assistant may ask for it, to narrow a search."""

    @property
    def answers(self) -> tuple[str, str]:
        """How a yes-or-no column spells yes, and no."""
        spellings = {is_yes(value): value for value in reversed(self.column.rows_by_value)}
        return spellings.get(True, "yes"), spellings.get(False, "no")


class Domain:
    """All that an assistant knows before it is trained."""

    def __init__(self, database: Database, wording: Wording | None = None) -> None:
        self.database, self.wording = database, wording or Wording()
        self.slots = {name: self._slot(name) for name in database.columns}

    @classmethod
    def read(
        cls, table: str, file: str | None = None, encoding: str = DEFAULT_ENCODING
    ) -> "Domain":
        """Read a table, and any file with its wording."""
        domain = cls(Database.read(table, encoding))
        return (
            cls(domain.database, domain._read_wording(Path(file).expanduser())) if file else domain
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Domain":
        """Rebuild what `to_json` returned."""
        return cls(Database(**stored["database"]), Wording(**stored["wording"]))

    def to_json(self) -> dict[str, Any]:
        """Return the table and the wording as JSON values."""
        return {"database": self.database.to_json(), "wording": self.wording.model_dump()}

    def with_rows_of(self, other: Database) -> "Domain":
        """Return a domain with the rows of another table, which must have the same columns."""
        theirs = {key(name): name for name in other.columns}
        needed = [slot.name for slot in self.searchable]
        if lacking := [name for name in needed if key(name) not in theirs]:
            raise UserError(
                f"the model searches by {', '.join(needed)}, and the table has no column "
                f"'{lacking[0]}'. For a table with other columns, train a new model."
            )
        names = {name: theirs.get(key(name), "") for name in self.slots}
        rows = [{n: row[t] for n, t in names.items() if t in row} for row in other.rows]
        named = [row for row in rows if self.database.name in row]
        domain = Domain(Database(other.title, [*names], self.database.name, named), self.wording)
        for slot in self._numeric:
            if (new := domain.slots[slot.name].column).rows_by_value and not new.amounts:
                raise UserError(
                    f"the model searches '{slot.name}' by {slot.column.type}, and the table has "
                    f"text there, such as '{max(new.rows_by_value, key=len)}'"
                )
        return domain

    def summary(self) -> str:
        """Say how the table was understood, so that a builder can check that before training."""
        name = self.database.name
        searched = [f"{s.name} ({s.column.type})" for s in self.searchable if s.name != name]
        details = [slot.name for slot in self.slots.values() if not slot.is_searchable]
        return (
            f"The column '{name}' names the {len(self.database.rows):,} rows."
            + " For another one to do so, call it 'name'." * (key(name) != "name")
            + f" Callers can search by {', '.join(searched)}." * bool(searched)
            + f" They can ask for {', '.join(details)}." * bool(details)
        )

    @property
    def searchable(self) -> list[Slot]:
        """The slots that a state may hold."""
        return [slot for slot in self.slots.values() if slot.is_searchable]

    def slot_named(self, name: str) -> str | None:
        """Return the column that a corpus or a user means, as `address` may mean `addr`."""
        if found := self._by_key.get(key(name)) or self._by_key.get(key(name.rpartition("-")[2])):
            return found
        kind = _kind(name, is_whole=True)
        alike = [s.name for s in self.slots.values() if kind and _kind(s.name, True) == kind]
        return alike[0] if len(alike) == 1 else None

    def other_words(self, slot: Slot) -> dict[str, list[str]]:
        """Return the phrases that stand for each value of a slot, beside the value itself."""
        values, phrases = slot.column.rows_by_value, dict[str, list[str]]()
        own = self.wording.synonyms.get(slot.name, {})
        for value in values:
            phrases[value] = list(own.get(value, ()))
            if slot.name != self.database.name:
                phrases[value] += synonyms_of(value, values)
        if slot.column.type == "yes or no":
            yes, no = slot.answers
            phrases |= {yes: [*phrases.get(yes, ()), *slot.called], no: phrases.get(no, [])}
        elif slot.column.type == "time":
            phrases |= {part: [part, f"{part}s"] for part in quantities.PARTS_OF_DAY}
            phrases["evening"] += ["tonight", "night", "after work"]
        elif slot.kind == "price" and len(amounts := slot.column.amounts) > 2:
            low, high = quantiles(amounts.values(), n=3, method="inclusive")
            phrases[f"at most {low:.0f}"], phrases[f"at least {high:.0f}"] = [*_CHEAP], [*_DEAR]
        return phrases

    def quantities_in(self, words: Sequence[str]) -> Iterator[tuple[str, str, int, int]]:
        """Yield the slot, the value, the start and the stop of each way to take a spoken number."""
        for spoken in spoken_numbers(words) if self._numeric else ():
            says_older = "older" in words[spoken.start : spoken.stop + 3]
            for slot in self._numeric:
                comparison = spoken.comparison
                if says_older and slot.kind == "year":
                    comparison = _OPPOSITES.get(comparison, comparison)
                if value := _quantity(slot, spoken._replace(comparison=comparison)):
                    yield slot.name, value, spoken.start, spoken.stop

    @cached_property
    def _numeric(self) -> list[Slot]:
        return [slot for slot in self.searchable if slot.column.amounts]

    @cached_property
    def _by_key(self) -> dict[str, str]:
        own = {key(w): name for name, words in self.wording.columns.items() for w in words}
        return {"name": self.database.name} | own | {key(name): name for name in self.slots}

    def _slot(self, name: str) -> Slot:
        column, is_name = self.database.columns[name], name == self.database.name
        kind, plain = "" if is_name else _kind(name), _in_words(name)
        about, values = _kinds().get(kind, {}), column.rows_by_value
        own = self.wording.columns.get(name, [])
        label = about.get("label", plain) if _kind(name, is_whole=True) else plain
        others = {_in_words(other) for other in self.database.columns} - {plain}
        usual = about.get("called", []) if column.type != "yes or no" else []
        label = kind if plain in ("from", "to") else label
        bare = (
            re.sub(
                r"^(has|is|allows|number of|num) | ?\(.*\)| (allowed|friendly|included|available)$",
                "",
                plain,
            )
            or plain
        )
        called = [*own, label, plain, bare, *(word for word in usual if word not in others)]
        cells = [len(value.split()) for value in values] or [0]
        are_links = all(re.search(r"@|://|^www\.", value) for value in values)
        is_detail = about.get("is_detail") or key(name) == "id" or median(cells) > _MOST_WORDS
        is_searchable = is_name or bool(values and not (is_detail or are_links))
        most = _MOST_AMOUNTS_TO_ASK if column.amounts else (len(self.database.rows) + 2) / 2
        is_askable = is_searchable and not is_name and 2 <= len(values) <= most
        is_askable &= column.type != "yes or no"
        singular = (
            [re.sub(r"(?<=[^sui])s$", "", bare)] if column.type in ("number", "yes or no") else []
        )
        called = list(dict.fromkeys(called + singular))
        return Slot(name, column, kind, called[0], called, is_searchable, is_askable)

    def _read_wording(self, file: Path) -> Wording:
        try:  # Only text is loaded, so that `yes` and `18:00` stay as they are typed.
            fields = yaml.load(whole_text(file, DEFAULT_ENCODING), yaml.BaseLoader)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            raise UserError(
                f"{file}:{mark.line + 1 if mark else 1}: not valid YAML. Put quotes around a text "
                "that has a colon, a question mark or a # in it."
            ) from None

        def column_of(name: str) -> str:
            if not (column := self.slot_named(name)):
                raise UserError(f"{file}: {unknown('column', name, self.slots)}")
            return column

        def value_of(name: str, value: str) -> str:
            column = self.database.columns[column_of(name)]
            if not (spelled := column.spelled(value)):
                raise UserError(f"{file}: {unknown(name, value, [*column.rows_by_value][:50])}")
            return spelled

        with at(str(file)):
            given = Wording.model_validate(fields or {})
        synonyms = {
            column_of(name): {value_of(name, value): words for value, words in by_value.items()}
            for name, by_value in given.synonyms.items()
        }
        columns = {column_of(name): words for name, words in given.columns.items()}
        return Wording(columns=columns, synonyms=synonyms, replies=given.replies)


def _quantity(slot: Slot, spoken: Spoken) -> str | None:
    """Return the value that a spoken number would be in a column, if it can be one."""
    column, figures = slot.column, []
    least, greatest = min(column.amounts.values()), max(column.amounts.values())
    is_clock, earliest = column.type == "time", min(least, 720) - 59
    for figure in spoken.figures:
        if (amount := (quantities.minutes if is_clock else quantities.number)(figure)) is None:
            return None
        if is_clock:
            if amount < earliest and not figure.endswith("m"):  # "At six" is 18:00.
                amount += 720
            earliest = min(amount, 720)
            figure = f"{amount // 60:02}:{amount % 60:02}"
        elif slot.kind == "year" and least > 1000:
            if not least - 100 <= amount <= greatest + 100:
                return None
        elif not least / 4 - 1 <= amount <= 4 * greatest:
            return None
        figures.append(figure)
    if not spoken.comparison and (equal := column.values_for(figures[0])):
        return equal[0]
    return quantities.compared(spoken.comparison, figures, is_clock)


def _in_words(name: str) -> str:
    """Write a column's name as people say it: `PriceRange` and `price_range` as `price range`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|_+", " ", name).lower()
    return " ".join(spaced.replace("pricerange", "price range").rstrip("?:").split()) or name


def _kind(name: str, is_whole: bool = False) -> str:
    words = [] if is_whole else re.findall(r"[a-z]+", _in_words(name))[::-1]
    for wanted in (key(name), *words):
        if found := [kind for kind, about in _kinds().items() if wanted in about["names"]]:
            return found[0]
    return ""


@cache
def _kinds() -> dict[str, Any]:
    return dict(yaml.safe_load(Path(__file__).with_name("kinds.yaml").read_bytes()))


def words_for_kinds() -> dict[str, list[str]]:
    """Return what callers call each kind of column."""
    return {kind: about["called"] for kind, about in _kinds().items()}


def synonyms_of(value: str, others: Iterable[str]) -> list[str]:
    """Return the usual English words for a value, except any that are values of its slot."""
    similar = _synonyms().get(value_key(value), [])
    taken = set(map(value_key, others)) if similar else ()
    return [word for word in similar if word not in taken]


@cache
def _synonyms() -> dict[str, list[str]]:
    by_word: dict[str, list[str]] = {}
    for group in yaml.safe_load(Path(__file__).with_name("synonyms.yaml").read_bytes()):
        for word in group:
            by_word.setdefault(word, []).extend(other for other in group if other != word)
    return by_word
