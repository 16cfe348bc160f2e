"""Numbers the words and acts of the training data, and turns dialogues into those numbers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from turnlab.dialogue import Dialogue
from turnlab.inference.profile import are_coded_units
from turnlab.tasks import Task
from turnlab.text.tokens import Tokeniser
from turnlab_modules.acts.act_ngram import GAP
from turnlab_modules.acts.arrays import Floats
from turnlab_modules.acts.spellings import Spellings


class LabelledSegment(NamedTuple):
    """A training segment: its speaker's role, its act and its tokens."""

    role: str | None
    act: str
    forms: list[str]
    opens_turn: bool


@dataclass(frozen=True)
class Lexicon:
    """The numbering of the words, roles and acts of the training data.

    A word's number is `mark * len(forms) + form`, where the mark is its speaker's role.
    Form 0 is any unseen word. The mark after the known ones is for a role that training lacked.
    """

    forms: list[str]
    marks: list[str | None]
    """The roles that mark words: `[None]` where words aren't marked."""
    act_roles: list[str | None]
    """For each HMM, the role whose act it models, or None if it serves all."""
    act_names: list[str]
    spellings: dict[str, list[list[int]]] | None = None
    """The table of `Spellings`."""
    cuts_turns: bool = True
    """False if hardly any training turn had two segments, so that a turn is never cut."""

    @property
    def word_count(self) -> int:
        return len(self.marks) * len(self.forms)

    @cached_property
    def roles(self) -> list[str | None]:
        return list(dict.fromkeys(self.act_roles))

    def words(self, forms: Sequence[str], role: str | None) -> list[int]:
        """Number the tokens that a speaker in this role said."""
        offset, numbers = _index(self.marks, role) * len(self.forms), self._form_numbers
        respell = Spellings(self.spellings).respell
        return [offset + (numbers.get(form) or numbers.get(respell(form), 0)) for form in forms]

    def role_number(self, role: str | None) -> int:
        """Number a role. Where there are several, an unseen one comes after the known ones."""
        return _index(self.roles, role)

    def act_number(self, role: str | None, name: str) -> int | None:
        """Number an act of this role, or return None if training lacked it."""
        return self._act_numbers.get((role if len(self.roles) > 1 else None, name))

    def act_history(self, segments: Iterable[LabelledSegment | None]) -> list[int]:
        """Number the segments' acts, with GAP for an unlabelled turn or an unseen act."""
        numbers = (self.act_number(s.role, s.act) if s else None for s in segments)
        return [GAP if number is None else number for number in numbers]

    def permits(self) -> Floats:
        """[role, act]: 0 where the role has the act, else minus infinity. A new role has all."""
        has = [[owner == role for owner in self.act_roles] for role in self.roles]
        return np.where([*has, [True] * len(self.act_roles)], 0.0, -np.inf)

    @cached_property
    def _form_numbers(self) -> dict[str, int]:
        return {form: number for number, form in enumerate(self.forms)}

    @cached_property
    def _act_numbers(self) -> dict[tuple[str | None, str], int]:
        return {act: n for n, act in enumerate(zip(self.act_roles, self.act_names, strict=True))}


def labelled_segments(dialogue: Dialogue, tokeniser: Tokeniser) -> Iterator[LabelledSegment | None]:
    """A dialogue's segments in order, with None for a turn whose acts aren't known."""
    targets = set(Task.ACTS.targets(dialogue))
    for position, turn in enumerate(dialogue.turns):
        if position in targets:
            for number, segment in enumerate(turn.segments or []):
                forms = tokeniser.forms(turn.text[segment.start : segment.end])
                yield LabelledSegment(turn.role, segment.act or "", forms, number == 0)
        elif turn.text.strip():
            yield None


def build_lexicon(
    dialogues: Sequence[Dialogue],
    segments: Sequence[LabelledSegment],
    words_by_role: bool,
    acts_by_role: bool,
) -> Lexicon:
    """Collect the words, roles and acts of the training dialogues' labelled segments."""
    roles = sorted({segment.role for segment in segments}, key=str)
    apart = acts_by_role and len(roles) > 1
    acts = sorted({(s.role if apart else None, s.act) for s in segments}, key=str)
    forms = Counter(form for segment in segments for form in segment.forms)
    return Lexicon(
        forms=["", *sorted(forms)],
        marks=roles if words_by_role and len(roles) > 1 else [None],
        act_roles=[role for role, _ in acts],
        act_names=[name for _, name in acts],
        spellings=Spellings.of(forms).table,
        cuts_turns=not are_coded_units([turn for d in dialogues for turn in d.turns]),
    )


def _index(roles: list[str | None], role: str | None) -> int:
    if len(roles) == 1:
        return 0
    return roles.index(role) if role in roles else len(roles)
