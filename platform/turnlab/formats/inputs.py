"""Finds the files below the paths that a user names, and reads each in its format."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from turnlab.dialogue import SPLITS, Dialogue, fold_split
from turnlab.errors import UserError, unknown
from turnlab.formats import conll, whisper
from turnlab.formats.reading import Located, ReadOptions, Source, text_lines
from turnlab.formats.roles import Roles

log = logging.getLogger(__name__)

# Readers are imported when needed, as their libraries take time.
_FORMATS = {
    "jsonl": ("json_files:read_lines", (".jsonl", ".ndjson")),
    "json": ("json_files:read_document", (".json",)),
    "csv": ("tables.delimited:read", (".csv", ".tsv")),
    "xlsx": ("tables.workbook_reading:read", (".xlsx", ".xlsm")),
    "txt": ("plain_text:read", (".txt",)),
    "vtt": ("subtitles:read", (".vtt",)),
    "srt": ("subtitles:read", (".srt",)),
    "eaf": ("elan.reading:read", (".eaf",)),
    "conll": ("conll:read", (".conll", ".iob", ".iob2", ".bio")),
}
_BY_ENDING = {ending: name for name, (_, endings) in _FORMATS.items() for ending in endings}
_DOCUMENTS = (".doc", ".docx", ".odt", ".rtf", ".pdf", ".xls", ".ods")
_NO_TRANSCRIPTS = ("readme", "license", "licence")


class Reader:
    """Reads files one after another. Ids, and the spellings of acts, hold across them."""

    def __init__(self, options: ReadOptions) -> None:
        self._options, self._acts = options, set(options.known_acts)
        self._places: dict[tuple[str | None, str], str] = {}
        self._roles = Roles(options.roles)

    def read(self, source: Source) -> Iterator[Dialogue]:
        """A file that fails leaves no ids behind."""
        places: dict[tuple[str | None, str], str] = {}
        options = replace(self._options, known_acts=self._acts)
        for place, dialogue in _located(source, options):
            if source.split and not dialogue.split:
                dialogue = dialogue.replace(split=source.split)
            key = (dialogue.split, dialogue.id)
            if first := self._places.get(key) or places.get(key):
                raise _used_twice(dialogue, place, first, source)
            places[key] = place
            self._acts.update(dialogue.acts())
            yield self._roles.give(dialogue)
        self._places |= places

    def conclude(self) -> None:
        if unmet := self._roles.unmet.values():
            log.warning(
                "warning: --roles names %s, but no turn has that speaker.", ", ".join(unmet)
            )


def read_dialogues(paths: Sequence[Path], options: ReadOptions | None = None) -> Iterator[Dialogue]:
    """The dialogues of files and folders, read as they are needed."""
    options = options or ReadOptions()
    sources, reader = find_sources(paths, options), Reader(options)

    def dialogues() -> Iterator[Dialogue]:
        for source in sources:
            yield from reader.read(source)
        reader.conclude()

    return dialogues()


def find_sources(paths: Sequence[Path], options: ReadOptions) -> list[Source]:
    if options.format is not None and options.format not in _FORMATS:
        raise unknown("format", options.format, _FORMATS)
    endings = _FORMATS[options.format][1] if options.format else tuple(_BY_ENDING)
    sources = []
    for path in paths:
        if not path.exists():
            raise UserError(f"{path}: no such file or folder")
        if path.is_dir():
            sources += _below(path, endings)
        elif options.format or path.suffix.lower() in endings:
            sources.append(Source(path, path.stem))
        else:
            raise UserError(
                f"{path}: the file's name must end in {', '.join(endings)}. "
                "Save it as one of those, or name its format with --format."
            )
    return sources


def _below(folder: Path, endings: Sequence[str]) -> list[Source]:
    everything = sorted(folder.rglob("*"))
    # A store's references and a model's tables are no part of a corpus around them.
    foreign = {path.parent / "artifacts" for path in everything if path.name == "mlflow.db"}
    foreign |= {
        path.parent for path in everything if path.name in ("MLmodel", "weights.safetensors")
    }
    files = [
        path.relative_to(folder)
        for path in everything
        if path.suffix.lower() in endings
        and path.stem.lower() not in _NO_TRANSCRIPTS
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        and (not foreign or foreign.isdisjoint(path.parents))
        and not path.is_dir()
    ]
    if others := [path for path in everything if path.suffix.lower() in _DOCUMENTS]:
        log.warning(
            "warning: files such as %s aren't read (%d in all). Save transcripts as .txt or .xlsx.",
            others[0],
            len(others),
        )
    if not files:
        raise UserError(f"{folder}: no file in this folder ends in {', '.join(endings)}")
    names = [_named_split(file) for file in files]
    has_splits = "train" in names
    return [
        Source(folder / file, file.with_suffix("").as_posix(), name if has_splits else None)
        for file, name in zip(files, names, strict=True)
    ]


def _named_split(file: Path) -> str | None:
    names = map(fold_split, [file.stem, *file.parent.parts[::-1]])
    return next((name for name in names if name in SPLITS), None)


def _located(source: Source, options: ReadOptions) -> Iterator[Located]:
    try:
        yield from _reader(source.path, options)(source, options)
    except OSError as error:
        raise UserError(f"{source.path}: {error.strerror}") from None


def _reader(path: Path, options: ReadOptions) -> Callable[[Source, ReadOptions], Iterator[Located]]:
    name = options.format or _BY_ENDING[path.suffix.lower()]
    if path.suffix.lower() in (".txt", ".tsv") and not options.format:
        with closing(text_lines(path, options.encoding)) as lines:
            first = next(lines, "")
        if first.split() == ["start", "end", "text"]:
            return whisper.read_table
        if re.match(r"WEBVTT|[\d:.,]+ ?--> ?[\d:.,]+\s*\Z", first):
            name = "vtt"
        elif conll.is_tagged(path, options.encoding):
            name = "conll"
    module, _, function = _FORMATS[name][0].partition(":")
    return getattr(import_module(f"{__package__}.{module}"), function)  # type: ignore[no-any-return]


def _used_twice(dialogue: Dialogue, place: str, first: str, source: Source) -> UserError:
    split = f" in {dialogue.split}" if dialogue.split else ""
    hint = " If it is one call in several formats, choose one with --format."
    return UserError(
        f"{place}: the id '{dialogue.id}' is used twice{split}, first at {first}. "
        f"Each dialogue has its own id.{hint if dialogue.id == source.name else ''}"
    )
