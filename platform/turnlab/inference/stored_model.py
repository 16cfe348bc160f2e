"""A stored model: JSON and safetensors in a folder, so that loading it unpickles nothing."""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files as package_files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import safe_open

import turnlab
from turnlab.annotator import Annotator, Learned, Runtime
from turnlab.codebook import Codebook
from turnlab.errors import UserError
from turnlab.inference.chain import Chain
from turnlab.inference.column_drafts import DraftColumn
from turnlab.inference.profile import Profile
from turnlab.inference.user_code import PACKAGES, Code, StoredCode, class_paths_in, import_class
from turnlab.system.atomic import write_files
from turnlab.tasks import Task, all_tasks
from turnlab.text.fingerprints import file_fingerprint

if TYPE_CHECKING:
    from turnlab.inference.spec import ModelSpec

FORMAT_VERSION = 2
MANIFEST = "model.json"
_TABLES = "tables.json"
_WEIGHTS = "weights.safetensors"
_RUNTIME_ARRAYS = "runtime.safetensors"
_PROFILE = "profile.json"
_CODEBOOK = "codebook.json"
_CODE = "code"
_MEMBERS = "members"


class StoredRuntime(BaseModel):
    """How to build the annotator that runs a model without torch."""

    class_path: str
    settings: dict[str, Any]
    shared_weights: list[str]
    """The names of the model's own weights that it needs too."""


class Manifest(BaseModel):
    """The content of model.json."""

    model_config = ConfigDict(extra="allow")

    format_version: int = FORMAT_VERSION
    turnlab_version: str = turnlab.__version__
    class_path: str
    init_args: dict[str, Any]
    tasks: list[str | dict[str, Any]]
    """As `Task.to_json` describes them."""
    sha256: dict[str, str]
    """The checksum of each other file, by its path in the folder."""
    members: int = 0
    """How many models a chain has. Each is whole in a folder below `members`, starting at 1."""
    training_text: str = ""
    """What it holds of the training text. Format version 1 doesn't say."""
    arrays: list[str] = []
    """The names of the weights that are NumPy arrays. All others are tensors."""
    runtime: StoredRuntime | None = None
    corpus: str = ""
    draft_columns: list[str] = []
    """The input's columns in which it reads another model's drafts."""
    training_dialogues: list[str]
    """Hashes of their words, by which later commands avoid scoring on them."""
    dev_dialogues: list[str] = []
    test_dialogues: list[str]
    learned_in_part: dict[str, list[tuple[int, int]]] = {}
    """Where the checked turns lie in the training and dev dialogues that had other turns too."""


@dataclass(frozen=True)
class StoredModel:
    """A model's folder on this disk."""

    folder: Path
    source: str = "the model"
    """What messages call it, such as `runs:/ID` or `models:/NAME/1`."""

    @cached_property
    def manifest(self) -> Manifest:
        try:
            fields = json.loads((self.folder / MANIFEST).read_bytes())
            if (version := int(fields["format_version"])) <= FORMAT_VERSION:
                manifest = Manifest.model_validate(fields)
        except (ValidationError, ValueError, KeyError, TypeError):
            raise UserError(f"{self.source}: the model's {MANIFEST} is damaged") from None
        if version > FORMAT_VERSION:
            raise UserError(
                f"{self.source}: the model has format version {version}, and this turnlab reads "
                f"up to {FORMAT_VERSION}. Upgrade turnlab."
            )
        if any(Path(name).anchor or ".." in Path(name).parts for name in manifest.sha256):
            raise UserError(f"{self.source}: the model's {MANIFEST} names files outside its folder")
        return manifest

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The tasks that it answers. A user's task comes without its code."""
        return tuple(map(Task.from_json, self.manifest.tasks))

    @cached_property
    def members(self) -> list["StoredModel"]:
        """The models of a chain, in order. Any other model has none."""
        numbers = range(1, self.manifest.members + 1)
        return [StoredModel(member_folder(self.folder, n), self.source) for n in numbers]

    @property
    def training_text(self) -> str:
        """What it holds of the training text, in words."""
        return self.manifest.training_text or self.load().training_text()

    @property
    def code_files(self) -> list[str]:
        """The names of the user's files that it holds, with those of a chain's members."""
        return sorted({*self.code, *(name for m in self.members for name in m.code_files)})

    @cached_property
    def code(self) -> Code:
        """The source of a user's class. Files that the manifest doesn't list are never run."""
        names = [name for name in self.manifest.sha256 if name.startswith(f"{_CODE}/")]
        return {name.partition("/")[2]: (self.folder / name).read_bytes() for name in names}

    @property
    def profile(self) -> Profile | None:
        if _PROFILE not in self.manifest.sha256:
            return None
        return Profile.model_validate_json((self.folder / _PROFILE).read_bytes())

    @property
    def codebook(self) -> Codebook:
        """The acts that the model gives."""
        if _CODEBOOK in self.manifest.sha256:
            return Codebook.from_json((self.folder / _CODEBOOK).read_bytes())
        if _PROFILE in self.manifest.sha256:  # Format version 1 has them in the profile.
            return Codebook.of(json.loads((self.folder / _PROFILE).read_bytes()).get("acts", {}))
        return Codebook()

    def verify(self, trust_code: bool) -> None:
        """Refuse a damaged model, and one with code unless that is trusted. Runs none of it."""
        needed = [_TABLES, _WEIGHTS] if not self.manifest.members else []
        for name, sha256 in (dict.fromkeys(needed, "") | self.manifest.sha256).items():
            if not (file := self.folder / name).is_file() or file_fingerprint(file) != sha256:
                raise UserError(f"{self.source}: the model's {file.name} is missing or damaged")
        for member in self.members:
            member.verify(trust_code)
        if trust_code or self.members:
            return
        # A second stage's tables name the class of its first stage.
        class_paths = map(str, class_paths_in([self.manifest.model_dump(), self.tables()]))
        foreign = [path for path in class_paths if path.partition(".")[0] not in PACKAGES]
        if self.code or foreign:
            raise UserError(
                f"{self.source} comes with code, which loading it would run: "
                f"{', '.join(self.code or foreign)}, in {self.folder}. If you trust whoever made "
                "it, add --trust-code (in Python, trust_code=True)."
            )

    def importing(self) -> AbstractContextManager[None]:
        """Within the block, the model's modules are imported from its stored code."""
        return StoredCode(self.code).active()

    def read(self) -> tuple["ModelSpec", Learned]:
        """Return its class and what it learned. For a user's class, call this in `importing`."""
        from turnlab.inference.spec import ModelSpec  # A runtime's settings need no parser.

        if self.members:
            raise UserError(f"{self.source} is a chain, on which no second stage can be trained")
        spec = ModelSpec(self.manifest.class_path, self.manifest.init_args).with_settings({})
        weights = self._weights(_WEIGHTS, self.manifest.arrays)
        weights |= self._weights(_WEIGHTS, self.tensor_names(), "pt")
        return spec, Learned(self.tables(), weights)

    def load(self, device: str | None = "cpu") -> Annotator:
        """Return the annotator, ready for use. The folder may be removed afterwards.

        A model with a runtime uses it, unless a device other than the CPU is named. Without a
        `device`, any other model takes a GPU if there is one.
        """
        if self.members:
            return Chain(*(member.load(device) for member in self.members))
        code = StoredCode(self.code)
        with code.active():
            if (runtime := self.manifest.runtime) and device in (None, "cpu"):
                runs = import_class(runtime.class_path, Annotator)  # type: ignore[type-abstract]
                annotator = runs(**runtime.settings)
                arrays = self._weights(_WEIGHTS, runtime.shared_weights)
                annotator.restore(Learned(self.tables(), arrays | self._weights(_RUNTIME_ARRAYS)))
            else:
                spec, learned = self.read()
                annotator = spec.restore(learned, device)
        return code.lend_to(annotator)

    def tensor_names(self) -> list[str]:
        """Name the weights that only torch can read."""
        with safe_open(self.folder / _WEIGHTS, "np") as file:
            return sorted(set(file.keys()) - set(self.manifest.arrays))

    def tables(self) -> dict[str, Any]:
        """Read the JSON values that it learned."""
        return dict(json.loads((self.folder / _TABLES).read_bytes()))

    def _weights(
        self, file_name: str, names: Sequence[str] | None = None, framework: str = "np"
    ) -> dict[str, Any]:
        """Read the named weights, or else all. The file isn't mapped, so it may go afterwards."""
        if names is not None and not names:
            return {}
        with safe_open(self.folder / file_name, framework, backend="pread") as file:
            return {name: file.get_tensor(name) for name in names or file.keys()}

    def copy_without_paths(self, target: Path) -> list[str]:
        """Copy it for others, and return the settings whose paths were cut to their last part."""
        if self.members:
            copies = [target / member.folder.relative_to(self.folder) for member in self.members]
            cut = list(map(StoredModel.copy_without_paths, self.members, copies))
            save_chain(target, len(copies))
            return [name for names in cut for name in names]
        for name in self.manifest.sha256:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.folder / name, target / name)
        settings, sha256 = _without_paths(self.manifest.init_args), dict(self.manifest.sha256)
        if profile := self.profile:  # In format version 1, it listed the training text's words.
            files = {_PROFILE: profile.model_dump_json().encode()}
            write_files(files := files | {_CODEBOOK: self.codebook.to_json()}, target)
            sha256 |= {name: file_fingerprint(target / name) for name in files}
        changes = {"format_version": FORMAT_VERSION, "init_args": settings, "sha256": sha256}
        _write_manifest(self.manifest.model_copy(update=changes), target)
        return [name for name, value in self.manifest.init_args.items() if value != settings[name]]


def save_model(
    folder: Path,
    spec: "ModelSpec",
    learned: Learned,
    tasks: Sequence[Task],
    *,
    code: Code | None = None,
    runtime: Runtime | None = None,
    codebook: Codebook | None = None,
    profile: Profile | None = None,
    training_text: str = "",
    corpus: str = "",
    reads: Sequence[Task] = (),
    training_dialogues: Sequence[str] = (),
    dev_dialogues: Sequence[str] = (),
    test_dialogues: Sequence[str] = (),
    learned_in_part: dict[str, list[tuple[int, int]]] | None = None,
) -> StoredModel:
    """Write a model's folder. The dialogues are given as `words_fingerprint`s."""
    from turnlab.inference.weights import is_array, save_tensors  # Only training has torch.

    files = {_TABLES: json.dumps(learned.tables).encode()}
    files |= {f"{_CODE}/{name}": content for name, content in (code or {}).items()}
    files |= {_PROFILE: profile.model_dump_json().encode()} if profile else {}
    files |= {_CODEBOOK: codebook.to_json()} if codebook else {}
    write_files(files, folder)
    weights, stored_runtime = {_WEIGHTS: learned.weights}, None
    if runtime:
        arrays = learned.weights if runtime.arrays is None else runtime.arrays
        settings = spec.init_args if runtime.settings is None else runtime.settings
        shared = [name for name in arrays if name in learned.weights]
        weights[_RUNTIME_ARRAYS] = {n: a for n, a in arrays.items() if n not in shared}
        stored_runtime = StoredRuntime(
            class_path=runtime.class_path, settings=settings, shared_weights=shared
        )
    for name, tensors in weights.items():
        save_tensors(tensors, folder / name)
        shutil.copymode(folder / _TABLES, folder / name)  # safetensors makes its file private.
    manifest = Manifest(
        class_path=spec.class_path,
        init_args=spec.init_args,
        tasks=[task.to_json() for task in tasks],
        training_text=training_text,
        sha256={name: file_fingerprint(folder / name) for name in [*files, *weights]},
        arrays=[name for name, value in learned.weights.items() if is_array(value)],
        runtime=stored_runtime,
        corpus=corpus,
        draft_columns=[name for t in reads if isinstance(t, DraftColumn) for name in t.names],
        training_dialogues=sorted(set(training_dialogues)),
        dev_dialogues=sorted(set(dev_dialogues)),
        test_dialogues=sorted(set(test_dialogues)),
        learned_in_part=learned_in_part or {},
    )
    _write_manifest(manifest, folder)
    return StoredModel(folder)


def member_folder(chain: Path, number: int) -> Path:
    """Return where a chain's folder keeps the member with this number, starting at 1."""
    return chain / _MEMBERS / str(number)


def save_chain(folder: Path, size: int) -> StoredModel:
    """Make a chain of the models that have been written to each `member_folder`."""
    members = [StoredModel(member_folder(folder, number + 1)) for number in range(size)]
    paths = [member.folder / MANIFEST for member in members]

    def of_any(field: str) -> list[str]:
        return sorted({value for member in members for value in getattr(member.manifest, field)})

    manifest = Manifest(
        class_path=f"{Chain.__module__}.{Chain.__name__}",
        init_args={},
        tasks=[task.to_json() for task in all_tasks(member.tasks for member in members)],
        sha256={path.relative_to(folder).as_posix(): file_fingerprint(path) for path in paths},
        members=size,
        training_text="; and ".join(dict.fromkeys(member.training_text for member in members)),
        corpus=", ".join(dict.fromkeys(filter(None, (m.manifest.corpus for m in members)))),
        draft_columns=of_any("draft_columns"),
        training_dialogues=of_any("training_dialogues"),
        dev_dialogues=of_any("dev_dialogues"),
        test_dialogues=of_any("test_dialogues"),
    )
    _write_manifest(manifest, folder)
    return StoredModel(folder)


def find_model(folder: Path, source: str) -> StoredModel | None:
    """Return the model in a folder, which MLflow may have wrapped in its own. It isn't verified."""
    manifests = [folder / MANIFEST, *folder.glob(f"artifacts/*/{MANIFEST}")]
    return next((StoredModel(file.parent, source) for file in manifests if file.is_file()), None)


def ready_made() -> dict[str, Path]:
    """Return the folders of the models that come with turnlab, by name."""
    folder = Path(str(package_files("turnlab_modules") / "ready_made"))
    return {manifest.parent.name: manifest.parent for manifest in folder.glob(f"*/{MANIFEST}")}


def _write_manifest(manifest: Manifest, folder: Path) -> None:
    (folder / MANIFEST).write_text(json.dumps(manifest.model_dump(), indent=1))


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
