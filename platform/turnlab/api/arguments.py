"""The kinds of argument that several public functions take."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, cast

from turnlab.codebook import Codebook, Takes
from turnlab.corpora import NAMED, Corpus, load_corpus, stream_dialogues
from turnlab.corpora.levels import cut_levels
from turnlab.errors import UserError, unknown
from turnlab.formats import ReadOptions
from turnlab.formats.batch import Reader, Stream
from turnlab.formats.codebooks.files import read_codebook
from turnlab.formats.layout import LayoutLike
from turnlab.formats.reading import DEFAULT_ENCODING, Blanks
from turnlab.inference.given import GivenDialogue, as_dialogues

PathLike = str | os.PathLike[str]
CorpusLike = PathLike | Iterable[GivenDialogue] | Iterable[os.PathLike[str]]
"""A named corpus, a file or a folder, a list of `Path`s, or the dialogues themselves."""


class Reading(TypedDict, total=False):
    """How files are read. Each is the command-line option of its name (docs/formats.md)."""

    encoding: str | None
    columns: Mapping[str, str] | None
    roles: Mapping[str, str] | None
    recode: Mapping[str, str] | None
    format: str | None
    codebook: PathLike | Codebook | None
    blanks: Blanks | None
    takes: Takes | None
    layout: LayoutLike | None


def read_options(reading: Reading, **more: Any) -> ReadOptions:
    """Check a function's keyword arguments for reading, and add the options in `more`."""
    for name in reading.keys() - Reading.__optional_keys__:
        raise unknown("argument", name, Reading.__optional_keys__)
    given: dict[str, Any] = {name: value for name, value in reading.items() if value}
    if isinstance(path := given.get("codebook"), str | os.PathLike):
        given["codebook"] = read_codebook(Path(path), given.get("encoding", DEFAULT_ENCODING))
    return ReadOptions(**given, **more)


def as_source(path: PathLike) -> str:
    """Write a path so that it can't be taken for a corpus's name. Text stays as it is."""
    if isinstance(path, str):
        return path
    return f"./{path}" if os.fspath(path) in NAMED else os.fspath(path)


def streamed(corpus: CorpusLike, reading: ReadOptions) -> Stream:
    """Return a corpus's dialogues, without holding those of all its files at once."""
    if isinstance(corpus, str | os.PathLike):
        return stream_dialogues([as_source(corpus)], reading)
    if isinstance(corpus, list | tuple) and corpus and isinstance(corpus[0], os.PathLike):
        return stream_dialogues(list(map(as_source, corpus)), reading)
    dialogues, reader = as_dialogues(cast(Iterable[GivenDialogue], corpus)), Reader(reading)
    return Stream(
        map(reader.adjust, dialogues) if reading.codebook or reading.takes else dialogues, reader
    )


def loaded(
    corpus: CorpusLike,
    reading: ReadOptions,
    options: Mapping[str, str] | None = None,
    levels: int | None = None,
) -> Corpus:
    """Load a corpus with its `options`, and keep only the first `levels` levels of each act."""
    if levels is not None and levels < 1:
        raise UserError("levels must be 1 or more")
    if isinstance(corpus, str | os.PathLike):
        found = load_corpus(as_source(corpus), options, reading)
    else:
        dialogues = list(stream := streamed(corpus, reading))
        found = Corpus("the dialogues", dialogues, codebook=stream.codebook)
    if levels:
        return replace(found, dialogues=[cut_levels(d, levels) for d in found.dialogues])
    return found
