import getpass
import re
import sys
from pathlib import Path

import pytest

from samples import SMALL, dialogue, helpdesk, save
from turnlab.tracking.listing import LAST_PROMOTED

pytestmark = pytest.mark.slow

HMM = ("run", "hmm", "--model.weight", 1, "--trainer.max_epochs", 2, "--register", "m")
HELPDESK = ("--data.corpus", "helpdesk")


def champion(turnlab):
    versions = turnlab("models", "m", "--json").json["versions"]
    return next((version for version in versions if version["aliases"] == ["champion"]), None)


def rejections(turnlab):
    versions = turnlab("models", "m", "--json").json["versions"]
    return {v["version"]: v["rejection"]["kind"] for v in versions if v["rejection"]}


def test_only_a_better_version_wins_unless_forced_and_a_move_can_be_undone(turnlab, store):
    scores = []
    for states in (1, 3, 1, 3):
        result = turnlab(*HMM, *HELPDESK, "--model.states", states, "--again", "--json").json
        scores.append(result["metrics"]["dev/segdaer"])
    assert "no earlier champion" in turnlab("promote", "m", "--rollback").refusal
    assert "now version 1" in turnlab("promote", "m", "--version", 1).out

    printed = turnlab("promote", "m", "--version", 2, "--reason", "More states.").out
    assert f"{scores[1]:.2f} against the champion's {scores[0]:.2f} on 20 dialogues" in printed
    assert f"{scores[1] - scores[0]:+.2f}, 95% interval" in printed
    record = champion(turnlab)["promotion"]
    assert (record["by"], record["why"][:22]) == (getpass.getuser(), "More states. Version 2")
    assert record["why"].endswith("It beat version 1.")
    assert champion(turnlab)["metrics"]["dev/segdaer"] == scores[1]

    worse, equal = turnlab("promote", "m", "--version", 3), turnlab("promote", "m")
    assert (worse.status, equal.status, champion(turnlab)["version"]) == (2, 2, 2)
    assert "version 3 is worse" in worse.err
    assert "version 4 is no better" in equal.err
    assert "includes zero" in equal.out
    assert rejections(turnlab) == {3: "refused", 4: "refused"}
    listed = " ".join(turnlab("models").out.split())
    assert re.search(r"Version 3 was refused at 20.* Against version 2, it is worse", listed)
    assert "Refused. Version 3 has segdaer" in store.client.get_model_version("m", "3").description

    assert turnlab("promote", "m", "--version", 3, "--force").status == 0
    assert "Forced" in turnlab("models").out
    assert rejections(turnlab) == {4: "refused"}
    turnlab("promote", "m", "--version", 1, "--force")
    for version in (3, 2, 1):
        assert turnlab("promote", "m", "--rollback", "--reason", "Too slow.").status == 0
        assert champion(turnlab)["version"] == version
    assert rejections(turnlab) == {2: "rolled back", 3: "rolled back", 4: "refused"}
    assert re.search(
        r"Version 2 was rolled back .* Too slow", " ".join(turnlab("models").out.split())
    )
    history = store.client.get_model_version("m", "3").description
    assert re.search(r"Refused\..*Forced.*Rolled back\. Too slow\. Version 2", history, re.DOTALL)
    assert "no earlier champion" in turnlab("promote", "m", "--rollback").refusal
    assert "Did you mean 'm'" in turnlab("promote", "mm").refusal

    turnlab("run", "crf", *HELPDESK, "--register", "m")
    assert "models:/m/5 is for another task" in turnlab("promote", "m").refusal
    assert rejections(turnlab)[5] == "refused"


def test_a_version_selected_on_recogniser_output_is_listed_with_those_scores(turnlab, store):
    words = ("run", "crf", *HELPDESK, "--select", "dev_asr/f1", "--register", "m", "--json")
    metrics = turnlab(*words).json["metrics"]
    dev, test = (f"{metrics[f'{part}_asr/f1']:.1f}" for part in ("dev", "test"))
    assert dev != f"{metrics['dev/f1']:.1f}"
    assert re.search(rf"dev_asr/f1\W+{dev}\W+{test}", turnlab("models").out)
    assert turnlab("models", "--json").json["versions"][0]["select"] == "dev_asr/f1"
    assert f"dev_asr **{dev}**" in store.client.get_model_version("m", "1").description


def test_an_alias_that_was_moved_by_hand_shows_no_old_reason(turnlab, store):
    for states in (1, 3):
        turnlab(*HMM, *HELPDESK, "--model.states", states)
        turnlab("promote", "m", "--force", "--reason", f"Reason {states}.")
    assert "Reason 3." in turnlab("models").out
    store.client.set_registered_model_alias("m", "champion", "1")
    listed = turnlab("models").out
    assert "Reason" not in listed
    assert "Version 1 was made the champion by hand" in listed
    assert "lower is better" in listed
    assert (champion(turnlab)["promotion"], champion(turnlab)["higher_is_better"]) == ({}, False)

    store.client.delete_registered_model_tag("m", LAST_PROMOTED)  # As in an older store.
    store.client.set_model_version_tag("m", "1", "promotion.at", "2020-01-01T00:00:00+00:00")
    assert champion(turnlab)["promotion"] == {}

    for version in (2, 1, 2, 1, 2):
        turnlab("promote", "m", "--version", version, "--force", "--reason", f"{'x' * 1900}")
    described = store.client.get_model_version("m", "2").description
    assert "model.states: 3" in described
    assert len(described) == 5000


def test_dialogues_that_either_model_learned_from_have_no_part(turnlab, store):
    train, dev, test = map(helpdesk, ("train", "dev", "test"))

    def corpus(name, *parts):
        marked = zip(("train", "dev", "test"), parts, strict=True)
        calls = [call.replace(split=split) for split, part in marked for call in part]
        return "--data.corpus", save(name, calls)

    turnlab(*HMM, *corpus("a.jsonl", train[:3] + dev, train[3:6], test[:3]))
    turnlab("promote", "m")
    turnlab(*HMM, *corpus("b.jsonl", train, dev, test[:3]))
    assert "no dialogue is left to compare on" in turnlab("promote", "m").refusal
    unmarked = [test[3], *(call.replace(split=None) for call in test[:3] + test[4:])]
    printed = turnlab("promote", "m", "--on", save("c.csv", [*unmarked, *dev[:2], train[9]])).out
    assert "on 16 dialogues" in printed
    assert "training or test dialogues: 7" in printed
    turnlab(*HMM, "--data.corpus", "b.jsonl", "--data.levels", 1)
    assert "other data.levels" in turnlab("promote", "m").refusal


def test_each_version_of_a_users_class_runs_its_own_code(turnlab, store, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for answer in ("turn.replace(segments=[turn.segments[0].replace(act='?')])", "turn"):
        Path("versioned.py").write_text(
            "from own_models import FirstWord\n"
            "class Model(FirstWord):\n"
            "    def _label(self, turn):\n"
            "        turn = super()._label(turn)\n"
            f"        return {answer}\n"
        )
        words = ("run", SMALL, "--model.class_path", "versioned.Model", "--model.rate", 50)
        score = turnlab(*words, "--register", "m", "--json").json["metrics"]["dev/segdaer"]
        promoted = turnlab("promote", "m")
    assert f"segdaer {score:.2f} against the champion's 100.00" in promoted.out


def test_a_gain_that_may_be_chance_or_that_few_dialogues_show_is_refused(turnlab, store):
    def fresh(name, calls):
        return "--on", save(name, [call.replace(split=None) for call in calls])

    for states in (1, 3):
        turnlab(*HMM, *HELPDESK, "--model.states", states)
    turnlab("promote", "m", "--version", 1)

    few = turnlab("promote", "m", *fresh("few.jsonl", helpdesk("dev")[:4]))
    assert "can't be judged on 4 dialogues" in few.err
    assert "a larger dev split" in few.err
    assert rejections(turnlab) == {}
    on_test = turnlab("promote", "m", *fresh("test.jsonl", helpdesk("test")))
    assert re.search("Test dialogues are barred, since .* --force", on_test.refusal)
    # Both models know "Bye.", so only the last of these dialogues tells them apart.
    ties = [dialogue(*["Bye.=close"] * n, id=str(n)) for n in range(1, 6)]
    lucky = turnlab("promote", "m", *fresh("lucky.jsonl", [*ties, helpdesk("dev")[0]]))
    assert re.search(r": -\d.*includes zero", lucky.out)
    assert "isn't clearly better" in lucky.err
    assert (few.status, lucky.status, champion(turnlab)["version"]) == (2, 2, 1)


def test_the_contest_is_held_on_the_champions_input(turnlab, store):
    raw = turnlab(*HMM, *HELPDESK, "--model.states", 3, "--json").json["metrics"]
    turnlab("promote", "m")
    one_state = (*HMM, *HELPDESK, "--model.states", 1)
    cutting = turnlab(*one_state, "--json").json["metrics"]
    turnlab(*one_state, "--data.given_segments", "true", "--select", "dev/accuracy")
    refused = turnlab("promote", "m")
    assert refused.status == 2
    expected = f"{cutting['dev/segdaer']:.2f} against the champion's {raw['dev/segdaer']:.2f}"
    assert expected in refused.out


def test_a_deleted_version_blocks_no_rollback_and_spares_nobody_the_contest(turnlab, store):
    for states in (3, 2, 4, 5):
        turnlab(*HMM, *HELPDESK, "--model.states", states)
        turnlab("promote", "m", "--force")
    store.client.delete_model_version("m", "3")
    assert "version 2 again" in turnlab("promote", "m", "--rollback").out

    store.client.delete_model_version("m", "2")
    turnlab(*HMM, *HELPDESK, "--model.states", 1)
    refused = turnlab("promote", "m")
    assert "The champion was deleted. Version 1" in refused.out
    assert (refused.status, champion(turnlab)) == (2, None)
    assert "version 1 again" in turnlab("promote", "m", "--rollback").out

    store.client.delete_model_version("m", "1")
    assert "The champion was deleted, and no earlier" in turnlab("promote", "m").out


def test_roles_too_long_for_a_parameter_reach_the_contest(turnlab, store):
    calls = [
        call.replace(turns=[turn.replace(role=None) for turn in call.turns]) for call in helpdesk()
    ]
    system = next(turn.speaker for turn in helpdesk()[0].turns if turn.role == "system")
    roles = ",".join(f"An agent with a long name {n}=system" for n in range(220))
    corpus_words = (
        "--data.corpus",
        save("own.jsonl", calls),
        "--roles",
        f"{roles},{system}=system,*=user",
    )
    turnlab(*HMM, *corpus_words, "--model.states", 1)
    turnlab("promote", "m")
    score = turnlab(*HMM, *corpus_words, "--model.states", 3, "--json").json["metrics"][
        "dev/segdaer"
    ]
    assert f"has segdaer {score:.2f} against" in turnlab("promote", "m", "--on", "own.jsonl").out
