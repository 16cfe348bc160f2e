"""Finds a Whisper model on the hub or in a folder, and converts it for CTranslate2 once."""

import logging
import re
import sys
from importlib.util import find_spec, module_from_spec
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from turnlab.errors import UserError
from turnlab.speech.spawning import start_process
from turnlab.system.atomic import staged
from turnlab.system.privacy import make_private
from turnlab.text.fingerprints import fingerprint

log = logging.getLogger(__name__)

_SIZES = ("tiny", "base", "small", "medium", "large")
_ALIASES = {"large": "large-v3", "large-v1": "large", "turbo": "large-v3-turbo"}
"""The short names of faster-whisper that differ from the ends of OpenAI's names."""
_REVISIONS = {
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
    "openai/whisper-medium": "abdf7c39ab9d0397620ccaea8974cc764cd0953e",
    "openai/whisper-large-v3-turbo": "41f01f3fe87f28c78e2fbf8b568835947dd65ed9",
}
_CONVERTED, _WEIGHTS = "model.bin", "model.safetensors"


def full_name(model: str) -> str:
    """Return a folder's full path, or the hub's name: `base` is short for `openai/whisper-base`."""
    if Path(model).is_dir():
        return str(Path(model).resolve())
    if "/" not in model and model.startswith("distil-"):
        return f"distil-whisper/{model}"
    short = _ALIASES.get(model, model)
    return f"openai/whisper-{short}" if short.startswith(_SIZES) and "/" not in short else model


def model_fingerprint(model: str) -> str:
    """Return a hash that changes with the model's pinned revision, or with its folder's weights."""
    folder = Path(name := full_name(model))
    weights = [*sorted(folder.glob("*.safetensors")), *folder.glob(_CONVERTED)]
    return fingerprint([name, _REVISIONS.get(name), [file.stat().st_mtime for file in weights]])


def is_smaller(model: str, other: str) -> bool:
    """Return whether both are among Whisper's own sizes, and the first is the smaller one."""
    pattern = rf"(?:faster-)?whisper-({'|'.join(_SIZES)})"
    one, two = (re.match(pattern, Path(full_name(name)).name) for name in (model, other))
    return bool(one and two and _SIZES.index(one[1]) < _SIZES.index(two[1]))


def model_folder(model: str) -> Path:
    """Return the model's folder in CTranslate2's format. The first call downloads it."""
    source = Path(name := full_name(model))
    if (source / _CONVERTED).is_file():
        return source
    folder = user_cache_path("turnlab") / "speech" / f"{source.name}-{model_fingerprint(model)}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        make_private(folder.parent)
        with FileLock(f"{folder}.lock"):
            source = source if source.is_dir() or folder.exists() else _download(name)
            if (source / _CONVERTED).is_file():
                return source
            if not folder.exists():
                _convert(name, source, folder)
    return folder


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    files = ["*.json", "*.txt", _CONVERTED, _WEIGHTS, "model-*.safetensors"]
    try:
        return Path(snapshot_download(name, revision=_REVISIONS.get(name), allow_patterns=files))
    except Exception as error:  # Its HTTP library's errors, such as a proxy's, have no common base.
        reason = f"{type(error).__name__}: {' '.join(str(error).split())[:120]}"
        raise UserError(
            f"the speech model '{name}' is not a folder, and can't be downloaded from Hugging "
            f"Face ({reason}). Check the name, the connection and any proxy, or name a folder."
        ) from None


def _convert(name: str, source: Path, folder: Path) -> None:
    # Without either of these, Transformers would look for pickled weights.
    if not any((source / file).exists() for file in (_WEIGHTS, f"{_WEIGHTS}.index.json")):
        raise UserError(f"{name} has no weights in the safetensors format, nor a {_CONVERTED}")
    log.info("Preparing %s for fast use. That happens only once.", name)
    with staged(folder) as draft:
        with start_process(_run_converter, str(source.absolute()), str(draft)) as process:
            try:
                printed = process.communicate()[0].decode(errors="replace").strip()
            finally:
                process.kill()
        if process.returncode:
            reason = printed[-200:] or "the conversion died, perhaps for lack of memory"
            raise UserError(f"{name} can't be prepared as a Whisper model: {reason}")


def _run_converter(source: str, target: str) -> None:
    """Run the converter, which needs PyTorch, in a process without CTranslate2's compiled part."""
    spec = find_spec("ctranslate2")
    assert spec is not None
    sys.modules[spec.name] = module_from_spec(
        spec
    )  # The package's `__init__` would load that part.
    from ctranslate2.converters import TransformersConverter

    try:
        beside = ["tokenizer.json", "preprocessor_config.json"]
        TransformersConverter(source, copy_files=beside).convert(target, quantization="int8")
    except Exception as error:  # The readers of damaged weights and settings raise many kinds.
        sys.stdout.buffer.write(" ".join(str(error).split())[:200].encode())
        sys.exit(1)
