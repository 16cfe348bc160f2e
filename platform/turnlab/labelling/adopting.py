"""Takes the codebooks of files, inputs and models into a work, without losing a label."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from turnlab.codebook import TAKES, Code, Codebook, Takes
from turnlab.dialogue import MOST_LABELS
from turnlab.errors import UserError
from turnlab.formats.rows import fold
from turnlab.formats.tables.header import key as column_key
from turnlab.formats.work.database import FORMER_CODES
from turnlab.formats.work.numbered_codebook import NumberedCodebook
from turnlab.formats.work.records import Numbering
from turnlab.labelling.scheme import (
    changing,
    holding_up,
    note_described,
    put_named_dimension,
    spare,
)
from turnlab.labelling.work import Work
from turnlab.labels import ACT, codes_of

_DESCRIBING = ("name", "definition", "examples", "roles", "parent", "key")
_FOLLOWED = "codebook file"
"""The setting that holds the codebook as `--codebook` last gave it."""


class Changes(NamedTuple):
    """How many codes an import has added, changed and removed."""

    added: int
    changed: int
    removed: int

    def __str__(self) -> str:
        return f"Codes added: {self.added:,}, changed: {self.changed:,}, removed: {self.removed:,}."


class Names:
    """Finds a work's codes and dimensions by what a file or a model calls them.

    They may have been renamed or merged since. Its methods that add must run in a transaction.
    """

    def __init__(self, work: Work, listed: Iterable[str] = ()) -> None:
        """If a file has `listed` both names of a renamed dimension, the old one means another."""
        self._work, live = work, work.codebook().numbered_dimensions
        dimensions = [known for known in work.known_dimensions() if known.number in live]
        keys = set(map(column_key, listed))
        self._dimensions = {
            column_key(known.origin or ""): known.number
            for known in dimensions
            if not {column_key(known.origin or ""), column_key(known.name)} <= keys
        }
        self._dimensions |= {column_key(d.name): d.number for d in dimensions}
        codes = work.known_acts()
        dimension_of = {c.number: c.dimension for c in codes}
        former = ((n, name) for n, name in work.setting(FORMER_CODES, []) if n in dimension_of)
        self._codes = {(dimension_of[n], fold(name)): n for n, name in former}
        self._codes |= {(c.dimension, fold(c.name)): c.number for c in codes}
        self._codes |= {(c.dimension, fold(c.origin)): c.number for c in codes if c.origin}
        self._count = work.count_acts()

    def dimension(self, name: str) -> int | None:
        """Return a dimension's number, if the work has it."""
        return self._dimensions.get(column_key(name))

    def code(self, dimension: str, label: str) -> int | None:
        """Return a code's number, if the work has it."""
        return self._codes.get((self.dimension(dimension), fold(label)))

    def add_dimension(self, name: str, takes: Takes = "one") -> int:
        """Return a dimension's number, and add it if it is new."""
        if (number := self.dimension(name)) is None:
            number = self._dimensions[column_key(name)] = put_named_dimension(
                self._work, name, takes
            )
        return number

    def add_code(self, code: Code, anew: bool = False) -> int:
        """Return a code's number, and add it if it is new. With `anew`, it is taken to be."""
        if anew or (number := self.code(code.dimension, code.code)) is None:
            if self._count >= MOST_LABELS:
                raise UserError(
                    f"a scheme has at most {MOST_LABELS:,} acts. Is that really the act column?"
                )
            dimension = self.add_dimension(code.dimension, code.takes)
            number = self._work.put_act(None, code, dimension)
            self._codes[dimension, fold(code.code)], self._count = number, self._count + 1
        self._work.note_origin(number, code.code)
        return number


def model_numbering(work: Work) -> Numbering:
    """Return the numbers for the labels of the first model. A removed code has none."""
    names = Names(work)
    return Numbering(cache(names.dimension), cache(names.code))


def adopt(work: Work, codebook: Codebook) -> None:
    """Add the codes of an input or a model, and describe those that have no definition yet.

    With one act, the page shows no readable names, so one stands in for a missing definition.
    Call this within a transaction.
    """
    with changing(work) as own:
        names = Names(work)
        for code in codebook.codes:
            if codebook.is_simple:
                code = code.model_copy(
                    update={"name": "", "definition": code.definition or code.name}
                )
            number = names.add_code(code)
            if (old := own.by_number.get(number)) and not old.definition:
                filled = {
                    field: getattr(old, field) or getattr(code, field) for field in _DESCRIBING
                }
                work.put_act(number, old.model_copy(update=filled), own.dimension_of[number])
        _widen(work, ((names.dimension(d.name), d.takes) for d in codebook.dimensions.values()))


def widen_for(work: Work, labels: Iterable[tuple[str | None, str]]) -> None:
    """Let each dimension take as many codes as these labels have, which come with their roles."""
    codebook, names, shown = work.codebook(), Names(work), set[tuple[int | None, Takes]]()
    for role, label in labels:
        for name, found in codes_of(label).items():
            if len(found) > 1:
                shown.add((names.dimension(name), "several"))
            elif not found and (number := names.dimension(name)) in codebook.asked(role):
                shown.add((number, "optional"))
    _widen(work, shown)


def allow(work: Work, takes: Takes) -> None:
    """Let a segment have at least so many acts, also in a scheme that is still empty."""
    with work.transaction(), changing(work) as codebook:
        if codebook:
            _widen(work, [(Names(work).dimension(ACT), takes)])
        else:
            put_named_dimension(work, ACT, takes)


def import_codebook(work: Work, codebook: Codebook, removes_others: bool) -> Changes:
    """Add a codebook's codes, and let its word count about those that the work has."""
    with work.transaction():
        return _apply(work, codebook, None, removes_others, "importing a codebook")


def follow(work: Work, codebook: Codebook, keeps_own: bool = False) -> Changes:
    """Take over what has changed in the file of `--codebook` since it was last given.

    So what was changed on the page stays, unless the file has changed the same thing. With
    `keeps_own`, a first codebook replaces only the codes that nobody has used or described.
    """
    with work.transaction():
        earlier = followed(work)
        work.set_setting(_FOLLOWED, codebook.to_json().decode())
        if earlier or not keeps_own:
            return _apply(work, codebook, earlier, removes_others=True)
        listed = {fold(code.code) for code in codebook.codes}
        with changing(work) as own:
            unlisted = [n for n in spare(work) if fold(own.by_number[n].code) not in listed]
            _remove(work, own, unlisted)
        return _apply(work, codebook, None, removes_others=False)._replace(removed=len(unlisted))


def followed(work: Work) -> Codebook | None:
    """Return the codebook as `--codebook` last gave it, if it ever did."""
    return Codebook.from_json(text) if (text := work.setting(_FOLLOWED)) else None


def _apply(
    work: Work, new: Codebook, earlier: Codebook | None, removes_others: bool, what: str = ""
) -> Changes:
    """Bring in what `new` says and `earlier` didn't. Without that, an empty column says nothing."""
    stated = [field for field in _DESCRIBING if any(getattr(code, field) for code in new.codes)]
    before = {(code.dimension, code.code): code for code in earlier.codes} if earlier else {}
    with changing(work, what) as own:
        _rename_only_dimension(work, own, new)
        names, listed = Names(work, new.dimensions), set[int | None]()
        current = {(own.dimension_of[n], fold(code.code)): n for n, code in own.by_number.items()}
        namesakes = [
            current.get((names.dimension(c.dimension) or 0, fold(c.code))) for c in new.codes
        ]
        # A code is found by its earlier name only if the file doesn't list it by its present one.
        unlisted = own.by_number.keys() - namesakes
        for code, namesake in zip(new.codes, namesakes, strict=True):
            number = namesake or names.code(code.dimension, code.code)
            listed.add(own.current_number(number))
            if was := before.get((code.dimension, code.code)):
                fields = [f for f in _DESCRIBING if getattr(was, f) != getattr(code, f)]
            else:
                fields = [*stated, "code"] if namesake else stated
            if (parent := names.code(code.dimension, code.parent)) and parent in unlisted:
                code = code.model_copy(update={"parent": own.by_number[parent].code})
            if number and (namesake or number in unlisted):
                changes = {field: getattr(code, field) for field in fields}
                updated = own.by_number[number].model_copy(update=changes)
                work.put_act(number, updated, own.dimension_of[number])
            elif not was:
                names.add_code(code, anew=True)
        dimensions = work.codebook().numbered_dimensions
        for dimension in () if new.leaves_takes_open else new.dimensions.values():
            was_named = earlier.dimensions.get(dimension.name) if earlier else None
            is_news = was_named.takes != dimension.takes if was_named else not new.is_simple
            if is_news and (number := names.dimension(dimension.name)) in dimensions:
                work.put_dimension(number, dimensions[number].name, dimension.takes)
        if removes_others:
            dropped = {names.code(*pair) for pair in before} if earlier else own.by_number.keys()
            _remove(work, own, [n for n in own.by_number if n in dropped and n not in listed])
    old_codes, codes = own.by_number, work.codebook().by_number
    names = Names(work, new.dimensions)
    described = (c for c in new.codes if c.name or c.definition or c.examples)
    note_described(work, filter(None, (names.code(c.dimension, c.code) for c in described)))
    changed = sum(codes[number] != old_codes[number] for number in codes.keys() & old_codes.keys())
    return Changes(
        len(codes.keys() - old_codes.keys()), changed, len(old_codes.keys() - codes.keys())
    )


def _rename_only_dimension(work: Work, own: NumberedCodebook, new: Codebook) -> None:
    """Let a work's acts become the one dimension of a codebook that has all those in use."""
    if not own or not own.is_simple or ACT in new.dimensions:
        return
    used = work.act_uses(by_all_coders=True)
    needed = {fold(own.by_number[number].code) for number in used or own.by_number}
    fitting = [d for d in new.dimensions.values() if needed <= set(map(fold, d.codes))]
    if len(fitting) == 1:
        [number] = own.numbered_dimensions
        work.put_dimension(number, fitting[0].name, "one")


def _remove(work: Work, own: NumberedCodebook, numbers: list[int]) -> None:
    uses = work.act_uses(by_all_coders=True) if numbers else {}
    if used := [number for number in numbers if number in uses]:
        code = own.by_number[used[0]]
        where = "" if own.is_simple else f" in the dimension '{code.dimension}'"
        others = f" It lacks {len(used) - 1:,} more that are in use." if used[1:] else ""
        raise UserError(
            f"the codebook lacks the code '{code.code}'{where}, which {uses[used[0]]:,} of the "
            f"study's labels have.{others} Nothing was changed. List it, or first rename or merge "
            "it on the page, where a dimension can be renamed too."
        )
    if kept := holding_up(work, numbers):
        raise UserError(
            f"the codebook lacks the dimension '{own.by_number[min(kept)].dimension}', in which "
            "some labels say that no code applies. Nothing was changed. List it, or first rename "
            "it or remove its codes on the page."
        )
    for number in numbers:
        work.remove_act(number)


def _widen(work: Work, least: Iterable[tuple[int | None, Takes]]) -> None:
    dimensions = work.codebook().numbered_dimensions
    for number, takes in sorted(least, key=lambda pair: TAKES.index(pair[1])):
        if number in dimensions and TAKES.index(takes) > TAKES.index(dimensions[number].takes):
            work.put_dimension(number, dimensions[number].name, takes)
