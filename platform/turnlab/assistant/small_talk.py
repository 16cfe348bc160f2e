"""Ordinary English from the corpus `invented-calls`, which varies the calls generated for training.

A network that learned only from phrases would know them by heart, and trip over any other words.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache

from turnlab.assistant.spoken_numbers import NUMBER_WORDS
from turnlab.corpora import invented_calls
from turnlab.text.tokens import spoken_words

_LEAST_USES = 8
_ON_THE_TOPIC = re.compile(
    rf"\d|\b(?:how (?:much|long|many)|where|when|what time|who|any(?:where|time|thing|one)|else|"
    rf"another|again|bye|goodbye|thanks?|yes|yeah|matter|mind|care|{'|'.join(NUMBER_WORDS)})\b"
)
_NEGATION = re.compile(r"\b(?:no|not|never|but|than|instead)\b|n't")
_SOURCES = {
    "other": (
        "inform setQuestion propositionalQuestion pausing suggest promise",
        r"^(?!no\b).{15,70}$",
    ),
    "bye": ("goodbye", r"bye|see you|take care|have a (?:good|nice|great|lovely)"),
    "thankyou": ("thanking", r"^(?!.*(?:bye|calling|no\b)).*(?:thank|cheers)"),
    "affirm": (
        "agreement",
        r"^(?:oh,? )?(?:yes|yeah|yep|that's right|correct)\b(?!.*(?:no\b|n't)).{0,20}$",
    ),
    "negate": ("disagreement", r"^(?:oh,? )?(?:no|nope|not really)\b.{0,20}$"),
    "opener": ("stalling", r"^.{0,15}$"),
}
"""By a caller's act: the corpus's acts that can stand for it, and a pattern for their text."""


@cache
def _segments() -> dict[str, list[str]]:
    by_act = defaultdict[str, list[str]](list)
    for dialogue in invented_calls.parse([], invented_calls.CORPUS.complete({})):
        for turn in dialogue.turns:
            for segment in turn.segments or []:
                by_act[str(segment.act)].append(turn.text[segment.start : segment.end])
    return by_act


@cache
def common_words() -> list[str]:
    """List the words that any English call may have, the commonest first."""
    texts = (text.replace("'", "") for segments in _segments().values() for text in segments)
    uses = Counter(word for text in texts for word in re.findall(r"\b[a-z]+\b", text))  # No names.
    return [word for word, count in uses.most_common() if count >= _LEAST_USES]


def sentences(
    avoided_words: Collection[str], avoided_texts: Collection[str]
) -> dict[str, list[str]]:
    """Return sentences for some acts, and under `filler` those that can stand beside any other."""
    found = {}
    for act, (sources, pattern) in _SOURCES.items():
        texts = dict.fromkeys(t.lower() for source in sources.split() for t in _segments()[source])
        found[act] = [
            text.rstrip(",.")
            for text in texts
            if re.search(pattern, text) and not (act == "other" and _ON_THE_TOPIC.search(text))
            if all(word not in avoided_words for word in spoken_words(text))
            if " ".join(spoken_words(text)) not in avoided_texts
        ]
    return found | {"filler": [text for text in found["other"] if not _NEGATION.search(text)]}
