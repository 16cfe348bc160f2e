"""Lists the packages that `predict`, `chat` and `serve` need to run a stored model."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.metadata import packages_distributions
from importlib.util import find_spec
from pathlib import Path

from turnlab.inference.stored_model import StoredModel
from turnlab.inference.user_code import PACKAGES, class_paths_in
from turnlab.system.memory import no_collection
from turnlab.tracking.code_version import dependencies, pin_of

_COMMANDS = ("turnlab.cli.main", "turnlab.cli.predict", "turnlab.cli.serve", "turnlab.cli.chat")
_FUNCTIONS = ("turnlab.api.prediction", "turnlab.api.serving", "turnlab.api.chat")
_NEEDED_BY_NAME = {
    "DialogueModel": "turnlab.data.dialogue_model",
    "ModelSpec": "turnlab.inference.spec",
}
"""`turnlab.model` imports these on their first use."""
_IMPORTED_LATE = ("turnlab.formats.", "turnlab.system.", "turnlab.cli.main")
"""In these, an import inside a function is only put off for speed, and is needed all the same."""


@no_collection()
def requirements(model: StoredModel) -> list[str]:
    """Follow the imports of the commands and the model, and pin what they lead to."""
    formats = Path(str(_source_file("turnlab.formats"))).parent
    files = (file.relative_to(formats.parents[1]) for file in formats.rglob("[!_]*.py"))
    readers = {".".join(file.with_suffix("").parts) for file in files}
    of_commands = _pinned(_followed({*_COMMANDS, *_FUNCTIONS, *readers}, _IMPORTED_LATE))
    # The readers also lead to the extra for recordings, which a user adds if they want it.
    return sorted((of_commands & set(dependencies())) | _pinned(_of_model(model)))


def _pinned(modules: set[str]) -> set[str]:
    """Return `name==version` for each installed distribution that has one of the modules."""
    packages = {module.partition(".")[0] for module in modules} - set(PACKAGES)
    names = {name for package in packages for name in _distributions().get(package, ())}
    return {pin_of(name) for name in names}


def _of_model(model: StoredModel) -> set[str]:
    manifest = model.manifest
    if model.members:
        return {module for member in model.members for module in _of_model(member)}
    own = {name for source in model.code.values() for name in _imports(source, in_functions=True)}
    if manifest.runtime:
        return _followed({manifest.runtime.class_path.rpartition(".")[0], *own}, ())
    # A second stage's tables name the class of its first stage.
    classes = [manifest.class_path, *class_paths_in(model.tables())]
    start = {"turnlab.inference.spec", *own, *(path.rpartition(".")[0] for path in classes)}
    return _followed(start | ({"torch"} if model.tensor_names() else set()), ("turnlab_modules.",))


def _followed(start: set[str], imported_late: tuple[str, ...]) -> set[str]:
    """Return these modules and all that they import, following only turnlab's own."""
    found, waiting = set[str](), set(start)
    while waiting:
        found.add(module := waiting.pop())
        if module.partition(".")[0] in PACKAGES and (file := _source_file(module)):
            in_functions = f"{module}.".startswith(imported_late)
            imported = {*_imports(Path(file).read_bytes(), in_functions), module.rpartition(".")[0]}
            waiting |= imported - found - {""}
    return found


@cache
def _imports(source: bytes, in_functions: bool) -> tuple[str, ...]:
    """Name the modules that a file imports, and those that its imported names may be."""

    def below(node: ast.AST) -> Iterator[str]:
        match node:
            case ast.Import(aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(str() as module, aliases, 0):
                yield module
                for alias in aliases:
                    is_late = module == "turnlab.model" and alias.name in _NEEDED_BY_NAME
                    yield _NEEDED_BY_NAME[alias.name] if is_late else f"{module}.{alias.name}"
            case ast.If(ast.Name("TYPE_CHECKING")):
                pass
            case ast.FunctionDef() | ast.AsyncFunctionDef() if not in_functions:
                pass
            case ast.expr():  # Most of a file's nodes, and none of its imports.
                pass
            case _:
                for child in ast.iter_child_nodes(node):
                    yield from below(child)

    try:
        return tuple(below(ast.parse(source)))
    except SyntaxError:  # Some other file of a user's package, which nothing can have imported.
        return ()


def _source_file(module: str) -> Path | None:
    """Return the file of one of turnlab's modules, without importing any."""
    package, *parts = module.split(".")
    spec = find_spec(package)
    assert spec is not None
    path = Path(str(spec.origin)).parent.joinpath(*parts)
    return next(filter(Path.is_file, [path / "__init__.py", path.with_suffix(".py")]), None)


_distributions = cache(packages_distributions)
