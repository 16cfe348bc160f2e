"""What a model's training dialogues were like, and how an input differs from them."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from pydantic import BaseModel, model_validator

from turnlab.dialogue import Dialogue, Turn
from turnlab.tasks import Task
from turnlab.text.tokens import Tokeniser, is_punctuation, without_apostrophes

_TOKENISER = Tokeniser()
_LEAST_DIALOGUES = 2
_RARELY = 0.02
_BUCKETS_A_WORD = 16
HOLDS = "Its summary statistics of the training data contain no words."


@dataclass
class Counts:
    """Counts the turns with text that a model answers, and the dialogues that have any."""

    dialogues: int = 0
    with_speakers: int = 0
    turns: int = 0
    with_role: int = 0
    punctuated: int = 0
    words: int = 0
    unknown: int = 0

    def add(self, dialogue: Dialogue, tasks: Sequence[Task]) -> Counter[str]:
        """Count a dialogue in, and return its words."""
        turns = [
            t
            for t in dialogue.turns
            if t.text.strip() and any(k.per != "turn" or k.is_asked(t) for k in tasks)
        ]
        words = Counter[str]()
        for turn in turns:
            self._add_turn(turn, words)
        self.dialogues += bool(turns)
        self.with_speakers += bool(turns) and len({turn.speaker for turn in dialogue.turns}) > 1
        self.words += words.total()
        return words

    def share(self, name: str) -> float:
        whole = {"with_speakers": self.dialogues, "unknown": self.words}.get(name, self.turns)
        return float(getattr(self, name) / max(whole, 1))

    def _add_turn(self, turn: Turn, words: Counter[str]) -> None:
        forms = _TOKENISER.forms(turn.text)
        spoken = [form for form in forms if not is_punctuation(form)]
        words.update(spoken)
        self.turns += 1
        self.with_role += turn.evident_role is not None
        self.punctuated += len(spoken) < len(forms)


class KnownWords(BaseModel):
    """A set of words that can't be listed: a Bloom filter with one hash.

    One in 16 of all other words seems to be in it too, so trying a list of names gives mostly false
    hits. Words with digits, such as card numbers, are never put in.
    """

    size: int = 1
    buckets: list[int] = []

    @classmethod
    def of(cls, words: Collection[str]) -> Self:
        size = _BUCKETS_A_WORD * len(words) + 1
        return cls(size=size, buckets=sorted({_hash(w) % size for w in words if not _has_digit(w)}))

    def count_unknown(self, words: Mapping[str, int]) -> int:
        """Count the uses of the words that it lacks, leaving out those with digits."""
        return sum(
            uses
            for word, uses in words.items()
            if _hash(word) % self.size not in self._filled and not _has_digit(word)
        )

    @cached_property
    def _filled(self) -> frozenset[int]:
        return frozenset(self.buckets)


def _hash(word: str) -> int:
    return zlib.crc32(without_apostrophes(word).encode(errors="replace"))


def _has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


class Profile(BaseModel):
    """Statistics of a model's training dialogues. From an empty one, no input is said to differ."""

    roles: list[str] = []
    known_words: KnownWords = KnownWords()
    """The words that several training dialogues have."""
    counts: Counts = Counts()
    """`unknown` is what each dialogue would have, had it been left out."""
    labels_whole_rows: bool = False
    """Its training rows were hardly ever cut or joined, so `predict` keeps each row as one."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_version_1(cls, fields: Any) -> Any:
        """That version listed the words themselves."""
        if isinstance(fields, dict) and "words" in fields:
            return fields | {"known_words": KnownWords.of(fields["words"])}
        return fields

    @classmethod
    def of(cls, dialogues: Sequence[Dialogue], tasks: Sequence[Task]) -> Self:
        """Describe the training dialogues of a model for these tasks."""
        counts, uses, spread = Counts(), Counter[str](), Counter[str]()
        for dialogue in dialogues:
            uses.update(words := counts.add(dialogue, tasks))
            spread.update(words.keys())
        counts.unknown = sum(
            uses[w]
            for w, count in spread.items()
            if count <= _LEAST_DIALOGUES and not _has_digit(w)
        )
        turns = [turn for dialogue in dialogues for turn in dialogue.turns]
        return cls(
            roles=sorted({role for turn in turns if (role := turn.evident_role)}),
            known_words=KnownWords.of(
                [w for w, count in spread.items() if count >= _LEAST_DIALOGUES]
            ),
            counts=counts,
            labels_whole_rows=Task.ACTS in tasks
            and are_coded_units(turns)
            and not _are_whole(turns),
        )


def are_coded_units(turns: Sequence[Turn]) -> bool:
    """Tell whether hardly any turn with a checked segment has two segments."""
    labelled = [
        t for t in turns if t.is_partly_checked or (t.segments and not t.is_draft("segments"))
    ]
    return sum(len(turn.segments or []) > 1 for turn in labelled) <= _RARELY * len(labelled)


def _are_whole(turns: Sequence[Turn]) -> bool:
    """Tell whether most turns that came in several rows or cues were coded as one segment."""
    joined = [t for t in turns if len(t.source_rows or ()) > 1 and not t.is_draft("segments")]
    sizes = [len(turn.segments) for turn in joined if turn.segments and turn.segments[0].act]
    return 2 * sizes.count(1) > len(sizes)


class Comparison:
    """Compares an input with the training dialogues, taking in one dialogue at a time."""

    def __init__(self, profile: Profile, tasks: Sequence[Task]) -> None:
        self._profile, self._tasks, self._counts = profile, tasks, Counts()
        self._has_known_role = False

    def add(self, dialogue: Dialogue) -> None:
        words = self._counts.add(dialogue, self._tasks)
        self._counts.unknown += self._profile.known_words.count_unknown(words)
        self._has_known_role |= any(t.evident_role in self._profile.roles for t in dialogue.turns)

    def differences(self) -> Iterator[str]:
        found, usual = self._counts, self._profile.counts
        if not (found.words and usual.words):
            return
        # The last term keeps a few sentences from differing by chance.
        if found.share("unknown") > usual.share("unknown") + 0.15 + 0.5 / found.words**0.5:
            yield (
                f"{found.share('unknown'):.0%} of its words are unknown or rare, where about "
                f"{usual.share('unknown'):.0%} are usual. Is it another subject or language?"
            )
        ratio = found.share("words") / max(usual.share("words"), 1)
        if ratio > 3 or (ratio < 1 / 3 and found.turns >= 10):
            yield (
                f"Its turns are much {'longer' if ratio > 1 else 'shorter'}: "
                f"{found.share('words'):.0f} words on average, against {usual.share('words'):.0f}."
            )
        if usual.share("punctuated") > 0.5 and found.share("punctuated") < 0.1:
            yield "It has almost no punctuation, which the training text had."
        if usual.share("punctuated") < 0.1 and found.share("punctuated") > 0.5:
            yield "It has punctuation, which the training text lacked."
        if usual.share("with_speakers") > 0.5 and found.share("with_speakers") < 0.5:
            yield (
                "It has no speakers, or only one in each dialogue, so the model sees no change of "
                "speaker."
            )
        elif usual.share("with_role") > 0.5 and len(self._profile.roles) > 1:
            first, second, *_ = roles = self._profile.roles
            if found.share("with_role") < 0.5 or not self._has_known_role:
                yield (
                    f"It lacks the roles that the model learned ({', '.join(roles)}). "
                    f"Give them as in --roles 'Sam={first},*={second}'."
                )
