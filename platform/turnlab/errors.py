"""Errors that end a command without a traceback: a user's mistake, failed jobs or Ctrl-C."""

import errno
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
"""The `errno` values of a full disk, an exceeded quota or a file that is too large."""


class UserError(ValueError):
    """Bad input or settings. Commands print the message alone and exit with status 2."""


class Suggestion(NamedTuple):
    """Options that were tried on the start of a file, and what they gave."""

    options: dict[str, Any]
    """Fields of `ReadOptions`, such as `{"columns": {"speaker": "who"}}`."""
    gives: str
    """As in `6 turns of Ana and Bo, starting "Ana: Hello."`."""


class Unclear(UserError):
    """A file that needs an option to be read. Pages offer the suggestions as choices."""

    def __init__(self, message: str, problem: str = "", suggestions: Sequence[Suggestion] = ()):
        super().__init__(message)
        self.problem = problem or message
        """The message without its advice for the command line."""
        self.suggestions = list(suggestions)


class WorkFailed(Exception):
    """Some jobs failed while the others went on. Commands name them and exit with status 1."""

    def __init__(self, reasons: dict[str, str], result: Any) -> None:
        super().__init__("".join(f"\n  {name}: {reason}" for name, reason in reasons.items()))
        self.names = list(reasons)
        self.result = result
        """The result of the jobs that succeeded, if any."""


class FilesSkipped(Exception):
    """Some files were bad while the others went on. Commands list them and exit with status 1."""

    def __init__(self, problems: Iterable[str]) -> None:
        super().__init__("".join(f"\n  {problem}" for problem in problems))


class Terminated(KeyboardInterrupt):
    """SIGTERM, as a scheduler sends it. Unlike Ctrl-C, it leaves time for checkpoints."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """Return the error for a name that doesn't exist, with the nearest one or else all of them."""
    names = sorted(known)
    folded = {known_name.lower(): known_name for known_name in names}
    if nearest := get_close_matches(name.lower(), folded, n=1):
        return UserError(f"unknown {kind} '{name}'. Did you mean '{folded[nearest[0]]}'?")
    return UserError(f"unknown {kind} '{name}'. Known: {', '.join(names) or 'none'}.")


def require(**checks: tuple[bool, str]) -> None:
    """Check a model's settings, each given as a pair: whether it is valid, and what would be."""
    for name, (valid, expected) in checks.items():
        if not valid:
            raise UserError(f"model.{name} must be {expected}")


def missing_extra(what: str, extra: str) -> UserError:
    """Return the error for a feature whose optional dependencies aren't installed."""
    return UserError(
        f'{what} needs the extra `{extra}`. In turnlab\'s clone: pip install ".[{extra}]"'
    )


def interruption(error: BaseException | None) -> KeyboardInterrupt | None:
    """Find any Ctrl-C or SIGTERM behind an error, as compiled code and libraries wrap them."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error


def is_full_disk(error: BaseException) -> bool:
    """Tell whether the error says that a file or an SQLite database had no room to grow."""
    in_database = getattr(getattr(error, "orig", error), "sqlite_errorname", None)
    in_file = isinstance(error, OSError) and error.errno in NO_ROOM
    return in_file or in_database in ("SQLITE_FULL", "SQLITE_IOERR_WRITE")
