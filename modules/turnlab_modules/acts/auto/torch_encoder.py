"""Fetches the encoders of `auto` from Hugging Face, and exports them for ONNX Runtime."""

import json
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from inspect import getfile
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from platformdirs import user_cache_path
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from torch import Tensor

from turnlab.annotator import Learned
from turnlab.errors import UserError
from turnlab.inference.weights import skipping_random_weights
from turnlab.system.atomic import staged
from turnlab.text.fingerprints import fingerprint, source_fingerprint
from turnlab_modules.acts.auto.sentence_encoder import OnnxEncoder, SentenceEncoder
from turnlab_modules.layers.onnx_export import export_network
from turnlab_modules.layers.pretrained_encoder import REVISIONS, PretrainedEncoder

log = logging.getLogger(__name__)

ENGLISH_TALK = ("intfloat/e5-small-v2",)
ENGLISH_UTTERANCES = (*ENGLISH_TALK, "sentence-transformers/all-mpnet-base-v2")
"""Four times as slow, and worth it where the texts are short and their topic decides, or where
the codes of a codebook may be about topics."""
MULTILINGUAL = ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",)

_MOST_PIECES = 64
_PROBES = (
    "No.",
    "Could you book me in for Thursday?",
    "I moved in May, but my letters didn't. " * 7,
)
"""An export is checked on these texts, as tracing can miss what depends on a text's length."""
_LEAST_COSINE = 0.97


class TorchEncoder(PretrainedEncoder, SentenceEncoder):
    """An encoder as it was published. Models of format version 1 store theirs in this form."""

    def __init__(self, tables: dict[str, Any], source: str | None = None) -> None:
        super().__init__(tables, source)
        self._tokeniser.no_truncation()
        self.tables = tables | {"width": self.width, "most_pieces": min(_MOST_PIECES, self._room)}
        self.requires_grad_(False).eval()

    @classmethod
    def fetch(cls, source: str, are_utterances: bool = False) -> Self:
        """Load it by its name or folder, rounded to the half precision in which it is stored."""
        encoder = cls(cls.learn(source), source).half().float()
        sums = [weights.sum().item() for weights in encoder.parameters()]
        encoder.tables["prefix"] = prefix = _prefix(source, are_utterances)
        encoder.tables["fingerprint"] = fingerprint([sums, encoder.tables["tokeniser"], prefix])
        encoder.tables["name"] = Path(source).name
        return encoder

    def export(self) -> Learned:
        return Learned(self.tables, {name: t.half() for name, t in self.state_dict().items()})

    @classmethod
    def restore(cls, learned: Learned) -> Self:
        with skipping_random_weights():
            encoder = cls(learned.tables)
        types = {name: tensor.dtype for name, tensor in encoder.state_dict().items()}
        weights = {name: tensor.to(types[name]) for name, tensor in learned.weights.items()}
        encoder.load_state_dict(weights, assign=True)
        return encoder

    def forward(self, pieces: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """Map word pieces [text, piece] to the last and the middle layer's [text, piece, width]."""
        output = self.model(pieces, output_hidden_states=True)
        return output[0], output.hidden_states[(len(output.hidden_states) - 1) // 2]

    @torch.no_grad()
    def states(self, pieces: np.ndarray) -> Sequence[np.ndarray]:
        return [layer.numpy() for layer in self.forward(torch.from_numpy(pieces))]

    def quantised(self) -> SentenceEncoder:
        """Return it with 8-bit weights in ONNX Runtime, or as it is if that changes its vectors."""
        tables = self.tables | {"fingerprint": f"{self.tables['fingerprint']} in 8 bits"}
        example = {"pieces": torch.tensor([self.pieces("Thank you very much.")] * 2)}
        self.model.set_attn_implementation("eager")  # Its graph is the simplest.
        try:
            arrays = export_network(
                self, example, ["states", "middle"], self.export().weights, quantise=True
            )
            exported = OnnxEncoder(Learned(tables, arrays))
            cosines = (exported.vectors(_PROBES) * self.vectors(_PROBES)).sum(axis=1)
            if cosines.min() >= _LEAST_COSINE:
                return exported
            reason = "its vectors change too much in 8 bits"
        except Exception as error:  # A user's encoder may have any layer, and fail in any way.
            reason = str(error).strip().partition("\n")[0]
        log.warning(
            "warning: the encoder %s can't be exported, so it runs in torch, which is slower: %s",
            tables["name"],
            reason,
        )
        return self


def usual(is_english: bool, are_utterances: bool, for_codes: bool = False) -> list[SentenceEncoder]:
    """Return the encoders that suit the corpus, except any that can't be downloaded."""
    english = ENGLISH_UTTERANCES if are_utterances or for_codes else ENGLISH_TALK
    sources = english if is_english else MULTILINGUAL
    return list(filter(None, (_if_available(source, are_utterances) for source in sources)))


def small(is_english: bool, are_utterances: bool) -> list[SentenceEncoder]:
    """Return only the quickest of the usual encoders, unless it can't be downloaded."""
    [source] = ENGLISH_TALK if is_english else MULTILINGUAL
    return list(filter(None, [_if_available(source, are_utterances)]))


def named(source: str, are_utterances: bool) -> SentenceEncoder:
    """Return the user's own encoder. All fits of a process share it, unless its folder changes."""
    files = Path(source).iterdir() if Path(source).is_dir() else ()
    changes = tuple((file.resolve(), file.stat().st_mtime_ns) for file in files)
    return _fetched(source, are_utterances, changes)


@lru_cache(maxsize=1)
def _fetched(source: str, are_utterances: bool, changes: object) -> SentenceEncoder:
    return _prepared(source, are_utterances)


def _prepared(source: str, are_utterances: bool) -> SentenceEncoder:
    """Fetch and quantise an encoder. That takes seconds, so those of fixed revisions are cached."""
    if source not in REVISIONS:
        return TorchEncoder.fetch(source, are_utterances).quantised()
    prefix = _prefix(source, are_utterances)
    name = f"{Path(source).name}-{fingerprint(prefix)}.safetensors"
    file = user_cache_path("turnlab") / "encoders" / name
    code = (Path(getfile(part)) for part in (TorchEncoder, PretrainedEncoder, export_network))
    key = fingerprint([source_fingerprint(code), *map(version, ("torch", "transformers"))])
    with (
        suppress(OSError, SafetensorError, UserError),
        safe_open(file, "np", backend="pread") as cached,
    ):
        if tables := cached.metadata().get(key):
            arrays = {name: cached.get_tensor(name) for name in cached.offset_keys()}
            return OnnxEncoder(Learned(json.loads(tables), arrays))
    encoder = TorchEncoder.fetch(source, are_utterances).quantised()
    if isinstance(encoder, OnnxEncoder):
        with suppress(OSError, SafetensorError, UserError), staged(file) as draft:
            save_file(encoder.export().weights, draft, {key: json.dumps(encoder.tables)})
    return encoder


def _prefix(source: str, are_utterances: bool) -> str:
    """e5 was trained with this prefix. On dev it helps with intents, and only slows down acts."""
    is_e5 = re.search(r"\be5-(small|base|large)", Path(source).name)
    return "query: " if is_e5 and are_utterances else ""


@lru_cache(maxsize=2)
def _if_available(source: str, are_utterances: bool) -> SentenceEncoder | None:
    log.info("Using the encoder %s, which is downloaded once.", source)
    try:
        return _prepared(source, are_utterances)
    except UserError:
        log.warning(
            "warning: %s can't be downloaded, so auto goes on without an encoder. "
            "`--model.encoder FOLDER` names a copy.",
            source,
        )
        return None
