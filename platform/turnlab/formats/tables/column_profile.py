"""What the names and the first cells of a table's columns show about them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from turnlab.dialogue import is_missing
from turnlab.formats.rows import fold
from turnlab.formats.tables.header import Header, is_filler
from turnlab.formats.tables.names import LIKELY, WORDS, key, words_of
from turnlab.formats.times import seconds

# Words with a space between, or a script that has no spaces.
_PROSE = re.compile(r"[^\W\d_][,.?!]* +\S*[^\W\d_]|[\u0e00-\u0eff\u3040-\u9fff]")
_NESTED = re.compile(r"""\[?\{\s*["']|\[\s*["'].*["']\s*\]\Z""", re.DOTALL)
_ROLE = re.compile(rf"([a-z]+ )?{WORDS['roles'].pattern}( [a-z])?")
_INITIALS = ({"A", "B"}, {"T", "P"}, {"T", "C"}, {"T", "S"})
"""These stand for any two speakers, a therapist and a patient or client, or teacher and student."""
IN_ANNOTATION = "annotation."
"""Starts the name of each key in a JSON object `annotation`, which may hold more than acts."""
_FEW_ROWS = 50
"""In fewer rows, a column's values needn't come back."""
_FEW_VALUES, _RECURRING = 8, 0.6
"""A category has at most so many values, or as many as this share of its cells."""
_LONGEST_CATEGORY = 80
_LONGEST_NAME = 4
"""The most words that a speaker's name has."""
_NEARLY_ALL = 0.9
_MOST_NAMES, _MOST_NUMBERS = 12, 4
"""The most speakers, by name and by number, in a column that isn't named for speakers."""
_TURNOVER = 0.15
"""The least share of rows at which such a column's speaker changes."""


@dataclass(eq=False)
class Column:
    """A column's first cells."""

    number: int
    name: str
    cells: list[str]

    @cached_property
    def filled(self) -> list[str]:
        """Its cells that hold a value."""
        return [cell for cell in self.cells if not is_missing(cell)]

    @cached_property
    def filled_down(self) -> list[str]:
        """Its cells, with the value from above in each empty one."""
        cells = self.cells.copy()
        for row in range(1, len(cells)):
            cells[row] = cells[row] or cells[row - 1]
        return cells

    @cached_property
    def coded(self) -> list[bool]:
        """For each row, whether its cell holds more than a filler such as `-` or `NA`."""
        return [not is_filler(cell) for cell in self.cells]

    @cached_property
    def values(self) -> set[str]:
        """Its distinct values."""
        return set(self.filled)

    @cached_property
    def words(self) -> str:
        """Its name as words in lower case."""
        return words_of(self.name.removeprefix(IN_ANNOTATION))

    def says(self, kind: str) -> bool:
        """Tell whether its name has a word of a kind that names.toml lists."""
        return bool(WORDS[kind].search(self.words))

    @property
    def title(self) -> str:
        """What `--columns` calls it."""
        return self.name or str(self.number + 1)

    @cached_property
    def prose(self) -> int:
        """How much running text it holds. A title that every row repeats counts once."""
        return sum(len(value) for value in self.values if _PROSE.search(value[:200]))

    @property
    def is_speech(self) -> bool:
        """Whether most of its cells have more words than a name has."""
        return sum(len(cell.split()) > _LONGEST_NAME for cell in self.filled) > len(self.filled) / 2

    @property
    def has_sentences(self) -> bool:
        """Whether some cell has more words than a name has, and cells hardly come back."""
        is_varied = len(self.values) > _RECURRING * len(self.filled)
        return is_varied and any(len(value.split()) > _LONGEST_NAME for value in self.values)

    @cached_property
    def is_nested(self) -> bool:
        """Whether most of its cells hold lists or objects, as JSON or Python writes them."""
        return sum(bool(_NESTED.match(cell)) for cell in self.filled) > len(self.filled) / 2

    @cached_property
    def letters(self) -> int:
        """The length of its values that are words, as against ids."""
        return sum(len(value) for value in self.values if not any(map(str.isdigit, value)))

    @cached_property
    def has_letters(self) -> bool:
        """Whether any value has a letter."""
        return any(character.isalpha() for value in self.values for character in value)

    @cached_property
    def is_category(self) -> bool:
        """Whether its values are short and come back, as far as so few rows can show that."""
        is_few = len(self.values) <= max(_FEW_VALUES, _RECURRING * len(self.filled))
        return is_few and 0 < max(map(len, self.values), default=0) <= _LONGEST_CATEGORY

    @property
    def is_short(self) -> bool:
        """Whether it has too few rows to show that its values come back."""
        return len(self.cells) < _FEW_ROWS

    @property
    def may_hold_codes(self) -> bool:
        """Whether it is a category or, in a short table, has single words."""
        return self.is_category or (self.is_short and self.has_letters and not self.prose)

    @property
    def is_yes_or_no(self) -> bool:
        """Whether it answers a question."""
        return {value.lower() for value in self.values} <= {"true", "false", "yes", "no"}

    @cached_property
    def changes(self) -> float:
        """The share of its cells that differ from the one above."""
        return sum(a != b for a, b in pairwise(self.filled)) / max(len(self.filled) - 1, 1)

    @cached_property
    def times(self) -> list[float | None]:
        """Each cell in seconds, or None."""
        return [seconds(cell) for cell in self.cells]

    @cached_property
    def is_time(self) -> bool:
        """Whether nearly all values can be times."""
        return _NEARLY_ALL * len(self.filled) < sum(time is not None for time in self.times)

    @property
    def is_clock(self) -> bool:
        """Whether it has times with colons or fractions, which can't be ids."""
        return self.is_time and any(re.search(r":|\.\d*[1-9]", value) for value in self.values)

    @cached_property
    def is_whole(self) -> bool:
        """Whether all values are whole numbers."""
        return all(value.isdecimal() for value in self.values)

    @property
    def is_distinct(self) -> bool:
        """Whether nearly every row has another value."""
        return len(self.values) > _NEARLY_ALL * len(self.cells)

    @property
    def runs(self) -> int:
        """The number of stretches of equal cells."""
        return 1 + round(self.changes * (len(self.filled) - 1))

    @property
    def is_sorted(self) -> bool:
        """Whether several values each fill one long stretch, as labels do in a sorted list."""
        return 1 < len(self.values) == self.runs <= len(self.filled) / 5

    @property
    def is_grouping(self) -> bool:
        """Whether several values each fill one stretch of a few rows, as dialogues' ids do."""
        return 1 < len(self.values) == self.runs <= len(self.filled) / 3

    @property
    def names_roles(self) -> bool:
        """Whether its values are what speakers are called, such as `agent_1` or A and B."""
        are_words = all(_ROLE.fullmatch(words_of(value)) for value in self.values)
        return len(self.values) > 1 and (are_words or self.values in _INITIALS)

    @property
    def takes_turns(self) -> bool:
        """Whether a few values follow each other as the speakers of a conversation do."""
        is_full = len(self.filled) > len(self.cells) / 2
        is_few = len(self.values) <= (_MOST_NAMES if self.has_letters else _MOST_NUMBERS)
        recurs = len(self.values) < len(self.filled) or (len(self.cells) < 4 and self.has_letters)
        alternates = self.changes >= _TURNOVER or len(self.cells) < 2
        return self.is_category and is_full and is_few and recurs and alternates


@dataclass
class Table:
    """A table's first rows, and what is known of its columns so far."""

    header: Header
    columns: list[Column]
    named: Mapping[str, str]
    """The user's `--columns`, which no rule overrides."""
    place: str

    def holding(self, meaning: str) -> Column | None:
        """Return the column that has the text, the speaker or the like."""
        number = self.header.standard.get(meaning)
        return None if number is None else self.columns[number]

    def is_open(self, meaning: str) -> bool:
        """Tell whether neither a column nor the user has settled a meaning."""
        return meaning not in self.header.standard and meaning not in self.named

    def acts(self) -> list[Column]:
        """Return the column of acts, or those of several roles or coders."""
        one = self.holding("act")
        return [one] if one else [self.columns[number] for number in self.header.acts]

    def free(self, with_acts: bool = False) -> list[Column]:
        """Return the columns that have no meaning yet, and perhaps those taken for acts."""
        taken = self.header.taken - {column.number for column in self.acts() if with_acts}
        return [column for column in self.columns if column.number not in taken]

    def likely(self, meaning: str) -> list[Column]:
        """Return the free columns with a likely name for a meaning, the likeliest first."""
        found = (column for column in self.free() if key(column.name) in LIKELY[meaning])
        return sorted(found, key=lambda column: LIKELY[meaning].index(key(column.name)))

    def by_wordiness(self) -> list[Column]:
        """Return the free columns with words, the wordiest first. Commentary is a last resort."""
        worded = [column for column in self.free() if column.has_letters and not column.is_nested]
        own = [column for column in worded if not column.says("commentary")]
        worded = own if any(column.prose for column in own) else worded
        return sorted(worded, key=lambda column: (-column.prose, -column.letters))

    def take(self, meaning: str, candidates: Iterable[Column]) -> None:
        """Give an open meaning to the first candidate, if there is one."""
        if self.is_open(meaning) and (column := next(iter(candidates), None)):
            self.header.standard[meaning] = column.number

    def release(self, meaning: str) -> None:
        """Open a meaning again, unless the user has settled it."""
        if meaning not in self.named:
            del self.header.standard[meaning]


def profile(names: Sequence[str], sample: Sequence[Sequence[str]]) -> list[Column]:
    """Return the columns of a sample of rows."""
    return [
        Column(number, name, [row[number].strip() if number < len(row) else "" for row in sample])
        for number, name in enumerate(names)
    ]


def agreement(one: Column, other: Column) -> float:
    """Return the share of equal cells in the rows that both fill, or 0 if those are few."""
    pairs = zip(one.cells, other.cells, strict=True)
    same = [fold(a) == fold(b) for a, b in pairs if not (is_filler(a) or is_filler(b))]
    is_overlap = 4 * len(same) > min(len(one.filled), len(other.filled))
    return sum(same) / len(same) if is_overlap else 0


def follows_from(column: Column, other: Column) -> bool:
    """Tell whether another column's recurring values settle its own, as an id settles a topic."""
    pairs = set(zip(other.cells, column.cells, strict=True))
    return len(pairs) == len(set(other.cells)) <= len(other.cells) / 3
