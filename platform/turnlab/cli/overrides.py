"""Parses `--section.key VALUE` beside a command's own options."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Iterable
from typing import Any

import yaml

from turnlab.cli.arguments import pairs
from turnlab.errors import UserError, unknown


def parse_with_overrides(
    parser: ArgumentParser, words: Iterable[str], keys: Collection[str]
) -> tuple[Namespace, dict[str, Any]]:
    """Return the parser's options, and the config file's keys that the command line overrides."""
    flags = parser._option_string_actions
    parser_words, overrides, remaining = [], {}, iter(words)
    for word in remaining:
        flag, equals, value = word.partition("=")
        if not flag.startswith("--") or flag in flags:
            parser_words.append(word)
            continue
        section, dot, rest = flag.removeprefix("--").partition(".")
        if (section := section.replace("-", "_")) not in keys:
            known = [*flags, *(f"--{key}{dot}{rest}" for key in keys)]
            raise unknown("option", flag, [*known, "--data.corpus", "--data.database"])
        text = value if equals else next(remaining, "--")
        if text.startswith("--"):
            raise UserError(f"{flag} needs a value")
        if flag == "--data.corpus" and "data.corpus" in overrides:
            raise UserError(f"{flag} is given twice. Put several files in a folder, and name that.")
        overrides[f"{section}{dot}{rest}"] = _value(flag, text)
    options = parser.parse_args(parser_words)
    dotted = {key: value for key, value in vars(options).items() if "." in key and value}
    return options, overrides | dotted


def _value(flag: str, text: str) -> Any:
    """Lists, mappings and null are YAML. Other text is typed by the setting that takes it."""
    if (
        flag in ("--data.columns", "--data.roles", "--data.recode")
        and "=" in text
        and not text.startswith("{")
    ):
        return pairs(flag, text)
    if flag == "--data.layout" and text != "null":
        return text  # A template's braces are no mapping.
    if flag.endswith(("--seeds", ".seeds")) and not text.startswith("["):
        text = f"[{text}]"
    if text != "null" and text[:1] + text[-1:] not in ("[]", "{}"):
        return text
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        raise UserError(f"{flag}: '{text}' is not a valid list or mapping") from None
