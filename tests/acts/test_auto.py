import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

import turnlab as api
from fitted import save_encoder
from samples import dialogue, helpdesk, marked, runs_of, save, turn
from turnlab.errors import UserError
from turnlab.inference.evaluation import EvalSet
from turnlab.inference.loaded_model import Model
from turnlab.inference.views import training_view, without_answers
from turnlab_modules.acts.auto import sentence_encoder, torch_encoder
from turnlab_modules.acts.auto.annotator import Auto
from turnlab_modules.acts.auto.blend import Blend, Block
from turnlab_modules.acts.auto.context import Context, Place
from turnlab_modules.acts.baselines import Majority, TfidfLabeller

pytestmark = pytest.mark.filterwarnings("ignore:::mlflow")
FAST = {"model.fast": True}


def fitted(calls, kind=Auto, **settings):
    """As a job leaves it: restored from what it exported."""
    settings = {"fast": True, **settings} if kind is Auto else {}
    model, restored = kind(**settings), kind(**settings)
    model.prepare([training_view(call, partial_turns=True) for call in calls])
    restored.restore(model.export().as_stored())
    return Model(restored)


def unsplit(count):
    return [call.replace(split=None) for call in helpdesk()[:count]]


def utterances(words_by_intent, count):
    draw = random.Random(0)
    return [
        dialogue(turn(f"{' '.join(draw.choices(words.split(), k=4))}={intent}"), id=f"{intent}{n}")
        for intent, words in words_by_intent.items()
        for n in range(count)
    ]


def test_a_run_shows_its_baselines_says_what_it_means_and_registers_all_labels(turnlab, store):
    ended = turnlab(
        "run", "auto", "--data.corpus", save("few.jsonl", unsplit(4)), "--model.fast", "true",
        "--register", "m",
    )  # fmt: skip
    shown = " ".join(ended.out.split())
    segments = sum(len([*call.acts()]) for call in unsplit(4))
    for part in (f"of {segments} segments", "user: kappa", "→ auto", "tf-idf", "majority"):
        assert part in shown
    tested = {run.data.tags["variant"]: run.data.metrics for run in runs_of(store)[1:-1]}
    assert tested["auto"]["test/kappa"] > tested["majority"]["test/kappa"]
    with pytest.raises(UserError, match="has learned from all of these"):
        api.evaluate("models:/m/1", "few.jsonl")
    assert api.evaluate("models:/m/1", "helpdesk")["segdaer"] < 35
    [version] = turnlab("models", "--json").json["versions"]
    assert f"{version['metrics']['test/kappa']:.2f} tf-idf" in shown


def test_no_test_dialogue_has_a_part_in_the_fit_that_it_scores(store, monkeypatch):
    learned_from, prepare = [], Auto.prepare

    def spy(model, calls):
        learned_from.append({call.id for call in calls})
        prepare(model, calls)

    monkeypatch.setattr(Auto, "prepare", spy)
    calls, alone = unsplit(3), FAST | {"baselines": {}}
    ids = {call.id for call in calls}
    api.train("auto", save("few.jsonl", calls), alone, register="m")
    assert sorted(map(len, learned_from)) == [2, 2, 2, 3]
    assert set.union(*(ids - some for some in learned_from)) == ids

    learned_from.clear()
    splits = zip(calls, ("train", "dev", "test"), strict=True)
    api.train(
        "auto", save("split.jsonl", [c.replace(split=s) for c, s in splits]), alone, register="m"
    )
    assert learned_from == [{calls[0].id, calls[1].id}]


def test_a_baseline_never_wins(store):
    rivals = {"model.class_path": "turnlab_modules.acts.baselines.Majority"}
    result = api.train("auto", save("few.jsonl", unsplit(3)), rivals, register="m")
    assert isinstance(api.load(result.model).annotator, Majority)
    figures = {row[0].strip(): float(row[1]) for row in result.table.rows}
    assert figures["tf-idf"] < figures["→ auto"] == round(result.metrics["test/segdaer"], 1)


def test_it_learns_from_checked_rows_of_draft_turns_and_not_from_the_others(store):
    def begun(number):
        drafted = turn(f"zork blip=odd | and so on {number}=never", role="user", draft=True)
        first, second = drafted.segments
        turns = [drafted.replace(segments=[first.replace(checked=True), second])] * 3
        return dialogue(*turns, id=f"begun{number}")

    corpus = save("drafts.csv", [*unsplit(2), begun(1), begun(2)])
    model = api.load(api.train("auto", corpus, FAST, register="m").model)
    assert model("zork blip").label == "odd"
    assert "never" not in model.annotator.labeller.acts


def test_a_partly_checked_turn_shows_no_cut_that_only_the_model_made():
    drafted = turn("a=x | b=x | c=y | d=x", draft=True)
    segments = [s.replace(checked=s.act == "y") for s in drafted.segments]
    call = dialogue(drafted.replace(segments=segments))
    assert marked(training_view(call, partial_turns=True).turns[0]) == "a b=None | c=y | d=None"
    assert training_view(call).turns[0].segments is None


@pytest.mark.parametrize("kind", [Auto, TfidfLabeller, Majority])
@pytest.mark.parametrize(
    "turns",
    [["hello=a"], ["yes=a | no=a", "so=a"], ["hi=a", "bye=b"], ["hi=a | so=b", "hi=a", "?=c"]],
)
def test_very_few_labels_give_a_model(kind, turns):
    call = dialogue(*turns)
    [draft] = fitted([call], kind).predict([dialogue("hi there. And you", "", "   ", "?")])
    assert [bool(t.segments) for t in draft.turns] == [True, False, False, True]
    assert {*draft.acts()} <= {*call.acts()}


def test_one_dialogue_gets_a_clear_message(turnlab):
    message = turnlab("run", "auto", "--data.corpus", save("one.csv", unsplit(1))).refusal
    assert "has 1 distinct labelled dialogues" in message
    assert "needs 2" in message


def test_it_abstains_only_when_asked_and_in_any_script():
    intents = {
        "rain": "雨 傘 天気 雲 明日",
        "food": "飯 麺 店 肉 明日",
        "bus": "駅 道 車 時間 明日",
    }
    calls = utterances(intents, 40)
    plain, wary = (fitted(calls[::2], **settings) for settings in ({}, {"abstain": 0.1}))
    telling = [call for call in calls[1::2] if call.turns[0].text.count("明日") < 3]
    assert plain.evaluate(telling, given_segments=True)["accuracy"] == 100
    assert plain("музыка").label in intents
    assert wary("музыка").label == "no-act"
    assert len(wary("музыка").segments[0].next_acts) == 3
    rejected = [wary(call.turns[0].text).label == "no-act" for call in calls[1::2]]
    assert np.mean(rejected) < 0.25


def test_speakers_called_therapist_and_client_keep_their_own_acts():
    def session(number):
        lines = ["so why=question", "well yes=change", "well yes=reflection", "not me=sustain"]
        speakers = ["Therapist", "Client"] * 2
        return dialogue(*map(turn, lines, speakers), id=str(number))

    model = fitted(list(map(session, range(4))))
    for speaker, act in {"therapist": "reflection", "client": "change"}.items():
        assert model.predict([dialogue(turn("well yes", speaker))])[0].turns[0].label == act
    assert model("so why", role=None).label == "question"


def test_an_encoder_is_stored_whole_and_offline_it_says_what_it_lacks(monkeypatch, turnlab, store):
    save_encoder()
    # Its random vectors are the only candidate, so that the blend can't leave them out.
    for module in ("annotator", "runtime"):
        monkeypatch.setattr(f"turnlab_modules.acts.auto.{module}.segment_features", only_encoder)
    model = Auto(encoder="bert")
    model.prepare(list(map(training_view, unsplit(5))))
    eval_set, learned = EvalSet(helpdesk("dev")), model.export().as_stored()
    before = eval_set.evaluate(model).answered
    shutil.rmtree("bert")
    sentence_encoder._remembered.clear()
    (restored := Auto(encoder="bert")).restore(learned)
    assert len(restored.encoders) == 1
    assert eval_set.evaluate(restored).answered == before
    with pytest.raises(UserError, match="cannot load"):
        Auto(encoder="./bert").prepare(unsplit(1))

    monkeypatch.undo()
    monkeypatch.setattr(torch_encoder, "ENGLISH_TALK", (str(Path("absent").resolve()),))
    ended = turnlab(
        "run", "auto", "--data.corpus", "helpdesk", "--data.train_dialogues", 5, "--json"
    )
    assert ended.json["metrics"]["test/segdaer"] < 35
    assert "so auto goes on without an encoder" in ended.err


def only_encoder(*arguments):
    from turnlab_modules.acts.auto.features import NGRAMS, segment_features

    features = segment_features(*arguments)
    return {NGRAMS: features[NGRAMS][3:4], "bert": features["bert"]}


def test_a_blend_is_calibrated_beside_a_candidate_that_only_memorises():
    draw = np.random.default_rng(0)
    signal = draw.normal(size=(3000, 5)).astype(np.float32)
    truth = softmax(1.5 * signal[:, :3], axis=1)
    classes = (truth.cumsum(axis=1) < draw.random((3000, 1))).sum(axis=1)
    candidates = {"signal": [Block(signal)], "memory": [Block(np.eye(3000, 300, dtype=np.float32))]}
    blend, held_out, rows = Blend.fit(candidates, classes, np.arange(3000) % 5)
    assert np.abs(held_out - truth[rows]).mean() < 0.03
    assert np.abs(blend.probabilities(candidates, 3000) - truth).mean() < 0.03


def test_neighbours_settle_a_doubtful_segment_only_where_acts_go_together():
    draw, count = np.random.default_rng(0), 600
    places = [Place(n // 2, 0, n % 2, 0) for n in range(count)]
    for acts, bounds in [(np.repeat(draw.integers(2, size=count // 2), 2), (0.8, 1)),
                         (draw.integers(2, size=count), (0.4, 0.6))]:  # fmt: skip
        held_out = np.where(np.arange(count)[:, None] % 2, 0.5, np.eye(2)[acts] * 0.98 + 0.01)
        context, _ = Context.fit(places, acts, np.arange(count) // 2 % 5, held_out)
        revised = context.revise(places[:2], np.array([[0.99, 0.01], [0.5, 0.5]]))
        assert bounds[0] < revised[1, 0] < bounds[1]


def test_the_tfidf_baseline_is_scikit_learns():
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    for intents in (
        {"a": "aa bb cc dd", "b": "cc dd ee"},
        {"a": "aa bb", "b": "bb cc", "c": "cc aa"},
    ):
        calls = utterances(intents, 30)
        texts, labels = [c.turns[0].text for c in calls], [c.turns[0].label for c in calls]
        reference = make_pipeline(
            TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
            LogisticRegression(C=10, tol=1e-3),
        ).fit(texts[::2], labels[::2])
        found = fitted(calls[::2], TfidfLabeller).predict(map(without_answers, calls[1::2]))
        assert [call.turns[0].label for call in found] == list(reference.predict(texts[1::2]))


def test_its_study_chooses_on_dev_and_registers_a_model_of_all_labels(store):
    settings = FAST | {"pruning": False}
    tuned = api.tune("auto", save("few.jsonl", unsplit(4)), settings, trials=2, register="m")
    assert tuned.study.trials["complete"] == 2
    assert "test/kappa" in tuned.final.metrics
    assert len(api.load(tuned.final.model).seen) == 4
