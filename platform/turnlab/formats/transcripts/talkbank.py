"""CHAT, the format of TalkBank and CHILDES."""

import re
import warnings
from collections.abc import Iterator

from rustling.chat import CHAT

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.acts import usual_spellings
from turnlab.formats.reading import Located, ReadOptions, Source, at, split_lines, whole_text
from turnlab.formats.rows import Row, build_turns

_ACT_TIERS = ("%spa", "%xspa")
_BULLET = re.compile(r"[\x15•](?:[^\x15•]{0,200}_)?(\d{1,12})_(\d{1,12})[\x15•]")
_MAIN_TIER = re.compile(r"\*[^\s:]+:")
_ESCAPED_TAB = re.compile(r"\A([*%@][^\s:]+:)\\t")
"""A backslash and a t, which a script may have written in place of the tab after a tier's name."""


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield the dialogue of a .cha file: the words as they were heard, with the acts of `%spa`."""
    lines, source.layout = split_lines(whole_text(source.path, options.encoding)), "CHAT"
    lines = [_ESCAPED_TAB.sub("\\1\t", line) for line in lines]
    numbers = [number for number, line in enumerate(lines, start=1) if _MAIN_TIER.match(line)]
    try:
        with warnings.catch_warnings(action="ignore"):  # Of headers that we don't read.
            chat = CHAT.from_strs(
                ["\n".join(lines)],
                [source.name],
                parallel=False,
                strict=False,
                mor_tier=None,
                gra_tier=None,
            )
    except ValueError as error:
        raise UserError(f"{source.path}:1: not a CHAT file, or a damaged one: {error}") from None
    utterances = [utterance for utterance in chat.utterances() if utterance.participant]
    if not numbers or len(utterances) != len(numbers):
        raise UserError(
            f"{source.path}:1: in CHAT, each utterance starts a line with a star, its speaker "
            "and a colon, as in `*MOT:`"
        )
    roles = {person.code: person.role.lower() or None for person in chat.participants()}
    rows, other_tiers = [], dict[str, None]()
    for number, utterance in zip(numbers, utterances, strict=True):
        speaker, tiers = utterance.participant or "", utterance.tiers or {}
        other_tiers |= dict.fromkeys(t for t in tiers if t != speaker and t not in _ACT_TIERS)
        act = next((tiers[name].strip() for name in _ACT_TIERS if name in tiers), None) or None
        text = _BULLET.sub("", utterance.audible or "")
        if not (act or any(map(str.isalnum, text))):
            source.leave_out("utterances without words", f"{source.path}:{number}")
            continue
        rows.append(row := Row(speaker, text, act, roles.get(speaker)))
        if bullets := _BULLET.findall(tiers.get(speaker, "")):  # The library gives only the first.
            row.start_time, row.end_time = int(bullets[0][0]) / 1000, int(bullets[-1][1]) / 1000
    for tier in other_tiers:
        source.leave_out("tiers", f"{source.path}[{tier}]")
    spellings = usual_spellings((row.act for row in rows if row.act), options.known_acts)
    for row in rows:
        row.act = row.act and spellings[row.act]
    with at(place := f"{source.path}:{numbers[0]}"):
        turns = build_turns(rows, options.given_segments)
    yield Located(place, Dialogue(id=source.name, turns=turns))
