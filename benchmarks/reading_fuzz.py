"""Damages a sample of each format at random. Every result must be dialogues or one message.

Usage: reading_fuzz.py [FILES [SEED]]
"""

import io
import json
import random
import sys
import traceback
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats import ReadOptions, read_dialogues

SAMPLES = Path(__file__).parents[1] / "tests" / "formats" / "cases"
PIECES = [
    *(bytes([c]) for c in b'\n\r\t ",;|:[](){}<>*-@%#0\x00\x15\xff'),
    b"-->",
    b"9" * 400,
    b"nan",
]
VALUES: list[Any] = [
    None,
    [],
    {},
    "",
    " ",
    -1,
    1e308,
    10**400,
    True,
    [[]],
    [None],
    {"text": {}},
    "1:2",
]


def damaged_bytes(content: bytes, chance: random.Random) -> bytes:
    """With a few stretches cut, replaced, or copied from elsewhere."""
    for _ in range(chance.randint(1, 4)):
        start, other = (chance.randint(0, len(content)) for _ in range(2))
        piece = chance.choice([b"", content[other : other + 60], *chance.sample(PIECES, 3)])
        content = content[:start] + piece + content[start + chance.choice([0, 1, 5, 40]) :]
    return content


def damaged_json(value: Any, chance: random.Random) -> Any:
    """Still valid JSON, with values of the wrong type and keys missing."""
    if chance.random() < 0.04:
        return chance.choice(VALUES)
    if isinstance(value, dict):
        return {k: damaged_json(v, chance) for k, v in value.items() if chance.random() > 0.03}
    return [damaged_json(v, chance) for v in value] if isinstance(value, list) else value


def damaged(sample: Path, chance: random.Random) -> bytes:
    """Mostly inside the file's container, so that the damage reaches the reader."""
    content = sample.read_bytes()
    if chance.random() < 0.3:
        return damaged_bytes(content, chance)
    if sample.suffix in (".json", ".jsonl"):
        texts = content.splitlines() if sample.suffix == ".jsonl" else [content]
        return "\n".join(json.dumps(damaged_json(json.loads(t), chance)) for t in texts).encode()
    if sample.suffix in (".docx", ".odt", ".xlsx", ".qdpx"):
        with ZipFile(sample) as original, ZipFile(packed := io.BytesIO(), "w") as archive:
            chosen = chance.choice(original.namelist())
            for name in original.namelist():
                member = original.read(name)
                archive.writestr(name, damaged_bytes(member, chance) if name == chosen else member)
        return packed.getvalue()
    return damaged_bytes(content, chance)


def main(files: int = 10_000, seed: int = 0) -> int:
    """Print each kind of crash once, with its input, and then the counts."""
    chance, outcomes, crashes = random.Random(seed), Counter[str](), set[object]()
    samples = sorted(filter(Path.is_file, SAMPLES.iterdir()))
    with TemporaryDirectory() as folder:
        for sample in islice(cycle(samples), files):
            (path := Path(folder, sample.name)).write_bytes(damaged(sample, chance))
            try:
                for dialogue in read_dialogues([path], ReadOptions(quiet=True)):
                    Dialogue.model_validate_json(dialogue.to_line())
                outcomes["read"] += 1
            except Exception as error:
                is_clear = isinstance(error, UserError) and str(error).startswith(str(path))
                outcomes["refused" if is_clear else "crashed"] += 1
                where = traceback.extract_tb(error.__traceback__)[-1][:2]
                if not is_clear and where not in crashes:
                    crashes.add(where)
                    print(
                        sample.name, where, repr(error)[:200], path.read_bytes()[:400], sep="\n  "
                    )
    print(", ".join(f"{outcomes[name]:,} {name}" for name in ("read", "refused", "crashed")))
    return 1 if crashes else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
