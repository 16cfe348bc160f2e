"""Times each feature through each interface, on two sizes of input, beside a peer or a floor.

python benchmarks/speed.py FOLDER [WORD...]

FOLDER keeps the inputs and the models, which the first run makes. With WORDs, only the rows that
contain one of them are measured, such as `count` or `HTTP`. TURNLAB_DATA names a folder with ami/,
cped/, primock57/ and audio/harper-valley/caller-clips/. The peers need
`pip install sentence-transformers krippendorff ppi-python`, and the page needs Chromium.

speed_inputs.py writes the inputs, speed_peers.py has the peers, and speed_meters.py measures.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from speed_meters import SAVES, Call, Command, Cost, Meter, Page, Post, Requests

REQUESTS = 30
COLUMNS = {"dialogue": "Dialogue_ID", "text": "Utterance", "act": "DA"}
SERIES = "--columns " + ",".join(map("=".join, COLUMNS.items()))
ECHO = "peer bare_server"


class Case(NamedTuple):
    """A row of the table. `feature` ends with the size of the small input."""

    feature: str
    interface: str
    ours: Meter
    rival: str
    theirs: Meter


def both(
    feature: str, command: str, call: str, rival: str, peer: str, model: str = ""
) -> Iterator[Case]:
    """Yield a feature as a command and as a call, or as only one of them if the other is empty."""
    if command:
        yield Case(
            feature, "command", Command(f"turnlab {command}"), rival, Command(f"peer {peer}")
        )
    if call:
        setup = f"model = turnlab.load('{model}')" if model else ""
        yield Case(feature, "Python", Call(call, setup), rival, Call(f"peer.{peer}()"))


def dialogues() -> Iterator[dict[str, object]]:
    """Yield the dialogue of each request: 3 turns of the small input, or 30 of the large."""
    with Path("new.csv").open(encoding="utf-8", newline="") as stream:
        turns = [{"speaker": row["speaker"], "text": row["text"]} for row in csv.DictReader(stream)]
    endless = cycle(turns)
    for number in range(REQUESTS):
        yield {"id": str(number), "turns": list(islice(endless, max(1, len(turns) // 50)))}


def ask_to_predict(post: Post) -> None:
    for dialogue in dialogues():
        post("/predict", {"dialogues": [dialogue]})


def ask_as_mlflow(post: Post) -> None:
    for dialogue in dialogues():
        post("/invocations", {"dataframe_records": [{"dialogue": json.dumps(dialogue)}]})


def talk(post: Post) -> None:
    session = None
    for text in Path("said.txt").read_text("utf-8").splitlines():
        session = session or post("/sessions", {})["session"]
        if post(f"/sessions/{session}", {"text": text}).get("ended"):
            session = None


SAY = """
session = model.session()
for text in open("said.txt", encoding="utf-8"):
    session = model.session() if session.ended else session
    session.say(text.strip())
"""


def cases() -> Iterator[Case]:
    """Yield all rows of the table."""
    read = f"turnlab.read('series.%s', columns={COLUMNS})"
    yield from both("read CSV, 1,100 rows", "", read % "csv", "pandas", "read_csv")
    yield from both("read xlsx, 1,100 rows", "", read % "xlsx", "pandas", "read_workbook")
    preview = f"corpus preview series.xlsx {SERIES}"
    yield from both("preview xlsx, 1,100 rows", preview, "", "pandas", "read_workbook")
    yield from both(
        "convert CSV to xlsx, 1,100 rows",
        f"corpus convert series.csv out/series.xlsx {SERIES}",
        f"turnlab.convert('series.csv', 'out/series.xlsx', columns={COLUMNS})",
        "pandas",
        "write_workbook",
    )
    yield from both(
        "convert Word to CSV, 3,000 turns",
        "corpus convert meeting.docx out/meeting.csv",
        "turnlab.convert('meeting.docx', 'out/meeting.csv')",
        "python-docx",
        "convert_document",
    )
    yield from both(
        "read WebVTT, 3,000 cues", "", "turnlab.read('meeting.vtt')", "webvtt-py", "read_subtitles"
    )
    yield from both("read TextGrid, 10 files", "", "turnlab.read('grids')", "praatio", "read_grids")
    for model, rival, peer in (
        ("acts-en", "sentence-transformers", "predict_by_encoder"),
        ("auto", "sentence-transformers", "predict_by_encoder"),
        ("hmm", "scikit-learn", "predict_by_words"),
    ):
        yield from both(
            f"predict {model}, 150 turns",
            f"predict {model if model == 'acts-en' else f'../{model}'} new.csv -o out/drafts.csv",
            "turnlab.predict(model, 'new.csv', output='out/drafts.csv')",
            rival,
            peer,
            model,
        )
    run = "run %s --data.corpus labelled.csv --register acts --store out"
    yield from both(
        "run auto, 300 turns", run % "auto", "", "sentence-transformers", "train_by_encoder"
    )
    yield from both(
        "run hmm, 300 turns",
        run % "hmm",
        "turnlab.train('hmm', 'labelled.csv', register='acts', store=tempfile.mkdtemp(dir='out'))",
        "scikit-learn, MLflow",
        "train_by_words",
    )
    yield from both(
        "evaluate hmm, 300 turns",
        "evaluate ../hmm labelled.csv",
        "turnlab.evaluate(model, 'labelled.csv')",
        "scikit-learn",
        "evaluate_by_words",
        "hmm",
    )
    for name, rival in (("score", "scikit-learn"), ("agree", "scikit-learn, krippendorff")):
        call = f"turnlab.{name}('coder-1.csv', 'coder-2.csv')"
        yield from both(f"{name}, 3,000 rows", f"{name} coder-1.csv coder-2.csv", call, rival, name)
    yield from both(
        "count, 3,000 rows",
        "count coder-1.csv --by site",
        "turnlab.count('coder-1.csv', 'site')",
        "pandas, SciPy",
        "count",
    )
    yield from both(
        "count with an audit, 3,000 rows",
        "count audit.csv",
        "turnlab.count('audit.csv')",
        "ppi_py",
        "count_with_audit",
    )
    yield from both(
        "count with its page, 3,000 rows",
        "count coder-1.csv --by site -o out/counts.html",
        "turnlab.count('coder-1.csv', 'site', output='out/counts.html')",
        "pandas, Matplotlib",
        "count_with_page",
    )
    yield from both(
        "report, 4 runs",
        "report --store runs -o out/report.html",
        "turnlab.report(output='out/report.html', store='runs')",
        "MLflow, Plotly",
        "report",
    )
    yield from both(
        "transcribe, 15 seconds",
        "transcribe callers.wav --model base --language en -o out/callers.csv",
        "",
        "faster-whisper",
        "transcribe",
    )
    floor = "floor: classifier, table search"
    yield from both("assistant, 50 turns", "", SAY, floor, "answer_callers", "assistant")
    calls = "len(open('said.txt').readlines()) // 5"
    simulate = f"turnlab.simulate(model, calls={calls})"
    yield from both("simulate, 10 calls", "", simulate, floor, "answer_callers", "assistant")
    yield Case(
        f"serve auto, {REQUESTS} requests of 3 turns",
        "HTTP",
        Requests("turnlab serve ../auto", ask_to_predict),
        "MLflow's server",
        Requests("mlflow models serve -m ../auto --env-manager local", ask_as_mlflow),
    )
    sessions = Requests("turnlab serve ../assistant", talk)
    yield Case("sessions, 50 turns", "HTTP", sessions, "floor: FastAPI echo", Requests(ECHO, talk))
    label = "turnlab label uncoded.csv --work out/work.turnlab --coder Ana"
    for step, name in (("open", "open"), ("save", f"save {SAVES} labels"), ("export", "export")):
        rival = "floor: FastAPI, SQLite"
        yield Case(
            f"label: {name}, 3,000 turns", "page", Page(label, step), rival, Page(ECHO, step)
        )


@cache
def measured(meter: Meter) -> list[Cost]:
    """Run a meter once, although several cases may share a peer."""
    return meter()


def row(case: Case) -> tuple[float, str]:
    """Measure a case. Return the worse of its two ratios, and its row of the table."""
    ours, theirs = measured(case.ours), measured(case.theirs)
    ratios = [a.seconds / max(b.seconds, 0.001) for a, b in zip(ours, theirs, strict=True)]
    cells = (
        case.feature,
        case.interface,
        " / ".join(f"{cost.seconds:.2f}" for cost in ours),
        f"{ours[1].seconds / ours[0].seconds:.1f}",
        case.rival,
        " / ".join(f"{cost.seconds:.2f}" for cost in theirs),
        " / ".join(f"{ratio:.2f}" for ratio in ratios),
        f"{ours[1].megabytes:.0f} / {theirs[1].megabytes:.0f}",
    )
    return max(ratios), f"| {' | '.join(cells)} |"


def main() -> None:
    """Make what the folder lacks, measure the chosen cases, and print the worst gap first."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    inputs = Path(__file__).resolve().with_name("speed_inputs.py")
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)
    if not Path("ready").exists():
        # In a process of its own, since a child's peak memory starts at that of its parent.
        subprocess.run([sys.executable, inputs], check=True)
    rows = []
    for case in cases():
        if any(word in f"{case.feature}, {case.interface}" for word in arguments.words or [""]):
            rows.append(row(case))
            print(rows[-1][1], file=sys.stderr, flush=True)
    print(
        "\nPairs are small / large input, except for memory: ours / the peer's, on the large.\n\n"
        "| feature | through | CPU seconds | growth | peer | its seconds | ratio | peak MB |\n"
        f"{'|---' * 8}|"
    )
    print(*(line for _, line in sorted(rows, reverse=True)), sep="\n")


if __name__ == "__main__":
    main()
