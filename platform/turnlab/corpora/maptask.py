"""The HCRC Map Task: one person guides another along a route, as in NathanDuran/Maptask-Corpus."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from turnlab.corpora.named import Download, NamedCorpus, SourceFile
from turnlab.corpora.source_files import SPLIT_OF_FOLDER, read_fields
from turnlab.dialogue import Dialogue
from turnlab.formats.rows import Row, build_turns

_COMMIT = "7478ba45"
_ROLES = {"g": "giver", "f": "follower"}


def parse(files: Iterable[SourceFile], options: Mapping[str, str]) -> Iterator[Dialogue]:
    """The dialogues in the corpus's published files."""
    for file in files:
        path, lines = PurePosixPath(file.name), read_fields(file, ("speaker", "text", "act"))
        rows = (
            Row(speaker, text, act, _ROLES.get(speaker)) for speaker, text, act in lines if text
        )
        yield Dialogue(
            id=path.stem, split=SPLIT_OF_FOLDER[path.parent.name], turns=build_turns(rows)
        )


CORPUS = NamedCorpus(
    name="maptask",
    description="English route giving, two speakers, no punctuation; 12 moves",
    credit="Labelled at the HCRC (Anderson et al. 1991), prepared by Nathan Duran",
    licence="stated in conflicting ways; see its repository",
    parse=parse,
    patterns=tuple(f"{folder}/q*.txt" for folder in SPLIT_OF_FOLDER),
    # GitHub builds this archive on request, so its checksum may change.
    downloads=(
        Download(
            "maptask.zip",
            f"https://github.com/NathanDuran/Maptask-Corpus/archive/{_COMMIT}.zip",
            None,
        ),
    ),
    dialogue_count=128,
)
