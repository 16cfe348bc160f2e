"""How much SwitchBoard's dashes give away:  python benchmarks/swda_dashes.py MODEL

A row that is broken off ends in `-/` or `--`. turnlab strips both, and some papers keep the dash.
MODEL was trained with continuations kept, and is scored on dev.
"""

import re
import sys
from collections.abc import Iterator
from itertools import pairwise

import turnlab
from turnlab.corpora import load_corpus, swda
from turnlab.corpora.archives import find_files
from turnlab.corpora.fetching import fetch
from turnlab.corpora.named import SourceFile
from turnlab.corpora.source_files import read_columns
from turnlab.data.views import without_answers

DASH = re.compile(r"(-\s*/|--)\s*\Z")


def end_in_dashes(file: SourceFile) -> Iterator[bool]:
    """For each segment."""
    rows = (raw for [raw] in read_columns(file, ("text",)) if swda.spoken_text(raw))
    return (bool(DASH.search(raw.partition("*")[0])) for raw in rows)


def lacking(wanted: set[int], found: set[int]) -> int:
    """The number of segments, given both sides' ends."""
    theirs, ours = ({*pairwise([0, *sorted(ends)])} for ends in (wanted, found))
    return len(theirs - ours)


if __name__ == "__main__":
    corpus, model = load_corpus("swda", {"continuations": "kept"}), turnlab.load(sys.argv[1])
    dev = {f"_{own.id[2:]}.utt.csv": own for own in corpus.dialogues if own.split == "dev"}
    segments = plain = helped = 0
    for file in find_files(fetch(swda.CORPUS), swda.CORPUS.patterns):
        if reference := dev.get(file.name[file.name.rindex("_") :]):
            [answer], dashes = model.predict([without_answers(reference)]), end_in_dashes(file)
            for theirs, ours in zip(reference.turns, answer.turns, strict=True):
                wanted, found = ([s.end for s in own.segments or []] for own in (theirs, ours))
                marked = {end for end in wanted if next(dashes)}
                segments += len(wanted)
                plain += lacking({*wanted}, {*found})
                helped += lacking({*wanted}, {*found} | marked)
    print(f"DSER: {plain / segments:.1%}; with a cut added at each dash: {helped / segments:.1%}")
