"""A Hugging Face encoder that gives a vector for each token."""

import json
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from turnlab.errors import UserError

SEPARATOR = ""
"""The form of a token that parts two turns."""
_MOST_PIECES = 3
"""The most word pieces kept per word, so that a window fits the usual 512 positions."""
_ATTENTION_DROPOUTS = ("attention_probs_dropout_prob", "attention_dropout")
_RESERVED_POSITIONS = 4
"""Two positions for the special tokens, and two that RoBERTa-like encoders skip."""
REVISIONS = {
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/all-mpnet-base-v2": "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
}
"""The commits of the shipped recipes' encoders, so that no later upload changes a result."""


class PretrainedEncoder(nn.Module):
    """A Hugging Face encoder. Its tables hold its tokeniser, so a stored model needs no hub."""

    def __init__(
        self, tables: dict[str, Any], source: str | None = None, frozen_layers: int = 0
    ) -> None:
        """Load the weights of `source`, or else build the layers for stored weights to fill."""
        super().__init__()
        transformers = _transformers()
        from tokenizers import Tokenizer

        # Dropout of attention weights rules out the fused kernel, and costs a tenth of the time.
        undropped: dict[str, Any] = {
            key: 0.0 for key in _ATTENTION_DROPOUTS if key in tables["config"]
        }
        if source is None:
            self.model = transformers.AutoModel.from_config(
                transformers.AutoConfig.for_model(**tables["config"] | undropped),
                dtype="float32",  # As in training, whatever the encoder was published in.
                trust_remote_code=False,
            )
        else:
            self.model = _loaded(
                transformers.AutoModel, source, use_safetensors=True, dtype="float32", **undropped
            )
        self.model.pooler = None  # Unused, and DDP refuses unused weights.
        self.model.train()
        if frozen_layers:
            self._freeze(frozen_layers)
        self.width, self._tokeniser = (
            self.model.config.hidden_size,
            Tokenizer.from_str(tables["tokeniser"]),
        )
        self._tokeniser.no_padding()
        self._opening, self._separator = tables["opening"], tables["separator"]
        positions = getattr(self.model.config, "max_position_embeddings", None) or 512
        self._room = max(positions - _RESERVED_POSITIONS, _MOST_PIECES)

    def _freeze(self, count: int) -> None:
        """Fix the embeddings and the `count` lowest layers, and take away their dropout."""
        layers = next(m for m in self.model.modules() if isinstance(m, nn.ModuleList))
        if count >= len(layers):
            raise UserError(
                f"model.frozen_layers must be below {len(layers)}, the encoder's number of layers"
            )
        frozen = nn.ModuleList([self.model.embeddings, *layers[:count]]).requires_grad_(False)
        for module in frozen.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0

    @staticmethod
    def learn(source: str) -> dict[str, Any]:
        """Fetch the encoder's configuration and tokeniser, as tables to store with the model."""
        config = json.loads(
            _loaded(_transformers().AutoConfig, source).to_json_string(use_diff=False)
        )
        tokeniser = _loaded(_transformers().AutoTokenizer, source, _has_vocabulary)
        if None in (tokeniser.cls_token_id, tokeniser.sep_token_id):
            raise UserError(f"model.encoder: '{source}' is not a BERT-like encoder")
        config.pop("_name_or_path", None)
        special = {"opening": tokeniser.cls_token_id, "separator": tokeniser.sep_token_id}
        return {"config": config, "tokeniser": tokeniser.backend_tokenizer.to_str(), **special}

    def forward(self, numbers: Tensor) -> Tensor:
        """Map pieces [window, token, piece], padded with -1, to each first piece's vector."""
        too_long = (numbers >= 0).sum(dim=(1, 2)) > self._room
        if not too_long.any():
            return self._encode(numbers)
        # Such a window is encoded in halves.
        halves = torch.cat([self(half) for half in numbers[too_long].chunk(2, dim=1)], dim=1)
        vectors = halves.new_empty(len(numbers), *halves.shape[1:])
        vectors[too_long] = halves
        if not too_long.all():
            vectors[~too_long] = self._encode(numbers[~too_long])
        return vectors

    def _encode(self, numbers: Tensor) -> Tensor:
        present = numbers >= 0
        places = present.flatten(1).cumsum(dim=1).view_as(numbers)
        pieces = numbers.new_full((len(numbers), int(places.max()) + 2), self._separator)
        pieces[:, 0] = self._opening
        pieces[present.nonzero()[:, 0], places[present]] = numbers[present]
        used = torch.arange(pieces.shape[1], device=pieces.device) <= places[:, -1, -1:] + 1
        vectors: Tensor = self.model(input_ids=pieces, attention_mask=used.long()).last_hidden_state
        return vectors.gather(1, places[..., :1].expand(-1, -1, self.width))

    def words(self) -> list[str]:
        """The words that the encoder has as one piece each, in lower case."""
        pieces = self._tokeniser.decode_batch(
            [[n] for n in range(self._tokeniser.get_vocab_size())]
        )
        forms = {piece.strip().lower() for piece in pieces}
        return sorted(form for form in forms if form.isalpha() and self.number(form)[1] < 0)

    def number(self, form: str) -> tuple[int, ...]:
        """Return the ids of a token's first word pieces, padded with -1."""
        text = f" {form}" if form[:1].isalnum() else form
        pieces: Sequence[int] = self._tokeniser.encode(text, add_special_tokens=False).ids
        pieces = pieces[:_MOST_PIECES] or [self._separator]
        return *pieces, *[-1] * (_MOST_PIECES - len(pieces))


def _transformers() -> Any:
    import transformers  # Slow to import, and the small encoder needs none of it.

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def _loaded(
    kind: Any, source: str, is_whole: Callable[[Any], bool] = lambda _: True, **options: Any
) -> Any:
    """The hub is asked only for what is not on this machine yet."""
    place = str(Path(source).expanduser()) if source.startswith("~") else source
    options["revision"] = REVISIONS.get(source, "main")
    load = partial(kind.from_pretrained, place, trust_remote_code=False, **options)
    with suppress(OSError, ValueError):
        if is_whole(loaded := load(local_files_only=True)):
            return loaded
    if sys.stderr.isatty():
        _transformers().logging.enable_progress_bar()
    try:
        loaded = load()
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise UserError(f"model.encoder: cannot load '{source}': {reason}") from None
    if not is_whole(loaded):
        raise UserError(f"model.encoder: cannot load '{source}': its tokeniser's files are missing")
    return loaded


def _has_vocabulary(tokeniser: Any) -> bool:
    """Where its files are missing, transformers makes a tokeniser that knows no word."""
    return len(tokeniser) > len(tokeniser.get_added_vocab()) + 1
