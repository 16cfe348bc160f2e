"""Finds the source of a user's classes, and imports it without changing the process for good.

A user's model travels as source, which is found by following its imports. An export's requirements
are found in the same way, so no list of them can go stale.
"""

import ast
import importlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar, cast

from turnlab.errors import UserError
from turnlab.system.atomic import write_files
from turnlab.system.temporary import lasting_folder

if TYPE_CHECKING:
    from turnlab.annotator import Annotator

PACKAGES = ("turnlab", "turnlab_modules")
"""The packages of turnlab whose code can affect a result."""
_INSTALLED = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]

_Built = TypeVar("_Built")
Code = dict[str, bytes]
"""Python files by their paths for import."""


@contextmanager
def importable(*folders: str | Path) -> Iterator[None]:
    """Within the block, modules are also found in these folders and the current one.

    What was imported from them is forgotten afterwards, so that an edited file is read anew.
    """
    path, loaded = sys.path.copy(), set(sys.modules)
    added = [place for place in map(str, [*folders, Path.cwd()]) if place not in path]
    sys.path += added
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = path
        new = [name for name in sys.modules.keys() - loaded if "." not in name]
        _unload({name for name in new if _import_folder(sys.modules[name]) in added})


class StoredCode:
    """The modules that came with a stored model. Other models may have some of the same names."""

    def __init__(self, code: Code) -> None:
        self._code, self._names = code, {Path(file).parts[0].removesuffix(".py") for file in code}
        self._modules: dict[str, ModuleType] = {}
        if code:
            self._folder = lasting_folder()
            write_files(code, self._folder)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Within the block, these modules stand in for any others of their names."""
        if not self._code:
            yield
            return
        path = sys.path.copy()
        # Where the same source is loaded already, its classes must stay the same objects.
        is_loaded = all(self._is_same(name) for name in _loaded(self._names))
        others = _loaded(self._names) if is_loaded else _unload(self._names)
        sys.modules.update(self._modules | (others if is_loaded else {}))
        sys.path.insert(0, str(self._folder))
        try:
            yield
        finally:
            sys.path[:] = path
            self._modules = _unload(self._names)
            sys.modules.update(others)

    def lend_to(self, annotator: "Annotator") -> "Annotator":
        """Keep the modules active while it annotates, since it may import more of them then."""
        if self._code:
            annotator.annotate = self.active()(annotator.annotate)  # type: ignore[method-assign]
        return annotator

    def _is_same(self, module: str) -> bool:
        file = Path(getattr(sys.modules[module], "__file__", None) or "")
        name = module.replace(".", "/") + ("/__init__.py" if file.name == "__init__.py" else ".py")
        return file.is_file() and file.read_bytes() == self._code.get(name)


def import_class(class_path: str, base: type[_Built]) -> type[_Built]:
    """Return the class at `module.Class`, which must be a complete subclass of `base`."""
    module, _, name = class_path.rpartition(".")
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise UserError(f"cannot import the class '{class_path}': {error}") from None
    if not (inspect.isclass(found) and issubclass(found, base)):
        raise UserError(f"'{class_path}' is not a subclass of {base.__module__}.{base.__name__}")
    if inspect.isabstract(found):
        lacking = ", ".join(sorted(cast(Any, found).__abstractmethods__))
        raise UserError(f"'{class_path}' lacks the methods {lacking}")
    return found


def import_object(path: str, option: str, is_valid: Callable[[Any], bool], kind: str) -> Any:
    """Import what a command's option names as `module.name`, if it is a valid `kind` of thing."""
    module, _, name = path.replace(":", ".").rpartition(".")
    try:
        found = getattr(importlib.import_module(module.removesuffix(".py")), name)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise UserError(
            f"{option} takes MODULE.{kind.upper()}, and '{path}' isn't one: {error}"
        ) from None
    if not is_valid(found):
        raise UserError(f"{option}: '{path}' is no {kind}")
    return found


def read_code(class_paths: Iterable[str]) -> Code:
    """Read the source of these classes, and of the user's modules and packages that they use."""
    waiting = {path.partition(".")[0] for path in class_paths} - {*PACKAGES, "lightning", "torch"}
    if "__main__" in waiting:
        raise UserError(
            "a class that is defined in the running script or notebook can't be stored with its "
            "model. Put it in a file, such as mine.py, and name it as mine.CLASS."
        )
    seen = {*waiting, *PACKAGES, *sys.stdlib_module_names}
    sources: dict[str, Path] = {}
    while waiting:
        files = package_sources(waiting.pop())
        sources |= files
        imported = {name for file in files.values() for name in _imports(file)} - seen
        waiting |= set(filter(_is_users, imported))
        seen |= imported
    return {name: file.read_bytes() for name, file in sorted(sources.items())}


def package_sources(name: str) -> dict[str, Path]:
    """Return the Python files of a top-level module or package, by their paths for import."""
    if (spec := find_spec(name)) is None:
        return {}
    if spec.submodule_search_locations is None:
        is_source = str(spec.origin).endswith(".py")
        return {f"{name}.py": Path(str(spec.origin))} if is_source else {}
    return {
        f"{name}/{file.relative_to(folder).as_posix()}": file
        for folder in map(Path, spec.submodule_search_locations)
        for file in sorted(folder.rglob("*.py"))
    }


def class_paths_in(settings: object) -> Iterator[str]:
    """Every `class_path` at any depth, such as those of a Trainer's callbacks."""
    if isinstance(settings, dict):
        yield from [settings["class_path"]] if "class_path" in settings else []
        settings = list(settings.values())
    for inner in settings if isinstance(settings, list) else []:
        yield from class_paths_in(inner)


def _imports(file: Path) -> Iterator[str]:
    """Read from the source, so that an import inside a function counts too."""
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:  # Some other file of the package, which nothing can have imported.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _is_users(name: str) -> bool:
    if name == "__main__" or (spec := find_spec(name)) is None:
        return False
    places = spec.submodule_search_locations or [str(spec.origin)]
    return not any(Path(place).is_relative_to(root) for place in places for root in _INSTALLED)


def _import_folder(module: ModuleType) -> str:
    """Return the entry of `sys.path` in which a top-level module was found."""
    spec = getattr(module, "__spec__", None)
    place = spec and next(iter(spec.submodule_search_locations or [spec.origin]), None)
    return str(Path(place or "").parent)


def _loaded(packages: set[str]) -> dict[str, ModuleType]:
    return {
        k: module for k, module in sys.modules.copy().items() if k.partition(".")[0] in packages
    }


def _unload(packages: set[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in _loaded(packages)}
