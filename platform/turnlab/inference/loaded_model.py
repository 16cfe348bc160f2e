"""`Model`: an annotator with all that is known about it, ready to predict and to be scored."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from itertools import islice, tee
from operator import or_
from typing import Self

from turnlab.analysis.audit import without_records
from turnlab.analysis.integrity import require_whole_audit
from turnlab.annotator import Annotator, UsesCodebook, UsesTable
from turnlab.assistant.database import Database, Search
from turnlab.assistant.domain import Domain
from turnlab.assistant.logs import fitted
from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue, Turn
from turnlab.errors import UserError
from turnlab.formats import rows_as_segments
from turnlab.formats.segment_rows import with_row_segments
from turnlab.inference.account import Account
from turnlab.inference.answering import predict, require_tasks
from turnlab.inference.chain import Chain
from turnlab.inference.column_drafts import DraftColumn
from turnlab.inference.elsewhere import (
    Drafter,
    Workload,
    is_open,
    with_origin,
    without_failures,
    without_origin,
)
from turnlab.inference.evaluation import EvalSet, Evaluation
from turnlab.inference.fair_tests import (
    Spans,
    fair_references,
    learned_spans,
    unlearned,
    without_audit,
)
from turnlab.inference.given import GivenDialogue, as_dialogues
from turnlab.inference.profile import Profile
from turnlab.inference.schemes import (
    described,
    has_codes,
    in_dimensions,
    scheme_of,
    with_codes_back,
    with_named_roles,
    with_open_dimensions,
)
from turnlab.inference.session import Fill, Session, domain_of, members_of
from turnlab.inference.stored_model import StoredModel
from turnlab.inference.views import as_recognised, input_view, reopened, without_answers
from turnlab.labels import codes_of
from turnlab.system.progress import tracked
from turnlab.tasks import Task
from turnlab.text.fingerprints import words_fingerprint

log = logging.getLogger(__name__)


class Model:
    """An annotator that is ready for use, as `turnlab.load` returns it."""

    def __init__(
        self,
        annotator: Annotator,
        profile: Profile | None = None,
        seen: Collection[str] = (),
        seen_in_part: Spans | None = None,
        codebook: Codebook | None = None,
    ) -> None:
        """`profile` describes its training data, and `seen` has its train and dev fingerprints."""
        require_tasks(annotator)
        self.annotator, self.profile, self.seen = annotator, profile, seen
        self._seen_in_part = seen_in_part or {}
        own = annotator.codebook if isinstance(annotator, UsesCodebook) else None
        self.codebook = codebook or own or Codebook.of(annotator.fixed_acts)
        self.corpus = ""
        """The title of the corpus that it was trained on."""
        self.domain = domain_of(annotator)
        """The table that it answers from, if any."""
        self._search: Search | None = None
        self.drafters = [m for m in members_of(annotator) if isinstance(m, Drafter)]
        """The members that are language models or columns."""
        # After a plain Trainer's fit, its DataModule knows what the model saw.
        data = getattr(getattr(annotator, "_trainer", None), "datamodule", None)
        if data is not None and hasattr(data, "division"):
            learned = set(map(words_fingerprint, data.partition.train + data.partition.dev))
            test = [] if data.division.audit_rows else data.partition.test
            self.seen = learned - set(map(words_fingerprint, test))
            self._seen_in_part = learned_spans(data.partition.train + data.partition.dev)

    @classmethod
    def from_stored(cls, stored: StoredModel, device: str | None = None) -> Self:
        """Load a stored model that has been verified."""
        if stored.members:
            return cls.chain([cls.from_stored(member, device) for member in stored.members])
        manifest = stored.manifest
        # A benchmark's test split may hold copies of its training dialogues, yet counts whole.
        seen = {*manifest.training_dialogues, *manifest.dev_dialogues} - {*manifest.test_dialogues}
        annotator = stored.load(device)
        model = cls(annotator, stored.profile, seen, manifest.learned_in_part, stored.codebook)
        model.corpus = manifest.corpus
        return model

    @classmethod
    def chain(cls, members: Sequence["Model"]) -> Self:
        """Return one model that runs these in order."""
        # The first to answer acts decides whether rows are cut, as the others keep its segments.
        profile = min(members, key=lambda member: Task.ACTS not in member.tasks).profile
        seen = {dialogue for member in members for dialogue in member.seen}
        codebook = reduce(or_, (member.codebook for member in members))
        model = cls(Chain(*(member.annotator for member in members)), profile, seen, None, codebook)
        model.corpus = next((member.corpus for member in members if member.corpus), "")
        return model

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The tasks that it answers, such as acts, concepts or a response."""
        return tuple(self.annotator.tasks)

    @property
    def keeps_rows(self) -> bool:
        """Whether it labels each input row as one segment, as it learned from uncut rows."""
        if self.drafters and self.drafters[0].keeps_rows:
            return True
        return self.profile is not None and self.profile.labels_whole_rows

    @property
    def draft_columns(self) -> list[DraftColumn]:
        """The input's columns in which it reads another model's drafts."""
        return [task for task in self.annotator.reads if isinstance(task, DraftColumn)]

    def __call__(self, text: str, role: str | None = "user") -> Turn:
        """Annotate one utterance, with nothing said before it."""
        if not isinstance(text, str):
            raise UserError("a model is called on text. For dialogues, use its method predict.")
        turn = {"speaker": role or "speaker", "role": role, "text": text}
        [dialogue] = self.predict([{"id": "utterance", "turns": [turn]}])
        answered = dialogue.turns[0]
        for task in (task for task in self.tasks if task.per == "dialogue" and task.is_drafted):
            answered = task.with_answer(answered, task.answer(dialogue), is_draft=True)
        return answered

    def use_database(self, database: Database | Search) -> None:
        """Answer from another table's rows from now on, or from those that a function returns."""
        if Task.STATE not in self.tasks:
            raise UserError(
                "searching a database needs a dialogue state, which this model doesn't track"
            )
        if not isinstance(database, Database):
            if Task.SIMULATION not in self.tasks:
                raise UserError("only an assistant can have a function as its back end")
            self._search = database
            return
        self.domain = self.domain.with_rows_of(database) if self.domain else Domain(database)
        for member in members_of(self.annotator):
            if isinstance(member, UsesTable):
                member.use_domain(self.domain)

    def session(self, fill: Fill | None = None) -> Session:
        """Start a call. `fill(reply, dialogue)` fills the placeholders of a model's replies."""
        return Session(self.annotator, self.domain, self._search, fill)

    def prepare_for(self, dialogues: Iterable[Dialogue], examples: bool = True) -> None:
        """Show `llm:NAME` or `column:NAME` a whole input, which may be read more than once.

        A column is looked for in it. With `examples`, a language model takes its checked turns as
        such, but none of an audit or a test split. Other models do nothing.
        """
        for drafter in self.drafters:
            drafter.inspect(with_named_roles(dialogue, self.codebook) for dialogue in dialogues)
            self.codebook |= drafter.codebook
            learnable = (
                with_named_roles(without_audit(dialogue), self.codebook)
                for dialogue in (dialogues if examples else ())
                if dialogue.split != "test"
            )
            if taken := list(drafter.take_examples(learnable)):
                self.seen = {*self.seen, *map(words_fingerprint, taken)}
                self._seen_in_part = {**self._seen_in_part, **learned_spans(taken)}

    def workload(
        self, dialogues: Iterable[Dialogue], asr: bool = False, **options: bool
    ) -> Workload | None:
        """Return what `drafts` would send to a language model, or None if it has none."""
        views = self.views(dialogues, asr, **options)
        return next((load for d in self.drafters if (load := d.workload(views))), None)

    def views(
        self, dialogues: Iterable[Dialogue], asr: bool = False, **options: bool
    ) -> Iterator[Dialogue]:
        """Yield what `drafts` would show the model of each dialogue."""
        for dialogue in dialogues:
            asked = self._as_asked(dialogue, asr, **options)
            asked = as_recognised(asked) if asr else asked
            yield input_view(asked, asr, self.tasks, self.annotator.reads)

    def predict(self, dialogues: Iterable[GivenDialogue], asr: bool = False) -> list[Dialogue]:
        """Return copies with drafts where labels were lacking. `asr` reads what was heard."""
        given: Iterable[Dialogue] = as_dialogues(dialogues)
        if self.drafters and (load := self.workload(given := list(given), asr)):
            load.require_consent()
        drafts = list(self.drafts(given, asr))
        for drafter in self.drafters:
            drafter.log_outcome()
        return drafts

    def drafts(
        self,
        dialogues: Iterable[Dialogue],
        asr: bool = False,
        *,
        account: Account | None = None,
        may_pack: bool = False,
        may_part: bool = False,
        **options: bool,
    ) -> Iterator[Dialogue]:
        """Yield each dialogue with its drafts, holding only a few at a time.

        The `options` are `redraft`, `ignore_labels` and `given_segments`, as in `turnlab.predict`.
        An `account` is told what the model is asked. With `may_pack`, a very long dialogue may come
        back with `PackedTurns`. With `may_part`, a turn ends at a segment that got no draft.
        """
        asked = (self._as_asked(dialogue, asr, **options) for dialogue in dialogues)
        asked = (account.note(dialogue) if account else dialogue for dialogue in asked)
        if self.drafters:
            drafts = self._from_elsewhere(asked, asr, may_part)
        else:
            drafts = predict(self.annotator, asked, asr, may_pack)
        return drafts if self.codebook.is_simple else map(with_codes_back, drafts)

    def _as_asked(
        self,
        dialogue: Dialogue,
        asr: bool,
        redraft: bool = False,
        ignore_labels: bool = False,
        given_segments: bool = False,
    ) -> Dialogue:
        """Clear what is to be drafted again, and keep the rows that must stay whole."""
        keeps_rows = self.keeps_rows and not asr
        if Task.ACTS in self.tasks:
            dialogue = with_named_roles(dialogue, self.codebook)
            if ignore_labels:  # An audit's labels are all that it is for, so this ends it.
                dialogue = without_records(dialogue)
            # No model may cut the rows of an audit anew.
            turns = [with_row_segments(t) if t.is_audited else t for t in dialogue.turns]
            dialogue = dialogue.replace(turns=turns)
        if redraft or ignore_labels:
            dialogue = reopened(dialogue, self.tasks, ignore_labels, given_segments or keeps_rows)
            if not any(turn.is_draft("segments") or turn.audit_record for turn in dialogue.turns):
                dialogue = without_origin(dialogue)
        if Task.ACTS in self.tasks and not asr:
            dialogue = self._with_open_dimensions(dialogue, redraft)
        return rows_as_segments(dialogue) if keeps_rows else dialogue

    def _from_elsewhere(
        self, dialogues: Iterable[Dialogue], asr: bool, may_part: bool
    ) -> Iterator[Dialogue]:
        """Draft them, clear the segments that got no draft, and name who made the others."""
        inputs, copies = tee(dialogues)
        for draft, given in zip(predict(self.annotator, inputs, asr), copies, strict=True):
            if asr or any(map(is_open, given.turns)):
                draft = with_origin(draft, [drafter.origin for drafter in self.drafters])
            yield without_failures(draft, may_part)

    def _with_open_dimensions(self, dialogue: Dialogue, redraft: bool) -> Dialogue:
        """Ask for the dimensions that partly coded turns lack, and never mix acts with codes."""
        if not self.codebook.is_simple:
            return with_open_dimensions(dialogue, self.codebook, redraft)
        if has_codes([dialogue]):
            raise UserError(
                f"the model gives each segment one act, but dialogue '{dialogue.id}' has codes by "
                "dimension. Train a model for them with `turnlab run auto`, or put this model's "
                "acts in their place with --ignore-labels."
            )
        return dialogue

    def evaluate(
        self, dialogues: Iterable[Dialogue], asr: bool = False, given_segments: bool = False
    ) -> dict[str, float]:
        """Score it on an audit or the test split, or else on all labels that it hasn't seen."""
        return self.evaluation(dialogues, asr, given_segments).scores

    def evaluation(
        self,
        dialogues: Iterable[Dialogue],
        asr: bool = False,
        given_segments: bool = False,
        codebook: Codebook | None = None,
    ) -> Evaluation:
        """Score it as `evaluate` does, and also return the answers and the counts.

        Codes are scored by the rules of the corpus's `codebook`, or else of the model's.
        """
        notes, is_audit = list[str](), False
        dialogues = [fitted(d, self.domain) if self.domain else d for d in dialogues]
        for task in self.tasks:
            task.check_labels(dialogues, "the corpus")
        if self.tasks == (Task.ACTS,):
            require_whole_audit(dialogues)
            dialogues, is_audit = fair_references(dialogues, notes)
        for note in notes:
            log.info("%s", note)
        dialogues, scheme = self._in_own_dimensions(dialogues, codebook or Codebook())
        labelled = [d for d in dialogues if any(task.is_labelled(d) for task in self.tasks)]
        if not labelled:
            raise UserError(f"the corpus has no {' or '.join(self.tasks)} to score the model on")
        test = [dialogue for dialogue in labelled if dialogue.split == "test" and not is_audit]
        in_part = self._seen_in_part if is_audit else {}
        if not (unseen := list(unlearned(test or labelled, self.seen, in_part))):
            raise UserError(
                "the model has learned from all of these dialogues, as train or dev. Name others, "
                "or go by the test scores of its run."
            )
        references = [d for d in unseen if not asr or any(t.asr is not None for t in d.turns)]
        if not references:
            raise UserError("the dialogues have no recogniser output, which --asr scores on")
        log.info("Scoring on %d %s dialogues.", len(references), "test" if test else "labelled")
        if left_out := len(test or labelled) - len(unseen):
            log.info("Left out, as the model has learned from them: %d.", left_out)
        labels = (codes_of(act) for dialogue in references for act in dialogue.acts())
        acts = [(name, code) for codes in labels for name in codes for code in codes[name]]
        known = self.codebook if Task.ACTS in self.tasks else Codebook()
        listed = {(code.dimension, code.code) for code in known.codes}
        if known and 2 * sum(act in listed for act in acts) < len(acts):
            cause = "most of the corpus's acts are unknown to the model"
            references = [without_answers(d, given_segments, [Task.ACTS]) for d in references]
            if not any(task.is_labelled(d) for task in self.tasks for d in references):
                raise UserError(
                    f"{cause}, so a score would mean nothing. Rename them with --recode to the "
                    f"model's: {', '.join(islice(known, 20))}"
                )
            log.info("Acts aren't scored, as %s.", cause)
        progress = lambda views: tracked(views, "Scoring", len(references), "dialogues")  # noqa: E731
        eval_set = EvalSet(references, given_segments, asr, scheme)
        for drafter in self.drafters:
            if load := drafter.workload(eval_set.views(self.annotator)):
                load.announce()
        evaluation = eval_set.evaluate(self.annotator, progress)
        for drafter in self.drafters:
            drafter.log_outcome()
        return evaluation

    def _in_own_dimensions(
        self, dialogues: list[Dialogue], given: Codebook
    ) -> tuple[list[Dialogue], Codebook]:
        """Return the codes that it can be scored on, and their rules. One act has no rules."""
        dialogues = [with_named_roles(dialogue, self.codebook) for dialogue in dialogues]
        if Task.ACTS not in self.tasks or (self.codebook.is_simple and not has_codes(dialogues)):
            return dialogues, Codebook()
        scheme = scheme_of(dialogues, given | self.codebook)
        if self.codebook.is_simple:
            raise UserError(
                f"the model gives each segment one act, but {described(scheme)}. Train a model "
                "for it with `turnlab run auto`."
            )
        if others := [name for name in scheme.dimensions if name not in self.codebook.dimensions]:
            log.info("Not scored, as the model lacks these dimensions: %s.", ", ".join(others))
            if not any(map(Task.ACTS.is_labelled, kept := in_dimensions(dialogues, self.codebook))):
                raise UserError(
                    f"the corpus has no codes in the model's dimensions: "
                    f"{', '.join(self.codebook.dimensions)}"
                )
            dialogues = kept
        return dialogues, scheme
