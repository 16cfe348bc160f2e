"""Installs turnlab as a user does, into a new environment. Each case takes minutes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*words, status=0):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    ended = subprocess.run(words, capture_output=True, text=True, env=environment)
    assert ended.returncode == status, ended.stderr
    return ended


def wheel():
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", ROOT)
    return next(Path("dist").glob("*.whl"))


@pytest.mark.parametrize("source", [wheel, lambda: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_the_quickstart_a_study_and_a_report(source):
    run(sys.executable, "-m", "venv", "env")
    run(
        "env/bin/pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", source()
    )
    turnlab = "env/bin/turnlab"
    scores = json.loads(run(turnlab, "run", "quickstart", "--register", "acts", "--json").stdout)
    assert scores["metrics"]["test/segdaer"] < 10
    study = run(turnlab, "tune", "hmm", "--data.corpus", "helpdesk", "--trials", "2", "--json")
    assert json.loads(study.stdout)["trials"] == 2
    run(turnlab, "report")
    assert "Study history" in Path("report.html").read_text("utf-8")
    Path("call.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nAna: Thanks. Bye.\n")
    for output in ("drafts.xlsx", "drafts.eaf"):
        run(turnlab, "predict", "models:/acts/1", "call.srt", "-o", output)
    drafts = json.loads(run(turnlab, "predict", "acts-en", "call.srt").stdout)
    assert [s["act"] for s in drafts["turns"][0]["segments"]] == ["thanking", "goodbye"]
    labels = ("--data.corpus", "helpdesk", "--data.train_dialogues", "10")
    scores = json.loads(run(turnlab, "run", "auto", *labels, "--json").stdout)
    assert scores["metrics"]["test/segdaer"] < 15
