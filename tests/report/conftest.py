import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from samples import HOSTILE_ACT, HOSTILE_NAME, PLANTED, helpdesk, save
from turnlab.cli.main import main
from turnlab.dialogue import Dialogue
from turnlab.tracking.store import Store

ACTS = f"""
model: {{class_path: own_models.FirstWord}}
trainer: {{max_epochs: 3}}
seeds: [0, 1, 2]
select: dev/segdaer
variants:
  '{HOSTILE_NAME}': {{model.rate: 0.01}}
  quick: {{model.rate: 50}}
  broken: {{model.rate: -1}}
"""


def planted(call):
    """The last turn, which has one segment, gets a phrase and an act that must stay text."""
    last = call.turns[-1].model_dump(exclude_defaults=True)
    last |= {"text": (text := f"😀 {PLANTED}"), "template": None}
    last["segments"] = [{"start": 0, "end": len(text), "act": HOSTILE_ACT}]
    return Dialogue(id=call.id, split=call.split, turns=[*call.turns[:-1], last])


@pytest.fixture(scope="session")
def compared(tmp_path_factory, empty_database):
    """A store with a table that has a failed row, a table of both stages' tasks, and a study."""
    with chdir(tmp_path_factory.mktemp("compared")), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.delenv("TURNLAB_STUDIES", raising=False)
        Path("mlruns").mkdir()
        shutil.copy(empty_database, "mlruns/mlflow.db")
        Path("acts.yaml").write_text(ACTS)
        corpus = ["--data.corpus", save("own.jsonl", map(planted, helpdesk()))]
        table = "run turn-embeddings-table --model.size 8 --only SLU+ST[+1] --seeds 0,1"
        for status, words in (
            (1, "run acts.yaml"),
            (0, f"{table} --trainer.max_epochs 2"),
            (0, "run crf"),
            (0, "run hmm --grid.model.states [1,2] --trainer.max_epochs 2"),
            (0, "tune hmm --trials 3 --trainer.max_epochs 1"),
        ):
            assert main([*words.split(), *corpus]) == status
        return Store.locate()


@pytest.fixture
def report(turnlab, compared):
    def write(name, *words):
        ended = turnlab("report", "--store", compared.folder, "-o", name, *words)
        assert ended.status == 0, ended.err
        return Path(name).resolve()

    return write


@pytest.fixture(scope="session")
def whole_report(compared):
    file = compared.folder.parent / "report.html"
    assert main(["report", "--store", str(compared.folder), "-o", str(file)]) == 0
    return file
