"""Scores a model, or any system's output."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from turnlab.api.arguments import CorpusLike, PathLike, Reading, loaded, read_options
from turnlab.api.prediction import ModelLike, opener_for, with_own_codebook
from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue, Split
from turnlab.errors import UserError
from turnlab.formats.batch import with_takes
from turnlab.inference.elsewhere import Drafting, is_from_elsewhere
from turnlab.inference.fair_tests import Audit
from turnlab.inference.schemes import (
    at_levels,
    has_codes,
    require_same_scheme,
    scheme_of,
    without_drafted_codes,
)
from turnlab.inference.views import accept_drafts
from turnlab.metrics import by_code
from turnlab.metrics.counts import add_up
from turnlab.metrics.pairing import Pair, count_pairs, pair_up
from turnlab.metrics.scorer import Scorer
from turnlab.system.memory import no_collection
from turnlab.system.progress import ProgressCallback, reporting_to
from turnlab.tasks import SHIPPED, Task, all_tasks
from turnlab.tracking.model_address import reading_for

log = logging.getLogger(__name__)


class Scores(dict[str, float]):
    """A mapping from names to scores, which also records what they were computed from."""

    def __init__(
        self,
        scorer: Scorer,
        counts: Mapping[str, float],
        corpus: str,
        references: Sequence[Dialogue],
    ) -> None:
        super().__init__(scorer.scores(counts))
        self.scorer, self.counts, self.corpus, self.references = scorer, counts, corpus, references

    @property
    def codes(self) -> list[dict[str, Any]]:
        """Each code's counts, F1 and kappa, unless the scheme gives each segment one act."""
        return list(by_code.as_rows(self.counts))

    def to_json(self) -> dict[str, Any]:
        """Return what `--json` prints: the scores, and any `codes`."""
        return {**self, "codes": codes} if (codes := self.codes) else dict(self)

    @property
    def signatures(self) -> dict[Task, str]:
        """Each task's signature. Two scores are comparable if theirs are equal."""
        return self.scorer.signatures(self.references)


def evaluate(
    model: ModelLike,
    corpus: CorpusLike,
    *,
    asr: bool = False,
    given_segments: bool = False,
    levels: int | None = None,
    options: Mapping[str, str] | None = None,
    store: PathLike | None = None,
    trust_code: bool = False,
    device: str | None = None,
    llm_url: str | None = None,
    llm_options: Mapping[str, Any] | None = None,
    send_text: bool = False,
    progress: ProgressCallback | None = None,
    **reading: Unpack[Reading],
) -> Scores:
    """Score a model on a corpus's audit or test split, or else on all of its labelled dialogues.

    Dialogues that the model has learned from are left out. `asr` scores on the recogniser's output,
    `given_segments` tells the model where the segments are, and `levels` keeps only that many
    levels of each hierarchical act.
    """
    how = reading_for(model, read_options(reading), store)
    if (
        isinstance(model, str)
        and is_from_elsewhere(model)
        and isinstance(corpus, str | os.PathLike)
    ):
        how = with_takes([Path(corpus)], how) if Path(corpus).exists() else how
    drafted = replace(how, codebook=how.codebook and at_levels(how.codebook, levels))
    drafting = Drafting.of(drafted, llm_url, llm_options, send_text)
    opener = opener_for(store, trust_code, device, drafting)
    if not levels:  # Or else the model's codes are cut, and the file's aren't yet.
        model, how = with_own_codebook(model, opener, store, how, [corpus])
    found, ready = loaded(corpus, how, options, levels), opener(model)
    codebook = at_levels(found.codebook, levels)
    if reading.get("codebook") and Task.ACTS in ready.tasks:
        require_same_scheme(ready.codebook, codebook)
    if ready.drafters:  # Without an audit or a test split, every label is one to score on.
        is_test = (d.split == "test" and Task.ACTS.is_labelled(d) for d in found.dialogues)
        has_test = any(is_test) or bool(Audit.of(found.dialogues).references)
        ready.prepare_for(found.dialogues, examples=has_test and not levels)
    with reporting_to(progress):
        evaluation = ready.evaluation(found.dialogues, asr, given_segments, codebook)
    if evaluation.given and not ready.drafters:
        log.info("The model read the corpus's own %s.", " and ".join(evaluation.given))
    references = evaluation.eval_set.references
    return Scores(evaluation.scorer, add_up(evaluation.counts), found.title, references)


@no_collection()
def score(
    reference: CorpusLike,
    hypothesis: CorpusLike,
    *,
    split: Split | None = None,
    common: bool = False,
    given_segments: bool = False,
    levels: int | None = None,
    drafts: bool = False,
    tasks: Sequence[Task] = (),
    options: Mapping[str, str] | None = None,
    **reading: Unpack[Reading],
) -> Scores:
    """Compare any system's output with its references. Dialogues are matched by id.

    `split` scores one split of the reference, and `common` only the dialogues that both sides have.
    `drafts` counts the reference's drafts too, and `tasks` adds tasks of your own.
    """
    corpus = loaded(reference, read_options(reading), options, levels)
    references = [
        accept_drafts(d, [Task.STATE, *tasks]) if drafts else without_drafted_codes(d)
        for d in corpus.dialogues
    ]
    known_acts = {act for dialogue in references for act in dialogue.acts()}
    output = loaded(hypothesis, read_options(reading, known_acts=known_acts), None, levels)
    scheme = Codebook()
    if has_codes(references):
        scheme = scheme_of(references, at_levels(corpus.codebook, levels))
    elif has_codes(output.dialogues):
        scheme = scheme_of(references + output.dialogues, corpus.codebook | output.codebook)
    for task in tasks:
        task.check_labels(references, "the reference")
        task.check_labels(output.dialogues, "the hypothesis")
    try:
        candidates = [task for task in all_tasks([SHIPPED, tasks]) if task.is_drafted]
        pairs = pair_up(references, output.dialogues, split, common)
        scorer, counts = count_pairs(pairs, candidates, given_segments, scheme)
    except UserError as error:
        if not (isinstance(reference, str) and isinstance(hypothesis, str)):
            raise
        raise UserError(f"{reference} and {hypothesis} don't match: {error}") from None
    if all(_is_copy(pair, task) for pair in pairs for task in scorer.tasks):
        log.warning(
            "warning: the hypothesis is a copy of the reference. "
            "`predict` keeps the labels that it finds, unless it is given --ignore-labels."
        )
    return Scores(scorer, counts, corpus.title, [expected for expected, _ in pairs])


def _is_copy(pair: Pair, task: Task) -> bool:
    """Tell whether the hypothesis has the reference's own labels, none of them as a draft."""
    labels, answers = map(task.units, pair)
    return not any(
        task.is_draft(answers[position])
        or task.answer(answers[position]) != task.answer(labels[position])
        for position in task.targets(pair[0])
    )
