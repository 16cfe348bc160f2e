"""Models in Python: `turnlab.load(MODEL).predict(dialogues)`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from turnlab.dialogue import Dialogue, Turn, describe_problem
from turnlab.errors import UserError
from turnlab.formats import ReadOptions, read_dialogues
from turnlab.formats.dialogue_file import parse_line
from turnlab.formats.reading import DEFAULT_ENCODING
from turnlab.tasks import Task

if TYPE_CHECKING:
    from turnlab.model import DialogueModel

__all__ = ["Dialogue", "Model", "Turn", "UserError", "load", "read"]

Given = Dialogue | Mapping[str, Any] | str
"""A dialogue, its fields, or its line of the dialogue file."""


class Model:
    def __init__(self, model: "DialogueModel") -> None:
        self._model = model

    @property
    def tasks(self) -> tuple[Task, ...]:
        return self._model.tasks

    def predict(self, dialogues: Iterable[Given], asr: bool = False) -> list[Dialogue]:
        """Copies with drafts where labels were lacking. With `asr`, of the recogniser's 1-best."""
        from turnlab.data.prediction import predict

        if isinstance(dialogues, Dialogue | Mapping | str):
            raise UserError("predict takes a list of dialogues. Put a single one in brackets.")
        read = (_dialogue(given, f"dialogue {n}") for n, given in enumerate(dialogues, start=1))
        return list(predict(self._model, read, asr))


def load(
    model: str | os.PathLike[str],
    store: str | os.PathLike[str] | None = None,
    *,
    trust_code: bool = False,
) -> Model:
    """Open `models:/NAME/VERSION`, `models:/NAME@ALIAS` or a model's folder."""
    from turnlab.tracking.registry import open_model
    from turnlab.tracking.store import Store

    return Model(
        open_model(os.fspath(model), Store.locate(os.fspath(store) if store else None), trust_code)
    )


def read(
    path: str | os.PathLike[str],
    encoding: str = DEFAULT_ENCODING,
    columns: Mapping[str, str] | None = None,
    roles: Mapping[str, str] | None = None,
) -> list[Dialogue]:
    """The dialogues of a file or a folder, in any format that the commands take."""
    options = ReadOptions(encoding, columns=columns or {}, roles=roles or {})
    return list(read_dialogues([Path(path)], options))


def _dialogue(given: Given, place: str) -> Dialogue:
    if isinstance(given, str):
        return parse_line(given, place)
    try:
        return Dialogue.model_validate(given)
    except ValidationError as error:
        raise UserError(f"{place}: {describe_problem(error)}") from None
