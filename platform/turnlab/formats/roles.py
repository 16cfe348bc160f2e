"""Gives turns their roles from a map of speakers' names."""

from collections.abc import Mapping

from turnlab.dialogue import Dialogue
from turnlab.formats.rows import fold

_OTHERS = "*"


class Roles:
    """A name may also be that of a role, as in `agent=system`. `*` is for turns still without."""

    def __init__(self, by_name: Mapping[str, str]) -> None:
        self._roles = {fold(name): fold(role) or None for name, role in by_name.items()}
        self.unmet = {fold(name): name for name in by_name if name != _OTHERS}
        """The names that no turn has had so far."""

    def role_of(self, speaker: str, role: str | None) -> str | None:
        """Return the role of a speaker who has this name, and so far this role."""
        names = [name for name in (fold(speaker), role or "") if name in self._roles]
        for name in names:
            self.unmet.pop(name, None)
        return self._roles[names[0]] if names else role or self._roles.get(_OTHERS)

    def give(self, dialogue: Dialogue) -> Dialogue:
        """Return a copy of the dialogue in which the named speakers have their roles."""
        if not self._roles:
            return dialogue
        turns = [t.replace(role=self.role_of(t.speaker, t.role)) for t in dialogue.turns]
        return dialogue.replace(turns=turns)
