"""The contract of every concept and response model, and what is particular to each."""

from functools import cache
from pathlib import Path

import pytest
import torch

from fitted import fit, save_encoder, train
from samples import dialogue, helpdesk, save, turn
from turnlab.dialogue import Concept, Dialogue, Hypothesis
from turnlab.errors import UserError
from turnlab.inference.answering import predict
from turnlab.inference.evaluation import EvalSet
from turnlab.inference.stored_model import save_model
from turnlab.inference.views import without_answers
from turnlab.tasks import Task
from turnlab.training.plan import make_plan
from turnlab.training.recipe import load_recipe
from turnlab_modules.layers.user_turns import recognised_copies, user_turns, with_context
from turnlab_modules.response.ranker import likeness
from turnlab_modules.response.turn_embeddings import TurnEmbeddings

RECIPES = (
    "crf",
    "tfidf",
    "word-vectors",
    "turn-embeddings",
    "dialogue-model",
    "nbest",
    "ranker",
    "concept-tagger",
)
TASKS = {
    **dict.fromkeys(("crf", "nbest", "concept-tagger"), (Task.CONCEPTS,)),
    **dict.fromkeys(("tfidf", "word-vectors", "ranker"), (Task.RESPONSE,)),
    **dict.fromkeys(("turn-embeddings", "dialogue-model"), (Task.CONCEPTS, Task.RESPONSE)),
}
pytestmark = pytest.mark.xdist_group("responders")
SMALL = {"size": 48, "learning_rate": 0.15}


@cache
def trained(recipe):
    if recipe == "concept-tagger":
        save_encoder(hidden_size=32)
        return train(recipe, epochs=3, encoder="bert", learning_rate=0.005)
    first_stage = trained("turn-embeddings") if recipe == "dialogue-model" else None
    return train(recipe, first_stage=first_stage, **SMALL if recipe in RECIPES[3:] else {})


def model_of(recipe):
    spec, learned = trained(recipe)
    return spec.restore(learned)


def user(text):
    return turn(text, "U", role="user")


def system(text):
    return turn(text, "S", role="system")


@pytest.mark.parametrize("recipe", RECIPES)
def test_it_learns_and_its_stored_form_answers_the_same(recipe):
    model = model_of(recipe)
    measured = EvalSet(helpdesk("dev")).evaluate(model)
    assert model.tasks == TASKS[recipe]
    if Task.CONCEPTS in model.tasks:
        assert measured.scores["cver"] < 10
    if Task.RESPONSE in model.tasks:
        assert measured.scores["bleu"] > 30
    stored = save_model(Path("stored"), *trained(recipe), model.tasks)
    assert measured.eval_set.evaluate(stored.load()) == measured


@pytest.mark.parametrize("asr", [False, True])
@pytest.mark.parametrize("recipe", [r for r in RECIPES if Task.CONCEPTS in TASKS[r]])
def test_its_concepts_have_confidences_that_were_calibrated_and_stored(recipe, asr):
    def found(model):
        answered = EvalSet(helpdesk("test"), recognised=asr).evaluate(model).answered
        return [concept for turn in user_turns(answered) for concept in turn.concepts]

    calibrated, model = found(model_of(recipe)), model_of(recipe)
    (model.first.encoder if recipe == "dialogue-model" else model).conclude([])
    raw = found(model)
    assert [c.confidence for c in calibrated] != [c.confidence for c in raw]
    for concept, before in zip(calibrated, raw, strict=True):
        assert (
            concept.replace(confidence=before.confidence, next_values=before.next_values) == before
        )
        others = list((concept.next_values or {}).values())
        assert 0 < concept.confidence <= 1.02 - sum(others)
        assert others == sorted(others, reverse=True)[:3]


@pytest.mark.parametrize("recipe", RECIPES)
def test_cutting_a_dialogue_changes_no_earlier_answer(recipe):
    model, calls = model_of(recipe), [without_answers(call) for call in helpdesk("test")[:4]]
    for call, whole in zip(calls, predict(model, calls), strict=True):
        cuts = [call.replace(turns=call.turns[:n]) for n in range(len(call.turns))]
        for n, found in enumerate(predict(model, cuts)):
            assert found.turns == whole.turns[:n]


@pytest.mark.parametrize("recipe", RECIPES)
def test_odd_dialogues_are_ordinary(recipe):
    model = model_of(recipe)
    odd = [
        dialogue(user(""), user("zzz 你好"), system(""), system("Hm."), user("?")),
        dialogue(system("Hi")),
    ]
    for found in [*predict(model, odd), *predict(model, odd[1:])]:
        for answered in Dialogue.model_validate_json(found.to_line()).turns:
            assert all(
                task.is_answered(answered) == (answered.role == "user") for task in model.tasks
            )


def test_offsets_count_system_turns_and_skip_those_that_do_not_exist():
    call = dialogue(user("a"), user("b"), system("one"), system("two"), user("c"), system("three"))
    assert [near for _, near in with_context(call, [-2, -1, 1, 2])] == [
        {},
        {1: ["one"], 2: ["two"]},
        {-2: ["one"], -1: ["two"], 1: ["three"]},
    ]


def test_figure_2_has_one_cell_for_the_encoder_and_all_decoders():
    network = model_of("turn-embeddings").network
    cells = [
        name for name, layer in network.named_modules() if isinstance(layer, torch.nn.LSTMCell)
    ]
    assert cells == ["cell", "forward_cell", "backward_cell"]
    model = model_of("turn-embeddings")
    state = None
    for word in model.user_words.numbers(["my", "phone"]):
        state = model.network.cell(model.network.embedding(torch.tensor(word)), state)
    torch.testing.assert_close(
        model.embed(["My phone", "a longer turn"])[0], torch.cat(state[::-1])
    )


def test_the_second_stage_leaves_the_first_as_it_was():
    first, both = (trained(recipe)[1].weights for recipe in RECIPES[3:5])
    assert all(torch.equal(tensor, both[f"first_stage.{name}"]) for name, tensor in first.items())


def test_the_rate_halves_when_dev_loss_rises_and_the_best_weights_stay():
    class Scripted(TurnEmbeddings):
        def validation_step(self, batch):
            self.log("dev/loss", [3.0, 4.0, 2.0, 2.6, 2.5, 0.0][self.current_epoch], batch_size=1)
            rates[self.current_epoch] = self.optimizers().param_groups[0]["lr"]
            weights[self.current_epoch] = self.network.cell.bias_hh.clone()

    rates, weights = {}, {}
    model = Scripted(offsets=[], size=4, learning_rate=0.4, batch_size=400)
    learned = fit(model, max_epochs=6)
    assert list(rates.values()) == [0.4, 0.4, 0.2, 0.2, 0.1]
    assert [torch.equal(learned.weights["cell.bias_hh"], bias) for bias in weights.values()] == [
        0,
        0,
        1,
        0,
        0,
    ]


def retrieval_corpus():
    exchanges = [
        ("tea?", "yes", "poured"),
        *2 * [("cake?", "yes", "cut")],
        ("cake?", "no thanks", "fine"),
    ]
    calls = [
        dialogue(system(a), user(b), system(c), id=str(n), split="train")
        for n, (a, b, c) in enumerate(exchanges)
    ]
    held_out = [dialogue(user(split), system("x"), split=split) for split in ("dev", "test")]
    return save("corpus.jsonl", calls + held_out)


def answers(spec, learned, *texts):
    found = predict(spec.restore(learned), [dialogue(system("tea?"), user(text)) for text in texts])
    return [call.turns[1].response for call in found]


def test_retrieval_uses_context_and_gives_a_tie_to_the_commonest_answer():
    assert answers(*train("tfidf", retrieval_corpus()), "yes") == ["poured"]
    without = train("tfidf", retrieval_corpus(), context=False)
    assert answers(*without, "yes", "no", "") == ["cut", "fine", "cut"]


def test_word_vectors_come_from_the_users_file_and_are_stored():
    Path("v.txt").write_text("3 2\nYes 1 0\nno 0 1\nnope 0.1 1\n")
    spec, learned = train("word-vectors", retrieval_corpus(), context=False, vectors="v.txt")
    Path("v.txt").write_text("no vectors here\n")
    assert answers(spec, learned, "nope", "yes") == ["fine", "cut"]
    with pytest.raises(UserError, match="not a word2vec file"):
        train("word-vectors", retrieval_corpus(), vectors="v.txt")


def test_a_variant_has_only_its_own_tasks():
    plan = make_plan(load_recipe("turn-embeddings-table"))
    tasks = {variant.name: variant.tasks for variant in plan.variants}
    assert (tasks["SLU"], tasks["ST[+1]"]) == ((Task.CONCEPTS,), (Task.RESPONSE,))
    assert tasks["SLU+ST[-2,+2]"] == (Task.CONCEPTS, Task.RESPONSE)
    assert (len(tasks), len(plan.recipe.seeds)) == (8, 10)


def test_nbest_reads_past_the_best_hypothesis_as_far_as_the_scores_allow():
    turns = [t for call in helpdesk("train") for t in call.turns if len(t.concepts or []) == 1]
    said = next(t for t in turns if t.concepts[0].value)

    def understood(score):
        asr = [Hypothesis(text="", score=0), *[Hypothesis(text=said.text, score=score)] * 9]
        [found] = predict(model_of("nbest"), [dialogue(user("").replace(asr=asr))], asr=True)
        return [(concept.name, concept.value) for concept in found.turns[0].concepts]

    assert understood(-0.1) == [(said.concepts[0].name, said.concepts[0].value)]
    assert understood(-30) == []


def test_nbest_gives_concepts_in_the_order_spoken():
    said = [t for call in helpdesk("train") for t in call.turns if len(t.concepts or []) > 1]
    found = predict(model_of("nbest"), [dialogue(user(t.text)) for t in said])
    orders = [
        [
            call.turns[0].text.lower().find(concept.value or "?!")
            for concept in call.turns[0].concepts
        ]
        for call in found
    ]
    spoken = [[place for place in order if place >= 0] for order in orders]
    assert any(len(order) > 1 for order in spoken)
    assert spoken == list(map(sorted, spoken))


def test_recognised_copies_keep_their_concepts_where_the_corpus_has_spans():
    concept = Concept(name="price", value="moderate", start=0, end=10)
    said = user("moderately priced").replace(
        concepts=[concept], asr=[Hypothesis(text="moderately priced")]
    )
    calls = [dialogue(said), dialogue(user("so priced").replace(concepts=[]))] * 5
    (model := TurnEmbeddings(size=8, offsets=[], recognised=True)).prepare(calls)
    assert model.spanner.tags(recognised_copies(calls)[0].turns[0]) == ["B-price", "O"]


@pytest.mark.parametrize("recipe", ["nbest", "ranker"])
def test_limited_to_the_papers_input_it_reads_no_system_turn_and_no_second_hypothesis(recipe):
    def answers(model, calls):
        found = user_turns(list(predict(model, calls, asr=True)))
        return [(turn.concepts, turn.response) for turn in found]

    def spoiled(turn):
        if turn.role == "system":
            return turn.replace(text="Which office?", template=None)
        return turn.replace(asr=[turn.asr[0], Hypothesis(text="my printer in Lyon", score=0)])

    (spec, learned), calls = trained(recipe), helpdesk("test")
    others = [call.replace(turns=list(map(spoiled, call.turns))) for call in calls]
    limited = spec.with_settings({"hypotheses": 1, "system_turns": False}).restore(learned)
    assert answers(limited, calls) == answers(limited, others)
    assert answers(model_of(recipe), calls) != answers(model_of(recipe), others)


def test_likeness_is_the_share_of_common_ngrams():
    # "a b a" has six n-grams and "a b" three, all of them shared.
    assert likeness(["a b a", "a b", "c"])[0].tolist() == pytest.approx([1, 6 / 9, 0], abs=1e-3)


@pytest.mark.parametrize("recognised", [False, True])
def test_recogniser_output_is_trained_on_when_asked(recognised):
    call = helpdesk("train")[0]
    garbled = [
        t.replace(asr=[Hypothesis(text=f"zork {t.text}")]) if t.asr else t for t in call.turns
    ]
    model, calls = TurnEmbeddings(size=8, recognised=recognised), [call.replace(turns=garbled)]
    model.prepare(calls)
    assert ("zork" in model.user_words.words) == recognised
    examples, count = model.batches(calls, training=False).dataset, len(user_turns(calls))
    assert len(examples) == count * (1 + recognised)
    for written, heard in zip(examples, examples[count:], strict=False):
        assert heard.system_turns == written.system_turns
        assert heard.words[1:] == written.words
