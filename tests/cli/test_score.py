import subprocess
import sys

import pytest

from samples import dialogue, helpdesk, save, turn
from turnlab.dialogue import Segment

REFERENCE = [
    dialogue("a=x | b=y", "c=x", id="1", split="dev"),
    dialogue("d=x", id="2", split="test"),
]


def score(turnlab, hypotheses, *options):
    return turnlab(
        "score", save("r.csv", REFERENCE), save("h.jsonl", hypotheses), "--json", *options
    )


def test_order_and_format_do_not_matter(turnlab):
    hypotheses = [dialogue("d=x", id="2"), dialogue("a b=y", "c=x", id="1")]
    assert score(turnlab, hypotheses).json["segdaer"] == 25
    assert score(turnlab, hypotheses, "--split", "test").json["segdaer"] == 0
    shown = " ".join(turnlab("score", "r.csv", "h.jsonl").out.split())
    assert "50% of 4 segments were both cut and labelled right. Correcting takes 25 edits" in shown
    assert "segdaer 25.0 Segments to correct per 100" in shown


def test_a_tables_letter_case_and_spacing_do_not_matter(turnlab):
    spans = [Segment(start=0, end=3, act="Greet"), Segment(start=3, end=6, act="Close")]
    reference = save("r.jsonl", [dialogue(turn("你好。再见。", segments=spans))])
    hypothesis = save("h.csv", [dialogue("你好。=greet | 再见。=other")])
    scores = turnlab("score", reference, hypothesis, "--json").json
    assert (scores["dser"], scores["der"]) == (0, 50)


def test_common_dialogues_levels_and_given_segments(turnlab):
    deeper = [dialogue("d=x:time", id="2"), dialogue("e=x", id="3")]
    assert score(turnlab, deeper, "--common", "--given-segments").json["accuracy"] == 0
    assert score(turnlab, deeper, "--common", "--levels", 1).json["der"] == 0
    merged = [dialogue("a b=y", "c=x", id="1")]
    assert "segments differ" in score(turnlab, merged, "--common", "--given-segments").refusal


def test_the_scores_that_apply(turnlab):
    same = save("h.jsonl", helpdesk())
    scores = turnlab("score", "helpdesk", same, "--json").json
    assert (scores["segdaer"], scores["cer"], "bleu" in scores) == (0, 0, False)


def test_an_id_may_recur_in_another_split(turnlab):
    both = [dialogue("a=x", split="dev"), dialogue("b=y", split="test")]
    assert (
        turnlab("score", save("r.jsonl", both), save("h.csv", both[::-1]), "--json").json["der"]
        == 0
    )


def test_a_references_drafts_count_only_on_request(turnlab):
    drafts = save("d.jsonl", [dialogue(turn("a=x", draft=True))])
    assert "--drafts" in turnlab("score", drafts, drafts).refusal
    assert turnlab("score", drafts, drafts, "--drafts", "--json").json["der"] == 0


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ([], "the hypothesis lacks dialogue '2'"),
        ([REFERENCE[1], dialogue("e=x", id="3")], "the reference lacks dialogue '3'"),
        ([dialogue("d=x", "e=x", id="2")], "has 1 turns in the reference and 2"),
        ([dialogue("D=x", id="2")], "the text of turn 1 of dialogue '2' differs"),
        ([dialogue("d", id="2")], "turn 1 of dialogue '2' has no segments"),
    ],
)
def test_files_that_do_not_match(turnlab, second, message):
    refusal = score(turnlab, [REFERENCE[0], *second]).refusal
    assert "r.csv and h.jsonl don't match" in refusal
    assert message in refusal


@pytest.mark.parametrize(
    "words", ["--help", "run --help", "run hmn", "score r.csv r.csv", "corpus stats r.csv"]
)
def test_commands_that_do_not_train_import_no_training_library(words):
    save("r.csv", REFERENCE)
    command = [sys.executable, "-X", "importtime", "-m", "turnlab", *words.split()]
    report = subprocess.run(command, capture_output=True, text=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "turnlab.cli.main" in imported
    assert not imported & {"torch", "lightning", "mlflow", "numba"}
