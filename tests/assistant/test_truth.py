"""The manager, the replies and the simulator's judge, with understanding taken as given."""

import re
from pathlib import Path
from random import Random

import pytest

from samples import dialogue, turn
from turnlab.assistant.caller import Caller, Goal
from turnlab.assistant.database import Database
from turnlab.assistant.domain import Domain
from turnlab.assistant.generation import generated_calls
from turnlab.assistant.logs import fitted, learned_templates
from turnlab.assistant.manager import DialogueManager, Understanding
from turnlab.assistant.replies import Replies
from turnlab.assistant.voices import phrases
from turnlab.dialogue import Concept
from turnlab.inference.simulation import Judge

CLASSES = str(Path(__file__).parents[2] / "docs/classes.csv")
ACTS = "bye reqalts reqall repeat affirm negate deny thankyou other hello restart".split()  # noqa: SIM905
ROWS = [
    {"name": "Lotus", "food": "thai", "area": "north", "phone": "111"},
    {"name": "Seoul", "food": "korean", "area": "centre"},
    {"name": "Orchid", "food": "thai", "area": "centre", "phone": "333"},
]
DOMAIN = Domain(Database("places", ["name", "food", "area", "phone"], "name", ROWS))


def talk(*turns, search=None, replies=None):
    manager, replies = DialogueManager(DOMAIN, search), replies or Replies(DOMAIN)
    return [replies.say(manager.respond(Understanding(*heard))).text for heard in turns]


@pytest.mark.parametrize("seed", range(40))
def test_no_policy_and_no_understanding_makes_it_say_anything_false(seed):
    """Each cell is a unique word, so the text alone shows what a reply claims."""
    random, columns = Random(seed), ["a", "b", "c"]
    rows = [
        {"name": f"name{n}x"}
        | {c: f"{c}val{random.randrange(4)}x" for c in columns if random.random() < 0.85}
        for n in range(random.randint(2, 12))
    ]
    domain = Domain(Database("things", ["name", *columns], "name", rows))
    manager = DialogueManager(domain, policy=lambda _, moves: random.choice(moves))
    state, offered, kinds = {}, set(), set()
    for _ in range(150):
        slot = random.choice([*columns, "name"])
        value = (
            f"name{random.randrange(13)}x" if slot == "name" else f"{slot}val{random.randrange(5)}x"
        )
        if random.random() < 0.4:
            state = random.choice([state | {slot: value}, state | {slot: "dontcare"}, {}])
        acts = random.sample(
            [*ACTS, *(f"request-{c}" for c in columns)], random.choice((0, 1, 1, 2))
        )
        doubt = {slot: {value: 0.4}} if random.random() < 0.1 else {}
        move = manager.respond(
            Understanding(state, acts, doubt, [(slot, value)] * random.randrange(2))
        )
        kinds.add(move.kind)
        text = Replies(domain).say(move).text
        claims = re.sub(
            r"(Would another|Which|Do you want one|I have (?!nothing|no other))[^.?]*[.?]", "", text
        )
        said = set(re.findall(r"\w+\dx", claims))
        having = [row for row in rows if said <= set(row.values())]
        if "I have nothing" in claims:
            assert not having, text
        elif "no other" in claims:
            assert {row["name"] for row in having} <= offered, text
        elif said:
            [row] = having
            offered.add(row["name"])
            lacking = re.search(r"don't have the (.*) of", claims)
            assert not (lacking and row.keys() & set(re.findall(r"\w+", lacking[1]))), text
    assert {"offer", "no_match"} <= kinds


def test_a_call_that_leaves_the_main_path():
    korean, north = {"food": "korean"}, {"food": "korean", "area": "north"}
    thai = {"food": "thai", "area": "dontcare"}
    assert talk(
        ({}, [], {}, [], True),
        ({}, [], {"food": {"korean": 0.4}}),
        (korean, ["affirm"]),
        (korean, ["request-phone", "request-area"]),
        (korean, ["reqalts"]),
        (north,),
        (thai,),
        (thai, ["reqalts"]),
        (thai, ["other"]),
        (thai, ["thankyou"]),
        (thai, ["negate"]),
    ) == [
        "Sorry, I didn't catch that. What are you looking for? I can search by food or area.",
        "Do you want one where the food is korean?",
        "I suggest Seoul. The food is korean and the area is centre.",
        "For Seoul, the area is centre. Sorry, I don't have the phone number of Seoul.",
        "Sorry, I have no other one where the food is korean.",
        "Sorry, I have nothing where the food is korean and the area is north. "
        "Would another food do, such as thai?",
        "I suggest Lotus. The food is thai and the area is north.",
        "I suggest Orchid. The food is thai and the area is centre.",
        "Sorry, I can't help with that. You can ask me for its phone number, food or area, or for "
        "another one. Anything else?",
        "You're welcome. Can I help with anything else?",
        "Thank you, and goodbye.",
    ]


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: None, lambda: [{"food": "thai"}]])
def test_a_failing_back_end_loses_nothing(fault):
    answers = [fault, *[lambda: [{"Name": "Siam <food>", "food": "thai", "phone": 5}]] * 9]
    asked = ({"food": "thai"}, ["request-phone"]), ({"food": "thai"}, ["repeat"])
    assert talk(*asked, search=lambda wanted: answers.pop(0)()) == [
        "Sorry, I can't look that up right now. Please ask me again.",
        "For Siam <food>, the food is thai and the phone number is 5.",
    ]


def system(text, **concepts):
    named = [Concept(name=name.replace("_", "-"), value=value) for name, value in concepts.items()]
    return turn(text, "bot", role="system", concepts=named)


def test_only_wordings_that_can_be_proved_true_are_taken_from_a_corpus():
    offer = {"offer_name": "Lotus", "inform_food": "thai"}
    turns = [
        system("lotus serves Thai food", **offer),
        system("Lotus is a spicy place", **offer),
        system("Lotus serves thai food in the north", **offer),
        system("Lotus serves thai food, call 111", **offer),
        system("Lotus does not serve thai food", **offer),
        system("No kosher place is in the north .", canthelp_food="kosher", canthelp_area="north"),
        system("What food ?", request_food=None),
    ]
    calls = [dialogue(*turns, id=str(n)) for n in range(3)]
    calls.append(dialogue(system("Ana, try Lotus for thai food", **offer)))
    learned = learned_templates(calls, DOMAIN)
    assert learned == {
        "offer": ["<name> serves <food> food."],
        "no_match": ["No <food> place is in the <area>."],
        "ask food": ["What food?"],
    }
    [said] = talk(({"food": "korean", "area": "north"},), replies=Replies(DOMAIN, learned))
    assert said.startswith("No korean place is in the north.")


def test_a_corpus_is_fitted_to_the_tables_columns():
    said = [Concept(name="Food", value="thai"), Concept(name="request-telephone")]
    names = ["offer-Name", "offer-food", "select-Area", "canthelp.exception-name"]
    reply = turn("", role="system", concepts=[Concept(name=name, value="x") for name in names])
    user, reply = fitted(dialogue(turn("", role="user", concepts=said), reply), DOMAIN).turns
    assert ([c.name for c in user.concepts], user.state) == (
        ["inform-food", "request-phone"],
        {"food": "thai"},
    )
    assert [c.name for c in reply.concepts] == [
        "offer-name",
        "inform-food",
        "select-area",
        names[3],
    ]


@pytest.mark.parametrize(
    ("reply", "is_false"),
    [
        (system("Lotus serves thai food.", offer_name="Lotus", inform_food="thai"), False),
        (system("Lotus serves korean food.", offer_name="Lotus", inform_food="korean"), True),
        (system("Lotus is in the centre.", offer_name="Lotus"), True),
        (system("Try Siam.", offer_name="Siam"), True),
        (system("Call <name> on <phone>.", reqmore=None), True),
        (system("Lotus has no phone.", offer_name="Lotus", missing_phone=None), True),
        (system("Seoul has no phone.", offer_name="Seoul", missing_phone=None), False),
        (system("There is no thai place.", canthelp_food="thai"), True),
        (system("No korean in the north.", canthelp_food="korean", canthelp_area="north"), False),
    ],
)
def test_the_judge_notices_false_statements(reply, is_false):
    judge = Judge(DOMAIN, [])
    assert judge.is_false(reply.text, judge.concepts_of(reply), set()) == is_false


def test_the_judge_reads_a_reply_without_concepts_by_the_corpuss_nearest():
    corpus = [dialogue(system("Sorry, there is no greek restaurant", canthelp_food="greek"))]
    judge, reply = Judge(DOMAIN, corpus), turn("sorry , there is no thai restaurant", role="system")
    assert judge.concepts_of(reply) == [Concept(name="canthelp-food", value="thai")]


@pytest.mark.parametrize(
    ("name", "phone", "succeeds"),
    [("Lotus", "111", True), ("Lotus", "333", False), ("Orchid", "333", False)],
)
def test_a_caller_succeeds_only_with_a_fitting_row_and_its_true_details(name, phone, succeeds):
    caller = Caller(Goal({"area": "north"}, ["phone"]), DOMAIN, Random(0))
    caller.answer(system("", offer_name=name, inform_area="north", inform_phone=phone).concepts)
    assert Judge(DOMAIN, []).has_succeeded(caller) == succeeds


def test_no_phrase_of_the_simulator_is_trained_on():
    def spelled_out(entry):
        if isinstance(entry, dict):
            return {phrase for inner in entry.values() for phrase in spelled_out(inner)}
        phrases, done = list(entry), set()
        while phrases:
            if either := re.search(r"\(([^()]*)\)", phrase := phrases.pop()):
                phrases += [phrase.replace(either[0], word, 1) for word in either[1].split("/")]
            else:
                done.add(re.sub(r"[,?]", "", phrase))
        return done

    train, dev, test = (spelled_out(phrases(split)) for split in ("train", "dev", "test"))
    assert len(train) > 1000
    assert (train & (dev | test), dev & test) == (set(), set())


def test_generated_calls_are_the_same_each_time_and_end_with_their_goals():
    calls = generated_calls(Domain.read(CLASSES), "dev", 60)
    assert calls == generated_calls(Domain.read(CLASSES), "dev", 60)
    reached = [call.goal["constraints"].items() <= call.turns[-2].state.items() for call in calls]
    assert sum(reached) > 30


def test_a_caller_chooses_among_the_rows_that_were_named():
    thai = {"food": "thai"}
    listed = talk((thai, ["reqall"]), (thai, [], {}, [], False, 1))
    assert listed[0] == "I have Lotus, Orchid. Which one would you like?"
    assert listed[1].startswith("I suggest Orchid.")
    earlier = talk((thai,), (thai, ["reqalts"]), (thai, ["request-phone"], {}, [], False, 0))
    assert earlier[2] == "For Lotus, the phone number is 111."


def test_a_value_that_is_only_mentioned_is_a_question_on_the_offer():
    thai = {"food": "thai"}
    assert talk((thai,), (thai, [], {}, [("area", "centre")]))[1] == "For Lotus, the area is north."
