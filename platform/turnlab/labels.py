"""A segment's label: one act, or its codes in each dimension of a codebook.

Either kind is one string, `Segment.act`. So whatever hides, copies, compares or audits labels
treats both alike, and no step can clear a segment's act but leave its codes. The string for codes
is their JSON object with sorted keys and lists, which makes equal codes give equal labels.
"""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import MappingProxyType

from pydantic import TypeAdapter, ValidationError

ACT = "act"
"""The name of the only dimension of a simple scheme."""
NONE = "none"
"""What people read and type where no code of a dimension applies."""
SEPARATOR = "; "
NOT_COUNTED = "(not counted)"
"""A placeholder for a code that is left out of a count, so that its segment stays coded."""
Codes = Mapping[str, tuple[str, ...]]
"""Each dimension's codes. With none, no code applies. A missing dimension is not yet coded."""
CODES_AS_LISTS = TypeAdapter(dict[str, list[str]])


def label_of(codes: Mapping[str, Iterable[str]]) -> str | None:
    """Return the label for each dimension's codes, or None if no dimension is coded."""
    ordered = {dimension: sorted(set(codes[dimension])) for dimension in sorted(codes)}
    return json.dumps(ordered, ensure_ascii=False) if ordered else None


def is_composite(label: str | None) -> bool:
    """Tell whether a label holds codes by dimension, rather than one act."""
    return label is not None and label[:2] == '{"' and _parsed(label) is not None


def codes_of(label: str | None) -> Codes:
    """Return a label's codes. One act is the only code of the dimension `act`."""
    if not label:
        return {}
    return (label[:2] == '{"' and _parsed(label)) or {ACT: (label,)}


def readable(label: str) -> str:
    """Return a label for display, as in `ask; praise` or `move: ask | topic: none`."""
    cells = {name: SEPARATOR.join(codes) or NONE for name, codes in codes_of(label).items()}
    if cells.keys() == {ACT}:
        return cells[ACT]
    return " | ".join(f"{name}: {cell}" for name, cell in cells.items())


@lru_cache(maxsize=1 << 14)
def _parsed(label: str) -> Codes | None:
    try:
        codes = CODES_AS_LISTS.validate_json(label)
    except ValidationError:
        return None
    return MappingProxyType({dimension: tuple(found) for dimension, found in codes.items()})
