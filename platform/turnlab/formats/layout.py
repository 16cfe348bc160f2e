"""A layout says how a user's files are laid out. Those that turnlab ships are in layouts.yaml."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from turnlab.dialogue import describe_problem
from turnlab.errors import UserError, unknown
from turnlab.formats.transcripts.template import compiled

LARGEST_FILE = 1_000_000
_OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Template = Annotated[str, AfterValidator(lambda text: compiled(text).text)]
_Templates = Annotated[tuple[_Template, ...], _OneOrMore, Field(max_length=500)]
Evidence = Literal["any", "colon", "timed", "short", "recurring"]
"""What makes a name of the words in a speaker's place. transcripts/speakers.py has the rules."""


class Layout(BaseModel, frozen=True, extra="forbid"):
    """How to read a kind of file (docs/layouts.md). What it doesn't say is detected."""

    template: _Templates = ()
    """The lines that start a turn. Of several, the first that fits a line counts."""
    skip: _Templates = ()
    """The lines that aren't speech."""
    trim: _Templates = ()
    """Of words that fit one of these, only its `{text}` is kept."""
    start: _Template | None = None
    """The first line of the talk."""
    end: _Template | None = None
    """The first line after the talk."""
    title: _Templates = ()
    """The lines that each start another dialogue."""
    speakers: Annotated[tuple[str, ...], _OneOrMore] = ()
    """The only names that count. With `*` among them, others count on their evidence."""
    columns: dict[str, str] = {}
    roles: dict[str, str] = {}


class Shipped(Layout, frozen=True):
    """An entry of layouts.yaml, which explains these fields."""

    description: str
    source: str
    sample: str
    evidence: Evidence = "any"
    least_lines: float = 0
    least_names: float = 0
    is_detected: bool = True


LayoutLike = str | os.PathLike[str] | Mapping[str, Any] | Layout


@cache
def shipped() -> dict[str, Shipped]:
    """Return the layouts that turnlab ships, by name."""
    text = (Path(__file__).parent / "transcripts" / "layouts.yaml").read_text("utf-8")
    entries = yaml.load(text, yaml.CSafeLoader)
    return {name: Shipped.model_validate(entry) for name, entry in entries.items()}


def as_layout(given: LayoutLike) -> Layout:
    """Return the layout for a template, a shipped layout's name, a YAML or JSON file, or a dict."""
    if isinstance(given, Layout):
        return given
    if isinstance(given, Mapping):
        return _checked(dict(given), "the layout")
    if isinstance(given, str) and "{" in given:
        # Windows' cmd.exe keeps single quotes.
        template = given[1:-1] if given[0] == given[-1] == "'" else given
        return Layout(template=(compiled(template).text,))
    if isinstance(given, str) and given in shipped() and shipped()[given].template:
        return Layout(**shipped()[given].model_dump(include=set(Layout.model_fields)))
    if not (path := Path(given).expanduser()).is_file():
        names = ", ".join(name for name, layout in shipped().items() if layout.template)
        raise UserError(
            f"--layout {given}: no such file. Give a file, a template such as "
            f'"{{speaker}}: {{text}}", or one of {names}.'
        )
    if path.stat().st_size > LARGEST_FILE:
        raise UserError(f"{path}: a layout has at most {LARGEST_FILE // 10**6} MB")
    try:
        # This loader keeps every value as text, so that a speaker may be called No.
        return _checked(yaml.load(path.read_bytes(), yaml.BaseLoader), str(path))
    except (yaml.YAMLError, RecursionError) as error:
        line = f":{mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise UserError(
            f"{path}{line}: not valid YAML in UTF-8. Put each template in single quotes."
        ) from None


def _checked(fields: object, place: str) -> Layout:
    if not isinstance(fields, dict):
        raise UserError(f"{place}: a layout has keys such as template, skip and columns")
    for key in fields.keys() - Layout.model_fields:
        raise UserError(f"{place}: {unknown('key', str(key), Layout.model_fields)}")
    try:
        return Layout.model_validate(fields)
    except ValidationError as error:
        raise UserError(f"{place}: {describe_problem(error)}") from None
