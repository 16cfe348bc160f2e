"""Models as a user would write them, outside of turnlab's packages."""

import os
import signal
import time
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from turnlab.dialogue import Segment
from turnlab.model import DialogueModel, Learned
from turnlab.tasks import Task


def _meet_trouble(seed, epoch):
    """A file such as `crash-0` troubles seed 0, and is given the id of the process that met it."""
    for cause in Path(os.environ.get("TROUBLE", "")).glob(f"*-{seed}") if epoch else []:
        cause.write_text(str(os.getpid()))
        kind = cause.name.partition("-")[0]
        if kind == "crash":
            raise RuntimeError("out of luck")
        if kind == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        while kind == "hang" and cause.exists():
            time.sleep(0.1)
        time.sleep(3 * (kind == "dawdle"))


class FirstWord(DialogueModel):
    """Gives a whole turn the act that its first word suggests. Its result depends on the seed."""

    tasks = (Task.ACTS,)

    def __init__(self, rate: float = 0.5):
        super().__init__()
        self.rate = rate

    def prepare(self, dialogues):
        words, acts = zip(*self._examples(dialogues), strict=True)
        self._build({"words": ["", *sorted(set(words))], "acts": sorted(set(acts))})

    def batches(self, dialogues, training):
        acts = self.tables["acts"]
        pairs = [(self._word(w), acts.index(a)) for w, a in self._examples(dialogues) if a in acts]
        return DataLoader(pairs, batch_size=256, shuffle=training)

    def training_step(self, batch):
        _meet_trouble(torch.initial_seed(), self.current_epoch)
        return torch.nn.functional.cross_entropy(self.scores(batch[0]), batch[1])

    def validation_step(self, batch):
        self.log("dev/loss", torch.nn.functional.cross_entropy(self.scores(batch[0]), batch[1]))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.rate)

    def export(self):
        return Learned(self.tables, self.state_dict())

    def restore(self, learned):
        self._build(learned.tables)
        self.load_state_dict(learned.weights)

    def annotate(self, dialogues):
        for turn in (turn for dialogue in dialogues for turn in dialogue.turns):
            assert (turn.segments, turn.concepts, turn.asr) == (None, None, None)
        return [d.replace(turns=[self._label(turn) for turn in d.turns]) for d in dialogues]

    def _label(self, turn):
        act = self.tables["acts"][self.scores.weight[self._word(turn.text)].argmax()]
        return turn.replace(segments=[Segment(start=0, end=len(turn.text), act=act)])

    def _build(self, tables):
        self.tables = tables
        self.scores = torch.nn.Embedding(len(tables["words"]), len(tables["acts"]))

    def _word(self, text):
        words, first = self.tables["words"], text.split()[0]
        return words.index(first) if first in words else 0

    def _examples(self, dialogues):
        return [(t.text.split()[0], t.segments[0].act) for d in dialogues for t in d.turns]
