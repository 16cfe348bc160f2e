"""States, acts and entities in the logs that builders have."""

import json
from pathlib import Path

import pytest

import turnlab as api
from samples import dialogue, save, turn
from turnlab.data.details import without_details


def read(name, content):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return api.read(name)


def pairs(turn):
    return [(concept.name, concept.value) for concept in turn.concepts]


def test_schema_guided_states_and_acts(caplog):
    def user(text, service, values, *actions):
        acts = [{"act": act, "slot": slot, "values": said} for act, slot, said in actions]
        frame = {"service": service, "actions": acts, "slots": [], "state": {"slot_values": values}}
        return {"speaker": "USER", "utterance": text, "frames": [frame]}

    asks = {"actions": [{"act": "REQUEST", "slot": "city", "values": []}], "service_results": [{}]}
    turns = [
        user("For two", "Food_1", {"seats": ["2"]}, ("INFORM", "seats", ["2"])),
        {"speaker": "SYSTEM", "utterance": "Where?", "frames": [asks]},
        user("SF", "Food_1", {"seats": ["2"], "city": ["SF"]}, ("REQUEST", "phone", [])),
        user(
            "Yes", "Food_1", {"seats": ["2"], "city": ["San Francisco", "SF"]}, ("GOODBYE", "", [])
        ),
        user("A hotel in LA", "Hotels_1", {"city": ["LA"], "stars": ["3"]}),
    ]
    [call] = read("a.json", [{"dialogue_id": "1", "turns": turns}])
    food = {"seats": "2", "city": "SF"}
    both = food | {"Hotels_1-city": "LA", "stars": "3"}
    assert [t.state for t in call.turns] == [{"seats": "2"}, None, food, food, both]
    assert [pairs(t) for t in call.turns[:4]] == [
        [("seats", "2")],
        [("request-city", None)],
        [("request-phone", None)],
        [("bye", None)],
    ]


def test_convlabs_unified_format(turnlab):
    inform = {"intent": "inform", "domain": "restaurant", "slot": "food", "value": "Thai"}
    acts = {"categorical": [], "non-categorical": [inform | {"start": 0, "end": 4}]}
    acts["binary"] = [{"intent": "request", "domain": "restaurant", "slot": "phone"}]
    state = {"restaurant": {"food": "thai|siamese", "area": ""}, "hotel": {"area": ""}}
    turns = [
        {"speaker": "user", "utterance": "Thai, phone?", "dialogue_acts": acts, "state": state},
        {
            "speaker": "system",
            "utterance": "Thai it is",
            "dialogue_acts": acts,
            "db_results": {"r": [{}]},
        },
    ]
    Path("data").mkdir()
    Path("data/ontology.json").write_text('{"domains": {}, "intents": {}, "state": {}}')
    [call] = read(
        "data/dialogues.json", [{"dialogue_id": "a", "data_split": "validation", "turns": turns}]
    )
    assert (call.split, call.turns[0].state) == ("dev", {"food": "thai"})
    assert pairs(call.turns[0]) == [("food", "thai"), ("request-phone", None)]
    assert call.turns[1].template == "<food> it is"
    said = turnlab("corpus", "stats", "data").err
    assert "the back end's calls and results" in said
    assert "ontologies of ConvLab" in said


ARGUMENTS, ROW = {"food": "thai", "area": "north"}, {"name": "Lotus", "phone": "555 0101"}
OPENAI = [
    {
        "role": "assistant",
        "tool_calls": [{"function": {"name": "f", "arguments": json.dumps(ARGUMENTS)}}],
    },
    {"role": "tool", "content": json.dumps({"rows": [ROW]})},
]
ANTHROPIC = [
    {"role": "assistant", "content": [{"type": "tool_use", "name": "f", "input": ARGUMENTS}]},
    {"role": "user", "content": [{"type": "tool_result", "content": json.dumps([ROW])}]},
]


@pytest.mark.parametrize("tool_use", [OPENAI, ANTHROPIC])
def test_tool_calls_give_states_and_their_results_templates(tool_use):
    before = [("user", "Thai food please"), ("assistant", "Where?"), ("user", "In the north")]
    after = [("assistant", "Call Lotus on 555 0101."), ("user", "Thanks")]
    said = [[{"role": role, "content": text} for role, text in part] for part in (before, after)]
    [call] = read("a.json", {"messages": [*said[0], *tool_use, *said[1]]})
    assert [t.state for t in call.turns] == [{"food": "thai"}, None, ARGUMENTS, None, ARGUMENTS]
    assert call.turns[3].template == "Call <name> on <phone>."
    assert pairs(call.turns[3]) == [("inform-name", "Lotus"), ("inform-phone", "555 0101")]


def test_what_a_chat_loses_is_named(turnlab):
    picture = {"role": "user", "content": [{"type": "image_url"}, {"type": "text", "text": "This"}]}
    read("a.json", {"messages": [picture, {"role": "tool", "content": "timed out"}]})
    said = turnlab("corpus", "stats", "a.json").err
    assert "images and other parts without text" in said
    assert "tool calls and results that aren't JSON" in said


@pytest.mark.parametrize(
    "cell",
    [
        "food=Thai; time=6:30",
        "food: Thai, time: 6:30",
        '{"food": "Thai", "time": "6:30", "area": null}',
        "{'food': ['Thai'], 'time': '6:30'}",
        '[{"entity": "food", "value": "Thai"}, {"entity": "time", "value": "6:30"}]',
    ],
)
def test_a_column_of_entities(cell):
    quoted = cell.replace('"', '""')
    first, second = read(
        "a.csv", f'text,intent,Entities\nSome thai food,find,"{quoted}"\nBye,bye,\n'
    )
    assert pairs(first.turns[0]) == [("food", "thai"), ("time", "6:30")]
    assert (first.turns[0].concepts[0].start, second.turns[0].concepts) == (5, [])


def test_entities_that_cannot_be_read_are_named(turnlab):
    [call] = read("a.csv", "text,intent,entities\nSome thai food,find,thai\n")
    assert call.turns[0].concepts is None
    assert "cells of 'entities' that aren't like" in turnlab("corpus", "stats", "a.csv").err


def test_rasas_roles_and_synonyms():
    nlu = """nlu:
- intent: fly
  examples: |
    - from [NYC]{"entity": "city", "role": "origin"} to [Rome](city)
- synonym: New York
  examples: |
    - nyc
"""
    expected = [("city.origin", "New York"), ("city", "rome")]
    assert pairs(read("nlu.yml", nlu)[0].turns[0]) == expected
    entities = [
        {"start": 0, "end": 3, "entity": "city", "role": "origin"},
        {"start": 4, "end": 8, "entity": "city"},
    ]
    data = {"common_examples": [{"text": "NYC Rome", "intent": "fly", "entities": entities}]}
    data["entity_synonyms"] = [{"value": "New York", "synonyms": ["nyc"]}]
    assert pairs(read("nlu.json", {"rasa_nlu_data": data})[0].turns[0]) == expected


NAMES = [
    f"{a}{b}" for a in ("Mar", "Jon", "Pri", "Aik", "Zol") for b in ("ana", "ek", "iya", "os", "un")
]


def support_calls(case=str):
    return [
        dialogue(
            turn(case(f"I am {name}, where is my order?"), "user", role="user"),
            turn(
                case(
                    f"Thanks, {name}. Acme will ring +44 7700 900{n:03} or mail "
                    f"{name}@example.org. Or call 0800 123."
                ),
                "bot",
                role="system",
            ),
            id=str(n),
        )
        for n, name in enumerate(NAMES)
    ]


@pytest.mark.parametrize("case", [str, str.lower])
def test_a_callers_details_become_placeholders_and_the_firms_stay(case):
    wordings = {call.turns[1].wording for call in without_details(support_calls(case))}
    assert wordings == {
        case("Thanks, <name>. Acme will ring <number> or mail <email>. Or call 0800 123.")
    }


def test_a_word_that_opens_a_reply_is_kept_unless_it_may_be_a_name():
    replies = ["Alright, so I'll book it.", "Congrats, it is booked.", "Bill, it is booked."]
    calls = [dialogue(turn("Book.", role="user"), turn(r, "B", role="system")) for r in replies]
    wordings = [call.turns[1].wording for call in without_details(calls)]
    assert wordings == [*replies[:2], "<name>, it is booked."]


@pytest.mark.parametrize("recipe", ["tfidf", "ranker"])
def test_no_reply_recites_them_without_consent(turnlab, store, recipe):
    run = ("run", recipe, "--data.corpus", save("logs.jsonl", support_calls()), "--register", "m")
    run += ("--data.folds", 2, "--trainer.max_epochs", 1)
    assert "<number>" in turnlab(*run).err
    turnlab(*run, "--data.keep_details", "true")
    private, consented = (
        api.load(f"models:/m/{n}")("I am Marana, where is my order?").response for n in (1, 2)
    )
    assert "7700" not in private
    assert "7700" in consented


def test_a_log_without_roles_is_told_how_to_give_them(turnlab, store):
    read(
        "log.csv",
        "conversation,sender,message\n"
        + "".join(f"{n},user,Hi {n}\n{n},bot,Hello\n" for n in range(9)),
    )
    refusal = turnlab("run", "tfidf", "--data.corpus", "log.csv").refusal
    assert '--roles "bot=system,*=user"' in refusal
    assert "offsets" not in refusal
    assert (
        turnlab("run", "tfidf", "--data.corpus", "log.csv", "--roles", "bot=system,*=user").status
        == 0
    )
