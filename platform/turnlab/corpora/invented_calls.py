"""Two-party conversations that a language model wrote and labelled, for `acts-en` to learn from.

In their files, `# setting` starts a conversation, and `A: [act] words [act] words` is a turn.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from turnlab.corpora import spelling
from turnlab.corpora.named import NamedCorpus, SourceFile
from turnlab.dialogue import Dialogue, Split
from turnlab.formats.rows import Row, build_turns

_FOLDER = Path(__file__).with_name("invented_calls")
_SEGMENT = re.compile(r"\[(\w+)\] ([^\[]+)")
_HELD_OUT: dict[int, Split] = {10: "dev", 0: "test"}
"""By a conversation's number in its file, modulo 20."""


def parse(files: Iterable[SourceFile], options: Mapping[str, str]) -> Iterator[Dialogue]:
    """The conversations, which come with turnlab."""
    for path in sorted(_FOLDER.glob("*.txt")):
        conversations = re.split(r"(?m)^#.*\n", path.read_text("utf-8"))[1:]
        for number, conversation in enumerate(conversations, start=1):
            turns = (line.partition(": ") for line in conversation.splitlines())
            rows = (
                Row(speaker, spelling.respell(text.strip(), options), act)
                for speaker, _, segments in turns
                for act, text in _SEGMENT.findall(segments)
            )
            split = _HELD_OUT.get(number % 20, "train")
            yield Dialogue(id=f"{path.stem}-{number}", split=split, turns=build_turns(rows))


CORPUS = NamedCorpus(
    name="invented-calls",
    description="English calls and everyday talk, invented; the 20 acts of acts-en",
    credit="Written and labelled by a language model",
    licence="Apache-2.0",
    parse=parse,
    options=spelling.OPTIONS,
    caveat="model-written and model-labelled",
)
