"""Brings copies of a Teams transcript back to the layout of its download, line for line.

The download has `Ana Ruiz   0:03` above the words.
"""

import re

# The pane spells out each time for screen readers, in the user's language.
_PANE_ENTRY = re.compile(
    r"(?P<name>\S.{0,79}?)(?= \d)"
    r"(?: (?P<hours>\d\d?) (?:hours?|stunden?|horas?|heures?))?"
    r"(?: (?P<minutes>\d\d?) minut\w{1,2})?"
    r"(?: (?P<seconds>\d\d?) se[ckg][ou]nd\w{0,2})?",
    re.IGNORECASE,
)
_PANE_CLOCK = re.compile(r"\d.{0,40}\d:\d\d")
_PANDOC_NAME = re.compile(r".{1,80}\*\* +[\d:]{4,8}\\")
_PANDOC_ESCAPE = re.compile(r"\A\*\*\\\Z|\\\Z|\\(?=[^\w\s])")


def as_downloaded(lines: list[str]) -> list[str]:
    """Rewrite a copy from the transcript pane or from pandoc. Other lines come back unchanged."""
    if any(_PANDOC_NAME.fullmatch(line) for line in lines):
        return [_PANDOC_ESCAPE.sub("", line) for line in lines]
    return _from_pane(lines)


def _from_pane(lines: list[str]) -> list[str]:
    """Where the speaker changes, the pane has up to three more lines above the entry.

    AR
    Ana Ruiz
    0 minutes 3 seconds0:03
    Ana Ruiz 0 minutes 3 seconds
    """
    filled = [(number, line.strip()) for number, line in enumerate(lines) if line.strip()]
    rewritten, speakers, last_entry = list(lines), set[str](), -2
    for index, (number, line) in enumerate(filled):
        if not (entry := _PANE_ENTRY.fullmatch(line)):
            continue
        name = entry["name"]
        if index > 1 and filled[index - 2][1] == name and _PANE_CLOCK.match(filled[index - 1][1]):
            speakers.add(name)
            # The line below an entry is speech, even if it spells the next speaker's initials.
            may_be_initials = index > 2 and index - 3 > last_entry + 1
            extra = 3 if may_be_initials and _are_initials(filled[index - 3][1], name) else 2
            for above, _ in filled[index - extra : index]:
                rewritten[above] = ""
        if name in speakers:
            hours, minutes, seconds = (int(figure) for figure in entry.groups("0")[1:])
            rewritten[number], last_entry = f"{name}   {hours}:{minutes:02}:{seconds:02}", index
    return rewritten


def _are_initials(line: str, name: str) -> bool:
    return len(line) <= 2 and set(line) <= {word[0].upper() for word in name.split()}
