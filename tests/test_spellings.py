"""A word is the same word with and without its apostrophe, for scorers and for new models."""

import json

import pytest

import turnlab as api
from samples import save
from turnlab.dialogue import Concept, Dialogue, Hypothesis, Segment, Turn
from turnlab.inference.views import without_answers
from turnlab_modules.acts.spellings import Spellings

SPELLINGS = ("dont", "don't", "don’t")
NEURAL = "--model.size 16 --trainer.max_epochs 8"
RECIPES = {
    "hmm": "--model.states 1 --trainer.max_epochs 2",
    "ngt": "",
    "tagger": "--model.size 16 --trainer.max_epochs 1",
    "auto": "--model.fast true",
    "crf": "",
    "tfidf": "",
    "word-vectors": "",
    "turn-embeddings": f"{NEURAL} --model.learning_rate 0.3",
    "nbest": "--model.size 16 --trainer.max_epochs 2 --model.learning_rate 0.03",
    "ranker": f"{NEURAL} --model.dropout 0 --model.batch_size 2 --model.consensus false",
}


def said(role, text, act=None, **fields):
    segments = [Segment(start=0, end=len(text), act=act)] if act else None
    return Turn(speaker=role, role=role, text=text, segments=segments, **fields)


def call(number, word):
    """Only the one word tells a refusal from a consent, and consents are the commoner."""
    refuses = number % 3 == 0
    word, act = (word, "refuse") if refuses else (f"word{number}", "consent")
    concept = Concept(name=act, start=2, end=2 + len(word))
    turns = [
        said("user", f"i {word} agree", act, concepts=[concept]),
        said("system", "what a pity" if refuses else "very good then", "reply"),
        said("user", f"my number is {number}", "inform", concepts=[]),
    ]
    return Dialogue(id=str(number), turns=turns)


@pytest.mark.slow
@pytest.mark.parametrize(("recipe", "settings"), RECIPES.items(), ids=RECIPES)
def test_a_model_answers_every_spelling_as_the_one_it_learned(turnlab, store, recipe, settings):
    save("calls.jsonl", [call(number, ("dont", "can't")[number % 2]) for number in range(45)])
    words = f"run {recipe} --data.corpus calls.jsonl {settings} --register model --json"
    assert turnlab(*words.split()).json

    model = api.load("models:/model/1")
    for spellings in (SPELLINGS, ("cant", "can't", "can’t")):
        firsts = [model.predict([without_answers(call(0, w))])[0].turns[0] for w in spellings]
        [(_, label, response)] = {
            (tuple(s.confidence for s in turn.segments or []), turn.label, turn.response)
            for turn in firsts
        }
        assert {label, response} - {None} <= {"refuse", "what a pity"}
        assert label or response


def test_words_that_training_had_in_both_spellings_stay_apart():
    texts = ["Well, we'll see.", "I don't know O'Neill.", "thats it"]
    spellings = Spellings.learn([Dialogue(id="a", turns=[said("user", t) for t in texts])])
    assert (
        spellings.respell("Well we'll, DONT, that’s ONeill") == "Well we'll, DON'T, thats O'Neill"
    )
    assert "neill" not in json.dumps(spellings.table).lower()


@pytest.mark.parametrize("written", SPELLINGS)
@pytest.mark.parametrize("found", SPELLINGS)
def test_values_and_responses_are_scored_without_their_apostrophes(turnlab, written, found):
    def dialogue(word):
        asking = said("user", "a song", concepts=[Concept(name="song", value=f"{word} stop")])
        reply = f"i {word} have that song"
        return [asking.replace(response=reply), said("system", f"i {written} have that song")]

    for name, word in {"reference.jsonl": written, "output.jsonl": found}.items():
        save(name, [Dialogue(id="a", turns=dialogue(word))])
    scores = turnlab("score", "reference.jsonl", "output.jsonl", "--json").json
    assert (scores["cver"], scores["exact_match"]) == (0, 100)


def test_an_apostrophe_is_no_recognition_error(turnlab, store):
    def heard(number):
        dialogue = call(number, "dont")
        first, reply, last = dialogue.turns
        turns = [
            first.replace(asr=[Hypothesis(text=first.text.replace("dont", "don't"))]),
            reply,
            last.replace(asr=[Hypothesis(text=last.text.replace("number", "lumber"))]),
        ]
        return dialogue.replace(turns=turns)

    save("calls.jsonl", map(heard, range(45)))
    metrics = turnlab("run", "crf", "--data.corpus", "calls.jsonl", "--json").json["metrics"]
    assert metrics["test_asr/wer"] == pytest.approx(100 / 7)
    assert metrics["test_asr/cver"] == 0
