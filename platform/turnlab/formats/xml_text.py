"""Carries the characters that XML can't hold, in Excel's spelling: _x000D_ is a carriage return."""

import re

_UNFIT = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005[BF]|FFF[EF])_", re.IGNORECASE)


def escape(text: str) -> str:
    """The text with the characters that XML can't hold spelt out."""
    return _UNFIT.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def unescape(text: str) -> str:
    """The inverse of `escape`."""
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text)
