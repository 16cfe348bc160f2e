"""Words an assistant's moves. A value enters a reply only through a placeholder."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from turnlab.assistant.domain import Domain
from turnlab.dialogue import DONT_CARE, Concept, Turn
from turnlab.errors import UserError, unknown
from turnlab.text.tokens import spoken_words

PLACEHOLDER = re.compile(r"<([^<>]+)>")
_PLURAL = re.compile(r"[^sui]s$")
_FIXED = {
    "greet": "Hello. I can search by <#slots>. What are you looking for?",
    "prompt": "What are you looking for? I can search by <#slots>.",
    "restart": "Let's start again. What are you looking for?",
    "unheard": "Sorry, I didn't catch that.",
    "off_topic": "Sorry, I can't help with that.",
    "no_detail": "Sorry, I don't have that detail.",
    "anything_else": "You can ask me for its <#details>, or for another one. Anything else?",
    "welcome": "You're welcome. Can I help with anything else?",
    "unavailable": "Sorry, I can't look that up right now. Please ask me again.",
    "bye": "Thank you, and goodbye.",
}
"""The replies without values."""
KINDS = (*_FIXED, "ask", "confirm", "offer", "inform", "no_match", "no_other")
"""The kinds of reply that a builder or a corpus can word."""
_CONCEPT_OF_KIND = {
    "greet": "welcomemsg",
    "prompt": "welcomemsg",
    "restart": "welcomemsg",
    "unheard": "repeat",
    "anything_else": "reqmore",
    "welcome": "reqmore",
    "no_other": "canthelp.exception-name",
}
_CONCEPT_OF_VALUE = {"confirm": "expl-conf", "no_match": "canthelp", "no_other": "canthelp"}
MOST_LISTED = 6


@dataclass(frozen=True)
class Move:
    """What the assistant says, apart from its wording. Only `DialogueManager` makes moves."""

    kind: str
    slots: tuple[str, ...] = ()
    """The columns that it is about."""
    values: Mapping[str, str] = field(default_factory=dict)
    """All that may fill its placeholders: the row on offer, or the values that were searched."""
    options: Sequence[str] = ()
    """The values of a slot, or the names, that a caller can choose from."""
    then: "Move | None" = None
    """What it goes on to say."""

    @property
    def label(self) -> str:
        """Its kind and, for a question, its slot. A learned policy chooses among these."""
        return f"ask {self.slots[0]}" if self.kind == "ask" else self.kind


class Replies:
    """Takes a builder's template for a move, or else a corpus's, or else writes one in English."""

    def __init__(self, domain: Domain, learned: Mapping[str, Sequence[str]] | None = None) -> None:
        """`learned` has a corpus's templates by `Move.label`, the commonest first."""
        self._domain, self._name = domain, domain.database.name
        self._templates: dict[str, list[str]] = {}
        for label, template in self._own_templates():
            self._templates.setdefault(label, []).append(template)
        for label, templates in (learned or {}).items():
            self._templates.setdefault(label, []).extend(templates)

    def say(self, move: Move) -> Turn:
        """Return the system's turn, with its template and its concepts."""
        template = self._given(move) or self._written(move)
        named = dict.fromkeys(PLACEHOLDER.findall(template))
        text = PLACEHOLDER.sub(lambda match: self._filling(move, match[1]), template)
        concepts = list(self._concepts(move, [slot for slot in named if slot in move.values]))
        if move.then:
            rest = self.say(move.then)
            text, template = f"{text} {rest.text}", f"{template} {rest.template}"
            concepts += rest.concepts or []
        return Turn(
            speaker="system", role="system", text=text, template=template, concepts=concepts
        )

    def problem_with(self, label: str, template: str) -> str | None:
        """Say why a template could state something false, or return None."""
        kind, named = label.partition(" ")[0], set(PLACEHOLDER.findall(template))
        if strange := named - self._domain.slots.keys():
            return f"<{min(strange)}> is no column"
        if kind in ("offer", "inform"):
            if self._name not in named:
                return f"it lacks <{self._name}>"
        elif bool(named) != (kind in _CONCEPT_OF_VALUE):
            return (
                "it can't have placeholders" if named else "it needs a placeholder for each value"
            )
        said = f" {' '.join(spoken_words(PLACEHOLDER.sub(' ', template)))} "
        for slot in self._domain.slots.values() if named else ():
            for value in slot.column.rows_by_value if slot.column.type != "yes or no" else ():
                words = " ".join(spoken_words(value))
                # A row may be called "Ask", and a level "A".
                is_telling = " " in words if slot.name == self._name else len(words) > 2
                if is_telling and f" {words} " in said:
                    return f"it spells out '{value}'. Write <{slot.name}> for that"
        return None

    def _own_templates(self) -> Iterator[tuple[str, str]]:
        for kind, given in self._domain.wording.replies.items():
            if kind not in KINDS:
                raise UserError(f"data.wording: {unknown('reply', kind, KINDS)}")
            if isinstance(given, dict) != (kind == "ask"):
                raise UserError(
                    "data.wording: `ask` must have a text for each column, and no other reply can"
                )
            if isinstance(given, dict):
                pairs = [(f"ask {self._column(slot)}", text) for slot, text in given.items()]
            else:
                pairs = [(kind, text) for text in ([given] if isinstance(given, str) else given)]
            for label, text in pairs:
                template = PLACEHOLDER.sub(lambda match: f"<{self._column(match[1])}>", text)
                if problem := self.problem_with(label, template):
                    raise UserError(f"data.wording: the reply '{text}' is refused, as {problem}")
                yield label, template

    def _column(self, name: str) -> str:
        if not (column := self._domain.slot_named(name)):
            raise UserError(f"data.wording: {unknown('column', name, self._domain.slots)}")
        return column

    def _given(self, move: Move) -> str | None:
        """Return the first template that says all that the move must, and nothing that it can't."""
        needed = set() if move.kind == "ask" else set(move.slots)
        needed |= {self._name} if move.kind in ("offer", "inform") else set()
        for template in self._templates.get(move.label, ()):
            named = set(PLACEHOLDER.findall(template))
            fits = named == needed or (move.kind == "offer" and needed <= named)
            if fits and all(move.values.get(slot, DONT_CARE) != DONT_CARE for slot in named):
                return template
        return None

    def _written(self, move: Move) -> str:
        name, slots = f"<{self._name}>", [slot for slot in move.slots if slot != self._name]
        labels = [self._label(slot) for slot in move.slots]
        clauses = _joined([self._clause(slot) for slot in move.slots], "and")
        facts = _joined([self._clause(slot) for slot in slots], "and")
        match move.kind:
            case "ask":
                word = "How many" if self._is_count(move.slots[0]) else "Which"
                some = "for example " * (len(move.options) > MOST_LISTED)
                return f"{word} {labels[0]} would you like? I have {some}<#options>."
            case "confirm":
                return f"Do you want one where {clauses}?"
            case "offer":
                return f"I suggest {name}." + f" {facts[:1].upper()}{facts[1:]}." * bool(facts)
            case "inform":
                return f"For {name}, {facts}." if facts else f"It is called {name}."
            case "missing" if self._domain.slots[move.slots[0]].column.type == "yes or no":
                return f"Sorry, I don't know about {_joined(labels, 'or')} for {name}."
            case "missing":
                return f"Sorry, I don't have the {_joined(labels, 'or')} of {name}."
            case "no_match":
                return (
                    f"Sorry, I have nothing where {clauses}."
                    if clauses
                    else "Sorry, I have nothing."
                )
            case "no_other":
                return f"Sorry, I have no other one{f' where {clauses}' * bool(clauses)}."
            case "instead" if self._domain.slots[move.slots[0]].column.type == "yes or no":
                return f"Would one do where {labels[0]} is <#options>?"
            case "instead":
                return f"Would another {labels[0]} do, such as <#options>?"
            case "list":
                more = ", and more" * (len(move.options) > MOST_LISTED)
                return f"I have <#names>{more}. Which one would you like?"
        return _FIXED[move.kind]

    def _clause(self, name: str) -> str:
        slot = self._domain.slots[name]
        if slot.column.type == "yes or no":
            return f"“{slot.label}” is <{name}>"
        if self._is_count(name):
            return f"the number of {slot.label} is <{name}>"
        return f"the {slot.label} {'are' if _PLURAL.search(slot.label) else 'is'} <{name}>"

    def _label(self, name: str) -> str:
        slot = self._domain.slots[name]
        return f"“{slot.label}”" if slot.column.type == "yes or no" else slot.label

    def _is_count(self, name: str) -> bool:
        slot = self._domain.slots[name]
        return slot.column.type == "number" and bool(_PLURAL.search(slot.label))

    def _filling(self, move: Move, placeholder: str) -> str:
        if placeholder in move.values:
            return move.values[placeholder]
        slots = [slot for slot in self._domain.slots.values() if slot.name != self._name]
        if placeholder == "#slots":
            usual = [slot for slot in slots if slot.is_askable] or self._domain.searchable
            return _joined([slot.label for slot in usual[:4]], "or")
        if placeholder == "#details":
            details = sorted(slots, key=lambda slot: (slot.is_searchable, slot.is_askable))
            return _joined([slot.label for slot in details[:3]], "or")
        listed = move.options[:MOST_LISTED]
        return _joined(listed, "or") if placeholder == "#options" else ", ".join(listed)

    def _concepts(self, move: Move, stated: Sequence[str]) -> Iterator[Concept]:
        """Yield the move's dialogue acts, under the names that DSTC2 gave them."""
        for slot in stated:
            if move.kind in _CONCEPT_OF_VALUE:
                name = f"{_CONCEPT_OF_VALUE[move.kind]}-{slot}"
            else:
                name = "offer-name" if slot == self._name else f"inform-{slot}"
            yield Concept(name=name, value=move.values[slot])
        if move.kind in ("ask", "missing", "instead"):
            act = "request" if move.kind == "ask" else move.kind
            yield from (Concept(name=f"{act}-{slot}") for slot in move.slots)
        elif not stated or move.kind == "no_other":
            yield Concept(name=_CONCEPT_OF_KIND.get(move.kind, move.kind))


def _joined(parts: Sequence[str], word: str) -> str:
    return f"{', '.join(parts[:-1])} {word} {parts[-1]}" if len(parts) > 1 else "".join(parts)
