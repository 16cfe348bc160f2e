"""Kills commands at seeded random moments, and compares their ends with those of unbroken ones."""

import json
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from measuring import report

_MODEL = "--data.corpus helpdesk --model.size 32 --model.dropout 0.2 --trainer.max_epochs 6"
RUN = f"run dialogue-model {_MODEL} --first_stage.model.size 32 --seeds 0,1,2,3,4,5 --register both"
TUNE = "tune turn-embeddings --data.corpus helpdesk --model.size 32 --trainer.max_epochs 6"
TUNE += " --trials 20 --seeds 0"


def command(words: str, workers: int = 1) -> list[str]:
    """The command line that runs turnlab with these arguments."""
    return [sys.executable, "-m", "turnlab", *words.split(), "--json", "--workers", str(workers)]


def finish(words: str, folder: Path) -> dict[str, Any]:
    """Run a command to its end, and return its JSON output."""
    ended = subprocess.run(command(words), cwd=folder, capture_output=True, text=True, check=False)
    if ended.returncode:
        raise RuntimeError(ended.stderr)
    return dict(json.loads(ended.stdout))


def query(file: Path, statement: str) -> list[Any]:
    """The rows of an SQL statement, or none if the database doesn't exist yet."""
    if not file.exists():
        return []
    with closing(sqlite3.connect(file, timeout=60)) as database:
        return database.execute(statement).fetchall()


def children(folder: Path, status: str) -> dict[str, str]:
    """The names of the child runs with this status, by run id."""
    joined = "runs JOIN tags USING (run_uuid) WHERE key = 'mlflow.parentRunId'"
    statement = f"SELECT run_uuid, name FROM {joined} AND status = '{status}'"
    return dict(query(folder / "mlruns/mlflow.db", statement))


def progress(folder: Path) -> object:
    """A value that changes whenever a store is made, a run starts or ends, or a job saves."""
    saved = []
    with suppress(FileNotFoundError):
        saved = [file.stat().st_mtime for file in folder.glob("mlruns/work/*/*/*.checkpoint")]
    return (folder / "mlruns").exists(), children(folder, "RUNNING"), saved


def kill_once(words: str, folder: Path, workers: int, steps: int, delay: float) -> bool:
    """Start the command and `kill -9` it, but not its workers. False if it had ended by then."""
    seen, quiet = progress(folder), subprocess.DEVNULL
    process = subprocess.Popen(command(words, workers), cwd=folder, stdout=quiet, stderr=quiet)
    # By progress and not by the clock, since imports take most of a short life.
    while steps and process.poll() is None:
        time.sleep(0.05)
        if (now := progress(folder)) != seen:
            seen, steps = now, steps - 1
    time.sleep(delay)
    process.kill()
    return process.wait() == -signal.SIGKILL


def faults_after_kills(words: str, kills: int, most_workers: int) -> list[str]:
    """Kill and restart a command repeatedly, and list how it differs from an unbroken one."""
    random, faults = Random(0), []
    with TemporaryDirectory() as one, TemporaryDirectory() as other:
        unbroken, broken = Path(one), Path(other)
        expected = finish(words, unbroken)
        finished: set[str] = set()
        for number in range(1, kills + 1):
            workers, steps = random.randint(1, most_workers), random.randint(2, 7)
            # The first kill falls into the making of the store.
            if not kill_once(
                words, broken, workers, steps if number > 1 else 1, random.random() / 3
            ):
                faults.append(f"the command ended before kill {number}")
            for file in broken.glob("mlruns/*.db"):
                if query(file, "PRAGMA integrity_check") != [("ok",)]:
                    faults.append(f"kill {number} corrupted {file.name}")
            finished |= children(broken, "FINISHED").keys()
        result, done = finish(words, broken), children(broken, "FINISHED")
        print(f"Jobs finished between the kills: {len(finished)} of {len(done)}")
        checks = {
            "no job finished between the kills": bool(finished),
            "a finished job was lost": finished <= done.keys(),
            "jobs are missing or doubled": Counter(done.values())
            == Counter(children(unbroken, "FINISHED").values()),
            "runs are left open": not query(
                broken / "mlruns/mlflow.db", "SELECT 1 FROM runs WHERE status = 'RUNNING'"
            ),
            "checkpoints are left": not list(broken.glob("mlruns/work/*/*/*")),
            **{
                f"{key} differs": result.get(key) == expected.get(key)
                for key in ("metrics", "model", "best_params", "best_value", "trials")
            },
        }
    return faults + [fault for fault, holds in checks.items() if not holds]


if __name__ == "__main__":
    # Parallel trials end in no fixed order, so a study is comparable only with one worker.
    for name, words, workers in (("run", RUN, 2), ("tune", TUNE, 1)):
        found = faults_after_kills(words, kills=20, most_workers=workers)
        figure = "; ".join(found) or "nothing lost or doubled, and the same scores"
        report(f"20 kills of `{name}`", figure, "as if unbroken", not found)
