"""How `auto` annotates: one blend cuts the turns, and others label the segments."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from turnlab.annotator import Annotator, Learned, UsesCodebook
from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue, Segment, Turn
from turnlab.inference.column_drafts import DraftColumn
from turnlab.labels import NONE, codes_of
from turnlab.tasks import Task
from turnlab_modules.acts.arrays import Floats
from turnlab_modules.acts.auto.blend import Blend, Block, Candidates
from turnlab_modules.acts.auto.coder import Coder, Drafts
from turnlab_modules.acts.auto.features import (
    CODEBOOK,
    DRAFTS,
    Gaps,
    Segments,
    gap_features,
    inner_gaps,
    places,
    segment_features,
    units_of,
)
from turnlab_modules.acts.auto.labeller import Labeller
from turnlab_modules.acts.auto.prototypes import Prototypes
from turnlab_modules.acts.auto.sentence_encoder import OnnxEncoder, SentenceEncoder
from turnlab_modules.acts.auto.word_patterns import WordPatterns
from turnlab_modules.acts.code_columns import CodeColumns
from turnlab_modules.acts.drafts import with_segments
from turnlab_modules.acts.iso_runtime import IsoRuntime, IsoTagging
from turnlab_modules.acts.spellings import Spellings
from turnlab_modules.acts.tag_decoding import segment_firsts
from turnlab_modules.acts.token_stream import token_stream

log = logging.getLogger(__name__)

NO_ACT = "no-act"


class AutoRuntime(Annotator, UsesCodebook):
    """A fitted `Auto`, which runs without torch, SciPy or scikit-learn."""

    tasks = (Task.ACTS,)
    tables: dict[str, Any]
    labeller: Labeller | Coder
    """A `Coder` where a codebook has more to say than which acts there are."""
    cutter: Blend | None
    tagger: IsoTagging | None
    """A copy of acts-en, if a blend uses its states."""
    encoders: list[SentenceEncoder]
    """The encoders that the blends use."""
    patterns: dict[str, WordPatterns]
    """By the name of their encoder."""
    prototypes: Prototypes | None = None
    """What the codebook's words say, if some of its codes had no labels."""
    _has_warned = False

    def __init__(self, abstain: float, cut_threshold: float, drafts: str | None = None) -> None:
        super().__init__()
        self.abstain, self.cut_threshold, self.drafts = abstain, cut_threshold, drafts
        self.reads = (DraftColumn(drafts),) if drafts else ()

    @property
    def spellings(self) -> Spellings:
        return Spellings(self.tables.get("spellings"))

    def annotate(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        cut, certainties = zip(*map(self._cut, dialogues), strict=True)
        segments = [Segments(dialogue, spellings=self.spellings) for dialogue in cut]
        if not (roles := [role for dialogue in segments for role in dialogue.roles]):
            return list(cut)
        features = segment_features(
            segments, self.tables["roles"], self.tagger, self.encoders, self.patterns
        )
        if isinstance(self.labeller, Labeller):
            probabilities, chosen = self.labeller.label(features, roles, places(segments))
            acts = self.labeller.acts
        else:
            checked = [
                s.checked_codes or {} for d in cut for t in d.turns for s in t.segments or []
            ]
            features = {**features, **self._scoring_candidates(segments, self.labeller.columns)}
            if DRAFTS in self.labeller.candidates:
                self._warn_without_drafts(segments)
            drafts = self.labeller.draft(features, roles, places(segments), checked)
            if self.tables["gives_codes"]:
                return _with_codes(cut, self.labeller.columns, drafts, np.concatenate(certainties))
            # A role that can have none of the acts gets the label that a reader gives it.
            has_none = ~drafts.chosen.any(axis=1)
            probabilities = np.column_stack([drafts.probabilities, has_none])
            chosen = np.column_stack([drafts.chosen, has_none]).argmax(axis=1)
            acts = [*(code for _, code, _ in self.labeller.columns.columns), NONE]
        confidences = np.concatenate(certainties) * probabilities[np.arange(len(roles)), chosen]
        if self.abstain:
            # As one more act, with the probability that the rejected one had.
            highest = probabilities.max(axis=1)
            is_rejected = highest < np.quantile(self.tables["quantiles"], self.abstain)
            probabilities = np.column_stack([probabilities, is_rejected * highest])
            acts, chosen = [*acts, NO_ACT], np.where(is_rejected, len(acts), chosen)
        limits = np.cumsum([len(dialogue.wanted) for dialogue in segments])[:-1]
        parts = (np.split(whole, limits) for whole in (probabilities, confidences, chosen))
        return [
            with_segments(dialogue.dialogue, dialogue.stream, dialogue.spans, acts, *its_parts)
            for dialogue, *its_parts in zip(segments, *parts, strict=True)
        ]

    def export(self) -> Learned:
        kind = "labeller" if isinstance(self.labeller, Labeller) else "coder"
        parts: dict[str, Any] = {kind: self.labeller, "cutter": self.cutter, "tagger": self.tagger}
        parts["prototypes"] = self.prototypes
        parts |= {
            f"patterns{n}": self.patterns.get(e.tables["name"]) for n, e in enumerate(self.encoders)
        }
        exported = {name: part.export() for name, part in parts.items() if part}
        exported |= {f"encoder{n}": encoder.export() for n, encoder in enumerate(self.encoders)}
        return Learned(self.tables, {}).with_parts(exported)

    def restore(self, learned: Learned) -> None:
        self.tables = tables = learned.tables
        if "coder" in tables:
            self.labeller = Coder.restore(learned.part("coder"))
            self.codebook = Codebook.from_json(tables["codebook"])
        else:
            self.labeller = Labeller.restore(learned.part("labeller"))
        self.cutter = Blend.restore(learned.part("cutter")) if "cutter" in tables else None
        self.tagger = self._restored_tagger(learned.part("tagger")) if "tagger" in tables else None
        parts = (learned.part(f"encoder{n}") for n in range(tables["encoders"]))
        self.encoders = list(map(self._restored_encoder, parts))
        if "prototypes" in tables:
            self.prototypes = Prototypes.restore(learned.part("prototypes"))
        self.patterns = {
            encoder.tables["name"]: WordPatterns.restore(learned.part(f"patterns{n}"))
            for n, encoder in enumerate(self.encoders)
            if f"patterns{n}" in tables
        }

    def training_text(self) -> str:
        holds = "weights learned from the training text, by the hashes of its words and phrases"
        if self.labeller.candidates == {CODEBOOK} and not self.cutter:
            holds = "vectors of the codebook's own words"
        if self.patterns:
            holds += ", and an encoder's vectors for the words that three dialogues or more have"
        if self.prototypes:
            holds += ", and for each code the mean vector of the texts that are nearest to it"
        return holds

    def _scoring_candidates(self, segments: Sequence[Segments], columns: CodeColumns) -> Candidates:
        """Return the candidates that score the codes by themselves."""
        units, candidates = units_of(segments), {}
        if self.prototypes:
            scores = self.prototypes.scores(units, self.tagger, self.encoders)
            candidates[CODEBOOK] = [Block(scores.astype(np.float32))]
        if self.drafts:
            labels = [codes_of(label) for label in self._other_drafts(segments)]
            has, _ = columns.table(labels, np.ones((len(units), len(columns.columns)), bool))
            candidates[DRAFTS] = [Block(has.astype(np.float32))]
        return candidates

    def _other_drafts(self, segments: Sequence[Segments]) -> list[str | None]:
        """Return each segment's label in the column of drafts, where it has a valid one."""
        label_at = DraftColumn(str(self.drafts)).reader(self.codebook)
        return [label_at(*dialogue.span(unit)) for dialogue, unit in units_of(segments)]

    def _warn_without_drafts(self, segments: Sequence[Segments]) -> None:
        lacking = (s for s in segments if s.wanted and not any(self._other_drafts([s])))
        if not self._has_warned and (first := next(lacking, None)):
            self._has_warned = True
            log.warning(
                "warning: the model builds on the drafts in the column '%s', and dialogue '%s' "
                "has none. Expect more errors there than its score says.",
                self.drafts,
                first.dialogue.id,
            )

    def _restored_tagger(self, learned: Learned) -> IsoTagging:
        tagger = IsoRuntime(**self.tables["tagger_settings"])
        tagger.restore(learned)
        return tagger

    def _restored_encoder(self, learned: Learned) -> SentenceEncoder:
        return OnnxEncoder.restore(learned)

    def _cut(self, dialogue: Dialogue) -> tuple[Dialogue, Floats]:
        """Cut the turns, and return each segment's probability that both its ends are right."""
        stream = token_stream(dialogue).respelled(self.spellings)
        ends = np.array(stream.must_end, float)
        gaps = inner_gaps(stream)
        if self.cutter and len(gaps := gaps[ends[gaps] == 0]):
            features = gap_features([Gaps(stream, gaps)], self.tagger)
            ends[gaps] = self.cutter.probabilities(features, len(gaps))[:, 1]
        lasts = np.flatnonzero(is_end := ends > self.cut_threshold)
        firsts = segment_firsts(stream, lasts)
        decided = np.r_[0, np.cumsum(np.log(np.where(is_end, ends, 1 - ends)))]
        by_turn: list[list[Segment]] = [[] for _ in dialogue.turns]
        for first, last in zip(firsts, lasts, strict=True):
            (position, start, _), (_, _, end) = stream.places[first], stream.places[last]
            by_turn[position].append(Segment(start=start, end=end))
        for turn, segments in zip(dialogue.turns, by_turn, strict=True):
            for number, given in enumerate((turn.segments or [])[: len(segments)]):
                if given.checked_codes:
                    segments[number] = segments[number].replace(checked_codes=given.checked_codes)
        turns = [t.replace(segments=s) for t, s in zip(dialogue.turns, by_turn, strict=True)]
        return dialogue.replace(turns=turns), np.exp(decided[lasts + 1] - decided[firsts - 1])


def _with_codes(
    dialogues: Sequence[Dialogue], columns: CodeColumns, drafts: Drafts, certainties: Floats
) -> list[Dialogue]:
    """Write the drafts into the segments. `certainties` are the probabilities of their cuts."""
    answers = zip(
        columns.labels(drafts.chosen),
        (certainties * drafts.confidences).tolist(),
        map(columns.shown, drafts.probabilities, drafts.is_drafted),
        strict=True,
    )

    def coded(turn: Turn) -> Turn:
        segments = [
            segment.replace(act=label, confidence=round(confidence, 3), probabilities=shown or None)
            for segment, (label, confidence, shown) in zip(
                turn.segments or [], answers, strict=False
            )
        ]
        return turn.replace(segments=segments)

    return [dialogue.replace(turns=list(map(coded, dialogue.turns))) for dialogue in dialogues]
