"""What a user would otherwise run, for speed.py:  python benchmarks/speed_peers.py FUNCTION

Each function imports only what it needs, as a script of its own would. None checks its input.
"""

import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

ENCODER, REVISION = "intfloat/e5-small-v2", "ffb93f3bd4047442299a41ebb6fa998a38507c52"
"""The encoder that `auto` takes for English dialogues."""


def table(name: str) -> Any:
    """Read a CSV file with pandas."""
    import pandas

    return pandas.read_csv(name, keep_default_na=False)


def read_csv() -> None:
    table("series.csv")


def read_workbook() -> None:
    import pandas

    print(pandas.read_excel("series.xlsx").head(20))


def write_workbook() -> None:
    table("series.csv").to_excel("out/series.xlsx", index=False, engine="xlsxwriter")


def convert_document() -> None:
    import csv

    import docx

    lines = (re.match(r"(\w+): (.*)", p.text) for p in docx.Document("meeting.docx").paragraphs)
    with Path("out/meeting.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(line.groups() for line in lines if line)


def read_subtitles() -> None:
    import webvtt

    cues = webvtt.read("meeting.vtt").captions
    print(len([(cue.voice, cue.text, cue.start_in_seconds) for cue in cues]))


def read_grids() -> None:
    from praatio.textgrid import openTextgrid

    for path in Path("grids").iterdir():
        openTextgrid(str(path), includeEmptyIntervals=False)


@cache
def encoder() -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(ENCODER, device="cpu", revision=REVISION, local_files_only=True)


def vectors(texts: Any) -> Any:
    """Encode each distinct text once, and cut it to the length that `auto` reads."""
    encoder().max_seq_length = 66
    numbers, distinct = texts.factorize()
    return encoder().encode(list(distinct), normalize_embeddings=True)[numbers]


def regression() -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=10, max_iter=1000)


def word_regression() -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline

    return make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), regression())


def fit_models() -> None:
    """Fit the classifiers that the peers of `predict` load."""
    import joblib

    rows = table("training.csv")
    on_vectors = regression().fit(vectors(rows.text), rows.act)
    joblib.dump((on_vectors, word_regression().fit(rows.text, rows.act)), "peer-models.joblib")


@cache
def models() -> Any:
    import joblib

    return joblib.load("../peer-models.joblib")


def predict_by_encoder() -> None:
    rows = table("new.csv")
    rows.assign(act=models()[0].predict(vectors(rows.text))).to_csv("out/drafts.csv")


def predict_by_words() -> None:
    rows = table("new.csv")
    rows.assign(act=models()[1].predict(rows.text)).to_csv("out/drafts.csv")


def evaluate_by_words() -> None:
    from sklearn.metrics import classification_report

    rows = table("labelled.csv")
    print(classification_report(rows.act, models()[1].predict(rows.text), zero_division=0))


def train_by_encoder() -> None:
    """Cross-validate by dialogue, then fit on all rows and save the classifier."""
    import joblib
    from sklearn.model_selection import GroupKFold, cross_val_score

    rows = table("labelled.csv")
    features = vectors(rows.text)
    print(cross_val_score(regression(), features, rows.act, groups=rows.dialogue, cv=GroupKFold()))
    joblib.dump(regression().fit(features, rows.act), "out/model.joblib")


def train_by_words() -> None:
    """Fit on nine tenths, and log the score and the model in a new MLflow store."""
    import joblib
    import mlflow
    from sklearn.model_selection import train_test_split

    train, test = train_test_split(table("labelled.csv"), test_size=0.1, shuffle=False)
    out = Path("out").resolve()
    mlflow.set_tracking_uri(f"sqlite:///{out}/mlflow.db")
    with mlflow.start_run(experiment_id=mlflow.create_experiment("acts", str(out / "artifacts"))):
        model = word_regression().fit(train.text, train.act)
        mlflow.log_metric("accuracy", model.score(test.text, test.act))
        mlflow.log_artifact(joblib.dump(model, "out/model.joblib")[0])


def score() -> None:
    from sklearn.metrics import classification_report, cohen_kappa_score

    acts = table("coder-1.csv").act, table("coder-2.csv").act
    print(classification_report(*acts, zero_division=0), cohen_kappa_score(*acts))


def agree() -> None:
    """Compute kappa, alpha and the confusions, without the intervals that turnlab adds."""
    import krippendorff
    import pandas
    from sklearn.metrics import cohen_kappa_score

    acts = table("coder-1.csv").act, table("coder-2.csv").act
    codes = pandas.concat(acts).factorize()[0].reshape(2, -1)
    alpha = krippendorff.alpha(codes, level_of_measurement="nominal")
    print(cohen_kappa_score(*codes), alpha, pandas.crosstab(*acts))


def count() -> tuple[Any, Any]:
    """Compare two groups' shares by Welch's test over dialogues, and count the pairs of acts."""
    import pandas
    from scipy.stats import ttest_ind

    rows = table("coder-1.csv")
    shares = pandas.crosstab([rows.site, rows.dialogue], rows.act, normalize="index")
    print(ttest_ind(shares.loc["N"], shares.loc["S"], equal_var=False).confidence_interval())
    pairs = pandas.crosstab(rows.groupby("dialogue").act.shift(), rows.act)
    print(pairs)
    return shares, pairs


def count_with_page() -> None:
    """Add a page with the tables, a chart of the shares and one of the pairs."""
    import io

    from matplotlib.figure import Figure

    shares, pairs = count()
    groups, bars, heat = shares.groupby("site"), Figure(), Figure()
    groups.mean().T.plot.barh(ax=bars.subplots(), xerr=groups.sem().T)
    heat.subplots().pcolormesh(pairs)
    page = io.StringIO()
    for figure in (bars, heat):
        figure.savefig(page, format="svg")
    page.write(groups.mean().to_html() + pairs.to_html())
    Path("out/counts.html").write_text(page.getvalue(), "utf-8")


def count_with_audit() -> None:
    """Correct each act's share by PPI++, which takes the rows to be independent."""
    from ppi_py import ppi_mean_ci

    rows = table("ppi.csv")
    checked, others = rows[rows.act != ""], rows[rows.act == ""]
    for act in checked.act.unique():
        columns = (checked.act, checked.draft, others.draft)
        print(ppi_mean_ci(*((column == act).to_numpy(float) for column in columns), alpha=0.05))


@cache
def whisper() -> Any:
    from faster_whisper import WhisperModel

    return WhisperModel(Path("../whisper.txt").read_text(), "cpu", compute_type="int8")


def transcribe() -> None:
    heard = whisper().transcribe("callers.wav", "en", word_timestamps=True, vad_filter=True)[0]
    Path("out/callers.txt").write_text("\n".join(segment.text for segment in heard), "utf-8")


@cache
def classes() -> Any:
    return table(str(Path(__file__).resolve().parents[1] / "docs/classes.csv"))


def answer_callers() -> None:
    """For each turn, classify it by its words and search the table, as the simplest bot would."""
    for text in Path("said.txt").read_text("utf-8").splitlines():
        act = models()[1].predict([text])
        print(act, classes()[classes().activity.str.lower().isin(text.split())].name.tolist())


def report() -> None:
    """Write the runs' table and one Plotly chart of their scores."""
    import mlflow
    import plotly.express

    mlflow.set_tracking_uri(f"sqlite:///{Path('runs/mlflow.db').resolve()}")
    runs: Any = mlflow.search_runs(search_all_experiments=True)
    chart = plotly.express.scatter(runs, "run_id", list(runs.filter(like="metrics.")))
    Path("out/report.html").write_text(chart.to_html() + runs.to_html(), "utf-8")


def bare_server() -> None:
    """Serve the floors of HTTP and of the page: an echo, and a form that commits to SQLite."""
    import sqlite3
    from html import escape

    import uvicorn
    from fastapi import FastAPI
    from fastapi.responses import FileResponse, HTMLResponse

    app, rows = FastAPI(), table("uncoded.csv")
    database = sqlite3.connect("out/labels.db", check_same_thread=False)
    rows.assign(act="").to_sql("turns", database)

    @app.get("/health")
    @app.get("/")
    async def first_dialogue() -> HTMLResponse:
        shown = database.execute("SELECT speaker, text FROM turns LIMIT 30")
        return HTMLResponse(
            "".join(f"<p class=turn>{escape(': '.join(row))}</p>" for row in shown)
            + "<output id=saved></output><a href=export>Download</a><script>let n = 0;"
            "onkeydown = async () => { saved.value = ''; await fetch(`save/${++n}`, "
            "{method: 'POST'}); saved.value = '✓ Saved' }</script>"
        )

    @app.post("/save/{row}")
    async def save(row: int) -> None:
        with database:
            database.execute("UPDATE turns SET act = 'inform' WHERE rowid = ?", [row])

    @app.get("/export")
    async def export() -> FileResponse:
        import pandas

        pandas.read_sql("SELECT * FROM turns", database).to_excel("out/a.xlsx", engine="xlsxwriter")
        return FileResponse("out/a.xlsx", filename="labels.xlsx")

    @app.post("/{path:path}")
    async def echo(body: dict[str, Any]) -> dict[str, Any]:
        return body | {"session": "1"}

    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[-1]), log_level="error")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
