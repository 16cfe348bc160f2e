"""Measures a command, a call in Python, requests over HTTP or the labelling page, for speed.py.

Each meter starts processes of its own, in the folder of one size of input, and reads their CPU
time and peak memory. That needs Linux.
"""

import json
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import urlopen

import psutil  # type: ignore[import-untyped]

from measuring import run_command
from turnlab.system.loopback import first_free

SIZES = ("small", "large")
PEERS = str(Path(__file__).resolve().with_name("speed_peers.py"))
SAVES = 20


class Cost(NamedTuple):
    """CPU seconds, with those of child processes, and peak memory."""

    seconds: float
    megabytes: float


Meter = Callable[[], list[Cost]]
"""Returns the cost at each of `SIZES`."""
Post = Callable[[str, object], Any]
"""Posts JSON to a path, and returns the answer."""


@contextmanager
def inside(size: str) -> Iterator[None]:
    """Work in a size's folder, with an empty folder `out` and no remembered transcript."""
    from turnlab import clear_transcripts

    with chdir(size):
        shutil.rmtree("out", ignore_errors=True)
        Path("out").mkdir()
        clear_transcripts("callers.wav")
        yield


def python(line: str) -> list[str]:
    """Return the words that run a line such as `turnlab count ...`, or `peer FUNCTION`."""
    first, *words = shlex.split(line)
    return [sys.executable, *([PEERS] if first == "peer" else ["-m", first]), *words]


def family(process: psutil.Process) -> list[psutil.Process]:
    """Return a process with all that descend from it."""
    return [process, *process.children(recursive=True)]


def cost_so_far(processes: Iterable[psutil.Process]) -> Cost:
    """Sum the CPU time of running processes and of their ended children, and their peaks."""
    seconds = megabytes = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess, OSError):
            seconds += sum(process.cpu_times()[:4])
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            megabytes += int(peak[1]) * 1024 / 1e6 if peak else 0
    return Cost(seconds, megabytes)


@dataclass(frozen=True)
class Command:
    """A whole process, from its start to its end."""

    line: str

    def __call__(self) -> list[Cost]:
        costs = []
        for size in SIZES:
            with inside(size):
                costs.append(Cost(*run_command(*python(self.line))))
        return costs


@dataclass(frozen=True)
class Call:
    """A statement in a process that has already run it once, on other and smaller input."""

    statement: str
    setup: str = ""

    def __call__(self) -> list[Cost]:
        command = [sys.executable, __file__, self.setup, self.statement]
        ended = subprocess.run(command, capture_output=True, text=True)
        if ended.returncode:
            raise RuntimeError(f"{self.statement} failed:\n{ended.stderr}")
        return [Cost(*cost) for cost in json.loads(ended.stdout.splitlines()[-1])]


def _time_calls(setup: str, statement: str) -> None:
    def seconds() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        running = cost_so_far(psutil.Process().children(recursive=True))
        return time.process_time() + children.ru_utime + children.ru_stime + running.seconds

    names, costs = dict[str, Any](), []
    exec(f"import tempfile, turnlab, speed_peers as peer\n{setup}", names)
    for size in ("tiny", *SIZES):
        with inside(size):
            before = seconds()
            exec(statement, names)
            costs.append((seconds() - before, cost_so_far(family(psutil.Process())).megabytes))
    print(json.dumps(costs[1:]))


@contextmanager
def served(line: str) -> Iterator[tuple[str, psutil.Process]]:
    """Start a server on loopback. Once it answers, yield its address and its process."""
    address = f"http://127.0.0.1:{(port := first_free(range(8800, 8900)))}/"
    with subprocess.Popen(
        [*python(line), "--port", str(port)],
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as server:
        try:
            if line.startswith("turnlab label"):  # Its link has a token.
                assert server.stdout is not None
                address += "?token=" + server.stdout.readline().partition("?token=")[2].strip()
            while "token" not in address and not _answers(f"{address}health"):
                if server.poll() is not None:
                    raise RuntimeError(f"{line} failed")
                time.sleep(0.3)
            yield address, psutil.Process(server.pid)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def _answers(address: str) -> bool:
    with suppress(OSError), urlopen(address):
        return True
    return False


@dataclass(frozen=True)
class Requests:
    """What a server spends on one client's requests, after it has answered a few."""

    line: str
    client: Callable[[Post], None]

    def __call__(self) -> list[Cost]:
        def post(path: str, body: object) -> Any:
            headers = {"Content-Type": "application/json"}
            connection.request("POST", path, json.dumps(body).encode(), headers)
            if (answer := connection.getresponse()).status >= 300:
                raise RuntimeError(f"{self.line} refused {path}: {answer.read()!r}")
            return json.load(answer)

        costs = []
        with (
            inside("tiny"),
            served(self.line) as (address, server),
            closing(HTTPConnection(address.split("/")[2])) as connection,
        ):
            self.client(post)
            for size in SIZES:
                before = cost_so_far(family(server))
                with chdir(f"../{size}"):
                    self.client(post)
                after = cost_so_far(family(server))
                costs.append(Cost(after.seconds - before.seconds, after.megabytes))
        return costs


@dataclass(frozen=True)
class Page:
    """What a server and Chromium spend on one step of `_visit`."""

    line: str
    step: str

    def __call__(self) -> list[Cost]:
        return [_visit(self.line, size)[self.step] for size in SIZES]


@cache
def _visit(line: str, size: str) -> dict[str, Cost]:
    """Start the server and open its page, accept some drafts, and download a workbook.

    `open` lasts until the first drafts are shown, so it includes the learner's process. The later
    steps don't, since nobody waits for the learner. The memory is without Chromium's.
    """
    from playwright.sync_api import expect, sync_playwright

    def spent(with_learner: bool = False) -> Cost:
        servers = family(server)
        browser = cost_so_far(set(psutil.Process().children(recursive=True)) - {*servers, driver})
        own = cost_so_far(servers if with_learner else [server])
        return Cost(own.seconds + browser.seconds, own.megabytes)

    @contextmanager
    def step(name: str) -> Iterator[None]:
        before = spent()
        yield
        costs[name] = Cost(spent().seconds - before.seconds, spent().megabytes)

    expect.set_options(timeout=300_000)
    is_ours = line.startswith("turnlab")
    with inside(size), sync_playwright() as playwright:
        [driver] = psutil.Process().children()
        program = shutil.which("chromium") or shutil.which("google-chrome")
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        page = playwright.chromium.launch(executable_path=program, args=[offline]).new_page()
        page.set_default_timeout(300_000)
        time.sleep(3)  # Chromium goes on starting after it has answered.
        idle = cost_so_far(driver.children(recursive=True)).seconds
        with served(line) as (address, server):
            page.goto(address)
            expect(page.locator(".turn").first).to_be_visible()
            if is_ours:
                expect(page.locator(".turn .chip").nth(SAVES)).not_to_contain_text("no act")
            seconds, megabytes = spent(with_learner=True)
            costs = {"open": Cost(seconds - idle, megabytes)}
            for learner in server.children(recursive=True):
                learner.suspend()
            with step("save"):
                for _ in range(SAVES):
                    with page.expect_response(re.compile("/save")):
                        page.keyboard.press("Enter")
                    expect(page.locator("#saved")).to_have_text("✓ Saved")
            if is_ours:
                page.get_by_role("button", name="Finish").click()
                page.get_by_label("Format").select_option("xlsx")
            with step("export"), page.expect_download():
                page.get_by_text("Download", exact=True).click()
    return costs


if __name__ == "__main__":
    _time_calls(*sys.argv[1:])
