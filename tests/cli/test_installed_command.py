"""The installed programs, each call in a process of its own."""

import json
import os
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from processes import started, wait_for
from samples import dialogue, runs_of, save

pytestmark = pytest.mark.slow

SECRET = "purple walrus"


def call(program, *words, most_bytes=None, **environment):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    return subprocess.run(
        [Path(sys.executable).with_name(program), *map(str, words)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        preexec_fn=limit_files if most_bytes else None,
    )


def commands(*words):
    """Those words, and all the commands that their help lists, at any depth."""
    ended = call(*words, "--help")
    assert (ended.returncode, ended.stderr) == (0, ""), words
    assert ended.stdout.startswith("usage: ")
    yield " ".join(words)
    for name in re.findall(r"^    ([a-z][\w-]+)(?: {2,}|$)", ended.stdout, re.MULTILINE):
        yield from commands(*words, name)


def test_every_help_and_the_version_end_well():
    found = {*commands("turnlab"), *commands("lightning")}
    assert {"turnlab run", "turnlab chat", "turnlab corpus convert", "lightning run"} <= found
    ended = call("turnlab", "--version")
    assert (ended.returncode, ended.stdout.split()[0], ended.stderr) == (0, "turnlab", "")


def test_a_recipes_callbacks_whole_numbers_and_precision(store):
    Path("mine.yaml").write_text(
        "model: {class_path: turnlab_modules.acts.tagger.Tagger, init_args: {size: 8}}\n"
        "data: {corpus: helpdesk}\n"
        "select: dev/segdaer\n"
        "trainer:\n"
        "  max_epochs: 2\n"
        "  accelerator: cpu\n"
        "  log_every_n_steps: 1\n"
        "  callbacks:\n"
        "    - class_path: lightning.pytorch.callbacks.LearningRateMonitor\n"
        "      init_args: {logging_interval: step}\n"
    )
    words = ("--trainer.limit_train_batches", 1, "--trainer.precision", "bf16-mixed", "--json")
    # The variable makes any x86 processor one without bfloat16.
    ended = call("turnlab", "run", "mine.yaml", *words, ONEDNN_MAX_CPU_ISA="AVX2")
    assert ended.returncode == 0, ended.stderr
    assert "test/segdaer" in json.loads(ended.stdout)["metrics"]
    child = runs_of(store)[1]
    rates = store.client.get_metric_history(child.info.run_id, "lr-AdamW/pg1")
    assert [point.step for point in rates] == [0, 1]


def many_calls(count):
    turns = [f"{SECRET} {number}" for number in range(20)]
    return save("in.jsonl", (dialogue(*turns, id=str(number)) for number in range(count)))


@pytest.mark.parametrize("output", ["out.csv", "out.xlsx", "out.jsonl", "out.json"])
@pytest.mark.parametrize("room", [0.5, 1.0, 4.5])
def test_a_full_disk_gets_one_message_and_costs_no_file(output, room):
    """A limit on a file's size fails a write as a full disk does, at each step of the way."""
    most_bytes = int(room * Path(many_calls(50)).stat().st_size) - 1
    Path(output).write_text("corrections")
    ended = call(
        "turnlab", "corpus", "convert", "in.jsonl", output, "--overwrite", most_bytes=most_bytes
    )
    if ended.returncode == 0:
        assert room > 1
        assert output != "out.xlsx"
        return
    assert ended.returncode == 2
    assert re.fullmatch(r"(Read .*\n)?error: .*File too large\. Free some space.*\n", ended.stderr)
    assert sorted(path.name for path in Path().iterdir()) == ["in.jsonl", output]
    assert Path(output).read_text() == "corrections"


def test_a_full_disk_under_a_large_table_gets_one_message():
    rows = (f"{number // 20},A,{SECRET * 20}" for number in range(20_000))
    Path("in.csv").write_text("\n".join(["dialogue,speaker,text", *rows]))
    ended = call("turnlab", "corpus", "convert", "in.csv", "out.csv", most_bytes=100_000)
    assert (ended.returncode, ended.stderr[:22]) == (2, "error: A disk is full.")


def test_the_next_command_clears_what_a_killed_one_left_but_not_a_living_ones(tmp_path):
    def leftovers():
        files = (path for name in ("temporary", "out") for path in Path(name).rglob("*"))
        return [path for path in files if path.is_file() and SECRET.encode() in path.read_bytes()]

    for name in ("temporary", "out"):
        Path(name).mkdir()
    temporary = {"TMPDIR": str(tmp_path / "temporary")}
    words = ("turnlab", "corpus", "convert", many_calls(1000), "out/calls.xlsx")
    with started(*words, **temporary) as process:
        wait_for(leftovers, process)
        process.send_signal(signal.SIGSTOP)
        call("turnlab", "corpus", "list", **temporary)
        assert leftovers()
    assert leftovers()
    call("turnlab", "corpus", "list", **temporary)
    assert [*Path("temporary").iterdir(), *Path("out").iterdir()] == []
