"""Adds, changes, merges and removes the codes and dimensions of a work, which its coders share."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import BaseModel, Field

from turnlab.codebook import TAKES, Code, Takes
from turnlab.dialogue import MOST_LABELS, is_missing
from turnlab.errors import UserError
from turnlab.formats.codebooks.entries import MOST_DIMENSIONS, code_problem
from turnlab.formats.rows import fold
from turnlab.formats.tables.header import key as column_key
from turnlab.formats.work.database import FORMER_CODES
from turnlab.formats.work.numbered_codebook import NumberedCodebook
from turnlab.labelling.keys import KEY, fixed_keys, own_keys, share_a_role
from turnlab.labelling.work import Conflict, Json, Work
from turnlab.labels import ACT

_Name = Annotated[str, Field(max_length=200)]
_Placed = dict[int, tuple[Code, int]]
"""Codes by their numbers, each with the number of its dimension."""
_HISTORY, _DESCRIBED = "codebook history", "described codes"
"""The settings that hold the changes to undo, and the codes that a person has described."""
_MOST_STEPS = 30
_KEYS = "fixed keys"
"""The setting that keeps each code's key, so that it stays when other codes come and go."""


class ActEdit(BaseModel):
    """A new code or, with an `id`, new values for one. A field that isn't given stays as it is."""

    id: int | None = None
    name: _Name = ""
    """The code itself."""
    title: str = Field(default="", max_length=1000)
    """Its readable name."""
    definition: str = Field(default="", max_length=50_000)
    examples: list[str] = []
    roles: list[str] = []
    parent: _Name = ""
    key: _Name = ""
    dimension: int | None = None
    """By default, a new code joins the first dimension."""
    seen: dict[str, Any] = {}
    """The values that the coder means to replace. If one has changed since, nothing is saved."""


class DimensionEdit(BaseModel):
    """A new dimension or, with an `id`, new values for one."""

    id: int | None = None
    name: _Name = ""
    takes: Takes = "one"
    codes: list[_Name] = []
    """The codes to add to it."""
    seen: dict[str, Any] = {}
    """The values that the coder means to replace. If one has changed since, nothing is saved."""


class Step(BaseModel):
    """A change of the codebook that can be undone."""

    id: int
    what: str
    before: _Placed
    """The codes that it changed or took away."""
    after: _Placed
    """The codes that it changed or added."""
    uses: dict[int, int]
    """How many segments had each code that it merged into another."""


def acts(work: Work) -> list[Json]:
    """Return the codes for the page, by dimension and in the order in which they were added."""
    return list(for_page(work)["acts"])


def for_page(work: Work) -> Json:
    """Return the codebook as the page takes it."""
    codebook = work.codebook()
    own, keys = own_keys(codebook), _keys(work, codebook)
    return {
        "is_simple": codebook.is_simple,
        "dimensions": [
            {"id": number, "name": dimension.name, "takes": dimension.takes}
            for number, dimension in codebook.numbered_dimensions.items()
        ],
        "merged": {
            known.number: into
            for known in work.known_acts()
            if (into := codebook.current_number(known.number)) != known.number
        },
        "acts": [
            {
                "id": number,
                "name": code.code,
                "title": code.name,
                "definition": code.definition,
                "examples": code.examples,
                "roles": code.roles,
                "parent": code.parent,
                "key": code.key,
                "fixed_key": keys.get(number),
                "has_own_key": number in keys and own.get(number) == keys[number],
                "dimension": codebook.dimension_of[number],
            }
            for number, code in codebook.by_number.items()
        ],
    }


@contextmanager
def changing(work: Work, what: str = "", merges: bool = False) -> Iterator[NumberedCodebook]:
    """Yield the codebook, and afterwards check what has become of it and fit the labels to that.

    Use this within a transaction, which a refusal then undoes. With `what`, the change is a
    person's, who can undo it by that name.
    """
    uses = work.act_uses(by_all_coders=True) if merges else {}
    yield (before := work.codebook())
    after = work.codebook()
    if after.by_number == before.by_number:
        return
    if len(after.codes) > MOST_LABELS or len(after.dimensions) > MOST_DIMENSIONS:
        raise UserError(
            f"a scheme has at most {MOST_LABELS:,} codes in {MOST_DIMENSIONS} dimensions"
        )
    for code in after.codes:
        if problem := code_problem(code, after):
            raise UserError(problem)
    work.set_setting(_KEYS, fixed_keys(after, _keys(work, before)))
    kept = (pair for pair in before.by_number.items() if pair[0] in after.by_number)
    if renamed := [[n, code.code] for n, code in kept if after.by_number[n].code != code.code]:
        work.set_setting(FORMER_CODES, [*work.setting(FORMER_CODES, default=[]), *renamed])
    if what:
        _remember(work, what, _placed(before), _placed(after), uses)
    if before.is_simple and after.is_simple:
        return
    _require_labels_fit(work, before, after)
    roles = work.roles()
    shapes = [(book.is_simple, list(map(book.asked, [None, *roles]))) for book in (before, after)]
    if shapes[0] != shapes[1]:
        work.restate_labels()
    work.set_setting("codebook revision", work.setting("codebook revision", default=0) + 1)
    work.count_edit_for_all()


def put_act(work: Work, edit: ActEdit) -> int:
    """Add or change a code, and return its number."""
    fields = {
        "name": edit.title.strip(),
        "definition": edit.definition,
        "examples": tuple(filter(None, map(str.strip, edit.examples))),
        "roles": tuple(edit.roles),
        "parent": " ".join(edit.parent.split()),
        "key": edit.key.strip(),
    }
    given = {"name" if field == "title" else field for field in edit.model_fields_set - {"name"}}
    what = f"editing {_called(work, edit.id)}" if edit.id else f"adding “{edit.name.strip()}”"
    with work.transaction(), changing(work, what) as codebook:
        old = None if edit.id is None else _existing(codebook, edit.id)
        if old and edit.seen:
            _require_seen(edit, next(act for act in acts(work) if act["id"] == edit.id))
        name = old.code if old and "name" not in edit.model_fields_set else _code_name(edit.name)
        was_in = codebook.dimension_of.get(edit.id or 0)
        dimension = edit.dimension or was_in or next(iter(codebook.numbered_dimensions), None)
        if dimension is None:
            emptied = (known.number for known in work.known_dimensions() if known.name == ACT)
            dimension = next(emptied, None) or work.put_dimension(None, ACT, "one")
        elif dimension not in codebook.numbered_dimensions:
            raise Conflict("That dimension was removed in another tab.")
        if was_in not in (None, dimension) and edit.id in work.act_uses(by_all_coders=True):
            raise UserError("segments have this code, so it can't move to another dimension")
        others = {
            fold(other.code): other
            for number, other in codebook.by_number.items()
            if number != edit.id and codebook.dimension_of[number] == dimension
        }
        if fold(name) in others:
            a_kind, kinds = ("an act", "acts") if codebook.is_simple else ("a code", "codes")
            raise UserError(
                f"there is {a_kind} '{name}' already. To make two {kinds} one, merge them."
            )
        if parent := others.get(fold(str(fields["parent"]))):
            fields["parent"] = parent.code
        changes = {field: value for field, value in fields.items() if field in given}
        code = (old or Code(code=name)).model_copy(update=changes | {"code": name})
        if code.key and code.key != (old and old.key):
            _require_free_key(code, list(others.values()))
        if old and old.code != name:
            _give_children(work, codebook, old, name)
        return work.put_act(edit.id, code, dimension)


def put_dimension(work: Work, edit: DimensionEdit) -> int:
    """Add or change a dimension, and return its number. A new one is not yet coded anywhere."""
    what = "editing a dimension" if edit.id else f"adding the dimension “{edit.name.strip()}”"
    with work.transaction(), changing(work, what) as codebook:
        dimensions = codebook.numbered_dimensions
        if old := dimensions.get(edit.id or 0):
            _require_seen(edit, stored := {"name": old.name, "takes": old.takes})
            edit = edit.model_copy(update=stored | edit.model_dump(exclude_unset=True))
        elif edit.id is not None:
            raise Conflict("That dimension was removed in another tab.")
        if not (name := " ".join(edit.name.split())):
            raise UserError("a dimension needs a name")
        if any(
            column_key(d.name) == column_key(name) for n, d in dimensions.items() if n != edit.id
        ):
            raise UserError(f"there is a dimension '{name}' already")
        number = work.put_dimension(edit.id, name, edit.takes)
        names = set(map(fold, dimensions[number].codes)) if edit.id else set()
        for code in map(_code_name, filter(str.strip, edit.codes)):
            if fold(code) in names:
                raise UserError(f"the code '{code}' is named twice")
            names.add(fold(code))
            work.put_act(None, Code(code=code), number)
        if not names:
            raise UserError("a dimension needs at least one code")
    return number


def put_named_dimension(work: Work, name: str, takes: Takes) -> int:
    """Add a dimension that the codebook lacks. One that has lost all its codes is used again."""
    emptied = (known.number for known in work.known_dimensions() if known.name == name)
    return work.put_dimension(next(emptied, None), name, takes)


def merge(work: Work, number: int, into: int) -> None:
    """Make every segment of one code a segment of another one in the same dimension."""
    what = f"merging {_called(work, number)} into {_called(work, into)}"
    with work.transaction(), changing(work, what, merges=True) as codebook:
        code, other = _existing(codebook, number), _existing(codebook, into)
        if number == into:
            raise UserError("an act can't be merged into itself")
        if code.dimension != other.dimension:
            raise UserError("only codes of one dimension can be merged")
        _give_children(work, codebook, code, other.code)
        if code.code in codebook.dimensions[code.dimension].ancestors(other.code):
            moved_up = other.model_copy(update={"parent": code.parent})
            work.put_act(into, moved_up, codebook.dimension_of[into])
        work.merge_act(number, into)


def remove(work: Work, number: int | None) -> None:
    """Remove a code or, with None, all `spare` ones. No segment loses a person's code."""
    what = f"removing {_called(work, number) if number else 'the unused ones'}"
    with work.transaction(), changing(work, what) as codebook:
        if number in work.act_uses(by_all_coders=True):
            kind = "act" if codebook.is_simple else "code"
            raise UserError(f"checked segments have this {kind}. Merge it into another instead.")
        if number is not None:
            _existing(codebook, number)
            work.remove_act(number)
            return
        for each in spare(work):
            work.remove_act(each)


def spare(work: Work) -> list[int]:
    """Return the codes that no coder has used, and that no person has described or imported."""
    codebook = work.codebook()
    kept = {*work.act_uses(by_all_coders=True), *work.setting(_DESCRIBED, default=[])}
    made_here = {known.number for known in work.known_acts() if known.origin is None}
    unused = {
        number
        for number, code in codebook.by_number.items()
        if number not in kept and not (number in made_here and code.definition)
    }
    return sorted(unused - holding_up(work, unused))


def note_described(work: Work, numbers: Iterable[int]) -> None:
    """Record that a person has described these codes, so that they are never `spare`."""
    work.set_setting(_DESCRIBED, sorted({*numbers, *work.setting(_DESCRIBED, default=[])}))


def last_step(work: Work) -> Json | None:
    """Return the `id` of the change that `undo` would take back, and `what` it was."""
    steps = work.setting(_HISTORY, default=[])
    return {name: steps[-1][name] for name in ("id", "what")} if steps else None


def undo(work: Work, step_id: int) -> None:
    """Take back the last change of the codebook, unless a label would be lost or go wrong."""
    with work.transaction(), changing(work) as codebook:
        steps = work.setting(_HISTORY, default=[])
        if not steps or (step := Step.model_validate(steps.pop())).id != step_id:
            raise Conflict("The scheme was changed in another tab, so nothing was undone.")
        now = _placed(codebook)
        if any(now.get(number) != step.after.get(number) for number in step.before | step.after):
            raise UserError(f"{step.what} can't be undone, as a file or a model changed it since")
        added = step.after.keys() - step.before.keys()
        moved = {
            n for n in step.after.keys() - added if step.before[n][1] != codebook.dimension_of[n]
        }
        used = (added | moved) & work.act_uses(by_all_coders=True).keys()
        if used := used or holding_up(work, added):
            name = codebook.by_number[min(used)].code
            raise UserError(f"{step.what} can't be undone, as labels now depend on '{name}'")
        for number in added:
            work.remove_act(number)
        for number, (code, dimension) in step.before.items():
            work.restore_act(number)
            work.put_act(number, code, dimension)
            work.put_dimension(dimension, code.dimension, code.takes)
        names = [(d, fold(code.code)) for code, d in _placed(work.codebook()).values()]
        if len(set(names)) < len(names):
            raise UserError(f"{step.what} can't be undone, as another code has that name now")
        # A turn that was saved after a merge no longer tells the two codes apart.
        uses = work.act_uses(by_all_coders=True)
        if any(uses[number] < count for number, count in step.uses.items()):
            raise UserError(f"{step.what} can't be undone, as turns with it were saved since")
        work.set_setting(_HISTORY, steps)
        work.count_edit_for_all()


def holding_up(work: Work, numbers: Collection[int]) -> set[int]:
    """Return those of these codes without which a dimension that someone has coded would go."""
    dimension_of = work.codebook().dimension_of
    staying = {dimension_of[number] for number in dimension_of.keys() - set(numbers)}
    if staying.issuperset(dimension_of.values()):
        return set()
    turns = (turn for name in work.coder_names() for turn in work.as_coder(name).touched_turns())
    lost = {d for turn in turns for segment in turn.segments for d in segment.codes} - staying
    return {number for number in numbers if dimension_of[number] in lost}


def _keys(work: Work, codebook: NumberedCodebook) -> dict[int, str]:
    stored = work.setting(_KEYS, default={})
    return fixed_keys(codebook, {int(number): key for number, key in stored.items()})


def _placed(codebook: NumberedCodebook) -> _Placed:
    return {n: (code, codebook.dimension_of[n]) for n, code in codebook.by_number.items()}


def _remember(work: Work, what: str, old: _Placed, new: _Placed, uses: Mapping[int, int]) -> None:
    """Record a person's change, so that it can be undone and isn't cleared away as unused."""
    step = Step(
        id=work.setting("codebook steps", default=0) + 1,
        what=what,
        before={number: was for number, was in old.items() if was != new.get(number)},
        after={number: now for number, now in new.items() if now != old.get(number)},
        uses={number: count for number, count in uses.items() if number not in new},
    )
    steps = [*work.setting(_HISTORY, default=[]), step.model_dump(mode="json")]
    work.set_setting("codebook steps", step.id)
    work.set_setting(_HISTORY, steps[-_MOST_STEPS:])
    note_described(
        work,
        (
            number
            for number, (code, _) in step.after.items()
            if any(_description(code))
            and (number not in old or _description(code) != _description(old[number][0]))
        ),
    )


def _description(code: Code) -> tuple[object, ...]:
    return code.name, code.definition, code.examples, code.key


def _called(work: Work, number: int) -> str:
    return f"“{_existing(work.codebook(), number).code}”"


def _require_seen(edit: ActEdit | DimensionEdit, stored: Json) -> None:
    """Refuse to replace a value that the coder has never seen."""
    changed = []
    for field, seen in edit.seen.items():
        now = stored.get(field, seen)
        now = list(now) if isinstance(now, tuple) else now
        if now not in (seen, getattr(edit, field, None)):
            changed.append(f"{field} to “{'; '.join(now) if isinstance(now, list) else now}”")
    if changed:
        raise Conflict(
            f"Meanwhile, another tab or coder has set its {', and its '.join(changed)}. "
            "Save again to replace that with what you have here."
        )


def _code_name(typed: str) -> str:
    if is_missing(name := " ".join(typed.split())):
        raise UserError(f"'{name}' can't name an act, as tables read it as an empty cell")
    return name


def _existing(codebook: NumberedCodebook, number: int) -> Code:
    if number not in codebook.by_number:
        raise Conflict("That act was merged or removed in another tab.")
    return codebook.by_number[number]


def _give_children(work: Work, codebook: NumberedCodebook, parent: Code, to: str) -> None:
    for number, code in codebook.by_number.items():
        if (code.dimension, code.parent) == (parent.dimension, parent.code):
            child = code.model_copy(update={"parent": to})
            work.put_act(number, child, codebook.dimension_of[number])


def _require_free_key(code: Code, others: list[Code]) -> None:
    """Refuse a key that can't be pressed, or that another code has for the same speakers."""
    if not KEY.fullmatch(code.key):
        raise UserError(
            f"a key must be one character, or a name such as Shift+Q or F2, not '{code.key}'"
        )
    for other in others:
        if share_a_role(code, other) and other.key.upper() == code.key.upper():
            raise UserError(f"{code.key} is the key of '{other.code}' already")


def _require_labels_fit(work: Work, before: NumberedCodebook, after: NumberedCodebook) -> None:
    """Refuse to let a dimension take fewer kinds of answer than a coder has given in it."""
    old = before.numbered_dimensions
    narrowed = {
        number: dimension
        for number, dimension in after.numbered_dimensions.items()
        if number in old and TAKES.index(dimension.takes) < TAKES.index(old[number].takes)
    }
    for coder in work.coder_names() if narrowed else []:
        for stored in work.as_coder(coder).touched_turns():
            for number, found in (
                p for s in stored.segments for p in after.current(s.codes).items()
            ):
                dimension = narrowed.get(number)
                if dimension and (len(found) > 1 or (not found and dimension.takes == "one")):
                    raise UserError(
                        f"the dimension '{dimension.name}' can't take "
                        f"{'exactly' if dimension.takes == 'one' else 'at most'} one code, since "
                        f"{coder} gave {len(found) or 'none'} to a segment of the call "
                        f"'{work.header(stored.dialogue).id}'"
                    )
