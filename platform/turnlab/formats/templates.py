"""Makes a system turn's template from its slots."""

from collections.abc import Iterable

from turnlab.dialogue import Concept


def template(text: str, slots: Iterable[Concept]) -> str:
    """Return the text with `<name>` in place of each span. The slots are in the order spoken."""
    parts, reached = [], 0
    for slot in slots:
        if slot.start is not None and slot.end is not None and slot.start >= reached:
            parts += [text[reached : slot.start], f"<{slot.name}>"]
            reached = slot.end
    return "".join([*parts, text[reached:]])
