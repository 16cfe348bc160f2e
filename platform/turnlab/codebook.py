"""The codebook: the one list of the codes that a corpus, a model, a sheet or a work file has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from turnlab.labels import ACT, codes_of, is_composite, readable

Takes = Literal["one", "optional", "several"]
"""How many of a dimension's codes a segment has: exactly one, at most one, or any number."""
TAKES: tuple[Takes, ...] = get_args(Takes)


class Code(BaseModel):
    """One code of a scheme, with what a coder needs to apply it."""

    model_config = ConfigDict(frozen=True, extra="allow")

    code: str = Field(min_length=1)
    """The label as it stands in the data, such as `qy`."""
    name: str = ""
    """A readable name, such as `yes-or-no question`. It is empty if the code is readable itself."""
    definition: str = ""
    examples: tuple[str, ...] = ()
    dimension: str = Field(default=ACT, min_length=1)
    takes: Takes = "one"
    """How many codes the dimension takes. If its codes disagree, the most permissive holds."""
    roles: tuple[str, ...] = ()
    """The roles that can have this code. If there are none, anyone can."""
    parent: str = ""
    """The code of the same dimension that this one counts towards. It need not be listed."""
    key: str = ""
    """Its key on the labelling page."""

    def allows(self, role: str | None) -> bool:
        """Tell whether a role can have this code. A speaker without a role can have any."""
        return not (role and self.roles) or role in self.roles


_CODES = TypeAdapter(list[Code])


@dataclass(frozen=True)
class Dimension:
    """One question that a scheme asks about each segment, with the codes that answer it."""

    name: str
    takes: Takes
    codes: Mapping[str, Code]

    def codes_for(self, role: str | None) -> list[str]:
        """Return the codes that a role can have. With none, the dimension doesn't apply to it."""
        return [label for label, code in self.codes.items() if code.allows(role)]

    def applies_to(self, role: str | None) -> bool:
        """Tell whether a role can have any of its codes."""
        return not (role and self.roles) or role in self.roles

    @cached_property
    def roles(self) -> tuple[str, ...]:
        """The roles to which it applies. If there are none, it applies to anyone."""
        if not all(code.roles for code in self.codes.values()):
            return ()
        return tuple(dict.fromkeys(role for code in self.codes.values() for role in code.roles))

    def ancestors(self, label: str) -> list[str]:
        """Return the codes that a code counts towards, its parent first."""
        found = [label]
        while (code := self.codes.get(found[-1])) and code.parent and code.parent not in found:
            found.append(code.parent)
        return found[1:]

    @cached_property
    def parents(self) -> list[str]:
        """The codes that others count towards, whether or not they are listed themselves."""
        return list(dict.fromkeys(code.parent for code in self.codes.values() if code.parent))


class Codebook(Mapping[str, Code]):
    """An immutable mapping from each label to its `Code`, in the order of the scheme.

    Two dimensions may have a code of the same name. The mapping then gives the first, while `codes`
    and `dimensions` have both.
    """

    leaves_takes_open = False
    """True if it came from a program without limits on codes, so `takes` must be inferred."""

    def __init__(self, codes: Iterable[Code] = ()) -> None:
        self.codes = tuple({(code.dimension, code.code): code for code in codes}.values())
        self._by_label: dict[str, Code] = {}
        for code in self.codes:
            self._by_label.setdefault(code.code, code)

    @classmethod
    def of(cls, codes: Mapping[str, str | Code]) -> Self:
        """Build a codebook from a mapping of each label to its readable name or its `Code`."""
        if isinstance(codes, Codebook):
            return cls(codes.codes)
        return cls(
            entry if isinstance(entry, Code) else Code(code=label, name=entry)
            for label, entry in codes.items()
        )

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote."""
        return cls(_CODES.validate_json(text))

    def to_json(self) -> bytes:
        """Return the codes as a JSON list."""
        return _CODES.dump_json(list(self.codes), exclude_defaults=True, indent=1)

    @cached_property
    def dimensions(self) -> dict[str, Dimension]:
        """The dimensions by name, in the order of the scheme."""
        groups = defaultdict[str, dict[str, Code]](dict)
        for code in self.codes:
            groups[code.dimension][code.code] = code
        return {
            name: Dimension(name, max((c.takes for c in codes.values()), key=TAKES.index), codes)
            for name, codes in groups.items()
        }

    @cached_property
    def is_simple(self) -> bool:
        """Whether each segment has exactly one act, so that a label is just that act."""
        return all((code.dimension, code.takes) == (ACT, "one") for code in self.codes)

    def __getitem__(self, label: str) -> Code:
        return self._by_label[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_label)

    def __len__(self) -> int:
        return len(self._by_label)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Codebook):
            return set(self.codes) == set(other.codes)
        return super().__eq__(other)

    def __repr__(self) -> str:
        return f"Codebook({list(self.codes)!r})"

    def __or__(self, other: "Codebook") -> "Codebook":
        """Return the codes of both. For a code in both, `other` fills only what is empty here."""
        merged = {(code.dimension, code.code): code for code in self.codes}
        for code in other.codes:
            own = merged.get(key := (code.dimension, code.code), code)
            merged[key] = code.model_copy(update=own.model_dump(exclude_defaults=True))
        return Codebook(merged.values())

    def including(self, labels: Iterable[str]) -> "Codebook":
        """Return a codebook that also has the codes of these labels, without definitions.

        Each dimension takes at least as many codes as the labels show that it does.
        """
        codes = {(code.dimension, code.code): code for code in self.codes}
        takes = {name: dimension.takes for name, dimension in self.dimensions.items()}
        by_role = {name: dimension.roles for name, dimension in self.dimensions.items()}
        by_role = {name: roles for name, roles in by_role.items() if roles}
        for label in dict.fromkeys(labels):
            for name, found in codes_of(label).items():
                shown: Takes = "several" if len(found) > 1 else "one" if found else "optional"
                if found or name not in by_role:  # Other roles have no code, whatever it takes.
                    takes[name] = max(takes.get(name, shown), shown, key=TAKES.index)
                for code in (code for code in found if (name, code) not in codes):
                    codes[name, code] = Code(code=code, dimension=name, roles=by_role.get(name, ()))
        return Codebook(
            code if code.takes == takes[name] else code.model_copy(update={"takes": takes[name]})
            for (name, _), code in codes.items()
        )

    def only(self, labels: Iterable[str]) -> "Codebook":
        """Return a codebook of exactly these labels' codes, with what this one says about each."""
        dimensions = self.including(labels := list(labels)).dimensions
        return Codebook(
            dimensions[name].codes[code]
            for label in dict.fromkeys(labels)
            for name, found in codes_of(label).items()
            for code in found
        )

    def taking(self, takes: Takes) -> "Codebook":
        """Return a codebook all of whose dimensions take this many codes."""
        return Codebook(code.model_copy(update={"takes": takes}) for code in self.codes)

    def name_of(self, label: str) -> str:
        """Return a label's readable name, or "" if it has none."""
        return code.name if (code := self._by_label.get(label)) else ""

    def readable(self, label: str) -> str:
        """Return a label for display, as in `statement (sd)` or `ask; praise`."""
        if is_composite(label):
            return readable(label)
        return f"{name} ({label})" if (name := self.name_of(label)) else label
