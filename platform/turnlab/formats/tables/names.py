"""The names of columns that names.toml lists, and how names are compared."""

import re
import tomllib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from turnlab.formats.rows import fold


@lru_cache(maxsize=1024)
def key(name: str) -> str:
    """Return a column's name for comparing: Call ID, call_id and CallId have the same key."""
    return re.sub(r"[\W_]+", "", fold(name)) or name.strip()


@lru_cache(maxsize=1024)
def words_of(name: str) -> str:
    """Return a name's words in lower case, without its digits and signs."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name))).lower()


_LISTED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
USUAL: dict[str, list[str]] = _LISTED["usual"]
LIKELY = {meaning: [*map(key, names.split())] for meaning, names in _LISTED["likely"].items()}
WORDS = {
    kind: re.compile(rf"\b({'|'.join(words.split())})\b")
    for kind, words in _LISTED["words"].items()
}
IDS = {kind: re.compile(names, re.I | re.VERBOSE) for kind, names in _LISTED["ids"].items()}
NOTICE_SPEAKERS = set(_LISTED["notices"]["speakers"])
DATES: list[str] = _LISTED["sent"]["forms"]
EXCHANGES = [{key(name): who for name, who in pair.items()} for pair in _LISTED["exchange"]]


def speakers_of_columns(names: Sequence[str]) -> dict[str, str]:
    """Return the speakers that two or more columns are named for, by name and in their order."""
    if rounds := numbered_exchanges(names):
        return rounds
    by_key = {key(name): name for name in names}
    for exchange in EXCHANGES:
        if exchange.keys() <= by_key.keys():
            return {by_key[name]: speaker for name, speaker in exchange.items()}
    speakers = {name: speaker_in(name) for name in names}
    speakers = {n: who for n, who in speakers.items() if WORDS["roles"].fullmatch(words_of(who))}
    return speakers if len(set(speakers.values())) > 1 else {}


def numbered_exchanges(names: Sequence[str]) -> dict[str, str]:
    """Return the speakers of columns such as `Prompt`, `Response`, `Prompt 2` and `Response 2`."""
    rounds: dict[str, dict[str, str]] = {}
    for name in names:
        rounds.setdefault(re.sub(r"\D", "", name), {})[key(words_of(name))] = name
    in_order = [rounds[number] for number in sorted(rounds, key=lambda n: (len(n), n))]
    for exchange in EXCHANGES:
        # One prompt with several responses has no further round.
        if len(whole := [own for own in in_order if exchange.keys() <= own.keys()]) > 1:
            return {own[name]: speaker for own in whole for name, speaker in exchange.items()}
    return {}


def speaker_in(name: str) -> str:
    """Return a column's name without a word for speech, as `teacher` for `teacher_text`."""
    parts = [part for part in re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name) if part]
    speech = [part for part in parts if WORDS["speech"].fullmatch(part.lower())]
    return " ".join(part for part in parts if part not in speech[-1:]) or name
