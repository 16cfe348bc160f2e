"""The CPU time of commands that do little, against that of importing the library that they need."""

import os
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import report, use_one_core

TURNLAB = str(Path(sys.executable).with_name("turnlab"))


def cpu_seconds(*command: str) -> float:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime


def compare(words: str, library: str, target: float) -> None:
    """The best of five of each, taking turns."""
    commands = [TURNLAB, *words.split()], [sys.executable, "-c", f"import {library}"]
    times = [[cpu_seconds(*command) for command in commands] for _ in range(5)]
    ours, theirs = map(min, zip(*times, strict=True))
    figure = f"{ours / theirs:.2f} times `import {library}`, {ours:.2f} s against {theirs:.2f} s"
    report(f"`turnlab {words}`", figure, f"{target} times", ours <= target * theirs)


if __name__ == "__main__":
    use_one_core()
    with TemporaryDirectory() as folder, chdir(folder):
        Path("call.txt").write_text("Ana: Hello. My laptop is slow.\nSam: Where are you?\n")
        for recipe in ("tagger", "hmm"):
            words = f"run {recipe} --data.corpus helpdesk --trainer.max_epochs 1 --store mlruns"
            cpu_seconds(TURNLAB, *words.split(), "--register", recipe)
            cpu_seconds(TURNLAB, "export", f"models:/{recipe}/1", recipe, "--store", "mlruns")
        compare("--help", "lightning", 0.1)
        compare("models --store mlruns", "mlflow", 2)
        compare("predict tagger call.txt", "lightning", 1.2)
        compare("predict hmm call.txt", "lightning", 1.2)
