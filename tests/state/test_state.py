"""The task `state`, its scores, and the models that track it."""

import json
from pathlib import Path
from random import Random

import pytest

import turnlab as api
from samples import dialogue, save, turn
from turnlab.dialogue import Concept
from turnlab.inference.session import Session
from turnlab.model import Annotator
from turnlab.tasks import Task
from turnlab_modules.state.lexicon import Lexicon

pytestmark = pytest.mark.filterwarnings("ignore:::mlflow")


def user(text, state=None, **fields):
    return turn(text, "Ana", role="user", **fields).with_fields({"state": state})


def test_the_scores_of_a_worked_example():
    reference = dialogue(
        user("a", {}),
        user("b", {"food": "Thai"}),
        user("c", {"food": "thai", "area": "dontcare"}),
        user("d", {"food": "greek", "area": "north", "day": "Mon"}),
    )
    states = [
        {},
        {"food": "thai "},
        {"food": "thai"},
        {"food": "thai", "area": "north", "size": "2"},
    ]
    answer = dialogue(*(t.replace(state=s) for t, s in zip(reference.turns, states, strict=True)))
    # Of three slots in four turns, the third turn has one wrong, and the fourth three.
    assert api.score([reference], [answer]) == pytest.approx(
        {"joint_accuracy": 50, "slot_accuracy": 100 * (1 - 4 / 12)}
    )


def test_a_field_or_column_called_state_that_is_no_state_stays_the_users(turnlab):
    call = dialogue(turn("Hi=greet", role="user", state="Ohio"))
    assert api.read(save("a.jsonl", [call]))[0].turns[0].state == "Ohio"
    assert "joint_accuracy" not in api.score([call], [call])
    assert "a state maps each slot" in turnlab("run", "tracker", "--data.corpus", "a.jsonl").refusal


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("North-American food", {("north american", "exact"), ("north", "inside")}),
        ("some sea food", {("seafood", "exact")}),
        ("CAFE zoe", {("Café Zoë", "exact")}),
        ("seefood", {("seafood", "similar")}),
        ("ask lopez", {("Maria Lopez", "part")}),
        ("ask maria", {("Maria Lopez", "part"), ("Maria Lopez", "similar")}),
        ("stufio 1", {("studio 1", "similar"), ("studio 1", "part"), ("studio 2", "part")}),
        ("我想吃四川菜", {("四川", "exact")}),
    ],
)
def test_the_ways_to_name_a_value(text, found):
    values = ["north", "north american", "seafood", "Café Zoë", "Maria Lopez", "四川"]
    lexicon = Lexicon({"a": values, "b": ["studio 1", "studio 2"]}, ["food", "some", "ask"], None)
    assert {(m.candidate[1], m.way) for m in lexicon.parse(text).mentions} == found


def trips(cities, count, split):
    """Chinese calls, in which a caller names a city, may correct it, and is asked for a day."""
    random = Random(split)
    for number in range(count):
        first, second = random.sample(cities, 2)
        day = random.choice(["周一", "周三", "周五", "dontcare"])
        turns = [user(f"我想去{first}", {"城市": first})]
        if random.random() < 0.5:
            turns += [
                turn(f"去{first}吗", role="system"),
                user(f"不去{first}，改成{second}", {"城市": second}),
            ]
        city = turns[-1].state
        turns += [
            turn("哪天出发", role="system"),
            user(day.replace("dontcare", "都可以"), city | {"日期": day}),
        ]
        yield dialogue(*turns, id=f"{split}{number}", split=split).replace(note=number)


def test_the_tracker_learns_another_script_and_takes_values_from_a_new_table(turnlab, store):
    cities = "北京 上海 广州 深圳 成都 杭州 武汉 西安 南京 天津".split()  # noqa: SIM905
    calls = [
        *trips(cities[:7], 150, "train"),
        *trips(cities[:7], 20, "dev"),
        *trips(cities[:7], 20, "test"),
    ]
    distinct = [
        d.replace(turns=[*d.turns, turn(f"订单{n}", role="system")]) for n, d in enumerate(calls)
    ]
    run = ("run", "tracker", "--data.corpus", save("trips.jsonl", distinct), "--register", "t")
    result = turnlab(*run, "--trainer.max_epochs", 3, "--model.size", 32, "--json").json
    assert result["metrics"]["test/joint_accuracy"] > 95

    Path("new.csv").write_text("name,城市,日期\nG1,西安,周一\nG2,南京,周日\n", "utf-8")
    session = api.load("models:/t/1", database="new.csv").session()
    assert session.say("我想去西安").state == {"城市": "西安"}
    said = session.say(
        asr=[{"text": "不去西安，改成南京", "score": -0.1}, {"text": "不去", "score": -4}]
    )
    assert said.state == {"城市": "南京"}
    assert 0.5 < said.state_probabilities["城市"]["南京"] <= 1

    drafts = turnlab("predict", "models:/t/1", "trips.jsonl", "--ignore-labels").out.splitlines()
    first = json.loads(drafts[0])["turns"][0]
    assert (first["state"], first["state_is_draft"]) == (calls[0].turns[0].state, "yes")
    assert (
        "can't store state"
        in turnlab("predict", "models:/t/1", "trips.jsonl", "-o", "a.csv").refusal
    )


def test_the_baseline_adds_up_concepts_and_finds_the_slot_that_was_asked(turnlab, store):
    def call(n):
        asked, other = [("food", "area"), ("area", "food")][n % 2]
        return dialogue(
            user(
                f"v{n}", {other: f"v{n}"}, concepts=[Concept(name=f"inform-{other}", value=f"v{n}")]
            ),
            turn(f"Which {asked}?", role="system"),
            user(
                "any",
                {other: f"v{n}", asked: "dontcare"},
                concepts=[Concept(name="this", value="dontcare")],
            ),
            user("phone", {other: f"v{n}", asked: "dontcare"}, concepts=[Concept(name="request")]),
            id=str(n),
        )

    result = turnlab(
        "run", "accumulator", "--data.corpus", save("a.jsonl", map(call, range(20))), "--json"
    )
    assert result.json["metrics"]["test/joint_accuracy"] == 100


class Counts(Annotator):
    tasks = (Task.RESPONSE,)

    def annotate(self, dialogues):
        return [
            d.replace(turns=[t.replace(response=str(len(d.turns))) for t in d.turns])
            for d in dialogues
        ]


def test_a_late_turn_shows_a_model_no_more_than_an_early_one():
    session = Session(Counts())
    lengths = [int(session.say("hello").response) for _ in range(100)]
    assert lengths[:3] == [1, 3, 5]
    assert lengths[99] == lengths[15] == 25
