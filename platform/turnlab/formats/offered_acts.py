"""The acts that an output offers to whoever corrects it."""

from collections.abc import Iterable, Iterator

from turnlab.dialogue import Dialogue


def noting_acts(dialogues: Iterable[Dialogue], offered: dict[str, str]) -> Iterator[Dialogue]:
    """Adds their acts to `offered` as they pass, each without a readable name."""
    for dialogue in dialogues:
        offered |= {act: "" for act in dialogue.acts() if act not in offered}
        yield dialogue
