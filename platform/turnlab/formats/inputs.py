"""Finds the files below the paths that a user names, and the reader of each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path, PurePosixPath

from turnlab.dialogue import NO_SPEAKER, SPLITS, fold_split
from turnlab.errors import UserError, unknown
from turnlab.formats import zips
from turnlab.formats.catalogue import (
    DOCUMENTS,
    FORMATS,
    UNCHECKED,
    WORK_ENDING,
    Format,
    imported,
    listed_endings,
)
from turnlab.formats.reading import Located, ReadOptions, Source
from turnlab.formats.sound_links import Link, as_read, linked, links_of
from turnlab.formats.transcripts.advice import Misreading, are_people, checked
from turnlab.speech import ENDINGS as SOUND_ENDINGS
from turnlab.speech.settings import is_recording
from turnlab.speech.sides import possible_calls

# People convert these to other formats, and keep the original beside the copy.
_ORIGINALS = (".docx", ".textgrid", ".cha", ".stm", ".yml", ".yaml")
_NO_TRANSCRIPTS = ("readme", "license", "licence")
_BESIDE_CONVOKIT = [f"{n}.json" for n in ("conversations", "corpus", "index", "speakers", "users")]


def find_sources(paths: Sequence[Path], options: ReadOptions) -> list[Source]:
    """Return the files to read. A folder stands for those below it that have a known ending."""
    return with_sound_paired(find_files(paths, options))


def with_sound_paired(files: Sequence[Source]) -> list[Source]:
    """Return the transcripts, each with the recordings of its name, and then the other recordings.

    Recordings that may be the sides of one call become one source.
    """
    transcripts, recordings = [], dict[str, Source]()
    left_out = files[0].left_out if files else {}  # It carries what a folder leaves out.
    for file in files:
        if not is_recording(file.path):
            transcripts.append(file)
        elif recordings.setdefault(_stem(file), file) is not file:
            named = left_out.setdefault("recordings with another of their name", [])
            named += {str(file.path)} - {*named}
    described = set(map(_stem, transcripts))
    for call, names in possible_calls(sorted(recordings.keys() - described)).items():
        first, *others = (sides := {s: recordings[names[s]] for s in sorted(names)}).values()
        if call not in recordings and all(other.split == first.split for other in others):
            stem, folders = PurePosixPath(call).name, PurePosixPath(first.name).parent.parts
            name = "/".join([*(folders[:-1] if stem == first.path.stem else folders), stem])
            for side in names.values():
                del recordings[side]
            recordings[call] = replace(first, name=name, sides=sides)
    for file in transcripts:
        if beside := recordings.get(_stem(file)):
            file.sound = beside.paths
        elif not file.is_in_folder:
            file.sound = [*filter(Path.is_file, map(file.path.with_suffix, SOUND_ENDINGS))][:1]
    kept = [*transcripts, *(recordings[stem] for stem in sorted(recordings.keys() - described))]
    if kept and kept[0].left_out is not left_out:
        kept[0].left_out = left_out | kept[0].left_out
    return kept


def _stem(file: Source) -> str:
    return file.path.absolute().with_suffix("").as_posix()


def find_files(paths: Sequence[Path], options: ReadOptions) -> list[Source]:
    """Return a source for each file, without pairing transcripts and recordings."""
    if options.format is not None and options.format not in FORMATS:
        raise unknown("format", options.format, FORMATS)
    formats = [FORMATS[options.format]] if options.format else list(FORMATS.values())
    sources, is_stated = [], options.format or options.has_template
    for path in paths:
        if not path.exists():
            raise UserError(f"{path}: no such file or folder")
        if path.is_dir():
            sources += _below(path, formats)
        elif path.suffix.lower() == ".zip" and options.format not in ("qdpx", "xlsx", "docx"):
            sources += _packed(path, formats)
        elif is_stated or any(format.has_ending(path.suffix) for format in formats):
            sources.append(Source(path, path.stem))
        else:
            raise UserError(
                f"{path}: the file's name must end in {listed_endings(formats)}. "
                "Save it as one of those. If it is plain text, add --format txt."
            )
    return sources


def read_source(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield the dialogues of one file, using the reader of its format."""
    if not (is_checked := options.format != UNCHECKED):
        options = replace(options, format=None)
    by_ending = (name for name, format in FORMATS.items() if format.has_ending(source.path.suffix))
    read = imported(FORMATS[options.format or next(by_ending, "txt")].reader)

    try:
        found = checked(read, source, options) if is_checked else read(source, options)
        if source.is_in_folder and source.path.suffix.lower() in (".docx", *DOCUMENTS):
            found = _if_transcript(found, source, is_asked_for=bool(options.format))
        first = list(islice(found, 2 if source.sound else 0))
        for located in chain(first, found):
            dialogue = as_read(located.dialogue, source.path.parent)
            if len(first) == 1 and not links_of(dialogue):
                dialogue = linked(dialogue, [Link(path.absolute()) for path in source.sound])
            yield located._replace(dialogue=dialogue)
    except OSError as error:
        raise UserError(f"{source.path}: {error.strerror}") from None


def _if_transcript(
    found: Iterator[Located], source: Source, is_asked_for: bool
) -> Iterator[Located]:
    """Leave out a folder's consent forms, notes and papers."""
    is_likely = is_asked_for or source.path.suffix.lower() == ".docx"
    what = "documents without speakers"
    try:
        dialogues = list(found)
    except UserError as error:
        if is_likely or (isinstance(error, Misreading) and error.suggestions):
            raise
        dialogues, what = [], "documents that can't be read as transcripts"
    turns = [turn for located in dialogues for turn in located.dialogue.turns]
    has_voices = any(turn.speaker != NO_SPEAKER or turn.start_time is not None for turn in turns)
    if has_voices and (is_likely or are_people([t for t in turns if t.speaker != NO_SPEAKER])):
        yield from dialogues
    else:
        source.layout, source.remarks = "", []
        for reason, places in source.left_out.items():
            source.left_out[reason] = [p for p in places if not p.startswith(str(source.path))]
        source.left_out = {reason: places for reason, places in source.left_out.items() if places}
        source.leave_out(what, source.path)


def _packed(archive: Path, formats: list[Format]) -> list[Source]:
    """A zip archive is read as the folder that it unpacks to."""
    folder, recordings = zips.unpack_for_reading(archive)
    try:
        sources = _below(folder, formats)
    except UserError:
        advice = " Unpack it to read its recordings." if recordings else ""
        raise UserError(f"{archive}: it holds no file that turnlab reads.{advice}") from None
    for name in recordings:
        sources[0].leave_out("recordings, which are read only once unpacked", archive / name)
    return sources


def _below(folder: Path, formats: list[Format]) -> list[Source]:
    files = _visible_files(folder)
    if len(formats) > 1:  # A work file would repeat the dialogues that it was made from.
        formats = [format for format in formats if not format.has_ending(WORK_ENDING)]
    endings = {ending.lower() for format in formats for ending in format.endings}
    readable = [path for path in files if path.suffix.lower() in endings]
    ranks = dict.fromkeys(_ORIGINALS, 1) | {ending: n for n, ending in enumerate(DOCUMENTS, 2)}
    best: dict[Path, int] = {}
    for path in readable:
        if path.suffix.lower() not in SOUND_ENDINGS:
            rank = ranks.get(path.suffix.lower(), 0)
            best[path.with_suffix("")] = min(rank, best.get(path.with_suffix(""), rank))

    def reason_to_skip(path: Path) -> str | None:
        is_metadata = path.name in _BESIDE_CONVOKIT and path.with_name("utterances.jsonl").exists()
        if is_metadata or path.stem.lower() in _NO_TRANSCRIPTS:
            return "files that describe a corpus"
        if path.suffix.lower() not in endings:
            return f"{path.suffix.lower() or 'other'} files"
        if ranks.get(path.suffix.lower(), 0) > best.get(path.with_suffix(""), 0):
            return "files with a copy in another format"
        return None

    reasons = {path: reason_to_skip(path) for path in files}
    kept = [path.relative_to(folder) for path in files if not reasons[path]]
    if not kept:
        raise UserError(f"{folder}: no file in this folder ends in {listed_endings(formats)}")
    splits = [_named_split(file) for file in kept]
    has_splits = "train" in splits
    sources = [
        Source(folder / file, file.with_suffix("").as_posix(), split if has_splits else None, True)
        for file, split in zip(kept, splits, strict=True)
    ]
    for path, reason in reasons.items():
        if reason:
            sources[0].leave_out(reason, path)
    return sources


def _visible_files(folder: Path) -> list[Path]:
    everything = sorted(folder.rglob("*"))
    # A store's references and a model's tables are no part of a corpus around them.
    foreign = {path.parent / "artifacts" for path in everything if path.name == "mlflow.db"}
    foreign |= {
        path.parent for path in everything if path.name in ("MLmodel", "weights.safetensors")
    }
    return [
        path
        for path in everything
        if not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        and (not foreign or foreign.isdisjoint(path.parents))
        and not path.is_dir()
    ]


def _named_split(file: Path) -> str | None:
    names = map(fold_split, [file.stem, *file.parent.parts[::-1]])
    return next((name for name in names if name in SPLITS), None)
