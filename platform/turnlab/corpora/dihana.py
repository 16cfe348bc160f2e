"""DIHANA: Spanish train enquiries to a Wizard of Oz system, in the MIAM benchmark's copy.

This copy has only the first of three label levels, so neighbouring segments often share an act.
With the full corpus, `data.levels N` keeps the first N colon-separated parts of each act.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from turnlab.corpora.named import Download, NamedCorpus, SourceFile
from turnlab.corpora.source_files import read_columns
from turnlab.dialogue import SPLITS, Dialogue, Split
from turnlab.formats.rows import Row, build_turns

_SOURCE = (
    "https://raw.githubusercontent.com/eusip/MIAM/cfd51154604b900f4cbd70d4c1f6214845f7f837/dihana"
)
_CHECKSUMS = {
    "train.csv": "4702276f3494926fa1c751492b5385530d49ab4b8d4e583f89d5c1ecc9b69311",
    "dev.csv": "fa267399dbb66f8b096134a2a3f51d71dc48bfa5332dbc0c7b96b2eb0bd91097",
    "test.csv": "27e45d5f8f0655ed310589777fa9f9eda6a0727dbae277586c086e937c9aca28",
}
_SPLITS: dict[str, Split] = {f"{split}.csv": split for split in SPLITS}
_COLUMNS = ("File_ID", "Speaker", "Utterance", "Dialogue_Act")
_ROLES = {"U": "user", "M": "system"}


def parse(files: Iterable[SourceFile], options: Mapping[str, str]) -> Iterator[Dialogue]:
    """The dialogues in the corpus's published files."""
    for file in files:
        # Neighbours with one act stay apart: they were cut for finer labels than this copy has.
        calls = defaultdict(list)
        for call, speaker, text, act in read_columns(file, _COLUMNS):
            calls[call].append(Row(speaker, text, act or None, _ROLES.get(speaker)))
        split = _SPLITS[PurePosixPath(file.name).name]
        for call, rows in calls.items():
            yield Dialogue(id=call, split=split, turns=build_turns(rows))


CORPUS = NamedCorpus(
    name="dihana",
    description="Spanish train enquiries, human-machine; first-level acts",
    credit="Labelled at the Universitat Politècnica de València (Benedí et al. 2004)",
    licence="reported as CC BY 4.0; the terms of MIAM's copy are unclear",
    parse=parse,
    patterns=tuple(_CHECKSUMS),
    downloads=tuple(Download(file, f"{_SOURCE}/{file}", sha) for file, sha in _CHECKSUMS.items()),
    dialogue_count=900,
)
