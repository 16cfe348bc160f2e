"""How many labelled dialogues each annotator needs, on a corpus's fixed splits and with 1 seed.

python benchmarks/learning_curve.py CORPUS COUNT...
"""

import sys

import turnlab

if __name__ == "__main__":
    corpus, *counts = sys.argv[1:]
    for count in counts:
        for name in ("hmm", "ngt", "tagger"):
            scores = turnlab.train(name, corpus, {"data.train_dialogues": count}).metrics
            figures = ", ".join(f"{p} {scores[f'{p}/segdaer']:.1f}" for p in ("dev", "test"))
            print(f"SegDAER of {name} from {count} dialogues of {corpus}: {figures}", flush=True)
