"""The annotators that run without torch give the answers of their trained classes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import turnlab as api
from fitted import fit, save_encoder, train
from samples import dialogue, helpdesk, save
from turnlab.inference.answering import predict
from turnlab.inference.spec import ModelSpec
from turnlab.inference.stored_model import StoredModel, ready_made, save_model
from turnlab.inference.views import training_view, without_answers
from turnlab_modules.acts import tagger_runtime
from turnlab_modules.acts.auto import blend, sentence_encoder, torch_encoder
from turnlab_modules.acts.auto.annotator import Auto
from turnlab_modules.acts.auto.sentence_encoder import OnnxEncoder
from turnlab_modules.acts.auto.torch_encoder import TorchEncoder
from turnlab_modules.acts.tagger import Tagger

SMALL = {"epochs": 1, "size": 16, "learning_rate": 0.03, "batch_size": 8}
PREDICT = """
import sys
from pathlib import Path
from turnlab.inference.answering import predict
from turnlab.inference.stored_model import StoredModel
from turnlab.dialogue import Dialogue
calls = map(Dialogue.model_validate_json, Path("calls.jsonl").read_text("utf-8").splitlines())
assert all([*call.acts()] for call in predict(StoredModel(Path(sys.argv[1])).load(), calls))
print(*{name.partition(".")[0] for name in sys.modules})
"""
HEAVY = {"torch", "lightning", "transformers", "mlflow", "scipy", "sklearn", "onnx"}


def raw_calls():
    calls = helpdesk("test")[:6]
    long = calls[0].replace(turns=[turn for call in helpdesk("dev") for turn in call.turns])
    odd = [dialogue("Hi"), dialogue("", "Καλημέρα?", "  ", "Thanks. " * 150)]
    return [*(without_answers(call, n % 2) for n, call in enumerate([long, *calls])), *odd]


def drafted_segments(model, calls):
    sentence_encoder._remembered.clear()
    return [s for call in predict(model, calls) for turn in call.turns for s in turn.segments or []]


def assert_same_answers(one, other, calls):
    ours, theirs = drafted_segments(one, calls), drafted_segments(other, calls)
    assert [(s.start, s.end, s.act) for s in ours] == [(s.start, s.end, s.act) for s in theirs]
    # Confidences are rounded to three places, so the last one may differ.
    assert [s.confidence for s in ours] == pytest.approx([s.confidence for s in theirs], abs=0.0011)


def assert_runs_alone_like_its_class(stored, engine="onnxruntime"):
    spec, learned = stored.read()
    trained, runtime = spec.restore(learned), stored.load()
    assert isinstance(trained, torch.nn.Module)
    assert not isinstance(runtime, torch.nn.Module)
    assert_same_answers(trained, runtime, raw_calls())
    assert (runtime.tasks, runtime.fixed_acts) == (trained.tasks, trained.fixed_acts)
    assert runtime.training_text() == trained.training_text()
    assert load_file(stored.folder / "runtime.safetensors").keys() <= {"graph"}

    save("calls.jsonl", raw_calls()[1:3])
    imported = subprocess.check_output([sys.executable, "-c", PREDICT, stored.folder], text=True)
    assert engine in imported.split()
    assert HEAVY & {*imported.split()} <= ({"scipy"} if engine == "numba" else set())


def stored_with_runtime(spec, learned):
    model = spec.restore(learned)
    return save_model(Path("stored"), spec, learned, model.tasks, runtime=model.runtime())


def test_acts_en():
    stored = StoredModel(ready_made()["acts-en"])
    assert_runs_alone_like_its_class(stored)
    assert stored.codebook == stored.load().fixed_acts
    assert all(code.name and code.definition for code in stored.codebook.values())


@pytest.mark.parametrize("settings", [{"layers": 2}, {"window": 64, "cut_threshold": 0.1}])
def test_the_small_tagger(settings):
    assert_runs_alone_like_its_class(stored_with_runtime(*train("tagger", **SMALL | settings)))


def test_the_distilled_tagger():
    teacher = train("tagger", **SMALL, layers=1)
    student = train("distilled-tagger", first_stage=teacher, **SMALL, layers=1)
    assert_runs_alone_like_its_class(stored_with_runtime(*student))


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [("hmm", {"epochs": 1, "beam": None, "count_weight": 1}), ("ngt", {"lower_case": False})],
)
def test_the_hmm_and_the_transducer(recipe, settings):
    assert_runs_alone_like_its_class(stored_with_runtime(*train(recipe, **settings)), "numba")


def test_a_tagger_that_was_trained_in_bfloat16_has_weights_that_numpy_reads():
    model = Tagger(size=8, layers=1)
    learned = fit(model, max_epochs=1, limit_train_batches=1)
    assert learned.weights.keys() == model.bfloat16().export().weights.keys()
    assert {weights.dtype for weights in model.export().weights.values()} == {torch.float32}


@pytest.mark.parametrize(("parent", "settings"), [(Tagger, {"size": 8}), (Auto, {"fast": True})])
def test_a_subclass_is_not_replaced_by_the_runtime_of_its_parent(parent, settings):
    class Own(parent):
        pass

    (model := Own(**settings)).prepare(helpdesk("dev")[:3])
    assert model.runtime() is None


@pytest.mark.parametrize("turns_at_once", [7, 150])
def test_a_long_dialogue_gets_the_same_answers_in_parts(monkeypatch, turns_at_once):
    turns = [turn for call in helpdesk() for turn in call.turns][:451]
    long, model = without_answers(dialogue(*turns)), api.load("acts-en")
    [whole] = model.predict([long])
    monkeypatch.setattr(tagger_runtime, "_TURNS_AT_ONCE", turns_at_once)
    assert model.predict([long]) == [whole]


def fitted_auto(**settings):
    spec = ModelSpec("turnlab_modules.acts.auto.annotator.Auto", {}).with_settings(settings)
    (model := spec.build()).prepare(list(map(training_view, helpdesk()[:5])))
    return model, stored_with_runtime(spec, model.export().as_stored())


@pytest.fixture
def every_candidate(monkeypatch):
    """A blend would drop the tiny random encoder, so this keeps each candidate at equal weight."""
    save_encoder()
    monkeypatch.setattr(blend, "_weights", lambda scores, _: np.full(len(scores), 1 / len(scores)))


@pytest.mark.parametrize("settings", [{"fast": True, "abstain": 0.2}, {"encoder": "bert"}])
def test_auto(every_candidate, settings):
    fitted, stored = fitted_auto(**settings)
    assert len(stored.load().encoders) == ("encoder" in settings)
    assert_runs_alone_like_its_class(stored)
    together = drafted_segments(stored.load(), raw_calls())
    assert together == drafted_segments(fitted, raw_calls())
    assert together == [s for call in raw_calls() for s in drafted_segments(fitted, [call])]


def test_an_encoder_that_cannot_be_exported_runs_in_torch(every_candidate, monkeypatch, caplog):
    monkeypatch.setattr(torch_encoder, "_LEAST_COSINE", 2)
    monkeypatch.setattr(torch_encoder.log, "handlers", [caplog.handler])
    fitted, stored = fitted_auto(encoder="bert")
    assert "bert can't be exported, so it runs in torch" in caplog.text
    assert isinstance(stored.load().encoders[0], TorchEncoder)
    assert_same_answers(fitted, stored.load(), raw_calls()[1:])


def assert_close_to_torch_in_any_batch(source, least_cosine):
    texts = list(dict.fromkeys(turn.text for call in helpdesk("dev") for turn in call.turns))[:80]
    texts.append("My phone is slow. " * 40)
    original = TorchEncoder.fetch(source)
    exported = original.quantised()
    assert isinstance(exported, OnnxEncoder)
    together = exported.vectors(texts)
    assert (together * original.vectors(texts)).sum(axis=1).min() > least_cosine
    sentence_encoder._remembered.clear()
    np.testing.assert_array_equal([exported.vectors([text])[0] for text in texts], together)


def test_an_exported_encoder_is_close_to_torch_and_ignores_a_texts_neighbours():
    save_encoder(num_hidden_layers=2, initializer_range=0.5)
    assert_close_to_torch_in_any_batch("bert", 0.99)


def test_a_cached_encoder_is_the_same_and_a_damaged_or_outdated_one_is_made_again(monkeypatch):
    def prepared():
        sentence_encoder._remembered.clear()
        encoder = torch_encoder._prepared("bert", False)
        return encoder.tables, encoder.vectors(["my phone is slow"]).tolist(), len(fetched)

    save_encoder()
    fetched, fetch = [], TorchEncoder.fetch
    monkeypatch.setattr(TorchEncoder, "fetch", lambda *given: fetched.append(1) or fetch(*given))
    monkeypatch.setattr(torch_encoder, "user_cache_path", lambda _: Path("cache"))
    monkeypatch.setitem(torch_encoder.REVISIONS, "bert", "main")
    *first, _ = prepared()
    assert prepared() == (*first, 1)
    [file] = Path("cache/encoders").iterdir()
    file.write_bytes(file.read_bytes()[:-100])
    assert prepared() == (*first, 2)
    monkeypatch.setattr(torch_encoder, "version", lambda _: "newer")
    assert prepared() == (*first, 3)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*torch_encoder.ENGLISH_UTTERANCES, *torch_encoder.MULTILINGUAL])
def test_so_are_the_encoders_that_auto_downloads(name):
    assert_close_to_torch_in_any_batch(name, 0.97)
