"""The tagger's two ways from tokens to vectors: learned from scratch, or a pretrained encoder."""

import json
import sys
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from turnlab.errors import UserError
from turnlab_modules.acts.token_stream import MARK
from turnlab_modules.vocabulary import UNKNOWN, Vocabulary

_AFFIX_BUCKETS = 4096
_WORD_DROPOUT = 0.1
_MOST_PIECES = 3
"""The most word pieces kept per word, so that a window fits the usual 512 positions."""
_ATTENTION_DROPOUTS = ("attention_probs_dropout_prob", "attention_dropout")
_RESERVED_POSITIONS = 4
"""Two positions for the special tokens, and two that RoBERTa-like encoders skip."""


class SmallEncoder(nn.Module):
    """Embeds a token as the sum of vectors for its word, letter case, prefix and suffix."""

    def __init__(self, tables: dict[str, Any], width: int) -> None:
        super().__init__()
        self.width, self._vocabulary = width, Vocabulary(tables["words"])
        self.embedding = nn.Embedding(len(self._vocabulary) + 3 + _AFFIX_BUCKETS, width)
        nn.init.normal_(self.embedding.weight, std=0.1)

    @staticmethod
    def learn(forms: Counter[str]) -> dict[str, Any]:
        """Make the vocabulary. Words seen once are left out, which trains the unknown word."""
        counts: Counter[str] = Counter()
        for form, count in forms.items():
            counts[form.lower()] += count
        return {"words": [word for word, count in counts.most_common() if count > 1]}

    def forward(self, numbers: Tensor) -> Tensor:
        """Map the numbers [window, token, 4] to vectors [window, token, width]."""
        if self.training:
            hidden = torch.rand(numbers.shape[:2], device=numbers.device) < _WORD_DROPOUT
            numbers = numbers.clone()
            numbers[..., 0].masked_fill_(hidden, UNKNOWN)
        vectors: Tensor = self.embedding(numbers).sum(dim=2)
        return vectors

    def number(self, form: str) -> tuple[int, ...]:
        """Return the embedding rows of a token's word, letter case, prefix and suffix."""
        word, first = form.lower(), len(self._vocabulary)
        case = 0 if form == word else 2 if form.isupper() and len(form) > 1 else 1
        affixes = (
            zlib.crc32(text.encode()) % _AFFIX_BUCKETS for text in (f"<{word[:3]}", word[-3:])
        )
        return (
            *self._vocabulary.numbers([word]),
            first + case,
            *(first + 3 + bucket for bucket in affixes),
        )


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
        undropped = {key: 0.0 for key in _ATTENTION_DROPOUTS if key in tables["config"]}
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
        self._frozen = self._lowest(frozen_layers)
        for module in self._frozen:
            module.requires_grad_(False)
        self.train()
        self.width, self._tokeniser = (
            self.model.config.hidden_size,
            Tokenizer.from_str(tables["tokeniser"]),
        )
        self._tokeniser.no_padding()
        self._opening, self._separator = tables["opening"], tables["separator"]
        positions = getattr(self.model.config, "max_position_embeddings", None) or 512
        self._room = max(positions - _RESERVED_POSITIONS, _MOST_PIECES)

    def _lowest(self, count: int) -> list[nn.Module]:
        """The embeddings and the `count` lowest layers, or nothing for 0."""
        if not count:
            return []
        layers = next(m for m in self.model.modules() if isinstance(m, nn.ModuleList))
        if count > len(layers):
            raise UserError(f"model.frozen_layers: the encoder has only {len(layers)} layers")
        return [self.model.embeddings, *layers[:count]]

    def train(self, mode: bool = True) -> Self:
        """Frozen layers get no dropout."""
        super().train(mode)
        for module in self._frozen:
            module.eval()
        return self

    @staticmethod
    def learn(source: str) -> dict[str, Any]:
        """Fetch the encoder's configuration and tokeniser, as tables to store with the model."""
        config = json.loads(
            _loaded(_transformers().AutoConfig, source).to_json_string(use_diff=False)
        )
        tokeniser = _loaded(_transformers().AutoTokenizer, source)
        if None in (tokeniser.cls_token_id, tokeniser.sep_token_id):
            raise UserError(f"model.encoder: '{source}' is no encoder of BERT's kind")
        config.pop("_name_or_path", None)
        special = {"opening": tokeniser.cls_token_id, "separator": tokeniser.sep_token_id}
        return {"config": config, "tokeniser": tokeniser.backend_tokenizer.to_str(), **special}

    def forward(self, numbers: Tensor) -> Tensor:
        """Map pieces [window, token, piece], padded with -1, to each first piece's vector."""
        too_long = (numbers >= 0).sum(dim=(1, 2)) > self._room
        if not too_long.any():
            return self._encode(numbers)
        # Such a window is encoded in halves. The LSTM above still reads across them.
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

    def number(self, form: str) -> tuple[int, ...]:
        """Return the ids of a token's first word pieces, padded with -1."""
        text = f" {form}" if form[:1].isalnum() else form
        pieces: Sequence[int] = self._tokeniser.encode(text, add_special_tokens=False).ids
        pieces = [self._separator] if form == MARK or not pieces else pieces[:_MOST_PIECES]
        return *pieces, *[-1] * (_MOST_PIECES - len(pieces))


def _transformers() -> Any:
    import transformers  # Slow to import, and the small encoder needs none of it.

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def _loaded(kind: Any, source: str, **options: Any) -> Any:
    place = str(Path(source).expanduser()) if source.startswith("~") else source
    load = partial(kind.from_pretrained, place, trust_remote_code=False, **options)
    with suppress(
        OSError, ValueError
    ):  # The hub is asked only for what is not on this machine yet.
        return load(local_files_only=True)
    if sys.stderr.isatty():
        _transformers().logging.enable_progress_bar()
    try:
        return load()
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise UserError(f"model.encoder: cannot load '{source}': {reason}") from None
