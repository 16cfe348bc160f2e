"""Retrains on a coder's labels and refreshes their drafts. `supervisor.py` runs it as a process.

It starts at 5 labels, and retrains whenever the labels have grown by 10%, or 15 seconds after its
last fit if any have changed. From 25 labels on, or at once for a codebook with definitions, it
fetches a small encoder in the background, and encodes each text once.

It prefers too many cuts to too few, as merging is the quicker correction.
"""

import logging
import os
import random
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count, starmap
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from turnlab.analysis.integrity import require_whole_audit
from turnlab.annotator import UsesCodebook
from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue, Turn
from turnlab.errors import UserError
from turnlab.formats import rows_as_segments
from turnlab.formats.work.database import KEEPS_ROWS
from turnlab.formats.work.reading import final_dialogues
from turnlab.formats.work.records import (
    Numbering,
    WorkSegment,
    WorkTurn,
    spans_of,
    with_one_segment,
    work_segments,
)
from turnlab.inference.column_drafts import DraftColumn
from turnlab.inference.elsewhere import COLUMN
from turnlab.inference.fair_tests import without_audit
from turnlab.inference.loaded_model import Model
from turnlab.inference.profile import Profile
from turnlab.inference.spec import ModelSpec
from turnlab.inference.views import checked_segments, input_view, training_view, without_answers
from turnlab.labelling import progress
from turnlab.labelling.adopting import model_numbering
from turnlab.labelling.first_model import open_first_model
from turnlab.labelling.work import Work
from turnlab.labels import NONE
from turnlab.tasks import Task
from turnlab.text.fingerprints import fingerprint
from turnlab.training.recipe import load_recipe

LEAST_LABELS = 5
_LEAST_TO_COMPARE = 25
_TURNS_AT_ONCE = 200
_CUT_THRESHOLD = 0.15
"""This is lower than usual, since undoing a cut takes one key, and making one about five."""
_PATIENCE = 15
"""After this many seconds, even one new label is learned from."""
_LABELS_FOR_ENCODER = 25
"""The encoder is fetched from this many labels on, so that a short visit downloads nothing."""
_LABELS_FOR_CODEBOOK = 300
"""Beyond these, the definitions of a scheme with one act add nothing but time."""
_UNLABELLED_TURNS = 1000
_BY_NUMBERS = Numbering(int, lambda dimension, code: None if code == NONE else int(code))
"""Its own models name codes by number, and say `none` for a role that can have no act."""
_TURNS_TO_ASK, _RETRY_SECONDS = 8, 60
"""A language model is slow, so its drafts are stored a few at a time. It may also fail."""


def fit_fast(
    dialogues: Sequence[Dialogue],
    codebook: Codebook,
    unlabelled: Sequence[Dialogue] = (),
    **settings: Any,
) -> Model:
    """Train `auto` with its fast setting on the checked segments of these dialogues."""
    recipe = load_recipe("auto", {"model.fast": True})
    annotator = (
        ModelSpec(recipe.model.class_path, recipe.model.init_args).with_settings(settings).build()
    )
    if isinstance(annotator, UsesCodebook):
        annotator.codebook = codebook
        annotator.unlabelled = [input_view(rows_as_segments(d)) for d in unlabelled]
    annotator.prepare([training_view(d, True, annotator.tasks, annotator.reads) for d in dialogues])
    return Model(annotator, Profile.of(dialogues, [Task.ACTS]))


class Learner:
    """Does one piece of work in each `step`. It writes drafts and its own state, never a label."""

    def __init__(self, work: Work, first_model: Model | None) -> None:
        self._work, self._first_model = work, first_model
        self.state = work.coder_state().learner
        self.model: Model | None = None
        self._edits, self._labels, self._fitted_at = -1, 0, -_PATIENCE - 1.0
        self._drafts_since_fit, self._measured_edits = 0, -1
        self._verified: tuple[int, str | None] = 0, None
        self._encoder: str | None = None
        self._fitted_with: tuple[str | None, Codebook | None] = None, None
        """The encoder of the last fit and, if that had no labels, its codebook."""
        self._from_codebook = set[int]()
        """The turns that it has drafted without any labels."""
        self._is_slow = first_model is not None and first_model.workload([]) is not None
        self._asked = dict[int, int]()
        """For a slow first model: how many turns of each dialogue it has been through."""
        self._failed_at = -_RETRY_SECONDS - 1.0
        self._report(first_model_error=None)

    def texts_for_encoder(self) -> list[Dialogue]:
        """Return what `fetch_encoder` needs, or nothing while an encoder would be of no use."""
        if self._work.label_totals()[0] >= _LABELS_FOR_ENCODER:
            return self._unlabelled(_TURNS_AT_ONCE)
        return self._unlabelled(_TURNS_AT_ONCE) if self._starts_from_codebook() else []

    def fetch_encoder(self, texts: Sequence[Dialogue], encoder: str = "small") -> None:
        """Download and load an encoder for later fits. Another thread may do this meanwhile."""
        trial = fit_fast([], Codebook.of({"text": ""}), texts, encoder=encoder)
        if getattr(trial.annotator, "encoders", None):  # Offline there is none.
            self._encoder = encoder

    def step(self) -> bool:
        """Retrain, draft or measure, whichever is due. Return whether there was anything to do."""
        edits, (labels, _) = self._work.coder_state().edits, self._work.label_totals()
        # A partly coded segment counts half, so that coding a new dimension is growth too.
        labels += self._work.count_partly_coded() // 2
        has_grown = abs(labels - self._labels) >= max(LEAST_LABELS, self._labels / 10)
        is_due = edits != self._edits and (
            has_grown or time.monotonic() - self._fitted_at > _PATIENCE
        )
        codebook = self._work.codebook() if self._starts_from_codebook() else None
        is_due |= bool(self._encoder) and self._fitted_with != (self._encoder, codebook)
        stale = self._stale()
        # What is open gets its drafts before the next fit, however fast the labels come.
        if is_due and (not stale or self._drafts_since_fit):
            self._edits, self._labels = edits, labels
            self.retrain()
        elif stale:
            self._report(activity="drafting")
            if self._is_slow and not self.model:
                self._ask_first_model(stale[0])
            else:
                self.draft(stale)
        elif edits == self._edits and (
            (team_edits := self._work.count_team_edits()) != self._measured_edits
        ):
            self._measure(team_edits)  # The audit has other coders' answers too.
        else:
            self._report(activity="waiting")
            return False
        return True

    def retrain(self) -> None:
        """Fit on all labels. The new model drafts, unless the first one still labels better."""
        dialogues = self._learnable()
        self._fitted_at, self._drafts_since_fit = time.monotonic(), 0
        codebook = self._work.codebook() if self._starts_from_codebook() else None
        self._fitted_with = self._encoder, codebook
        if (labels := checked_segments(dialogues)) < LEAST_LABELS:
            if codebook and self._encoder and (texts := self._unlabelled(_UNLABELLED_TURNS)):
                self._report(activity="learning")
                self.model = fit_fast([], codebook.named_by_numbers(), texts, encoder=self._encoder)
                self._work.outdate_drafts()
                self._report(from_codebook=True)
            return
        self._report(activity="learning")
        has_failed = self.state.get("first_model_error")
        if self._first_drafts and not (has_failed or self._beats_first_model(dialogues, labels)):
            return
        self.model = self._fit(dialogues, cut_threshold=_CUT_THRESHOLD)
        self._fitted_at = time.monotonic()
        self._work.outdate_drafts()
        self._report(learned_from=labels, from_codebook=False, first_model_error=None)

    def draft(self, numbers: Sequence[int], only: range | None = None) -> None:
        """Draft these dialogues anew, or `only` their unchecked turns at these positions."""
        work, model = self._work, self.model or self._first_model
        assert model is not None
        stored = [work.turns(number) for number in numbers]
        is_simple = (codebook := work.codebook()).is_simple
        is_rough = self.state.get("from_codebook") and self.model is not None
        # A model that doesn't cut would take the input's rows, which the coders don't see.
        keeps_turns = model.keeps_rows and bool(self.model or work.setting(KEEPS_ROWS) is False)

        def asked(position: int, turn: WorkTurn) -> Turn:
            """An empty list of segments leaves a turn as context. Other drafts beat rough ones."""
            is_drafted = any(segment.act or segment.draft for segment in turn.segments)
            if (only is not None and (position not in only or turn.is_done)) or (
                is_rough and is_drafted and turn.id not in self._from_codebook
            ):
                return turn.turn.replace(segments=[])
            if is_rough:
                self._from_codebook.add(turn.id)
            to_complete = _to_complete(turn, self.model)
            return with_one_segment(to_complete) if keeps_turns else to_complete

        drafts = model.predict(
            Dialogue(id=str(number), turns=[]).replace(turns=list(starmap(asked, enumerate(turns))))
            for number, turns in zip(numbers, stored, strict=True)
        )
        numbering = _BY_NUMBERS if self.model else model_numbering(work)
        with work.transaction():
            for number, turns, draft in zip(numbers, stored, drafts, strict=True):
                versions = work.text_versions(number)  # A text may have been edited meanwhile.
                for turn, drafted in zip(turns, draft.turns, strict=True):
                    if any(s.act for s in drafted.segments or []) and (
                        versions.get(turn.id) == turn.text_version
                    ):
                        segments = list(map(_as_draft, work_segments(drafted, numbering)))
                        if not is_simple:  # This drops the dimensions that don't apply.
                            segments = work.updated(turn, segments, codebook)
                        work.put_drafts(turn.id, segments)
                if only is None or only.stop >= len(turns):
                    work.mark_drafted(number)
        self._drafts_since_fit += 1

    def _ask_first_model(self, number: int) -> None:
        """Draft a dialogue's next few turns. After a failure, learning goes on without drafts."""
        start = self._asked.get(number, 0)
        try:
            self.draft([number], range(start, start + _TURNS_TO_ASK))
        except UserError as error:
            self._note_failure(error)
            return
        self._asked[number] = start + _TURNS_TO_ASK
        if self._asked[number] >= len(self._work.text_versions(number)):
            del self._asked[number]
        self._report(first_model_error=None)

    def _note_failure(self, error: UserError) -> None:
        self._failed_at = time.monotonic()
        self._report(first_model_error=str(error))

    def _fit(self, dialogues: Sequence[Dialogue], **settings: Any) -> Model:
        codebook, settings["encoder"] = self._work.codebook().named_by_numbers(), self._encoder
        is_early = checked_segments(dialogues) < _LABELS_FOR_CODEBOOK and self._codebook_tells()
        for task in self._first_model.annotator.reads if self._first_model else ():
            if isinstance(task, DraftColumn):
                with suppress(UserError):  # No labelled row has a draft in that column yet.
                    return fit_fast(dialogues, codebook, drafts=task[len(COLUMN) :], **settings)
        if is_early and self._encoder:
            unlabelled = self._unlabelled(_UNLABELLED_TURNS, self._work.labelled_dialogues())
            return fit_fast(dialogues, codebook, unlabelled, **settings)
        return fit_fast(dialogues, Codebook() if codebook.is_simple else codebook, **settings)

    def _codebook_tells(self) -> bool:
        """Tell whether it says enough to draft from. Bare names serve only single utterances."""
        codes = self._work.codebook().codes
        if any(code.definition or code.examples for code in codes):
            return len(codes) > 1
        first = self._work.dialogue_numbers()[:3]
        return len(codes) > 1 and [len(self._work.text_versions(n)) for n in first] == [1, 1, 1]

    def _starts_from_codebook(self) -> bool:
        return not (self._first_model or self.state.get("learned_from")) and self._codebook_tells()

    def _unlabelled(self, turns: int, but: Iterable[int] = ()) -> list[Dialogue]:
        """Return random dialogues outside a test split, without labels, with so many turns."""
        numbers, found = sorted({*self._work.dialogue_numbers()}.difference(but)), []
        random.Random(0).shuffle(numbers)
        for dialogue in self._work.dialogues(numbers, change=lambda t: t._replace(segments=[])):
            if turns <= 0:
                break
            if dialogue.split != "test":
                found.append(without_answers(dialogue.replace(turns=dialogue.turns[:turns])))
                turns -= len(dialogue.turns)
        return found

    def _measure(self, edits: int) -> None:
        """Add a point to the curve on the audit, or note that it is complete."""
        if problem := self._audit_problem():
            self._measured_edits = edits
            self._report(curve=None, verdict=f"There is no score, since {problem}")
            return
        curve = progress.extended(
            self.state.get("curve"), self._audit(), self._learnable, self._fit
        )
        if curve is None:
            self._measured_edits = edits
        else:
            self._report(activity="measuring", curve=curve, verdict=progress.verdict(curve))

    def _audit_problem(self) -> str | None:
        """Return what an imported audit lacks, if anything. No edit on the page changes that."""
        size = self._work.count_audit_records()
        if size != self._verified[0]:
            try:
                require_whole_audit(final_dialogues(self._work))
                self._verified = size, None
            except UserError as error:
                self._verified = size, str(error)
        return self._verified[1]

    @property
    def _first_drafts(self) -> bool:
        return self._first_model is not None and not self.state.get("learned_from")

    def _stale(self) -> list[int]:
        """Return the next batch of dialogues that lack the newest drafts."""
        if not (self.model or self._first_drafts):
            return []
        if self._is_slow and not self.model:
            if time.monotonic() - self._failed_at < _RETRY_SECONDS:
                return []
            if self._work.setting("ask about all calls"):
                return list(self._work.outdated_dialogues(1))
            # Each answer may cost money, so it is asked only about what the coder is about to see.
            focus = self._work.coder_state().focus
            near = {focus, *self._work.own_dialogues(focus, 1)}
            return [
                number
                for number in sorted(near & self._work.outdated_dialogues(2).keys())
                if not any(turn.is_double_coded for turn in self._work.turns(number))
            ]
        numbers, total = [], 0
        for number, turns in self._work.outdated_dialogues(_TURNS_AT_ONCE).items():
            numbers.append(number)
            if (total := total + turns) >= _TURNS_AT_ONCE:
                break
        return numbers

    def _learnable(self, most: int | None = None) -> list[Dialogue]:
        """Return the labels outside the audit and a test split, or about the first `most`."""
        turns, labels = set(), 0
        for turn, checked in self._work.labels_outside_audit().items():
            if most is None or labels < most:
                turns.add(turn)
                labels += checked

        def own(turn: WorkTurn) -> WorkTurn:
            """Without its draft, a partly coded segment is a label of the other dimensions."""
            kept = turn.segments if turn.id in turns else []
            return turn._replace(segments=[s.without_draft() if s.codes else s for s in kept])

        found = self._work.dialogues(
            self._work.labelled_dialogues(), acts_as_numbers=True, change=own
        )
        return [without_audit(d) for d in found if d.split != "test" and any(d.acts())]

    def _audit(self) -> list[Dialogue]:
        numbers = self._work.audited_dialogues()
        return list(final_dialogues(self._work, numbers, acts_as_numbers=True))

    def _beats_first_model(self, dialogues: list[Dialogue], labels: int) -> bool:
        """Compare the two on every fourth labelled turn, after learning from the other turns."""
        assert self._first_model is not None
        codebook, theirs = self._work.codebook(), model_numbering(self._work)
        numbers = (theirs.code(c.dimension, c.code) for c in self._first_model.codebook.codes)
        if self._first_model.codebook and not any(map(codebook.current_number, numbers)):
            return True
        if labels < _LEAST_TO_COMPARE:
            return False
        turns = count()
        is_test = [
            [Task.ACTS.is_answered(t) and not t.draft and next(turns) % 4 == 3 for t in d.turns]
            for d in dialogues
        ]
        train, test = (
            [
                d.replace(
                    turns=[
                        t if flag == side else t.replace(segments=None)
                        for t, flag in zip(d.turns, flags, strict=True)
                    ]
                )
                for d, flags in zip(dialogues, is_test, strict=True)
            ]
            for side in (False, True)
        )

        def question(dialogue: Dialogue) -> Dialogue:
            """An empty list of segments spares a language model the turns that aren't tested."""
            turns = [
                Task.ACTS.without_answer(turn, keep_boundaries=True)
                if Task.ACTS.is_answered(turn)
                else turn.replace(segments=[])
                for turn in dialogue.turns
            ]
            return dialogue.replace(turns=turns)

        def hits(model: Model, numbering: Numbering) -> int:
            """Count the dimensions of segments in which the model gives just the coder's codes."""

            def right(true: str | None, guess: str | None) -> int:
                guess = guess and numbering.label(guess)
                if not (true and guess):
                    return 0
                found = codebook.codes_of_stored(guess)
                return sum(found.get(d) == own for d, own in codebook.codes_of_stored(true).items())

            asked = [d for d in test if any(d.acts())]
            found = model.predict(map(question, asked))
            return sum(
                right(true.act, guess.act)
                for reference, draft in zip(asked, found, strict=True)
                for turn, answered in zip(reference.turns, draft.turns, strict=True)
                for true, guess in zip(turn.segments or [], answered.segments or [], strict=False)
            )

        own = hits(self._fit(train), _BY_NUMBERS)
        try:
            return own > hits(self._first_model, theirs)
        except UserError as error:
            self._note_failure(error)
            return False

    def _report(self, **changes: object) -> None:
        if (state := self.state | changes) != self.state:
            self.state = state
            self._work.set_learner_state(state)


def _to_complete(stored: WorkTurn, own_model: Model | None) -> Turn:
    """Return a turn with the coder's cuts, and with those of their codes that the model knows."""
    if not stored.is_touched:
        return stored.turn
    known = own_model.codebook.dimensions if own_model else {}
    spans = spans_of(stored.segments)
    for position, segment in enumerate(stored.segments):
        given = {
            name: list(map(str, found))
            for number, found in segment.codes.items()
            if (name := str(number)) in known and all(str(n) in known[name].codes for n in found)
        }
        if given and not segment.checked:
            spans[position] = spans[position].replace(checked_codes=given)
    return stored.turn.replace(segments=spans)


def _as_draft(segment: WorkSegment) -> WorkSegment:
    """Among the drafts, no code may pass for the coder's, who can still take it back."""
    if not segment.codes:
        return segment
    return segment.replace(draft=segment.draft | segment.codes, codes={}, checked=False)


def main(path: str, coder: str, model: str, store: str, trust_code: str) -> None:
    """Work until the coder is gone, or standard input closes as the server ends in any way."""

    def watch() -> None:
        sys.stdin.read()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    with suppress(AttributeError):
        os.nice(10)  # The page comes first.
    logging.disable(logging.WARNING)
    # A second server's learner waits here, and takes over if the first one ends.
    lock = user_cache_path("turnlab", ensure_exists=True) / f"{fingerprint([path, coder])}.lock"
    with FileLock(lock), Work.open(Path(path), coder) as work:
        first = open_first_model(work, model, store, bool(trust_code)) if model else None
        learner, encoder = None, os.environ.get("TURNLAB_LABEL_ENCODER", "small")
        while coder in work.coder_names():
            learner = learner or Learner(work, first)
            if encoder != "none" and (texts := learner.texts_for_encoder()):
                # A download may take minutes, and drafts go on without the encoder meanwhile.
                fetch = partial(learner.fetch_encoder, texts, encoder)
                threading.Thread(target=fetch, daemon=True).start()
                encoder = "none"
            if not learner.step():
                time.sleep(0.5)
    os._exit(0)  # An ordinary exit would wait for the thread that reads standard input.


if __name__ == "__main__":
    main(*sys.argv[1:])
