"""A stored model: JSON and safetensors in a folder, so that loading it unpickles nothing."""

import hashlib
import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from safetensors.torch import load, save

import turnlab
from turnlab.data.profile import Profile
from turnlab.errors import UserError
from turnlab.fingerprints import file_fingerprint
from turnlab.model import DialogueModel, Learned, ModelSpec
from turnlab.tasks import Task
from turnlab.tracking.own_code import PACKAGES, Code
from turnlab.tracking.stored_code import activate

FORMAT_VERSION = 1
MANIFEST = "model.json"
_TABLES = "tables.json"
_WEIGHTS = "weights.safetensors"
_PROFILE = "profile.json"
_CODE = "code"
_FIELDS = {
    "class_path": str,
    "init_args": dict,
    "sha256": dict,
    "tasks": list,
    "training_dialogues": list,
    "test_dialogues": list,
}


@dataclass(frozen=True)
class Origin:
    corpus: str
    training_dialogues: list[str]
    """Hashes of their words."""
    test_dialogues: list[str]


@dataclass(frozen=True)
class Fitted:
    """A stored model on this disk."""

    folder: Path
    source: str
    """Where it comes from, such as `runs:/ID` or `models:/NAME/1`."""

    @property
    def tasks(self) -> list[Task]:
        return [Task(name) for name in _manifest(self.folder)["tasks"]]

    @property
    def code(self) -> Code:
        names = [name for name in _manifest(self.folder)["sha256"] if name.startswith(_CODE)]
        return {name.partition("/")[2]: (self.folder / name).read_bytes() for name in names}

    @property
    def test_dialogues(self) -> list[str]:
        return list(_manifest(self.folder)["test_dialogues"])

    @property
    def fingerprint(self) -> str:
        return file_fingerprint(self.folder / MANIFEST)

    @property
    def training_dialogues(self) -> list[str]:
        return list(_manifest(self.folder)["training_dialogues"])


def save_model(
    folder: Path,
    spec: ModelSpec,
    learned: Learned,
    tasks: Sequence[Task],
    origin: Origin,
    code: Code,
    profile: Profile | None = None,
) -> None:
    # Copies, because safetensors refuses tensors that share their memory.
    weights = {name: tensor.cpu().contiguous().clone() for name, tensor in learned.weights.items()}
    files = {_TABLES: json.dumps(learned.tables).encode(), _WEIGHTS: save(weights)}
    files |= {f"{_CODE}/{name}": content for name, content in code.items()}
    files |= {_PROFILE: profile.model_dump_json().encode()} if profile else {}
    manifest = {
        "format_version": FORMAT_VERSION,
        "turnlab_version": turnlab.__version__,
        "class_path": spec.class_path,
        "init_args": spec.init_args,
        "tasks": tasks,
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        **vars(origin),
    }
    for name, content in {**files, MANIFEST: json.dumps(manifest, indent=1).encode()}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def copy_without_paths(folder: Path, target: Path) -> list[str]:
    """Copy a model for others. Returns the settings whose paths were cut to their last part."""
    manifest = _manifest(folder)
    for name in manifest["sha256"]:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, target / name)
    settings, manifest["init_args"] = manifest["init_args"], _without_paths(manifest["init_args"])
    (target / MANIFEST).write_text(json.dumps(manifest, indent=1))
    return [name for name, value in settings.items() if value != manifest["init_args"][name]]


def code_files(folder: Path) -> list[str]:
    """The files that loading this model may run, apart from turnlab's."""
    files = (path for path in (folder / _CODE).rglob("*") if path.is_file())
    names = sorted(path.relative_to(folder / _CODE).as_posix() for path in files)
    class_path = _manifest(folder)["class_path"]
    return names or ([] if class_path.partition(".")[0] in PACKAGES else [class_path])


def pack(folder: Path) -> bytes:
    """A model's folder as bytes, for its way between a worker and the command."""
    with ZipFile(content := BytesIO(), "w") as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
    return content.getvalue()


def unpack(content: bytes, folder: Path) -> Path:
    with ZipFile(BytesIO(content)) as archive:
        archive.extractall(folder)
    return folder


def load_model(folder: Path) -> DialogueModel:
    spec, learned = read_model(folder)
    return spec.restore(learned)


def read_model(folder: Path) -> tuple[ModelSpec, Learned]:
    """A model of the user's own class brings its code, which reading it runs."""
    manifest, files = _manifest(folder), _files(folder)
    if (folder / _CODE).is_dir():
        activate(folder / _CODE)
    spec = ModelSpec(manifest["class_path"], manifest["init_args"]).with_settings({})
    return spec, Learned(json.loads(files[_TABLES]), load(files[_WEIGHTS]))


def read_profile(folder: Path) -> Profile | None:
    if (sha256 := _manifest(folder)["sha256"].get(_PROFILE)) is None:
        return None
    return Profile.model_validate_json(_intact(folder / _PROFILE, sha256))


def check_model(folder: Path) -> None:
    _files(folder)


def _files(folder: Path) -> dict[str, bytes]:
    sums = dict.fromkeys([_TABLES, _WEIGHTS], "") | _manifest(folder)["sha256"]
    return {name: _intact(folder / name, sha256) for name, sha256 in sums.items()}


def _manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = dict(json.loads((folder / MANIFEST).read_bytes()))
        version = int(manifest["format_version"])
    except (ValueError, KeyError, TypeError):
        raise UserError(f"the model's {MANIFEST} is damaged") from None
    if version > FORMAT_VERSION:
        raise UserError(
            f"the model has format version {version}, and this turnlab reads up to "
            f"{FORMAT_VERSION}. Upgrade turnlab."
        )
    if not all(isinstance(manifest.get(key), kind) for key, kind in _FIELDS.items()):
        raise UserError(f"the model's {MANIFEST} is damaged")
    if any(Path(name).anchor or ".." in Path(name).parts for name in manifest["sha256"]):
        raise UserError(f"the model's {MANIFEST} names files outside its folder")
    return manifest


def _without_paths(setting: Any) -> Any:
    if isinstance(setting, dict):
        return {key: _without_paths(value) for key, value in setting.items()}
    if isinstance(setting, list):
        return list(map(_without_paths, setting))
    if isinstance(setting, str):
        path = Path(os.path.expanduser(setting))  # noqa: PTH111  Path's own raises on ~nobody.
        # A pattern or a phrase may start with a slash too, but with no folder of this machine.
        if path.is_absolute() and len(path.parts) > 1 and os.path.isdir(Path(*path.parts[:2])):  # noqa: PTH112
            return path.name
    return setting


def _intact(file: Path, sha256: str) -> bytes:
    if not file.is_file() or hashlib.sha256(content := file.read_bytes()).hexdigest() != sha256:
        raise UserError(f"the model's {file.name} is missing or damaged")
    return content
