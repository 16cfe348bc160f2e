"""The peak memory of `predict` on 200 and on 20,000 calls, a file each and one of them bad."""

import os
import subprocess
import sys
from contextlib import chdir
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import report
from turnlab.corpora import load_corpus

TURNLAB = [sys.executable, "-m", "turnlab"]


def peak_memory(count: int) -> int:
    (folder := Path(f"calls-{count}")).mkdir()
    for number, call in zip(range(count), cycle(load_corpus("helpdesk").dialogues)):
        lines = (f"{turn.role}: {turn.text}\n" for turn in call.turns)
        (folder / f"{number}.txt").write_text("".join(lines), "utf-8")
    (folder / "0.txt").write_bytes("user: día".encode("cp1252"))
    words = ["models:/acts/1", str(folder), "--roles", "system=system,*=user", "-o", f"{count}.csv"]
    _, status, usage = os.wait4(subprocess.Popen([*TURNLAB, "predict", *words]).pid, 0)
    assert os.waitstatus_to_exitcode(status) == 1
    return usage.ru_maxrss


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, chdir(scratch):
        training = ["run", "hmm", "--data.corpus", "helpdesk", "--register", "acts", "--json"]
        subprocess.run([*TURNLAB, *training, "--store", "mlruns"], check=True, capture_output=True)
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        ratio = 1 / peak_memory(200) * peak_memory(20_000)
        report(
            "Memory of predict for 100 times the calls", f"{ratio:.2f} times", "1.2", ratio <= 1.2
        )
