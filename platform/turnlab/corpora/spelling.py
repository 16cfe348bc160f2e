"""Corpus options that make a transcript look like a recogniser's output."""

import re
from collections.abc import Mapping

OPTIONS = {"punctuation": ("kept", "dropped"), "case": ("kept", "lower")}
# Apostrophes and hyphens inside words stay, as do the brackets of sounds such as <Laughter>.
_PUNCTUATION = re.compile(r"""[.,?!;:"()=]|(?<![\w])[-']+|-+(?!\w)""")


def respell(text: str, options: Mapping[str, str]) -> str:
    """The text with the options `punctuation` and `case` applied."""
    if options["punctuation"] == "dropped":
        text = " ".join(_PUNCTUATION.sub(" ", text).split())
    return text.lower() if options["case"] == "lower" else text
