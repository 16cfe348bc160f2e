"""A tagger's DSER and DER on SwitchBoard:  python benchmarks/swda_spans.py MODEL

MODEL was trained with continuations and dashes kept. Each text takes the cut threshold with the
lowest DER on dev.
"""

import sys
from collections.abc import Callable

import turnlab
from measuring import report
from turnlab.corpora import load_corpus
from turnlab.data.evaluation import EvalSet
from turnlab_modules.acts.arrays import Floats
from turnlab_modules.acts.tagger import Tagger
from turnlab_modules.acts.token_stream import Stream

LOWER = {"case": "lower", "punctuation": "dropped"}
TEXTS = {
    "Żelasko's punctuated text": ({"dashes": "kept", "sounds": "dropped"}, 9.5, 31),
    "their lower-case text": (LOWER | {"sounds": "dropped"}, 19, 37.5),
    "lower case, with sounds": (LOWER, 19, 37.5),
}
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5)
Reader = Callable[[Stream], tuple[Floats, Floats]]


def remembering(read: Reader) -> Reader:
    """The network then reads each dialogue once, for all thresholds."""
    known: dict[tuple[str, ...], tuple[Floats, Floats]] = {}

    def remembered(stream: Stream) -> tuple[Floats, Floats]:
        if (forms := tuple(stream.forms)) not in known:
            known[forms] = read(stream)
        return known[forms]

    return remembered


def scores(tagger: Tagger, threshold: float, part: EvalSet) -> tuple[float, float]:
    tagger.cut_threshold = threshold
    found = part.evaluate(tagger).scores
    return found["dser"], found["der"]


if __name__ == "__main__":
    tagger = turnlab.load(sys.argv[1]).annotator
    assert isinstance(tagger, Tagger)
    tagger.log_probabilities = remembering(tagger.log_probabilities)  # type: ignore[method-assign,assignment]
    for text, (options, dser, der) in TEXTS.items():
        dialogues = load_corpus("swda", {"continuations": "kept", **options}).dialogues
        dev, test = (EvalSet([d for d in dialogues if d.split == part]) for part in ("dev", "test"))
        tried = {threshold: scores(tagger, threshold, dev) for threshold in THRESHOLDS}
        best = min(tried, key=lambda threshold: tried[threshold][1])
        found = scores(tagger, best, test)
        figures = "dev {:.1f} and {:.1f}; test {:.1f} and {:.1f}".format(*tried[best], *found)
        is_met = found[0] <= dser and found[1] <= der
        report(f"DSER and DER, {text}, threshold {best}", figures, f"{dser} and {der}", is_met)
