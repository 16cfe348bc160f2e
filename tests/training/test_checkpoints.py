import signal
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lightning import Callback, seed_everything

from own_models import FirstWord
from turnlab.data.datamodule import DialogueDataModule
from turnlab.inference.weights import load_nested, save_nested
from turnlab.tracking.logger import CurveLogger
from turnlab.tracking.work_files import WorkFiles
from turnlab.training.checkpoints import (
    CHECKPOINT_PATH,
    ResumableLoader,
    ResumeCheckpoint,
    WorkFilesIO,
)
from turnlab.training.trainer import make_trainer, quiet_lightning
from turnlab_modules.acts.tagger import Tagger
from turnlab_modules.response.turn_embeddings import TurnEmbeddings

pytestmark = pytest.mark.slow


class Scheduled(FirstWord):
    def configure_optimizers(self):
        optimiser = torch.optim.Adam(self.parameters(), 0.1)
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, "max", patience=0)
        return {"optimizer": optimiser, "lr_scheduler": scheduler, "monitor": "dev/loss"}


class Stopper(Callback):
    def __init__(self, after, stop):
        self.after, self.stop, self.batches = after, stop, 0

    def on_train_batch_end(self, *_):
        self.batches += 1
        if self.batches == self.after:
            signal.raise_signal(self.stop)


@pytest.fixture(autouse=True)
def _signals_interrupt():
    stops = (signal.SIGTERM, signal.SIGINT)
    before = {stop: signal.signal(stop, signal.default_int_handler) for stop in stops}
    yield
    for stop, handler in before.items():
        signal.signal(stop, handler)


def attempt(make, settings, folder, after=None, stop=signal.SIGTERM):
    """The weights if the fit ended, its dev curve, and how many batches this attempt learned."""
    curves, stopper, weights = CurveLogger([]), Stopper(after, stop), None
    files, data = WorkFiles(folder), DialogueDataModule("helpdesk")
    data.wrap_train_loader = ResumableLoader.wrap
    settings = {"max_epochs": 3, "accelerator": "cpu"} | settings
    seed_everything(0, verbose=False)
    try:
        with quiet_lightning():
            callbacks = [stopper, ResumeCheckpoint(curves)]
            trainer = make_trainer(settings, [curves], callbacks, WorkFilesIO(files, "fit"))
            trainer.fit(
                model := make(), data, ckpt_path=CHECKPOINT_PATH if files.has("fit") else None
            )
        weights = model.export().weights
    except KeyboardInterrupt:
        assert after
    curve = [
        (step, values.get("dev/loss"))
        for step, values in curves.history
        if {"dev/loss", "train/loss"} & {*values}
    ]
    return weights, curve, stopper.batches


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (
            lambda: TurnEmbeddings(size=8, dropout=0.3, learning_rate=0.9),
            {"limit_train_batches": 5},
        ),
        (lambda: Tagger(size=8, batch_size=2), {"limit_train_batches": 4}),
        (Scheduled, {}),
        (Scheduled, {"max_epochs": -1, "max_steps": 21}),
        (FirstWord, {"val_check_interval": 3}),
        (Scheduled, {"limit_train_batches": 1, "max_epochs": 9}),
    ],
)
def test_a_fit_stopped_by_sigterm_anywhere_repeats_no_batch_and_ends_the_same(
    tmp_path, make, settings
):
    expected, curve, total = attempt(make, settings, tmp_path / "unbroken")
    learned = sum(attempt(make, settings, tmp_path, after)[2] for after in (2, 2, 1, 3))
    weights, resumed_curve, rest = attempt(make, settings, tmp_path)
    assert (learned, learned + rest) == (8, total)
    assert resumed_curve == curve
    assert all(torch.equal(weights[name], tensor) for name, tensor in expected.items())


def test_a_fit_that_dies_after_its_last_epoch_still_ends_at_its_best_weights(tmp_path):
    class Worsening(TurnEmbeddings):
        def validation_step(self, batch):
            self.log("dev/loss", float(self.current_epoch), batch_size=1)

    def make():
        return Worsening(size=8, patience=9)

    # Nothing removes the checkpoint here, just as when scoring is cut off.
    first, again = (attempt(make, {"limit_train_batches": 2}, tmp_path) for _ in range(2))
    assert again[1] == first[1]
    assert all(torch.equal(again[0][name], tensor) for name, tensor in first[0].items())


def test_after_a_sudden_end_the_epoch_starts_again(tmp_path):
    settings = {"limit_train_batches": 5, "accumulate_grad_batches": 2}
    expected, curve, _ = attempt(FirstWord, settings, tmp_path / "unbroken")
    attempt(FirstWord, settings, tmp_path, 8, signal.SIGINT)
    assert attempt(FirstWord, settings, tmp_path, 1)[2] == 2  # It waits for the optimiser's step.
    weights, resumed_curve, rest = attempt(FirstWord, settings, tmp_path)
    assert (rest, resumed_curve) == (15 - 5 - 2, curve)
    assert torch.equal(weights["scores.weight"], expected["scores.weight"])


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
KEYS = st.integers() | st.sampled_from(["tensor", "dict", "tuple"])


@given(st.recursive(SCALARS, lambda v: st.lists(v) | st.tuples(v, v) | st.dictionaries(KEYS, v)))
def test_plain_values_come_back_with_their_types(value):
    save_nested(value, Path("value"))
    assert repr(load_nested(Path("value"))) == repr(value)
