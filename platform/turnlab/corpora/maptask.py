"""The HCRC Map Task: one person guides another along a route, as in NathanDuran/Maptask-Corpus.

Ten dialogues are published in both dev and test. They count as test only.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from turnlab.corpora.named import Download, NamedCorpus, SourceFile
from turnlab.corpora.source_files import SPLIT_OF_FOLDER, read_fields
from turnlab.dialogue import SPLITS, Dialogue, Split
from turnlab.formats.rows import Row, build_turns

_COMMIT = "7478ba45"
_ROLES = {"g": "giver", "f": "follower"}


def parse(files: Iterable[SourceFile], options: Mapping[str, str]) -> Iterator[Dialogue]:
    """The dialogues in the published files. Ten stand in two splits, and count in the later."""
    by_id = {}
    for file in sorted(files, key=lambda file: SPLITS.index(_split(file))):
        name, lines = PurePosixPath(file.name).stem, read_fields(file, ("speaker", "text", "act"))
        rows = (Row(who, text, act, _ROLES.get(who)) for who, text, act in lines if text)
        by_id[name] = Dialogue(id=name, split=_split(file), turns=build_turns(rows))
    return iter(by_id.values())


def _split(file: SourceFile) -> Split:
    return SPLIT_OF_FOLDER[PurePosixPath(file.name).parent.name]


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
