"""SetFit for few_labels.py, in an environment of its own:  pip install setfit

Reads the training and the test rows as JSON, each a list of [role, text, act], and prints scores.
"""

import json
import sys
import time
from tempfile import TemporaryDirectory

import torch
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments
from sklearn.metrics import accuracy_score, cohen_kappa_score, f1_score

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
STEPS = 400
"""In all, of 16 pairs each. Its default, every pair, would take days on one core."""
MOST_PIECES = 64

if __name__ == "__main__":
    torch.set_num_threads(1)
    train, test = json.load(sys.stdin)
    roles = sorted({role for role, _, _ in train})
    figures = {"training seconds": 0.0, "test seconds": 0.0}
    true, found = list[str](), list[str]()
    for role in roles:
        _, texts, acts = zip(*(row for row in train if row[0] == role), strict=True)
        _, asked, answers = zip(*(row for row in test if row[0] == role), strict=True)
        started, model = time.process_time(), SetFitModel.from_pretrained(ENCODER)
        model.model_body.max_seq_length = MOST_PIECES
        with TemporaryDirectory() as folder:
            settings = TrainingArguments(
                folder, max_steps=STEPS // len(roles), report_to="none", save_strategy="no"
            )
            examples = Dataset.from_dict({"text": texts, "label": acts})
            Trainer(model, settings, examples).train()
        trained, given = time.process_time(), list(model.predict(list(asked)))
        figures["training seconds"] += trained - started
        figures["test seconds"] += time.process_time() - trained
        figures[f"kappa_{role}"] = cohen_kappa_score(answers, given)
        true, found = [*true, *answers], [*found, *given]
    figures["accuracy"] = 100 * accuracy_score(true, found)
    figures["macro_f1"] = 100 * f1_score(true, found, average="macro")
    print(json.dumps(figures))
