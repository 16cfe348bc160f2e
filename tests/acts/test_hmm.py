from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightning import Trainer

from fitted import train
from samples import dialogue, helpdesk, marked, save, turn
from turnlab.data.datamodule import DialogueDataModule
from turnlab.dialogue import Dialogue
from turnlab.inference.answering import predict
from turnlab.inference.views import without_answers
from turnlab_modules.acts.hmm import HmmAnnotator

pytestmark = pytest.mark.filterwarnings("ignore:::lightning", "ignore::UserWarning")


def fitted(corpus, **settings):
    model = HmmAnnotator(**settings)
    trainer = Trainer(max_epochs=4, accelerator="cpu", barebones=True)
    trainer.fit(model, DialogueDataModule(corpus))
    fresh = HmmAnnotator(**settings)
    fresh.restore(model.export())
    return fresh


def trained_on(*turns, **settings):
    held_out = [dialogue(f"{split}=other", split=split) for split in ("dev", "test")]
    calls = [dialogue(*turns, id=str(n), split="train") for n in range(5)]
    return fitted(save("corpus.jsonl", calls + held_out), **settings)


@cache
def helpdesk_model(**settings):
    return fitted("helpdesk", **settings)


def annotate(model, *turns):
    [found] = predict(model, [dialogue(*turns)])
    return [marked(turn) for turn in found.turns]


def test_it_cuts_and_labels_a_turn_with_unseen_words():
    said = turn("Hello, my zither keeps freezing. Can you help?", role="user")
    assert annotate(helpdesk_model(), turn("How can I help?", "B", role="system"), said)[1] == (
        "Hello,=greet | my zither keeps freezing.=report | Can you help?=request"
    )


def test_act_history_crosses_turns():
    model = trained_on("is it?=ask", "yeah=answer", "it is=state", "yeah=backchannel", order=2)
    assert annotate(model, "is it?", "yeah")[1] == "yeah=answer"
    assert annotate(model, "it is", "", "yeah")[2] == "yeah=backchannel"


def test_a_role_gets_only_its_own_acts_unless_they_are_pooled():
    turns = turn("ticket=request", role="user"), turn("here=give", "B", role="system")
    asked = turn("ticket", role="system")
    assert annotate(trained_on(*turns), asked) == ["ticket=give"]
    assert annotate(trained_on(*turns, acts_by_role=False), asked) == ["ticket=request"]


def test_words_marked_by_role_are_other_words():
    turns = turn("okay=accept", role="user"), turn("okay=close", "B", role="system")
    model = trained_on(*turns, acts_by_role=False, words_by_role=True, order=1)
    asked = [t.replace(segments=None) for t in turns]
    assert annotate(model, *asked) == ["okay=accept", "okay=close"]


@pytest.mark.parametrize("role", [None, "supervisor"])
def test_a_model_of_roles_still_reads_turns_without_a_known_one(role):
    said = turn("Hi, the router is very slow. Please send someone.", role=role)
    assert annotate(helpdesk_model(words_by_role=True), said) == [
        "Hi,=greet | the router is very slow.=report | Please send someone.=request"
    ]


def test_categories_carry_over_to_unseen_members():
    turns = "Madrid=town", "well=filler", "so=filler", "hm=filler"
    model = trained_on(*turns, order=1, categories={"town": "madrid|san sebastián"})
    assert annotate(model, "San Sebastián") == ["San Sebastián=town"]


def test_given_segments_are_labelled_and_never_cut():
    given = without_answers(dialogue("Thanks. Bye.=? | Can you=? | help?=?"), keep_boundaries=True)
    [found] = predict(helpdesk_model(), [given])
    assert [(s.start, s.end) for s in found.turns[0].segments] == [(0, 12), (13, 20), (21, 26)]
    assert found.turns[0].segments[0].act in ("thank", "close")


def test_punctuation_stays_with_its_word_unless_the_papers_cuts_are_asked_for():
    turns = ["so=word | !=mark"]
    assert annotate(trained_on(*turns, cut_inside_words=True), "so!") == ["so=word | !=mark"]
    assert "|" not in annotate(trained_on(*turns), "so!")[0]


def test_text_without_spaces_is_cut_too():
    assert annotate(trained_on("你好。=greet | 再见。=close"), "你好。再见。") == [
        "你好。=greet | 再见。=close"
    ]


def test_renaming_the_speakers_changes_no_prediction():
    def renamed(call):
        names = {"agent": f"user of {call.id}", "caller": "agent"}
        return call.replace(turns=[t.replace(speaker=names[t.speaker]) for t in call.turns])

    def segments(model, calls):
        found = predict(model, map(without_answers, calls))
        return [turn.segments for call in found for turn in call.turns]

    other_model = fitted(save("renamed.jsonl", map(renamed, helpdesk())), states=1)
    expected = segments(helpdesk_model(states=1), helpdesk("test"))
    assert segments(other_model, helpdesk("test")) == expected
    assert segments(helpdesk_model(states=1), map(renamed, helpdesk("test"))) == expected


def test_decoding_settings_change_nothing_that_is_learned():
    settings = {"order": 1, "weight": 9, "smoothing": 5, "beam": None, "cut_inside_words": True}
    settings["count_weight"] = 2
    assert settings.keys() == HmmAnnotator.decoding_settings
    exports = []
    for model in (HmmAnnotator(), HmmAnnotator(**settings)):
        Trainer(max_epochs=2, barebones=True).fit(model, DialogueDataModule("helpdesk"))
        learned = model.export()
        exports.append((learned.tables, {k: v.tolist() for k, v in learned.weights.items()}))
    assert exports[0] == exports[1]


@given(st.lists(st.text(), max_size=4))
def test_any_text_comes_back_unaltered_and_covered(texts):
    asked = dialogue(*(turn("", "A").replace(text=text) for text in texts))
    [found] = predict(helpdesk_model(), [asked])
    checked = Dialogue.model_validate_json(found.to_line())
    assert [turn.text for turn in checked.turns] == texts
    assert all(turn.segments is not None for turn in checked.turns)


def test_the_second_pass_is_the_one_state_model():
    spec, learned = train("two-pass", states=3, weight=1, label_weight=2)
    one_state = helpdesk_model(states=1, weight=2).network
    for actual, expected in zip(spec.restore(learned).labeller, one_state, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_a_turns_length_tells_how_many_segments_it_has():
    turns = ("no no=reject", "no=reject | no=reject | no=reject | no=reject")
    counted = trained_on(*turns, states=1, weight=0, count_weight=3)
    assert annotate(counted, "no no") == [turns[0]]
    assert annotate(trained_on(*turns, states=1, weight=0), "no no") != [turns[0]]
    assert np.exp(counted.log_another[[1, 3]]) == pytest.approx([0.5 / 6, 15.5 / 21])


@pytest.mark.parametrize("recipe", ["hmm", "ngt", "two-pass"])
@pytest.mark.parametrize("joint", [" | ", None])
def test_turns_are_cut_only_if_the_training_turns_were(recipe, joint):
    rows = ["Yes.=accept", "Where is it?=ask"]
    calls = [
        dialogue(*([joint.join(rows)] if joint else rows), f"Bye {n}.=close", id=str(n), split=part)
        for n, part in enumerate(["train"] * 6 + ["dev", "test"])
    ]
    spec, learned = train(recipe, save("calls.jsonl", calls), epochs=1)
    [call] = predict(spec.restore(learned, "cpu"), [dialogue("Yes. Where is it?")])
    assert len(call.turns[0].segments) == (2 if joint else 1)
