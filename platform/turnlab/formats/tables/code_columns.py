"""Finds the columns of a table in which a row may have several codes (docs/codebooks.md)."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import combinations

from turnlab.codebook import Code, Codebook, Dimension
from turnlab.errors import UserError
from turnlab.formats.acts import Recoding
from turnlab.formats.code_lists import list_items, split
from turnlab.formats.conforming import Conformer
from turnlab.formats.reading import ReadOptions, Source
from turnlab.formats.rows import fold
from turnlab.formats.tables import column_patterns as patterns
from turnlab.formats.tables.cells import read_dimensions
from turnlab.formats.tables.column_profile import Column, Table, agreement, follows_from
from turnlab.formats.tables.header import (
    CODER_PREFIX,
    DIMENSIONS,
    CodeColumn,
    is_ticked,
    key,
    numbers_of,
)
from turnlab.labels import ACT


class CodeLayout:
    """Adds to a header its columns for each dimension, for further codes, or for each code."""

    def __init__(self, table: Table, source: Source, options: ReadOptions) -> None:
        self._table, self._source, self._options = table, source, options
        self._header, self._columns, self._place = table.header, table.columns, table.place
        self._conformer, self._recoding = Conformer(options.codebook), Recoding(options.recode)

    def by_codebook(self) -> None:
        """Take the columns that the codebook, or a sheet of turnlab's, names."""
        header, codebook, named = self._header, self._options.codebook, self._options.columns
        if (header.is_draft and self._by_own_marks()) or not codebook or named.get(ACT) == "":
            return
        for name, dimension in codebook.dimensions.items():
            # A column that the user names for `act` may have the codes of any dimension.
            if name != ACT and (name in named or ACT not in named):
                self._take_dimension(dimension, self._named(dimension, codebook))
        if ACT in named:
            return
        self._take_ticks(codebook)
        if header.is_draft or (codebook.is_simple and (self._table.acts() or header.codes)):
            return
        taken = {column.dimension for column in header.codes} | named.keys()
        by_dimension: dict[str, list[Column]] = {}
        for family in patterns.families(self._table.free(with_acts=True)):
            is_named = family[0].says("codes")
            if family[0].says("drafts") or not (is_named or family[0].has_letters):
                continue
            names = list(map(self._dimension_of, family))
            # A further column may be empty, or hold only a code that is misspelt.
            is_ranked = names[0] and len({*names} - {""}) == 1 and patterns.are_ranked(family)
            for column, name in zip(family, names, strict=True):
                by_dimension.setdefault(names[0] if is_ranked else name, []).append(column)
        for name, columns in by_dimension.items():
            if name and name not in taken:
                self._take_dimension(codebook.dimensions.get(name), _without_notes(columns))

    def by_content(self) -> None:
        """Tell further codes, a column for each code and dimensions from coders' columns."""
        header, acts, options = self._header, self._table.acts(), self._options
        is_named = ACT in options.columns
        if options.takes == "one" or header.is_draft or (is_named and not acts):
            return
        if header.codes:
            # Beside the dimensions' columns, one such as `label` is the user's own.
            self._release(c for c in acts if not (is_named or self._dimension_of(c)))
        elif is_named and len(acts) > 1 and patterns.are_flags(acts):
            self._take_named_flags(acts)
        elif is_named and len(acts) > 1:
            is_list = options.takes == "several" and not patterns.name_coders(acts)
            if is_list or patterns.are_ranked(acts, must_differ=True):
                self._take_ranked([acts])
            elif ranked := list(filter(patterns.are_ranked, patterns.families(acts))):
                self._take_ranked(ranked)
            elif patterns.overlap(acts) and not patterns.share_values(acts):
                self._claim([CodeColumn(c.number, _dimension_name(c)) for c in acts])
        elif not (is_named or self._find_flags()):
            ranked = [
                f for f in patterns.families(self._table.free(with_acts=True)) if _hold_codes(f)
            ]
            if ranked and (not acts or any(c in family for c in acts for family in ranked)):
                self._take_ranked(ranked)

    def finish(self) -> None:
        """Check the columns of codes, if there are such, and count one of acts among them."""
        header = self._header
        for name in self._source.ticks:
            ticked = (c for c in header.codes if c.code and c.dimension == name and not c.coder)
            self._refuse_unfinished([self._columns[column.number] for column in ticked])
        if header.codes:
            for column in self._table.acts():
                coder = column.name if header.has_coders else ""
                self._claim([CodeColumn(column.number, ACT, coder)])

    def _by_own_marks(self) -> bool:
        """A sheet of turnlab's names its dimensions, and has a column for each, also by coder."""
        header, names = self._header, dict[str, None]()
        if marks := self._table.holding(DIMENSIONS):
            for cell in marks.values:
                names |= dict.fromkeys(read_dimensions(cell, self._place))
        elif not self._source.codebook.is_simple:
            names = dict.fromkeys(self._source.codebook.dimensions)
        elif "code_probabilities" in header.standard and not self._options.codebook:
            raise UserError(
                f"{self._place}: this sheet has lost its column '{DIMENSIONS}'. Put it back."
            )
        if not names:
            has_acts = self._table.acts() or any(
                name.startswith(CODER_PREFIX) for name in header.names
            )
            if not (has_acts or self._options.codebook):
                self._source.remarks.append(f"It has no column 'act' or '{DIMENSIONS}'.")
            return False
        by_key, found = {key(name): name for name in (*names, ACT)}, []
        for number, title in enumerate(header.names):
            coder, _, last = title.removeprefix(CODER_PREFIX).rpartition(":")
            if not title.startswith(CODER_PREFIX):
                coder, name = "", by_key.get(key(title))
            elif not (name := coder and by_key.get(key(last))):
                coder, name = title.removeprefix(CODER_PREFIX), ACT
            if name:
                found.append(CodeColumn(number, name, coder))
        self._claim(found)
        return True

    def _named(self, dimension: Dimension, codebook: Codebook) -> list[Column]:
        """Return the columns that the user names for a dimension, or that have its name."""
        if (given := self._options.columns.get(dimension.name)) is not None:
            numbers = numbers_of(given, self._header.names, self._place) if given else []
            return [self._columns[number] for number in numbers]
        others = set(map(key, codebook.dimensions)) - {own := key(dimension.name)}
        for family in patterns.families(self._table.free(with_acts=True)):
            if exact := [column for column in family if key(column.name) == own]:
                family = [column for column in family if key(column.name) not in others]
                alike = [c for c in family if c in exact or self._dimension_of(c) == dimension.name]
                return family if patterns.are_ranked(family) else alike
        return []

    def _take_dimension(self, dimension: Dimension | None, columns: list[Column]) -> None:
        """Take a dimension's columns, or without one, columns with the codes of any."""
        name = dimension.name if dimension else ACT
        if columns and all(patterns.is_flag(c) and self._codes(c.name) for c in columns):
            self._claim([CodeColumn(column.number, name, code=column.name) for column in columns])
            return
        # Each of these holds one coder's codes, or one role's.
        groups = [
            group
            for family in patterns.families(columns)
            for group in ([family] if patterns.are_ranked(family) else [[c] for c in family])
        ]
        firsts = [group[0] for group in groups]
        may_add = dimension is None or dimension.takes == "several"
        differ = all(agreement(*pair) < 0.1 for pair in combinations(firsts, 2))
        are_coders = patterns.name_coders(firsts) or not (may_add and differ)
        if are_coders and patterns.overlap(firsts, share=0.02):
            self._claim([CodeColumn(c.number, name, _coder(g, name)) for g in groups for c in g])
        else:
            self._claim([CodeColumn(column.number, name) for column in columns])

    def _take_ranked(self, ranked: list[list[Column]]) -> None:
        """Take columns of first and further codes, for each role or for each coder."""
        firsts, acts = [family[0] for family in ranked], self._table.acts()
        if patterns.overlap(firsts):
            if not patterns.share_values(firsts):
                return
            found = [CodeColumn(c.number, ACT, _coder(f, ACT)) for f in ranked for c in f]
        else:
            columns = [column for family in ranked for column in family]
            columns += [c for c in acts if c not in columns and not patterns.overlap([c, *firsts])]
            found = [CodeColumn(column.number, ACT) for column in columns]
        self._release(acts)
        self._claim(found)
        self._remark(f"{_listed(ranked[0])} hold a row's codes", "--takes one")

    def _take_ticks(self, codebook: Codebook) -> None:
        """Take the columns of ticks that have the names of the codebook's codes."""
        taken = {column.dimension for column in self._header.codes}
        flags = [column for column in self._table.free(with_acts=True) if patterns.is_flag(column)]
        found, others = [], []
        for column in flags:
            code, coder = next((t for t in _titles(column) if self._codes(t[0])), ("", ""))
            if code and (dimension := self._codes(code)[0].dimension) not in taken:
                found.append(CodeColumn(column.number, dimension, coder, code))
            elif not code and column.name:
                others.append(column)
        if len({column.coder for column in found}) == 1:
            found = [column._replace(coder="") for column in found]
        elif any(not column.coder for column in found):
            found = [column for column in found if not column.coder]
        if len(found) < 2 and (codebook.is_simple or self._table.acts() or not found):
            return
        self._claim(found)
        has_column = {code for column in found for code in self._codes(column.code)}
        ticked, coders = {c.dimension for c in found}, {c.coder for c in found}
        lacking = {
            fold(c.code): c.code
            for c in codebook.codes
            if c.dimension in ticked and c not in has_column
        }
        for column in filter(self._may_be_a_code, others):
            bare = (title for title, coder in _titles(column) if coder and coder in coders)
            typed = next(bare, column.name)
            if nearest := get_close_matches(fold(typed), lacking, 1, cutoff=0.7):
                option = shlex.quote(f"{typed}={lacking[nearest[0]]}")
                raise UserError(
                    f"{self._place}: the column '{column.name}' is no code of the codebook, where "
                    f"the nearest is '{lacking[nearest[0]]}'. Correct it, or add --recode {option}."
                )
            self._source.remarks.append(f"The column '{column.name}' is no code of the codebook.")

    def _find_flags(self) -> bool:
        """Take columns of ticks as a code each, unless another column is likelier to hold codes."""
        acts, is_sure = self._table.acts(), self._options.takes == "several"
        flags = [
            column for column in self._table.free(with_acts=True) if self._may_be_a_code(column)
        ]
        if len(flags) < 2 or any(c not in flags for c in acts) or not patterns.are_flags(flags):
            return False
        if min(patterns.kappas(flags)) > patterns.CODES_KAPPA and not is_sure:
            return False
        dialogue = self._table.holding("dialogue")
        has_rival = any(
            column.is_category and column.has_letters and len(column.values) > 2
            for column in self._table.free()
            if column not in flags and column.changes > 0.2 and not column.takes_turns
            if not (dialogue and follows_from(column, dialogue))
        )
        if not is_sure and (len(flags) < 3 or has_rival):
            hint = f"If the columns {_listed(flags)} are a code each, add --takes several."
            self._source.remarks += [] if acts else [hint]
            return False
        self._claim_flags(flags, "--columns act=")
        return True

    def _take_named_flags(self, columns: list[Column]) -> None:
        kappa, is_open = min(patterns.kappas(columns)), not self._options.takes
        if is_open and (patterns.name_coders(columns) or kappa > patterns.CODERS_KAPPA):
            return
        if is_open and kappa > patterns.CODES_KAPPA:
            raise UserError(
                f"{self._place}: {_listed(columns)} may be a code each, or coders who ticked one "
                "code. Add --takes several for codes, or --takes one for coders."
            )
        self._claim_flags(columns, "--takes one")

    def _claim_flags(self, columns: list[Column], otherwise: str) -> None:
        titles = patterns.codes_and_coders(columns) or [(column.name, "") for column in columns]
        pairs = zip(columns, titles, strict=True)
        self._claim([CodeColumn(c.number, ACT, coder, code) for c, (code, coder) in pairs])
        self._remark(f"{_listed(columns)} are a code each", otherwise)

    def _may_be_a_code(self, column: Column) -> bool:
        """Tell whether a column of ticks describes what was said, and not who or where."""
        if not (column.words and column.values and patterns.is_flag(column)):
            return False
        if any(map(column.says, ("no_acts", "people", "coders", "states", "drafts"))):
            return False
        if len(ticks := set(map(is_ticked, column.values))) == 1:
            return ticks == {False} or len(column.filled) < len(column.cells)
        # In a few rows, one speaker may well ask all the questions.
        names = ("speaker", "dialogue") if len(column.cells) >= 50 else ("dialogue",)
        about = filter(None, map(self._table.holding, names))
        return not any(follows_from(column, other) for other in about)

    def _codes(self, typed: str) -> list[Code]:
        """Return the codes that a text stands for, once it is recoded. A dropped one has any."""
        if not (self._options.codebook and self._recoding.names(typed)):
            return self._conformer.matches(typed)
        found = self._conformer.matches(self._recoding.new_name(typed) or typed)
        return found or self._conformer.matches(typed) or [*self._options.codebook.codes[:1]]

    def _dimension_of(self, column: Column) -> str:
        """Return the dimension whose codes a column holds, `act` for several, or else nothing."""
        uses, known, total = Counter[str](), 0, 0
        for cell, count in Counter(column.cells[n] for n in patterns.coded_rows(column)).items():
            items = list_items(cell)
            for part in split(cell[:2000], is_code=self._codes) if items is None else items:
                uses.update(names := {code.dimension: count for code in self._codes(part)})
                known, total = known + count * bool(names), total + count
        if 2 * known <= total:
            return ""
        # Two dimensions may have the same codes, such as yes and no.
        if not (best := [name for name, count in uses.items() if count == known]):
            return ACT
        named = [name for name in best if key(name) in key(column.name)]
        return max(named, key=len, default=best[0] if len(best) == 1 else "")

    def _release(self, columns: Iterable[Column | CodeColumn]) -> None:
        header, numbers = self._header, {column.number for column in columns}
        header.acts = [number for number in header.acts if number not in numbers]
        if header.standard.get(ACT) in numbers:
            del header.standard[ACT]

    def _claim(self, columns: list[CodeColumn]) -> None:
        self._release(columns)
        self._header.codes += columns
        for name in {column.dimension for column in columns if column.code}:
            ticked = [c.number for c in columns if c.code and c.dimension == name]
            rows = filter(any, zip(*(self._columns[n].cells for n in ticked), strict=True))
            unticked = [cell for row in rows for cell in row if not is_ticked(cell)]
            self._source.ticks[name] = 2 * unticked.count("") < len(unticked)

    def _refuse_unfinished(self, columns: list[Column]) -> None:
        """Refuse a code whose column of zeros begins or ends before the others do."""
        rows = sorted({n for column in columns for n, cell in enumerate(column.cells) if cell})
        for column in columns if len(rows) >= 20 and self._options.blanks != "none" else ():
            ends = (rows[:10], rows[-10:])
            has_gap = any(not any(column.cells[row] for row in end) for end in ends)
            filled = [place for place, row in enumerate(rows) if column.cells[row]]
            is_one_block = bool(filled) and filled[-1] - filled[0] < len(filled)
            if has_gap and is_one_block and not all(map(is_ticked, column.values)):
                raise UserError(
                    f"{self._place}: '{column.name}' is empty in many rows where the other codes "
                    "have 0 or 1. Add --blanks none if those cells mean 0. If that code is "
                    "unfinished, put it in a dimension of its own in a codebook."
                )

    def _remark(self, reading: str, option: str) -> None:
        if not (self._options.takes or self._options.codebook):
            self._source.remarks.append(f"The columns {reading}. If not, add {option}.")


def _titles(column: Column) -> list[tuple[str, str]]:
    """Return the ways to read a name as a code and a coder, who may stand before or after it."""
    name = column.name
    cuts = [(name[: m.start()], name[m.end() :].strip(")")) for m in re.finditer("[ _.:(]+", name)]
    return [(name, ""), *cuts, *((code, coder) for coder, code in cuts)]


def _hold_codes(family: list[Column]) -> bool:
    """Tell whether numbered columns hold codes, by their names or else by their values."""
    first = family[0]
    if first.says("no_acts") or not patterns.are_ranked(family):
        return False
    if first.says("codes"):
        return True
    is_emptier = len(patterns.coded_rows(family[-1])) < len(first.filled) / 2
    return first.is_category and first.has_letters and is_emptier and patterns.share_values(family)


def _without_notes(columns: list[Column]) -> list[Column]:
    """Beside a column named for codes, one such as `second thoughts` adds none."""
    named = [c for c in columns if c.says("codes") or c.says("coders")]
    kept = [c for family in patterns.families(columns) if family[0] in named for c in family]

    def is_note(column: Column) -> bool:
        return any(patterns.overlap([column, n]) and agreement(column, n) < 0.25 for n in named)

    return [column for column in columns if column in kept or not is_note(column)]


def _coder(columns: list[Column], dimension: str) -> str:
    """Return the coder's name in a title such as `topic (Ana)` or `Ana code 1`."""
    title = columns[0].name.removeprefix(CODER_PREFIX)
    words = re.escape(dimension) + (r"|codes?|\d+" if len(columns) > 1 else "")
    return re.sub(rf"(?i)(?<![^\W_])({words})(?![^\W_])", "", title).strip(" _-:.()[]") or title


def _dimension_name(column: Column) -> str:
    return ACT if key(column.name) == ACT else " ".join(re.sub(r"[:|]", " ", column.name).split())


def _listed(columns: Sequence[Column]) -> str:
    names = [shlex.quote(column.name) for column in columns[:4]]
    rest = f"{len(columns) - 3} more" if len(columns) > 4 else names[-1]
    return f"{', '.join(names[: min(len(columns) - 1, 3)])} and {rest}"
