"""Exports the embeddings of user turns."""

import logging
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from turnlab.annotator import TurnEncoder
from turnlab.api.arguments import PathLike, Reading, read_options
from turnlab.api.prediction import ModelLike, load
from turnlab.errors import UserError
from turnlab.formats import read_dialogues
from turnlab.inference.devices import without_gradients
from turnlab.inference.views import as_recognised
from turnlab.system.atomic import check_target, staged

log = logging.getLogger(__name__)


def embed(
    model: ModelLike,
    *inputs: PathLike,
    output: PathLike | None = None,
    overwrite: bool = False,
    asr: bool = False,
    store: PathLike | None = None,
    trust_code: bool = False,
    device: str | None = None,
    **reading: Unpack[Reading],
) -> dict[str, Any]:
    """Return the embeddings of the user's turns.

    The result has the arrays `embeddings`, `dialogue`, `turn` and `label`, with a row for each
    turn.

    They are also written to `output`, which is a .npz file.
    """
    paths, target = list(map(Path, inputs)), Path(output) if output else None
    if target:
        if target.suffix != ".npz":
            raise UserError(f"{target}: the file's name must end in .npz")
        check_target(target, overwrite, paths)
    rows = []
    for dialogue in read_dialogues(paths, read_options(reading)):
        heard = as_recognised(dialogue) if asr else dialogue
        rows += [
            (dialogue.id, position, heard.turns[position].text, turn.label or "")
            for position, turn in enumerate(dialogue.turns)
            if turn.is_users
        ]
    if not rows:
        raise UserError(f"{', '.join(map(str, paths[:1]))} holds no user turns")

    encoder = load(model, store, trust_code=trust_code, device=device).annotator
    if not isinstance(encoder, TurnEncoder):
        raise UserError(f"{model} has no turn embeddings. Train `turn-embeddings` for them.")
    ids, positions, texts, labels = zip(*rows, strict=True)
    with without_gradients(encoder):
        arrays: dict[str, Any] = {"embeddings": encoder.embed(texts).cpu().numpy()}
    arrays |= {"dialogue": np.array(ids), "turn": np.array(positions), "label": np.array(labels)}
    if target:
        with staged(target, overwrite, paths) as draft:
            np.savez(draft, **arrays)
        log.info("Turn embeddings written to %s: %d", target, len(rows))
    return arrays
