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
    """Yield whether each segment of a file ends in a dash."""
    rows = (raw for [raw] in read_columns(file, ("text",)) if swda.spoken_text(raw))
    return (bool(DASH.search(raw.partition("*")[0])) for raw in rows)


def lacking(ref_ends: set[int], hyp_ends: set[int]) -> int:
    """Count the reference segments that the hypothesis lacks, given both sides' segment ends."""
    ref_spans, hyp_spans = ({*pairwise([0, *sorted(ends)])} for ends in (ref_ends, hyp_ends))
    return len(ref_spans - hyp_spans)


if __name__ == "__main__":
    corpus, model = load_corpus("swda", {"continuations": "kept"}), turnlab.load(sys.argv[1])
    dev = {
        f"_{dialogue.id[2:]}.utt.csv": dialogue
        for dialogue in corpus.dialogues
        if dialogue.split == "dev"
    }
    segments = plain = helped = 0
    for file in find_files(fetch(swda.CORPUS), swda.CORPUS.patterns):
        if reference := dev.get(file.name[file.name.rindex("_") :]):
            [answer], dashes = model.predict([without_answers(reference)]), end_in_dashes(file)
            for ref_turn, hyp_turn in zip(reference.turns, answer.turns, strict=True):
                ref_ends, hyp_ends = (
                    [s.end for s in turn.segments or []] for turn in (ref_turn, hyp_turn)
                )
                marked = {end for end in ref_ends if next(dashes)}
                segments += len(ref_ends)
                plain += lacking({*ref_ends}, {*hyp_ends})
                helped += lacking({*ref_ends}, {*hyp_ends} | marked)
    print(f"DSER: {plain / segments:.1%}; with a cut added at each dash: {helped / segments:.1%}")
