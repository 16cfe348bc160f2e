"""All that `acts-en` learns from: the invented calls, and the training meetings of ami and mrda."""

from collections.abc import Iterable, Iterator, Mapping

from turnlab.corpora import ami, invented_calls, mrda
from turnlab.corpora.cache import load_parsed
from turnlab.corpora.named import NamedCorpus, SourceFile
from turnlab.dialogue import Dialogue, Turn


def parse(files: Iterable[SourceFile], options: Mapping[str, str]) -> Iterator[Dialogue]:
    """A meeting's acts are named as in `ami/inf` and `mrda/qy/rt`, and its role is its corpus."""
    yield from load_parsed(invented_calls.CORPUS, invented_calls.CORPUS.complete({}))
    yield from _training_meetings(ami.CORPUS, [{}])
    yield from _training_meetings(mrda.CORPUS, [{"acts": "general"}, {"acts": "full"}])


def _training_meetings(corpus: NamedCorpus, tag_sets: list[dict[str, str]]) -> Iterator[Dialogue]:
    copies = [load_parsed(corpus, corpus.complete(options)) for options in tag_sets]
    for meeting in zip(*copies, strict=True):
        if meeting[0].split == "train":
            turns = zip(*(copy.turns for copy in meeting), strict=True)
            yield meeting[0].replace(turns=[_joined(corpus.name, turn) for turn in turns])


def _joined(corpus: str, copies: tuple[Turn, ...]) -> Turn:
    segments = [
        segment[0].replace(act="/".join([corpus, *(str(copy.act) for copy in segment)]))
        for segment in zip(*(turn.segments or [] for turn in copies), strict=True)
    ]
    return copies[0].replace(role=corpus, segments=segments)


CORPUS = NamedCorpus(
    name="acts-en-data",
    description="What acts-en learns from: invented-calls, and the train splits of ami and mrda",
    credit="See each of the three",
    licence="those of the three",
    parse=parse,
    caveat="dev and test are model-written",
)
