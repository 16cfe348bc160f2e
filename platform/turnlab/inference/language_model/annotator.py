"""The annotator behind `llm:NAME` and the recipe `llm`.

Each segment is one request, so a failure costs only one segment. Text is cut after each sentence,
unless the segments are given or the user's checked rows are hardly ever cut. A refusal, a broken
answer or an overlong prompt is retried once with a shorter prompt.

Consent to send text is not a setting, so that no file can hold it.
"""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from turnlab.annotator import Learned
from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue, Segment
from turnlab.errors import UserError, require
from turnlab.inference.elsewhere import LLM, NO_DRAFT, Drafter, Drafting, Workload, is_open
from turnlab.inference.language_model import cache
from turnlab.inference.language_model.prompts import Example, Prompt, Prompter, examples_in
from turnlab.inference.language_model.service import Service, checked_address
from turnlab.inference.profile import are_coded_units
from turnlab.inference.schemes import scheme_of
from turnlab.inference.views import training_view
from turnlab.text.tokens import count_words, sentence_spans

log = logging.getLogger(__name__)

_BYTES_A_TOKEN = 4
_ABBREVIATION = re.compile(r"\b(Mrs?|Ms|Dr|Prof|e\.g|i\.e)\.\Z")
_Asked = tuple[int, Segment, Prompt]
"""A turn's position, one of its segments, and the prompt for that."""


class LanguageModel(Drafter):
    """Asks a language model for the codes of each segment (docs/drafts.md)."""

    learns_from_partial_turns = True

    def __init__(
        self,
        name: str = "",
        url: str = "",
        instructions: str = "",
        examples: int = 5,
        context: int = 3,
        temperature: float | None = 0.0,
        requests: int = 4,
        timeout: float = 120.0,
    ) -> None:
        """Describe the model and its prompt. The key comes from TURNLAB_LLM_KEY.

        Args:
            name: What its server calls the model.
            url: The server's address, such as http://127.0.0.1:8080/v1.
            instructions: Your own words for the prompt, such as what the study is about.
            examples: How many of the most similar checked segments a prompt shows.
            context: How many earlier turns a prompt shows. Unless it is 0, the next one shows too.
            temperature: The sampling temperature. With null, or if the model refuses one, the
                server's own is used.
            requests: How many requests run at once.
            timeout: How many seconds a request may take before it is tried again.
        """
        if not name.strip():
            raise UserError("name the language model, as in llm:NAME or --model.name NAME")
        checked_address(url)
        require(
            examples=(examples >= 0, "0 or more"),
            context=(context >= 0, "0 or more"),
            requests=(1 <= requests <= 64, "from 1 to 64"),
            timeout=(timeout > 0, "above 0"),
        )
        self._name, self._url, self._instructions = name.strip(), url, instructions
        self._shots, self._context, self._requests = examples, context, requests
        self._temperature, self._timeout = temperature, timeout
        self._examples: list[Example] = []
        self._is_stored = False
        self._roles_without_codes = set[str]()

    @property
    def origin(self) -> str:  # type: ignore[override]
        served = self._service.served
        return f"{LLM}{self._name}" + (f" ({served})" if served else "")

    def connect(self, drafting: Drafting) -> None:
        """Consent counts only for an address that the user names, and not for a stored one."""
        self._url = drafting.llm_url or self._url
        self.may_send = drafting.send_text and bool(drafting.llm_url)
        vars(self).pop("_service", None)

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        self.codebook = scheme_of(dialogues, self.codebook)
        self._keep(dialogues)

    def inspect(self, dialogues: Iterable[Dialogue]) -> None:
        """Refuse an input for none of whose roles the codebook has a code."""
        roles = {turn.evident_role for dialogue in dialogues for turn in dialogue.turns}
        codes = self.codebook.codes
        if roles and not any(code.allows(role) for code in codes for role in roles):
            own = dict.fromkeys(role for code in codes for role in code.roles)
            raise UserError(
                f"the codebook's codes are for {' and '.join(own)}, and none for "
                f"{' or '.join(sorted(map(str, roles)))}. Give the speakers its roles with --roles."
            )

    def take_examples(self, dialogues: Iterable[Dialogue]) -> Collection[Dialogue]:
        """A stored model keeps those that it was measured with."""
        if self._is_stored or not self._shots:
            return ()
        pairs = ((d, training_view(d, partial_turns=True)) for d in dialogues if any(d.acts()))
        checked = [(dialogue, view) for dialogue, view in pairs if any(view.acts())]
        self._keep([view for _, view in checked])
        return [dialogue for dialogue, _ in checked]

    def _keep(self, views: Sequence[Dialogue]) -> None:
        self._examples = [e for view in views for e in examples_in(view)] if self._shots else []
        self.keeps_rows = bool(views) and are_coded_units([t for view in views for t in view.turns])
        vars(self).pop("_prompter", None)

    def export(self) -> Learned:
        codes = self.codebook.to_json().decode()
        tables = {"codebook": codes, "examples": self._examples, "keeps_rows": self.keeps_rows}
        return Learned(tables, {})

    def restore(self, learned: Learned) -> None:
        self.codebook = Codebook.from_json(learned.tables["codebook"])
        self._examples = [Example(*fields) for fields in learned.tables["examples"]]
        self.keeps_rows, self._is_stored = learned.tables["keeps_rows"], True

    def training_text(self) -> str:
        return (
            "every checked segment, as an example" if self._shots else "none of the training text"
        )

    def workload(self, views: Iterable[Dialogue]) -> Workload:
        service, seen, words, size = self._service, set[str](), 0, 0
        for view in views:
            for position, segment, prompt in self._asked(view):
                key = service.key_of(prompt)
                if _has_choice(prompt) and key not in seen and cache.read(key) is None:
                    seen.add(key)
                    words += count_words(view.turns[position].text[segment.start : segment.end])
                    size += len(prompt.system.encode()) + len(prompt.user.encode())
        tokens = size // _BYTES_A_TOKEN
        return Workload(service.place, len(seen), words, tokens, service.needs_consent)

    def first_prompt(self, views: Iterable[Dialogue]) -> str | None:
        return next((str(prompt) for view in views for *_, prompt in self._asked(view)), None)

    def annotate(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        if self._service.needs_consent:
            self.workload(dialogues).require_consent()
        asked = [
            [(*one, self._service.key_of(one[2])) for one in self._asked(d)] for d in dialogues
        ]
        prompts = {key: p for found in asked for _, _, p, key in found if _has_choice(p)}
        labels = self._service.labels(prompts, self._prompter.label, self._requests)
        answered = []
        for dialogue, found in zip(dialogues, asked, strict=True):
            segments = dict[int, list[Segment]]()
            for position, segment, prompt, key in found:
                self._roles_without_codes.update([] if key in prompts else [str(prompt.role)])
                usual = NO_DRAFT if key in prompts else self._prompter.label("{}", prompt.role)
                segments.setdefault(position, []).append(
                    segment.replace(act=labels.get(key, usual))
                )
            turns = [t.replace(segments=segments.get(n)) for n, t in enumerate(dialogue.turns)]
            answered.append(dialogue.replace(turns=turns))
        return answered

    def usage(self) -> dict[str, float]:
        """Count the tokens, with those of cached answers, so that prompts can be compared."""
        counts, kinds = self._service.counts, ("", "cached_", "trial_")
        names = ("prompt_tokens", "completion_tokens")
        return {name: sum(counts[kind + name] for kind in kinds) for name in names} | {
            "cached_answers": counts["cached_answers"],
            "new_answers": counts["answers"],
            "undrafted": self._service.failures.total(),
        }

    def log_outcome(self) -> None:
        counts = self._service.counts
        read, written = (
            counts[n] + counts[f"trial_{n}"] for n in ("prompt_tokens", "completion_tokens")
        )
        log.info(
            "Answers of %s: %s new, %s from the cache. Tokens spent: %s in prompts, %s in answers.",
            self.origin,
            *map("{:,}".format, (counts["answers"], counts["cached_answers"], read, written)),
        )
        if bare := counts["bare"]:
            log.info("Answered only on a second try, without neighbours or examples: %d.", bare)
        for cause, count in self._service.failures.most_common():
            log.warning("warning: segments without a draft, as %s: %d.", cause, count)
        for role in sorted(self._roles_without_codes):
            log.warning(
                "warning: the codebook has no code for the role %s, so its turns got no drafts.",
                role,
            )
        for tally in (counts, self._service.failures, self._roles_without_codes):
            tally.clear()

    def _asked(self, view: Dialogue) -> Iterator[_Asked]:
        """Yield the segments to code. They are cut here, so no answer can alter the text."""
        for position, turn in enumerate(view.turns):
            if is_open(turn):
                is_whole = self.keeps_rows or len(view.turns) == 1
                spans = [(0, len(turn.text))] if is_whole else _sentences(turn.text)
                segments = turn.segments or [Segment(start=a, end=b) for a, b in spans]
                prompts = self._prompter.prompts(view.turns, position, segments)
                yield from ((position, *pair) for pair in zip(segments, prompts, strict=True))

    @cached_property
    def _prompter(self) -> Prompter:
        settings = self._instructions, self._context, self._shots
        return Prompter(self.codebook, *settings, self._examples)

    @cached_property
    def _service(self) -> Service:
        return Service(self._name, self._url, self.may_send, self._temperature, self._timeout)


def _sentences(text: str) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for start, end in sentence_spans(text):
        goes_on = spans and _ABBREVIATION.search(text, max(spans[-1][1] - 5, 0), spans[-1][1])
        spans.append((spans.pop()[0] if goes_on else start, end))
    return spans


def _has_choice(prompt: Prompt) -> bool:
    """It is false where the codebook has no code for the speaker's role."""
    return bool(prompt.schema["properties"])
