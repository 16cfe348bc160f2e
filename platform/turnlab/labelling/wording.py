"""Rewords turnlab's messages for the page, whose user has controls in place of options.

A reader advises as in `Add --takes one.` Here that becomes the name of a button, with the choices
that the button makes. Other advice for a terminal is reworded or else left out.
"""

import re
import shlex
from contextlib import suppress
from typing import Any, NamedTuple

_OPTION = re.compile(
    r"(?P<verb>\b[Aa]dd |\bas in )?--(?P<name>columns|takes|blanks|format|recode|layout|encoding)"
    r"""(?: (?P<value>(?:'[^']*'|"[^"]*")+|\S*=\S*?(?=[.,;)]?(?:\s|$))|[a-z][\w-]*))?"""
)
_CONTROLS = {
    "columns": "“Columns”",
    "takes": "“Codes of a segment”",
    "blanks": "“Empty cells”",
    "format": "“Format”",
    "recode": "“New names of labels”",
    "layout": "“Template”",
    "encoding": "“Encoding”",
}
_BUTTONS = {
    ("takes", "one"): "One code a segment",
    ("takes", "optional"): "One code or none",
    ("takes", "several"): "Several codes a segment",
    ("blanks", "none"): "Empty means no code",
    ("blanks", "skip"): "Empty means not yet coded",
    ("format", "lines"): "Each line is a turn",
    ("format", "unchecked"): "Keep this reading",
}
_PHRASES = {
    r"give your codes with --codebook": "add your codebook",
    r"add --codebook or": "add your codebook or choose",
    r"(?:give|name) it (?:as|with) --codebook": "choose “Codebook” under “Use as”",
    r"(?:Give|Name) a --codebook": "Add a codebook",
    r"if --codebook says so": "if the codebook says so",
    r"or with --roles": "or in the list of speakers",
    r"leave out --takes one": "change “Codes of a segment”",
    r"`turnlab transcribe --speakers 2` tells two apart": "“Speakers” tells them apart",
    r"--speakers takes": "“Speakers” takes",
    r"--language must": "“Language” must",
    r"Leave out --model": "Choose no model",
    r"--audit takes the number": "an audit needs the number",
    r"use `turnlab corpus convert FILE NEW --blind` or `turnlab label --blind`": (
        "tick “Label blind” first"
    ),
    r"sort the rows in": "put the rows in",
    r"Sort by audit_order, .*": "",
    r"Undo that, and sort whole rows\.": "Add the file as it was before.",
    r"The same command tries again\.": "",
    r"needs the extra `audio`\..*": (
        "needs turnlab's speech recognition, which isn't installed here. Ask whoever installed "
        "turnlab to add the extra “audio”."
    ),
    r"needs the extra `(\w+)`\..*": (
        r"needs a part of turnlab that isn't installed here. Ask whoever installed turnlab to add "
        r"the extra “\1”."
    ),
}
_FOR_A_TERMINAL = re.compile(
    r"(?<![\w'-])--[a-z]|\bturnlab (?:[a-z]+ ){1,2}(?:[A-Z]{3}|-)|`turnlab "
)
_SENTENCE_END = re.compile(r"(?<=[.?])\s+(?=[A-Z`-]|turnlab )|\s*\n\s*")


class Remedy(NamedTuple):
    """A button that follows a reader's advice."""

    label: str
    choices: dict[str, Any]
    """The reading options that it sets."""


class Advice(NamedTuple):
    """A message about a file, with the buttons that it names."""

    text: str
    remedies: list[Remedy]


def for_page(message: str) -> str:
    """Return a message without its advice to type a command or an option."""
    return _without_commands(_rephrased(message))


def advice(message: str) -> Advice:
    """Return a reader's message with buttons and controls in place of its options."""
    remedies: dict[str, Remedy] = {}

    def named(option: re.Match[str]) -> str:
        verb = {"Add ": "Choose ", "add ": "choose "}.get(option["verb"], option["verb"] or "")
        if remedy := _remedy(option["name"], option["value"] or ""):
            remedies[remedy.label] = remedy
            return f"{verb}“{remedy.label}”"
        control, value = _CONTROLS[option["name"]], option["value"]
        if option["verb"] == "as in ":
            return f"under {control}, as in {value}"
        return f"{verb}{control} ({value})" if value else f"{verb}{control}"

    text = _without_commands(_OPTION.sub(named, _rephrased(message)))
    return Advice(text, [remedy for label, remedy in remedies.items() if label in text])


def _remedy(name: str, typed: str) -> Remedy | None:
    """Return the button for an option, unless its value is missing or is only an example."""
    value = ""
    with suppress(ValueError):
        value = "".join(shlex.split(typed))
    if label := _BUTTONS.get((name, value)):
        return Remedy(label, {name: value})
    if name in ("format", "encoding") and re.fullmatch(r"[a-z]{3,4}|.*\d.*", value):
        return Remedy(f"Read as {value.upper()}", {name: value})
    if name == "layout" and "{" in value:
        return Remedy(f"Read as {value}", {name: value})
    if name not in ("columns", "recode") or "=" not in value:
        return None
    if re.search(r"=(NAME|KEY|Words,speaker=Name|Ana\+Bo)$", value):
        return None
    pairs = dict(part.partition("=")[::2] for part in re.split(r",(?=[^,=]+=)", value))
    if name == "recode":
        parts = [f"{old} is {new or 'no label'}" for old, new in pairs.items()]
    else:
        parts = [
            f"{field} from {'column ' * column.isdigit()}{column}"
            if column
            else f"no {field} column"
            for field, column in pairs.items()
        ]
    label = ", ".join(parts)
    return Remedy(label if name == "recode" else label[0].upper() + label[1:], {name: pairs})


def _rephrased(message: str) -> str:
    for pattern, phrase in _PHRASES.items():
        message = re.sub(pattern, phrase, message)
    return message.removeprefix("warning: ").strip()


def _without_commands(message: str) -> str:
    """Leave out each sentence for a terminal. The first has the cause, so it always stays."""
    if not _FOR_A_TERMINAL.search(message):
        return message
    first, *others = _SENTENCE_END.split(message)
    first = re.sub(r"`turnlab [^`]*`", "a step outside this page", first)
    first = re.sub(r"(?<![\w'-])--([a-z][a-z-]*)", r"“\1”", first)
    return " ".join([first, *(other for other in others if not _FOR_A_TERMINAL.search(other))])
