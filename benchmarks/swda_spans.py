"""A tagger's DSER and DER on SwitchBoard:  python benchmarks/swda_spans.py MODEL THRESHOLD...

MODEL was trained with continuations kept. Each text takes the threshold with the lowest DER on dev.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import report
from turnlab.corpora import load_corpus
from turnlab.data.evaluation import EvalSet
from turnlab.tracking.fetching import fetch_model
from turnlab.tracking.store import Store

TEXTS = {
    "as written": ({}, 10, 32),
    "lower case, no punctuation": ({"case": "lower", "punctuation": "dropped"}, 24, 44),
}

if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        stored = fetch_model(sys.argv[1], Store.locate(), Path(scratch), trust_code=False)
        spec, learned = stored.read()
    models = {n: spec.with_settings({"cut_threshold": n}).restore(learned) for n in sys.argv[2:]}
    for text, (options, dser, der) in TEXTS.items():
        dialogues = load_corpus("swda", {"continuations": "kept", **options}).dialogues
        dev, test = (EvalSet([d for d in dialogues if d.split == part]) for part in ("dev", "test"))
        tried = {threshold: dev.evaluate(model).scores for threshold, model in models.items()}
        best = min(tried, key=lambda threshold: tried[threshold]["der"])
        scores = test.evaluate(models[best]).scores
        figures = "; ".join(
            f"{part} {part_scores['dser']:.1f} and {part_scores['der']:.1f}"
            for part, part_scores in (("dev", tried[best]), ("test", scores))
        )
        is_met = scores["dser"] <= dser and scores["der"] <= der
        report(f"DSER and DER, {text}, threshold {best}", figures, f"{dser} and {der}", is_met)
