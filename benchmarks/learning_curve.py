"""How many labelled dialogues each annotator needs, on a corpus's fixed splits and with 1 seed.

python benchmarks/learning_curve.py CORPUS COUNT...
"""

import sys

from turnlab.executors.choice import Placement
from turnlab.experiments.recipe import load_recipe
from turnlab.experiments.runner import run_recipe
from turnlab.experiments.setting import Request
from turnlab.tracking.store import Store

if __name__ == "__main__":
    corpus, *counts = sys.argv[1:]
    request = Request(Store.locate(), Placement())
    for count in counts:
        for name in ("hmm", "ngt", "tagger"):
            recipe = load_recipe(name, {"data.corpus": corpus, "data.train_dialogues": count})
            scores = run_recipe(recipe, request).summary.metrics
            figures = ", ".join(f"{p} {scores[f'{p}/segdaer']:.1f}" for p in ("dev", "test"))
            print(f"SegDAER of {name} from {count} dialogues of {corpus}: {figures}", flush=True)
