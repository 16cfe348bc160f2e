"""Fits the annotator of the recipe `auto`. runtime.py has how it annotates.

It fine-tunes nothing, because it makes its choices in nested cross-validation, which is quick only
on frozen features. It favours rare acts by the margin that makes kappa highest, which may cost a
little accuracy. Where a dimension takes several codes, each has the threshold that makes its F1
highest.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from torch.nn import Module

from turnlab.codebook import Code
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError, require
from turnlab.inference.profile import are_coded_units
from turnlab.inference.schemes import scheme_of
from turnlab.inference.stored_model import StoredModel, ready_made
from turnlab.labels import codes_of, is_composite, label_of
from turnlab.model import DialogueModel, Learned, Runtime
from turnlab_modules.acts.arrays import Floats, Ints
from turnlab_modules.acts.auto import torch_encoder
from turnlab_modules.acts.auto.blend import ENOUGH_HELD_OUT, Blend
from turnlab_modules.acts.auto.code_fitting import Examples, fit_coder, with_detectors
from turnlab_modules.acts.auto.coder import Coder
from turnlab_modules.acts.auto.features import (
    CODEBOOK,
    DETECTORS,
    PATTERNS,
    READY_MADE,
    Gaps,
    Segments,
    gap_features,
    inner_gaps,
    places,
    segment_features,
    units_of,
)
from turnlab_modules.acts.auto.labeller import Labeller
from turnlab_modules.acts.auto.prototypes import (
    MOST_TEXTS,
    Prototypes,
    Sample,
    as_utterance,
    definition_of,
)
from turnlab_modules.acts.auto.runtime import AutoRuntime
from turnlab_modules.acts.auto.sentence_encoder import SentenceEncoder
from turnlab_modules.acts.auto.torch_encoder import TorchEncoder
from turnlab_modules.acts.auto.word_patterns import WordPatterns
from turnlab_modules.acts.code_columns import CodeColumns
from turnlab_modules.acts.iso_runtime import IsoRuntime, IsoTagging
from turnlab_modules.acts.iso_tagger import IsoTagger
from turnlab_modules.acts.spellings import Spellings
from turnlab_modules.acts.token_stream import token_stream
from turnlab_modules.layers.onnx_network import GRAPH

log = logging.getLogger(__name__)

_USUAL_ENCODER, _SMALL_ENCODER = "auto", "small"
_MOST_GAPS = 150_000
"""Each gap is 2 KB of features, and more of them hardly improve the cuts."""
_MOST_ROLES = 20
_LEAST_GUESSES = 5


class Auto(AutoRuntime, DialogueModel):
    """Blends n-grams, a frozen pretrained encoder and the states of acts-en, on held-out folds."""

    decoding_settings = frozenset({"abstain", "cut_threshold"})
    needs_dev = False
    needs_labels = False
    learns_from_partial_turns = True

    def __init__(
        self,
        encoder: str | None = _USUAL_ENCODER,
        fast: bool = False,
        abstain: float = 0.0,
        regularisation: float = 1.0,
        cut_threshold: float = 0.5,
        drafts: str | None = None,
    ) -> None:
        """Set up an untrained annotator.

        Args:
            encoder: A Hugging Face encoder's name or folder. `auto` picks those that suit the
                corpus, `small` only the quickest of them, and null none, so nothing is downloaded.
            fast: Use fewer folds, and no encoder unless one is named: a few seconds for a thousand
                labels.
            abstain: Answer no-act below the confidence that rejects this share of held-out
                segments, such as 0.05.
            regularisation: Above 1, the classifiers keep to simpler rules.
            cut_threshold: End a segment where the probability of an end is above this.
            drafts: A column with another model's drafts, to weigh in as far as the labels show
                that they help. The input of `predict` then needs that column too.
        """
        super().__init__(abstain, cut_threshold, drafts)
        require(
            abstain=(0 <= abstain < 1, "at least 0 and below 1"),
            regularisation=(regularisation > 0, "above 0"),
            cut_threshold=(0 < cut_threshold < 1, "between 0 and 1"),
        )
        self.source = None if fast and encoder == _USUAL_ENCODER else encoder
        self.fast, self.folds, self.regularisation = fast, 3 if fast else 5, regularisation

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        segments = [s for d in dialogues if (s := Segments(d, only_labelled=True)).wanted]
        unlabelled = [s for d in self.unlabelled if (s := Segments(d)).wanted]
        if not segments and not (self.codebook and unlabelled):
            raise UserError("auto needs at least one checked segment to learn from")
        if not segments and (self.drafts or self.abstain):
            raise UserError(
                f"model.{'drafts' if self.drafts else 'abstain'} needs checked labels, and the "
                "corpus has none. Check some dialogues, or leave it out."
            )
        tagger = StoredModel(ready_made()["acts-en"]).load()
        assert isinstance(tagger, IsoRuntime)
        self.tagger, seen = tagger, [s.dialogue for s in segments or unlabelled]
        is_english = tagger.is_english(seen)
        acts = [str(act) for dialogue in segments for act in dialogue.acts]
        gives_codes = not self.codebook.is_simple or any(map(is_composite, acts))
        if gives_codes and self.abstain:
            raise UserError(
                "model.abstain needs one act for each segment. In a codebook, let the dimension "
                "be optional."
            )
        are_utterances = all(len(d.turns) == 1 for d in dialogues or seen)
        self.encoders = encoders = self._encoders(
            is_english, are_utterances, gives_codes or not segments
        )

        self.cutter = self._fit_cutter([s.dialogue for s in segments])
        roles = [role for dialogue in segments for role in dialogue.roles]
        usual_roles = [role for role, _ in Counter(roles).most_common(_MOST_ROLES)]
        self.patterns, self.prototypes = {}, None
        self.codebook = scheme_of(dialogues, given := self.codebook)
        columns = CodeColumns.of(self.codebook, acts)
        guessed = self._fit_prototypes(segments, unlabelled, columns, is_english)
        is_described = any(c.roles or c.definition or c.examples for c in given.codes)
        if not segments:
            self.labeller, highest = Coder.unfitted(columns, CODEBOOK), np.zeros(0)
            self._say_how_promising(columns, bool(encoders))
        elif gives_codes or is_described or guessed or self.drafts:
            self.labeller, highest = self._fit_coder([*segments, *guessed], usual_roles, columns)
        else:  # A codebook that only lists acts leaves a simple scheme to the usual labeller.
            self.codebook = given
            features = segment_features(segments, usual_roles, self.tagger, encoders)
            folds = _folds([len(dialogue.wanted) for dialogue in segments], self.folds, acts)
            self.labeller, highest = Labeller.fit(
                features, acts, roles, places(segments), folds, self.regularisation
            )

        used = {*self.labeller.candidates, *(self.cutter.weights if self.cutter else ())}
        self.patterns = {
            n: p for n, p in self.patterns.items() if used & {n + PATTERNS, n + DETECTORS}
        }
        used |= self.patterns.keys()
        self.prototypes = self.prototypes if CODEBOOK in used else None
        if self.prototypes:
            used |= {encoder.tables["name"] for encoder in encoders}
            used |= {READY_MADE} if self.prototypes.of_acts.any() else set()
        self.tagger = self.tagger if READY_MADE in used else None
        self.encoders = [encoder for encoder in encoders if encoder.tables["name"] in used]
        log.info("  %s", self._describe())
        quantiles = np.quantile(highest if len(highest) else 0, np.linspace(0, 1, 1001))
        self.tables = {
            "roles": usual_roles,
            "quantiles": quantiles.tolist(),
            "tagger_settings": {"window": tagger.window, "cut_threshold": tagger.cut_threshold},
            "encoders": len(self.encoders),
            "spellings": Spellings.learn(dialogues).table,
        }
        if isinstance(self.labeller, Coder):
            self.tables |= {
                "gives_codes": gives_codes,
                "codebook": self.codebook.to_json().decode(),
            }

    def runtime(self) -> Runtime | None:
        # A subclass may annotate in its own way, and a part in torch has no form without it.
        parts = [self.tagger, *self.encoders]
        if type(self) is not Auto or any(isinstance(part, Module) for part in parts):
            return None
        return Runtime(
            f"{AutoRuntime.__module__}.{AutoRuntime.__name__}",
            {"abstain": self.abstain, "cut_threshold": self.cut_threshold, "drafts": self.drafts},
            self.export().weights,
        )

    def _restored_tagger(self, learned: Learned) -> IsoTagging:
        if GRAPH in learned.weights:
            return super()._restored_tagger(learned)
        tagger = IsoTagger(**self.tables["tagger_settings"])  # From format version 1.
        tagger.restore(learned)
        return tagger.eval()

    def _restored_encoder(self, learned: Learned) -> SentenceEncoder:
        is_exported = GRAPH in learned.weights
        return super()._restored_encoder(learned) if is_exported else TorchEncoder.restore(learned)

    def _fit_prototypes(
        self,
        segments: Sequence[Segments],
        unlabelled: Sequence[Segments],
        columns: CodeColumns,
        is_english: bool,
    ) -> list[Segments]:
        """Fit prototypes if any code lacks labels, and return the texts that clearly have those."""
        units = units_of([*segments, *unlabelled])
        labels = [codes_of(act) for dialogue in [*segments, *unlabelled] for act in dialogue.acts]
        allowed = columns.allowed([dialogue.span(unit)[0].role for dialogue, unit in units])
        has, _ = columns.table(labels, allowed)
        uses = has.sum(axis=0)
        if not (lacking := [n for n, c in enumerate(columns.columns) if c[1] and not uses[n]]):
            return []
        order = np.random.default_rng(0).permutation(len(units))
        sample = Sample([units[n] for n in order], allowed[order], has[order])
        tagger = self.tagger if is_english else None
        self.prototypes = Prototypes.fit(self.codebook, columns, sample, tagger, self.encoders)
        lacking = [n for n in lacking if self.prototypes.is_topical[n]]
        others = order[order >= len(units_of(segments))][:MOST_TEXTS]
        if self.drafts or not (segments and lacking and len(others)):
            return []
        scores = self.prototypes.scores([units[n] for n in others], tagger, self.encoders)
        likely = columns.probabilities(scores, allowed[others])
        most = max(_LEAST_GUESSES, int(np.median(uses[uses > 0])) if uses.any() else 0)
        guesses = defaultdict[int, dict[int, str]](dict)
        for column in (n for n in lacking if not columns.are_independent[n]):
            name, code, _ = columns.columns[column]
            best = np.argsort(-likely[:, column])[:most]
            for dialogue, unit in (units[n] for n in others[best[likely[best, column] > 0.5]]):
                guesses[id(dialogue)][unit] = str(label_of({name: [code]}))
        return [replace(s, guesses=guesses[id(s)]) for s in unlabelled if id(s) in guesses]

    def _say_how_promising(self, columns: CodeColumns, has_encoder: bool) -> None:
        assert self.prototypes is not None
        poor = [n for n, span in columns.spans.items() if not self.prototypes.is_topical[span][0]]
        if not poor:
            log.info("  The codes' descriptions resemble the texts, which suits this method.")
            return
        codes = [code for name in poor for code in self.codebook.dimensions[name].codes.values()]
        bare = [code.code for code in codes if not code.examples]
        listed = ", ".join(bare[:10]) + ", ..." * (len(bare) > 10)
        log.warning(
            "warning: expect about half of the drafts%s to be wrong, or more, since %s. Check "
            "a few dialogues and run auto again, which helps most.%s",
            f" in {', '.join(poor)}" * (len(columns.spans) > 1),
            "the texts don't resemble the codes' descriptions, as is usual for codes about what "
            "an utterance does"
            if has_encoder
            else "without an encoder only spellings can be compared",
            f" Examples help too, and these codes have none: {listed}" * bool(bare),
        )

    def _fit_coder(
        self, segments: Sequence[Segments], roles: list[str | None], columns: CodeColumns
    ) -> tuple[Coder, Floats]:
        """Learn from the labelled segments, and from the codebook's definitions and examples."""
        labels = [str(act) for dialogue in segments for act in dialogue.acts]
        if not self.codebook:
            raise UserError("no checked segment has any code, so auto has nothing to learn")
        if self.drafts and not any(self._other_drafts(segments)):
            raise UserError(
                f"model.drafts: no checked row has one of the scheme's codes in a column named "
                f"'{self.drafts}', so nothing shows how far those drafts can be trusted"
            )
        described = [
            (column, text)
            for code in self.codebook.codes
            if (column := columns.numbers.get((code.dimension, code.code))) is not None
            for text in _descriptions(code)
        ]
        rows = [*segments, *(as_utterance(text) for _, text in described)]
        by_dialogue = [list(map(dialogue.text, dialogue.wanted)) for dialogue in rows]
        texts = [text for own in by_dialogue for text in own]
        allowed = columns.allowed([role for dialogue in segments for role in dialogue.roles])
        has, is_known = columns.table(list(map(codes_of, labels)), allowed)
        sizes = [len(dialogue.wanted) for dialogue in segments]
        folds = _folds(sizes, len(sizes) if len(sizes) >= 3 else 2 * self.folds)
        examples, weights = Examples(has, is_known, allowed, places(segments), folds), None
        for number, encoder in enumerate([] if self.fast else self.encoders):
            patterns = WordPatterns.fit(encoder, by_dialogue)
            if number == 0:  # A second encoder's detectors would add much time and little else.
                patterns, weights = with_detectors(patterns, encoder, texts, examples)
            self.patterns[encoder.tables["name"]] = patterns
        features = {
            **segment_features(rows, roles, self.tagger, self.encoders, self.patterns),
            **self._scoring_candidates(segments, columns),
        }
        own_columns = [column for column, _ in described]
        return fit_coder(columns, features, examples, own_columns, weights, self.regularisation)

    def _describe(self) -> str:
        def shares(blends: Iterable[Mapping[str, float]]) -> str:
            weights = Counter[str]()
            for blend in blends:
                weights.update(blend)
            total = weights.total()
            return ", ".join(f"{name} {w / total:.0%}" for name, w in weights.most_common())

        if isinstance(self.labeller, Coder):
            labels = f"Codes by {shares([self.labeller.shares])}"
        else:
            by_blends = shares(blend.weights for blend in self.labeller.blends[:-1])
            labels = f"Acts by {by_blends or 'the only one that each role has'}"
        return labels + (f"; cuts by {shares([self.cutter.weights])}" if self.cutter else "")

    def _encoders(
        self, is_english: bool, are_utterances: bool, for_codes: bool
    ) -> list[SentenceEncoder]:
        if self.source == _USUAL_ENCODER:
            return torch_encoder.usual(is_english, are_utterances, for_codes)
        if self.source == _SMALL_ENCODER:
            return torch_encoder.small(is_english, are_utterances)
        return [torch_encoder.named(self.source, are_utterances)] if self.source else []

    def _fit_cutter(self, dialogues: Sequence[Dialogue]) -> Blend | None:
        """Fit the blend that cuts turns, unless the training turns are hardly ever cut."""
        if are_coded_units([turn for dialogue in dialogues for turn in dialogue.turns]):
            return None
        examples, room = [], _MOST_GAPS
        for stream in map(token_stream, dialogues):
            tokens = inner_gaps(stream)
            # In a partly checked turn, a gap is known if a checked segment touches it.
            tokens = tokens[[bool(stream.acts[n] or stream.acts[n + 1]) for n in tokens]][:room]
            examples += [Gaps(stream, tokens)] if len(tokens) else []
            if (room := room - len(tokens)) == 0:
                break
        is_end = np.array([stream.must_end[n] for stream, tokens in examples for n in tokens], int)
        if is_end.all() or not is_end.any():
            return None
        folds = _folds([len(gaps.tokens) for gaps in examples], self.folds)
        features = gap_features(examples, self.tagger)
        return Blend.fit(features, is_end, folds, self.regularisation)[0]


def _descriptions(code: Code) -> list[str]:
    """Return a code's name with its definition, and its examples. A bare code is its own name."""
    return [text for text in (definition_of(code), *code.examples) if any(map(str.isalnum, text))]


def _folds(sizes: Sequence[int], count: int, acts: Sequence[str] = ()) -> Ints:
    """Give each example a fold. Dialogues, of `sizes` examples each, stay whole if they can."""
    total = sum(sizes)
    count = max(count, total // ENOUGH_HELD_OUT)  # Of a large corpus, a blend holds out only a few.
    if total == len(sizes) and acts:  # Single utterances: each fold gets its share of each act.
        return np.argsort(np.argsort(acts, kind="stable")) % count
    if len(sizes) < 3:
        return np.arange(total) * count // total
    return np.repeat(np.arange(len(sizes)) % count, sizes)
