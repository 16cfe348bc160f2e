"""Errors in segments and their acts (docs/metrics.md defines them)."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Self

from rapidfuzz.distance import Levenshtein

from turnlab.codebook import Codebook
from turnlab.dialogue import Turn
from turnlab.labels import is_composite
from turnlab.metrics import by_act, by_code
from turnlab.metrics.counts import Counts, edit_distance, percentages
from turnlab.metrics.metric import Metric, Score, error_rate, percentage
from turnlab.text.tokens import count_words

_DAER = error_rate(
    "daer", "Acts to replace, insert or delete per 100 segments, wherever the cuts are"
)
_PER_SEGMENT = (
    _DAER,
    error_rate("seger", "Cuts to move, add or remove per 100 segments", "SegER"),
    error_rate("segdaer", "Segments to correct per 100, in their act or their cut", "SegDAER"),
    error_rate("dser", "Percentage of the segments that were cut wrongly at either end"),
    error_rate("der", "Percentage of the segments with a wrong cut or a wrong act"),
)
_PER_WORD = (
    error_rate("segwer", "Percentage of the words in segments that were cut wrongly", "SegWER"),
    error_rate(
        "jointwer",
        "Percentage of the words in segments with a wrong cut or a wrong act",
        "JointWER",
    ),
)
_SEGMENT_ERRORS, _WORD_ERRORS = ([s.name for s in part] for part in (_PER_SEGMENT, _PER_WORD))

Segments = list[tuple[tuple[int, int], str | None]]
"""A turn's segments, each as its span and its act."""


class _SchemeMetric(Metric):
    """Compares labels that are each one act, or the codes of a codebook's dimensions."""

    _codebook = Codebook()

    def for_codebook(self, codebook: Codebook) -> Self:
        metric = copy(self)
        metric._codebook = codebook
        return metric

    def _compared(
        self, pairs: Iterable[tuple[Turn, Turn]]
    ) -> tuple[list[tuple[Turn, Turn]], Codebook | None]:
        """Return the turns with only what is scored, and their codebook if they have codes."""
        pairs = list(pairs)
        labels = [s.act for turn, _ in pairs for s in turn.segments or [] if s.act]
        if self._codebook.is_simple and not any(map(is_composite, labels)):
            return pairs, None
        codebook = self._codebook or Codebook().including(labels)
        return [by_code.comparable(*pair, codebook) for pair in pairs], codebook


class ActMetric(_SchemeMetric):
    """Scores how turns were cut and labelled. A label and an answer are each a whole turn."""

    scores: Sequence[Score] = (*_PER_SEGMENT, *_PER_WORD, *by_act.SCORES)
    selected_on = "segdaer"
    headline: Sequence[str] = ("daer", "seger", "segdaer")
    # Acts that a baseline never gives hardly show in the error rates.
    beside_baselines: Sequence[str] = ("segdaer", "macro_f1", "kappa")
    count_names = (*_SEGMENT_ERRORS, *_WORD_ERRORS, "segments", "words")

    def count_all(self, pairs: Iterable[tuple[Turn, Turn]]) -> Counts:
        counts = dict.fromkeys(self.count_names, 0)
        pairs, codebook = self._compared(pairs)
        for turn, answer in pairs:
            ref, hyp = scored_segments(turn), scored_segments(answer)
            words = [count_words(turn.text[start:end]) for (start, end), _ in ref]
            counts["segments"] += len(ref)
            counts["words"] += sum(words)
            if ref != hyp:
                _add_errors(counts, ref, hyp, words)
        by_label = by_act.count(pairs) if codebook is None else by_code.count(pairs, codebook)
        return Counter(counts | by_label)

    def compute(self, counts: Mapping[str, float]) -> dict[str, float]:
        return (
            percentages(counts, _SEGMENT_ERRORS, "segments")
            | percentages(counts, _WORD_ERRORS, "words")
            | by_act.scores(counts)
            | by_code.scores(counts)
        )

    def find(self, name: str) -> Score | None:
        if of_dimension := by_code.find(name):
            return of_dimension
        overall, role = by_act.split_name(name)
        if (score := super().find(overall)) is None or role is None:
            return score
        return replace(score, name=name, title="", meaning=f"{score.meaning}, for the role {role}")

    def is_worth_showing(self, name: str) -> bool:
        return by_act.split_name(name)[1] is None and not by_code.find(name)

    def counts_behind(self, score: str, stored: Iterable[str]) -> Sequence[str]:
        is_by_label = by_act.split_name(score)[0] in (own.name for own in by_act.SCORES)
        if not (is_by_label or by_code.find(score)):
            return self.count_names
        by_label = (name for name in set(stored) if by_act.is_count(name) or by_code.is_count(name))
        return [*self.count_names, *by_label]

    def in_words(self, scores: Mapping[str, float], counts: Mapping[str, float]) -> Iterator[str]:
        right = f"{100 - scores['der']:.0f}% of {counts['segments']:,} segments"
        dimensions = by_code.dimensions(counts)
        if scores["dser"]:
            yield (
                f"{right} were both cut and labelled right. Correcting takes "
                f"{scores['segdaer']:.0f} edits per 100 segments (SegDAER)."
            )
        else:
            yield f"{right} got {'exactly the right codes' if dimensions else 'the right act'}."
        if "kappa" in scores:
            yield (
                f"Kappa is {scores['kappa']:z.2f}, where 0 is chance and 1 is full agreement. "
                f"Macro-F1, in which rare {'codes' if dimensions else 'acts'} count as much as "
                "others, is "
                f"{scores['macro_f1']:.0f} of 100."
            )
        if len(dimensions) > 1:
            yield f"Both are means over the {len(dimensions)} dimensions."
        for score, role in map(by_act.split_name, scores):
            if role and score == "kappa":
                kappa, f1 = scores[f"kappa_{role}"], scores[f"macro_f1_{role}"]
                yield f"  {role}: kappa {kappa:z.2f}, macro-F1 {f1:.0f}"


class GivenSegmentsMetric(ActMetric):
    """Adds the accuracy, for a model that was told where the segments are."""

    scores = (
        percentage("accuracy", "Percentage of the given segments that got the right act"),
        *ActMetric.scores,
    )
    ranked_by = "accuracy"
    headline = ("accuracy",)
    beside_baselines = ("accuracy", "macro_f1", "kappa")

    def compute(self, counts: Mapping[str, float]) -> dict[str, float]:
        scores = super().compute(counts)
        return {"accuracy": 100 - scores["der"], **scores} if "der" in scores else scores

    def is_worth_showing(self, name: str) -> bool:
        """The error rates would only repeat the accuracy."""
        return name not in self.count_names and super().is_worth_showing(name)


class ActOrderMetric(_SchemeMetric):
    """Scores only the order of a turn's acts, as a recogniser's text has other offsets."""

    scores = (_DAER,)
    count_names = ("daer", "segments")

    def count_all(self, pairs: Iterable[tuple[Turn, Turn]]) -> Counts:
        counts = Counts()
        for pair in self._compared(pairs)[0]:
            ref, hyp = ([segment.act for segment in turn.segments or []] for turn in pair)
            counts.update({"daer": edit_distance(ref, hyp), "segments": len(ref)})
        return counts

    def compute(self, counts: Mapping[str, float]) -> dict[str, float]:
        return percentages(counts, ["daer"], "segments")

    def in_words(self, scores: Mapping[str, float], counts: Mapping[str, float]) -> Iterator[str]:
        yield (
            f"Correcting the sequence of acts takes {scores['daer']:.0f} edits per 100 segments "
            "(DAER)."
        )


def scored_segments(turn: Turn) -> Segments:
    """Return each segment's span, with its outer spaces trimmed, and its act."""
    trimmed, text = [], turn.text
    for segment in turn.segments or []:
        start, end = segment.start, segment.end
        if text[start : start + 1].isspace() or text[end - 1 : end].isspace():
            spanned = text[start:end]
            start, end = end - len(spanned.lstrip()), start + len(spanned.rstrip())
        trimmed.append(((start, end), segment.act))
    return trimmed


def _add_errors(counts: dict[str, int], ref: Segments, hyp: Segments, words: list[int]) -> None:
    # Numbers, because rapidfuzz compares other items by their hashes, which may collide.
    numbers: dict[str | None, int] = {}
    acts = [[numbers.setdefault(act, len(numbers)) for _, act in side] for side in (ref, hyp)]
    ends = [[span[1] for span, _ in side] for side in (ref, hyp)]
    both = [
        [e * len(numbers) + a for e, a in zip(*side, strict=True)]
        for side in zip(ends, acts, strict=True)
    ]
    counts["daer"] += Levenshtein.distance(*acts)
    counts["seger"] += Levenshtein.distance(*ends)
    counts["segdaer"] += Levenshtein.distance(*both)
    hyp_acts = dict(hyp)
    for (span, act), word_count in zip(ref, words, strict=True):
        if span not in hyp_acts:
            counts["dser"] += 1
            counts["segwer"] += word_count
        if hyp_acts.get(span) != act:
            counts["der"] += 1
            counts["jointwer"] += word_count
