"""Keeps a language model's answers in the user's cache, so that nothing is asked twice."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path
from pydantic import BaseModel, ValidationError

from turnlab.system.privacy import make_private


class Answer(BaseModel):
    """The result of a request. It holds none of the prompt's text."""

    value: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    is_bare: bool = False
    """True if it came only once the prompt had no neighbours and no examples."""


def cache_folder() -> Path:
    """Return the folder that holds all cached answers."""
    return user_cache_path("turnlab") / "answers"


def read(key: str) -> Answer | None:
    """Return the answer under a request's hash. One that a kill has cut short counts as none."""
    with suppress(OSError, ValidationError):
        return Answer.model_validate_json(_file(key).read_bytes())
    return None


def write(key: str, answer: Answer) -> None:
    """Store an answer where only this user can read it."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    make_private(cache_folder())
    (file := _file(key)).parent.mkdir(mode=0o700, exist_ok=True)
    file.touch(mode=0o600)
    file.write_text(answer.model_dump_json(), "utf-8")


def _file(key: str) -> Path:
    return cache_folder() / key[:2] / f"{key}.json"
