"""Finds a Whisper model on the hub or in a folder, and converts it for CTranslate2 once."""

import logging
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from turnlab.atomic import staged
from turnlab.errors import UserError
from turnlab.fingerprints import fingerprint

log = logging.getLogger(__name__)

_SIZES = ("tiny", "base", "small", "medium", "large")
_CONVERTED, _WEIGHTS = "model.bin", "model.safetensors"


def full_name(model: str) -> str:
    """A folder's whole path, or the hub's name: `base` is short for `openai/whisper-base`."""
    if Path(model).is_dir():
        return str(Path(model).resolve())
    return f"openai/whisper-{model}" if model.startswith(_SIZES) and "/" not in model else model


def model_folder(model: str) -> Path:
    """A folder in CTranslate2's format. The first call downloads, with a progress bar."""
    source = Path(name := full_name(model))
    if (source / _CONVERTED).is_file():
        return source
    changed = [file.stat().st_mtime for file in sorted(source.glob("*.safetensors"))]
    folder = user_cache_path("turnlab") / "speech" / f"{source.name}-{fingerprint([name, changed])}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            source = source if source.is_dir() or folder.exists() else _download(name)
            if (source / _CONVERTED).is_file():
                return source
            if not folder.exists():
                _convert(name, source, folder)
    return folder


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        files = ["*.json", "*.txt", _CONVERTED, _WEIGHTS, "model-*.safetensors"]
        return Path(snapshot_download(name, allow_patterns=files))
    except (OSError, ValueError) as error:
        raise UserError(
            f"the speech model '{name}' is no folder, and can't be downloaded from Hugging Face "
            f"({type(error).__name__}). Check the name and the connection, or name a folder."
        ) from None


def _convert(name: str, source: Path, folder: Path) -> None:
    # Without either of these, Transformers would look for pickled weights.
    if not any((source / file).exists() for file in (_WEIGHTS, f"{_WEIGHTS}.index.json")):
        raise UserError(f"{name} has no weights in the safetensors format, nor a {_CONVERTED}")
    from ctranslate2.converters import TransformersConverter  # It imports PyTorch.

    log.info("Preparing %s for fast use. That happens only once.", name)
    beside = ["tokenizer.json", "preprocessor_config.json"]
    try:
        with staged(folder) as draft:
            TransformersConverter(str(source), copy_files=beside).convert(
                draft, quantization="int8"
            )
    except (ValueError, KeyError) as error:
        raise UserError(f"{name} is no Whisper model: {str(error)[:200]}") from None
